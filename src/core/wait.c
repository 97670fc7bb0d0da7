/*
 * wait.c
 *	  The slower path of a wait: all that the inline functions of wait.h leave.
 *
 *			  begin					 end, final
 *	  none ----------> in a call -----------------> none; the wait is booked
 *						^	  |							   ^
 *		 begin, same	|	  | end, not final			   | another wait begins, or a
 *		 wait			|	  v							   | statement begins or ends
 *						paused ----------------------------+
 *
 * A pause is a guess that PostgreSQL will call again for the same wait.  If the
 * guess was wrong, the wait is booked late, but with the time at which it paused.
 */
#include "postgres.h"

#include <time.h>

#include "utils/timeout.h"

#include "core/internal.h"

/* Going round a retry loop takes microseconds.  More CPU time than this in a pause is work. */
#define MAX_PAUSE_CPU_NS 200000

/* The open wait, if it was begun or paused here. */
static WT_HOT_DATA WtWait wait;

/* What must be unchanged, or nearly, for a paused wait to go on; see pause_witness(). */
static uint64 witness;

static bool dozing = false;

void
wt_wait_set_dozing(bool now_dozing)
{
	dozing = now_dozing;
}

static inline bool
is_idle_client_read(WtKey key)
{
	return wt_key_event(key) == WAIT_EVENT_CLIENT_READ && wt_key_state(key) != WT_STATE_ACTIVE;
}

static inline bool
is_queued_for_lock(void)
{
	return MyProc->waitStatus == PROC_WAIT_STATUS_WAITING;
}

/* Sets *usual if the event is always active, and needs no note taken as it begins. */
static inline WtKey
key_of(uint32 event, bool *usual)
{
	uint32 class = WT_EVENT_CLASS(event);

	*usual = false;
	if (event == WAIT_EVENT_CLIENT_READ && debug_query_string == NULL)
	{
		/* Authentication runs inside a transaction, but not one of the user's. */
		bool in_transaction = IsTransactionOrTransactionBlock() && IsNormalProcessingMode();

		return wt_key(event, in_transaction ? WT_STATE_IDLE_IN_TRANSACTION : WT_STATE_IDLE);
	}
	if (class == PG_WAIT_ACTIVITY || event == WAIT_EVENT_WAL_SENDER_WAIT_FOR_WAL ||
		(class == PG_WAIT_EXTENSION &&
		 (dozing || (MyBackendType == B_BG_WORKER && !IsTransactionState()))))
		return wt_key(event, WT_STATE_IDLE);

	/* A word in no real class must not pass for a pseudo-event. */
	if (unlikely(class == 0 || class > PG_WAIT_INJECTIONPOINT))
		return wt_key(WT_EVENT_OTHER, WT_STATE_ACTIVE);
	*usual = class != PG_WAIT_LOCK && class != PG_WAIT_EXTENSION &&
			 event != WAIT_EVENT_CLIENT_READ && !wt_event_is_aio(event);
	return wt_key(event, WT_STATE_ACTIVE);
}

/*
 * Whoever grants the lock clears the pointer, so it is loaded once.  The LOCK
 * itself stays for as long as we await it or hold it.
 */
static void
note_awaited_lock(void)
{
	const LOCK *lock = ((const volatile PGPROC *) MyProc)->waitLock;

	if (lock == NULL || wt_key_event(wait.key) != (PG_WAIT_LOCK | lock->tag.locktag_type))
		return;
	wait.lock_tag = lock->tag;
	wait.lock_mode = MyProc->waitLockMode;
}

/*
 * ProcSleep() arms the deadlock timeout once for each lock wait; recovery does not, but
 * notes when it began to wait.  The main loop stamps each message that brings work.  For
 * other waits there is only the CPU time, which stands still while we are preempted.
 */
