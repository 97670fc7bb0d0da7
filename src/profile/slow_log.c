/*
 * slow_log.c
 *	  The slow-statement log.
 *
 * An execution can be found to have ended in the timed path, which cannot log, and by
 * then its text may be gone.  So the text is copied when the statement is named, and a
 * slow execution's entry waits here for the next safe point.
 *
 * A client can run other statements between the parts of a portal.  The tracker ends
 * the execution then, but its entry is parked until the portal is resumed or dropped.
 */
#include "postgres.h"

#include "lib/stringinfo.h"
#include "miscadmin.h"
#include "storage/ipc.h"
#include "storage/lwlock.h"
#include "utils/guc.h"
#include "utils/portal.h"

#include "core/execution.h"
#include "profile/profile.h"
#include "profile/slow_log.h"

/* Longer text is cut, so that a session holds on to little memory. */
#define MAX_TEXT_BYTES 16384
#define CUT_MARK "..."

/* The parts of any further portal get an entry each. */
#define MAX_WATCHED_PORTALS 8

/* Besides the parked ones: the current one, and those that end before a safe point. */
#define MAX_ENTRIES (MAX_WATCHED_PORTALS + 3)

typedef enum EntryState
{
	ENTRY_FREE,
	ENTRY_CURRENT,
	ENTRY_PARKED,
	ENTRY_DUE,
} EntryState;

typedef struct Entry
{
	EntryState state;
	int min_duration_ms;	  /* the setting, as the execution found it */
	uint64 number;			  /* of its last part */
	uint64 counting_since_ns; /* changes if capture has been off */
	int64 queryid;
	uint64 duration_ns;
	WtProfile profile;
	char text[MAX_TEXT_BYTES + sizeof(CUT_MARK)]; /* empty if it is not known */
} Entry;

typedef struct Watch
{
	Portal portal; /* NULL if the callback is not linked */
	Entry *parked; /* or NULL */
	MemoryContextCallback on_drop;
} Watch;

static int min_duration_ms = -1;

static Entry entries[MAX_ENTRIES];
static Entry *current; /* NULL if this execution is not to be logged */
static WT_HOT_DATA int ndue;
static Watch watches[MAX_WATCHED_PORTALS];

/* For NULL, a free one.  Returns NULL if there is none. */
static Watch *
find_watch(Portal portal)
{
	for (int i = 0; i < MAX_WATCHED_PORTALS; i++)
		if (watches[i].portal == portal)
			return &watches[i];
	return NULL;
}

/* If capture has been off, a part of it may have gone unseen. */
static bool
is_whole(const Entry *entry)
{
	return entry->counting_since_ns == wt_owner.counting_since_ns && !wt_gate_has(WT_GATE_OFF);
}

static void
conclude(Entry *entry)
{
	bool slow = (double) entry->duration_ns >= entry->min_duration_ms * WT_NS_PER_MS;

	entry->state = slow ? ENTRY_DUE : ENTRY_FREE;
	ndue += slow;
	if (slow)
		wt_execution_want_safe_point();
}

static void
portal_dropped(void *arg)
{
	Watch *watch = arg;

	if (watch->parked != NULL && is_whole(watch->parked))
		conclude(watch->parked);
	else if (watch->parked != NULL)
		watch->parked->state = ENTRY_FREE;
	watch->portal = NULL;
	watch->parked = NULL;
}

/* If capture was off for a part of it, waits would pass for Running. */
static void
begin_entry(const WtExecution *execution)
{
	wt_profile_restart(min_duration_ms >= 0);
	current = NULL;
	for (int i = 0; i < MAX_ENTRIES && current == NULL; i++)
		if (entries[i].state == ENTRY_FREE && min_duration_ms >= 0 && !execution->joined)
			current = &entries[i];
	if (current == NULL)
		return;
	current->state = ENTRY_CURRENT;
	current->min_duration_ms = min_duration_ms;
	current->counting_since_ns = wt_owner.counting_since_ns;
	current->duration_ns = 0;
	current->text[0] = '\0';
	wt_profile_clear(&current->profile);
}

static void
execution_named(const WtExecution *execution, WtStatementText text, bool is_new)
{
	const char *start;
	int length;
	bool cut;

	if (is_new)
		begin_entry(execution);
	if (current == NULL || text.string == NULL)
		return;
	start = wt_statement_text_clip(text, MAX_TEXT_BYTES, &length, &cut);
	memcpy(current->text, start, length);
	strlcpy(current->text + length, cut ? CUT_MARK : "", sizeof(CUT_MARK));
}

static void
execution_runs(const WtExecution *execution)
{
	Watch *watch = execution->portal != NULL ? find_watch(execution->portal) : NULL;

	if (current == NULL || watch == NULL || watch->parked == NULL)
		return;
	current->state = ENTRY_FREE;
	current = watch->parked;
	current->state = ENTRY_CURRENT;
	watch->parked = NULL;
}

static void
execution_rests(const WtExecution *execution)
{
	Watch *watch;

	if (current == NULL || find_watch(execution->portal) != NULL ||
		(watch = find_watch(NULL)) == NULL)
		return;
	*watch = (Watch){execution->portal, .on_drop = {portal_dropped, watch}};
	MemoryContextRegisterResetCallback(execution->portal->portalContext, &watch->on_drop);
}

