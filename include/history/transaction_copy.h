/*
 * transaction_copy.h
 *	  Finding out which statement of another process's transaction took a lock.  None of this locks.
 */
#ifndef WT_HISTORY_TRANSACTION_COPY_H
#define WT_HISTORY_TRANSACTION_COPY_H

#include "base/clean_text.h"
#include "format/history_model.h"
#include "history/transaction.h"

typedef struct WtTransactionCopy
{
	WtSharedTransaction memory;
	Oid dbid;
	int64 current_queryid;
	bool has_one_execution; /* which is then its "command" too */

	/* That execution's, if it is from pg_stat_activity; else empty. */
	char text[WT_MAX_CLEAN_TEXT_BYTES + 1];
	int encoding;
} WtTransactionCopy;

/* Returns false if nothing is known of that transaction, as when it has ended. */
extern bool wt_transaction_copy(int procnumber, LocalTransactionId lxid, WtTransactionCopy *copy);

/* One of its statements, as history names it.  A text, if it has one, is part of the copy. */
extern WtQuery wt_transaction_query(const WtTransactionCopy *copy, WtLocker statement);

/*
 * Which statement took a lock that the transaction holds in these modes; or zeros.  "row_relid" is
 * for the lock on its id: the table of the row that somebody wants, if that is known.
 */
extern WtLocker wt_transaction_locker(const WtTransactionCopy *copy, const LOCKTAG *tag,
									  LOCKMASK modes, Oid row_relid);

#endif /* WT_HISTORY_TRANSACTION_COPY_H */
