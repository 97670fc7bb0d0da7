# A trace holds the waits that were in progress when it started: whole, and with their lock.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;
use WaitTiming         qw(:all);
use WaitTiming::Detail qw(now);
use WaitTiming::Trace  qw(:all);
use WaitTiming::Wire;

# A lock wait wakes only when the test says so.
my $node = start_trace_node('main', 'deadlock_timeout = 1h', 'fsync = off');
my ($observer, $holder) = (session($node), session($node));

sql($observer, <<~'SQL');
	CREATE TABLE locked (n int);
	CREATE TABLE counters AS SELECT 1 AS n;
	CREATE TABLE deferred (n int UNIQUE DEFERRABLE INITIALLY DEFERRED);
	SQL

# Where each waits: in parsing, in the executor, in Bind, and in its commit.
my @WAITERS = (
	{ sql => 'SELECT make_waits(1) FROM generate_series(1, 1) LEFT JOIN locked ON true', lock => 'relation|AccessShareLock|locked' },
	{ sql => 'UPDATE counters SET n = n + 1', lock => 'transactionid|ShareLock|' },
	{ sql => 'SELECT count(*) FROM locked', lock => 'relation|AccessShareLock|locked', prepared => 1 },
	{ sql => 'INSERT INTO deferred VALUES (1)', lock => 'transactionid|ShareLock|' });

for my $waiter (@WAITERS)
{
	($waiter->{queryid}) = sql($observer, "EXPLAIN (VERBOSE) $waiter->{sql}") =~ /Query Identifier: (\S+)/;
}

# Returns new connections, one for each of @WAITERS, once they are all blocked.
sub pile_up
{
	my @wires = map { WaitTiming::Wire->new($node) } @WAITERS;

	$wires[$_]->parse('p', $WAITERS[$_]{sql})->sync->flush->await for grep { $WAITERS[$_]{prepared} } keys @WAITERS;
	sql($holder, 'BEGIN; LOCK locked; UPDATE counters SET n = 0; INSERT INTO deferred VALUES (1)');
	for my $i (keys @WAITERS)
	{
		($WAITERS[$i]{prepared} ? $wires[$i]->bind_to('p')->execute(0)->sync : $wires[$i]->query($WAITERS[$i]{sql}))->flush;
		wait_until_blocked($observer, $wires[$i]->pid, (split /[|]/, $WAITERS[$i]{lock})[0]);
	}
	return @wires;
}

sub release
{
	my (@wires) = @_;

	sql($holder, 'ROLLBACK');
	$_->await for @wires;
	sql($holder, 'DELETE FROM deferred');
	return;
}

# Have blocked processes wake and sleep again, as they do at deadlock_timeout.
sub wake
{
	my (@wires) = @_;

	for my $pid (map { $_->pid } @wires)
	{
		wait_until_asleep_again($pid, sub { kill 'HUP', $pid });
	}
	return;
}

sub for_each
{
	my ($call, @wires) = @_;

	return sql($observer, join ';', map { sprintf "SELECT wait_timing_trace_$call", $_->pid } @wires);
}

my %STEPS = (
	'start all' => sub { sql($observer, "SELECT wait_timing_trace_start_all('1 hour', query_text => true)") },
	'start each' => sub { for_each('start(%d, query_text => true)', @_) },
	'all for a moment' => sub { sql($observer, "SELECT wait_timing_trace_start_all('1 us', query_text => true)") },
	'each for a moment' => sub { for_each(q{start(%d, '1 us', query_text => true)}, @_) },
	'stop all' => sub { sql($observer, 'SELECT wait_timing_trace_stop_all()') },
	'stop each' => sub { for_each('stop(%d)', @_) },
	'wake' => \&wake);

# What is right about the lock waits that a process's trace has in a range; then what they were for.
sub lock_waits
{
	my ($pid, $waiter, $since, $until) = @_;

	return sql($observer, <<~"SQL");
		SELECT concat_ws(' ', CASE WHEN abs(duration_ms - total_ms) < 0.001 THEN 'whole' END,
		                 CASE WHEN t.queryid = $waiter->{queryid} THEN 'id' END,
		                 CASE WHEN query = '$waiter->{sql}' THEN 'text' END),
		       detail->>'locktype', detail->>'mode', detail->>'relation'
		FROM wait_timing_trace($pid, $since, $until) t
		JOIN wait_timing_backends USING (pid, wait_event_type, wait_event)
		WHERE wait_event_type = 'Lock'
		SQL
}

for my $story (
	'start all', 'start each', 'start all, wake',
	'all for a moment', 'each for a moment', 'all for a moment, wake', 'each for a moment, wake, wake',
	'start all, stop all', 'start all, stop each', 'start each, stop each', 'start each, stop all',
	'start all, wake, stop all', 'start each, wake, stop each, wake', 'start all, stop all, wake',
	'wake, start all, stop all, stop all', 'all for a moment, wake, start each')
{
	subtest $story => sub {
		my @wires = pile_up();
		my @steps = split /, /, $story;
		my $blocked = now($observer);

		$STEPS{$_}->(@wires) for @steps;
		release(@wires);
		is(lock_waits($wires[$_]->pid, $WAITERS[$_], $blocked, $blocked), "whole id text|$WAITERS[$_]{lock}", $WAITERS[$_]{sql})
		  for keys @WAITERS;
		is(count_made($observer, $wires[0]->pid), $story =~ /^[^s]*start \w+(?:, wake)?$/ ? 1 : 0,
			'a later wait is traced only if the trace lasts');

		$STEPS{'stop all'}->();
		ok(wait_until_drained($observer), 'the rings are given back');
		$_->quit for @wires;
	};
}

