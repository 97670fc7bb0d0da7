# Waits by relation, against PostgreSQL's own counts and against the events that they are part of.
use strict;
use warnings;

use List::Util qw(sum0);
use PostgreSQL::Test::Utils;
use Test::More;
use WaitTiming qw(:all);

# With so few descriptors, each number is soon another file's.
my $node = start_node('main', 'shared_buffers = 1MB', 'max_files_per_process = 80', 'autovacuum = off',
	'max_parallel_workers_per_gather = 0', 'max_locks_per_transaction = 256', 'synchronous_commit = off', 'fsync = off');
my $sees_files = source($node) eq 'imports';

sql($node, 'CREATE DATABASE other');
$node->safe_psql('other', 'CREATE EXTENSION wait_timing');
sql($node, <<~'SQL');
	CREATE TABLE big WITH (fillfactor = 20) AS SELECT i, repeat('x', 200) AS pad FROM generate_series(1, 4000) i;
	CREATE INDEX big_i ON big (i, pad);
	CREATE TABLE "Odd name" WITH (fillfactor = 20) AS SELECT * FROM big;
	VACUUM ANALYZE;
	SQL

# It has none of those tables in its catalogs, so all names are history's own.
my $reader = session($node, 'dbname=other');

sub mark
{
	return "'" . sql($reader, "SELECT wait_timing_mark('test')") . "'";
}

# The range in which the code ran.  All its sessions have exited by the end.
sub range_of
{
	my ($code) = @_;
	my $since = mark();

	$code->();
	poll_sql($reader, "SELECT count(*) = 0 FROM wait_timing_activity WHERE backend_type = 'client backend' "
		  . 'AND pid <> pg_backend_pid()');
	return "since => $since, until => " . mark();
}

sub relations
{
	my ($range, $condition) = @_;

	return sql($reader, qq{SELECT string_agg(DISTINCT relation COLLATE "C", ', ') FROM wait_timing_relations($range) }
		  . "WHERE relation NOT LIKE 'pg\\_%' AND $condition");
}

# Other processes do not pause for a mark, so a wait of theirs can be on either side of it.
sub adds_up
{
	my ($range) = @_;

	return is(sql($reader, <<~"SQL"), 't|t', "relations and unknown add up to each event's total");
		SELECT count(*) > 0, bool_and(r.calls IS NOT DISTINCT FROM h.calls AND abs(r.ms - h.ms) < 0.01)
		FROM (SELECT wait_event, sum(calls) AS calls, sum(total_ms) AS ms FROM wait_timing_relations($range)
		      WHERE backend_type = 'client backend' GROUP BY 1) r
		FULL JOIN (SELECT wait_event, sum(calls) AS calls, sum(total_ms) AS ms
		           FROM wait_timing_history($range, backend_type => 'client backend')
		           WHERE wait_event ~ '^(DataFile|AioIo)' AND wait_event_type = 'IO'
		              OR wait_event_type = 'Lock' AND wait_event IN ('relation', 'tuple', 'transactionid')
		           GROUP BY 1) h USING (wait_event)
		SQL
}

my $JOIN = <<~'SQL';
	SET enable_hashjoin = off; SET enable_mergejoin = off; SET enable_indexonlyscan = off; SET enable_bitmapscan = off;
	SELECT count(big.pad) FROM "Odd name" o JOIN big ON big.i = o.i * 37 % 4000;
	SQL
my $IS_READ = "wait_event IN ('DataFileRead', 'AioIoCompletion', 'AioIoUringSubmit', 'AioIoUringExecution')";
my $ALL_THREE = 'public."Odd name", public.big, public.big_i';

subtest 'reads' => sub {
	plan skip_all => 'the core hook does not see files' unless $sees_files;

	$node->restart;
	$reader = session($node, 'dbname=other');
	sql($node, 'SELECT pg_stat_reset()');
	my $range = range_of(sub { sql($node, $JOIN) for 1 .. 2 });

	is(relations($range, $IS_READ), $ALL_THREE, 'name tables and indexes');
	is(sql($reader, "SELECT DISTINCT datname FROM wait_timing_relations($range) WHERE relation = 'public.big'"), 'postgres',
		'and their database');
	is( sql($node, <<~"SQL"), 't', 'by the numbers that the catalog has');
		SELECT bool_and(relid = relation::regclass AND relfilenode = pg_relation_filenode(relid))
		FROM wait_timing_relations($range) WHERE relation IS NOT NULL AND datname = 'postgres'
		SQL
	adds_up($range);

  SKIP:
	{
		skip 'from 17 on, one read can be of many blocks', 1 if major($node) >= 17;
		my $ours = "SELECT relid, sum(calls) FROM wait_timing_relations($range) "
		  . "WHERE wait_event = 'DataFileRead' AND relation LIKE 'public.%' GROUP BY 1 ORDER BY 1";
		my $theirs = 'SELECT relid, heap_blks_read FROM pg_statio_user_tables '
		  . 'UNION ALL SELECT indexrelid, idx_blks_read FROM pg_statio_user_indexes ORDER BY 1';

		is(sql($node, $ours), sql($node, $theirs), "are as many as pg_statio's");
	}
};

