/*
 * markers.c
 *	  The markers of executions and their executors.
 *
 * An end marker spans all that it ends, and is written only if the trace was on
 * for its start marker.  A statement that is only prepared is no execution, so the
 * start marker is held back until it runs, fails or waits.  If it runs first, as it
 * usually does, it can take brief records (ring.h).  The first of those also names it, so
 * a name without a text is held back too.
 *
 * Each callback writes the brief record if it can, without calling anything, and
 * otherwise leaves all to a function that can write any marker.
 *
 * The rules of the timed path apply.
 */
#include "postgres.h"

#include "trace/markers.h"
#include "trace/ring.h"
#include "trace/writer.h"

#define MAX_END_EXTRAS_BYTES (4 * sizeof(WtRingExtra) + sizeof(WtOmitted) + sizeof(uint64))

static const WtRingExtra partial = {WT_EXTRA_PARTIAL};

WT_HOT_DATA WtMarkers wt_markers;

static inline WtMoment
put_start(WtRecordKind kind, uint64 at_ns, bool is_partial)
{
	return wt_writer_put_start(
		kind, at_ns, (WtBytes){(const char *) &partial, is_partial ? sizeof(partial) : 0});
}

static void
name(WtStatementText text)
{
	if (wt_markers.held == WT_HELD_NAME_AND_START)
		wt_markers.held = WT_HELD_START;
	wt_writer_name_statement(text);
}

static void
mark_start(void)
{
	const WtExecution *execution = wt_markers.execution;

	if (wt_markers.held == WT_HELD_NAME_AND_START)
		name((WtStatementText){0});
	wt_markers.statement_began =
		put_start(WT_RECORD_STATEMENT_START, execution->start_ns, execution->joined);
	wt_markers.held = WT_HELD_NOTHING;
	(void) wt_writer_take_omitted();
}

void
wt_markers_begin_trace(const WtExecution *execution, uint64 at_ns)
{
	wt_markers = (WtMarkers){.execution = execution};
	if (execution->phase == WT_PHASE_NONE ||
		put_start(WT_RECORD_STATEMENT_START, at_ns, true).at_ns == 0)
		return;
	wt_markers.statement_began = wt_writer_moment(execution->start_ns);
	(void) wt_writer_take_omitted();
}

WT_TRACED void
wt_markers_execution_named(const WtExecution *execution, WtStatementText text, bool is_new)
{
	if (likely(is_new))
		wt_markers.held = WT_HELD_NAME_AND_START;
	if (unlikely(wt_markers.held != WT_HELD_NAME_AND_START) || unlikely(!execution->identified) ||
		unlikely(wt_trace_options.query_text))
		name(text);
}

WT_HOT void
wt_markers_wait_ended(const WtWait *wait)
{
	if (wt_markers.held != WT_HELD_NOTHING)
		mark_start();
	wt_writer_put_wait(wait);
}

static pg_noinline void
mark_any_run(const WtExecution *execution)
{
	wt_markers.brief = false;
	if (wt_markers.held != WT_HELD_NOTHING)
		mark_start();
	if (!execution->joined)
		wt_markers.executor_began = put_start(WT_RECORD_EXECUTOR_START, wt_clock_now(), false);
}

static pg_attribute_always_inline bool
put_brief_run(const WtExecution *execution)
{
	uint64 now_ns = wt_clock_counter_ns();
	uint64 prepared_ns = now_ns - execution->start_ns;
	WtMoment began = wt_writer_moment(execution->start_ns);
	WtMoment now = wt_writer_moment(now_ns);
	WtRingRun *run;

	if (!wt_writer_is_ready(sizeof(*run), now_ns) || unlikely(prepared_ns > PG_UINT32_MAX))
		return false;
	run = wt_writer_next();
	*run = (WtRingRun){sizeof(*run),	  WT_RING_RUN,		  prepared_ns,
					   execution->number, execution->queryid, began.wall_ns};
	wt_markers.statement_began = began;
	wt_markers.executor_began = now;
	wt_writer_commit(WT_RING_RUN, sizeof(*run), now_ns);
	wt_markers.held = WT_HELD_NOTHING;
	wt_markers.brief = true;
	(void) wt_writer_take_omitted();
	return true;
}

