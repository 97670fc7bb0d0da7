# Stored lock trees, episodes, slow executions, packed rows and waits by relation read the same in
# every release, and no file of them harms a reader.  WT_FUZZ_SEED picks other runs.
use strict;
use warnings;

use File::Basename qw(basename);
use PostgreSQL::Test::Utils;
use Test::More;
use WaitTiming                qw(:all);
use WaitTiming::StagedHistory qw(:all);
use WaitTiming::Trace         qw(read_bytes write_bytes);

# PostgreSQL 15 wrote it.  An ALTER TABLE waited two seconds for an idle transaction, with a
# query behind it that then failed.
my ($path) = glob 't/fixtures/history-v1-incidents/*.seconds';
my $fixture = read_bytes($path);
my $node = start_node('main', 'fsync = off', "timezone = 'UTC'");
my $copy = $node->data_dir . '/copy/' . basename($path);
my $reader = session($node, 'options=-cclient_min_messages=error');

mkdir $node->data_dir . '/copy' or die "could not make a directory: $!";
write_bytes($copy, $fixture);

my $range = sql($reader, <<~'SQL');
	SELECT format('%L, %L, directory => %L', min(mark_time), max(mark_time), 'copy')
	FROM wait_timing_marks('copy') WHERE kind = 'user'
	SQL
my $blocked = sql($reader, "SELECT start_time + '1 s' FROM wait_timing_lock_episodes($range)");
my @queries = (
	"SELECT * FROM wait_timing_lock_episodes($range)",
	"SELECT * FROM wait_timing_blocking('$blocked', 'copy')",
	"SELECT * FROM wait_timing_slow_executions($range)",
	"SELECT * FROM wait_timing_relations($range) WHERE relation LIKE 'public.%' ORDER BY wait_event",
	"SELECT application_name, query, wait_event, calls, total_ms FROM wait_timing_history($range) ORDER BY total_ms DESC LIMIT 12");

is(sql($reader, join ';', @queries) . "\n", slurp_file('t/fixtures/history-v1-incidents.txt'),
	'a file of format version 1 is read');

subtest 'blocks with valid checksums and arbitrary contents' => sub {
	my $seed = $ENV{WT_FUZZ_SEED} || 1;
	my $hex = unpack 'H*', $fixture;
	my (%results, @errors);

	create_history_functions($node);
	for my $round (1 .. 50 * ($ENV{WT_FUZZ_SECONDS} || 2))
	{
		# Each pass changes few bytes, and most of those are names.
		my $garbled = "'\\x$hex'";

		$garbled = "history_garble($garbled, $seed * 1000000 + $round * 10 + $_)" for 0 .. $round % 8;
		write_bytes($copy, pack 'H*', sql($reader, "SELECT encode($garbled, 'hex')"));
		for my $query (@queries, "SELECT count(*) FROM wait_timing_report($range)")
		{
			$reader->start($query);

			my ($result, $error) = $reader->finish;

			$results{$result}++;
			push @errors, "round $round: $error" if $error ne '' && $error !~ /there is no history/;
		}
	}
	is_deeply(\@errors, [], 'cause no error');
	cmp_ok(scalar keys %results, '>', 20, 'but all sorts of results');
};

$reader->quit;
$node->stop;
done_testing();
