/*
 * lock_episodes.c
 *	  The transactions at the roots of lock trees, as the worker follows them from look to look.
 *
 * An episode is written when it begins, then ever less often, and when its root stops blocking.
 * So a crash loses little of it.  It then rests for as long as the transaction lives, in case that
 * blocks again, as it will if a migration is retried after a lock_timeout.
 *
 * A session can hold an advisory lock through many transactions, as tools for migrations do.  The
 * episode of the first that was seen then goes on for as long as somebody is kept waiting.
 */
#include "postgres.h"

#include "storage/lmgr.h"
#include "utils/memutils.h"

#include "base/lock_compat.h"
#include "history/internal.h"
#include "history/lock_episodes.h"
#include "history/transaction_copy.h"

/* If there are more roots at once, the oldest transactions are followed. */
#define MAX_EPISODES 100

typedef struct Episode
{
	WtLockMember leader; /* its process and transaction */
	WtLockEpisode figures;
	bool is_blocking;		/* at the latest look */
	TimestampTz held_since; /* it can have blocked nobody before this */
	TimestampTz written_end;

	MemoryContext context;		   /* of this struct too */
	WtNames *names;				   /* of the root's who and query */
	int *blocked_pids;			   /* by the number of the process */
	WtTransactionCopy transaction; /* for its statements */
} Episode;

/* A process's wait, and up to when it has been counted. */
typedef struct CountedWait
{
	TimestampTz since;
	TimestampTz until;
} CountedWait;

static Episode *episodes[MAX_EPISODES];
static int nepisodes = 0;
static TimestampTz last_look = 0;
static CountedWait *counted_waits; /* by the number of the process */

static void
drop_episode(int index)
{
	MemoryContextDelete(episodes[index]->context);
	episodes[index] = episodes[--nepisodes];
}

/* Writing */

/* If the interval has no room, it is still unwritten at the next look. */
static void
write_episode(Episode *episode, double *allowance_bytes)
{
	int procnumber = episode->leader.leader;
	WtLockEpisode stored = episode->figures;
	uint32 who = wt_draft_who(wt_names_who(episode->names, stored.root.who));
	uint32 queries[1 + WT_TRANSACTION_STATEMENTS];
	uint32 places[WT_TRANSACTION_STATEMENTS];
	StringInfoData body;

	queries[0] = wt_draft_query(*wt_names_query(episode->names, stored.root.query), procnumber);
	for (uint32 i = 0; i < stored.nstatements; i++)
	{
		WtLocker statement = episode->transaction.memory.statements[i];

		places[i] = 1 + i;
		queries[1 + i] =
			wt_draft_query(wt_transaction_query(&episode->transaction, statement), procnumber);
	}
	stored.root.who = stored.root.query = 0;
	stored.statements = places;
	initStringInfo(&body);
	wt_lock_episode_encode(&body, &stored);
	if (!wt_draft_add_incident(&(WtIncident){.kind = WT_INCIDENT_LOCK_EPISODE,
											 .time = stored.end_time,
											 .nwhos = 1,
											 .nqueries = 1 + stored.nstatements,
											 .whos = &who,
											 .queries = queries,
											 .body = body.data,
											 .body_bytes = body.len}))
		return;
	episode->written_end = stored.end_time;
	*allowance_bytes -= body.len + stored.nstatements;
}

static bool
is_due(const Episode *episode, bool at_once, double allowance_bytes)
{
	const WtLockEpisode *figures = &episode->figures;
	int64 unwritten_us = figures->end_time - episode->written_end;

	if (unwritten_us == 0)
		return false;
	if (!episode->is_blocking || unwritten_us >= WT_LOCK_REPEAT_US - 2 * USECS_PER_SEC)
		return true;
	return allowance_bytes > 0 &&
		   (at_once || unwritten_us >= episode->written_end - figures->start_time);
}

/* The end of a prepared transaction leaves no sign, so its episode stays until it gives way. */
static bool
may_block_again(const Episode *episode)
{
	const volatile PGPROC *proc = &ProcGlobal->allProcs[episode->leader.leader];

	if (episode->leader.pid == 0)
		return proc->xid == episode->leader.xid;
	return proc->pid == episode->leader.pid && LocalTransactionIdIsValid(episode->leader.lxid) &&
		   wt_proc_lxid(proc) == episode->leader.lxid;
}

