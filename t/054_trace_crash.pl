# Tracing across deaths, crashes and promotion.
use strict;
use warnings;

use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;
use WaitTiming        qw(:all);
use WaitTiming::Trace qw(:all);

my $node = start_trace_node('crash', { allows_streaming => 1 }, 'restart_after_crash = on', 'fsync = off');
my $ENDLESS = 'SELECT make_waits(50), pg_sleep(0.001) FROM generate_series(1, 1000000)';

sub records_in_files
{
	return sql($node, 'SELECT coalesce(sum(records), 0) FROM wait_timing_trace_files');
}

# A session that makes waits until it is ended, once some are in a file.
sub busy_session
{
	my $before = records_in_files();
	my $busy = traced_session($node);

	$busy->start($ENDLESS);
	poll('a block', sub { records_in_files() > $before + 100 });
	return $busy;
}

# For a session whose server process has gone.
sub abandon
{
	my ($session) = @_;

	eval { $session->finish; 1 } and return $session->quit;
	return;
}

# Return once its children have noticed, and nothing is in the way of a new one.
sub kill_postmaster
{
	my $pid_file = $node->data_dir . '/postmaster.pid';
	my ($postmaster) = split /\n/, slurp_file($pid_file);
	my @pids = ($postmaster, worker_pid($node),
		split /\n/, sql($node, 'SELECT pid FROM pg_stat_activity'));

	$node->kill9;
	for my $pid (@pids)
	{
		poll("the end of process $pid",
			sub { (eval { slurp_file("/proc/$pid/stat") } // ') Z ') =~ /\) Z / });
	}

	# A container may never reap it, and a zombie passes for the lock files' owner.
	unlink $pid_file, $node->host . '/.s.PGSQL.' . $node->port . '.lock';
	return;
}

subtest 'the worker is terminated' => sub {
	my $traced = traced_session($node);
	my $worker = worker_pid($node);

	sql($traced, 'SELECT make_waits(100)');
	kill 'TERM', $worker;
	poll_sql($node, "SELECT trace_worker_pid IS DISTINCT FROM $worker FROM wait_timing_info");
	sql($traced, 'SELECT make_waits(100)');
	$traced->quit;
	wait_until_drained($node);
	is(count_made($node), 200, 'another takes over, and nothing is lost');
	ok(seq_is_whole($node), 'or repeated');
};

for my $victim (qw(worker backend postmaster))
{
	subtest "SIGKILL of the $victim" => sub {
		my $busy = busy_session();
		my $worker = worker_pid($node);
		my $written = records_in_files();
		my $log_start = -s $node->logfile;

		if ($victim eq 'postmaster')
		{
			kill_postmaster();
			abandon($busy);
			$node->start;
		}
		else
		{
			kill 'KILL', $victim eq 'worker' ? $worker : $busy->pid;
			abandon($busy);
			$node->wait_for_log(qr/ready to accept connections/, $log_start);
		}

		cmp_ok(sql($node, 'SELECT count(*) FROM wait_timing_trace()'),
			'>=', $written, 'what was written reads back');
		ok(seq_is_whole($node), 'each record once');
	};
}

subtest 'an immediate shutdown' => sub {
	my $busy = busy_session();

	$node->stop('immediate');
	abandon($busy);
	$node->start;
	ok(seq_is_whole($node), 'repeats no record');
};

subtest 'a hot standby' => sub {
	my $standby = PostgreSQL::Test::Cluster->new('standby');

	$node->backup('backup');
	$standby->init_from_backup($node, 'backup', has_streaming => 1);
	$standby->start;
	is(sql($standby, 'SELECT count(*) FROM wait_timing_trace()'), 0, 'inherits no trace');

	my $pid = sql($standby, "SELECT pid FROM pg_stat_activity WHERE backend_type = 'startup'");
	is(sql($standby, "SELECT wait_timing_trace_start($pid)"), 't', 'its startup process is traced');
	poll(
		'a file',
		sub {
			sql($node, 'SELECT pg_current_xact_id()');
			sql($standby, 'SELECT count(*) FROM wait_timing_trace_files WHERE records > 0');
		});

	$standby->promote;
	ok( poll_sql($standby,
			"SELECT backend_type FROM wait_timing_trace($pid) WHERE kind = 'process_end'",
			'startup'),
		'to its end at promotion');
	is( sql($standby, <<~'SQL'), "\n3", 'and tracing goes on');
		SET wait_timing.capture = trace;
		SELECT make_waits(3);
		SELECT count(*) FROM wait_timing_trace() WHERE wait_event = 'BtreePage';
		SQL
	$standby->stop;
};

subtest 'single-user mode' => sub {
	my $before = count_made($node);
	my $input = "SET wait_timing.capture = trace\nSELECT make_waits(9)\n";

	$node->stop;
	ok(run_log([ 'postgres', '--single', '-D', $node->data_dir, 'postgres' ], '<', \$input), 'runs');
	$node->start;
	is(count_made($node) - $before, 9, 'and its trace is written as it exits');
};

$node->stop;
done_testing();
