/*
 * recorder.c
 *	  When an interval ends, and the round in which the worker gathers it.
 *
 * An interval ends at each second of the wall clock, and in between for a mark or a
 * reader.  Its length is by the steady clock, so a step of the wall clock only changes
 * where the next one starts.
 */
#include "postgres.h"

#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "base/change_count.h"
#include "base/compat.h"
#include "base/shared.h"
#include "history/archive.h"
#include "history/internal.h"
#include "history/lock_watch.h"
#include "history/name_cache.h"
#include "history/recorder.h"
#include "history/sheet.h"
#include "history/slow.h"
#include "history/transaction.h"

#define US_PER_MS 1000

/* However often readers ask, they get no shorter interval. */
#define MIN_INTERVAL_US 10000

/* A worker that wakes no later than this after a second ends the interval at that second. */
#define MAX_LATE_US 50000

/* If the two clocks part by more than this in an interval, the wall clock was stepped. */
#define MAX_DRIFT_US 200000

/* How long a round that must be complete waits for processes that are between generations. */
#define PATIENCE_MS 200

/* In one interval, where all have the same time.  More could crowd out the other marks. */
#define MAX_RESET_MARKS 100

/* A moment by both clocks. */
typedef struct Instant
{
	TimestampTz time;
	uint64 ns;
} Instant;

/* When shared memory was made: all that slots hold at first is from after it. */
static const Instant *server_started;

static struct
{
	bool is_recording;
	WtLastRun last_run;
	Instant start; /* of the open interval */
	TimestampTz histograms_since;
	List *marks; /* WtMarkParcels that await the next round */

	/* As they were at the start of the interval. */
	WtCpuTimes postmaster;
	WtCpuLimits limits;
} recorder;

/* A reading that the scheduler has come between would look like a step. */
static Instant
read_clocks(void)
{
	Instant now;

	do
	{
		now.ns = wt_clock_now();
		now.time = GetCurrentTimestamp();
	} while (wt_clock_elapsed(now.ns, wt_clock_now()) > (uint64) WT_NS_PER_MS);
	return now;
}

static TimestampTz
round_down(TimestampTz time, int64 unit_us)
{
	return time - (time % unit_us + unit_us) % unit_us;
}

static int64
steady_us_since_start(Instant now)
{
	return (int64) wt_clock_elapsed(recorder.start.ns, now.ns) / WT_NS_PER_US;
}

/* Gathering */

static void
keep_mark(const WtMarkParcel *mark)
{
	size_t bytes = offsetof(WtMarkParcel, label) + strlen(mark->label) + 1;
	MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);

	recorder.marks = lappend(recorder.marks, memcpy(palloc(bytes), mark, bytes));
	MemoryContextSwitchTo(caller);
}

static void
receive(WtParcelKind kind, char *parcel)
{
	switch (kind)
	{
		case WT_PARCEL_TALLY:
			wt_growth_add(wt_tally_unpack(parcel));
			break;
		case WT_PARCEL_TEXT:
			wt_texts_receive(parcel);
			break;
		case WT_PARCEL_TEXT_REQUEST:
			wt_texts_serve_request(parcel);
			break;
		case WT_PARCEL_SLOW:
			wt_slow_receive(parcel, recorder.start.ns);
			break;
		case WT_PARCEL_MARK:
			keep_mark((const WtMarkParcel *) parcel);
			break;
	}
}

/* Returns false if the process was between two generations. */
static bool
look_at_process(int procnumber, WtTallyRequest request)
{
	const volatile WtSharedSession *session = &wt_sessions[procnumber];
	uint32 generation = wt_copy_begin(&session->generation);
	bool has_run;
	WtTally tally;

	if (generation % 2 != 0)
		return false;
	if (session->pid == 0 || !wt_growth_is_possible(procnumber, request.with_buckets, &has_run))
		return wt_copy_end(&session->generation, generation);

	tally = wt_tally_take(procnumber, request);
	if (!wt_copy_end(&session->generation, generation))
		return false;
	tally.head->has_cpu =
		has_run && wt_machine_follow_process(procnumber, tally.head->pid, &tally.head->cpu);

	/* Earlier generations have sent their last tallies, and this one may have by now. */
	if (wt_growth_compare_generation(tally.head) > 0)
		wt_parcel_receive(receive);
	wt_growth_add(tally);
	return true;
}

