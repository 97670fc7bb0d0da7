# Figures stay right when the CPU's counter goes wrong; see t/modules/fake_counter.c.
#
# Whoever reads a view looks at the clock first.  So each case does what it can before
# it reads one, and the process that it names is the first to meet the fault.
use strict;
use warnings;

use Carp qw(croak);
use PostgreSQL::Test::Utils;
use Test::More;
use Time::HiRes           qw(clock_gettime time usleep CLOCK_MONOTONIC_RAW);
use WaitTiming            qw(:all);
use WaitTiming::Computing qw(:all);
use WaitTiming::History   qw(between_marks mark);
use WaitTiming::Waits     qw(:all);

my %FAULTS = (none => 0, restart => 1, race => 2, slew => 3);
my ($FAULT_AT, $IN_EFFECT_AT, $TOLD_AT) = (8, 9, 10);

# Long enough that a wrong clock is far outside any bounds.
my $PAUSE_US = 100_000;

my $control = PostgreSQL::Test::Utils::tempdir() . '/control';
my $node = new_node('main', 'deadlock_timeout = 1h');

sub write_control
{
	my ($offset, $bytes) = @_;

	open my $file, '+<:raw', $control or croak "could not open $control: $!";
	seek $file, $offset, 0;
	print {$file} $bytes;
	close $file or croak "could not write $control: $!";
	return;
}

sub control_has
{
	my ($offset) = @_;

	return ord substr slurp_file($control), $offset;
}

sub cause
{
	my ($fault) = @_;

	write_control(0, pack 'q', 1e9 * clock_gettime(CLOCK_MONOTONIC_RAW)) if $FAULTS{$fault};
	return write_control($FAULT_AT, chr $FAULTS{$fault});
}

sub start_server
{
	my ($fault, @settings) = @_;
	local $ENV{LD_PRELOAD} = join ' ', $ENV{LD_PRELOAD} // (), test_module('fake_counter.so');
	local $ENV{WT_FAKE_COUNTER} = $control;

	write_control(0, "\0" x 16);
	cause($fault);
	$node->append_conf('postgresql.conf', $_) for @settings;
	$node->start;
	return cause('none');
}

append_to_file($control, '');
start_server('slew');
if (!control_has($IN_EFFECT_AT))
{
	$node->stop;
	plan skip_all => 'only Linux on x86-64 lets a process trap reads of the counter';
}

my $observer = session($node);
my $worker_pid;
my ($computing, $counter) = map { test_module($_) } 'computing', 'fake_counter.so';

sql($observer, <<~"SQL");
	CREATE EXTENSION wait_timing;
	CREATE FUNCTION true_ms() RETURNS float8 LANGUAGE C AS '$counter';
	CREATE FUNCTION stop_after_readings(int) RETURNS void LANGUAGE C AS '$counter';
	CREATE FUNCTION waiting_ms(int) RETURNS float8
	    RETURN (SELECT waiting_ms FROM wait_timing_activity WHERE pid = \$1);
	CREATE FUNCTION compute_when_planned(float8) RETURNS float8
	    LANGUAGE C IMMUTABLE AS '$computing', 'compute';
	SQL
create_computing_functions($observer);
create_wait_functions($observer);

sub clock_name
{
	return sql($observer, 'SELECT clock FROM wait_timing_info');
}

# How long a process has been waiting, between two true times: the closest of many tries.
sub bracketed_reading
{
	my ($pid) = @_;

	return split /[|]/, sql($observer, <<~"SQL");
		WITH tries AS MATERIALIZED (
		    SELECT true_ms() AS earliest, waiting_ms($pid), true_ms() AS latest
		    FROM generate_series(1, 50))
		SELECT * FROM tries ORDER BY latest - earliest LIMIT 1
		SQL
}

subtest 'NTP slews the clock during start-up' => sub {
	my $idle = fresh_session($node);
	my @first = bracketed_reading($idle->pid);

	usleep(10 * $PAUSE_US);

	my @last = bracketed_reading($idle->pid);

	cmp_ok($last[1] - $first[1], '>=', ($last[0] - $first[2]) * 0.9999, 'a second is not too short');
	cmp_ok($last[1] - $first[1], '<=', ($last[2] - $first[0]) * 1.0001, 'nor too long');
	is(clock_name(), 'counter', 'and a sound counter stays in use');
	$idle->quit;
};