subtest 'resets, and a session that is traced' => sub {
	my $range = range_of(
		sub {
			sql($node, "$JOIN SELECT wait_timing_reset(); $JOIN SELECT wait_timing_reset(pg_backend_pid()); "
				  . "SET wait_timing.capture = trace; $JOIN SET wait_timing.capture = off; $JOIN");
		});

	adds_up($range);
	is(relations($range, $IS_READ), $ALL_THREE, 'the relations are named') if $sees_files;
};

subtest 'an event that has no wait after a reset' => sub {
	adds_up(range_of(sub { sql($node, 'CREATE TABLE last_words AS SELECT 1; SELECT wait_timing_reset(); SELECT 1') }));
};

subtest 'new files, new names and drops' => sub {
	plan skip_all => 'the core hook does not see files' unless $sees_files;

	my $fill = 'INSERT INTO brief SELECT * FROM big LIMIT 500';
	my $file = "SELECT pg_relation_filenode('brief')";
	my @files;
	my $range = range_of(
		sub {
			my $session = session($node);

			for my $command ('CREATE TABLE brief (LIKE big)', 'TRUNCATE brief', 'VACUUM FULL brief')
			{
				sql($session, $_) for $command, $fill;
				push @files, sql($session, $file);
			}
			mark();
			sql($session, $_) for 'ALTER TABLE brief RENAME TO later', $fill =~ s/brief/later/r, 'DROP TABLE later';
			sql($session, "CREATE TEMP TABLE mine AS SELECT * FROM big");
			$session->quit;
		});
	my $extended = "FROM wait_timing_relations($range) WHERE wait_event = 'DataFileExtend' AND relation NOT LIKE 'pg\\_%'";

	is( sql($reader, "SELECT relation, relfilenode $extended ORDER BY 2, 1"),
		join("\n", (map { "public.brief|$_" } @files), "public.later|$files[-1]", '(temporary)|'),
		'each file has the name that its table had then');
	is(sql($reader, "SELECT count(DISTINCT relid) $extended"), 1, 'and all have one OID');
	adds_up($range);
};

subtest 'a commit beside a locked catalog' => sub {
	plan skip_all => 'the core hook does not see files' unless $sees_files;

	my ($holder, $writer) = (session($node), session($node));

	sql($writer, "BEGIN; CREATE TABLE unnamed AS SELECT 1; SET LOCAL lock_timeout = '10ms'");
	sql($holder, 'BEGIN; REINDEX INDEX pg_class_tblspc_relfilenode_index');
	is($writer->error('COMMIT'), '', 'does not wait to name its files');
	sql($holder, 'ROLLBACK');
	$_->quit for $holder, $writer;
};

# What history has for the files of an index scan, in a session of its own.
sub scanned
{
	my ($table, $columns) = @_;

	sql($node, 'SELECT count(pad) FROM big UNION ALL SELECT count(pad) FROM "Odd name"; ' . $JOIN);
	my $range = range_of(
		sub { sql($node, "SET enable_seqscan = off; SET enable_bitmapscan = off; SELECT count(*) FROM $table WHERE i > 0") });

	return sql($reader, "SELECT DISTINCT $columns FROM wait_timing_relations($range) WHERE relation ~ 'moving_i|moved_i'");
}

