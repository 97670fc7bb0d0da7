/*
 * lock_reader.c
 *	  Finding lock trees and episodes in history.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/hsearch.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "history/internal.h"
#include "history/lock_reader.h"

#define MAX_EPISODES 200000

/* Of the graphs after a moment.  There are four a second, unless readers ask for more. */
#define MAX_LATER_BYTES ((size_t) 8 * 1024 * 1024)

static void
report_malformed(bool *has_warned)
{
	if (!*has_warned)
		ereport(WARNING, errcode(ERRCODE_DATA_CORRUPTED),
				errmsg("history has malformed records of locks, which are skipped"));
	*has_warned = true;
}

/* A moment */

typedef struct MomentReader
{
	TimestampTz at;
	WtIncident latest; /* its body is NULL if there is none */
	bool is_over;	   /* recording stopped after the moment */
	size_t later_bytes;
	List *later; /* of WtIncident */
	TimestampTz omitted_since;
} MomentReader;

static void
forget_latest(MomentReader *reader)
{
	if (reader->latest.body != NULL)
	{
		pfree(unconstify(char *, reader->latest.body));
		pfree(reader->latest.whos);
		pfree(reader->latest.queries);
	}
	reader->latest = (WtIncident){0};
	reader->omitted_since = 0;
}

static void
meet_graph(MomentReader *reader, const WtIncident *incident)
{
	WtLockGraph graph;

	if (incident->time > reader->at)
	{
		WtIncident *copy;

		reader->later_bytes += wt_incident_size(incident);
		if (incident->time > reader->at + WT_LOCK_MARGIN_US ||
			reader->later_bytes > MAX_LATER_BYTES)
			return;
		copy = palloc(sizeof(WtIncident));
		*copy = wt_incident_copy(incident);
		reader->later = lappend(reader->later, copy);
	}
	else if (incident->time < reader->at - WT_LOCK_MARGIN_US)
		return;
	else if (incident->nwhos == 0 && wt_lock_graph_decode(incident, &graph) && graph.is_omitted)
		reader->omitted_since = incident->time;
	else
	{
		forget_latest(reader);
		reader->latest = wt_incident_copy(incident);
	}
}

static void
meet_interval(MomentReader *reader, const WtHistoryInterval *interval)
{
	for (size_t i = 0; i < interval->nincidents; i++)
		if (interval->incidents[i].kind == WT_INCIDENT_LOCK_TREES)
			meet_graph(reader, &interval->incidents[i]);

	/* Nothing says that a graph has ended if recording did. */
	for (size_t i = 0; i < interval->nmarks; i++)
	{
		const WtMark *mark = &interval->marks[i];

		if (strcmp(mark->kind, "start") != 0 && strcmp(mark->kind, "stop") != 0 &&
			strcmp(mark->kind, "crash") != 0)
			continue;
		if (mark->time < reader->at)
			forget_latest(reader);
		else
			reader->is_over = true;
	}
}

/* Keep the waits that had begun, and the holders whose transactions had. */
static void
cut_graph_to(WtLockGraph *graph, TimestampTz at)
{
	uint32 nholders = 0;
	uint32 nwaiters = 0;

	for (WtAwaitedLock *lock = graph->locks; lock < graph->locks + graph->nlocks; lock++)
	{
		WtAwaitedLock whole = *lock;

		lock->first_holder = nholders;
		lock->first_waiter = nwaiters;
		for (uint32 i = whole.first_waiter; i < whole.end_waiter; i++)
			if (graph->waiters[i].since <= at)
				graph->waiters[nwaiters++] = graph->waiters[i];
		for (uint32 i = whole.first_holder; i < whole.end_holder; i++)
			if (nwaiters > lock->first_waiter &&
				graph->parties[graph->holders[i].party].xact_start <= at)
				graph->holders[nholders++] = graph->holders[i];

		/* Those who held it then are not known. */
		if (nholders == lock->first_holder)
			nwaiters = lock->first_waiter;
		lock->end_holder = nholders;
		lock->end_waiter = nwaiters;
	}
	graph->nholders = nholders;
	graph->nwaiters = nwaiters;
}

static List *
append_graph(List *graphs, const WtIncident *incident, const WtNames *names, TimestampTz at,
			 bool *has_warned)
{
	WtLockGraph *graph = palloc(sizeof(WtLockGraph));

	if (!wt_lock_graph_decode(incident, graph))
	{
		report_malformed(has_warned);
		return graphs;
	}
	graph->names = names;
	if (graph->time > at)
		cut_graph_to(graph, at);
	return graph->nwaiters > 0 ? lappend(graphs, graph) : graphs;
}

WtLockMoment
wt_lock_read_moment(const WtRange *range, TimestampTz at)
{
	WtScan *scan = wt_range_scan(range, 0, WT_SCAN_INCIDENTS);
	MomentReader reader = {.at = at};
	WtLockMoment moment = {0};
	const WtHistoryInterval *interval;
	bool has_warned = false;
	ListCell *cell;

	while ((interval = wt_scan_next(scan)) != NULL)
	{
		moment.is_recorded |= interval->start_time <= at && at <= interval->end_time;
		if (!reader.is_over)
			meet_interval(&reader, interval);
	}

	moment.omitted_since = reader.omitted_since;
	if (reader.latest.body != NULL)
		moment.graphs = append_graph(NIL, &reader.latest, wt_scan_names(scan), at, &has_warned);
	foreach(cell, reader.later)
		moment.graphs =
			append_graph(moment.graphs, lfirst(cell), wt_scan_names(scan), at, &has_warned);
	return moment;
}

