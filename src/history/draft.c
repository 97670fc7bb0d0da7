/*
 * draft.c
 *	  The interval that the worker is adding up.
 *
 * Rows are kept under the server's own numbers, which are quick to hash.  Only the
 * distinct ones are given names and texts, when the interval is finished.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "utils/hsearch.h"
#include "utils/memutils.h"

#include "history/internal.h"

/* Only background workers that each have a type of their own could make more. */
#define MAX_REMAINDERS 16384

typedef struct DraftRow
{
	WtDraftKey key;
	WtCount count;
	int procnumber; /* of one process that added to it */
	char status;
} DraftRow;

static inline uint32
hash_key(WtDraftKey key)
{
	uint64 mixed = (key.statement ^ ((uint64) key.who << 32 | key.key)) * 0x9E3779B97F4A7C15;

	return murmurhash32((uint32) (mixed >> 32));
}

#define SH_PREFIX rows
#define SH_ELEMENT_TYPE DraftRow
#define SH_KEY_TYPE WtDraftKey
#define SH_KEY key
#define SH_HASH_KEY(table, key) hash_key(key)
#define SH_EQUAL(table, a, b) (memcmp(&(a), &(b), sizeof(WtDraftKey)) == 0)
#define SH_SCOPE static inline
#define SH_DECLARE
#define SH_DEFINE
#include "lib/simplehash.h"

typedef struct HistogramKey
{
	char backend_type[BGW_MAXLEN]; /* filled up with zeros */
	WtKey key;
} HistogramKey;

typedef struct DraftHistogram
{
	HistogramKey key;
	WtHistogram histogram;
} DraftHistogram;

typedef struct KeyNumber
{
	WtKey key;
	uint32 number;
} KeyNumber;

/* What the rows of one backend type and event have had beyond whole microseconds. */
typedef struct Remainder
{
	uint64 key; /* a hash of the type, above the event's key */
	uint64 ns;
} Remainder;

static MemoryContext context;
static WtHistoryInterval draft;
static rows_hash *rows;
static List *marks;

/* For each query that has been given a number early: a process that has run it. */
static List *query_sources;

/* NULL if there are none since they were last taken. */
static HTAB *histograms;

void
wt_draft_clear(void)
{
	uint32 expected_rows = rows != NULL ? rows->members : 0;
	MemoryContext caller;

	if (context == NULL)
		context =
			AllocSetContextCreate(TopMemoryContext, "wait_timing interval", ALLOCSET_DEFAULT_SIZES);
	MemoryContextReset(context);
	caller = MemoryContextSwitchTo(context);
	draft = (WtHistoryInterval){.names = wt_names_create()};
	rows = rows_create(context, Max(expected_rows + expected_rows / 2, 16), NULL);
	marks = NIL;
	query_sources = NIL;
	MemoryContextSwitchTo(caller);
}

uint32
wt_draft_who(const WtWho *who)
{
	return wt_names_add_who(draft.names, who);
}

uint32
wt_draft_query(WtQuery query, int procnumber)
{
	MemoryContext caller = MemoryContextSwitchTo(context);
	uint32 number = WT_NO_QUERY;

	if (query.queryid != 0 || query.text_hash != 0)
		number = wt_names_add_query(draft.names, &query);
	if (number > (uint32) list_length(query_sources))
		query_sources = lappend_int(query_sources, procnumber);
	MemoryContextSwitchTo(caller);
	return number;
}

uint32
wt_draft_relation(const WtRelation *relation)
{
	return wt_names_add_relation(draft.names, relation);
}

uint32
wt_draft_event(WtEventName name)
{
	return wt_names_add_key(draft.names, &(WtNamedKey){.name = name, .state = WT_STATE_ACTIVE});
}

bool
wt_draft_add_incident(const WtIncident *incident)
{
	MemoryContext caller;

	if (draft.incidents_size + wt_incident_size(incident) > WT_INCIDENTS_SIZE_AT_A_TIME)
		return false;
	caller = MemoryContextSwitchTo(context);
	wt_interval_add_incident(&draft, wt_incident_copy(incident));
	MemoryContextSwitchTo(caller);
	return true;
}

void
wt_draft_add_row(WtDraftKey key, WtCount count, int procnumber)
{
	DraftRow *row;
	bool found;

	if (count.calls == 0 && count.total_ns == 0)
		return;
	row = rows_insert(rows, key, &found);
	if (!found)
		row->count = (WtCount){0};
	row->count.calls += count.calls;
	row->count.total_ns += count.total_ns;
	row->procnumber = procnumber;
}

void
wt_draft_visit_rows(void (*visit)(WtDraftKey key, const WtWho *who, WtCount count))
{
	rows_iterator iterator;
	const DraftRow *row;

	rows_start_iterate(rows, &iterator);
	while ((row = rows_iterate(rows, &iterator)) != NULL)
		visit(row->key, wt_names_who(draft.names, row->key.who), row->count);
}

WtHistogram *
wt_draft_histogram(const char *backend_type, WtKey key)
{
	HASHCTL control = {.keysize = sizeof(HistogramKey), .entrysize = sizeof(DraftHistogram)};
	HistogramKey wanted = {.key = key};
	DraftHistogram *entry;
	bool found;

	if (histograms == NULL)
		histograms = hash_create("wait_timing histograms", 64, &control, HASH_ELEM | HASH_BLOBS);
	strlcpy(wanted.backend_type, backend_type, sizeof(wanted.backend_type));
	entry = hash_search(histograms, &wanted, HASH_ENTER, &found);
	if (!found)
		entry->histogram = (WtHistogram){0};
	return &entry->histogram;
}

