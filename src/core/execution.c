/*
 * execution.c
 *	  Deciding where one execution ends and the next begins.
 *
 * The statement view, the slow log and traces all follow this one tracker.
 *
 *	  none --> preparing --> ready --> running --> returned
 *							   ^		  |
 *							   +----------+  if its portal has more rows
 *
 * From any phase an execution ends with an error, or when the next one begins.  Else
 * it ends with the message that ends its transaction or, in a block, with its own.
 *
 * PostgreSQL has no hook for the start of a statement.  So an execution begins at
 * the last boundary before its first sign: a hook, a wait or an error.  The message
 * in which that came is then "claimed".  Three things stand in for other hooks:
 *
 * - The main loop resets MessageContext after each message, the commit's clean-up
 *	 and any error included.  A reset callback is the end of the message.
 * - A callback at the bottom of error_context_stack hears of each error, while
 *	 debug_query_string is still set.  The main loop empties that stack when an error
 *	 reaches it, which shows that the message failed.
 * - A simple query's portal is dropped as soon as it has run.  A reset callback on
 *	 its memory is the executor's return, and needs no frame of ours to stay live.
 *
 * The usual execution is a prepared SELECT that Sync follows, outside a block.  Its run is left
 * "unwatched": the message is not claimed, since the commit will end the execution anyway.  If
 * any other sign comes first, wt_execution_catch_up() finds out how far the run has got.
 *
 * usual_execution.h has the tracker's state, and the short ways of that execution.
 *
 * Figures go on counting for a statement after its execution has ended, until the
 * next begins: sending the last rows comes after the end of the message.
 *
 * wt_execution_before_wait() and all that it calls is part of the timed path.
 */
#include "postgres.h"

#include "access/xact.h"
#include "storage/ipc.h"
#include "tcop/pquery.h"
#include "tcop/tcopprot.h"
#include "utils/backend_status.h"
#include "utils/timestamp.h"

#include "core/internal.h"
#include "core/usual_execution.h"

WT_USUAL_DATA WtExecution wt_execution;
WT_USUAL_DATA WtWatch wt_watch;

static void end_message(void *arg);
static void portal_dropped(void *arg);
static void notice_error(void *arg);

WT_USUAL_DATA WtTracker wt_tracker = {.end_callback.func = end_message,
									  .drop_callback.func = portal_dropped,
									  .error_callback.callback = notice_error};

/* Messages */

void
wt_execution_want_safe_point(void)
{
	wt_gate_set(WT_GATE_SAFE_POINT, true);
	wt_await_message_end();
}

WT_COLD void
wt_execution_reach_safe_point(void)
{
	wt_gate_set(WT_GATE_SAFE_POINT, false);
	WT_TELL_ALL(safe_point);
}

/* The steps of an execution */

WT_COLD void
wt_execution_tell_lasted(uint64 at_ns)
{
	bool was_busy = wt_busy_begin();

	wt_listeners[WT_LISTENER_SLOW].execution_lasted(&wt_execution, at_ns, wt_tracker.bound_from);
	wt_busy_end(was_busy);
}

static pg_attribute_always_inline void
end_execution(uint64 at_ns)
{
	wt_execution_watch_length(at_ns);
	WT_TELL_LISTENING(execution_ended, &wt_execution, at_ns);
	wt_execution_close();
}

/* Our clock's reading at a stamp of PostgreSQL's, or zero if that is not since the boundary. */
static uint64
reading_at(TimestampTz stamp)
{
	uint64 ago_us = GetCurrentTimestamp() - stamp;
	uint64 now_ns = wt_clock_now();

	return ago_us < wt_clock_elapsed(wt_boundary_ns(), now_ns) / WT_NS_PER_US ?
			   now_ns - ago_us * WT_NS_PER_US :
			   0;
}

/*
 * If the client was quick, there was no wait for it, and the last boundary is from
 * before the previous answer was sent.  PostgreSQL knows when the message came.  An
 * Execute may follow a Bind that went unseen, but not before its transaction began.
 */
static WT_COLD void
find_arrival(void)
{
	bool in_execute = ActivePortal != NULL && ActivePortal->status != PORTAL_DEFINED;
	uint64 arrival_ns = reading_at(in_execute ? GetCurrentTransactionStartTimestamp() :
												GetCurrentStatementStartTimestamp());

	wt_execution.start_ns = Max(wt_execution.start_ns, arrival_ns);
}

