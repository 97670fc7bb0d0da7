/*
 * slot.h
 *	  One process's figures in shared memory.
 *
 * The process that owns a PGPROC owns the slot of the same number.  Only the
 * owner writes the figures, with plain stores.  Readers take no lock, and the
 * owner never learns of them; slot_copy.c says how they get whole copies.
 *
 * docs/design.md has the protocols and a glossary.
 */
#ifndef WT_CORE_SLOT_H
#define WT_CORE_SLOT_H

#include "port/atomics.h"
#include "postmaster/bgworker.h"

#include "base/clock.h"
#include "base/rows.h"

/* Distinct keys a slot keeps apart; each state's Other entry comes on top. */
#define WT_SLOT_KEYS 69
#define WT_SLOT_ENTRIES (WT_SLOT_KEYS + WT_STATES)
#define WT_SLOT_STATEMENTS 336
#define WT_SLOT_CELLS 480
#define WT_SLOT_MAX_BYTES 80000

typedef enum WtCapture
{
	WT_CAPTURE_OFF,
	WT_CAPTURE_STATS,
	WT_CAPTURE_TRACE,
} WtCapture;

typedef struct WtCount
{
	uint64 calls;
	uint64 total_ns;
} WtCount;

/* Finished waits without their distribution. */
typedef struct WtSums
{
	uint64 calls;
	uint64 total_ns;
	uint64 max_ns;
} WtSums;

typedef struct WtLongest
{
	uint64 ns;	   /* since the cluster was reset */
	uint64 own_ns; /* since the cluster or this process was */
	TimestampTz at;
	int64 queryid;
} WtLongest;

/* The finished waits of one key.  The buckets add up to the calls, except during a booking. */
typedef struct WtSharedEntry
{
	WtCount count;
	WtKey key;
	bool has_floors; /* its buckets may have wrapped around; see WtSharedAnnex */
	WtLongest longest;
	uint32 buckets[WT_FINE_BUCKETS];
} WtSharedEntry;

/* What an entry held when its process was reset, for readers to subtract. */
typedef struct WtSharedBaseline
{
	uint64 total_ns;
	uint64 buckets[WT_FINE_BUCKETS];
} WtSharedBaseline;

/* What few processes ever need.  It takes memory only once it is written. */
typedef struct WtSharedAnnex
{
	WtSharedBaseline baselines[WT_SLOT_ENTRIES];

	/* For entries with billions of calls: recent counts, under 2^32 short of the true ones. */
	uint64 floors[WT_SLOT_ENTRIES][WT_FINE_BUCKETS];
} WtSharedAnnex;

/* All zero stands for evicted statements; a zero queryid alone, for no statement. */
typedef struct WtStatementId
{
	int64 queryid;
	Oid userid;
	Oid dbid;
} WtStatementId;

/* A statement that the process has worked for.  Several can have one id. */
typedef struct WtSharedStatement
{
	int64 queryid;
	Oid userid;
	uint64 executions;

	/*
	 * Its Running time is running_ns, except while it is the current statement:
	 * then it is the process's less running_mark_ns.  So a change of statement
	 * writes only fields that nobody reads, until one last store.
	 */
	uint64 running_ns;
	uint64 running_mark_ns;
} WtSharedStatement;

/* The part of an entry's waits that was for one statement. */
typedef struct WtSharedCell
{
	WtCount count;
	uint64 max_ns;
	uint64 tag;			   /* the statement's index, above the key */
	uint64 usual_below_ns; /* a shorter wait is nobody's longest */
	WtSharedEntry *entry;
} WtSharedCell;

#define WT_TAG_STATEMENT_SHIFT 32
#define WT_TAG_UNUSUAL 0x00800000U /* keeps the usual path from finding the cell */

static inline WtKey
wt_tag_key(uint64 tag)
{
	return (WtKey) tag & ~WT_TAG_UNUSUAL;
}

/*
 * What the process is doing now.
 *
 * The version is odd while a wait is open.  Opening and closing each write only
 * fields that readers ignore until then, and end by advancing the version.  So
 * the struct is whole wherever its owner is stopped.
 *
 * The time for which capture is off is kept as an open wait without a cell.
 */
typedef struct WtSharedCurrent
{
	pg_atomic_uint32 poked; /* set by anyone, to make the owner look at requests */
	uint32 version;

	/*
	 * The process's Running time, over its whole life.  While no wait is open it
	 * is the clock less origin_ns.  running_ns is its value at the last boundary:
	 * the start or end of a wait, or the end of a protocol message.
	 */
	uint64 origin_ns;
	uint64 running_ns;
	bool in_execution;

	uint64 commits; /* since its connection was set up, while capture was on */

	/* PostgreSQL's stamp of the message that began the latest run, but for a usual simple query. */
	TimestampTz run_stamp;

	/* How many executions its open transaction has had; see transaction.h. */
	uint32 transaction_executions;

	/* Of the open wait. */
	WtKey key;			   /* only if its entry is Other's; see wt_current_key() */
	uint32 ending_version; /* see wt_current_is_ending() */
	uint64 start_ns;
	WtSharedCell *cell;

	/* What booking it will overwrite. */
	WtCount entry_before;
	WtCount cell_before;
	uint32 longest_version; /* the next two count only if this is the version */
	uint64 cell_max_before_ns;
	WtLongest longest_before;

	uint64 paused_ns; /* when its last call returned, if another may follow; else zero */

	uint64 rollbacks; /* as the commits, but seldom, and so off the cache lines of the usual path */
} WtSharedCurrent;

