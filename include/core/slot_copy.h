/*
 * slot_copy.h
 *	  A reader's copy of a slot.  None of this locks, or waits for the owner.
 */
#ifndef WT_CORE_SLOT_COPY_H
#define WT_CORE_SLOT_COPY_H

#include "core/slot.h"

typedef struct WtEntryCopy
{
	WtKey key;
	WtFigures figures; /* of one wait at least */
} WtEntryCopy;

typedef struct WtSlotCopy
{
	uint64 running_ns;
	int64 queryid; /* of the statement that the process is working for now, or 0 */

	/* The wait in progress; waiting_key is zero if there is none. */
	WtKey waiting_key;
	WtKey waiting_booked_key; /* the same, or Other if the slot has no room for it */
	uint64 waiting_ns;
	bool may_have_left; /* it is paused, and the process seems to have moved on */

	int nentries;
	WtEntryCopy entries[WT_SLOT_ENTRIES];
} WtSlotCopy;

/* From which reset the figures count. */
typedef enum WtSince
{
	WT_SINCE_CLUSTER_RESET,
	WT_SINCE_ANY_RESET, /* of the longest wait, only the length is then known */
} WtSince;

/*
 * Bracket the calls below, and start again unless wt_slot_end_reading() returns
 * true.  The caller must also find out afterwards whether the slot has changed
 * hands, or its statements were handed over: then the copy is nonsense.
 */
extern uint32 wt_slot_begin_reading(void);
extern bool wt_slot_end_reading(uint32 began);

extern void wt_slot_copy(int procnumber, WtSince since, WtSlotCopy *copy);

/* A statement and event can come more than once. */
extern void wt_slot_visit_statements(int procnumber, WtStatementVisitor visit, void *arg);

/*
 * Single parts, whatever resets are outstanding.  The first returns whether the open wait is
 * paused, and the process seems to have moved on.  The last is one try, and returns false if
 * the entry changed meanwhile.
 */
extern bool wt_slot_copy_current(int procnumber, WtSharedCurrent *copy);
extern WtSums wt_slot_copy_cell(const volatile WtSharedSlot *slot,
								const volatile WtSharedCell *cell);
extern bool wt_slot_copy_entry(const WtSharedSlot *slot, const WtSharedEntry *entry,
							   WtSince longest_since, WtFigures *figures);

/* Pairs with the functions in book.c that add an entry, a cell or a statement. */
static inline uint32
wt_slot_count_used(const volatile uint32 *count)
{
	uint32 used = *count;

	pg_read_barrier();
	return used;
}

#endif /* WT_CORE_SLOT_COPY_H */
