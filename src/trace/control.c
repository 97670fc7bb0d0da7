/*
 * control.c
 *	  Requests to trace other processes.
 *
 * A request is a note in shared memory.  Its author pokes the slots of those it
 * concerns, and each of them works out for itself, before its next wait,
 * whether it is traced.  Authors hold wt_trace_lock; readers take no lock, and
 * one that finds a request half written gives up, because a poke will follow.
 */
#include "postgres.h"

#include "base/change_count.h"
#include "base/compat.h"
#include "base/shared.h"
#include "core/owner.h"
#include "trace/control.h"
#include "trace/ring.h"

typedef struct WtRequest
{
	int pid; /* whom it is about, if it is about one process */
	uint64 issued_ns;
	uint64 until_ns;
	uint64 stopped_ns; /* when a request to stop came, or zero */
	WtTraceOptions options;
} WtRequest;

typedef struct WtSharedRequest
{
	uint32 changecount;
	WtRequest request;
} WtSharedRequest;

typedef struct WtSharedTarget
{
	WtSharedRequest request;
	uint64 untraced_until_ns; /* written by the process: it has no ring, and wants one until then */
} WtSharedTarget;

/* A request about the part of the foreground that matches.  Its change count covers both. */
typedef struct WtSharedFiltered
{
	WtSharedRequest request;
	WtIdentityFilter filter;
} WtSharedFiltered;

typedef struct WtSharedControl
{
	WtSharedRequest foreground;
	uint64 latest_issued_ns; /* of a request about the foreground or a part of it; for authors */
	int nfiltered;			 /* those that were ever used */
	WtSharedFiltered filtered[WT_MAX_FILTERS];
	WtSharedTarget targets[FLEXIBLE_ARRAY_MEMBER]; /* by slot */
} WtSharedControl;

static WtSharedControl *control;

static Size
control_size(void)
{
	return offsetof(WtSharedControl, targets) + wt_slot_count() * sizeof(WtSharedTarget);
}

static void
start_control(void *memory)
{
	control = memset(memory, 0, control_size());
}

void
wt_control_init(void)
{
	static const WtSharedArea area = {"wait_timing trace control", control_size, start_control,
									  .for_every_process = true};

	wt_shared_add(&area);
}

static void
write_request(WtSharedRequest *shared, WtRequest request)
{
	wt_change_begin(&shared->changecount);
	shared->request = request;
	wt_change_end(&shared->changecount);
}

/* It stays, cut short, for a process that has been in one wait all the while it lasted. */
static void
stop_request(WtSharedRequest *shared, int pid)
{
	WtRequest request = shared->request.pid == pid ? shared->request : (WtRequest){.pid = pid};

	/* A second stop must not make a request seem to have lasted until then. */
	if (request.stopped_ns > control->latest_issued_ns)
		return;
	request.stopped_ns = wt_clock_now();
	request.until_ns = Min(request.until_ns, request.stopped_ns);
	write_request(shared, request);
}

static bool
read_request(const WtSharedRequest *shared, WtRequest *request)
{
	uint32 before = wt_copy_begin(&shared->changecount);

	*request = shared->request;
	return wt_copy_end(&shared->changecount, before);
}

/* With capture off, the slot knows of no wait, and none can be cut in two. */
static bool
awaits_client(int procnumber)
{
	const WtSharedSlot *slot = &wt_slots->slots[procnumber];
	WtSharedCurrent current = slot->current; /* not whole, but good enough for a guess */
	WtKey key = wt_current_is_waiting(&current) ? wt_current_key(&current) : 0;

	if (slot->capture == WT_CAPTURE_OFF)
		return ProcGlobal->allProcs[procnumber].wait_event_info == WAIT_EVENT_CLIENT_READ;
	return wt_key_event(key) == WAIT_EVENT_CLIENT_READ && wt_key_state(key) != WT_STATE_ACTIVE;
}

/* The wait for the client goes on afterwards, as it does after any signal. */
void
wt_control_wake_idle(int procnumber)
{
	WtSharedSlot *slot = &wt_slots->slots[procnumber];
	bool wants_ring = control->targets[procnumber].untraced_until_ns != 0;

	if (slot->pid == 0 || (slot->capture != WT_CAPTURE_TRACE && !wants_ring) ||
		!awaits_client(procnumber))
		return;
	wt_slot_poke(slot);
	SetLatch(&ProcGlobal->allProcs[procnumber].procLatch);
}

static bool
request_one(WtRequest request)
{
	int procnumber;

	LWLockAcquire(wt_trace_lock, LW_EXCLUSIVE);
	procnumber = wt_slot_find(request.pid);
	if (procnumber >= 0)
	{
		request.issued_ns = wt_clock_now();
		if (request.until_ns != 0)
			write_request(&control->targets[procnumber].request, request);
		else
			stop_request(&control->targets[procnumber].request, request.pid);
		wt_slot_poke_all(); /* for its parallel workers */
	}
	LWLockRelease(wt_trace_lock);
	if (procnumber >= 0 && request.until_ns == 0)
		wt_control_wake_idle(procnumber);
	else if (procnumber >= 0)
		wt_owner_alert_all();
	return procnumber >= 0;
}

