/*
 * writer.c
 *	  A traced process's side of its ring.
 *
 * All of this is part of the timed path.  It writes any record, and keeps the
 * ring ready for the usual ones (writer.h).
 *
 * A signal handler can make the process exit from anywhere in here, and the
 * exit writes records too.  So the writer's state is sound at every step.
 */
#include "postgres.h"

#include "mb/pg_wchar.h"
#include "tcop/tcopprot.h"

#include "base/compat.h"
#include "core/owner.h"
#include "trace/control.h"
#include "trace/detail.h"
#include "trace/gap.h"
#include "trace/markers.h"
#include "trace/notes.h"
#include "trace/ring.h"
#include "trace/waker.h"
#include "trace/writer.h"
#include "trace/drainer.h"

/* The most that times are held back so that they do not run backwards. */
#define MAX_HOLD_BACK_NS 200000

/* Beyond this age, the postmaster's note of the time of the fork is the better one. */
#define YOUNG_PROCESS_NS WT_NS_PER_SECOND

#define LOSS_BYTES (sizeof(WtRingRecord) + sizeof(WtLossCounts))

/* Who gets the last of a ring's room. */
typedef enum Priority
{
	PRIORITY_WAIT,
	PRIORITY_MARKER, /* they frame the waits, lost ones included */
	PRIORITY_EXIT,	 /* always finds room */
} Priority;

typedef struct Writer
{
	uint64 anchored_ns; /* the reading at which wt_writer.offset_ns was right */

	const WtExecution *execution;
	bool statement_stale; /* the ring's last WtRingStatement is not of that */
	bool identity_stale;  /* the ring has yet to be told who the process now is */

	bool losing; /* records were dropped, and no record says so yet */
	bool tracing;
	WtTraceDemand demand;
	WtMoment birth;

	/* The ring that was last released, while it may still be ours to take back. */
	WtSharedRing *released_ring;
	uint64 released_state;
} Writer;

WT_HOT_DATA WtWriter wt_writer = {.next_seq = 1};
WT_HOT_DATA WtTraceOptions wt_trace_options;
WtWaitExtras wt_wait_extras;

static WT_HOT_DATA Writer writer;

static inline void
publish(void)
{
	wt_writer_publish(wt_writer.ring, wt_writer.head);
}

static inline void
advance(uint32 size)
{
	pg_compiler_barrier();
	wt_writer.head = wt_ring_step(wt_writer.head, size, wt_ring_pool.capacity);
	wt_writer_prefetch(wt_writer_next());
}

/* Copy what is to follow the next record's fixed part.  Returns its length. */
static inline uint32
put_after(uint32 fixed_bytes, WtBytes more)
{
	if (more.length > 0)
		memcpy((char *) wt_writer_next() + fixed_bytes, more.data, more.length);
	return more.length;
}

/* There must be room for it, and what follows it must be in place. */
static inline void
put_record(WtRecordKind kind, WtKey key, int64 start_ns, uint64 duration_ns, uint32 more_bytes)
{
	WtRingRecord *record = wt_writer_next();

	Assert(more_bytes % 8 == 0);
	*record =
		(WtRingRecord){sizeof(*record) + more_bytes, kind, key, start_ns, (int64) duration_ns};
	advance(sizeof(*record) + more_bytes);
	wt_writer.next_seq++;
}

static inline int64
wall_time(uint64 at_ns)
{
	return wt_writer_moment(at_ns).wall_ns;
}

/* As much of a statement's text as belongs in the trace. */
static inline WtBytes
statement_text(WtStatementText text)
{
	const char *start;
	int length;
	bool cut;

	if (likely(!wt_trace_options.query_text))
		return (WtBytes){0};
	start = wt_statement_text_clip(text, WT_TRACE_MAX_TEXT, &length, &cut);
	return (WtBytes){start, length};
}

/* If its naming was missed, what the client sent will do, as in pg_stat_activity. */
static WtBytes
missed_text(void)
{
	WtPhase phase = writer.execution->phase;
	bool at_hand = phase == WT_PHASE_RUNNING || phase == WT_PHASE_PREPARING;

	return statement_text((WtStatementText){at_hand ? debug_query_string : NULL});
}

