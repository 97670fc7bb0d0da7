/*
 * hot.h
 *	  Marks for what every wait or statement touches.
 *
 * Between two of a process's statements the CPU forgets most of our code and data, so
 * they cost by the branch taken, and then by the cache line, more than by the
 * instruction.  These keep them side by side, and the rest out of the way.
 */
#ifndef WT_BASE_HOT_H
#define WT_BASE_HOT_H

/*
 * The first is for the few functions of a prepared SELECT at the defaults.  The next three are for
 * those that a trace or any other statement, a simple query, and a transaction block add to them.
 */
#define WT_USUAL __attribute__((hot, section("wt_usual")))
#define WT_TRACED __attribute__((hot, section("wt_traced")))
#define WT_UNPREPARED __attribute__((hot, section("wt_unprepared")))
#define WT_BLOCK __attribute__((hot, section("wt_block")))
#define WT_HOT __attribute__((hot))
#define WT_COLD __attribute__((cold, noinline))

/*
 * For the first usual function, whose file the Makefile links first.  Then they all fit in one
 * page, and stay where they are when other code changes.  That matters because a system call
 * evicts the code at some offsets in a page more than that at others.
 */
#define WT_USUAL_FIRST WT_USUAL pg_attribute_aligned(4096)

/* Like unlikely(), for a way that is common enough to be kept straight from there on. */
#if __GNUC__ >= 9
#define WT_SECOND_WAY(condition) __builtin_expect_with_probability((condition), 1, 0.35)
#else
#define WT_SECOND_WAY(condition) (condition)
#endif

/* Keeps the compiler from sharing what follows with another way, which would take a branch. */
#define WT_OWN_WAY() __asm__ volatile("" : : "n"(__LINE__))

/* The variables of those sets, packed into the fewest cache lines. */
#define WT_USUAL_DATA __attribute__((section("wt_usual_data"), aligned(8)))

/* Also for what every process writes as it starts or exits, where each page costs a fault. */
#define WT_HOT_DATA __attribute__((section(".data.wt_hot")))

/* Told that a variable is in this library, the compiler needs no register for its address. */
#define WT_HIDDEN __attribute__((visibility("hidden")))

#endif /* WT_BASE_HOT_H */