void
wt_draft_add_mark(const char *kind, const char *label)
{
	MemoryContext caller = MemoryContextSwitchTo(context);
	WtMark *mark = palloc(sizeof(WtMark));

	*mark = (WtMark){.kind = pstrdup(kind), .label = label != NULL ? pstrdup(label) : NULL};
	marks = lappend(marks, mark);
	MemoryContextSwitchTo(caller);
}

bool
wt_draft_has_marks(void)
{
	return marks != NIL;
}

WtSystemFigures *
wt_draft_system(void)
{
	return &draft.system;
}

/* Finishing */

static HTAB *key_numbers;

static uint32
number_key(WtKey key)
{
	bool found;
	KeyNumber *entry = hash_search(key_numbers, &key, HASH_ENTER, &found);

	if (!found)
		entry->number = wt_names_add_key(
			draft.names, &(WtNamedKey){.name = wt_event_name(wt_key_event(key)),
									   .state = wt_key_state(key),
									   .is_running = wt_key_event(key) == WT_EVENT_RUNNING});
	return entry->number;
}

static uint32
number_query(const DraftRow *row)
{
	WtQuery query = {.dbid = row->key.dbid};

	if (row->key.statement == 0)
		return WT_NO_QUERY;
	if (row->key.is_text_hash)
		query.text_hash = row->key.statement;
	else
		query.queryid = (int64) row->key.statement;
	wt_texts_fill_in(&query, row->procnumber);
	return wt_names_add_query(draft.names, &query);
}

static void
finish_early_queries(void)
{
	ListCell *cell;

	foreach(cell, query_sources)
	{
		WtQuery query = *wt_names_query(draft.names, foreach_current_index(cell) + 1);

		if (query.text != NULL)
			continue;
		wt_texts_fill_in(&query, lfirst_int(cell));
		wt_names_add_query(draft.names, &query);
	}
}

/*
 * Nanoseconds would be a quarter of what seconds take to store.  What a row loses goes to the next
 * of its kind, in this interval or a later one, so that no error builds up in their sum.
 */
static uint64
in_whole_microseconds(const DraftRow *row, uint32 type_hash)
{
	static HTAB *remainders;
	HASHCTL control = {.keysize = sizeof(uint64), .entrysize = sizeof(Remainder)};
	uint64 key = (uint64) type_hash << 32 | row->key.key;
	Remainder *remainder;
	uint64 total_ns;
	bool found;

	if (remainders != NULL && hash_get_num_entries(remainders) > MAX_REMAINDERS)
	{
		hash_destroy(remainders);
		remainders = NULL;
	}
	if (remainders == NULL)
		remainders = hash_create("wait_timing remainders", 256, &control, HASH_ELEM | HASH_BLOBS);
	remainder = hash_search(remainders, &key, HASH_ENTER, &found);
	total_ns = row->count.total_ns + (found ? remainder->ns : WT_NS_PER_US / 2);
	remainder->ns = total_ns % WT_NS_PER_US;
	return total_ns - remainder->ns;
}

static void
finish_rows(void)
{
	rows_iterator iterator;
	const DraftRow *row;
	uint32 nwhos = wt_names_count_whos(draft.names);
	uint32 *type_hashes = palloc(nwhos * sizeof(uint32));

	for (uint32 i = 0; i < nwhos; i++)
		type_hashes[i] = string_hash(wt_names_who(draft.names, i)->backend_type, BGW_MAXLEN);
	draft.rows = palloc_extended(rows->members * sizeof(WtHistoryRow), MCXT_ALLOC_HUGE);
	rows_start_iterate(rows, &iterator);
	while ((row = rows_iterate(rows, &iterator)) != NULL)
	{
		uint64 total_ns = in_whole_microseconds(row, type_hashes[row->key.who]);

		if (row->count.calls != 0 || total_ns != 0)
			draft.rows[draft.nrows++] =
				(WtHistoryRow){row->key.who, number_query(row), number_key(row->key.key),
							   row->count.calls, total_ns};
	}
}

static void
finish_histograms(void)
{
	HASH_SEQ_STATUS scan;
	const DraftHistogram *entry;

	draft.has_histograms = true;
	if (histograms == NULL)
		return;
	draft.histograms = palloc(hash_get_num_entries(histograms) * sizeof(WtHistoryHistogram));
	hash_seq_init(&scan, histograms);
	while ((entry = hash_seq_search(&scan)) != NULL)
		draft.histograms[draft.nhistograms++] =
			(WtHistoryHistogram){wt_draft_who(&(WtWho){.backend_type = entry->key.backend_type}),
								 number_key(entry->key.key), entry->histogram};
	hash_destroy(histograms);
	histograms = NULL;
}

WtHistoryInterval *
wt_draft_finish(TimestampTz start_time, TimestampTz end_time, bool with_histograms)
{
	MemoryContext caller = MemoryContextSwitchTo(context);
	HASHCTL control = {.keysize = sizeof(WtKey), .entrysize = sizeof(KeyNumber), .hcxt = context};
	ListCell *cell;

	Assert(draft.rows == NULL && start_time <= end_time);
	key_numbers =
		hash_create("wait_timing keys", 32, &control, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	draft.start_time = start_time;
	draft.end_time = end_time;
	finish_early_queries();
	finish_rows();
	if (with_histograms)
	{
		finish_histograms();
		wt_relation_draft_finish(&draft, number_key);
	}

	draft.marks = palloc(list_length(marks) * sizeof(WtMark));
	foreach(cell, marks)
	{
		draft.marks[draft.nmarks] = *(const WtMark *) lfirst(cell);
		draft.marks[draft.nmarks++].time = end_time;
	}
	MemoryContextSwitchTo(caller);
	return &draft;
}
