# Which processes are traced, and when.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;
use WaitTiming        qw(:all);
use WaitTiming::Trace qw(:all);

my $node = start_trace_node('control');
my $observer = session($node);

sub capture_of
{
	my ($pid) = @_;

	return sql($observer, "SELECT capture FROM wait_timing_activity WHERE pid = $pid");
}

# Make waits in a session, and return how many of them entered the trace.
sub newly_traced
{
	my ($session, $count) = @_;
	my $before = count_made($observer, $session->pid);

	sql($session, "SELECT make_waits($count)");
	return count_made($observer, $session->pid) - $before;
}

sub reconfigure
{
	my (@settings) = @_;

	$observer->quit;
	$node->append_conf('postgresql.conf', join "\n", @settings);
	$node->restart;
	$observer = session($node);
	return;
}

subtest 'the worker sleeps while nothing is traced' => sub {
	my $worker = worker_pid($observer);
	my $waiting = "SELECT waiting_ms > 500 FROM wait_timing_activity WHERE pid = $worker";

	ok(poll_sql($observer, $waiting), 'for longer than a round');
	ok(!-e trace_directory($node), 'and writes nothing');
	like($observer->error("SELECT wait_timing_trace_start($worker)"),
		qr/22023.*cannot be traced/, 'it cannot be traced');
};

for my $capture (qw(stats off))
{
	subtest "in the middle of a statement, from $capture" => sub {
		my $target = session($node, "options=-cwait_timing.capture=$capture");
		my $pid = $target->pid;
		my $statement = 'SELECT make_waits(3), pg_advisory_lock(1), make_waits(5)';

		sql($observer, 'SELECT pg_advisory_lock(1)');
		$target->start($statement);
		wait_until_blocked($observer, $pid, 'advisory');
		is(sql($observer, "SELECT wait_timing_trace_start($pid, query_text => true)"), 't', 'start');
		sql($observer, 'SELECT pg_advisory_unlock(1)');
		$target->finish;
		settle($observer, $target);

		is(capture_of($pid), 'trace', 'it shows as traced');
		is( sql($observer, <<~"SQL"), '5|t|t', 'the later waits have their statement');
			SELECT calls, queryid IS NOT NULL, query LIKE '$statement%'
			FROM wait_timing_trace_statements($pid) WHERE wait_event = 'BtreePage'
			SQL
		is( sql($observer, "SELECT kind FROM wait_timing_trace($pid) WHERE detail ? 'partial'"),
			$capture eq 'off' ? "statement_start\nstatement_end" : 'statement_start',
			'markers whose time is not the true start say so');

		is(sql($observer, "SELECT wait_timing_trace_stop($pid)"), 't', 'stop');
		ok(wait_until_drained($observer), 'its ring is given back, though it is idle');
		is(newly_traced($target, 2), 0, 'nothing more is traced');
		is(capture_of($pid), $capture, 'and its setting is in force again');

		sql($observer, "SELECT wait_timing_trace_start($pid)");
		is(newly_traced($target, 2), 2, 'it can be traced again');
		$target->quit;
		wait_until_drained($observer);
		like($observer->error("SELECT wait_timing_trace_start($pid)"),
			qr/WARNING.*not a PostgreSQL server process/, 'but not once it has gone');
	};
}

