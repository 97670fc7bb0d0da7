# The detail of heavyweight lock waits, and who ends a wait on a latch.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;
use WaitTiming         qw(:all);
use WaitTiming::Detail qw(:all);
use WaitTiming::Trace  qw(traced_session);

# The tests rely on the waiter being asleep, so it must not wake to check for deadlocks.
my $node = start_detail_node('main', 'fsync = off', 'deadlock_timeout = 1h', 'compute_query_id = on', 'restart_after_crash = on');
my $observer = session($node);
my $holder = session($node, q{options='-cwait_timing.capture=off'});
my $waiter = traced_session($node);

sql($observer, 'CREATE TABLE hot AS SELECT 1 AS n');

# Make the waiter wait behind the holder.  Returns whether the trace has what pg_locks had.
sub detail_matches_pg_locks
{
	my ($hold, $request, $locktype) = @_;

	sql($holder, "BEGIN; $hold");
	$waiter->start($request);
	wait_until_blocked($observer, $waiter->pid, "Lock:$locktype");

	my $expected = sql($observer, <<~"SQL");
		SELECT jsonb_strip_nulls(jsonb_build_object(
		         'locktype', locktype, 'mode', mode, 'database', database::int8, 'relid', relation::int8,
		         'relation', relation::regclass, 'page', page, 'tuple', tuple, 'virtualxid', virtualxid,
		         'transactionid', transactionid::text::int8, 'classid', classid::int8,
		         'objid', objid::int8, 'objsubid', objsubid))
		FROM pg_locks WHERE pid = ${\$waiter->pid} AND NOT granted
		SQL

	sql($holder, 'COMMIT');
	$waiter->finish;
	return is(trace_of($observer, $waiter, "Lock:$locktype", 'detail'), $expected, "the tag of Lock:$locktype");
}

subtest 'a session blocked on a row' => sub {
	sql($holder, 'BEGIN; UPDATE hot SET n = n + 1');

	my $xid = sql($holder, 'SELECT pg_current_xact_id()::xid');

	$waiter->start('UPDATE hot SET n = n + 1');
	wait_until_blocked($observer, $waiter->pid, 'Lock:transactionid');

	# A reload wakes it.  Until it sleeps again its latch may be set, and then the holder sends no signal.
	wait_until_asleep_again($waiter->pid, sub { $node->reload });
	wait_until_blocked($observer, $waiter->pid, 'Lock:transactionid');

	# If it cannot run, all the time from the commit on is part of its wake-up.
	kill 'STOP', $waiter->pid;
	poll('the waiter to stop', sub { slurp_file("/proc/${\$waiter->pid}/stat") =~ /\) T / });
	sql($holder, 'COMMIT');

	my $queryid = sql($observer, "SELECT query_id FROM pg_stat_activity WHERE pid = ${\$holder->pid}");

	kill 'CONT', $waiter->pid;
	$waiter->finish;
	is(trace_of($observer, $waiter, 'Lock:transactionid', q{detail->'transactionid', detail->>'mode'}),
		"$xid|ShareLock", 'names the transaction');
	is(trace_of($observer, $waiter, 'Lock:transactionid', 'waker_pid, waker_queryid'),
		$holder->pid . "|$queryid", 'and the holder, who is not traced, with its COMMIT');
	is(trace_of($observer, $waiter, 'Lock:transactionid', 'wakeup_ms > 0 AND wakeup_ms < duration_ms'),
		't', 'the wake-up is part of the wait');
};

subtest 'other kinds of lock' => sub {
	detail_matches_pg_locks('LOCK hot', 'TABLE hot', 'relation');
	detail_matches_pg_locks('SELECT pg_advisory_xact_lock(-1, 7)', 'SELECT pg_advisory_xact_lock_shared(-1, 7)', 'advisory');
	detail_matches_pg_locks(q{COMMENT ON SCHEMA public IS 'a'}, q{COMMENT ON SCHEMA public IS 'b'}, 'object');
	detail_matches_pg_locks('UPDATE hot SET n = 0', 'CREATE INDEX CONCURRENTLY ON hot (n)', 'virtualxid');

	my $first = session($node);

	sql($holder, 'BEGIN; UPDATE hot SET n = 1');
	$first->start('UPDATE hot SET n = 2');
	wait_until_blocked($observer, $first->pid, 'Lock:transactionid');
	detail_matches_pg_locks('', 'UPDATE hot SET n = 3', 'tuple');
	$first->quit;
};

