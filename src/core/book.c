/*
 * book.c
 *	  A process's writes to its own slot, other than those of the usual wait.
 *
 * A wait is counted twice: in the entry of its key, and in the cell of that key
 * and the current statement.  So a change of statement moves no figures, and one
 * lookup finds both.
 *
 * The owner can be stopped between any two stores, and readers must still find
 * true figures.  Each function here therefore prepares what nobody reads yet, and
 * makes it count with one last store.
 */
#include "postgres.h"

#include "core/execution.h"
#include "core/internal.h"
#include "core/slot_copy.h"

/* In a tag: idle waits are for no statement, unless they hold a transaction open. */
#define TAG_NO_STATEMENT ((uint64) PG_UINT16_MAX << WT_TAG_STATEMENT_SHIFT)

/* The tag of the first cell, which no search finds. */
#define TAG_OF_NONE (PG_UINT64_MAX << WT_TAG_STATEMENT_SHIFT | WT_EVENT_OTHER)

/*
 * Statements are handed over at a safe point.  This leaves room, until the next one,
 * for the current statement and a new one each to wait for everything.
 */
#define FULL_AT_CELLS (WT_SLOT_CELLS - 2 * WT_SLOT_ENTRIES)
#define FULL_AT_STATEMENTS (WT_SLOT_STATEMENTS - 8)

/* From here on they are handed over if the lock happens to be free. */
#define FILLING_AT 256

StaticAssertDecl(FILLING_AT < FULL_AT_CELLS && FILLING_AT < FULL_AT_STATEMENTS,
				 "a busy lock must leave time to try again");
StaticAssertDecl(WT_SLOT_CELLS < WT_LOOKUP_SIZE &&
					 WT_SLOT_CELLS * sizeof(WtSharedCell) <= PG_UINT16_MAX,
				 "the lookup must have free places, and reach every cell");

WT_USUAL_DATA WtBook wt_book;
uint16 wt_book_lookup[WT_LOOKUP_SIZE];

/* From a statement's id to its index plus one, by open addressing. */
static uint16 statement_lookup[WT_LOOKUP_SIZE];

/* No earlier cell is the current statement's, if that is provisional. */
static uint32 first_provisional_cell;

/* Where the lookup has this tag's cell; or else the free place for it. */
static inline uint32
find_place(uint64 tag)
{
	uint32 place = wt_book_place(tag);

	while (wt_book_lookup[place] != 0 && unlikely(wt_book_cell_at(place)->tag != tag))
		place = (place + 1) % WT_LOOKUP_SIZE;
	return place;
}

/* Statements */

static void
make_current(WtSharedSlot *slot, uint32 index, uint64 running_ns)
{
	WtSharedStatement *statement = &slot->statements[index];
	uint64 tag = (uint64) index << WT_TAG_STATEMENT_SHIFT;
	uint32 place = find_place(tag | WAIT_EVENT_DATA_FILE_READ);

	statement->running_mark_ns = running_ns - statement->running_ns;

	/* Prepare both statements before the change; pairs with wt_slot_visit_statements(). */
	pg_write_barrier();
	slot->statement = (slot->statement | (WT_STATEMENT_CHANGE - 1)) + 1 + index;
	pg_write_barrier();
	wt_book.statement = statement;
	wt_book.statement_tag = tag;
	wt_book.data_read = wt_book_lookup[place] != 0 ? wt_book_cell_at(place) : NULL;
}

static void
switch_to(WtSharedSlot *slot, uint32 index)
{
	wt_book.statement->running_ns = slot->current.running_ns - wt_book.statement->running_mark_ns;
	make_current(slot, index, slot->current.running_ns);
}

static void
add_statement(WtSharedSlot *slot, int64 queryid, Oid userid)
{
	uint32 index = slot->nstatements;

	/* The reserve sees to this; but were it wrong, figures would go to the last statement. */
	Assert(index < WT_SLOT_STATEMENTS);
	if (index == WT_SLOT_STATEMENTS)
		return;
	slot->statements[index] = (WtSharedStatement){.queryid = queryid, .userid = userid};

	/* Fill it in before counting it; pairs with wt_slot_count_used(). */
	pg_write_barrier();
	slot->nstatements++;
	switch_to(slot, index);
	first_provisional_cell = slot->ncells;
	if (index >= FILLING_AT)
		wt_execution_want_safe_point();
}

