/*
 * server.c
 *	  Just enough of a server for the extension's timed path and its readers.
 *
 * Functions that the scenarios never reach are left undefined; calling one ends
 * the run with its name.
 */
#include "postgres.h"

#include <pthread.h>

#include "mb/pg_wchar.h"
#include "storage/shmem.h"
#include "tcop/tcopprot.h"
#include "utils/dsa.h"
#include "utils/guc.h"
#include "utils/hsearch.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "base/shared.h"
#include "core/execution.h"
#include "core/internal.h"
#include "stats/handover.h"
#include "stats/metrics.h"
#include "stats/statement_table.h"
#include "stats/totals.h"
#include "trace/control.h"
#include "trace/detail.h"
#include "trace/drainer.h"
#include "trace/gap.h"
#include "trace/ring.h"
#include "trace/trace_store.h"
#include "trace/waker.h"
#include "trace/writer.h"
#include "world.h"

#define ARENA_BYTES ((Size) 256 * 1024 * 1024)
#define MAX_LIST_LENGTH 16

/* As much as the scenarios use. */
#define WEAK_STATEMENTS 10
#define WEAK_CELLS 16
#define WEAK_TOTALS_BYTES ((Size) 24 * 1024)
#define WEAK_TABLE_BYTES ((Size) 6 * 1024)
#define WEAK_METRICS_BYTES 512
#define WEAK_EXTRA_BYTES 32

/* All that a run allocates, handed out in order. */
static struct
{
	Size used;
	char pg_attribute_aligned(64) bytes[ARENA_BYTES];
} * arena;

/* How much of the next shared area is weak, from its start. */
static Size weak_bytes;
static bool weak_under_lock;

uint32 max_log_size;
WtWatch wt_watch;

/* PostgreSQL's side. */

int MaxBackends = SLOTS - NUM_AUXILIARY_PROCS;
int MyProcPid;
PGPROC *MyProc;
PROC_HDR *ProcGlobal;
uint32 *my_wait_event_info;
#if PG_VERSION_NUM >= 170000
ProcNumber MyProcNumber;
#else
AuxProcType MyAuxProcType = NotAnAuxProcess;
#endif
BackendType MyBackendType = B_BACKEND;
BackgroundWorker *MyBgworkerEntry;
Latch *MyLatch;
MemoryContext CurrentMemoryContext;
MemoryContext CurTransactionContext;
ProcessingMode Mode = NormalProcessing;
TimestampTz MyStartTimestamp;
bool proc_exit_inprogress;
volatile sig_atomic_t InterruptPending;
const char *debug_query_string;
Portal ActivePortal;

/* The size goes before the memory, for repalloc_huge(). */
void *
palloc(Size size)
{
	char *memory = arena->bytes + arena->used + 64;

	require(size < ARENA_BYTES / 2 && arena->used < ARENA_BYTES / 2 - 128,
			"an allocation is absurdly large, or a reader never ends");
	arena->used += 64 + TYPEALIGN(64, size);
	((Size *) memory)[-1] = size;
	return memory;
}

List *
lappend(List *list, void *datum)
{
	if (list == NIL)
	{
		list = palloc0(offsetof(List, initial_elements) + MAX_LIST_LENGTH * sizeof(ListCell));
		list->elements = list->initial_elements;
	}
	require(list->length < MAX_LIST_LENGTH, "more rows than there are events");
	list->elements[list->length++].ptr_value = datum;
	return list;
}

void
list_sort(List *list, list_sort_comparator compare)
{
	if (list != NIL)
		qsort(list->elements, list->length, sizeof(ListCell),
			  (int (*)(const void *, const void *)) compare);
}

struct HTAB
{
	HASHCTL control;
	List *entries;
};

HTAB *
hash_create(const char *name, long size, const HASHCTL *control, int flags)
{
	HTAB *table = palloc(sizeof(HTAB));

	*table = (HTAB){*control, NIL};
	return table;
}

/* Only HASH_ENTER. */
void *
hash_search(HTAB *table, const void *key, HASHACTION action, bool *found)
{
	Size keysize = table->control.keysize;
	ListCell *cell;

	*found = false;
	foreach(cell, table->entries)
		if ((*found = memcmp(lfirst(cell), key, keysize) == 0))
			return lfirst(cell);
	table->entries =
		lappend(table->entries, memcpy(palloc(table->control.entrysize), key, keysize));
	return llast(table->entries);
}

