/*
 * stream.c
 *	  The records of a trace, one at a time.
 *
 * A stream holds one block: of a file or, after the last file, one made from
 * the copies of the gaps and the rings.
 */
#include "postgres.h"

#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/hsearch.h"
#include "utils/memutils.h"

#include "base/valid_text.h"
#include "store/store.h"
#include "trace/drain.h"
#include "trace/ring_copy.h"
#include "trace/stream.h"

/* How far the files go for a process whose ring or gap was copied. */
typedef struct Overlap
{
	struct
	{
		int64 pid;
		int64 forked_ns;
	} process;
	uint64 last_seq;
} Overlap;

struct WtTraceStream
{
	MemoryContext context;
	MemoryContext block_context; /* reset for each block */
	WtTraceFilter filter;

	int nfiles;
	WtTraceFile *files;
	int next_file;
	WtTraceFile *file; /* the open one, or NULL */

	WtGaps gaps;
	int gap;
	List *rings;
	int ring;
	WtRingCursor cursor; /* in that ring; its text is NULL before it is begun */
	WtDrain *drain;
	HTAB *overlaps;		/* of Overlap, one for each such process; or NULL */
	Overlap *overlap;	/* the one that was looked up last */
	Overlap no_overlap; /* stands in for a process that has none */

	WtTraceRecord record;
	WtDecoder decoder;
	char payload[WT_BLOCK_MAX_PAYLOAD];
};

/* What a WtTraceString's memo points to: one for each encoding that the bytes were taken to be in.
 */
typedef struct ConvertedString
{
	struct ConvertedString *next;
	int encoding;
	text *converted;
} ConvertedString;

static WtTraceStream *
create_stream(WtTraceFilter filter)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "wait_timing trace", ALLOCSET_DEFAULT_SIZES);
	WtTraceStream *stream = MemoryContextAlloc(context, sizeof(WtTraceStream));

	memset(stream, 0, offsetof(WtTraceStream, decoder));
	stream->context = context;
	stream->block_context =
		AllocSetContextCreate(context, "wait_timing trace block", ALLOCSET_DEFAULT_SIZES);
	stream->filter = filter;
	wt_decoder_begin(&stream->decoder, (WtBytes){0});
	return stream;
}

static void
expect_overlap(WtTraceStream *stream, const WtRingOwner *owner)
{
	Overlap key = {{owner->pid, owner->forked_ns}};

	*(Overlap *) hash_search(stream->overlaps, &key, HASH_ENTER, NULL) = key;
}