subtest 'a time limit' => sub {
	my ($busy, $idle) = (session($node), session($node));
	my $pid = $busy->pid;

	$busy->start('SELECT pg_sleep(0.002) FROM generate_series(1, 1000000)');
	sql($observer, 'SELECT wait_timing_trace_start(' . $idle->pid . ", '300 ms')");
	sql($idle, 'SELECT 1');

	# A loaded machine may let a short limit pass before the process looks.
	poll(
		'a traced wait',
		sub {
			sql($observer, "SELECT wait_timing_trace_start($pid, '300 ms'), pg_sleep(0.3)");
			return sql($observer, "SELECT count(*) FROM wait_timing_trace($pid) WHERE kind = 'wait'");
		});
	my $limit = sql($observer, "SELECT clock_timestamp() + interval '1 ms'");
	poll('the trace to end', sub { capture_of($pid) eq 'stats' });
	is(sql($observer, "SELECT count(*) FROM wait_timing_trace($pid) WHERE start_time > '$limit'"),
		0, 'ends the trace in the middle of a statement');
	ok(wait_until_drained($observer), 'an idle session gives up its ring');
	is(newly_traced($idle, 2), 0, 'and that of an idle session');
	sql($observer, "SELECT pg_cancel_backend($pid)");
	$busy->finish;
	$_->quit for $busy, $idle;
};

subtest 'parallel workers follow their leader' => sub {
	my $leader = session($node);
	my $pid = $leader->pid;
	my $force = major($node) < 16 ? 'force_parallel_mode' : 'debug_parallel_query';

	sql($observer, "SELECT wait_timing_trace_start($pid)");
	sql($leader, "SET $force = on; SELECT make_waits(11)");
	is( sql($observer, <<~"SQL"), 'parallel worker|11|t', 'with its pid and its statement\'s id');
		SELECT backend_type, count(*), queryid IN (SELECT queryid FROM wait_timing_trace($pid))
		FROM wait_timing_trace() WHERE leader_pid = $pid AND wait_event = 'BtreePage'
		GROUP BY backend_type, queryid
		SQL
	$leader->quit;
};

subtest 'all sessions' => sub {
	my ($early, $excused) = (session($node), session($node));

	sql($observer, "SELECT wait_timing_trace_start_all('1 hour')");
	my $late = session($node);
	is(newly_traced($early, 2), 2, 'one that was there');
	is(newly_traced($late, 3), 3, 'one that came later');
	settle($observer, $late);
	is(mismatches($observer, $late->pid), '', 'from its first wait');
	sql($observer, 'SELECT wait_timing_trace_stop(' . $excused->pid . ')');
	is(newly_traced($excused, 2), 0, 'one can be taken out');

	sql($observer, 'CHECKPOINT');
	is( sql($observer, "SELECT count(*) FROM wait_timing_trace() WHERE backend_type = 'checkpointer'"),
		0, 'the background is left alone');

	sql($observer, 'SELECT wait_timing_trace_start(' . $late->pid . '), wait_timing_trace_stop_all()');
	is(newly_traced($early, 2) + newly_traced($late, 2), 0, 'all stop');

	sql($observer, "SELECT wait_timing_trace_start_all('1 hour', min_duration => '1 hour')");
	is(newly_traced($early, 2), 0, 'short waits can be left out');
	sql($early, 'SET wait_timing.capture = trace');
	is(newly_traced($early, 2), 2, 'but not those that a session asks for itself');
	sql($observer, 'SELECT wait_timing_trace_stop_all()');
	$_->quit for $early, $excused, $late;
};

subtest 'by role, and for one transaction' => sub {
	sql($observer, 'CREATE ROLE alice LOGIN; ALTER ROLE alice SET wait_timing.capture = trace');
	my $alice = session($node, 'user=alice');
	is( sql($observer, 'SELECT kind, statement_no, detail FROM wait_timing_trace(' . $alice->pid
				  . ") WHERE kind LIKE '%_start' ORDER BY seq LIMIT 2"),
		"process_start||\nstatement_start|1|",
		'from the first statement');
	$alice->quit;

	my $toggler = session($node);
	sql($toggler, 'BEGIN; SET LOCAL wait_timing.capture = trace; SELECT make_waits(1); COMMIT;' x 300);
	is(count_made($observer, $toggler->pid), 300, 'on and off more often than there are rings');
	$toggler->quit;
};

