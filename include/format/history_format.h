/*
 * history_format.h
 *	  The format of history files, which docs/formats.md specifies.
 *
 * The encoder and decoder use no server state.  The decoder trusts nothing that it reads.
 * The texts that it returns point into its input, and it allocates only the lists of an incident.
 */
#ifndef WT_FORMAT_HISTORY_FORMAT_H
#define WT_FORMAT_HISTORY_FORMAT_H

#include "lib/stringinfo.h"

#include "format/history_model.h"
#include "format/trace_format.h"

#define WT_HISTORY_VERSION 1
#define WT_HISTORY_MAX_HEAD 128 /* bytes in the header of a block */

/* What a block may hold. */
#define WT_HISTORY_MAX_PAYLOAD ((size_t) 16 * 1024 * 1024)
#define WT_HISTORY_MAX_ROWS 500000
#define WT_HISTORY_MAX_HISTOGRAMS 8192
#define WT_HISTORY_MAX_MARKS 1024
#define WT_HISTORY_MAX_INCIDENTS_SIZE (4 * WT_INCIDENTS_SIZE_AT_A_TIME)
#define WT_HISTORY_MAX_NAME 255	 /* bytes in a name, */
#define WT_HISTORY_MAX_TEXT 8192 /* and in a statement or label; longer ones are cut */

/* What a file may hold. */
#define WT_HISTORY_MAX_BLOCKS 262144
#define WT_HISTORY_MAX_NAMES 262144 /* of each kind */
#define WT_HISTORY_MAX_NAMES_BYTES WT_HISTORY_MAX_PAYLOAD

/* The values of these two are part of the format.  Readers skip those that they do not know. */
typedef enum WtHistoryBlockKind
{
	WT_HISTORY_NAMES = 1,
	WT_HISTORY_INTERVAL,
	WT_HISTORY_BUNDLE, /* other blocks, under one checksum */
} WtHistoryBlockKind;

typedef enum WtHistoryRecordKind
{
	/* In a block of names. */
	WT_HISTORY_WHO = 1,
	WT_HISTORY_QUERY,
	WT_HISTORY_KEY,
	WT_HISTORY_LATE_TEXT,
	WT_HISTORY_RELATION,

	/* In an interval. */
	WT_HISTORY_SYSTEM = 16,
	WT_HISTORY_ROWS,
	WT_HISTORY_HISTOGRAMS_SINCE,
	WT_HISTORY_HISTOGRAM,
	WT_HISTORY_MARK,
	WT_HISTORY_INCIDENT,
	WT_HISTORY_RELATION_ROWS,
	WT_HISTORY_PACKED_ROWS,
} WtHistoryRecordKind;

/*
 * The recorder's intervals are numbered, on across restarts.  A stored interval is
 * the sum of a run of them, so the numbers tell what is stored twice, and what not at all.
 */
typedef struct WtSpan
{
	uint64 first;
	uint64 end; /* after the last */
	bool quiet; /* next to nothing happened in any of them */
} WtSpan;

typedef struct WtStoredInterval
{
	WtSpan span;
	WtHistoryInterval interval;
} WtStoredInterval;

/* The header of a block. */
typedef struct WtHistoryHead
{
	uint32 kind;
	uint32 payload_bytes;
	uint32 payload_crc;

	/* Blocks of names count from 1 in each file.  An interval needs all up to this one. */
	uint32 names_block;

	/* Only of an interval. */
	WtSpan span;
	TimestampTz start_time;
	TimestampTz end_time;
} WtHistoryHead;

/* history_format.c; a file's header has WT_FILE_HEADER_BYTES */
extern void wt_history_write_file_header(char *out, uint64 system_identifier);
extern WtFileHeaderStatus wt_history_read_file_header(WtBytes start_of_file, uint32 *version);

/* Append a block.  The payload's size and checksum in the head are ignored. */
extern void wt_history_put_block(StringInfo out, const WtHistoryHead *head, WtBytes payload);

/* Returns the length of the header with which the input starts, or 0 if there is none. */
extern size_t wt_history_read_head(WtBytes input, WtHistoryHead *head);

