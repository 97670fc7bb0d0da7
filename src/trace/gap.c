/*
 * gap.c
 *	  The pool of gaps: who was to be traced and found no ring, and for how long.
 *
 *	  free --> claimed --> open --> ended --> free, once the worker has written it
 *							 |
 *							 +--> free, if the process has missed nothing after all
 *
 * Only the claim is contended.  From then on a place has one writer: its process
 * until the gap has ended, and then the worker.
 */
#include "postgres.h"

#include "base/shared.h"
#include "core/owner.h"
#include "trace/drainer.h"
#include "trace/extra.h"
#include "trace/gap.h"

/* Beyond one for each process: for gaps that have ended, until the worker comes. */
#define SPARE_PLACES 1024

typedef enum State
{
	STATE_FREE,
	STATE_CLAIMED, /* the process is filling it in */
	STATE_OPEN,
	STATE_ENDED,
} State;

#define STATES 4

typedef struct WtSharedGaps
{
	pg_atomic_uint64 next_ticket;
	pg_atomic_uint64 dropped;

	/* For each place, a State under a count of its changes.  The gaps follow. */
	pg_atomic_uint64 states[FLEXIBLE_ARRAY_MEMBER];
} WtSharedGaps;

static WtSharedGaps *pool;
static WtGap *places;
static int nplaces;

static struct
{
	bool is_open;
	WtGap gap;			 /* its place is -1 for as long as the pool is full */
	uint64 open_word;	 /* the state of that place while the gap is open */
	uint64 accounted_ns; /* no later gap starts before this */
} mine WT_HOT_DATA;

static Size
pool_size(void)
{
	nplaces = wt_trace_settings.memory_kb > 0 ? wt_slot_count() + SPARE_PLACES : 0;
	return offsetof(WtSharedGaps, states) + nplaces * (sizeof(pg_atomic_uint64) + sizeof(WtGap));
}

static void
start_pool(void *memory)
{
	pool = memory;
	places = (WtGap *) &pool->states[nplaces];
	pg_atomic_init_u64(&pool->next_ticket, 0);
	pg_atomic_init_u64(&pool->dropped, 0);
	for (int i = 0; i < nplaces; i++)
		pg_atomic_init_u64(&pool->states[i], STATE_FREE);
}

void
wt_gap_init(void)
{
	static const WtSharedArea area = {"wait_timing trace gaps", pool_size, start_pool};

	wt_shared_add(&area);
}

static inline uint64
read_word(int place)
{
	return pg_atomic_read_u64(&pool->states[place]);
}

static inline uint64
next_word(uint64 word, State state)
{
	return (word / STATES + 1) * STATES + state;
}

/* Fails if the state has changed since it was "word".  A full barrier; pairs with copy_gap(). */
static bool
change_state(int place, uint64 word, State state)
{
	return pg_atomic_compare_exchange_u64(&pool->states[place], &word, next_word(word, state));
}

/* For the one writer of a place. */
static void
set_state(int place, State state)
{
	(void) change_state(place, read_word(place), state);
}

/* When a gap that is still open would end, if its process looked at its requests at this time. */
static uint64
end_at(const WtGap *gap, uint64 at_ns)
{
	uint64 end_ns = Min(at_ns, gap->end_ns);

	if (!gap->by_setting)
		end_ns = Min(end_ns, wt_control_asked_until(gap->owner.procnumber, gap->start_ns));
	return end_ns;
}

/* A process about itself.  A signal handler can make it exit from anywhere in here. */

static void
enter_pool(void)
{
	for (int i = 0; i < nplaces && mine.gap.place < 0; i++)
	{
		uint64 word = read_word(i);

		if (word % STATES != STATE_FREE || !change_state(i, word, STATE_CLAIMED))
			continue;
		mine.gap.ticket = pg_atomic_fetch_add_u64(&pool->next_ticket, 1);
		places[i] = mine.gap;
		places[i].place = i;
		mine.open_word = next_word(read_word(i), STATE_OPEN);
		pg_compiler_barrier();
		mine.gap.place = i;
		set_state(i, STATE_OPEN);
		if (i >= nplaces - SPARE_PLACES / 2)
			wt_drainer_wake();
		else
			wt_drainer_wake_if_idle();
	}
}

void
wt_gap_extend(const WtRingOwner *owner, const WtTraceDemand *demand, WtAnchor now, uint64 *next_seq)
{
	uint64 since_ns = Min(demand->since_ns, now.at_ns);

	/* The trace that it is of ran out before this one was asked for. */
	if (mine.is_open && mine.gap.end_ns < since_ns)
		wt_gap_end(mine.gap.end_ns, next_seq);

	if (!mine.is_open)
	{
		uint64 start_ns = Max(since_ns, Max(mine.accounted_ns, wt_owner.slot->born_ns));

		mine.gap = (WtGap){
			.owner = *owner,
			.seq = *next_seq,
			.place = -1,
			.start_wall_ns = (int64) start_ns + now.offset_ns,
			.start_ns = start_ns,
		};
		pg_compiler_barrier();
		mine.is_open = true;
	}
	mine.gap.end_ns = demand->until_ns;
	mine.gap.by_setting = demand->by_setting;
	enter_pool();
	if (mine.gap.place < 0)
		return;
	places[mine.gap.place].end_ns = mine.gap.end_ns;
	places[mine.gap.place].by_setting = mine.gap.by_setting;
}

