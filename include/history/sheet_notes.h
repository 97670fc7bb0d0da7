/*
 * sheet_notes.h
 *	  What a source tells history about the files that its calls are for.
 *
 * sheet.c explains sheets, lanes and lines.  All but wt_sheet_publish_names() is part of the
 * timed path (core/wait.h).
 */
#ifndef WT_HISTORY_SHEET_NOTES_H
#define WT_HISTORY_SHEET_NOTES_H

#include "utils/wait_event.h"

#include "core/owner.h"

#define WT_LANES 16
#define WT_SHORTCUTS 512

/* One relation's share of one event's waits. */
typedef struct WtSharedLine
{
	/* Its share is "count", except while it is its lane's line: then it is the lane's less this. */
	WtCount mark;
	WtCount count;

	struct WtSharedLane *lane;
	uint64 id;			 /* see wt_relation_id() */
	uint32 left_version; /* the slot's, when the lane last turned away from it */
} WtSharedLine;

typedef struct WtSharedLane
{
	WtSharedLine *line; /* NULL until it first turns */
	uint32 turns;
} WtSharedLane;

typedef struct WtShortcut
{
	uint64 call; /* from wt_sheet_call(), or zero */
	WtSharedLine *line;
} WtShortcut;

/* All that the owner needs to turn a lane, so that no load has to wait for another. */
typedef struct WtOwnLane
{
	WtSharedLane *shared;
	WtSharedLine *line;	 /* the same as there */
	const WtCount *sums; /* of the event's entry */
	int fd_plus_one;	 /* of the file whose shortcut it last turned by, or zero */
} WtOwnLane;

/* Process-local, and written only by sheet.c and the functions below. */
extern WT_HIDDEN WtOwnLane wt_own_lanes[WT_LANES]; /* first those of data files, by event */
extern WT_HIDDEN WtShortcut wt_shortcuts[WT_SHORTCUTS];

/* Before a call on a file, in any thread or process, and whatever the gate says. */
extern void wt_sheet_note_call(int fd, uint32 event);
extern void wt_sheet_note_close(int fd);

/* Whether the next commit is to call the function, which reads the catalogs.  True at first. */
extern WT_HIDDEN bool wt_sheet_wants_commit;
extern void wt_sheet_publish_names(void);

static inline bool
wt_event_is_on_data_file(uint32 event)
{
	return event >= WAIT_EVENT_DATA_FILE_EXTEND && event <= WAIT_EVENT_DATA_FILE_WRITE;
}

static inline uint64
wt_sheet_call(int fd, uint32 event)
{
	return (uint64) event << 32 | (uint32) fd;
}

static inline WtShortcut *
wt_shortcut_place(int fd, uint32 event)
{
	return &wt_shortcuts[((uint32) fd + event * (WT_SHORTCUTS / 8 + 1)) % WT_SHORTCUTS];
}

static inline WtCount
wt_count_less(WtCount count, WtCount less)
{
	return (WtCount){count.calls - less.calls, count.total_ns - less.total_ns};
}

/* Give the lane's next waits to this line.  The barriers pair with copy_lane() in sheet_copy.c. */
static pg_attribute_always_inline void
wt_lane_turn_to(WtOwnLane *lane, WtSharedLine *line)
{
	WtSharedLane *shared = lane->shared;
	WtSharedLine *left = lane->line;
	WtCount sums = *lane->sums;

	left->count = wt_count_less(sums, left->mark);
	left->left_version = wt_owner.current->version;
	line->mark = wt_count_less(sums, line->count);
	pg_write_barrier();
	lane->line = shared->line = line;
	pg_write_barrier();
	shared->turns++;
	pg_write_barrier();
}

/*
 * The same as wt_sheet_note_call(), for a usual wait that is about to begin.  If this returns
 * false, nothing has changed, and that function must be called.
 */
static pg_attribute_always_inline bool
wt_sheet_note_usual_call(int fd, uint32 event)
{
	const WtShortcut *shortcut;
	WtOwnLane *lane;

	if (!wt_event_is_on_data_file(event))
		return true;
	lane = &wt_own_lanes[event - WAIT_EVENT_DATA_FILE_EXTEND];
	if (unlikely(lane->fd_plus_one == fd + 1))
		return true;
	shortcut = wt_shortcut_place(fd, event);
	if (unlikely(shortcut->call != wt_sheet_call(fd, event)))
		return false;
	wt_lane_turn_to(lane, shortcut->line);
	lane->fd_plus_one = fd + 1;
	return true;
}

#endif /* WT_HISTORY_SHEET_NOTES_H */
