# The worker and the readers of trace files do not hold each other up.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;
use WaitTiming         qw(:all);
use WaitTiming::Trace  qw(:all);
use WaitTiming::Volume qw(:all);

my $node = start_volume_node(100_000 * $MB, 'slow', 'wait_timing.trace_file_size = 64kB', 'fsync = off',
	'wait_timing.history = off');
my $observer = session($node);

# Returns a session whose listings are counted, and a function that returns the count.
sub counted_reader
{
	my $reader = session($node);
	my $path = $node->data_dir . '/listings.' . $reader->pid;

	write_bytes($path, '');
	return $reader, sub { -s $path || 0 };
}

# Make waits until the worker has begun two more files, and return how many.
sub fill_files
{
	my ($traced) = @_;
	my $wanted = 2 + trace_paths($node);
	my $made = 0;

	while (trace_paths($node) < $wanted)
	{
		sql($traced, 'SELECT make_waits(5000)');
		$made += 5000;
		poll_sql($observer, "SELECT sum(records) >= $made FROM wait_timing_trace_files");
	}
	return $made;
}

subtest 'files are begun while a reader lists them' => sub {
	my $traced = traced_session($node);

	# First with no file of this server's life, then with one open.
	for my $round (1, 2)
	{
		my ($reader, $listings) = counted_reader();

		sql($traced, 'SELECT make_waits(10)') if $round == 2;

		my $before = count_made($observer);

		hold($node, $reader->pid);
		$reader->start(<<~'SQL');
			SELECT count(*) FILTER (WHERE wait_event = 'BtreePage'), max(seq) = count(*)
			FROM wait_timing_trace()
			SQL
		poll('the listing', $listings);
		fill_files($traced);
		release($node, $reader->pid);

		my ($made, $whole) = split /\|/, scalar $reader->finish;

		is($listings->(), 1, 'it lists them once');
		is($made, $before, 'and finds the trace as it was');
		is($whole, 't', 'each record once');
		$reader->quit;
	}
	$traced->quit;
	wait_until_drained($observer);
};

subtest 'reading each file by its name' => sub {
	my ($reader, $listings) = counted_reader();

	is( sql($reader, "SELECT count(*) FROM wait_timing_trace_files, wait_timing_trace_read(path) WHERE wait_event = 'BtreePage'"),
		count_made($observer), 'finds all records');
	is($listings->(), 1, 'with one listing');
	$reader->quit;
};

# The worker hangs in its next write, so only one kind of file may be due for one.
sub check_stall
{
	my ($directory, $await_stall) = @_;
	my $worker = worker_pid($observer);
	my $before = count_made($observer);

	hold($node, $worker);
	$await_stall->();

	my $traced = traced_session($node);

	sql($traced, 'SELECT make_waits(100)');
	$traced->quit;
	like(poll('an error', sub { info($observer, 'trace_error') }),
		qr/^writing to the $directory directory has been stalled for \d+ s$/, 'trace_error says so');
	is(count_made($observer) - $before, 100, 'the records can be read meanwhile');

	release($node, $worker);
	wait_until_drained($observer);
	ok(poll_sql($observer, 'SELECT trace_error IS NULL FROM wait_timing_info'), 'the error ends with the stall');
	is(count_made($observer) - $before, 100, 'and nothing is lost or repeated');
	return;
}

subtest 'a write of a trace stalls' => \&check_stall, 'trace', sub { };

sql($observer, 'ALTER SYSTEM SET wait_timing.history = on; SELECT pg_reload_conf()');
poll_sql($observer, 'SHOW wait_timing.history', 'on');
sql($observer, "SELECT wait_timing_mark('on')");
subtest 'a write of history stalls' => \&check_stall, 'history', sub {
	poll('the stall', sub { info($observer, 'trace_error') });
	like(sql($observer, 'SELECT error FROM wait_timing_history_info'), qr/history directory has been stalled/,
		'wait_timing_history_info says so');
};

$observer->quit;
$node->stop;
done_testing();
