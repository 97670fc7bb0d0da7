# The server restarts with the library loaded, cleanly and after a crash.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;
use WaitTiming        qw(:all);
use WaitTiming::Waits qw(:all);

# The logging collector waits with no shared memory at all.
my $node = start_node('main', 'restart_after_crash = on', 'logging_collector = on',
	q{log_filename = 'server.log'}, 'wait_timing.save = off');
my $log = $node->data_dir . '/log/server.log';

create_wait_functions($node);
sql($node, 'CREATE TABLE t (n integer)');

# Leave figures behind, restart in some way, and check that recording starts afresh.
sub check_restart
{
	my ($name, $restart) = @_;

	subtest $name => sub {
		my ($holder, $waiter) = (session($node), session($node));
		my $before = sql($holder, 'SELECT clock_timestamp()');

		sql($holder, 'SELECT test_instant_waits(5), wait_timing_reset(pg_backend_pid()); BEGIN; LOCK t');
		$waiter->start('TABLE t');
		wait_until_blocked($node, $waiter->pid, 'Lock:relation');
		$restart->($holder->pid);
		$_->quit for $holder, $waiter;

		is(sql($node, <<~"SQL"), 0, 'no old wait is left, finished or in progress');
			SELECT count(*) FROM wait_timing_events WHERE wait_event IN ('$TEST_EVENT', 'relation')
			SQL
		is(sql($node, "SELECT stats_reset > '$before' FROM wait_timing_info"), 't', 'stats_reset says so');
		sql($node, 'SELECT test_instant_waits(2), wait_timing_reset(pg_backend_pid())');
		sql($node, 'INSERT INTO t VALUES (1)');
		is(total_calls($node, $TEST_EVENT), 2, 'new waits are counted');
		is( sql($node, q{SELECT sum(calls) > 0 FROM wait_timing_events WHERE backend_type = 'startup'}),
			't', 'and those of the startup process');
	};
	return;
}

sub times_logged
{
	my ($message) = @_;

	return scalar(() = slurp_file($log) =~ /$message/g);
}

sub kill_backend
{
	my ($pid) = @_;
	my $starts = times_logged('ready to accept connections');

	kill 'KILL', $pid;
	poll('the server to recover', sub { times_logged('ready to accept connections') > $starts });
	return;
}

my $postmaster_file = $node->data_dir . '/postmaster.pid';
my ($postmaster) = slurp_file($postmaster_file) =~ /^(\d+)/;

check_restart('a backend is killed', \&kill_backend);
check_restart('and another',         \&kill_backend);
like(slurp_file($postmaster_file), qr/^$postmaster$/m, 'the postmaster survived');
check_restart('a clean restart', sub { $node->restart });
check_restart('an immediate shutdown', sub { $node->stop('immediate'); $node->start });

is(sql($node, 'SELECT count(*) FROM t'), 4, 'no row was lost');
$node->stop;
is(times_logged('terminated by signal'), 2, 'no other process crashed');

done_testing();
