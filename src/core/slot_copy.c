/*
 * slot_copy.c
 *	  Reading a slot while its owner writes it.
 *
 * Each part is copied by itself, and again if it changed meanwhile.  So a reader
 * repeats only because the owner has made progress.  If the owner is stopped in the
 * middle of a booking, the reader takes the figures that it saved before, and counts
 * that wait as still in progress.
 *
 * What the process is doing now is copied first, and its finished waits afterwards.
 * A later copy therefore never holds fewer of those than an earlier one.
 */
#include "postgres.h"

#include "base/change_count.h"
#include "base/compat.h"
#include "core/slot_copy.h"

#define RESET_POLL_US 100

/* What the process is doing, and how that stands to the resets. */
typedef struct Standing
{
	WtSharedCurrent current;
	const WtSharedEntry *awaited; /* of the open wait, or NULL */
	uint64 now_ns;
	uint64 reset_ns;
	uint64 running_at_reset_ns;
	bool reset_seen;	 /* if not, all finished waits are from before it */
	bool own_reset_last; /* the baselines apply */
	bool may_have_left;
} Standing;

uint32
wt_slot_begin_reading(void)
{
	uint32 began;

	while ((began = wt_copy_begin(&wt_slots->reset_changecount)) % 2 != 0)
	{
		CHECK_FOR_INTERRUPTS();
		pg_usleep(RESET_POLL_US);
	}
	return began;
}

bool
wt_slot_end_reading(uint32 began)
{
	CHECK_FOR_INTERRUPTS();
	return wt_copy_end(&wt_slots->reset_changecount, began);
}

/*
 * Returns the time of the copy, whose key is that of the open wait, or zero.  The barriers
 * pair with wt_book_open() and wt_book_close().  Its entry is found here too, since after the
 * wait its cell can be reused.
 *
 * A reset gives the open wait a new cell under the same version.  That needs no barrier here:
 * on x86-64 and aarch64, a load through a pointer is never older than the pointer.
 */
static uint64
copy_current(const volatile WtSharedSlot *slot, WtSharedCurrent *copy,
			 const WtSharedEntry **awaited)
{
	for (;;)
	{
		uint32 version = slot->current.version;
		uint64 now_ns;

		pg_read_barrier();
		*copy = *(const WtSharedCurrent *) &slot->current;
		copy->version = version;
		copy->key = wt_current_is_waiting(copy) ? wt_current_key(copy) : 0;
		*awaited = wt_current_is_waiting(copy) ? copy->cell->entry : NULL;
		now_ns = wt_clock_now();
		pg_read_barrier();
		if (slot->current.version == version)
			return now_ns;
	}
}

/*
 * A paused wait is only known to have ended when the next one begins.  Until then,
 * PostgreSQL's own view of the process says whether it is running.
 */
static bool
has_left(int procnumber, const WtSharedCurrent *current)
{
	const volatile PGPROC *proc = &ProcGlobal->allProcs[procnumber];

	if (!wt_current_is_waiting(current) || current->paused_ns == 0 ||
		wt_key_event(proc->wait_event_info) == wt_key_event(current->key))
		return false;
	return WT_EVENT_CLASS(current->key) != PG_WAIT_LOCK ||
		   proc->waitStatus != PROC_WAIT_STATUS_WAITING;
}

bool
wt_slot_copy_current(int procnumber, WtSharedCurrent *copy)
{
	const WtSharedEntry *awaited;

	(void) copy_current(&wt_slots->slots[procnumber], copy, &awaited);
	return has_left(procnumber, copy);
}

/* The barriers pair with take_cluster_reset() and take_own_reset() in book.c. */
static void
copy_standing(int procnumber, WtSince since, Standing *standing)
{
	const volatile WtSharedSlot *slot = &wt_slots->slots[procnumber];
	uint64 seen_ns;
	uint64 own_seen_ns;

	do
	{
		uint64 own_reset_ns = since == WT_SINCE_ANY_RESET ? slot->own_reset_ns : 0;

		seen_ns = slot->reset_seen_ns;
		own_seen_ns = slot->own_reset_seen_ns;
		pg_read_barrier();
		standing->own_reset_last = own_reset_ns > wt_slots->reset_ns;
		standing->reset_ns = Max(own_reset_ns, wt_slots->reset_ns);
		standing->reset_seen = seen_ns == wt_slots->reset_ns &&
							   (!standing->own_reset_last || own_seen_ns == own_reset_ns);
		standing->running_at_reset_ns =
			standing->own_reset_last ? slot->running_at_own_reset_ns : slot->running_at_reset_ns;
		standing->now_ns = copy_current(slot, &standing->current, &standing->awaited);
	} while (slot->reset_seen_ns != seen_ns || slot->own_reset_seen_ns != own_seen_ns);

	if (!standing->reset_seen)
		standing->running_at_reset_ns =
			wt_current_running_at(&standing->current, standing->reset_ns);
	standing->may_have_left = has_left(procnumber, &standing->current);
}

