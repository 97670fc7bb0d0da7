/*
 * statement_hooks.c
 *	  Reporting top-level statements from PostgreSQL's hooks.
 *
 * Each hook tells the tracker and then passes the call on as its last act, so that
 * no frame of ours is live while a statement runs, and errors need no catching.
 *
 * If the server starts with capture off, a process has only ProcessUtility's hook until it needs
 * the others.  wt_owner_alert_all() tells it of a trace in time.
 */
#include "postgres.h"

#include "access/xact.h"
#include "commands/prepare.h"
#include "executor/executor.h"
#include "parser/analyze.h"
#include "tcop/pquery.h"
#include "tcop/tcopprot.h"
#include "tcop/utility.h"

#include "base/compat.h"
#include "base/utility_hook.h"
#include "core/usual_execution.h"
#include "history/lock_hooks.h"
#include "history/transaction.h"
#include "source/commit_hook.h"
#include "source/source.h"

/* But for the first, these are the standard function if there was no earlier hook. */
static WT_USUAL_DATA post_parse_analyze_hook_type previous_parse_hook;
static WT_USUAL_DATA ExecutorStart_hook_type next_start;
static WT_USUAL_DATA ExecutorRun_hook_type next_run;
static ProcessUtility_hook_type next_utility;
static GucBoolAssignHook next_assign_is_superuser;

/*
 * EXECUTE parses its statement again if that is stale, which can change the id.  This is
 * that statement's text, only to compare, and which execution the EXECUTE was.
 */
static const char *executed_text;
static uint64 executed_number;

/* EXECUTE has the id of the statement that it runs. */
static WT_BLOCK int64
utility_queryid(int64 queryid, Node *utility, WtStatementText text)
{
	if (unlikely(IsA(utility, ExecuteStmt)))
	{
		PreparedStatement *prepared =
			FetchPreparedStatement(((ExecuteStmt *) utility)->name, false);

		executed_text = prepared != NULL ? prepared->plansource->query_string : NULL;
		if (prepared == NULL || prepared->plansource->query_list == NIL)
			return 0;
		queryid = (int64) linitial_node(Query, prepared->plansource->query_list)->queryId;
		if (prepared->plansource->raw_parse_tree != NULL)
			wt_execution_declare(queryid,
								 WT_TEXT_OF(executed_text, prepared->plansource->raw_parse_tree));
		return queryid;
	}
	return wt_utility_queryid(queryid, utility, text);
}

/* The parts of a utility statement share the client's text, but are parsed in its portal. */
static pg_attribute_always_inline bool
is_clients_text(const char *string)
{
	return likely(string != NULL) && likely(string == debug_query_string) &&
		   likely(ActivePortal == NULL);
}

/* The statements of "A; B" are in a block that no BEGIN has announced. */
static pg_attribute_always_inline void
report_parsed(int64 queryid, const Query *query, WtStatementText text)
{
	if (unlikely(wt_execution_parsed(queryid, text)) && IsTransactionBlock())
		wt_lock_hooks_note_query(query);
}

static WT_TRACED pg_noinline void
after_any_parse(ParseState *state, Query *query, WtParseJumble *jumble)
{
	WtStatementText text = WT_TEXT_OF(state->p_sourcetext, query);
	int64 queryid = (int64) query->queryId;

	/* Another extension may compute the id, or clear it. */
	if (unlikely(previous_parse_hook != NULL))
		previous_parse_hook(state, query, jumble);
	if (unlikely(wt_gate_is_shut(WT_GATE_UNTRACKED)) || !wt_execution_is_tracked())
		return;
	if (query->queryId != 0)
		queryid = (int64) query->queryId;

	if (is_clients_text(text.string))
		report_parsed(unlikely(query->utilityStmt != NULL) ?
						  utility_queryid(queryid, query->utilityStmt, text) :
						  queryid,
					  query, text);
	else if (text.string == executed_text && wt_execution.number == executed_number)
		wt_execution_rename(queryid);
	else
		wt_execution_notice(0);
}

static pg_attribute_always_inline bool
parse_usually(const ParseState *state, const Query *query, bool in_block)
{
	return likely(previous_parse_hook == NULL) && likely(wt_owner.gate == WT_GATE_BETWEEN) &&
		   likely(query->utilityStmt == NULL) && is_clients_text(state->p_sourcetext) &&
		   wt_execution_parse_usually((int64) query->queryId,
									  WT_TEXT_OF(state->p_sourcetext, query), in_block);
}

static WT_BLOCK pg_noinline void
after_parse_in_block(ParseState *state, Query *query, WtParseJumble *jumble)
{
	if (parse_usually(state, query, true))
		wt_lock_hooks_note_query(query);
	else
		after_any_parse(state, query, jumble);
}

static WT_UNPREPARED void
after_parse(ParseState *state, Query *query, WtParseJumble *jumble)
{
	if (unlikely(wt_tracker.in_block))
		after_parse_in_block(state, query, jumble);
	else if (!parse_usually(state, query, false) && (unlikely(previous_parse_hook != NULL) ||
													 unlikely(!wt_gate_is_shut(WT_GATE_UNTRACKED))))
		after_any_parse(state, query, jumble);
}

static WT_BLOCK void
note_plan_and_start(QueryDesc *query, int flags)
{
	wt_lock_hooks_note_plan(query);
	next_start(query, flags);
}

