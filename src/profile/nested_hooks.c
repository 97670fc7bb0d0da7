/*
 * nested_hooks.c
 *	  wait_timing.track_nested: following the statements that run inside others.
 *
 * A nested statement is the innermost one during each call of the executor for it, and while
 * it runs as a utility command.  A function's SET clause can turn the setting on at any depth,
 * so counting levels would not tell a nested statement; is_top_level() does.
 *
 * The hooks are chained on only in a process in which the setting has been on.
 */
#include "postgres.h"

#include "access/parallel.h"
#include "access/xact.h"
#include "executor/executor.h"
#include "lib/ilist.h"
#include "tcop/pquery.h"
#include "tcop/tcopprot.h"
#include "tcop/utility.h"
#include "utils/guc.h"

#include "base/compat.h"
#include "core/execution.h"
#include "profile/nested_hooks.h"
#include "stats/nested_book.h"
#include "stats/nested_texts.h"

#define UTILITY_PARAMS \
	PlannedStmt *plan, const char *string, bool read_only, ProcessUtilityContext context, \
		ParamListInfo params, QueryEnvironment *environment, DestReceiver *dest, \
		QueryCompletion *completion
#define UTILITY_ARGS plan, string, read_only, context, params, environment, dest, completion

/* A call of a hook that has not returned.  It is on that hook's stack. */
typedef struct Level
{
	int64 queryid;
	WtStatementText text;
	int64 workers_queryid; /* the statement that a parallel worker would be working for */
} Level;

/* A nested query between its start and its end.  It lives in the executor's memory. */
typedef struct StartedQuery
{
	dlist_node link;
	const QueryDesc *query;
	MemoryContextCallback on_end;
} StartedQuery;

static bool track_nested = false;

/* Its id is zero, but in a parallel worker of a nested statement. */
static Level outermost;
static const Level *innermost = &outermost;

/* The latest first.  Only cursors do not end in that order. */
static dlist_head started_queries = DLIST_STATIC_INIT(started_queries);

/* These are the standard function if there was no earlier hook. */
static ExecutorStart_hook_type next_start;
static ExecutorRun_hook_type next_run;
static ExecutorFinish_hook_type next_finish;
static ExecutorEnd_hook_type next_end;
static ProcessUtility_hook_type next_utility;

static void
switch_to(const Level *level)
{
	innermost = level;
	if (likely(wt_owner.slot != NULL))
		wt_nested_book_switch(level->queryid, &level->text, level->workers_queryid);
}

/* While workers may be starting, their leader's functions must not change what they are for. */
static void
enter(Level *level)
{
	level->workers_queryid = IsInParallelMode() ? innermost->workers_queryid : level->queryid;
	wt_gate_set(WT_GATE_LISTENER(WT_LISTENER_PROFILE), wt_owner.slot != NULL);
	switch_to(level);
}

#define CALL_AT(level, call) \
	do \
	{ \
		const Level *caller = innermost; \
\
		enter(level); \
		PG_TRY(); \
		{ \
			call; \
		} \
		PG_FINALLY(); \
		{ \
			switch_to(caller); \
		} \
		PG_END_TRY(); \
	} while (0)

static void
count_execution(void)
{
	if (!wt_gate_has(WT_GATE_OFF))
		wt_nested_book_count_execution();
}

/* wait_timing_statements, of which these figures are a part, has no other processes. */
static inline bool
is_wanted(void)
{
	if (!track_nested)
		return false;
	if (unlikely(wt_owner_is_poked()))
		wt_owner_catch_up();
	return !wt_gate_has(WT_GATE_OFF) && wt_owner.slot->foreground;
}

/*
 * A deferred trigger or a domain's check can be the first sign of the top-level statement.
 * Returns false if that is still being parsed: it has no id yet to keep nested ones under.
 */
static inline bool
find_top_level(int64 nested_queryid)
{
	if (unlikely(wt_gate_has(WT_GATE_UNCLAIMED)))
		wt_execution_notice(nested_queryid);
	return likely(wt_execution.queryid != 0) || wt_execution.identified;
}

static inline bool
has_clients_text(const PortalData *portal)
{
	return debug_query_string != NULL && strcmp(portal->sourceText, debug_query_string) == 0;
}

/*
 * A top-level query is one of its portal's own statements, which the query inside EXPLAIN or
 * COPY is not.  A cursor has a portal too, with a name.  That of a function has a text of its
 * own, and that of DECLARE, unlike one that a client has bound, has no cached plan.  The portal
 * of EXECUTE is hidden.
 */
static inline bool
is_top_level(const QueryDesc *query)
{
	const PortalData *portal = ActivePortal;

	if (innermost != &outermost)
		return false;
	if (portal == NULL)
		return IsParallelWorker() && query->sourceText == debug_query_string;
	if (query->sourceText != portal->sourceText ||
		!list_member_ptr(portal->stmts, query->plannedstmt))
		return false;
	return portal->name[0] == '\0' || (portal->cplan != NULL && has_clients_text(portal)) ||
		   (!portal->visible && (int64) query->plannedstmt->queryId == wt_execution.queryid);
}

/* A client can read any cursor with an Execute message.  Its query is then top-level. */
static inline bool
is_executed_by_client(const QueryDesc *query)
{
	return !wt_gate_has(WT_GATE_NESTED) && ActivePortal != NULL &&
		   ActivePortal->queryDesc == query && has_clients_text(ActivePortal);
}

static inline Level
level_of(const QueryDesc *query)
{
	return (Level){(int64) query->plannedstmt->queryId,
				   WT_TEXT_OF(query->sourceText, query->plannedstmt)};
}

static inline bool
was_started_nested(const QueryDesc *query)
{
	dlist_iter iterator;

	dlist_foreach(iterator, &started_queries)
	{
		if (dlist_container(StartedQuery, link, iterator.cur)->query == query)
			return true;
	}
	return false;
}