subtest 'ranges' => sub {
	my $before = now($observer);
	my @wires = pile_up();
	my $blocked = now($observer);

	$STEPS{'all for a moment'}->();
	my $expired = now($observer);
	my $worker = pause_worker($observer);

	release(@wires);
	my $after = now($observer);

	for my $place ('a ring', 'a file')
	{
		is_deeply(
			[
				map { lock_waits($wires[0]->pid, $WAITERS[0], @$_) ne '' ? 'found' : 'not' }
				  [ 'NULL', $before ], [ 'NULL', $blocked ], [ $expired, 'NULL' ], [ $after, 'NULL' ]
			],
			[qw(not found found not)],
			"those that overlap the wait find it in $place");
		resume_worker($worker);
		wait_until_drained($observer);
	}
	is( sql($observer, "SELECT calls, query FROM wait_timing_trace_statements(${\ $wires[1]->pid}, $expired) WHERE wait_event = 'transactionid'"),
		"1|$WAITERS[1]{sql}", 'and so does the report of statements');
	$_->quit for @wires;
};

# Have a session wait for an advisory lock, call $meanwhile, and count such waits in its trace.
sub traced_advisory_waits
{
	my ($target, $meanwhile) = @_;

	sql($holder, 'SELECT pg_advisory_lock(1)');
	$target->start('SELECT pg_advisory_xact_lock(1)');
	wait_until_blocked($observer, $target->pid, 'advisory');
	$meanwhile->();
	sql($holder, 'SELECT pg_advisory_unlock(1)');
	$target->finish;
	return sql($observer, "SELECT count(*) FROM wait_timing_trace(${\ $target->pid}) WHERE detail->>'locktype' = 'advisory'");
}

subtest 'a wait that begins after the trace is left out' => sub {
	my $target = session($node);

	$STEPS{'all for a moment'}->();
	is(traced_advisory_waits($target, sub { }), 0, 'if that has run out');
	$STEPS{'start all'}->();
	$STEPS{'stop each'}->($target);
	is(traced_advisory_waits($target, $STEPS{'stop all'}), 0, 'or was stopped, and is stopped again');
	$target->quit;
};

subtest 'a process that is traced already' => sub {
	my $target = session($node);
	my $start = sub { $STEPS{'start each'}->($target) };

	for_each(q{start(%d, min_duration => '1 hour')}, $target);
	is(traced_advisory_waits($target, $start), 1, 'but only for longer waits');
	$STEPS{'stop all'}->();

	# The first wait outlasts the first trace, and the second follows with no marker between.
	sql($holder, 'SELECT pg_advisory_lock(2), pg_advisory_lock(3)');
	$target->start('SELECT pg_advisory_xact_lock(2), pg_advisory_xact_lock(3)');
	wait_until_blocked($observer, $target->pid, 'advisory');
	$STEPS{'each for a moment'}->($target);
	sql($holder, 'SELECT pg_advisory_unlock(2)');
	poll_sql($observer, 'SELECT count(*) = 1 FROM pg_locks WHERE objid = 3 AND NOT granted');
	wait_until_blocked($observer, $target->pid, 'advisory');
	$start->();
	sql($holder, 'SELECT pg_advisory_unlock(3)');
	$target->finish;
	is( sql($observer, "SELECT string_agg(detail->>'objid', ' ' ORDER BY seq) FROM wait_timing_trace(${\ $target->pid}) WHERE wait_event = 'advisory'"),
		'1 2 3', 'by a trace that had run out when the wait began');
	$target->quit;
};

subtest 'a wait that ends in an error or an exit' => sub {
	for my $function (qw(pg_cancel_backend pg_terminate_backend))
	{
		my $target = WaitTiming::Wire->new($node);
		my $pid = $target->pid;

		sql($holder, 'BEGIN; LOCK locked');
		$target->query('TABLE locked')->flush;
		wait_until_blocked($observer, $pid, 'relation');
		$STEPS{'all for a moment'}->();
		sql($observer, "SELECT $function($pid)");
		ok( poll_sql($observer, "SELECT query, detail->>'relation' FROM wait_timing_trace($pid) WHERE wait_event_type = 'Lock'",
				'TABLE locked|locked'), $function);
		sql($holder, 'ROLLBACK');
	}
};

subtest 'a wait of another class' => sub {
	my $target = session($node);
	my $pid = $target->pid;

	create_sleep_once($observer);
	$target->start('SELECT sleep_once(3600);');
	wait_until_blocked($observer, $pid, 'PgSleep');
	my $asleep = now($observer);

	$STEPS{'all for a moment'}->();
	sql($observer, "SELECT pg_cancel_backend($pid)");
	$target->finish;
	is(sql($observer, "SELECT query FROM wait_timing_trace($pid, $asleep, $asleep) WHERE wait_event = 'PgSleep'"),
		'SELECT sleep_once(3600);', 'is there from its start');
	$target->quit;
};

ok(seq_is_whole($observer), 'all is in order');
$_->quit for $observer, $holder;
$node->stop;
done_testing();