static inline uint32
statement_size(WtBytes text)
{
	return sizeof(WtRingStatement) + TYPEALIGN(8, text.length);
}

static inline void
put_statement(WtBytes text)
{
	WtRingStatement *record = wt_writer_next();
	const WtExecution *execution = writer.execution;

	*record = (WtRingStatement){
		.size = statement_size(text),
		.kind = execution->identified ? WT_RING_STATEMENT : WT_RING_UNIDENTIFIED_STATEMENT,
		.text_length = text.length,
		.encoding = text.length > 0 ? GetDatabaseEncoding() : 0,
		.number = execution->number,
		.queryid = execution->queryid,
	};
	(void) put_after(sizeof(*record), text);
	advance(statement_size(text));
	writer.statement_stale = false;
}

static void
put_identity(void)
{
	WtRingIdentity *record = wt_writer_next();

	*record = (WtRingIdentity){sizeof(*record), WT_RING_IDENTITY, *wt_identity_own()};
	advance(sizeof(*record));
	writer.identity_stale = false;
}

static void
put_loss(void)
{
	const WtSharedRing *ring = wt_writer.ring;

	put_record(
		WT_RECORD_LOST, 0, ring->loss_start_ns, ring->loss_end_ns - ring->loss_start_ns,
		put_after(sizeof(WtRingRecord), (WtBytes){(const char *) &ring->lost, sizeof(ring->lost)}));
	writer.losing = false;
}

static uint32
measure_room(Priority priority)
{
	uint32 capacity = wt_ring_pool.capacity;
	uint32 tail = *(volatile uint32 *) &wt_writer.ring->tail.position;
	uint32 used = wt_ring_distance(tail, wt_writer.head, capacity);
	uint32 kept = 8; /* so that a full ring does not look empty */

	/* Load the tail before reusing the room behind it; pairs with wt_ring_consume(). */
	pg_memory_barrier();
	if (wt_ring_is_pressing(used))
		wt_drainer_wake();

	if (priority < PRIORITY_EXIT)
		kept += LOSS_BYTES + sizeof(WtRingRecord);
	if (priority < PRIORITY_MARKER)
		kept += capacity / 16;
	return used + kept < capacity ? capacity - used - kept : 0;
}

/* Write what is owed, if there is room for that and "size" bytes more, and move the limit. */
static WT_COLD bool
make_room_with_text(uint32 size, Priority priority, WtBytes text)
{
	bool stale = writer.statement_stale && priority != PRIORITY_EXIT;
	bool renamed = writer.identity_stale && priority != PRIORITY_EXIT;
	uint32 room = measure_room(priority);
	uint32 needed = size + (writer.losing ? LOSS_BYTES : 0) + (stale ? statement_size(text) : 0) +
					(renamed ? sizeof(WtRingIdentity) : 0);

	wt_writer.limit = 0;
	if (room < needed)
		return false;
	if (writer.losing)
		put_loss();
	if (renamed)
		put_identity();
	if (stale)
		put_statement(text);

	/* Stay out of the markers' share, and look again in time to wake the worker. */
	room -= needed;
	if (priority != PRIORITY_WAIT)
		room -= Min(room, wt_ring_pool.capacity / 16);
	room = Min(room, wt_ring_pool.capacity / 32);

	/* A record that wraps around leaves the limit at zero. */
	if (wt_writer.head + size < wt_ring_pool.capacity)
		wt_writer.limit = Min(wt_writer.head + size + room, wt_ring_pool.capacity - 1);
	return true;
}

static WT_COLD bool
make_room(uint32 size, Priority priority)
{
	return make_room_with_text(size, priority,
							   writer.statement_stale ? missed_text() : (WtBytes){0});
}

static inline bool
reserve(uint32 size, Priority priority)
{
	return likely(wt_writer.head + size <= wt_writer.limit) || make_room(size, priority);
}