static uint64
pause_witness(void)
{
	int saved_errno = errno;
	struct timespec used = {0};

	if (WT_EVENT_CLASS(wait.key) == PG_WAIT_LOCK)
		return AmStartupProcess() ? pg_atomic_read_u64(&MyProc->waitStart) :
									get_timeout_start_time(DEADLOCK_TIMEOUT);
	if (is_idle_client_read(wait.key))
		return GetCurrentStatementStartTimestamp();
	(void) clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
	errno = saved_errno;
	return used.tv_sec * WT_NS_PER_SECOND + used.tv_nsec;
}

/* The deadlock check takes LWLocks in the middle of a lock wait, which are part of it. */
static bool
continues_paused_wait(WtKey key)
{
	if (WT_EVENT_CLASS(wait.key) == PG_WAIT_LOCK)
		return pause_witness() == witness &&
			   (key == wait.key || (WT_EVENT_CLASS(key) == PG_WAIT_LWLOCK && is_queued_for_lock()));
	if (key != wait.key)
		return false;
	return pause_witness() - witness <= (is_idle_client_read(key) ? 0 : MAX_PAUSE_CPU_NS);
}

/* A wait that began on the usual path is known only to the slot. */
static inline void
describe_open_wait(void)
{
	wait.key = wt_current_key(wt_owner.current);
	wait.version = wt_owner.current->version;
	wait.start_ns = wt_owner.current->start_ns;
	wait.lock_mode = NoLock;
}

/* The call has returned.  Until the wait is booked or goes on, readers take it to end here. */
static void
pause_wait(void)
{
	wt_book_announce_end(wt_owner.current);

	/* A poke may be to say that the counter has been given up. */
	wait.end_ns =
		wt_owner_is_poked() ? wt_owner_reread_clock(wait.start_ns) : wt_owner_now(wait.start_ns);
	pg_compiler_barrier();
	wt_owner.current->paused_ns = wait.end_ns;
}

static void
finish(void)
{
	wt_book_finish_wait(wait.end_ns);
	wt_owner.current->paused_ns = 0;
	wt_gate_set(WT_GATE_UNUSUAL_WAIT, false);
	if (unlikely(wt_key_state(wait.key) != WT_STATE_ACTIVE && wt_owner.current->in_execution))
		wt_execution_add_idle(wait.end_ns - wait.start_ns);
	WT_TELL(wt_owner.gate, wait_ended, &wait);
}

/*
 * The wait is paused; or an error or a signal handler has left its call, and then
 * the present is the best guess at its end.
 */
void
wt_wait_settle(void)
{
	bool was_busy;

	if (!wt_current_is_waiting(wt_owner.current))
		return;
	was_busy = wt_busy_begin();
	if (!wt_gate_has(WT_GATE_UNUSUAL_WAIT))
		describe_open_wait();
	if (wt_owner.current->paused_ns == 0)
		pause_wait();
	finish();
	wt_busy_end(was_busy);
}

static inline bool
open_wait(WtKey key, bool usual, WtAwaited awaited)
{
	WtSharedCell *cell;

	if (wt_gate_has(WT_GATE_OFF))
		return false;
	if (!wt_gate_has(WT_GATE_UNTRACKED) &&
		(wt_key_state(key) == WT_STATE_ACTIVE ? wt_gate_has(WT_GATE_UNCLAIMED) :
												wt_owner.current->in_execution))
		wt_execution_before_wait(key);

	wait.key = wt_owner.current->key = key;
	wait.version = wt_owner.current->version + 1;
	wait.awaited = awaited;
	wait.lock_mode = NoLock;
	if (WT_EVENT_CLASS(key) == PG_WAIT_LOCK)
	{
		note_awaited_lock();
		WT_TELL_ALL(lock_wait_begins, &wait);
	}
	else if (wt_event_is_aio(key))
		WT_TELL_ONE(WT_LISTENER_HISTORY, aio_wait_begins, &wait);
	WT_TELL(wt_owner.gate, wait_begins, &wait);

	cell = wt_book_find_cell(key, usual);
	wt_gate_set(WT_GATE_UNUSUAL_WAIT, true);
	wait.start_ns = wt_owner_now(wt_boundary_ns());
	wt_book_open(wt_owner.current, cell, cell->entry, wait.start_ns);
	return true;
}

