/*
 * transaction_copy.c
 *	  Finding out which statement of another process's transaction took a lock.
 *
 * The barriers pair with those of transaction.c.
 */
#include "postgres.h"

#include "access/transam.h"
#include "utils/backend_status.h"

#include "base/change_count.h"
#include "base/lock_compat.h"
#include "history/internal.h"
#include "history/transaction_copy.h"

#define COPY_TRIES 100

#define UNKNOWN ((WtLocker){0})

/* Copying */

static bool
copy_memory(const WtSharedTransaction *memory, WtSharedTransaction *copy)
{
	for (int i = 0; i < COPY_TRIES; i++)
	{
		uint32 before = wt_copy_begin(&memory->changecount);

		memcpy(copy, memory, offsetof(WtSharedTransaction, statements));
		pg_read_barrier();
		memcpy(copy->statements, memory->statements, copy->nstatements * sizeof(WtLocker));
		memcpy(copy->touches, memory->touches, copy->ntouches * sizeof(WtTouch));
		if (wt_copy_end(&memory->changecount, before))
			return true;
	}
	return false;
}

/* Sets the id of the slot's current statement.  Returns whether its transaction has no other. */
static bool
copy_current(const volatile WtSharedSlot *slot, int64 *queryid)
{
	uint64 word = slot->statement;

	pg_read_barrier();
	*queryid = slot->statements[WT_STATEMENT_INDEX(word)].queryid;
	pg_read_barrier();
	return *queryid != 0 && slot->current.transaction_executions == 1 && slot->statement == word;
}

/*
 * The text that the process reports, if that is of its only execution; or NULL.  A later Bind,
 * which no hook may see, would report its own.
 */
static char *
copy_activity(const volatile PgBackendStatus *status, const volatile WtSharedSlot *slot,
			  int64 queryid)
{
	const volatile uint32 *changecount = (const volatile uint32 *) &status->st_changecount;
	char *text = palloc(pgstat_track_activity_query_size);
	bool is_whole = false;
	bool is_current = false;
	int64 later_queryid;

	for (int i = 0; i < COPY_TRIES && !is_whole; i++)
	{
		uint32 before = wt_copy_begin(changecount);
		TimestampTz stamp = status->st_activity_start_timestamp;

		is_current = (int64) status->st_query_id == queryid &&
					 (stamp == status->st_xact_start_timestamp || stamp == slot->current.run_stamp);
		strlcpy(text, status->st_activity_raw, pgstat_track_activity_query_size);
		is_whole = wt_copy_end(changecount, before);
	}
	if (is_whole && is_current && copy_current(slot, &later_queryid))
		return text;
	pfree(text);
	return NULL;
}

/* The client's string of several statements is remembered, so the text's first one is wanted. */
static uint64
take_text_from_activity(int procnumber, WtTransactionCopy *copy)
{
	const volatile WtSharedSession *session = &wt_sessions[procnumber];
	const PgBackendStatus *status = session->activity;
	char *reported;
	int length;

	if (status == NULL || session->has_prepared_in_string)
		return WT_TEXT_UNKNOWN;
	reported = copy_activity(status, &wt_slots->slots[procnumber], copy->current_queryid);
	if (reported == NULL)
		return WT_TEXT_UNKNOWN;
	copy->encoding = session->encoding;
	length = wt_clean_reported_text(reported, copy->encoding,
									(int) strlen(reported) == pgstat_track_activity_query_size - 1,
									copy->text);
	pfree(reported);
	return length > 0 ? wt_texts_hash(copy->text, length) : WT_TEXT_UNKNOWN;
}

static WtLocker
only_statement(int procnumber, WtTransactionCopy *copy, bool is_remembered)
{
	if (!WT_IDS_IGNORE_TABLES)
		return (WtLocker){copy->current_queryid};
	if (is_remembered)
		return copy->memory.nstatements == 1 ? copy->memory.statements[0] : UNKNOWN;
	return (WtLocker){copy->current_queryid, take_text_from_activity(procnumber, copy)};
}

