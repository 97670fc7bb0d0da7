/*
 * totals.c
 *	  Keeping the waits of exited processes, and adding up the cluster.
 *
 * An exiting process adds its slot to the table and frees the slot.  The ledger
 * sees to it that no reader counts it twice, or not at all.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "storage/shmem.h"
#include "utils/hsearch.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "base/compat.h"
#include "base/shared.h"
#include "core/book.h"
#include "core/slot_copy.h"
#include "stats/ledger.h"
#include "stats/totals.h"

#define OTHER_BACKEND_TYPE "other"

/* Each backend type is sure of its Running row and of an Other row for each state. */
#define CAPACITY (WT_TOTALS_ROWS + WT_TOTALS_BACKEND_TYPES * (1 + WT_STATES))
#define LOOKUP_SIZE 4096

typedef struct WtSharedTotal
{
	uint32 backend_type; /* an index into backend_types */
	WtKey key;
	WtFigures figures;
} WtSharedTotal;

/* Written under wt_stats_lock.  Names and rows are only ever added, until a reset. */
typedef struct WtSharedTotals
{
	uint32 nbackend_types;
	char backend_types[WT_TOTALS_BACKEND_TYPES][BGW_MAXLEN];

	size_t used;
	uint16 lookup[LOOKUP_SIZE]; /* open addressing: an index into rows plus one, or zero */
	WtSharedTotal rows[CAPACITY];
} WtSharedTotals;

StaticAssertDecl(CAPACITY * 2 < LOOKUP_SIZE, "the lookup must stay sparse");

/* A reader's sums, by id. */
typedef struct SumKey
{
	const char *backend_type; /* one pointer for each spelling */
	uint64 key;				  /* a WtKey, widened so that there is no padding to hash */
} SumKey;

typedef struct Sum
{
	SumKey key;
	WtRow *row;
} Sum;

/* The histograms of a thousand slots would take megabytes, so only used buckets are kept. */
typedef struct PackedEntry
{
	WtKey key;
	uint32 nbuckets;
	uint64 total_ns;
	uint64 max_ns;
	TimestampTz max_at;
	int64 max_queryid;
	uint64 buckets[FLEXIBLE_ARRAY_MEMBER]; /* the count, above the bucket's number */
} PackedEntry;

#define PACKED_COUNT_SHIFT 8
#define MAX_PACKED_BYTES \
	(WT_SLOT_ENTRIES * (sizeof(PackedEntry) + (WT_FINE_BUCKETS + 1) * sizeof(uint64)))

/* A slot's figures, kept apart until it is known whether the table has them too. */
typedef struct PackedSlot
{
	const char *backend_type;
	int pid;
	int nentries;
	uint64 running_ns;
	WtKey waiting_key; /* or zero */
	bool may_have_left;
	uint64 waiting_ns;
	uint64 entries[FLEXIBLE_ARRAY_MEMBER]; /* PackedEntrys */
} PackedSlot;

typedef struct Reading
{
	WtSlotCopy copy;
	uint64 packed[MAX_PACKED_BYTES / sizeof(uint64)];
	WtSharedTotal *exited[CAPACITY]; /* copies of the table's rows */
	HTAB *sums;
	List *backend_types;
	WtTotals totals;
} Reading;

static WtSharedLedger *ledger;
static WtSharedTotals *totals;

static uint32
find_backend_type(const char *name)
{
	uint32 index;

	for (index = 0; index < totals->nbackend_types; index++)
		if (strcmp(totals->backend_types[index], name) == 0)
			return index;
	if (index == WT_TOTALS_BACKEND_TYPES)
		return index - 1;

	strlcpy(totals->backend_types[index],
			index == WT_TOTALS_BACKEND_TYPES - 1 ? OTHER_BACKEND_TYPE : name, BGW_MAXLEN);
	totals->nbackend_types++;
	return index;
}

/* The row's place in the lookup, or the free place where it belongs. */
static uint16 *
find_place(uint32 backend_type, WtKey key)
{
	uint32 place = murmurhash32(hash_combine(backend_type, key)) % LOOKUP_SIZE;

	for (; totals->lookup[place] != 0; place = (place + 1) % LOOKUP_SIZE)
	{
		const WtSharedTotal *row = &totals->rows[totals->lookup[place] - 1];

		if (row->backend_type == backend_type && row->key == key)
			break;
	}
	return &totals->lookup[place];
}

