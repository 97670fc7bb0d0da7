/*
 * ledger.c
 *	  The log of a table's changed rows, and reading by it.
 */
#include "postgres.h"

#include "port/pg_bitutils.h"

#include "base/compat.h"
#include "base/shared.h"
#include "core/slot.h"
#include "stats/ledger.h"

/* Room for many hand-overs even if the table is small. */
#define MIN_LOG_SIZE 8192

/* In the log: the rest is the number of a slot, whose count of hand-overs changes. */
#define SLOT_FLAG 0x80000000U

/* A hand-over takes microseconds; one that outlasts these looks has lost its CPU. */
#define LOOKS_BEFORE_SLEEPING 1000
#define SLEEP_US 100

/* Written under wt_stats_lock.  Positions count all that was ever logged. */
struct WtSharedLedger
{
	volatile uint64 logged;
	volatile uint64 committed; /* equal to "logged", except during a hand-over */
	uint32 log_size;
	volatile uint32 *log;
	volatile uint32 handovers[FLEXIBLE_ARRAY_MEMBER]; /* by slot */
};

/* A reader copies rows far faster than writers change them, so one for each row is enough. */
static uint32
log_size_for(size_t max_rows)
{
	return pg_nextpower2_32(Max(max_rows, MIN_LOG_SIZE));
}

Size
wt_ledger_size(size_t max_rows)
{
	return CACHELINEALIGN(offsetof(WtSharedLedger, handovers) +
						  ((Size) wt_slot_count() + log_size_for(max_rows)) * sizeof(uint32));
}

/* The log comes first, so that the rest shares a page with the head of the table that follows. */
WtSharedLedger *
wt_ledger_create(void *memory, size_t max_rows)
{
	uint32 *log = memory;
	WtSharedLedger *ledger = (WtSharedLedger *) &log[log_size_for(max_rows)];

	memset(ledger, 0, offsetof(WtSharedLedger, handovers) + wt_slot_count() * sizeof(uint32));
	ledger->log_size = log_size_for(max_rows);
	ledger->log = log;
	return ledger;
}

static void
append(WtSharedLedger *ledger, uint32 item)
{
	uint64 position = ledger->logged++;

	/* Say so before changing the log or the row; pairs with catch_up(). */
	pg_write_barrier();
	ledger->log[position % ledger->log_size] = item;
}

void
wt_ledger_begin_handover(WtSharedLedger *ledger)
{
	Assert(LWLockHeldByMeInMode(wt_stats_lock, LW_EXCLUSIVE));
	Assert(ledger->logged == ledger->committed);
	append(ledger, SLOT_FLAG | MyProcNumber);
}

void
wt_ledger_touch(WtSharedLedger *ledger, size_t row)
{
	Assert(row < SLOT_FLAG);
	if (ledger->logged != ledger->committed)
		append(ledger, (uint32) row);
}

void
wt_ledger_end_handover(WtSharedLedger *ledger)
{
	/* Empty the slot before counting that; pairs with copy_slots(). */
	pg_write_barrier();
	ledger->handovers[MyProcNumber]++;

	/* Finish all before saying so; pairs with read_committed(). */
	pg_write_barrier();
	ledger->committed = ledger->logged;
}

static uint64
read_committed(const WtSharedLedger *ledger)
{
	uint64 committed = ledger->committed;

	pg_read_barrier();
	return committed;
}

static void
copy_slots(const WtSharedLedger *ledger, const WtLedgerReader *reader, void **copies,
		   uint32 *handovers)
{
	int count = wt_slot_count();

	for (int i = 0; i < count; i++)
	{
		const volatile WtSharedSlot *slot = &wt_slots->slots[i];
		int pid;

		/* The barrier of wt_slot_owner() also puts the count before the copy. */
		handovers[i] = ledger->handovers[i];
		if ((pid = wt_slot_owner(slot)) == 0)
			continue;
		copies[i] = reader->copy_slot(i, reader->arg);

		/* After its owner's last hand-over, a slot changes hands without another. */
		pg_read_barrier();
		if (slot->pid != pid)
			copies[i] = NULL;
	}
}

/*
 * Copy again what has changed since a position, until nothing has.  Returns false
 * if writers have gone round the log meanwhile.
 */
static bool
catch_up(const WtSharedLedger *ledger, const WtLedgerReader *reader, uint64 position,
		 uint32 *handovers)
{
	for (int looks = 1;; looks++)
	{
		uint64 committed;

		/* Finish copying before asking whether it was disturbed. */
		pg_read_barrier();
		if (ledger->logged == position)
			return true;

		CHECK_FOR_INTERRUPTS();
		committed = read_committed(ledger);
		if (committed == position && looks > LOOKS_BEFORE_SLEEPING)
			pg_usleep(SLEEP_US);
		for (uint64 next = position; next < Min(committed, position + ledger->log_size); next++)
		{
			uint32 item = ledger->log[next % ledger->log_size];

			if ((item & SLOT_FLAG) != 0)
				handovers[item & ~SLOT_FLAG] = ledger->handovers[item & ~SLOT_FLAG];
			else
				reader->copy_row(item, reader->arg);
		}

		/* Read the log before asking whether it was overwritten. */
		pg_read_barrier();
		if (ledger->logged - position > ledger->log_size)
			return false;
		position = committed;
	}
}

List *
wt_ledger_read(const WtSharedLedger *ledger, const WtLedgerReader *reader)
{
	int count = wt_slot_count();
	void **copies = palloc0(count * sizeof(void *));
	uint32 *handovers_before = palloc(count * sizeof(uint32));
	uint32 *handovers = palloc(count * sizeof(uint32));
	List *kept = NIL;
	uint64 position;

	copy_slots(ledger, reader, copies, handovers_before);
	do
	{
		position = read_committed(ledger);
		for (int i = 0; i < count; i++)
			handovers[i] = ledger->handovers[i];
		for (size_t row = 0; row < *reader->rows_started; row++)
			reader->copy_row(row, reader->arg);
	} while (!catch_up(ledger, reader, position, handovers));

	for (int i = 0; i < count; i++)
		if (copies[i] != NULL && handovers[i] == handovers_before[i])
			kept = lappend(kept, copies[i]);
	return kept;
}