# A wait takes two readings.  It is a usual one if the statement has had a longer one.
for my $case ([ 'a first wait', '' ], [ 'a usual wait', 'test_sleep(200),' ])
{
	my ($name, $earlier) = @$case;

	subtest "a process loses the CPU as $name ends" => sub {
		my $session = fresh_session($node);
		my $pid = $session->pid;
		my $total_ms;

		sql($observer, 'SELECT wait_timing_reset()');
		sql($session, 'SELECT stop_after_readings(0), test_instant_waits(0), test_sleep(NULL)');

		my $range = between_marks($observer, sub {
			$session->start("SELECT $earlier stop_after_readings(2), test_sleep(1)");
			poll('it to stop', sub { slurp_file("/proc/$pid/stat") =~ /\) T / });
			usleep($PAUSE_US);
			mark($observer);
			kill 'CONT', $pid;
			$session->finish;
			$total_ms = figures($observer, $pid, $TEST_EVENT, 'total_ms');
		});

		is_between(sql($observer, "SELECT sum(total_ms) FROM wait_timing_history($range, event => '$TEST_EVENT')"),
			$total_ms - 0.003, $total_ms + 0.003, 'history has no more of it than there was');
		$session->quit;
	};
}
$observer->quit;
$node->stop;

# Something that goes on across the fault.  It began between the times "before" and
# "after", and ends between "ending" and "ended".
sub begin_span
{
	my ($begin) = @_;
	my $before = now_ms();

	return { session => scalar $begin->(), before => $before, after => now_ms() };
}

sub end_span
{
	my ($span, $end) = @_;

	$span->{ending} = now_ms();
	$span->{result} = $end->($span->{session});
	$span->{ended} = now_ms();
	return;
}

sub span_is
{
	my ($span, $sql, $name) = @_;
	my $pid = $span->{session}->pid;

	return is_between(
		scalar sql($observer, $sql =~ s/\$pid/$pid/r),
		$span->{ending} - $span->{after},
		$span->{ended} - $span->{before}, $name);
}

sub blocked_session
{
	my ($lock, @options) = @_;
	my $session = session($node, @options);

	sql($observer, "SELECT pg_advisory_lock($lock)");
	$session->start("SELECT pg_advisory_lock($lock)");
	wait_until_blocked($observer, $session->pid, 'advisory');
	return $session;
}

sub unblock
{
	my ($lock) = @_;

	return sub { sql($observer, "SELECT pg_advisory_unlock($lock)"); $_[0]->finish };
}

# It is stopped, to leave the CPU to others; that counts as Running too.
sub computing_session
{
	my ($sql, @options) = @_;
	my $session = session($node, @options);
	my $pid = $session->pid;

	sql($session, $sql =~ s/\d+/0/r);
	$session->start($sql);
	poll_sql($observer, "SELECT query LIKE '$sql%' FROM pg_stat_activity WHERE pid = $pid");
	kill 'STOP', $pid;
	return $session;
}

sub cancel
{
	my ($session) = @_;

	kill $_, $session->pid for 'INT', 'CONT';
	$session->finish;
	return wait_until_blocked($observer, $session->pid, 'ClientRead');
}

# Returns the bounds of the sleep.
sub timed_sleep
{
	my ($session) = @_;
	my $start = now_ms();

	sql($session, 'SELECT test_sleep(30)');
	return (30, now_ms() - $start);
}

sub check_resets
{
	my ($waiting) = @_;
	my $pid = $waiting->pid;

	for my $argument ($pid, '')
	{
		my $start = now_ms();

		sql($observer, "SELECT wait_timing_reset($argument), pg_sleep(0.02)");

		my $waiting_ms = sql($observer, "SELECT waiting_ms($pid)");

		is_between($waiting_ms, 20, now_ms() - $start, 'a wait in progress counts from a reset');
	}
	return;
}

# A trace of a wait and of a statement that is being planned, and one with a time limit.
sub begin_traces
{
	my $traced = 'options=-cwait_timing.capture=trace';
	my %traces = (
		start => time,
		waiting => begin_span(sub { blocked_session(3, $traced) }),
		planning => computing_session('SELECT compute_when_planned(100)', $traced),
		limited => session($node));

	sql($observer, 'SELECT wait_timing_trace_start(' . $traces{limited}->pid . ", '1 s')");
	return \%traces;
}

sub end_traces
{
	my ($traces) = @_;

	kill 'CONT', $traces->{planning}->pid;
	$traces->{planning}->finish;
	return end_span($traces->{waiting}, unblock(3));
}

sub check_traces
{
	my ($traces) = @_;
	my ($limited, $planning) = map { $_->pid } @{$traces}{qw(limited planning)};

	span_is($traces->{waiting},
		q{SELECT duration_ms FROM wait_timing_trace($pid) WHERE wait_event = 'advisory'},
		'a traced wait');
	is(sql($observer, <<~"SQL"), '', 'each record lies within the time of this test');
		SELECT pid, kind, start_time, duration_ms FROM wait_timing_trace()
		WHERE pid IN (SELECT pid FROM pg_stat_activity)
		  AND start_time NOT BETWEEN to_timestamp($traces->{start} - 0.01)
		      AND clock_timestamp() + (10 - coalesce(duration_ms, 0)) * interval '1 ms'
		SQL
	is(sql($observer, <<~"SQL"), 't', 'the executor starts after the planning');
		SELECT max(start_time) FILTER (WHERE kind = 'executor_start')
		       - max(start_time) FILTER (WHERE kind = 'statement_start') > '99 ms'
		FROM wait_timing_trace($planning)
		SQL
	eventually_is($observer, "SELECT capture FROM wait_timing_activity WHERE pid = $limited",
		'stats', 'a time limit from before runs out');
	$_->quit for $traces->{waiting}{session}, @{$traces}{qw(planning limited)};
	return;
}

