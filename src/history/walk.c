/*
 * walk.c
 *	  Chooses the blocks that make up a range of history.
 *
 * The walk goes by the numbers of intervals, never by their times, and passes each
 * number once.  So it doubles and misses nothing, whatever the wall clock did.
 *
 * It follows the coarsest tier, and goes down to the next for the numbers that this
 * lacks: those not rolled up yet, and those of a damaged block.  It also goes down
 * for a block that is too coarse for the request.  That cannot be undone half way, so it
 * first makes sure that the finer blocks are all there, and keeps their files open.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "history/walk.h"

/* A file that is gone is not listed again, so only removals without end could use these up. */
#define MAX_REFRESHES 100

static bool
crosses_edge(const WtScanRequest *range, const WtHistoryHead *head)
{
	return wt_range_overlaps(range, head->start_time, head->end_time) &&
		   (head->start_time < range->since || head->end_time > range->until);
}

/* Whether a finer tier would serve the request better. */
static bool
is_too_coarse(const WtWalk *walk, WtTier tier, const WtHistoryHead *head)
{
	int64 step_us = walk->request.step_us;

	if (tier <= WT_TIER_SECONDS)
		return false;
	if (crosses_edge(&walk->request, head) ||
		(walk->inner != NULL && crosses_edge(walk->inner, head)))
		return true;

	/* A block leaves its minute or hour only where one of the recorder's intervals does. */
	if (step_us <= 0 || step_us % wt_tiers[tier].unit_us == 0)
		return false;
	return head->end_time - wt_time_round_down(head->start_time, step_us) > step_us;
}

static bool
is_wanted(const WtWalk *walk, const WtHistoryHead *head)
{
	return wt_range_overlaps(&walk->request, head->start_time, head->end_time);
}

/*
 * Whether this tier and the finer ones have all that the request wants of a
 * coarser block, or of a part of one.
 */
static bool
/* NOLINTNEXTLINE(misc-no-recursion): once for each tier */
is_covered(WtWalk *walk, WtTier tier, WtHistoryHead rest)
{
	while (rest.span.first < rest.span.end && is_wanted(walk, &rest))
	{
		WtHistoryHead lacking = rest;
		WtFoundBlock found;

		CHECK_FOR_INTERRUPTS();
		if (!wt_catalog_look_ahead(walk->catalog, tier, rest.span.first, &found))
			return false;
		if (found.block != NULL && found.block->head.span.first >= rest.span.first &&
			found.block->head.span.end <= rest.span.end)
		{
			const WtHistoryHead *head = &found.block->head;

			if (head->span.first > rest.span.first)
			{
				lacking.span.end = head->span.first;
				lacking.end_time = head->start_time;
			}
			else if (is_wanted(walk, head) && !wt_history_file_verify(found.file, found.block))
				lacking = *head;
			else
			{
				rest.span.first = head->span.end;
				rest.start_time = head->end_time;
				continue;
			}
		}

		if (is_wanted(walk, &lacking) &&
			(tier == walk->finest || !is_covered(walk, tier - 1, lacking)))
			return false;
		rest.span.first = lacking.span.end;
		rest.start_time = lacking.end_time;
	}
	return true;
}

/*
 * Open the files that the finer tiers have for these numbers, beyond the last that the
 * next coarser has.  Once they are rolled up they can be removed, and a walk that had
 * read some of a minute's seconds could then get the others from nowhere.
 */
static void
open_finer_files(WtWalk *walk, WtTier tier, uint64 end)
{
	uint64 position = walk->position;
	WtFoundBlock found;

	for (int finer = (int) tier - 1; finer >= (int) walk->finest; finer--)
	{
		while (position < end && wt_catalog_look_ahead(walk->catalog, finer, position, &found) &&
			   found.block != NULL && found.block->head.span.end <= end)
		{
			CHECK_FOR_INTERRUPTS();
			position = found.block->head.span.end;
		}
	}
}

static void
go_down(WtWalk *walk, uint64 end)
{
	walk->ends[++walk->depth] = end;
}

/* This tier has nothing of use from here to that number. */
static void
cross_hole(WtWalk *walk, WtTier tier, uint64 end)
{
	if (tier == walk->finest)
	{
		walk->position = end;
		return;
	}
	if (walk->depth == 0 && end == walk->end)
	{
		walk->catalog->is_out_of_date = false;
		open_finer_files(walk, tier, end);

		/* What has been removed since the listing is in a coarser file now. */
		if (walk->catalog->is_out_of_date && walk->refreshes++ < MAX_REFRESHES)
		{
			wt_catalog_refresh(walk->catalog);
			return;
		}
	}
	go_down(walk, end);
}

/* Take one step, and return whether it decoded an interval. */
static bool
step_on(WtWalk *walk, WtStoredInterval *stored)
{
	WtTier tier = walk->coarsest - walk->depth;
	uint64 end = walk->ends[walk->depth];
	WtFoundBlock found = wt_catalog_advance(walk->catalog, tier, walk->position);
	WtHistoryHead head;

	if (found.block == NULL)
	{
		cross_hole(walk, tier, end);
		return false;
	}

	head = found.block->head;
	if (head.span.first > walk->position)
		cross_hole(walk, tier, Min(head.span.first, end));
	else if (head.span.first < walk->position || head.span.end > end)
		cross_hole(walk, tier, Min(head.span.end, end));
	else if (!is_wanted(walk, &head))
		walk->position = head.span.end;
	else if (tier > walk->finest && is_too_coarse(walk, tier, &head) &&
			 is_covered(walk, tier - 1, head))
		go_down(walk, head.span.end);
	else if (!wt_history_file_read(found.file, found.block, walk->request.parts, stored))
		cross_hole(walk, tier, head.span.end);
	else
	{
		walk->position = head.span.end;
		return true;
	}
	return false;
}

bool
wt_walk_next(WtWalk *walk, WtStoredInterval *stored)
{
	walk->ends[0] = walk->end;
	while (walk->position < walk->end)
	{
		CHECK_FOR_INTERRUPTS();
		if (walk->position >= walk->ends[walk->depth])
			walk->depth--;
		else if (step_on(walk, stored))
			return true;
	}
	return false;
}
