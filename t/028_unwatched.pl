# A prepared SELECT outside a block runs without the tracker hearing of its return, until its client
# has sent a pipeline; see src/core/execution.c.  Whatever comes next, each statement must keep its own time and waits.
#
# The slow log would make the tracker watch every run, so it is off here.
use strict;
use warnings;

use JSON::PP qw(decode_json);
use PostgreSQL::Test::Utils;
use Test::More;
use WaitTiming             qw(:all);
use WaitTiming::Executions qw(traced_executions);
use WaitTiming::History    qw(between_marks);
use WaitTiming::Statements qw(:all);
use WaitTiming::Waits      qw(create_wait_functions is_between now_ms);
use WaitTiming::Wire;

my $FIRST = 'SELECT compute($1), test_reads($2)';
my ($FIRST_MS, $SECOND_MS) = (40, 25);
my $READ = 'IO:DataFileRead';

my $node = start_with_texts('main', 'plan_cache_mode = force_custom_plan', 'wait_timing.slow_min_duration = -1');
my $observer = observer_of($node);
my $holder = observer_of($node);
my ($computing, $waits) = map { test_module($_) } 'computing', 'waits';

create_wait_functions($observer);
sql($observer, <<~"SQL");
	CREATE FUNCTION compute(float8) RETURNS float8 LANGUAGE C AS '$computing';
	CREATE FUNCTION compute_when_planned(float8) RETURNS float8 LANGUAGE C IMMUTABLE AS '$computing', 'compute';
	CREATE FUNCTION read_when_planned(int, bigint DEFAULT 0) RETURNS int LANGUAGE C IMMUTABLE AS '$waits', 'test_reads';
	CREATE TABLE items (ms float8, errno int);
	CREATE TABLE guarded ();
	SQL

# Each computes and reads while it is planned, which is before any executor hook.
my $PLANNED = 'compute_when_planned($1), read_when_planned($2)';
my %SECOND = (select => "SELECT $PLANNED", insert => "INSERT INTO items VALUES ($PLANNED)");

# A client that has run each statement, so that its caches are warm and its reads are usual waits.
sub warm_wire
{
	my (%settings) = @_;
	my $wire = WaitTiming::Wire->new($node, %settings);
	my %texts = (first => $FIRST, %SECOND);

	forget($observer);
	for my $name (keys %texts)
	{
		$wire->parse($name, $texts{$name})->sync->flush->await;
		$wire->bind_to($name, '', 0, 1)->execute->sync->flush->await;
	}
	return $wire;
}

sub running_ms
{
	my ($pattern) = @_;

	return sql($observer, "SELECT sum(total_ms) FROM wait_timing_statements WHERE wait_event = 'Running' "
		  . 'AND queryid = ' . queryid_of($observer, $pattern));
}

sub slow_executions
{
	my ($range) = @_;

	return map { decode_json($_) } split /\n/,
	  sql($observer, "SELECT to_jsonb(e) FROM wait_timing_slow_executions($range) e WHERE query LIKE 'SELECT compute(%'");
}

# What follows the first statement in its pipeline, and the pattern of its text.
my @followers = (
	[ 'a SELECT', $SECOND{select}, sub { shift->bind_to('select', '', @_)->execute } ],
	[ 'an INSERT, which Bind does not start', $SECOND{insert}, sub { shift->bind_to('insert', '', @_)->execute } ],
	[ 'a named portal', $SECOND{insert}, sub { shift->bind_to('insert', 'p', @_)->execute(0, 'p') } ],
	[ 'a Parse', $SECOND{select}, sub { shift->parse('', $SECOND{select})->bind_to('', '', @_)->execute } ]);

