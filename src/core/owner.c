/*
 * owner.c
 *	  Taking and leaving a slot, and taking in what others have asked for.
 *
 * No hook runs in every kind of process, so a process takes its slot at its first
 * wait after it has a PGPROC, and leaves it from an exit callback that is
 * registered then.  Before and after, wt_owner.current is a stand-in, which lets
 * the inline functions do without a test.
 */
#include "postgres.h"

#include <pthread.h>
#include <signal.h>

#include "postmaster/postmaster.h"
#include "storage/ipc.h"
#include "storage/sinval.h"
#include "utils/inval.h"
#include "utils/syscache.h"

#include "core/execution.h"
#include "core/internal.h"

/* It is poked for as long as the process may yet take a slot. */
static WT_HOT_DATA WtSharedCurrent stand_in;

WT_USUAL_DATA WtOwner wt_owner = {.gate = WT_GATE_OFF | WT_GATE_UNTRACKED, .current = &stand_in};

WT_HOT_DATA WtListener wt_listeners[WT_LISTENERS];

static WtCapture capture_setting = WT_CAPTURE_OFF;
static uint64 born_ns;

/* The time before an uncounted wait is left out, rather than taken for Running. */
static uint64 countable_since_ns;

void
wt_listener_register(WtListenerId id, const WtListener *listener)
{
	wt_listeners[id] = *listener;
}

void
wt_owner_note_uncounted_wait(void)
{
	countable_since_ns = wt_clock_now();
}

void
wt_owner_need_hooks(void)
{
	WT_TELL_ALL(hooks_needed);
}

static void
verify_clock(void)
{
	if (wt_clock_verify())
		wt_slot_poke_all();
	wt_gate_set(WT_GATE_SYSTEM_CLOCK, wt_clock_scale == 0);
}

/* If the counter is sound, the step was a small one between CPUs, and no time has passed. */
uint64
wt_owner_reread_clock(uint64 not_before_ns)
{
	uint64 now_ns;

	verify_clock();
	now_ns = wt_clock_now();
	return Max(now_ns, not_before_ns);
}

/* For whoever is about to compare other processes' readings with its own. */
void
wt_owner_check_clock(void)
{
	if (wt_clock_ask_kernel())
		wt_slot_poke_all();
	verify_clock();
}

static void
stop_counting(void)
{
	wt_wait_settle();
	wt_execution_catch_up();
	wt_execution_set_capturing(false);
	wt_gate_set(WT_GATE_OFF, true);
	wt_book_stop_counting();
}

/* If the requests turn capture on, it is on since then, or from now if that is zero. */
static void
follow_requests(const WtWait *wait, uint32 listeners_told, uint64 on_since_ns)
{
	bool traced = false;
	bool off;

	/* Clear the poke before reading what it announces; pairs with wt_slot_poke(). */
	pg_atomic_exchange_u32(&wt_owner.current->poked, 0);
	verify_clock();
	wt_execution_catch_up();

	/* A reset can only take off time that is counted, so attach() does this afterwards. */
	if (on_since_ns == 0)
		wt_book_take_resets();

	for (int id = 0; id < WT_LISTENERS; id++)
		if (wt_listeners[id].take_requests != NULL)
			traced |= wt_listeners[id].take_requests(
				capture_setting, (listeners_told & 1U << id) != 0 ? NULL : wait, &wt_execution);

	off = !traced && capture_setting == WT_CAPTURE_OFF;
	if (off && !wt_gate_has(WT_GATE_OFF))
		stop_counting();
	else if (!off && wt_gate_has(WT_GATE_OFF))
	{
		wt_owner_need_hooks();
		wt_owner.counting_since_ns = on_since_ns != 0 ? on_since_ns : wt_clock_now();
		wt_book_close_at(wt_owner.counting_since_ns);
		wt_gate_set(WT_GATE_OFF, false);
		wt_execution_set_capturing(true);
	}
	wt_owner.slot->capture = traced ? WT_CAPTURE_TRACE : Min(capture_setting, WT_CAPTURE_STATS);
}

static void
use_stand_in(bool wants_slot)
{
	pg_atomic_init_u32(&stand_in.poked, wants_slot);
	wt_owner.gate = WT_GATE_OFF | WT_GATE_UNTRACKED;
	wt_owner.current = &stand_in;
	wt_owner.slot = NULL;
}

/*
 * The exit callback.  It runs before ProcKill() gives the PGPROC away; the few
 * callbacks in between can still wait, and those waits are not counted.
 */
