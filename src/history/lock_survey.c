/*
 * lock_survey.c
 *	  Turns a copy of the lock manager into a graph, and says who its parties are.
 *
 * All of this is read from shared memory without a lock.  What cannot be read whole, or is no
 * longer of the same process and transaction, is left unknown.
 */
#include "postgres.h"

#include "storage/lmgr.h"
#include "utils/timestamp.h"

#include "base/change_count.h"
#include "base/lock_compat.h"
#include "history/internal.h"
#include "history/lock_forest.h"
#include "history/lock_survey.h"
#include "history/name_cache.h"
#include "history/transaction_copy.h"

#define COPY_TRIES 100
#define NO_PARTY PG_UINT32_MAX

typedef struct Surveyor
{
	WtLockSurvey *survey;
	uint32 *parties; /* by the number of a leader */
} Surveyor;

/* What a process says of itself at one moment. */
typedef struct Portrait
{
	char backend_type[BGW_MAXLEN];
	WtConnection connection;
	char application[NAMEDATALEN];
	WtQuery query;
	BackendState state;
	TimestampTz xact_start;
	TimestampTz statement_start;
} Portrait;

/* Parties */

static bool
copy_status(const volatile PgBackendStatus *status, Portrait *portrait)
{
	const volatile uint32 *changecount = (const volatile uint32 *) &status->st_changecount;
	uint32 before = wt_copy_begin(changecount);

	portrait->state = status->st_state;
	portrait->xact_start = status->st_xact_start_timestamp;
	portrait->statement_start = status->st_activity_start_timestamp;
	strlcpy(portrait->application, status->st_appname, NAMEDATALEN);
	return wt_copy_end(changecount, before);
}

/* Pairs with the barriers of session.c. */
static bool
copy_portrait(const WtLockMember *member, Portrait *portrait)
{
	const volatile WtSharedSession *session = &wt_sessions[member->leader];
	const volatile WtSharedSlot *slot = &wt_slots->slots[member->leader];
	uint32 generation = wt_copy_begin(&session->generation);
	uint32 statement = WT_STATEMENT_INDEX(slot->statement);
	uint32 ntext_hashes = session->ntext_hashes;
	bool is_connected = session->is_connected;

	pg_read_barrier();
	*portrait = (Portrait){.query = {member->dbid, slot->statements[statement].queryid}};
	if (portrait->query.queryid == 0 && statement < ntext_hashes)
		portrait->query.text_hash = session->text_hashes[statement];
	strlcpy(portrait->backend_type, wt_slots->slots[member->leader].backend_type, BGW_MAXLEN);
	if (is_connected)
	{
		const PgBackendStatus *activity = session->activity;

		portrait->connection = wt_sessions[member->leader].connection;
		if (activity != NULL && !copy_status(activity, portrait))
			return false;
	}
	return session->pid == member->pid && wt_copy_end(&session->generation, generation);
}

static WtActivity
activity_of(BackendState state)
{
	switch (state)
	{
		case STATE_RUNNING:
			return WT_ACTIVITY_ACTIVE;
		case STATE_IDLE:
			return WT_ACTIVITY_IDLE;
		case STATE_IDLEINTRANSACTION:
			return WT_ACTIVITY_IN_TRANSACTION;
		case STATE_IDLEINTRANSACTION_ABORTED:
			return WT_ACTIVITY_ABORTED;
		case STATE_FASTPATH:
			return WT_ACTIVITY_FASTPATH;
		default:
			return WT_ACTIVITY_UNKNOWN;
	}
}

static const char *
nonempty(const char *name)
{
	return name[0] != '\0' ? name : NULL;
}

static uint32
number_of_query(WtLockSurvey *survey, WtQuery query)
{
	if (query.queryid == 0 && query.text_hash == 0)
		return WT_NO_QUERY;
	return wt_names_add_query(survey->names, &query);
}

static WtLockParty
describe_process(WtLockSurvey *survey, const WtLockMember *member)
{
	Portrait portrait;
	int tries = 0;

	while (!copy_portrait(member, &portrait))
		if (++tries == COPY_TRIES)
			return (WtLockParty){member->pid,
								 .who = wt_names_add_who(survey->names, &(WtWho){"unknown"})};

	if (wt_proc_lxid(&ProcGlobal->allProcs[member->leader]) != member->lxid)
		portrait.xact_start = 0;
	if (portrait.xact_start != 0 || portrait.statement_start != 0)
		survey->statements_since =
			Min(survey->statements_since,
				portrait.xact_start != 0 ? portrait.xact_start : portrait.statement_start);
	return (WtLockParty){
		.pid = member->pid,
		.who = wt_names_add_who(
			survey->names, &(WtWho){portrait.backend_type, nonempty(portrait.connection.datname),
									nonempty(portrait.connection.usename), portrait.application,
									nonempty(portrait.connection.client_addr)}),
		.activity = activity_of(portrait.state),
		.xact_start = portrait.xact_start,
		.query = number_of_query(survey, portrait.query),
	};
}

