# The detail of LWLock waits, their wakers, and wait_timing_trace_lock_order().
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;
use WaitTiming         qw(:all);
use WaitTiming::Detail qw(:all);
use WaitTiming::Trace  qw(traced_session);
use WaitTiming::Waits  qw(create_wait_functions);

my $node = start_detail_node('main', 'compute_query_id = on');
my $observer = session($node);
my $holder = session($node);

# This comes first, since it needs a time at which nobody is traced.
subtest 'a waker that found nobody traced learns of a new trace' => sub {
	my $sleeper = session($node);
	my $gates = PostgreSQL::Test::Utils::tempdir();

	for my $capture (qw(off stats))
	{
		sql($holder, "SET wait_timing.capture = $capture");
		for my $step (qw(until unseen))
		{
			my ($first, $second) = map { "$gates/$capture-$step-$_" } 1, 2;
			my $release = hold_lwlocks($observer, $holder, 'named 1');

			$sleeper->start(q{SELECT take_lwlocks('named 1')});
			wait_until_blocked($observer, $sleeper->pid, 'LWLock:test_named');
			$release->();
			$sleeper->finish;

			# An "unseen" holder has no wait between the start of the trace and its wake-up call.
			$holder->start("SELECT take_lwlocks('named 2,until $first,$step $second')");
			wait_until_blocked($observer, $holder->pid, 'Extension');
			append_to_file($first, '');
			poll_sql($observer, "SELECT wait_event IS NULL FROM pg_stat_activity WHERE pid = ${\$holder->pid}")
			  if $step eq 'unseen';

			my $since = now($observer);

			sql($sleeper, 'SET wait_timing.capture = trace');
			$sleeper->start(q{SELECT take_lwlocks('named 2')});
			wait_until_blocked($observer, $sleeper->pid, 'LWLock:test_named');
			append_to_file($second, '');
			$_->finish for $holder, $sleeper;
			is(sql($observer, "SELECT waker_pid FROM wait_timing_trace(since => $since) WHERE wait_event = 'test_named'"),
				$holder->pid, "capture $capture, $step");
			sql($sleeper, 'RESET wait_timing.capture');
		}
	}
	$sleeper->quit;
};

my $waiter = traced_session($node);

sql($observer, q{CREATE TABLE pages AS SELECT repeat('x', 1000) FROM generate_series(1, 200)});
create_wait_functions($observer);

my $page = 'page ' . sql($observer, q{SELECT 'pages'::regclass::oid});

# From 19 on, a buffer's lock has an event for each mode.
my ($exclusive, $shared) =
  major($node) >= 19 ? qw(Buffer:BufferExclusive Buffer:BufferShared) : ('LWLock:BufferContent') x 2;

# Whether the server says which locks a process holds is up to its release.
my ($symbols) = run_command([ 'nm', '-D', '/proc/' . $observer->pid . '/exe' ]);
my $knows_held = $symbols =~ / ForEachLWLockHeldByMe$/m;

# The waiter takes its steps, of which the last has to wait for the holder.
sub contend
{
	my ($held, $steps, $event) = @_;
	my $release = hold_lwlocks($observer, $holder, $held);

	$waiter->start("SELECT take_lwlocks('$steps')");
	wait_until_blocked($observer, $waiter->pid, $event =~ /:/ ? $event : "LWLock:$event");
	$release->();
	$waiter->finish;
	return;
}

sub lock_order
{
	my ($since, $columns) = @_;

	return sql($observer,
		"SELECT $columns FROM wait_timing_trace_lock_order(${\$waiter->pid}, $since) ORDER BY held, awaited");
}