static pg_attribute_always_inline void
open_execution(void)
{
	wt_execution_open();
	if (likely(wt_gate_has(WT_GATE_LISTENERS)) && unlikely(!wt_boundary_follows_idle_wait()))
		find_arrival();
}

static pg_attribute_always_inline void
begin_execution(void)
{
	if (unlikely(wt_execution.phase != WT_PHASE_NONE))
		end_execution(wt_boundary_ns());
	if (unlikely(wt_watch_version() != wt_watch.version))
		wt_listeners[WT_LISTENER_SLOW].execution_begins();
	open_execution();
}

WT_COLD void
wt_execution_declare(int64 queryid, WtStatementText text)
{
	WT_TELL_ALL(statement_added, queryid, text);
}

/* The user is the caller's role, also inside a function that runs as its owner. */
static pg_attribute_always_inline void
identify(int64 queryid, WtStatementText text, bool is_new)
{
	if (unlikely(!is_new) && wt_book.provisional)
	{
		wt_book_name_statement(queryid, GetOuterUserId());
		wt_execution_declare(queryid, text);
	}
	else if (!wt_book_is_current(queryid) && wt_book_find_statement(queryid, GetOuterUserId()))
		wt_execution_declare(queryid, text);
	wt_execution.queryid = queryid;
	wt_execution.identified = true;
	WT_TELL_LISTENING(execution_named, &wt_execution, text, is_new);
}

/* Statements with one id can differ in their constants, which only listeners can see. */
static uint32
hash_text(void)
{
	return likely(wt_gate_has(WT_GATE_LISTENERS)) ? wt_statement_text_hash(debug_query_string) : 0;
}

/* The current message is the first of a statement that a later one may go on with. */
static void
note_preparing(bool is_bind)
{
	wt_tracker.text_hash = hash_text();
	wt_tracker.bound_from = GetCurrentStatementStartTimestamp();
	wt_tracker.bound_until = is_bind ? wt_tracker.bound_from : DT_NOEND;
}

/* Whether a Bind, or an Execute of this portal, goes on with what earlier messages prepared. */
static pg_noinline bool
goes_on_preparing(int64 queryid, const PortalData *portal)
{
	if (wt_execution.queryid != queryid || wt_tracker.text_hash != hash_text())
		return false;
	if (portal != NULL && portal->status != PORTAL_DEFINED)
		return portal->atStart && portal->creation_time >= wt_tracker.bound_from &&
			   portal->creation_time <= wt_tracker.bound_until;
	if (wt_tracker.bound_until != DT_NOEND)
		return false;
	wt_tracker.bound_until = GetCurrentStatementStartTimestamp();
	return true;
}

/* A hook has met a top-level statement that is about to be executed. */
static pg_attribute_always_inline void
meet_statement(int64 queryid, WtStatementText text)
{
	if (unlikely(wt_execution.phase != WT_PHASE_PREPARING) ||
		(unlikely(!wt_tracker.claimed) && !goes_on_preparing(queryid, ActivePortal)))
	{
		begin_execution();
		identify(queryid, text, true);
	}
	else if (unlikely(!wt_tracker.claimed) || unlikely(!wt_execution.identified) ||
			 unlikely(wt_execution.queryid != queryid))
		identify(queryid, text, false);
}

/* Within a simple query, the return matters only to listeners, and if a statement follows. */
static inline bool
return_matters(void)
{
	return likely(wt_gate_has(WT_GATE_LISTENERS)) || wt_tracker.next_text != NULL;
}

static pg_attribute_always_inline void
tell_of_rest(void)
{
	if (unlikely(wt_gate_has(WT_GATE_LISTENER(WT_LISTENER_PROFILE))))
		WT_TELL_LISTENING(execution_rests, &wt_execution);
}

static pg_attribute_always_inline void
watch_run(Portal portal)
{
	/* A portal that returns no rows is run to its end, and may be dropped on the way. */
	wt_execution.portal =
		unlikely(portal->visible) && portal->strategy != PORTAL_MULTI_QUERY ? portal : NULL;
	wt_execution.phase = WT_PHASE_RUNNING;
	wt_execution.executed = true;
	wt_execution.ready_query = NULL;
	wt_execution.query = portal->queryDesc;
	wt_gate_set(WT_GATE_UNWATCHED, false);
	wt_gate_set(WT_GATE_NESTED, true);
	wt_claim_message();
}

