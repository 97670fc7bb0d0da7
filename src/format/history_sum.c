/*
 * history_sum.c
 *	  Adds up intervals, and keeps the result within a number of rows.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "utils/memutils.h"

#include "format/history_sum.h"

/* What is small is best judged at the end, so a sum may first grow to so many times its limit. */
#define GROWTH_BEFORE_FOLDING 4

/* A gap or overlap of the wall clock up to this is only a correction of it. */
#define MAX_SEAM_US 100000

#define FIRST_ROWS 32

typedef struct Place
{
	uint32 who;
	uint32 query;
	uint32 key;
} Place;

/* Where in its array a row or histogram is. */
typedef struct PlaceEntry
{
	Place place;
	uint32 index;
	char status;
} PlaceEntry;

static inline uint32
hash_place(Place place)
{
	return murmurhash32(murmurhash32(place.who << 12 ^ place.key) ^ place.query);
}

#define SH_PREFIX places
#define SH_ELEMENT_TYPE PlaceEntry
#define SH_KEY_TYPE Place
#define SH_KEY place
#define SH_HASH_KEY(table, place) hash_place(place)
#define SH_EQUAL(table, a, b) ((a).who == (b).who && (a).query == (b).query && (a).key == (b).key)
#define SH_SCOPE static inline
#define SH_DECLARE
#define SH_DEFINE
#include "lib/simplehash.h"

/* Names decide ties, so that the same intervals always fold in the same way. */
static inline int
compare_row_sizes(const WtHistoryRow *a, const WtHistoryRow *b)
{
	if (a->total_ns != b->total_ns)
		return a->total_ns > b->total_ns ? -1 : 1;
	return memcmp(a, b, offsetof(WtHistoryRow, key) + sizeof(a->key));
}

#define ST_SORT sort_largest_first
#define ST_ELEMENT_TYPE WtHistoryRow
#define ST_COMPARE(a, b) compare_row_sizes(a, b)
#define ST_SCOPE static
#define ST_DEFINE
#include "lib/sort_template.h"

/* Keeps an array of rows, in which each place occurs once. */
typedef struct RowSet
{
	WtHistoryRow **rows;
	size_t *count;
	size_t capacity;
	places_hash *places;
} RowSet;

struct WtSum
{
	MemoryContext context;
	WtRowLimits limits;
	bool is_empty;
	WtStoredInterval total;

	RowSet rows;
	RowSet relation_rows;
	places_hash *histogram_places;
	size_t histogram_capacity;
};

static RowSet
create_row_set(MemoryContext context, WtHistoryRow **rows, size_t *count)
{
	*rows = MemoryContextAlloc(context, FIRST_ROWS * sizeof(WtHistoryRow));
	*count = 0;
	return (RowSet){rows, count, FIRST_ROWS, places_create(context, FIRST_ROWS, NULL)};
}

WtSum *
wt_sum_create(WtNames *names, WtRowLimits limits)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "wait_timing sum", ALLOCSET_DEFAULT_SIZES);
	WtSum *sum = MemoryContextAlloc(context, sizeof(WtSum));
	WtHistoryInterval *total = &sum->total.interval;

	*sum = (WtSum){
		.context = context,
		.limits = limits,
		.is_empty = true,
		.total.interval.names = names,
		.total.interval.histograms = MemoryContextAlloc(context, sizeof(WtHistoryHistogram)),
		.total.interval.marks = MemoryContextAlloc(context, 0),
		.histogram_places = places_create(context, FIRST_ROWS, NULL),
		.histogram_capacity = 1,
	};
	sum->rows = create_row_set(context, &total->rows, &total->nrows);
	sum->relation_rows = create_row_set(context, &total->relation_rows, &total->nrelation_rows);
	return sum;
}

void
wt_sum_destroy(WtSum *sum)
{
	MemoryContextDelete(sum->context);
}

static inline void
add_row(RowSet *set, WtHistoryRow row)
{
	bool found;
	PlaceEntry *entry = places_insert(set->places, (Place){row.who, row.query, row.key}, &found);

	if (found)
	{
		(*set->rows)[entry->index].calls += row.calls;
		(*set->rows)[entry->index].total_ns += row.total_ns;
		return;
	}
	if (*set->count == set->capacity)
	{
		set->capacity *= 2;
		*set->rows = repalloc(*set->rows, set->capacity * sizeof(WtHistoryRow));
	}
	entry->index = *set->count;
	(*set->rows)[(*set->count)++] = row;
}

