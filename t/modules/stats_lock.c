/*
 * stats_lock.c
 *	  Holds wait_timing's lock until a file appears, as a very slow reader would.
 */
#include "postgres.h"

#include <unistd.h>

#include "fmgr.h"
#include "storage/lwlock.h"
#include "utils/builtins.h"
#include "utils/wait_event.h"

#define POLL_US 2000
#define MAX_POLLS 90000

PG_MODULE_MAGIC;

PG_FUNCTION_INFO_V1(hold_stats_lock);

Datum
hold_stats_lock(PG_FUNCTION_ARGS)
{
	const char *path = text_to_cstring(PG_GETARG_TEXT_PP(0));
	LWLock *lock = &GetNamedLWLockTranche("wait_timing")->lock;

	LWLockAcquire(lock, LW_EXCLUSIVE);
	pgstat_report_wait_start(PG_WAIT_EXTENSION);
	for (int i = 0; i < MAX_POLLS && access(path, F_OK) != 0; i++)
		pg_usleep(POLL_US);
	pgstat_report_wait_end();
	LWLockRelease(lock);
	PG_RETURN_VOID();
}