static void
execution_ended(const WtExecution *execution, uint64 at_ns)
{
	Entry *entry = current;
	Watch *watch = execution->phase == WT_PHASE_READY && execution->portal != NULL ?
					   find_watch(execution->portal) :
					   NULL;

	if (entry == NULL)
		return;
	current = NULL;
	entry->number = execution->number;
	entry->queryid = execution->queryid;
	entry->duration_ns += wt_clock_elapsed(execution->start_ns + execution->idle_ns, at_ns);
	wt_profile_merge(&entry->profile, wt_profile_so_far());

	if (!execution->executed || execution->cut_short || !is_whole(entry))
		entry->state = ENTRY_FREE;
	else if (watch != NULL && watch->parked == NULL)
	{
		entry->state = ENTRY_PARKED;
		watch->parked = entry;
	}
	else
		conclude(entry);
}

static void
describe_waits(const Entry *entry, StringInfo detail)
{
	WtProfileLine lines[WT_PROFILE_LINES];
	int count =
		wt_profile_report(&entry->profile, entry->duration_ns + entry->profile.idle_ns, lines);

	if (entry->profile.workers > 0)
		appendStringInfo(detail,
						 "Waits, with " UINT64_FORMAT " parallel %s:", entry->profile.workers,
						 entry->profile.workers == 1 ? "worker" : "workers");
	else
		appendStringInfoString(detail, "Waits:");

	for (int i = 0; i < count - 1; i++)
		appendStringInfo(detail, " %s:%s %.3f ms (" UINT64_FORMAT " %s),", lines[i].name.type,
						 lines[i].name.name, (double) lines[i].total_ns / WT_NS_PER_MS,
						 lines[i].calls, lines[i].calls == 1 ? "call" : "calls");
	appendStringInfo(detail, " Running %.3f ms.",
					 (double) lines[count - 1].total_ns / WT_NS_PER_MS);
}

static void
log_entry(const Entry *entry)
{
	StringInfoData message;
	StringInfoData detail;

	initStringInfo(&message);
	appendStringInfo(&message, "wait profile: duration: %.3f ms",
					 (double) entry->duration_ns / WT_NS_PER_MS);
	if (entry->queryid != 0)
		appendStringInfo(&message, "  queryid: " INT64_FORMAT, entry->queryid);
	if (entry->text[0] != '\0')
		appendStringInfo(&message, "  statement: %s", entry->text);

	initStringInfo(&detail);
	describe_waits(entry, &detail);

	ereport(LOG_SERVER_ONLY, errmsg_internal("%s", message.data),
			errdetail_internal("%s", detail.data), errhidestmt(true), errhidecontext(true));
	pfree(message.data);
	pfree(detail.data);
}

/*
 * This runs at the end of a message, where an error would come from nowhere.  Memory
 * can still run out, and a log hook can fail, so give up the entry then.  No LWLock is
 * held at a safe point, so any that is held afterwards is the failure's.
 *
 * It also runs while the process exits.  The server would then make the error fatal,
 * and the process would never leave its slot.
 */
static pg_noinline void
log_entry_or_give_up(const Entry *entry)
{
	MemoryContext context = CurrentMemoryContext;
	uint32 interrupt_holdoff = InterruptHoldoffCount;
	uint32 cancel_holdoff = QueryCancelHoldoffCount;
	bool exiting = proc_exit_inprogress;
	bool exit_on_error = ExitOnAnyError;

	/* Or a cancel could be among the errors that we drop. */
	HOLD_INTERRUPTS();
	proc_exit_inprogress = ExitOnAnyError = false;
	PG_TRY();
	{
		log_entry(entry);
	}
	PG_CATCH();
	{
		MemoryContextSwitchTo(context);
		FlushErrorState();
		LWLockReleaseAll();
	}
	PG_END_TRY();
	proc_exit_inprogress = exiting;
	ExitOnAnyError = exit_on_error;
	InterruptHoldoffCount = interrupt_holdoff;
	QueryCancelHoldoffCount = cancel_holdoff;
}

/* In the order in which they ended. */
static void
write_due_entries(void)
{
	for (; ndue > 0; ndue--)
	{
		Entry *first = NULL;

		for (Entry *entry = entries; entry < entries + MAX_ENTRIES; entry++)
			if (entry->state == ENTRY_DUE && (first == NULL || entry->number < first->number))
				first = entry;
		Assert(first != NULL);
		log_entry_or_give_up(first);
		first->state = ENTRY_FREE;
	}
}

static void
process_began(const WtSharedSlot *slot)
{
	if (slot->leader_procnumber >= 0)
		wt_profile_follow_leader(slot);
	else if (MyBackendType == B_BACKEND)
		wt_profile_restart(min_duration_ms >= 0);
}

static void
process_ends(const WtSharedSlot *slot)
{
	write_due_entries();
	wt_profile_hand_to_leader(slot);
}

/* Listening stops when an execution finds that nobody wants it. */
static void
assign_min_duration(int value, void *extra)
{
	if (value >= 0 && MyBackendType == B_BACKEND && wt_owner.slot != NULL)
		wt_gate_set(WT_GATE_LISTENER(WT_LISTENER_PROFILE), true);
}

void
wt_slow_log_init(void)
{
	static const WtListener listener = {
		.process_began = process_began,
		.process_ends = process_ends,
		.wait_ended = wt_profile_add_wait,
		.execution_named = execution_named,
		.execution_runs = execution_runs,
		.execution_rests = execution_rests,
		.execution_ended = execution_ended,
		.safe_point = write_due_entries,
	};

	wt_listener_register(WT_LISTENER_PROFILE, &listener);
	DefineCustomIntVariable("wait_timing.log_min_duration",
							"Sets the duration from which a statement's waits are logged.",
							"0 logs every statement; -1 logs none.", &min_duration_ms, -1, -1,
							INT_MAX, PGC_SUSET, GUC_UNIT_MS, NULL, assign_min_duration, NULL);
}
