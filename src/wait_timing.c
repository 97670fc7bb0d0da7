/*
 * wait_timing.c
 *	  Entry point of the library, and a map of its modules.
 *
 * Data flows one way, and docs/design.md gives the reasons:
 *
 * capture/		where waits are seen and timed
 *	source.c			chooses between the two sources:
 *	wrappers.c			  libc calls (sleep_ and file_wrappers.c), through import_slots.c
 *	core.c				  the hook of a patched server
 *	clock.c				the CPU counter, or the system clock
 *	recorder.c			the current wait; taking and leaving a slot
 *	statement.c			which statement a wait belongs to, told by statement_hooks.c
 *	profile.c			one execution's waits, for slow_log.c and EXPLAIN
 *
 * stats/		where they are counted
 *	booking.c			a process's writes to its slot (slot.c)
 *	slot_copy.c			a reader's copy of a slot; process.c applies a reset of one
 *	totals.c			figures of exited processes, and the sum over all
 *	statement_cells.c	per-statement figures in a slot, bound for statement_table.c
 *	save.c				what survives a clean restart
 *	histogram.c, event.c, rows.c, shared.c
 *
 * trace/		where they are kept one by one: rings, the worker, the files
 *
 * api/			SQL-callable functions, which only check, fetch and format
 */
#include "postgres.h"

#include "fmgr.h"
#include "utils/guc.h"

#include "compat.h"
#include "explain_waits.h"
#include "metrics.h"
#include "process.h"
#include "profile.h"
#include "recorder.h"
#include "save.h"
#include "shared.h"
#include "slow_log.h"
#include "source.h"
#include "statement.h"
#include "statement_table.h"
#include "totals.h"
#include "trace.h"

WT_MODULE_MAGIC("1.0.0");

PGDLLEXPORT void _PG_init(void);

void
_PG_init(void)
{
	/* Loaded any later, the library does nothing, and its functions say why. */
	if (!process_shared_preload_libraries_in_progress)
		return;

	wt_clock_init();

	wt_shared_init();
	wt_event_init();
	wt_slot_init();
	wt_totals_init();
	wt_process_init();
	wt_statement_table_init();
	wt_profile_init();
	wt_metrics_init();
	wt_save_init();
	wt_trace_init();

	wt_recorder_init();
	wt_source_init();
	wt_statement_init();
	wt_slow_log_init();
	wt_explain_init();

	MarkGUCPrefixReserved("wait_timing");
}
