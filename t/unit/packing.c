/*
 * packing.c
 *	  Seeded random rows and counts come back from their bits, and are refused if cut short.
 */
#include "../../src/format/packing.c" /* NOLINT(bugprone-suspicious-include) */

#include "unit_test.h"

#define SEED 20270102
#define ROUNDS 2000
#define MAX_ROWS 20
#define MAX_BYTES ((size_t) MAX_ROWS * 64)

/* Each length is as likely, and so are the least and the greatest number of that length. */
static uint64
random_number(int max_bits)
{
	int bits = (int) random_between(0, max_bits);
	uint64 greatest = bits < 64 ? low_bits(PG_UINT64_MAX, bits) : PG_UINT64_MAX;
	uint64 choices[] = {greatest, greatest - greatest / 2, random_between(0, greatest)};

	return choices[below(lengthof(choices))];
}

/* Returns false if the name cannot grow. */
static bool
raise_name(uint32 *name)
{
	uint64 raised = *name + random_number(32) + 1;

	if (*name == PG_UINT32_MAX)
		return false;
	*name = Min(raised, PG_UINT32_MAX);
	return true;
}

static size_t
draw_rows(WtHistoryRow *rows, bool in_us)
{
	WtHistoryRow row = {random_number(32), random_number(32), random_number(32)};
	size_t wanted = random_between(1, MAX_ROWS);
	size_t count = 0;
	bool is_new = true;

	while (count < wanted && is_new)
	{
		uint64 changed = below(3);

		row.calls = random_number(64);
		row.total_ns = in_us ? random_number(54) * WT_NS_PER_US : random_number(64);
		rows[count++] = row;
		is_new = raise_name(changed == 0 ? &row.who : changed == 1 ? &row.query : &row.key);
		row.query = changed == 0 ? random_number(32) : row.query;
		row.key = changed <= 1 ? random_number(32) : row.key;
	}
	return count;
}

static bool
same_row(const WtHistoryRow *a, const WtHistoryRow *b)
{
	return a->who == b->who && a->query == b->query && a->key == b->key && a->calls == b->calls &&
		   a->total_ns == b->total_ns;
}

static bool
read_before(char *fence, WtBytes bytes, WtHistoryRow *rows, size_t count)
{
	bytes.data = memcpy(fence - bytes.length, bytes.data, bytes.length);
	return wt_packed_rows_get(bytes, rows, count);
}

static bool
counts_come_back(StringInfo bits)
{
	uint64 counts[MAX_ROWS];
	uint64 copies[MAX_ROWS];

	for (size_t i = 0; i < MAX_ROWS; i++)
		counts[i] = random_number(64);
	resetStringInfo(bits);
	wt_packed_counts_put(bits, counts, MAX_ROWS);
	return wt_packed_counts_get(wt_bytes_of(bits), copies, MAX_ROWS) &&
		   memcmp(counts, copies, sizeof(counts)) == 0;
}

int
main(void)
{
	char *fence = make_fence(MAX_BYTES);
	bool all_come_back = true;
	bool all_cuts_refused = true;
	bool all_counts_come_back = true;
	StringInfoData bits;

	pg_prng_seed(&generator, SEED);
	initStringInfo(&bits);
	for (int round = 0; round < ROUNDS; round++)
	{
		WtHistoryRow rows[MAX_ROWS];
		WtHistoryRow copies[MAX_ROWS] = {0};
		size_t count = draw_rows(rows, round % 2 == 0);

		resetStringInfo(&bits);
		wt_packed_rows_put(&bits, rows, count);
		all_come_back &= read_before(fence, wt_bytes_of(&bits), copies, count);
		for (size_t i = 0; i < count; i++)
			all_come_back &= same_row(&rows[i], &copies[i]);
		all_cuts_refused &=
			!read_before(fence, (WtBytes){bits.data, below(bits.len)}, copies, count);
		all_counts_come_back &= counts_come_back(&bits);
	}
	pfree(bits.data);
	ok(all_come_back, "rows come back the same");
	ok(all_cuts_refused, "rows that are cut short are refused");
	ok(all_counts_come_back, "counts come back the same");
	return done_testing();
}
