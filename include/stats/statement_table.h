/*
 * statement_table.h
 *	  Waits by statement and event, for the whole cluster.
 */
#ifndef WT_STATS_STATEMENT_TABLE_H
#define WT_STATS_STATEMENT_TABLE_H

#include "core/slot.h"
#include "stats/ledger.h"

typedef struct WtStatementRow
{
	WtStatementId id;
	uint32 event; /* one of the events that have this name */
	WtEventName name;
	WtSums sums; /* Running's calls are the statement's executions */
} WtStatementRow;

/* Ordered by wt_statement_row_compare(), with no two rows equal. */
typedef struct WtStatementRows
{
	WtStatementRow *rows;
	size_t count;
	uint64 epoch;
} WtStatementRows;

extern int wt_max_statements;

extern void wt_statement_table_init(void);
extern uint64 wt_statement_table_evictions(void);

/* These need wt_stats_lock, exclusive, unless the caller is the only process. */
extern void wt_statement_table_add(WtStatementId id, uint32 event, const WtSums *sums);
extern void wt_statement_table_count_evictions(uint64 count);
extern void wt_statement_table_take_own_slot(void);
extern void wt_statement_table_reset(void);

/* wt_ledger_read() for this table, and what its copy_row() is to call. */
extern List *wt_statement_table_read(WtLedgerReader reader);
extern WtStatementRow wt_statement_table_copy_row(size_t row);

/*
 * For the only process left: go through the table without allocating.  The
 * evicted come first, even if they have no rows.  A handle stands for one
 * statement, and is good until the table changes.
 */
extern void wt_statement_table_visit(void (*visit)(WtStatementId id, uint64 total_ns,
												   const void *handle, void *arg),
									 void *arg);
extern void wt_statement_table_visit_rows(
	const void *handle, void (*visit)(uint32 event, const WtSums *sums, void *arg), void *arg);

/* The table and what processes have not yet moved to it (statement_rows.c). */
extern WtStatementRows wt_statement_rows_read(void);
extern int wt_statement_id_compare(WtStatementId a, WtStatementId b);
extern int wt_statement_row_compare(const WtStatementRow *a, const WtStatementRow *b);

/* The id under which the figures of all evicted statements are added up. */
#define WT_EVICTED_STATEMENT ((WtStatementId){0})

static inline bool
wt_statement_ids_are_equal(WtStatementId a, WtStatementId b)
{
	return a.queryid == b.queryid && a.userid == b.userid && a.dbid == b.dbid;
}

static inline bool
wt_statement_id_is_evicted(WtStatementId id)
{
	return wt_statement_ids_are_equal(id, WT_EVICTED_STATEMENT);
}

#endif /* WT_STATS_STATEMENT_TABLE_H */
