/*
 * requests.c
 *	  Asking the recorder to end an interval now, for a reader or for a mark.
 *
 * The asker takes a ticket and waits until the worker has served it.  The worker reads
 * the last ticket before it looks at anything else, so the interval that serves a
 * ticket has all that happened before that was taken.
 */
#include "postgres.h"

#include "postmaster/interrupt.h"
#include "storage/condition_variable.h"
#include "utils/timestamp.h"

#include "base/compat.h"
#include "base/shared.h"
#include "core/wait.h"
#include "history/archive.h"
#include "history/internal.h"
#include "history/recorder.h"

/* A reader can do without the last second, but a mark is worth a longer wait. */
#define CATCH_UP_MS 3000
#define MARK_MS 30000
#define MARK_RETRY_MS 10

/* Tickets are of two kinds, by whether they ask for histograms. */
typedef struct WtSharedRequests
{
	pg_atomic_uint64 last_tickets[2];

	/* Written by the worker. */
	pg_atomic_uint64 served_tickets[2];
	ConditionVariable served;
	volatile TimestampTz mark_times[FLEXIBLE_ARRAY_MEMBER]; /* by slot: of its latest mark */
} WtSharedRequests;

bool wt_history_enabled = true;

static bool has_worker = false;
static WtSharedRequests *requests;

void
wt_recorder_appoint(void)
{
	has_worker = true;
}

bool
wt_history_is_expected(void)
{
	return has_worker && wt_history_enabled;
}

const char *
wt_recorder_problem(const char **hint)
{
	const char *error;

	if (!wt_history_enabled)
	{
		*hint = "Set \"wait_timing.history\" to \"on\" and reload the configuration.";
		return "\"wait_timing.history\" is off";
	}
	if (!IsPostmasterEnvironment)
	{
		*hint = "Start the server in the usual way.";
		return "a single-user server has no background worker to record history";
	}
	if (!has_worker)
	{
		*hint = "Raise \"max_worker_processes\" and restart the server.";
		return "there was no free slot for the background worker that records history";
	}
	error = wt_archive_error();
	*hint = error != NULL ? "See to \"wait_timing.history_directory\" and its volume." : NULL;
	return error;
}

/* This counts as idle, or on a quiet server a reader would find mostly its own wait. */
static void
doze(long timeout_ms)
{
	uint32 event = WaitEventExtensionNew("WaitTimingHistory");

	wt_wait_set_dozing(true);
	PG_TRY();
	{
		(void) ConditionVariableTimedSleep(&requests->served, timeout_ms, event);
	}
	PG_FINALLY();
	{
		wt_wait_set_dozing(false);
	}
	PG_END_TRY();
}

static uint64
deadline_in(long timeout_ms)
{
	return wt_clock_read_system() + timeout_ms * (uint64) WT_NS_PER_MS;
}

static bool
ask_and_wait(bool with_histograms, uint64 deadline_ns)
{
	pg_atomic_uint64 *served_ticket = &requests->served_tickets[with_histograms];

	/* This is a full barrier, and pairs with wt_requests_read(). */
	uint64 ticket = pg_atomic_add_fetch_u64(&requests->last_tickets[with_histograms], 1);

	wt_parcel_wake_worker();
	ConditionVariablePrepareToSleep(&requests->served);
	while (pg_atomic_read_u64(served_ticket) < ticket)
	{
		uint64 left_ms =
			wt_clock_elapsed(wt_clock_read_system(), deadline_ns) / (uint64) WT_NS_PER_MS;

		if (left_ms == 0)
			break;
		doze((long) left_ms);
	}
	ConditionVariableCancelSleep();
	if (pg_atomic_read_u64(served_ticket) < ticket)
		return false;

	/* Pairs with wt_requests_serve(). */
	pg_read_barrier();
	return true;
}

bool
wt_recorder_catch_up(bool with_histograms)
{
	return wt_history_is_expected() && ask_and_wait(with_histograms, deadline_in(CATCH_UP_MS));
}

