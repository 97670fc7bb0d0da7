/*
 * history_encoder.c
 *	  Writes the records of history files.
 */
#include "postgres.h"

#include "format/history_fields.h"
#include "format/packing.h"

/* With a jump before it. */
#define MAX_ROW_BYTES (2 + 2 * WT_VARINT_MAX_BYTES + 3 * 8)

static inline int
compare_row_names(const WtHistoryRow *a, const WtHistoryRow *b)
{
	uint64 first = (uint64) a->who << 32 | a->query;
	uint64 second = (uint64) b->who << 32 | b->query;

	if (first != second)
		return first < second ? -1 : 1;
	return (a->key > b->key) - (a->key < b->key);
}

#define ST_SORT sort_rows_by_names
#define ST_ELEMENT_TYPE WtHistoryRow
#define ST_COMPARE(a, b) compare_row_names(a, b)
#define ST_SCOPE static
#define ST_DEFINE
#include "lib/sort_template.h"

static void
put_text(StringInfo out, const WtQuery *query)
{
	wt_field_put_number(out, query->text != NULL ? query->encoding : 0);
	wt_field_put_string(out, query->text, WT_HISTORY_MAX_TEXT);
}

/* Returns where the body starts. */
static int
begin_record(StringInfo out, WtHistoryRecordKind kind)
{
	wt_field_put_number(out, kind);
	return out->len;
}

/* Put the length of the body before it. */
static void
end_record(StringInfo out, int start)
{
	int length = out->len - start;
	int length_bytes;

	wt_field_put_number(out, length);
	length_bytes = out->len - start - length;
	memmove(out->data + start + length_bytes, out->data + start, length);
	wt_varint_put(out->data + start, length);
}

void
wt_history_put_who(StringInfo out, const WtWho *who)
{
	int start = begin_record(out, WT_HISTORY_WHO);

	wt_field_put_number(out, who->folded);
	wt_field_put_string(out, who->backend_type, WT_HISTORY_MAX_NAME);
	wt_field_put_string(out, who->datname, WT_HISTORY_MAX_NAME);
	wt_field_put_string(out, who->usename, WT_HISTORY_MAX_NAME);
	wt_field_put_string(out, who->application_name, WT_HISTORY_MAX_NAME);
	wt_field_put_string(out, who->client_addr, WT_HISTORY_MAX_NAME);
	end_record(out, start);
}

void
wt_history_put_query(StringInfo out, const WtQuery *query)
{
	int start = begin_record(out, WT_HISTORY_QUERY);

	wt_field_put_number(out, query->dbid);
	wt_field_put_number(out, (uint64) query->queryid);
	wt_field_put_number(out, query->text_hash);
	put_text(out, query);
	end_record(out, start);
}

void
wt_history_put_key(StringInfo out, const WtNamedKey *key)
{
	int start = begin_record(out, WT_HISTORY_KEY);

	wt_field_put_number(out, key->state);
	wt_field_put_number(out, key->is_running);
	wt_field_put_string(out, key->name.type, WT_HISTORY_MAX_NAME);
	wt_field_put_string(out, key->name.name, WT_HISTORY_MAX_NAME);
	end_record(out, start);
}

void
wt_history_put_late_text(StringInfo out, uint32 number, const WtQuery *query)
{
	int start = begin_record(out, WT_HISTORY_LATE_TEXT);

	wt_field_put_number(out, number);
	put_text(out, query);
	end_record(out, start);
}

void
wt_history_put_relation(StringInfo out, const WtRelation *relation)
{
	int start = begin_record(out, WT_HISTORY_RELATION);

	wt_field_put_number(out, relation->dbid);
	wt_field_put_number(out, relation->relid);
	wt_field_put_number(out, relation->relfilenode);
	wt_field_put_string(out, relation->name, WT_HISTORY_MAX_NAME);
	end_record(out, start);
}

void
wt_history_put_system(StringInfo out, const WtSystemFigures *system)
{
	int start = begin_record(out, WT_HISTORY_SYSTEM);
	WtSystemArray array = {*system};

	/* Adding one turns WT_NOT_MEASURED into zero. */
	for (int i = 0; i < WT_SYSTEM_FIGURES; i++)
		wt_field_put_number(out, array.figures[i] + (i >= WT_FIRST_OPTIONAL_FIGURE));
	end_record(out, start);
}

/* Add up neighbours that have the same names.  Returns how many rows are left. */
static size_t
join_equal_rows(WtHistoryRow *rows, size_t nrows)
{
	size_t kept = 0;

	for (size_t i = 0; i < nrows; i++)
	{
		if (kept > 0 && compare_row_names(&rows[kept - 1], &rows[i]) == 0)
		{
			rows[kept - 1].calls += rows[i].calls;
			rows[kept - 1].total_ns += rows[i].total_ns;
		}
		else
			rows[kept++] = rows[i];
	}
	return kept;
}

