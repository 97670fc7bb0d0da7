/*
 * history_views.c
 *	  wait_timing_mark(), and the views of history's marks, statements and state.
 */
#include "postgres.h"

#include "common/string.h"
#include "mb/pg_wchar.h"
#include "utils/timestamp.h"

#include "history/coverage.h"
#include "history/namesakes.h"
#include "history/recorder.h"
#include "sql/api.h"
#include "sql/history_arguments.h"

PG_FUNCTION_INFO_V1(wait_timing_mark_1_1);
PG_FUNCTION_INFO_V1(wait_timing_marks_1_1);
PG_FUNCTION_INFO_V1(wait_timing_queries_1_1);
PG_FUNCTION_INFO_V1(wait_timing_history_info_1_1);

Datum
wait_timing_mark_1_1(PG_FUNCTION_ARGS)
{
	const char *label;
	size_t length;

	wt_require_source();
	label = wt_get_text(fcinfo, 0);
	if (label == NULL)
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED), errmsg("label must not be null"),
				errhint("Name the moment, as in wait_timing_mark('deploy 42')."));

	/* Not every encoding can be converted to UTF-8. */
	if (!pg_is_ascii(label))
		label = pg_server_to_any(label, (int) strlen(label), PG_UTF8);
	length = strlen(label);
	if (length > WT_MAX_MARK_BYTES)
		ereport(ERROR, errcode(ERRCODE_STRING_DATA_RIGHT_TRUNCATION), errmsg("label is too long"),
				errdetail("It has %zu bytes in UTF-8.", length),
				errhint("Use at most %d.", WT_MAX_MARK_BYTES));

	PG_RETURN_TIMESTAMPTZ(wt_recorder_mark(label));
}

static WtRange
open_whole_range(FunctionCallInfo fcinfo)
{
	WtRange range;

	wt_require_privilege();
	range = wt_get_whole_range(fcinfo);
	wt_range_open(&range, false);
	return range;
}

Datum
wait_timing_marks_1_1(PG_FUNCTION_ARGS)
{
	WtRange range = open_whole_range(fcinfo);
	WtCoverage coverage = wt_coverage_read(&range, 0);
	WtOutput output;
	ListCell *cell;

	wt_range_require_any(&range);
	wt_output_begin(&output, fcinfo);
	foreach(cell, coverage.marks)
	{
		const WtMark *mark = lfirst(cell);

		wt_put(&output, TimestampTzGetDatum(mark->time));
		wt_put_text(&output, mark->kind);
		wt_put_valid_text(&output, wt_mark_valid_label(mark));
		wt_output_end_row(&output);
	}
	return (Datum) 0;
}

Datum
wait_timing_queries_1_1(PG_FUNCTION_ARGS)
{
	WtRange range = open_whole_range(fcinfo);
	const WtNames *names = wt_read_statement_names(&range);
	WtOutput output;

	wt_range_require_any(&range);
	wt_output_begin(&output, fcinfo);
	for (uint32 i = 0; i < wt_names_count_queries(names); i++)
	{
		const WtQuery *query = wt_names_query(names, i);

		if (query->queryid == 0)
			continue;
		wt_put_oid(&output, query->dbid);
		wt_put_queryid(&output, query->queryid);
		wt_put_valid_text(&output, wt_query_valid_text(query));
		wt_output_end_row(&output);
	}
	return (Datum) 0;
}

static void
put_time_if_any(WtOutput *output, TimestampTz time)
{
	wt_put_if(output, !TIMESTAMP_NOT_FINITE(time), TimestampTzGetDatum(time));
}

Datum
wait_timing_history_info_1_1(PG_FUNCTION_ARGS)
{
	WtRange range = open_whole_range(fcinfo);
	WtCoverage coverage = {0};
	WtOutput output;

	/* A directory that cannot be read has no extent, and this view is to say why. */
	if (!TIMESTAMP_NOT_FINITE(range.extent.first_time) || range.problem == NULL)
		coverage = wt_coverage_read(&range, 0);
	wt_output_begin(&output, fcinfo);
	put_time_if_any(&output, range.extent.first_time);
	put_time_if_any(&output, range.extent.first_fine_time);
	put_time_if_any(&output, range.extent.last_time);
	wt_put(&output, Int64GetDatum((int64) range.extent.bytes));
	wt_put(&output, Int64GetDatum((int64) coverage.whole.system.rows_folded));
	wt_put(&output, Int64GetDatum((int64) coverage.whole.system.slow_dropped));
	wt_put_text(&output, range.problem);
	wt_output_end_row(&output);
	return (Datum) 0;
}
