/*
 * usual_execution.h
 *	  The tracker's state, its smallest steps, and its short ways through PostgreSQL's hooks.
 *
 * The usual execution is of the same statement as the last one, is alone in its transaction, and
 * has no listener.  For that, each hook is one straight line: see base/hot.h.  A function whose
 * name ends in "usually" returns whether it has dealt with its hook's call.  If not, nothing has
 * changed, and the hook goes on to the function of execution.h that does for any call.
 */
#ifndef WT_CORE_USUAL_EXECUTION_H
#define WT_CORE_USUAL_EXECUTION_H

#include "utils/backend_status.h"
#include "utils/timestamp.h"

#include "core/wait.h"

/* Process-local, and written only here and by execution.c. */
typedef struct WtTracker
{
	/* Of the current message. */
	bool claimed;
	bool end_awaited; /* end_callback is linked, which it must not be twice */
	bool joining;	  /* capture was turned on in the middle of a portal's run */

	/* Of the session. */
	bool session_ready; /* the transaction that sets it up has ended */
	bool in_block;		/* the client has said BEGIN; PostgreSQL makes blocks of its own too */
	bool pipelines;		/* the client has sent another statement before an unwatched run's Sync */
	bool drop_awaited;	/* drop_callback is linked */
	uint64 last_number;

	/* Of the execution. */
	const char *next_text; /* the statement after it in a simple query, or NULL */

	/*
	 * While it is being prepared: which portal would go on with it.  That has the same
	 * text, and was bound between these two stamps of messages.
	 */
	uint32 text_hash;
	TimestampTz bound_from;
	TimestampTz bound_until; /* DT_NOEND while its Bind may yet come */

	MemoryContextCallback end_callback;
	MemoryContextCallback drop_callback;
	ErrorContextCallback error_callback;
} WtTracker;

extern WT_HIDDEN WtTracker wt_tracker;

extern WT_COLD void wt_execution_tell_lasted(uint64 at_ns);

/* Steps */

/* In a client's message: its stamp, without a call; or zero, if track_activities is off. */
static inline TimestampTz
wt_reported_stamp(void)
{
	Assert(MyBEEntry->st_activity_start_timestamp == 0 || MyBEEntry->st_state == STATE_FASTPATH ||
		   MyBEEntry->st_activity_start_timestamp == GetCurrentStatementStartTimestamp());
	return MyBEEntry->st_activity_start_timestamp;
}

static inline void
wt_await_message_end(void)
{
	if (unlikely(wt_tracker.end_awaited) || unlikely(MessageContext == NULL))
		return;
	wt_tracker.end_awaited = true;
	MemoryContextRegisterResetCallback(MessageContext, &wt_tracker.end_callback);
}

static inline void
wt_claim_message(void)
{
	wt_tracker.claimed = true;
	wt_gate_set(WT_GATE_BETWEEN, false);
	wt_await_message_end();
}

static pg_attribute_always_inline void
wt_execution_open(void)
{
	*wt_watch.reads_baseline = *wt_watch.reads;
	wt_execution = (WtExecution){.phase = WT_PHASE_PREPARING,
								 .joined = wt_tracker.joining,
								 .number = ++wt_tracker.last_number,
								 .start_ns = wt_boundary_ns()};
	wt_owner.current->in_execution = true;
	wt_owner.current->transaction_executions++;
	wt_tracker.next_text = NULL;
	wt_tracker.joining = false;
}

static inline void
wt_execution_count(void)
{
	wt_book.statement->executions++;
	wt_execution.executed = true;
}

static pg_attribute_always_inline void
wt_execution_set_ready(const QueryDesc *query)
{
	wt_execution_count();
	wt_execution.phase = WT_PHASE_READY;
	wt_execution.portal = ActivePortal;
	wt_execution.ready_query = query;
}

static pg_attribute_always_inline void
wt_execution_watch_length(uint64 end_ns)
{
	if (unlikely(end_ns - wt_execution.start_ns >= wt_watch.min_ns))
		wt_execution_tell_lasted(end_ns);
}

static pg_attribute_always_inline void
wt_execution_close(void)
{
	wt_execution.phase = WT_PHASE_NONE;
	wt_execution.portal = NULL;
	wt_owner.current->in_execution = false;
	wt_execution.ready_query = NULL;
}

/* Whether an execution could begin with nothing else to be done, but to tell these listeners. */
static pg_attribute_always_inline bool
wt_execution_can_open_usual(uint32 listeners)
{
	return likely((wt_owner.gate & ~listeners) == WT_GATE_BETWEEN) &&
		   likely(wt_owner_is_settled()) && likely(wt_execution.phase == WT_PHASE_NONE) &&
		   likely(wt_watch_version() == wt_watch.version);
}

/* Only a client can leave a portal unnamed. */
static pg_attribute_always_inline bool
wt_is_in_unnamed_portal(const QueryDesc *query)
{
	return likely(ActivePortal != NULL) && likely(ActivePortal->name[0] == '\0') &&
		   likely(debug_query_string != NULL) &&
		   likely(query->sourceText == ActivePortal->sourceText);
}