WT_HOT bool
wt_book_find_statement(int64 queryid, Oid userid)
{
	WtSharedSlot *slot = wt_owner.slot;
	uint32 place = wt_book_place((uint64) queryid + userid);

	wt_book.provisional = false;
	wt_book.reusable = true;
	for (; statement_lookup[place] != 0; place = (place + 1) % WT_LOOKUP_SIZE)
	{
		const WtSharedStatement *statement = &slot->statements[statement_lookup[place] - 1];

		if (statement->queryid == queryid && statement->userid == userid)
		{
			switch_to(slot, statement_lookup[place] - 1);
			return false;
		}
	}
	add_statement(slot, queryid, userid);
	statement_lookup[place] = slot->nstatements;
	return true;
}

void
wt_book_role_changed(void)
{
	wt_book.reusable = false;
}

/* It serves one execution only, so naming it later needs no figures to be moved. */
void
wt_book_add_provisional_statement(int64 queryid, Oid userid)
{
	/* Capture can be turned off and on any number of times between two safe points. */
	if (wt_owner.slot->nstatements >= FULL_AT_STATEMENTS)
	{
		(void) wt_book_find_statement(queryid, userid);
		return;
	}
	wt_book.provisional = true;
	wt_book.reusable = false;
	add_statement(wt_owner.slot, queryid, userid);
}

void
wt_book_renew_statements(void)
{
	if (!wt_current_is_open(wt_owner.current))
		(void) wt_boundary_set();
	memset(statement_lookup, 0, sizeof(statement_lookup));
	wt_book.reusable = false;
	add_statement(wt_owner.slot, wt_book.statement->queryid, wt_book.statement->userid);
}

void
wt_book_name_statement(int64 queryid, Oid userid)
{
	WtSharedSlot *slot = wt_owner.slot;

	Assert(wt_book.provisional);
	wt_book.statement->queryid = queryid;
	wt_book.statement->userid = userid;

	for (uint32 i = first_provisional_cell; i < slot->ncells; i++)
	{
		const WtSharedCell *cell = &slot->cells[i];

		if (wt_key_state(cell->entry->key) == WT_STATE_ACTIVE && cell->count.calls > 0 &&
			cell->max_ns == cell->entry->longest.ns)
			cell->entry->longest.queryid = queryid;
	}
}

/* Keep only the current statement, without figures, as of this Running time. */
static void
forget_statements(WtSharedSlot *slot, uint64 running_ns)
{
	slot->statements[0] = (WtSharedStatement){.queryid = wt_book.statement->queryid,
											  .userid = wt_book.statement->userid};
	make_current(slot, 0, running_ns);
	slot->nstatements = 1;
	slot->cells[0].tag = TAG_OF_NONE;
	slot->ncells = first_provisional_cell = 1;

	memset(statement_lookup, 0, sizeof(statement_lookup));
	memset(wt_book_lookup, 0, sizeof(wt_book_lookup));
	wt_book.client_read = wt_book.data_read = NULL;
}

bool
wt_book_is_filling(bool *full)
{
	const WtSharedSlot *slot = wt_owner.slot;

	*full = slot->ncells >= FULL_AT_CELLS || slot->nstatements >= FULL_AT_STATEMENTS;
	return slot->ncells > FILLING_AT || slot->nstatements > FILLING_AT;
}

void
wt_book_hand_over(WtStatementVisitor visit, void *arg)
{
	WtSharedSlot *slot = wt_owner.slot;
	bool in_execution = slot->current.in_execution;
	bool was_busy = wt_busy_begin();

	/* No other reset can come while the caller holds the lock. */
	Assert(!wt_current_is_waiting(&slot->current));
	wt_book_take_resets();

	/* Running time goes up to the last boundary, as it does for a reader between executions. */
	WT_TELL_ALL(slot_clears, slot->current.running_ns, 0);
	slot->current.in_execution = false;
	wt_slot_visit_statements(MyProcNumber, visit, arg);
	forget_statements(slot, slot->current.running_ns);
	slot->current.in_execution = in_execution;
	WT_TELL_ALL(slot_cleared);
	wt_busy_end(was_busy);
}

