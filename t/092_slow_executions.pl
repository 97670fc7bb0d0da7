# wait_timing_slow_executions(): which executions are kept, and that each has its own waits.
#
# Only the sessions under test keep any, and all but the last test stay within a minute's sixty.
use strict;
use warnings;

use JSON::PP qw(decode_json);
use PostgreSQL::Test::Utils;
use Test::More;
use WaitTiming          qw(:all);
use WaitTiming::History qw(:all);
use WaitTiming::Waits   qw(is_between now_ms);
use WaitTiming::Wire;

my $node = start_node('main', 'fsync = off', 'wait_timing.slow_min_duration = -1',
	'log_statement = none', 'max_prepared_transactions = 1');
my $admin = session($node);
my $holder = session($node);

create_sleep_once($admin);
sql($admin, <<~'SQL');
	CREATE ROLE clerk LOGIN;
	CREATE TABLE orders (id int PRIMARY KEY, n int UNIQUE DEFERRABLE INITIALLY DEFERRED);
	INSERT INTO orders SELECT i, i FROM generate_series(1, 10) i;
	CREATE TABLE wide WITH (parallel_workers = 2) AS SELECT repeat('x', 1000) FROM generate_series(1, 30);
	SQL

sub keeping_from
{
	my ($duration, @options) = @_;

	return session($node, "options='-cwait_timing.slow_min_duration=$duration'", @options);
}

sub executions
{
	my ($arguments) = @_;

	return map { decode_json($_) } split /\n/,
	  sql($admin, "SELECT to_jsonb(e) FROM wait_timing_slow_executions($arguments) e");
}

