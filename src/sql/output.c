/*
 * output.c
 *	  Building the rows that SQL functions return.
 */
#include "postgres.h"

#include <math.h>

#include "catalog/pg_type.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/memutils.h"

#include "base/clock.h"
#include "base/valid_text.h"
#include "sql/api.h"
#include "sql/result.h"

void
wt_output_begin(WtOutput *output, FunctionCallInfo fcinfo)
{
	output->result = wt_result_begin(fcinfo, 0);
	output->row_context =
		AllocSetContextCreate(CurrentMemoryContext, "wait_timing row", ALLOCSET_DEFAULT_SIZES);
	output->caller_context = NULL;
	output->ncolumns = 0;
}

void
wt_output_end_row(WtOutput *output)
{
	if (output->ncolumns != output->result->setDesc->natts)
		ereport(
			ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
			errmsg("the wait_timing library does not match the extension's SQL definitions"),
			errhint("Run ALTER EXTENSION wait_timing UPDATE, or install the matching library."));

	wt_result_add_row(output->result, output->values, output->nulls);
	MemoryContextSwitchTo(output->caller_context);
	MemoryContextReset(output->row_context);
	output->caller_context = NULL;
	output->ncolumns = 0;
	CHECK_FOR_INTERRUPTS();
}

void
wt_put_text(WtOutput *output, const char *text)
{
	wt_output_begin_row(output);
	wt_put_if(output, text != NULL, text != NULL ? CStringGetTextDatum(wt_valid_name(text)) : 0);
}

void
wt_put_valid_text(WtOutput *output, const char *text)
{
	wt_output_begin_row(output);
	wt_put_if(output, text != NULL, text != NULL ? CStringGetTextDatum(text) : 0);
}

void
wt_put_event(WtOutput *output, WtEventName name)
{
	wt_put_text(output, name.type);
	wt_put_text(output, name.name);
}

void
wt_put_queryid(WtOutput *output, int64 queryid)
{
	wt_put_if(output, queryid != 0, Int64GetDatum(queryid));
}

void
wt_put_oid(WtOutput *output, Oid oid)
{
	wt_put_if(output, OidIsValid(oid), ObjectIdGetDatum(oid));
}

void
wt_put_pid(WtOutput *output, int pid)
{
	wt_put_if(output, pid != 0, Int32GetDatum(pid));
}

void
wt_put_ms(WtOutput *output, double ns)
{
	wt_put(output, Float8GetDatum(ns / WT_NS_PER_MS));
}

static void
put_histogram(WtOutput *output, const WtHistogram *histogram)
{
	uint64 coarse[WT_COARSE_BUCKETS];
	Datum counts[WT_COARSE_BUCKETS];

	wt_histogram_coarsen(histogram, coarse);
	for (int i = 0; i < WT_COARSE_BUCKETS; i++)
		counts[i] = Int64GetDatum((int64) coarse[i]);
	wt_output_begin_row(output);
	wt_put(output, PointerGetDatum(construct_array(counts, WT_COARSE_BUCKETS, INT8OID,
												   sizeof(int64), true, TYPALIGN_DOUBLE)));
}

static void
put_duration(WtOutput *output, double ns, bool rounded)
{
	wt_put(output, Float8GetDatum(rounded ? wt_round_ms(ns) : ns / WT_NS_PER_MS));
}

/* mean_ms, max_ms unless it is left out, p50_ms, p95_ms, p99_ms, histogram */
static void
put_distribution(WtOutput *output, const WtHistogram *histogram, bool with_max, bool rounded)
{
	static const int percents[] = {50, 95, 99};

	if (histogram->calls == 0)
		wt_put_nulls(output, 1 + (with_max ? 1 : 0) + (int) lengthof(percents));
	else
	{
		put_duration(output, (double) histogram->total_ns / (double) histogram->calls, rounded);
		if (with_max)
			put_duration(output, (double) histogram->max_ns, rounded);
		for (size_t i = 0; i < lengthof(percents); i++)
			put_duration(output, wt_histogram_percentile_ns(histogram, percents[i]), rounded);
	}
	put_histogram(output, histogram);
}

void
wt_put_measures(WtOutput *output, const WtHistogram *histogram)
{
	wt_put(output, Int64GetDatum((int64) histogram->calls));
	wt_put_ms(output, (double) histogram->total_ns);
	put_distribution(output, histogram, true, false);
}

static void
put_ranked_row(WtOutput *output, const WtRow *row, uint64 calls, WtTotalNs all_ns, bool with_max)
{
	bool running = row->event == WT_EVENT_RUNNING;

	wt_put_event(output, row->name);
	wt_put_if(output, !running, Int64GetDatum((int64) calls));
	put_duration(output, (double) wt_row_elapsed_ns(row), true);
	wt_put(output, Float8GetDatum(wt_round_pct((double) wt_row_elapsed_ns(row), (double) all_ns)));
	if (running)
		wt_put_nulls(output, with_max ? 6 : 5);
	else
		put_distribution(output, &row->figures.histogram, with_max, true);
}

void
wt_put_top_row(WtOutput *output, const WtRow *row, WtTotalNs all_ns, bool with_max)
{
	put_ranked_row(output, row, row->figures.histogram.calls, all_ns, with_max);
}

void
wt_put_interval_row(WtOutput *output, const WtRow *row, uint64 calls, WtTotalNs all_ns,
					double length_ns)
{
	double sessions = length_ns > 0 ? (double) wt_row_elapsed_ns(row) / length_ns : 0;

	put_ranked_row(output, row, calls, all_ns, false);
	wt_put_if(output, length_ns > 0, Float8GetDatum(wt_round_sessions(sessions)));
}

double
wt_round_ms(double ns)
{
	double unit_ns = ns >= 1e5 ? 1000 : ns >= 1e4 ? 100 : ns >= 1e3 ? 10 : 1;

	return rint(ns / unit_ns) * unit_ns / WT_NS_PER_MS;
}

/* Sessions are milliseconds for each millisecond. */
double
wt_round_sessions(double sessions)
{
	return wt_round_ms(sessions * WT_NS_PER_MS);
}

double
wt_round_pct(double part, double whole)
{
	return whole > 0 ? rint(part / whole * 10000) / 100 : 0;
}