subtest 'the lock of a chosen buffer' => sub {
	contend("$page 7", "$page 3,shared named 2,shared $page 7", $shared);
	is( trace_of(
			$observer, $waiter, $shared,
			q{detail - '{database, relfilenode, held, held_unknown}'::text[], (detail->>'relfilenode')::oid = pg_relation_filenode('pages')}),
		'{"fork": "main", "mode": "shared", "block": 7, "relation": "pages"}|t',
		'is reported as that block');
	if ($knows_held)
	{
		is( trace_of(
				$observer, $waiter, $shared,
				q{(detail->'held'->0) - '{database, relfilenode, fork}'::text[], detail->'held'->1, detail->'held'->2}),
			'{"lock": "BufferContent", "mode": "exclusive", "block": 3, "relation": "pages"}|'
			  . '{"lock": "test_named", "mode": "shared", "lock_index": 2}|',
			'with the locks held meanwhile');
	}
	is(trace_of($observer, $waiter, $shared, q{detail->'held_unknown', detail ? 'held'}),
		$knows_held ? '|t' : 'true|f', 'if the server does not say which were held, the detail says so');
	is( trace_of($observer, $waiter, $shared, 'waker_pid, waker_queryid, wakeup_ms < duration_ms'),
		sql($observer, "SELECT pid, query_id, true FROM pg_stat_activity WHERE pid = ${\$holder->pid}"),
		'and the holder as waker');
};

if (major($node) >= 19)
{
	contend("hint $page 5", "hint $page 5", 'Buffer:BufferShareExclusive');
	is(trace_of($observer, $waiter, 'Buffer:BufferShareExclusive', q{detail->>'mode', detail->'block', waker_pid}),
		'share exclusive|5|' . $holder->pid, 'the third mode of a buffer\'s lock');
}

subtest 'other locks' => sub {
	contend('named 5', 'named 5', 'test_named');
	is(trace_of($observer, $waiter, 'LWLock:test_named', q{detail - 'held_unknown'}), '{"mode": "exclusive", "lock_index": 5}', 'one of a named tranche');

	contend('loose 1', 'loose 1', 'test_loose');
	is(trace_of($observer, $waiter, 'LWLock:test_loose', q{detail - 'held_unknown'}), '{"mode": "exclusive"}', 'one in no array has no index');

	# Held in shared mode, it lets the observer look up buffers.
	contend('shared mapping 99', 'mapping 99', 'BufferMapping');
	is(trace_of($observer, $waiter, 'LWLock:BufferMapping', q{detail->'lock_index'}), 99, 'a partition');

	contend('named 20', join(',', map { "named $_" } 0 .. 20), 'test_named');
	is(trace_of($observer, $waiter, 'LWLock:test_named', q{jsonb_array_length(detail->'held'), detail->'held_omitted'}),
		$knows_held ? '16|4' : '|', 'held locks beyond the limit are counted');

	sql($waiter, q{SELECT test_sleep(1, test_new_tranche('pretence'))});
	is(trace_of($observer, $waiter, 'LWLock:%', 'wait_event <> $$test_named$$, detail, waker_pid'), 't||', 'a sleep that only claims to be for a lock has neither');
};

subtest 'lock order' => sub {
	if (!$knows_held)
	{
		like(($node->psql('postgres', 'SELECT FROM wait_timing_trace_lock_order()'))[2],
			qr/NOTICE: .*which locks were held/, 'says why it is empty');
		return;
	}

	for my $kind ('named', 'loose', $page)
	{
		my $event = $kind eq $page ? 'BufferContent' : "test_$kind";
		my $since = now($observer);

		contend("$kind 1", "$kind 0,$kind 1", $event) for 1 .. 2;
		is(lock_order($since, 'held, awaited, calls, total_ms > 0, inverted, example'), "$event|$event|2|t|f|", "$event in one order");
		contend("$kind 0", "$kind 1,$kind 0", $event);
		is(lock_order($since, 'calls, inverted'), '3|t', 'and in both');
	}

	my $since = now($observer);

	contend("$page 1", "named 0,$page 1", 'BufferContent');
	contend('named 0', "$page 2,named 0", 'test_named');
	is(lock_order($since, 'inverted'), "f\nf", 'two tranches in both orders, but not the same two locks');
	contend('named 0', "$page 1,named 0", 'test_named');
	is( lock_order($since, 'inverted, example'),
		"t|BufferContent of pages, main block 1, then test_named 0\n"
		  . 't|test_named 0, then BufferContent of pages, main block 1',
		'the same two');
	is(sql($observer, "SELECT count(*) FROM wait_timing_trace_lock_order(${\$holder->pid})"), 0, 'none of it is the holder\'s');
};

