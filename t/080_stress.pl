# Everything at once: connections come and go, change level, are reset, traced,
# cancelled, terminated and signalled, while readers check what must always hold
# (t/stress/checks.sql).  Between rounds all is quiet, and the sums must be exact.
#
# Rings are small and too few, the statement table overflows, and trace files rotate.  Each
# backend also makes "marked" waits: their event follows from its pid, and a test module counts
# them without the extension's help.  The run fails if any kind of action or check never took
# place, or if lasting processes or dynamic shared memory grew by 4 MB.  That, and the check that
# no process shows 10 s more than it has lived, mean something only in a long run.  Nothing here
# checks that Running or the time of waits in progress never steps back.
#
#   WT_STRESS_SECONDS      how long; default: 5
#   WT_STRESS_CONNECTIONS  how many at a time; default: 16
#   WT_STRESS_SEED         any text; default: 1
use strict;
use warnings;
use feature 'state';

use List::Util qw(max min sum0);
use POSIX      qw(ceil);
use PostgreSQL::Test::Utils;
use Test::More;
use Time::HiRes            qw(time);
use WaitTiming             qw(:all);
use WaitTiming::Statements qw(observer_of);
use WaitTiming::Stress     qw(gather_crowd reset_action ledger_action);

my $seconds = $ENV{WT_STRESS_SECONDS} // 5;
my $connections = $ENV{WT_STRESS_CONNECTIONS} // 16;
my $seed = $ENV{WT_STRESS_SEED} // 1;

die 'WT_STRESS_SECONDS must be a positive whole number' if $seconds !~ /\A[1-9][0-9]*\z/;
die 'WT_STRESS_CONNECTIONS must be 10 or more' if $connections !~ /\A[1-9][0-9]+\z/;

my $rounds = max(3, ceil($seconds / 30));
my $MAX_GROWTH_KB = 4096;
my $MAX_FAULTS = 20;

# A cancel or timeout, a termination, "1 / 0", a process that has gone, and no free ring.
my %EXPECTED_ERRORS = map { $_ => 1 } qw(57014 57P01 22012 42704 53400);

my @MUST_HAPPEN = (
	(map { "checks of $_" } qw(totals ledger statements processes trace)),
	'audits, whole', 'audits, lossy', 'resets', 'process resets', 'level changes', 'reloads',
	'trace starts', 'trace stops', 'cancels', 'terminations', 'signal bursts',
	'bursts of applications');

# Rings are small and fewer than the processes, so that both kinds of shortage occur.
my $module = test_module('marked_waits');
my $node = start_node(
	'main',
	"shared_preload_libraries = 'wait_timing, $module'",
	'max_connections = ' . (2 * $connections + 20),
	'shared_buffers = 16MB', 'autovacuum = on', 'autovacuum_naptime = 2',
	'deadlock_timeout = 5ms', 'log_min_messages = fatal', 'log_min_error_statement = panic',
	'max_parallel_workers_per_gather = 0', 'parallel_setup_cost = 0', 'jit = off',
	'dynamic_shared_memory_type = mmap',
	'wait_timing.max_statements = 100',
	'wait_timing.trace_ring_size = 64kB',
	'wait_timing.trace_memory = ' . (64 * $connections + 256) . 'kB',
	'wait_timing.trace_file_size = 4MB',
	'wait_timing.trace_max_size = 128MB');

sql($node, "\\set module '$module'\n" . slurp_file('t/stress/checks.sql') . <<~'SQL');
	CREATE TABLE accounts AS SELECT id, 0 AS n FROM generate_series(0, 2) id;
	CREATE TABLE wide WITH (parallel_workers = 2) AS
	    SELECT repeat('x', 1000) FROM generate_series(1, 100);
	SQL

my $observer = observer_of($node);
my (%tally, @faults);
my $crowd = gather_crowd(
	$node, $seed, $connections, \%tally,
	sub {
		my ($sqlstate, $message, $sql) = @_;

		return $tally{"errors $sqlstate"}++ if $EXPECTED_ERRORS{$sqlstate};
		push @faults, "$sqlstate $message\n  in: $sql";
	});

sub not_yet_happened
{
	return grep { !$tally{$_} } @MUST_HAPPEN;
}

# After a reset while nothing runs, the count of marked waits is exact.
sub reset_quietly
{
	my ($sql, $on_row) = reset_action();

	return $on_row->(split /[|]/, sql($observer, $sql));
}

sub stop_tracing
{
	sql($observer, <<~'SQL');
		ALTER SYSTEM RESET wait_timing.capture;
		SELECT pg_reload_conf(), wait_timing_trace_stop_all();
		SQL

	# A process gives its ring back at its next wait, which these give to each.
	return poll(
		sub { 'the rings to come back: ' . sql($observer, 'TABLE wait_timing_info') },
		sub {
			$crowd->broadcast('SET wait_timing.capture = stats');
			sql($observer, 'SELECT trace_rings + trace_untraced FROM wait_timing_info') == 0;
		});
}

