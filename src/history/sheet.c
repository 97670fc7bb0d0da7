/*
 * sheet.c
 *	  Shares a process's waits out among relations.  All is part of the timed path.
 *
 * A process has a sheet.  That has a lane for each event that can be for a relation, and lines,
 * which each hold one relation's share of one lane.  No wait is counted here.  Instead, a lane
 * is turned to a line before a wait, and from then on all that the event's entry in the slot
 * gains is that line's.  So the lines of a lane always add up to its event, a wait in progress
 * has its relation, and a run of reads from one file costs a comparison each.
 *
 * A line's count only grows.  Once the worker has recorded it, the line can go to another
 * relation, and count on from there.  If none is free, the wait is left without a relation.
 */
#include "postgres.h"

#include "storage/shmem.h"

#include "base/compat.h"
#include "base/shared.h"
#include "history/obstacle.h"
#include "history/internal.h"
#include "history/sheet.h"
#include "trace/detail_aio.h"
#include "trace/detail_file.h"

/* How many lines a relation can choose from. */
#define CANDIDATES 24

WtSharedSheet *wt_sheets;
WT_HOT_DATA WtOwnLane wt_own_lanes[WT_LANES];
WtShortcut wt_shortcuts[WT_SHORTCUTS];

const uint32 wt_lane_events[WT_LANES] = {
	WAIT_EVENT_DATA_FILE_EXTEND,		 WAIT_EVENT_DATA_FILE_FLUSH,
	WAIT_EVENT_DATA_FILE_IMMEDIATE_SYNC, WAIT_EVENT_DATA_FILE_PREFETCH,
	WAIT_EVENT_DATA_FILE_READ,			 WAIT_EVENT_DATA_FILE_SYNC,
	WAIT_EVENT_DATA_FILE_TRUNCATE,		 WAIT_EVENT_DATA_FILE_WRITE,
	PG_WAIT_LOCK | LOCKTAG_RELATION,	 PG_WAIT_LOCK | LOCKTAG_RELATION_EXTEND,
	PG_WAIT_LOCK | LOCKTAG_PAGE,		 PG_WAIT_LOCK | LOCKTAG_TUPLE,
	PG_WAIT_LOCK | LOCKTAG_TRANSACTION,
#if WT_HAVE_AIO
	WAIT_EVENT_AIO_IO_COMPLETION,		 WAIT_EVENT_AIO_IO_URING_SUBMIT,
	WAIT_EVENT_AIO_IO_URING_EXECUTION,
#endif
};

StaticAssertDecl(WAIT_EVENT_DATA_FILE_WRITE - WAIT_EVENT_DATA_FILE_EXTEND == 7,
				 "each event of wt_event_is_on_data_file() must have a lane");

/* Most processes never fill a shortcut, and need not touch their memory. */
static WT_HOT_DATA bool has_shortcuts = false;

int
wt_lane_of(WtKey key)
{
	for (int i = 0; i < WT_LANES && wt_lane_events[i] != 0; i++)
		if (wt_lane_events[i] == key)
			return i;
	return -1;
}

static void
forget_shortcuts(void)
{
	if (!has_shortcuts)
		return;
	memset(wt_shortcuts, 0, sizeof(wt_shortcuts));
	for (int i = 0; i < WT_LANES; i++)
		wt_own_lanes[i].fd_plus_one = 0;
	has_shortcuts = false;
}

/* The barriers that publish a sheet, a lane or a line pair with those of wt_sheet_copy(). */
static WtSharedSheet *
my_sheet(void)
{
	WtSharedSession *session = &wt_sessions[MyProcNumber];
	WtSharedSheet *sheet = &wt_sheets[MyProcNumber];

	if (likely(session->has_sheet))
		return sheet;
	memset(sheet, 0, offsetof(WtSharedSheet, lines));
	sheet->recorded_version = wt_owner.current->version;
	pg_write_barrier();
	session->has_sheet = true;
	return sheet;
}

static void
start_line(WtSharedSheet *sheet, uint32 index, WtSharedLane *lane, uint64 id)
{
	sheet->lines[index] =
		(WtSharedLine){.lane = lane, .id = id, .left_version = wt_owner.current->version};
	pg_write_barrier();
	sheet->used[index / 64] |= UINT64CONST(1) << index % 64;
}

/* A lane that has never turned has given all its waits to its own line. */
static WtSharedLane *
open_lane(WtSharedSheet *sheet, int index)
{
	WtSharedLane *lane = &sheet->lanes[index];

	if (lane->line == NULL)
	{
		start_line(sheet, index, lane, 0);
		pg_write_barrier();
		lane->line = &sheet->lines[index];
	}
	return lane;
}

/* Returns NULL if there is no room. */
static WtSharedLine *
find_line(WtSharedSheet *sheet, WtSharedLane *lane, uint64 id)
{
	uint64 hash = (id * WT_LANES + (lane - sheet->lanes)) * UINT64CONST(0x9E3779B97F4A7C15);
	WtSharedLine *spare = NULL;

	for (uint32 i = 0; i < CANDIDATES; i++)
	{
		uint32 index = WT_LANES + ((hash >> 40) + i) % (WT_SHEET_LINES - WT_LANES);
		WtSharedLine *line = &sheet->lines[index];

		if (!wt_line_is_used(sheet, index))
		{
			start_line(sheet, index, lane, id);
			return line;
		}
		if (line->id == id && line->lane == lane)
			return line;
		if (spare == NULL && wt_line_is_recorded(sheet, line))
			spare = line;
	}
	if (spare == NULL)
		return NULL;

	/* Rename it only after the worker has read it, and before it grows. */
	pg_memory_barrier();
	forget_shortcuts();
	spare->lane = lane;
	spare->id = id;
	pg_write_barrier();
	return spare;
}

