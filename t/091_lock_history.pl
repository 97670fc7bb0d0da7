# Lock trees and episodes are kept by default, and can be read when all who took part are gone.
use strict;
use warnings;

use PostgreSQL::Test::RecursiveCopy;
use PostgreSQL::Test::Utils;
use Test::More;
use WaitTiming        qw(:all);
use WaitTiming::Waits qw(create_wait_functions);
use WaitTiming::Wire;

my $node = start_node('locks', 'max_connections = 30', 'max_prepared_transactions = 2',
	'log_min_messages = debug1');

# Start a statement in a session, and return once it waits for a lock.
sub block
{
	my ($session, $sql) = @_;

	$session->start($sql);
	poll_sql($node, 'SELECT count(*) > 0 FROM pg_locks WHERE NOT granted AND pid = ' . $session->pid);
	return $session;
}

sub episode
{
	my ($pid, $columns) = @_;

	return "SELECT $columns FROM wait_timing_lock_episodes() WHERE root_pid = $pid";
}

sub configure
{
	my ($name, $value) = @_;

	sql($node, "ALTER SYSTEM SET $name = '$value'; SELECT pg_reload_conf()");
	poll_sql($node, "SELECT count(*) > 0 FROM wait_timing_marks WHERE label LIKE '$name: % -> $value'");
	return;
}

sql($node, 'CREATE DATABASE shop');
$node->safe_psql('shop', 'CREATE TABLE orders (id int, card text); CREATE TABLE other (id int)');
sql($node, 'CREATE TABLE t (id int PRIMARY KEY, v int); INSERT INTO t VALUES (1, 0); CREATE TABLE u ()');

subtest 'a pile-up behind an idle transaction' => sub {
	my $root = session($node, 'dbname=shop', 'application_name=report');
	my $pid = $root->pid;

	$root->query($_)
	  for 'BEGIN', 'SELECT count(*) FROM other', q{SELECT * FROM orders WHERE card = 'secret'}, 'SELECT 1',
	  'SELECT id FROM orders';

	my $alter = block(session($node, 'dbname=shop', 'application_name=deploy'), 'ALTER TABLE orders ADD note text');
	my @readers = map { block(session($node, 'dbname=shop'), "SELECT $_ FROM orders") } 1 .. 9;

	poll_sql($node, episode($pid, 'sessions_blocked'), 10);

	my $at = sql($node, 'SELECT now()');
	my $waited_ms = sql($node, "SELECT sum(extract(epoch FROM '$at' - waitstart)) * 1000 FROM pg_locks");
	my $columns = 'string_agg((tree, root_pid, depth, pid, blocked_by, backend_type, datname, usename, '
	  . "application_name, state, xact_start, locktype, mode, relation, query, lock_query)::text, E'\\n')";
	my $live = sql($node, "SELECT $columns FROM wait_timing_blocking()");

	$root->query('COMMIT');
	$_->finish for $alter, @readers;
	$alter->query('DROP TABLE orders');
	$_->quit for $root, $alter, @readers;

	is( sql($node, episode($pid, 'application_name, datname, state, relation, lock_query, sessions_blocked')),
		'report|shop|idle in transaction|public.orders|SELECT * FROM orders WHERE card = ?|10',
		'one query names the root, the table and the statement');
	is( sql($node, episode($pid, q{array_to_string(xact_queries, '; ')})),
		'BEGIN; SELECT count(*) FROM other; SELECT * FROM orders WHERE card = ?; SELECT ?; SELECT id FROM orders',
		'and all statements of the transaction');
	is(sql($node, 'SELECT count(*) FROM wait_timing_lock_episodes()'), 1, 'those who only queued are no roots');
	is( sql($node, episode($pid, "abs(blocked_ms - $waited_ms - 10000 * extract(epoch FROM end_time - '$at')) < 1")),
		't', 'blocked_ms agrees with pg_locks');

	is(sql($node, "SELECT $columns FROM wait_timing_blocking('$at')"), $live, 'the past tree is the live one');
	like($live, qr/"  \d+ \(deploy\) waits for AccessExclusiveLock on public.orders"/, 'with indented text');
	is( sql($node, "SELECT depth, count(*), min(query) FROM wait_timing_blocking('$at') GROUP BY 1 ORDER BY 1"),
		"0|1|SELECT id FROM orders\n1|1|ALTER TABLE orders ADD note text\n2|9|SELECT ? FROM orders",
		'and the statements of those who had no query id yet');
	is( sql($node, 'SELECT count(*) FROM wait_timing_lock_episodes() e, wait_timing_blocking(e.start_time)'),
		2, 'at the start of the episode only the first waited');
	is(sql($node, 'SELECT count(*) FROM wait_timing_blocking(now())'), 0, 'afterwards there is no tree');

	my $copy = PostgreSQL::Test::Utils::tempdir() . '/history';

	$node->stop;
	PostgreSQL::Test::RecursiveCopy::copypath($node->data_dir . '/pg_stat_tmp/wait_timing_history', $copy);
	$node->start;
	is(sql($node, "SELECT $columns FROM wait_timing_blocking('$at', '$copy')"), $live, 'a copy has the tree');
	is(sql($node, "SELECT root_pid FROM wait_timing_lock_episodes(directory => '$copy')"), $pid, 'and the episode');
	is(scalar(grep { slurp_file($_) =~ /secret/ } glob "$copy/*"), 0, 'but no constant');
};

