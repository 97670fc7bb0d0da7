/*
 * scan.c
 *	  Reading a range of history from its files.
 */
#include "postgres.h"

#include <sys/stat.h>

#include "miscadmin.h"
#include "utils/memutils.h"

#include "history/scan.h"
#include "history/walk.h"

/* Histograms are taken each minute, so this much more finds whole periods of them. */
#define HISTOGRAM_MARGIN_US (2 * USECS_PER_MINUTE)

/* The recorder makes no longer quiet interval.  One in a hostile file is not divided. */
#define MAX_DIVIDED_US (2 * USECS_PER_HOUR)

/* More than the span of all valid times, and small enough to round them by. */
#define MAX_STEP_US (INT64CONST(1) << 52)

struct WtScan
{
	WtScanRequest request;
	WtWalk walk;
	bool has_warned;

	MemoryContext block_context; /* of "stored" */
	WtStoredInterval stored;
	bool is_unused; /* "stored", or some of it, is yet to be returned */

	MemoryContext result_context;
	WtHistoryInterval piece; /* the latest of a quiet interval */
};

static TimestampTz
time_round_up(TimestampTz time, int64 unit_us)
{
	return wt_time_round_down(time + unit_us - 1, unit_us);
}

WtScan *
wt_scan_begin(const WtScanRequest *request)
{
	WtScan *scan = palloc0(sizeof(WtScan));
	WtScanRequest *range = &scan->walk.request;

	/* With these, the arithmetic on times cannot overflow. */
	scan->request = *request;
	scan->request.since = Max(MIN_TIMESTAMP - 1, Min(request->since, END_TIMESTAMP));
	scan->request.until = Max(MIN_TIMESTAMP - 1, Min(request->until, END_TIMESTAMP));
	scan->request.step_us = Min(request->step_us, MAX_STEP_US);

	scan->walk = (WtWalk){
		.catalog = wt_catalog_create(request->directory, WARNING),
		.request = scan->request,
		.finest = WT_TIER_HELD,
		.coarsest = WT_TIER_HOURS,
		.end = PG_UINT64_MAX,
	};
	if (request->parts & WT_SCAN_HISTOGRAMS)
	{
		scan->walk.inner = &scan->request;
		range->since = wt_time_round_down(range->since - HISTOGRAM_MARGIN_US, USECS_PER_MINUTE);
		range->until = time_round_up(range->until + HISTOGRAM_MARGIN_US, USECS_PER_MINUTE);
	}
	scan->block_context =
		AllocSetContextCreate(CurrentMemoryContext, "wait_timing block", ALLOCSET_DEFAULT_SIZES);
	scan->result_context =
		AllocSetContextCreate(CurrentMemoryContext, "wait_timing interval", ALLOCSET_DEFAULT_SIZES);
	return scan;
}

WtNames *
wt_scan_names(const WtScan *scan)
{
	return scan->walk.catalog->reading.gathered.names;
}

/* Have an unused interval in scan->stored; false at the end. */
static bool
fetch_stored(WtScan *scan)
{
	MemoryContext caller;

	if (scan->is_unused)
		return true;
	MemoryContextReset(scan->block_context);
	caller = MemoryContextSwitchTo(scan->block_context);
	scan->is_unused = wt_walk_next(&scan->walk, &scan->stored);
	MemoryContextSwitchTo(caller);
	scan->piece.end_time = DT_NOBEGIN;

	if (scan->walk.catalog->reading.gathered.overflowed && !scan->has_warned)
	{
		scan->has_warned = true;
		ereport(WARNING, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("the range has too many different sessions or statements to name them all"),
				errdetail("Some rows lose their client, application or statement.  "
						  "Events and sums stay exact."),
				errhint("Read a shorter range."));
	}
	return scan->is_unused;
}

/* The part of a figure that falls to the piece.  The parts of all pieces add up to the whole. */
static uint64
share_of(const WtScan *scan, uint64 figure)
{
	TimestampTz start = scan->stored.interval.start_time;
	uint64 length = scan->stored.interval.end_time - start;

	return (uint64) ((uint128) figure * (scan->piece.end_time - start) / length -
					 (uint128) figure * (scan->piece.start_time - start) / length);
}

static void
fill_piece(WtScan *scan)
{
	const WtHistoryInterval *whole = &scan->stored.interval;
	WtHistoryInterval *piece = &scan->piece;
	WtSystemArray system = {whole->system};

	for (int i = 0; i < WT_SYSTEM_FIGURES; i++)
		if (system.figures[i] != WT_NOT_MEASURED)
			system.figures[i] = share_of(scan, system.figures[i]);
	piece->system = system.named;
	piece->names = whole->names;
	piece->rows = palloc(whole->nrows * sizeof(WtHistoryRow));
	piece->nrows = 0;
	for (size_t i = 0; i < whole->nrows; i++)
	{
		WtHistoryRow row = whole->rows[i];

		row.calls = share_of(scan, row.calls);
		row.total_ns = share_of(scan, row.total_ns);
		if (row.calls > 0 || row.total_ns > 0)
			piece->rows[piece->nrows++] = row;
	}
}

