/*
 * slot.c
 *	  The array of slots, and asking their owners to reset.
 *
 * A reset of either kind stores its time and pokes the owners.  From that moment
 * readers leave out what is from before, and each owner does the same to its slot
 * when it next runs.  So a reset is complete at once, for idle processes too.
 */
#include "postgres.h"

#include <sys/mman.h>

#include "common/pg_prng.h"
#include "storage/shmem.h"
#include "utils/timestamp.h"

#include "base/change_count.h"
#include "base/compat.h"
#include "base/shared.h"
#include "core/slot.h"

WtSharedSlots *wt_slots = NULL;

/* Prepared transactions have the PGPROCs after these, and never wait. */
int
wt_slot_count(void)
{
	return MaxBackends + NUM_AUXILIARY_PROCS;
}

/* The slot of a live process, or -1.  Stays true only under wt_stats_lock. */
int
wt_slot_find(int pid)
{
	int count = wt_slot_count();

	for (int i = 0; pid > 0 && i < count; i++)
		if (ProcGlobal->allProcs[i].pid == pid && wt_slots->slots[i].pid == pid)
			return i;
	return -1;
}

/* Free slots too: a process may be taking one, and have just read the old requests. */
void
wt_slot_poke_all(void)
{
	int count = wt_slot_count();

	for (int i = 0; i < count; i++)
		wt_slot_poke(&wt_slots->slots[i]);
}

/* Returns their sum.  The barriers pair with wt_book_raise_floors(). */
uint64
wt_slot_copy_buckets(const WtSharedSlot *slot, const WtSharedEntry *entry,
					 uint64 buckets[WT_FINE_BUCKETS])
{
	uint64 sum = 0;

	memset(buckets, 0, WT_FINE_BUCKETS * sizeof(uint64));
	if (unlikely(entry->has_floors))
	{
		const volatile uint64 *floors = slot->annex->floors[entry - slot->entries];

		pg_read_barrier();
		for (int i = 0; i < WT_FINE_BUCKETS; i++)
			buckets[i] = floors[i];
		pg_read_barrier();
	}
	for (int i = 0; i < WT_FINE_BUCKETS; i++)
		sum += buckets[i] += (uint32) (entry->buckets[i] - buckets[i]);
	return sum;
}

/* Whether the open wait, which is of this entry, counts yet: the store to its bucket decides. */
bool
wt_slot_has_booked(const WtSharedSlot *slot, const WtSharedEntry *entry,
				   const WtSharedCurrent *current)
{
	uint64 buckets[WT_FINE_BUCKETS];

	return wt_slot_copy_buckets(slot, entry, buckets) > current->entry_before.calls;
}

/* The time of a reset tells it from the last, so it must be later even if the clock is not. */
static uint64
time_after(uint64 last_ns)
{
	uint64 now_ns = wt_clock_now();

	return Max(now_ns, last_ns + 1);
}

static void
begin_epoch(void)
{
	uint64 epoch;

	if (!pg_strong_random(&epoch, sizeof(epoch)))
		epoch = pg_prng_uint64(&pg_global_prng_state);
	wt_slots->epoch = epoch;
	wt_slots->reset_time = GetCurrentTimestamp();
	wt_slots->reset_ns = time_after(wt_slots->reset_ns);
}

/* The caller's function empties what slots have been handed over to, and must not fail. */
void
wt_slot_reset_all(void (*reset_tables)(void))
{
	Assert(LWLockHeldByMeInMode(wt_stats_lock, LW_EXCLUSIVE));
	wt_change_begin(&wt_slots->reset_changecount);
	reset_tables();
	begin_epoch();
	wt_slot_poke_all();
	wt_change_end(&wt_slots->reset_changecount);
}

void
wt_slot_reset_one(WtSharedSlot *slot)
{
	Assert(LWLockHeldByMeInMode(wt_stats_lock, LW_EXCLUSIVE));
	slot->own_reset_ns = time_after(Max(slot->own_reset_ns, wt_slots->reset_ns));
	wt_slot_poke(slot);
}

static Size
resets_size(void)
{
	return sizeof(WtSharedSlots);
}

static void
start_resets(void *memory)
{
	wt_slots = memset(memory, 0, sizeof(WtSharedSlots));
	begin_epoch();
}

static Size
slots_size(void)
{
	return mul_size(wt_slot_count(), sizeof(WtSharedSlot));
}

/*
 * In the main segment, huge pages would give every annex real memory.  A DSM segment
 * will not do either, since an owner cannot attach to one in the timed path.
 */
static WtSharedAnnex *
map_annexes(void)
{
	void *annexes = mmap(NULL, mul_size(wt_slot_count(), sizeof(WtSharedAnnex)),
						 PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	if (annexes == MAP_FAILED)
		ereport(FATAL, errcode(ERRCODE_OUT_OF_MEMORY),
				errmsg("could not map shared memory for wait_timing: %m"),
				errhint("Lower \"max_connections\"."));
	return annexes;
}

static void
start_slots(void *memory)
{
	static WtSharedAnnex *annexes = NULL;
	int count = wt_slot_count();

	/* They outlast a crash, which is harmless: none is read before it is written again. */
	if (annexes == NULL)
		annexes = map_annexes();
	wt_slots->slots = memory;
	for (int i = 0; i < count; i++)
	{
		memset(&wt_slots->slots[i], 0, offsetof(WtSharedSlot, statements));
		pg_atomic_init_u32(&wt_slots->slots[i].current.poked, 0);
		wt_slots->slots[i].annex = &annexes[i];
	}
}

void
wt_slot_init(void)
{
	static const WtSharedArea resets = {"wait_timing resets", resets_size, start_resets,
										.for_every_process = true};
	static const WtSharedArea slots = {"wait_timing slots", slots_size, start_slots,
									   .for_every_process = true};

	wt_shared_add(&resets);
	wt_shared_add(&slots);
}
