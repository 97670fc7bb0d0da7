/*
 * transaction.c
 *	  What a client backend remembers of its open transaction.
 *
 * Nothing is done when a transaction ends.  The memory has the transaction's local id, by which
 * both readers and the owner's next statement see that it is out of date.
 */
#include "postgres.h"

#include "access/transam.h"
#include "access/xact.h"
#include "storage/shmem.h"

#include "base/change_count.h"
#include "base/compat.h"
#include "base/lock_compat.h"
#include "base/shared.h"
#include "core/execution.h"
#include "history/transaction.h"

#define INDEX_BITS 8
#define COPY_TRIES 100

/*
 * Each command searches all the process's locks, so bulk DDL would take quadratic time.  Locks on
 * relations soon fill the touches, which ends that.  This is for those on other objects.
 */
#define MAX_SEARCHED_LOCKS 512

StaticAssertDecl(WT_TRANSACTION_TOUCHES < 1 << INDEX_BITS, "a search must reach a free place");

WT_USUAL_DATA bool wt_transaction_is_remembered = false;

static WtSharedTransaction *transactions;

/* The owner's. */
static struct
{
	WtSharedTransaction *shared; /* NULL until a transaction is first remembered */
	uint64 execution;			 /* the number of the latest that is among the statements */

	/*
	 * Finds touches, by open addressing.  A place is in use only if the touch that it names
	 * exists and names it in turn.  Touches go in the reverse order of their coming, so this
	 * never needs clearing.
	 */
	uint8 index[1 << INDEX_BITS];
} own;

static inline bool
locks_rows(LOCKMODE mode)
{
	return mode == RowShareLock || mode == RowExclusiveLock;
}

/* The owner */

static void
on_subtransaction(SubXactEvent event, SubTransactionId id, SubTransactionId parent, void *arg)
{
	WtSharedTransaction *memory = own.shared;

	if (event != SUBXACT_EVENT_ABORT_SUB || !wt_transaction_is_remembered)
		return;
	wt_change_begin(&memory->changecount);
	while (memory->ntouches > 0 && memory->touches[memory->ntouches - 1].subtransaction >= id)
		memory->ntouches--;
	memory->command = 0;
	wt_change_end(&memory->changecount);
}

void
wt_transaction_remember(void)
{
	LocalTransactionId lxid = wt_proc_lxid(MyProc);
	WtSharedTransaction *memory = own.shared;

	/* The end of a failed block is told to nobody.  This is the statement that ends it. */
	if (!LocalTransactionIdIsValid(lxid))
	{
		wt_owner.current->transaction_executions = 0;
		wt_transaction_is_remembered = false;
		return;
	}
	wt_transaction_is_remembered = true;
	if (unlikely(memory == NULL))
	{
		RegisterSubXactCallback(on_subtransaction, NULL);
		memory = own.shared = &transactions[MyProcNumber];
	}
	else if (memory->lxid == lxid)
		return;

	wt_change_begin(&memory->changecount);
	memory->pid = MyProcPid;
	memory->lxid = lxid;
	memory->is_whole = wt_owner.current->transaction_executions <= 1;
	memory->lacks_statements = memory->lacks_touches = false;
	memory->command = 0;
	memory->nstatements = memory->ntouches = 0;
	wt_change_end(&memory->changecount);
}

bool
wt_transaction_note_execution(void)
{
	WtSharedTransaction *memory = own.shared;

	Assert(wt_transaction_is_remembered);
	if (unlikely(memory->lxid != wt_proc_lxid(MyProc)))
	{
		/* A block can follow another without a BEGIN, by COMMIT AND CHAIN. */
		wt_transaction_is_remembered = false;
		if (IsTransactionBlock())
			wt_transaction_remember();
		if (!wt_transaction_is_remembered)
			return false;
	}

	if (memory->nstatements > 0 && own.execution == wt_execution.number)
		memory->statements[memory->nstatements - 1] = wt_execution.queryid;
	else if (memory->nstatements == WT_TRANSACTION_STATEMENTS)
		memory->lacks_statements = true;
	else
	{
		own.execution = wt_execution.number;
		memory->statements[memory->nstatements] = wt_execution.queryid;

		/* Pairs with wt_transaction_copy(). */
		pg_write_barrier();
		memory->nstatements++;
	}
	return true;
}