subtest 'while queues change' => sub {
	my @crowd = map { traced_session($node) } 1 .. 12;
	my $pids = join ',', map { $_->pid } @crowd;

	# Each holds a page that others queue for, so its address is on the stack too.
	my $release = hold_lwlocks($observer, $holder, "$page 10,$page 11,$page 12");

	for my $i (0 .. $#crowd)
	{
		$crowd[$i]->start(sprintf "SELECT take_lwlocks('shared $page %d,$page %d', 100)", 10 + $i % 3, 13 + $i % 2);
		wait_until_blocked($observer, $crowd[$i]->pid, $shared);
	}
	$release->();
	$_->finish for @crowd;

	my ($named, $wrong, $woken, $strangers) = split /[|]/, sql($observer, <<~"SQL");
		SELECT count(detail->'block'),
		       count(*) FILTER (WHERE (detail->'block')::int <> 13 + (place - 1) % 2),
		       count(array_position(ARRAY[$pids], waker_pid)),
		       count(*) FILTER (WHERE (array_position(ARRAY[$pids], waker_pid) - place) % 2 <> 0 OR waker_pid = pid)
		FROM unnest(ARRAY[$pids]) WITH ORDINALITY AS crowd (pid, place) JOIN wait_timing_trace() USING (pid)
		WHERE wait_event_type || ':' || wait_event = '$exclusive' AND detail->>'mode' = 'exclusive'
		  AND detail ?| '{held, held_unknown}'
		SQL

	cmp_ok($named, '>', 0, "pages are named ($named)");
	is($wrong, 0, 'and none wrongly');
	cmp_ok($woken, '>', 0, "wakers are named ($woken)");
	is($strangers, 0, 'and are those who use the same page');
	$_->quit for @crowd;
};

subtest 'clients that insert ascending keys' => sub {
	my $hottest;

	sql($observer, 'CREATE UNLOGGED TABLE events (id bigserial PRIMARY KEY)');

	my $waits = sprintf q{wait_timing_trace(since => %s) WHERE wait_event ~ '^Buffer' AND detail ? 'block'},
	  now($observer);

	sql($observer, q{SELECT wait_timing_trace_start_all('10 min')});
	poll(
		'contention',
		sub {
			pgbench($node, 'INSERT INTO events SELECT FROM generate_series(1, 1000)', '--client=8', '--transactions=10');
			sql($observer, "SELECT count(*) >= 20 FROM $waits AND detail->>'relation' LIKE 'events%'") eq 't';
		});
	$hottest = sql($observer, "SELECT detail->>'relation' FROM $waits GROUP BY 1 ORDER BY count(*) DESC LIMIT 1");
	like($hottest, qr/^events(?:_pkey|_id_seq)?$/, "the hottest pages are of $hottest");
	is( sql($observer, <<~"SQL"), 't', 'and lie within their relations');
		SELECT bool_and((detail->'block')::int * current_setting('block_size')::int
		                < pg_relation_size(detail->>'relation', detail->>'fork'))
		FROM $waits
		SQL
};

subtest 'more clients write WAL than there are locks for it' => sub {
	my $waits = q{wait_timing_trace() WHERE wait_event = 'WALInsert'};

	poll(
		'contention',
		sub {
			pgbench($node, q{SELECT pg_logical_emit_message(true, 'a', repeat('x', 1000000))}, '--client=12', '--transactions=2');
			sql($observer, "SELECT count(*) >= 10 FROM $waits") eq 't';
		});
	is(sql($observer, "SELECT max((detail->'lock_index')::int) < 8 FROM $waits"), 't', 'the locks have their indexes');
};

$_->quit for $holder, $waiter, $observer;
$node->stop;
done_testing();