/* Empty the set, to add its rows again in this order.  None then moves to a later index. */
static size_t
take_largest_first(RowSet *set)
{
	size_t count = *set->count;

	sort_largest_first(*set->rows, count);
	places_reset(set->places);
	*set->count = 0;
	return count;
}

/* The numbers that another interval's names have in the sum. */
static Place
renumber(WtSum *sum, const WtNames *from, Place place)
{
	WtNames *names = sum->total.interval.names;

	if (from == names)
		return place;
	return (Place){
		wt_names_add_who(names, wt_names_who(from, place.who)),
		wt_names_add_query(names, wt_names_query(from, place.query)),
		wt_names_add_key(names, wt_names_key(from, place.key)),
	};
}

static void
add_histogram(WtSum *sum, Place place, const WtHistogram *histogram)
{
	WtHistoryInterval *total = &sum->total.interval;
	PlaceEntry *entry = places_lookup(sum->histogram_places, place);
	bool found;

	if (entry != NULL)
	{
		wt_histogram_merge(&total->histograms[entry->index].histogram, histogram);
		return;
	}

	/* No server has so many events. */
	if (total->nhistograms == WT_HISTORY_MAX_HISTOGRAMS)
		return;
	if (total->nhistograms == sum->histogram_capacity)
	{
		sum->histogram_capacity *= 2;
		total->histograms =
			repalloc(total->histograms, sum->histogram_capacity * sizeof(WtHistoryHistogram));
	}
	places_insert(sum->histogram_places, place, &found)->index = total->nhistograms;
	total->histograms[total->nhistograms++] =
		(WtHistoryHistogram){place.who, place.key, *histogram};
}

static void
add_histograms(WtSum *sum, const WtHistoryInterval *interval)
{
	WtHistoryInterval *total = &sum->total.interval;

	Assert(interval->has_histograms || !total->has_histograms);
	if (!interval->has_histograms)
		return;
	if (!total->has_histograms)
		total->histograms_since = interval->histograms_since;
	total->has_histograms = true;
	for (size_t i = 0; i < interval->nhistograms; i++)
	{
		const WtHistoryHistogram *one = &interval->histograms[i];

		add_histogram(sum, renumber(sum, interval->names, (Place){one->who, WT_NO_QUERY, one->key}),
					  &one->histogram);
	}
}

/* Rows without a relation come on top.  There is one for each backend type, database and event. */
static void
fold_relations_to(WtSum *sum, size_t limit)
{
	WtHistoryInterval *total = &sum->total.interval;
	size_t count = total->nrelation_rows > limit ? take_largest_first(&sum->relation_rows) : 0;
	size_t named = 0;

	for (size_t i = 0; i < count; i++)
	{
		WtHistoryRow row = total->relation_rows[i];

		if (row.query != WT_NO_RELATION && ++named > limit)
			row.query = WT_NO_RELATION;
		add_row(&sum->relation_rows, row);
	}
}

static void
add_relation_rows(WtSum *sum, const WtHistoryInterval *interval)
{
	WtNames *names = sum->total.interval.names;

	for (size_t i = 0; i < interval->nrelation_rows; i++)
	{
		WtHistoryRow row = interval->relation_rows[i];
		Place place = renumber(sum, interval->names, (Place){row.who, WT_NO_QUERY, row.key});

		row.who = place.who;
		row.key = place.key;
		if (interval->names != names)
			row.query = wt_names_add_relation(names, wt_names_relation(interval->names, row.query));
		add_row(&sum->relation_rows, row);
	}
	if (sum->total.interval.nrelation_rows > (size_t) 32 * WT_RELATION_ROWS)
		fold_relations_to(sum, (size_t) 16 * WT_RELATION_ROWS);
}

static void
add_marks(WtSum *sum, const WtHistoryInterval *interval)
{
	WtHistoryInterval *total = &sum->total.interval;

	Assert(total->nmarks == 0);
	if (interval->nmarks == 0)
		return;
	total->nmarks = interval->nmarks;
	total->marks = repalloc(total->marks, total->nmarks * sizeof(WtMark));
	for (size_t i = 0; i < total->nmarks; i++)
	{
		const WtMark *mark = &interval->marks[i];

		total->marks[i] = (WtMark){
			.time = mark->time,
			.kind = MemoryContextStrdup(sum->context, mark->kind),
			.label = mark->label != NULL ? MemoryContextStrdup(sum->context, mark->label) : NULL,
		};
	}
}

