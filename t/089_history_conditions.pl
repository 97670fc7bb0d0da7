# Conditions under which history could mislead, or flood the log.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;
use WaitTiming          qw(:all);
use WaitTiming::History qw(:all);

my $node = new_node('main', {}, 'fsync = off');

$node->start;

my $admin = session($node);

sql($admin, 'CREATE EXTENSION wait_timing');

sub worker_pid
{
	return poll('the worker', sub { sql($admin, 'SELECT trace_worker_pid FROM wait_timing_info') });
}

sub reader_messages
{
	my ($options) = @_;
	local $ENV{PGOPTIONS} = $options;

	return ($node->psql('postgres', 'SELECT FROM wait_timing_load()'))[2];
}

subtest 'a parallel query' => sub {
	my $setting = sql($admin, "SELECT name FROM pg_settings WHERE name IN ('force_parallel_mode', 'debug_parallel_query')");

	sql($admin, "SET $setting = on");
	my $since = mark($admin);
	sql($admin, 'SELECT count(*) FROM pg_class');
	my $range = "since => $since, until => " . mark($admin);
	sql($admin, "RESET $setting");

	is(sql($admin, "SELECT count(*) FROM wait_timing_load('backend_type', $range)"), 2, 'has a worker');
	is(sql($admin, "SELECT commits FROM wait_timing_history_system($range)"), 2, "is one commit, beside the first mark's");
};

subtest 'a flood of resets' => sub {
	my $worker = worker_pid();
	my $since = mark($admin);
	my $marker = session($node);

	kill 'STOP', $worker;
	sql($admin, 'SELECT count(wait_timing_reset()) FROM generate_series(1, 1100)');
	$marker->start("SELECT wait_timing_mark('after the flood')");
	poll_sql($admin, "SELECT wait_event_type FROM pg_stat_activity WHERE pid = @{[ $marker->pid ]}", 'Extension');
	kill 'CONT', $worker;
	$marker->finish;
	is(sql($admin, "SELECT count(*) FROM wait_timing_marks WHERE label = 'after the flood'"), 1, 'crowds out no mark');

	$marker->start('DO $$ BEGIN LOOP PERFORM wait_timing_reset(), pg_sleep(0.001); END LOOP; END $$');
	wait_until_blocked($admin, $marker->pid, 'PgSleep');
	for (1 .. 2)
	{
		kill 'TERM', $worker;
		poll('a new worker', sub { worker_pid() != $worker });
		$worker = worker_pid();
	}
	sql($admin, "SELECT pg_cancel_backend(@{[ $marker->pid ]})");
	$marker->finish;
	$marker->quit;
	is(marks_since($admin, $since) =~ s/ ?reset//gr =~ s/^ //r, 'stop start stop start', 'nor makes a crash of a stop');
};

subtest 'capture is off' => sub {
	unlike(reader_messages('-c wait_timing.capture=off'), qr/WARNING/, "no warning if only the reader's is");

	$node->append_conf('postgresql.conf', 'wait_timing.capture = off');
	$node->reload;
	$node->poll_query_until('postgres', 'SHOW wait_timing.capture', 'off') or die 'no reload';
	like(reader_messages(''), qr/WARNING: +history lacks sessions while "wait_timing[.]capture" is off/,
		"a warning if the server's is");
};

$admin->quit;
$node->stop;

for my $mode (qw(0500 0000))
{
	subtest "a directory of mode $mode" => sub {
		my $directory = $node->data_dir . '/pg_stat_tmp/wait_timing_history';
		my $offset = -s $node->logfile;

		chmod oct $mode, $directory or die "could not protect $directory: $!";
		$node->start;

		my @errors = map { ($node->psql('postgres', "SELECT wait_timing_mark('test')"))[2] } 1 .. 8;
		my @logged = slurp_file($node->logfile, $offset) =~ /LOG: +wait_timing could not/g;

		my ($status, $error) = $node->psql('postgres', 'SELECT error FROM wait_timing_history_info');

		chmod 0700, $directory or die "could not open up $directory: $!";
		like("$status $error", qr/^0 .*Permission denied/, 'is named by wait_timing_history_info');
		is(scalar(grep { /Permission denied/ } @errors), 8, 'fails each mark');
		ok(@logged >= 1 && @logged <= 3, 'but is logged at most once for each tier') or diag scalar @logged;
		is(($node->psql('postgres', "SELECT wait_timing_mark('test')"))[2], '', 'a mark works as soon as it is repaired');
		is(sql($node, 'SELECT error FROM wait_timing_history_info'), '', 'and no error is left');
		$node->stop;
	};
}

done_testing();