static WT_COLD void
count_loss(bool is_wait, uint64 start_ns, uint64 end_ns)
{
	WtSharedRing *ring = wt_writer.ring;

	if (!writer.losing)
		ring->loss_start_ns = wall_time(start_ns);
	ring->loss_end_ns = Max(wall_time(end_ns), ring->loss_start_ns);
	writer.losing = true;

	/* Store the times and the head before the count; pairs with copy_loss() in ring_copy.c. */
	publish();
	pg_write_barrier();
	ring->lost.records++;
	ring->lost.waits += is_wait;
}

/* Say which statement the next records belong to: now, or else before the next that fits. */
void
wt_writer_name_statement(WtStatementText whole_text)
{
	WtBytes text = statement_text(whole_text);

	if (likely(wt_writer.head + statement_size(text) <= wt_writer.limit))
		put_statement(text);
	else
	{
		writer.statement_stale = true;
		make_room_with_text(0, PRIORITY_MARKER, text);
	}
	publish();
}

static void
set_anchor(WtAnchor anchor)
{
	writer.anchored_ns = anchor.at_ns;
	wt_writer.offset_ns = anchor.offset_ns;
	wt_writer.review_ns = Min(anchor.at_ns + WT_ANCHOR_PERIOD_NS, writer.demand.review_ns);
}

/* Keep the anchor near a record's time.  Returns whether the trace still lasts then. */
static WT_COLD bool
review(uint64 at_ns)
{
	WtAnchor anchor = wt_anchor_advance((WtAnchor){writer.anchored_ns, wt_writer.offset_ns}, at_ns);
	int64 overlap_ns = wall_time(wt_writer.last_end_ns) - ((int64) at_ns + anchor.offset_ns);

	if (overlap_ns > 0 && overlap_ns < MAX_HOLD_BACK_NS)
		anchor.offset_ns += overlap_ns;
	set_anchor(anchor);

	if (at_ns >= writer.demand.review_ns)
		wt_slot_poke(wt_owner.slot);
	return at_ns < writer.demand.until_ns;
}

static inline bool
lasts_until(uint64 at_ns)
{
	return likely(at_ns < wt_writer.review_ns) || review(at_ns);
}

/* A wait that the trace so far has no use for may be wanted by a request that came during it. */
static WT_COLD bool
is_newly_wanted(const WtWait *wait)
{
	WtTraceDemand demand;

	return wt_control_read_demand(WT_CAPTURE_OFF, wait->start_ns, &demand) && demand.wanted &&
		   wait->end_ns - wait->start_ns >= demand.options.min_duration_ns;
}

WT_HOT void
wt_writer_put_wait(const WtWait *wait)
{
	uint64 duration_ns = wait->end_ns - wait->start_ns;
	bool wanted = lasts_until(wait->start_ns) && duration_ns >= wt_trace_options.min_duration_ns;

	if (unlikely(!wanted) && wt_owner_is_poked())
		wanted = is_newly_wanted(wait);
	if (likely(wanted))
		wt_detail_wait_ended(wait);
	if (likely(wanted && reserve(sizeof(WtRingRecord) + wt_wait_extras.bytes, PRIORITY_WAIT)))
	{
		uint64 *extras = (uint64 *) ((WtRingRecord *) wt_writer_next() + 1);

		/* They are a few words, for which a call to memcpy() would cost more. */
		for (uint32 i = 0; i < wt_wait_extras.bytes / sizeof(uint64); i++)
			extras[i] = ((const volatile uint64 *) wt_wait_extras.data)[i];
		put_record(WT_RECORD_WAIT, wait->key, wall_time(wait->start_ns), duration_ns,
				   wt_wait_extras.bytes);
		wt_writer.last_end_ns = wait->end_ns;
		publish();
	}
	else
	{
		wt_writer_omit(wait->key, duration_ns);
		if (wanted)
			count_loss(true, wait->start_ns, wait->end_ns);
	}
	wt_wait_extras.bytes = 0;
}

