/*
 * waits.c
 *	  Waits of a chosen event and length.  WaitTiming::Waits declares the test_
 *	  functions, WaitTiming sleep_once(), and WaitTiming::Trace make_waits().
 *
 * They all block in the server's own functions, so both sources see them.
 */
#include "postgres.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "access/xact.h"
#include "fmgr.h"
#include "postmaster/bgworker.h"
#include "storage/fd.h"
#include "storage/latch.h"
#include "storage/lock.h"
#include "storage/lwlock.h"
#include "utils/builtins.h"
#include "utils/memutils.h"

#include "base/compat.h"

PG_MODULE_MAGIC;

PG_FUNCTION_INFO_V1(test_sleep);
PG_FUNCTION_INFO_V1(test_hold);
PG_FUNCTION_INFO_V1(test_instant_waits);
PG_FUNCTION_INFO_V1(test_reads);
PG_FUNCTION_INFO_V1(test_exact_wait);
PG_FUNCTION_INFO_V1(test_hold_lwlock);
PG_FUNCTION_INFO_V1(test_hold_lock_manager);
PG_FUNCTION_INFO_V1(test_new_tranche);
PG_FUNCTION_INFO_V1(test_new_custom_event);
PG_FUNCTION_INFO_V1(test_start_worker);
PG_FUNCTION_INFO_V1(test_sleep_in_thread);
PG_FUNCTION_INFO_V1(test_sleep_in_child);
PG_FUNCTION_INFO_V1(sleep_once);
PG_FUNCTION_INFO_V1(make_waits);

PGDLLEXPORT void test_worker_main(Datum in_transaction);

#define SHORT_SLEEP_US 1000

static void
sleep_in(uint32 event, long duration_us)
{
	pgstat_report_wait_start(event);
	pg_usleep(duration_us);
	pgstat_report_wait_end();
}

static void
hold(uint32 event)
{
	for (;;)
	{
		ResetLatch(MyLatch);
		CHECK_FOR_INTERRUPTS();
		(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_EXIT_ON_PM_DEATH, 0, event);
	}
}

/* The shortest wait there is: a system call that fails at once.  Returns its errno. */
static int
wait_instantly(uint32 event)
{
	pgstat_report_wait_start(event);
	(void) pg_fdatasync(-1);
	pgstat_report_wait_end();
	return errno;
}

/* Unlike pg_sleep(), this is one wait whatever becomes of the latch. */
Datum
test_sleep(PG_FUNCTION_ARGS)
{
	sleep_in(PG_GETARG_UINT32(1), (long) (PG_GETARG_FLOAT8(0) * 1000));
	PG_RETURN_VOID();
}

/*
 * A Timeout:PgSleep wait of so many seconds.  pg_sleep() waits again whenever its
 * latch is set, as a parallel worker's often is, and does not wait at all if it
 * loses the CPU for the whole time.  The postmaster's notice that a parallel worker
 * has gone can come during the next statement, and must not cut this short.  Nor must
 * the deadlock timer, which stays armed after its lock wait has ended.
 */
Datum
sleep_once(PG_FUNCTION_ARGS)
{
	sigset_t notices;
	sigset_t before;

	sigemptyset(&notices);
	sigaddset(&notices, SIGUSR1);
	sigaddset(&notices, SIGALRM);
	sigprocmask(SIG_BLOCK, &notices, &before);
	sleep_in(WAIT_EVENT_PG_SLEEP, (long) (PG_GETARG_FLOAT8(0) * 1e6));
	sigprocmask(SIG_SETMASK, &before, NULL);
	PG_RETURN_VOID();
}

/* Wait until cancelled. */
Datum
test_hold(PG_FUNCTION_ARGS)
{
	hold(PG_GETARG_UINT32(0));
	PG_RETURN_VOID();
}

Datum
test_instant_waits(PG_FUNCTION_ARGS)
{
	for (int i = 0; i < PG_GETARG_INT32(0); i++)
		if (wait_instantly(PG_GETARG_UINT32(1)) != EBADF)
			elog(ERROR, "errno was changed: %m");
	PG_RETURN_VOID();
}

/* So many IO:DataFileRead waits, at an offset of a small file.  Returns the last errno, or 0. */
Datum
test_reads(PG_FUNCTION_ARGS)
{
	static File file = -1;
	int error = 0;
	char byte;

	if (file < 0 && (file = PathNameOpenFile("PG_VERSION", O_RDONLY)) < 0)
		elog(ERROR, "could not open PG_VERSION: %m");
	for (int i = 0; i < PG_GETARG_INT32(0); i++)
	{
		errno = 0;
		error =
			FileRead(file, &byte, 1, PG_GETARG_INT64(1), WAIT_EVENT_DATA_FILE_READ) < 0 ? errno : 0;
	}
	PG_RETURN_INT32(error);
}

/* So many IPC:BtreePage waits, to fill rings with, on a semaphore that never blocks. */
Datum
make_waits(PG_FUNCTION_ARGS)
{
	int count = PG_GETARG_INT32(0);
	sem_t semaphore;

	sem_init(&semaphore, 0, count);
	for (int i = 0; i < count; i++)
	{
		CHECK_FOR_INTERRUPTS();
		pgstat_report_wait_start(WAIT_EVENT_BTREE_PAGE);
		PGSemaphoreLock((PGSemaphore) &semaphore);
		pgstat_report_wait_end();
	}
	sem_destroy(&semaphore);
	PG_RETURN_VOID();
}

