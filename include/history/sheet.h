/*
 * sheet.h
 *	  Waits by relation, from the processes that make them to history.
 *
 * In every process:
 *	sheet.c				shares a process's waits out among relations
 *	sheet_copy.c		its part of a tally
 *	file_owners.c		which relation a file belongs to
 *
 * In the worker:
 *	relation_draft.c	adds up a minute's shares, and names their relations
 */
#ifndef WT_HISTORY_SHEET_H
#define WT_HISTORY_SHEET_H

#include "history/file_owners.h"
#include "history/sheet_notes.h"

/* Line i is lane i's for waits without a relation.  The others are for any lane. */
#define WT_SHEET_LINES 256

/* It belongs to the owner of the slot with the same number, once that has set has_sheet. */
typedef struct WtSharedSheet
{
	/* The one field that the worker writes: the slot's version as its last tally began. */
	uint32 recorded_version;

	bool is_crowded; /* a relation has found no line since the owner was last poked */
	uint64 used[WT_SHEET_LINES / 64];
	WtSharedLane lanes[WT_LANES];
	WtSharedLine lines[WT_SHEET_LINES];
} WtSharedSheet;

/*
 * The number is a relation's OID for a lock, and its file's for I/O.  The file number 0 stands
 * for all temporary relations.  The id 0 is for what is not known.
 */
static inline uint64
wt_relation_id(Oid dbid, Oid number)
{
	return (uint64) dbid << 32 | number;
}

static inline bool
wt_line_is_used(const volatile WtSharedSheet *sheet, uint32 index)
{
	return (sheet->used[index / 64] >> index % 64 & 1) != 0;
}

/* Whether the worker has all of a line's share.  Only for the owner. */
static inline bool
wt_line_is_recorded(const volatile WtSharedSheet *sheet, const WtSharedLine *line)
{
	return line->lane->line != line && (int32) (sheet->recorded_version - line->left_version) > 0;
}

/* sheet.c; all but the first are safe in the timed path */

extern WtSharedSheet *wt_sheets;
extern const uint32 wt_lane_events[WT_LANES];

extern void wt_sheet_init(void);
extern int wt_lane_of(WtKey key); /* or -1 */

/* For the history's listener. */
extern void wt_sheet_lock_wait_begins(const WtWait *wait);
extern void wt_sheet_aio_wait_begins(const WtWait *wait);
extern void wt_sheet_take_requests(void);
extern void wt_sheet_entries_clear(uint64 reset_ns);

#endif /* WT_HISTORY_SHEET_H */
