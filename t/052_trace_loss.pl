# When records cannot be kept, queries go on and the loss is counted.
use strict;
use warnings;

use File::Basename qw(dirname);
use File::Path qw(remove_tree);
use PostgreSQL::Test::Utils;
use Test::More;
use WaitTiming        qw(:all);
use WaitTiming::Trace qw(:all);

# With capture off by default, a session's statistics begin when its trace does.
my $node = start_trace_node(
	'loss',
	'wait_timing.capture = off',
	'wait_timing.trace_memory = 512kB',
	'wait_timing.trace_ring_size = 64kB');
my $observer = session($node);
my $directory = trace_directory($node);

# The waits in a process's trace plus those it reports lost, less its calls in the statistics.
sub unaccounted
{
	my ($session) = @_;
	my $pid = $session->pid;

	settle($observer, $session);
	return sql($observer, <<~"SQL");
		SELECT count(*) FILTER (WHERE kind = 'wait')
		       + coalesce(sum((detail->'waits')::bigint) FILTER (WHERE kind = 'lost'), 0)
		       - (SELECT sum(calls) FROM wait_timing_backends WHERE pid = $pid)
		FROM wait_timing_trace($pid)
		SQL
}

sub reported_lost
{
	my ($pid) = @_;

	$pid //= 'NULL';
	return sql($observer,
		"SELECT coalesce(sum((detail->'records')::bigint), 0) "
		  . "FROM wait_timing_trace($pid) WHERE kind = 'lost'");
}

subtest 'the worker is stopped until the ring overflows' => sub {
	my $traced = traced_session($node);
	my $pid = $traced->pid;
	my $worker = pause_worker($observer);

	sql($traced, 'SELECT make_waits(10000)');
	is(unaccounted($traced), 0, 'records and losses add up');
	cmp_ok(reported_lost($pid), '>', 5000, 'most are lost');
	is( sql($observer, <<~"SQL"), 't', 'the statement\'s profile has them all');
		SELECT sum(calls) = 10000 FROM wait_timing_trace_statements($pid)
		WHERE statement_no = 2 AND wait_event IN ('BtreePage', 'Other')
		SQL

	sql($traced, 'SELECT make_waits(1);' x 100);
	is(unaccounted($traced), 0, 'also when there is no room for markers, or to report the loss');
	is(info($observer, 'trace_dropped'), reported_lost(), 'trace_dropped agrees');

	resume_worker($worker);
	poll_sql($observer, 'SELECT sum(records) > 2000 FROM wait_timing_trace_files');
	is(unaccounted($traced), 0, 'once the worker has caught up');
	sql($traced, 'SELECT pg_sleep(0.05)');
	is(unaccounted($traced), 0, 'and once the process has written on');
	is( sql($observer, <<~"SQL"), 103, 'a wait after the loss has the right statement');
		SELECT DISTINCT statement_no FROM wait_timing_trace($pid) WHERE wait_event = 'PgSleep'
		SQL
	$traced->quit;
	wait_until_drained($observer);
};

subtest 'a process stops tracing, or exits, with its ring full' => sub {
	my ($stopper, $leaver) = (traced_session($node), traced_session($node));
	my $worker = pause_worker($observer);

	sql($_, 'SELECT make_waits(10000);' . 'SELECT 1;' x 100) for $stopper, $leaver;
	sql($stopper, 'SET wait_timing.capture = stats; SET wait_timing.capture = trace;' x 3);
	sql($stopper, 'SET wait_timing.capture = stats');
	$leaver->quit;
	poll_sql($observer,
		'SELECT count(*) = 1 FROM wait_timing_trace(' . $leaver->pid . ") WHERE kind = 'process_end'");
	resume_worker($worker);
	poll('the rings', sub { sql($stopper, 'SELECT trace_rings = 0 FROM wait_timing_info') eq 't' });
	is(info($observer, 'trace_dropped'), reported_lost(), 'the files report every loss');
	ok(seq_is_whole($observer), 'and are in order');
	$stopper->quit;
};

# Break writing, overflow a ring, mend it, and see that tracing goes on.
sub survives
{
	my ($break, $mend, $why) = @_;
	my $traced = traced_session($node);
	my $dropped = info($observer, 'trace_dropped');

	$break->();
	sql($traced, 'SELECT make_waits(100)');
	like(poll('trace_error', sub { info($observer, 'trace_error') }), $why, 'trace_error says why');
	sql($traced, 'SELECT make_waits(10000)');
	cmp_ok(info($observer, 'trace_dropped') - $dropped, '>', 5000, 'the loss is counted');

	$mend->();
	poll_sql($observer, 'SELECT trace_error IS NULL FROM wait_timing_info');
	my $before = count_made($observer, $traced->pid);
	sql($traced, 'SELECT make_waits(100)');
	is(count_made($observer, $traced->pid) - $before, 100, 'tracing resumes');
	is(sql($observer, 'SELECT bool_or(damaged) FROM wait_timing_trace_files'), 'f', 'no damage');
	return $traced;
}

subtest 'the disk is full' => sub {
	my $worker = worker_pid($observer);
	my $limit = sub { system_or_bail('prlimit', "--pid=$worker", "--fsize=$_[0]:") };

	# The limit falls in the middle of the next block, as the end of a disk would.
	my $traced = survives(
		sub { $limit->(100 + length read_bytes((trace_paths($node))[-1])) },
		sub { $limit->('unlimited') },
		qr/could not write to file .*: File too large/);
	is(unaccounted($traced), 0, 'records and losses add up');
	ok(seq_is_whole($observer), 'and none is there twice');
	$traced->quit;
	wait_until_drained($observer);
};

subtest 'the directory is read-only' => sub {
	survives(
		sub { unlink trace_paths($node); chmod 0500, $directory },
		sub { chmod 0700, $directory },
		qr/could not create file .*: Permission denied/)->quit;
	wait_until_drained($observer);
};

subtest 'the directory is removed' => sub {
	my $traced = traced_session($node);

	remove_tree($directory);
	sql($traced, 'SELECT make_waits(100)');
	$traced->quit;
	wait_until_drained($observer);
	is(count_made($observer), 100, 'it is made again');

	survives(
		sub { remove_tree($directory); chmod 0500, dirname($directory) },
		sub { chmod 0700, dirname($directory) },
		qr/could not create directory .*: Permission denied/)->quit;
	wait_until_drained($observer);
};

subtest 'exited processes give their rings up when nothing can be written' => sub {
	my $dropped = info($observer, 'trace_dropped');

	unlink trace_paths($node);
	chmod 0500, $directory;
	for (1 .. 12)
	{
		my $traced = traced_session($node);

		poll_sql($traced, 'SELECT trace_untraced = 0 FROM wait_timing_info');
		$traced->quit;
	}
	cmp_ok(info($observer, 'trace_dropped'), '>', $dropped, 'and their records are counted');
	chmod 0700, $directory;
};

$observer->quit;
$node->stop;
done_testing();
