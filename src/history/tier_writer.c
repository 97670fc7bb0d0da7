/*
 * tier_writer.c
 *	  Turns an interval into blocks of a tier's open file.
 *
 * A file defines each name once, in a block before the first interval that uses it.
 * That block is repeated after the interval, so that losing one does not cost the rest
 * of the file.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "history/expiry.h"
#include "history/tier_writer.h"

/*
 * A reader goes through a file's headers from its start, so files are small.  But each
 * repeats the names, so one with many grows until its intervals outweigh them.
 */
#define USUAL_FILE_BYTES ((size_t) 1024 * 1024)
#define LARGEST_FILE_BYTES ((size_t) 32 * 1024 * 1024)
#define FILE_BYTES_PER_NAME_BYTE 32

/* Removal goes by whole files, so each is a small part of the size limit and the retention. */
#define FILES_IN_LIMIT 16

/* These keep a file within what the format allows, even with one more interval. */
#define NAMES_BYTES_TO_END_FILE ((size_t) 4 * 1024 * 1024)
#define NAMES_BYTES_TO_OMIT_TEXTS ((size_t) 10 * 1024 * 1024)
#define QUERIES_TO_END_FILE (WT_HISTORY_MAX_NAMES / 4)
#define INTERVALS_TO_END_FILE (WT_HISTORY_MAX_BLOCKS / 4)

/* The worker keeps a file's whos in memory, and with request ids each is used only once. */
#define WHOS_TO_END_FILE 16384
#define RELATIONS_TO_END_FILE 16384

/* What a file has so far. */
typedef struct FileContents
{
	WtNames *names; /* numbered as in the file; a text is "" once it has been written */
	uint32 names_blocks;
	size_t names_bytes;
	uint32 intervals;
	size_t bytes;
	TimestampTz start_time;
	bool packs_rows;
} FileContents;

typedef struct TierWriter
{
	MemoryContext context;
	FileContents file; /* its names are NULL if the next interval must begin a file */
} TierWriter;

/* One interval on its way into a file. */
typedef struct Encoding
{
	FileContents *file;
	const WtNames *names;
	StringInfoData definitions; /* of the names that are new to the file */

	/* The file's number for each of the interval's, or WT_NO_NAME. */
	uint32 *whos;
	uint32 *queries;
	uint32 *keys;
	uint32 *relations;
} Encoding;

static TierWriter tier_writers[WT_TIERS];

static uint32 *
no_numbers(uint32 count)
{
	StaticAssertStmt(WT_NO_NAME == 0xFFFFFFFF, "all its bytes are the same");
	return memset(palloc(count * sizeof(uint32)), 0xFF, count * sizeof(uint32));
}

static uint32
who_in_file(Encoding *encoding, uint32 number)
{
	if (encoding->whos[number] == WT_NO_NAME)
	{
		const WtWho *who = wt_names_who(encoding->names, number);
		uint32 unused = wt_names_count_whos(encoding->file->names);

		encoding->whos[number] = wt_names_add_who(encoding->file->names, who);
		if (encoding->whos[number] == unused)
			wt_history_put_who(&encoding->definitions, who);
	}
	return encoding->whos[number];
}

static uint32
key_in_file(Encoding *encoding, uint32 number)
{
	if (encoding->keys[number] == WT_NO_NAME)
	{
		const WtNamedKey *key = wt_names_key(encoding->names, number);
		uint32 unused = wt_names_count_keys(encoding->file->names);

		encoding->keys[number] = wt_names_add_key(encoding->file->names, key);
		if (encoding->keys[number] == unused)
			wt_history_put_key(&encoding->definitions, key);
	}
	return encoding->keys[number];
}

static uint32
relation_in_file(Encoding *encoding, uint32 number)
{
	if (encoding->relations[number] == WT_NO_NAME)
	{
		const WtRelation *relation = wt_names_relation(encoding->names, number);
		uint32 unused = wt_names_count_relations(encoding->file->names);

		encoding->relations[number] = wt_names_add_relation(encoding->file->names, relation);
		if (encoding->relations[number] == unused)
			wt_history_put_relation(&encoding->definitions, relation);
	}
	return encoding->relations[number];
}

