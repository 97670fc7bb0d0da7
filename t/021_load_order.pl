# Query ids do not depend on whether, or in which order, pg_stat_statements is loaded.
use strict;
use warnings;

use Test::More;
use WaitTiming qw(:all);
use WaitTiming::Statements qw(start_with_sleep);
use WaitTiming::Wire;

my $node = start_with_sleep('main', 'vacuum_cost_delay = 1', 'vacuum_cost_limit = 1');

sql($node, <<~'SQL');
	CREATE TABLE items AS SELECT generate_series(1, 10) AS n;
	CREATE PROCEDURE nap() LANGUAGE sql AS 'SELECT sleep_once(0.002)';
	SQL

my @statements = (
	'COPY (SELECT sleep_once(0.002)) TO STDOUT',
	'VACUUM (DISABLE_PAGE_SKIPPING) items',
	'DO $$ BEGIN PERFORM sleep_once(0.002); END $$',
	'CALL nap()',
	'EXPLAIN ANALYZE SELECT sleep_once(0.002)');

# Run a statement in each protocol, twice prepared, and return the id that has all its sleeps.
sub queryid_in_every_protocol
{
	my ($observer, $statement) = @_;
	my $wire = WaitTiming::Wire->new($node);

	sql($observer, 'SELECT wait_timing_reset()');
	$wire->query($statement)->flush->await;
	$wire->parse('prepared', $statement)->sync->flush->await;
	$wire->bind_to('prepared')->execute->sync->flush->await for 1 .. 2;

	my $result = sql($observer, <<~'SQL');
		SELECT queryid, executions FROM wait_timing_statements WHERE wait_event_type = 'Timeout'
		SQL
	$wire->quit;
	like($result, qr/\A-?\d+\|3\z/, "$statement: one id, three executions");
	return $result =~ s/\|.*//sr;
}

my %alone;
for my $libraries ('wait_timing', 'pg_stat_statements, wait_timing', 'wait_timing, pg_stat_statements')
{
	$node->append_conf('postgresql.conf', "shared_preload_libraries = '$libraries'");
	$node->restart;

	my $observer = session($node);
	sql($observer, 'CREATE EXTENSION IF NOT EXISTS pg_stat_statements');
	for my $statement (@statements)
	{
		my $queryid = queryid_in_every_protocol($observer, $statement);

		if ($libraries eq 'wait_timing')
		{
			$alone{$statement} = $queryid;
			next;
		}
		is($queryid, $alone{$statement}, "the same id under $libraries");
		is(sql($observer, "SELECT count(*) FROM pg_stat_statements WHERE queryid = $queryid"),
			1, 'which pg_stat_statements has');
	}
	$observer->quit;
}

done_testing();
