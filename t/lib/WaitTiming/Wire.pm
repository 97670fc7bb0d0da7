# A client that sends protocol messages one by one, for the orders and pauses
# that neither psql nor pgbench can produce.  Trust authentication only.
package WaitTiming::Wire;

use strict;
use warnings;

use Carp qw(croak);
use IO::Select;
use IO::Socket::UNIX;
use PostgreSQL::Test::Utils;

my $PROTOCOL_3_0 = 0x30000;

# Parameters are those of the start-up packet: user, database, or any setting.
sub new
{
	my ($class, $node, %parameters) = @_;
	my $path = $node->host . '/.s.PGSQL.' . $node->port;
	my $socket = IO::Socket::UNIX->new(Peer => $path) or croak "could not connect to $path: $!";
	my $self = bless { socket => $socket, queued => '', input => '', errors => [] }, $class;

	%parameters = (user => scalar getpwuid($>), database => 'postgres', %parameters);
	$self->_queue('', pack('N(Z*)*', $PROTOCOL_3_0, %parameters, ''));
	$self->flush->await;
	return $self;
}

sub pid
{
	my ($self) = @_;

	return $self->{pid};
}

sub _queue
{
	my ($self, $type, $body) = @_;

	$self->{queued} .= $type . pack('N', length($body) + 4) . $body;
	$self->{unanswered}++ if $type =~ /[PBEDC]/;
	return $self;
}

# The end of a Bind or FunctionCall message: its values, and "results are text".
sub _values
{
	my (@values) = @_;

	return pack('n(N/a)*', scalar @values, @values) . pack('n', 0);
}

# These queue one message each, and can be chained.  A portal is by default the
# unnamed one, and all values are text.
sub parse
{
	my ($self, $name, $sql) = @_;

	return $self->_queue('P', pack('Z*Z*n', $name, $sql, 0));
}

sub bind_to
{
	my ($self, $name, $portal, @values) = @_;

	return $self->_queue('B', pack('Z*Z*n', $portal // '', $name, 0) . _values(@values));
}

sub execute
{
	my ($self, $max_rows, $portal) = @_;

	return $self->_queue('E', pack('Z*N', $portal // '', $max_rows // 0));
}

# $kind is S for a prepared statement, or P for a portal.
sub describe
{
	my ($self, $kind, $name) = @_;

	return $self->_queue('D', pack('aZ*', $kind, $name));
}

sub close_named
{
	my ($self, $kind, $name) = @_;

	return $self->_queue('C', pack('aZ*', $kind, $name));
}

# A fast-path call.  Like a query, it ends with ReadyForQuery.
sub call
{
	my ($self, $function_oid, @values) = @_;

	return $self->_queue('F', pack('Nn', $function_oid, 0) . _values(@values));
}

sub query
{
	my ($self, $sql) = @_;

	return $self->_queue('Q', pack('Z*', $sql));
}

sub sync
{
	my ($self) = @_;

	return $self->_queue('S', '');
}

# Parse, Bind and Execute.
sub run
{
	my ($self, $sql) = @_;

	return $self->parse('', $sql)->bind_to('')->execute;
}

# Send what is queued, in one write.
sub flush
{
	my ($self) = @_;

	$self->{socket}->print($self->{queued}) or croak "could not send: $!";
	$self->{queued} = '';
	return $self;
}

# Whether the server has sent something that is yet to be read.
sub has_answer
{
	my ($self) = @_;

	return length $self->{input} || IO::Select->new($self->{socket})->can_read(0);
}

sub _read
{
	my ($self, $length) = @_;

	while (length $self->{input} < $length)
	{
		IO::Select->new($self->{socket})->can_read($PostgreSQL::Test::Utils::timeout_default)
		  or croak 'timed out waiting for an answer from the server';
		sysread $self->{socket}, $self->{input}, 65536, length $self->{input}
		  or croak 'the server closed the connection';
	}
	return substr $self->{input}, 0, $length, '';
}

# Read one message, and return its type.
sub _receive
{
	my ($self) = @_;
	my ($type, $length) = unpack 'aN', $self->_read(5);
	my $body = $self->_read($length - 4);

	$self->{pid} = unpack 'N', $body if $type eq 'K';
	$self->{row} = $body if $type eq 'D';
	push @{ $self->{errors} }, { unpack '(aZ*)*', $body } if $type eq 'E';

	# Each message of the extended protocol is answered last by one of these.
	$self->{unanswered}-- if $type =~ /[123CsITn]/;
	$self->{unanswered} = 0 if $type =~ /[EZ]/;
	return $type;
}

# Send what is queued and a Flush message, and read the answers, with no Sync.
# All earlier answers must have been awaited.  Errors are kept for the next await.
sub await_without_sync
{
	my ($self) = @_;

	$self->_queue('H', '')->flush;
	$self->_receive while $self->{unanswered} > 0;
	return $self;
}

sub _await_errors
{
	my ($self) = @_;

	1 while $self->_receive ne 'Z';
	return splice @{ $self->{errors} };
}

# Read up to the next ReadyForQuery; dies if there was an error on the way.
sub await
{
	my ($self) = @_;

	croak "$_->{C}: $_->{M}" for $self->_await_errors;
	return $self;
}

# The same, but returns the SQLSTATE of the error, or '' if there was none.
sub await_sqlstate
{
	my ($self) = @_;

	return join ' ', map { $_->{C} } $self->_await_errors;
}

# Run a simple query, and return the columns of its last row, none of which may be NULL.
sub ask
{
	my ($self, $sql) = @_;

	$self->{row} = pack 'n', 0;
	$self->query($sql)->flush->await;

	my @columns = unpack 'n/(N/a)', $self->{row};

	return wantarray ? @columns : $columns[0];
}

# Returns once the backend has exited: PostgreSQL leaves it to the kernel to close the socket.
sub quit
{
	my ($self) = @_;
	my $socket = $self->_queue('X', '')->flush->{socket};

	do
	{
		IO::Select->new($socket)->can_read($PostgreSQL::Test::Utils::timeout_default)
		  or croak 'timed out waiting for the backend to exit';
	} while sysread $socket, my $unread, 65536;
	return $socket->close;
}

1;