/* A wait of so many nanoseconds by the clock of fake_clock.c. */
Datum
test_exact_wait(PG_FUNCTION_ARGS)
{
	void (*freeze)(int64) = dlsym(RTLD_DEFAULT, "fake_clock_freeze");
	void (*thaw)(void) = dlsym(RTLD_DEFAULT, "fake_clock_thaw");

	if (freeze == NULL || thaw == NULL)
		elog(ERROR, "fake_clock is not in LD_PRELOAD");
	freeze(PG_GETARG_INT64(0));
	(void) wait_instantly(PG_GETARG_UINT32(1));
	thaw();
	PG_RETURN_VOID();
}

/* Hold an LWLock for as long as a file exists.  The sleeps show that it is held. */
Datum
test_hold_lwlock(PG_FUNCTION_ARGS)
{
	const char *path = text_to_cstring(PG_GETARG_TEXT_PP(0));

	LWLockAcquire(TablespaceCreateLock, LW_EXCLUSIVE);
	while (access(path, F_OK) == 0)
		sleep_in(WAIT_EVENT_PG_SLEEP, 10L * SHORT_SLEEP_US);
	LWLockRelease(TablespaceCreateLock);
	PG_RETURN_VOID();
}

/* The same with all partitions of the lock manager. */
Datum
test_hold_lock_manager(PG_FUNCTION_ARGS)
{
	const char *path = text_to_cstring(PG_GETARG_TEXT_PP(0));

	for (int i = 0; i < NUM_LOCK_PARTITIONS; i++)
		LWLockAcquire(LockHashPartitionLockByIndex(i), LW_EXCLUSIVE);
	while (access(path, F_OK) == 0)
		sleep_in(WAIT_EVENT_PG_SLEEP, 10L * SHORT_SLEEP_US);
	for (int i = 0; i < NUM_LOCK_PARTITIONS; i++)
		LWLockRelease(LockHashPartitionLockByIndex(i));
	PG_RETURN_VOID();
}

/* The event of a new tranche.  Before 19, only this process knows its name. */
Datum
test_new_tranche(PG_FUNCTION_ARGS)
{
	const char *name = text_to_cstring(PG_GETARG_TEXT_PP(0));
	int tranche = wt_new_tranche(MemoryContextStrdup(TopMemoryContext, name));

	PG_RETURN_UINT32(PG_WAIT_LWLOCK | tranche);
}

/* An event of the class Extension or InjectionPoint; NULL if the server has no custom events. */
Datum
test_new_custom_event(PG_FUNCTION_ARGS)
{
#ifdef WT_HAVE_CUSTOM_EVENTS
	const char *name = text_to_cstring(PG_GETARG_TEXT_PP(0));

	PG_RETURN_UINT32(PG_GETARG_BOOL(1) ? WaitEventInjectionPointNew(name) :
										 WaitEventExtensionNew(name));
#else
	PG_RETURN_NULL();
#endif
}

void
test_worker_main(Datum in_transaction)
{
	BackgroundWorkerUnblockSignals();
	BackgroundWorkerInitializeConnection("postgres", NULL, 0);
	if (DatumGetBool(in_transaction))
		StartTransactionCommand();
	hold(PG_WAIT_EXTENSION);
}

/* Start a background worker that waits until it is terminated, and return its pid. */
Datum
test_start_worker(PG_FUNCTION_ARGS)
{
	BackgroundWorker worker = {
		.bgw_name = "test worker",
		.bgw_type = "test worker",
		.bgw_flags = BGWORKER_SHMEM_ACCESS | BGWORKER_BACKEND_DATABASE_CONNECTION,
		.bgw_start_time = BgWorkerStart_RecoveryFinished,
		.bgw_restart_time = BGW_NEVER_RESTART,
		.bgw_function_name = "test_worker_main",
		.bgw_main_arg = PG_GETARG_DATUM(1),
		.bgw_notify_pid = MyProcPid,
	};
	BackgroundWorkerHandle *handle;
	pid_t pid;

	text_to_cstring_buffer(PG_GETARG_TEXT_PP(0), worker.bgw_library_name,
						   sizeof(worker.bgw_library_name));
	if (!RegisterDynamicBackgroundWorker(&worker, &handle) ||
		WaitForBackgroundWorkerStartup(handle, &pid) != BGWH_STARTED)
		elog(ERROR, "could not start the worker");
	PG_RETURN_INT32(pid);
}

static void *
sleep_a_few_times(void *event)
{
	for (int i = 0; i < 5; i++)
		sleep_in(*(uint32 *) event, SHORT_SLEEP_US);
	return NULL;
}

Datum
test_sleep_in_thread(PG_FUNCTION_ARGS)
{
	uint32 event = PG_GETARG_UINT32(0);
	pthread_t thread;

	if (pthread_create(&thread, NULL, sleep_a_few_times, &event) != 0 ||
		pthread_join(thread, NULL) != 0)
		elog(ERROR, "could not run the thread");
	PG_RETURN_VOID();
}

/* The child shares the backend's PGPROC and slot, as that of a procedural language does. */
Datum
test_sleep_in_child(PG_FUNCTION_ARGS)
{
	uint32 event = PG_GETARG_UINT32(0);
	pid_t child = fork();
	int status;

	if (child == 0)
	{
		sleep_a_few_times(&event);
		_exit(0);
	}
	if (child < 0 || waitpid(child, &status, 0) != child || status != 0)
		elog(ERROR, "the child failed");
	PG_RETURN_VOID();
}