subtest 'an index that changes along with something else' => sub {
	plan skip_all => 'the core hook does not see files' unless $sees_files;

	sql($node, <<~'SQL');
		CREATE SCHEMA away;
		CREATE TABLE moving AS SELECT i, pad::varchar(300) FROM big;
		CREATE UNIQUE INDEX moving_i ON moving (i, pad);
		SQL
	is(scanned('moving', 'relation'), 'public.moving_i', 'has its first name');
	sql($node, 'REINDEX INDEX CONCURRENTLY moving_i');
	is(scanned('moving', 'relation'), 'public.moving_i', 'REINDEX CONCURRENTLY');
	sql($node, 'ALTER TABLE moving ADD CONSTRAINT moved_i UNIQUE USING INDEX moving_i');
	is(scanned('moving', 'relation'), 'public.moved_i', 'USING INDEX');
	sql($node, 'ALTER TABLE moving SET SCHEMA away');
	is(scanned('away.moving', 'relation'), 'away.moved_i', 'SET SCHEMA');
	sql($node, 'ALTER TABLE away.moving ALTER pad TYPE varchar(400)');
	is(scanned('away.moving', 'relid'), sql($node, "SELECT 'away.moved_i'::regclass::oid"), 'a new OID for the same file');
};

subtest 'a session that quotes all identifiers' => sub {
	my $range = range_of(
		sub { block('LOCK big', 'SET quote_all_identifiers = on; TABLE big LIMIT 0', 'relation') });

	is(relations($range, "wait_event = 'relation'"), 'public.big', 'does not change a name for the others');
};

subtest 'the checkpointer' => sub {
	plan skip_all => 'the core hook does not see files' unless $sees_files;

	sql($node, $_) for 'ALTER SYSTEM SET fsync = on', 'SELECT pg_reload_conf()', 'CHECKPOINT';
	my $range = range_of(sub { sql($node, 'UPDATE "Odd name" SET i = i WHERE i = 4000; CHECKPOINT') });

	is(relations($range, "backend_type = 'checkpointer' AND wait_event = '$_'"), 'public."Odd name"', "$_ names its table")
	  for qw(DataFileWrite DataFileSync);
	sql($node, $_) for 'ALTER SYSTEM RESET fsync', 'SELECT pg_reload_conf()';
};

# Runs the code while the waiter waits.
sub block
{
	my ($holding, $waiting, $event, $code) = @_;
	my ($holder, $waiter) = (session($node), session($node));

	sql($holder, "BEGIN; $holding");
	$waiter->start($waiting);
	wait_until_blocked($node, $waiter->pid, $event);
	$code->() if $code;
	sql($holder, 'ROLLBACK');
	$waiter->finish;
	$_->quit for $holder, $waiter;
	return;
}

subtest 'locks' => sub {
	my $locks = "SELECT relation, wait_event, calls FROM wait_timing_relations(%s) WHERE wait_event_type = 'Lock' ORDER BY 2, 1";
	my $update = 'UPDATE big SET pad = pad WHERE i = 1';
	my $insert = 'INSERT INTO keyed VALUES (1)';
	my $midway;

	sql($node, 'CREATE TABLE keyed (i int PRIMARY KEY)');
	my $range = range_of(
		sub {
			block($update, $update, 'transactionid');
			block($insert, $insert, 'transactionid');
			block('LOCK "Odd name"', 'SELECT count(*) FROM "Odd name"', 'relation', sub { $midway = mark() });
		});

	is(sql($reader, sprintf $locks, $range), qq{public."Odd name"|relation|1\npublic.big|transactionid|1\n|transactionid|1},
		"a table's lock and a row's name the table, and a wait for a key names none");
	adds_up($range);
	$range =~ s/until => .*/until => $midway/;
	like(sql($reader, sprintf $locks, $range), qr/^public."Odd name"[|]relation[|]0$/m, 'a wait in progress has its table');
};

subtest 'a row that is followed to its next version' => sub {
	my $update = 'UPDATE big SET pad = pad WHERE i = 2';
	my $range = range_of(
		sub {
			my ($first, $second, $late) = map { session($node) } 1 .. 3;

			# The late one has its snapshot before the first update, and gets to the row after the second.
			sql($first, 'SELECT pg_advisory_lock(1)');
			$late->start("$update AND (SELECT pg_advisory_xact_lock(1)::text) = ''");
			wait_until_blocked($node, $late->pid, 'advisory');
			sql($first, $update);
			sql($second, "BEGIN; $update");
			sql($first, 'SELECT pg_advisory_unlock(1)');
			wait_until_blocked($node, $late->pid, 'transactionid');
			is(sql($first, "SELECT count(*) FROM pg_locks WHERE locktype = 'tuple'"), 0, 'is awaited without a lock on it');
			sql($second, 'COMMIT');
			$late->finish;
			$_->quit for $first, $second, $late;
		});

	is(relations($range, "wait_event = 'transactionid'"), 'public.big', 'and yet has its table');
};

