# Making trace files and saved statistics byte by byte, from their specifications
# in docs/, with valid checksums whatever they hold.
package WaitTiming::Forge;

use strict;
use warnings;

use Exporter qw(import);

our @EXPORT_OK = qw(
  numbers counted item string_item trace_block trace_file blocks_of saved_file
  %ITEM $MAX_PAYLOAD
);
our %EXPORT_TAGS = (all => \@EXPORT_OK);

our $MAX_PAYLOAD = 262_144;
our %ITEM = (
	string => 1,
	event => 2,
	process => 3,
	statement => 4,
	next_statement => 5,
	statement_start => 8,
	statement_end => 9,
	lost => 14,
	wait => 16);

my $FILE_HEADER_BYTES = 28;
my $BLOCK_HEADER_BYTES = 36;

my @CRC_TABLE = (0 .. 255);

for my $entry (@CRC_TABLE)
{
	$entry = $entry >> 1 ^ ($entry & 1 ? 0x82F63B78 : 0) for 1 .. 8;
}

sub _crc
{
	my ($bytes) = @_;
	my $crc = 0xFFFFFFFF;

	$crc = $crc >> 8 ^ $CRC_TABLE[ ($crc ^ $_) & 0xFF ] for unpack 'C*', $bytes;
	return pack 'V', $crc ^ 0xFFFFFFFF;
}

sub _with_crc
{
	my ($bytes) = @_;

	return $bytes . _crc($bytes);
}

# Both formats write numbers as unsigned LEB128.
sub numbers
{
	my (@numbers) = @_;
	my $bytes = '';

	for my $number (@numbers)
	{
		for (; $number >= 0x80; $number >>= 7)
		{
			$bytes .= chr($number & 0x7F | 0x80);
		}
		$bytes .= chr $number;
	}
	return $bytes;
}

sub counted
{
	my ($bytes) = @_;

	return numbers(length $bytes) . $bytes;
}

# An item without extras whose fields are all numbers.
sub item
{
	my ($name, @fields) = @_;

	return numbers(2 * $ITEM{$name}, @fields);
}

sub string_item
{
	my ($bytes) = @_;

	return item('string') . counted($bytes);
}

# Its time range is all of time.  $length is what its header claims.
sub trace_block
{
	my ($payload, $length) = @_;

	return _with_crc(pack 'a4 V q< q< V a4', "\xF7WTB", $length // length $payload, 0, ~0 >> 1, 1, _crc($payload))
	  . $payload;
}

sub trace_file
{
	my (@blocks) = @_;

	return join '', _with_crc(pack 'a8 V V Q<', 'PGWTRACE', 1, 150_000, 1), @blocks;
}

# The payloads of an undamaged file.
sub blocks_of
{
	my ($file) = @_;
	my @payloads;

	for (my $offset = $FILE_HEADER_BYTES; $offset < length $file;)
	{
		my $length = unpack 'x4 V', substr $file, $offset, $BLOCK_HEADER_BYTES;

		push @payloads, substr $file, $offset + $BLOCK_HEADER_BYTES, $length;
		$offset += $BLOCK_HEADER_BYTES + $length;
	}
	return @payloads;
}

# $body is all that follows the version.
sub saved_file
{
	my ($body) = @_;

	return _with_crc("WTSTATS\n" . numbers(1) . $body);
}

1;
