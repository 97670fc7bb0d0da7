/*
 * transaction.c
 *	  What a client backend remembers of its open transaction.
 *
 * Nothing is done when a transaction ends.  The memory has the transaction's local id, by which
 * both readers and the owner's next statement see that it is out of date.
 */
#include "postgres.h"

#include "access/xact.h"
#include "storage/shmem.h"

#include "base/change_count.h"
#include "base/compat.h"
#include "base/lock_compat.h"
#include "base/shared.h"
#include "core/execution.h"
#include "history/transaction.h"

#define INDEX_BITS 8

/*
 * Each command searches all the process's locks, so bulk DDL would take quadratic time.  Locks on
 * relations soon fill the touches, which ends that.  This is for those on other objects.
 */
#define MAX_SEARCHED_LOCKS 512

StaticAssertDecl(WT_TRANSACTION_TOUCHES < 1 << INDEX_BITS, "a search must reach a free place");

WT_USUAL_DATA bool wt_transaction_is_remembered = false;
WT_USUAL_DATA LocalTransactionId wt_transaction_lxid = InvalidLocalTransactionId;

WtSharedTransaction *wt_transactions;

/* The owner's. */
static struct
{
	WtSharedTransaction *shared; /* NULL until a transaction is first remembered */

	/* The latest execution that was noted. */
	uint64 execution; /* its number */
	WtLocker statement;
	bool is_listed;		/* among this transaction's statements */
	uint32 first_touch; /* no earlier one is its */

	/*
	 * Finds touches, by open addressing.  A place is in use only if the touch that it names
	 * exists and names it in turn.  Touches go in the reverse order of their coming, so this
	 * never needs clearing.
	 */
	uint8 index[1 << INDEX_BITS];
} own;

static void
on_subtransaction(SubXactEvent event, SubTransactionId id, SubTransactionId parent, void *arg)
{
	WtSharedTransaction *memory = own.shared;

	if (event != SUBXACT_EVENT_ABORT_SUB || !wt_transaction_is_remembered)
		return;
	wt_change_begin(&memory->changecount);
	while (memory->ntouches > 0 && memory->touches[memory->ntouches - 1].subtransaction >= id)
		memory->ntouches--;
	memory->command = (WtLocker){0};
	wt_change_end(&memory->changecount);
	own.first_touch = Min(own.first_touch, memory->ntouches);
}

WT_BLOCK void
wt_transaction_remember(void)
{
	LocalTransactionId lxid = wt_proc_lxid(MyProc);
	WtSharedTransaction *memory = own.shared;

	/* The end of a failed block is told to nobody.  This is the statement that ends it. */
	if (unlikely(!LocalTransactionIdIsValid(lxid)))
	{
		wt_owner.current->transaction_executions = 0;
		wt_transaction_is_remembered = false;
		return;
	}
	wt_transaction_is_remembered = true;
	if (unlikely(memory == NULL))
	{
		RegisterSubXactCallback(on_subtransaction, NULL);
		memory = own.shared = &wt_transactions[MyProcNumber];
	}
	else if (likely(wt_transaction_lxid == lxid))
		return;

	wt_change_begin(&memory->changecount);
	memory->pid = MyProcPid;
	memory->lxid = wt_transaction_lxid = lxid;
	memory->is_whole = wt_owner.current->transaction_executions <= 1;
	memory->lacks_statements = memory->lacks_touches = false;
	memory->command = (WtLocker){0};
	memory->nstatements = memory->ntouches = 0;
	wt_change_end(&memory->changecount);
	own.is_listed = false;
	own.first_touch = 0;
}

/* A block can follow another without a BEGIN, by COMMIT AND CHAIN. */
bool
wt_transaction_follow_chain(void)
{
	wt_transaction_is_remembered = false;
	if (IsTransactionBlock())
		wt_transaction_remember();
	return wt_transaction_is_remembered;
}

/* Functions that the planner has called can have locked relations already. */
static WT_COLD void
add_late_text(uint64 text_hash)
{
	WtSharedTransaction *memory = own.shared;

	wt_change_begin(&memory->changecount);
	for (uint32 i = own.first_touch; i < memory->ntouches; i++)
		memory->touches[i].locker.text_hash = text_hash;
	if (own.is_listed)
		memory->statements[memory->nstatements - 1].text_hash = text_hash;
	wt_change_end(&memory->changecount);
	own.statement.text_hash = text_hash;
}

