/*
 * clock.c
 *	  Choosing and calibrating the clock.
 *
 * The CPU counter costs under half of clock_gettime(), but is only good if it
 * runs at one rate and agrees across CPUs.  The kernel tests that far better
 * than we could, so we use the counter exactly when the kernel does.
 *
 * The counter can still restart from zero, as after some suspends, or lose the
 * kernel's trust later.  Then the whole server goes over to the system's clock,
 * until its shared memory is next made.
 *
 * The counter is compared with CLOCK_MONOTONIC_RAW, which NTP does not slew.  The
 * system's clock is CLOCK_MONOTONIC, which needs no system call on older kernels.
 */
#include "postgres.h"

#include <time.h>

#include "port/atomics.h"
#include "storage/fd.h"
#include "utils/guc.h"
#include "utils/timestamp.h"

#include "base/clock.h"
#include "base/shared.h"

#define CLOCK_SOURCE_PATH "/sys/devices/system/clocksource/clocksource0/current_clocksource"
#ifdef __x86_64__
#define COUNTER_CLOCK_SOURCE "tsc"
#else
#define COUNTER_CLOCK_SOURCE "arch_sys_counter"
#endif

/* Each end is known to some 30 ns, so the rate is good to a few parts in a million. */
#define CALIBRATION_US 10000
#define CALIBRATION_TRIES 32

/* The counter has stepped if it is off by more than this much and this share of the time. */
#define MAX_DRIFT_NS 1000000
#define MAX_DRIFT_DIVISOR 1000

/* A comparison that took longer was interrupted. */
#define MAX_COMPARISON_NS 100000
#define COMPARISON_TRIES 4

/* Written by any process, with single stores. */
typedef struct WtSharedClock
{
	/* The last comparison that the counter passed: our time less the raw clock's, and when. */
	volatile uint64 lead_ns;
	volatile uint64 compared_raw_ns;

	/* Zero while the counter is in use.  Then it is set once: our time less the system's. */
	pg_atomic_uint64 system_offset_ns;
} WtSharedClock;

typedef enum ClockSetting
{
	CLOCK_SETTING_AUTO,
	CLOCK_SETTING_SYSTEM,
} ClockSetting;

/* The two clocks at one moment. */
typedef struct Reading
{
	uint64 ticks;
	uint64 raw_ns;
} Reading;

/* What the counter has done since the last comparison that it passed. */
typedef enum Step
{
	STEP_UNKNOWN, /* every try was interrupted */
	STEP_NONE,
	STEP_BACK,
	STEP_FORWARD,
} Step;

typedef struct Comparison
{
	Step step;
	uint64 lead_ns;
	uint64 raw_ns;
} Comparison;

static const struct config_enum_entry clock_options[] = {
	{"auto", CLOCK_SETTING_AUTO, false},
	{"system", CLOCK_SETTING_SYSTEM, false},
	{NULL, 0, false},
};

static int clock_setting = CLOCK_SETTING_AUTO;

WT_USUAL_DATA uint64 wt_clock_scale = 0;

static WT_HOT_DATA uint64 system_offset_ns = 0;
static WtSharedClock *shared;

static uint64
read_kernel_clock(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return (uint64) now.tv_sec * WT_NS_PER_SECOND + now.tv_nsec;
}

uint64
wt_clock_read_system(void)
{
	return read_kernel_clock(CLOCK_MONOTONIC) + system_offset_ns;
}

/* "otherwise" is the answer if the kernel will not say. */
static bool
kernel_uses_counter(bool otherwise)
{
	FILE *file = AllocateFile(CLOCK_SOURCE_PATH, "r");
	char line[64];
	bool uses;

	if (file == NULL)
		return otherwise;
	uses = fgets(line, sizeof(line), file) != NULL ? strcmp(line, COUNTER_CLOCK_SOURCE "\n") == 0 :
													 otherwise;
	FreeFile(file);
	return uses;
}

/* Keep the tightest of several tries, since any one may be interrupted. */
static Reading
read_both_clocks(void)
{
	Reading best = {0};
	uint64 best_width = PG_UINT64_MAX;

	for (int i = 0; i < CALIBRATION_TRIES; i++)
	{
		uint64 before = read_kernel_clock(CLOCK_MONOTONIC_RAW);
		uint64 ticks = wt_clock_read_counter();
		uint64 width = read_kernel_clock(CLOCK_MONOTONIC_RAW) - before;

		if (width < best_width)
		{
			best_width = width;
			best.ticks = ticks;
			best.raw_ns = before + width / 2;
		}
	}
	return best;
}

/* Returns zero if the counter will not do. */
static uint64
calibrate(void)
{
	Reading first = read_both_clocks();
	Reading last;
	uint128 scale;

	do
	{
		pg_usleep(CALIBRATION_US);
		last = read_both_clocks();
	} while (last.raw_ns - first.raw_ns < (uint64) CALIBRATION_US * WT_NS_PER_US);

	if (last.ticks <= first.ticks)
		return 0;
	scale = ((uint128) (last.raw_ns - first.raw_ns) << WT_CLOCK_SCALE_BITS) /
			(last.ticks - first.ticks);
	return scale <= WT_CLOCK_MAX_SCALE ? (uint64) scale : 0;
}