/* A statement that commits has only asked for that when its portal is dropped. */
static pg_attribute_always_inline void
set_running(Portal portal, bool commits)
{
	watch_run(portal);
	wt_owner.current->run_stamp = wt_reported_stamp();
	WT_TELL_LISTENING(execution_runs, &wt_execution);
	if (likely(return_matters() && !portal->visible && !commits && !wt_tracker.drop_awaited))
	{
		wt_tracker.drop_awaited = true;
		MemoryContextRegisterResetCallback(portal->portalContext, &wt_tracker.drop_callback);
	}
}

static pg_attribute_always_inline uint64
set_returned(void)
{
	uint64 now_ns = wt_boundary_set();

	wt_execution.phase = WT_PHASE_RETURNED;
	WT_TELL_LISTENING(execution_returned, &wt_execution, now_ns);
	return now_ns;
}

static pg_attribute_always_inline void
return_in_message(void)
{
	if (!wt_execution_is_tracked() || unlikely(wt_execution.phase != WT_PHASE_RUNNING))
		return;
	(void) set_returned();
	wt_gate_set(WT_GATE_BETWEEN, wt_tracker.next_text != NULL);
}

static WT_TRACED void
portal_dropped(void *arg)
{
	wt_tracker.drop_awaited = false;
	return_in_message();
}

/*
 * A run that was left unwatched has returned, and nobody read the clock.  If a later message has
 * come, what PostgreSQL stamped it with stands in for that.  Before an Execute, its Bind counts.
 * A message between them that gave no sign is missed, so this client's later runs are watched.
 */
static void
return_unwatched(void)
{
	TimestampTz stamp = GetCurrentStatementStartTimestamp();
	uint64 next_ns = 0;

	wt_owner.gate = (wt_owner.gate & ~WT_GATE_UNWATCHED) | WT_GATE_BETWEEN;
	wt_execution.phase = WT_PHASE_RETURNED;
	wt_execution.portal = NULL;
	wt_execution.ready_query = NULL;
	if (ActivePortal != NULL && ActivePortal->creation_time > wt_owner.current->run_stamp)
		stamp = ActivePortal->creation_time;
	wt_tracker.pipelines = stamp != wt_owner.current->run_stamp;
	if (wt_tracker.pipelines)
		next_ns = reading_at(stamp);
	else if (debug_query_string != NULL)
		wt_claim_message();

	if (next_ns != 0)
		wt_owner.current->running_ns = next_ns - wt_owner.current->origin_ns;
	else
		(void) wt_boundary_set();
	WT_TELL_LISTENING(execution_returned, &wt_execution, wt_boundary_ns());
}

/* A wait can be open only if it began inside the run. */
void
wt_execution_catch_up(void)
{
	Portal portal;

	if (!wt_gate_has(WT_GATE_UNWATCHED))
		return;
	portal = GetPortalByName("");
	if (portal != NULL && portal->queryDesc == wt_execution.ready_query &&
		portal->status == PORTAL_ACTIVE)
		watch_run(portal);
	else
		return_unwatched();
}

/* What follows is for no statement. */
static void
leave_statements(void)
{
	if (wt_execution.phase != WT_PHASE_NONE)
		end_execution(wt_boundary_ns());
	if (wt_execution.number == 0)
		return;
	(void) wt_book_find_statement(0, GetOuterUserId());
	wt_execution = (WtExecution){.identified = true};
	WT_TELL_LISTENING(execution_named, &wt_execution, (WtStatementText){0}, false);
}

/* The hooks */

WT_TRACED bool
wt_execution_parsed(int64 queryid, WtStatementText text)
{
	/* Unless a wait came first, whatever was being prepared will never run. */
	bool is_first = likely(!wt_tracker.claimed);
	bool is_new = is_first || wt_execution.phase != WT_PHASE_PREPARING || wt_execution.identified;

	if (is_new)
		begin_execution();
	if (likely(is_first))
		note_preparing(false);
	identify(queryid, text, is_new);
	wt_claim_message();
	wt_gate_set(WT_GATE_NESTED, false);
	wt_tracker.next_text =
		likely(wt_statement_text_ends_string(text)) ? NULL : wt_statement_text_next(text);
	if (unlikely(wt_gate_has(WT_GATE_SAFE_POINT)))
		wt_execution_reach_safe_point();
	return unlikely(wt_tracker.in_block) || unlikely(wt_tracker.next_text != NULL) ||
		   unlikely(!is_first) || wt_owner.current->transaction_executions != 1;
}

