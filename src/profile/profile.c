/*
 * profile.c
 *	  Keeping the profile, and passing it from parallel workers to their leader.
 *
 * A worker adds its profile to the leader's mailbox as it exits.  The leader
 * waits for that exit before its executor returns, and collects then.
 *
 * Plan nodes and nested statements share the profile's listener, and hear of waits from here.
 */
#include "postgres.h"

#include "storage/shmem.h"
#include "storage/spin.h"

#include "base/compat.h"
#include "base/shared.h"
#include "core/owner.h"
#include "profile/nested_hooks.h"
#include "profile/plan_waits.h"
#include "profile/profile.h"
#include "stats/nested_book.h"

typedef struct WtSharedMailbox
{
	bool wanted; /* the leader's "profiling", which changes only while it has no workers */
	slock_t mutex;
	WtProfile profile;
} WtSharedMailbox;

StaticAssertDecl(sizeof(WtSharedSlot) + sizeof(WtSharedMailbox) <= WT_SLOT_MAX_BYTES,
				 "a process's statistics must fit in 80 kB");

static WtProfile own_profile;
static WT_HOT_DATA bool profiling = false;

/* One for each slot. */
static WtSharedMailbox *mailboxes;

void
wt_profile_clear(WtProfile *profile)
{
	memset(profile, 0, offsetof(WtProfile, events));
}

void
wt_profile_add_event(WtProfile *profile, WtProfileEvent added)
{
	int index = 0;

	while (index < profile->nevents && profile->events[index].event != added.event)
		index++;
	if (index >= WT_PROFILE_EVENTS - 1)
	{
		index = WT_PROFILE_EVENTS - 1;
		added.event = WT_EVENT_OTHER;
	}
	if (index == profile->nevents)
		profile->events[profile->nevents++] = (WtProfileEvent){.event = added.event};
	profile->events[index].calls += added.calls;
	profile->events[index].total_ns += added.total_ns;
}

void
wt_profile_add_own(WtProfile *profile, WtProfileEvent active_waits)
{
	profile->waited_ns += active_waits.total_ns;
	wt_profile_add_event(profile, active_waits);
}

void
wt_profile_merge(WtProfile *into, const WtProfile *from)
{
	into->waited_ns += from->waited_ns;
	into->idle_ns += from->idle_ns;
	into->workers += from->workers;
	into->workers_running_ns += from->workers_running_ns;
	for (int i = 0; i < from->nevents; i++)
		wt_profile_add_event(into, from->events[i]);
}

/* Start an empty profile, or stop keeping one.  The process has a slot and no workers. */
void
wt_profile_restart(bool wanted)
{
	wt_gate_set(WT_GATE_LISTENER(WT_LISTENER_PROFILE), wt_nested_prepare() || wanted);
	if (!wanted && !profiling)
		return;
	profiling = wanted;
	mailboxes[MyProcNumber].wanted = wanted;
	wt_profile_clear(&mailboxes[MyProcNumber].profile);
	wt_profile_clear(&own_profile);
}

void
wt_profile_add_wait(const WtWait *wait)
{
	uint64 duration_ns = wait->end_ns - wait->start_ns;

	if (wt_key_state(wait->key) != WT_STATE_ACTIVE)
	{
		own_profile.idle_ns += duration_ns;
		return;
	}
	wt_profile_add_own(&own_profile, (WtProfileEvent){wt_key_event(wait->key), 1, duration_ns});
	wt_plan_waits_add(wait);
	wt_nested_book_add_wait(wait);
}

void
wt_profile_follow_leader(const WtSharedSlot *slot)
{
	Assert(slot->leader_procnumber >= 0);
	wt_nested_follow_leader(slot);
	wt_profile_restart(mailboxes[slot->leader_procnumber].wanted);
	wt_plan_waits_follow_leader(slot);
}

/* Called by every process at exit. */
void
wt_profile_hand_to_leader(const WtSharedSlot *slot)
{
	WtSharedMailbox *mailbox;

	wt_nested_book_close();
	if (!profiling)
		return;
	mailboxes[MyProcNumber].wanted = false;
	if (slot->leader_procnumber < 0 || wt_owner.counting_since_ns == 0)
		return;

	/* A worker's time is not a part of the leader's, but comes on top. */
	own_profile.workers = 1;
	own_profile.workers_running_ns = slot->current.running_ns;
	own_profile.waited_ns = own_profile.idle_ns = 0;

	mailbox = &mailboxes[slot->leader_procnumber];
	SpinLockAcquire(&mailbox->mutex);
	wt_profile_merge(&mailbox->profile, &own_profile);
	SpinLockRelease(&mailbox->mutex);
}

