/*
 * trace_format.h
 *	  The trace file format, which docs/formats.md specifies.
 *
 * The encoder and decoder use no server state and allocate nothing, so a test
 * program can run them alone.  The decoder trusts nothing that it reads.
 */
#ifndef WT_FORMAT_TRACE_FORMAT_H
#define WT_FORMAT_TRACE_FORMAT_H

#include "base/event.h"

#define WT_FORMAT_VERSION 1
#define WT_FILE_MAGIC "PGWTRACE"
#define WT_FILE_HEADER_BYTES 28
#define WT_BLOCK_MAGIC "\xF7WTB"
#define WT_BLOCK_HEADER_BYTES 36

/* What one block may hold. */
#define WT_BLOCK_MAX_PAYLOAD ((size_t) 256 * 1024)
#define WT_BLOCK_MAX_STRINGS 8192
#define WT_BLOCK_MAX_EVENTS 1024
#define WT_RECORD_MAX_EXTRAS 4096

/* Any number of records can refer to a string, each for a few bytes. */
#define WT_STRING_MAX_BYTES 4096

#define WT_VARINT_MAX_BYTES 10

/* The values are part of the format. */
typedef enum WtRecordKind
{
	WT_RECORD_STATEMENT_START = 8,
	WT_RECORD_STATEMENT_END,
	WT_RECORD_EXECUTOR_START,
	WT_RECORD_EXECUTOR_END,
	WT_RECORD_PROCESS_START,
	WT_RECORD_PROCESS_END,
	WT_RECORD_LOST,
	WT_RECORD_WAIT = 16,
} WtRecordKind;

/* The items of a payload that are not records. */
typedef enum WtItemCode
{
	WT_ITEM_STRING = 1,
	WT_ITEM_EVENT,
	WT_ITEM_PROCESS,
	WT_ITEM_STATEMENT,
	WT_ITEM_NEXT_STATEMENT,
} WtItemCode;

typedef struct WtBytes
{
	const char *data;
	size_t length;
} WtBytes;

/* An entry of a block's dictionary: any bytes, and not terminated. */
typedef struct WtTraceString
{
	WtBytes bytes;

	/* NULL from the decoder.  A reader may keep here what it has made of the bytes. */
	void *memo;	   /* as a text */
	void *details; /* as a relation */
} WtTraceString;

typedef struct WtTraceEvent
{
	WtTraceString *type;
	WtTraceString *name;
	WtState state;
} WtTraceEvent;

/* Times in this file are nanoseconds since 1970, UTC. */
typedef struct WtTraceProcess
{
	int pid;
	int leader_pid;	 /* or 0 */
	int64 forked_ns; /* tells apart processes that had one pid */
	WtTraceString *backend_type;
} WtTraceProcess;

typedef struct WtTraceStatement
{
	uint64 number;		 /* or 0 */
	int64 queryid;		 /* or 0 */
	WtTraceString *text; /* or NULL */
	int encoding;		 /* of the text */
} WtTraceStatement;

/* All that it points to lasts until the next record is decoded. */
typedef struct WtTraceRecord
{
	WtRecordKind kind;
	uint64 seq;
	int64 start_ns;
	int64 duration_ns; /* start_ns + duration_ns does not overflow */
	const WtTraceProcess *process;
	const WtTraceStatement *statement; /* never NULL; all zero outside a statement */
	const WtTraceEvent *event;		   /* NULL unless this is a wait */
	WtBytes extras;					   /* for wt_extras_next() */
} WtTraceRecord;

typedef struct WtBlockHeader
{
	uint32 payload_bytes;
	uint32 records;
	int64 first_ns; /* the earliest start of a record */
	int64 last_ns;	/* the latest end */
	uint32 payload_crc;
} WtBlockHeader;

/* What times are written relative to.  The encoder and decoder keep it in step. */
typedef struct WtTimeBase
{
	uint64 end_ns;		/* of the last record */
	uint64 began_ns[3]; /* the last start marker of a statement, an executor and a process */
} WtTimeBase;

/* For wt_encoder_extra_numbers(): so few that their length is one byte. */
#define WT_EXTRA_MAX_NUMBERS (0x7F / WT_VARINT_MAX_BYTES)

typedef struct WtEncoder
{
	WtBlockHeader header; /* of the block so far */
	WtTimeBase base;
	uint64 statement_number;
	int64 last_queryid; /* that was looked up */
	uint32 last_queryid_reference;
	uint32 nevents;
	uint32 nstrings;
	uint32 extras_bytes;
	struct
	{
		uint32 offset;
		uint32 length;
	} strings[WT_BLOCK_MAX_STRINGS];
	uint16 string_table[2 * WT_BLOCK_MAX_STRINGS]; /* references, by hash */
	char extras[WT_RECORD_MAX_EXTRAS];			   /* of the next record */
	char block[WT_BLOCK_HEADER_BYTES + WT_BLOCK_MAX_PAYLOAD];
} WtEncoder;

typedef struct WtDecoder
{
	WtBytes input;
	bool malformed;
	WtTimeBase base;
	uint64 next_seq;
	WtTraceProcess process;
	WtTraceStatement statement;
	uint32 nevents;
	uint32 nstrings;
	WtTraceEvent events[WT_BLOCK_MAX_EVENTS];
	WtTraceString strings[WT_BLOCK_MAX_STRINGS];
} WtDecoder;

