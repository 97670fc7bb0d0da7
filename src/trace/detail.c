/*
 * detail.c
 *	  Decides what to find out about a traced wait, and when.
 *
 * What can be known before the sleep is gathered then, when the process has
 * nothing better to do.  No gathering happens between the two clock readings.
 */
#include "postgres.h"

#include "storage/lock.h"

#include "recorder.h"
#include "source.h"
#include "trace_detail.h"
#include "trace_ring.h"
#include "trace_stack.h"
#include "trace_waker.h"
#include "trace_writer.h"

StaticAssertDecl(3 * sizeof(WtRingExtra) + sizeof(WtLWLockExtra) + sizeof(WtWakerExtra) +
						 WT_MAX_FRAMES * sizeof(WtFrame) <=
					 WT_TRACE_MAX_EXTRAS,
				 "the most that is said about one wait must fit");

WtDetail wt_detail;

void
wt_detail_init(void)
{
	wt_detail_file_init();
	wt_detail_lwlock_init();
	wt_waker_init();
	wt_stack_init();
}

void
wt_detail_set_traced(bool traced)
{
	wt_detail.open = false;
	wt_waker_listen(traced);
}

/*
 * Whoever grants the lock clears the pointer, so it is loaded once.  The LOCK
 * itself stays for as long as we await it or hold it.
 */
static void
add_lock(uint32 event)
{
	const LOCK *lock = ((const volatile PGPROC *) MyProc)->waitLock;
	WtLockExtra extra;

	if (lock == NULL || event != (PG_WAIT_LOCK | lock->tag.locktag_type))
		return;
	extra = (WtLockExtra){
		.mode = MyProc->waitLockMode,
		.fields = {lock->tag.locktag_field1, lock->tag.locktag_field2, lock->tag.locktag_field3,
				   lock->tag.locktag_field4},
	};
	wt_trace_add_extra(WT_EXTRA_LOCK, &extra, sizeof(extra));
}

static pg_noinline void
open_wait(uint32 event, const LWLock *core_lwlock, bool awaits_lwlock)
{
	wt_detail.open = true;
	wt_detail.polled = wt_detail.transferred = false;
	wt_detail.latch = NULL;
	wt_detail.awake_ns = 0;

	if (awaits_lwlock)
		wt_detail_add_lwlock((uint16) event, core_lwlock);
	else if (WT_EVENT_CLASS(event) == PG_WAIT_LOCK)
		add_lock(event);

	/* Stacks are dear, so if short waits are left out, see first whether this is one. */
	wt_detail.stack_wanted = wt_trace_options.stacks && wt_trace_options.min_duration_ns > 0;
	if (wt_trace_options.stacks && !wt_detail.stack_wanted)
		wt_stack_add();
}

void
wt_detail_begin(WtKey key)
{
	const LWLock *lock = NULL;
	bool awaits_lwlock = false;

	/* Any code can report such an event; MyProc describes only those of lwlock.c. */
	if (WT_EVENT_CLASS(key) == PG_WAIT_LWLOCK)
	{
		if (wt_source == WT_SOURCE_CORE && wt_detail.core_lwlock != NULL)
			lock = *wt_detail.core_lwlock;
		awaits_lwlock = wt_detail.on_own_semaphore || (lock != NULL && lock->tranche == (uint16) key);
		if (!awaits_lwlock && !wt_trace_options.stacks)
			return;
	}
	open_wait(wt_key_event(key), lock, awaits_lwlock);
}

/* Fold a call into the wait's transfer, keeping what is true of all its calls. */
static void
merge_transfer(WtTransfer *all, WtTransfer call)
{
	if (call.fd != all->fd)
		all->fd = all->offset = -1;
	if (call.bytes < 0)
		return;
	if (call.offset != all->offset + Max(all->bytes, 0))
		all->offset = -1;
	all->bytes = Max(all->bytes, 0) + call.bytes;
}

/* A wrapped call has returned.  Unless the core hook bounds the wait, the recorder knows. */
void
wt_detail_note_transfer(int fd, int64 offset, int64 bytes)
{
	WtTransfer call = {fd, offset, bytes};

	/* AioIoCompletion is of this class, and the read that it makes is of a signal. */
	if (WT_EVENT_CLASS(wt_recorder.wait->key) == PG_WAIT_IO && !wt_detail.polled)
	{
		if (wt_detail.transferred)
			merge_transfer(&wt_detail.transfer, call);
		else
			wt_detail.transfer = call;
		wt_detail.transferred = wt_descriptors_noted = true;
	}
	if (wt_source != WT_SOURCE_CORE)
		wt_detail_note_end();
}

static void
add_waker(uint32 event, uint64 asleep_ns, uint64 awake_ns)
{
	if (WT_EVENT_CLASS(event) == PG_WAIT_LWLOCK || event == WAIT_EVENT_PROCARRAY_GROUP_UPDATE ||
		event == WAIT_EVENT_XACT_GROUP_UPDATE)
		wt_waker_add(WT_WAKEUP_SEMAPHORE, asleep_ns, awake_ns);
	else if (wt_detail.latch != NULL && wt_detail.latch->is_set)
		wt_waker_add(WT_WAKEUP_LATCH, asleep_ns, awake_ns);
}

void
wt_detail_note_end(void)
{
	const volatile WtWait *wait = wt_recorder.wait;

	if (!wt_recorder.traced || wt_recorder.busy)
		return;
	wt_recorder.busy = true;
	pg_compiler_barrier();

	/* A wake-up after which the wait went on is not the one that ends it. */
	if (wait->phase == WT_PHASE_FINAL)
	{
		add_waker(wt_key_event(wait->key), Max(wait->start_ns, wt_detail.awake_ns), wait->end_ns);
		wt_detail_close();
	}
	wt_detail.awake_ns = wait->end_ns;
	wt_detail.latch = NULL;

	if (unlikely(wt_detail.stack_wanted) &&
		wt_clock_elapsed(wait->start_ns, wait->end_ns) >= wt_trace_options.min_duration_ns)
	{
		wt_detail.stack_wanted = false;
		wt_stack_add();
	}

	pg_compiler_barrier();
	wt_recorder.busy = false;
}

void
wt_detail_close(void)
{
	const volatile WtWait *wait = wt_recorder.wait;

	wt_detail.open = false;
	if (wt_detail.transferred &&
		wt_clock_elapsed(wait->start_ns, wait->end_ns) >= wt_trace_options.min_duration_ns)
		wt_detail_add_transfer(wt_key_event(wait->key), wt_detail.transfer);
	wt_detail.transferred = false;
}