subtest 'a deadlock, at the default settings' => sub {
	my @sessions = map { session($node) } 1, 2;
	my $pids = join ', ', map { $_->pid } @sessions;

	my $kept = '';

	# The worker has an eighth of a second to look, which a busy machine may not grant at once.
	for (my $try = 0; $try < 5 && $kept eq ''; $try++)
	{
		$sessions[0]->query('BEGIN; UPDATE t SET v = 1 WHERE id = 1');
		$sessions[1]->query('BEGIN; LOCK u');
		block($sessions[1], 'SELECT v FROM t WHERE id = 1 FOR UPDATE');
		$sessions[0]->start('TABLE u');
		like(join('', map { ($_->finish)[1] } @sessions), qr/deadlock detected/, 'it is broken');
		$_->query('ROLLBACK') for @sessions;
		$kept = sql($node, <<~"SQL");
			SELECT DISTINCT sessions_blocked, b.relation, b.lock_query, b.tree LIKE '%in a cycle'
			FROM wait_timing_lock_episodes() e, wait_timing_blocking(e.end_time) b
			WHERE e.root_pid IN ($pids) AND cardinality(b.blocked_by) = 1 ORDER BY 2
			SQL
	}
	is($kept, "1|public.t|LOCK u|t\n1|public.u|UPDATE t SET v = ? WHERE id = ?|f", 'and its cycle is kept');
	$_->quit for @sessions;
};

# The looks at the first pile-up also see the second, in the eighth of the time before it is long.
subtest 'an episode that begins during another' => sub {
	my @roots = map { session($node) } 0, 1;
	my @waiters = map { session($node) } 0, 1;
	my $wait = '(SELECT waitstart FROM pg_locks WHERE NOT granted AND pid = ' . $waiters[1]->pid . ')';

	configure($_, '3s') for 'deadlock_timeout', 'wait_timing.lock_min_duration';
	for my $i (0, 1)
	{
		my $table = qw(t u) [$i];

		$roots[$i]->query("BEGIN; LOCK $table");
		block($waiters[$i], "TABLE $table");
		poll_sql($node, episode($roots[$i]->pid, 'count(*)'), 1);
	}
	is( sql($node, episode($roots[1]->pid,
			"start_time = $wait, abs(blocked_ms - 1000 * extract(epoch FROM end_time - $wait)) < 1")),
		't|t', 'counts from the start of its wait');
	$_->quit for @roots, @waiters;
	configure('deadlock_timeout', '1s');
};

my ($holder, $waiter) = map { session($node) } 1, 2;

subtest 'short waits, and the setting' => sub {
	my $looks = sub { return scalar(() = slurp_file($node->logfile) =~ /held the lock manager/g) };
	my $earlier_looks = $looks->();

	cmp_ok($earlier_looks, '>', 0, 'the worker logs when it reads the lock manager');
	for my $setting ('1h', '-1')
	{
		configure('wait_timing.lock_min_duration', $setting);
		$holder->query('BEGIN; LOCK t');
		block($waiter, 'TABLE t');
		is(sql($node, 'SELECT count(*) FROM wait_timing_blocking()'), 2, "$setting: the live tree is there");
		is(sql($node, 'SELECT count(*) FROM wait_timing_blocking(now())'), 0, 'but none is kept');
		$holder->query('COMMIT');
		$waiter->finish;
	}
	is(sql($node, episode($holder->pid, 'count(*)')), 0, 'nor an episode');
	is($looks->(), $earlier_looks, 'and it has not read it for these');
	configure('wait_timing.lock_min_duration', '20ms');
};

