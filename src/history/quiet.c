/*
 * quiet.c
 *	  Writes the seconds, but holds back those in which next to nothing happened.
 *
 * Background processes stir every second, even on an idle server.  Such intervals are
 * added up, and stored as one.  Meanwhile their sum is written over a small file each
 * second, so that readers see it and a crash does not lose it.
 *
 * An interval is quiet if it has no mark or incident, no new connection, no row of a foreground
 * process or a statement, and less than a twentieth of a session in all.
 */
#include "postgres.h"

#include <unistd.h>

#include "access/xlog.h"
#include "utils/memutils.h"

#include "base/rows.h"
#include "history/quiet.h"
#include "history/rollup.h"
#include "history/tier_writer.h"
#include "history/walk.h"

/* The rows of a quiet interval add up to less than a twentieth of a session. */
#define QUIET_DIVISOR 20

/* What is held back is stored at each multiple of this, or sooner if it grows large. */
#define HOLD_US (15 * USECS_PER_MINUTE)
#define MAX_HELD_BYTES 16384

static MemoryContext held_context = NULL;
static WtBatch held_batch;
static WtStoredInterval held_latest; /* only its numbers and times */
static bool held_file_exists = false;

/*
 * Histograms are of a whole minute.  If a part of that has been stored, they must not
 * be added to those of the quiet minutes after it.
 */
static bool minute_is_begun = false;

bool
wt_interval_is_quiet(const WtHistoryInterval *interval)
{
	uint64 total_ns = 0;

	if (interval->nmarks > 0 || interval->nincidents > 0 || interval->system.connections > 0)
		return false;
	for (size_t i = 0; i < interval->nrows; i++)
	{
		const WtHistoryRow *row = &interval->rows[i];

		if (row->query != WT_NO_QUERY ||
			wt_backend_type_is_foreground(wt_names_who(interval->names, row->who)->backend_type))
			return false;
		total_ns += row->total_ns;
	}
	return total_ns <= interval->system.recorded_ns / QUIET_DIVISOR;
}

static void
write_second(const WtStoredInterval *stored)
{
	minute_is_begun = !stored->interval.has_histograms;
	if (wt_tier_write(WT_TIER_SECONDS, stored))
		wt_rollup_notice(stored->interval.end_time);
}

/* Readers take the file first and the seconds after, so they miss nothing that it had. */
static void
forget_held(void)
{
	if (held_file_exists)
		unlink(wt_catalog_held_path());
	held_file_exists = false;
	held_batch = (WtBatch){.limits = wt_tiers[WT_TIER_HELD].limits};
	MemoryContextReset(held_context);
}

void
wt_quiet_release(void)
{
	if (wt_batch_is_empty(&held_batch))
		return;
	for (size_t i = 0; i < lengthof(held_batch.sums); i++)
		if (held_batch.sums[i] != NULL)
			write_second(wt_sum_result(held_batch.sums[i]));
	forget_held();
}

void
wt_quiet_open(WtCatalog *catalog, uint64 position)
{
	WtWalk walk = {
		.catalog = catalog,
		.request = {NULL, DT_NOBEGIN, DT_NOEND, 0, WT_SCAN_WHOLE},
		.finest = WT_TIER_HELD,
		.coarsest = WT_TIER_HELD,
		.position = position,
		.end = PG_UINT64_MAX,
	};
	WtStoredInterval stored;

	if (held_context == NULL)
		held_context = AllocSetContextCreate(TopMemoryContext, "wait_timing quiet intervals",
											 ALLOCSET_DEFAULT_SIZES);
	while (wt_walk_next(&walk, &stored))
		write_second(&stored);
	held_file_exists = true;
	forget_held();
}

static void
hold(const WtStoredInterval *stored)
{
	MemoryContext caller = MemoryContextSwitchTo(held_context);

	if (held_batch.names == NULL)
		held_batch.names = wt_names_create();
	wt_batch_add(&held_batch, stored);
	held_latest = *stored;
	MemoryContextSwitchTo(caller);
}

static bool
write_held_file(void)
{
	const WtStoredInterval *stored[lengthof(held_batch.sums)];
	char header[WT_FILE_HEADER_BYTES];
	StringInfoData blocks;
	StringInfoData content;
	int count = 0;

	for (size_t i = 0; i < lengthof(held_batch.sums); i++)
		if (held_batch.sums[i] != NULL)
			stored[count++] = wt_sum_result(held_batch.sums[i]);
	initStringInfo(&blocks);
	wt_tier_encode_alone(&blocks, stored, count);
	if (blocks.len > MAX_HELD_BYTES)
		return false;

	wt_history_write_file_header(header, GetSystemIdentifier());
	initStringInfo(&content);
	appendBinaryStringInfo(&content, header, sizeof(header));
	wt_history_put_block(&content, &(WtHistoryHead){.kind = WT_HISTORY_BUNDLE},
						 wt_bytes_of(&blocks));
	held_file_exists = true;
	return wt_store_overwrite(wt_tier_stores[WT_TIER_SECONDS], wt_catalog_held_path(),
							  wt_bytes_of(&content));
}

static bool
may_hold_longer(const WtHistoryInterval *latest)
{
	/* While the store fails, each interval is another try. */
	return !(latest->has_histograms && minute_is_begun) &&
		   wt_time_round_down(latest->start_time, HOLD_US) ==
			   wt_time_round_down(latest->end_time, HOLD_US) &&
		   wt_store_error(wt_tier_stores[WT_TIER_SECONDS]) == NULL;
}

void
wt_quiet_append(const WtStoredInterval *stored, bool at_once)
{
	if (!stored->span.quiet || !wt_interval_follows(&held_latest, stored))
		wt_quiet_release();
	if (!stored->span.quiet)
	{
		write_second(stored);
		return;
	}
	hold(stored);
	if (at_once || !may_hold_longer(&stored->interval) || !write_held_file())
		wt_quiet_release();
}
