/*
 * sleep_wrappers.c
 *	  Wrappers of the calls in which a process sleeps until something happens.
 */
#include "postgres.h"

#include <semaphore.h>
#include <sys/epoll.h>
#include <sys/select.h>
#include <sys/sem.h>
#include <time.h>

#include "access/xlogrecovery.h"
#include "storage/ipc.h"
#include "storage/latch.h"
#include "storage/shmem.h"

#include "source/internal.h"

WT_HOT_DATA bool wt_latch_read_expected = false;

/* What the epoll_wait() before the read of the latch's descriptor has learned. */
static struct
{
	bool wait_is_over; /* whatever the latch says */
	const Latch *latch;
} latch_read;

static const Latch *recovery_latch;
static shmem_startup_hook_type previous_startup_hook;

/* Latches and sockets */

#if WT_HAVE_RECOVERY_CONTROL

static const Latch *
locate_recovery_latch(void)
{
	return &XLogRecoveryCtl->recoveryWakeupLatch;
}

#else

/* The start of xlogrecovery.c's private XLogRecoveryCtlData. */
typedef struct RecoveryControlHead
{
	bool hot_standby_active;
	bool promote_is_triggered;
	Latch wakeup_latch;
} RecoveryControlHead;

static const Latch *
locate_recovery_latch(void)
{
	bool found;
	RecoveryControlHead *control =
		ShmemInitStruct("XLOG Recovery Ctl", XLogRecoveryShmemSize(), &found);

	return found ? &control->wakeup_latch : NULL;
}

#endif

static void
find_recovery_latch(void)
{
	if (previous_startup_hook)
		previous_startup_hook();
	recovery_latch = locate_recovery_latch();
}

/*
 * The latch that the process is sleeping on, or NULL.  The startup process
 * has a second one; testing its owner also shows that we looked in the right place.
 */
static inline const Latch *
awaited_latch(void)
{
	if (MyLatch != NULL && MyLatch->maybe_sleeping)
		return MyLatch;
	if (AmStartupProcess() && MyProc != NULL && recovery_latch != NULL &&
		recovery_latch->owner_pid == MyProcPid && recovery_latch->maybe_sleeping)
		return recovery_latch;
	return NULL;
}

/*
 * WaitEventSetWait() sleeps again after a signal that did not set its latch.
 * That includes the stale SIGURG left by a handler that ended an earlier wait.
 * Of a latch that we do not know, such as an extension's own, we cannot tell.
 */
static inline bool
latch_ends_wait(const Latch *latch)
{
	return latch == NULL || latch->is_set;
}

static inline bool
includes_latch(const struct epoll_event *events, int count)
{
	for (int i = 0; i < count; i++)
		if (wt_poll_is_of_latch(&events[i]))
			return true;
	return false;
}

/* A sleep that neither a socket nor the time ended may have been ended by whoever set the latch. */
static inline void
note_poll(const struct epoll_event *events, int result, int timeout)
{
	bool by_signal = result < 0 || (result == 1 && includes_latch(events, 1));

	if (wt_notes_wanted && wt_in_main_thread())
		wt_note_poll(timeout != 0, by_signal ? awaited_latch() : NULL);
}

static int
watch_epoll_wait(int epoll_fd, struct epoll_event *events, int max_events, int timeout)
{
	int result;

	if (likely(!wt_notes_wanted))
		return epoll_wait(epoll_fd, events, max_events, timeout);
	result = epoll_wait(epoll_fd, events, max_events, timeout);
	note_poll(events, result, timeout);
	return result;
}

/* A zero timeout is the last look at the sockets once the latch is set. */
int
wt_end_poll(const struct epoll_event *events, int timeout, int result)
{
	const Latch *latch = awaited_latch();

	note_poll(events, result, timeout);
	wt_latch_read_expected = includes_latch(events, result);
	if (wt_latch_read_expected)
	{
		latch_read.wait_is_over = result > 1 || timeout == 0;
		latch_read.latch = latch;
	}
	else
		wt_wait_end(!wt_interrupted(result) || timeout == 0 || latch_ends_wait(latch));
	return result;
}

void
wt_end_latch_read(void)
{
	wt_latch_read_expected = false;
	wt_wait_end(latch_read.wait_is_over || latch_ends_wait(latch_read.latch));
}

int
wt_wrap_epoll_wait(int epoll_fd, struct epoll_event *events, int max_events, int timeout)
{
	int result;

	if (wt_gate_is_shut(WT_GATE_OFF) || !wt_wait_begin(wt_current_event(), (WtAwaited){0}))
		return epoll_wait(epoll_fd, events, max_events, timeout);
	result = epoll_wait(epoll_fd, events, max_events, timeout);
	if (!wt_poll_found_socket(events, result))
		return wt_end_poll(events, timeout, result);
	wt_wait_end(true);
	return 1;
}

/* Semaphores */

/* LWLockAcquire() and the two group updates sleep again after a wake-up meant for something else.
 */
static inline bool
semaphore_wait_is_over(uint32 event)
{
	if (unlikely(MyProc == NULL))
		return true;
	if (likely(wt_event_is_lightweight(event)))
		return !MyProc->lwWaiting;
	return !MyProc->procArrayGroupMember && !MyProc->clogGroupMember;
}

static inline WtAwaited
on_semaphore(const void *semaphore)
{
	return (WtAwaited){.on_own_semaphore = MyProc != NULL && (void *) MyProc->sem == semaphore};
}

WT_WRAPPER(int, sem_wait, sem_wait, (sem_t * semaphore), (semaphore), true,
		   !wt_interrupted(result) && semaphore_wait_is_over(event), on_semaphore(semaphore), );

WT_WRAPPER(int, semop, semop, (int set, struct sembuf *operations, size_t count),
		   (set, operations, count), operations->sem_op < 0,
		   !wt_interrupted(result) && semaphore_wait_is_over(event),
		   (WtAwaited){.on_own_semaphore = true}, );

/* Sleeps (pg_usleep() is select() on 15) and shell commands */

WT_WRAPPER(int, nanosleep, nanosleep, (const struct timespec *duration, struct timespec *remaining),
		   (duration, remaining), true, true, (WtAwaited){0}, );

WT_WRAPPER(int, select, select,
		   (int count, fd_set *readable, fd_set *writable, fd_set *failed, struct timeval *timeout),
		   (count, readable, writable, failed, timeout), true, true, (WtAwaited){0}, );

/* NOLINTNEXTLINE(cert-env33-c): it is the server's own call */
WT_WRAPPER(int, system, system, (const char *command), (command), true, true, (WtAwaited){0}, );

const WtImport *
wt_sleep_wrappers_prepare(WtSource source)
{
	static const WtImport imports[] = {
		WT_IMPORT("epoll_wait", wt_wrap_epoll_wait),
		WT_IMPORT("sem_wait", wrap_sem_wait),
		WT_IMPORT("semop", wrap_semop),
		WT_IMPORT("nanosleep", wrap_nanosleep),
		WT_IMPORT("select", wrap_select),
		WT_IMPORT("system", wrap_system),
		{NULL, NULL},
	};
	static const WtImport beside_hook[] = {
		WT_IMPORT("epoll_wait", watch_epoll_wait),
		{NULL, NULL},
	};

	previous_startup_hook = shmem_startup_hook;
	shmem_startup_hook = find_recovery_latch;
	return source == WT_SOURCE_CORE ? beside_hook : imports;
}
