# Causing known waits with t/modules/waits.c, and checking figures.
package WaitTiming::Waits;

use strict;
use warnings;

use Exporter qw(import);
use PostgreSQL::Test::Utils;
use Test::More;
use Time::HiRes qw(clock_gettime CLOCK_MONOTONIC);
use WaitTiming  qw(:all);

our @EXPORT_OK = qw(
  $TEST_EVENT create_wait_functions create_hook_windows fresh_session calls total_calls figures
  now_ms is_between eventually_is has_core_hooks
);
our %EXPORT_TAGS = (all => \@EXPORT_OK);

# What the functions wait in by default.  It is the first of its class in every
# major, and the server reports it only in a throttled base backup.
our $TEST_EVENT = 'BaseBackupThrottle';
my $EVENT_ARGUMENT = q{event integer DEFAULT x'09000000'::integer};

# The server's clock and the test's may differ by this much over a test.
my $CLOCK_SLACK_MS = 1;

sub create_wait_functions
{
	my ($target) = @_;
	my $module = test_module('waits');
	my @functions = (
		"test_sleep(ms float8, $EVENT_ARGUMENT) RETURNS void",
		"test_hold($EVENT_ARGUMENT) RETURNS void",
		"test_instant_waits(count integer, $EVENT_ARGUMENT) RETURNS void",
		"test_exact_wait(ns bigint, $EVENT_ARGUMENT) RETURNS void",
		"test_sleep_in_thread($EVENT_ARGUMENT) RETURNS void",
		"test_sleep_in_child($EVENT_ARGUMENT) RETURNS void",
		'test_reads(count integer, at bigint DEFAULT 0) RETURNS integer',
		'test_hold_lwlock(path text) RETURNS void',
		'test_hold_lock_manager(path text) RETURNS void',
		'test_new_tranche(name text) RETURNS integer',
		'test_new_custom_event(name text, injection boolean DEFAULT false) RETURNS integer',
		'test_start_worker(library text, in_transaction boolean) RETURNS integer');

	sql($target,
		join '',
		map { "CREATE FUNCTION $_ AS '$module' LANGUAGE C STRICT PARALLEL SAFE;\n" } @functions);
	return;
}

# For a server that has preloaded t/modules/hook_windows.c.
sub create_hook_windows
{
	my ($target) = @_;
	my $module = test_module('hook_windows');

	sql($target,
		qq{CREATE OR REPLACE FUNCTION hook_windows(OUT wait_event_type text, OUT wait_event text,
			OUT windows bigint, OUT blocked bigint, OUT total_ms float8)
		RETURNS SETOF record AS '$module' LANGUAGE C});
	return;
}

# A session whose latch is not set: the core source would count the extra turn
# that a set latch costs the next pg_sleep().  A process starts with it set, and
# clears it only when its client keeps it waiting.
sub fresh_session
{
	my ($node) = @_;
	my $session = session($node);

	wait_until_blocked($node, $session->pid, 'ClientRead');
	return $session;
}

# An expression over one process's row for an event, named in any letter case.
# In list context, the columns one by one.
sub figures
{
	my ($target, $pid, $event, $columns) = @_;
	my $row = sql($target,
		"SELECT $columns FROM wait_timing_backends WHERE pid = $pid AND wait_event ILIKE '$event'");

	return wantarray ? split(/[|]/, $row) : $row;
}

# The finished waits of one process.
sub calls
{
	my ($target, $pid, $event) = @_;

	return scalar figures($target, $pid, $event, 'coalesce(sum(calls), 0)');
}

# The finished waits of the cluster.
sub total_calls
{
	my ($target, $event) = @_;

	return sql($target,
		"SELECT coalesce(sum(calls), 0) FROM wait_timing_events WHERE wait_event ILIKE '$event'");
}

# Whether the server is a patched one: 1 or 0.
sub has_core_hooks
{
	my ($node) = @_;
	my $executable = $node->config_data('--bindir') . '/postgres';

	return index(slurp_file($executable), 'wait_event_begin_hook') >= 0 ? 1 : 0;
}

sub now_ms
{
	return 1000 * clock_gettime(CLOCK_MONOTONIC);
}

# For milliseconds.  Take the bounds from now_ms() around what is measured, and
# the test holds however slow the machine is.
sub is_between
{
	my ($got, $low, $high, $name) = @_;

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return ok(length $got && $got >= $low - $CLOCK_SLACK_MS && $got <= $high + $CLOCK_SLACK_MS, $name)
	  || diag('"' . ($got // '') . "\" is not between $low and $high");
}

# A test that SQL comes to give the expected result.
sub eventually_is
{
	my ($target, $sql, $expected, $name) = @_;

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return ok(eval { poll_sql($target, $sql, $expected) } // 0, $name) || diag($@);
}

1;
