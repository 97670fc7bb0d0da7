# What the usual execution takes for granted, and the hooks that a server with capture off leaves
# out at first; see include/core/usual_execution.h.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;
use WaitTiming             qw(:all);
use WaitTiming::History    qw(between_marks);
use WaitTiming::Statements qw(start_with_sleep);
use WaitTiming::Wire;

my $node = start_with_sleep('main', 'wait_timing.capture = off', 'wait_timing.slow_min_duration = -1');
my $observer = session($node);
my $roles = test_module('roles');

sql($observer, <<~"SQL");
	CREATE ROLE one; CREATE ROLE two;
	CREATE FUNCTION become(text) RETURNS void LANGUAGE C AS '$roles';
	CREATE TABLE items AS SELECT generate_series(1, 3) AS n;
	SQL
sql($node, 'CREATE DATABASE other');

sub counted_wire
{
	my (%settings) = @_;
	my $wire = WaitTiming::Wire->new($node, 'wait_timing.capture' => 'stats', %settings);

	sql($observer, 'SELECT wait_timing_reset()');
	return $wire;
}

# The session's own role comes last.
sub executions_by_role
{
	my ($wire) = @_;

	wait_until_blocked($observer, $wire->pid, 'ClientRead');
	return sql($observer, <<~'SQL');
		SELECT string_agg(executions::text, ' ' ORDER BY role)
		FROM (SELECT nullif(pg_get_userbyid(userid), current_user) AS role, sum(executions) AS executions
		      FROM wait_timing_statements WHERE wait_event = 'Running' AND queryid IS NOT NULL GROUP BY 1) sums
		SQL
}

my %send = (
	prepared => sub { my ($wire, $call, $value) = @_; $wire->bind_to('s', '', $value)->execute->sync->flush->await },
	simple => sub { my ($wire, $call, $value) = @_; $wire->ask(sprintf "SELECT $call", "'$value'") });

for my $how (sort keys %send)
{
	for my $call ("set_config('role', %s, false)", 'become(%s)')
	{
		my $wire = counted_wire();

		$wire->parse('s', sprintf "SELECT $call", '$1')->sync->flush->await if $how eq 'prepared';
		$send{$how}->($wire, $call, $_) for qw(one one one one two two two one);
		is(executions_by_role($wire), '4 3 1', "each execution of one $how statement has the role that $call left");
		$wire->quit;
	}
}

# The second statement waits before any hook has heard of it.
for my $activities (qw(on off))
{
	my $wire = counted_wire(track_activities => $activities);
	my $holder = session($node);

	$wire->ask($_) for 'SELECT 1', 'SELECT 1;', 'SELECT 1; ';
	$wire->run('SELECT 1')->sync->flush->await for 1 .. 3;
	sql($holder, 'BEGIN; LOCK items');
	$wire->query('SELECT 1;TABLE items')->flush;
	poll_sql($observer, 'SELECT count(*) = 1 FROM pg_locks WHERE NOT granted');
	poll_sql($observer, "SELECT wait_event = 'relation' FROM wait_timing_activity WHERE pid = " . $wire->pid);
	$holder->quit;
	$wire->await;
	is(sql($observer, <<~'SQL'), '1:1 7:0', "a statement follows a usual one, with track_activities $activities");
		SELECT string_agg(executions || ':' || locks, ' ' ORDER BY executions)
		FROM (SELECT max(executions) AS executions, count(*) FILTER (WHERE wait_event = 'relation') AS locks
		      FROM wait_timing_statements WHERE queryid IS NOT NULL GROUP BY queryid) sums
		SQL
	$wire->quit;
}

subtest 'a session exits after a reset' => sub {
	my $wire = counted_wire();

	$wire->ask('TABLE items');
	wait_until_blocked($observer, $wire->pid, 'ClientRead');
	sql($observer, 'SELECT wait_timing_reset()');
	$wire->quit;
	is(sql($observer, 'SELECT count(*) FROM wait_timing_statements WHERE queryid IS NOT NULL'),
		0, 'its last statement has no share of that');
};

subtest 'a trace begins in the middle of a portal' => sub {
	my $wire = WaitTiming::Wire->new($node);
	my $pid = $wire->pid;

	$wire->ask('BEGIN');
	$wire->parse('s', 'SELECT generate_series(1, 3)')->bind_to('s', 'p')->execute(1, 'p')->sync->flush->await;
	poll_sql($observer, "SELECT wait_event = 'ClientRead' FROM pg_stat_activity WHERE pid = $pid");
	sql($observer, "SELECT wait_timing_trace_start($pid)");
	$wire->execute(0, 'p')->sync->flush->await;
	is(sql($observer, "SELECT count(*) FROM wait_timing_trace($pid) WHERE kind = 'statement_start'"),
		1, 'it has the rest, though that never waits');
	$wire->quit;
};