static void
expect_overlaps(WtTraceStream *stream)
{
	Overlap key;
	HASHCTL control = {
		.keysize = sizeof(key.process), .entrysize = sizeof(Overlap), .hcxt = stream->context};
	ListCell *cell;

	stream->overlaps =
		hash_create("wait_timing overlaps", 128, &control, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	foreach(cell, stream->rings)
		expect_overlap(stream, &((const WtRingCopy *) lfirst(cell))->owner);
	for (int i = 0; i < stream->gaps.count; i++)
		expect_overlap(stream, &stream->gaps.gaps[i].owner);
}

/* Whether a record of a copy has come from a file already. */
static inline bool
is_repeated(WtTraceStream *stream, const WtTraceRecord *record)
{
	Overlap key = {{record->process->pid, record->process->forked_ns}};

	if (stream->overlaps == NULL)
		return false;
	if (stream->overlap == NULL ||
		memcmp(&stream->overlap->process, &key.process, sizeof(key.process)) != 0)
	{
		stream->no_overlap = key;
		stream->overlap = hash_search(stream->overlaps, &key, HASH_FIND, NULL);
		if (stream->overlap == NULL)
			stream->overlap = &stream->no_overlap;
	}
	if (stream->file == NULL)
		return record->seq <= stream->overlap->last_seq;
	stream->overlap->last_seq = record->seq;
	return false;
}

WtTraceStream *
wt_stream_open(WtTraceFilter filter)
{
	WtTraceStream *stream = create_stream(filter);
	MemoryContext caller = MemoryContextSwitchTo(stream->context);
	WtTraceCopy trace = wt_trace_copy(filter.by_pid ? &filter.pid : NULL);

	stream->nfiles = list_length(trace.files);
	stream->files = palloc(stream->nfiles * sizeof(WtTraceFile));
	for (int i = 0; i < stream->nfiles; i++)
	{
		const WtStoredFile *stored = list_nth(trace.files, i);

		stream->files[i] = (WtTraceFile){.path = stored->path, .bytes = stored->bytes};
	}
	stream->rings = trace.rings;
	stream->gaps = trace.gaps;
	if (stream->rings != NIL || stream->gaps.count > 0)
	{
		stream->drain = palloc(sizeof(WtDrain));
		expect_overlaps(stream);
	}
	MemoryContextSwitchTo(caller);
	return stream;
}

WtTraceStream *
wt_stream_open_file(WtTraceFile file)
{
	WtTraceStream *stream = create_stream((WtTraceFilter){.since = DT_NOBEGIN, .until = DT_NOEND});

	stream->nfiles = 1;
	stream->files = MemoryContextAlloc(stream->context, sizeof(file));
	stream->files[0] = file;
	return stream;
}

static void
close_file(WtTraceStream *stream)
{
	if (stream->file != NULL)
		wt_file_close(stream->file);
	stream->file = NULL;
}

void
wt_stream_close(WtTraceStream *stream)
{
	close_file(stream);
	MemoryContextDelete(stream->context);
}

void
wt_stream_rewind(WtTraceStream *stream, TimestampTz since, TimestampTz until)
{
	close_file(stream);
	for (int i = 0; i < stream->nfiles; i++)
		stream->files[i].quiet = stream->files[i].damaged;
	stream->next_file = 0;
	stream->gap = stream->ring = 0;
	stream->cursor.text = NULL;
	stream->filter.since = since;
	stream->filter.until = until;
	wt_decoder_begin(&stream->decoder, (WtBytes){0});
}

static inline bool
overlaps(const WtTraceFilter *filter, int64 first_ns, int64 last_ns)
{
	return wt_wall_to_timestamp(last_ns) >= filter->since &&
		   wt_wall_to_timestamp(first_ns) <= filter->until;
}

static bool
load_from_files(WtTraceStream *stream)
{
	for (;;)
	{
		WtTraceFile *file = stream->file;

		if (file == NULL && stream->next_file == stream->nfiles)
			return false;

		if (file == NULL)
		{
			file = &stream->files[stream->next_file++];
			stream->file = wt_file_open(file) ? file : NULL;
		}
		else if (!wt_file_next_block(file))
			close_file(stream);
		else if (overlaps(&stream->filter, file->block.first_ns, file->block.last_ns) &&
				 wt_file_read_payload(file, stream->payload))
		{
			wt_decoder_begin(&stream->decoder,
							 (WtBytes){stream->payload, file->block.payload_bytes});
			return true;
		}
	}
}

static bool
load_from_copies(WtTraceStream *stream)
{
	WtEncoder *encoder;

	if (stream->gap == stream->gaps.count && stream->ring == list_length(stream->rings))
		return false;

	wt_drain_reset(stream->drain);
	encoder = &stream->drain->encoder;
	while (stream->gap < stream->gaps.count && !wt_encoder_is_full(encoder))
		wt_gap_encode(encoder, &stream->gaps.gaps[stream->gap++]);
	for (; stream->ring < list_length(stream->rings) && !wt_encoder_is_full(encoder);
		 stream->ring++)
	{
		const WtRingCopy *copy = list_nth(stream->rings, stream->ring);

		if (stream->cursor.text == NULL)
			stream->cursor = copy->start;
		if (!wt_drain_ring(stream->drain, &copy->view, &stream->cursor, false))
			break;
		stream->cursor.text = NULL;
	}

	wt_decoder_begin(&stream->decoder, (WtBytes){encoder->block + WT_BLOCK_HEADER_BYTES,
												 encoder->header.payload_bytes});
	return true;
}

static bool
load_block(WtTraceStream *stream)
{
	MemoryContext caller;
	bool loaded;

	if (stream->decoder.malformed && stream->file == NULL)
		elog(ERROR, "wait_timing could not decode the records of a trace ring");
	if (stream->decoder.malformed)
		wt_file_report_damage(stream->file,
							  "The block is malformed; the rest of its records are skipped.");

	CHECK_FOR_INTERRUPTS();
	MemoryContextReset(stream->block_context);
	caller = MemoryContextSwitchTo(stream->block_context);
	wt_decoder_begin(&stream->decoder, (WtBytes){0});
	loaded = load_from_files(stream) || load_from_copies(stream);
	MemoryContextSwitchTo(caller);
	return loaded;
}

const WtTraceRecord *
wt_stream_next(WtTraceStream *stream)
{
	const WtTraceFilter *filter = &stream->filter;
	WtTraceRecord *record = &stream->record;

	CHECK_FOR_INTERRUPTS();
	do
	{
		while (wt_decoder_next(&stream->decoder, record))
			if ((!filter->by_pid || record->process->pid == filter->pid) &&
				!is_repeated(stream, record) &&
				overlaps(filter, record->start_ns, record->start_ns + record->duration_ns))
				return record;
	} while (load_block(stream));
	return NULL;
}

WtTraceString *
wt_stream_string(WtTraceStream *stream, uint64 reference)
{
	return wt_decoder_string(&stream->decoder, reference);
}

MemoryContext
wt_stream_block_context(const WtTraceStream *stream)
{
	return stream->block_context;
}

const text *
wt_stream_text(WtTraceStream *stream, WtTraceString *string, int encoding)
{
	ConvertedString *memo = string->memo;

	if (!PG_VALID_BE_ENCODING(encoding))
		encoding = PG_SQL_ASCII;
	while (memo != NULL && memo->encoding != encoding)
		memo = memo->next;
	if (unlikely(memo == NULL))
	{
		MemoryContext caller = MemoryContextSwitchTo(stream->block_context);
		char *valid = wt_valid_text(string->bytes.data, (int) string->bytes.length, encoding);

		memo = palloc(sizeof(ConvertedString));
		*memo = (ConvertedString){string->memo, encoding, cstring_to_text(valid)};
		string->memo = memo;
		pfree(valid);
		MemoryContextSwitchTo(caller);
	}
	return memo->converted;
}