static uint32
query_in_file(Encoding *encoding, uint32 number)
{
	FileContents *file = encoding->file;
	WtQuery query;
	uint32 known;

	if (encoding->queries[number] != WT_NO_NAME)
		return encoding->queries[number];
	query = *wt_names_query(encoding->names, number);
	if (file->names_bytes + encoding->definitions.len > NAMES_BYTES_TO_OMIT_TEXTS)
		query.text = NULL;

	known = wt_names_find_query(file->names, &query);
	if (known == WT_NO_NAME)
		wt_history_put_query(&encoding->definitions, &query);
	else if (query.text != NULL && wt_names_query(file->names, known)->text == NULL)
		wt_history_put_late_text(&encoding->definitions, known, &query);
	else
		return encoding->queries[number] = known;

	query.text = query.text != NULL ? "" : NULL;
	return encoding->queries[number] = wt_names_add_query(file->names, &query);
}

static void
encode_incident(Encoding *encoding, const WtHistoryInterval *interval, size_t place,
				StringInfo payload)
{
	WtIncident copy = wt_incident_copy(&interval->incidents[place]);

	for (uint32 i = 0; i < copy.nwhos; i++)
		copy.whos[i] = who_in_file(encoding, copy.whos[i]);
	for (uint32 i = 0; i < copy.nqueries; i++)
		copy.queries[i] = query_in_file(encoding, copy.queries[i]);
	for (uint32 i = 0; i < copy.nkeys; i++)
		copy.keys[i] = key_in_file(encoding, copy.keys[i]);
	copy.relation = relation_in_file(encoding, copy.relation);
	wt_history_put_incident(payload, &copy, wt_incident_time_before(interval, place));
}

static void
encode_rows(Encoding *encoding, WtHistoryRecordKind kind, const WtHistoryRow *from, size_t nrows,
			StringInfo payload)
{
	WtHistoryRow *rows = palloc(nrows * sizeof(WtHistoryRow));

	for (size_t i = 0; i < nrows; i++)
	{
		rows[i] = from[i];
		rows[i].who = who_in_file(encoding, rows[i].who);
		rows[i].query = kind != WT_HISTORY_RELATION_ROWS ?
							query_in_file(encoding, rows[i].query) :
							relation_in_file(encoding, rows[i].query);
		rows[i].key = key_in_file(encoding, rows[i].key);
	}
	if (nrows > 0)
		wt_history_put_rows(payload, kind, rows, nrows);
}

static void
encode_payload(Encoding *encoding, const WtHistoryInterval *interval, StringInfo payload)
{
	wt_history_put_system(payload, &interval->system);
	encode_rows(encoding, encoding->file->packs_rows ? WT_HISTORY_PACKED_ROWS : WT_HISTORY_ROWS,
				interval->rows, interval->nrows, payload);
	if (interval->has_histograms)
	{
		wt_history_put_since(payload, interval->histograms_since);
		for (size_t i = 0; i < Min(interval->nhistograms, WT_HISTORY_MAX_HISTOGRAMS); i++)
		{
			WtHistoryHistogram histogram = interval->histograms[i];

			histogram.who = who_in_file(encoding, histogram.who);
			histogram.key = key_in_file(encoding, histogram.key);
			wt_history_put_histogram(payload, &histogram);
		}
		encode_rows(encoding, WT_HISTORY_RELATION_ROWS, interval->relation_rows,
					interval->nrelation_rows, payload);
	}
	for (size_t i = 0; i < Min(interval->nmarks, WT_HISTORY_MAX_MARKS); i++)
		wt_history_put_mark(payload, &interval->marks[i]);
	for (size_t i = 0; i < interval->nincidents; i++)
		encode_incident(encoding, interval, i, payload);
}