subtest 'waits that end in a timeout or a cancel' => sub {
	my $pid = $holder->pid;
	my $other = session($node);

	$holder->query('BEGIN; LOCK t IN SHARE MODE');
	like($other->error(q{SET lock_timeout = '1s'; TRUNCATE t}), qr/lock timeout/, 'one times out');
	is(sql($node, episode($pid, 'sessions_blocked, lock_query')), '1|LOCK t IN SHARE MODE', 'and is kept');
	is(sql($node, 'SELECT count(*) FROM wait_timing_blocking(now())'), 0, 'its tree has ended');

	block($waiter, 'DELETE FROM t');
	poll_sql($node, episode($pid, 'sessions_blocked'), 2);
	sql($node, 'SELECT pg_cancel_backend(' . $waiter->pid . ')');
	like(($waiter->finish)[1], qr/user request/, 'another is cancelled');
	$holder->query('COMMIT');
	is(sql($node, episode($pid, 'count(*), sum(sessions_blocked)')), '1|2', 'the transaction has one episode');
	$other->quit;
};

subtest 'a transaction of more statements than are remembered' => sub {
	my $root = session($node);

	$root->query(join '; ', 'BEGIN', ('SELECT') x 70, 'TABLE u');
	block($waiter, 'TRUNCATE u');
	poll_sql($node, episode($root->pid, 'count(*)'), 1);
	is(sql($node, episode($root->pid, 'cardinality(xact_queries), xact_queries[64:], lock_query')),
		'65|{SELECT,...}|TABLE u', 'has its first 64, and still the one that took the lock');
	$root->quit;
	$waiter->finish;
};

subtest 'rows of several tables that one transaction has' => sub {
	my ($root, @waiters) = map { session($node) } 0 .. 3;

	sql($node, 'CREATE TABLE stock (id int PRIMARY KEY); INSERT INTO stock VALUES (1), (2)');
	$root->query('BEGIN; UPDATE t SET v = 1; DELETE FROM stock');
	block($waiters[0], 'SELECT FROM stock WHERE id = 1 FOR UPDATE');
	block($waiters[1], 'SELECT FROM t FOR UPDATE');
	block($waiters[2], 'INSERT INTO stock VALUES (2)');
	poll_sql($node, episode($root->pid, 'sessions_blocked'), 3);
	for my $at ('NULL', 'now()')
	{
		is( sql($node, "SELECT depth, relation, lock_query FROM wait_timing_blocking($at) ORDER BY waiting_ms DESC"),
			"0|public.stock|DELETE FROM stock\n1|public.stock|\n1|public.t|\n1||",
			"at $at, each waiter has its own table, or none");
	}
	$_->quit for $root, @waiters;
};

