/*
 * commit_hook.c
 *	  Reporting the ends of transactions, and the connection that the first of them sets up.
 *
 * PostgreSQL calls the hook twice in each transaction, which would be most of what a session pays
 * while its capture is off.  So such a session removes it.  Capture can come on in the timed path,
 * where nothing may be allocated, and the hook then returns by the end of that message.  If the
 * message has committed by then, its end ends the execution too.
 */
#include "postgres.h"

#include "access/parallel.h"
#include "access/xact.h"

#include "core/usual_execution.h"
#include "history/sheet_notes.h"
#include "source/background_hooks.h"
#include "source/commit_hook.h"

static bool is_installed = false;

/* Autovacuum runs queries only within its own work, for the expressions of indexes. */
static WT_COLD void
on_connection(void)
{
	wt_execution_connected();
	if (OidIsValid(MyDatabaseId) && MyBackendType != B_BACKEND &&
		MyBackendType != B_AUTOVAC_WORKER && !IsParallelWorker())
		wt_background_hooks_install();
}

/* A process's first commits all come here, up to the first after its connection was set up. */
static WT_COLD void
before_commit(void)
{
	if (IsInitProcessingMode())
		on_connection();
	else
		wt_sheet_publish_names();
}

/* Not every release lets a hook remove itself. */
static WT_COLD void
end_while_off(void)
{
	wt_execution_transaction_ended();
	if (MyBackendType == B_BACKEND && MessageContext != NULL)
		wt_execution_want_safe_point();
}

static WT_TRACED pg_noinline void
on_any_event(XactEvent event)
{
	if (unlikely(event != XACT_EVENT_COMMIT))
	{
		if (event == XACT_EVENT_PRE_COMMIT)
			before_commit();
		if (event != XACT_EVENT_ABORT && event != XACT_EVENT_PREPARE)
			return;
	}
	if (unlikely(wt_gate_has(WT_GATE_OFF)))
	{
		end_while_off();
		return;
	}
	wt_owner.current->commits += event == XACT_EVENT_COMMIT;
	wt_owner.current->rollbacks += event == XACT_EVENT_ABORT;
	wt_execution_transaction_ended();
}

static WT_USUAL void
on_event(XactEvent event, void *arg)
{
	/* One test, so that the call before a usual commit takes no branch. */
	if (!WT_SECOND_WAY((event ^ XACT_EVENT_PRE_COMMIT) | wt_sheet_wants_commit))
		return;
	if (unlikely(event != XACT_EVENT_COMMIT) || !wt_execution_commit_usually())
		on_any_event(event);
}

void
wt_commit_hook_install(void)
{
	if (is_installed)
		return;
	RegisterXactCallback(on_event, NULL);
	is_installed = true;
}

void
wt_commit_hook_tracking_changes(void)
{
	if (!is_installed)
		wt_execution_want_safe_point();
}

/*
 * A safe point must not raise an error.  PostgreSQL will allocate three pointers, and finds them
 * in its context's free list if this has succeeded.
 */
static bool
reserve_memory(void)
{
	void *chunk =
		MemoryContextAllocExtended(TopMemoryContext, 3 * sizeof(void *), MCXT_ALLOC_NO_OOM);

	if (chunk != NULL)
		pfree(chunk);
	return chunk != NULL;
}

void
wt_commit_hook_follow_capture(void)
{
	bool in_transaction = IsTransactionOrTransactionBlock();

	if (!is_installed && !wt_gate_has(WT_GATE_OFF))
	{
		if (reserve_memory())
			wt_commit_hook_install();
		else
			wt_execution_want_safe_point();
		if (!in_transaction)
			wt_owner.current->transaction_executions = 0;
	}
	else if (is_installed && wt_gate_has(WT_GATE_OFF) && !in_transaction)
	{
		UnregisterXactCallback(on_event, NULL);
		is_installed = false;
	}
}
