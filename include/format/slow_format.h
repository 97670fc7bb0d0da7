/*
 * slow_format.h
 *	  The body of a slow execution's incident, which docs/formats.md specifies.
 *
 * The decoder allocates nothing and trusts nothing; its texts point into its input.
 */
#ifndef WT_FORMAT_SLOW_FORMAT_H
#define WT_FORMAT_SLOW_FORMAT_H

#include "format/history_format.h"

/* The executions that a minute keeps. */
#define WT_SLOW_PLACES 60

#define WT_SLOW_MAX_WAITS 64
#define WT_SQLSTATE_LENGTH 5

typedef struct WtSlowWait
{
	WtEventName name; /* not in the body: it is the incident's event in the same place */
	uint64 calls;
	uint64 total_ns;
} WtSlowWait;

typedef struct WtSlowRecord
{
	/* A later record with the same two replaces this one, whose execution was faster. */
	TimestampTz batch;
	uint32 place;

	TimestampTz start_time;
	uint64 duration_ns;
	uint32 pid;
	const char *sqlstate; /* NULL unless it failed */

	/* Of its longest lock wait; zero if not known. */
	uint32 blocker_pid;
	WtRelation relation; /* not in the body: it is the incident's */

	uint64 running_ns;
	uint32 nwaits;
	WtSlowWait waits[WT_SLOW_MAX_WAITS];
} WtSlowRecord;

/* "end_time" is the incident's. */
extern void wt_slow_format_put(StringInfo out, const WtSlowRecord *record, TimestampTz end_time);

/* Returns false if the body is malformed. */
extern bool wt_slow_format_get(WtBytes body, WtSlowRecord *record, TimestampTz end_time);

#endif /* WT_FORMAT_SLOW_FORMAT_H */
