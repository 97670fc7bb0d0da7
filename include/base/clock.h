/*
 * clock.h
 *	  A monotonic clock in nanoseconds that all processes of the server share.
 *
 * Its origin is arbitrary and its rate is good to a few parts in a million, so
 * turn a reading into a wall-clock time soon after it was taken.
 *
 * It is the CPU's counter for as long as that behaves.  If the counter is given
 * up, the system's clock takes over from where the counter should have been, so
 * that readings from before and after can still be subtracted.
 */
#ifndef WT_BASE_CLOCK_H
#define WT_BASE_CLOCK_H

#include "datatype/timestamp.h"

#include "base/hot.h"

#define WT_NS_PER_MS 1e6
#define WT_NS_PER_US 1000
#define WT_NS_PER_SECOND UINT64CONST(1000000000)

/* Nanoseconds a counter tick, in fixed point; zero when this process does not use the counter. */
#define WT_CLOCK_SCALE_BITS 30
extern WT_HIDDEN uint64 wt_clock_scale;

extern void wt_clock_init(void);
extern const char *wt_clock_name(void);
extern uint64 wt_clock_read_system(void);
extern TimestampTz wt_clock_to_timestamp(uint64 at_ns);

/*
 * These need shared memory, and return true if the caller has given the counter
 * up for the whole server.  Other processes follow at their next
 * wt_clock_verify(), which is safe in the timed path.
 */
extern bool wt_clock_verify(void);
extern bool wt_clock_ask_kernel(void);

static inline uint64
wt_clock_read_counter(void)
{
#ifdef __x86_64__
	return __builtin_ia32_rdtsc();
#else
	uint64 ticks;

	__asm__ volatile("mrs %0, cntvct_el0" : "=r"(ticks));
	return ticks;
#endif
}

#ifdef __x86_64__

/* A tick must be shorter than 4 ns, or the lower half's product would overflow. */
#define WT_CLOCK_MAX_SCALE PG_UINT32_MAX

/*
 * For callers that know the counter to be in use.  It comes in two halves, and to scale each by
 * itself takes half as long as to join them first.  A system call that follows waits for that.
 */
static inline uint64
wt_clock_counter_ns(void)
{
	uint64 low;
	uint64 high;

	__asm__ volatile("rdtsc; imul %2, %0; imul %2, %1"
					 : "=&a"(low), "=&d"(high)
					 : "m"(wt_clock_scale)
					 : "cc");
	return (high << (32 - WT_CLOCK_SCALE_BITS)) + (low >> WT_CLOCK_SCALE_BITS);
}

#else

#define WT_CLOCK_MAX_SCALE PG_INT64_MAX

static inline uint64
wt_clock_counter_ns(void)
{
	return (uint64) ((uint128) wt_clock_read_counter() * wt_clock_scale >> WT_CLOCK_SCALE_BITS);
}

#endif

static inline uint64
wt_clock_now(void)
{
	return unlikely(wt_clock_scale == 0) ? wt_clock_read_system() : wt_clock_counter_ns();
}

/* The time from one reading to another; zero if they are out of order. */
static inline uint64
wt_clock_elapsed(uint64 from_ns, uint64 to_ns)
{
	return to_ns > from_ns ? to_ns - from_ns : 0;
}

#endif /* WT_BASE_CLOCK_H */