typedef enum WtFileHeaderStatus
{
	WT_FILE_HEADER_VALID,
	WT_FILE_HEADER_DAMAGED, /* the blocks may still be good */
	WT_FILE_HEADER_NEWER,
	WT_FILE_HEADER_FOREIGN,
} WtFileHeaderStatus;

/* format.c */
extern void wt_file_header_write(char *out, uint32 server_version, uint64 system_identifier);
extern WtFileHeaderStatus wt_file_header_read(WtBytes start_of_file, uint32 *version);
extern void wt_block_header_write(char *out, const WtBlockHeader *header);
extern bool wt_block_header_read(const char *in, WtBlockHeader *header);
extern uint32 wt_format_crc(const char *data, size_t length);

/*
 * trace_encoder.c
 *
 * Name a process before its records, and a statement before those that belong
 * to it.  Finish the block once it is full; until then it has room for one
 * more record with its process, statement and event.
 */
extern void wt_encoder_reset(WtEncoder *encoder);
extern bool wt_encoder_is_full(const WtEncoder *encoder);
extern void wt_encoder_process(WtEncoder *encoder, const WtTraceProcess *process, uint64 next_seq);
extern void wt_encoder_statement(WtEncoder *encoder, const WtTraceStatement *statement);
extern uint32 wt_encoder_event(WtEncoder *encoder, WtEventName name, WtState state);
extern void wt_encoder_wait(WtEncoder *encoder, uint32 event, int64 start_ns, int64 duration_ns);
extern void wt_encoder_marker(WtEncoder *encoder, WtRecordKind kind, int64 start_ns,
							  int64 duration_ns);
extern WtBytes wt_encoder_finish(WtEncoder *encoder);

/* For copying a block, which must stay one even if it is full: test the room before each item. */
extern bool wt_encoder_has_room(const WtEncoder *encoder, size_t bytes);
extern void wt_encoder_copy_event(WtEncoder *encoder, const WtTraceEvent *event);

/*
 * The reference of these bytes, cut to WT_STRING_MAX_BYTES, in the block's
 * dictionary; 0, which is no string, if it is full.
 */
extern uint32 wt_encoder_string(WtEncoder *encoder, const void *data, size_t length);

/* The same for a query id; 0 has the reference 0. */
extern uint32 wt_encoder_queryid(WtEncoder *encoder, int64 queryid);

/* Attach an extra to the next record.  They return false if that has too many already. */
extern bool wt_encoder_extra(WtEncoder *encoder, uint32 tag, const void *data, size_t length);
extern bool wt_encoder_extra_numbers(WtEncoder *encoder, uint32 tag, const uint64 *numbers,
									 int count);

/*
 * trace_decoder.c
 *
 * wt_decoder_next() returns false at the end of the payload, or having set
 * "malformed".  The payload must outlast the decoding.
 */
extern void wt_decoder_begin(WtDecoder *decoder, WtBytes payload);
extern bool wt_decoder_next(WtDecoder *decoder, WtTraceRecord *record);
extern WtTraceString *wt_decoder_string(WtDecoder *decoder, uint64 reference); /* or NULL */
extern bool wt_extras_next(WtBytes *extras, uint64 *tag, WtBytes *value);

static inline bool
wt_record_is_start(WtRecordKind kind)
{
	return kind < WT_RECORD_LOST && kind % 2 == 0;
}

static inline bool
wt_record_is_end(WtRecordKind kind)
{
	return kind < WT_RECORD_LOST && kind % 2 == 1;
}

/* Whether a record belongs to the current statement, if there is one. */
static inline bool
wt_record_takes_statement(const WtTraceRecord *record)
{
	return record->kind == WT_RECORD_WAIT ? record->event->state == WT_STATE_ACTIVE :
											record->kind <= WT_RECORD_EXECUTOR_END;
}

/* The time of the last start marker of the pair that this marker is one of. */
static inline uint64 *
wt_time_base_began(WtTimeBase *base, WtRecordKind marker)
{
	return &base->began_ns[(marker - WT_RECORD_STATEMENT_START) / 2];
}

/* Returns the end of what it wrote. */
static inline char *
wt_varint_put(char *out, uint64 value)
{
	for (; value >= 0x80; value >>= 7)
		*out++ = (char) (value | 0x80);
	*out++ = (char) value;
	return out;
}

/* Consume a number; false if the input ends first. */
static inline bool
wt_varint_get(WtBytes *input, uint64 *value)
{
	WtBytes rest = *input; /* a copy stays in registers */
	uint64 number = 0;
	bool is_whole = false;

	for (int shift = 0; shift < 64 && rest.length > 0 && !is_whole; shift += 7)
	{
		uint8 byte = (uint8) *rest.data++;

		rest.length--;
		number |= (uint64) (byte & 0x7F) << shift;
		is_whole = byte < 0x80;
	}
	*input = rest;
	*value = number;
	return is_whole;
}

/* Make a difference of either sign, modulo 2^64, a small number; and back. */
static inline uint64
wt_zigzag(uint64 difference)
{
	return (difference << 1) ^ (0 - (difference >> 63));
}

static inline uint64
wt_unzigzag(uint64 number)
{
	return (number >> 1) ^ (0 - (number & 1));
}

#endif /* WT_FORMAT_TRACE_FORMAT_H */
