/*
 * slow_watch.c
 *	  Finding out what an execution that may be slow has waited for.
 *
 * This is on by default, so the usual execution must not come here.  The core makes two tests
 * for us (WtWatch): at an execution's end, whether it may be slow; and as the next begins,
 * whether there were waits that we must set aside.  All but the setting is in the timed path.
 *
 * A parallel worker leaves its waits in its leader's mailbox as it exits, which is before the
 * leader's executor returns.  It pokes the leader, so that the next execution clears them away,
 * also if that is one of the slot's next owner.
 */
#include "postgres.h"

#include "access/xact.h"
#include "storage/ipc.h"
#include "storage/shmem.h"
#include "storage/spin.h"
#include "utils/guc.h"
#include "utils/timestamp.h"

#include "base/compat.h"
#include "base/shared.h"
#include "core/book.h"
#include "core/execution.h"
#include "history/internal.h"
#include "history/slow.h"
#include "profile/share.h"

/* wt_watch_version() is never odd. */
#define NO_VERSION 1

/* Its waits count only while the session's has_slow_mail is set, which the mutex covers too. */
typedef struct WtSharedSlowMailbox
{
	slock_t mutex;
	WtSlowWaits waits;
} WtSharedSlowMailbox;

typedef struct WtSharedSlow
{
	pg_atomic_uint32 losses;
	WtSharedSlowMailbox mailboxes[FLEXIBLE_ARRAY_MEMBER]; /* by slot */
} WtSharedSlow;

static WtSharedSlow *shared;
static int min_duration_ms = 1000;
static emit_log_hook_type previous_log_hook;
static GucStringAssignHook next_assign_application;

/* What is known of the current execution, or of a parallel worker's life. */
static struct
{
	bool end_is_wanted; /* however short it is */
	int sqlerrcode;		/* of the latest report, which need not have ended it */
	int logged_sqlerrcode;

	/* Its latest lock wait, and the time of those before that. */
	WtObstacle obstacle;
	uint64 earlier_locks_ns;

	/* If application_name has changed: when, and the earlier name that it had for longest. */
	uint64 renamed_ns;
	uint64 application_ns;
	char application[NAMEDATALEN];

	WtSlowWaits waits;
} notes;

static WT_HOT_DATA bool has_notes;
static WT_HOT_DATA bool has_ended;

/* Thresholds */

static uint64
slow_from_ns(int setting_ms)
{
	return setting_ms >= 0 ? setting_ms * (uint64) WT_NS_PER_MS : PG_UINT64_MAX;
}

static void
assign_min_duration(int setting_ms, void *extra)
{
	if (has_notes && notes.end_is_wanted)
		wt_watch.min_ns = 0;
	else if (setting_ms < 0)
		wt_watch.min_ns = PG_UINT64_MAX;
	else
		wt_watch.min_ns = Min(slow_from_ns(setting_ms), WT_UNUSUAL_MIN_NS);
}

/* The next execution must begin by clearing the notes. */
static void
use_notes(void)
{
	has_notes = true;
	wt_watch.version = NO_VERSION;
}

static void
want_end(void)
{
	use_notes();
	notes.end_is_wanted = true;
	wt_watch.min_ns = 0;
}

/* Waits */

void
wt_slow_merge_waits(WtSlowWaits *into, const WtSlowWaits *from)
{
	if (from->longest_lock_ns > into->longest_lock_ns)
	{
		into->longest_lock_ns = from->longest_lock_ns;
		into->obstacle = from->obstacle;
	}
	wt_profile_merge(&into->profile, &from->profile);
}

static void
clear_waits(WtSlowWaits *waits)
{
	memset(waits, 0, offsetof(WtSlowWaits, profile.events));
}

/* No lock wait is open, so all that the time in locks has gained is the latest one's. */
static void
take_waits(void)
{
	WtSlowWaits *waits = &notes.waits;
	uint64 locks_ns = 0;

	use_notes();
	wt_share_take(&waits->profile);
	for (int i = 0; i < waits->profile.nevents; i++)
		if (WT_EVENT_CLASS(waits->profile.events[i].event) == PG_WAIT_LOCK)
			locks_ns += waits->profile.events[i].total_ns;
	if (locks_ns - notes.earlier_locks_ns > waits->longest_lock_ns)
	{
		waits->longest_lock_ns = locks_ns - notes.earlier_locks_ns;
		waits->obstacle = notes.obstacle;
	}
	notes.earlier_locks_ns = locks_ns;
}

static void
lock_wait_begins(const WtWait *wait)
{
	if (!wt_owner.slot->foreground)
		return;
	take_waits();
	notes.obstacle =
		min_duration_ms >= 0 && wt_parcel_is_wanted() ? wt_obstacle_find(wait) : (WtObstacle){0};
}

static void
slot_clears(uint64 running_ns, uint64 reset_ns)
{
	if (has_ended)
		return;
	use_notes();
	wt_share_take(&notes.waits.profile);
	if (reset_ns != 0)
		wt_share_take_cut_wait(&notes.waits.profile, reset_ns);
}

