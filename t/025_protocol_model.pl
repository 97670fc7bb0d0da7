# Random sequences of protocol messages, against a model of what an execution is.
#
# WT_MODEL_SEEDS="7 8 9" runs other seeds.  With even ones, nothing fails.
use strict;
use warnings;

use List::Util qw(head min sum);
use Test::More;
use WaitTiming             qw(:all);
use WaitTiming::Executions qw(:all);
use WaitTiming::ProtocolClient;
use WaitTiming::ProtocolModel      qw($NO_ID);
use WaitTiming::ProtocolStatements qw(create_objects label_of learn_shapes);
use WaitTiming::Statements qw(observer_of forget sums_agree);
use WaitTiming::Trace      qw(start_trace_node info);
use WaitTiming::Waits      qw(total_calls);

my $ACTIONS = 400;
my @seeds = split ' ', $ENV{WT_MODEL_SEEDS} // '1 2 3 4 5 7 9 11';

my $node = start_trace_node(
	'main',
	"shared_preload_libraries = 'wait_timing, pg_stat_statements'",
	'plan_cache_mode = force_custom_plan',
	'wait_timing.trace_ring_size = 8MB',
	'synchronous_commit = off');
my $observer = observer_of($node);

sql($observer, 'CREATE EXTENSION pg_stat_statements');
create_objects($observer);

my $teacher = watched_wire($node);
my $shapes = learn_shapes($teacher, $observer);
my %seen;

$shapes->{''} = $NO_ID;
$teacher->ask('SET wait_timing.capture = off');

# From rows of (queryid, number): the numbers that are not zero, by shape.
sub by_shape
{
	my ($sql) = @_;
	my @rows = map { [ split /[|]/ ] } split /\n/, sql($observer, $sql);

	return { map { ($shapes->{ $_->[0] } // $_->[0]) => $_->[1] } grep { $_->[1] } @rows };
}

sub expected_by_shape
{
	my ($model, $figure) = @_;
	my $expected = $model->{shapes};
	my @present = grep { $expected->{$_}{$figure} } keys %$expected;

	return { map { $_ => $expected->{$_}{$figure} } @present };
}

sub check_view
{
	my ($model) = @_;
	my $executions = expected_by_shape($model, 'executions');
	my $waits = expected_by_shape($model, 'waits');

	is(total_calls($observer, 'BtreePage'), sum(values %$waits), 'the model knows of every wait');
	is_deeply(by_shape('SELECT queryid, calls FROM sent_statements'),
		$executions, 'the model agrees with pg_stat_statements')
	  if !$model->{failures};
	is_deeply(by_shape(<<~'SQL'), $executions, 'executions in the view');
		SELECT queryid, sum(executions) FROM wait_timing_statements
		WHERE wait_event = 'Running' GROUP BY 1
		SQL
	is_deeply(by_shape(<<~'SQL'), $waits, 'waits in the view');
		SELECT queryid, sum(calls) FROM wait_timing_statements
		WHERE wait_event = 'BtreePage' GROUP BY 1
		SQL
	return sums_agree($observer, 'the sums agree');
}

# What is wrong with the executions that were found under one label.
sub faults_of
{
	my ($expected, $may_split, @found) = @_;
	my $extra_executions = @found - $expected->{executions};
	my $waits = 0;
	my @faults;

	$waits += $_->{calls}{BtreePage} // 0 for @found;
	push @faults, @found . " executions, not $expected->{executions}"
	  if $extra_executions < 0 || $extra_executions > ($may_split ? $expected->{extra_parts} : 0);
	push @faults, "$waits waits, not $expected->{waits}"
	  if $waits < $expected->{waits} || $waits > $expected->{waits} + $expected->{optional_waits};
	for my $execution (@found)
	{
		my $shape = $shapes->{ $execution->{queryid} } // $execution->{queryid};

		push @faults, "the id of \"$shape\"" if !$expected->{shapes}{$shape};
		push @faults, 'an idle wait' if $execution->{calls}{ClientRead};
		push @faults, 'no end' if !defined $execution->{ms};
	}
	return @faults;
}

# The messages around the first that has a label.
sub steps_near
{
	my ($model, $label) = @_;
	my $steps = $model->{steps};
	my ($first) = grep { index($steps->[$_], "$label ") >= 0 } 0 .. $#$steps;

	return if !defined $first;
	return map { "    $_\n" } @{$steps}[ $first - min($first, 3) .. min($first + 12, $#$steps) ];
}

sub check_executions
{
	my ($model, $where, @executions) = @_;
	my %nothing = map { $_ => 0 } qw(executions waits optional_waits extra_parts);
	my %found = map { $_ => [] } keys %{ $model->{labels} };
	my @wrong;

	push @{ $found{ label_of($_->{text}) } }, $_ for @executions;
	for my $label (sort { length $a <=> length $b or $a cmp $b } keys %found)
	{
		my @faults =
		  faults_of($model->{labels}{$label} // \%nothing, $where eq 'trace', @{ $found{$label} });

		push @wrong, [ $label, join ', ', @faults ] if @faults;
	}
	return if is(scalar @wrong, 0, "statements that are wrong in the $where");
	return diag((map { "\"$_->[0]\": $_->[1]\n" } head(5, @wrong)),
		steps_near($model, $wrong[0][0]));
}

# The fewer listen, the shorter the ways that the tracker takes.
my %UNLOGGED = ('wait_timing.log_min_duration' => -1);
my %SETTINGS = ('log and trace' => {}, trace => \%UNLOGGED, nobody => { %UNLOGGED, 'wait_timing.capture' => 'stats' });

sub check_seed
{
	my ($seed, $listeners) = @_;

	return subtest "seed $seed, heard by $listeners" => sub {
		my $wire = watched_wire($node, %{ $SETTINGS{$listeners} });
		my $model = WaitTiming::ProtocolClient->new(
			wire => $wire,
			observer => $observer,
			seed => $seed,
			failures => $seed % 2);

		forget($observer);
		$model->run($ACTIONS);
		check_view($model);
		check_executions($model, 'log', logged_executions($node, $wire->pid)) if $listeners =~ /log/;
		check_executions($model, 'trace', traced_executions($observer, $wire->pid)) if $listeners =~ /trace/;
		$seen{$_} += $model->{seen}{$_} for keys %{ $model->{seen} };

		$wire->quit;
		poll('the backend to exit', sub { !kill 0, $wire->pid });
	};
}

for my $seed (@seeds)
{
	check_seed($seed, $_) for sort keys %SETTINGS;
}

is(info($observer, 'trace_dropped'), 0, 'the traces were whole');
is_deeply(
	[
		grep { !$seen{$_} } 'interleaved portals', 'fast-path calls',
		'BEGIN', 'COMMIT', 'ROLLBACK', 'SAVEPOINT s', 'RELEASE s', 'ROLLBACK TO s',
		map { "failure in $_" } 'the grammar', 'parsing', 'a parameter', 'planning', 'the executor',
		'a commit', 'a failed block', 'a name', 'a fast-path call'
	],
	[],
	'every situation arose') if !$ENV{WT_MODEL_SEEDS};

$_->quit for $teacher, $observer;
$node->stop;
done_testing();