for my $start ('wait_timing_trace_start(%d)', "wait_timing_trace_start_all('1 min')",
	"wait_timing_trace_start_matching('1 min', application_name => 'quick')")
{
	my $wire = WaitTiming::Wire->new($node, application_name => 'quick');
	my $pid = $wire->pid;

	$wire->parse('s', 'SELECT 1')->bind_to('s')->execute->sync->flush->await;
	poll_sql($observer, "SELECT wait_event = 'ClientRead' FROM pg_stat_activity WHERE pid = $pid");
	sql($observer, 'SELECT ' . $start =~ s/%d/$pid/r);
	$wire->bind_to('s')->execute->sync->bind_to('s')->execute->sync->flush->await->await;
	is(sql($observer, "SELECT count(*) FROM wait_timing_trace($pid) WHERE kind = 'statement_end'"),
		2, "$start has the next statements, which never wait, and their commits end them");
	sql($observer, 'SELECT wait_timing_trace_stop_all()');
	$wire->quit;
}

subtest 'capture goes on and off between commits' => sub {
	my $wire = WaitTiming::Wire->new($node);
	my $set = sub { $wire->run("SELECT set_config('wait_timing.capture', '$_[0]', false)")->sync->flush->await };
	my $range = between_marks($observer, sub {
		for (1 .. 3)
		{
			$wire->ask('SELECT 1') for 1 .. 5;
			$set->('stats');
			$wire->run('SELECT 1')->sync->flush->await for 1 .. 7;
			$set->('off');
		}
	});

	is(sql($observer, "SELECT sum(commits) FROM wait_timing_history_system($range)"),
		3 * 8, 'history has those while it is on');
	$wire->quit;
};

subtest 'history has the CPU time of a session whose capture is off' => sub {
	my $wire = WaitTiming::Wire->new($node);
	my $computing = test_module('computing');
	my $used_ms = sub { (split ' ', slurp_file("/proc/@{[ $wire->pid ]}/schedstat"))[0] / 1e6 };

	sql($observer, "CREATE FUNCTION compute(float8) RETURNS float8 LANGUAGE C AS '$computing'");
	$wire->ask('SELECT compute(0)');

	my $before_ms;
	my $range = between_marks($observer, sub {
		$before_ms = $used_ms->();
		$wire->ask('SELECT compute(200)');
		poll_sql($observer, "SELECT wait_event = 'ClientRead' FROM pg_stat_activity WHERE pid = " . $wire->pid);
	});

	cmp_ok(sql($observer, "SELECT sum(cpu_ms) FROM wait_timing_history_system($range)"),
		'>=', $used_ms->() - $before_ms - 10, 'though it sleeps when the worker looks');
	$wire->quit;
};

subtest 'a fast-path call runs the unnamed portal' => sub {
	my $wire = counted_wire();

	sql($observer, <<~'SQL');
		CREATE FUNCTION drain() RETURNS int LANGUAGE plpgsql
		AS $$ DECLARE unnamed refcursor := ''; BEGIN MOVE FORWARD ALL IN unnamed; RETURN 1; END $$
		SQL

	my $function = sql($observer, "SELECT 'drain'::regproc::oid");

	$wire->parse('', 'SELECT 1')->bind_to('')->await_without_sync;
	$wire->call($function)->flush->await;
	is(executions_by_role($wire), 1, 'it is one execution');
	$wire->quit;
};

subtest 'a trace is the first capture that a session has' => sub {
	my $wire = WaitTiming::Wire->new($node);
	my $pid = $wire->pid;

	$wire->ask('SELECT 1');
	sql($observer, "SELECT wait_timing_trace_start($pid)");
	$wire->ask('TABLE items');
	is(sql($observer, "SELECT count(*) FROM wait_timing_trace($pid) WHERE kind = 'executor_start'"),
		1, 'it has the run of the next statement');
	$wire->ask('BEGIN; TABLE items');

	my $waiter = WaitTiming::Wire->new($node);

	$waiter->query('BEGIN; LOCK items')->flush;
	wait_until_blocked($observer, $waiter->pid, 'relation');
	$node->safe_psql('other', 'CREATE EXTENSION IF NOT EXISTS wait_timing');
	is($node->safe_psql('other', 'SELECT relation FROM wait_timing_blocking() WHERE depth = 1'),
		'public.items', 'its planner has named the table for other databases');
	$wire->quit;
	$waiter->await;
	$waiter->quit;
};

subtest 'track_nested is on before capture is' => sub {
	plan skip_all => "a cursor's query has no id before 18" if major($node) < 18;

	my $wire = WaitTiming::Wire->new($node, 'wait_timing.track_nested' => 'on');

	$wire->ask($_) for 'SELECT 1', 'SET wait_timing.capture = stats', 'BEGIN',
	  'DECLARE c CURSOR FOR SELECT sleep_once(0.001) FROM items', 'FETCH 1 c';
	$wire->execute(0, 'c')->sync->flush->await;
	$wire->ask('COMMIT');
	is(sql($observer, "SELECT sum(calls) FROM wait_timing_nested_statements WHERE wait_event = 'PgSleep'"),
		1, 'what Execute reads of a cursor is not nested');
	$wire->quit;
};

$observer->quit;
$node->stop;
done_testing();