/* Returns whether the gap has become a record. */
static bool
close_gap(uint64 at_ns)
{
	/* A signal handler has taken us to the exit while we were taking or leaving the place. */
	if (mine.gap.place >= 0 && read_word(mine.gap.place) != mine.open_word)
		return false;

	mine.gap.end_ns = end_at(&mine.gap, at_ns);
	if (mine.gap.end_ns <= mine.gap.start_ns)
	{
		if (mine.gap.place >= 0)
			set_state(mine.gap.place, STATE_FREE);
		return false;
	}

	enter_pool();
	if (mine.gap.place < 0)
	{
		pg_atomic_fetch_add_u64(&pool->dropped, 1);
		return false;
	}
	places[mine.gap.place].end_ns = mine.gap.end_ns;
	set_state(mine.gap.place, STATE_ENDED);
	return true;
}

void
wt_gap_end(uint64 at_ns, uint64 *next_seq)
{
	mine.accounted_ns = Max(mine.accounted_ns, at_ns);
	if (mine.is_open && close_gap(at_ns))
		*next_seq = mine.gap.seq + 1;
	mine.is_open = false;
}

/* The worker and readers */

/* The copy is valid if the result is open or ended.  No stopped writer can hold this up. */
static State
copy_gap(int place, WtGap *copy)
{
	uint64 word;

	do
	{
		word = read_word(place);
		if (word % STATES < STATE_OPEN)
			break;

		/* Copy the gap between two loads of its state; both pair with change_state(). */
		pg_read_barrier();
		*copy = places[place];
		pg_read_barrier();
	} while (read_word(place) != word);
	return (State) (word % STATES);
}

static int
compare_tickets(const void *a, const void *b)
{
	uint64 x = ((const WtGap *) a)->ticket;
	uint64 y = ((const WtGap *) b)->ticket;

	return (x > y) - (x < y);
}

/*
 * A gap that enters the pool during the scan is left out: an earlier one of its
 * process may have ended in a place that the scan has passed.
 */
static WtGaps
copy_gaps(State least)
{
	uint64 tickets = pg_atomic_read_u64(&pool->next_ticket);
	uint64 now_ns = wt_clock_now();
	WtGaps result = {0};

	/* Load the tickets before the states; pairs with enter_pool(). */
	pg_read_barrier();
	for (int i = 0; i < nplaces; i++)
	{
		WtGap gap;
		State state = copy_gap(i, &gap);

		if (state < least || gap.ticket >= tickets)
			continue;
		if (state == STATE_OPEN)
			gap.end_ns = end_at(&gap, now_ns);
		if (result.gaps == NULL)
			result.gaps = palloc((nplaces - i) * sizeof(WtGap));
		result.gaps[result.count++] = gap;
	}
	if (result.count > 1)
		qsort(result.gaps, result.count, sizeof(WtGap), compare_tickets);
	return result;
}

WtGaps
wt_gap_copy_all(void)
{
	return copy_gaps(STATE_OPEN);
}

WtGaps
wt_gap_copy_ended(void)
{
	return copy_gaps(STATE_ENDED);
}

/* The encoder must not be full. */
void
wt_gap_encode(WtEncoder *encoder, const WtGap *gap)
{
	const WtRingOwner *owner = &gap->owner;
	WtTraceString backend_type = {
		.bytes = {owner->backend_type, strnlen(owner->backend_type, sizeof(owner->backend_type))},
	};
	WtTraceProcess process = {owner->pid, owner->leader_pid, owner->forked_ns, &backend_type};

	Assert(!wt_encoder_is_full(encoder));
	wt_encoder_process(encoder, &process, gap->seq);
	wt_encoder_extra(encoder, WT_EXTRA_UNTRACED, "", 0);
	wt_encoder_marker(encoder, WT_RECORD_LOST, gap->start_wall_ns,
					  (int64) wt_clock_elapsed(gap->start_ns, gap->end_ns));
}

/* It must be in a file by now. */
void
wt_gap_free(const WtGap *gap)
{
	Assert(read_word(gap->place) % STATES == STATE_ENDED);
	set_state(gap->place, STATE_FREE);
}

/* A process without a ring does not watch the clock. */
void
wt_gap_remind_owners(void)
{
	uint64 now_ns = wt_clock_now();

	for (int i = 0; i < nplaces; i++)
	{
		WtGap gap;

		if (copy_gap(i, &gap) != STATE_OPEN || end_at(&gap, now_ns) == now_ns)
			continue;
		wt_slot_poke(&wt_slots->slots[gap.owner.procnumber]);
		wt_control_wake_idle(gap.owner.procnumber);
	}
}

bool
wt_gap_any_in_use(void)
{
	for (int i = 0; i < nplaces; i++)
		if (read_word(i) % STATES >= STATE_OPEN)
			return true;
	return false;
}

uint64
wt_gap_count_dropped(void)
{
	return pg_atomic_read_u64(&pool->dropped);
}
