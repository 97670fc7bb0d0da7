/*
 * sleep_once.c
 *	  A sleep that is always exactly one wait.
 *
 * pg_sleep() waits again whenever its latch is set, as a parallel worker's often
 * is, and does not wait at all if it loses the CPU for the whole time.
 */
#include "postgres.h"

#include "fmgr.h"
#include "utils/wait_event.h"

PG_MODULE_MAGIC;

PG_FUNCTION_INFO_V1(sleep_once);

Datum
sleep_once(PG_FUNCTION_ARGS)
{
	pgstat_report_wait_start(WAIT_EVENT_PG_SLEEP);
	pg_usleep((long) (PG_GETARG_FLOAT8(0) * 1e6));
	pgstat_report_wait_end();
	PG_RETURN_VOID();
}
