/*
 * history_decoder.c
 *	  Reads the records of history files.
 *
 * Bytes that are left at the end of a record are fields of a later release.
 */
#include "postgres.h"

#include "mb/pg_wchar.h"

#include "format/history_fields.h"
#include "format/packing.h"

#define KNOWN_FOLDS (WT_FOLDED_CLIENT | WT_FOLDED_APPLICATION | WT_FOLDED_STATEMENT)

/* How far from a row's start take_row() can read. */
#define ROW_REACH (1 + 3 * sizeof(uint64))

/* An encoding that this server does not know is as good as none. */
static bool
get_text(WtBytes *input, WtQuery *query)
{
	uint64 encoding;

	if (!wt_varint_get(input, &encoding))
		return false;
	query->encoding = encoding <= PG_ENCODING_BE_LAST ? (int) encoding : PG_SQL_ASCII;
	return wt_field_get_string(input, WT_HISTORY_MAX_TEXT, &query->text);
}

bool
wt_history_get_record(WtBytes *payload, uint64 *kind, WtBytes *body)
{
	uint64 length;

	if (!wt_varint_get(payload, kind) || !wt_varint_get(payload, &length) ||
		length > payload->length)
		return false;
	*body = (WtBytes){payload->data, length};
	payload->data += length;
	payload->length -= length;
	return true;
}

bool
wt_history_get_who(WtBytes body, WtWho *who)
{
	uint64 folded;

	if (!wt_varint_get(&body, &folded))
		return false;
	who->folded = folded & KNOWN_FOLDS;
	return wt_field_get_required_name(&body, &who->backend_type) &&
		   wt_field_get_name(&body, &who->datname) && wt_field_get_name(&body, &who->usename) &&
		   wt_field_get_name(&body, &who->application_name) &&
		   wt_field_get_name(&body, &who->client_addr);
}

bool
wt_history_get_query(WtBytes body, WtQuery *query)
{
	uint64 queryid;

	if (!wt_field_get_uint32(&body, &query->dbid) || !wt_varint_get(&body, &queryid))
		return false;
	query->queryid = (int64) queryid;
	return wt_varint_get(&body, &query->text_hash) && get_text(&body, query);
}

bool
wt_history_get_key(WtBytes body, WtNamedKey *key)
{
	uint64 state;
	uint64 is_running;

	if (!wt_field_get_at_most(&body, WT_STATES - 1, &state) ||
		!wt_field_get_at_most(&body, 1, &is_running))
		return false;
	key->state = (WtState) state;
	key->is_running = is_running != 0;
	return wt_field_get_required_name(&body, &key->name.type) &&
		   wt_field_get_required_name(&body, &key->name.name);
}

bool
wt_history_get_late_text(WtBytes body, uint32 *number, WtQuery *query)
{
	return wt_field_get_uint32(&body, number) && get_text(&body, query);
}

bool
wt_history_get_relation(WtBytes body, WtRelation *relation)
{
	return wt_field_get_uint32(&body, &relation->dbid) &&
		   wt_field_get_uint32(&body, &relation->relid) &&
		   wt_field_get_uint32(&body, &relation->relfilenode) &&
		   wt_field_get_name(&body, &relation->name);
}

bool
wt_history_get_system(WtBytes body, WtSystemFigures *system)
{
	WtSystemArray array;

	for (int i = 0; i < WT_SYSTEM_FIGURES; i++)
	{
		if (!wt_field_get_at_most(&body, PG_INT64_MAX, &array.figures[i]))
			return false;
		array.figures[i] -= (i >= WT_FIRST_OPTIONAL_FIGURE);
	}
	*system = array.named;
	return true;
}

bool
wt_history_get_row_count(uint64 kind, WtBytes *body, size_t *nrows)
{
	uint64 count;
	bool valid = wt_field_get_at_most(body, WT_HISTORY_MAX_ROWS, &count);

	/* A packed row takes a byte at least, and a plain one three. */
	*nrows = count;
	return valid && count <= body->length / (kind == WT_HISTORY_PACKED_ROWS ? 1 : 3);
}

/* Consume a number of up to eight bytes.  Eight must be readable. */
static inline uint64
take_bytes(const char **next, int count)
{
	uint64 word;

	memcpy(&word, *next, sizeof(word));
	*next += count;

	/* In two halves, since a shift by 64 is undefined. */
	return word & ~(PG_UINT64_MAX << count * BITS_PER_BYTE / 2 << count * BITS_PER_BYTE / 2);
}