/* Entries and cells */

static WtSharedEntry *
find_entry(WtSharedSlot *slot, WtKey key)
{
	WtSharedEntry *entry = slot->entries;

	while (entry < &slot->entries[slot->nentries] && entry->key != key)
		entry++;
	if (entry < &slot->entries[slot->nentries])
		return entry;
	if (slot->nentries >= WT_SLOT_KEYS && wt_key_event(key) != WT_EVENT_OTHER)
		return NULL;

	Assert(slot->nentries < WT_SLOT_ENTRIES);
	memset(entry, 0, sizeof(*entry));
	entry->key = key;

	/* Fill it in before counting it; pairs with wt_slot_count_used(). */
	pg_write_barrier();
	slot->nentries++;
	return entry;
}

static WtSharedCell *
add_cell(WtSharedSlot *slot, uint64 tag, WtSharedEntry *entry)
{
	uint32 index = slot->ncells;

	/* If even the reserve is used up, cell 0 loses only the statement's share. */
	if (index == WT_SLOT_CELLS)
	{
		slot->cells[0].entry = entry;
		return &slot->cells[0];
	}
	slot->cells[index] = (WtSharedCell){.tag = tag, .entry = entry};

	/* Fill it in before counting it; pairs with wt_slot_count_used(). */
	pg_write_barrier();
	slot->ncells++;
	if (index >= FILLING_AT)
		wt_execution_want_safe_point();
	return &slot->cells[index];
}

/* Returns NULL if the key needs an entry, and there is no room for one. */
static WtSharedCell *
find_or_add_cell(WtKey key, bool usual)
{
	WtSharedSlot *slot = wt_owner.slot;
	WtState state = wt_key_state(key);
	uint64 tag = (state != WT_STATE_IDLE ? wt_book.statement_tag : TAG_NO_STATEMENT) | key |
				 (usual ? 0 : WT_TAG_UNUSUAL);
	uint32 place = find_place(tag);
	WtSharedEntry *entry;
	WtSharedCell *cell;

	if (wt_book_lookup[place] != 0)
		return wt_book_cell_at(place);

	entry = find_entry(slot, key);
	if (entry == NULL)
		return NULL;
	cell = add_cell(slot, tag, entry);
	wt_book_lookup[place] = (char *) cell - wt_book.cells;
	if (cell->tag == (wt_book.statement_tag | WAIT_EVENT_DATA_FILE_READ))
	{
		wt_book.data_read = cell;
		wt_book.data_read_entry = entry;
	}
	else if (wt_tag_key(cell->tag) == wt_key(WAIT_EVENT_CLIENT_READ, WT_STATE_IDLE))
	{
		wt_book.client_read = cell;
		wt_book.client_read_entry = entry;
	}
	return cell;
}

/* "usual" lets later waits of this key take the usual path, and is the same for each. */
WtSharedCell *
wt_book_find_cell(WtKey key, bool usual)
{
	WtSharedCell *cell = find_or_add_cell(key, usual);

	return cell != NULL ? cell : find_or_add_cell(wt_key(WT_EVENT_OTHER, wt_key_state(key)), false);
}

/*
 * Called once in 2^31 waits.  So a bucket is never 2^32 above its floor, nor has it
 * that many without one.
 */
void
wt_book_raise_floors(void)
{
	WtSharedSlot *slot = wt_owner.slot;

	pg_write_barrier(); /* that of wt_book_close() */
	for (uint32 i = 0; i < slot->nentries; i++)
	{
		uint64 buckets[WT_FINE_BUCKETS];

		if (wt_slot_copy_buckets(slot, &slot->entries[i], buckets) <= PG_INT32_MAX)
			continue;
		for (int bucket = 0; bucket < WT_FINE_BUCKETS; bucket++)
			((volatile uint64 *) slot->annex->floors[i])[bucket] = buckets[bucket];

		/* Store the floors before saying so; pairs with wt_slot_copy_buckets(). */
		pg_write_barrier();
		slot->entries[i].has_floors = true;
	}
}

