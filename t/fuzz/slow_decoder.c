/*
 * slow_decoder.c
 *	  A libFuzzer target: any bytes as the body of a slow execution's incident.
 *
 * What is accepted must be in range, and come back the same when it is written again.
 */
#include "postgres.h"

/* NOLINTNEXTLINE(bugprone-suspicious-include) */
#include "../../src/format/slow_format.c"

#include "fuzz.h"

/* Of the incident. */
#define END_TIME (10000 * USECS_PER_DAY)

static void
check_string(const char *text, WtBytes body)
{
	require(text == NULL || lies_within(text, strlen(text) + 1, body.data, body.length));
}

static bool
rewrite(WtBytes body, StringInfo copy)
{
	WtSlowRecord record;

	if (!wt_slow_format_get(body, &record, END_TIME))
		return false;
	require(record.place < WT_SLOW_PLACES && record.nwaits <= WT_SLOW_MAX_WAITS &&
			IS_VALID_TIMESTAMP(record.start_time));
	check_string(record.sqlstate, body);
	wt_slow_format_put(copy, &record, END_TIME);
	return true;
}

int
LLVMFuzzerTestOneInput(const uint8 *data, size_t size)
{
	StringInfoData first;
	StringInfoData second;

	initStringInfo(&first);
	initStringInfo(&second);
	if (rewrite((WtBytes){(const char *) data, size}, &first))
		require(rewrite(wt_bytes_of(&first), &second) && first.len == second.len &&
				memcmp(first.data, second.data, first.len) == 0);
	pfree(first.data);
	pfree(second.data);
	return 0;
}
