/*
 * wait.h
 *	  The timed path: what a source calls when a wait begins and ends.
 *
 * It runs in critical sections, with LWLocks held, in the postmaster and under
 * signal handlers.  So it never allocates, locks, waits, reports an error or
 * changes errno, and it touches shared memory only in a process with a PGPROC.
 * Taking a call stack is the one exception: see trace/stack.c.
 *
 * The usual wait is one call, of a kind that the statement has made before, and
 * nobody listens to it.  The inline functions here deal with that, and leave all
 * else to wait.c.
 */
#ifndef WT_CORE_WAIT_H
#define WT_CORE_WAIT_H

#include "access/xact.h"
#include "tcop/tcopprot.h"
#include "utils/memutils.h"

#include "base/compat.h"
#include "core/book.h"
#include "core/execution.h"

/*
 * A call that may block is about to be made under this event.  It continues the
 * open wait if that is paused and the call belongs to it, and otherwise starts a
 * new one.  Returns whether to call wt_wait_end().
 */
extern bool wt_wait_begin(uint32 event, WtAwaited awaited);

/*
 * The call returned.  Pass final = false if PostgreSQL will probably make another
 * for the same wait.  An end without a begin is ignored.
 */
extern void wt_wait_end(bool final);

/* Around a sleep of our own that counts as idle. */
extern void wt_wait_set_dozing(bool dozing);

/* The same answer as IsTransactionOrTransactionBlock(), between messages, without the call. */
static inline bool
wt_in_transaction(void)
{
	Assert((CurTransactionContext != NULL) == IsTransactionOrTransactionBlock());
	return CurTransactionContext != NULL;
}

static pg_attribute_always_inline bool
wt_wait_gate_is_open(uint32 bits)
{
	return likely(!wt_gate_has(bits)) && likely(wt_owner_is_settled()) &&
		   likely(wt_in_main_thread()) &&
		   (likely((bits & WT_GATE_BETWEEN) == 0 || wt_execution_runs_usually()) ||
			!wt_gate_has(WT_GATE_UNWATCHED));
}

/* The clock is read last, so that little of this counts as waiting. */
static pg_attribute_always_inline bool
wt_wait_open_usual(WtSharedCell *cell, const WtSharedEntry *entry)
{
	WtSharedCurrent *current = wt_owner.current;
	uint64 now_ns = wt_clock_counter_ns();

	/* The counter has stepped back. */
	if (unlikely((int64) (now_ns - current->origin_ns) < (int64) current->running_ns))
		return false;
	wt_book_open(current, cell, entry, now_ns);
	return true;
}

/*
 * The gate is open: begin a wait if it is a usual one.  If not, nothing has changed,
 * and the caller goes on to wt_wait_begin().
 */
static pg_attribute_always_inline bool
wt_wait_begin_usual(uint32 event)
{
	uint64 tag = wt_book.statement_tag | event;
	WtSharedCell *cell = wt_book_cell_at(wt_book_place(tag));

	return likely(cell->tag == tag) && wt_wait_open_usual(cell, cell->entry);
}

/* The same for DataFileRead, with less to look up. */
static pg_attribute_always_inline bool
wt_wait_begin_usual_data_read(void)
{
	return likely(wt_book.data_read != NULL) &&
		   wt_wait_open_usual(wt_book.data_read, wt_book.data_read_entry);
}

/* The same for ClientRead, whose state the event alone does not tell.  Its gate is another. */
static pg_attribute_always_inline bool
wt_wait_begin_usual_client_read(void)
{
	if (unlikely(wt_owner.current->in_execution) || unlikely(debug_query_string != NULL))
		return false;
	if (unlikely(wt_in_transaction()))
	{
		if (!wt_wait_begin_usual(wt_key(WAIT_EVENT_CLIENT_READ, WT_STATE_IDLE_IN_TRANSACTION) |
								 WT_TAG_UNUSUAL))
			return false;
		wt_watch_pass_over_wait();
		return true;
	}
	return likely(wt_book.client_read != NULL) &&
		   wt_wait_open_usual(wt_book.client_read, wt_book.client_read_entry);
}

/*
 * End a wait that was begun as a usual one, and is over.  If this returns false,
 * call wt_wait_end(), which does the rest.
 *
 * The clock is read before the poke, so a wait that ends after a reset has
 * returned is never booked in ignorance of it.
 */
static pg_attribute_always_inline bool
wt_wait_end_usual(void)
{
	WtSharedCurrent *current = wt_owner.current;
	uint64 duration_ns;
	WtSharedCell *cell;
	WtSharedEntry *entry;

	wt_book_announce_end(current);
	duration_ns = wt_clock_counter_ns() - current->start_ns;
	cell = current->cell;
	pg_compiler_barrier();
	if (unlikely(pg_atomic_read_u32(&current->poked) != 0) ||
		unlikely(!wt_current_is_open(current)) || unlikely(duration_ns >= cell->usual_below_ns))
		return false;

	/* book.c sees to this, and it spares the search for the bucket a test. */
	if (duration_ns >= WT_FINE_LAST_NS)
		pg_unreachable();
	entry = cell->entry;
	wt_book_count_call(cell, entry);
	wt_book_count_time(cell, entry, duration_ns);
	return likely(!wt_book_close(current, current->origin_ns + duration_ns));
}

#endif /* WT_CORE_WAIT_H */
