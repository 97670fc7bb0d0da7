# What the TAP tests share: nodes with the extension, sessions that can be left
# blocked, and polling.
package WaitTiming;

use strict;
use warnings;

use Carp     qw(croak);
use Exporter qw(import);
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Time::HiRes qw(time usleep);
use WaitTiming::Session;

our @EXPORT_OK = qw(
  new_node start_node session sql poll poll_sql wait_until_blocked wait_until_asleep_again
  test_module create_sleep_once major has_version_file_sync source
);
our %EXPORT_TAGS = (all => \@EXPORT_OK);

# initdb takes a cluster's encoding and collation from the environment, and psql
# its client encoding.  A test that wants others than SQL_ASCII and C names them.
$ENV{LC_ALL} = 'C';

# A node that is set up but not started.  Each setting is a line of
# postgresql.conf; a leading hash holds arguments for init().
sub new_node
{
	my ($name, @settings) = @_;
	my %init = ref $settings[0] ? %{ shift @settings } : ();
	my $node = PostgreSQL::Test::Cluster->new($name);

	$node->init(%init);

	# Autovacuum and the statement log would add waits that no test asked for.
	$node->append_conf('postgresql.conf',
		join("\n", 'autovacuum = off', 'log_statement = none', @settings));
	return $node;
}

# The same, started, with the extension created in the database "postgres".
sub start_node
{
	my (@arguments) = @_;
	my $node = new_node(@arguments);

	$node->start;
	sql($node, 'CREATE EXTENSION wait_timing');
	return $node;
}

# A connection that stays open; see WaitTiming::Session.
sub session
{
	my ($node, @connection_options) = @_;

	return WaitTiming::Session->new($node, @connection_options);
}

# The result of SQL, as "psql -At" prints it; dies on an error.  $target is a
# session, or a node, to which a new connection is made.
sub sql
{
	my ($target, $sql) = @_;

	return $target->query($sql) if $target->isa('WaitTiming::Session');
	return $target->safe_psql('postgres', $sql);
}

# Call $probe until it returns something true, and return that.  Dies at the
# timeout.  $what is text for the error, or a function that returns it.
sub poll
{
	my ($what, $probe) = @_;
	my $deadline = time + $PostgreSQL::Test::Utils::timeout_default;
	my $pause_us = 1000;

	while (time < $deadline)
	{
		my $result = $probe->();

		return $result if $result;
		usleep($pause_us);
		$pause_us *= 2 if $pause_us < 50_000;
	}
	croak 'timed out waiting for ' . (ref $what ? $what->() : $what);
}

# Run SQL until its result is $expected, by default "t".
sub poll_sql
{
	my ($target, $sql, $expected) = @_;
	my $result;

	$expected //= 't';
	return poll(
		sub { "\"$expected\" from $sql; the last result was \"$result\"" },
		sub { ($result = sql($target, $sql)) eq $expected });
}

# Return once process $pid is asleep in $event: "type:name" or "name", in any
# letter case.  The server and the kernel are asked, not the extension.
sub wait_until_blocked
{
	my ($target, $pid, $event) = @_;

	return poll(
		"process $pid to block in $event",
		sub {
			sql($target, <<~"SQL") eq 't'
				SELECT lower('$event') IN (lower(wait_event), lower(wait_event_type || ':' || wait_event))
				FROM pg_stat_activity WHERE pid = $pid
				SQL
			  && slurp_file("/proc/$pid/stat") =~ /\) S /;
		});
}

# Once process $pid is asleep, call $wake.  Return when it is asleep again, having gone to sleep $times times.
sub wait_until_asleep_again
{
	my ($pid, $wake, $times) = @_;
	my $sleeps = sub { slurp_file("/proc/$pid/status") =~ /^State:\s+S .*^voluntary_ctxt_switches:\s+(\d+)/ms ? $1 : 0 };
	my $before = poll("process $pid to sleep", $sleeps);

	$wake->();
	return poll("process $pid to sleep again", sub { $sleeps->() >= $before + ($times // 1) });
}

# The path by which the server loads t/modules/$name.c.
sub test_module
{
	my ($name) = @_;

	return "$ENV{WT_TEST_MODULES}/$name";
}

# Create sleep_once(seconds), for tests that count PgSleep waits: how many
# pg_sleep() makes depends on the scheduler.
sub create_sleep_once
{
	my ($target) = @_;
	my $module = test_module('waits');

	sql($target,
		"CREATE FUNCTION sleep_once(float8) RETURNS void LANGUAGE C PARALLEL SAFE AS '$module'");
	return;
}

# The server's major version, as a number.
sub major
{
	my ($node) = @_;

	return 0 + $node->pg_version->major;
}

# Whether the server has the event VersionFileSync, which came with 15.6 and 16.2.
sub has_version_file_sync
{
	my ($target) = @_;

	return sql($target, 'SHOW server_version_num') !~ /^(?:15000[0-5]|16000[01])$/;
}

# The source in use: "core" or "imports".
sub source
{
	my ($target) = @_;

	return sql($target, 'SELECT source FROM wait_timing_info');
}

1;