/* history_encoder.c; each appends one record to a payload */
extern void wt_history_put_who(StringInfo out, const WtWho *who);
extern void wt_history_put_query(StringInfo out, const WtQuery *query);
extern void wt_history_put_key(StringInfo out, const WtNamedKey *key);
extern void wt_history_put_late_text(StringInfo out, uint32 number, const WtQuery *query);
extern void wt_history_put_system(StringInfo out, const WtSystemFigures *system);
extern void wt_history_put_relation(StringInfo out, const WtRelation *relation);
extern void wt_history_put_rows(StringInfo out, WtHistoryRecordKind kind, WtHistoryRow *rows,
								size_t nrows); /* sorts them */
extern void wt_history_put_since(StringInfo out, TimestampTz since);
extern void wt_history_put_histogram(StringInfo out, const WtHistoryHistogram *histogram);
extern void wt_history_put_mark(StringInfo out, const WtMark *mark);
extern void
wt_history_put_incident(StringInfo out, const WtIncident *incident,
						TimestampTz previous); /* the time of the payload's last, or 0 */

/* history_decoder.c; each returns false if its input is malformed */
extern bool wt_history_get_record(WtBytes *payload, uint64 *kind, WtBytes *body);
extern bool wt_history_get_who(WtBytes body, WtWho *who);
extern bool wt_history_get_query(WtBytes body, WtQuery *query);
extern bool wt_history_get_key(WtBytes body, WtNamedKey *key);
extern bool wt_history_get_late_text(WtBytes body, uint32 *number, WtQuery *query);
extern bool wt_history_get_relation(WtBytes body, WtRelation *relation);
extern bool wt_history_get_system(WtBytes body, WtSystemFigures *system);
extern bool wt_history_get_row_count(uint64 kind, WtBytes *body, size_t *nrows);
extern bool wt_history_get_rows(uint64 kind, WtBytes rest_of_body, WtHistoryRow *rows,
								size_t nrows);
extern bool wt_history_get_since(WtBytes body, TimestampTz *since);
extern bool wt_history_get_histogram(WtBytes body, WtHistoryHistogram *histogram);
extern bool wt_history_get_mark(WtBytes body, WtMark *mark);
extern bool wt_history_get_incident(WtBytes body, WtIncident *incident, TimestampTz previous);

/*
 * A reader decodes millions of rows, and a branch on the length of each number would take
 * most of its time.  So a row starts with a byte that gives the lengths of all three.
 */
#define WT_ROW_LENGTHS(name_bytes, calls_power, time_bytes) \
	((name_bytes) << 5 | (calls_power) << 3 | ((time_bytes) -1))
#define WT_ROW_NAME_BYTES(lengths) ((lengths) >> 5)
#define WT_ROW_CALLS_BYTES(lengths) (1 << ((lengths) >> 3 & 3))
#define WT_ROW_TIME_BYTES(lengths) (((lengths) &7) + 1)

/* In place of that byte: the next row's who and query are given in full, and then the row. */
#define WT_ROW_JUMP 0xFF
#define WT_ROW_MAX_NAME_BYTES 6

/* The system figures in the order of the format.  Those from the first optional one on are. */
#define WT_SYSTEM_FIGURES 10
#define WT_FIRST_OPTIONAL_FIGURE 6

typedef union WtSystemArray
{
	WtSystemFigures named;
	uint64 figures[WT_SYSTEM_FIGURES];
} WtSystemArray;

StaticAssertDecl(sizeof(WtSystemFigures) == WT_SYSTEM_FIGURES * sizeof(uint64) &&
					 offsetof(WtSystemFigures, capacity_ns) ==
						 WT_FIRST_OPTIONAL_FIGURE * sizeof(uint64),
				 "WtSystemFigures is part of the file format");

static inline WtBytes
wt_bytes_of(const StringInfoData *buffer)
{
	return (WtBytes){buffer->data, buffer->len};
}

#endif /* WT_FORMAT_HISTORY_FORMAT_H */
