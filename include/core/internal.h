/*
 * internal.h
 *	  What the files of the core ask of each other.
 *
 * All of it is part of the timed path (wait.h), unless it says otherwise.
 */
#ifndef WT_CORE_INTERNAL_H
#define WT_CORE_INTERNAL_H

#include "port/pg_bitutils.h"

#include "core/wait.h"

extern WT_HIDDEN WtListener wt_listeners[WT_LISTENERS];

/* Make a callback to those of the listeners whose bits are set, and that have it. */
#define WT_TELL_SOME(bits, callback, ...) \
	do \
	{ \
		for (uint32 left_ = (bits); left_ != 0; left_ &= left_ - 1) \
			if (likely(wt_listeners[pg_rightmost_one_pos32(left_)].callback != NULL)) \
				wt_listeners[pg_rightmost_one_pos32(left_)].callback(__VA_ARGS__); \
	} while (0)

#define WT_TELL(gate, ...) WT_TELL_SOME((gate) &WT_GATE_LISTENERS, __VA_ARGS__)
#define WT_TELL_ALL(...) WT_TELL_SOME((1U << WT_LISTENERS) - 1, __VA_ARGS__)

/* A signal handler must not enter the listeners again. */
#define WT_TELL_LISTENING(...) \
	do \
	{ \
		if (unlikely(wt_gate_has(WT_GATE_LISTENERS))) \
		{ \
			bool was_busy = wt_busy_begin(); \
\
			WT_TELL(wt_owner.gate, __VA_ARGS__); \
			wt_busy_end(was_busy); \
		} \
	} while (0)

/* owner.c */
extern void wt_owner_take_requests(const WtWait *wait, uint32 listeners_told);
extern void wt_owner_note_uncounted_wait(void);

/*
 * Bracket the slower path.  A signal handler that waits in the middle of it goes
 * uncounted.  wt_busy_begin() returns what to pass to wt_busy_end().
 */
static inline bool
wt_busy_begin(void)
{
	bool was_busy = wt_gate_has(WT_GATE_BUSY);

	wt_gate_set(WT_GATE_BUSY, true);
	pg_compiler_barrier();
	return was_busy;
}

static inline void
wt_busy_end(bool was_busy)
{
	pg_compiler_barrier();
	wt_gate_set(WT_GATE_BUSY, was_busy);
}

/* Whether the last boundary is the end of a wait for the client, or of another idle one. */
static inline bool
wt_boundary_follows_idle_wait(void)
{
	const WtSharedCurrent *current = wt_owner.current;

	return current->cell != NULL && wt_key_state(wt_current_key(current)) != WT_STATE_ACTIVE &&
		   current->cell->count.total_ns - current->cell_before.total_ns ==
			   wt_boundary_ns() - current->start_ns;
}

/* book.c */
extern void wt_book_start(void);
extern WtSharedCell *wt_book_find_cell(WtKey key, bool usual);
extern void wt_book_finish_wait(uint64 end_ns);
extern void wt_book_take_resets(void);
extern void wt_book_stop_counting(void);
extern void wt_book_close_at(uint64 end_ns);

/* These make a statement current from the last boundary on.  True means that it was added. */
extern bool wt_book_find_statement(int64 queryid, Oid userid);
extern void wt_book_add_provisional_statement(int64 queryid, Oid userid);

/* Say whose a provisional statement's figures really are. */
extern void wt_book_name_statement(int64 queryid, Oid userid);

/* wait.c: book the open wait, if there is one, taking it to be over. */
extern void wt_wait_settle(void);

/* execution.c */
extern void wt_execution_attach(void);
extern WT_COLD void wt_execution_reach_safe_point(void); /* not for the timed path */
extern void wt_execution_catch_up(void);
extern void wt_execution_set_capturing(bool capturing);
extern void wt_execution_before_wait(WtKey key);
extern void wt_execution_add_idle(uint64 duration_ns);

#endif /* WT_CORE_INTERNAL_H */
