/*
 * slow_parts.c
 *	  Putting together an execution whose portal is read in parts.
 *
 * If the client runs other statements between two parts, the core ends the execution and
 * later begins another.  So what is known of it is parked here until its portal is resumed or
 * dropped.  An execution of which a part is missing is not sent.
 */
#include "postgres.h"

#include "access/xact.h"
#include "tcop/pquery.h"

#include "core/owner.h"
#include "history/internal.h"
#include "history/slow.h"

#define MAX_PORTALS 8

typedef struct Suspended
{
	Portal portal; /* NULL if the callback is not linked */
	MemoryContextCallback on_drop;
	bool is_parked;
	bool is_broken;			  /* a part is missing */
	uint64 counting_since_ns; /* changes if capture has been off */
	WtSlowParcel so_far;	  /* while it is parked or resumed */
} Suspended;

static Suspended suspended[MAX_PORTALS];
static WT_HOT_DATA int nsuspended;

/* Equal to the owner's counting_since_ns while no suspended portal can be missing from those. */
static WT_HOT_DATA uint64 knows_all_since_ns;

/* Of the current execution. */
static Suspended *own; /* if it has been suspended or resumed */
static bool is_resumed;

/* For NULL, a free one.  Returns NULL if there is none. */
static Suspended *
find_suspended(Portal portal)
{
	for (Suspended *entry = suspended; entry < &suspended[MAX_PORTALS]; entry++)
		if (entry->portal == portal && entry != own)
			return entry;
	return NULL;
}

static bool
is_whole(const Suspended *entry)
{
	return !entry->is_broken && !wt_gate_has(WT_GATE_OFF) &&
		   entry->counting_since_ns == wt_owner.counting_since_ns;
}

static void
portal_dropped(void *arg)
{
	Suspended *entry = arg;

	if (entry->is_parked && is_whole(entry))
		wt_slow_send(&entry->so_far);
	entry->portal = NULL;
	entry->is_parked = false;
	nsuspended--;
}

void
wt_slow_parts_suspend(Portal portal)
{
	if (own != NULL)
		return;
	if (is_resumed || (own = find_suspended(NULL)) == NULL)
	{
		knows_all_since_ns = 0;
		return;
	}
	own->portal = portal;
	own->is_broken = false;
	own->counting_since_ns = wt_owner.counting_since_ns;
	own->on_drop = (MemoryContextCallback){portal_dropped, own};
	MemoryContextRegisterResetCallback(portal->portalContext, &own->on_drop);
	nsuspended++;
}

WT_HOT bool
wt_slow_parts_begin(void)
{
	if (likely(ActivePortal == NULL || ActivePortal->atStart))
		return false;
	is_resumed = true;
	own = find_suspended(ActivePortal);
	if (own != NULL)
	{
		/* A portal that was read to its end has been sent already. */
		own->is_broken |= !own->is_parked;
		own->is_parked = false;
	}
	return true;
}

/* A portal that we do not know of, as from while capture was off, can last its transaction. */
WT_HOT bool
wt_slow_parts_are_awaited(void)
{
	if (unlikely(knows_all_since_ns != wt_owner.counting_since_ns))
	{
		if (IsTransactionBlock() || wt_owner.current->transaction_executions != 0)
			return true;
		knows_all_since_ns = wt_owner.counting_since_ns;
	}
	return nsuspended > 0;
}

static void
add_earlier_parts(WtSlowParcel *part, const WtSlowParcel *earlier)
{
	part->start_time = earlier->start_time;
	part->duration_ns += earlier->duration_ns;
	wt_slow_merge_waits(&part->waits, &earlier->waits);
}

void
wt_slow_parts_end(WtSlowParcel *part, const WtExecution *execution)
{
	bool may_go_on = execution->phase == WT_PHASE_READY && execution->portal != NULL;
	Suspended *entry = own;
	bool was_resumed = is_resumed;

	own = NULL;
	is_resumed = false;
	if (entry == NULL)
	{
		if (part != NULL && !was_resumed && !may_go_on)
			wt_slow_send(part);
		return;
	}

	entry->is_broken |= part == NULL;
	if (part == NULL || !is_whole(entry))
		return;
	if (was_resumed)
		add_earlier_parts(part, &entry->so_far);
	entry->is_parked = may_go_on && entry->portal != NULL;
	if (entry->is_parked)
		memcpy(&entry->so_far, part, wt_slow_parcel_bytes(part));
	else
		wt_slow_send(part);
}
