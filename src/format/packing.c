/*
 * packing.c
 *	  Rows and buckets bit by bit.  The decoder trusts nothing that it reads.
 */
#include "postgres.h"

#include "common/int.h"
#include "port/pg_bitutils.h"

#include "base/clock.h"
#include "format/history_fields.h"
#include "format/packing.h"

/* The order of each field's code: so many of its bits are expected to be in use. */
#define STEP_ORDER 0
#define NAME_ORDER 2
#define CALLS_ORDER 2
#define TIME_ORDER 3

/* The usual call takes about 2^7 microseconds. */
#define BITS_OF_A_CALL 7

/* Bits fill each byte from its lowest. */
typedef struct BitWriter
{
	StringInfo out;
	uint128 pending;
	int count;
} BitWriter;

typedef struct BitReader
{
	WtBytes input;
	uint64 position; /* in bits; past the end, all are zero */
	bool failed;
} BitReader;

/* How many bits one load gives at least. */
#define PEEKED_BITS (64 - (BITS_PER_BYTE - 1))

static inline uint64
low_bits(uint64 number, int count)
{
	Assert(count < 64);
	return number & ((UINT64CONST(1) << count) - 1);
}

/* Writing */

static void
put_bits(BitWriter *writer, uint64 number, int count)
{
	writer->pending |= (uint128) low_bits(number, count) << writer->count;
	for (writer->count += count; writer->count >= BITS_PER_BYTE; writer->count -= BITS_PER_BYTE)
	{
		appendStringInfoCharMacro(writer->out, (char) writer->pending);
		writer->pending >>= BITS_PER_BYTE;
	}
}

/* An exponential Golomb code. */
static void
put_small(BitWriter *writer, uint32 number, int order)
{
	uint64 raised = number + (UINT64CONST(1) << order);
	int zeros = pg_leftmost_one_pos64(raised >> order);

	put_bits(writer, UINT64CONST(1) << zeros, zeros + 1);
	put_bits(writer, raised, zeros + order);
}

/* Its highest bit goes without saying, once its length is known. */
static void
put_digits(BitWriter *writer, uint64 number)
{
	put_bits(writer, number, Max(wt_bits_in(number) - 1, 0));
}

static void
put_names(BitWriter *writer, const WtHistoryRow *row, const WtHistoryRow *before)
{
	bool same_who = before != NULL && row->who == before->who;
	bool same_query = same_who && row->query == before->query;

	put_bits(writer, !same_query, 1);
	if (same_query)
	{
		put_small(writer, row->key - before->key - 1, STEP_ORDER);
		return;
	}
	put_bits(writer, !same_who, 1);
	if (same_who)
		put_small(writer, row->query - before->query - 1, STEP_ORDER);
	else
	{
		put_small(writer, row->who - (before != NULL ? before->who : 0), STEP_ORDER);
		put_small(writer, row->query, NAME_ORDER);
	}
	put_small(writer, row->key, NAME_ORDER);
}

void
wt_packed_rows_put(StringInfo out, const WtHistoryRow *rows, size_t nrows)
{
	BitWriter writer = {out};
	bool in_us = true;

	for (size_t i = 0; i < nrows; i++)
		in_us &= rows[i].total_ns % WT_NS_PER_US == 0;
	put_bits(&writer, in_us, 1);

	for (const WtHistoryRow *row = rows; row < rows + nrows; row++)
	{
		uint64 time = in_us ? row->total_ns / WT_NS_PER_US : row->total_ns;
		int64 surprise = wt_bits_in(time) - wt_bits_in(row->calls) - BITS_OF_A_CALL;

		put_names(&writer, row, row > rows ? row - 1 : NULL);
		put_small(&writer, wt_bits_in(row->calls), CALLS_ORDER);
		put_digits(&writer, row->calls);
		put_small(&writer, wt_zigzag(surprise), TIME_ORDER);
		put_digits(&writer, time);
	}
	put_bits(&writer, 0, BITS_PER_BYTE - 1);
}

/* Neighbouring buckets have counts of about the same length. */
void
wt_packed_counts_put(StringInfo out, const uint64 *counts, size_t ncounts)
{
	BitWriter writer = {out};

	for (size_t i = 0; i < ncounts; i++)
	{
		int64 step = wt_bits_in(counts[i]) - (i > 0 ? wt_bits_in(counts[i - 1]) : 0);

		put_small(&writer, wt_zigzag(step), STEP_ORDER);
		put_digits(&writer, counts[i]);
	}
	put_bits(&writer, 0, BITS_PER_BYTE - 1);
}