/* Every lock is exclusive here, and none is taken while another is held. */
bool
LWLockAcquire(LWLock *lock, LWLockMode mode)
{
	machine_await_zero(&lock->state.value);
	lock->state.value = 1;
	machine_set_holds_lock(true);
	machine_barrier(BARRIER_FULL);
	return true;
}

bool
LWLockConditionalAcquire(LWLock *lock, LWLockMode mode)
{
	return lock->state.value == 0 && LWLockAcquire(lock, mode);
}

void
LWLockRelease(LWLock *lock)
{
	machine_barrier(BARRIER_FULL);
	machine_set_holds_lock(false);
	lock->state.value = 0;
}

/* It makes epochs. */
bool
pg_strong_random(void *buffer, size_t bytes)
{
	memcpy(buffer, &world->clock_ns, bytes);
	return true;
}

/* clang-format off */
void *palloc0(Size size) { return memset(palloc(size), 0, size); }
void *palloc_extended(Size size, int flags) { return palloc(size); }
void *repalloc_huge(void *old, Size size) { return memcpy(palloc(size), old, ((Size *) old)[-1]); }
void pfree(void *pointer) {}
char *pstrdup(const char *in) { return memcpy(palloc(strlen(in) + 1), in, strlen(in) + 1); }
MemoryContext AllocSetContextCreateInternal(MemoryContext parent, const char *name, Size least,
											Size first, Size most) { return NULL; }
void MemoryContextReset(MemoryContext context) {}
void MemoryContextDelete(MemoryContext context) {}
void DefineCustomIntVariable(const char *name, const char *brief, const char *more, int *value,
							 int boot, int least, int most, GucContext context, int flags,
							 GucIntCheckHook check, GucIntAssignHook assign, GucShowHook show) {}
int pthread_atfork(void (*prepare)(void), void (*parent)(void), void (*child)(void)) { return 0; }
void pg_usleep(long microseconds) { machine_barrier(BARRIER_NONE); }
const char *GetBackendTypeDesc(BackendType type) { return "client backend"; }
int GetDatabaseEncoding(void) { return PG_SQL_ASCII; }
TimestampTz GetCurrentTimestamp(void) { return 1; }
Size add_size(Size s1, Size s2) { return s1 + s2; }
Size mul_size(Size s1, Size s2) { return s1 * s2; }
int LWLockNewTrancheId(void) { return 0; }
void LWLockRegisterTranche(int tranche_id, const char *tranche_name) {}
void LWLockInitialize(LWLock *lock, int tranche_id) {}
Size dsa_minimum_size(void) { return 1; }

/* The extension's other modules. */

LWLock *wt_stats_lock;
uint64 wt_clock_scale = UINT64CONST(1) << WT_CLOCK_SCALE_BITS;
WtExecution wt_execution = {.identified = true};
WtStore *wt_trace_store;
WtTraceSettings wt_trace_settings = {.ring_size_kb = 32};

bool wt_clock_verify(void) { return false; }
TimestampTz wt_clock_to_timestamp(uint64 at_ns) { return (TimestampTz) at_ns; }
int wt_event_name_compare(WtEventName a, WtEventName b) { return strcmp(a.name, b.name); }
void wt_execution_catch_up(void) {}
void wt_execution_set_capturing(bool capturing) {}
const char *wt_statement_text_clip(WtStatementText text, int max_bytes, int *length, bool *cut)
	{ *length = 0; return ""; }
WtAnchor wt_anchor_now(void) { return (WtAnchor){world->clock_ns, 0}; }
WtAnchor wt_anchor_advance(WtAnchor anchor, uint64 to_ns) { return (WtAnchor){to_ns, 0}; }
WtTraceOptions wt_trace_settings_options(void) { return (WtTraceOptions){.query_text = true}; }
void wt_detail_set_traced(bool traced, const WtWait *wait) {}
void wt_detail_wait_begins(const WtWait *wait) {}
void wt_detail_wait_paused(const WtWait *wait) {}
bool wt_drainer_is_assured(void) { return true; }
bool wt_drainer_is_me(void) { return false; }
void wt_drainer_wake(void) {}
void wt_drainer_wake_if_idle(void) {}
void wt_gap_extend(const WtRingOwner *owner, const WtTraceDemand *demand, WtAnchor now,
				   uint64 *next_seq) {}
void wt_identity_process_began(const WtSharedSlot *slot) {}
void wt_identity_connected(void) {}
bool wt_identity_refresh(void) { return false; }
const WtIdentity *wt_identity_own(void) { static const WtIdentity none; return &none; }
void wt_gap_end(uint64 at_ns, uint64 *next_seq) {}
WtGaps wt_gap_copy_all(void) { return (WtGaps){0}; }
List *wt_store_list(const WtStore *store) { return NIL; }
void wt_waker_stop_resting(void) {}
/* clang-format on */