bool
wt_transaction_copy(int procnumber, LocalTransactionId lxid, WtTransactionCopy *copy)
{
	const volatile PGPROC *proc = &ProcGlobal->allProcs[procnumber];
	const volatile WtSharedSlot *slot = &wt_slots->slots[procnumber];
	WtSharedTransaction *memory = &copy->memory;
	bool is_remembered;

	if (!LocalTransactionIdIsValid(lxid) || wt_slot_owner(slot) != proc->pid)
		return false;
	copy->dbid = proc->databaseId;
	copy->text[0] = '\0';
	copy->has_one_execution = copy_current(slot, &copy->current_queryid);
	is_remembered = copy_memory(&wt_transactions[procnumber], memory) && memory->pid == proc->pid &&
					memory->lxid == lxid;
	if (copy->has_one_execution)
	{
		WtLocker statement = only_statement(procnumber, copy, is_remembered);

		*memory = (WtSharedTransaction){.command = statement, .nstatements = 1};
		memory->statements[0] = statement;
	}
	else if (!is_remembered || !memory->is_whole)
		return false;
	pg_read_barrier();
	return wt_proc_lxid(proc) == lxid;
}

WtQuery
wt_transaction_query(const WtTransactionCopy *copy, WtLocker statement)
{
	if (statement.queryid == 0 || statement.text_hash == WT_TEXT_UNKNOWN)
		return (WtQuery){0};
	if (statement.text_hash == 0)
		return (WtQuery){copy->dbid, statement.queryid};
	if (copy->text[0] == '\0')
		return (WtQuery){copy->dbid, 0, statement.text_hash};
	return (WtQuery){copy->dbid, 0, statement.text_hash, copy->text, copy->encoding};
}

/* Who took a lock */

static WtLocker
relation_locker(const WtSharedTransaction *memory, Oid relid, LOCKMASK modes)
{
	for (const WtTouch *touch = memory->touches; touch < memory->touches + memory->ntouches;
		 touch++)
		if (touch->relid == relid && (modes & LOCKBIT_ON(touch->mode)))
			return touch->locker;
	return memory->lacks_touches ? UNKNOWN : memory->command;
}

static bool
may_have_locked_row(const WtTouch *touch, Oid relid)
{
	if (!OidIsValid(touch->relid))
		return touch->mode == WT_TOUCH_ANY_TABLE || relid < FirstNormalObjectId;
	return wt_mode_locks_rows(touch->mode) && (touch->relid == relid || !OidIsValid(relid));
}

/*
 * A touch without a statement is a lock that no plan showed, such as one on an index.  It comes
 * with a touch of a table, unless it is on the row's own.
 */
static WtLocker
row_locker(const WtSharedTransaction *memory, Oid relid)
{
	WtLocker locker = UNKNOWN;

	if (memory->lacks_touches)
		return UNKNOWN;
	for (const WtTouch *touch = memory->touches; touch < memory->touches + memory->ntouches;
		 touch++)
	{
		bool is_known = touch->locker.queryid != 0;

		if (!may_have_locked_row(touch, relid) || (!is_known && touch->relid != relid))
			continue;
		if (!is_known || (locker.queryid != 0 && !wt_lockers_are_equal(locker, touch->locker)))
			return UNKNOWN;
		locker = touch->locker;
	}
	return locker;
}

/* A tuple is held only by a statement that is waiting for its row. */
static WtLocker
tuple_locker(const WtTransactionCopy *copy)
{
	const WtSharedTransaction *memory = &copy->memory;

	if (memory->nstatements == 0 || memory->lacks_statements ||
		memory->statements[memory->nstatements - 1].queryid != copy->current_queryid)
		return UNKNOWN;
	return memory->statements[memory->nstatements - 1];
}

WtLocker
wt_transaction_locker(const WtTransactionCopy *copy, const LOCKTAG *tag, LOCKMASK modes,
					  Oid row_relid)
{
	/* The session can have held such a lock since before the transaction. */
	if (tag->locktag_type == LOCKTAG_ADVISORY || tag->locktag_type == LOCKTAG_USERLOCK)
		return UNKNOWN;
	if (copy->has_one_execution)
		return copy->memory.command;
	switch (tag->locktag_type)
	{
		case LOCKTAG_RELATION:
			return relation_locker(&copy->memory, tag->locktag_field2, modes);
		case LOCKTAG_TRANSACTION:
			return row_locker(&copy->memory, row_relid);
		case LOCKTAG_TUPLE:
			return tuple_locker(copy);
		default:
			return UNKNOWN;
	}
}
