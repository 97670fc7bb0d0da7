/*
 * transaction.h
 *	  What a client backend remembers of its open transaction: its statements, and which of
 *	  them first locked each relation.
 *
 * Only a transaction block is remembered.  Outside one, a transaction usually has a single
 * execution, which is the current one; the slot's transaction_executions tells if that is so.
 *
 * History keeps one text for each query id.  From PostgreSQL 18 on, statements on different tables
 * can share an id, and so that text could name the wrong table.  There, a statement that is
 * remembered has a text of its own, and a single execution has that of pg_stat_activity.
 */
#ifndef WT_HISTORY_TRANSACTION_H
#define WT_HISTORY_TRANSACTION_H

#include "storage/lock.h"

#include "base/hot.h"
#include "base/lock_compat.h"

#define WT_TRANSACTION_STATEMENTS 64
#define WT_TRANSACTION_TOUCHES 128

#define WT_IDS_IGNORE_TABLES (PG_VERSION_NUM >= 180000)

/* A top-level statement. */
typedef struct WtLocker
{
	int64 queryid;	  /* 0 if it is not known */
	uint64 text_hash; /* by which history knows its text; 0 if that is the text of its id */
} WtLocker;

/* As a hash, which is otherwise odd: it needs a text of its own, and has none so far. */
#define WT_TEXT_UNKNOWN 2

static inline bool
wt_lockers_are_equal(WtLocker a, WtLocker b)
{
	return a.queryid == b.queryid && a.text_hash == b.text_hash;
}

/* A statement has locked a relation in a mode. */
typedef struct WtTouch
{
	WtLocker locker;
	Oid relid; /* InvalidOid: it may have written to any */
	SubTransactionId subtransaction;
	uint8 mode;
	bool is_second; /* an earlier statement has the same; kept only for modes that lock rows */
	uint8 place;	/* in the owner's index */
} WtTouch;

/* The modes of touches without a relation: which rows the statement may have written. */
#define WT_TOUCH_ANY_TABLE RowExclusiveLock
#define WT_TOUCH_ANY_CATALOG AccessExclusiveLock

static inline bool
wt_mode_locks_rows(LOCKMODE mode)
{
	return mode == RowShareLock || mode == RowExclusiveLock;
}

/* Only the owner of the slot with the same number writes it. */
typedef struct WtSharedTransaction
{
	uint32 changecount; /* for all but additions to the arrays */
	int pid;
	LocalTransactionId lxid;
	bool is_whole; /* no statement went unseen */
	bool lacks_statements;
	bool lacks_touches;

	/* Of a command that is running, whose locks will be noted only when it has ended; or zeros. */
	WtLocker command;

	uint32 nstatements;
	uint32 ntouches;
	WtLocker statements[WT_TRANSACTION_STATEMENTS];
	WtTouch touches[WT_TRANSACTION_TOUCHES]; /* in order, without those rolled back */
} WtSharedTransaction;

extern WtSharedTransaction *wt_transactions;

/* Whether the open transaction, or else the last one, is remembered. */
extern WT_HIDDEN bool wt_transaction_is_remembered;
extern WT_HIDDEN LocalTransactionId wt_transaction_lxid; /* the last that was remembered */

extern void wt_transaction_init(void);

/* Remember the open transaction from now on.  The second does so only if it is a block. */
extern void wt_transaction_remember(void);
extern bool wt_transaction_follow_chain(void);

/* Whether the open transaction is the remembered one, so that the functions below may be called. */
static inline bool
wt_transaction_goes_on(void)
{
	Assert(wt_transaction_is_remembered);
	return likely(wt_transaction_lxid == wt_proc_lxid(MyProc)) || wt_transaction_follow_chain();
}

/*
 * The current execution, or something nested in it, is about to run.  The hash is of its own text,
 * or zero if that is not at hand.  The first that is given stays.
 */
extern void wt_transaction_note_execution(uint64 text_hash);
extern void wt_transaction_note_touch(Oid relid, LOCKMODE mode);

/* These bracket a command whose locks no plan shows.  The first returns the second's argument. */
extern WtLocker wt_transaction_command_begins(void);
extern void wt_transaction_command_ended(WtLocker outer_command);

/* Statements may go, or have gone, unseen.  Safe in the timed path. */
extern void wt_transaction_lose_track(void);

#endif /* WT_HISTORY_TRANSACTION_H */
