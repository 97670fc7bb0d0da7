/*
 * waker.c
 *	  Telling a traced process who woke it.
 *
 * Just before it wakes a traced process, the waker leaves a stamp in the
 * sleeper's mailbox.  Several can do so at once, and one can die halfway, so a
 * mailbox has no lock: a stamp carries a hash of itself and of the pid that it
 * is meant for.  The sleeper believes it only if that matches and its time lies
 * within the sleep, which also rules out stamps for an earlier owner of the slot.
 *
 * A process that posts a semaphore and finds nobody traced "rests": it stops
 * looking, and asks to be poked by the next process whose trace starts.  Each of
 * the two writes before it reads, with a full barrier between, so at least one
 * sees the other.
 */
#include "postgres.h"

#include "port/pg_bitutils.h"
#include "storage/ipc.h"
#include "tcop/tcopprot.h"
#include "utils/backend_status.h"

#include "base/compat.h"
#include "base/shared.h"
#include "core/execution.h"
#include "trace/notes.h"
#include "trace/waker.h"
#include "trace/writer.h"

#define BITS_PER_WORD 64

/* Odd, so that multiplying by it loses nothing. */
#define HASH_MULTIPLIER UINT64CONST(0x9E3779B97F4A7C15)

typedef struct Stamp
{
	uint64 at_ns;
	int64 queryid;
	int pid;
	uint64 hash;
} Stamp;

/* Written by wakers. */
typedef struct pg_attribute_aligned(64) WtSharedStamps
{
	Stamp stamps[WT_WAKEUPS];
}
WtSharedStamps;

static pg_atomic_uint32 no_listeners;
pg_atomic_uint32 *wt_traced_processes = &no_listeners;

WT_USUAL_DATA bool wt_waker_rests = false;

/* By process number.  A process changes its own pid and bit only when its trace starts or stops. */
static volatile WtSharedStamps *mailboxes;
static volatile int *listener_pids; /* or 0 */
static pg_atomic_uint64 *listener_bits;

/* A process sets its own; whoever has poked it clears it.  One left behind does no harm. */
static pg_atomic_uint64 *resting_bits;

static int nprocesses;
static int nwords;
static bool listening = false;

static Size
mailboxes_size(void)
{
	nprocesses = wt_slot_count();
	nwords = (nprocesses + BITS_PER_WORD - 1) / BITS_PER_WORD;
	return nprocesses * (sizeof(WtSharedStamps) + sizeof(int)) +
		   (2 * nwords + 1) * sizeof(pg_atomic_uint64);
}

static void
start_mailboxes(void *memory)
{
	WtSharedStamps *first = memset(memory, 0, mailboxes_size());

	mailboxes = first;
	listener_bits = (pg_atomic_uint64 *) (first + nprocesses);
	resting_bits = listener_bits + nwords;
	wt_traced_processes = (pg_atomic_uint32 *) (resting_bits + nwords);
	listener_pids = (int *) (resting_bits + nwords + 1);
	pg_atomic_init_u32(wt_traced_processes, 0);
	for (int i = 0; i < nwords; i++)
	{
		pg_atomic_init_u64(&listener_bits[i], 0);
		pg_atomic_init_u64(&resting_bits[i], 0);
	}
}

void
wt_waker_init(void)
{
	static const WtSharedArea area = {"wait_timing wakers", mailboxes_size, start_mailboxes};

	wt_shared_add(&area);
}

static inline uint64
bit_of(int procnumber)
{
	return UINT64CONST(1) << procnumber % BITS_PER_WORD;
}

/* Only the owner of a slot can be poked, and one that exits is about to give it up. */
static void
try_to_rest(void)
{
	if (wt_owner.slot == NULL || proc_exit_inprogress || wt_owner_is_poked())
		return;

	/* First, so that a signal handler that takes in the poke has the last word. */
	wt_waker_rests = true;
	pg_atomic_fetch_or_u64(&resting_bits[MyProcNumber / BITS_PER_WORD], bit_of(MyProcNumber));
	if (wt_wakeups_wanted())
		wt_waker_rests = false;
}

void
wt_waker_stop_resting(void)
{
	wt_waker_rests = false;
}

/*
 * A bit stays until its poke is sent, in case another trace starts while this process is stopped.
 * Nobody begins to rest meanwhile, since this process is already counted.
 */
static void
poke_the_resting(void)
{
	Assert(wt_wakeups_wanted());

	for (int i = 0; i < nwords; i++)
	{
		uint64 resting = pg_atomic_read_u64(&resting_bits[i]);

		if (resting == 0)
			continue;
		for (uint64 bits = resting; bits != 0; bits &= bits - 1)
			wt_slot_poke(&wt_slots->slots[i * BITS_PER_WORD + pg_rightmost_one_pos64(bits)]);
		pg_atomic_fetch_and_u64(&resting_bits[i], ~resting);
	}
}