/* Reading */

static pg_noinline uint64
load_last_bytes(WtBytes input, size_t offset)
{
	uint64 word = 0;

	if (offset < input.length)
		memcpy(&word, input.data + offset, input.length - offset);
	return word;
}

/* trace_format.c refuses to build where this would not be little-endian. */
static pg_attribute_always_inline uint64
peek_bits(const BitReader *reader)
{
	size_t offset = reader->position / BITS_PER_BYTE;
	uint64 word;

	if (likely(offset + sizeof(word) <= reader->input.length))
		memcpy(&word, reader->input.data + offset, sizeof(word));
	else
		word = load_last_bytes(reader->input, offset);
	return word >> reader->position % BITS_PER_BYTE;
}

static pg_attribute_always_inline uint64
get_bits(BitReader *reader, int count)
{
	uint64 number = low_bits(peek_bits(reader), count);

	Assert(count <= PEEKED_BITS);
	reader->position += count;
	return number;
}

/* The result is under 2^36. */
static pg_attribute_always_inline uint64
get_small(BitReader *reader, int order)
{
	uint64 start = low_bits(peek_bits(reader), 33);
	int zeros;

	if (unlikely(start == 0))
	{
		reader->failed = true;
		return 0;
	}
	zeros = pg_rightmost_one_pos64(start);
	reader->position += zeros + 1;
	return (UINT64CONST(1) << (zeros + order) | get_bits(reader, zeros + order)) -
		   (UINT64CONST(1) << order);
}

static bool
was_well_formed(const BitReader *reader)
{
	return !reader->failed && reader->position <= reader->input.length * BITS_PER_BYTE;
}

static pg_attribute_always_inline uint32
get_name(BitReader *reader, uint64 least, int order)
{
	uint64 name = least + get_small(reader, order);

	reader->failed |= name > PG_UINT32_MAX;
	return (uint32) name;
}

static pg_attribute_always_inline uint64
get_digits(BitReader *reader, uint64 length)
{
	uint64 low;

	reader->failed |= length > 64;
	if (length == 0 || length > 64)
		return 0;
	if (likely(length <= PEEKED_BITS))
		return UINT64CONST(1) << (length - 1) | get_bits(reader, (int) length - 1);
	low = get_bits(reader, 32);
	return UINT64CONST(1) << (length - 1) | get_bits(reader, (int) length - 33) << 32 | low;
}

/* The row has the names of the one before. */
static pg_attribute_always_inline void
get_names(BitReader *reader, WtHistoryRow *row)
{
	if (get_bits(reader, 1) == 0)
	{
		row->key = get_name(reader, (uint64) row->key + 1, STEP_ORDER);
		return;
	}
	if (get_bits(reader, 1) == 0)
		row->query = get_name(reader, (uint64) row->query + 1, STEP_ORDER);
	else
	{
		row->who = get_name(reader, row->who, STEP_ORDER);
		row->query = get_name(reader, 0, NAME_ORDER);
	}
	row->key = get_name(reader, 0, NAME_ORDER);
}

bool
wt_packed_rows_get(WtBytes input, WtHistoryRow *rows, size_t nrows)
{
	BitReader reader = {input};
	uint64 unit_ns = get_bits(&reader, 1) != 0 ? WT_NS_PER_US : 1;
	WtHistoryRow row = {0};

	for (size_t i = 0; i < nrows && !reader.failed; i++)
	{
		uint64 surprise;
		uint64 time;

		get_names(&reader, &row);
		row.calls = get_digits(&reader, get_small(&reader, CALLS_ORDER));
		surprise = wt_unzigzag(get_small(&reader, TIME_ORDER));
		time = get_digits(&reader, wt_bits_in(row.calls) + BITS_OF_A_CALL + surprise);
		reader.failed |= pg_mul_u64_overflow(time, unit_ns, &row.total_ns);
		rows[i] = row;
	}
	return was_well_formed(&reader);
}

bool
wt_packed_counts_get(WtBytes input, uint64 *counts, size_t ncounts)
{
	BitReader reader = {input};

	for (size_t i = 0; i < ncounts && !reader.failed; i++)
	{
		uint64 step = wt_unzigzag(get_small(&reader, STEP_ORDER));

		counts[i] = get_digits(&reader, (i > 0 ? wt_bits_in(counts[i - 1]) : 0) + step);
	}
	return was_well_formed(&reader);
}
