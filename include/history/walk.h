/*
 * walk.h
 *	  Chooses the blocks that make up a range of history.
 */
#ifndef WT_HISTORY_WALK_H
#define WT_HISTORY_WALK_H

#include "history/catalog.h"
#include "history/scan.h"

typedef struct WtWalk
{
	/* Set these, and zero the rest. */
	WtCatalog *catalog;
	WtScanRequest request; /* but for its directory */
	WtTier finest;
	WtTier coarsest;
	uint64 position; /* the number of the next interval */
	uint64 end;		 /* of the numbers to walk */

	/* If the request has a margin around the range that a reader asked for: that range. */
	const WtScanRequest *inner;

	/* The walk is so many tiers below the coarsest, and stays in each up to this number. */
	int depth;
	uint64 ends[WT_TIERS];
	int refreshes;
} WtWalk;

/* Decode the next interval in the current memory context; false at the end. */
extern bool wt_walk_next(WtWalk *walk, WtStoredInterval *stored);

/* An interval without length belongs to the time before it, like a mark. */
static inline bool
wt_range_overlaps(const WtScanRequest *range, TimestampTz start, TimestampTz end)
{
	return end > range->since && (start < range->until || end == range->until);
}

#endif /* WT_HISTORY_WALK_H */
