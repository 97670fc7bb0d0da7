# wait_timing_report() and wait_timing_report_rounds().
use strict;
use warnings;
use utf8;

use Encode     qw(decode encode);
use List::Util qw(max sum0);
use PostgreSQL::Test::Utils;
use Test::More;
use WaitTiming                qw(:all);
use WaitTiming::Report        qw(:all);
use WaitTiming::StagedHistory qw(:all);

my $node = start_node('main', { extra => [qw(--encoding=UTF8 --locale=C)] }, 'fsync = on', "timezone = 'UTC'",
	'wait_timing.lock_min_duration = 50ms', 'wait_timing.slow_min_duration = 200ms');
my $admin = session($node, 'client_encoding=UTF8');

sub report
{
	my ($arguments, $session) = @_;

	return sql($session // $admin, "SELECT * FROM wait_timing_report($arguments)");
}

sub rounds
{
	my ($arguments, $session) = @_;

	return sql($session // $admin, "SELECT * FROM wait_timing_report_rounds($arguments)");
}

sub mark
{
	my ($label) = @_;

	return sql($admin, encode('UTF-8', "SELECT wait_timing_mark(\$label\$$label\$label\$)"));
}

subtest 'before any mark' => sub {
	is_deeply([ faults_of(rounds('')) ], [], 'all of history is one round');
	like($admin->error("SELECT wait_timing_report_rounds('a')"), qr/ERROR: +42704: history has no mark labelled "a"\nHINT: +Begin/,
		'a label is an error');
};

# Each second has statements 1 to n, which wait for 1 to n ms: the even ones to read, the odd ones for the WAL.
create_history_functions($node);

my $writer = history_writer($node, 'staged');

sql($writer, <<~'SQL');
	SELECT history_mark('user', 'long'), history_record(600, 3), history_mark('settings', 'work_mem: 4MB -> 8MB'),
	       history_mark('user', 'short'), history_record(60, 3),
	       history_mark('user', 'busy'), history_record(30, 20), history_mark('stop', NULL), history_pause(30),
	       history_mark('start', NULL), history_record(60, 20),
	       history_mark('user', 'twin'), history_mark('user', 'busy'), history_record(60, 10), history_mark('user', 'end')
	SQL
$writer->quit;

my $staged = "directory => 'staged'";

subtest 'known figures' => sub {
	my $page = report("'2030-01-01 00:11', '2030-01-01 00:13', $staged");

	is_deeply([ faults_of($page) ], [], 'the page is sound');
	is_deeply(
		[ titles_of($page) ],
		[
			'Sessions over time', 'Load', 'Wait events', 'Latency over time', 'Statements',
			'Applications, users and databases', 'Background processes', 'Relations', 'Lock episodes',
			'Slow executions', 'CPU', 'Settings and marks', 'Completeness'
		],
		'and has every section');
	is_deeply([ row_of($page, 'IO:DataFileRead') ], [ '0.11', '52%', '9.9 s', '900' ], 'an event, over the 90 s that were recorded');
	is_deeply([ row_of($page, 'Transactions') ], [ '1,800', '20.0' ], 'transactions');
	is_deeply([ row_of($page, 'Time of all sessions') ], [ '18.9 s', '210 ms', '10.5 ms' ], 'time a second and a transaction');
	is_deeply([ row_of($page, 'SELECT ? FROM t20') ], [ '0.020', '9.5%', '1.8 s', '0' ], 'the largest statement');
	is_deeply([ row_of($page, '10 others') ], [ '0.055', '26%', '4.95 s', '0' ], 'the sum of those with no row');
	is_deeply([ row_of($page, 'walwriter') ], [ '<0.001', '90 µs' ], 'a background process');
	is_deeply([ row_of($page, 'On a CPU: not measured') ], [], 'what is not known is not zero');
	is_deeply(
		[ findings_of($page) ],
		[
			"52% of the sessions' time went to reading data that was not in shared buffers. Above all, that is IO:DataFileRead.",
			'48% of it went to waiting for WAL to reach the disk, as a commit does. Above all, that is IO:WalSync.',
			'History lacks 30 s of the period. Averages are of the rest.'
		],
		'the summary');
	like($page, qr{>no history</text>}, 'the gap is drawn');
	like(words_of($page), qr/00:11:30 stop .*00:12:00 start/, 'and so are the marks');
};

subtest 'comparisons' => sub {
	my $page = rounds("'short', 'long', $staged");

	is_deeply([ row_of($page, 'IO:WalSync') ], [ '0.004 (0.004)', '0', '2.00 (2.00)' ], 'the same load for a tenth as long is no change');
	is((row_of($page, 'Transactions'))[0], '180 (1,800)', 'though its sums are smaller');
	is((findings_of($page))[0], 'A setting changed: work_mem: 4MB -> 8MB at 00:10:00.', 'the setting comes first');

	$page = rounds("'busy', 'busy', $staged");
	like(words_of($page), qr/Round busy: 2030-01-01 00:13:00 to 00:14:00 .* Baseline busy: 2030-01-01 00:11:00 to 00:13:00/,
		'one label twice is its last two rounds');
	is((labels_of($page, 'Statement'))[0], 'SELECT ? FROM t20', 'a statement that is gone has changed most');
	is_deeply([ (row_of($page, 'SELECT ? FROM t20'))[ 0, 1 ] ], [ '0 (0.020)', '-0.020' ], 'by all that it had');

	like(words_of(rounds("'busy', 'twin', $staged")), qr/There is no history of the baseline/,
		'a mark at the same moment as the next begins an empty round');

	my $range = "'2030-01-01 00:13', '2030-01-01 00:14', $staged";

	like(words_of(report("$range, $_")), qr/Baseline: 2030-01-01 00:01:00 to 00:02:00/, "$_ alone gives a baseline as long")
	  for "baseline_since => '2030-01-01 00:01'", "baseline_until => '2030-01-01 00:02'";
	like(join("\n", findings_of(report("$range, baseline_since => '2001-01-01'"))), qr/^There is no history of the baseline/m,
		'a baseline without history leaves the period alone');
};

subtest 'both formats have the same tables' => sub {
	my $page = rounds("'busy', 'long', $staged");
	my $text = rounds("'busy', 'long', ' Text', $staged");
	my %words = map { $_ => 1 } split ' ', $text;
	my @cells = map { split ' ', s/µ/u/gr } map { @$_ } map { @$_ } tables_of($page);

	cmp_ok(scalar @cells, '>', 500, 'the tables were found');
	is_deeply([ grep { !$words{$_} && !$words{"$_,"} } @cells ], [], 'the text has every word and figure of them');
	is_deeply([ $text =~ /\n\n\n(.*)\n=+$/gm ], [ titles_of($page) ], 'under the same titles');
};

subtest 'unusual ranges' => sub {
	my %ranges = (
		'one second' => [ "'2030-01-01 00:00:05', '2030-01-01 00:00:06'", qr/00:00:05 to 00:00:06 UTC \(1 s\)/ ],
		'a microsecond' => [ "'2030-01-01 00:00:05.1', '2030-01-01 00:00:05.100001'", qr/\(1 s\)/ ],
		'before history' => [ "'2001-01-01', '2001-01-02'", qr/There is no history of the period.* 2030-01-01 00:00:00 to 00:14:00/ ],
		'after history' => [ "'2040-01-01'", qr/There is no history of the period/ ],
		'within a gap' => [ "'2030-01-01 00:11:40', '2030-01-01 00:11:50'", qr/There is no history of the period/ ],
		'35 days' => [ "last => '35 days'", qr/History begins at 2030-01-01 00:00:00, later than/ ],
		'all time' => [ "'-infinity', 'infinity', baseline_since => '-infinity'", qr/Little changed/ ],
		'the ends of time' => [ "'4713-01-01 BC', '294276-01-01', baseline_until => '4713-01-02 BC'", qr/no history of the baseline/ ]);

	for my $name (sort keys %ranges)
	{
		my ($arguments, $expected) = @{ $ranges{$name} };
		my $page = report("$arguments, $staged");

		is_deeply([ faults_of($page) ], [], "$name: the page is sound");
		like(words_of($page), $expected, "$name: it says what it has");
		like(report("$arguments, $staged, format => 'text'") =~ s/\s+/ /gr, $expected, "$name: so does the text");
	}
};

subtest 'bad arguments' => sub {
	my %errors = (
		"report(format => 'pdf')" => qr/22023: there is no report format "pdf"\nHINT/,
		"report(now(), now() - interval '1 h')" => qr/22023: since must be earlier than until/,
		'report(baseline_since => now(), baseline_until => now())' => qr/22023: baseline_since must be earlier/,
		"report(directory => 'base')" => qr/55000: there is no history in directory "base"/,
		"report_rounds('Shrot', $staged)" => qr/42704: history has no mark labelled "Shrot"\nHINT: +Perhaps you meant "short"/,
		"report_rounds('long', 'long', $staged)" => qr/22023: only one round is labelled "long"/);

	like($admin->error("SELECT wait_timing_$_"), $errors{$_}, $_) for sort keys %errors;
};

subtest 'privileges' => sub {
	sql($admin, 'CREATE ROLE plain; CREATE ROLE monitor IN ROLE pg_read_all_stats');
	for my $function (qw(wait_timing_report wait_timing_report_rounds))
	{
		like($admin->error("SET ROLE plain; SELECT $function()"), qr/42501.*pg_read_all_stats/s, "$function needs pg_read_all_stats");
		like(sql($admin, "SET ROLE monitor; SELECT $function()"), qr/<h2>Load/, 'which is enough');
		like($admin->error("SELECT $function($staged)"), qr/42501.*pg_read_server_files/s, 'but not for a directory');
	}
	like(sql($admin, "RESET ROLE; GRANT pg_read_server_files TO monitor; SET ROLE monitor; SELECT wait_timing_report($staged)"),
		qr/FROM t20/, 'until it has that role too');
	sql($admin, 'RESET ROLE');
};

subtest "users' text stays text" => sub {
	my $markup = q{</code></title></svg><script>a</script>"'&lt;%s%n};
	my $controls = "\x01\x02\e[31m\r\n\tz";
	my $wide = 'é' . ('表' x 60);
	my $user = session($node, 'client_encoding=UTF8');

	sql($admin, "CREATE DATABASE $_ ENCODING $_ TEMPLATE template0") for qw(latin1 sql_ascii);
	$node->safe_psql($_, 'CREATE EXTENSION wait_timing') for qw(latin1 sql_ascii);
	sql($user, "SET application_name = \$\$$markup\$\$");
	mark("$markup$controls");

	# Lists of different lengths make them different statements.
	my @aliases = ($markup =~ s/"/""/r, "a$controls", substr $wide, 0, 20);

	sql($user, encode('UTF-8', qq{SELECT pg_sleep(0.1) AS "$aliases[$_]"} . ', 1' x $_)) for 0 .. $#aliases;
	mark($wide);

	my $arguments = encode('UTF-8', "NULL, \$\$$markup$controls\$\$");

	for my $case ([qw(postgres UTF8 é表)], [qw(postgres LATIN1 é\xe8)], [qw(postgres SJIS 表)], [qw(latin1 UTF8 é\xe8)],
		[qw(latin1 LATIN1 é\xe8)], [qw(sql_ascii UTF8 é表)], [qw(sql_ascii LATIN1 é\xe8)])
	{
		my ($database, $encoding, $expected) = @$case;
		my $reader = session($node, "dbname=$database", "client_encoding=$encoding");
		my $page = rounds($arguments, $reader);
		my $text = decode({ SJIS => 'shiftjis', UTF8 => 'UTF-8' }->{$encoding} // $encoding,
			rounds("$arguments, 'text'", $reader), Encode::FB_CROAK);
		my $name = "in $database, for a client in $encoding";

		is_deeply([ faults_of($page) ], [], "$name: the page is sound");
		is((labels_of($page, 'Application'))[0], $markup, "$name: markup is shown as it was typed");
		ok(index(words_of($page), $expected) >= 0 && index($text, $expected) >= 0, "$name: so is what is not ASCII");
		unlike($text, qr/[^\n\P{Cc}]/, "$name: the text has no control character");
		cmp_ok(max(map { length s/\p{East_Asian_Width=Wide}/../gr } split /\n/, $text), '<=', 98, "$name: and fits its width");
		$reader->quit;
	}
	$user->quit;
};

subtest 'a pile-up' => sub {
	my ($root, $deploy, @readers) = map { session($node, "application_name=$_") } qw(<root> deploy web web web);
	my $table = 'public."<orders>"';

	sql($admin, "CREATE TABLE $table ()");
	mark('pile-up');
	sql($root, "BEGIN; SELECT count(*) FROM $table; SELECT 1");
	$deploy->start("TRUNCATE $table");
	wait_until_blocked($admin, $deploy->pid, 'Lock:relation');
	for my $reader (@readers)
	{
		$reader->start("TABLE $table");
		wait_until_blocked($admin, $reader->pid, 'Lock:relation');
	}
	poll_sql($admin, 'SELECT count(*) FROM wait_timing_blocking(clock_timestamp() - interval \'0.6 s\') WHERE waiting_ms > 0', 4);
	sql($root, 'COMMIT');
	$_->finish for $deploy, @readers;
	poll_sql($admin, "SELECT count(*) FROM wait_timing_slow_executions(event => 'Lock:relation')", 4);
	poll_sql($admin, 'SELECT max(sessions_blocked) FROM wait_timing_lock_episodes()', 4);
	mark('pile-up over');

	my $page = rounds("'pile-up'");
	my $words = words_of($page);
	my ($root_pid, $deploy_pid) = map { $_->pid } $root, $deploy;

	is_deeply([ faults_of($page) ], [], 'the page is sound');
	like(join("\n", findings_of($page)),
		qr/^<root> \(pid $root_pid\) blocked 4 sessions on \Q$table\E\. .* idle in transaction\. It took the lock with \QSELECT count(*) FROM $table\E/m,
		'the summary names the root, and the statement that took the lock');
	like(
		$words,
		qr/$root_pid\)\ holds\ AccessShareLock .* $deploy_pid\)\ waits\ for\ AccessExclusiveLock
		   .* web\ \(pid\ \d+\)\ waits\ for\ AccessShareLock\ on\ \Q$table\E,\ and\ so\ do\ 2\ more/x,
		'the tree has a line for sessions that are alike');

	my ($relations) = $page =~ m{(<section id="relations">.*?</section>)}s;

	is((row_of($relations, "$table in postgres"))[-1], 4, 'the table has its four waits');
	like(join("\n", findings_of($page)), qr/^The relation that was waited for most is \Q$table\E in postgres, .* Lock:relation/m,
		'and is in the summary');

	my ($slow) = $page =~ m{(<section id="slow">.*?</section>)}s;

	is((row_of($slow, "TABLE $table"))[-1], 3, 'slow executions have a row for each statement');
	like(words_of($slow), qr/TRUNCATE \Q$table\E Lock:relation \d+%.* deploy \(pid $deploy_pid\)/, 'with its waits and its session');
	like(rounds("'pile-up', format => 'text'"), qr/^ {8}web \(pid \d+\) waits for/m, 'the text indents the tree');
	$_->quit for $root, $deploy, @readers;
};

# Lengths and relations are stored at the marks, so they include what came after this range.
subtest 'a range that ends between two marks' => sub {
	my ($holder, $waiter) = map { session($node) } 1 .. 2;

	sql($admin, 'CREATE TABLE within AS SELECT 1; CREATE TABLE later ()');

	my $since = mark('calm');

	sql($holder, 'BEGIN; DELETE FROM within');
	sql($waiter, "SET lock_timeout = '1s'");
	$waiter->error('DELETE FROM within');
	sql($holder, 'ROLLBACK');

	# Two long sleeps make that the largest kind of time, wherever the second ends.
	$_->start('SELECT pg_sleep(0.001); SELECT pg_sleep(1.7)') for $holder, $waiter;
	$_->finish for $holder, $waiter;

	my $until = sql($admin, "SELECT date_trunc('second', clock_timestamp())");

	sql($holder, 'BEGIN; LOCK later');
	sql($waiter, "SET lock_timeout = '2s'");
	$waiter->error('TABLE later');
	sql($admin, 'SELECT pg_sleep(0.001) FROM generate_series(1, 100)');
	$_->quit for $holder, $waiter;
	mark('calm over');
	plan skip_all => 'a minute ended meanwhile'
	  if sql($admin, "SELECT date_trunc('minute', now()) > '$since'") eq 't';

	my $page = report("'$since', '$until'");
	my $findings = join "\n", findings_of($page);

	like(words_of($page), qr/public\.later in postgres.* Relations are recorded each minute and at each mark, so the figures here are of/,
		'the relations say which time they are of');
	like($findings, qr/waited for most is public\.within/, "the summary names the range's own");
	like($findings, qr/Timeout:PgSleep\./, 'and gives no mean of another time');
	unlike(join("\n", findings_of(report("'$since', '$until', baseline_since => '$since'::timestamptz - interval '1 ms', baseline_until => '$since'"))),
		qr/public\.later/, 'nor does a comparison blame that time');
};

subtest 'two rounds of pgbench' => sub {
	my %transactions = (off => 300, on => 100);
	my $script = $node->basedir . '/insert.sql';

	append_to_file($script, 'INSERT INTO log DEFAULT VALUES;');
	sql($admin, 'CREATE TABLE log ()');
	for my $value (qw(off on))
	{
		sql($admin, "ALTER SYSTEM SET synchronous_commit = $value; SELECT pg_reload_conf()");
		poll_sql($admin, "SELECT count(*) FROM wait_timing_marks WHERE label LIKE 'synchronous_commit: % -> $value'", 1);
		mark($value);
		$node->pgbench("-n -c 4 -t $transactions{$value} -f $script", 0, [qr/processed: ${\(4 * $transactions{$value})}\//], [],
			"synchronous_commit = $value");
		mark("$value done");
	}

	my $page = rounds("'on', 'off'");
	my @counted = map { tr/,//dr } (row_of($page, 'Transactions'))[0] =~ /([\d,]+)/g;
	my @findings = findings_of($page);

	note join "\n", @findings;
	is_deeply([ faults_of($page) ], [], 'the page is sound');
	like($findings[0], qr/^A setting changed: synchronous_commit: off -> on at/, 'it names the setting first');
	like($findings[1], qr/^Time spent waiting for WAL .* rose from .*:WAL(Write|Sync)/i, 'then the WAL');
	like((labels_of($page, 'Wait event'))[0], qr/:WAL(Write|Sync)$/i, 'which leads the events');
	like((row_of($page, 'INSERT INTO log DEFAULT VALUES'))[0], qr/^[\d.]+ \(/, 'the statement is in both');

	# The mark that begins a round commits within it.
	is_deeply(\@counted, [ map { 4 * $transactions{$_} + 1 } qw(on off) ], "its transactions are pgbench's, and the mark's");

	my $bounds = join ', ', map { "(SELECT mark_time FROM wait_timing_marks WHERE label = '$_')" } 'on', 'on done';
	my ($calls, $p99_ms) = split /\|/,
	  sql($admin, "SELECT calls, p99_ms FROM wait_timing_history_events($bounds) WHERE lower(wait_event) = 'walsync'");

	$page = rounds("'on'");

	my @figures = row_of($page, grep { /:WALSync/i } labels_of($page, 'Wait event'));
	my ($shares) = $page =~ m{(<svg [^>]*aria-label="IO:WALSync">.*?</svg>)}is;

	is($figures[3] =~ tr/,//dr, $calls, "its waits are those of history's own reader");
	cmp_ok(abs(milliseconds($figures[7]) / $p99_ms - 1), '<', 0.01, 'and so is their p99');
	cmp_ok(abs(sum0($shares =~ m{: ([\d.]+)%</title>}g) - 100), '<', 4, 'its histogram adds up');
	like($page, qr/aria-label="Waits for \w+:WAL\w+, by length"/i, 'and there is a heat map');
};

subtest 'while history is off' => sub {
	sql($admin, 'ALTER SYSTEM SET wait_timing.history = off; SELECT pg_reload_conf()');
	poll_sql($admin, 'SELECT error IS NOT NULL FROM wait_timing_history_info');
	$admin->start('SELECT * FROM wait_timing_report()');

	my ($page, $warnings) = $admin->finish;

	like((findings_of($page))[-1], qr/^History is not up to date: .*wait_timing.history/, 'the page says so');
	is(scalar(() = $warnings =~ /WARNING/g), 1, 'and so does one warning');
};

$node->stop;
done_testing();
