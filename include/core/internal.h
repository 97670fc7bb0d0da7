/*
 * internal.h
 *	  What the files of the core ask of each other.
 *
 * All of it is part of the timed path (wait.h), unless it says otherwise.
 */
#ifndef WT_CORE_INTERNAL_H
#define WT_CORE_INTERNAL_H

#include "core/wait.h"

extern WT_HIDDEN WtListener wt_listeners[WT_LISTENERS];

/* Make a callback to one listener, if it has it. */
#define WT_TELL_ONE(id, callback, ...) \
	do \
	{ \
		if (likely(wt_listeners[id].callback != NULL)) \
			wt_listeners[id].callback(__VA_ARGS__); \
	} while (0)

#define WT_TELL_ALL(...) \
	do \
	{ \
		for (int id_ = 0; id_ < WT_LISTENERS; id_++) \
			WT_TELL_ONE(id_, __VA_ARGS__); \
	} while (0)

/* To those whose bits are set in this gate. */
#define WT_TELL(gate, ...) \
	do \
	{ \
		uint32 gate_ = (gate); \
\
		if (likely((gate_ & WT_GATE_TRACE) != 0)) \
			WT_TELL_ONE(WT_LISTENER_TRACE, __VA_ARGS__); \
		if (unlikely((gate_ & WT_GATE_LISTENER(WT_LISTENER_PROFILE)) != 0)) \
			WT_TELL_ONE(WT_LISTENER_PROFILE, __VA_ARGS__); \
	} while (0)

/*
 * A signal handler must not enter the listeners again.  Telling is the straight way, since the
 * usual execution of a process without listeners does not come here.
 */
#define WT_TELL_LISTENING(...) \
	do \
	{ \
		if (likely(wt_gate_has(WT_GATE_LISTENERS))) \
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
	wt_owner.gate = (wt_owner.gate & ~WT_GATE_BUSY) | was_busy * WT_GATE_BUSY;
}

/* Whether the last boundary is the end of a wait for the client, or of another idle one. */
static inline bool
wt_boundary_follows_idle_wait(void)
{
	const WtSharedCurrent *current = wt_owner.current;

	return likely(current->cell != NULL) &&
		   likely(wt_key_state(wt_tag_key(current->cell->tag)) != WT_STATE_ACTIVE) &&
		   current->cell->count.total_ns - current->cell_before.total_ns ==
			   wt_boundary_ns() - current->start_ns;
}

/* book.c */
extern void wt_book_start(void);
extern WtSharedCell *wt_book_find_cell(WtKey key, bool usual);
extern void wt_book_finish_wait(uint64 end_ns);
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
