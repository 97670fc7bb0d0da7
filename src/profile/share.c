/*
 * share.c
 *	  The waits of the current execution, taken from the slot instead of heard one by one.
 *
 * Nobody knows beforehand which execution will be slow, and listening to every wait costs
 * too much to be always on.  But each wait is counted in a cell anyway.  So a private baseline
 * follows each cell, and an execution's waits are what the cells have gained since it began.
 */
#include "postgres.h"

#include "core/book.h"
#include "core/execution.h"
#include "profile/share.h"

typedef struct Baseline
{
	WtCount count;
	uint16 next_cell; /* of the same statement, or 0 */
} Baseline;

static WT_HOT_DATA uint32 ncells; /* that have a baseline */

/* Together, so that a short session touches one page of them. */
static struct
{
	uint16 first_cells[WT_SLOT_STATEMENTS];
	Baseline baselines[WT_SLOT_CELLS];
} own;

/* What the watch points to in place of a cell that there is not. */
static WT_USUAL_DATA WtCount no_waits;

static inline void
add_new_cells(const WtSharedSlot *slot)
{
	for (; unlikely(ncells < slot->ncells); ncells++)
	{
		uint32 statement = slot->cells[ncells].tag >> WT_TAG_STATEMENT_SHIFT;

		own.baselines[ncells] = (Baseline){0};
		if (statement >= WT_SLOT_STATEMENTS)
			continue;
		own.baselines[ncells].next_cell = own.first_cells[statement];
		own.first_cells[statement] = ncells;
	}
}

static void
watch_cells(const WtSharedCell *idle, const WtSharedCell *reads)
{
	wt_watch.idle = idle != NULL ? &idle->count : &no_waits;
	wt_watch.reads = reads != NULL ? &reads->count : &no_waits;
	wt_watch.reads_baseline =
		reads != NULL ? &own.baselines[reads - wt_owner.slot->cells].count : &no_waits;
	wt_watch.baselines_version = wt_watch_version();
}

/* Cell 0 is the only one that keeps its count. */
void
wt_share_restart(void)
{
	memset(own.first_cells, 0, sizeof(own.first_cells));
	own.baselines[0].count = wt_owner.slot->cells[0].count;
	ncells = 1;
	watch_cells(NULL, NULL);
}

/* Returns what the cell's waits have surely added to the version.  Idle ones may not have. */
static inline uint32
skip_cell(const WtSharedSlot *slot, uint32 index)
{
	const WtCount *count = &slot->cells[index].count;
	bool is_active = wt_key_state(wt_tag_key(slot->cells[index].tag)) == WT_STATE_ACTIVE;
	uint32 calls = count->calls - own.baselines[index].count.calls;

	own.baselines[index].count = *count;
	return is_active && count != wt_watch.reads ? 2 * calls : 0;
}

/*
 * This follows many an execution that has waited, so it must not visit all cells.  The version
 * tells how many waits there are to find, and nearly always they are the last statement's.
 */
WT_HOT void
wt_share_skip(void)
{
	const WtSharedSlot *slot = wt_owner.slot;
	uint32 missing = wt_watch_version() - wt_watch.baselines_version;

	add_new_cells(slot);
	*wt_watch.reads_baseline = *wt_watch.reads;
	for (uint32 i = own.first_cells[WT_STATEMENT_INDEX(slot->statement)]; missing != 0 && i != 0;
		 i = own.baselines[i].next_cell)
		missing -= skip_cell(slot, i);
	for (uint32 i = ncells; missing != 0 && i > 0; i--)
		missing -= skip_cell(slot, i - 1);
	watch_cells(wt_book.client_read, wt_book.data_read);
}

static void
take_count(WtProfile *into, WtKey key, WtCount count)
{
	if (wt_key_state(key) == WT_STATE_ACTIVE)
		wt_profile_add_own(into, (WtProfileEvent){wt_key_event(key), count.calls, count.total_ns});
}

void
wt_share_take(WtProfile *into)
{
	const WtSharedSlot *slot = wt_owner.slot;

	wt_watch.baselines_version = wt_watch_version();
	add_new_cells(slot);
	for (uint32 i = 0; i < ncells; i++)
	{
		WtCount now = slot->cells[i].count;
		WtCount before = own.baselines[i].count;

		if (now.calls == before.calls)
			continue;
		take_count(into, wt_tag_key(slot->cells[i].tag),
				   (WtCount){now.calls - before.calls, now.total_ns - before.total_ns});
		own.baselines[i].count = now;
	}
}

/* Its call will be counted with the rest of it. */
void
wt_share_take_cut_wait(WtProfile *into, uint64 reset_ns)
{
	const WtSharedCurrent *current = wt_owner.current;
	uint64 start_ns = Max(current->start_ns, wt_owner.slot->reset_seen_ns);

	if (wt_current_is_waiting(current))
		take_count(into, wt_current_key(current),
				   (WtCount){.total_ns = wt_clock_elapsed(start_ns, reset_ns)});
}
