# History loses and doubles nothing when the server or its clock changes, and shows what it missed.
use strict;
use warnings;

use Carp qw(croak);
use PostgreSQL::Test::Utils;
use Test::More;
use WaitTiming          qw(:all);
use WaitTiming::History qw(:all);

my $ALL = "since => '-infinity'";
my $offset_file = PostgreSQL::Test::Utils::tempdir() . '/offset';
my $node = new_node('main', { allows_streaming => 1 }, 'fsync = off', 'restart_after_crash = on');
my $sleeps = 0;

sub set_clock_offset
{
	my ($seconds) = @_;

	open my $file, (-e $offset_file ? '+<:raw' : '>:raw'), $offset_file or croak "could not open $offset_file: $!";
	print {$file} pack 'q', $seconds;
	close $file or croak "could not write $offset_file: $!";
	return;
}

sub sleep_three_times
{
	my ($target) = @_;

	$sleeps += 3;
	return sql($target // $node, 'SELECT sleep_once(0.001) FROM generate_series(1, 3)');
}

sub worker_pid
{
	return poll('the worker', sub { sql($node, 'SELECT trace_worker_pid FROM wait_timing_info') });
}

sub reload_with
{
	my ($name, $value) = @_;

	sql($node, "ALTER SYSTEM SET $name = '$value'");
	$node->reload;
	return poll_sql($node, "SELECT current_setting('$name') = '$value'");
}

sub wait_for_marks
{
	my ($since, $kinds, $target) = @_;
	my $found;

	poll(sub { "the marks \"$kinds\"; there are \"$found\"" },
		sub { ($found = marks_since($target // $node, $since)) eq $kinds });
	return pass("it is marked: $kinds");
}

$node->start;
sql($node, 'CREATE EXTENSION wait_timing');
create_sleep_once($node);

subtest 'a restart' => sub {
	my $since = mark($node);

	sleep_three_times();
	$node->restart;
	sleep_three_times();
	is(sleeps_in($node, $ALL), $sleeps, 'each wait is there once');
	wait_for_marks($since, 'stop start');
};

subtest 'a reload' => sub {
	my $since = mark($node);

	reload_with('work_mem', '8MB');
	wait_for_marks($since, 'settings');
	reload_with('primary_conninfo', 'password=hunter2');
	wait_for_marks($since, 'settings settings');
	is(sql($node, "SELECT label FROM wait_timing_marks WHERE kind = 'settings'"),
		"work_mem: 4MB -> 8MB\nprimary_conninfo: changed", 'with values that can be no secret');
};

subtest 'turned off, and on again' => sub {
	my $stays = session($node);
	my $since = mark($node);

	sleep_three_times($stays);
	reload_with('wait_timing.history', 'off');
	wait_for_marks($since, 'settings stop');
	sql($_, 'SELECT sleep_once(0.001)') for $stays, $node;
	like($stays->error("SELECT wait_timing_mark('x')"), qr/"wait_timing.history" is off/, 'a mark is refused');

	reload_with('wait_timing.history', 'on');
	wait_for_marks($since, 'settings stop start');
	sleep_three_times($stays);
	is(sleeps_in($node, $ALL), $sleeps, 'what happened in between is not put into a later second');
	$stays->quit;
};

# Only the process that makes the mark is told of the change at first.
subtest 'a mark while a reload is on its way' => sub {
	my $marker = session($node);
	my $pid = $marker->pid;
	my $since = mark($node);

	sql($node, 'ALTER SYSTEM SET wait_timing.history = off');
	kill 'HUP', worker_pid();
	wait_for_marks($since, 'settings stop');
	wait_until_asleep_again($pid, sub { $marker->start("SELECT wait_timing_mark('too late')") }, 10);
	$node->reload;
	like(($marker->finish)[1], qr/did not make the mark|is off/, 'is refused if history is going off');

	sql($node, 'ALTER SYSTEM SET wait_timing.history = on');
	kill 'HUP', $pid;
	poll_sql($marker, 'SHOW wait_timing.history', 'on');
	wait_until_asleep_again($pid, sub { $marker->start("SELECT wait_timing_mark('early')") }, 10);
	$node->reload;
	is(($marker->finish)[1], '', 'and waits for the worker if it is coming on');
	poll_sql($node, 'SHOW wait_timing.history', 'on');
	is(sql($node, "SELECT label FROM wait_timing_marks WHERE label IN ('too late', 'early')"), 'early', 'and is made once');
	$marker->quit;
};

subtest 'a new worker asks for the texts' => sub {
	my $stays = session($node);
	my $since = mark($node);

	sleep_three_times($stays);
	kill 'TERM', worker_pid();
	wait_for_marks($since, 'stop start');
	$since = mark($node);
	poll(
		'the text',
		sub {
			sleep_three_times($stays);
			sql($node, "SELECT query FROM wait_timing_history(since => $since, event => 'PgSleep')");
		});
	is(sleeps_in($node, $ALL), $sleeps, 'and counts nothing twice');
	$stays->quit;
};

subtest 'more texts than the worker remembers' => sub {
	my ($early, $busy) = map { session($node) } 1 .. 2;
	my $worker = worker_pid();
	my @types = qw(int text bool date name);
	my $statement = sub {
		my ($number) = @_;

		return 'SELECT ' . join(',', map { 'NULL::' . $types[ $number / @types**$_ % @types ] } 0 .. 6) . ' LIMIT 0';
	};

	sleep_three_times($early);
	for my $batch (0 .. 49)
	{
		$busy->query(join '\;', map { $statement->($batch * 500 + $_) } 0 .. 499);
		mark($node);
	}

	my $since = mark($node);

	sleep_three_times($early);
	$busy->query('SELECT pg_sleep(0.001), NULL::date');
	$sleeps++;
	is( sql($node, <<~"SQL"), 'SELECT pg_sleep(?), NULL::date|SELECT sleep_once(?) FROM generate_series(?, ?)',
		SELECT string_agg(DISTINCT query, '|') FROM wait_timing_history(since => $since, event => 'PgSleep')
		SQL
		'a new statement has its text, and so has one that was forgotten');
	is(worker_pid(), $worker, 'from the same worker');
	$_->quit for $early, $busy;
};

subtest 'a worker that is held up' => sub {
	my $busy = session($node);
	my $worker = worker_pid();
	my $since = mark($node);

	kill 'STOP', $worker;
	sleep_three_times() for 1 .. 3;
	kill 'CONT', $worker;
	is(sleeps_in($node, $ALL), $sleeps, 'loses nothing at first');
	is(marks_since($node, $since), '', 'nor says so');

	kill 'STOP', $worker;
	sql($busy, "SELECT count(set_config('application_name', i::text, true)) FROM generate_series(1, 100000) i");
	kill 'CONT', $worker;
	wait_for_marks($since, 'loss');
	sleep_three_times($busy);
	is(sleeps_in($node, $ALL), $sleeps, 'no session has waited for it, and later figures are right');
	$busy->quit;
};

# Nobody reads history before the kill, so that no request hurries the worker.
sub crash
{
	my ($kill) = @_;
	my $since = mark($node);
	my $busy = session($node);

	$busy->start('SELECT pg_sleep(1000)');
	wait_until_blocked($node, $busy->pid, 'PgSleep');
	poll_sql($node, "SELECT clock_timestamp() > $since\::timestamptz + interval '2.5 s'");

	my $killed_at = sql($node, 'SELECT clock_timestamp()');

	$kill->();
	wait_for_marks($since, 'crash start');
	is( sql($node, <<~"SQL"), 't|t', 'at most 2 s are lost, and the gap is not taken for recorded time');
		WITH last AS (SELECT max(mark_time) FILTER (WHERE kind = 'crash') AS crash,
		                     max(mark_time) FILTER (WHERE kind = 'start') AS start FROM wait_timing_marks)
		SELECT crash > '$killed_at'::timestamptz - interval '2 s',
		       abs(recorded_ms - extract(epoch FROM crash - $since) * 1000) < 5
		FROM last, wait_timing_history_system($since, start)
		SQL
	is(sql($node, "SELECT sum(total_ms) > 400 FROM wait_timing_history(since => $since, event => 'PgSleep')"),
		't', 'the wait that was in progress is there');
	is(sleeps_in($node, $ALL), $sleeps, 'and all earlier ones');
	return;
}

subtest 'SIGKILL of the worker' => sub {
	crash(
		sub {
			my ($worker, $log_size) = (worker_pid(), -s $node->logfile);

			kill 'KILL', $worker;
			$node->wait_for_log(qr/ready to accept connections/, $log_size);
		});
};

subtest 'SIGKILL of the postmaster' => sub {
	crash(
		sub {
			my ($postmaster) = slurp_file($node->data_dir . '/postmaster.pid') =~ /\A(\d+)/;

			$node->kill9;
			poll('the postmaster to be reaped', sub { !kill 0, $postmaster });
			poll('the old processes to end', sub { $node->start(fail_ok => 1) });
		});
};

subtest 'a standby, and its promotion' => sub {
	my $standby = PostgreSQL::Test::Cluster->new('standby');

	$node->backup('base');
	$standby->init_from_backup($node, 'base', has_streaming => 1);
	unlink $standby->data_dir . '/postgresql.auto.conf';
	$standby->start;

	my $stays = session($standby);
	my $since = mark($stays);

	sql($stays, 'SELECT sleep_once(0.001)');
	$standby->promote;
	sql($stays, 'SELECT sleep_once(0.001)');
	is(sleeps_in($standby, $ALL), 2, 'it has its own waits, from before and after');
	wait_for_marks($since, 'promotion', $standby);
	$stays->quit;
	$standby->stop;
};

subtest 'steps of the wall clock' => sub {
	local $ENV{LD_PRELOAD} = join ' ', $ENV{LD_PRELOAD} // (), test_module('stepped_clock.so');
	local $ENV{WT_STEPPED_CLOCK} = $offset_file;

	set_clock_offset(0);
	$node->restart;

	mark($node);
	for my $offset (3600, 0, -2, -86_400, 0)
	{
		sleep_three_times();
		set_clock_offset($offset);
		sleep_three_times();
		is(sleeps_in($node, $ALL), $sleeps, "to $offset s: each wait is there once");
	}
	is(sql($node, "SELECT count(*) FROM wait_timing_marks WHERE kind = 'clock'"), 5, 'each is marked');
	is(sql($node, "SELECT recorded_ms < 3600e3 FROM wait_timing_history_system($ALL)"), 't', 'and is no recorded time');

	set_clock_offset(7200);
	mark($node);
	sql($node, 'SET application_name = ahead; SELECT sleep_once(0.001)');
	$sleeps++;
	mark($node);
	set_clock_offset(0);
	mark($node) for 1 .. 2;
	is(sleeps_in($node, "$_, application_name => 'ahead'"), 0, "what a wrong clock dated in the future is not in $_")
	  for "last => '1 min'", "since => now() - interval '1 min'";
	is(sleeps_in($node, "since => now(), until => 'infinity', application_name => 'ahead'"), 1, 'but can be asked for');
	$node->stop;
};

subtest 'no slot for the worker' => sub {
	$node->append_conf('postgresql.conf', 'max_worker_processes = 0');
	$node->start;
	like(sql($node, 'SELECT error FROM wait_timing_history_info'), qr/no free slot/, 'the view says so');
	like(session($node)->error("SELECT wait_timing_mark('x')"), qr/max_worker_processes/, 'and so does a mark');
	is(sleeps_in($node, $ALL), $sleeps, 'the past can still be read');
	$node->stop;
};

subtest 'no memory for traces' => sub {
	$node->append_conf('postgresql.conf', "max_worker_processes = 8\nwait_timing.trace_memory = 0");
	$node->start;
	sleep_three_times();
	is(sleeps_in($node, $ALL), $sleeps, 'history is kept all the same');
	$node->stop;
};

unlike(slurp_file($node->logfile), qr/TRAP|PANIC/, 'no assertion failed');
done_testing();