/*
 * Deferred triggers, domain checks and functions that the planner folds all run
 * queries before or after the client's own, some in portals of theirs.  Only a client
 * can leave a portal unnamed; otherwise it takes the text to tell.
 */
static pg_attribute_always_inline bool
is_in_clients_portal(void)
{
	return likely(ActivePortal != NULL) && likely(debug_query_string != NULL) &&
		   (likely(ActivePortal->name[0] == '\0') ||
			strcmp(ActivePortal->sourceText, debug_query_string) == 0);
}

static pg_attribute_always_inline bool
is_top_level(const QueryDesc *query)
{
	return wt_execution_is_tracked() && likely(!wt_gate_has(WT_GATE_NESTED)) &&
		   is_in_clients_portal() && likely(query->sourceText == ActivePortal->sourceText);
}

/*
 * Bind starts the executor of a plain SELECT, and Execute that of all else.  This need
 * not claim the message: a run that follows in it will, as will any wait or error.
 */
static WT_TRACED pg_noinline void
start_any_query(QueryDesc *query, int flags, ExecutorStart_hook_type next)
{
	int64 queryid = (int64) query->plannedstmt->queryId;

	if (likely(is_top_level(query)))
	{
		meet_statement(queryid, WT_TEXT_OF(query->sourceText, query->plannedstmt));
		wt_execution_set_ready(query);
		tell_of_rest();
	}
	else
	{
		/* Ours was freed unseen, and this one has its address. */
		if (query == wt_execution.ready_query)
			wt_execution.ready_query = NULL;
		wt_execution_notice(queryid);
	}
	next(query, flags);
}

WT_TRACED void
wt_execution_executor_starts(QueryDesc *query, int flags, ExecutorStart_hook_type next)
{
	if (!wt_execution_can_open_usual(WT_GATE_LISTENERS) || !wt_is_in_unnamed_portal(query))
	{
		start_any_query(query, flags, next);
		return;
	}
	open_execution();
	identify((int64) query->plannedstmt->queryId, WT_TEXT_OF(query->sourceText, query->plannedstmt),
			 true);
	wt_execution_set_ready(query);
	tell_of_rest();
	next(query, flags);
}

/* It may be that of a portal which was started, and counted, earlier. */
static WT_COLD void
meet_other_query(const QueryDesc *query)
{
	if (!is_top_level(query) || query == wt_execution.ready_query)
		return;
	meet_statement((int64) query->plannedstmt->queryId,
				   WT_TEXT_OF(query->sourceText, query->plannedstmt));
	wt_execution.ready_query = query;
}

static WT_TRACED pg_noinline void
run_any_query(WT_EXECUTOR_RUN_PARAMS, ExecutorRun_hook_type next)
{
	/* A second Execute has made the portal active again. */
	if (unlikely(wt_gate_has(WT_GATE_UNWATCHED)) && query == wt_execution.ready_query)
		return_unwatched();
	if (unlikely(query != wt_execution.ready_query) ||
		unlikely(wt_current_is_open(wt_owner.current)))
		meet_other_query(query);
	if (likely(query == wt_execution.ready_query))
		set_running(ActivePortal, false);
	next(WT_EXECUTOR_RUN_ARGS);
}

WT_TRACED void
wt_execution_executor_runs(WT_EXECUTOR_RUN_PARAMS, ExecutorRun_hook_type next)
{
	if (!wt_execution_run_usually(query, count, WT_GATE_TRACE))
	{
		run_any_query(WT_EXECUTOR_RUN_ARGS, next);
		return;
	}
	WT_TELL_LISTENING(execution_runs, &wt_execution);
	next(WT_EXECUTOR_RUN_ARGS);
}

WT_BLOCK void
wt_execution_utility_runs(int64 queryid, WtStatementText text, bool may_be_renamed, bool commits)
{
	meet_statement(queryid, text);
	if (unlikely(may_be_renamed) && !wt_book.provisional)
		wt_book_add_provisional_statement(queryid, GetOuterUserId());
	wt_execution_count();
	set_running(ActivePortal, commits);
}

