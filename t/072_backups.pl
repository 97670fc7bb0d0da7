# A base backup, replicas, a failover and pg_rewind, with every process traced throughout.
use strict;
use warnings;

use File::Copy qw(copy);
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;
use WaitTiming          qw(:all);
use WaitTiming::Surface qw(:all);
use WaitTiming::Trace   qw(:all);

my $primary = start_trace_node(
	'primary', { allows_streaming => 'logical', extra => ['--data-checksums'] },
	'wait_timing.capture = trace', 'wait_timing.trace_memory = 16MB', 'wal_keep_size = 64MB',
	'max_standby_streaming_delay = 0', 'fsync = off');
my $standby = PostgreSQL::Test::Cluster->new('standby');
my $epoch = "SELECT wait_timing_snapshot() ->> 'epoch'";

# The waits of make_waits() in the totals and in the trace.
sub made
{
	my ($node) = @_;

	return sql($node, "SELECT coalesce(sum(calls), 0) FROM wait_timing_events WHERE wait_event = 'BtreePage'")
	  . ' and ' . count_made($node);
}

sub is_traced
{
	my ($node, $condition) = @_;

	return sql($node, "SELECT count(*) > 0 FROM wait_timing_trace() WHERE kind = 'wait' AND $condition");
}

sql($primary, 'CREATE TABLE items (n int); SELECT make_waits(5)');
poll_sql($primary, 'SELECT count(*) > 0 FROM wait_timing_trace_files WHERE records > 0');

subtest 'a base backup' => sub {
	my $backup = $primary->backup_dir . '/backup';

	$primary->backup('backup');
	command_ok([ 'pg_verifybackup', '--no-parse-wal', $backup ], 'verifies');
	is(join(' ', glob "$backup/pg_stat_tmp/*"), '', 'holds no trace');
	is(is_traced($primary, "backend_type = 'walsender'"), 't', 'and is itself traced');

	$standby->init_from_backup($primary, 'backup', has_streaming => 1);
	$standby->start;
	is(made($standby), '0 and 0', "a standby has none of its primary's waits");
	isnt(sql($standby, $epoch), sql($primary, $epoch), 'nor its epoch');
};

subtest 'on a hot standby' => sub {
	my $session = session($standby);

	is($session->error("SELECT FROM $_"), '', "$_ works") for readers($session);

	sql($session, 'SELECT make_waits(7)');
	$session->start('SELECT pg_sleep(3600) FROM (SELECT count(*) FROM items) AS locked');
	wait_until_blocked($standby, $session->pid, 'PgSleep');
	sql($primary, 'TRUNCATE items');
	like(($session->finish)[1], qr/conflict with recovery/, 'recovery cancels a traced query');
	is(is_traced($standby, "wait_event = 'PgSleep' AND pid = " . $session->pid), 't', 'whose wait is kept');
	$session->quit;
};

subtest 'a failover, and pg_rewind' => sub {
	my $configuration = $primary->data_dir . '/postgresql.conf';
	my $old_epoch = sql($primary, $epoch);

	$standby->promote;
	sql($_, 'INSERT INTO items VALUES (1); CHECKPOINT') for $primary, $standby;
	is(made($standby), '7 and 7', 'promotion keeps statistics and trace');

	# With both stopped, each has a file of saved statistics.
	$_->stop for $primary, $standby;
	command_ok([ 'pg_checksums', '--check', '-D', $primary->data_dir ], 'pg_checksums does not mind our files');
	copy($configuration, $primary->basedir . '/kept.conf');
	command_ok(
		[ 'pg_rewind', '--no-sync', '--target-pgdata', $primary->data_dir, '--source-pgdata', $standby->data_dir ],
		'nor does pg_rewind');
	copy($primary->basedir . '/kept.conf', $configuration);

	$standby->start;
	$primary->enable_streaming($standby);
	$primary->start;
	is(made($standby), '7 and 7', 'its source keeps all');
	is(made($primary), '0 and 0', 'its target starts from nothing');
	unlike(sql($primary, $epoch), qr/$old_epoch|${\ sql($standby, $epoch)}/, 'in a new epoch');
	sql($primary, 'SELECT make_waits(2)');
	is(made($primary), '2 and 2', 'and records again');
};

subtest 'logical replication' => sub {
	my $source = $standby->connstr('postgres');

	$primary->promote;
	sql($standby, 'CREATE PUBLICATION everything FOR TABLE items');
	sql($primary, "TRUNCATE items; CREATE SUBSCRIPTION everything CONNECTION '" . ($source =~ s/'/''/gr) . "' PUBLICATION everything");
	sql($standby, 'INSERT INTO items VALUES (2)');
	poll_sql($primary, 'SELECT sum(n) FROM items', 3);
	is(is_traced($primary, "backend_type ~ '^logical replication .*worker'"), 't', 'its workers are traced');
};

$_->stop for $primary, $standby;
done_testing();
