# The core source beside another user of the hooks, loaded before or after it.
use strict;
use warnings;

use Test::More;
use WaitTiming        qw(:all);
use WaitTiming::Waits qw(:all);

my $module = test_module('hook_windows');
my $node = start_node('main');

create_wait_functions($node);
$node->stop;

for my $libraries ("$module, wait_timing", "wait_timing, $module")
{
	subtest $libraries =~ /^wait_timing/ ? 'loaded after us' : 'loaded before us' => sub {
		$node->append_conf('postgresql.conf',
			"shared_preload_libraries = '$libraries'\nwait_timing.source = core");
		$node->start;
		create_hook_windows($node);

		# One statement, because the module also books a window when the next begins.
		is( sql($node,
				qq{WITH waited AS MATERIALIZED (SELECT wait_timing_reset(), test_instant_waits(3))
				SELECT (SELECT windows FROM hook_windows() WHERE wait_event = '$TEST_EVENT' AND waited IS NOT NULL)
				FROM waited}),
			3,
			'it sees each wait begin and end');
		is(total_calls($node, $TEST_EVENT), 3, 'and so do we');
		$node->stop;
	};
}

done_testing();