subtest 'the whole cluster' => sub {
	sql($observer, "ALTER SYSTEM SET wait_timing.capture = trace; SELECT pg_reload_conf()");
	ok( poll_sql($observer, <<~'SQL'), 'background processes are traced');
		CHECKPOINT;
		SELECT count(*) > 0 FROM wait_timing_trace()
		WHERE backend_type = 'checkpointer' AND wait_event_type = 'IO'
		SQL
	is(capture_of(worker_pid($observer)), 'stats', 'but not the worker');
	ok(seq_is_whole($observer), 'all is in order');
	is(info($observer, 'trace_dropped'), 0, 'and nothing was dropped');
	sql($observer, 'ALTER SYSTEM RESET wait_timing.capture');
};

subtest 'too few rings' => sub {
	reconfigure('wait_timing.trace_memory = 1MB');
	my ($lucky, $unlucky) = (session($node), session($node));
	my $pid = $unlucky->pid;

	sql($observer, 'SELECT wait_timing_trace_start(' . $lucky->pid . ')');
	like($observer->error("SELECT wait_timing_trace_start($pid)"),
		qr/ERROR: +53400.*trace_memory/, 'a ring is not promised twice');
	sql($lucky, 'SELECT 1');
	like($observer->error("SELECT wait_timing_trace_start($pid)"),
		qr/ERROR: +53400.*trace_memory/, 'a request fails');
	like($unlucky->error('SET wait_timing.capture = trace'), qr/WARNING.*trace_memory/, 'SET warns');
	is(newly_traced($unlucky, 4), 0, 'the process is not traced');
	is(info($observer, 'trace_rings, trace_untraced'), '1|1', 'and counted');
	is( sql($observer,
			"SELECT calls FROM wait_timing_backends WHERE pid = $pid AND wait_event = 'BtreePage'"),
		4, 'it keeps its statistics');
	like($observer->error("SELECT wait_timing_trace_start_all('1 us')"),
		qr/WARNING.*trace_memory/, 'a request for all warns');

	$lucky->quit;
	ok(poll('a ring', sub { newly_traced($unlucky, 1) }), 'it gets the next free ring');
	is(info($observer, 'trace_untraced'), 0, 'and is no longer counted');
	$unlucky->quit;
};

for my $case ([ 'trace_memory', 'wait_timing.trace_memory = 0' ],
	[ 'max_worker_processes', 'wait_timing.trace_memory = 1MB', 'max_worker_processes = 0' ])
{
	my ($name, @settings) = @{$case};

	subtest "$name = 0" => sub {
		reconfigure(@settings);
		like($observer->error($_), qr/ERROR: +55000.*$name/, $_)
		  for 'SET wait_timing.capture = trace', 'SELECT wait_timing_trace_start(pg_backend_pid())',
		  "SELECT wait_timing_trace_start_all('1s')";
		like(info($observer, 'trace_worker_pid, trace_error'), qr/^\|.*$name/, 'trace_error');
		ok(count_made($observer) > 0, 'earlier files can be read');

		my $alice = session($node, 'user=alice');
		is(info($observer, 'trace_untraced'), 1, 'a role that is to be traced can log in');
		$alice->quit;
	};
}

$observer->quit;
$node->stop;

subtest 'sizes at their limits' => sub {
	for my $case ([ 1, '512kB', 0 ], [ '512kB', '512kB', 0 ], [ '64MB', '256MB', 0 ],
		[ '64GB', '256MB', undef ], [ '64MB', '32kB', 1 ])
	{
		my ($memory, $ring, $must_start) = @{$case};
		my $log_start = -s $node->logfile;

		$node->append_conf('postgresql.conf',
			"wait_timing.trace_memory = $memory\nwait_timing.trace_ring_size = $ring");
		if ($node->start(fail_ok => 1))
		{
			ok($must_start // 1, "$memory with rings of $ring starts");
			$node->stop;
			next;
		}
		ok(!$must_start, "$memory with rings of $ring is refused");
		like(slurp_file($node->logfile, $log_start), qr/FATAL.*trace_memory/, 'by name');
	}
};

done_testing();
