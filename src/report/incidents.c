/*
 * incidents.c
 *	  The lock episodes and slow executions that a report shows.
 */
#include "postgres.h"

#include "utils/timestamp.h"

#include "history/lock_reader.h"
#include "history/lock_words.h"
#include "history/slow_reader.h"
#include "report/incidents.h"

#define MAX_EPISODES 8
#define MAX_EXECUTIONS 10

/* Episodes */

static int
compare_episodes(const ListCell *left, const ListCell *right)
{
	const WtLockEpisode *a = lfirst(left);
	const WtLockEpisode *b = lfirst(right);

	if (a->blocked_us != b->blocked_us)
		return a->blocked_us > b->blocked_us ? -1 : 1;
	return (a->start_time > b->start_time) - (a->start_time < b->start_time);
}

/* A queue only grows while its root stays, unless waiters give up.  So the end is the moment. */
static void
find_tree(WtShownEpisode *shown, WtRange range)
{
	const WtLockParty *root = &shown->episode->root;
	TimestampTz at = shown->episode->end_time;
	ListCell *cell;

	if (!IS_VALID_TIMESTAMP(at))
		return;
	range.since = at - WT_LOCK_MARGIN_US;
	range.until = at + WT_LOCK_MARGIN_US;
	foreach(cell, wt_lock_read_moment(&range, at).graphs)
	{
		WtLockForest *forest = palloc(sizeof(WtLockForest));

		*forest = wt_lock_forest_grow(lfirst(cell));
		for (uint32 i = 0; i < forest->count; i++)
		{
			const WtLockParty *party = &forest->graph->parties[forest->order[i]];

			if (party->pid == root->pid && party->xid == root->xid &&
				forest->nodes[forest->order[i]].depth == 0)
			{
				shown->forest = forest;
				shown->first_place = i;
				return;
			}
		}
	}
}

static void
read_episodes(WtIncidents *incidents, const WtRange *range, int max_trees)
{
	const WtNames *names;
	List *episodes = wt_lock_read_episodes(range, &names);
	ListCell *cell;

	incidents->nepisodes = list_length(episodes);
	list_sort(episodes, compare_episodes);
	foreach(cell, list_truncate(episodes, MAX_EPISODES))
	{
		const WtLockEpisode *episode = lfirst(cell);
		WtShownEpisode *shown = palloc0(sizeof(WtShownEpisode));

		shown->episode = episode;
		shown->names = names;
		shown->relation = wt_lock_relation_name(
			episode->relation, wt_names_who(names, episode->root.who), incidents->own_database);
		if (foreach_current_index(cell) < max_trees)
			find_tree(shown, *range);
		incidents->episodes = lappend(incidents->episodes, shown);
	}
}

/* Slow executions */

typedef struct SlowChooser
{
	WtIncidents *incidents;
	uint64 *counts; /* by query */
	uint32 room;
} SlowChooser;

static WtLoadShare
make_share(WtNames *names, WtEventName name, uint64 total_ns)
{
	WtNamedKey key = {name, WT_STATE_ACTIVE,
					  wt_event_name_compare(name, wt_event_name(WT_EVENT_RUNNING)) == 0};

	return (WtLoadShare){wt_names_key(names, wt_names_add_key(names, &key)), (double) total_ns};
}

static void
copy_execution(WtShownExecution *shown, WtIncidents *incidents, const WtSlowExecution *execution)
{
	const WtSlowRecord *record = &execution->record;
	const char *relation = wt_slow_relation_name(record, incidents->own_database != NULL);
	WtNames *names = incidents->slow_names;

	shown->who = wt_names_add_who(names, execution->who);
	shown->start_time = record->start_time;
	shown->duration_ns = record->duration_ns;
	shown->pid = record->pid;
	shown->sqlstate = record->sqlstate != NULL ? pstrdup(record->sqlstate) : NULL;
	shown->relation = relation != NULL ? pstrdup(relation) : NULL;
	shown->blocker_pid = record->blocker_pid;

	shown->nshares = record->nwaits + 1;
	shown->shares[0] = make_share(names, wt_event_name(WT_EVENT_RUNNING), record->running_ns);
	for (uint32 i = 0; i < record->nwaits; i++)
		shown->shares[i + 1] = make_share(names, record->waits[i].name, record->waits[i].total_ns);
	wt_load_sort_shares(shown->shares, shown->nshares);
}

static int
compare_executions(const ListCell *left, const ListCell *right)
{
	const WtShownExecution *a = lfirst(left);
	const WtShownExecution *b = lfirst(right);

	return (a->duration_ns < b->duration_ns) - (a->duration_ns > b->duration_ns);
}

/* The one that an execution of this statement would replace: its own, a new one, or the last. */
static WtShownExecution *
find_rival(WtIncidents *incidents, uint32 query)
{
	WtShownExecution *shown;
	ListCell *cell;

	foreach(cell, incidents->executions)
		if (((WtShownExecution *) lfirst(cell))->query == query)
			return lfirst(cell);
	if (list_length(incidents->executions) == MAX_EXECUTIONS)
		return llast(incidents->executions);
	shown = palloc0(sizeof(WtShownExecution));
	shown->shares = palloc((WT_SLOW_MAX_WAITS + 1) * sizeof(WtLoadShare));
	incidents->executions = lappend(incidents->executions, shown);
	return shown;
}

/* One row for each statement, or a pile-up would fill the table with one. */
static void
choose_execution(const WtSlowExecution *execution, void *arg)
{
	SlowChooser *chooser = arg;
	WtIncidents *incidents = chooser->incidents;
	WtQuery identity = execution->query;
	WtShownExecution *rival;
	uint32 query;

	if (identity.queryid != 0)
		identity.text_hash = 0;
	query = wt_names_add_query(incidents->slow_names, &identity);
	if (query >= chooser->room)
	{
		chooser->counts = repalloc(chooser->counts, 2 * sizeof(uint64) * chooser->room);
		memset(chooser->counts + chooser->room, 0, chooser->room * sizeof(uint64));
		chooser->room *= 2;
	}
	chooser->counts[query]++;
	incidents->nexecutions++;

	rival = find_rival(incidents, query);
	if (rival->nshares > 0 && rival->duration_ns >= execution->record.duration_ns)
		return;
	rival->query = query;
	copy_execution(rival, incidents, execution);
	list_sort(incidents->executions, compare_executions);
}

static void
read_executions(WtIncidents *incidents, const WtRange *range)
{
	const uint32 room = 64;
	SlowChooser chooser = {incidents, palloc0(room * sizeof(uint64)), room};
	ListCell *cell;

	incidents->slow_names = wt_names_create();
	wt_slow_scan(range, &(WtFilter){0}, choose_execution, &chooser);
	foreach(cell, incidents->executions)
	{
		WtShownExecution *shown = lfirst(cell);

		shown->count = chooser.counts[shown->query];
	}
}

WtIncidents
wt_incidents_read(const WtRange *range, int max_trees)
{
	WtIncidents incidents = {.own_database = wt_lock_own_database(range)};

	read_episodes(&incidents, range, max_trees);
	read_executions(&incidents, range);
	return incidents;
}
