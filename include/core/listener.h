/*
 * listener.h
 *	  How the core tells the layers above it what happens in this process.
 *
 * The core calls nothing else of theirs.  Any callback may be NULL.  Unless it
 * says otherwise, a callback is part of the timed path (wait.h).  A text lasts only
 * as long as the call.  A process has one WtExecution, which each reuses.
 */
#ifndef WT_CORE_LISTENER_H
#define WT_CORE_LISTENER_H

#include "storage/lock.h"

#include "base/statement_text.h"
#include "core/slot.h"

/* What a source knows of the LWLock behind a wait.  Any code can announce an LWLock's event. */
typedef struct WtAwaited
{
	const LWLock *lwlock; /* from the core hook, or NULL */
	bool on_own_semaphore;
} WtAwaited;

typedef struct WtWait
{
	WtKey key;
	uint32 version;	 /* the slot's, while it is open */
	uint64 start_ns; /* not yet set in wait_begins() */
	uint64 end_ns;	 /* when its latest call returned */
	WtAwaited awaited;

	/* Of a wait for a heavyweight lock; NoLock if it is none, or was granted too soon to tell. */
	LOCKMODE lock_mode;
	LOCKTAG lock_tag;
} WtWait;

typedef enum WtPhase
{
	WT_PHASE_NONE,		/* there is no execution */
	WT_PHASE_PREPARING, /* it is being parsed or planned, and may never run */
	WT_PHASE_READY,		/* its portal awaits an Execute message, the first or a later one */
	WT_PHASE_RUNNING,
	WT_PHASE_RETURNED, /* its commit, or the next statement, will end it */
} WtPhase;

/* One execution of a top-level statement; execution.c says where it begins and ends. */
typedef struct WtExecution
{
	WtPhase phase;
	bool identified; /* queryid is more than a guess */
	bool executed;	 /* false if, so far, it was only prepared */
	bool joined;	 /* capture was off when it began, so start_ns is too late */
	bool cut_short;	 /* it ends only because capture goes off */
	bool failed;	 /* its message has ended with an error */
	uint64 number;	 /* counts them from 1; 0 in a process that works for none of its own */
	int64 queryid;
	uint64 start_ns;
	uint64 idle_ns;			   /* the client's pauses, which are not part of its duration */
	const char *guessed_text;  /* until it is identified; valid while its message lasts */
	struct PortalData *portal; /* if it can be read in parts; only to compare, unless said */
	const struct QueryDesc *ready_query; /* the one that will run next, if it goes on */
	const struct QueryDesc *query;		 /* of a usual run; only to compare */
} WtExecution;

typedef struct WtListener
{
	/* The process has taken its slot. */
	void (*process_began)(const WtSharedSlot *slot);

	/* It has a user and perhaps a database.  This is in a transaction, and may raise an error. */
	void (*connected)(void);

	/* It exits, and has counted its last wait.  This may lock. */
	void (*process_ends)(const WtSharedSlot *slot);

	/*
	 * The process was poked, or its setting has changed.  Returns whether it is
	 * traced from now on.  "wait" is an open or just finished one that the listener
	 * has not seen end, and will if it listens now; or NULL.
	 */
	bool (*take_requests)(WtCapture setting, const WtWait *wait, const WtExecution *execution);

	/*
	 * Between statements, after wt_execution_want_safe_point().  This may lock and allocate,
	 * but must not raise an error.
	 */
	void (*safe_point)(void);

	/* It must have all its hooks from now on; see wt_owner_need_hooks().  This can come again. */
	void (*hooks_needed)(void);

	/* A client backend starts or stops following its statements. */
	void (*tracking_changes)(void);

	/* The slot has a new record for this statement.  Its text may not be known. */
	void (*statement_added)(int64 queryid, WtStatementText text);

	/* The process is about to sleep for a heavyweight lock. */
	void (*lock_wait_begins)(const WtWait *wait);

	/* Only to WT_LISTENER_HISTORY: it is about to wait for asynchronous I/O. */
	void (*aio_wait_begins)(const WtWait *wait);

	/*
	 * These bracket the clearing of the slot's statements, which ends their figures at that
	 * Running time.  A cluster reset gives its time, at which it also cuts the open wait and
	 * clears the entries.  Otherwise that is zero.
	 */
	void (*slot_clears)(uint64 running_ns, uint64 reset_ns);
	void (*slot_cleared)(void);

	/* Only to WT_LISTENER_SLOW: the first two as it asks in wt_watch (execution.h). */
	void (*execution_begins)(void);
	void (*execution_lasted)(const WtExecution *execution, uint64 at_ns, TimestampTz first_stamp);
	void (*portal_suspended)(struct PortalData *portal);
	void (*error_reported)(int sqlerrcode); /* it may be caught, or only a warning */

	/* The rest is called only while the listener's bit is set in the gate (owner.h). */

	/* Not for usual waits, but those for LWLocks and AIO, unless WT_GATE_ALL_BEGINS is set. */
	void (*wait_begins)(const WtWait *wait);
	void (*wait_paused)(const WtWait *wait);
	void (*wait_ended)(const WtWait *wait);

	/* It has begun; or its id or text has changed; or its number has become 0. */
	void (*execution_named)(const WtExecution *execution, WtStatementText text, bool is_new);
	void (*execution_runs)(const WtExecution *execution);
	void (*execution_returned)(const WtExecution *execution, uint64 at_ns);

	/* Only to WT_LISTENER_PROFILE: it has become ready.  Its portal may be used. */
	void (*execution_rests)(const WtExecution *execution);

	/* Its phase is still the one that it had reached. */
	void (*execution_ended)(const WtExecution *execution, uint64 at_ns);
} WtListener;

/* They are called in this order.  The statistics free the slot at exit, so they come last. */
typedef enum WtListenerId
{
	WT_LISTENER_TRACE,
	WT_LISTENER_PROFILE,
	WT_LISTENER_HISTORY,
	WT_LISTENER_SLOW,
	WT_LISTENER_SOURCE,
	WT_LISTENER_STATS,
} WtListenerId;

#define WT_LISTENERS 6

/* While preloading. */
extern void wt_listener_register(WtListenerId id, const WtListener *listener);

#endif /* WT_CORE_LISTENER_H */