void
wt_execution_rename(int64 queryid)
{
	if (wt_execution.phase == WT_PHASE_RUNNING && wt_book.provisional)
	{
		wt_book_name_statement(queryid, wt_book.statement->userid);
		wt_execution.queryid = queryid;
		WT_TELL_LISTENING(execution_named, &wt_execution, (WtStatementText){0}, false);
	}
}

void
wt_execution_set_in_block(bool in_block)
{
	wt_tracker.in_block = in_block;
}

void
wt_execution_connected(void)
{
	wt_owner_catch_up();
	WT_TELL_ALL(connected);
}

/* What that has cost is not the first statement's, and only now has a user and a database. */
static WT_COLD void
finish_setting_up(void)
{
	wt_owner_catch_up();
	wt_tracker.session_ready = true;
	wt_owner.current->commits = wt_owner.current->rollbacks = 0;
	if (MyBackendType != B_BACKEND || wt_owner.slot == NULL)
		return;
	wt_owner.slot->dbid = MyDatabaseId;
	wt_book_name_statement(0, MyProc->roleId);
	if (error_context_stack == NULL)
		error_context_stack = &wt_tracker.error_callback;
	if (!wt_gate_has(WT_GATE_OFF) && !proc_exit_inprogress)
		wt_execution_set_capturing(true);
}

static WT_TRACED pg_noinline void
end_any_transaction(void)
{
	if (unlikely(wt_gate_has(WT_GATE_UNWATCHED)))
		wt_owner_catch_up();

	/* After a query's rows the clean-up is slight, so only the log need wait for Sync's end. */
	if (wt_execution.phase == WT_PHASE_RETURNED && wt_execution.portal != NULL &&
		!wt_gate_has(WT_GATE_LISTENER(WT_LISTENER_PROFILE)) &&
		!wt_current_is_open(wt_owner.current))
		end_execution(wt_boundary_set());
	else if (wt_execution.phase != WT_PHASE_NONE)
	{
		wt_execution.portal = NULL;
		if (wt_execution.phase != WT_PHASE_RUNNING)
			wt_await_message_end();
		else if (ActivePortal == NULL)
			return_in_message();
		else /* in a VACUUM or CALL */
			wt_owner.current->transaction_executions = 1;
	}
	else
		finish_setting_up();
}

/* A trace takes a commit that has not waited for a part of the run. */
WT_TRACED void
wt_execution_transaction_ended(void)
{
	wt_owner.current->transaction_executions = 0;
	if (likely(wt_owner.gate == (WT_GATE_UNWATCHED | WT_GATE_TRACE)) &&
		likely(!wt_current_is_open(wt_owner.current)))
	{
		wt_owner.gate = WT_GATE_BETWEEN | WT_GATE_TRACE;
		end_execution(set_returned());
	}
	else if (wt_execution.phase != WT_PHASE_NONE || unlikely(!wt_tracker.session_ready))
		end_any_transaction();
}

static pg_attribute_always_inline void
end_message_of_execution(bool failed)
{
	Portal portal = wt_execution.portal;
	uint64 now_ns =
		unlikely(wt_execution.phase == WT_PHASE_RUNNING) ? set_returned() : wt_boundary_set();

	if (unlikely(failed))
	{
		if (wt_tracker.claimed && !wt_execution.executed)
			wt_execution_count();
		wt_execution.portal = NULL;
		wt_execution.failed = true;
		end_execution(now_ns);
	}
	else if (unlikely(portal != NULL) && wt_tracker.claimed && unlikely(!portal->atEnd))
	{
		wt_execution.phase = WT_PHASE_READY;
		wt_execution.ready_query = portal->queryDesc;
		wt_listeners[WT_LISTENER_SLOW].portal_suspended(portal);
		tell_of_rest();
	}
	else if (likely(!wt_in_transaction()) ||
			 (wt_tracker.in_block && wt_execution.phase == WT_PHASE_RETURNED))
		end_execution(now_ns);
}

