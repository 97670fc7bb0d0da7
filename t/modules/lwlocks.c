/*
 * lwlocks.c
 *	  Takes chosen LWLocks in a chosen order.  It must be preloaded.
 *
 * A step is one of:
 *	named N			lock N of the tranche "test_named"
 *	loose N			one of two locks of the tranche "test_loose", in a struct of ours
 *	mapping N		partition N of the buffer mapping
 *	page OID N		the buffer that holds block N of a relation
 *	until PATH		no lock: sleep until the file exists
 *	unseen PATH		the same, under no wait event
 * A lock is taken in shared mode if "shared " comes first, and on 19 a page in
 * share-exclusive mode after "hint ".
 */
#include "postgres.h"

#include <unistd.h>

#include "access/relation.h"
#include "fmgr.h"
#include "miscadmin.h"
#include "storage/buf_internals.h"
#include "storage/ipc.h"
#include "storage/shmem.h"
#include "utils/builtins.h"
#include "utils/wait_event.h"

#include "base/compat.h"

#define NAMED_LOCKS 24
#define LOOSE_LOCKS 2
#define MAX_STEPS 32
#define POLL_US 1000
#define MAX_POLLS 180000

PG_MODULE_MAGIC;

PGDLLEXPORT void _PG_init(void);
PG_FUNCTION_INFO_V1(take_lwlocks);

typedef struct Step
{
	LWLock *lock; /* or NULL */
	LWLockMode mode;
	Buffer buffer;
	int buffer_mode;
	uint32 event; /* of the sleep for the path */
	const char *path;
} Step;

static LWLock *loose_locks;
static shmem_request_hook_type previous_request_hook;
static shmem_startup_hook_type previous_startup_hook;

static void
request_locks(void)
{
	if (previous_request_hook)
		previous_request_hook();
	RequestNamedLWLockTranche("test_named", NAMED_LOCKS);
	RequestAddinShmemSpace(LOOSE_LOCKS * sizeof(LWLock));
}

static void
create_locks(void)
{
	int tranche = wt_new_tranche("test_loose");
	bool found;

	if (previous_startup_hook)
		previous_startup_hook();
	loose_locks = ShmemInitStruct("test_loose", LOOSE_LOCKS * sizeof(LWLock), &found);
	for (int i = 0; i < LOOSE_LOCKS; i++)
		LWLockInitialize(&loose_locks[i], tranche);
}

void
_PG_init(void)
{
	previous_request_hook = shmem_request_hook;
	shmem_request_hook = request_locks;
	previous_startup_hook = shmem_startup_hook;
	shmem_startup_hook = create_locks;
}

static uint32
next_number(char **words)
{
	return (uint32) strtoul(strsep(words, " "), NULL, 10);
}

static Step
parse_step(char *words)
{
	Step step = {.mode = LW_EXCLUSIVE, .buffer_mode = BUFFER_LOCK_EXCLUSIVE};
	const char *kind = strsep(&words, " ");

	if (strcmp(kind, "shared") == 0)
	{
		step.mode = LW_SHARED;
		step.buffer_mode = BUFFER_LOCK_SHARE;
		kind = strsep(&words, " ");
	}
#if WT_HAVE_BUFFER_LOCKS
	else if (strcmp(kind, "hint") == 0)
	{
		step.buffer_mode = BUFFER_LOCK_SHARE_EXCLUSIVE;
		kind = strsep(&words, " ");
	}
#endif

	if (strcmp(kind, "named") == 0)
		step.lock = &GetNamedLWLockTranche("test_named")[next_number(&words)].lock;
	else if (strcmp(kind, "loose") == 0)
		step.lock = &loose_locks[next_number(&words)];
	else if (strcmp(kind, "mapping") == 0)
		step.lock = BufMappingPartitionLockByIndex(next_number(&words));
	else if (strcmp(kind, "page") == 0)
	{
		Relation relation = relation_open(next_number(&words), AccessShareLock);

		step.buffer = ReadBuffer(relation, next_number(&words));
		relation_close(relation, NoLock);
	}
	else if (strcmp(kind, "until") == 0)
		step = (Step){.path = words, .event = PG_WAIT_EXTENSION};
	else if (strcmp(kind, "unseen") == 0)
		step.path = words;
	else
		elog(ERROR, "unknown step \"%s\"", kind);
	return step;
}

static void
take_step(const Step *step)
{
	if (BufferIsValid(step->buffer))
	{
		LockBuffer(step->buffer, step->buffer_mode);
		return;
	}
	if (step->lock != NULL)
	{
		LWLockAcquire(step->lock, step->mode);
		return;
	}
	pgstat_report_wait_start(step->event);
	for (int i = 0; i < MAX_POLLS && access(step->path, F_OK) != 0; i++)
		pg_usleep(POLL_US);
	pgstat_report_wait_end();
}

/* Take the steps, which commas separate, and release the locks; so many times. */
Datum
take_lwlocks(PG_FUNCTION_ARGS)
{
	char *words = text_to_cstring(PG_GETARG_TEXT_PP(0));
	Step steps[MAX_STEPS];
	int count = 0;

	while (words != NULL && count < MAX_STEPS)
		steps[count++] = parse_step(strsep(&words, ","));

	for (int round = 0; round < PG_GETARG_INT32(1); round++)
	{
		for (int i = 0; i < count; i++)
			take_step(&steps[i]);

		/* Let others find the locks taken, however few CPUs there are. */
		pg_usleep(1);
		for (int i = 0; i < count; i++)
			if (BufferIsValid(steps[i].buffer))
				LockBuffer(steps[i].buffer, BUFFER_LOCK_UNLOCK);
		LWLockReleaseAll();
	}

	for (int i = 0; i < count; i++)
		if (BufferIsValid(steps[i].buffer))
			ReleaseBuffer(steps[i].buffer);
	PG_RETURN_VOID();
}