subtest 'more partitions than a process has lines' => sub {
	plan skip_all => 'the core hook does not see files' unless $sees_files;

	my $parts = 1100;

	sql($node, <<~"SQL");
		CREATE TABLE parted (i int) PARTITION BY LIST (i);
		SELECT format('CREATE TABLE part%s PARTITION OF parted FOR VALUES IN (%s)', i, i) FROM generate_series(1, $parts) i \\gexec
		INSERT INTO parted SELECT generate_series(1, $parts);
		VACUUM FREEZE parted;  -- so that no line goes to writing hint bits
		SQL
	$node->restart;
	$reader = session($node, 'dbname=other');

	my $range = range_of(sub { sql($node, 'SELECT count(*) FROM parted') });
	my $named = "FROM wait_timing_relations(%s) WHERE $IS_READ AND relation LIKE 'public.part%%'";

	is(sql($node, sprintf "SELECT count(*) >= 150, max(calls) $named", $range), 't|1', 'at once: many are named, with their one read');
	adds_up($range);

	# A reader makes the worker record, which frees the lines.
	$range = range_of(
		sub {
			my $session = session($node);

			for (my $first = 1; $first <= $parts; $first += 100)
			{
				sql($session, "SELECT count(*) FROM parted WHERE i BETWEEN $first AND $first + 99");
				sql($reader, "SELECT FROM wait_timing_history_system(last => '1 s')") for 1 .. 2;
			}
			$session->quit;
		});
	is(sql($node, sprintf "SELECT count(*) >= 900, max(calls) $named", $range), 't|1', 'bit by bit: lines serve one after another');
	is( sql($node, <<~"SQL"), 't', 'no interval keeps more than 1,000');
		SELECT max(count) <= 1000 FROM (SELECT count(coalesce(relid, relfilenode))
		                                FROM wait_timing_relations($range, step => '1 min') GROUP BY start_time) c
		SQL
	adds_up($range);
};

# A reader has the relations stored, as a mark does, but a minute does not end there.
subtest 'a part of a minute that has been rolled up' => sub {
	my $until;
	my $range = range_of(
		sub {
			block('LOCK big', 'TABLE big LIMIT 0', 'relation');
			$until = sql($reader, 'SELECT max(end_time) FROM wait_timing_relations()');
			block('LOCK "Odd name"', 'TABLE "Odd name" LIMIT 0', 'relation');
		});
	my $minutes_bytes = sub { sum0 map { -s } glob $node->data_dir . '/pg_stat_tmp/wait_timing_history/*.minutes' };
	my $before = $minutes_bytes->();

	$node->restart;
	$reader = session($node, 'dbname=other');
	poll('the roll-up', sub { $minutes_bytes->() > $before });
	is(relations($range =~ s/until => .*/until => '$until'/r, "wait_event = 'relation'"),
		'public.big', 'is read from its seconds, without the rest');
};

subtest 'the roll-up' => sub {
	my $range = range_of(sub { sql($node, $JOIN); block('LOCK big', 'TABLE big LIMIT 0', 'relation') });
	my $rows = "SELECT * FROM wait_timing_relations($range) AS r ORDER BY r::text";
	my $before = sql($reader, $rows);

	like($before, qr/public[.]big\b.*[|]relation[|]1[|]/, 'has rows to work on');

	# A restart ends the files of seconds, which go once they are rolled up.
	$node->append_conf('postgresql.conf', 'wait_timing.history_fine_retention = 0');
	$node->restart;
	$reader = session($node, 'dbname=other');
	poll_sql($reader, 'SELECT first_fine_time > ' . ($range =~ s/.*until => //r) . ' FROM wait_timing_history_info');
	is(sql($reader, $rows), $before, 'and changes none');
};

for my $method (qw(sync io_uring))
{
	subtest "io_method = $method" => sub {
		plan skip_all => 'asynchronous I/O came with PostgreSQL 18' if major($node) < 18;
		plan skip_all => 'the core hook does not see files' unless $sees_files;

		$node->stop;
		$node->append_conf('postgresql.conf', "io_method = $method\nmax_files_per_process = 1000");
		plan skip_all => "this server cannot use $method" unless $node->start(fail_ok => 1);
		$reader = session($node, 'dbname=other');
		my $range = range_of(sub { sql($node, $JOIN) });

		is(relations($range, "$IS_READ AND backend_type = 'client backend'"), $ALL_THREE, "a backend's reads are named");
		adds_up($range);
	};
}

done_testing();
