/*
 * unit_test.h
 *	  What the unit tests share: TAP output, seeded random numbers, and memory
 *	  that ends at a fence.
 */
#ifndef WT_UNIT_TEST_H
#define WT_UNIT_TEST_H

#include <sys/mman.h>
#include <unistd.h>

#include "common/pg_prng.h"

static int tests_run;

/* A test that draws from it seeds it first. */
static pg_prng_state generator;

/* What a failed Assert calls, in our code or in PostgreSQL's headers.  Only the server has one. */
#ifdef USE_ASSERT_CHECKING
#if PG_VERSION_NUM >= 160000
void
ExceptionalCondition(const char *condition, const char *file, int line)
#else
void
ExceptionalCondition(const char *condition, const char *type, const char *file, int line)
#endif
{
	abort();
}
#endif

static inline void
ok(bool passed, const char *name)
{
	printf("%sok %d - %s\n", passed ? "" : "not ", ++tests_run, name);
}

/* Prints the plan, without which the program fails; returns main()'s result. */
static inline int
done_testing(void)
{
	printf("1..%d\n", tests_run);
	return 0;
}

/* Both ends included. */
static inline uint64
random_between(uint64 low, uint64 high)
{
	return pg_prng_uint64_range(&generator, low, high);
}

static inline uint64
below(uint64 limit)
{
	return random_between(0, limit - 1);
}

/* A byte that it is a segmentation fault to read, with this much room before it. */
static inline char *
make_fence(size_t room)
{
	size_t page = sysconf(_SC_PAGESIZE);
	char *memory;

	room = TYPEALIGN(page, room);
	memory = mmap(NULL, room + page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (memory == MAP_FAILED || mprotect(memory + room, page, PROT_NONE) != 0)
		abort();
	return memory + room;
}

#endif /* WT_UNIT_TEST_H */
