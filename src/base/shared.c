/*
 * shared.c
 *	  Requesting and handing out shared memory.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "storage/ipc.h"
#include "storage/shmem.h"

#include "base/shared.h"

#define LOCK_TRANCHE "wait_timing"
#define MAX_AREAS 40

LWLock *wt_stats_lock = NULL;

static const WtSharedArea *areas[MAX_AREAS];
static int nareas = 0;

static shmem_request_hook_type previous_request_hook;
static shmem_startup_hook_type previous_startup_hook;

/* The area must outlive the call. */
void
wt_shared_add(const WtSharedArea *area)
{
	if (nareas == MAX_AREAS)
		elog(ERROR, "too many shared memory areas in wait_timing");
	areas[nareas++] = area;
}

Size
wt_shared_bytes(void)
{
	Size bytes = 0;

	for (int i = 0; i < nareas; i++)
		bytes = add_size(bytes, CACHELINEALIGN(areas[i]->size()));
	return bytes;
}

/* False unless the library was preloaded. */
bool
wt_shared_is_ready(void)
{
	return wt_stats_lock != NULL;
}

static void
request_memory(void)
{
	if (previous_request_hook)
		previous_request_hook();

	RequestAddinShmemSpace(wt_shared_bytes());
	RequestNamedLWLockTranche(LOCK_TRANCHE, 1);
}

/* Takes indexes of areas. */
static int
compare_places(const void *left, const void *right)
{
	const WtSharedArea *a = areas[*(const int *) left];
	const WtSharedArea *b = areas[*(const int *) right];

	if (a->for_every_process != b->for_every_process)
		return a->for_every_process ? -1 : 1;
	return (a->size() > b->size()) - (a->size() < b->size());
}

static void
allocate_areas(void *memories[MAX_AREAS])
{
	int order[MAX_AREAS];

	for (int i = 0; i < nareas; i++)
		order[i] = i;
	qsort(order, nareas, sizeof(int), compare_places);
	for (int i = 0; i < nareas; i++)
	{
		bool found;

		memories[order[i]] =
			ShmemInitStruct(areas[order[i]]->name, areas[order[i]]->size(), &found);
		Assert(!found);
	}
}

/* No other process exists yet, so there is nothing to lock out. */
static void
start_memory(void)
{
	void *memories[MAX_AREAS] = {0};

	if (previous_startup_hook)
		previous_startup_hook();

	wt_stats_lock = &GetNamedLWLockTranche(LOCK_TRANCHE)->lock;
	allocate_areas(memories);
	for (int i = 0; i < nareas; i++)
		areas[i]->init(memories[i]);
}

void
wt_shared_init(void)
{
	previous_request_hook = shmem_request_hook;
	shmem_request_hook = request_memory;
	previous_startup_hook = shmem_startup_hook;
	shmem_startup_hook = start_memory;
}