sub check_figures
{
	my ($spans) = @_;
	my $total = 'SELECT sum(total_ms) FROM wait_timing_backends WHERE pid = $pid AND wait_event';

	span_is($spans->{lock}, "$total = 'advisory'", 'a wait across the fault');
	span_is($spans->{idle}, "$total = 'ClientRead' AND state <> 'idle'", 'an idle transaction');
	span_is($spans->{running}, 'SELECT running_ms FROM wait_timing_activity WHERE pid = $pid',
		'Running');
	span_is($spans->{running},
		"SELECT max(total_ms) FROM wait_timing_statements WHERE wait_event = 'Running' AND executions = 2"
		  . ' AND queryid = (SELECT query_id FROM pg_stat_activity WHERE pid = $pid)',
		"a statement's Running");

	my $open = $spans->{open};
	my $pid = $open->{session}->pid;

	end_span($open, sub { sql($observer, "SELECT waiting_ms($pid)") });
	span_is($open, "SELECT $open->{result}", 'a wait that is still in progress');
	return;
}

sub check_newcomer
{
	my $start = now_ms();
	my $session = session($node);
	my $pid = $session->pid;
	my @bounds = timed_sleep($session);
	my $life_ms = sql($observer,
		"SELECT running_ms + waited_ms + idle_ms FROM wait_timing_activity WHERE pid = $pid");

	is_between($life_ms, 30, now_ms() - $start, "a new connection's life");
	is_between(scalar figures($observer, $pid, $TEST_EVENT, 'total_ms'), @bounds, 'and its wait');
	return $session->quit;
}

sub idle_transaction
{
	my $session = session($node);

	sql($session, 'BEGIN');
	wait_until_blocked($observer, $session->pid, 'ClientRead');
	return $session;
}

sub check_fault
{
	my ($fault, $has_worker, $notice) = @_;

	start_server('none', 'wait_timing.trace_memory = ' . ($has_worker ? '8MB' : 0));
	$observer = session($node);
	is(clock_name(), 'counter', 'the counter is in use');
	$worker_pid = poll('the worker', sub { sql($observer, 'SELECT trace_worker_pid FROM wait_timing_info') })
	  if $has_worker;
	sql($observer, 'SELECT wait_timing_reset()');

	my $traces = $has_worker && begin_traces();
	my $sleeper = session($node);
	my %spans = (
		lock => begin_span(sub { blocked_session(1) }),
		open => begin_span(sub { blocked_session(2) }),
		idle => begin_span(\&idle_transaction),
		running => begin_span(sub { computing_session('SELECT compute(1000000)') }));

	# Only a wait like an earlier and longer one takes the usual path.
	sql($sleeper, 'SELECT test_sleep(40)');

	cause($fault);
	$notice->();
	usleep($PAUSE_US);

	end_span($spans{idle}, sub { sql($_[0], 'COMMIT') });
	end_span($spans{lock}, unblock(1));
	end_span($spans{running}, \&cancel);
	end_traces($traces) if $traces;

	my @bounds = timed_sleep($sleeper);

	check_figures(\%spans);
	is_between(scalar figures($observer, $sleeper->pid, $TEST_EVENT, 'total_ms - max_ms'),
		@bounds, 'a wait after the fault');
	check_newcomer();
	check_traces($traces) if $traces;
	check_resets($spans{open}{session});
	is(clock_name(), 'system', "the system's clock has taken over");

	unblock(2)->($spans{open}{session});
	$_->quit for $observer, $sleeper, map { $_->{session} } values %spans;
	return $node->stop;
}

sub await_worker
{
	return poll('the worker to ask the kernel, and sleep again',
		sub { control_has($TOLD_AT) && slurp_file("/proc/$worker_pid/stat") =~ /\) S / });
}

subtest 'the counter restarts' => \&check_fault, 'restart', 1, sub { };
subtest 'with no worker, a wait finds that' => \&check_fault, 'restart', 0, sub { };
subtest 'or a new connection' => \&check_fault, 'restart', 0, sub { sql($node, 'SELECT') };
subtest 'the kernel drops a racing counter' => \&check_fault, 'race', 1, \&await_worker;
subtest 'with no worker, a reader finds that' => \&check_fault, 'race', 0, \&clock_name;
subtest 'a new connection does not vouch for a racing counter' => \&check_fault, 'race', 0,
  sub { usleep($PAUSE_US); sql($node, 'SELECT'); clock_name() };

done_testing();
