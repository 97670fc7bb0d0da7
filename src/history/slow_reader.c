/*
 * slow_reader.c
 *	  Reading the slow executions that ended in a range.
 *
 * Until its minute is over, a record can be replaced (slow_keeper.c).  So the records are
 * gathered a minute at a time, and the scan goes on past the range.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "history/coverage.h"
#include "history/selection.h"
#include "history/slow_reader.h"
#include "history/tiers.h"
#include "history/walk.h"

/* How far from its end a record can be stored: within the minute, as the worker saw that. */
#define MARGIN_US (2 * USECS_PER_MINUTE)

typedef struct Reader
{
	WtScanRequest asked; /* only its edges */
	const WtFilter *filter;
	WtSelection selection;
	WtNames *names;
	WtSlowVisitor visit;
	void *arg;

	/* Of the batch that is being gathered; a place is NULL if it has nothing that is wanted. */
	MemoryContext batch_context;
	TimestampTz batch;
	WtIncident *places[WT_SLOW_PLACES];
} Reader;

static bool
decode(const Reader *reader, const WtIncident *incident, WtSlowRecord *record)
{
	if (incident->nwhos != 1 || incident->nqueries != 1 ||
		!wt_slow_format_get((WtBytes){incident->body, incident->body_bytes}, record,
							incident->time) ||
		record->nwaits != incident->nkeys)
		return false;
	for (uint32 i = 0; i < record->nwaits; i++)
		record->waits[i].name = wt_names_key(reader->names, incident->keys[i])->name;
	record->relation = *wt_names_relation(reader->names, incident->relation);
	return true;
}

static bool
has_wanted_event(const Reader *reader, const WtIncident *incident)
{
	WtNamedKey running = {.name = wt_event_name(WT_EVENT_RUNNING), .is_running = true};

	for (uint32 i = 0; i < incident->nkeys; i++)
		if (wt_filter_accepts_key(reader->filter, wt_names_key(reader->names, incident->keys[i])))
			return true;
	return wt_filter_accepts_key(reader->filter, &running);
}

static bool
is_wanted(const Reader *reader, const WtIncident *incident)
{
	return incident->time > reader->asked.since && incident->time <= reader->asked.until &&
		   reader->selection.whos[incident->whos[0]].verdict.is_possible &&
		   reader->selection.queries[incident->queries[0]].is_wanted &&
		   has_wanted_event(reader, incident);
}

static int
compare_ends(const void *left, const void *right)
{
	const WtIncident *a = *(WtIncident *const *) left;
	const WtIncident *b = *(WtIncident *const *) right;

	return (a->time > b->time) - (a->time < b->time);
}

static void
visit_incident(const Reader *reader, const WtIncident *incident)
{
	uint32 reduced = reader->selection.queries[incident->queries[0]].reduced;
	WtSlowExecution execution;

	execution.who = wt_names_who(reader->names, incident->whos[0]);
	execution.query = *wt_names_query(reader->names, incident->queries[0]);

	/* One that failed before it had an id gets that of its namesake. */
	execution.query.queryid = wt_names_query(reader->selection.reduced_names, reduced)->queryid;
	if (decode(reader, incident, &execution.record))
		reader->visit(&execution, reader->arg);
}

static void
end_batch(Reader *reader)
{
	int count = 0;

	for (int i = 0; i < WT_SLOW_PLACES; i++)
		if (reader->places[i] != NULL)
			reader->places[count++] = reader->places[i];
	qsort(reader->places, count, sizeof(WtIncident *), compare_ends);
	for (int i = 0; i < count; i++)
		visit_incident(reader, reader->places[i]);
	memset(reader->places, 0, sizeof(reader->places));
	MemoryContextReset(reader->batch_context);
}

static void
add_incident(Reader *reader, const WtIncident *incident)
{
	WtSlowRecord record;
	MemoryContext caller;

	if (!decode(reader, incident, &record))
	{
		ereport(WARNING, errcode(ERRCODE_DATA_CORRUPTED),
				errmsg("skipping a malformed slow execution in history"));
		return;
	}
	if (record.batch != reader->batch)
		end_batch(reader);
	reader->batch = record.batch;
	reader->places[record.place] = NULL;

	caller = MemoryContextSwitchTo(reader->batch_context);
	if (is_wanted(reader, incident))
	{
		reader->places[record.place] = palloc(sizeof(WtIncident));
		*reader->places[record.place] = wt_incident_copy(incident);
	}
	MemoryContextSwitchTo(caller);
}

