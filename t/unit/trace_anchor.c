/*
 * trace_anchor.c
 *	  Wall-clock times of a trace, against made-up clocks that drift and are set.
 */
#include "postgres.h"

#include <time.h>

#include "unit_test.h"

#define SECOND INT64CONST(1000000000)
#define DAY (86400 * SECOND)

/* Our clock, and how the wall clock differs from it. */
static int64 now_ns;
static int64 drift_ppm;
static int64 step_ns;
static int interruptions;

static int64
true_wall_ns(int64 at_ns)
{
	return 1700000000 * SECOND + at_ns + at_ns / 1000000 * drift_ppm + step_ns;
}

static int
read_wall_clock(struct timespec *wall)
{
	wall->tv_sec = true_wall_ns(now_ns) / SECOND;
	wall->tv_nsec = true_wall_ns(now_ns) % SECOND;
	if (interruptions-- > 0)
		now_ns += SECOND / 100;
	return 0;
}

#define clock_gettime(clock, wall) read_wall_clock(wall)
#include "../../src/trace/anchor.c" /* NOLINT(bugprone-suspicious-include) */

uint64 wt_clock_scale = 0;

uint64
wt_clock_read_system(void)
{
	return now_ns;
}

static void
check(WtAnchor anchor, int64 expected_ns, const char *name)
{
	int64 error_ns = (int64) anchor.at_ns + anchor.offset_ns - expected_ns;

	ok(llabs(error_ns) < 10000, name);
}

int
main(void)
{
	WtAnchor anchor;
	int64 expected_ns;

	drift_ppm = -200;
	now_ns = 365 * DAY;
	anchor = wt_anchor_now();
	check(anchor, true_wall_ns(now_ns), "after a year of drift");

	now_ns += 3 * DAY;
	check(wt_anchor_advance(anchor, now_ns - 2 * DAY), true_wall_ns(now_ns - 2 * DAY),
		  "the start of a long wait after a long computation");

	interruptions = 2;
	anchor = wt_anchor_now();
	check(anchor, true_wall_ns((int64) anchor.at_ns), "measurements that lose the CPU");

	drift_ppm = 0;
	anchor = wt_anchor_now();
	expected_ns = true_wall_ns(now_ns + SECOND);
	now_ns += 10 * SECOND;
	step_ns = -3600 * SECOND;
	check(wt_anchor_advance(anchor, anchor.at_ns + SECOND), expected_ns, "before the clock is set");
	check(wt_anchor_advance(anchor, now_ns - SECOND), true_wall_ns(now_ns - SECOND), "and after");
	return done_testing();
}
