/*
 * machine.h
 *	  A simulated multiprocessor with weak memory ordering.
 *
 * The extension's own source files are compiled with this header first, which
 * turns their barriers and atomic operations into calls of the machine.
 */
#ifndef WT_MACHINE_H
#define WT_MACHINE_H

#include "port/atomics.h"

typedef enum Barrier
{
	BARRIER_NONE = 0, /* only a place where others may run */
	BARRIER_READ = 1,
	BARRIER_WRITE = 2,
	BARRIER_FULL = BARRIER_READ | BARRIER_WRITE,
} Barrier;

/* Setting up a run.  Memory that is not declared weak is seen by all at once. */
extern void machine_reset(uint64 seed);
extern void machine_declare_weak(void *start, size_t bytes);
extern void machine_spawn(void (*body)(int), int argument);
extern void machine_run(void);

/* For the simulated processes. */
extern void machine_barrier(Barrier barrier);
extern void machine_catch_up(void);
extern void machine_await_zero(const volatile uint32 *word);
extern void machine_begin_atomic(void);
extern void machine_end_atomic(void);
extern uint32 machine_random(uint32 limit);

/* In main.c.  The first may leave the barrier out; the second ends the run. */
extern void barrier_in_source(Barrier barrier, const char *file, int line, const char *function);
extern void fail(const char *what) __attribute__((noreturn));

#undef pg_read_barrier
#undef pg_write_barrier
#undef pg_memory_barrier
#define pg_read_barrier() barrier_in_source(BARRIER_READ, __FILE__, __LINE__, __func__)
#define pg_write_barrier() barrier_in_source(BARRIER_WRITE, __FILE__, __LINE__, __func__)
#define pg_memory_barrier() barrier_in_source(BARRIER_FULL, __FILE__, __LINE__, __func__)

#define ATOMICALLY(operation) \
	({ \
		__typeof__(operation) atomic_result; \
		machine_begin_atomic(); \
		atomic_result = (operation); \
		machine_end_atomic(); \
		atomic_result; \
	})
#define pg_atomic_fetch_add_u32(...) ATOMICALLY(pg_atomic_fetch_add_u32(__VA_ARGS__))
#define pg_atomic_compare_exchange_u64(...) ATOMICALLY(pg_atomic_compare_exchange_u64(__VA_ARGS__))

#endif /* WT_MACHINE_H */