static WT_BLOCK pg_noinline void
start_remembered(QueryDesc *query, int flags)
{
	if (WT_SECOND_WAY(wt_owner.gate == 0) ?
			wt_execution_start_usually(query) :
			wt_execution_bind_usually(query) || wt_gate_is_shut(WT_GATE_QUIET))
		note_plan_and_start(query, flags);
	else
		wt_execution_executor_starts(query, flags, note_plan_and_start);
}

static WT_USUAL void
start_executor(QueryDesc *query, int flags)
{
	if (unlikely(wt_transaction_is_remembered))
		start_remembered(query, flags);
	else if (WT_SECOND_WAY(wt_owner.gate == 0) && wt_execution_start_usually(query))
	{
		WT_OWN_WAY();
		next_start(query, flags);
	}
	else if (WT_SECOND_WAY(wt_gate_has(WT_GATE_QUIET)) && likely(!wt_owner_is_poked()))
	{
		WT_OWN_WAY();
		next_start(query, flags);
	}
	else if (wt_execution_bind_usually(query))
		next_start(query, flags);
	else
		wt_execution_executor_starts(query, flags, next_start);
}

static WT_USUAL void
run_executor(WT_EXECUTOR_RUN_PARAMS)
{
	if (WT_SECOND_WAY(wt_gate_has(WT_GATE_QUIET)) && likely(!wt_owner_is_poked()))
	{
		WT_OWN_WAY();
		next_run(WT_EXECUTOR_RUN_ARGS);
	}
	else if (wt_execution_run_usually(query, count, 0))
		next_run(WT_EXECUTOR_RUN_ARGS);
	else
		wt_execution_executor_runs(WT_EXECUTOR_RUN_ARGS, next_run);
}

/* Returns whether a commit will follow.  A block that has failed was aborted then. */
static bool
follow_block(const TransactionStmt *statement)
{
	switch (statement->kind)
	{
		case TRANS_STMT_BEGIN:
		case TRANS_STMT_START:
			/* Statements now come without a new transaction, at whose start a trace is seen. */
			if (wt_gate_has(WT_GATE_OFF))
				wt_owner_need_hooks();
			wt_execution_set_in_block(true);
			return false;
		case TRANS_STMT_COMMIT:
		case TRANS_STMT_PREPARE:
		case TRANS_STMT_ROLLBACK:
			wt_execution_set_in_block(statement->chain);
			return !IsAbortedTransactionBlockState();
		default:
			return false;
	}
}

static pg_attribute_always_inline void
report_utility(const PlannedStmt *plan, const char *string)
{
	Node *utility = plan->utilityStmt;
	WtStatementText text = WT_TEXT_OF(string, plan);
	bool commits = IsA(utility, TransactionStmt) && follow_block((TransactionStmt *) utility);
	bool by_name = IsA(utility, ExecuteStmt);

	if (unlikely(wt_gate_is_shut(WT_GATE_QUIET) || ActivePortal == NULL ||
				 debug_query_string == NULL || !wt_execution_is_tracked() ||
				 wt_gate_has(WT_GATE_NESTED)))
		return;
	wt_execution_utility_runs(utility_queryid((int64) plan->queryId, utility, text), text, by_name,
							  commits);
	executed_number = by_name ? wt_execution.number : PG_UINT64_MAX;
}

static WT_BLOCK void
process_utility(WT_UTILITY_PARAMS)
{
	/* Even while capture is off, a command's commit must update the names of relations. */
	if (unlikely(!IsA(plan->utilityStmt, TransactionStmt)))
		wt_commit_hook_install();
	if (likely(context == PROCESS_UTILITY_TOPLEVEL))
		report_utility(plan, string);
	next_utility(WT_UTILITY_ARGS);
}

/* PostgreSQL sets is_superuser at each change of role, also if another extension asks for that. */
static void
assign_is_superuser(bool is_superuser, void *extra)
{
	wt_book_role_changed();
	if (next_assign_is_superuser != NULL)
		next_assign_is_superuser(is_superuser, extra);
}

static void
complete_hooks(void)
{
	if (next_start != NULL)
		return;
	previous_parse_hook = post_parse_analyze_hook;
	post_parse_analyze_hook = after_parse;
	next_start = ExecutorStart_hook ? ExecutorStart_hook : standard_ExecutorStart;
	ExecutorStart_hook = start_executor;
	next_run = ExecutorRun_hook ? ExecutorRun_hook : standard_ExecutorRun;
	ExecutorRun_hook = run_executor;
}

void
wt_statement_hooks_install(bool with_queryids)
{
	static const WtListener listener = {
		.hooks_needed = complete_hooks,
		.tracking_changes = wt_commit_hook_tracking_changes,
		.safe_point = wt_commit_hook_follow_capture,
	};
	struct config_bool *is_superuser = WT_SETTING_AS(bool, wt_find_setting("is_superuser"));

	if (with_queryids)
		EnableQueryId();

	wt_lock_hooks_install();
	next_utility = ProcessUtility_hook ? ProcessUtility_hook : standard_ProcessUtility;
	ProcessUtility_hook = process_utility;
	next_assign_is_superuser = is_superuser->assign_hook;
	is_superuser->assign_hook = assign_is_superuser;
	wt_commit_hook_install();

	wt_listener_register(WT_LISTENER_SOURCE, &listener);
	if (wt_source_starts_off())
		wt_owner_hear_alerts();
	else
		wt_owner_need_hooks();
}