/* Our time less the raw clock's.  Returns false if every try was interrupted. */
static bool
compare_clocks(uint64 *lead_ns, uint64 *raw_ns)
{
	for (int i = 0; i < COMPARISON_TRIES; i++)
	{
		*raw_ns = read_kernel_clock(CLOCK_MONOTONIC_RAW);
		*lead_ns = wt_clock_counter_ns() - *raw_ns;
		if (read_kernel_clock(CLOCK_MONOTONIC_RAW) - *raw_ns < MAX_COMPARISON_NS)
			return true;
	}
	return false;
}

/* Returns whether this process was the first to do so. */
static bool
give_up_counter(void)
{
	uint64 unset = 0;
	uint64 offset_ns = 0;

	/* An interruption between the two readings lowers the result, so take the highest. */
	for (int i = 0; i < COMPARISON_TRIES; i++)
	{
		uint64 due_ns = read_kernel_clock(CLOCK_MONOTONIC_RAW) + shared->lead_ns;
		uint64 found_ns = due_ns - read_kernel_clock(CLOCK_MONOTONIC);

		if (i == 0 || (int64) (found_ns - offset_ns) > 0)
			offset_ns = found_ns;
	}
	return pg_atomic_compare_exchange_u64(&shared->system_offset_ns, &unset, offset_ns | 1);
}

static Comparison
compare_with_last(void)
{
	uint64 last_raw_ns = shared->compared_raw_ns;
	uint64 last_lead_ns = shared->lead_ns;
	Comparison now = {STEP_UNKNOWN};
	int64 tolerance_ns;
	int64 gain_ns;

	if (!compare_clocks(&now.lead_ns, &now.raw_ns))
		return now;
	tolerance_ns = MAX_DRIFT_NS + wt_clock_elapsed(last_raw_ns, now.raw_ns) / MAX_DRIFT_DIVISOR;
	gain_ns = (int64) (now.lead_ns - last_lead_ns);
	if (gain_ns < -tolerance_ns)
		now.step = STEP_BACK;
	else
		now.step = gain_ns > tolerance_ns ? STEP_FORWARD : STEP_NONE;
	return now;
}

static void
accept_comparison(Comparison comparison)
{
	shared->lead_ns = comparison.lead_ns;
	shared->compared_raw_ns = comparison.raw_ns;
}

static bool
counter_has_stepped_back(void)
{
	Comparison now = compare_with_last();

	if (now.step == STEP_NONE)
		accept_comparison(now);
	return now.step == STEP_BACK;
}

bool
wt_clock_verify(void)
{
	bool first = false;

	if (wt_clock_scale == 0)
		return false;
	if (pg_atomic_read_u64(&shared->system_offset_ns) == 0 && counter_has_stepped_back())
		first = give_up_counter();

	system_offset_ns = pg_atomic_read_u64(&shared->system_offset_ns);
	pg_compiler_barrier();
	if (system_offset_ns != 0)
		wt_clock_scale = 0;
	return first;
}

/*
 * A step forward is time that has passed, as in a suspend, or else a counter that races.  So it
 * is accepted only here, if the kernel still trusts the counter after we have seen the step.
 */
bool
wt_clock_ask_kernel(void)
{
	Comparison now;

	if (wt_clock_scale == 0)
		return false;
	now = compare_with_last();
	if (!kernel_uses_counter(true))
		return give_up_counter();
	if (now.step == STEP_FORWARD)
		accept_comparison(now);
	return false;
}

static Size
clock_size(void)
{
	return sizeof(WtSharedClock);
}

static void
start_clock(void *memory)
{
	uint64 lead_ns = 0;
	uint64 raw_ns = 0;

	/* After a crash, the kernel may have changed its mind. */
	if (!kernel_uses_counter(true))
		wt_clock_scale = 0;
	if (wt_clock_scale != 0)
		(void) compare_clocks(&lead_ns, &raw_ns);
	shared = memory;
	shared->lead_ns = lead_ns;
	shared->compared_raw_ns = raw_ns;
	pg_atomic_init_u64(&shared->system_offset_ns, 0);
}

void
wt_clock_init(void)
{
	static const WtSharedArea area = {"wait_timing clock", clock_size, start_clock,
									  .for_every_process = true};

	wt_shared_add(&area);
	DefineCustomEnumVariable("wait_timing.clock", "Selects the clock that times waits.",
							 "\"auto\" uses the CPU's counter where the kernel does.",
							 &clock_setting, CLOCK_SETTING_AUTO, clock_options, PGC_POSTMASTER, 0,
							 NULL, NULL, NULL);

	if (clock_setting == CLOCK_SETTING_AUTO && kernel_uses_counter(false))
		wt_clock_scale = calibrate();
}

const char *
wt_clock_name(void)
{
	return wt_clock_scale != 0 ? "counter" : "system";
}

/*
 * Measured back from now, so that neither an error in the rate nor a step of
 * the wall clock builds up over the server's life.  Safe in the timed path.
 */
TimestampTz
wt_clock_to_timestamp(uint64 at_ns)
{
	TimestampTz now = GetCurrentTimestamp();

	return now - (int64) (wt_clock_now() - at_ns) / WT_NS_PER_US;
}
