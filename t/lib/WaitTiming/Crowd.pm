# Many clients in one process, each running one statement after another without
# waiting for the rest.  Trust authentication and simple queries only.
#
# A client's behaviour is a function.  It is called whenever the client is idle,
# and returns the next SQL and optionally a function to hand its last row to, or
# nothing to disconnect.  A client that has disconnected connects again.
package WaitTiming::Crowd;

use strict;
use warnings;

use Carp qw(croak);
use IO::Socket::UNIX;
use List::Util qw(min max);
use PostgreSQL::Test::Utils;
use Time::HiRes qw(time);

my $PROTOCOL_3_0 = 0x30000;

# on_error is called with the SQLSTATE, the message and the SQL.
sub new
{
	my ($class, $node, $on_error) = @_;

	return bless {
		path => $node->host . '/.s.PGSQL.' . $node->port,
		on_error => $on_error,
		clients => [],
		connections => 0,
		statements => 0,
	}, $class;
}

# Fields: behaviour; pause, a function that gives the seconds between two
# statements; settings, a hash; and any others that the behaviour wants.
sub add
{
	my ($self, %client) = @_;

	push @{ $self->{clients} }, { %client, due => 0 };
	return $self->{clients}[-1];
}

# Those that have a backend, whose id is their "pid".
sub connected
{
	my ($self) = @_;

	return grep { $_->{pid} } @{ $self->{clients} };
}

sub _send
{
	my ($client, $type, $body) = @_;
	local $SIG{PIPE} = 'IGNORE';

	# If the backend has gone, the next read says why.
	syswrite $client->{socket}, $type . pack('N', length($body) + 4) . $body;
	$client->{busy_since} = time;
	return;
}

sub _connect
{
	my ($self, $client) = @_;
	my %parameters = (user => scalar getpwuid($>), database => 'postgres', %{ $client->{settings} });

	$client->{socket} = IO::Socket::UNIX->new(Peer => $self->{path})
	  or croak "could not connect to $self->{path}: $!";
	@{$client}{qw(input sql statements)} = ('', 'connecting', 0);
	$self->{connections}++;
	return _send($client, '', pack('N(Z*)*', $PROTOCOL_3_0, %parameters, ''));
}

sub _disconnect
{
	my ($client) = @_;

	$client->{socket}->close;
	delete @{$client}{qw(socket pid busy_since on_row row)};
	return;
}

sub _start_statement
{
	my ($self, $client, $sql, $on_row) = @_;

	return _disconnect($client) if !defined $sql;
	@{$client}{qw(sql on_row)} = ($sql, $on_row);
	$client->{statements}++;
	$self->{statements}++;
	return _send($client, 'Q', "$sql\0");
}

sub _take_message
{
	my ($self, $client, $type, $body) = @_;

	$client->{pid} = unpack 'N', $body if $type eq 'K';
	$client->{row} = [ unpack 'n/(N/a)', $body ] if $type eq 'D' && $client->{on_row};
	if ($type eq 'E')
	{
		my %field = unpack '(aZ*)*', $body;

		delete $client->{row};
		$client->{dismissed} = $field{V} eq 'FATAL';
		$self->{on_error}->($field{C}, $field{M}, $client->{sql});
	}
	if ($type eq 'Z')
	{
		my ($on_row, $row) = delete @{$client}{qw(on_row row)};

		$on_row->(@$row) if $row;
		delete $client->{busy_since};
		$client->{due} = time + $client->{pause}->($client);
	}
	return;
}

sub _receive
{
	my ($self, $client) = @_;

	if (!sysread $client->{socket}, $client->{input}, 65536, length $client->{input})
	{
		$self->{on_error}->('08006', 'the server closed the connection', $client->{sql})
		  if !delete $client->{dismissed};
		return _disconnect($client);
	}
	while (length $client->{input} >= 5)
	{
		my ($type, $length) = unpack 'aN', $client->{input};

		last if length $client->{input} <= $length;
		$self->_take_message($client, $type, substr substr($client->{input}, 0, $length + 1, ''), 5);
	}
	return;
}

# Take in what arrives within some seconds.  Returns how many clients are then busy.
sub _listen
{
	my ($self, $seconds) = @_;
	my @open = grep { $_->{socket} } @{ $self->{clients} };
	my $bits = '';

	vec($bits, fileno $_->{socket}, 1) = 1 for @open;
	if (select($bits, undef, undef, max($seconds, 0)) > 0)
	{
		$self->_receive($_) for grep { vec $bits, fileno $_->{socket}, 1 } @open;
	}

	my @busy = grep { $_->{busy_since} } @open;
	my $overdue = time - $PostgreSQL::Test::Utils::timeout_default;

	croak "no answer to: $_->{sql}" for grep { $_->{busy_since} < $overdue } @busy;
	return scalar @busy;
}

# Let the clients act until $is_over returns true, and wait for their last statements.
sub run
{
	my ($self, $is_over) = @_;

	while (!$is_over->())
	{
		my $now = time;
		my $next = $now + 0.05;

		for my $client (grep { !$_->{busy_since} } @{ $self->{clients} })
		{
			if    ($client->{due} > $now) { $next = min($next, $client->{due}); }
			elsif (!$client->{socket})    { $self->_connect($client); }
			else { $self->_start_statement($client, $client->{behaviour}->($client)); }
		}
		$self->_listen($next - time);
	}
	1 while $self->_listen(0.01);
	return;
}

# Run one statement on each connection, and wait for them all.
sub broadcast
{
	my ($self, $sql) = @_;

	$self->_start_statement($_, $sql) for $self->connected;
	1 while $self->_listen(0.01);
	return;
}

sub dismiss
{
	my ($self) = @_;

	_disconnect($_) for $self->connected;
	return;
}

1;