/* NULL before the event's first wait, and if the slot has no room for it. */
static const WtSharedEntry *
find_entry(WtKey key)
{
	const WtSharedSlot *slot = wt_owner.slot;

	for (uint32 i = 0; i < slot->nentries; i++)
		if (slot->entries[i].key == key)
			return &slot->entries[i];
	return NULL;
}

/* Returns the line, if a shortcut may lead to it. */
static WtSharedLine *
turn(uint32 event, uint64 id)
{
	static const WtCount nothing = {0};
	int index = wt_lane_of(event);
	const WtSharedEntry *entry;
	WtSharedSheet *sheet;
	WtSharedLane *lane;
	WtSharedLine *line;

	if (index < 0)
		return NULL;
	sheet = my_sheet();
	lane = open_lane(sheet, index);
	line = id != 0 ? find_line(sheet, lane, id) : NULL;
	sheet->is_crowded |= line == NULL && id != 0;
	if (line == NULL)
		line = &sheet->lines[index];

	entry = find_entry(event);
	wt_own_lanes[index] = (WtOwnLane){lane, lane->line, entry != NULL ? &entry->count : &nothing};
	wt_lane_turn_to(&wt_own_lanes[index], line);
	return entry != NULL ? line : NULL;
}

/* The number of a temporary relation's file is unique only within its session. */
static uint64
id_of_file(WtRelationFork file)
{
	if (file.temporary)
		return wt_relation_id(file.database, InvalidOid);
	wt_file_owners_want(file.database, file.relfilenode);
	return wt_relation_id(file.database, file.relfilenode);
}

void
wt_sheet_note_call(int fd, uint32 event)
{
	const WtDescriptor *descriptor;
	WtSharedLine *line;

	if (!wt_event_is_on_data_file(event) || !wt_in_main_thread() || wt_owner.slot == NULL ||
		wt_gate_has(WT_GATE_BUSY) || wt_sheet_note_usual_call(fd, event))
		return;

	descriptor = wt_descriptor_find(fd);
	line = turn(
		event, descriptor->valid && descriptor->is_relation ? id_of_file(descriptor->relation) : 0);
	if (line != NULL)
	{
		Assert(wt_lane_events[event - WAIT_EVENT_DATA_FILE_EXTEND] == event);
		*wt_shortcut_place(fd, event) = (WtShortcut){wt_sheet_call(fd, event), line};
		has_shortcuts = true;
	}
}

void
wt_sheet_note_close(int fd)
{
	for (uint32 event = WAIT_EVENT_DATA_FILE_EXTEND;
		 has_shortcuts && wt_event_is_on_data_file(event); event++)
	{
		if (wt_shortcut_place(fd, event)->call == wt_sheet_call(fd, event))
			wt_shortcut_place(fd, event)->call = 0;
		wt_own_lanes[event - WAIT_EVENT_DATA_FILE_EXTEND].fd_plus_one = 0;
	}
}

void
wt_sheet_lock_wait_begins(const WtWait *wait)
{
	const LOCKTAG *tag = wait->lock_mode != NoLock ? wt_obstacle_tag(&wait->lock_tag) : NULL;

	(void) turn(wait->key,
				tag != NULL ? wt_relation_id(tag->locktag_field1, tag->locktag_field2) : 0);
}

void
wt_sheet_aio_wait_begins(const WtWait *wait)
{
	const WtBlocksExtra *blocks = wt_aio_find_blocks(wait->key);

	(void) turn(wait->key, blocks != NULL ? id_of_file(blocks->relation) : 0);
}

/* The worker pokes a process that may find room now, or that is to have its files named. */
void
wt_sheet_take_requests(void)
{
	forget_shortcuts();
	if (wt_owner.slot != NULL && wt_sessions[MyProcNumber].has_sheet)
		wt_sheets[MyProcNumber].is_crowded = false;
}

/*
 * The entries will start again from zero, and the lines are to go on from where they are.  Until
 * an event has another wait it will have no entry, and the worker will see only its line's count.
 */
void
wt_sheet_entries_clear(uint64 reset_ns)
{
	const WtSharedSlot *slot = wt_owner.slot;

	Assert(wt_sessions[MyProcNumber].generation % 2 != 0);
	for (const WtSharedEntry *entry = slot->entries; entry < &slot->entries[slot->nentries];
		 entry++)
	{
		int index = wt_lane_of(entry->key);
		WtSharedLine *line = index >= 0 ? open_lane(my_sheet(), index)->line : NULL;

		if (line == NULL)
			continue;
		line->count = wt_count_less(wt_entry_sums(MyProcNumber, entry, reset_ns), line->mark);
		line->mark = wt_count_less((WtCount){0}, line->count);
	}
	forget_shortcuts();
}

static Size
sheets_size(void)
{
	return mul_size(wt_slot_count(), sizeof(WtSharedSheet));
}

static void
start_sheets(void *memory)
{
	wt_sheets = memory;
}

void
wt_sheet_init(void)
{
	static const WtSharedArea area = {"wait_timing sheets", sheets_size, start_sheets};

	wt_shared_add(&area);
	wt_file_owners_init();
}
