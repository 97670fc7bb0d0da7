/*
 * history_decoder.c
 *	  A libFuzzer target: any bytes as the blocks of a history file, and as a payload.
 *
 * Checksums of payloads are ignored, so that changes reach the records.  What is
 * accepted must be in range, and come back the same when it is written again.
 */
#include "postgres.h"

/* NOLINTBEGIN(bugprone-suspicious-include) */
#include "../../src/format/history_decoder.c"
#include "../../src/format/history_encoder.c"
#include "../../src/format/history_format.c"
#include "../../src/format/packing.c"
#include "../../src/format/trace_format.c"
/* NOLINTEND(bugprone-suspicious-include) */

#include "fuzz.h"

static void
check_string(const char *text, size_t max_bytes, WtBytes body)
{
	require(text == NULL || (strlen(text) <= max_bytes &&
							 lies_within(text, strlen(text) + 1, body.data, body.length)));
}

static bool
rewrite_names(uint64 kind, WtBytes body, StringInfo copy)
{
	WtWho who;
	WtQuery query;
	WtNamedKey key;
	WtRelation relation;
	uint32 number;

	if (kind == WT_HISTORY_WHO && wt_history_get_who(body, &who))
	{
		const char *names[] = {who.backend_type, who.datname, who.usename, who.application_name,
							   who.client_addr};

		require(who.backend_type != NULL);
		for (size_t i = 0; i < lengthof(names); i++)
			check_string(names[i], WT_HISTORY_MAX_NAME, body);
		wt_history_put_who(copy, &who);
	}
	else if (kind == WT_HISTORY_QUERY && wt_history_get_query(body, &query))
	{
		require(PG_VALID_BE_ENCODING(query.encoding));
		check_string(query.text, WT_HISTORY_MAX_TEXT, body);
		wt_history_put_query(copy, &query);
	}
	else if (kind == WT_HISTORY_LATE_TEXT && wt_history_get_late_text(body, &number, &query))
		wt_history_put_late_text(copy, number, &query);
	else if (kind == WT_HISTORY_KEY && wt_history_get_key(body, &key))
	{
		require((unsigned) key.state < WT_STATES && key.name.type != NULL && key.name.name != NULL);
		wt_history_put_key(copy, &key);
	}
	else if (kind == WT_HISTORY_RELATION && wt_history_get_relation(body, &relation))
	{
		check_string(relation.name, WT_HISTORY_MAX_NAME, body);
		wt_history_put_relation(copy, &relation);
	}
	else
		return false;
	return true;
}

static bool
rewrite_rows(WtHistoryRecordKind kind, WtBytes body, StringInfo copy)
{
	WtHistoryRow *rows;
	size_t nrows;
	bool valid;

	if (!wt_history_get_row_count(kind, &body, &nrows))
		return false;
	require(nrows <= body.length);
	rows = palloc(nrows * sizeof(WtHistoryRow));
	valid = wt_history_get_rows(kind, body, rows, nrows);

	if (valid)
		wt_history_put_rows(copy, kind, rows, nrows);
	pfree(rows);
	return valid;
}

static bool
rewrite_incident(WtBytes body, StringInfo copy)
{
	WtIncident incident;
	bool valid = wt_history_get_incident(body, &incident, 0);

	if (valid)
	{
		require(IS_VALID_TIMESTAMP(incident.time) &&
				lies_within(incident.body, incident.body_bytes, body.data, body.length));
		wt_history_put_incident(copy, &incident, 0);
	}
	if (incident.whos != NULL)
		pfree(incident.whos);
	if (incident.queries != NULL)
		pfree(incident.queries);
	if (incident.keys != NULL)
		pfree(incident.keys);
	return valid;
}

static bool
rewrite_record(uint64 kind, WtBytes body, StringInfo copy)
{
	WtSystemFigures system;
	WtHistoryHistogram histogram;
	WtMark mark;

	if (kind == WT_HISTORY_SYSTEM && wt_history_get_system(body, &system))
		wt_history_put_system(copy, &system);
	else if (kind == WT_HISTORY_HISTOGRAMS_SINCE && wt_history_get_since(body, &mark.time))
		wt_history_put_since(copy, mark.time);
	else if (kind == WT_HISTORY_HISTOGRAM && wt_history_get_histogram(body, &histogram))
	{
		require(histogram.histogram.calls <= PG_INT64_MAX &&
				histogram.histogram.total_ns <= WT_TOTAL_NS_MAX);
		wt_history_put_histogram(copy, &histogram);
	}
	else if (kind == WT_HISTORY_MARK && wt_history_get_mark(body, &mark))
	{
		require(IS_VALID_TIMESTAMP(mark.time) && mark.kind != NULL);
		check_string(mark.label, WT_HISTORY_MAX_TEXT, body);
		wt_history_put_mark(copy, &mark);
	}
	else if (kind == WT_HISTORY_INCIDENT)
		return rewrite_incident(body, copy);
	else if (kind == WT_HISTORY_ROWS || kind == WT_HISTORY_RELATION_ROWS ||
			 kind == WT_HISTORY_PACKED_ROWS)
		return rewrite_rows(kind, body, copy);
	else
		return rewrite_names(kind, body, copy);
	return true;
}

/* Write the good records again; returns whether all were. */
static bool
rewrite_payload(WtBytes payload, StringInfo copy)
{
	bool all_good = true;
	uint64 kind;
	WtBytes body;

	initStringInfo(copy);
	while (wt_history_get_record(&payload, &kind, &body))
		all_good &= rewrite_record(kind, body, copy);
	return all_good && payload.length == 0;
}

static void
check_payload(WtBytes payload)
{
	StringInfoData first;
	StringInfoData second;

	(void) rewrite_payload(payload, &first);
	require(rewrite_payload(wt_bytes_of(&first), &second));
	require(second.len == first.len && memcmp(first.data, second.data, first.len) == 0);
	pfree(second.data);
	pfree(first.data);
}

int
LLVMFuzzerTestOneInput(const uint8 *data, size_t size)
{
	WtBytes rest = {(const char *) data, size};
	uint32 version;

	(void) wt_history_read_file_header(rest, &version);
	check_payload(rest);
	while (rest.length > 0)
	{
		WtHistoryHead head;
		size_t length = wt_history_read_head(rest, &head);

		if (length > 0)
		{
			size_t payload_bytes = Min(head.payload_bytes, rest.length - length);

			require(length <= rest.length && head.start_time <= head.end_time);
			check_payload((WtBytes){rest.data + length, payload_bytes});
			length += payload_bytes;
		}
		rest.data += Max(length, 1);
		rest.length -= Max(length, 1);
	}
	return 0;
}
