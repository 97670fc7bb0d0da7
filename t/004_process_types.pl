# Every type of process has its waits recorded, on a primary and on a hot standby.
use strict;
use warnings;

use Test::More;
use WaitTiming        qw(:all);
use WaitTiming::Waits qw(:all);

my $primary = start_node(
	'primary', { allows_streaming => 1, has_archiving => 1 },
	'autovacuum = on', 'autovacuum_naptime = 1s');

create_wait_functions($primary);
$primary->backup('base');

my $standby = PostgreSQL::Test::Cluster->new('standby');

$standby->init_from_backup($primary, 'base', has_streaming => 1);
$standby->start;

# The table is larger than shared_buffers, and slow to vacuum.
sql($primary, <<~'SQL');
	CREATE TABLE t WITH (fillfactor = 10, autovacuum_vacuum_cost_limit = 50)
		AS SELECT generate_series(1, 10000) AS n;
	SELECT count(*) FROM t;
	SELECT pg_switch_wal();
	CHECKPOINT;
	SQL
$primary->wait_for_catchup($standby);

sub has_waited
{
	my ($node, $backend_type, $event) = @_;

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return eventually_is($node, <<~"SQL", '1|1', $node->name . ": $backend_type in $event");
		SELECT count(*) FILTER (WHERE wait_event ILIKE '$event' AND calls > 0 AND total_ms > 0),
			   count(*) FILTER (WHERE wait_event = 'Running' AND total_ms > 0)
		FROM wait_timing_events WHERE backend_type = '$backend_type'
		SQL
}

has_waited($primary, @$_)
  for (
	[ 'archiver',            'ArchiveCommand' ],
	[ 'autovacuum launcher', 'AutovacuumMain' ],
	[ 'autovacuum worker',   'VacuumDelay' ],
	[ 'background writer',   'BgwriterMain' ],
	[ 'checkpointer',        'DataFileSync' ],
	[ 'client backend',      'DataFileExtend' ],
	[ 'startup',             'ControlFileSyncUpdate' ],
	[ 'walsender',           'BasebackupRead' ],
	[ 'walsender',           'WalSenderMain' ],
	[ 'walwriter',           'WalWriterMain' ],
	major($primary) >= 18 ? [ 'io worker', 'DataFileRead' ] : ());
has_waited($standby, @$_)
  for ([ 'startup', 'WalRead' ], [ 'walreceiver', 'WalReceiverMain' ], [ 'walreceiver', 'WalSync' ]);

eventually_is($_, <<~'SQL', '', $_->name . ' has the processes of pg_stat_activity, and no others')
	SELECT * FROM (SELECT pid, backend_type FROM pg_stat_activity) AS theirs
		FULL JOIN (SELECT pid, backend_type FROM wait_timing_activity) AS ours USING (pid)
	WHERE theirs.backend_type IS DISTINCT FROM ours.backend_type
		AND coalesce(ours.backend_type, '') NOT LIKE 'wait_timing%'
	SQL
  for $primary, $standby;

subtest 'parallel workers' => sub {
	my $leader = session($primary);
	my $in_worker = major($primary) >= 16 ? 'debug_parallel_query' : 'force_parallel_mode';

	$leader->start("SET $in_worker = on; SELECT test_sleep(1), test_sleep(1), pg_sleep(1000)");
	eventually_is($primary, <<~"SQL", 'parallel worker|2|' . $leader->pid, 'name their leader');
		SELECT backend_type, calls, leader_pid FROM wait_timing_backends WHERE wait_event = '$TEST_EVENT'
		SQL
	sql($primary, 'SELECT pg_cancel_backend(' . $leader->pid . ')');
	$leader->finish;
	$leader->quit;
	is(sql($primary, "SELECT count(*) FROM wait_timing_backends WHERE wait_event = '$TEST_EVENT'"),
		0, 'have exited');
	is(sql($primary, "SELECT calls FROM wait_timing_top WHERE wait_event = '$TEST_EVENT'"),
		2, 'and still count as foreground');
};

subtest 'capture off for the whole cluster' => sub {
	my $capturing = q{SELECT count(*) FROM wait_timing_activity
		WHERE capture = 'stats' AND backend_type IN ('checkpointer', 'walwriter', 'client backend')};
	my $checkpoint = 'SELECT wait_timing_reset(); CHECKPOINT';

	sql($primary, 'ALTER SYSTEM SET wait_timing.capture = off; SELECT pg_reload_conf()');
	eventually_is($primary, $capturing, 0, 'reaches every process');
	sql($primary, $checkpoint);
	is(total_calls($primary, 'ControlFileSyncUpdate'), 0, 'a checkpoint is not recorded');

	sql($primary, 'ALTER SYSTEM RESET wait_timing.capture; SELECT pg_reload_conf()');
	eventually_is($primary, $capturing, 3, 'and so does turning it on');
	sql($primary, $checkpoint);
	is(total_calls($primary, 'ControlFileSyncUpdate'), 1, 'a checkpoint is recorded');
};

subtest 'a hot standby' => sub {
	my $reader = session($standby);
	my $startup = sql($reader, q{SELECT pid FROM pg_stat_activity WHERE backend_type = 'startup'});

	sql($reader, 'SELECT test_sleep(1)');
	is(total_calls($reader, $TEST_EVENT), 1, 'has figures of its own');
	sql($reader, 'SELECT wait_timing_reset()');
	is(total_calls($reader, $TEST_EVENT), 0, 'can be reset');

	is($reader->error("SELECT wait_timing_reset($startup)"), '', 'and so can its startup process');
	sql($primary, 'INSERT INTO t VALUES (1)');
	eventually_is($reader, <<~"SQL", 't', 'which goes on recording');
		SELECT calls > 0 FROM wait_timing_backends WHERE pid = $startup AND wait_event = 'RecoveryWalStream'
		SQL

	sql($reader, 'SELECT test_sleep(1)');
	$standby->promote;
	sql($reader, 'SELECT test_sleep(1); INSERT INTO t VALUES (2)');
	is(calls($reader, $reader->pid, $TEST_EVENT), 2, 'a session keeps its figures through promotion');
	has_waited($standby, 'startup', 'TimelineHistorySync');
	has_waited($standby, 'walwriter', 'WalWriterMain');
	$reader->quit;
};

$_->stop for $standby, $primary;
done_testing();