WT_BLOCK void
wt_transaction_note_execution(uint64 text_hash)
{
	WtSharedTransaction *memory = own.shared;

	if (likely(own.execution != wt_execution.number))
	{
		own.execution = wt_execution.number;
		own.statement.text_hash =
			WT_IDS_IGNORE_TABLES && text_hash == 0 ? WT_TEXT_UNKNOWN : text_hash;
		own.is_listed = false;
		own.first_touch = memory->ntouches;
	}
	else if (text_hash != 0 && own.statement.text_hash == WT_TEXT_UNKNOWN)
		add_late_text(text_hash);
	own.statement.queryid = wt_execution.queryid;

	if (unlikely(own.is_listed))
		memory->statements[memory->nstatements - 1].queryid = wt_execution.queryid;
	else if (unlikely(memory->nstatements == WT_TRANSACTION_STATEMENTS))
		memory->lacks_statements = true;
	else
	{
		own.is_listed = true;
		memory->statements[memory->nstatements] = own.statement;

		/* Pairs with wt_transaction_copy(). */
		pg_write_barrier();
		memory->nstatements++;
	}
}

/* Only a statement that is known to have run can be the second to lock rows. */
static pg_attribute_always_inline void
add_touch(Oid relid, LOCKMODE mode, WtLocker locker, bool may_be_second)
{
	WtSharedTransaction *memory = own.shared;
	uint8 place = (relid + mode) * 0x9E3779B1U >> (32 - INDEX_BITS);
	bool is_second = false;

	for (;; place++)
	{
		const WtTouch *touch = &memory->touches[own.index[place]];

		if (own.index[place] >= memory->ntouches || touch->place != place)
			break;
		if (unlikely(touch->relid != relid) || unlikely(touch->mode != mode))
			continue;
		if (!may_be_second || touch->is_second || wt_lockers_are_equal(touch->locker, locker))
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
		(WtTouch){locker, relid, GetCurrentSubTransactionId(), mode, is_second, place};

	/* Pairs with wt_transaction_copy(). */
	pg_write_barrier();
	memory->ntouches++;
}

WT_BLOCK void
wt_transaction_note_touch(Oid relid, LOCKMODE mode)
{
	add_touch(relid, mode, own.statement, wt_mode_locks_rows(mode) | !OidIsValid(relid));
}

static void
add_held(Oid relid, LOCKMASK modes, WtLocker locker)
{
	for (LOCKMODE mode = AccessShareLock; modes >> mode != 0; mode++)
		if (modes & LOCKBIT_ON(mode))
			add_touch(relid, mode, locker, false);
}

/*
 * Put down to this statement the locks that the process holds, and that none has yet.  Others
 * move locks out of the fast path but never into it, so in this order none is missed.
 */
static void
add_all_held(WtLocker locker)
{
	int searched = 0;

	if (own.shared->lacks_touches)
		return;
	LWLockAcquire(&MyProc->fpInfoLock, LW_SHARED);
	for (int slot = 0; slot < WT_FAST_PATH_SLOTS; slot++)
		add_held(MyProc->fpRelId[slot], wt_fast_path_modes(MyProc, slot), locker);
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
				add_held(tag->locktag_field2, held->holdMask, locker);
		}
		LWLockRelease(LockHashPartitionLockByIndex(i));
	}
}

WtLocker
wt_transaction_command_begins(void)
{
	WtLocker outer_command = own.shared->command;

	add_all_held(outer_command);

	/* A reader that sees the command must see which locks are not its own. */
	wt_change_begin(&own.shared->changecount);
	own.shared->command = own.statement;
	wt_change_end(&own.shared->changecount);
	return outer_command;
}

void
wt_transaction_command_ended(WtLocker outer_command)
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

static Size
transactions_size(void)
{
	return mul_size(wt_slot_count(), sizeof(WtSharedTransaction));
}

static void
start_transactions(void *memory)
{
	wt_transactions = memory;
	for (int i = 0; i < wt_slot_count(); i++)
		memset(&wt_transactions[i], 0, offsetof(WtSharedTransaction, statements));
}

void
wt_transaction_init(void)
{
	static const WtSharedArea area = {"wait_timing transactions", transactions_size,
									  start_transactions};

	wt_shared_add(&area);
}