# Private memory, in kB, of the processes that last, and the size of the dynamic shared memory.
sub measure_memory
{
	my %pids = (
		'the postmaster' => slurp_file($node->data_dir . '/postmaster.pid') =~ /\A(\d+)/,
		'the trace writer' => sql($observer, 'SELECT trace_worker_pid FROM wait_timing_info'),
		map { $_->{stays} ? ($_->{stays} => $_->{pid}) : () } $crowd->connected);
	my %kb = map { $_ => slurp_file("/proc/$pids{$_}/status") =~ /^RssAnon:\s*(\d+)/m } keys %pids;

	$kb{'dynamic shared memory'} = ceil(sum0(map { -s } glob $node->data_dir . '/pg_dynshmem/*') / 1024);
	return \%kb;
}

# Old files are deleted as the run goes on, so each is noted while it is there.
sub count_trace_records
{
	state %records;

	%records = (%records, split /[|\n]/, sql($observer, 'SELECT path, records FROM wait_timing_trace_files'));
	return $tally{'trace records written'} = sum0(values %records);
}

sub quiet_mark
{
	return poll('a quiet mark', sub { sql($observer, 'SELECT quiet_mark()') });
}

my (@memory, @history_checks);

for my $round (1 .. $rounds)
{
	my $end = time + $seconds / $rounds;
	my $timeout = $end + $PostgreSQL::Test::Utils::timeout_default;

	reset_quietly();

	my $first_mark = quiet_mark();

	$crowd->{may_reset} = $round % 2;

	# On a slow machine, the last round goes on until everything has happened.
	$crowd->run(
		sub {
			@faults >= $MAX_FAULTS
			  || time > $timeout
			  || (time > $end && ($round < $rounds || !not_yet_happened()));
		});
	$tally{'most connections'} = max($tally{'most connections'} // 0, scalar $crowd->connected);
	stop_tracing();
	is(join("\n", splice @faults), '', "round $round: the readers found nothing wrong");
	is(poll('a quiet moment', sub { sql($observer, 'SELECT statements_differ()') }),
		'no', "round $round: statements add up to the totals");
	is(sql($observer, (ledger_action())[0]), 1, "round $round: the totals hold every marked wait");
	push @history_checks, "SELECT history_differs($first_mark, " . quiet_mark() . ')';
	is(sql($observer, $history_checks[-1]), 'no', "round $round: history holds all that happened, once");
	push @memory, measure_memory();
	count_trace_records();
}

is(join(', ', not_yet_happened()), '', 'every kind of action and check took place');
is(sql($observer, "SELECT count(*) FROM wait_timing_marks WHERE kind = 'loss'"), 0, 'and its worker kept up');
$tally{'rows folded'} = sql($observer, 'SELECT rows_folded FROM wait_timing_history_info');
cmp_ok($tally{'rows folded'}, '>', 0, 'though rows had to be folded');

# The first third is for caches to fill.  Taking the least of the last third
# leaves out what malloc() happens to hold after a large read.
my $third = int($rounds / 3);

for my $user (sort keys %{ $memory[-1] })
{
	my @kb = map { $_->{$user} } @memory;

	note "memory of $user, in kB: @kb";
	cmp_ok(min(@kb), '>', 0, "the memory of $user was measured");
	cmp_ok(min(@kb[ -$third .. -1 ]) - max(@kb[ 0 .. $third ]),
		'<', $MAX_GROWTH_KB, "the memory of $user is flat");
}

$crowd->dismiss;
@tally{qw(connections statements)} = @{$crowd}{qw(connections statements)};
@tally{ 'marked waits', 'trace records dropped', 'trace error' } = split /[|]/,
  sql($observer, "SELECT marked_waits_ended(), trace_dropped, coalesce(trace_error, 'none') FROM wait_timing_info");
is($tally{'trace error'}, 'none', 'the trace was written');
is(sql($observer, 'SELECT bool_or(damaged) FROM wait_timing_trace_files'), 'f', 'its files are sound');
note "$_: $tally{$_}" for sort keys %tally;

# A restart ends the files of seconds, which go once they are rolled up.
$observer->quit;
$node->append_conf('postgresql.conf', 'wait_timing.history_fine_retention = 0');
$node->restart;
poll_sql($node, 'SELECT first_fine_time > (SELECT max(at) FROM quiet_marks) FROM wait_timing_history_info');
is(join(' ', grep { $_ ne 'no' } map { sql($node, $_) } @history_checks), '', 'history holds it all after the roll-up');

$node->stop;
unlike(slurp_file($node->logfile), qr/TRAP|PANIC/, 'no assertion failed');

done_testing();