bool
wt_control_start(int pid, uint64 until_ns, WtTraceOptions options)
{
	return request_one((WtRequest){.pid = pid, .until_ns = until_ns, .options = options});
}

bool
wt_control_stop(int pid)
{
	return request_one((WtRequest){.pid = pid});
}

void
wt_control_start_all(uint64 until_ns, WtTraceOptions options)
{
	LWLockAcquire(wt_trace_lock, LW_EXCLUSIVE);
	control->latest_issued_ns = wt_clock_now();
	write_request(&control->foreground, (WtRequest){.issued_ns = control->latest_issued_ns,
													.until_ns = until_ns,
													.options = options});
	wt_slot_poke_all();
	LWLockRelease(wt_trace_lock);
	wt_owner_alert_all();
}

/* The one with this filter, else an unused one, else the one that ran out first; or NULL. */
static WtSharedFiltered *
place_for_filter(const WtIdentityFilter *filter)
{
	WtSharedFiltered *first_to_end = &control->filtered[0];

	for (int i = 0; i < control->nfiltered; i++)
	{
		WtSharedFiltered *place = &control->filtered[i];

		if (memcmp(&place->filter, filter, sizeof(*filter)) == 0)
			return place;
		if (place->request.request.until_ns < first_to_end->request.request.until_ns)
			first_to_end = place;
	}
	if (control->nfiltered < WT_MAX_FILTERS)
		return &control->filtered[control->nfiltered++];
	return first_to_end->request.request.until_ns <= wt_clock_now() ? first_to_end : NULL;
}

bool
wt_control_start_matching(const WtIdentityFilter *filter, uint64 until_ns, WtTraceOptions options)
{
	WtSharedFiltered *place;

	LWLockAcquire(wt_trace_lock, LW_EXCLUSIVE);
	place = place_for_filter(filter);
	if (place != NULL)
	{
		control->latest_issued_ns = wt_clock_now();
		wt_change_begin(&place->request.changecount);
		place->filter = *filter;
		place->request.request = (WtRequest){
			.issued_ns = control->latest_issued_ns, .until_ns = until_ns, .options = options};
		wt_change_end(&place->request.changecount);
		wt_slot_poke_all();
	}
	LWLockRelease(wt_trace_lock);
	wt_owner_alert_all();
	return place != NULL;
}

void
wt_control_stop_all(void)
{
	LWLockAcquire(wt_trace_lock, LW_EXCLUSIVE);
	stop_request(&control->foreground, 0);
	for (int i = 0; i < control->nfiltered; i++)
		stop_request(&control->filtered[i].request, 0);
	for (int i = 0; i < wt_slot_count(); i++)
		if (wt_slots->slots[i].foreground)
			stop_request(&control->targets[i].request, wt_slots->slots[i].pid);
	wt_slot_poke_all();
	LWLockRelease(wt_trace_lock);

	for (int i = 0; i < wt_slot_count(); i++)
		wt_control_wake_idle(i);
}

static WtSharedTarget *
own_target(void)
{
	return &control->targets[wt_owner.slot - wt_slots->slots];
}

/* Read what has been asked of the process in a slot. */
static bool
read_target(int procnumber, WtRequest *request)
{
	if (!read_request(&control->targets[procnumber].request, request))
		return false;
	if (request->pid != wt_slots->slots[procnumber].pid)
		*request = (WtRequest){0};
	return true;
}

/* A request to stop a process also excuses it from an earlier one about many. */
static void
excuse(WtRequest *about_many, const WtRequest *about_one)
{
	if (about_one->stopped_ns > about_many->issued_ns)
		about_many->until_ns = Min(about_many->until_ns, about_one->stopped_ns);
}

static void
add_reason(WtTraceDemand *demand, const WtSharedSlot *slot, const WtRequest *request, uint64 now_ns)
{
	WtTraceOptions *options = &demand->options;

	if (request->until_ns <= now_ns)
		return;
	demand->wanted = true;
	demand->from_birth |= request->issued_ns <= slot->born_ns;

	/* A very short request can run out before it is written, and still claims the waits in
	 * progress. */
	if (request->issued_ns != 0)
		demand->since_ns = Min(demand->since_ns, Min(request->issued_ns, request->until_ns - 1));
	demand->review_ns = Min(demand->review_ns, request->until_ns);
	demand->until_ns = Max(demand->until_ns, request->until_ns);
	options->min_duration_ns = Min(options->min_duration_ns, request->options.min_duration_ns);
	options->stacks |= request->options.stacks;
	options->query_text |= request->options.query_text;
}