/* Resets */

static void
take_cluster_reset(WtSharedSlot *slot, uint64 reset_ns)
{
	WtSharedCurrent *current = &slot->current;

	if (likely(reset_ns == slot->reset_seen_ns))
		return;
	WT_TELL_ALL(slot_clears, wt_current_running_at(current, reset_ns), reset_ns);
	if (wt_current_is_waiting(current))
		current->key = wt_current_key(current);

	slot->running_at_reset_ns = wt_current_running_at(current, reset_ns);
	current->running_ns = Max(current->running_ns, slot->running_at_reset_ns);
	forget_statements(slot, slot->running_at_reset_ns);
	slot->nentries = slot->nbaselines = 0;
	if (wt_current_is_waiting(current))
	{
		/* Later waits of this key will find another cell, which does no harm. */
		current->cell = wt_book_find_cell(current->key, false);
		current->cell_before = (WtCount){0};
		current->entry_before = (WtCount){0};
	}

	/* Clear before saying so; pairs with copy_standing() in slot_copy.c. */
	pg_write_barrier();
	slot->reset_seen_ns = reset_ns;
	WT_TELL_ALL(slot_cleared);
}

/*
 * From now on readers subtract all that the entries hold, but for one wait of this
 * length.  They ignore the baselines if the cluster has been reset since.
 */
static void
take_own_reset(WtSharedSlot *slot, uint64 reset_ns, uint64 running_ns, WtSharedEntry *spared,
			   uint64 spared_ns)
{
	for (uint32 i = 0; i < slot->nentries; i++)
	{
		WtSharedEntry *entry = &slot->entries[i];
		WtSharedBaseline *baseline = &slot->annex->baselines[i];

		/* The spared wait's bucket may wrap around, which the readers' subtraction undoes. */
		entry->longest.own_ns = entry == spared ? spared_ns : 0;
		baseline->total_ns = entry->count.total_ns - entry->longest.own_ns;
		(void) wt_slot_copy_buckets(slot, entry, baseline->buckets);
		baseline->buckets[wt_histogram_bucket(spared_ns)] -= entry == spared;
	}
	slot->nbaselines = slot->nentries;
	slot->running_at_own_reset_ns = running_ns;
	for (uint32 i = 0; i < slot->ncells; i++)
		slot->cells[i].usual_below_ns = 0;

	/* Take the baselines before saying so; pairs with copy_standing() in slot_copy.c. */
	pg_write_barrier();
	slot->own_reset_seen_ns = reset_ns;
}

void
wt_book_take_resets(void)
{
	WtSharedSlot *slot = wt_owner.slot;
	uint64 reset_ns = *(volatile uint64 *) &slot->own_reset_ns;

	if (wt_current_is_waiting(&slot->current))
		return;
	take_cluster_reset(slot, *(volatile uint64 *) &wt_slots->reset_ns);
	if (reset_ns != slot->own_reset_seen_ns)
		take_own_reset(slot, reset_ns, wt_current_running_at(&slot->current, reset_ns), NULL, 0);
}

/* Waits */

/*
 * A signal handler that takes the process to its exit can interrupt a booking.
 * Take back what that had done, unless it had done all.  Returns whether it had.
 */
static bool
was_counted(const WtSharedCurrent *current)
{
	WtSharedCell *cell = current->cell;

	if (unlikely(cell->entry->count.calls != current->entry_before.calls) &&
		wt_slot_has_booked(wt_owner.slot, cell->entry, current))
		return true;
	cell->count = current->cell_before;
	cell->entry->count = current->entry_before;
	return false;
}