/* An exit from a signal handler may leave the count too high, which only costs time. */
void
wt_waker_listen(bool listen)
{
	int me = MyProcNumber;

	if (listen == listening)
		return;
	if (listen)
	{
		pg_atomic_fetch_add_u32(wt_traced_processes, 1);
		listening = true;
		listener_pids[me] = MyProcPid;
		pg_atomic_fetch_or_u64(&listener_bits[me / BITS_PER_WORD], bit_of(me));
		poke_the_resting();
	}
	else
	{
		listening = false;
		listener_pids[me] = 0;
		pg_atomic_fetch_and_u64(&listener_bits[me / BITS_PER_WORD], ~bit_of(me));
		pg_atomic_fetch_sub_u32(wt_traced_processes, 1);
	}
}

static inline uint64
mix(uint64 hash, uint64 value)
{
	hash = (hash ^ value) * HASH_MULTIPLIER;
	return hash ^ (hash >> 32);
}

static inline uint64
hash_stamp(const Stamp *stamp, int sleeper_pid)
{
	return mix(mix(mix(0, stamp->at_ns), stamp->queryid), (uint64) stamp->pid << 32 | sleeper_pid);
}

/* The statement that this process is surely working for, or 0. */
static int64
own_queryid(void)
{
	if (MyBackendType != B_BACKEND)
		return wt_execution.queryid;
	if (proc_exit_inprogress || MyBEEntry == NULL)
		return 0;
	if (wt_gate_has(WT_GATE_UNTRACKED))
		return MyBEEntry->st_state == STATE_RUNNING ? (int64) pgstat_get_my_query_id() : 0;
	if (!wt_gate_has(WT_GATE_UNCLAIMED))
		return wt_execution.queryid;

	/* Between statements the next may have begun unseen, but not in the commit of a Sync. */
	return debug_query_string == NULL && MyBEEntry->st_state == STATE_RUNNING ?
			   wt_execution.queryid :
			   0;
}

/* The system call that follows orders this before the sleeper's read. */
static void
leave_stamp(int sleeper, int sleeper_pid, WtWakeup wakeup)
{
	Stamp stamp = {.queryid = own_queryid(), .pid = MyProcPid};

	stamp.at_ns = wt_clock_now();
	stamp.hash = hash_stamp(&stamp, sleeper_pid);
	mailboxes[sleeper].stamps[wakeup] = stamp;
}

/* The semaphores of processes are an array, in the order of their numbers. */
void
wt_note_semaphore_wakeup(const void *semaphore)
{
	const PGPROC *procs;
	static uintptr_t first;
	static uintptr_t stride = 0;
	uintptr_t sleeper;
	int pid;

	if (!wt_wakeups_wanted())
	{
		try_to_rest();
		return;
	}
	procs = ProcGlobal->allProcs;
	if (unlikely(stride == 0))
	{
		first = (uintptr_t) procs[0].sem;
		stride = (uintptr_t) procs[1].sem - first;
	}
	sleeper = ((uintptr_t) semaphore - first) / stride;
	if (sleeper < (uintptr_t) nprocesses && (pid = listener_pids[sleeper]) != 0 &&
		(const void *) procs[sleeper].sem == semaphore)
		leave_stamp((int) sleeper, pid, WT_WAKEUP_SEMAPHORE);
}

/* A signal handler sets its own process's latch; that stamp serves to void an earlier one. */
void
wt_note_latch_wakeup(int owner_pid)
{
	for (int i = 0; i < nwords && owner_pid > 0; i++)
		for (uint64 bits = pg_atomic_read_u64(&listener_bits[i]); bits != 0; bits &= bits - 1)
		{
			int sleeper = i * BITS_PER_WORD + pg_rightmost_one_pos64(bits);

			if (listener_pids[sleeper] == owner_pid)
			{
				leave_stamp(sleeper, owner_pid, WT_WAKEUP_LATCH);
				return;
			}
		}
}

void
wt_waker_add(WtWakeup wakeup, uint64 asleep_ns, uint64 awake_ns)
{
	Stamp stamp = mailboxes[MyProcNumber].stamps[wakeup];
	WtWakerExtra extra = {stamp.pid, stamp.queryid, awake_ns - stamp.at_ns};

	if (stamp.at_ns >= asleep_ns && stamp.at_ns <= awake_ns && stamp.pid != MyProcPid &&
		stamp.hash == hash_stamp(&stamp, MyProcPid))
		wt_trace_add_extra(WT_EXTRA_WAKER, &extra, sizeof(extra));
}
