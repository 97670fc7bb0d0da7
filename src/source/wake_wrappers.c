/*
 * wake_wrappers.c
 *	  Wrappers of the calls with which one process wakes another.
 *
 * They work whatever this process's own capture is, since it is the sleeper's
 * trace that wants to know.
 */
#include "postgres.h"

#include <semaphore.h>
#include <signal.h>

#include "source/internal.h"

static pg_noinline int
unusual_sem_post(sem_t *semaphore)
{
	if (wt_in_main_thread())
		wt_note_semaphore_wakeup(semaphore);
	return sem_post(semaphore);
}

/*
 * The waiter for an LWLock is often still on its way to sleep, and a post that overtakes it spares
 * both a system call.  So under contention one cache miss here costs whole percents of throughput.
 */
static WT_USUAL int
wrap_sem_post(sem_t *semaphore)
{
	return wt_no_wakeups_wanted() ? sem_post(semaphore) : unusual_sem_post(semaphore);
}

/* SetLatch() sends this signal, and nothing else does. */
static int
wrap_kill(pid_t pid, int signal)
{
	if (signal == SIGURG && wt_wakeups_wanted() && wt_in_main_thread())
		wt_note_latch_wakeup(pid);
	return kill(pid, signal);
}

const WtImport *
wt_wake_wrappers_prepare(void)
{
	static const WtImport imports[] = {
		WT_IMPORT("sem_post", wrap_sem_post),
		WT_IMPORT("kill", wrap_kill),
		{NULL, NULL},
	};

	return imports;
}
