/*
 * utility_hook.h
 *	  What the ProcessUtility hooks of client backends and of other processes share.
 */
#ifndef WT_BASE_UTILITY_HOOK_H
#define WT_BASE_UTILITY_HOOK_H

#include "tcop/utility.h"

#include "base/compat.h"
#include "base/statement_text.h"

#define WT_UTILITY_PARAMS \
	PlannedStmt *plan, const char *string, bool read_only, ProcessUtilityContext context, \
		ParamListInfo params, QueryEnvironment *environment, DestReceiver *dest, \
		QueryCompletion *completion
#define WT_UTILITY_ARGS plan, string, read_only, context, params, environment, dest, completion

/*
 * pg_stat_statements clears the id of a utility statement, in the cached plan
 * too, and may have got there before us.  This computes it as core did.
 */
static inline int64
wt_utility_queryid(int64 queryid, Node *utility, WtStatementText text)
{
	Query query;

	if (likely(queryid != 0) || !IsQueryIdEnabled())
		return queryid;
	query = (Query){
		.type = T_Query,
		.commandType = CMD_UTILITY,
		.utilityStmt = utility,
		.stmt_location = text.location,
		.stmt_len = text.length,
	};
	(void) wt_jumble_query(&query, text.string);
	return (int64) query.queryId;
}

#endif /* WT_BASE_UTILITY_HOOK_H */
