# A wait for a heavyweight lock is one wait, however often the process wakes.
use strict;
use warnings;

use Test::More;
use WaitTiming        qw(:all);
use WaitTiming::Waits qw(:all);

my $node = start_node('main', 'deadlock_timeout = 1s', 'log_lock_waits = on');

sql($node, 'CREATE TABLE t ()');

my ($observer, $holder, $waiter) = map { session($node) } 1 .. 3;
my $pid = $waiter->pid;

subtest 'three seconds, across deadlock_timeout and five reloads' => sub {
	my ($reloads, $waiting_ms, @wrong) = (0, 0);

	sql($holder, 'BEGIN; LOCK t');

	my $before_start = now_ms();

	$waiter->start('TABLE t');
	wait_until_blocked($observer, $pid, 'Lock:relation');

	my $after_start = now_ms();

	poll(
		'the wait to last three seconds',
		sub {
			my ($event, $ms, $totals) = split /[|]/, sql($observer, <<~"SQL"), 3;
				SELECT a.wait_event, a.waiting_ms, e.calls, e.waiting, e.waiting_ms >= $waiting_ms
				FROM wait_timing_activity AS a, wait_timing_events AS e
				WHERE a.pid = $pid AND e.wait_event = 'relation'
				SQL

			push @wrong, "after $waiting_ms ms: $event|$ms|$totals"
			  if $event ne 'relation' || $ms < $waiting_ms || $totals ne '0|1|t';
			$waiting_ms = $ms;
			if ($reloads < 5 && now_ms() > $after_start + 400 * ($reloads + 1))
			{
				sql($observer, 'SELECT pg_reload_conf()');
				$reloads++;
			}
			return $reloads == 5 && now_ms() > $after_start + 3000;
		});
	is_deeply(\@wrong, [], 'it is in progress from the first reading, and never steps back');
	$node->wait_for_log(qr/process $pid still waiting for AccessShareLock/);

	my $before_end = now_ms();

	is_between(
		sql($observer, q{SELECT total_ms FROM wait_timing_top WHERE wait_event = 'relation' AND calls = 0}),
		$before_end - $after_start, now_ms() - $before_start,
		'wait_timing_top has its time already');
	sql($holder, 'COMMIT');
	$waiter->finish;

	my ($calls, $total, $max) = figures($observer, $pid, 'relation', 'calls, total_ms, max_ms');

	is($calls, 1, 'then it is one call');
	is_between($total, $before_end - $after_start, now_ms() - $before_start, 'of the whole time');
	is($max, $total, 'which is the longest');
	is( sql($observer, <<~'SQL'), "0|$pid|t", 'the totals say whose it was, and when');
		SELECT waiting, max_pid, max_at BETWEEN query_start AND state_change + interval '1 ms'
		FROM wait_timing_events AS e JOIN pg_stat_activity ON pid = max_pid
		WHERE e.wait_event = 'relation'
		SQL
};

subtest 'cancelled and retried' => sub {
	sql($observer, 'SELECT wait_timing_reset()');
	sql($holder, 'BEGIN; LOCK t');
	$waiter->start('TABLE t');
	wait_until_blocked($observer, $pid, 'Lock:relation');
	sql($observer, "SELECT pg_cancel_backend($pid)");
	like(($waiter->finish)[1], qr/canceling statement/, 'the first try fails');
	wait_until_blocked($observer, $pid, 'ClientRead');
	is(calls($observer, $pid, 'relation'), 1, 'and is a finished wait');

	$waiter->start('TABLE t');
	wait_until_blocked($observer, $pid, 'Lock:relation');
	sql($holder, 'COMMIT');
	$waiter->finish;
	is(calls($observer, $pid, 'relation'), 2, 'the second is another');
};

# With no other wait in between, only the recorder can tell the tries apart.
subtest 'timed out and retried within a statement' => sub {
	my $tries = <<~'SQL';
		SET lock_timeout = '50ms';
		DO $$
		DECLARE
			resume timestamptz;
		BEGIN
			FOR try IN 1 .. 3 LOOP
				BEGIN
					LOCK t;
				EXCEPTION WHEN lock_not_available THEN
					resume := clock_timestamp() + interval '50 ms';
					WHILE clock_timestamp() < resume LOOP END LOOP;
				END;
			END LOOP;
		END $$
		SQL

	sql($holder, 'BEGIN; LOCK t');
	sql($waiter, $tries =~ s/1 \.\. 3/1 .. 1/r);    # fills the caches
	sql($observer, 'SELECT wait_timing_reset()');

	my $start = now_ms();

	sql($waiter, $tries);

	my $elapsed = now_ms() - $start;
	my ($calls, $total) = figures($observer, $pid, 'relation', 'calls, total_ms');

	is($calls, 3, 'each try is a wait');
	is_between($total, 0, $elapsed - 150, 'and the work between them is not waiting');
	sql($holder, 'COMMIT');
};

$_->quit for $observer, $holder, $waiter;
$node->stop;
done_testing();