static void
count_wait(WtSharedCurrent *current, uint64 duration_ns, uint64 end_ns)
{
	WtSharedCell *cell = current->cell;
	WtSharedEntry *entry = cell->entry;
	WtLongest longest = entry->longest;

	longest.own_ns = Max(longest.own_ns, duration_ns);
	if (duration_ns > longest.ns || entry->count.calls == 0)
		longest = (WtLongest){
			duration_ns, duration_ns, wt_clock_to_timestamp(end_ns),
			wt_key_state(entry->key) == WT_STATE_ACTIVE ? wt_book.statement->queryid : 0};

	/* For wt_slot_copy_entry().  The first barrier of the booking follows. */
	current->longest_before = entry->longest;
	current->cell_max_before_ns = cell->max_ns;
	current->longest_version = current->version;

	wt_book_count_call(cell, entry);
	entry->longest = longest;
	cell->max_ns = Max(cell->max_ns, duration_ns);
	wt_book_count_time(cell, entry, duration_ns);
	cell->usual_below_ns = Min(Min(cell->max_ns, longest.own_ns), WT_FINE_LAST_NS);
}

/* Also ends the time for which capture was off. */
void
wt_book_close_at(uint64 end_ns)
{
	if (wt_book_close(wt_owner.current, end_ns - wt_owner.current->running_ns))
		wt_book_raise_floors();
}

/* Book the open wait and close it.  If it spans a reset, only the rest of it counts there. */
void
wt_book_finish_wait(uint64 end_ns)
{
	WtSharedSlot *slot = wt_owner.slot;
	WtSharedCurrent *current = &slot->current;
	uint64 own_reset_ns = *(volatile uint64 *) &slot->own_reset_ns;
	uint64 reset_ns = *(volatile uint64 *) &wt_slots->reset_ns;
	uint64 duration_ns;
	uint64 running_ns;

	Assert(wt_current_is_waiting(current) && end_ns >= current->start_ns);
	if (end_ns >= reset_ns)
		take_cluster_reset(slot, reset_ns);
	duration_ns = wt_clock_elapsed(Max(current->start_ns, slot->reset_seen_ns), end_ns);
	running_ns =
		wt_current_running_at(current, own_reset_ns) + wt_clock_elapsed(end_ns, own_reset_ns);
	if (!was_counted(current))
		count_wait(current, duration_ns, end_ns);

	/* Close it last: until the reset is taken in, readers would take all since for Running. */
	if (unlikely(own_reset_ns != slot->own_reset_seen_ns))
		take_own_reset(slot, own_reset_ns, running_ns,
					   end_ns >= own_reset_ns ? current->cell->entry : NULL,
					   Min(duration_ns, wt_clock_elapsed(own_reset_ns, end_ns)));
	wt_book_close_at(end_ns);

	/* A reset that came in its pause, which has turned out to be Running. */
	take_cluster_reset(slot, reset_ns);
}

/* Capture */

void
wt_book_stop_counting(void)
{
	WtSharedCurrent *current = wt_owner.current;

	current->start_ns = wt_boundary_set();
	current->cell = NULL;

	/* Fill in the wait before it opens; pairs with copy_current() in slot_copy.c. */
	pg_write_barrier();
	current->version++;
}

/* Start on a slot that is not yet published, with capture off and one provisional statement. */
void
wt_book_start(void)
{
	WtSharedSlot *slot = wt_owner.slot;
	WtSharedCurrent *current = &slot->current;

	/* The versions go on from the last owner's, for readers that are still at its figures. */
	current->cell = NULL;
	current->running_ns = current->start_ns = current->paused_ns = 0;
	current->commits = current->rollbacks = 0;
	current->in_execution = false;
	current->version += wt_current_is_open(current) ? 2 : 1;

	slot->own_reset_ns = slot->own_reset_seen_ns = 0;
	slot->running_at_reset_ns = slot->running_at_own_reset_ns = 0;
	slot->reset_seen_ns = *(volatile uint64 *) &wt_slots->reset_ns;
	slot->nentries = slot->nbaselines = 0;
	slot->statements[0] = (WtSharedStatement){0};

	wt_book.cells = (char *) slot->cells;
	wt_book.statement = &slot->statements[0];
	wt_book.provisional = true;
	forget_statements(slot, 0);
}