/* Only a statement that is known to have run can be the second to lock rows. */
static inline void
add_touch(Oid relid, LOCKMODE mode, int64 queryid, bool may_be_second)
{
	WtSharedTransaction *memory = own.shared;
	uint8 place = (relid + mode) * 0x9E3779B1U >> (32 - INDEX_BITS);
	bool is_second = false;

	for (;; place++)
	{
		const WtTouch *touch = &memory->touches[own.index[place]];

		if (own.index[place] >= memory->ntouches || touch->place != place)
			break;
		if (touch->relid != relid || touch->mode != mode)
			continue;
		if (!may_be_second || touch->is_second || touch->queryid == queryid)
			return;
		is_second = true;
	}

	/* Once one is missing, no later one can be taken for the earliest. */
	if (memory->ntouches == WT_TRANSACTION_TOUCHES)
		memory->lacks_touches = true;
	if (memory->lacks_touches)
		return;
	own.index[place] = memory->ntouches;
	memory->touches[memory->ntouches] =
		(WtTouch){queryid, relid, GetCurrentSubTransactionId(), mode, is_second, place};

	/* Pairs with wt_transaction_copy(). */
	pg_write_barrier();
	memory->ntouches++;
}

void
wt_transaction_note_touch(Oid relid, LOCKMODE mode)
{
	add_touch(relid, mode, wt_execution.queryid, locks_rows(mode) || !OidIsValid(relid));
}

static void
add_held(Oid relid, LOCKMASK modes, int64 queryid)
{
	for (LOCKMODE mode = AccessShareLock; modes >> mode != 0; mode++)
		if (modes & LOCKBIT_ON(mode))
			add_touch(relid, mode, queryid, false);
}

/*
 * Put down to this statement the locks that the process holds, and that none has yet.  Others
 * move locks out of the fast path but never into it, so in this order none is missed.
 */
static void
add_all_held(int64 queryid)
{
	int searched = 0;

	if (own.shared->lacks_touches)
		return;
	LWLockAcquire(&MyProc->fpInfoLock, LW_SHARED);
	for (int slot = 0; slot < WT_FAST_PATH_SLOTS; slot++)
		add_held(MyProc->fpRelId[slot], wt_fast_path_modes(MyProc, slot), queryid);
	LWLockRelease(&MyProc->fpInfoLock);

	for (int i = 0; i < NUM_LOCK_PARTITIONS && !own.shared->lacks_touches; i++)
	{
		const dlist_node *head = WT_LIST_HEAD(&MyProc->myProcLocks[i]);

		if (head->next == head)
			continue;
		LWLockAcquire(LockHashPartitionLockByIndex(i), LW_SHARED);
		for (const dlist_node *node = head->next; node != head; node = node->next)
		{
			const PROCLOCK *held = WT_LIST_ITEM(PROCLOCK, procLink, node);
			const LOCKTAG *tag = &held->tag.myLock->tag;

			if (++searched > MAX_SEARCHED_LOCKS)
			{
				own.shared->lacks_touches = true;
				break;
			}
			if (tag->locktag_type == LOCKTAG_RELATION)
				add_held(tag->locktag_field2, held->holdMask, queryid);
		}
		LWLockRelease(LockHashPartitionLockByIndex(i));
	}
}

int64
wt_transaction_command_begins(void)
{
	int64 outer_command = own.shared->command;

	add_all_held(outer_command);

	/* A reader that sees the command must see which locks are not its own. */
	wt_change_begin(&own.shared->changecount);
	own.shared->command = wt_execution.queryid;
	wt_change_end(&own.shared->changecount);
	return outer_command;
}

void
wt_transaction_command_ended(int64 outer_command)
{
	add_all_held(own.shared->command);
	wt_change_begin(&own.shared->changecount);
	own.shared->command = outer_command;
	wt_change_end(&own.shared->changecount);
}

void
wt_transaction_lose_track(void)
{
	if (!LocalTransactionIdIsValid(wt_proc_lxid(MyProc)))
		return;
	wt_owner.current->transaction_executions += 2;
	if (own.shared != NULL)
		own.shared->is_whole = false;
}

/* Readers */