/* Roll-ups end before they reach the limit, unless the files are not the recorder's. */
static void
add_incidents(WtSum *sum, const WtHistoryInterval *interval)
{
	WtHistoryInterval *total = &sum->total.interval;
	MemoryContext caller = MemoryContextSwitchTo(sum->context);

	for (size_t i = 0; i < interval->nincidents; i++)
	{
		const WtIncident *incident = &interval->incidents[i];
		WtIncident copy;

		if (total->incidents_size + wt_incident_size(incident) > WT_HISTORY_MAX_INCIDENTS_SIZE)
			break;
		copy = wt_incident_copy(incident);
		for (uint32 j = 0; j < copy.nwhos; j++)
			copy.whos[j] =
				wt_names_add_who(total->names, wt_names_who(interval->names, copy.whos[j]));
		for (uint32 j = 0; j < copy.nqueries; j++)
			copy.queries[j] =
				wt_names_add_query(total->names, wt_names_query(interval->names, copy.queries[j]));
		for (uint32 j = 0; j < copy.nkeys; j++)
			copy.keys[j] =
				wt_names_add_key(total->names, wt_names_key(interval->names, copy.keys[j]));
		copy.relation =
			wt_names_add_relation(total->names, wt_names_relation(interval->names, copy.relation));
		wt_interval_add_incident(total, copy);
	}
	MemoryContextSwitchTo(caller);
}

/* A figure that was not measured all the time is not measured: a part would mislead. */
static WtSystemFigures
add_system(WtSystemArray a, WtSystemArray b)
{
	for (int i = 0; i < WT_SYSTEM_FIGURES; i++)
	{
		if (a.figures[i] == WT_NOT_MEASURED || b.figures[i] == WT_NOT_MEASURED)
			a.figures[i] = WT_NOT_MEASURED;
		else
			a.figures[i] += b.figures[i];
	}
	return a.named;
}

WtWho
wt_who_fold(WtWho who, uint8 parts)
{
	if ((parts & WT_FOLDED_CLIENT) && who.client_addr != NULL)
	{
		who.client_addr = NULL;
		who.folded |= WT_FOLDED_CLIENT;
	}
	if ((parts & WT_FOLDED_APPLICATION) && who.application_name != NULL)
	{
		who.application_name = NULL;
		who.folded |= WT_FOLDED_APPLICATION;
	}
	return who;
}

static WtHistoryRow
fold_row(WtSum *sum, WtHistoryRow row, uint8 parts)
{
	WtHistoryInterval *total = &sum->total.interval;
	const WtWho *who = wt_names_who(total->names, row.who);
	WtWho folded = wt_who_fold(*who, parts);

	/* The flag is all that then tells it from a row that never had a statement. */
	if ((parts & WT_FOLDED_STATEMENT) && row.query != WT_NO_QUERY)
	{
		row.query = WT_NO_QUERY;
		folded.folded |= WT_FOLDED_STATEMENT;
	}
	if (folded.folded != who->folded)
	{
		total->system.rows_folded += who->folded == 0;
		row.who = wt_names_add_who(total->names, &folded);
	}
	return row;
}

/* Fold all rows but the largest, which are spared as long as they are within the limits. */
static void
fold_smallest(WtSum *sum, uint8 parts, WtRowLimits spared)
{
	WtHistoryInterval *total = &sum->total.interval;
	bool *is_spared = palloc0(wt_names_count_whos(total->names) * sizeof(bool));
	size_t nrows = take_largest_first(&sum->rows);

	for (size_t i = 0; i < nrows; i++)
	{
		WtHistoryRow row = total->rows[i];

		if (!is_spared[row.who] && spared.whos > 0)
		{
			is_spared[row.who] = true;
			spared.whos--;
		}
		if (i >= spared.rows)
			row = fold_row(sum, row, parts);
		else if (!is_spared[row.who])
			row = fold_row(sum, row, parts & ~WT_FOLDED_STATEMENT);
		add_row(&sum->rows, row);
	}
	pfree(is_spared);
}

static bool
has_too_many_whos(const WtSum *sum, uint32 limit)
{
	const WtHistoryInterval *total = &sum->total.interval;
	uint32 count = 0;
	bool *seen;

	if (total->nrows <= limit || wt_names_count_whos(total->names) <= limit)
		return false;
	seen = palloc0(wt_names_count_whos(total->names) * sizeof(bool));
	for (size_t i = 0; i < total->nrows; i++)
	{
		count += !seen[total->rows[i].who];
		seen[total->rows[i].who] = true;
	}
	pfree(seen);
	return count > limit;
}

