# The statement table under load and past its capacity.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;
use WaitTiming             qw(:all);
use WaitTiming::Statements qw(:all);

my $MAX_STATEMENTS = 30;

my $node = start_with_texts('main', "wait_timing.max_statements = $MAX_STATEMENTS");
my $observer = observer_of($node);

sub pgbench
{
	my ($options, $scripts) = @_;

	$node->pgbench($options, 0, [], [], "pgbench $options", $scripts);
	return poll_sql($observer,
		"SELECT count(*) = 1 FROM wait_timing_activity WHERE backend_type = 'client backend'");
}

# Statements that differ in their number of columns, and sleep once each.
sub distinct_statements
{
	my ($count) = @_;

	return join '', map { 'SELECT sleep_once(0.001)' . ', 1' x $_ . ";\n" } 1 .. $count;
}

sub sleeps
{
	my ($condition) = @_;

	return sql($observer,
		"SELECT sum(calls) FROM wait_timing_statements WHERE wait_event = 'PgSleep' AND $condition");
}

pgbench('-i -q');
for my $mode ('simple', 'extended', 'prepared')
{
	forget($observer);
	pgbench("-n -c 8 -t 100 -M $mode");
	sums_agree($observer, "TPC-B, $mode: the sums agree");

	my $share = sql($observer, <<~'SQL');
		SELECT 100 * sum(total_ms) FILTER (WHERE queryid IS NOT NULL) / sum(total_ms)
		FROM wait_timing_statements WHERE wait_event <> 'Running'
		SQL
	note("$mode: $share% of active wait time has a query id");
	cmp_ok($share, '>=', 99, "TPC-B, $mode: wait time has a query id");
}

subtest 'more statements than fit, with readers polling' => sub {
	forget($observer);
	sql($node, 'SELECT sleep_once(0.5) WHERE true');
	pgbench(
		'-n -c 4 -t 6 --random-seed=1',
		{
			flood => distinct_statements(150) =~ s/;\n/;\nSELECT count(*) FROM wait_timing_statements;\n/gr
		});
	sums_agree($observer, 'the sums agree');
	is(sleeps('true'), 1 + 4 * 6 * 150, 'every sleep is there');
	cmp_ok(sleeps('(userid, dbid, queryid) IS NULL'), '>', 0, 'some in the evicted row');
	is(calls_of($observer, '%WHERE $2', 'Timeout:PgSleep'), 1, 'the heavy statement has stayed');
	is(sql($observer, <<~"SQL"), 't|t', 'the table is bounded, and evictions are counted');
		SELECT count(DISTINCT queryid) <= $MAX_STATEMENTS,
		       (SELECT statements_evicted >= 150 - $MAX_STATEMENTS FROM wait_timing_info)
		FROM wait_timing_statements
		SQL

	forget($observer);
	is(sql($observer, 'SELECT statements_evicted FROM wait_timing_info'), 0, 'a reset clears the count');
};

subtest 'statements go on while our lock is held' => sub {
	my $release = PostgreSQL::Test::Utils::tempdir() . '/release';
	my ($client, $holder) = (session($node), session($node));

	sql($holder,
		"CREATE FUNCTION hold_stats_lock(text) RETURNS void LANGUAGE C AS '${\ test_module('stats_lock')}'");
	forget($observer);
	$holder->start("SELECT hold_stats_lock('$release')");
	wait_until_blocked($observer, $holder->pid, 'Extension');
	sql($client, distinct_statements(300));
	is(sql($observer, 'SELECT wait_event FROM pg_stat_activity WHERE pid = ' . $holder->pid),
		'Extension', 'they finished before it was released');

	append_to_file($release, '');
	$holder->finish;
	sums_agree($observer, 'the sums agree');
	is(sleeps('true'), 300, 'every sleep is there');
	$_->quit for $client, $holder;
};

subtest 'time between waits is the denominator, and idle time is not' => sub {
	my $client = session($node);

	sql($client, 'DO $$ BEGIN END $$');
	forget($observer);
	sql($client, <<~'SQL');
		DO $$ BEGIN WHILE clock_timestamp() < statement_timestamp() + '1 s' LOOP END LOOP; END $$;
		SELECT sleep_once(0.1)
		SQL
	poll_sql($observer,
		'SELECT waiting_ms > 1000 FROM wait_timing_activity WHERE pid = ' . $client->pid);

	# About 9; a loaded machine can stretch either part.
	is( sql($observer, "SELECT pct BETWEEN 6 AND 20 FROM wait_timing_top WHERE wait_event = 'PgSleep'"),
		't',
		'the sleep is about a tenth');
	is(sql($observer, <<~'SQL'), 't', 'the loop has its Running time');
		SELECT total_ms >= 990 FROM wait_timing_statements JOIN pg_stat_statements USING (queryid)
		WHERE query LIKE 'DO%' AND wait_event = 'Running'
		SQL
	$client->quit;
};

$observer->quit;
$node->append_conf('postgresql.conf',
	"wait_timing.max_statements = 0\nshared_preload_libraries = 'wait_timing'");
$node->restart;
$observer = session($node);
sql($observer, 'SELECT wait_timing_reset(); SELECT sleep_once(0.002)');
is(sql($observer, "SELECT calls, max_queryid FROM wait_timing_events WHERE wait_event = 'PgSleep'"),
	'1|', 'with max_statements = 0, waits are counted and no id is computed');
like(
	$observer->error('TABLE wait_timing_statements'),
	qr/55000.*HINT:.*max_statements/s,
	'and the view says why it has nothing');
$observer->quit;

done_testing();