/* The Running time of the process's whole life. */
static uint64
running_now_ns(const Standing *standing)
{
	const WtSharedCurrent *current = &standing->current;

	if (standing->may_have_left)
		return current->running_ns +
			   wt_clock_elapsed(Max(current->paused_ns, standing->reset_ns), standing->now_ns);
	if (wt_current_is_open(current))
		return current->running_ns;
	return wt_current_running_at(current, standing->now_ns);
}

static void
set_longest(WtFigures *figures, const WtLongest *longest, WtSince since)
{
	figures->histogram.max_ns = since == WT_SINCE_ANY_RESET ? longest->own_ns : longest->ns;
	figures->max_at = longest->at;
	figures->max_queryid = longest->queryid;
}

/* The barriers pair with wt_book_count_call() and wt_book_count_time(). */
bool
wt_slot_copy_entry(const WtSharedSlot *slot, const WtSharedEntry *entry, WtSince longest_since,
				   WtFigures *figures)
{
	const volatile uint64 *calls = &entry->count.calls;
	uint64 calls_before = *calls;
	WtHistogram *histogram = &figures->histogram;
	const WtSharedEntry *awaited;
	WtSharedCurrent current;

	figures->max_pid = slot->pid;
	pg_read_barrier();
	histogram->calls = wt_slot_copy_buckets(slot, entry, histogram->buckets);
	pg_read_barrier();
	histogram->total_ns = entry->count.total_ns;
	set_longest(figures, &entry->longest, longest_since);
	pg_read_barrier();
	if (*calls != calls_before || histogram->calls == calls_before)
		return *calls == calls_before;

	/* The entry has a part of the open wait.  Take that out, unless the owner has moved on. */
	(void) copy_current(slot, &current, &awaited);
	histogram->total_ns = current.entry_before.total_ns;
	if (current.longest_version == current.version)
		set_longest(figures, &current.longest_before, longest_since);
	return awaited == entry && current.entry_before.calls == histogram->calls;
}

static void
subtract_baseline(const WtSharedBaseline *baseline, WtHistogram *histogram)
{
	histogram->total_ns = (uint64) histogram->total_ns - baseline->total_ns;
	histogram->calls = 0;
	for (int i = 0; i < WT_FINE_BUCKETS; i++)
		histogram->calls += histogram->buckets[i] -= baseline->buckets[i];
}

/* The wait that was open may be in its entry by now.  What came after it is then Running. */
static void
place_open_wait(const Standing *standing, const WtHistogram *histogram, WtSlotCopy *copy)
{
	const WtSharedCurrent *current = &standing->current;
	uint64 end_ns = Max(current->start_ns, wt_slots->reset_ns) + (uint64) histogram->total_ns -
					current->entry_before.total_ns;

	if (histogram->calls == current->entry_before.calls)
		return;
	copy->waiting_key = 0;
	if (!standing->may_have_left)
		copy->running_ns += wt_clock_elapsed(Max(end_ns, standing->reset_ns), standing->now_ns);
}

static void
copy_entries(const WtSharedSlot *slot, const Standing *standing, WtSlotCopy *copy)
{
	const WtSharedEntry *awaited = standing->awaited;
	WtSince since = standing->own_reset_last ? WT_SINCE_ANY_RESET : WT_SINCE_CLUSTER_RESET;
	uint32 count = wt_slot_count_used(&slot->nentries);

	for (uint32 i = 0; i < count; i++)
	{
		WtFigures *figures = &copy->entries[copy->nentries].figures;

		/* An owner that is stopped while it clears the slot would keep us here. */
		while (!wt_slot_copy_entry(slot, &slot->entries[i], since, figures) &&
			   i < wt_slot_count_used(&slot->nentries))
			CHECK_FOR_INTERRUPTS();
		if (&slot->entries[i] == awaited)
		{
			place_open_wait(standing, &figures->histogram, copy);
			copy->waiting_booked_key = awaited->key;
		}
		if (standing->own_reset_last && i < slot->nbaselines)
			subtract_baseline(&slot->annex->baselines[i], &figures->histogram);
		if (figures->histogram.calls > 0)
			copy->entries[copy->nentries++].key = slot->entries[i].key;
	}
}

static void
copy_figures(int procnumber, WtSince since, WtSlotCopy *copy)
{
	const WtSharedSlot *slot = &wt_slots->slots[procnumber];
	Standing standing;
	const WtSharedCurrent *current = &standing.current;
	bool active;

	copy_standing(procnumber, since, &standing);
	copy->running_ns = wt_clock_elapsed(standing.running_at_reset_ns, running_now_ns(&standing));
	copy->may_have_left = standing.may_have_left;
	copy->waiting_key = copy->waiting_booked_key = current->key;
	copy->waiting_ns = copy->nentries = 0;

	if (standing.reset_seen)
		copy_entries(slot, &standing, copy);
	if (copy->waiting_key != 0)
		copy->waiting_ns =
			wt_clock_elapsed(Max(current->start_ns, standing.reset_ns),
							 current->paused_ns != 0 ? current->paused_ns : standing.now_ns);

	active = copy->waiting_key != 0 && !copy->may_have_left ?
				 wt_key_state(copy->waiting_key) == WT_STATE_ACTIVE :
				 current->in_execution && slot->capture != WT_CAPTURE_OFF;
	copy->queryid = active ? wt_slot_current_id(slot).queryid : 0;
}