const WtProfile *
wt_profile_so_far(void)
{
	WtSharedMailbox *mailbox = &mailboxes[MyProcNumber];

	if (!profiling)
		wt_profile_restart(true);
	if (mailbox->profile.workers > 0)
	{
		SpinLockAcquire(&mailbox->mutex);
		wt_profile_merge(&own_profile, &mailbox->profile);
		wt_profile_clear(&mailbox->profile);
		SpinLockRelease(&mailbox->mutex);
	}
	return &own_profile;
}

/* Leave what was added since an earlier copy of the same profile. */
void
wt_profile_subtract(WtProfile *profile, const WtProfile *earlier)
{
	profile->waited_ns -= earlier->waited_ns;
	profile->idle_ns -= earlier->idle_ns;
	profile->workers -= earlier->workers;
	profile->workers_running_ns -= earlier->workers_running_ns;
	for (int i = 0; i < earlier->nevents; i++)
	{
		profile->events[i].calls -= earlier->events[i].calls;
		profile->events[i].total_ns -= earlier->events[i].total_ns;
	}
}

/* Take out events that are among its own.  One that it had no room for comes out of Other. */
void
wt_profile_remove_events(WtProfile *profile, const WtProfile *part)
{
	for (int i = 0; i < part->nevents && profile->nevents > 0; i++)
	{
		WtProfileEvent *event = profile->events;
		WtProfileEvent *last = &profile->events[profile->nevents - 1];

		while (event < last && event->event != part->events[i].event)
			event++;
		if (event->event != part->events[i].event && event->event != WT_EVENT_OTHER)
			continue;
		event->calls -= Min(event->calls, part->events[i].calls);
		event->total_ns -= Min(event->total_ns, part->events[i].total_ns);
	}
}

static int
compare_lines(const void *left, const void *right)
{
	const WtProfileLine *a = left;
	const WtProfileLine *b = right;

	if (a->total_ns != b->total_ns)
		return a->total_ns > b->total_ns ? -1 : 1;
	return wt_event_name_compare(a->name, b->name);
}

/*
 * The waits by name, largest first, and last Running: the rest of the time that
 * the process took, plus its workers'.  Returns the number of lines.
 */
int
wt_profile_report(const WtProfile *profile, uint64 elapsed_ns,
				  WtProfileLine lines[WT_PROFILE_LINES])
{
	int count = 0;

	for (int i = 0; i < profile->nevents; i++)
	{
		WtEventName name = wt_event_name(profile->events[i].event);
		int index = 0;

		if (profile->events[i].calls == 0)
			continue;
		while (index < count && wt_event_name_compare(lines[index].name, name) != 0)
			index++;
		if (index == count)
			lines[count++] = (WtProfileLine){.name = name};
		lines[index].calls += profile->events[i].calls;
		lines[index].total_ns += profile->events[i].total_ns;
	}
	qsort(lines, count, sizeof(WtProfileLine), compare_lines);

	lines[count++] = (WtProfileLine){
		.name = wt_event_name(WT_EVENT_RUNNING),
		.total_ns = wt_clock_elapsed(profile->waited_ns + profile->idle_ns, elapsed_ns) +
					profile->workers_running_ns,
	};
	return count;
}

static Size
mailboxes_size(void)
{
	return mul_size(wt_slot_count(), sizeof(WtSharedMailbox));
}

static void
start_mailboxes(void *memory)
{
	int count = wt_slot_count();

	mailboxes = memory;
	for (int i = 0; i < count; i++)
	{
		mailboxes[i].wanted = false;
		SpinLockInit(&mailboxes[i].mutex);
		wt_profile_clear(&mailboxes[i].profile);
	}
}

void
wt_profile_init(void)
{
	static const WtSharedArea area = {"wait_timing profiles", mailboxes_size, start_mailboxes};

	wt_shared_add(&area);
	wt_plan_waits_init();
	wt_nested_init();
}
