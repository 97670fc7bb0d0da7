/*
 * shared.h
 *	  The library's part of the main shared memory segment.
 */
#ifndef WT_BASE_SHARED_H
#define WT_BASE_SHARED_H

#include "storage/lwlock.h"

/*
 * One module's shared memory.  size() is called once settings and MaxBackends
 * are known.  init() gets that many bytes, aligned to a cache line and not
 * necessarily zeroed.  It runs in the postmaster (or a single-user backend),
 * at start and again after each crash, in the order of registration.
 */
typedef struct WtSharedArea
{
	const char *name;
	Size (*size)(void);
	void (*init)(void *memory);

	/*
	 * A new process pays for each page that it touches, and for each page table.  So the areas that
	 * even a short session uses lie together, the smallest first.
	 */
	bool for_every_process;
} WtSharedArea;

/*
 * Keeps the writers of the totals and the statement table from each other: processes
 * that hand their figures over, and resets.  No reader takes it, and no wait.  Take
 * no other lock, and do not sleep, while holding it.
 */
extern LWLock *wt_stats_lock;

extern void wt_shared_init(void);
extern void wt_shared_add(const WtSharedArea *area);
extern Size wt_shared_bytes(void);
extern bool wt_shared_is_ready(void);

#endif /* WT_BASE_SHARED_H */