/* Returns false if a request is being written, or the process is changing its name. */
static bool
add_filtered_reasons(WtTraceDemand *demand, const WtSharedSlot *slot, const WtRequest *own,
					 const WtRequest *leaders, uint64 now_ns)
{
	int count = *(const volatile int *) &control->nfiltered;
	uint64 others_since_ns = demand->since_ns;
	WtIdentity identity;

	if (count == 0)
		return true;
	if (!wt_identity_read((int) (slot - wt_slots->slots), &identity))
		return false;
	for (int i = 0; i < count; i++)
	{
		const WtSharedFiltered *shared = &control->filtered[i];
		uint32 before = wt_copy_begin(&shared->request.changecount);
		WtSharedFiltered copy = *shared;

		if (!wt_copy_end(&shared->request.changecount, before))
			return false;
		excuse(&copy.request.request, own);
		excuse(&copy.request.request, leaders);
		if (wt_identity_matches(&identity, &copy.filter))
			add_reason(demand, slot, &copy.request.request, now_ns);
	}

	/* Under its earlier name, the process may not have been asked for. */
	demand->since_ns = Min(others_since_ns, Max(demand->since_ns, identity.since_ns));
	return true;
}

/* Requests count if they last beyond "now_ns".  Returns false if one is being written. */
static bool
read_demand(const WtSharedSlot *slot, WtCapture setting, uint64 now_ns, WtTraceDemand *demand)
{
	int leader = *(const volatile int *) &slot->leader_procnumber;
	WtRequest foreground = {0};
	WtRequest own;
	WtRequest leaders = {0};

	if ((slot->foreground && !read_request(&control->foreground, &foreground)) ||
		!read_target((int) (slot - wt_slots->slots), &own) ||
		(leader >= 0 && !read_target(leader, &leaders)))
		return false;
	excuse(&foreground, &own);
	excuse(&foreground, &leaders);

	/* A request about an earlier process of this pid is void. */
	if (own.issued_ns < slot->born_ns)
		own.until_ns = 0;

	*demand = (WtTraceDemand){
		.by_setting = setting == WT_CAPTURE_TRACE,
		.since_ns = WT_TRACE_FOREVER,
		.review_ns = WT_TRACE_FOREVER,
		.options.min_duration_ns = PG_UINT64_MAX,
	};
	add_reason(demand, slot, &own, now_ns);
	add_reason(demand, slot, &leaders, now_ns);
	add_reason(demand, slot, &foreground, now_ns);
	if (setting == WT_CAPTURE_TRACE)
	{
		WtRequest settings = {.until_ns = WT_TRACE_FOREVER, .options = wt_trace_settings_options()};

		add_reason(demand, slot, &settings, now_ns);
	}
	return !slot->foreground || add_filtered_reasons(demand, slot, &own, &leaders, now_ns);
}

bool
wt_control_read_demand(WtCapture setting, uint64 now_ns, WtTraceDemand *demand)
{
	return read_demand(wt_owner.slot, setting, now_ns, demand);
}

uint64
wt_control_asked_until(int procnumber, uint64 at_ns)
{
	WtTraceDemand demand;

	if (!read_demand(&wt_slots->slots[procnumber], WT_CAPTURE_OFF, at_ns, &demand) ||
		!demand.wanted)
		return WT_TRACE_FOREVER;
	return demand.until_ns;
}

void
wt_control_set_untraced(uint64 until_ns)
{
	WtSharedTarget *target = own_target();

	if (target->untraced_until_ns == until_ns)
		return;
	target->untraced_until_ns = until_ns;

	/* Say so before looking for a ring; pairs with wt_ring_free(), which is followed by pokes. */
	pg_memory_barrier();
}

int
wt_control_count_untraced(void)
{
	uint64 now_ns = wt_clock_now();
	int count = 0;

	for (int i = 0; i < wt_slot_count(); i++)
		count += control->targets[i].untraced_until_ns > now_ns;
	return count;
}

int
wt_control_count_promised(int except_pid)
{
	uint64 now_ns = wt_clock_now();
	int count = 0;

	LWLockAcquire(wt_trace_lock, LW_SHARED);
	for (int i = 0; i < wt_slot_count(); i++)
	{
		const WtRequest *request = &control->targets[i].request.request;
		const WtSharedSlot *slot = &wt_slots->slots[i];

		count += request->until_ns > now_ns && request->pid == slot->pid &&
				 request->pid != except_pid && slot->capture != WT_CAPTURE_TRACE;
	}
	LWLockRelease(wt_trace_lock);
	return count;
}

/* A ring has come free. */
void
wt_control_poke_untraced(void)
{
	for (int i = 0; i < wt_slot_count(); i++)
		if (control->targets[i].untraced_until_ns != 0)
			wt_slot_poke(&wt_slots->slots[i]);
}