/* A transaction of one execution is as one in which that is a running command. */
static bool
copy_only_execution(const volatile WtSharedSlot *slot, WtSharedTransaction *copy)
{
	uint64 word = slot->statement;
	int64 queryid;

	pg_read_barrier();
	queryid = slot->statements[WT_STATEMENT_INDEX(word)].queryid;
	*copy = (WtSharedTransaction){.is_whole = true, .command = queryid, .nstatements = 1};
	copy->statements[0] = queryid;
	pg_read_barrier();
	return queryid != 0 && slot->current.transaction_executions == 1 && slot->statement == word;
}

static bool
copy_memory(const WtSharedTransaction *memory, WtSharedTransaction *copy)
{
	for (int i = 0; i < COPY_TRIES; i++)
	{
		uint32 before = wt_copy_begin(&memory->changecount);

		memcpy(copy, memory, offsetof(WtSharedTransaction, statements));
		pg_read_barrier();
		memcpy(copy->statements, memory->statements, copy->nstatements * sizeof(int64));
		memcpy(copy->touches, memory->touches, copy->ntouches * sizeof(WtTouch));
		if (wt_copy_end(&memory->changecount, before))
			return true;
	}
	return false;
}

bool
wt_transaction_copy(int procnumber, LocalTransactionId lxid, WtSharedTransaction *copy)
{
	const volatile PGPROC *proc = &ProcGlobal->allProcs[procnumber];
	const volatile WtSharedSlot *slot = &wt_slots->slots[procnumber];
	bool is_known;

	if (!LocalTransactionIdIsValid(lxid) || wt_slot_owner(slot) != proc->pid)
		return false;
	is_known = copy_only_execution(slot, copy) ||
			   (copy_memory(&transactions[procnumber], copy) && copy->pid == proc->pid &&
				copy->lxid == lxid && copy->is_whole);
	pg_read_barrier();
	return is_known && wt_proc_lxid(proc) == lxid;
}

static int64
relation_locker(const WtSharedTransaction *copy, Oid relid, LOCKMASK modes)
{
	for (const WtTouch *touch = copy->touches; touch < copy->touches + copy->ntouches; touch++)
		if (touch->relid == relid && (modes & LOCKBIT_ON(touch->mode)))
			return touch->queryid;
	return copy->lacks_touches ? 0 : copy->command;
}

static bool
may_have_locked_row(const WtTouch *touch, Oid relid)
{
	if (!OidIsValid(touch->relid))
		return touch->mode == WT_TOUCH_ANY_TABLE || relid < FirstNormalObjectId;
	return locks_rows(touch->mode) && (touch->relid == relid || !OidIsValid(relid));
}

/*
 * A touch without a statement is a lock that no plan showed, such as one on an index.  It comes
 * with a touch of a table, unless it is on the row's own.
 */
static int64
row_locker(const WtSharedTransaction *copy, Oid relid)
{
	int64 locker = 0;

	if (copy->lacks_touches)
		return 0;
	for (const WtTouch *touch = copy->touches; touch < copy->touches + copy->ntouches; touch++)
	{
		if (!may_have_locked_row(touch, relid) || (touch->queryid == 0 && touch->relid != relid))
			continue;
		if (touch->queryid == 0 || (locker != 0 && locker != touch->queryid))
			return 0;
		locker = touch->queryid;
	}
	return locker;
}

int64
wt_transaction_locker(const WtSharedTransaction *copy, const LOCKTAG *tag, LOCKMASK modes,
					  Oid row_relid)
{
	bool has_one_execution = copy->pid == 0;

	/* The session can have held such a lock since before the transaction. */
	if (tag->locktag_type == LOCKTAG_ADVISORY || tag->locktag_type == LOCKTAG_USERLOCK)
		return 0;
	if (has_one_execution)
		return copy->command;
	if (tag->locktag_type == LOCKTAG_RELATION)
		return relation_locker(copy, tag->locktag_field2, modes);
	return tag->locktag_type == LOCKTAG_TRANSACTION ? row_locker(copy, row_relid) : 0;
}

static Size
transactions_size(void)
{
	return mul_size(wt_slot_count(), sizeof(WtSharedTransaction));
}

static void
start_transactions(void *memory)
{
	transactions = memory;
	for (int i = 0; i < wt_slot_count(); i++)
		memset(&transactions[i], 0, offsetof(WtSharedTransaction, statements));
}

void
wt_transaction_init(void)
{
	static const WtSharedArea area = {"wait_timing transactions", transactions_size,
									  start_transactions};

	wt_shared_add(&area);
}