static void
add_figures(uint32 backend_type, WtKey key, const WtFigures *figures)
{
	uint16 *place = find_place(backend_type, key);

	if (*place == 0 && totals->used >= WT_TOTALS_ROWS && wt_key_event(key) != WT_EVENT_RUNNING)
	{
		key = wt_key(WT_EVENT_OTHER, wt_key_state(key));
		place = find_place(backend_type, key);
	}
	wt_ledger_touch(ledger, *place != 0 ? *place - 1 : totals->used);
	if (*place == 0)
	{
		totals->rows[totals->used] = (WtSharedTotal){.backend_type = backend_type, .key = key};
		*place = ++totals->used;
	}
	wt_figures_merge(&totals->rows[*place - 1].figures, figures);
}

/* A Running key must have the active state. */
void
wt_totals_add(const char *backend_type, WtKey key, const WtFigures *figures)
{
	add_figures(find_backend_type(backend_type), key, figures);
}

/* A process that has stopped counting changes no entry, so one try is enough. */
static void
add_own_entry(uint32 backend_type, const WtSharedEntry *entry)
{
	WtFigures figures;

	(void) wt_slot_copy_entry(wt_owner.slot, entry, WT_SINCE_CLUSTER_RESET, &figures);
	if (figures.histogram.calls > 0)
		add_figures(backend_type, entry->key, &figures);
}

void
wt_totals_take_own_slot(void)
{
	WtSharedSlot *slot = wt_owner.slot;
	WtFigures running = {0};
	uint32 backend_type;

	/* No other reset can come while the caller holds the lock. */
	wt_book_take_resets();
	running.histogram.total_ns =
		wt_clock_elapsed(slot->running_at_reset_ns, slot->current.running_ns);

	wt_ledger_begin_handover(ledger);
	backend_type = find_backend_type(slot->backend_type);
	for (uint32 i = 0; i < slot->nentries; i++)
		add_own_entry(backend_type, &slot->entries[i]);
	if (running.histogram.total_ns > 0)
		add_figures(backend_type, WT_EVENT_RUNNING, &running);
	*(volatile int *) &slot->pid = 0;
	wt_ledger_end_handover(ledger);
}

void
wt_totals_reset(void)
{
	totals->nbackend_types = 0;
	totals->used = 0;
	memset(totals->lookup, 0, sizeof(totals->lookup));

	/* Background workers can have a new type each, and must not crowd these out. */
	for (int type = 0; type < BACKEND_NUM_TYPES; type++)
		(void) find_backend_type(GetBackendTypeDesc(type));
	(void) find_backend_type(WT_PARALLEL_WORKER);
}

static const char *
intern_backend_type(Reading *reading, const char *name)
{
	ListCell *cell;

	foreach(cell, reading->backend_types)
		if (strcmp(lfirst(cell), name) == 0)
			return lfirst(cell);
	reading->backend_types = lappend(reading->backend_types, pstrdup(name));
	return llast(reading->backend_types);
}

static WtRow *
find_sum(Reading *reading, const char *backend_type, WtKey key)
{
	SumKey sum_key = {backend_type, key};
	bool found;
	Sum *sum = hash_search(reading->sums, &sum_key, HASH_ENTER, &found);

	if (!found)
	{
		sum->row = wt_row_create(backend_type, key);
		reading->totals.rows = lappend(reading->totals.rows, sum->row);
	}
	return sum->row;
}

static uint64 *
pack_entry(const WtEntryCopy *entry, uint64 *place)
{
	const WtFigures *figures = &entry->figures;
	PackedEntry *packed = (PackedEntry *) place;
	uint64 *next = packed->buckets;

	for (int i = 0; i < WT_FINE_BUCKETS; i++)
	{
		*next = figures->histogram.buckets[i] << PACKED_COUNT_SHIFT | i;
		next += figures->histogram.buckets[i] != 0;
	}
	packed->key = entry->key;
	packed->nbuckets = next - packed->buckets;
	packed->total_ns = (uint64) figures->histogram.total_ns;
	packed->max_ns = figures->histogram.max_ns;
	packed->max_at = figures->max_at;
	packed->max_queryid = figures->max_queryid;
	return next;
}

static void *
copy_slot(int procnumber, void *arg)
{
	Reading *reading = arg;
	const WtSharedSlot *slot = &wt_slots->slots[procnumber];
	const WtSlotCopy *copy = &reading->copy;
	uint64 *end = reading->packed;
	PackedSlot *packed;

	wt_slot_copy(procnumber, WT_SINCE_CLUSTER_RESET, &reading->copy);
	for (int i = 0; i < copy->nentries; i++)
		end = pack_entry(&copy->entries[i], end);

	packed = palloc(sizeof(PackedSlot) + (end - reading->packed) * sizeof(uint64));
	*packed = (PackedSlot){
		.backend_type = intern_backend_type(reading, slot->backend_type),
		.pid = slot->pid,
		.nentries = copy->nentries,
		.running_ns = copy->running_ns,
		.waiting_key = copy->waiting_key != 0 ? copy->waiting_booked_key : 0,
		.may_have_left = copy->may_have_left,
		.waiting_ns = copy->waiting_ns,
	};
	memcpy(packed->entries, reading->packed, (end - reading->packed) * sizeof(uint64));
	return packed;
}