static void
forget_query(void *started)
{
	dlist_delete(&((StartedQuery *) started)->link);
}

static void
start_nested(QueryDesc *query, int flags)
{
	Level level = level_of(query);
	StartedQuery *started;

	CALL_AT(&level, next_start(query, flags));

	started = MemoryContextAlloc(query->estate->es_query_cxt, sizeof(StartedQuery));
	*started = (StartedQuery){.query = query, .on_end = {forget_query, started}};
	MemoryContextRegisterResetCallback(query->estate->es_query_cxt, &started->on_end);
	dlist_push_head(&started_queries, &started->link);
}

static void
start_executor(QueryDesc *query, int flags)
{
	int64 queryid = (int64) query->plannedstmt->queryId;

	if (queryid != 0 && is_wanted() && !is_top_level(query) && find_top_level(queryid))
		start_nested(query, flags);
	else
		next_start(query, flags);
}

static void
run_nested(WT_EXECUTOR_RUN_PARAMS)
{
	Level level = level_of(query);

	CALL_AT(&level, next_run(WT_EXECUTOR_RUN_ARGS));
}

static void
run_executor(WT_EXECUTOR_RUN_PARAMS)
{
	if (was_started_nested(query) && !is_executed_by_client(query))
		run_nested(WT_EXECUTOR_RUN_ARGS);
	else
		next_run(WT_EXECUTOR_RUN_ARGS);
}

static void
finish_nested(QueryDesc *query)
{
	Level level = level_of(query);

	CALL_AT(&level, next_finish(query));
}

/* A query that writes nothing has no triggers to fire, and nothing else to finish. */
static void
finish_executor(QueryDesc *query)
{
	if ((query->operation != CMD_SELECT || query->plannedstmt->hasModifyingCTE) &&
		was_started_nested(query))
		finish_nested(query);
	else
		next_finish(query);
}

/* As in pg_stat_statements, a statement that fails does not get here, and is no execution. */
static void
end_nested(QueryDesc *query)
{
	Level level = level_of(query);

	CALL_AT(&level, (count_execution(), next_end(query)));
}

static void
end_executor(QueryDesc *query)
{
	if (was_started_nested(query))
		end_nested(query);
	else
		next_end(query);
}

/* It switches once more before it counts, in case a reset has taken its text meanwhile. */
static void
process_nested(int64 queryid, UTILITY_PARAMS)
{
	Level level = {queryid, WT_TEXT_OF(string, plan)};

	CALL_AT(&level, (next_utility(UTILITY_ARGS), switch_to(&level), count_execution()));
}

/* pg_stat_statements clears the id in a cached plan when it first runs. */
static int64
utility_queryid(const PlannedStmt *plan, const char *string)
{
	Query query = {.type = T_Query,
				   .commandType = CMD_UTILITY,
				   .utilityStmt = plan->utilityStmt,
				   .stmt_location = plan->stmt_location,
				   .stmt_len = plan->stmt_len};

	if (plan->queryId != 0 || !IsQueryIdEnabled())
		return (int64) plan->queryId;
	(void) wt_jumble_query(&query, string);
	return (int64) query.queryId;
}

/* A subcommand is a part of its command.  EXECUTE counts as the statement that it runs. */
static void
process_utility(UTILITY_PARAMS)
{
	Node *utility = plan->utilityStmt;
	int64 queryid = 0;

	if (context != PROCESS_UTILITY_TOPLEVEL && context != PROCESS_UTILITY_SUBCOMMAND &&
		!IsA(utility, ExecuteStmt) && !IsA(utility, PrepareStmt) && is_wanted())
		queryid = utility_queryid(plan, string);
	if (queryid != 0 && find_top_level(queryid))
		process_nested(queryid, UTILITY_ARGS);
	else
		next_utility(UTILITY_ARGS);
}

/* Not in the postmaster, whose later children would keep the hooks with the setting off. */
static void
install_hooks(void)
{
	if (next_start != NULL || wt_owner.slot == NULL || !wt_owner.slot->foreground ||
		wt_max_statements == 0)
		return;

	wt_owner_need_hooks();
	next_start = ExecutorStart_hook ? ExecutorStart_hook : standard_ExecutorStart;
	ExecutorStart_hook = start_executor;
	next_run = ExecutorRun_hook ? ExecutorRun_hook : standard_ExecutorRun;
	ExecutorRun_hook = run_executor;
	next_finish = ExecutorFinish_hook ? ExecutorFinish_hook : standard_ExecutorFinish;
	ExecutorFinish_hook = finish_executor;
	next_end = ExecutorEnd_hook ? ExecutorEnd_hook : standard_ExecutorEnd;
	ExecutorEnd_hook = end_executor;
	next_utility = ProcessUtility_hook ? ProcessUtility_hook : standard_ProcessUtility;
	ProcessUtility_hook = process_utility;
}

bool
wt_nested_prepare(void)
{
	if (track_nested)
		install_hooks();
	return track_nested || innermost->queryid != 0;
}

void
wt_nested_follow_leader(const WtSharedSlot *slot)
{
	outermost.queryid = wt_nested_book_follow_leader(slot);
}

static void
assign_track_nested(bool value, void *extra)
{
	if (value)
		install_hooks();
}

void
wt_nested_init(void)
{
	wt_nested_table_init();
	wt_nested_texts_init();
	wt_nested_book_init();
	DefineCustomBoolVariable("wait_timing.track_nested",
							 "Keeps the waits of statements that run inside others.",
							 "These are the statements of functions, procedures and triggers.",
							 &track_nested, false, PGC_SUSET, 0, NULL, assign_track_nested, NULL);
}