typedef struct pg_attribute_aligned(64) WtSharedSlot
{
	WtSharedCurrent current;

	/* The current statement's index, under a count of changes that tells readers of each. */
	uint64 statement;

	int pid; /* zero when the slot is free; stored last */
	uint64 born_ns;
	Oid dbid;
	WtCapture capture;
	int leader_procnumber; /* of a parallel worker, else -1 */
	bool foreground;
	char backend_type[BGW_MAXLEN];

	/* The last reset of this process; written by others, under wt_stats_lock. */
	uint64 own_reset_ns;

	/*
	 * The resets that the owner has taken in, and its Running time at each.
	 * While one is outstanding, readers take all finished waits to be from before it.
	 */
	uint64 reset_seen_ns;
	uint64 own_reset_seen_ns;
	uint64 running_at_reset_ns;
	uint64 running_at_own_reset_ns;

	/* How much of each array is in use.  The rest is never touched, and takes no memory. */
	uint32 nentries;
	uint32 nbaselines;
	uint32 nstatements;
	uint32 ncells;
	WtSharedAnnex *annex;

	WtSharedStatement statements[WT_SLOT_STATEMENTS];
	WtSharedCell cells[WT_SLOT_CELLS];
	WtSharedEntry entries[WT_SLOT_ENTRIES];
}
WtSharedSlot;

StaticAssertDecl(sizeof(WtSharedSlot) <= WT_SLOT_MAX_BYTES, "a slot must fit in 80 kB");

#define WT_STATEMENT_CHANGE (UINT64CONST(1) << 16)
#define WT_STATEMENT_INDEX(word) ((uint32) ((word) % WT_STATEMENT_CHANGE))

typedef struct WtSharedSlots
{
	/* The last reset of the cluster, or the start; written under wt_stats_lock. */
	uint32 reset_changecount; /* odd during a reset, that of the tables included */
	uint64 reset_ns;
	TimestampTz reset_time;
	uint64 epoch; /* random; figures read under different epochs cannot be subtracted */
	WtSharedSlot *slots;
} WtSharedSlots;

extern WT_HIDDEN WtSharedSlots *wt_slots;

extern void wt_slot_init(void);
extern int wt_slot_count(void);
extern int wt_slot_find(int pid);
extern void wt_slot_poke_all(void);
extern uint64 wt_slot_copy_buckets(const WtSharedSlot *slot, const WtSharedEntry *entry,
								   uint64 buckets[WT_FINE_BUCKETS]);
extern bool wt_slot_has_booked(const WtSharedSlot *slot, const WtSharedEntry *entry,
							   const WtSharedCurrent *current);

/* These need wt_stats_lock. */
extern void wt_slot_reset_all(void (*reset_tables)(void));
extern void wt_slot_reset_one(WtSharedSlot *slot);

/*
 * Make the owner of a slot look at what others have asked of it, when a wait next
 * begins or ends.  This is a full barrier; it pairs with wt_owner_take_requests().
 */
static inline void
wt_slot_poke(WtSharedSlot *slot)
{
	pg_atomic_exchange_u32(&slot->current.poked, 1);
}

/* The pid of a slot's owner, or zero.  Its barrier pairs with attach() in owner.c. */
static inline int
wt_slot_owner(const volatile WtSharedSlot *slot)
{
	int pid = slot->pid;

	pg_read_barrier();
	return pid;
}

static inline bool
wt_current_is_open(const WtSharedCurrent *current)
{
	return current->version % 2 != 0;
}

static inline bool
wt_current_is_waiting(const WtSharedCurrent *current)
{
	return wt_current_is_open(current) && current->cell != NULL;
}

/*
 * Whether the open wait's call has returned, at a time that only the owner knows yet.  It can lose
 * the CPU just then, so the wait may be far shorter than it looks.
 */
static inline bool
wt_current_is_ending(const WtSharedCurrent *current)
{
	return current->ending_version == current->version && current->paused_ns == 0;
}

/* The true key of the open wait, also if the slot has no room for that. */
static inline WtKey
wt_current_key(const WtSharedCurrent *current)
{
	WtKey key = wt_tag_key(current->cell->tag);

	return wt_key_event(key) == WT_EVENT_OTHER ? current->key : key;
}

/* The process's Running time at a moment, which is not before its last wait ended. */
static inline uint64
wt_current_running_at(const WtSharedCurrent *current, uint64 at_ns)
{
	if (wt_current_is_open(current))
		return wt_clock_elapsed(wt_clock_elapsed(at_ns, current->start_ns), current->running_ns);
	return wt_clock_elapsed(current->origin_ns, at_ns);
}

static inline void
wt_sums_merge(WtSums *into, const WtSums *from)
{
	into->calls += from->calls;
	into->total_ns += from->total_ns;
	into->max_ns = Max(into->max_ns, from->max_ns);
}

/* Takes one figure of a statement.  The calls of Running are the statement's executions. */
typedef void (*WtStatementVisitor)(WtStatementId id, uint32 event, const WtSums *sums, void *arg);

/* A connection that failed before it had a user counts with the evicted. */
static inline WtStatementId
wt_statement_id(const WtSharedSlot *slot, const WtSharedStatement *statement)
{
	Oid userid = statement->userid;

	return (WtStatementId){statement->queryid, userid,
						   OidIsValid(userid) ? slot->dbid : InvalidOid};
}

#define wt_slot_current_id(slot) \
	wt_statement_id(slot, &(slot)->statements[WT_STATEMENT_INDEX((slot)->statement)])

#endif /* WT_CORE_SLOT_H */
