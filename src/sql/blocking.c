/*
 * blocking.c
 *	  wait_timing_blocking() and wait_timing_lock_episodes().
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/hsearch.h"
#include "utils/timestamp.h"

#include "base/clock.h"
#include "history/coverage.h"
#include "history/lock_forest.h"
#include "history/lock_reader.h"
#include "history/lock_survey.h"
#include "history/lock_words.h"
#include "sql/api.h"
#include "sql/history_arguments.h"

/* Deeper rows of a tree are not indented further. */
#define MAX_INDENT 30

PG_FUNCTION_INFO_V1(wait_timing_blocking_1_1);
PG_FUNCTION_INFO_V1(wait_timing_lock_episodes_1_1);

typedef struct Printer
{
	WtOutput output;
	const WtNames *names;
	TimestampTz at;
	const char *own_database; /* NULL if the history is another server's */
} Printer;

static void
begin_printing(Printer *printer, FunctionCallInfo fcinfo, const WtRange *range)
{
	printer->own_database = wt_lock_own_database(range);
	wt_output_begin(&printer->output, fcinfo);
}

/* The columns that the two functions share */

static void
put_party(Printer *printer, const WtLockParty *party)
{
	wt_put_who(&printer->output, wt_names_who(printer->names, party->who));
	wt_put_text(&printer->output, wt_activity_name(party->activity));
	wt_put_if(&printer->output, party->xact_start != 0, TimestampTzGetDatum(party->xact_start));
}

static char *
text_of(const Printer *printer, uint32 query)
{
	return wt_query_valid_text(wt_names_query(printer->names, query));
}

/* Trees */

/* Such as "  1234 (psql) waits for AccessShareLock on public.orders". */
static char *
tree_line(const Printer *printer, const WtLockParty *party, const WtLockNode *node,
		  WtPartyLock lock)
{
	const WtWho *who = wt_names_who(printer->names, party->who);
	bool has_application = who->application_name != NULL && who->application_name[0] != '\0';
	StringInfoData line;

	initStringInfo(&line);
	appendStringInfoSpaces(&line, 2 * (int) Min(node->depth, MAX_INDENT));
	if (party->pid == 0)
		appendStringInfo(&line, "prepared transaction %u ", party->xid);
	else
		appendStringInfo(&line, "%d (%s) ", party->pid,
						 has_application ? who->application_name : who->backend_type);
	appendStringInfoString(&line, wt_lock_role_text(node, lock));
	return line.data;
}

static Datum
blockers_array(WtLockForest *forest, uint32 party)
{
	const uint32 *blockers;
	uint32 count = wt_lock_forest_blockers(forest, party, &blockers);
	Datum *pids = palloc(count * sizeof(Datum));

	for (uint32 i = 0; i < count; i++)
		pids[i] = Int32GetDatum(forest->graph->parties[blockers[i]].pid);
	return PointerGetDatum(
		construct_array(pids, (int) count, INT4OID, sizeof(int32), true, TYPALIGN_INT));
}

static void
put_tree_row(Printer *printer, WtLockForest *forest, uint32 place)
{
	WtOutput *output = &printer->output;
	const WtLockGraph *graph = forest->graph;
	const WtLockParty *party = &graph->parties[place];
	const WtLockNode *node = &forest->nodes[place];
	WtPartyLock lock;

	wt_output_begin_row(output);
	lock = wt_lock_of_party(forest, place, printer->own_database);
	wt_put_text(output, tree_line(printer, party, node, lock));
	wt_put(output, Int32GetDatum(graph->parties[node->root].pid));
	wt_put(output, Int32GetDatum((int32) node->depth));
	wt_put(output, Int32GetDatum(party->pid));
	wt_put(output, blockers_array(forest, place));
	put_party(printer, party);
	if (node->wait != WT_NO_PLACE)
		wt_put_ms(output, Max((double) printer->at - (double) graph->waiters[node->wait].since, 0) *
							  WT_NS_PER_US);
	else
		wt_put_nulls(output, 1);
	wt_put_text(output, lock.type);
	wt_put_text(output, lock.mode);
	wt_put_text(output, lock.relation);
	wt_put_queryid(output, wt_names_query(printer->names, party->query)->queryid);
	wt_put_valid_text(output, text_of(printer, party->query));
	wt_put_valid_text(output, node->holding != WT_NO_PLACE ?
								  text_of(printer, graph->holders[node->holding].lock_query) :
								  NULL);
	wt_output_end_row(output);
}

/* A graph is left out in part or in whole, so that no process comes twice. */
static void
put_trees(Printer *printer, const WtLockGraph *graph, HTAB *shown_pids)
{
	WtLockForest forest = wt_lock_forest_grow(graph);
	bool is_first = hash_get_num_entries(shown_pids) == 0;

	printer->names = graph->names;
	for (uint32 first = 0, end = 0; first < forest.count; first = end)
	{
		bool is_new = true;

		do
			is_new &= is_first || hash_search(shown_pids, &graph->parties[forest.order[end]].pid,
											  HASH_FIND, NULL) == NULL;
		while (++end < forest.count && forest.nodes[forest.order[end]].depth > 0);

		for (uint32 i = first; i < end && is_new; i++)
		{
			put_tree_row(printer, &forest, forest.order[i]);
			hash_search(shown_pids, &graph->parties[forest.order[i]].pid, HASH_ENTER, NULL);
		}
	}
}