/* Parallel workers */

static void
process_began(const WtSharedSlot *slot)
{
	wt_share_restart();
}

static void
process_ends(const WtSharedSlot *slot)
{
	WtProfile *profile = &notes.waits.profile;
	WtSharedSlowMailbox *mailbox;

	has_ended = true;
	if (slot->leader_procnumber < 0 || wt_owner.counting_since_ns == 0)
		return;
	take_waits();

	/* A worker's time is not a part of the leader's, but comes on top. */
	profile->workers = 1;
	profile->workers_running_ns = slot->current.running_ns;
	profile->waited_ns = 0;

	mailbox = &shared->mailboxes[slot->leader_procnumber];
	SpinLockAcquire(&mailbox->mutex);
	if (!wt_sessions[slot->leader_procnumber].has_slow_mail)
		clear_waits(&mailbox->waits);
	wt_slow_merge_waits(&mailbox->waits, &notes.waits);
	wt_sessions[slot->leader_procnumber].has_slow_mail = true;
	SpinLockRelease(&mailbox->mutex);
	wt_slot_poke(&wt_slots->slots[slot->leader_procnumber]);
}

static bool
take_requests(WtCapture setting, const WtWait *wait, const WtExecution *execution)
{
	wt_watch.version = NO_VERSION;
	if (wt_sessions[MyProcNumber].has_slow_mail)
		use_notes();
	return false;
}

static void
empty_mailbox(WtSlowWaits *into)
{
	WtSharedSlowMailbox *mailbox = &shared->mailboxes[MyProcNumber];

	if (!wt_sessions[MyProcNumber].has_slow_mail)
		return;
	SpinLockAcquire(&mailbox->mutex);
	wt_slow_merge_waits(into, &mailbox->waits);
	wt_sessions[MyProcNumber].has_slow_mail = false;
	SpinLockRelease(&mailbox->mutex);
}

/* Errors and names */

static void
error_reported(int sqlerrcode)
{
	use_notes();
	notes.sqlerrcode = sqlerrcode;
	if (sqlerrcode == ERRCODE_T_R_DEADLOCK_DETECTED)
		want_end();
}

/*
 * A handler can catch an error, report others, and throw the first again.  The core does not
 * hear of that, but the log does, unless log_min_messages is above "error".
 */
static void
note_logged_error(ErrorData *error)
{
	if (error->elevel >= ERROR && wt_in_main_thread())
	{
		use_notes();
		notes.logged_sqlerrcode = error->sqlerrcode;
	}
	if (previous_log_hook != NULL)
		previous_log_hook(error);
}

/* An abort ends some executions before the core knows why.  Exit also empties that stack. */
static int
find_sqlerrcode(const WtExecution *execution)
{
	if (!execution->failed && error_context_stack != NULL)
		return 0;
	return notes.logged_sqlerrcode != 0 || proc_exit_inprogress ? notes.logged_sqlerrcode :
																  notes.sqlerrcode;
}

static void
weigh_application(uint64 until_ns)
{
	uint64 held_ns = wt_clock_elapsed(Max(notes.renamed_ns, wt_execution.start_ns), until_ns);

	notes.renamed_ns = until_ns;
	if (held_ns < notes.application_ns)
		return;
	notes.application_ns = held_ns;
	strlcpy(notes.application, application_name, NAMEDATALEN);
}

/* The name at an execution's end will not do: its commit or abort undoes SET LOCAL. */
static void
assign_application(const char *name, void *extra)
{
	if (wt_execution.phase != WT_PHASE_NONE)
	{
		use_notes();
		weigh_application(wt_clock_now());
	}
	next_assign_application(name, extra);
}

/* Executions */

static WT_COLD void
clear_notes(void)
{
	empty_mailbox(&notes.waits);
	memset(&notes, 0, (char *) notes.waits.profile.events - (char *) &notes);
	assign_min_duration(min_duration_ms, NULL);
	has_notes = false;
}

static WT_HOT void
execution_begins(void)
{
	wt_share_skip();
	if (unlikely(has_notes))
		clear_notes();
	wt_watch.version = wt_watch_version();

	/* Only here can we tell that an execution goes on with an earlier portal. */
	if (wt_slow_parts_begin())
		want_end();
	else if (wt_slow_parts_are_awaited())
		wt_watch.version = NO_VERSION;
}

static void
portal_suspended(Portal portal)
{
	wt_slow_parts_suspend(portal);
	want_end();
}

/*
 * If the client was quick there was no wait for it, and the execution began, by the core's
 * reckoning, before the previous answer was sent.  On a busy machine that can be long before.
 * But it cannot have arrived before its transaction began, or its first message was stamped.
 * A procedure's later transactions begin after that of its message.
 */