static void
fold_to(WtSum *sum, WtRowLimits limits)
{
	const WtHistoryInterval *total = &sum->total.interval;
	uint8 parts = 0;

	/* The folded rows need room too.  If an eighth is not enough, they get more. */
	for (int eighths = 7; eighths >= 0;)
	{
		bool many_rows = total->nrows > limits.rows;
		bool many_whos = has_too_many_whos(sum, limits.whos);

		if (!many_rows && !many_whos)
			return;
		parts |= !(parts & WT_FOLDED_CLIENT)	  ? WT_FOLDED_CLIENT :
				 !(parts & WT_FOLDED_APPLICATION) ? WT_FOLDED_APPLICATION :
													WT_FOLDED_STATEMENT;
		fold_smallest(sum, parts,
					  (WtRowLimits){many_rows ? limits.rows / 8 * eighths : PG_UINT32_MAX,
									many_whos ? limits.whos / 8 * eighths : PG_UINT32_MAX});
		if (parts & WT_FOLDED_STATEMENT)
			eighths = eighths > 0 ? eighths / 2 : -1;
	}
}

void
wt_sum_add(WtSum *sum, const WtStoredInterval *stored)
{
	const WtHistoryInterval *interval = &stored->interval;
	WtHistoryInterval *total = &sum->total.interval;

	if (sum->is_empty)
	{
		sum->total.span = stored->span;
		total->start_time = interval->start_time;
		sum->is_empty = false;
	}
	sum->total.span.end = stored->span.end;
	sum->total.span.quiet &= stored->span.quiet;
	total->end_time = Max(interval->end_time, total->start_time);
	total->system = add_system((WtSystemArray){total->system}, (WtSystemArray){interval->system});

	for (size_t i = 0; i < interval->nrows; i++)
	{
		const WtHistoryRow *row = &interval->rows[i];
		Place place = renumber(sum, interval->names, (Place){row->who, row->query, row->key});

		add_row(&sum->rows,
				(WtHistoryRow){place.who, place.query, place.key, row->calls, row->total_ns});
	}
	add_histograms(sum, interval);
	add_relation_rows(sum, interval);
	add_marks(sum, interval);
	add_incidents(sum, interval);

	if (total->nrows > (size_t) GROWTH_BEFORE_FOLDING * sum->limits.rows)
		fold_to(sum, (WtRowLimits){2 * sum->limits.rows, PG_UINT32_MAX});
}

const WtStoredInterval *
wt_sum_result(WtSum *sum)
{
	Assert(!sum->is_empty);
	fold_to(sum, sum->limits);
	fold_relations_to(sum, WT_RELATION_ROWS);
	return &sum->total;
}

bool
wt_interval_follows(const WtStoredInterval *before, const WtStoredInterval *next)
{
	return next->span.first == before->span.end &&
		   next->interval.start_time <= before->interval.end_time + MAX_SEAM_US &&
		   next->interval.start_time >= before->interval.end_time - MAX_SEAM_US;
}

void
wt_batch_add(WtBatch *batch, const WtStoredInterval *stored)
{
	bool has_histograms = stored->interval.has_histograms;
	WtSum **into = &batch->sums[has_histograms ? 0 : 1];

	if (has_histograms && batch->sums[1] != NULL)
	{
		WtSum *rest = batch->sums[1];

		wt_sum_add(rest, stored);
		batch->sums[1] = NULL;
		if (*into == NULL)
			*into = rest;
		else
		{
			wt_sum_add(*into, &rest->total);
			wt_sum_destroy(rest);
		}
		return;
	}
	if (*into == NULL)
		*into = wt_sum_create(batch->names, batch->limits);
	wt_sum_add(*into, stored);
}

bool
wt_batch_is_full(const WtBatch *batch)
{
	const WtSum *first = batch->sums[0];
	size_t size = 0;

	/* The batch before ended within a period of histograms.  A reader joins the two parts. */
	if (first != NULL && first->total.interval.histograms_since < first->total.interval.start_time)
		return true;
	for (size_t i = 0; i < lengthof(batch->sums); i++)
		if (batch->sums[i] != NULL)
			size += batch->sums[i]->total.interval.incidents_size;
	return size >= WT_INCIDENTS_SIZE_AT_A_TIME;
}

void
wt_batch_clear(WtBatch *batch)
{
	for (size_t i = 0; i < lengthof(batch->sums); i++)
	{
		if (batch->sums[i] != NULL)
			wt_sum_destroy(batch->sums[i]);
		batch->sums[i] = NULL;
	}
}