WT_TRACED void
wt_markers_execution_runs(const WtExecution *execution)
{
	if (unlikely(wt_markers.held == WT_HELD_NOTHING) || unlikely(!execution->identified) ||
		unlikely(execution->joined) || unlikely(wt_clock_scale == 0) || !put_brief_run(execution))
		mark_any_run(execution);
}

static pg_attribute_always_inline bool
put_brief_end(uint16 kind, WtMoment *began, uint64 at_ns)
{
	uint64 duration_ns = at_ns - began->at_ns;

	if (unlikely(!wt_markers.brief) || unlikely(began->at_ns == 0) ||
		unlikely(duration_ns > PG_UINT32_MAX) || !wt_writer_is_ready(sizeof(WtRingEnd), at_ns))
		return false;
	*(WtRingEnd *) wt_writer_next() = (WtRingEnd){sizeof(WtRingEnd), kind, duration_ns};
	wt_writer_commit(kind, sizeof(WtRingEnd), at_ns);
	began->at_ns = 0;
	return true;
}

static pg_noinline void
mark_any_return(uint64 at_ns)
{
	if (wt_markers.executor_began.at_ns != 0)
		wt_writer_put_end(WT_RECORD_EXECUTOR_END, &wt_markers.executor_began, at_ns, (WtBytes){0});
	wt_markers.executor_began.at_ns = 0;
}

WT_TRACED void
wt_markers_execution_returned(const WtExecution *execution, uint64 at_ns)
{
	if (!put_brief_end(WT_RING_RETURNED, &wt_markers.executor_began, at_ns))
		mark_any_return(at_ns);
}

static void
put_statement_end(const WtExecution *execution, uint64 at_ns)
{
	char pg_attribute_aligned(8) extras[MAX_END_EXTRAS_BYTES];
	WtOmitted omitted = wt_writer_take_omitted();
	uint32 used = 0;

	if (omitted.calls > 0)
		used = wt_ring_append_extra(extras, used, WT_EXTRA_OMITTED, &omitted, sizeof(omitted));
	if (execution->joined)
		used = wt_ring_append_extra(extras, used, WT_EXTRA_PARTIAL, "", 0);
	if (!execution->executed)
		used = wt_ring_append_extra(extras, used, WT_EXTRA_PREPARED, "", 0);
	if (execution->idle_ns > 0)
		used = wt_ring_append_extra(extras, used, WT_EXTRA_IDLE, &execution->idle_ns,
									sizeof(execution->idle_ns));
	wt_writer_put_end(WT_RECORD_STATEMENT_END, &wt_markers.statement_began, at_ns,
					  (WtBytes){extras, used});
}

/* Even a statement that was only prepared is named, since sending its answer can wait. */
static pg_noinline void
mark_any_end(const WtExecution *execution, uint64 at_ns)
{
	if (wt_markers.held != WT_HELD_NOTHING && execution->executed)
		mark_start();
	else if (wt_markers.held == WT_HELD_NAME_AND_START)
		name((WtStatementText){0});
	wt_markers.held = WT_HELD_NOTHING;
	mark_any_return(at_ns);
	if (wt_markers.statement_began.at_ns != 0)
		put_statement_end(execution, at_ns);
	wt_markers.statement_began.at_ns = 0;
	wt_markers.brief = false;
}

WT_TRACED void
wt_markers_execution_ended(const WtExecution *execution, uint64 at_ns)
{
	if (likely((wt_markers.executor_began.at_ns | wt_writer.omitted.calls | execution->idle_ns) ==
			   0) &&
		put_brief_end(WT_RING_ENDED, &wt_markers.statement_began, at_ns))
		wt_markers.brief = false;
	else
		mark_any_end(execution, at_ns);
}