subtest 'a trace that starts while the session is blocked' => sub {
	my $late = session($node);
	my $pid = $late->pid;

	sql($holder, 'BEGIN; LOCK hot');
	$late->start('TABLE hot');
	wait_until_blocked($observer, $pid, 'Lock:relation');
	sql($observer, "SELECT wait_timing_trace_start($pid, stacks => true)");

	# Any signal that sets its latch makes it look at the request.
	$node->reload;
	poll_sql($observer, "SELECT capture = 'trace' FROM wait_timing_activity WHERE pid = $pid");
	wait_until_blocked($observer, $pid, 'Lock:relation');
	sql($holder, 'COMMIT');
	$late->finish;
	is( trace_of($observer, $late, 'Lock:relation', q{detail->>'relation', waker_pid, 'ProcSleep' = ANY (stack)}),
		'hot|' . $holder->pid . '|t',
		'has the tag, the waker and the stack');
	$late->quit;
};

subtest 'waits that nobody ends' => sub {
	sql($holder, 'BEGIN; LOCK hot');
	like($waiter->error('SET lock_timeout = 10; TABLE hot'), qr/lock timeout/, 'a lock wait times out');
	sql($holder, 'COMMIT');
	create_sleep_once($observer);
	sql($waiter, 'RESET lock_timeout; SELECT sleep_once(0.002)');
	is(trace_of($observer, $waiter, 'Lock:relation', q{detail->>'relation', waker_pid}), 'hot|', 'it has a tag and no waker');
	is(trace_of($observer, $waiter, 'Timeout:PgSleep', 'waker_pid, wakeup_ms, true'), '||t', 'nor has a sleep');

	$waiter->start('SELECT pg_sleep(1000)');
	wait_until_blocked($observer, $waiter->pid, 'PgSleep');
	sql($observer, "SELECT pg_cancel_backend(${\$waiter->pid})");
	$waiter->finish;
	is(sql($observer, "SELECT count(waker_pid) FROM wait_timing_trace(${\$waiter->pid}) WHERE wait_event_type IN ('Timeout', 'Client')"),
		0, 'nor one that a cancel or the client ends');
};

subtest 'a latch that is not for a lock' => sub {
	my $checkpointer = sql($observer, q{SELECT pid FROM pg_stat_activity WHERE backend_type = 'checkpointer'});

	# The checkpointer is held up until the waiter sleeps.
	wait_until_blocked($observer, $checkpointer, 'CheckpointerMain');
	kill 'STOP', $checkpointer;
	$waiter->start('CHECKPOINT');
	wait_until_blocked($observer, $waiter->pid, 'CheckpointStart');
	kill 'CONT', $checkpointer;
	$waiter->finish;
	is(trace_of($observer, $waiter, 'IPC:CheckpointStart', 'waker_pid, waker_queryid'), "$checkpointer|", 'names the process that set it');
};

subtest 'a holder that disconnects' => sub {
	my $pid = $holder->pid;

	sql($holder, 'SELECT pg_advisory_lock(1)');
	$waiter->start('SELECT pg_advisory_xact_lock(1)');
	wait_until_blocked($observer, $waiter->pid, 'Lock:advisory');
	$holder->quit;
	$waiter->finish;
	is(trace_of($observer, $waiter, 'Lock:advisory', 'waker_pid, waker_queryid'), "$pid|", 'is the waker, in no statement');
};

subtest 'a crash while a process listens for wakers' => sub {
	my $log_size = -s $node->logfile;

	kill 'KILL', $waiter->pid;
	$node->wait_for_log(qr/ready to accept connections/, $log_size);
	$_->quit for $waiter, $observer;

	($observer, $holder, $waiter) = (session($node), session($node), traced_session($node));
	detail_matches_pg_locks('LOCK hot', 'TABLE hot', 'relation');
	is(trace_of($observer, $waiter, 'Lock:relation', 'waker_pid'), $holder->pid, 'wakers work again');
};

$_->quit for $holder, $waiter, $observer;
$node->stop;
done_testing();
