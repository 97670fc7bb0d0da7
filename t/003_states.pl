# Whether a wait is active, idle or idle in transaction.
use strict;
use warnings;

use Test::More;
use WaitTiming        qw(:all);
use WaitTiming::Waits qw(:all);

my $node = start_node('main');

create_wait_functions($node);
sql($node, 'CREATE TABLE t (n integer)');

my ($observer, $client) = (session($node), session($node));
my $pid = $client->pid;

sub current_wait
{
	my ($process) = @_;

	return "SELECT state, wait_event FROM wait_timing_activity WHERE pid = $process";
}

# Leave the client in ClientRead, end that wait, and see where it is booked.
sub check_client_read
{
	my ($name, $state, $enter, $leave) = @_;

	subtest $name => sub {
		$client->type($enter);
		poll_sql($observer, "SELECT state FROM pg_stat_activity WHERE pid = $pid AND query = '"
			  . ($enter =~ /(.*)\n\z/)[0] . q{'}, $state->{server});
		wait_until_blocked($observer, $pid, 'ClientRead');
		sql($observer, 'SELECT wait_timing_reset()');
		is(sql($observer, current_wait($pid)), "$state->{ours}|ClientRead", 'while it lasts');
		is( sql($observer, q{SELECT count(*) FROM wait_timing_top WHERE wait_event = 'ClientRead'}),
			$state->{ours} eq 'active' ? 1 : 0,
			'wait_timing_top has it only if it is active');

		poll_sql($observer, "SELECT waiting_ms > 20 FROM wait_timing_activity WHERE pid = $pid");
		$client->type($leave);
		$client->finish;
		is( sql($observer, <<~"SQL"), 't', 'once it has ended');
			SELECT max_ms > 20 FROM wait_timing_backends
			WHERE pid = $pid AND wait_event = 'ClientRead' AND state = '$state->{ours}'
			SQL
	};
	return;
}

check_client_read('between transactions', { server => 'idle', ours => 'idle' },
	"SELECT 1;\n", "SELECT 2;\n");
check_client_read(
	'in a transaction block',
	{ server => 'idle in transaction', ours => 'idle in transaction' },
	"BEGIN;\n", "COMMIT;\n");
check_client_read(
	'in a failed transaction',
	{ server => 'idle in transaction (aborted)', ours => 'idle in transaction' },
	"BEGIN;\nSELECT 1 / 0;\n", "ROLLBACK;\n");
check_client_read('after an error', { server => 'idle', ours => 'idle' },
	"SELECT 2 / 0;\n", "SELECT 2;\n");
check_client_read('in COPY', { server => 'active', ours => 'active' },
	"COPY t FROM STDIN;\n", "1\n\\.\n");

subtest 'the states of one event' => sub {
	sql($observer, "SELECT wait_timing_reset($pid)");
	for my $statement ('BEGIN', 'COMMIT', 'SELECT 1')
	{
		wait_until_blocked($observer, $pid, 'ClientRead');
		sql($client, $statement);
	}
	is( sql($observer, <<~"SQL"), 'idle,idle in transaction', 'are rows of their own');
		SELECT string_agg(state, ',' ORDER BY state) FROM wait_timing_backends
		WHERE pid = $pid AND wait_event = 'ClientRead'
		SQL

	my $calls = calls($observer, $pid, 'ClientRead');

	is( sql($observer, <<~"SQL"), $calls, 'and one row under the names of the proposal');
		SELECT calls FROM pg_stat_wait_event_timing WHERE pid = $pid AND wait_event = 'ClientRead'
		SQL
	is( sql($observer, "SELECT sum(calls) FROM wait_timing_histogram('ClientRead', $pid, '$_')"),
		scalar figures($observer, $pid, 'ClientRead', "sum(calls) FILTER (WHERE state = '$_')"),
		"the chart of \"$_\"") for 'idle', 'idle in transaction';
};

subtest 'the class Extension' => sub {
	my $library = test_module('waits');

	for ([ 'false', 'idle' ], [ 'true', 'active' ])
	{
		my ($in_transaction, $state) = @$_;
		my $worker = sql($observer, "SELECT test_start_worker('$library', $in_transaction)");

		wait_until_blocked($observer, $worker, 'Extension');
		is(sql($observer, current_wait($worker)), "$state|Extension",
			"a background worker, in a transaction: $in_transaction");

		# The worker's signal handler exits from inside the wait.
		sql($observer, "SELECT wait_timing_reset(), pg_terminate_backend($worker)");
		eventually_is($observer, <<~"SQL", '1|0', 'its last wait is in the totals');
			SELECT calls, waiting FROM wait_timing_events
			WHERE backend_type = 'test worker' AND wait_event = 'Extension' AND state = '$state'
			SQL
	}

	sql($client, q{SELECT test_sleep(1, x'07000000'::integer)});
	is(scalar figures($observer, $pid, 'Extension', 'state'), 'active', 'a client backend');
};

eventually_is($observer, <<~'SQL', 'idle', 'the class Activity');
	SELECT string_agg(DISTINCT state, ',') FROM wait_timing_events WHERE wait_event_type = 'Activity'
	SQL
is(sql($observer, current_wait($observer->pid)), 'active|Running', 'a process that is not waiting');

$_->quit for $observer, $client;
$node->stop;
done_testing();
