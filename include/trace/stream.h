/*
 * stream.h
 *	  The records of a trace, one at a time.
 *
 * This is what the SQL functions that read traces are built on.  Each record
 * comes once, and those of one process come in order.  A stream lives in the
 * memory context it was opened in, holds no lock, and checks for interrupts.
 */
#ifndef WT_TRACE_STREAM_H
#define WT_TRACE_STREAM_H

#include "datatype/timestamp.h"

#include "store/trace_file.h"

/* A record matches if it overlaps the range, ends included. */
typedef struct WtTraceFilter
{
	bool by_pid;
	int pid;
	TimestampTz since;
	TimestampTz until;
} WtTraceFilter;

typedef struct WtTraceStream WtTraceStream;

/* This server's files and rings, as they are now. */
extern WtTraceStream *wt_stream_open(WtTraceFilter filter);
extern WtTraceStream *wt_stream_open_file(WtTraceFile file);
extern void wt_stream_close(WtTraceStream *stream);

/* NULL at the end.  The record, and all it points to, lasts until the next call. */
extern const WtTraceRecord *wt_stream_next(WtTraceStream *stream);

/* Go through the same trace again, for another range.  Damage is not reported twice. */
extern void wt_stream_rewind(WtTraceStream *stream, TimestampTz since, TimestampTz until);

/* A string that an extra of the current record refers to, or NULL. */
extern WtTraceString *wt_stream_string(WtTraceStream *stream, uint64 reference);

/* For what is made of a string: this is reset when the strings go. */
extern MemoryContext wt_stream_block_context(const WtTraceStream *stream);

/*
 * A string of the current record, which is in the given encoding, as text that
 * is valid in this database.  Pass PG_SQL_ASCII for a name.  It lasts as long as
 * the record, and asking again costs nothing.
 */
extern const text *wt_stream_text(WtTraceStream *stream, WtTraceString *string, int encoding);

#endif /* WT_TRACE_STREAM_H */