/* The owner takes new baselines only after another reset, and then the copy is made again. */
void
wt_slot_copy(int procnumber, WtSince since, WtSlotCopy *copy)
{
	const volatile WtSharedSlot *slot = &wt_slots->slots[procnumber];
	uint64 own_reset_ns;

	do
	{
		own_reset_ns = slot->own_reset_ns;
		pg_read_barrier();
		copy_figures(procnumber, since, copy);
		pg_read_barrier();
	} while (since == WT_SINCE_ANY_RESET && slot->own_reset_ns != own_reset_ns);
}

/* Statements */

/*
 * Whether a cell with this many calls has only a part of the open wait; if so, *current is the
 * copy that says what it had before.  A wait that is booked but not yet closed is whole here, as
 * in its entry, or statements would fall short of the totals while an owner is stopped there.
 */
static bool
has_half_a_booking(const volatile WtSharedSlot *slot, const volatile WtSharedCell *cell,
				   uint64 calls, WtSharedCurrent *current)
{
	const WtSharedEntry *awaited;

	if (slot->current.cell != cell)
		return false;
	(void) copy_current(slot, current, &awaited);
	return awaited != NULL && current->cell == cell && current->cell_before.calls != calls &&
		   !wt_slot_has_booked((const WtSharedSlot *) slot, awaited, current);
}

/* The barriers pair with wt_book_count_call() and wt_book_count_time(). */
WtSums
wt_slot_copy_cell(const volatile WtSharedSlot *slot, const volatile WtSharedCell *cell)
{
	WtSharedCurrent current;
	WtSums sums;
	bool partial;

	do
	{
		sums.calls = cell->count.calls;
		pg_read_barrier();
		partial = has_half_a_booking(slot, cell, sums.calls, &current);
		pg_read_barrier();
		sums.total_ns = cell->count.total_ns;
		sums.max_ns = cell->max_ns;
		pg_read_barrier();
	} while (cell->count.calls != sums.calls);

	if (!partial)
		return sums;
	return (WtSums){current.cell_before.calls, current.cell_before.total_ns,
					current.longest_version == current.version ? current.cell_max_before_ns :
																 sums.max_ns};
}

/* Between executions, the time since the last boundary may yet turn out to be the next one's. */
static WtSums
running_of_current(const Standing *standing, const WtSharedStatement *statement)
{
	uint64 running_ns =
		standing->current.in_execution ? running_now_ns(standing) : standing->current.running_ns;

	if (!standing->reset_seen)
		return (WtSums){0, wt_clock_elapsed(standing->running_at_reset_ns, running_ns), 0};
	return (WtSums){statement->executions, wt_clock_elapsed(statement->running_mark_ns, running_ns),
					0};
}

void
wt_slot_visit_statements(int procnumber, WtStatementVisitor visit, void *arg)
{
	const WtSharedSlot *slot = &wt_slots->slots[procnumber];
	WtSharedStatement current;
	Standing standing;
	uint32 count;
	uint64 word;
	WtSums sums;

	/* The barriers, of which copy_standing() has the last, pair with make_current() in book.c. */
	do
	{
		word = *(const volatile uint64 *) &slot->statement;
		pg_read_barrier();
		current = slot->statements[WT_STATEMENT_INDEX(word)];
		copy_standing(procnumber, WT_SINCE_CLUSTER_RESET, &standing);
	} while (*(const volatile uint64 *) &slot->statement != word);

	sums = running_of_current(&standing, &current);
	visit(wt_statement_id(slot, &current), WT_EVENT_RUNNING, &sums, arg);
	if (!standing.reset_seen)
		return;

	count = wt_slot_count_used(&slot->nstatements);
	for (uint32 i = 0; i < count; i++)
	{
		sums = (WtSums){slot->statements[i].executions, slot->statements[i].running_ns, 0};
		if (i != WT_STATEMENT_INDEX(word))
			visit(wt_statement_id(slot, &slot->statements[i]), WT_EVENT_RUNNING, &sums, arg);
	}

	/* Cell 0 is none, and idle waits are left out. */
	count = wt_slot_count_used(&slot->ncells);
	for (const WtSharedCell *cell = &slot->cells[1]; cell < &slot->cells[count]; cell++)
	{
		uint64 tag = *(const volatile uint64 *) &cell->tag;

		if (tag >> WT_TAG_STATEMENT_SHIFT >= WT_SLOT_STATEMENTS ||
			wt_key_state(wt_tag_key(tag)) != WT_STATE_ACTIVE)
			continue;
		sums = wt_slot_copy_cell(slot, cell);
		visit(wt_statement_id(slot, &slot->statements[tag >> WT_TAG_STATEMENT_SHIFT]),
			  wt_key_event((WtKey) tag), &sums, arg);
	}
}