# The executions that an action adds, of the statements that match.
sub kept_of
{
	my ($pattern, $action) = @_;

	return grep { ($_->{query} // '') =~ $pattern } executions(between_marks($admin, $action));
}

sub sleeps
{
	my (@executions) = @_;

	return join ' ', map { $_->{waits}{'Timeout:PgSleep'}{calls} // 0 } @executions;
}

sub total_ms
{
	my ($execution) = @_;
	my $sum = 0;

	$sum += $_->{total_ms} // 0 for values %{ $execution->{waits} };
	return $sum;
}

# Leave a statement blocked for so long.
sub block
{
	my ($session, $statement, $event, $seconds) = @_;

	$session->start($statement);
	wait_until_blocked($admin, $session->pid, $event);
	sql($admin, "SELECT pg_sleep($seconds)");
	return;
}

my $client = keeping_from('20ms', 'application_name=till');

is(sql($admin, "SELECT boot_val, unit, context FROM pg_settings WHERE name = 'wait_timing.slow_min_duration'"),
	'1000|ms|superuser', 'the setting');

subtest 'an execution has its own waits, and none of earlier ones' => sub {
	my $statement = 'SELECT count(sleep_once(%s)) FROM generate_series(1, %d)';
	my ($before, $began_ms, $ended_ms);
	my $range = between_marks($admin, sub {
		sql($client, sprintf "$statement;\n" x 2, 1e-5, 7, 1e-5, 5);
		$before = sql($admin, 'SELECT now()');
		$began_ms = now_ms();
		sql($client, sprintf $statement, 0.01, 3);
		$ended_ms = now_ms();
	});
	my $slow = (executions($range))[-1];

	is(sleeps($slow), 3, 'calls');
	is_between($slow->{waits}{'Timeout:PgSleep'}{total_ms}, 30, $slow->{duration_ms}, 'their time');
	is_between($slow->{duration_ms}, 30, $ended_ms - $began_ms, 'duration');
	is_between(total_ms($slow), $slow->{duration_ms} - 0.01, $slow->{duration_ms} + 0.01, 'Running is the rest');
	is_deeply(
		[ @$slow{qw(pid backend_type datname application_name query sqlstate relation blocker_pid)} ],
		[ $client->pid, 'client backend', 'postgres', 'till', 'SELECT count(sleep_once(?)) FROM generate_series(?, ?)', (undef) x 3 ],
		'who and what');
	is(sql($admin, "SELECT '$slow->{start_time}'::timestamptz BETWEEN '$before' AND now() - interval '30 ms'"), 't', 'start');
	is(sql($admin, "SELECT sum(calls) FROM wait_timing_statements WHERE queryid = $slow->{queryid} AND wait_event = 'PgSleep'"),
		15, 'its id is that of the statistics');

	for my $filter ("event => 'pgsleep'", "event => 'Timeout'", "event => 'Running'", "queryid => $slow->{queryid}",
		"application_name => 'till'", "state => 'active'", "directory => 'pg_stat_tmp/wait_timing_history'")
	{
		is((executions("$range, $filter"))[-1]{start_time}, $slow->{start_time}, "found by $filter");
	}
	is(scalar executions("$range, $_"), 0, "not by $_")
	  for "event => 'Lock'", 'queryid => 1', "usename => 'clerk'", "client_addr => '10.0.0.0/8'",
	  "state => 'idle in transaction'", "backend_type => 'checkpointer'";
	is($admin->error("SELECT FROM wait_timing_slow_executions($range)"), '', 'no notice if all were kept');
	like($admin->error("SELECT wait_timing_slow_executions(event => 'PgSlep')"), qr/42704.*PgSleep/s, 'a misspelling');
	like($admin->error("SELECT wait_timing_slow_executions(until => '2001-01-01')"), qr/55000/, 'no history');
	like(session($node, 'user=clerk')->error('SELECT wait_timing_slow_executions()'), qr/42501/, 'privileges');
};

subtest 'nor of earlier ones in its block, between which the client pauses' => sub {
	my $session = keeping_from('50ms');
	my @kept = kept_of(qr/sleep_once/, sub {
		for my $statement ('BEGIN', ('SELECT sleep_once(1e-5)') x 4, 'SELECT sleep_once(0.06), 1', 'COMMIT')
		{
			sql($session, $statement);
			wait_until_blocked($admin, $session->pid, 'ClientRead');
		}
	});
	is(sleeps($kept[-1]), 1, 'calls');
	$session->quit;
};

subtest 'failures' => sub {
	my $wire = WaitTiming::Wire->new($node, 'wait_timing.slow_min_duration' => 20);
	my $handled = 'DO $$ BEGIN PERFORM sleep_once(0.02); PERFORM 1 / 0; EXCEPTION WHEN others THEN '
	  . 'BEGIN PERFORM int4(version()); EXCEPTION WHEN others THEN END; %s END $$';
	my @kept = kept_of(qr/sleep_once|^DO/, sub {
		$client->error('SELECT sleep_once(0.02), 1 / (random() * 0)::int');
		$client->error(sprintf $handled, '');
		$client->error(sprintf $handled, 'RAISE;');
		$wire->run('UPDATE orders SET n = 1 WHERE id = 2 RETURNING sleep_once(0.02)')->sync->flush->await_sqlstate;

		for my $signal (qw(cancel terminate))
		{
			$wire->query('SELECT sleep_once(1000)')->flush;
			wait_until_blocked($admin, $wire->pid, 'PgSleep');
			sql($admin, "SELECT pg_sleep(0.02), pg_${signal}_backend(" . $wire->pid . ')');
			$wire->await_sqlstate if $signal eq 'cancel';
		}
		poll_sql($admin, 'SELECT count(*) = 0 FROM wait_timing_backends WHERE pid = ' . $wire->pid);
	});

	is(join(' ', map { $_->{sqlstate} // 'none' } @kept), '22012 none 22012 23505 57014 57P01',
		'an error, a caught one, one thrown again, one at the commit, a cancel and a termination');
	is(sleeps(@kept), '1 1 1 1 1 1', 'each with its wait');
};

subtest 'the longest lock wait' => sub {
	my $other = session($node);
	my ($kept) = kept_of(qr/^DO/, sub {
		sql($holder, 'BEGIN; SAVEPOINT s; UPDATE orders SET n = n WHERE id = 1');
		sql($other, 'SELECT pg_advisory_lock(1), pg_advisory_lock(2)');
		my $began_ms = now_ms();
		block($client, 'DO $$ BEGIN PERFORM pg_advisory_xact_lock(1); UPDATE orders SET n = n WHERE id = 1; '
			  . 'PERFORM pg_advisory_xact_lock(2); END $$', 'advisory', 0);
		sql($other, 'SELECT pg_advisory_unlock(1)');
		wait_until_blocked($admin, $client->pid, 'transactionid');
		sql($admin, 'SELECT pg_sleep(' . (0.3 + (now_ms() - $began_ms) / 1000) . ')');
		sql($holder, 'COMMIT');
		wait_until_blocked($admin, $client->pid, 'advisory');
		sql($other, 'SELECT pg_advisory_unlock(2)');
		$client->finish;
	});
	is_deeply([ @$kept{qw(top_wait relation blocker_pid)}, $kept->{waits}{'Lock:advisory'}{calls} ],
		[ 'Lock:transactionid', 'public.orders', $holder->pid, 2 ], 'for a row, between two shorter ones');

	my $blocked = sub {
		my ($statement, $event, @holders) = @_;
		my ($execution) = kept_of(qr/orders/, sub {
			sql($_->[0], "BEGIN; $_->[1]") for @holders;
			block($client, $statement, $event, 0.02);
			sql($admin, 'SELECT pg_cancel_backend(' . $client->pid . ')');
			$client->finish;
			sql($_->[0], 'ROLLBACK') for @holders;
		});
		return [ @$execution{qw(query relation blocker_pid)} ];
	};
	my $read = 'SELECT FROM orders';

	is_deeply($blocked->("$read WHERE id = 7", 'relation', [ $holder, 'LOCK orders' ]),
		[ "$read WHERE id = ?", 'public.orders', $holder->pid ], 'for a table, before the statement has an id');
	is_deeply($blocked->('TRUNCATE orders', 'relation', [ $holder, $read ], [ $other, $read ]),
		[ 'TRUNCATE orders', 'public.orders', undef ], 'several holders are no one blocker');
	is_deeply($blocked->('INSERT INTO orders VALUES (11)', 'transactionid', [ $holder, 'INSERT INTO orders VALUES (11)' ]),
		[ 'INSERT INTO orders VALUES (?)', undef, $holder->pid ], 'a wait for a key names no table');

	sql($holder, "BEGIN; LOCK orders; PREPARE TRANSACTION 'p'");
	is_deeply($blocked->($read, 'relation'), [ $read, 'public.orders', undef ], 'a prepared transaction has no pid');
	sql($holder, "ROLLBACK PREPARED 'p'");

	my $range = between_marks($admin, sub {
		sql($holder, 'CREATE TABLE draft AS SELECT 1 AS n');
		sql($holder, 'BEGIN; DELETE FROM draft');
		block($client, 'DELETE FROM draft', 'transactionid', 0.02);
		sql($holder, 'COMMIT; ALTER TABLE draft RENAME TO final; DROP TABLE final');
		$client->finish;
	});
	sql($admin, 'CREATE DATABASE elsewhere');
	is( $node->safe_psql('elsewhere', "CREATE EXTENSION IF NOT EXISTS wait_timing; "
			  . "SELECT relation FROM wait_timing_slow_executions($range, event => 'transactionid')"),
		'public.draft', 'a table has the name that it had then, in any database');
};

subtest "a deadlock's victim is kept however short it is" => sub {
	my $victim = keeping_from('1h');
	my @kept = kept_of(qr/./, sub {
		sql($victim, 'SET deadlock_timeout = 1; BEGIN; UPDATE orders SET n = n WHERE id = 1');
		block($holder, "BEGIN; SET LOCAL deadlock_timeout = '1h'; UPDATE orders SET n = n WHERE id = 2; "
			  . 'UPDATE orders SET n = n WHERE id = 1; COMMIT', 'transactionid', 0);
		$victim->error('UPDATE orders SET n = n WHERE id = 2');
		$holder->finish;
	});

	is_deeply([ map { @$_{qw(pid sqlstate relation blocker_pid)} } grep { $_->{sqlstate} } @kept ],
		[ $victim->pid, '40P01', 'public.orders', $holder->pid ], 'with the other party');
};

subtest 'parallel workers' => sub {
	my $statement = 'SELECT count(sleep_once(%s)) FROM wide';

	sql($client, 'SET parallel_setup_cost = 0; SET parallel_leader_participation = off; '
		  . "SET wait_timing.slow_min_duration = '1h'");
	my @kept = kept_of(qr/wide|pg_class/, sub {
		sql($client, sprintf $statement, 1e-5);
		sql($client, 'SET wait_timing.slow_min_duration = 20');
		sql($client, sprintf $statement, 0.002);
		sql($client, 'SELECT sleep_once(0.02) FROM pg_class LIMIT 1');
	});
	is(sleeps(@kept), '30 1', "their waits are their own execution's, and no other's");
	cmp_ok(total_ms($kept[0]), '>=', $kept[0]{duration_ms} + 60, 'and come on top of its duration');
	sql($client, 'RESET ALL');

	# Before 16, the next session takes the slot that was left last.
	my $leaver = WaitTiming::Wire->new($node, parallel_setup_cost => 0, parallel_leader_participation => 'off');

	$leaver->ask(sprintf $statement, 1e-5);
	$leaver->quit;
	@kept = kept_of(qr/sleep_once/, sub {
		my $next = WaitTiming::Wire->new($node, 'wait_timing.slow_min_duration' => 20);

		$next->ask('SELECT count(sleep_once(0.02))');
		$next->quit;
	});
	is(sleeps(@kept), 1, "nor the next session's");
};

subtest 'figures that move in the middle of an execution' => sub {
	my @kept = kept_of(qr/set_config/, sub {
		sql($client, "SELECT count(sleep_once(2e-5 * length(set_config('application_name', 'r' || i, true)))) "
			  . 'FROM generate_series(1, 700) i');
		sql($client, "SELECT set_config('application_name', 'report', true), sleep_once(0.3)");
	});
	is(sleeps(@kept), '700 1', 'hand-overs and changes of application_name');
	is($kept[1]{application_name}, 'report', 'the name is the one that it had for longest');

	my ($kept) = kept_of(qr/advisory/, sub {
		sql($holder, 'SELECT pg_advisory_lock(1)');
		block($client, 'SELECT sleep_once(0.001), pg_advisory_xact_lock(1), sleep_once(0.001)', 'advisory', 0.03);
		sql($admin, 'SELECT wait_timing_reset(), pg_sleep(0.03), wait_timing_reset(' . $client->pid . '), pg_sleep(0.03)');
		sql($holder, 'SELECT pg_advisory_unlock(1)');
		$client->finish;
	});
	is_deeply([ sleeps($kept), $kept->{waits}{'Lock:advisory'}{calls}, $kept->{blocker_pid} ], [ 2, 1, $holder->pid ], 'resets');
	is_between($kept->{waits}{'Lock:advisory'}{total_ms}, 90, $kept->{duration_ms}, 'which leave a wait whole');

	sql($admin, "CREATE FUNCTION uncaptured() RETURNS void SET wait_timing.capture = off LANGUAGE sql AS 'SELECT'");
	@kept = kept_of(qr/sleep_once/, sub {
		sql($client, 'SELECT sleep_once(0.02), uncaptured(), sleep_once(0.02), sleep_once(0.001)');
		sql($client, 'SELECT sleep_once(0.02)');
	});
	is(join('; ', map { $_->{query} } @kept), 'SELECT sleep_once(?)', 'one in which capture goes off is not kept');
};

subtest 'a portal that is read in parts is one execution' => sub {
	my $wire = WaitTiming::Wire->new($node, 'wait_timing.slow_min_duration' => 20);

	for my $case ([ 'to its end', 0, 9 ], [ 'in part', 2, 8 ])
	{
		my ($name, $last_rows, $rows) = @$case;
		my @kept = kept_of(qr/sleep_once/, sub {
			$wire->query('BEGIN')->parse('', 'SELECT sleep_once(0.003) FROM generate_series(1, 9)')->bind_to('', 'rows');
			$wire->flush->await;
			$wire->execute(3, 'rows')->sync->flush->await;
			$wire->query('DO $$ BEGIN PERFORM sleep_once(0.001); END $$')->flush->await;
			$wire->execute(3, 'rows')->sync->flush->await;
			$wire->query('SELECT')->flush->await;
			$wire->execute($last_rows, 'rows')->sync->query('COMMIT')->flush->await->await;
		});
		is(sleeps(grep { $_->{query} !~ /^DO/ } @kept), $rows, "read $name, with other statements between");
	}

	my @partly_seen = kept_of(qr/^/, sub {
		$wire->query('BEGIN; SET wait_timing.capture = off')->flush->await;
		$wire->parse('', 'SELECT sleep_once(0.03) FROM generate_series(1, 2)')->bind_to('', 'rows');
		$wire->execute(1, 'rows')->sync->flush->await;
		$wire->query($_)->flush->await for 'RESET wait_timing.capture', ('SELECT 1') x 4;
		$wire->execute(0, 'rows')->sync->query('COMMIT')->flush->await->await;
	});
	is(sleeps(grep { $_->{waits}{'Timeout:PgSleep'} } @partly_seen), '', 'it is not kept if capture was off for a part');

	my ($began_ms, $ended_ms);
	my @kept = kept_of(qr/sleep_once/, sub {
		$began_ms = now_ms();
		$wire->parse('', 'SELECT sleep_once(0.01) FROM generate_series(1, 3)')->bind_to('')->execute(1)->await_without_sync;
		wait_until_blocked($admin, $wire->pid, 'ClientRead');
		sql($admin, 'SELECT pg_sleep(0.1)');
		$wire->execute->sync->flush->await;
		$ended_ms = now_ms();
	});
	is(sleeps(@kept), 3, 'with a pause');
	is_between($kept[0]{duration_ms}, 30, $ended_ms - $began_ms - 100, 'which is not in its duration');
};

$_->quit for $client, $holder, $admin;
$node->restart;
($admin, $holder) = map { session($node) } 1, 2;

subtest 'a few slow ones among 100,000 fast' => sub {
	my $wire = WaitTiming::Wire->new($node, 'wait_timing.slow_min_duration' => '1min');

	$wire->parse('lock', 'SELECT FROM orders WHERE id = $1 FOR KEY SHARE')->query('BEGIN')->flush->await;
	my @kept = kept_of(qr/./, sub {
		for my $round (1 .. 100)
		{
			$wire->bind_to('lock', '', 1)->execute for 1 .. 1000;
			$wire->sync->flush->await;
			next if $round % 20 != 0;

			sql($holder, 'BEGIN; SELECT FROM orders WHERE id = ' . (1 + $round / 20) . ' FOR UPDATE');
			$wire->bind_to('lock', '', 1 + $round / 20)->execute->sync->flush;
			wait_until_blocked($admin, $wire->pid, 'transactionid');
			sql($holder, 'SELECT pg_sleep(0.05); COMMIT');
			$wire->await;
		}
		$wire->query('SELECT sleep_once(0.015)')->flush->await for 1 .. 10;
	});
	my @blocked = grep { $_->{waits}{'Lock:transactionid'} } @kept;

	is_deeply([ map { [ @$_{qw(relation blocker_pid)} ] } @blocked ], [ ([ 'public.orders', $holder->pid ]) x 5 ],
		'those that waited 50 ms for a row are kept, with their blocker');
	is(scalar(grep { $_->{duration_ms} < 10 } @kept), 0, 'none under 10 ms');
	is(scalar(grep { $_->{query} =~ /sleep_once/ && $_->{duration_ms} < 150 } @kept), 0,
		'nor any that took what its statement usually takes');
};

$_->quit for $holder, $admin;
$node->restart;
$admin = session($node);

subtest 'when everything is slow, the slowest are kept and the rest counted' => sub {
	my $wire = WaitTiming::Wire->new($node, 'wait_timing.slow_min_duration' => 0);
	my $dropped = 'SELECT slow_dropped FROM wait_timing_history_info';
	my $before = sql($admin, $dropped);
	my $range = between_marks($admin, sub {
		for (1 .. 4)
		{
			$wire->query('SELECT') for 1 .. 499;
			$wire->query('SELECT sleep_once(0.1)')->flush;
			$wire->await for 1 .. 500;

			# A reader has the minute's places written, which must not close them to slower ones.
			executions('');
		}
	});
	my @kept = executions($range);
	my $minutes = sql($admin, 'SELECT count(DISTINCT date_trunc(\'minute\', start_time)) '
		  . "FROM wait_timing_history_system($range, step => '1 min')");

	is_between(scalar @kept, 60, 60 * $minutes, 'sixty a minute');
	is(@kept + sql($admin, $dropped) - $before, 2000, 'and all others counted');

	my ($told) = $admin->error("SELECT FROM wait_timing_slow_executions($range)") =~ /NOTICE: .* not kept.*: (\d+)/;

	is_between($told, 2000 - @kept, sql($admin, $dropped), 'and the reader is told');
	is(sleeps(grep { $_->{query} =~ /sleep_once/ } @kept), '1 1 1 1', 'the slowest are among them');
};

done_testing();