static uint64
time_before_arrival_ns(TimestampTz start_time, TimestampTz first_stamp, uint64 running_ns)
{
	TimestampTz transaction = GetCurrentTransactionStartTimestamp();
	TimestampTz arrival = transaction <= GetCurrentStatementStartTimestamp() ?
							  Max(first_stamp, transaction) :
							  first_stamp;
	uint64 early_ns = arrival > start_time ? (uint64) (arrival - start_time) * WT_NS_PER_US : 0;

	/* Or the clock was stepped. */
	return early_ns <= running_ns ? early_ns : 0;
}

static void
describe_statement(WtSlowParcel *parcel, int64 queryid)
{
	const WtSharedSession *session = &wt_sessions[MyProcNumber];
	uint32 index = WT_STATEMENT_INDEX(wt_owner.slot->statement);

	parcel->procnumber = MyProcNumber;
	parcel->pid = MyProcPid;
	parcel->connection = session->connection;
	parcel->queryid = queryid;
	parcel->text_hash =
		queryid == 0 && index < session->ntext_hashes ? session->text_hashes[index] : 0;
}

/* If capture was off for a part of it, neither its waits nor its duration are known. */
static void
execution_lasted(const WtExecution *execution, uint64 at_ns, TimestampTz first_stamp)
{
	static WtSlowParcel parcel;
	uint64 early_ns;

	take_waits();
	if (!execution->executed || execution->joined || execution->cut_short)
	{
		wt_slow_parts_end(NULL, execution);
		return;
	}
	describe_statement(&parcel, execution->queryid);
	weigh_application(at_ns);
	strlcpy(parcel.application, notes.application, NAMEDATALEN);
	parcel.sqlerrcode = find_sqlerrcode(execution);
	clear_waits(&parcel.waits);
	wt_slow_merge_waits(&parcel.waits, &notes.waits);
	empty_mailbox(&parcel.waits);

	parcel.start_time = wt_clock_to_timestamp(execution->start_ns);
	parcel.duration_ns = wt_clock_elapsed(execution->start_ns + execution->idle_ns, at_ns);
	early_ns = time_before_arrival_ns(
		parcel.start_time, first_stamp,
		wt_clock_elapsed(parcel.waits.profile.waited_ns, parcel.duration_ns));
	parcel.start_time += (int64) (early_ns / WT_NS_PER_US);
	parcel.duration_ns -= early_ns;
	wt_slow_parts_end(&parcel, execution);
}

void
wt_slow_send(WtSlowParcel *parcel)
{
	WtParcelPart part = {parcel, wt_slow_parcel_bytes(parcel)};

	if (min_duration_ms < 0 || !wt_parcel_is_wanted())
		return;
	parcel->end_time = GetCurrentTimestamp();
	parcel->end_ns = wt_clock_now();
	parcel->is_slow = parcel->duration_ns >= slow_from_ns(min_duration_ms) ||
					  parcel->sqlerrcode == ERRCODE_T_R_DEADLOCK_DETECTED;
	if ((parcel->is_slow || parcel->duration_ns >= WT_UNUSUAL_MIN_NS) &&
		!wt_parcel_send(WT_PARCEL_SLOW, &part, 1))
		pg_atomic_fetch_add_u32(&shared->losses, parcel->is_slow);
}

uint32
wt_slow_take_losses(void)
{
	return pg_atomic_exchange_u32(&shared->losses, 0);
}

/* Starting */

static Size
shared_size(void)
{
	return add_size(offsetof(WtSharedSlow, mailboxes),
					mul_size(wt_slot_count(), sizeof(WtSharedSlowMailbox)));
}

static void
start_shared(void *memory)
{
	shared = memory;
	pg_atomic_init_u32(&shared->losses, 0);
	for (int i = 0; i < wt_slot_count(); i++)
		SpinLockInit(&shared->mailboxes[i].mutex);
}

void
wt_slow_init(void)
{
	static const WtSharedArea area = {"wait_timing slow executions", shared_size, start_shared};
	static const WtListener listener = {
		.process_began = process_began,
		.process_ends = process_ends,
		.take_requests = take_requests,
		.lock_wait_begins = lock_wait_begins,
		.slot_clears = slot_clears,
		.slot_cleared = wt_share_restart,
		.execution_begins = execution_begins,
		.execution_lasted = execution_lasted,
		.portal_suspended = portal_suspended,
		.error_reported = error_reported,
	};
	struct config_string *setting = WT_SETTING_AS(string, wt_find_setting("application_name"));

	wt_watch.version = NO_VERSION;
	wt_shared_add(&area);
	wt_listener_register(WT_LISTENER_SLOW, &listener);
	DefineCustomIntVariable(
		"wait_timing.slow_min_duration",
		"Sets the duration from which an execution is kept in history with its waits.",
		"Shorter ones are kept if they are slow for their statement.  -1 keeps none at all.",
		&min_duration_ms, 1000, -1, INT_MAX, PGC_SUSET, GUC_UNIT_MS, NULL, assign_min_duration,
		NULL);

	previous_log_hook = emit_log_hook;
	emit_log_hook = note_logged_error;
	next_assign_application = setting->assign_hook;
	setting->assign_hook = assign_application;
}
