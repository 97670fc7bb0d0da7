/*
 * lock_survey.h
 *	  The graph of the waits for locks that are going on, with all that is known of its parties.
 */
#ifndef WT_HISTORY_LOCK_SURVEY_H
#define WT_HISTORY_LOCK_SURVEY_H

#include "format/lock_format.h"
#include "history/lock_table.h"

/* Few of its queries have their texts. */
typedef struct WtLockSurvey
{
	WtLockGraph graph;
	WtNames *names;				  /* the graph's */
	const WtLockMember **members; /* for each party, one that it leads */
	int end_procnumber;
	uint64 locked_ns;

	/* When the oldest of the statements that it names began, or earlier. */
	TimestampTz statements_since;
} WtLockSurvey;

/*
 * In the current memory context.  It has only the waits that are connected with one which began
 * by the given time.  For "may_wait" and the result, see wt_lock_table_copy().
 */
extern bool wt_lock_survey_take(WtLockSurvey *survey, TimestampTz began_by, bool may_wait);

#endif /* WT_HISTORY_LOCK_SURVEY_H */