/* Append the blocks that add an interval to a file, and count them as being in it. */
static void
encode_blocks(FileContents *file, const WtStoredInterval *stored, StringInfo out)
{
	const WtHistoryInterval *interval = &stored->interval;
	Encoding encoding = {
		.file = file,
		.names = interval->names,
		.whos = no_numbers(wt_names_count_whos(interval->names)),
		.queries = no_numbers(wt_names_count_queries(interval->names)),
		.keys = no_numbers(wt_names_count_keys(interval->names)),
		.relations = no_numbers(wt_names_count_relations(interval->names)),
	};
	WtHistoryHead names_head = {.kind = WT_HISTORY_NAMES};
	WtHistoryHead head = {
		.kind = WT_HISTORY_INTERVAL,
		.span = stored->span,
		.start_time = interval->start_time,
		.end_time = interval->end_time,
	};
	StringInfoData payload;
	int length_before = out->len;
	bool has_new_names;

	initStringInfo(&encoding.definitions);
	initStringInfo(&payload);
	encode_payload(&encoding, interval, &payload);
	has_new_names = encoding.definitions.len > 0;
	head.names_block = names_head.names_block = file->names_blocks += has_new_names;

	if (has_new_names)
		wt_history_put_block(out, &names_head, wt_bytes_of(&encoding.definitions));
	wt_history_put_block(out, &head, wt_bytes_of(&payload));
	if (has_new_names)
		wt_history_put_block(out, &names_head, wt_bytes_of(&encoding.definitions));

	file->names_bytes += encoding.definitions.len;
	file->intervals++;
	file->bytes += out->len - length_before;
}

void
wt_tier_encode_alone(StringInfo out, const WtStoredInterval **stored, int count)
{
	FileContents file = {.names = wt_names_create()};

	for (int i = 0; i < count; i++)
		encode_blocks(&file, stored[i], out);
}

static bool
takes_more(WtTier tier, TimestampTz time)
{
	const FileContents *file = &tier_writers[tier].file;
	size_t max_bytes = Max(USUAL_FILE_BYTES, FILE_BYTES_PER_NAME_BYTE * file->names_bytes);
	int64 max_us = Max(wt_tier_retention_us(tier) / FILES_IN_LIMIT, USECS_PER_MINUTE);

	max_bytes = Min(max_bytes, LARGEST_FILE_BYTES);
	max_bytes = Min(max_bytes, (size_t) wt_history_settings.max_size_kb * 1024 / FILES_IN_LIMIT);
	return file->names != NULL && file->bytes < max_bytes && time - file->start_time < max_us &&
		   file->start_time - time < max_us && file->intervals < INTERVALS_TO_END_FILE &&
		   file->names_bytes < NAMES_BYTES_TO_END_FILE &&
		   wt_names_count_whos(file->names) < WHOS_TO_END_FILE &&
		   wt_names_count_relations(file->names) < RELATIONS_TO_END_FILE &&
		   wt_names_count_queries(file->names) < QUERIES_TO_END_FILE;
}

static void
start_afresh(WtTier tier, TimestampTz start_time)
{
	TierWriter *writer = &tier_writers[tier];
	MemoryContext caller;

	if (writer->context == NULL)
		writer->context = AllocSetContextCreate(TopMemoryContext, "wait_timing file names",
												ALLOCSET_DEFAULT_SIZES);
	MemoryContextReset(writer->context);
	caller = MemoryContextSwitchTo(writer->context);
	writer->file = (FileContents){.names = wt_names_create(),
								  .start_time = start_time,
								  .packs_rows = tier == WT_TIER_SECONDS};
	MemoryContextSwitchTo(caller);
}

static WtBytes
prepare_blocks(WtTier tier, const WtStoredInterval *stored)
{
	StringInfoData blocks;

	initStringInfo(&blocks);
	encode_blocks(&tier_writers[tier].file, stored, &blocks);
	wt_expiry_make_room(WT_FILE_HEADER_BYTES + blocks.len);
	return wt_bytes_of(&blocks);
}

bool
wt_tier_write(WtTier tier, const WtStoredInterval *stored)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "wait_timing blocks", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	WtStore *store = wt_tier_stores[tier];
	WtAppendResult result = WT_APPEND_FILE_ENDED;

	if (takes_more(tier, stored->interval.start_time))
		result = wt_store_append_next(store, prepare_blocks(tier, stored));
	if (result == WT_APPEND_FILE_ENDED)
	{
		wt_store_end_file(store);
		start_afresh(tier, stored->interval.start_time);
		result = wt_store_append_first(store, stored->span.first, prepare_blocks(tier, stored)) ?
					 WT_APPEND_DONE :
					 WT_APPEND_FAILED;
	}

	/* After a failure, the file lacks names that we took it to have. */
	if (result != WT_APPEND_DONE)
		tier_writers[tier].file.names = NULL;
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
	return result == WT_APPEND_DONE;
}