# With no wait, the first sign of the second statement comes only after its planning.
sub check_pipeline
{
	my ($capture, $second, $send, $reads) = @_;
	my $wire = warm_wire('wait_timing.capture' => $capture);

	wait_until_blocked($observer, $wire->pid, 'ClientRead');

	my %reads = map { $_ => calls_of($observer, $_, $READ) } $FIRST, $second;
	my %ms = map { $_ => running_ms($_) } $FIRST, $second;

	$send->($wire->bind_to('first', '', $FIRST_MS, $reads)->execute, $SECOND_MS, 2 * $reads)->sync->flush->await;
	wait_until_blocked($observer, $wire->pid, 'ClientRead');
	is(calls_of($observer, $FIRST, $READ) - $reads{$FIRST}, $reads, 'the first has its reads');
	is(calls_of($observer, $second, $READ) - $reads{$second}, 2 * $reads, 'and the second its own');
	cmp_ok(running_ms($FIRST) - $ms{$FIRST}, '>=', $FIRST_MS, 'the first has its time');
	cmp_ok(running_ms($second) - $ms{$second}, '>=', $SECOND_MS, 'and the second its own');
	is(executions_of($observer, $_), 2, 'executions') for $FIRST, $second;
	sums_agree($observer, 'the sums agree');
	if ($capture eq 'trace')
	{
		my @last = (traced_executions($observer, $wire->pid))[ -2, -1 ];

		cmp_ok($last[0]{ms}, '>=', $FIRST_MS, 'the trace agrees');
		cmp_ok($last[1]{ms}, '>=', $SECOND_MS, 'on both');
	}
	return $wire->quit;
}

for my $follower (@followers)
{
	my ($name, @how) = @$follower;

	for my $capture (qw(stats trace))
	{
		subtest "$name follows, under $capture, with $_ reads" => \&check_pipeline, $capture, @how, $_ for 0, 3;
	}
}

subtest 'once a client has sent a pipeline, a Bind that gives no sign is not taken for the run' => sub {
	my $wire = warm_wire('wait_timing.slow_min_duration' => 30);
	my ($began_ms, $ended_ms);

	$wire->bind_to('first', '', 0, 0)->execute->bind_to('select', '', 0, 0)->execute->sync->flush->await;

	my @kept = slow_executions(between_marks($observer, sub {
		$began_ms = now_ms();
		$wire->bind_to('first', '', $FIRST_MS, 0)->execute->bind_to('insert', 'p', $SECOND_MS, 0);
		$wire->bind_to('select', '', 0, 0)->execute->execute(0, 'p')->sync->flush->await;
		$ended_ms = now_ms();
	}));

	is_between($kept[0]{duration_ms}, $FIRST_MS, $ended_ms - $began_ms - $SECOND_MS, 'its duration');
	$wire->quit;
};

subtest 'the finished portal is executed again' => sub {
	for my $rows (0, 1)
	{
		my $wire = warm_wire('wait_timing.capture' => 'trace');
		my $since = sql($observer, 'SELECT now()');

		$wire->bind_to('first', '', $FIRST_MS, 0)->execute->execute($rows)->sync->flush->await;
		is(sql($observer, <<~"SQL"), 'executor_start executor_end executor_start executor_end|t', "with a limit of $rows");
			SELECT string_agg(kind, ' '), max(duration_ms) >= $FIRST_MS
			FROM wait_timing_trace(@{[ $wire->pid ]}) WHERE kind ~ 'executor' AND start_time > '$since'
			SQL
		$wire->quit;
	}
};

subtest 'the next statement waits for a table before any hook' => sub {
	my $wire = warm_wire();

	$wire->parse('guarded', 'TABLE guarded')->bind_to('guarded')->execute->sync->flush->await;
	sql($holder, 'BEGIN; LOCK guarded');
	$wire->bind_to('first', '', 0, 0)->execute->bind_to('guarded')->execute->sync->flush;
	wait_until_blocked($observer, $wire->pid, 'relation');
	sql($holder, 'ROLLBACK');
	$wire->await;
	is(calls_of($observer, 'TABLE guarded', 'Lock:relation'), 1, 'it has the wait');
	is(executions_of($observer, $_), 2, 'executions') for $FIRST, 'TABLE guarded';
	$wire->quit;
};