static pg_noinline bool
begin_any_wait(uint32 event, WtAwaited awaited)
{
	bool begun = true;
	bool usual;
	WtKey key;

	if (event == 0 || unlikely(!wt_in_main_thread() || wt_gate_has(WT_GATE_BUSY)))
		return false;

	(void) wt_busy_begin();
	key = key_of(event, &usual);
	if (unlikely(wt_owner.current->paused_ns != 0) && continues_paused_wait(key))
		wt_owner.current->paused_ns = wt_owner.current->ending_version = 0;
	else
	{
		if (unlikely(wt_current_is_waiting(wt_owner.current)))
			wt_wait_settle();
		if (unlikely(wt_owner_is_poked()))
			wt_owner_take_requests(NULL, 0);

		/* Without a slot, wt_wait_end() only notes the time. */
		begun = wt_owner.slot == NULL || open_wait(key, usual, awaited);
	}
	wt_busy_end(false);
	return begun;
}

/*
 * That someone listens is no reason to leave the usual path before the wait has ended.  But
 * an LWLock can be identified only before the sleep.
 */
WT_HOT bool
wt_wait_begin(uint32 event, WtAwaited awaited)
{
	if (event == WAIT_EVENT_CLIENT_READ ?
			wt_wait_gate_is_open(WT_GATE_OF_IDLE_WAITS & ~WT_GATE_LISTENERS) &&
				wt_wait_begin_usual_client_read() :
			!wt_event_is_lightweight(event) &&
				wt_wait_gate_is_open(WT_GATE_OF_WAITS & ~WT_GATE_LISTENERS) &&
				wt_wait_begin_usual(event))
		return true;
	return begin_any_wait(event, awaited);
}

/*
 * PostgreSQL leaves a lock wait at every wake-up, and comes back until it is
 * granted.  It leaves the wait for an idle client whenever its latch is set.
 */
static inline bool
will_be_resumed(void)
{
	if (WT_EVENT_CLASS(wait.key) == PG_WAIT_LOCK)
		return is_queued_for_lock();
	return is_idle_client_read(wait.key) && MyLatch->is_set;
}

static pg_noinline void
end_any_wait(bool final)
{
	uint32 told = wt_owner.gate & WT_GATE_LISTENERS;

	if (wt_owner.slot == NULL)
		wt_owner_note_uncounted_wait();
	else if (wt_owner.current->version == 0)
		wt_book_raise_floors();
	if (!wt_current_is_waiting(wt_owner.current) || wt_owner.current->paused_ns != 0)
		return;

	(void) wt_busy_begin();
	if (!wt_gate_has(WT_GATE_UNUSUAL_WAIT))
		describe_open_wait();
	pause_wait();
	final = final && !will_be_resumed();
	if (final)
		finish();
	else
	{
		witness = pause_witness();
		wt_gate_set(WT_GATE_UNUSUAL_WAIT, true);
		WT_TELL(told, wait_paused, &wait);
	}

	/* A listener that a request brings in gets the wait that was open at the request. */
	if (wt_owner_is_poked())
	{
		wt_owner_take_requests(&wait, final ? told : 0);
		WT_TELL(final ? wt_owner.gate & ~told : 0, wait_ended, &wait);
	}
	wt_busy_end(false);
}

WT_HOT void
wt_wait_end(bool final)
{
	WtSharedCurrent *current = wt_owner.current;

	if (unlikely(!wt_in_main_thread() || wt_gate_has(WT_GATE_BUSY)))
		return;
	if (unlikely(!final || wt_gate_has(WT_GATE_OF_IDLE_WAITS & ~WT_GATE_LISTENERS) ||
				 !wt_current_is_open(current) || current->version == PG_UINT32_MAX))
	{
		end_any_wait(final);
		return;
	}
	describe_open_wait();
	if (unlikely(is_idle_client_read(wait.key) && MyLatch->is_set) || !wt_wait_end_usual())
	{
		end_any_wait(final);
		return;
	}
	wait.end_ns = wt_boundary_ns();
	WT_TELL_LISTENING(wait_ended, &wait);
}