static void
write_episodes(bool at_once, double *allowance_bytes)
{
	for (int i = nepisodes - 1; i >= 0; i--)
	{
		Episode *episode = episodes[i];

		if (is_due(episode, at_once, *allowance_bytes))
			write_episode(episode, allowance_bytes);
		if (!episode->is_blocking && episode->written_end == episode->figures.end_time &&
			!may_block_again(episode))
			drop_episode(i);
		else
			episode->is_blocking = false;
	}
}

/* Following */

/*
 * When the longest wait began for the lock with which a root blocks, if that is an advisory one;
 * else DT_NOEND.  A new request queues behind that wait.  So if the root's transaction is younger,
 * the lock is from an earlier one.
 */
static TimestampTz
advisory_wanted_since(const WtLockForest *forest, uint32 root)
{
	uint32 holding = forest->nodes[root].holding;
	const WtAwaitedLock *lock = holding != WT_NO_PLACE ? forest->holder_locks[holding] : NULL;
	TimestampTz since = DT_NOEND;

	if (lock == NULL || strcmp(lock->type, GetLockNameFromTagType(LOCKTAG_ADVISORY)) != 0)
		return DT_NOEND;
	for (uint32 i = lock->first_waiter; i < lock->end_waiter; i++)
	{
		const WtLockWaiter *waiter = &forest->graph->waiters[i];

		if (wt_lock_conflicts(waiter->mode) & forest->graph->holders[holding].modes)
			since = Min(since, waiter->since);
	}
	return since;
}

static Episode *
find_episode(const WtLockMember *leader, TimestampTz advisory_since)
{
	for (int i = 0; i < nepisodes; i++)
	{
		const WtLockMember *known = &episodes[i]->leader;

		if (known->leader == leader->leader && known->pid == leader->pid &&
			((leader->pid != 0 ? known->lxid == leader->lxid : known->xid == leader->xid) ||
			 (leader->pid != 0 && advisory_since <= episodes[i]->figures.end_time)))
			return episodes[i];
	}
	return NULL;
}

/* One that has rested since before the last look gives way. */
static bool
make_room(void)
{
	for (int i = 0; i < nepisodes && nepisodes == MAX_EPISODES; i++)
		if (episodes[i]->written_end == episodes[i]->figures.end_time &&
			episodes[i]->figures.end_time < last_look)
			drop_episode(i);
	return nepisodes < MAX_EPISODES;
}