/* Returns the length of the row.  ROW_REACH bytes must be readable. */
static inline size_t
take_row(const char *start, uint64 *name, WtHistoryRow *row)
{
	uint8 lengths = (uint8) *start;
	const char *next = start + 1;

	*name = take_bytes(&next, WT_ROW_NAME_BYTES(lengths));
	row->calls = take_bytes(&next, WT_ROW_CALLS_BYTES(lengths));
	row->total_ns = take_bytes(&next, WT_ROW_TIME_BYTES(lengths));
	return next - start;
}

bool
wt_history_get_rows(uint64 kind, WtBytes rest_of_body, WtHistoryRow *rows, size_t nrows)
{
	WtBytes input = rest_of_body;
	char last_bytes[ROW_REACH] = {0};
	uint64 key_bits;
	uint64 who = 0;
	uint64 query = 0;

	if (kind == WT_HISTORY_PACKED_ROWS)
		return wt_packed_rows_get(input, rows, nrows);
	if (!wt_field_get_at_most(&input, 32, &key_bits))
		return false;
	for (WtHistoryRow *row = rows; row < rows + nrows; row++)
	{
		const char *start;
		uint64 name;
		size_t length;

		if (unlikely(input.length > 0 && (uint8) *input.data == WT_ROW_JUMP))
		{
			input = (WtBytes){input.data + 1, input.length - 1};
			if (!wt_field_get_at_most(&input, PG_UINT32_MAX, &who) ||
				!wt_field_get_at_most(&input, PG_UINT32_MAX, &query))
				return false;
		}
		start = input.data;
		if (unlikely(input.length < ROW_REACH))
			start = memcpy(last_bytes, input.data, input.length);

		length = take_row(start, &name, row);
		query += name >> key_bits;
		if (length > input.length || query > PG_UINT32_MAX)
			return false;
		input = (WtBytes){input.data + length, input.length - length};
		row->who = who;
		row->query = query;
		row->key = name & ((UINT64CONST(1) << key_bits) - 1);
	}
	return true;
}

bool
wt_history_get_since(WtBytes body, TimestampTz *since)
{
	return wt_field_get_time(&body, since);
}

bool
wt_history_get_histogram(WtBytes body, WtHistoryHistogram *histogram)
{
	WtHistogram *figures = &histogram->histogram;
	uint64 low;
	uint64 high;
	uint64 first;
	uint64 count;

	if (!wt_field_get_uint32(&body, &histogram->who) ||
		!wt_field_get_uint32(&body, &histogram->key) || !wt_varint_get(&body, &low) ||
		!wt_field_get_at_most(&body, WT_TOTAL_NS_MAX >> 64, &high) ||
		!wt_field_get_at_most(&body, WT_FINE_BUCKETS, &first) ||
		!wt_field_get_at_most(&body, WT_FINE_BUCKETS - first, &count))
		return false;

	*figures = (WtHistogram){.total_ns = (WtTotalNs) high << 64 | low};
	if (!wt_packed_counts_get(body, &figures->buckets[first], count))
		return false;
	for (uint64 i = first; i < first + count; i++)
	{
		if (figures->buckets[i] > PG_INT64_MAX - figures->calls)
			return false;
		figures->calls += figures->buckets[i];
	}
	return true;
}

bool
wt_history_get_mark(WtBytes body, WtMark *mark)
{
	return wt_field_get_time(&body, &mark->time) &&
		   wt_field_get_required_name(&body, &mark->kind) &&
		   wt_field_get_string(&body, WT_HISTORY_MAX_TEXT, &mark->label);
}

/* Each takes at least a byte of the input, which bounds what is allocated. */
static bool
get_numbers(WtBytes *input, uint32 **numbers, uint32 *count)
{
	if (!wt_field_get_uint32(input, count) || *count > input->length)
		return false;
	*numbers = palloc(*count * sizeof(uint32));
	for (uint32 i = 0; i < *count; i++)
		if (!wt_field_get_uint32(input, &(*numbers)[i]))
			return false;
	return true;
}

bool
wt_history_get_incident(WtBytes body, WtIncident *incident, TimestampTz previous)
{
	*incident = (WtIncident){0};
	if (body.length > WT_HISTORY_MAX_INCIDENTS_SIZE ||
		!wt_field_get_uint32(&body, &incident->kind) ||
		!wt_field_get_time_near(&body, previous, &incident->time) ||
		!wt_field_get_uint32(&body, &incident->relation) ||
		!get_numbers(&body, &incident->whos, &incident->nwhos) ||
		!get_numbers(&body, &incident->queries, &incident->nqueries) ||
		!get_numbers(&body, &incident->keys, &incident->nkeys))
		return false;
	incident->body = body.data;
	incident->body_bytes = body.length;
	return true;
}