/* What a process that cannot be looked at has added goes into a later interval. */
static void
gather(uint64 until_ns, bool with_histograms, bool must_be_complete)
{
	WtTallyRequest request = {
		.until_ns = until_ns, .with_buckets = with_histograms, .with_shares = true};
	int patience_ms = must_be_complete ? PATIENCE_MS : 0;
	int count = wt_slot_count();

	for (int i = 0; i < count; i++)
	{
		if (wt_slot_owner(&wt_slots->slots[i]) == 0 || look_at_process(i, request))
			continue;
		while (!look_at_process(i, request) && patience_ms-- > 0)
			pg_usleep(US_PER_MS);
	}
	wt_machine_end_round();
	wt_parcel_receive(receive);
}

static void
measure_machine(WtSystemFigures *system)
{
	WtCpuLimits limits = wt_machine_read_limits();
	WtCpuTimes postmaster;

	system->capacity_ns =
		limits.cpus > 0 ? (uint64) (limits.cpus * (double) system->recorded_ns) : WT_NOT_MEASURED;
	system->throttled_ns = limits.knows_throttling && recorder.limits.knows_throttling ?
							   limits.throttled_ns - recorder.limits.throttled_ns :
							   WT_NOT_MEASURED;
	recorder.limits = limits;

	if (!wt_machine_read_process(PostmasterPid, &postmaster))
	{
		system->cpu_ns = system->runqueue_ns = WT_NOT_MEASURED;
		return;
	}
	system->cpu_ns += postmaster.cpu_ns - recorder.postmaster.cpu_ns;
	system->runqueue_ns += postmaster.runqueue_ns - recorder.postmaster.runqueue_ns;
	recorder.postmaster = postmaster;
}

/* Ending an interval */

/* Returns the processes that wait for them. */
static List *
take_marks(void)
{
	List *askers = NIL;
	int resets = 0;
	ListCell *cell;

	foreach(cell, recorder.marks)
	{
		const WtMarkParcel *mark = lfirst(cell);

		if (mark->procnumber >= 0)
		{
			wt_draft_add_mark(mark->kind, mark->label);
			askers = lappend_int(askers, mark->procnumber);
		}
		else if (resets++ < MAX_RESET_MARKS)
			wt_draft_add_mark(mark->kind, NULL);
	}
	list_free_deep(recorder.marks);
	recorder.marks = NIL;
	return askers;
}

static void
mark_losses(void)
{
	uint32 losses = wt_parcel_take_losses();

	if (losses == 0)
		return;
	wt_draft_add_mark("loss", psprintf("the worker fell behind, and processes dropped their "
									   "latest figures %u times",
									   losses));
	ereport(LOG, errmsg("wait_timing's history lacks some figures, because its worker fell behind"),
			errhint("See whether the volume of \"wait_timing.history_directory\" stalls."));
}

/* Returns where the interval ends by its own reckoning, which differs after a step. */
static TimestampTz
find_end_time(Instant end)
{
	int64 steady_us = steady_us_since_start(end);
	int64 step_us = end.time - (recorder.start.time + steady_us);

	/* NTP slews by up to a twelfth, which adds up if the worker was held up for long. */
	if (Max(step_us, -step_us) <= MAX_DRIFT_US + steady_us / 10 && end.time >= recorder.start.time)
		return end.time;
	wt_draft_add_mark(
		"clock", psprintf("the clock was stepped by %+.3f s", (double) step_us / USECS_PER_SEC));
	return recorder.start.time + steady_us;
}

static void
end_interval(Instant end, WtRequests requests)
{
	List *askers = take_marks();
	TimestampTz end_time;
	WtHistoryInterval *interval;
	bool ends_minute;
	bool with_histograms;
	bool is_urgent;
	ListCell *cell;

	mark_losses();
	end_time = find_end_time(end);
	is_urgent = requests.any_unserved || wt_draft_has_marks();
	ends_minute =
		round_down(end_time, USECS_PER_MINUTE) != round_down(recorder.start.time, USECS_PER_MINUTE);
	with_histograms = requests.histograms || wt_draft_has_marks() || ends_minute;
	if (is_urgent)
		wt_lock_watch_catch_up();
	gather(end.ns, with_histograms, is_urgent);
	wt_slow_end_interval(ends_minute, is_urgent);
	wt_draft_system()->recorded_ns = wt_clock_elapsed(recorder.start.ns, end.ns);
	measure_machine(wt_draft_system());

	interval = wt_draft_finish(recorder.start.time, end_time, with_histograms);
	interval->histograms_since = recorder.histograms_since;
	wt_archive_append(interval, is_urgent);
	wt_draft_clear();

	recorder.start = end;
	if (with_histograms)
		recorder.histograms_since = end.time;
	foreach(cell, askers)
		wt_requests_answer_mark(lfirst_int(cell), end_time);
	wt_requests_serve(requests);
}