subtest 'a slow one is kept with its own reads' => sub {
	my $wire = warm_wire('wait_timing.slow_min_duration' => 30);
	my $run = sub { $wire->bind_to($_[0], '', @_[ 1, 2 ])->execute->sync->flush->await };
	my @kept = slow_executions(between_marks($observer, sub {
		$run->('first', 0, 7) for 1 .. 3;
		$run->('first', $FIRST_MS, 2);
		$run->($_, 0, 7) for qw(first select first select);
		$run->('first', $FIRST_MS, 4);
		$wire->bind_to('first', '', $FIRST_MS, 6)->execute;
		$run->('select', 0, 7);
	}));

	# A busy machine can make the others slow too.
	is(join(' ', grep { $_ != 7 } map { $_->{waits}{$READ}{calls} } @kept), '2 4 6',
		'after its like, after others, and in a pipeline');
	$wire->quit;
};

subtest 'the client pauses before Sync' => sub {
	my $wire = warm_wire('wait_timing.slow_min_duration' => 30);
	my ($began_ms, $ended_ms);
	my @kept = slow_executions(between_marks($observer, sub {
		$began_ms = now_ms();
		$wire->bind_to('first', '', $FIRST_MS, 0)->execute->await_without_sync;
		wait_until_blocked($observer, $wire->pid, 'ClientRead');
		sql($observer, 'SELECT pg_sleep(0.1)');
		$wire->sync->flush->await;
		$ended_ms = now_ms();
	}));

	is(scalar @kept, 1, 'it is one execution');
	is_between($kept[0]{duration_ms}, $FIRST_MS, $ended_ms - $began_ms - 100, 'without the pause');
	$wire->quit;
};

subtest 'it fails' => sub {
	my $wire = warm_wire('wait_timing.slow_min_duration' => 30);
	my $text = 'SELECT compute($1) / (random() * 0)';
	my @kept = slow_executions(between_marks($observer, sub {
		$wire->parse('s', $text)->sync->flush->await;
		is($wire->bind_to('s', '', $FIRST_MS)->execute->sync->flush->await_sqlstate, '22012', 'in its run');
		$wire->bind_to('first', '', $FIRST_MS, 0)->execute->parse('', 'nonsense')->sync->flush->await_sqlstate;
	}));

	is_deeply([ map { $_->{sqlstate} } @kept ], [ '22012', undef ], "a later failure is not the first statement's");
	is(executions_of($observer, $FIRST), 2, 'nor counted for it');
	$wire->quit;
};

subtest 'a trace and a reset come during the run' => sub {
	my $wire = warm_wire();
	my $pid = $wire->pid;

	$wire->parse('s', 'SELECT count(test_reads(1)) FROM (SELECT generate_series(1, 1e15::bigint)) endless');
	$wire->bind_to('s')->execute->sync->flush;
	poll_sql($observer, "SELECT sum(calls) > 1000 FROM wait_timing_backends WHERE pid = $pid AND wait_event = 'DataFileRead'");
	sql($observer, "SELECT wait_timing_reset(), wait_timing_trace_start($pid, min_duration => '1 hour')");
	poll_sql($observer, "SELECT capture = 'trace' FROM wait_timing_activity WHERE pid = $pid");
	sql($observer, "SELECT pg_cancel_backend($pid)");
	is($wire->await_sqlstate, '57014', 'it runs until it is cancelled');
	wait_until_blocked($observer, $pid, 'ClientRead');
	is(sql($observer, "SELECT string_agg(kind, ' ') FROM wait_timing_trace($pid) WHERE kind ~ 'statement|executor'"),
		'statement_start statement_end', 'the trace has the rest of it');
	is(sql($observer, "SELECT count(queryid), count(*) FROM wait_timing_statements WHERE wait_event = 'DataFileRead'"),
		'1|1', 'and its reads stay its own');
	$wire->quit;
};

$_->quit for $observer, $holder;
$node->stop;
done_testing();
