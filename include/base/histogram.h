/*
 * histogram.h
 *	  The count, sum and distribution of a set of durations.
 *
 * Fine buckets are log-linear: one below 512 ns, four to each power of two up
 * to 2^40 ns (18 minutes), and an open one.  Users see 32 coarse buckets, each
 * a sum of fine ones.  Nothing here uses server state.
 */
#ifndef WT_BASE_HISTOGRAM_H
#define WT_BASE_HISTOGRAM_H

#define WT_FINE_FIRST_POWER 9
#define WT_FINE_LAST_POWER 40
#define WT_FINE_LAST_NS (UINT64CONST(1) << WT_FINE_LAST_POWER)
#define WT_FINE_STEP_BITS 2
#define WT_FINE_STEPS (1 << WT_FINE_STEP_BITS)
#define WT_FINE_BUCKETS ((WT_FINE_LAST_POWER - WT_FINE_FIRST_POWER) * WT_FINE_STEPS + 2)
#define WT_COARSE_BUCKETS 32

/* Of IEEE 754, which PostgreSQL requires. */
#define WT_DOUBLE_FRACTION_BITS 52
#define WT_DOUBLE_EXPONENT_BIAS 1023

/*
 * Time added up over processes.  In 64 bits, the idle time of 5,000 connections
 * would wrap around in six weeks.  Files may hold up to the maximum, which
 * leaves room to add up any number of them.
 */
typedef uint128 WtTotalNs;

#define WT_TOTAL_NS_MAX (((WtTotalNs) 1 << 96) - 1)

typedef struct WtHistogram
{
	uint64 calls; /* always the sum of the buckets */
	WtTotalNs total_ns;
	uint64 max_ns;
	uint64 buckets[WT_FINE_BUCKETS];
} WtHistogram;

/*
 * A double is log-linear too: its exponent is the power of two, and the first bits of its fraction
 * are the step.  The conversion is exact at these lengths, and takes fewer cycles than finding the
 * highest bit does on some CPUs.
 */
static inline int64
wt_histogram_bucket(uint64 duration_ns)
{
	double duration = (double) (int64) duration_ns;
	uint64 bits;

	if (unlikely(duration_ns < (UINT64CONST(1) << WT_FINE_FIRST_POWER)))
		return 0;
	if (unlikely(duration_ns >= WT_FINE_LAST_NS))
		return WT_FINE_BUCKETS - 1;

	memcpy(&bits, &duration, sizeof(bits));
	return (int64) (bits >> (WT_DOUBLE_FRACTION_BITS - WT_FINE_STEP_BITS)) + 1 -
		   (int64) (WT_DOUBLE_EXPONENT_BIAS + WT_FINE_FIRST_POWER) * WT_FINE_STEPS;
}

extern uint64 wt_histogram_fine_lower_ns(int bucket);
extern uint64 wt_histogram_coarse_lower_ns(int bucket);

extern void wt_histogram_add(WtHistogram *histogram, uint64 duration_ns);
extern void wt_histogram_merge(WtHistogram *into, const WtHistogram *from);
extern void wt_histogram_subtract(WtHistogram *from, const WtHistogram *earlier);

extern void wt_histogram_coarsen(const WtHistogram *histogram, uint64 coarse[WT_COARSE_BUCKETS]);
extern double wt_histogram_percentile_ns(const WtHistogram *histogram, int percent);

#endif /* WT_BASE_HISTOGRAM_H */
