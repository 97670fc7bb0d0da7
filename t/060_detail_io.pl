# The detail of I/O waits: which blocks, and which file.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;
use WaitTiming         qw(:all);
use WaitTiming::Detail qw(:all);
use WaitTiming::Trace  qw(traced_session trace_paths wait_until_drained pause_worker resume_worker);
use WaitTiming::Waits  qw(has_core_hooks);

# With so few files open, descriptors are closed and reused all the time.
my $node = start_detail_node('main', 'fsync = off', 'max_files_per_process = 64', 'max_parallel_workers_per_gather = 0');
my $tablespace = PostgreSQL::Test::Utils::tempdir();
my $TABLES = 100;

$node->append_conf('postgresql.conf', 'io_method = sync') if major($node) >= 18;
sql($node, <<~"SQL");
	CREATE TABLESPACE elsewhere LOCATION '$tablespace';
	CREATE TABLE cold AS SELECT i, repeat('x', 500) FROM generate_series(1, 5000) i;
	CREATE SCHEMA hidden;
	CREATE TABLE hidden."odd ""name"";" TABLESPACE elsewhere AS SELECT 1;
	CREATE TABLE segmented AS SELECT 1;
	DO \$\$ BEGIN
	  FOR i IN 1..$TABLES LOOP EXECUTE format('CREATE TABLE small%s AS SELECT 1', i); END LOOP;
	END \$\$;
	VACUUM cold;
	SQL

# A first segment that is nearly all hole, and a second of one empty page.
my $segmented = $node->data_dir . '/' . sql($node, q{SELECT pg_relation_filepath('segmented')});
my $segment_blocks = sql($node, q{SELECT setting FROM pg_settings WHERE name = 'segment_size'});
my $block_size = sql($node, 'SHOW block_size');

$node->stop;
truncate $segmented, $segment_blocks * $block_size or die "cannot extend $segmented: $!\n";
append_to_file("$segmented.1", "\0" x $block_size);
$node->start;

my $observer = session($node);
my $session = traced_session($node);
my $pid = $session->pid;
my $reads = "wait_timing_trace($pid) WHERE wait_event = 'DataFileRead'";

subtest 'a cold scan' => sub {
	sql($session, 'SELECT count(*) FROM cold');
	is( sql($observer, <<~"SQL"), 't', 'covers each block once');
		SELECT array_agg(block ORDER BY block) =
		       ARRAY(SELECT generate_series(0, pg_relation_size('cold')::int / $block_size - 1))
		FROM (SELECT (detail->'block')::int + generate_series(0, (detail->'blocks')::int - 1) AS block
		      FROM $reads AND detail \@> '{"relation": "cold", "fork": "main"}') blocks
		SQL
	is( sql($observer, <<~"SQL"), 't|t|t', 'and gives the bytes, the file and the database');
		SELECT sum((detail->'bytes')::int) = pg_relation_size('cold'),
		       bool_and((detail->>'relfilenode')::oid = pg_relation_filenode('cold')),
		       bool_and((detail->>'database')::oid = (SELECT oid FROM pg_database WHERE datname = 'postgres'))
		FROM $reads AND detail \@> '{"relation": "cold", "fork": "main"}'
		SQL
};

subtest 'other files of relations' => sub {
	sql($session, 'TABLE hidden."odd ""name"";"');
	is(trace_of($observer, $session, 'IO:DataFileRead', q{detail->>'relation'}),
		'hidden."odd ""name"";"', 'one in a tablespace, named as regclass would');

	sql($session, "SELECT FROM segmented WHERE ctid = '($segment_blocks,1)'");
	is(trace_of($observer, $session, 'IO:DataFileRead', q{detail->>'relation', detail->'block'}),
		"segmented|$segment_blocks", 'a second segment');

	# A row's detail is made from an earlier one's in the same block of the trace, if its number fits.
	my @blocks = (0, 7, 10_001, 9000, 20_000, 99_999, 10_000, 9999);
	my $scanner = traced_session($node);

	sql($scanner, join '\\; ', map { "SELECT FROM segmented WHERE ctid = '($_,1)'" } @blocks);
	is( sql($observer, <<~"SQL"), "@blocks", 'numbers of every length');
		SELECT string_agg(detail->>'block', ' ' ORDER BY seq) FROM wait_timing_trace(${\ $scanner->pid })
		WHERE wait_event = 'DataFileRead' AND detail->>'relation' = 'segmented' AND detail->>'bytes' = '$block_size'
		SQL
	$scanner->quit;
	sql($observer, 'DROP TABLE segmented');

	sql($session, 'INSERT INTO cold SELECT * FROM cold LIMIT 1; SELECT count(*) FROM pg_shdescription');
	is(sql($observer, qq{SELECT string_agg(DISTINCT detail->>'fork', ' ') FROM $reads AND detail->>'relation' = 'cold'}),
		'fsm main vm', 'other forks');
	is(sql($observer, qq{SELECT DISTINCT detail->'database' FROM $reads AND detail->>'relation' = 'pg_shdescription'}),
		0, 'a shared catalog');

	sql($session, 'CREATE TEMP TABLE mine AS SELECT 1');
	is( sql($observer, <<~"SQL"), sql($session, q{SELECT pg_relation_filenode('mine'), false}), 'a temporary table');
		SELECT DISTINCT detail->'relfilenode', detail ? 'relation' FROM wait_timing_trace($pid)
		WHERE detail \@> '{"temporary": true}'
		SQL
};