static void
detach(int code, Datum arg)
{
	sigset_t termination;

	if (wt_owner.slot == NULL)
		return;

	/* bgworker_die() would abandon this callback, and the process is exiting anyway. */
	sigemptyset(&termination);
	sigaddset(&termination, SIGTERM);
	sigprocmask(SIG_BLOCK, &termination, NULL);

	/*
	 * Stay busy for good.  If we already are, a signal handler has interrupted the
	 * slower path, which leaves the slot whole at every step, but not the gate.
	 */
	(void) wt_busy_begin();
	wt_wait_settle();
	if (!wt_current_is_open(wt_owner.current))
		stop_counting();
	WT_TELL_ALL(process_ends, wt_owner.slot);
	use_stand_in(false);
}

static void
describe_process(WtSharedSlot *slot)
{
	const BackgroundWorker *worker = MyBackendType == B_BG_WORKER ? MyBgworkerEntry : NULL;

	strlcpy(slot->backend_type, worker ? worker->bgw_type : GetBackendTypeDesc(MyBackendType),
			sizeof(slot->backend_type));
	slot->foreground = wt_backend_type_is_foreground(slot->backend_type);
	slot->capture = WT_CAPTURE_OFF;
	slot->born_ns = born_ns;

	/* A parallel worker waits before it has joined its leader's lock group. */
	slot->leader_procnumber =
		worker && slot->foreground ? wt_slot_find(worker->bgw_notify_pid) : -1;
}

static void
attach(void)
{
	WtSharedSlot *slot = &wt_slots->slots[MyProcNumber];
	uint64 scale = wt_clock_scale;

	Assert(slot->pid == 0);

	/* The postmaster goes on reading a counter that the others have given up. */
	verify_clock();
	if (wt_clock_scale != scale)
		born_ns = countable_since_ns = wt_clock_now();

	/* This only appends to an array, so it is safe here. */
	on_shmem_exit(detach, 0);

	describe_process(slot);
	wt_owner.slot = slot;
	wt_book_start();
	wt_owner.current = &slot->current;
	wt_execution_attach();
	WT_TELL_ALL(process_began, slot);

	/* Fill the slot before publishing it; pairs with wt_slot_owner(). */
	pg_write_barrier();
	*(volatile int *) &slot->pid = MyProcPid;

	/* Its first step is a full barrier: whoever missed the pid has made its request by then. */
	follow_requests(NULL, 0, Max(countable_since_ns, slot->reset_seen_ns));
	wt_book_take_resets();
}

/* The process was poked.  "wait" is for the listeners that have not been told of its end. */
void
wt_owner_take_requests(const WtWait *wait, uint32 listeners_told)
{
	int saved_errno = errno;

	Assert(wt_gate_has(WT_GATE_BUSY));
	if (wt_owner.slot != NULL)
		follow_requests(wait, listeners_told, 0);
	else if (MyProc != NULL && my_wait_event_info == &MyProc->wait_event_info &&
			 !proc_exit_inprogress)
		attach();
	errno = saved_errno;
}

/* Take a slot if the process has none, end a paused wait, and take in any requests. */
void
wt_owner_catch_up(void)
{
	if (wt_gate_has(WT_GATE_BUSY))
		return;
	(void) wt_busy_begin();
	wt_wait_settle();
	wt_execution_catch_up();
	if (wt_owner_is_poked())
		wt_owner_take_requests(NULL, 0);
	wt_busy_end(false);
}

/*
 * Every process reads the queue of invalidations as it starts a transaction or takes a lock.
 * PostgreSQL has no callback of its own on this cache, and at worst reloads one access method.
 */
void
wt_owner_alert_all(void)
{
	SendSharedInvalidMessages(&(SharedInvalidationMessage){.cc = {.id = AMNAME}}, 1);
}

static void
hear_alert(Datum arg, WtSysCacheId cache, uint32 hash)
{
	if (wt_owner.slot != NULL && wt_gate_has(WT_GATE_OFF) && wt_owner_is_poked())
		wt_owner_catch_up();
}

void
wt_owner_hear_alerts(void)
{
	CacheRegisterSyscacheCallback(AMNAME, hear_alert, 0);
}

void
wt_owner_set_capture(WtCapture capture)
{
	if (capture == capture_setting)
		return;
	capture_setting = capture;
	if (wt_owner.slot != NULL)
	{
		wt_slot_poke(wt_owner.slot);
		wt_owner_catch_up();
	}
}

/*
 * A child starts afresh, whatever the parent was in the middle of: 15 forks from
 * signal handlers.  The child of a process that has a PGPROC is not a server
 * process (a procedural language forked it), and never records.
 */
static void
start_process(void)
{
	use_stand_in(MyProc == NULL);
	born_ns = countable_since_ns = wt_clock_now();
}

void
wt_owner_init(void)
{
	wt_owner.main_thread = wt_thread_pointer();
	start_process();
	if (pthread_atfork(NULL, NULL, start_process) != 0)
		ereport(FATAL, errcode(ERRCODE_OUT_OF_MEMORY), errmsg("out of memory"));
}