static int
bytes_in(uint64 number)
{
	return (wt_bits_in(number) + BITS_PER_BYTE - 1) / BITS_PER_BYTE;
}

/* There must be room for eight. */
static char *
put_bytes(char *out, uint64 number, int count)
{
	memcpy(out, &number, sizeof(number));
	return out + count;
}

static char *
put_row(char *out, const WtHistoryRow *row, const WtHistoryRow *before, int key_bits)
{
	uint64 name = (uint64) (row->query - before->query) << key_bits | row->key;
	uint8 lengths;

	if (row->who != before->who || bytes_in(name) > WT_ROW_MAX_NAME_BYTES)
	{
		*out++ = (char) WT_ROW_JUMP;
		out = wt_varint_put(wt_varint_put(out, row->who), row->query);
		name = row->key;
	}
	lengths = WT_ROW_LENGTHS(bytes_in(name), wt_bits_in(bytes_in(row->calls | 1) - 1),
							 bytes_in(row->total_ns | 1));
	*out++ = (char) lengths;
	out = put_bytes(out, name, WT_ROW_NAME_BYTES(lengths));
	out = put_bytes(out, row->calls, WT_ROW_CALLS_BYTES(lengths));
	return put_bytes(out, row->total_ns, WT_ROW_TIME_BYTES(lengths));
}

static void
put_plain_rows(StringInfo out, const WtHistoryRow *rows, size_t nrows)
{
	static const WtHistoryRow origin = {0};
	uint32 all_keys = 0;
	char *end;

	for (size_t i = 0; i < nrows; i++)
		all_keys |= rows[i].key;
	wt_field_put_number(out, wt_bits_in(all_keys));

	enlargeStringInfo(out, (int) nrows * MAX_ROW_BYTES);
	end = out->data + out->len;
	for (size_t i = 0; i < nrows; i++)
		end = put_row(end, &rows[i], i > 0 ? &rows[i - 1] : &origin, wt_bits_in(all_keys));
	out->len = (int) (end - out->data);
}

void
wt_history_put_rows(StringInfo out, WtHistoryRecordKind kind, WtHistoryRow *rows, size_t nrows)
{
	int start = begin_record(out, kind);

	sort_rows_by_names(rows, nrows);
	nrows = join_equal_rows(rows, nrows);
	wt_field_put_number(out, nrows);
	if (kind == WT_HISTORY_PACKED_ROWS)
		wt_packed_rows_put(out, rows, nrows);
	else
		put_plain_rows(out, rows, nrows);
	end_record(out, start);
}

void
wt_history_put_since(StringInfo out, TimestampTz since)
{
	int start = begin_record(out, WT_HISTORY_HISTOGRAMS_SINCE);

	wt_field_put_number(out, (uint64) since);
	end_record(out, start);
}

void
wt_history_put_histogram(StringInfo out, const WtHistoryHistogram *histogram)
{
	int start = begin_record(out, WT_HISTORY_HISTOGRAM);
	const uint64 *buckets = histogram->histogram.buckets;
	int first = 0;
	int end = WT_FINE_BUCKETS;

	while (end > 0 && buckets[end - 1] == 0)
		end--;
	while (first < end && buckets[first] == 0)
		first++;

	wt_field_put_number(out, histogram->who);
	wt_field_put_number(out, histogram->key);
	wt_field_put_number(out, (uint64) histogram->histogram.total_ns);
	wt_field_put_number(out, (uint64) (histogram->histogram.total_ns >> 64));
	wt_field_put_number(out, first);
	wt_field_put_number(out, end - first);
	wt_packed_counts_put(out, &buckets[first], end - first);
	end_record(out, start);
}

void
wt_history_put_mark(StringInfo out, const WtMark *mark)
{
	int start = begin_record(out, WT_HISTORY_MARK);

	wt_field_put_number(out, (uint64) mark->time);
	wt_field_put_string(out, mark->kind, WT_HISTORY_MAX_NAME);
	wt_field_put_string(out, mark->label, WT_HISTORY_MAX_TEXT);
	end_record(out, start);
}

static void
put_numbers(StringInfo out, const uint32 *numbers, uint32 count)
{
	wt_field_put_number(out, count);
	for (uint32 i = 0; i < count; i++)
		wt_field_put_number(out, numbers[i]);
}

void
wt_history_put_incident(StringInfo out, const WtIncident *incident, TimestampTz previous)
{
	int start = begin_record(out, WT_HISTORY_INCIDENT);

	wt_field_put_number(out, incident->kind);
	wt_field_put_near(out, incident->time, previous);
	wt_field_put_number(out, incident->relation);
	put_numbers(out, incident->whos, incident->nwhos);
	put_numbers(out, incident->queries, incident->nqueries);
	put_numbers(out, incident->keys, incident->nkeys);
	appendBinaryStringInfo(out, incident->body, (int) incident->body_bytes);
	end_record(out, start);
}
