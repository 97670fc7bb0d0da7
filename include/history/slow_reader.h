/*
 * slow_reader.h
 *	  Reading the slow executions that ended in a range.
 */
#ifndef WT_HISTORY_SLOW_READER_H
#define WT_HISTORY_SLOW_READER_H

#include "format/slow_format.h"
#include "history/coverage.h"
#include "history/filter.h"

/* It lasts as long as the call. */
typedef struct WtSlowExecution
{
	const WtWho *who;
	WtQuery query;
	WtSlowRecord record;
} WtSlowExecution;

typedef void (*WtSlowVisitor)(const WtSlowExecution *execution, void *arg);

/* In the order in which they ended.  This opens the range, and tells the user what it lacks. */
extern void wt_slow_read(WtRange asked, const WtFilter *filter, WtSlowVisitor visit, void *arg);

/* The same for a range that is open.  It tells the user nothing. */
extern void wt_slow_scan(const WtRange *asked, const WtFilter *filter, WtSlowVisitor visit,
						 void *arg);

/* If no name was known at the time, this database may still have the relation.  Can be NULL. */
extern const char *wt_slow_relation_name(const WtSlowRecord *record, bool is_own_history);

#endif /* WT_HISTORY_SLOW_READER_H */
