# A client that sends protocol messages one by one, for the orders and pauses
# that neither psql nor pgbench can produce.  Trust authentication only.
package WaitTiming::Wire;

use strict;
use warnings;

use Carp qw(croak);
use IO::Socket::UNIX;

my $PROTOCOL_3_0 = 0x30000;

sub new
{
	my ($class, $node) = @_;
	my $path = $node->host . '/.s.PGSQL.' . $node->port;
	my $socket = IO::Socket::UNIX->new(Peer => $path) or croak "could not connect to $path: $!";
	my $self = bless { socket => $socket, queued => '' }, $class;
	my $user = getpwuid $>;

	$self->_queue('', pack('N(Z*)5', $PROTOCOL_3_0, user => $user, database => 'postgres', ''));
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
	return $self;
}

# These queue one message each, and can be chained.  Portals are unnamed.
sub parse
{
	my ($self, $name, $sql) = @_;

	return $self->_queue('P', pack('Z*Z*n', $name, $sql, 0));
}

sub bind_to
{
	my ($self, $name) = @_;

	return $self->_queue('B', pack('Z*Z*nnn', '', $name, 0, 0, 0));
}

sub execute
{
	my ($self, $max_rows) = @_;

	return $self->_queue('E', pack('Z*N', '', $max_rows // 0));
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

sub _read
{
	my ($self, $length) = @_;
	my $data = '';

	read($self->{socket}, $data, $length) == $length or croak 'the server closed the connection';
	return $data;
}

# Read up to the next ReadyForQuery; dies if there was an error on the way.
sub await
{
	my ($self) = @_;
	my ($type, $error) = ('');

	while ($type ne 'Z')
	{
		($type, my $length) = unpack 'aN', $self->_read(5);
		my $body = $self->_read($length - 4);

		$self->{pid} = unpack 'N', $body if $type eq 'K';
		$error = $body =~ tr/\0/ /r if $type eq 'E';
	}
	croak $error if defined $error;
	return $self;
}

sub quit
{
	my ($self) = @_;

	return $self->_queue('X', '')->flush->{socket}->close;
}

1;