/* Only a process can name its database, so that is taken from one that waits for it. */
static WtLockParty
describe_prepared(WtLockSurvey *survey, const WtLockMember *member, const WtLockMember *waiter)
{
	WtWho who = {"prepared transaction"};
	Portrait portrait;

	if (waiter->dbid == member->dbid && copy_portrait(waiter, &portrait))
		who.datname = nonempty(portrait.connection.datname);
	return (WtLockParty){.xid = member->xid, .who = wt_names_add_who(survey->names, &who)};
}

static bool
is_process(const WtLockMember *member)
{
	return member->pid != 0 && member->leader < wt_slot_count();
}

static uint32
party_of(Surveyor *surveyor, const WtLockMember *member, const WtCopiedLock *copy)
{
	WtLockSurvey *survey = surveyor->survey;
	uint32 *party = &surveyor->parties[member->leader];

	if (*party == NO_PARTY)
	{
		*party = survey->graph.nparties++;
		survey->members[*party] = member;
		survey->graph.parties[*party] = is_process(member) ?
											describe_process(survey, member) :
											describe_prepared(survey, member, copy->waiters);
	}
	return *party;
}

/* Locks */

/* Which modes are in the way of a lock's waiters. */
typedef struct Demand
{
	LOCKMASK modes;

	/* For each of those modes: the only leader whom it is in the way of, or -1 for several. */
	int leaders[MAX_LOCKMODES];
	TimestampTz since; /* DT_NOEND if nobody waits any more */
} Demand;

static Demand
demand_for(const WtCopiedLock *copy)
{
	Demand demand = {.since = DT_NOEND};

	for (const WtLockMember *waiter = copy->waiters; waiter < copy->waiters + copy->nwaiters;
		 waiter++)
	{
		LOCKMASK modes;

		if (waiter->mode == NoLock)
			continue;
		modes = wt_lock_conflicts(waiter->mode);
		for (LOCKMODE mode = AccessShareLock; mode <= AccessExclusiveLock; mode++)
		{
			bool is_first = !(demand.modes & LOCKBIT_ON(mode));

			if (modes & LOCKBIT_ON(mode))
				demand.leaders[mode] =
					is_first || demand.leaders[mode] == waiter->leader ? waiter->leader : -1;
		}
		demand.modes |= modes;
		demand.since = Min(demand.since, waiter->since);
	}
	return demand;
}

static LOCKMASK
blocking_modes(const WtLockMember *holder, const Demand *demand)
{
	LOCKMASK modes = holder->held & demand->modes;

	for (LOCKMODE mode = AccessShareLock; mode <= AccessExclusiveLock; mode++)
		if (demand->leaders[mode] == holder->leader)
			modes &= ~LOCKBIT_ON(mode);
	return modes;
}

static bool
waits_since_survey(const WtLockSurvey *survey, const WtLockMember *member)
{
	PGPROC *proc = &ProcGlobal->allProcs[member->procnumber];
	TimestampTz since = (TimestampTz) pg_atomic_read_u64(&proc->waitStart);

	return ((volatile PGPROC *) proc)->waitLock != NULL && since != 0 &&
		   since <= survey->graph.time;
}

static uint32
find_lock_query(WtLockSurvey *survey, const WtCopiedLock *copy, const WtLockMember *member,
				const WtLockHolder *holder)
{
	WtTransactionCopy transaction;
	WtLocker locker;

	if (!is_process(member) || !wt_transaction_copy(member->leader, member->lxid, &transaction))
		return WT_NO_QUERY;

	/* A tuple is let go when the wait for its row ends, and another statement may have begun. */
	if (copy->tag.locktag_type == LOCKTAG_TUPLE && !waits_since_survey(survey, member))
		return WT_NO_QUERY;
	locker = wt_transaction_locker(&transaction, &copy->tag, holder->modes, copy->relid);
	return number_of_query(survey, wt_transaction_query(&transaction, locker));
}

static const char *
name_relation(const WtCopiedLock *copy)
{
	char name[WT_RELATION_NAME_BYTES];

	if (!OidIsValid(copy->relid))
		return NULL;
	return wt_name_cache_find(copy->dbid, copy->relid, name) ? pstrdup(name) :
															   psprintf("%u", copy->relid);
}