static void
copy_row(size_t row, void *arg)
{
	Reading *reading = arg;

	if (reading->exited[row] == NULL)
		reading->exited[row] = palloc(sizeof(WtSharedTotal));
	memcpy(reading->exited[row], &totals->rows[row], sizeof(WtSharedTotal));
}

static void
sum_entry(WtFigures *into, const PackedEntry *entry, int pid)
{
	WtHistogram *histogram = &into->histogram;

	if (histogram->calls == 0 || entry->max_ns > histogram->max_ns)
	{
		histogram->max_ns = entry->max_ns;
		into->max_at = entry->max_at;
		into->max_queryid = entry->max_queryid;
		into->max_pid = pid;
	}
	histogram->total_ns += entry->total_ns;
	for (uint32 i = 0; i < entry->nbuckets; i++)
	{
		histogram->buckets[(uint8) entry->buckets[i]] += entry->buckets[i] >> PACKED_COUNT_SHIFT;
		histogram->calls += entry->buckets[i] >> PACKED_COUNT_SHIFT;
	}
}

static void
sum_slot(Reading *reading, const PackedSlot *slot)
{
	const PackedEntry *entry = (const PackedEntry *) slot->entries;

	for (int i = 0; i < slot->nentries; i++)
	{
		sum_entry(&find_sum(reading, slot->backend_type, entry->key)->figures, entry, slot->pid);
		entry = (const PackedEntry *) &entry->buckets[entry->nbuckets];
	}
	if (slot->waiting_key != 0)
	{
		WtRow *row = find_sum(reading, slot->backend_type, slot->waiting_key);

		row->waiting += slot->may_have_left ? 0 : 1;
		row->waiting_ns += slot->waiting_ns;
	}
	if (slot->running_ns > 0)
		find_sum(reading, slot->backend_type, WT_EVENT_RUNNING)->figures.histogram.total_ns +=
			slot->running_ns;
}

static void
read_all(Reading *reading)
{
	HASHCTL control = {
		.keysize = sizeof(SumKey), .entrysize = sizeof(Sum), .hcxt = CurrentMemoryContext};
	WtLedgerReader reader = {copy_slot, copy_row, &totals->used, reading};
	ListCell *cell;

	memset(reading->exited, 0, sizeof(reading->exited));
	reading->sums =
		hash_create("wait_timing sums", 256, &control, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	reading->backend_types = NIL;
	reading->totals = (WtTotals){
		.epoch = wt_slots->epoch,
		.reset_time = wt_slots->reset_time,
		.read_time = GetCurrentTimestamp(),
	};

	foreach(cell, wt_ledger_read(ledger, &reader))
		sum_slot(reading, lfirst(cell));
	for (size_t i = 0; i < CAPACITY && reading->exited[i] != NULL; i++)
	{
		const WtSharedTotal *total = reading->exited[i];
		const char *backend_type =
			intern_backend_type(reading, totals->backend_types[total->backend_type]);

		wt_figures_merge(&find_sum(reading, backend_type, total->key)->figures, &total->figures);
	}
}

/* The result lives in a child of the current memory context. */
WtTotals
wt_totals_read(void)
{
	Reading *reading = palloc(sizeof(Reading));
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "wait_timing totals", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	WtTotals result;
	uint32 began;

	do
	{
		MemoryContextReset(context);
		began = wt_slot_begin_reading();
		read_all(reading);
	} while (!wt_slot_end_reading(began));
	MemoryContextSwitchTo(caller);

	result = reading->totals;
	pfree(reading);
	result.rows = wt_rows_merge(result.rows, WT_ROWS_BY_BACKEND_TYPE | WT_ROWS_BY_STATE);
	return result;
}

static Size
totals_size(void)
{
	return wt_ledger_size(CAPACITY) + sizeof(WtSharedTotals);
}

static void
start_totals(void *memory)
{
	ledger = wt_ledger_create(memory, CAPACITY);
	totals = memset((char *) memory + wt_ledger_size(CAPACITY), 0, offsetof(WtSharedTotals, rows));
	wt_totals_reset();
}

void
wt_totals_init(void)
{
	static const WtSharedArea area = {"wait_timing totals", totals_size, start_totals,
									  .for_every_process = true};

	wt_shared_add(&area);
}