/* Negative if it has passed.  Zero after a step back of the wall clock. */
static int64
time_to_next_second(Instant now)
{
	if (now.time < recorder.start.time ||
		steady_us_since_start(now) > now.time - recorder.start.time + MAX_DRIFT_US)
		return 0;
	return round_down(recorder.start.time, USECS_PER_SEC) + USECS_PER_SEC - now.time;
}

long
wt_recorder_run(void)
{
	WtRequests requests = wt_requests_read();
	int64 left_us;
	bool is_asked;
	Instant now;

	wt_parcel_receive(receive);
	wt_server_marks_check_promotion();
	if (!recorder.is_recording)
	{
		(void) take_marks();
		wt_draft_clear();
		wt_requests_serve(requests);
		return -1;
	}

	is_asked = requests.any_unserved || recorder.marks != NIL || wt_draft_has_marks();
	now = read_clocks();
	left_us = time_to_next_second(now);
	if (is_asked)
		left_us = Min(left_us, recorder.start.time + MIN_INTERVAL_US - now.time);
	if (left_us <= 0)
	{
		if (!is_asked && -left_us <= MAX_LATE_US)
			now = (Instant){now.time + left_us, now.ns + left_us * WT_NS_PER_US};
		end_interval(now, requests);

		/* A mark that came during the round is due at once. */
		left_us = recorder.marks != NIL ? 0 : time_to_next_second(read_clocks());
	}
	return (Max(left_us, 0) + US_PER_MS - 1) / US_PER_MS;
}

/* Starting and stopping */

static void
append_mark(TimestampTz time, const char *kind)
{
	WtHistoryInterval *interval;

	wt_draft_add_mark(kind, NULL);
	interval = wt_draft_finish(time, time, true);
	interval->histograms_since = time;
	wt_archive_append(interval, true);
	wt_draft_clear();
}

/*
 * If processes have sent their tallies ever since the server started, all that they hold is
 * new.  Otherwise a first round finds out where they stand, and is thrown away.
 */
static void
start_recording(void)
{
	bool is_complete = wt_parcel_is_wanted();

	wt_parcel_set_wanted(true);
	recorder.start = is_complete ? *server_started : read_clocks();
	recorder.limits = wt_machine_read_limits();
	if (!is_complete)
	{
		wt_growth_forget();
		gather(recorder.start.ns, true, true);
		(void) wt_draft_finish(recorder.start.time, recorder.start.time, true);
		(void) wt_parcel_take_losses();
		wt_slow_forget();
	}
	(void) wt_machine_read_process(PostmasterPid, &recorder.postmaster);
	wt_draft_clear();

	if (recorder.last_run.exists && !recorder.last_run.stopped)
		append_mark(recorder.last_run.end_time, "crash");
	recorder.last_run.stopped = true;
	append_mark(recorder.start.time, "start");
	recorder.histograms_since = recorder.start.time;
	recorder.is_recording = true;
}

void
wt_recorder_stop(void)
{
	WtRequests requests = wt_requests_read();

	if (!recorder.is_recording)
		return;
	wt_parcel_receive(receive);
	wt_draft_add_mark("stop", wt_history_enabled ? NULL : "wait_timing.history is off");
	end_interval(read_clocks(), requests);
	recorder.is_recording = false;
}

void
wt_recorder_start(void)
{
	recorder.last_run = wt_archive_open();
	wt_texts_start();
	wt_draft_clear();
}

void
wt_recorder_apply_settings(void)
{
	wt_server_marks_check_settings();
	if (!wt_history_enabled)
	{
		wt_recorder_stop();
		wt_parcel_set_wanted(false);
	}
	else if (!recorder.is_recording)
		start_recording();
}

static Size
start_size(void)
{
	return sizeof(Instant);
}

static void
note_server_start(void *memory)
{
	*(Instant *) memory = read_clocks();
	server_started = memory;
}

void
wt_history_init(void)
{
	static const WtSharedArea area = {"wait_timing recorder", start_size, note_server_start};

	DefineCustomBoolVariable("wait_timing.history", "Keeps the waits of each second in files.",
							 NULL, &wt_history_enabled, true, PGC_SIGHUP, 0, NULL, NULL, NULL);
	wt_archive_init();
	wt_session_init();
	wt_obstacle_init();
	wt_sheet_init();
	wt_slow_init();
	wt_parcel_init();
	wt_texts_init();
	wt_requests_init();
	wt_transaction_init();
	wt_name_cache_init();
	wt_lock_watch_init();
	wt_shared_add(&area);
}