WtEventName
wt_event_name(uint32 event)
{
	static const char *const names[] = {"a", "b", "c", "d"};
	uint32 index = event - key_of_event(0);

	require(index < EVENTS || event == WT_EVENT_RUNNING, "an event that nobody waited for");
	return (WtEventName){"io", index < EVENTS ? names[index] : "running"};
}

void
wt_shared_add(const WtSharedArea *area)
{
	Size bytes = Min(weak_bytes, area->size());
	void *memory = memset(palloc(area->size()), 0, bytes);

	area->init(memory);
	if (bytes > 0)
		machine_declare_weak(memory, bytes, weak_under_lock);
	weak_bytes = 0;
}

/* The scenarios' side. */

static void
add_area(void (*init)(void), Size bytes, bool under_lock)
{
	weak_bytes = bytes;
	weak_under_lock = under_lock;
	init();
}

static void
fill_and_declare(void *start, int byte, Size bytes)
{
	machine_declare_weak(memset(start, byte, bytes), bytes, false);
}

void
world_create(void)
{
	if (arena == NULL)
		arena = aligned_alloc(64, sizeof(*arena));
	arena->used = 0;
	world = palloc0(sizeof(World));
	wt_stats_lock = palloc0(sizeof(LWLock));
	ProcGlobal = palloc0(sizeof(PROC_HDR));
	ProcGlobal->allProcs = palloc0(SLOTS * sizeof(PGPROC));
	memset(wt_listeners, 0, sizeof(wt_listeners));

	add_area(wt_slot_init, offsetof(WtSharedSlots, slots), true);
	world->resets[world->nresets++] = (TrueReset){0, wt_slots->reset_ns, wt_slots->reset_ns};
	for (WtSharedSlot *slot = wt_slots->slots; slot < wt_slots->slots + SLOTS; slot++)
		machine_declare_weak(slot, offsetof(WtSharedSlot, statements), false);
}

/* What a slot does not use yet holds the figures of earlier owners, so it is not zero. */
void
world_add_tables(int max_statements, uint32 log_size)
{
	for (WtSharedSlot *slot = wt_slots->slots; slot < wt_slots->slots + SLOTS; slot++)
	{
		WtSharedAnnex *annex = slot->annex;

		fill_and_declare(slot->statements, 1, WEAK_STATEMENTS * sizeof(WtSharedStatement));
		fill_and_declare(slot->entries, 1, EVENTS_PER_SLOT * sizeof(WtSharedEntry));
		for (int i = 0; i < WEAK_CELLS; i++)
		{
			memset(&slot->cells[i], 1, sizeof(WtSharedCell));
			slot->cells[i].tag = key_of_event(0);
			slot->cells[i].entry = slot->entries;
		}
		machine_declare_weak(slot->cells, WEAK_CELLS * sizeof(WtSharedCell), false);
		if (slot != wt_slots->slots)
			continue;
		fill_and_declare(annex->baselines, 0, EVENTS_PER_SLOT * sizeof(annex->baselines[0]));
		fill_and_declare(annex->floors, 1, EVENTS_PER_SLOT * sizeof(annex->floors[0]));
	}

	wt_max_statements = max_statements;
	max_log_size = log_size;
	add_area(wt_totals_init, WEAK_TOTALS_BYTES, true);
	add_area(wt_statement_table_init, WEAK_TABLE_BYTES, true);
	add_area(wt_metrics_init, WEAK_METRICS_BYTES, false);
	wt_handover_init();
}

/* The extension makes an empty pool; real rings are too large to fill in a short run. */
void
world_add_rings(int count, uint32 bytes)
{
	add_area(wt_ring_init, SIZE_MAX, true);

	/* The lock is in that area, and must not be weak. */
	wt_trace_lock = palloc0(sizeof(LWLock));
	wt_ring_pool = (WtRingPool){palloc(SLOTS * sizeof(void *)), count, bytes};
	for (int i = 0; i < count; i++)
	{
		WtSharedRing *ring = palloc0(sizeof(WtSharedRing) + bytes + WT_RING_MAX_RECORD);

		wt_ring_pool.rings[i] = ring;
		machine_declare_weak(ring, offsetof(WtSharedRing, tail_text), false);
		machine_declare_weak(ring->data, bytes + sizeof(WtRingRecord) + WEAK_EXTRA_BYTES, false);
	}
	add_area(wt_control_init, SIZE_MAX, false);
	wt_writer_init();
}