static WT_TRACED pg_noinline void
end_any_message(void)
{
	bool failed = error_context_stack == NULL;

	if (unlikely(failed))
	{
		error_context_stack = &wt_tracker.error_callback;
		wt_tracker.in_block &= IsTransactionBlock();
	}
	if (unlikely(wt_current_is_open(wt_owner.current)) || unlikely(wt_gate_has(WT_GATE_UNWATCHED)))
		wt_owner_catch_up();
	if (likely(wt_execution.phase != WT_PHASE_NONE))
		end_message_of_execution(failed);
	if (unlikely(wt_gate_has(WT_GATE_SAFE_POINT)))
		wt_execution_reach_safe_point();
	wt_owner.gate = (wt_owner.gate & ~WT_GATE_NESTED) | WT_GATE_BETWEEN;
	wt_tracker.claimed = wt_tracker.end_awaited = wt_tracker.joining = false;
}

/*
 * It must not raise an error, nor link itself again.  Usually a simple query has committed, or a
 * statement in a block has run to its end.
 */
static WT_UNPREPARED void
end_message(void *arg)
{
	if (unlikely(wt_owner.gate != WT_GATE_NESTED) || unlikely(error_context_stack == NULL) ||
		unlikely(wt_current_is_open(wt_owner.current)) ||
		unlikely(wt_execution.phase != WT_PHASE_RUNNING) ||
		unlikely(wt_in_transaction() != wt_tracker.in_block) ||
		(WT_SECOND_WAY(wt_execution.portal != NULL) && unlikely(!wt_execution.portal->atEnd)))
	{
		end_any_message();
		return;
	}
	wt_execution_close_usual();
	wt_tracker.claimed = wt_tracker.end_awaited = wt_tracker.joining = false;
}

/* Signs of a statement that no hook has seen */

/* No hook will follow, to identify it, in a portal that is already running. */
static void
guess_statement(const char *string, int64 queryid, bool is_running)
{
	begin_execution();
	if (is_running)
		(void) wt_book_find_statement(queryid, GetOuterUserId());
	else
		wt_book_add_provisional_statement(queryid, GetOuterUserId());
	wt_execution.queryid = queryid;
	wt_execution.identified = is_running;
	wt_execution.guessed_text = string;
	WT_TELL_LISTENING(execution_named, &wt_execution, (WtStatementText){string}, true);
}

/*
 * Bind and Execute have told PostgreSQL the id.  Other messages have cleared it, and
 * then it takes that of the first nested statement.
 */
static void
notice_message(int64 nested_queryid)
{
	int64 queryid = (int64) pgstat_get_my_query_id();
	const PortalData *portal = is_in_clients_portal() ? ActivePortal : NULL;
	bool is_ours = wt_execution.phase == WT_PHASE_READY && wt_execution.portal == ActivePortal;

	if (queryid == nested_queryid)
		queryid = 0;

	/* A new portal can wait for its snapshot.  The hook that counts it is then yet to come. */
	if ((portal != NULL && (is_ours || !portal->atStart)) ||
		(wt_tracker.joining && ActivePortal != NULL))
	{
		/* Execute is sending rows that the portal has stored, or capture was off until now. */
		if (!is_ours)
			guess_statement(debug_query_string, queryid, true);

		/* Otherwise its executor is being started. */
		if (!is_ours ||
			(ActivePortal->status != PORTAL_DEFINED && wt_execution.ready_query == NULL))
			set_running(ActivePortal, true);

		/* That may be a function's portal, which will not last. */
		if (wt_execution.joined)
			wt_execution.portal = NULL;
	}
	else if (wt_execution.phase != WT_PHASE_PREPARING || queryid == 0 ||
			 !goes_on_preparing(queryid, portal))
	{
		guess_statement(debug_query_string, queryid, false);
		note_preparing(queryid != 0);
	}
	wt_claim_message();
}

void
wt_execution_notice(int64 nested_queryid)
{
	if (wt_gate_has(WT_GATE_UNWATCHED))
		wt_owner_catch_up();
	if (debug_query_string == NULL || !wt_gate_has(WT_GATE_BETWEEN) ||
		wt_gate_has(WT_GATE_UNTRACKED) || wt_current_is_open(wt_owner.current))
		return;
	if (!wt_tracker.claimed)
		notice_message(nested_queryid);

	/*
	 * In "A; B", B can wait for a table lock while it is parsed, before any hook has
	 * told us of it.  Once A has returned, its own last waits look different: if it
	 * ends a transaction, they come while none is open.
	 */
	else if (wt_execution.phase == WT_PHASE_RETURNED && wt_tracker.next_text != NULL &&
			 (IsTransactionState() || IsAbortedTransactionBlockState()))
	{
		guess_statement(wt_tracker.next_text, 0, false);
		wt_gate_set(WT_GATE_BETWEEN | WT_GATE_NESTED, false);
	}
}

