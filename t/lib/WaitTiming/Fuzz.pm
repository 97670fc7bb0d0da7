# Random traces, snapshots and saved statistics that are nearly right, so that a
# reader gets far into them.  All follow from srand().
package WaitTiming::Fuzz;

use strict;
use warnings;

use Exporter          qw(import);
use WaitTiming::Forge qw(:all);

our @EXPORT_OK = qw(pick mutated random_payload random_snapshots random_saved_file);
our %EXPORT_TAGS = (all => \@EXPORT_OK);

my @EDGES = map { ((1 << $_) - 1, 1 << $_) } 7, 8, 16, 31, 32, 53, 62, 63;
my @NAMES = qw(LWLock Lock IO Timeout Running Other extension PgSleep WALSync relation
  transactionid tuple advisory BufferContent DataFileRead);
my @ODD_TEXT = ('', "\0", "\n", '"', ';', '\\', '%s%n', "\xFF", "\xE2\x82", "\xC3\xA9", "\x8E\xA1", 'x' x 70);

# Above those that are defined, so that a new one is covered.
my $MAX_EXTRA_TAG = 12;

sub pick
{
	my (@choices) = @_;

	return $choices[ rand @choices ];
}

sub _below
{
	my ($limit) = @_;

	return int rand $limit;
}

sub _several
{
	my ($most, $make) = @_;

	return map { $make->() } 1 .. _below($most + 1);
}

sub _number
{
	return pick(_below(4), _below(4), _below(40), _below(40), _below(1e9), pick(@EDGES, ~0));
}

# Usually $value.
sub _or_odd
{
	my ($value) = @_;

	return rand() < 0.003 ? _number() : $value;
}

sub _text
{
	return rand() < 0.6 ? pick(@NAMES) : join '', _several(4, sub { pick(@NAMES, @ODD_TEXT) });
}

# With a few bytes changed, inserted or removed.
sub mutated
{
	my ($bytes) = @_;

	substr $bytes, _below(length $bytes), _below(3), pick('', chr _below(256), numbers(_number()))
	  for 0 .. _below(3);
	return $bytes;
}

sub _numbers
{
	return numbers(_several(pick(5, 24), \&_number));
}

sub _record
{
	my ($events) = @_;
	my $code = pick($ITEM{statement_start} + _below(7), ($ITEM{wait} + _below($events)) x 2);
	my $is_start = $code < $ITEM{lost} && $code % 2 == 0;
	my $is_end = $code < $ITEM{lost} && !$is_start;
	my $extras = join '', _several(3, sub { numbers(1 + _below($MAX_EXTRA_TAG)) . counted(_numbers()) });

	return numbers(2 * $code + 1, _or_odd(2 * _below(1e6)), $is_start ? () : _or_odd($is_end ? 0 : _below(1e7)))
	  . counted($extras);
}

# The payload of a trace's block.  Extras refer to strings that hold numbers, so half do.
sub random_payload
{
	my ($strings, $events) = (40, 6);
	my $reference = sub { _or_odd(2 + _below($strings - 1)) };
	my $process = sub { item('process', 1 + _below(3), _or_odd(_below(2)), _or_odd(0), $reference->(), _number()) };
	my $statement = sub { item('statement', _number(), _below(2), $reference->(), _or_odd(_below(44))) };
	my $record = sub { _record($events) };
	my $next = sub { item('next_statement', 1) };

	return join '', string_item(pack 'Q', _number()),
	  (map { string_item(pick(_text(), _numbers())) } 2 .. $strings),
	  (map { item('event', $reference->(), $reference->(), _or_odd(pick(0, 0, 0, 1, 2))) } 1 .. $events),
	  $process->(), _several(80, sub { pick($process, $statement, $next, ($record) x 12)->() });
}

# JSON of another shape, now and then, in place of $json.
sub _or_odd_json
{
	my ($json) = @_;

	return $json if rand() > 0.01;
	return pick(qw(null true [] {} [[]] [{}] "" -1 0.5 1e400 1.000 18446744073709551616), _number(), "[$json]",
		map { qq{"$_.000000Z"} } qw(0000-00-00T00:00:00 9999-99-99T99:99:99 -999--9--9T-9:-9:-9 9999-12-31T23:59:59));
}

sub _object
{
	my (@pairs) = @_;
	my @members;

	while (my ($key, $value) = splice @pairs, 0, 2)
	{
		push @members, qq{"$key": } . _or_odd_json($value) if rand() > 0.002;
	}
	return '{' . join(', ', @members) . '}';
}

sub _snapshot
{
	my ($second, @rows) = @_;

	return _or_odd_json(
		_object(
			version => 1,
			epoch => '"0123456789abcdef"',
			stats_reset => '"2001-01-01T00:00:00.000000Z"',
			taken_at => qq{"2001-01-01T00:00:0$second.000000Z"},
			rows => '[' . join(', ', @rows) . ']'));
}

# An earlier and a later snapshot, whose rows have mostly grown.
sub random_snapshots
{
	my (@earlier, @later);

	for (0 .. _below(4))
	{
		my $type = pick(qw(LWLock IO Other Running));
		my @key = (
			backend_type => pick('"client backend"', '"parallel worker"', '"other"'),
			state => pick(('"active"') x 4, '"idle"'),
			wait_event_type => qq{"$type"},
			wait_event => '"' . pick($type, @NAMES) . '"');
		my @buckets = _several(3, sub { _or_odd(pick(0, (4 + _below(4)) << 7 + _below(31))) });
		my $row = sub {
			my ($least) = @_;

			_object(@key, total_ns => _number(), waiting_ns => _number(),
				buckets => _object(map { $_ => $least + _number() } @buckets));
		};

		push @earlier, $row->(0) if rand() < 0.7;
		push @later, $row->(pick(0, 40, 1e9));
	}
	return _snapshot(0, @earlier), _snapshot(_below(3), @later);
}

sub _terminated
{
	return (_text() =~ tr/\0//dr) =~ s/(?<=.{255}).*//sr . "\0";
}

# Often more names, backend types or statements than the server has room for.
sub random_saved_file
{
	my $names = pick(3, 30, 1100);
	my $event = sub { _below($names) };
	my $count = sub { _number() >> 16 };
	my $statement = sub { numbers(3, _number(), _below(2), _below(2)) };
	my $sums = sub { numbers(4, $event->(), _or_odd($count->()), _number(), _number()) };
	my $total = sub {
		my @buckets = _several(126, $count);

		numbers(2) . pick("client backend\0", _terminated())
		  . numbers(_below(3), $event->(), _or_odd($count->()), _number(), _below(2**31), _number(), _number(),
			scalar @buckets, @buckets);
	};
	my $body = join '', numbers(_number(), _or_odd($count->()), $count->()),
	  (map { numbers(1) . _terminated() . pick('', $_) . pick(@NAMES) . "\0" } 1 .. $names),
	  $statement->(), _several(400, sub { pick($total, $statement, $sums, $sums)->() });

	return saved_file(rand() < 0.2 ? mutated($body) : $body);
}

1;