/*
 * A quiet interval can be minutes long, and would stretch a range of a few busy seconds
 * next to it.  So it is divided, at whole seconds, and the little that it holds is spread evenly.
 */
static const WtHistoryInterval *
next_piece(WtScan *scan)
{
	const WtHistoryInterval *whole = &scan->stored.interval;
	const WtScanRequest *request = &scan->request;
	TimestampTz first = Max(whole->start_time, wt_time_round_down(request->since, USECS_PER_SEC));
	TimestampTz last = Min(whole->end_time, time_round_up(request->until, USECS_PER_SEC));
	TimestampTz start = Max(first, scan->piece.end_time);
	TimestampTz end = last;

	if (request->step_us > 0)
	{
		end = wt_time_round_down(start, request->step_us) + request->step_us;
		end = Min(last, time_round_up(end, USECS_PER_SEC));
	}
	scan->piece.start_time = start;
	scan->piece.end_time = end;
	scan->is_unused = end < last;
	fill_piece(scan);
	return &scan->piece;
}

static const WtHistoryInterval *
next_interval(WtScan *scan)
{
	const WtHistoryInterval *interval = &scan->stored.interval;
	int64 length_us;

	if (!fetch_stored(scan))
		return NULL;
	length_us = interval->end_time - interval->start_time;
	if (scan->stored.span.quiet && interval->nmarks == 0 && interval->nincidents == 0 &&
		length_us > USECS_PER_SEC && length_us <= MAX_DIVIDED_US &&
		scan->request.since < scan->request.until)
		return next_piece(scan);
	scan->is_unused = false;
	return interval;
}

static bool
ends_period(const WtHistoryInterval *interval)
{
	return interval->has_histograms || interval->nmarks > 0;
}

/* The sum of the intervals up to the next that has histograms, or up to a gap. */
static const WtHistoryInterval *
next_period(WtScan *scan)
{
	const WtStoredInterval *stored = &scan->stored;
	WtSum *sum;
	WtStoredInterval before;

	if (!fetch_stored(scan))
		return NULL;
	if (ends_period(&stored->interval))
	{
		scan->is_unused = false;
		return &stored->interval;
	}

	sum = wt_sum_create(wt_scan_names(scan), wt_tiers[WT_TIER_HOURS].limits);
	do
	{
		wt_sum_add(sum, stored);
		before = *stored;
		scan->is_unused = false;
	} while (!ends_period(&before.interval) && fetch_stored(scan) &&
			 wt_interval_follows(&before, stored));
	return &wt_sum_result(sum)->interval;
}

const WtHistoryInterval *
wt_scan_next(WtScan *scan)
{
	MemoryContext caller = MemoryContextSwitchTo(scan->result_context);
	const WtHistoryInterval *interval;

	do
	{
		CHECK_FOR_INTERRUPTS();
		MemoryContextReset(scan->result_context);
		interval =
			scan->request.parts & WT_SCAN_HISTOGRAMS ? next_period(scan) : next_interval(scan);
	} while (interval != NULL &&
			 !wt_range_overlaps(&scan->request, interval->start_time, interval->end_time));

	if (interval == NULL)
		wt_catalog_close(scan->walk.catalog);
	MemoryContextSwitchTo(caller);
	return interval;
}

static uint64
bytes_of_files(const List *files)
{
	uint64 bytes = 0;
	ListCell *cell;

	foreach(cell, files)
	{
		struct stat status;

		CHECK_FOR_INTERRUPTS();
		if (stat(((WtHistoryFile *) lfirst(cell))->path, &status) == 0)
			bytes += status.st_size;
	}
	return bytes;
}

WtHistoryExtent
wt_scan_extent(const char *directory)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "wait_timing extent", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);

	/* If the server's own directory cannot be read, wt_archive_error() is the one to say so. */
	WtCatalog *catalog = wt_catalog_create(directory, directory != NULL ? WARNING : DEBUG1);
	WtHistoryExtent extent = {DT_NOBEGIN, DT_NOBEGIN, DT_NOBEGIN, 0};
	WtSpan all = {.first = PG_UINT64_MAX, .end = 0};

	for (WtTier tier = 0; tier < WT_TIERS; tier++)
	{
		const WtHistoryBlock *block = wt_catalog_advance(catalog, tier, 0).block;

		extent.bytes += bytes_of_files(catalog->files[tier]);
		if (block == NULL)
			continue;
		if (block->head.span.first < all.first)
		{
			all.first = block->head.span.first;
			extent.first_time = block->head.start_time;
		}
		if (tier <= WT_TIER_SECONDS)
			extent.first_fine_time = block->head.start_time;

		block = wt_catalog_last(catalog, tier).block;
		if (block != NULL && block->head.span.end > all.end)
		{
			all.end = block->head.span.end;
			extent.last_time = block->head.end_time;
		}
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
	return extent;
}