static TimestampTz
shift(TimestampTz time, int64 by_us)
{
	return TIMESTAMP_NOT_FINITE(time) ? time : time + by_us;
}

static WtRange
widen(WtRange range)
{
	range.since = shift(range.since, -MARGIN_US);
	range.until = shift(range.until, MARGIN_US);
	return range;
}

/* An execution can lose its place to any other of its minute. */
static bool
shares_a_minute(const WtRange *asked, const WtHistoryInterval *interval)
{
	TimestampTz first_minute = wt_time_round_down(interval->start_time, USECS_PER_MINUTE);
	TimestampTz last_minute = wt_time_round_down(interval->end_time - 1, USECS_PER_MINUTE);

	return first_minute < asked->until && last_minute + USECS_PER_MINUTE > asked->since;
}

static WtCoverage
scan_range(const WtRange *asked, const WtFilter *filter, WtSlowVisitor visit, void *arg,
		   uint64 *dropped)
{
	static const WtGrouping by_query = {.count = 1, .dimensions = {WT_BY_QUERY}};
	WtRange range = widen(*asked);
	Reader reader = {.asked = {.since = asked->since, .until = asked->until},
					 .filter = filter,
					 .visit = visit,
					 .arg = arg};
	WtCoverage coverage = {0};
	const WtHistoryInterval *interval;
	WtScan *scan;

	scan = wt_range_scan(&range, 0, WT_SCAN_INCIDENTS);
	reader.names = wt_scan_names(scan);
	reader.selection = wt_selection_create(&range, filter, &by_query);
	reader.batch_context = AllocSetContextCreate(
		CurrentMemoryContext, "wait_timing slow executions", ALLOCSET_DEFAULT_SIZES);

	while ((interval = wt_scan_next(scan)) != NULL)
	{
		CHECK_FOR_INTERRUPTS();
		if (wt_range_overlaps(&reader.asked, interval->start_time, interval->end_time))
			wt_coverage_add(&coverage, interval);
		if (shares_a_minute(asked, interval))
			*dropped += interval->system.slow_dropped;
		wt_selection_update(&reader.selection, reader.names);
		for (size_t i = 0; i < interval->nincidents; i++)
			if (interval->incidents[i].kind == WT_INCIDENT_SLOW_EXECUTION)
				add_incident(&reader, &interval->incidents[i]);
	}
	end_batch(&reader);
	wt_filter_check_spelling(filter, reader.names);
	return coverage;
}

void
wt_slow_scan(const WtRange *asked, const WtFilter *filter, WtSlowVisitor visit, void *arg)
{
	uint64 dropped = 0;

	(void) scan_range(asked, filter, visit, arg, &dropped);
}

void
wt_slow_read(WtRange asked, const WtFilter *filter, WtSlowVisitor visit, void *arg)
{
	WtRange range = widen(asked);
	WtCoverage coverage;
	uint64 dropped = 0;

	wt_range_open(&range, false);
	range.since = asked.since;
	range.until = asked.until;
	coverage = scan_range(&range, filter, visit, arg, &dropped);
	wt_coverage_require(&coverage, &range);
	wt_coverage_report_gaps(&coverage, &range);
	if (dropped > 0)
		ereport(NOTICE,
				errmsg("slow executions that were not kept, in the minutes of this range: %llu",
					   (unsigned long long) dropped),
				errdetail("Each minute keeps its %d slowest.", WT_SLOW_PLACES));
}

const char *
wt_slow_relation_name(const WtSlowRecord *record, bool is_own_history)
{
	const WtRelation *relation = &record->relation;
	const char *name;

	if (relation->name != NULL)
		return relation->name;
	if (!is_own_history || (OidIsValid(relation->dbid) && relation->dbid != MyDatabaseId) ||
		(name = get_rel_name(relation->relid)) == NULL)
		return NULL;
	return quote_qualified_identifier(get_namespace_name(get_rel_namespace(relation->relid)), name);
}
