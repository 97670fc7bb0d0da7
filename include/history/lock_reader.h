/*
 * lock_reader.h
 *	  Finding lock trees and episodes in history.  The results are in the current memory context.
 */
#ifndef WT_HISTORY_LOCK_READER_H
#define WT_HISTORY_LOCK_READER_H

#include "nodes/pg_list.h"

#include "format/lock_format.h"
#include "history/range.h"

/* How far from a time the records about it can be. */
#define WT_LOCK_MARGIN_US (WT_LOCK_REPEAT_US + 5 * USECS_PER_SEC)

/* What was stored about a moment. */
typedef struct WtLockMoment
{
	bool is_recorded;
	TimestampTz omitted_since; /* the waits had changed by then, and are not stored; or 0 */

	/*
	 * The WtLockGraph that was the latest at that moment, if any.  Then later ones, cut down to
	 * the waits that were going on but not yet long.
	 */
	List *graphs;
} WtLockMoment;

/* The range must be open, and reach WT_LOCK_MARGIN_US to either side. */
extern WtLockMoment wt_lock_read_moment(const WtRange *range, TimestampTz at);

/* The WtLockEpisodes that overlap the range, by their start. */
extern List *wt_lock_read_episodes(const WtRange *range, const WtNames **names);

/* Give the queries of a present survey their texts.  This opens the range, which has no end. */
extern void wt_lock_read_texts(WtRange *range, WtNames *names);

#endif /* WT_HISTORY_LOCK_READER_H */