/* Only history has the texts. */
static List *
read_present(WtRange *range, TimestampTz *at)
{
	WtLockSurvey *survey = palloc(sizeof(WtLockSurvey));

	(void) wt_lock_survey_take(survey, DT_NOEND, true);
	*at = survey->graph.time;
	if (wt_names_count_queries(survey->names) > 1)
	{
		range->since = survey->statements_since - USECS_PER_SEC;
		wt_lock_read_texts(range, survey->names);
		if (range->problem != NULL)
			ereport(NOTICE, errmsg("the texts of statements may be missing: %s", range->problem),
					range->problem_hint != NULL ? errhint("%s", range->problem_hint) : 0);
	}
	return list_make1(&survey->graph);
}

static List *
read_past(WtRange *range, TimestampTz at)
{
	WtLockMoment moment = {0};

	if (!TIMESTAMP_NOT_FINITE(at))
	{
		range->since = at - WT_LOCK_MARGIN_US;
		range->until = at + WT_LOCK_MARGIN_US;
	}
	wt_range_open(range, false);
	wt_range_require_any(range);
	if (!TIMESTAMP_NOT_FINITE(at))
		moment = wt_lock_read_moment(range, at);

	if (!moment.is_recorded && moment.graphs == NIL)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("there is no history of %s", timestamptz_to_str(at)),
				errdetail("History is from %s to %s, and can have gaps.",
						  pstrdup(timestamptz_to_str(range->extent.first_time)),
						  pstrdup(timestamptz_to_str(range->extent.last_time))),
				errhint("wait_timing_lock_episodes() shows when sessions were blocked."));
	if (moment.omitted_since != 0)
		ereport(WARNING, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("the waits had changed by %s, and are shown as they were before",
					   timestamptz_to_str(moment.omitted_since)),
				errdetail("Large lock trees that keep changing are stored only once a minute."));
	return moment.graphs;
}

Datum
wait_timing_blocking_1_1(PG_FUNCTION_ARGS)
{
	HASHCTL control = {
		.keysize = sizeof(int), .entrysize = sizeof(int), .hcxt = CurrentMemoryContext};
	HTAB *shown_pids =
		hash_create("wait_timing pids", 64, &control, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	Printer printer;
	WtRange range;
	List *graphs;
	ListCell *cell;

	wt_require_privilege();
	range = wt_get_whole_range(fcinfo);
	if (!PG_ARGISNULL(0))
	{
		printer.at = PG_GETARG_TIMESTAMPTZ(0);
		graphs = read_past(&range, printer.at);
	}
	else if (range.directory != NULL)
	{
		/* A copy's present is when it ends. */
		printer.at = wt_scan_extent(range.directory).last_time;
		graphs = read_past(&range, printer.at);
	}
	else
	{
		wt_require_source();
		graphs = read_present(&range, &printer.at);
	}

	begin_printing(&printer, fcinfo, &range);
	foreach(cell, graphs)
		put_trees(&printer, lfirst(cell), shown_pids);
	return (Datum) 0;
}

/* Episodes */

static void
put_statements(Printer *printer, const WtLockEpisode *episode)
{
	int count = (int) episode->nstatements + episode->lacks_statements;
	Datum *texts = palloc(count * sizeof(Datum));
	bool *nulls = palloc(count * sizeof(bool));

	for (int i = 0; i < count; i++)
	{
		const char *text =
			i < (int) episode->nstatements ? text_of(printer, episode->statements[i]) : "...";

		CHECK_FOR_INTERRUPTS();
		nulls[i] = text == NULL;
		texts[i] = text != NULL ? CStringGetTextDatum(text) : 0;
	}
	wt_put_if(&printer->output, count > 0,
			  PointerGetDatum(construct_md_array(texts, nulls, 1, &count, (int[]){1}, TEXTOID, -1,
												 false, TYPALIGN_INT)));
}

Datum
wait_timing_lock_episodes_1_1(PG_FUNCTION_ARGS)
{
	Printer printer;
	WtOutput *output = &printer.output;
	WtRange range;
	WtCoverage coverage;
	List *episodes;
	ListCell *cell;

	wt_require_privilege();
	range = wt_get_range(fcinfo, 0);
	wt_range_open(&range, false);
	coverage = wt_coverage_read(&range, 0);
	wt_coverage_require(&coverage, &range);
	wt_coverage_report_gaps(&coverage, &range);
	episodes = wt_lock_read_episodes(&range, &printer.names);

	begin_printing(&printer, fcinfo, &range);
	foreach(cell, episodes)
	{
		const WtLockEpisode *episode = lfirst(cell);

		wt_put(output, TimestampTzGetDatum(episode->start_time));
		wt_put(output, TimestampTzGetDatum(episode->end_time));
		wt_put(output, Int32GetDatum(episode->root.pid));
		put_party(&printer, &episode->root);
		wt_put_text(output, wt_lock_relation_name(episode->relation,
												  wt_names_who(printer.names, episode->root.who),
												  printer.own_database));
		wt_put_valid_text(output, text_of(&printer, episode->root.query));
		put_statements(&printer, episode);
		wt_put(output, Int32GetDatum((int32) episode->sessions_blocked));
		wt_put_ms(output, (double) episode->blocked_us * WT_NS_PER_US);
		wt_output_end_row(output);
	}
	return (Datum) 0;
}