subtest 'statements on different tables that share a query id' => sub {
	my %ways = (
		'in a block' => [ 'BEGIN', 'SELECT id FROM %s t', 'SELECT 1' ],
		'in a subquery' => [ 'BEGIN', 'SELECT id FROM (SELECT id FROM %s) t' ],
		'in a WITH query that is not used' => [ 'BEGIN', 'WITH w AS (SELECT FROM %s) SELECT id FROM ids' ],
		'in a cursor' => [ 'BEGIN', 'DECLARE c CURSOR FOR SELECT id FROM %s t' ],
		'under EXPLAIN' => [ 'BEGIN', 'EXPLAIN SELECT id FROM %s t' ],
		'through a function that the planner calls' => [ 'BEGIN', 'SELECT id FROM %s t WHERE id = first_id()' ],
		'in a subquery that the planner removes' =>
		  [ 'BEGIN', 'SELECT id FROM ids WHERE true OR EXISTS (SELECT FROM %s)' ],
		'with a rule that notifies' => [ 'BEGIN', 'DELETE FROM %s WHERE id < id' ],
		'with a rule that runs first, after another statement' =>
		  [ 'BEGIN', 'TABLE ids\; UPDATE %s SET id = id' ],
		'alone' => ['SELECT id FROM %s t, pg_advisory_xact_lock(?)'],
		'last of a string' => ['BEGIN\; COMMIT\; SELECT -id FROM %s t, pg_advisory_xact_lock(?)'],
		'by EXECUTE' => [ 'PREPARE p AS SELECT +id FROM %s t, pg_advisory_xact_lock(?)', 'EXECUTE p' ]);

	sql($node, <<~'SQL');
		CREATE SCHEMA east; CREATE SCHEMA west;
		CREATE TABLE east.stock AS SELECT 1 AS id; CREATE TABLE west.stock AS SELECT 1 AS id; CREATE TABLE ids (id int);
		CREATE RULE tell AS ON DELETE TO east.stock DO ALSO NOTIFY changed;
		CREATE RULE tell AS ON DELETE TO west.stock DO ALSO NOTIFY changed;
		CREATE RULE note AS ON UPDATE TO east.stock WHERE old.id < 0 DO ALSO INSERT INTO ids VALUES (1);
		CREATE RULE note AS ON UPDATE TO west.stock WHERE old.id < 0 DO ALSO INSERT INTO ids VALUES (1);
		CREATE FUNCTION first_id() RETURNS int LANGUAGE plpgsql IMMUTABLE AS 'BEGIN RETURN (SELECT 1 + count(*) FROM ids); END'
		SQL
	for my $way (sort keys %ways)
	{
		my ($root, $gate, $waiter) = map { session($node) } 1 .. 3;
		my $on = sub { my ($table) = @_; map { s/%s/$table/r =~ s/[?]/7/r } @{ $ways{$way} } };
		my $wanted = $way =~ /planner|not used/ ? 'ids' : 'west.stock';
		my ($text) = map { s/.*; //r =~ s/^PREPARE p AS //r =~ s/%s/west.stock/r } grep { /%s/ } @{ $ways{$way} };
		my $shown = "regexp_replace(lock_query, '^PREPARE p AS ', '')";
		my @statements = $on->('west.stock');

		$root->query($_) for $on->('east.stock'), 'ROLLBACK', 'DEALLOCATE ALL';
		$gate->query('BEGIN; SELECT pg_advisory_xact_lock(7)');
		$root->query($_) for @statements[ 0 .. $#statements - 1 ];
		$text =~ /advisory/ ? block($root, $statements[-1]) : $root->query($statements[-1]);
		block($waiter, "BEGIN; LOCK $wanted");
		is(sql($node, "SELECT $shown FROM wait_timing_blocking() WHERE pid = " . $root->pid), $text, $way);
		if ($way =~ /^in a block|^alone/)
		{
			poll_sql($node, "SELECT count(*) > 0 FROM wait_timing_lock_episodes() e, wait_timing_blocking(at => e.end_time) b "
				  . "WHERE b.lock_query = '$text' AND b.pid = " . $root->pid);
		}
		is(sql($node, episode($root->pid, 'lock_query, xact_queries[2]')), "$text|$text", 'and in its episode')
		  if $way eq 'in a block';
		$_->quit for $gate, $root, $waiter;
	}
	sql($node, 'DROP RULE note ON east.stock; DROP RULE note ON west.stock');
};

subtest 'what pg_stat_activity shows is not taken on trust' => sub {
	my $waits = 'FROM west.stock, pg_advisory_xact_lock(7)';
	my $update = sub { "UPDATE $_[0].stock t SET id = 1" };
	my @cases = (
		[
			'a Bind of what PREPARE made in a string', qr/^(PREPARE p AS SELECT .*)?$/,
			sub { $_[0]->ask("TABLE u; PREPARE p AS SELECT 2 $waits"); $_[0]->bind_to('p')->execute->sync->flush }
		],
		[
			'a Bind that follows in a pipeline', qr/^(UPDATE west.*)?$/,
			sub {
				$_[0]->parse($_, $update->($_)) for qw(east west);
				$_[0]->sync->flush->await->bind_to('west')->execute->bind_to('east')->await_without_sync;
			}
		],
		[
			'a string that only its own session can read', qr/ESCAPE [?][.]{3}$/,
			sub {
				$_[0]->ask('SET standard_conforming_strings = off');
				$_[0]->query("SELECT $waits WHERE id = 1 OR 'a' LIKE id::text ESCAPE '\\' secret ' || id")->flush;
			}
		],
		[
			'a Bind in a block, after a Parse of another', qr/^SELECT id FROM west/,
			sub {
				my $select = sub { "SELECT id FROM $_[0].stock t, pg_advisory_xact_lock($_[1])" };

				$_[0]->parse('west', $select->('west', 7))->sync->query('BEGIN')->flush->await->await;
				$_[0]->ask($select->('east', 8));
				$_[0]->parse('east', $select->('east', 8))->bind_to('west')->execute->sync->flush;
			}
		],
		[
			'a prepared statement has its text', qr/^SELECT id [+] id FROM west/,
			sub { $_[0]->parse('s', "SELECT id + id $waits")->sync->flush->await->bind_to('s')->execute->sync->flush }
		]);

	for my $case (@cases)
	{
		my ($name, $pattern, $start) = @$case;

		if ($name =~ /only its own session/ && major($node) >= 19)
		{
			Test::More->builder->skip('19 has only standard strings');
			next;
		}

		my ($gate, $waiter) = map { session($node) } 1 .. 2;
		my $root = WaitTiming::Wire->new($node);
		my $pid = $root->pid;

		$gate->query('BEGIN; SELECT pg_advisory_xact_lock(7)');
		$start->($root);
		poll_sql($node, "SELECT wait_event = 'advisory' OR backend_xid IS NOT NULL FROM pg_stat_activity WHERE pid = $pid");
		block($waiter, 'BEGIN; LOCK west.stock');
		like(sql($node, "SELECT lock_query FROM wait_timing_blocking() WHERE pid = $pid"), $pattern, $name);
		$_->quit for $gate, $root, $waiter;
	}
};

subtest 'pg_stat_activity cuts a text in the middle of a character' => sub {
	my $size = sql($node, q{SELECT setting FROM pg_settings WHERE name = 'track_activity_query_size'});
	my $start = 'SELECT id FROM stock, pg_advisory_xact_lock(7)';

	sql($node, q{CREATE DATABASE unicode ENCODING 'UTF8' TEMPLATE template0});
	$node->safe_psql('unicode', 'CREATE TABLE stock AS SELECT 1 AS id; CREATE EXTENSION wait_timing');
	for my $kept (9 .. 11)
	{
		my ($root, $gate, $waiter) = map { session($node, 'dbname=unicode') } 1 .. 3;
		my $padding = ' ' x ($size - 1 - length($start) - $kept);

		$gate->query('BEGIN; SELECT pg_advisory_xact_lock(7)');
		block($root, $start . $padding . '表' x 5);
		block($waiter, 'BEGIN; LOCK stock');
		is( sql($gate, 'SELECT lock_query FROM wait_timing_blocking() WHERE pid = ' . $root->pid) =~ s/.*[)] //r,
			major($node) >= 18 ? '表表表...' : '表' x 5,
			"after $kept bytes of a name");
		$_->quit for $gate, $root, $waiter;
	}
};

subtest 'the worker does not queue for the lock manager' => sub {
	my ($root, $waiter, $jammer, $watcher) = map { session($node) } 1 .. 4;
	my $flag = $node->basedir . '/jammed';
	my $is_jammed = "SELECT wait_event = 'PgSleep' FROM pg_stat_get_activity(@{[ $jammer->pid ]})";
	my $marks = "SELECT wait_timing_mark('before') < wait_timing_mark('after')";

	create_wait_functions($jammer);
	$root->query('BEGIN; LOCK u');
	block($waiter, 'TABLE u');
	poll_sql($node, episode($root->pid, 'sessions_blocked'), 1);

	# Once its caches are warm, the watcher needs no lock that is not on the fast path.
	$watcher->query("$is_jammed; $marks") for 1 .. 2;
	append_to_file($flag, '');
	$jammer->start("SELECT test_hold_lock_manager('$flag')");
	poll_sql($watcher, $is_jammed);
	is($watcher->query($marks), 't', 'it goes on recording while that is jammed');
	unlink $flag or die "could not remove $flag: $!";
	$_->quit for $jammer, $root, $waiter, $watcher;
};

subtest 'a prepared transaction' => sub {
	$holder->query(q{BEGIN; UPDATE t SET v = 2 WHERE id = 1; PREPARE TRANSACTION 'p'});
	block($waiter, 'UPDATE t SET v = 3 WHERE id = 1');
	poll_sql($node, episode(0, 'backend_type, datname, relation, lock_query'),
		'prepared transaction|postgres|public.t|');
	is( sql($node, 'SELECT tree FROM wait_timing_blocking() WHERE depth = 0'),
		sql($node, q{SELECT format('prepared transaction %s holds a row of public.t', transaction) FROM pg_prepared_xacts}),
		'is named by its id');
	sql($node, q{COMMIT PREPARED 'p'});
	$waiter->finish;
};

subtest 'a relation has the name that it had then' => sub {
	sql($node, 'CREATE SCHEMA s; CREATE TABLE s.a (); TABLE s.a');
	for my $case ([ 's.a', 'ALTER TABLE s.a RENAME TO "B"' ], [ 's."B"', 'ALTER SCHEMA s RENAME TO z' ],
		[ 'z."B"', 'DROP TABLE z."B"' ])
	{
		my ($name, $change) = @$case;

		$holder->query("BEGIN; LOCK $name; $change");
		block($waiter, "TABLE $name");
		poll_sql($node, episode($holder->pid, 'count(*)') . " AND relation = '$name'", 1);
		$holder->query('COMMIT');
		$waiter->finish;
	}
	is( sql($node, episode($holder->pid, q{string_agg(relation, ' ')})), 'public.t s.a s."B" z."B"',
		'through renaming and dropping');
};

# A session takes changes to the catalogs in only when it begins a transaction or takes a lock.
subtest 'a session that has yet to learn of a renaming' => sub {
	my ($root, $stale, $reader) = map { session($node) } 1 .. 3;

	sql($node, 'CREATE TABLE swapped (); CREATE TABLE spare ()');
	$stale->query($_) for 'TABLE swapped', 'BEGIN';
	sql($node, 'BEGIN; ALTER TABLE swapped RENAME TO retired; ALTER TABLE spare RENAME TO swapped; COMMIT');
	$root->query('BEGIN; LOCK retired');
	$stale->start('LOCK swapped NOWAIT');
	$stale->finish;
	block($reader, 'TABLE retired');
	is(sql($node, 'SELECT DISTINCT relation FROM wait_timing_blocking()'), 'public.retired', 'does not bring the old name back');
	$root->query('COMMIT');
	$reader->finish;
	$_->quit for $root, $stale, $reader;
};

subtest 'a transaction with very many locks that are not on relations' => sub {
	for my $case ([ 100, 'LOCK u' ], [ 600, '' ])
	{
		my ($locks, $expected) = @$case;
		my ($root, $reader) = map { session($node) } 1 .. 2;
		my $lock_query = 'SELECT lock_query FROM wait_timing_blocking() WHERE depth = 0';

		$root->query($_) for 'BEGIN', "SELECT count(pg_advisory_xact_lock(i)) FROM generate_series(1, $locks) i", 'LOCK u';
		block($reader, 'TABLE u');
		poll_sql($node, "SELECT query FROM wait_timing_blocking() WHERE depth = 0", 'LOCK u');
		is(sql($node, $lock_query), $expected, "with $locks, a command's locks are " . ($expected ? '' : 'not ') . 'searched for');
		$root->query('COMMIT');
		$reader->finish;
		$_->quit for $root, $reader;
	}
};

subtest 'a table that only a command has named' => sub {
	my @commands = ('CLUSTER %s USING %1$s_pkey', major($node) >= 19 ? 'REPACK %s' : ());

	for my $i (keys @commands)
	{
		my ($root, $table) = (session($node), "rewritten$i");
		my $command = sprintf $commands[$i], $table;

		# Without capture, no session tells the worker its name.
		sql($node, "SET wait_timing.capture = off; CREATE TABLE $table (id int PRIMARY KEY)");
		$root->query("SET wait_timing.capture = off; BEGIN; LOCK $table IN ACCESS SHARE MODE");
		block($waiter, $command);
		poll_sql($node, episode($root->pid, 'count(*)'), 1);
		$root->quit;
		$waiter->finish;

		# Or the reader would find the name in its own catalog.
		sql($node, "SET wait_timing.capture = off; DROP TABLE $table");
		is(sql($node, episode($root->pid, 'relation')), "public.$table", $command);
	}
};

subtest 'the startup process of a standby' => sub {
	my $primary = start_node('primary', { allows_streaming => 1 });
	my $standby = PostgreSQL::Test::Cluster->new('standby');

	sql($primary, 'CREATE TABLE t ()');
	$primary->backup('base');
	$standby->init_from_backup($primary, 'base', has_streaming => 1);
	$standby->append_conf('postgresql.conf', "max_standby_streaming_delay = -1\nwait_timing.lock_min_duration = 20");
	$standby->start;

	my ($reader, $locker) = (session($standby), session($primary));

	$reader->query('BEGIN; TABLE t');
	$locker->query('BEGIN; LOCK t; SELECT pg_switch_wal()');
	poll_sql($standby, episode($reader->pid, 'relation, lock_query, sessions_blocked'), 'public.t|TABLE t|1');
	is( sql($standby, 'SELECT backend_type, mode, blocked_by FROM wait_timing_blocking() WHERE depth = 1'),
		'startup|AccessExclusiveLock|{' . $reader->pid . '}', 'waits for a reader');

	$reader->query('COMMIT');
	$reader->start('TABLE t');
	poll_sql($standby, q{SELECT relation FROM wait_timing_lock_episodes() WHERE backend_type = 'startup'}, 'public.t');
	pass('and is then the root');
	$locker->query('COMMIT');
	$_->quit for $reader, $locker;
	$_->stop for $standby, $primary;
};

subtest 'an advisory lock that outlasts its transactions' => sub {
	my $root = session($node);
	my $await_look = sub {
		my $now = sql($node, 'SELECT now()');

		poll_sql($node, episode($root->pid, "max(end_time) > '$now'"));
	};

	# The episode is to begin in a transaction that is younger than the wait.
	configure('wait_timing.lock_min_duration', '59s');
	$root->query('SELECT pg_advisory_lock(8)');
	block($waiter, 'SELECT pg_advisory_xact_lock(8)');
	poll_sql($node, 'SELECT count(waitstart) FROM pg_locks', 1);

	my $since = sql($node, 'SELECT max(waitstart) FROM pg_locks');

	$root->query('BEGIN');
	configure('wait_timing.lock_min_duration', '20ms');
	$await_look->();
	for my $step ('COMMIT AND CHAIN', 'COMMIT', 'BEGIN')
	{
		$root->query($step);
		$await_look->();
	}
	$root->query('COMMIT; SELECT pg_advisory_unlock(8)');
	$waiter->finish;
	is( sql(
			$node,
			episode(
				$root->pid,
				"start_time = '$since', sessions_blocked, abs(blocked_ms - 1000 * extract(epoch FROM end_time - '$since')) < 1"
			)),
		't|1|t',
		'is one episode, with the whole wait');

	for (1 .. 2)
	{
		$root->query('BEGIN; SELECT pg_advisory_xact_lock(8)');
		block($waiter, 'SELECT pg_advisory_xact_lock(8)');
		$await_look->();
		$root->query('COMMIT');
		$waiter->finish;
	}
	is(sql($node, episode($root->pid, 'count(*)')), 3, 'one that is taken again is another');
	$root->quit;
};

subtest 'a crash' => sub {
	$holder->query('BEGIN; SELECT pg_advisory_xact_lock(7)');
	block($waiter, 'SELECT pg_advisory_lock(7)');
	poll_sql($node, q{SELECT count(*) FROM wait_timing_blocking(now()) WHERE locktype = 'advisory'}, 2);

	my $at = sql($node, 'SELECT now()');

	sql($node, q{SELECT wait_timing_mark('written')});
	$node->stop('immediate');
	$node->start;
	is(sql($node, "SELECT count(*), count(lock_query) FROM wait_timing_blocking('$at')"), '2|0', 'keeps the tree');
	is(sql($node, episode($holder->pid, 'count(*)') . ' AND relation IS NULL'), 1, 'and the episode');
	is(sql($node, 'SELECT count(*) FROM wait_timing_blocking(now())'), 0, 'and ends them');
	$_->quit for $holder, $waiter;
};

for my $at ('2001-01-01', 'infinity', '-infinity', '294276-12-31 23:59:59+00')
{
	like(($node->psql('postgres', "SELECT wait_timing_blocking('$at')"))[2], qr/there is no history of/, "no history at $at");
}

$node->stop;
done_testing();
