/*
 * trace_waits.c
 *	  Makes an exact number of waits, quickly, to fill rings and files with.
 */
#include "postgres.h"

#include <semaphore.h>

#include "fmgr.h"
#include "miscadmin.h"
#include "storage/pg_sema.h"
#include "utils/wait_event.h"

PG_MODULE_MAGIC;

PG_FUNCTION_INFO_V1(make_waits);

/* Each is an IPC:BtreePage wait, on a private semaphore that never blocks. */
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