static Episode *
begin_episode(const WtLockSurvey *survey, const WtLockForest *forest, uint32 root)
{
	const WtLockGraph *graph = &survey->graph;
	const WtLockNode *node = &forest->nodes[root];
	MemoryContext context =
		AllocSetContextCreate(TopMemoryContext, "wait_timing lock episode", ALLOCSET_SMALL_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	Episode *episode = episodes[nepisodes++] = palloc(sizeof(Episode));
	WtLockParty *party = &episode->figures.root;
	bool holds = node->holding != WT_NO_PLACE;
	const char *relation =
		(holds ? forest->holder_locks[node->holding] : forest->waiter_locks[node->wait])->relation;
	uint32 lock_query = holds ? graph->holders[node->holding].lock_query : WT_NO_QUERY;

	*episode = (Episode){
		.leader = *survey->members[root],
		.figures = {.start_time = graph->time,
					.root = graph->parties[root],
					.relation = relation != NULL ? pstrdup(relation) : NULL},
		.held_since = Min(graph->parties[root].xact_start, advisory_wanted_since(forest, root)),
		.context = context,
		.names = wt_names_create(),
		.blocked_pids = palloc0(survey->end_procnumber * sizeof(int)),
	};
	party->who = wt_names_add_who(episode->names, wt_names_who(graph->names, party->who));
	party->query = wt_names_add_query(episode->names, wt_names_query(graph->names, lock_query));
	MemoryContextSwitchTo(caller);
	return episode;
}

static void
note_statements(Episode *episode)
{
	WtTransactionCopy transaction;

	if (episode->leader.pid == 0 ||
		!wt_transaction_copy(episode->leader.leader, episode->leader.lxid, &transaction))
		return;
	episode->transaction = transaction;
	episode->figures.nstatements = transaction.memory.nstatements;
	episode->figures.lacks_statements = transaction.memory.lacks_statements;
}

/*
 * A wait that an earlier look saw may have had another root then, so it counts from that look.
 * A new one counts from its start, if the root can have had its lock for as long.
 */
static void
count_blocked(Episode *episode, const WtLockSurvey *survey, uint32 party, TimestampTz since)
{
	WtLockEpisode *figures = &episode->figures;
	const WtLockMember *leader = survey->members[party];
	const CountedWait *counted = &counted_waits[leader->leader];

	if (counted->since == since)
		since = counted->until;
	since = Min(Max(since, episode->held_since), survey->graph.time);
	figures->blocked_us += survey->graph.time - since;
	if (figures->end_time == 0)
		figures->start_time = Min(figures->start_time, since);
	figures->sessions_blocked += episode->blocked_pids[leader->leader] != leader->pid;
	episode->blocked_pids[leader->leader] = leader->pid;
}

static TimestampTz
waiting_since(const WtLockForest *forest, uint32 party)
{
	return forest->graph->waiters[forest->nodes[party].wait].since;
}

/* Returns whether it has an episode.  If so, "is_counted" is set for the parties that it blocks. */
static bool
follow_root(const WtLockSurvey *survey, WtLockForest *forest, uint32 root, TimestampTz long_by,
			bool may_begin, bool *is_counted)
{
	Episode *episode = find_episode(survey->members[root], advisory_wanted_since(forest, root));
	bool is_long = forest->nodes[root].is_in_cycle;
	const uint32 *blocked;
	uint32 count;

	if (episode == NULL && !may_begin)
		return false;
	count = wt_lock_forest_blocked(forest, root, &blocked);
	for (uint32 i = 0; i < count && !is_long; i++)
		is_long = waiting_since(forest, blocked[i]) <= long_by;
	if (episode == NULL && !(is_long && make_room()))
		return false;
	if (episode == NULL)
		episode = begin_episode(survey, forest, root);

	for (uint32 i = 0; i < count; i++)
	{
		count_blocked(episode, survey, blocked[i], waiting_since(forest, blocked[i]));
		is_counted[blocked[i]] = true;
	}
	note_statements(episode);
	episode->figures.end_time = Max(survey->graph.time, episode->figures.start_time);
	episode->is_blocking = true;
	return true;
}

void
wt_lock_episodes_follow(const WtLockSurvey *survey, WtLockForest *forest, TimestampTz long_by,
						bool at_once, double *allowance_bytes)
{
	bool *is_counted = palloc0(survey->graph.nparties * sizeof(bool));
	int followed = 0;

	if (counted_waits == NULL)
		counted_waits =
			MemoryContextAllocZero(TopMemoryContext, survey->end_procnumber * sizeof(CountedWait));
	for (uint32 i = 0; i < forest->count; i++)
		if (forest->nodes[forest->order[i]].depth == 0)
			followed += follow_root(survey, forest, forest->order[i], long_by,
									*allowance_bytes > 0 || followed == 0, is_counted);

	/* A wait that is too short for an episode as yet is still new when it gets one. */
	for (uint32 party = 0; party < survey->graph.nparties; party++)
		if (forest->nodes[party].wait != WT_NO_PLACE &&
			(is_counted[party] || waiting_since(forest, party) <= long_by))
			counted_waits[survey->members[party]->leader] =
				(CountedWait){waiting_since(forest, party), survey->graph.time};
	last_look = survey->graph.time;
	write_episodes(at_once, allowance_bytes);
}

void
wt_lock_episodes_rest(double *allowance_bytes)
{
	write_episodes(false, allowance_bytes);
}

void
wt_lock_episodes_forget(void)
{
	while (nepisodes > 0)
		drop_episode(0);
}
