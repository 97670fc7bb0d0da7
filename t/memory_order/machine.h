/*
 * machine.h
 *	  A simulated multiprocessor with weak memory ordering.
 *
 * The extension's own source files are compiled with this header first, which
 * turns their barriers and atomic operations into calls of the machine.
 */
#ifndef WT_MACHINE_H
#define WT_MACHINE_H

#include "common/hashfn.h"
#include "port/atomics.h"
#include "port/pg_bitutils.h"

typedef enum Barrier
{
	BARRIER_NONE = 0, /* only a place where others may run */
	BARRIER_READ = 1,
	BARRIER_WRITE = 2,
	BARRIER_FULL = BARRIER_READ | BARRIER_WRITE,
} Barrier;

/*
 * Setting up a run.  Memory that is not declared weak is seen by all at once.  If it is
 * written only under a lock, the machine saves looking for stores at other times.
 */
extern void machine_reset(uint64 seed);
extern void machine_declare_weak(void *start, size_t bytes, bool under_lock);
extern int machine_spawn(void (*body)(int), int argument);
extern void machine_run(void);

/* For the simulated processes. */
extern void machine_barrier(Barrier barrier);
extern void machine_catch_up(void);
extern void machine_await_zero(const volatile uint32 *word);
extern void machine_await_news(void);
extern void machine_set_holds_lock(bool holds_lock);
extern void machine_preempt(void);
extern void machine_stop(int number);
extern void machine_begin_atomic(void);
extern void machine_end_atomic(void);
extern uint32 machine_random(uint32 limit);

/* The linker gathers these, so a barrier is known even if no run comes to it. */
typedef struct pg_attribute_aligned(32) Place
{
	const char *file;
	const char *function;
	int line;
	Barrier barrier;
}
Place;

/* In main.c.  The first may leave the barrier out; the second ends the run. */
extern void barrier_in_source(const Place *place);
extern void fail(const char *what) __attribute__((noreturn));

#define BARRIER_HERE(barrier) \
	do \
	{ \
		static const Place place_ \
			__attribute__((section("places"))) = {__FILE__, __func__, __LINE__, barrier}; \
		barrier_in_source(&place_); \
	} while (0)

#undef pg_read_barrier
#undef pg_write_barrier
#undef pg_memory_barrier
#define pg_read_barrier() BARRIER_HERE(BARRIER_READ)
#define pg_write_barrier() BARRIER_HERE(BARRIER_WRITE)
#define pg_memory_barrier() BARRIER_HERE(BARRIER_FULL)

#define ATOMICALLY(operation) \
	({ \
		__typeof__(operation) atomic_result; \
		machine_begin_atomic(); \
		atomic_result = (operation); \
		machine_end_atomic(); \
		atomic_result; \
	})
#define pg_atomic_exchange_u32(...) ATOMICALLY(pg_atomic_exchange_u32(__VA_ARGS__))
#define pg_atomic_exchange_u64(...) ATOMICALLY(pg_atomic_exchange_u64(__VA_ARGS__))
#define pg_atomic_compare_exchange_u64(...) ATOMICALLY(pg_atomic_compare_exchange_u64(__VA_ARGS__))

/* The definition in clock.h, which says "void", is renamed; the calls go to world.c. */
extern uint64 read_counter(void);
#define wt_clock_counter_ns(parameters) READ_COUNTER_##parameters
#define READ_COUNTER_void read_real_counter(void)
#define READ_COUNTER_ read_counter()

/* A ledger's log must be short to wrap around in a run. */
extern uint32 max_log_size;
#define pg_nextpower2_32(number) Min(pg_nextpower2_32(number), max_log_size)

/* The marks of metrics.c must be near each other to be used again after a reset. */
#define hash_bytes_extended(...) (hash_bytes_extended(__VA_ARGS__) & ~UINT64CONST(0xFFFE))

#endif /* WT_MACHINE_H */
