/*
 * execution.h
 *	  Which top-level statement a client backend is working for.
 */
#ifndef WT_CORE_EXECUTION_H
#define WT_CORE_EXECUTION_H

#include "executor/executor.h"
#include "tcop/pquery.h"

#include "base/compat.h"
#include "core/owner.h"

/* The current or the last one; written only by execution.c and usual_execution.h. */
extern WT_HIDDEN WtExecution wt_execution;

/*
 * When to tell the listener for slow executions.  That sets the first two fields, and
 * profile/share.c the rest; wt_watch_pass_over_wait() only advances the versions.  The listener
 * need not hear of the commonest waits: those for the client, and the reads of one cell, whose
 * baseline each execution sets as it begins.
 */
typedef struct WtWatch
{
	uint64 min_ns;			  /* that an execution has ended, if it took this long */
	uint32 version;			  /* that one begins, unless wt_watch_version() is still this */
	uint32 baselines_version; /* what that was when the baselines were last right */
	const WtCount *idle;
	const WtCount *reads;
	WtCount *reads_baseline;
} WtWatch;

extern WT_HIDDEN WtWatch wt_watch;

/* Each of the other waits adds two to this, once it has ended. */
static inline uint32
wt_watch_version(void)
{
	return (wt_owner.current->version & ~1U) -
		   2 * (uint32) (wt_watch.idle->calls + wt_watch.reads->calls);
}

/* A wait for the client has begun that is not counted in "idle".  This is only to save time. */
static inline void
wt_watch_pass_over_wait(void)
{
	wt_watch.version += 2;
	wt_watch.baselines_version += 2;
}

/*
 * Whether the process is inside a usual run, which may be unwatched; see execution.c.  Another
 * query could have the same address only after the tracker had heard of it.
 */
static pg_attribute_always_inline bool
wt_execution_runs_usually(void)
{
	return likely(ActivePortal != NULL) && likely(ActivePortal->queryDesc == wt_execution.query);
}

/* Whether this process follows its statements now.  It first takes in any requests. */
static pg_attribute_always_inline bool
wt_execution_is_tracked(void)
{
	if (unlikely(!wt_owner_is_settled()) || unlikely(wt_gate_has(WT_GATE_UNWATCHED)))
		wt_owner_catch_up();
	return likely(!wt_gate_has(WT_GATE_UNTRACKED | WT_GATE_BUSY));
}

/* These two take any query, find out whether it is the client's, and pass the call on. */
extern void wt_execution_executor_starts(QueryDesc *query, int flags, ExecutorStart_hook_type next);
extern void wt_execution_executor_runs(WT_EXECUTOR_RUN_PARAMS, ExecutorRun_hook_type next);

/*
 * These take a top-level statement, if statements are followed.  The first returns whether its
 * transaction may be a block.  EXECUTE may be renamed.
 */
extern bool wt_execution_parsed(int64 queryid, WtStatementText text);
extern void wt_execution_utility_runs(int64 queryid, WtStatementText text, bool may_be_renamed,
									  bool commits);
extern void wt_execution_rename(int64 queryid);

/* Tell the listeners which text an id stands for.  The first that they hear is kept. */
extern WT_COLD void wt_execution_declare(int64 queryid, WtStatementText text);

/* Something shows that the server is at work, such as a nested statement with this id. */
extern void wt_execution_notice(int64 nested_queryid);

/* These three are reported in any case. */
extern void wt_execution_connected(void);
extern void wt_execution_set_in_block(bool in_block);
extern void wt_execution_transaction_ended(void);

/* In other processes than client backends: figures go to this statement from now, or to none. */
extern void wt_execution_background_enter(int64 queryid, WtStatementText text,
										  bool is_new_execution);
extern void wt_execution_background_leave(void);

/* The same from the last boundary, for a statement without an id.  Safe in the timed path. */
extern void wt_execution_background_guess(void);

/* Have the listeners' safe_point() called by the end of this message.  Safe in the timed path. */
extern void wt_execution_want_safe_point(void);

#endif /* WT_CORE_EXECUTION_H */