/* This is called for every report, but only errors and warnings have a code. */
static WT_COLD void
notice_error(void *arg)
{
	if (geterrcode() == ERRCODE_SUCCESSFUL_COMPLETION || proc_exit_inprogress)
		return;
	wt_await_message_end();
	if (wt_execution_is_tracked())
		wt_execution_notice(0);
	if (wt_execution.phase != WT_PHASE_NONE)
		wt_listeners[WT_LISTENER_SLOW].error_reported(geterrcode());
}

/* In a fast-path call; or in the transaction of a Describe, or of an interrupt. */
static bool
works_without_statement(void)
{
	if (wt_execution.phase == WT_PHASE_NONE)
		return IsTransactionState();
	return !wt_tracker.claimed && MyBEEntry->st_state == STATE_FASTPATH;
}

/* An active wait is about to begin between statements, or an idle one in an execution. */
void
wt_execution_before_wait(WtKey key)
{
	wt_execution_catch_up();
	if (wt_key_state(key) != WT_STATE_ACTIVE)
	{
		/* A client that pauses before Bind has only prepared it, and may run it much later. */
		if (wt_execution.phase == WT_PHASE_PREPARING && wt_tracker.bound_until == DT_NOEND)
			wt_tracker.bound_until = GetCurrentStatementStartTimestamp();
		return;
	}
	if (proc_exit_inprogress)
	{
		leave_statements();
		return;
	}
	if (wt_key_event(key) == WAIT_EVENT_CLIENT_WRITE && ActivePortal == NULL)
		return; /* only an answer is that long */

	if (debug_query_string != NULL)
		wt_execution_notice(0);
	else if (works_without_statement())
		leave_statements();
}

void
wt_execution_add_idle(uint64 duration_ns)
{
	wt_execution.idle_ns += duration_ns;
}

/* Capture, and the process */

void
wt_execution_set_capturing(bool capturing)
{
	if (MyBackendType != B_BACKEND || !wt_tracker.session_ready ||
		capturing != wt_gate_has(WT_GATE_UNTRACKED))
		return;

	/* The exit is no part of a statement that has ended. */
	if (proc_exit_inprogress && wt_execution.phase == WT_PHASE_NONE)
		leave_statements();
	(void) wt_boundary_set();
	WT_TELL_ALL(tracking_changes);

	/* A session that is terminated in the middle of a message has failed. */
	if (proc_exit_inprogress && wt_tracker.claimed && wt_execution.phase == WT_PHASE_PREPARING)
		wt_execution_count();
	wt_execution.cut_short = !proc_exit_inprogress;
	leave_statements();

	/* A statement can have waited for a table lock for long, and have no portal yet. */
	wt_tracker.claimed = false;
	wt_tracker.joining =
		capturing && (ActivePortal != NULL || MyProc->waitStatus == PROC_WAIT_STATUS_WAITING);
	if (wt_tracker.joining)
		wt_await_message_end();
	wt_gate_set(WT_GATE_NESTED, false);
	wt_gate_set(WT_GATE_UNTRACKED, !capturing);
	wt_gate_set(WT_GATE_BETWEEN, capturing);
}

/* A parallel worker works for its leader's statement, which outlasts it. */
void
wt_execution_attach(void)
{
	WtSharedSlot *slot = wt_owner.slot;
	WtStatementId id = {.userid = MyProc->roleId, .dbid = MyDatabaseId};

	if (slot->leader_procnumber >= 0)
	{
		const PGPROC *leader = &ProcGlobal->allProcs[slot->leader_procnumber];

		/* A leader that is not a client backend has no statements. */
		id = wt_slot_current_id(&wt_slots->slots[slot->leader_procnumber]);
		if (!OidIsValid(id.dbid))
			id = (WtStatementId){0, leader->roleId, leader->databaseId};
		slot->current.in_execution = true;
	}
	slot->dbid = id.dbid;
	wt_book_name_statement(id.queryid, id.userid);
	wt_execution = (WtExecution){.identified = true, .queryid = id.queryid};
}
