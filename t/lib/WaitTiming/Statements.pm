# What the tests of statement attribution share.  Statements are found by their
# text in pg_stat_statements, so each check is also one of the query id.
package WaitTiming::Statements;

use strict;
use warnings;

use Exporter qw(import);
use Test::More;
use WaitTiming qw(:all);

our @EXPORT_OK = qw(
  start_with_sleep start_with_texts observer_of forget queryid_of calls_of executions_of sums_agree
);
our %EXPORT_TAGS = (all => \@EXPORT_OK);

# A node with the function sleep_once(seconds).
sub start_with_sleep
{
	my (@arguments) = @_;
	my $node = start_node(@arguments);

	create_sleep_once($node);
	return $node;
}

# The same, with pg_stat_statements.
sub start_with_texts
{
	my ($name, @settings) = @_;
	my $node =
	  start_with_sleep($name, "shared_preload_libraries = 'wait_timing, pg_stat_statements'", @settings);

	sql($node, 'CREATE EXTENSION pg_stat_statements');
	return $node;
}

# A session whose own waits and time stay out of the figures.
sub observer_of
{
	my ($node) = @_;
	my $observer = session($node);

	sql($observer, 'SET wait_timing.capture = off; SET pg_stat_statements.track = none');
	return $observer;
}

sub forget
{
	my ($observer) = @_;

	return sql($observer, 'SELECT wait_timing_reset(), pg_stat_statements_reset()');
}

# The id of the one statement whose text matches a LIKE pattern.
sub queryid_of
{
	my ($observer, $pattern) = @_;

	return sql($observer,
		"SELECT (SELECT queryid FROM pg_stat_statements WHERE toplevel AND query LIKE '$pattern')");
}

sub _statement_is
{
	my ($pattern) = @_;

	return 'queryid IS NULL' if !defined $pattern;
	return <<~"SQL";
		(userid, dbid, queryid) IN (SELECT userid, dbid, queryid FROM pg_stat_statements
		                            WHERE toplevel AND query LIKE '$pattern')
		SQL
}

# The waits for 'type:name' of the statements that match; undef is "no statement".
sub calls_of
{
	my ($observer, $pattern, $event) = @_;

	return sql($observer, <<~"SQL" . _statement_is($pattern));
		SELECT coalesce(sum(calls), 0) FROM wait_timing_statements
		WHERE lower(wait_event_type || ':' || wait_event) = lower('$event') AND
		SQL
}

sub executions_of
{
	my ($observer, $pattern) = @_;

	return sql($observer,
		"SELECT sum(executions) FROM wait_timing_statements WHERE wait_event = 'Running' AND "
		  . _statement_is($pattern));
}

# Once every other foreground process is idle, the statements must add up to
# the foreground's active time: event by event, to the call and the nanosecond.
sub sums_agree
{
	my ($observer, $name) = @_;

	poll_sql($observer, <<~'SQL');
		SELECT count(*) = 0 FROM wait_timing_activity
		WHERE backend_type IN ('client backend', 'parallel worker') AND state = 'active'
		SQL
	return is(sql($observer, <<~'SQL'), 't|', $name);
		WITH statements AS (
		    SELECT wait_event_type, wait_event, sum(calls) AS calls,
		           sum(round(total_ms::numeric, 6)) AS ms
		    FROM wait_timing_statements GROUP BY 1, 2 HAVING sum(total_ms) > 0
		), events AS (
		    SELECT wait_event_type, wait_event, sum(calls) AS calls,
		           sum(round(total_ms::numeric, 6)) AS ms
		    FROM wait_timing_events
		    WHERE backend_type IN ('client backend', 'parallel worker') AND state = 'active'
		    GROUP BY 1, 2 HAVING sum(total_ms) > 0
		)
		SELECT count(*) > 1,
		       string_agg(format('%s against %s', s, e), ', ') FILTER (WHERE s::text IS DISTINCT FROM e::text)
		FROM statements s FULL JOIN events e USING (wait_event_type, wait_event)
		SQL
}

1;