static bool
send_mark(int procnumber, const char *kind, const char *label)
{
	WtMarkParcel head = {.procnumber = procnumber};
	const WtParcelPart parts[] = {{&head, offsetof(WtMarkParcel, label)},
								  {label, strlen(label) + 1}};

	Assert(strlen(label) <= WT_MAX_MARK_BYTES);
	strlcpy(head.kind, kind, sizeof(head.kind));
	return wt_parcel_send(WT_PARCEL_MARK, parts, lengthof(parts));
}

void
wt_recorder_mark_reset(void)
{
	if (wt_parcel_is_wanted() && send_mark(-1, "reset", ""))
		wt_parcel_wake_worker();
}

static void
require_recording(void)
{
	const char *hint;
	const char *problem = wt_recorder_problem(&hint);

	if (problem != NULL)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("cannot make a mark: %s", problem), errhint("%s", hint));
}

/*
 * A worker that is not recording drops the mark, serves the ticket and gives no time.  Then it
 * and we disagree on "wait_timing.history", since each takes a reload in at its own time.  If we
 * have none pending, the worker is the one that is behind, and is asked again.
 */
static bool
ask_for_mark(const char *label)
{
	uint64 deadline_ns = deadline_in(MARK_MS);

	requests->mark_times[MyProcNumber] = DT_NOBEGIN;
	while (send_mark(MyProcNumber, "user", label) && ask_and_wait(true, deadline_ns))
	{
		if (requests->mark_times[MyProcNumber] != DT_NOBEGIN)
			return true;
		if (ConfigReloadPending || wt_clock_read_system() >= deadline_ns)
			break;
		ConditionVariablePrepareToSleep(&requests->served);
		doze(MARK_RETRY_MS);
		ConditionVariableCancelSleep();
	}
	return false;
}

/* A failure of the files may be over by now, so that is judged afterwards. */
TimestampTz
wt_recorder_mark(const char *label)
{
	bool is_made;

	if (!wt_history_is_expected())
		require_recording();
	is_made = ask_for_mark(label);
	require_recording();
	if (!is_made)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("the background worker that records history did not make the mark"),
				errdetail("If it was only held up, it may yet do so, at a later time."),
				errhint("See wait_timing_history_info and the server's log."));
	return requests->mark_times[MyProcNumber];
}

/* The worker's side */

WtRequests
wt_requests_read(void)
{
	WtRequests read = {0};

	for (int kind = 0; kind < 2; kind++)
	{
		read.tickets[kind] = pg_atomic_read_u64(&requests->last_tickets[kind]);
		read.any_unserved |=
			read.tickets[kind] != pg_atomic_read_u64(&requests->served_tickets[kind]);
	}
	read.histograms = read.tickets[true] != pg_atomic_read_u64(&requests->served_tickets[true]);
	pg_memory_barrier();
	return read;
}

void
wt_requests_answer_mark(int procnumber, TimestampTz time)
{
	requests->mark_times[procnumber] = time;
}

void
wt_requests_serve(WtRequests served)
{
	if (!served.any_unserved)
		return;

	/* Answer before saying so; pairs with ask_and_wait(). */
	pg_write_barrier();
	for (int kind = 0; kind < 2; kind++)
		pg_atomic_write_u64(&requests->served_tickets[kind], served.tickets[kind]);
	ConditionVariableBroadcast(&requests->served);
}

static Size
requests_size(void)
{
	return offsetof(WtSharedRequests, mark_times) + wt_slot_count() * sizeof(TimestampTz);
}

static void
start_requests(void *memory)
{
	requests = memset(memory, 0, requests_size());
	for (int kind = 0; kind < 2; kind++)
	{
		pg_atomic_init_u64(&requests->last_tickets[kind], 0);
		pg_atomic_init_u64(&requests->served_tickets[kind], 0);
	}
	ConditionVariableInit(&requests->served);
}

void
wt_requests_init(void)
{
	static const WtSharedArea area = {"wait_timing requests", requests_size, start_requests};

	wt_shared_add(&area);
}