subtest 'descriptors that are reused' => sub {
	my $since = now($observer);

	# While capture is off, files are closed unseen by the trace.
	sql($session, join ';',
		map { 'SET wait_timing.capture = ' . ($_ % 3 ? 'trace' : 'off') . "; TABLE small$_" } 1 .. $TABLES);
	is( sql($observer, <<~"SQL"), join(' ', map { "small$_" } grep { $_ % 3 } 1 .. $TABLES), 'each read names its table');
		SELECT string_agg(detail->>'relation', ' ' ORDER BY seq)
		FROM $reads AND start_time > $since AND detail->>'relation' NOT LIKE 'pg\\_%'
		SQL
};

subtest 'files that are not relations' => sub {
	sql($session, 'INSERT INTO small1 VALUES (2)');
	is( sql($observer, <<~"SQL"), 't', 'WAL');
		SELECT bool_or(detail->>'file' = 'pg_wal/' || pg_walfile_name(pg_current_wal_lsn()))
		       AND bool_and((detail->'bytes')::int > 0 AND detail ? 'offset')
		FROM wait_timing_trace($pid) WHERE wait_event_type = 'IO' AND wait_event ILIKE 'WALWrite'
		SQL

	# The first writes after a switch make the new segment, unless the WAL writer is quicker.
	poll(
		'a new WAL segment',
		sub {
			sql($session, 'SELECT pg_switch_wal(); INSERT INTO small1 VALUES (3)');
			trace_of($observer, $session, 'IO:WALInitWrite', 'true');
		});
	is( trace_of(
			$observer, $session, 'IO:WALInitWrite',
			q{detail->>'file', detail->'offset', (detail->'bytes')::int = pg_size_bytes(current_setting('wal_segment_size'))}),
		"pg_wal/xlogtemp.$pid|0|t",
		'a wait of many calls has all their bytes');

	sql($session, 'SET work_mem = 64; SELECT count(*) FROM (SELECT * FROM cold ORDER BY repeat, i) sorted');
	like(trace_of($observer, $session, 'IO:BufFileRead', q{detail->>'file'}),
		qr{^base/pgsql_tmp/pgsql_tmp$pid[.]\d+$}, 'a temporary file');
	sql($session, 'SET temp_tablespaces = elsewhere; SELECT count(*) FROM (SELECT * FROM cold ORDER BY repeat, i) sorted');
	like(trace_of($observer, $session, 'IO:BufFileRead', q{detail->>'file'}),
		qr{^pgsql_tmp$pid[.]\d+$}, 'outside the data directory, without its directory');
};

subtest 'a name is given only by the database that has the relation' => sub {
	my $relfilenode = sql($observer, q{SELECT pg_relation_filenode('cold')});
	my $names = "SELECT count(*) > 0, count(detail->'relation') FROM %s WHERE detail->'relfilenode' = '$relfilenode'";

	$_->quit for $session, $observer;
	wait_until_drained($node);

	# A copy has a table with the same numbers.
	$node->safe_psql('template1', 'CREATE DATABASE copy TEMPLATE postgres STRATEGY file_copy');
	is($node->safe_psql('copy', sprintf $names, 'wait_timing_trace()'), 't|0', 'not by another database');

	# Any option makes it a new cluster, where others are copies of one.
	my $other = start_node('other', { extra => ['--no-instructions'] }, 'fsync = off');
	my ($path) = trace_paths($node);

	# It has a pg_class of the same number, in a database of the same number.
	my $catalog = "SELECT count(*) > 0, count(detail->'relation') > 0 FROM wait_timing_trace_read('$path')
	               WHERE detail->'relfilenode' = '1259'";

	is(sql($node, $catalog), 't|t', 'by its own cluster');
	is(sql($other, $catalog), 't|f', 'not by another');
	$other->stop;

	sql($node, 'DROP TABLE cold');
	is(sql($node, sprintf $names, 'wait_timing_trace()'), 't|0', 'not once it is dropped');
};

subtest 'relations of the same number in one block' => sub {
	my $relfilenode = sql($node, q{SELECT pg_relation_filenode('small2')});

	# Nothing stays in shared buffers, and the records stay in the rings, which are read as one block.
	$node->restart;
	my $worker = pause_worker($node);

	$node->safe_psql($_, 'SET wait_timing.capture = trace; TABLE small2') for qw(postgres copy);
	is( sql($node, <<~"SQL"), 'postgres copy', 'each read names its database');
		SELECT string_agg(datname, ' ' ORDER BY start_time)
		FROM wait_timing_trace() JOIN pg_database ON oid = (detail->>'database')::oid
		WHERE detail->'relfilenode' = '$relfilenode' AND start_time > pg_postmaster_start_time()
		SQL
	resume_worker($worker);
};

SKIP:
{
	skip 'the server has no hooks', 1 unless has_core_hooks($node);
	$node->append_conf('postgresql.conf', 'wait_timing.source = core');
	$node->restart;
	$session = traced_session($node);
	sql($session, 'TABLE small1');
	is(trace_of($node, $session, 'IO:DataFileRead', 'detail IS NULL'), 't', 'source = core knows no files');
	$session->quit;
}

$node->stop;
done_testing();