static void
add_lock(Surveyor *surveyor, const WtCopiedLock *copy, const Demand *demand)
{
	WtLockGraph *graph = &surveyor->survey->graph;
	WtAwaitedLock *lock = &graph->locks[graph->nlocks++];

	*lock = (WtAwaitedLock){.type = GetLockNameFromTagType(copy->tag.locktag_type),
							.relation = name_relation(copy),
							.first_holder = graph->nholders,
							.first_waiter = graph->nwaiters};
	for (const WtLockMember *member = copy->holders; member < copy->holders + copy->nholders;
		 member++)
	{
		WtLockHolder holder = {.modes = blocking_modes(member, demand)};

		if (holder.modes == 0)
			continue;
		holder.party = party_of(surveyor, member, copy);
		holder.lock_query = find_lock_query(surveyor->survey, copy, member, &holder);
		graph->holders[graph->nholders++] = holder;
	}
	for (const WtLockMember *member = copy->waiters; member < copy->waiters + copy->nwaiters;
		 member++)
		if (member->mode != NoLock)
			graph->waiters[graph->nwaiters++] =
				(WtLockWaiter){party_of(surveyor, member, copy), member->mode, member->since};
	lock->end_holder = graph->nholders;
	lock->end_waiter = graph->nwaiters;
}

/* Which locks are wanted */

typedef struct Candidate
{
	const WtCopiedLock *copy;
	Demand demand;
} Candidate;

/* The sets of leaders that locks connect.  Each points towards the one that stands for its set. */
static int
find_set(int *sets, int leader)
{
	while (sets[leader] != leader)
		leader = sets[leader] = sets[sets[leader]];
	return leader;
}

static int
set_of_lock(int *sets, const Candidate *candidate)
{
	return find_set(sets, candidate->copy->waiters[0].leader);
}

static void
connect_members(int *sets, const Candidate *candidate)
{
	const WtCopiedLock *copy = candidate->copy;
	int set = set_of_lock(sets, candidate);

	for (int i = 0; i < copy->nholders; i++)
		if (blocking_modes(&copy->holders[i], &candidate->demand) != 0)
			sets[find_set(sets, copy->holders[i].leader)] = set;
	for (int i = 0; i < copy->nwaiters; i++)
		sets[find_set(sets, copy->waiters[i].leader)] = set;
}

static int
compare_candidates(const void *left, const void *right)
{
	const Candidate *a = left;
	const Candidate *b = right;

	if (a->demand.since != b->demand.since)
		return a->demand.since < b->demand.since ? -1 : 1;
	return memcmp(&a->copy->tag, &b->copy->tag, sizeof(LOCKTAG));
}

/* Those with the oldest waits come first. */
static void
add_locks(Surveyor *surveyor, const WtLockTable *table, TimestampTz began_by)
{
	Candidate *candidates = palloc(table->nlocks * sizeof(Candidate));
	int *sets = palloc(table->end_procnumber * sizeof(int));
	bool *is_wanted = palloc0(table->end_procnumber * sizeof(bool));

	for (int i = 0; i < table->end_procnumber; i++)
		sets[i] = i;
	for (int i = 0; i < table->nlocks; i++)
	{
		candidates[i] = (Candidate){&table->locks[i], demand_for(&table->locks[i])};
		connect_members(sets, &candidates[i]);
	}
	qsort(candidates, table->nlocks, sizeof(Candidate), compare_candidates);
	for (int i = 0; i < table->nlocks && candidates[i].demand.since != DT_NOEND; i++)
	{
		int set = set_of_lock(sets, &candidates[i]);

		is_wanted[set] |= candidates[i].demand.since <= began_by;
		if (is_wanted[set])
			add_lock(surveyor, candidates[i].copy, &candidates[i].demand);
	}
}

bool
wt_lock_survey_take(WtLockSurvey *survey, TimestampTz began_by, bool may_wait)
{
	Surveyor surveyor = {survey};
	WtLockGraph *graph = &survey->graph;
	WtLockTable table;
	size_t nholders = 0;
	size_t nwaiters = 0;

	if (!wt_lock_table_copy(&table, may_wait))
		return false;
	for (int i = 0; i < table.nlocks; i++)
	{
		nholders += table.locks[i].nholders;
		nwaiters += table.locks[i].nwaiters;
	}

	*survey = (WtLockSurvey){
		.names = wt_names_create(),
		.members = palloc(table.end_procnumber * sizeof(WtLockMember *)),
		.end_procnumber = table.end_procnumber,
		.locked_ns = table.locked_ns,
	};
	survey->statements_since = graph->time = GetCurrentTimestamp();
	graph->names = survey->names;
	graph->parties = palloc(table.end_procnumber * sizeof(WtLockParty));
	graph->locks = palloc(table.nlocks * sizeof(WtAwaitedLock));
	graph->holders = palloc(nholders * sizeof(WtLockHolder));
	graph->waiters = palloc(nwaiters * sizeof(WtLockWaiter));

	surveyor.parties = palloc(table.end_procnumber * sizeof(uint32));
	memset(surveyor.parties, 0xFF, table.end_procnumber * sizeof(uint32));
	add_locks(&surveyor, &table, began_by);
	return true;
}
