/*
 * api.h
 *	  Checks and row building that the SQL-callable functions share.
 */
#ifndef WT_SQL_API_H
#define WT_SQL_API_H

#include "fmgr.h"
#include "nodes/execnodes.h"

#include "base/rows.h"
#include "format/history_model.h"
#include "stats/statement_table.h"

/* Each raises an error that names the cause, and includes the checks above it. */
extern void wt_require_source(void);	 /* the library is preloaded, and can capture */
extern void wt_require_reader(void);	 /* the user has the privileges of pg_read_all_stats */
extern void wt_require_statements(void); /* wait_timing.max_statements is not 0 */

/* That privilege and preloading, for what stays readable without a source. */
extern void wt_require_privilege(void);

#define WT_MAX_COLUMNS 32

/* The rows of a set-returning function.  Put each column in order, then end the row. */
typedef struct WtOutput
{
	ReturnSetInfo *result;
	MemoryContext row_context; /* current from a row's first column until it ends */
	MemoryContext caller_context;
	int ncolumns;
	Datum values[WT_MAX_COLUMNS];
	bool nulls[WT_MAX_COLUMNS];
} WtOutput;

extern void wt_output_begin(WtOutput *output, FunctionCallInfo fcinfo);
extern void wt_output_end_row(WtOutput *output);

/* Only needed to allocate in the row's context before its first column. */
static inline void
wt_output_begin_row(WtOutput *output)
{
	if (output->caller_context == NULL)
		output->caller_context = MemoryContextSwitchTo(output->row_context);
}

static inline void
wt_put_if(WtOutput *output, bool known, Datum value)
{
	int column = output->ncolumns++;

	Assert(column < WT_MAX_COLUMNS);
	wt_output_begin_row(output);
	output->values[column] = value;
	output->nulls[column] = !known;
}

static inline void
wt_put(WtOutput *output, Datum value)
{
	wt_put_if(output, true, value);
}

static inline void
wt_put_nulls(WtOutput *output, int count)
{
	for (int i = 0; i < count; i++)
		wt_put_if(output, false, 0);
}

extern void wt_put_text(WtOutput *output, const char *text);	   /* NULL gives NULL */
extern void wt_put_valid_text(WtOutput *output, const char *text); /* see base/valid_text.h */
extern void wt_put_event(WtOutput *output, WtEventName name);
extern void wt_put_queryid(WtOutput *output, int64 queryid);
extern void wt_put_oid(WtOutput *output, Oid oid);
extern void wt_put_pid(WtOutput *output, int pid);
extern void wt_put_ms(WtOutput *output, double ns);

/* backend_type, datname, usename, application_name, client_addr */
extern void wt_put_who(WtOutput *output, const WtWho *who);

/* calls, total_ms, mean_ms, max_ms, p50_ms, p95_ms, p99_ms, histogram */
extern void wt_put_measures(WtOutput *output, const WtHistogram *histogram);

/* event, calls, total_ms, pct, mean_ms, max_ms if wanted, p50_ms, p95_ms, p99_ms, histogram */
extern void wt_put_top_row(WtOutput *output, const WtRow *row, WtTotalNs all_ns, bool with_max);

/* The columns of wait_timing_measure(): those, but for max_ms, and avg_sessions. */
extern void wt_put_interval_row(WtOutput *output, const WtRow *row, uint64 calls, WtTotalNs all_ns,
								double length_ns);

/* Whole rows of wait_timing_statements.  A zero max_ns is shown as unknown. */
extern void wt_output_statements(WtOutput *output, const WtStatementRows *statements);

/* The error for a pid that a user named. */
extern void wt_no_such_process(int pid) __attribute__((noreturn));

/* For people to read: three decimals, and more where that leaves under three digits. */
extern double wt_round_ms(double ns);
extern double wt_round_sessions(double sessions);
extern double wt_round_pct(double part, double whole);

#endif /* WT_SQL_API_H */
