/*
 * statement_table.c
 *	  The shared table of statements.
 *
 * Each statement has a chain of rows, one for each event it has waited for,
 * from a common pool.  When statements or rows run out, a statement is evicted:
 * its rows are added to those of the all-zero id, so no sum changes.
 *
 * Processes call this with wt_stats_lock held while their client waits, so no
 * step may cost more when the table is larger.  It has a hash table of its own
 * because a shared dynahash cannot be emptied without walking all of it.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "lib/ilist.h"
#include "port/pg_bitutils.h"
#include "utils/guc.h"

#include "base/shared.h"
#include "core/book.h"
#include "stats/statement_table.h"
#include "stats/totals.h"

#define MAX_STATEMENTS_LIMIT 1000000

/* On average, Running included.  Statements that have more only get evicted sooner. */
#define ROWS_PER_STATEMENT 12

/* A chain's further events go to Other.  The totals have overflowed too by then. */
#define MAX_CHAIN_EVENTS WT_TOTALS_ROWS
#define MAX_CHAIN_ROWS (MAX_CHAIN_EVENTS + 2)

/* Of this many that were updated least recently, the one with the least time goes. */
#define EVICTION_CANDIDATES 8

/* Readers copy rows by their place in the pool, so each says whose it is.  A free one is zero. */
typedef struct WtSharedRow
{
	WtStatementId id;
	struct WtSharedRow *next; /* of the same statement, or in the free list */
	uint32 event;
	WtSums sums;
} WtSharedRow;

typedef struct WtSharedChain
{
	WtStatementId id;
	struct WtSharedChain *next; /* of the same hash, or in the free list */
	dlist_node recency;
	WtSharedRow *rows;
	uint64 total_ns;
} WtSharedChain;

/* Written under wt_stats_lock.  The arrays follow it in memory. */
typedef struct WtSharedTable
{
	WtSharedChain evicted;
	uint64 evictions;
	dlist_head by_recency; /* the most recently updated first */

	WtSharedChain **buckets;

	/* Each pool is handed out in order once, and after that from its free list. */
	WtSharedChain *statements;
	WtSharedChain *free_statements;
	size_t statements_started;
	WtSharedRow *rows;
	WtSharedRow *free_rows;
	size_t rows_started;
	size_t rows_used;
} WtSharedTable;

int wt_max_statements = 5000;

static WtSharedTable *table;
static WtSharedLedger *ledger;

static size_t
bucket_count(void)
{
	return pg_nextpower2_32(Max(wt_max_statements, 1));
}

/* The evicted rows and any one statement must always fit. */
static size_t
row_capacity(void)
{
	return (size_t) wt_max_statements * ROWS_PER_STATEMENT + (size_t) 2 * MAX_CHAIN_ROWS;
}

/* The link that points at the statement, or the null link where it belongs. */
static WtSharedChain **
find_statement_link(WtStatementId id)
{
	uint32 hash = hash_bytes((const unsigned char *) &id, sizeof(id));
	WtSharedChain **link = &table->buckets[hash & (bucket_count() - 1)];

	while (*link != NULL && !wt_statement_ids_are_equal((*link)->id, id))
		link = &(*link)->next;
	return link;
}

/* The row that takes an event, or NULL if it must be added.  May change the event to Other. */
static WtSharedRow *
find_row(const WtSharedChain *statement, uint32 *event)
{
	WtSharedRow *other = NULL;
	int length = 0;

	for (WtSharedRow *row = statement->rows; row != NULL; row = row->next, length++)
	{
		if (row->event == *event)
			return row;
		if (row->event == WT_EVENT_OTHER)
			other = row;
	}
	if (length < MAX_CHAIN_EVENTS || *event == WT_EVENT_RUNNING)
		return NULL;
	*event = WT_EVENT_OTHER;
	return other;
}

/* A row must be free. */
static void
add_to_statement(WtSharedChain *statement, uint32 event, const WtSums *sums)
{
	WtSharedRow *row = find_row(statement, &event);

	if (row != NULL)
		wt_ledger_touch(ledger, row - table->rows);
	else
	{
		row = table->free_rows != NULL ? table->free_rows : &table->rows[table->rows_started];
		wt_ledger_touch(ledger, row - table->rows);
		if (table->free_rows != NULL)
			table->free_rows = row->next;
		else
			table->rows_started++;
		table->rows_used++;
		*row = (WtSharedRow){.id = statement->id, .next = statement->rows, .event = event};
		statement->rows = row;
	}
	wt_sums_merge(&row->sums, sums);
	statement->total_ns += sums->total_ns;
}

/* Candidates that survive go to the front, so a heavy statement outlasts any flood of light ones.
 */
static WtSharedChain *
choose_victim(void)
{
	WtSharedChain *victim = NULL;

	for (int i = 0; i < EVICTION_CANDIDATES; i++)
	{
		WtSharedChain *oldest = dlist_tail_element(WtSharedChain, recency, &table->by_recency);

		dlist_move_head(&table->by_recency, &oldest->recency);
		if (victim == NULL || oldest->total_ns < victim->total_ns)
			victim = oldest;
	}
	return victim;
}