/* Episodes */

typedef struct EpisodeKey
{
	TimestampTz start_time;
	int pid;
	TransactionId xid;
} EpisodeKey;

typedef struct FoundEpisode
{
	EpisodeKey key;
	WtLockEpisode episode;
} FoundEpisode;

static void
keep_episode(HTAB *found, const WtLockEpisode *episode)
{
	EpisodeKey key = {episode->start_time, episode->root.pid, episode->root.xid};
	bool is_known;
	FoundEpisode *entry = hash_search(found, &key, HASH_ENTER, &is_known);

	if (is_known)
	{
		pfree(entry->episode.statements);
		if (entry->episode.relation != NULL)
			pfree(unconstify(char *, entry->episode.relation));
	}
	entry->episode = *episode;
	entry->episode.relation = episode->relation != NULL ? pstrdup(episode->relation) : NULL;
	if (hash_get_num_entries(found) > MAX_EPISODES)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("the range has more than %d lock episodes", MAX_EPISODES),
				errhint("Read a shorter range."));
}

static int
compare_episodes(const ListCell *left, const ListCell *right)
{
	const WtLockEpisode *a = lfirst(left);
	const WtLockEpisode *b = lfirst(right);

	if (a->start_time != b->start_time)
		return a->start_time < b->start_time ? -1 : 1;
	return (a->root.pid > b->root.pid) - (a->root.pid < b->root.pid);
}

static List *
list_episodes(HTAB *found)
{
	List *episodes = NIL;
	HASH_SEQ_STATUS entries;
	FoundEpisode *entry;

	hash_seq_init(&entries, found);
	while ((entry = hash_seq_search(&entries)) != NULL)
		episodes = lappend(episodes, &entry->episode);
	list_sort(episodes, compare_episodes);
	return episodes;
}

/* An episode's last record can be long after the range, so the scan goes on while any goes on. */
List *
wt_lock_read_episodes(const WtRange *range, const WtNames **names)
{
	HASHCTL control = {.keysize = sizeof(EpisodeKey),
					   .entrysize = sizeof(FoundEpisode),
					   .hcxt = CurrentMemoryContext};
	HTAB *found =
		hash_create("wait_timing episodes", 64, &control, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	TimestampTz since = Max(range->since, MIN_TIMESTAMP) - USECS_PER_SEC;
	WtScan *scan = wt_scan_begin(
		&(WtScanRequest){range->directory, since, DT_NOEND, .parts = WT_SCAN_INCIDENTS});
	TimestampTz last_news = range->until;
	const WtHistoryInterval *interval;
	bool has_warned = false;

	while ((interval = wt_scan_next(scan)) != NULL &&
		   interval->start_time - WT_LOCK_MARGIN_US <= last_news)
	{
		for (size_t i = 0; i < interval->nincidents; i++)
		{
			WtLockEpisode episode;

			if (interval->incidents[i].kind != WT_INCIDENT_LOCK_EPISODE)
				continue;
			if (!wt_lock_episode_decode(&interval->incidents[i], &episode))
				report_malformed(&has_warned);
			else if (episode.start_time < range->until && episode.end_time >= range->since)
			{
				keep_episode(found, &episode);
				last_news = Max(last_news, episode.end_time);
			}
			else
				pfree(episode.statements);
		}
	}
	*names = wt_scan_names(scan);
	return list_episodes(found);
}

/* Texts */

/* Returns whether all have one now. */
static bool
copy_texts(const WtNames *from, WtNames *names)
{
	bool all_known = true;

	for (uint32 i = WT_NO_QUERY + 1; i < wt_names_count_queries(names); i++)
	{
		uint32 number = wt_names_find_query(from, wt_names_query(names, i));

		if (number != WT_NO_NAME)
			wt_names_add_query(names, wt_names_query(from, number));
		all_known &= wt_names_query(names, i)->text != NULL;
	}
	return all_known;
}

static void
read_texts(const WtRange *range, WtNames *names)
{
	WtScan *scan = wt_range_scan(range, 0, WT_SCAN_TEXTS);
	uint32 known = 0;

	/* A text can come later than its statement, so the last names are looked at in any case. */
	while (wt_scan_next(scan) != NULL)
	{
		if (wt_names_count_queries(wt_scan_names(scan)) == known)
			continue;
		known = wt_names_count_queries(wt_scan_names(scan));
		if (copy_texts(wt_scan_names(scan), names))
			return;
	}
	(void) copy_texts(wt_scan_names(scan), names);
}

/* A text that is not its id's is stored only with a long wait, or on request. */
void
wt_lock_read_texts(WtRange *range, WtNames *names)
{
	bool has_asked = false;

	wt_range_open(range, false);
	read_texts(range, names);
	for (uint32 i = WT_NO_QUERY + 1; i < wt_names_count_queries(names); i++)
	{
		const WtQuery *query = wt_names_query(names, i);

		if (query->text == NULL && query->queryid == 0 && range->problem == NULL)
			has_asked |= wt_texts_request(query);
	}
	if (!has_asked)
		return;
	wt_range_open(range, false);
	read_texts(range, names);
}
