# Signals during a sleep neither add waits nor lose time.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;
use WaitTiming        qw(:all);
use WaitTiming::Waits qw(:all);

my $node = start_node('main');
my $observer = session($node);

# Return once a process has taken all its signals and is in the given state.
sub wait_for_state
{
	my ($pid, $state) = @_;

	return poll("process $pid to be in state $state",
		sub { slurp_file("/proc/$pid/status") =~ /^State:\s+$state .*^ShdPnd:\s+0+$/ms });
}

# Disturb a long pg_sleep() five times, then cancel it.
sub check_sleep
{
	my ($name, $expected_calls, $disturb) = @_;

	subtest $name => sub {
		my $sleeper = fresh_session($node);
		my $pid = $sleeper->pid;
		my $start = now_ms();

		$sleeper->start('SELECT pg_sleep(1000)');
		wait_until_blocked($observer, $pid, 'PgSleep');
		for my $turn (1 .. 5)
		{
			$disturb->($pid, $turn);
			wait_for_state($pid, 'S');
		}
		sql($observer, "SELECT pg_sleep(0.1), pg_cancel_backend($pid)");
		$sleeper->finish;

		my ($calls, $total) = figures($observer, $pid, 'PgSleep', 'calls, total_ms');

		is($calls, $expected_calls, 'the count');
		is_between($total, 100, now_ms() - $start, 'the time');
		$sleeper->quit;
	};
	return;
}

check_sleep('wake-ups that find the latch not set', 1, sub { kill 'URG', shift });
check_sleep(
	'being stopped and continued', 1,
	sub {
		my ($pid) = @_;

		kill 'STOP', $pid;
		wait_for_state($pid, 'T');
		kill 'CONT', $pid;
	});

# These set the latch, so PostgreSQL itself ends the wait and begins another.
check_sleep(
	'reloads', 6,
	sub {
		my ($pid, $turn) = @_;

		kill 'HUP', $pid;
		poll('the wait to end', sub { calls($observer, $pid, 'PgSleep') >= $turn });
		wait_until_blocked($observer, $pid, 'PgSleep');
	});

# A handler that ends a wait leaves a signal behind, which wakes the next one.
my $sleeper = fresh_session($node);

$sleeper->start(<<~'SQL');
	DO $$
	BEGIN
		PERFORM pg_sleep(1000);
	EXCEPTION WHEN query_canceled THEN
		PERFORM pg_sleep(0.01);
	END $$
	SQL
wait_until_blocked($observer, $sleeper->pid, 'PgSleep');
sql($observer, 'SELECT pg_cancel_backend(' . $sleeper->pid . ')');
$sleeper->finish;
is(calls($observer, $sleeper->pid, 'PgSleep'), 2, 'a sleep straight after a cancelled one is one wait');

$_->quit for $observer, $sleeper;
$node->stop;
done_testing();
