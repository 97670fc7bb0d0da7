# Waits of exact lengths, by a clock that the test controls, land in the right buckets.
use strict;
use warnings;

use Test::More;
use WaitTiming        qw(:all);
use WaitTiming::Waits qw(:all);

my $node = new_node('main', 'wait_timing.clock = system');

{
	local $ENV{LD_PRELOAD} = join ' ', $ENV{LD_PRELOAD} // (), test_module('fake_clock.so');
	$node->start;
}
sql($node, 'CREATE EXTENSION wait_timing');
create_wait_functions($node);

# Each session's clock runs ahead of the others' by what it has waited, so each case has its own.
sub figures_of
{
	my ($columns, @durations_ns) = @_;
	my $list = join ',', @durations_ns;

	return sql($node, <<~"SQL") =~ s/\A\d+\n//r;
		SELECT count(test_exact_wait(ns)) FROM unnest('{$list}'::bigint[]) AS ns;
		SELECT $columns FROM wait_timing_backends WHERE pid = pg_backend_pid() AND wait_event = '$TEST_EVENT';
		SQL
}

# A histogram with the given counts by bucket.
sub histogram
{
	my (%counts) = @_;

	return '{' . join(',', map { $counts{$_} // 0 } 0 .. 31) . '}';
}

my $all = 'calls, total_ms, max_ms, p50_ms, p99_ms, histogram';

is(figures_of($all, 0, 0, 0), '3|0|0|0|0|' . histogram(0 => 3), 'durations of zero');
is(figures_of($all, -1_000_000), '1|0|0|0|0|' . histogram(0 => 1), 'a clock that steps back gives zero');
is(figures_of($all, 1_500_000), '1|1.5|1.5|1.5|1.5|' . histogram(11 => 1), 'one wait is its own percentiles');

my @edges = map { 1 << $_ } 10 .. 40;

is(figures_of('calls, histogram', @edges), '31|' . histogram(map { $_ => 1 } 1 .. 31),
	'an edge belongs to the bucket above');
is(figures_of('calls, histogram', map { $_ - 1 } @edges), '31|' . histogram(map { $_ => 1 } 0 .. 30),
	'and a nanosecond less to the one below');

my $day_ns = 86_400 * 1_000_000_000;

is(figures_of('calls, total_ms, max_ms, histogram', $day_ns, 30 * $day_ns),
	'2|2678400000|2592000000|' . histogram(31 => 2), 'past the last edge, the sums stay exact');

my %estimates;

@estimates{qw(50 95 99)} = split /[|]/, figures_of('p50_ms, p95_ms, p99_ms', map { $_ * 1_000_000 } 1 .. 100);
cmp_ok(abs($estimates{$_} / $_ - 1), '<=', 0.125, "p$_ of 1 to 100 ms") for sort keys %estimates;

is( sql($node, <<~"SQL"), '169|169|2592000000', 'the totals have them all, and buckets sum to calls');
	SELECT calls, (SELECT sum(n) FROM unnest(histogram) AS n), max_ms
	FROM wait_timing_events WHERE wait_event = '$TEST_EVENT'
	SQL
is( sql($node, <<~"SQL"), "0|0.00102|5\n1099511.628|Infinity|3", 'the chart runs from zero to infinity');
	SELECT lower_ms, upper_ms, calls FROM wait_timing_histogram('$TEST_EVENT')
	WHERE lower_ms = 0 OR upper_ms = 'Infinity'
	SQL

$node->stop;
done_testing();