static pg_attribute_always_inline bool
wt_execution_begin_usually(int64 queryid)
{
	if (!wt_execution_can_open_usual(0) || !wt_book_is_current(queryid))
		return false;
	wt_execution_open();
	wt_execution.queryid = queryid;
	wt_execution.identified = true;
	return true;
}

/* The gate has only bits that were set for this execution, which has run. */
static pg_attribute_always_inline void
wt_execution_close_usual(void)
{
	wt_owner.gate = WT_GATE_BETWEEN;
	wt_execution.phase = WT_PHASE_RETURNED;
	wt_execution_watch_length(wt_boundary_set());
	wt_execution_close();
}

/* A prepared statement: Bind starts its executor, Execute runs it unwatched, and Sync commits. */

static pg_attribute_always_inline bool
wt_execution_bind_usually(const QueryDesc *query)
{
	if (!likely(wt_owner.gate == WT_GATE_BETWEEN) || !wt_is_in_unnamed_portal(query) ||
		!wt_execution_begin_usually((int64) query->plannedstmt->queryId))
		return false;
	wt_execution_set_ready(query);
	return true;
}

/* The caller is to tell these listeners, if they listen. */
static pg_attribute_always_inline bool
wt_execution_run_usually(const QueryDesc *query, uint64 count, uint32 listeners)
{
	if (unlikely((wt_owner.gate & ~listeners) != WT_GATE_BETWEEN) ||
		unlikely(query != wt_execution.ready_query) || unlikely(count != 0) ||
		unlikely(ActivePortal->strategy != PORTAL_ONE_SELECT) ||
		unlikely(ActivePortal->name[0] != '\0') || unlikely(wt_tracker.in_block) ||
		unlikely(wt_tracker.pipelines) || unlikely(wt_reported_stamp() == 0))
		return false;
	wt_owner.current->run_stamp = wt_reported_stamp();
	wt_execution.query = query;
	wt_owner.gate = (wt_owner.gate & ~WT_GATE_BETWEEN) | WT_GATE_UNWATCHED;
	return true;
}

/* A simple query of one statement: it is parsed, runs at once, and ends with its message. */

/* Also for a Parse message.  It must be the client's text, and no utility statement. */
static pg_attribute_always_inline bool
wt_execution_parse_usually(int64 queryid, WtStatementText text, bool in_block)
{
	if (unlikely(wt_tracker.in_block != in_block) || unlikely(wt_tracker.claimed) ||
		(!in_block && unlikely(wt_owner.current->transaction_executions != 0)) ||
		unlikely(!wt_statement_text_ends_string(text)) || unlikely(wt_reported_stamp() == 0) ||
		!wt_execution_begin_usually(queryid))
		return false;
	wt_tracker.text_hash = 0;
	wt_tracker.bound_from = wt_reported_stamp();
	wt_tracker.bound_until = DT_NOEND;
	wt_claim_message();
	return true;
}

/* Its run need not be heard of. */
static pg_attribute_always_inline bool
wt_execution_start_usually(const QueryDesc *query)
{
	if (unlikely(wt_owner.gate != 0) || unlikely(!wt_owner_is_settled()) ||
		unlikely(wt_execution.phase != WT_PHASE_PREPARING) || unlikely(!wt_execution.identified) ||
		unlikely(wt_execution.queryid != (int64) query->plannedstmt->queryId) ||
		unlikely(wt_tracker.next_text != NULL) || !wt_is_in_unnamed_portal(query) ||
		unlikely(ActivePortal->visible))
		return false;
	wt_execution_count();
	wt_execution.phase = WT_PHASE_RUNNING;
	wt_execution.query = query;
	wt_owner.gate = WT_GATE_NESTED;
	return true;
}

static pg_attribute_always_inline void
wt_count_commit(void)
{
	wt_owner.current->commits++;
	wt_owner.current->transaction_executions = 0;
}

/* The commit of either kind.  That of a simple query leaves the rest to the end of its message. */
static pg_attribute_always_inline bool
wt_execution_commit_usually(void)
{
	if (unlikely(wt_current_is_open(wt_owner.current)))
		return false;
	if (WT_SECOND_WAY(wt_owner.gate == WT_GATE_NESTED))
	{
		if (unlikely(wt_execution.phase != WT_PHASE_RUNNING) ||
			unlikely(wt_tracker.next_text != NULL) || unlikely(ActivePortal != NULL) ||
			unlikely(wt_execution.portal != NULL))
			return false;
		WT_OWN_WAY();
		wt_count_commit();
		return true;
	}
	if (unlikely(wt_owner.gate != WT_GATE_UNWATCHED))
		return false;
	wt_count_commit();
	wt_execution_close_usual();
	return true;
}

#endif /* WT_CORE_USUAL_EXECUTION_H */
