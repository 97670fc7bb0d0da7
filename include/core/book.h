/*
 * book.h
 *	  A process's writes to its own slot.  All is part of the timed path (wait.h),
 *	  unless it says otherwise.
 */
#ifndef WT_CORE_BOOK_H
#define WT_CORE_BOOK_H

#include "miscadmin.h"

#include "core/owner.h"

#define WT_LOOKUP_BITS 10
#define WT_LOOKUP_SIZE (1 << WT_LOOKUP_BITS)

/* The owner's private index of its slot; written only by book.c. */
typedef struct WtBook
{
	uint64 statement_tag; /* the current statement's part of a cell's tag */
	WtSharedStatement *statement;
	char *cells;

	/* The cells of the two commonest waits, or NULL; and their entries, which spares a load. */
	WtSharedCell *client_read; /* outside a transaction */
	WtSharedCell *data_read;   /* the current statement's */
	const WtSharedEntry *client_read_entry;
	const WtSharedEntry *data_read_entry;

	bool provisional; /* the statement's id can still be changed */
	bool reusable;	  /* its record will do for its next execution */
} WtBook;

extern WT_HIDDEN WtBook wt_book;

/* From a tag to a cell's offset, by open addressing.  The first cell is none. */
extern WT_HIDDEN uint16 wt_book_lookup[WT_LOOKUP_SIZE];

/*
 * Pass each figure of the slot's statements to the visitor, and forget them.
 * Needs wt_stats_lock, and so a safe point.
 */
extern void wt_book_hand_over(WtStatementVisitor visit, void *arg);

/*
 * Make all that follows count in new records of statements, the current one's too.  Not for
 * the timed path, nor for a slot that is full.
 */
extern void wt_book_renew_statements(void);

/* Whether a hand-over is worth trying, and whether it must be done before the process goes on. */
extern bool wt_book_is_filling(bool *full);

/* Take in outstanding resets.  Those of a process that is in a wait are left for its end. */
extern void wt_book_take_resets(void);

/* To be called whenever GetOuterUserId() may have changed. */
extern void wt_book_role_changed(void);

/* To follow wt_book_close() if that returns true. */
extern void wt_book_raise_floors(void);

/* Whether the current statement will do for another execution with this id. */
static pg_attribute_always_inline bool
wt_book_is_current(int64 queryid)
{
	Assert(!wt_book.reusable || wt_book.statement->userid == GetOuterUserId());
	return likely(wt_book.statement->queryid == queryid) && likely(wt_book.reusable);
}

static inline uint32
wt_book_place(uint64 tag)
{
	return (tag * UINT64CONST(0x9E3779B97F4A7C15)) >> (64 - WT_LOOKUP_BITS);
}

static inline WtSharedCell *
wt_book_cell_at(uint32 place)
{
	return (WtSharedCell *) (wt_book.cells + wt_book_lookup[place]);
}

/* Start a wait at a time that is not before the last boundary. */
static pg_attribute_always_inline void
wt_book_open(WtSharedCurrent *current, WtSharedCell *cell, const WtSharedEntry *entry,
			 uint64 start_ns)
{
	Assert(!wt_current_is_open(current) && entry == cell->entry);
	current->running_ns = start_ns - current->origin_ns;
	current->start_ns = start_ns;
	current->cell = cell;
	current->cell_before = cell->count;
	current->entry_before = entry->count;

	/* Fill in the wait before it opens; pairs with copy_current() in slot_copy.c. */
	pg_write_barrier();
	current->version++;
}

/* Call this before reading the clock for the end of the open wait; see wt_current_is_ending(). */
static pg_attribute_always_inline void
wt_book_announce_end(WtSharedCurrent *current)
{
	current->ending_version = current->version;
	pg_compiler_barrier();
}

/*
 * Add a wait to its cell and entry.  The calls go first and the bucket last, so
 * that a reader can tell an entry that has only a part of it.  The barriers pair
 * with wt_slot_copy_cell() and wt_slot_copy_entry().
 */
static pg_attribute_always_inline void
wt_book_count_call(WtSharedCell *cell, WtSharedEntry *entry)
{
	/* Open the wait before any of it is counted. */
	pg_write_barrier();
	cell->count.calls++;
	entry->count.calls++;
	pg_write_barrier();
}

static pg_attribute_always_inline void
wt_book_count_time(WtSharedCell *cell, WtSharedEntry *entry, uint64 duration_ns)
{
	cell->count.total_ns += duration_ns;
	entry->count.total_ns += duration_ns;
	pg_write_barrier();
	entry->buckets[wt_histogram_bucket(duration_ns)]++;
}

/* End the open wait, which has been counted.  Returns true once in 2^31 times. */
static pg_attribute_always_inline bool
wt_book_close(WtSharedCurrent *current, uint64 origin_ns)
{
	current->origin_ns = origin_ns;

	/* Finish before the wait closes, and close before the next; pairs with copy_current(). */
	pg_write_barrier();
	if (unlikely(++current->version == 0))
		return true;
	pg_write_barrier();
	return false;
}

#endif /* WT_CORE_BOOK_H */