/* A start marker spans nothing, and is its own beginning. */
static WtMoment
put_marker(WtRecordKind kind, const WtMoment *began, uint64 at_ns, WtBytes extras)
{
	Priority priority = kind == WT_RECORD_PROCESS_END ? PRIORITY_EXIT : PRIORITY_MARKER;
	WtMoment moment;

	if (!lasts_until(at_ns))
		return (WtMoment){0};
	moment = began != NULL ? *began : wt_writer_moment(at_ns);
	if (reserve(sizeof(WtRingRecord) + extras.length, priority))
	{
		put_record(kind, 0, moment.wall_ns, wt_clock_elapsed(moment.at_ns, at_ns),
				   put_after(sizeof(WtRingRecord), extras));
		wt_writer.last_end_ns = Max(wt_writer.last_end_ns, at_ns);
		publish();
	}
	else
		count_loss(false, at_ns, at_ns);
	return moment;
}

WtMoment
wt_writer_put_start(WtRecordKind kind, uint64 at_ns, WtBytes extras)
{
	return put_marker(kind, NULL, at_ns, extras);
}

void
wt_writer_put_end(WtRecordKind kind, const WtMoment *began, uint64 at_ns, WtBytes extras)
{
	(void) put_marker(kind, began, at_ns, extras);
}

static void
describe_owner(WtRingOwner *owner, WtAnchor now)
{
	const WtSharedSlot *slot = wt_owner.slot;
	uint64 born_ns = slot->born_ns;

	if (writer.birth.at_ns == 0 && wt_clock_elapsed(born_ns, now.at_ns) < YOUNG_PROCESS_NS)
		writer.birth = (WtMoment){born_ns, (int64) born_ns + now.offset_ns};
	else if (writer.birth.at_ns == 0)
		writer.birth = (WtMoment){born_ns, wt_timestamp_to_wall(MyStartTimestamp)};

	*owner = (WtRingOwner){
		.pid = MyProcPid,
		.procnumber = (int) (slot - wt_slots->slots),
		.forked_ns = writer.birth.wall_ns,
	};
	if (slot->leader_procnumber >= 0)
		owner->leader_pid = wt_slots->slots[slot->leader_procnumber].pid;
	strlcpy(owner->backend_type, slot->backend_type, sizeof(owner->backend_type));
}

/* Take back the last ring, or claim a new one.  Failing that, the trace has a gap. */
static bool
acquire_ring(WtAnchor now, const WtWait *wait)
{
	WtSharedRing *ring = writer.released_ring;
	WtRingOwner owner;

	writer.released_ring = NULL;
	if (ring != NULL && wt_ring_take_back(ring, writer.released_state))
	{
		wt_writer.ring = ring;
		return true;
	}

	wt_control_set_untraced(writer.demand.until_ns);
	if (!wt_drainer_is_assured())
		return false;
	describe_owner(&owner, now);
	if ((ring = wt_ring_claim()) == NULL)
	{
		wt_gap_extend(&owner, &writer.demand, now, &wt_writer.next_seq);
		return false;
	}

	wt_gap_end(wait != NULL ? wait->start_ns : now.at_ns, &wt_writer.next_seq);
	ring->owner = owner;
	wt_ring_open(ring, wt_writer.next_seq);
	wt_writer.head = 0;
	pg_compiler_barrier();
	wt_writer.ring = ring;
	wt_drainer_wake_if_idle();
	return true;
}

static void
release_ring(void)
{
	WtSharedRing *ring = wt_writer.ring;

	wt_writer.ring = NULL;
	writer.released_state = wt_ring_release(ring);
	writer.released_ring = ring;
	if (wt_ring_is_scarce(ring))
		wt_drainer_wake();
}

static void
set_tracing(bool tracing, const WtWait *wait)
{
	writer.tracing = tracing;
	wt_gate_set(WT_GATE_TRACE, tracing);
	wt_gate_set(WT_GATE_ALL_BEGINS, false);
	wt_detail_set_traced(tracing, wait);
}

/* A wait that was open at the request belongs in the trace, whole. */
static void
start_tracing(WtAnchor now, const WtWait *wait)
{
	set_anchor(now);
	wt_wait_extras.bytes = 0;
	wt_writer.last_end_ns = 0;
	wt_writer.limit = 0;
	writer.identity_stale = wt_identity_is_known(wt_identity_own());
	set_tracing(true, wait);

	if (wt_writer.next_seq == 1 && writer.demand.from_birth && writer.execution->number == 0)
		(void) put_marker(WT_RECORD_PROCESS_START, &writer.birth, writer.birth.at_ns, (WtBytes){0});
	writer.statement_stale = true;
	make_room(0, PRIORITY_MARKER);
	publish();
	wt_markers_begin_trace(writer.execution, wait != NULL ? wait->start_ns : now.at_ns);
}