static void
evict_one(void)
{
	WtSharedChain *victim = choose_victim();

	while (victim->rows != NULL)
	{
		WtSharedRow row = *victim->rows;

		wt_ledger_touch(ledger, victim->rows - table->rows);
		*victim->rows = (WtSharedRow){.next = table->free_rows};
		table->free_rows = victim->rows;
		table->rows_used--;
		victim->rows = row.next;
		add_to_statement(&table->evicted, row.event, &row.sums);
	}

	dlist_delete(&victim->recency);
	*find_statement_link(victim->id) = victim->next;
	victim->next = table->free_statements;
	table->free_statements = victim;
	table->evictions++;
}

static WtSharedChain *
enter_statement(WtStatementId id)
{
	WtSharedChain *statement = *find_statement_link(id);

	if (statement != NULL)
	{
		dlist_move_head(&table->by_recency, &statement->recency);
		return statement;
	}

	if (table->statements_started < (size_t) wt_max_statements)
		statement = &table->statements[table->statements_started++];
	else
	{
		if (table->free_statements == NULL)
			evict_one();
		statement = table->free_statements;
		table->free_statements = statement->next;
	}
	*statement = (WtSharedChain){.id = id};
	*find_statement_link(id) = statement;
	dlist_push_head(&table->by_recency, &statement->recency);
	return statement;
}

void
wt_statement_table_add(WtStatementId id, uint32 event, const WtSums *sums)
{
	if (wt_max_statements == 0)
		return;

	while (table->rows_used == row_capacity())
		evict_one();
	add_to_statement(wt_statement_id_is_evicted(id) ? &table->evicted : enter_statement(id), event,
					 sums);
}

/* The statements of background processes are only for history. */
static void
take_figure(WtStatementId id, uint32 event, const WtSums *sums, void *arg)
{
	if (wt_owner.slot->foreground && (sums->calls > 0 || sums->total_ns > 0))
		wt_statement_table_add(id, event, sums);
}

void
wt_statement_table_take_own_slot(void)
{
	wt_ledger_begin_handover(ledger);
	wt_book_hand_over(take_figure, NULL);
	wt_ledger_end_handover(ledger);
}

void
wt_statement_table_count_evictions(uint64 count)
{
	table->evictions += count;
}

uint64
wt_statement_table_evictions(void)
{
	return table->evictions;
}

void
wt_statement_table_reset(void)
{
	*table = (WtSharedTable){
		.buckets = table->buckets, .statements = table->statements, .rows = table->rows};
	dlist_init(&table->by_recency);
	memset(table->buckets, 0, bucket_count() * sizeof(WtSharedChain *));
}

/* The copy has no name yet, and no figures if the row is free. */
WtStatementRow
wt_statement_table_copy_row(size_t row)
{
	const WtSharedRow *shared = &table->rows[row];

	return (WtStatementRow){.id = shared->id, .event = shared->event, .sums = shared->sums};
}

List *
wt_statement_table_read(WtLedgerReader reader)
{
	reader.rows_started = &table->rows_started;
	return wt_ledger_read(ledger, &reader);
}

void
wt_statement_table_visit(void (*visit)(WtStatementId id, uint64 total_ns, const void *handle,
									   void *arg),
						 void *arg)
{
	visit(WT_EVICTED_STATEMENT, table->evicted.total_ns, &table->evicted, arg);
	for (size_t i = 0; i < table->statements_started; i++)
	{
		const WtSharedChain *statement = &table->statements[i];

		/* One without rows is in the free list. */
		if (statement->rows != NULL)
			visit(statement->id, statement->total_ns, statement, arg);
	}
}

void
wt_statement_table_visit_rows(const void *handle,
							  void (*visit)(uint32 event, const WtSums *sums, void *arg), void *arg)
{
	const WtSharedChain *statement = handle;

	for (const WtSharedRow *row = statement->rows; row != NULL; row = row->next)
		visit(row->event, &row->sums, arg);
}

static Size
table_size(void)
{
	return wt_ledger_size(row_capacity()) + sizeof(WtSharedTable) +
		   bucket_count() * sizeof(WtSharedChain *) + wt_max_statements * sizeof(WtSharedChain) +
		   row_capacity() * sizeof(WtSharedRow);
}

static void
start_table(void *memory)
{
	ledger = wt_ledger_create(memory, row_capacity());
	table = (WtSharedTable *) ((char *) memory + wt_ledger_size(row_capacity()));
	table->buckets = (WtSharedChain **) (table + 1);
	table->statements = (WtSharedChain *) (table->buckets + bucket_count());
	table->rows = (WtSharedRow *) (table->statements + wt_max_statements);
	wt_statement_table_reset();
}

void
wt_statement_table_init(void)
{
	static const WtSharedArea area = {"wait_timing statements", table_size, start_table,
									  .for_every_process = true};

	DefineCustomIntVariable("wait_timing.max_statements",
							"Sets how many statements have their waits kept apart.",
							"0 turns statement statistics off.", &wt_max_statements, 5000, 0,
							MAX_STATEMENTS_LIMIT, PGC_POSTMASTER, 0, NULL, NULL, NULL);
	wt_shared_add(&area);
}
