# Other libraries, threads and children in the server's processes.
use strict;
use warnings;

use POSIX qw(EINVAL);
use PostgreSQL::Test::Utils;
use Test::More;
use WaitTiming        qw(:all);
use WaitTiming::Waits qw(:all);

my $node = start_node('main');
my $thief = test_module('slot_thief');
my $no_source = qr/ERROR: +55000: .*^DETAIL: .*slot_thief.*fdatasync.*^HINT: /ms;

create_wait_functions($node);

subtest 'a library with waits that cannot be seen' => sub {
	my $session = session($node);

	is(sql($session, 'SELECT uncovered FROM wait_timing_info'), '{}', 'at first there is none');
	sql($session, q{LOAD '} . test_module('unseen_wait') . q{'});
	is(sql($session, 'SELECT uncovered FROM wait_timing_info'), '{unseen_wait.so}', 'then it is named');
	$session->quit;
};

for my $where (qw(thread child))
{
	subtest "a backend's $where" => sub {
		my $session = session($node);

		sql($session, "SELECT wait_timing_reset(), test_sleep_in_$where()");
		is(total_calls($session, $TEST_EVENT), 0, 'is not recorded');
		sql($session, "SELECT test_sleep(1), test_sleep_in_$where(), test_sleep(1)");
		is(calls($session, $session->pid, $TEST_EVENT), 2, 'and the backend still is');
		$session->quit;
		is(total_calls($node, $TEST_EVENT), 2, 'also in the totals');
	};
}

subtest 'a read that fails has the errno that libc would give' => sub {
	for my $capture (qw(off stats trace))
	{
		is(sql($node, "SET wait_timing.capture = $capture; SELECT test_reads(3), test_reads(3, -1), test_reads(3)"),
			'0|' . EINVAL . '|0', $capture);
	}
};

sub preload
{
	my ($libraries, $source) = @_;

	$node->stop;
	$node->append_conf('postgresql.conf',
		"shared_preload_libraries = '$libraries'\nwait_timing.source = $source");
	$node->rotate_logfile;
	return $node->start(fail_ok => 1);
}

sub check_readers_refuse
{
	my $session = session($node);

	like($session->error("SELECT * FROM $_"), $no_source, "$_ names the cause")
	  for qw(wait_timing_top wait_timing_events wait_timing_backends wait_timing_activity
	  wait_timing_histogram('PgSleep'));
	like($session->error('SET wait_timing.capture = stats'), $no_source, 'so does turning capture on');
	is($session->error('SET wait_timing.capture = off'), '', 'it can be turned off');
	is(sql($session, 'SELECT source IS NULL FROM wait_timing_info'), 't', 'wait_timing_info has no source');
	is($session->error('CREATE TABLE t (); DROP TABLE t'), '', 'the server works');
	$session->quit;
	return;
}

subtest 'a preloaded library stands in for functions of libc' => sub {
	my $library = test_module('standing_in.so');
	local $ENV{LD_PRELOAD} = join ' ', $ENV{LD_PRELOAD} // (), $library;

	ok(preload('wait_timing', 'imports'), 'the server starts');

	my $session = session($node);
	my $pid = $session->pid;
	my $take_turns = sub {
		for (1 .. 10)
		{
			wait_until_blocked($node, $pid, 'ClientRead');
			sql($session, 'SELECT test_reads(10)');
		}
		return split(/[|]/, sql($session, 'SELECT reads_seen(), polls_seen()')), calls($node, $pid, 'DataFileRead');
	};

	sql($session, "CREATE FUNCTION $_() RETURNS bigint LANGUAGE C AS '$library'") for qw(reads_seen polls_seen);

	my @before = $take_turns->();
	my @after = $take_turns->();

	is($after[0] - $before[0], 100, 'it sees each read');
	cmp_ok($after[1] - $before[1], '>=', 10, 'and each wait for the client');
	is($after[2] - $before[2], 100, 'and so do we');
	$session->quit;
};

subtest 'a library takes an import slot after us' => sub {
	ok(preload("wait_timing, $thief", 'imports'), 'the server starts');
	check_readers_refuse();
};

subtest 'a library has taken one before us' => sub {
	ok(!preload("$thief, wait_timing", 'imports'), 'source = imports stops start-up');
	like(slurp_file($node->logfile), qr/FATAL: .*source "imports".*slot_thief/s, 'and the log says why');

	ok(preload("$thief, wait_timing", 'auto'), 'with source = auto the server starts');
	if (has_core_hooks($node))
	{
		sql($node, 'SELECT wait_timing_reset(), test_instant_waits(2)');
		is(total_calls($node, $TEST_EVENT), 2, 'and the hooks need no slot');
		return;
	}
	like(slurp_file($node->logfile), qr/WARNING: .*cannot capture.*slot_thief/s, 'with a warning');
	check_readers_refuse();
};

$node->stop;
done_testing();
