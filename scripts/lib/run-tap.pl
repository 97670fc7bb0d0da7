#!/usr/bin/perl
# run-tap.pl COUNTS FILE...
#
# Run TAP files and programs as prove would.  Also append "passed failed
# skipped" to COUNTS and the names of the files that failed to COUNTS.failed,
# which prove does not report in a form that can be added up.

use strict;
use warnings FATAL => 'all';

use TAP::Harness;

sub append
{
	my ($path, $line) = @_;

	open my $file, '>>', $path or die "could not open $path: $!";
	print {$file} "$line\n";
	close $file or die "could not write $path: $!";
	return;
}

my ($counts, @files) = @ARGV;
my $harness = TAP::Harness->new(
	{
		jobs => $ENV{WT_JOBS} // 2,
		timer => 1,
		verbosity => $ENV{WT_TEST_VERBOSE} ? 1 : 0,
		exec => sub { return $_[1] =~ /[.]pl\z/ ? undef : [ $_[1] ] },
	});

# BAIL_OUT, which the test modules call when a server will not start, would
# otherwise end the whole run and leave the other files uncounted.
$harness->callback(
	made_parser => sub {
		$_[0]->callback(bailout => sub { $_[0]->{type} = 'comment' });
	});

my $results = $harness->runtests(@files);

for my $name ($results->descriptions)
{
	my ($parser) = $results->parsers($name);
	my $skipped = $parser->skipped;
	my $passed = $parser->passed - $skipped;
	my $failed = $parser->failed;

	# A file that dies or is skipped whole counts as one test.
	$failed ||= 1 if $parser->has_problems;
	$skipped ||= 1 if $parser->skip_all;
	append($counts, "$passed $failed $skipped");
	append("$counts.failed", $name) if $failed;
}