static void
stop_tracing(void)
{
	set_tracing(false, NULL);
	writer.statement_stale = writer.identity_stale = false;
	wt_writer.ring->until_ns = 0;

	/* The ring must report its loss first.  If it has no room to, try again at the next wait. */
	if (writer.losing && !make_room(0, PRIORITY_MARKER))
	{
		wt_slot_poke(wt_owner.slot);
		return;
	}
	publish();
	release_ring();
}

static void
meet_demand(WtAnchor now, const WtWait *wait)
{
	const WtTraceDemand *demand = &writer.demand;

	if (demand->wanted && (wt_writer.ring != NULL || acquire_ring(now, wait)))
	{
		wt_trace_options = demand->options;
		if (!writer.tracing)
			start_tracing(now, wait);
		wt_writer.review_ns = Min(writer.anchored_ns + WT_ANCHOR_PERIOD_NS, demand->review_ns);
		wt_writer.ring->until_ns = demand->until_ns;
		wt_gate_set(WT_GATE_ALL_BEGINS, wt_trace_options.stacks);
	}
	else if (wt_writer.ring != NULL)
		stop_tracing();
	if (!demand->wanted)
		wt_gap_end(wt_clock_now(), &wt_writer.next_seq);
	wt_control_set_untraced(writer.tracing ? 0 : demand->until_ns);
}

/*
 * Requests count if they lasted beyond this moment, even if they have since run out.  So an
 * active wait is traced to its end, and a statement that has waited while it was being parsed
 * keeps the ring until it has an id.  No record that begins after their end is written.
 */
static uint64
moment_of_demand(const WtWait *wait, const WtExecution *execution)
{
	if (writer.tracing && execution->phase == WT_PHASE_PREPARING && !execution->identified &&
		debug_query_string != NULL)
		return execution->start_ns;
	if (wait != NULL && wt_key_state(wait->key) == WT_STATE_ACTIVE)
		return wait->start_ns;
	return wt_clock_now();
}

static bool
take_requests(WtCapture setting, const WtWait *wait, const WtExecution *execution)
{
	wt_waker_stop_resting();
	writer.execution = execution;
	writer.identity_stale |= wt_identity_refresh() && writer.tracing;
	if (!wt_drainer_is_me() &&
		wt_control_read_demand(setting, moment_of_demand(wait, execution), &writer.demand))
		meet_demand(writer.demand.wanted ? wt_anchor_now() : (WtAnchor){0}, wait);
	if (writer.identity_stale && make_room(0, PRIORITY_MARKER))
		publish();
	return writer.tracing;
}

static void
end_process(const WtSharedSlot *slot)
{
	uint64 now_ns = wt_clock_now();

	wt_waker_stop_resting();
	wt_gap_end(now_ns, &wt_writer.next_seq);
	wt_control_set_untraced(0);
	if (wt_writer.ring == NULL)
		return;

	if (writer.tracing && lasts_until(now_ns))
		wt_writer_put_end(WT_RECORD_PROCESS_END, &writer.birth, now_ns, (WtBytes){0});
	else if (make_room(0, PRIORITY_EXIT))
		publish();
	set_tracing(false, NULL);
	release_ring();
}

void
wt_writer_init(void)
{
	static const WtListener listener = {
		.process_began = wt_identity_process_began,
		.connected = wt_identity_connected,
		.take_requests = take_requests,
		.process_ends = end_process,
		.wait_begins = wt_detail_wait_begins,
		.wait_paused = wt_detail_wait_paused,
		.wait_ended = wt_markers_wait_ended,
		.execution_named = wt_markers_execution_named,
		.execution_runs = wt_markers_execution_runs,
		.execution_returned = wt_markers_execution_returned,
		.execution_ended = wt_markers_execution_ended,
	};

	wt_listener_register(WT_LISTENER_TRACE, &listener);
}
