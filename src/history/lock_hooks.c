/*
 * lock_hooks.c
 *	  Telling from plans and commands which relations a statement locks.
 *
 * From both, the transaction's memory learns which statement took each lock.  From commands, the
 * name cache also gets each name before anybody can wait for it.  A prepared statement outside a
 * block comes by none of this.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/namespace.h"
#include "catalog/pg_class.h"
#include "tcop/utility.h"
#include "utils/lsyscache.h"

#include "base/compat.h"
#include "base/utility_hook.h"
#include "core/execution.h"
#include "history/internal.h"
#include "history/lock_hooks.h"
#include "history/name_cache.h"
#include "history/transaction.h"

/* The standard function if there was no earlier hook. */
static ProcessUtility_hook_type next_utility;

/* Plans */

static inline void
note_text(const PlannedStmt *plan, const char *string)
{
	uint64 hash;

	if (!WT_IDS_IGNORE_TABLES || !wt_transaction_wants_text() || string == NULL)
		return;
	hash = wt_texts_publish_own(wt_execution.queryid, WT_TEXT_OF(string, plan));
	if (hash != 0)
		wt_transaction_note_text(hash);
}

void
wt_lock_hooks_note_plan(const QueryDesc *query)
{
	const PlannedStmt *plan = query->plannedstmt;
	bool may_insert =
		plan->hasModifyingCTE || plan->commandType == CMD_INSERT || plan->commandType == CMD_MERGE;
	ListCell *cell;

	if (wt_gate_has(WT_GATE_UNTRACKED) || !wt_transaction_note_execution())
		return;
	if ((int64) plan->queryId == wt_execution.queryid)
		note_text(plan, query->sourceText);
	foreach(cell, plan->rtable)
	{
		const RangeTblEntry *entry = lfirst(cell);

		if (!OidIsValid(entry->relid))
			continue;
		wt_transaction_note_touch(entry->relid, entry->rellockmode);

		/* The partitions that rows are routed to are in no plan. */
		if (unlikely(entry->relkind == RELKIND_PARTITIONED_TABLE) && may_insert &&
			entry->rellockmode == RowExclusiveLock)
			wt_transaction_note_touch(InvalidOid, WT_TOUCH_ANY_TABLE);
	}
}

/* The names in commands */

/* Unlike RangeVarGetRelid(), this leaves every complaint to the command. */
static Oid
add_name(const char *schema, const char *name)
{
	Oid relid = schema == NULL ? RelnameGetRelid(name) :
								 get_relname_relid(name, get_namespace_oid(schema, true));

	if (OidIsValid(relid))
		wt_name_cache_add(relid);
	return relid;
}

static Oid
add_relation(const RangeVar *relation)
{
	return relation != NULL ? add_name(relation->schemaname, relation->relname) : InvalidOid;
}

static bool
is_relation_type(ObjectType type)
{
	return type == OBJECT_TABLE || type == OBJECT_INDEX || type == OBJECT_VIEW ||
		   type == OBJECT_MATVIEW || type == OBJECT_SEQUENCE || type == OBJECT_FOREIGN_TABLE;
}

/* Each is a RangeVar, a VacuumRelation, or the parts of a name. */
static void
add_relations(const List *relations)
{
	ListCell *cell;

	foreach(cell, relations)
	{
		const Node *node = lfirst(cell);
		const List *parts = (const List *) node;

		if (IsA(node, RangeVar))
			add_relation((const RangeVar *) node);
		else if (IsA(node, VacuumRelation))
			add_relation(((const VacuumRelation *) node)->relation);
		else if (IsA(node, List))
			add_name(list_length(parts) > 1 ? strVal(list_nth(parts, list_length(parts) - 2)) :
											  NULL,
					 strVal(llast(parts)));
	}
}

static void
add_renamed(const RangeVar *relation, ObjectType type)
{
	Oid relid = add_relation(relation);

	if (type == OBJECT_SCHEMA || type == OBJECT_EXTENSION ||
		(is_relation_type(type) && OidIsValid(relid)))
		wt_name_cache_forget_at_commit(relid);
}

/* The commands that commonly wait for a relation, or hold one for long. */
static void
add_names_of(const Node *command)
{
	if (IsA(command, AlterTableStmt))
		add_relation(((const AlterTableStmt *) command)->relation);
	else if (IsA(command, IndexStmt))
		add_relation(((const IndexStmt *) command)->relation);
	else if (IsA(command, ReindexStmt))
		add_relation(((const ReindexStmt *) command)->relation);
	else if (IsA(command, CopyStmt))
		add_relation(((const CopyStmt *) command)->relation);
	else if (IsA(command, CreateTrigStmt))
		add_relation(((const CreateTrigStmt *) command)->relation);
	else if (IsA(command, RefreshMatViewStmt))
		add_relation(((const RefreshMatViewStmt *) command)->relation);
	else if (IsA(command, ViewStmt))
		add_relation(((const ViewStmt *) command)->view);
	else if (IsA(command, CreateStmt))
		add_relations(((const CreateStmt *) command)->inhRelations);
	else if (IsA(command, LockStmt))
		add_relations(((const LockStmt *) command)->relations);
	else if (IsA(command, TruncateStmt))
		add_relations(((const TruncateStmt *) command)->relations);
	else if (IsA(command, VacuumStmt))
		add_relations(((const VacuumStmt *) command)->rels);
	else if (IsA(command, DropStmt) && is_relation_type(((const DropStmt *) command)->removeType))
		add_relations(((const DropStmt *) command)->objects);
#if PG_VERSION_NUM >= 190000
	else if (IsA(command, RepackStmt) && ((const RepackStmt *) command)->relation != NULL)
		add_relation(((const RepackStmt *) command)->relation->relation);
#else
	else if (IsA(command, ClusterStmt))
		add_relation(((const ClusterStmt *) command)->relation);
#endif
}

/* Even while capture is off, an old name must not stay in the cache. */
static void
follow_renaming(const Node *command)
{
	if (IsA(command, RenameStmt))
		add_renamed(((const RenameStmt *) command)->relation,
					((const RenameStmt *) command)->renameType);
	else if (IsA(command, AlterObjectSchemaStmt))
		add_renamed(((const AlterObjectSchemaStmt *) command)->relation,
					((const AlterObjectSchemaStmt *) command)->objectType);
}

/* The locks of commands */

/* Whether it locks no relation, or only those that the executor will be shown. */
static bool
is_seen_through(const Node *command)
{
	switch (nodeTag(command))
	{
		case T_TransactionStmt:
		case T_VariableSetStmt:
		case T_VariableShowStmt:
		case T_ConstraintsSetStmt:
		case T_ListenStmt:
		case T_UnlistenStmt:
		case T_NotifyStmt:
		case T_DeclareCursorStmt:
		case T_FetchStmt:
		case T_ClosePortalStmt:
		case T_ExecuteStmt:
		case T_DeallocateStmt:
		case T_ExplainStmt:
		case T_CallStmt:
		case T_DoStmt:
			return true;
		default:
			return false;
	}
}

/* Returns whether the command is part of a transaction that is remembered. */
static bool
note_command(const Node *command, bool is_top_level)
{
	if (wt_gate_has(WT_GATE_UNTRACKED))
		return false;

	/* pg_stat_activity would not show what is executed. */
	if (IsA(command, TransactionStmt) ||
		(WT_IDS_IGNORE_TABLES && is_top_level && IsA(command, ExecuteStmt)))
		wt_transaction_remember();
	return wt_transaction_is_remembered && wt_transaction_note_execution();
}

static void
note_writes(const Node *command)
{
	if (IsA(command, CopyStmt))
	{
		if (((const CopyStmt *) command)->is_from)
			wt_transaction_note_touch(InvalidOid, WT_TOUCH_ANY_TABLE);
	}
	else if (!IsA(command, LockStmt) && !IsA(command, PrepareStmt))
		wt_transaction_note_touch(InvalidOid, WT_TOUCH_ANY_CATALOG);
}

/* What a command locks is up to its code, so the locks held before and after are compared. */
static void
process_and_note_locks(WT_UTILITY_PARAMS)
{
	const Node *command = plan->utilityStmt;
	bool is_remembered = note_command(command, context == PROCESS_UTILITY_TOPLEVEL);
	WtLocker outer_command;

	/* A rule's NOTIFY sets no tag, and EXECUTE has the text of what it runs. */
	if (is_remembered && context == PROCESS_UTILITY_TOPLEVEL && plan->canSetTag &&
		!IsA(command, ExecuteStmt))
		note_text(plan, string);
	if (is_seen_through(command) || context == PROCESS_UTILITY_SUBCOMMAND)
	{
		next_utility(WT_UTILITY_ARGS);
		return;
	}
	if (IsA(command, PrepareStmt))
		wt_session_note_prepare(WT_TEXT_OF(string, plan));
	follow_renaming(command);
	if (!wt_gate_has(WT_GATE_OFF))
		add_names_of(command);
	if (!is_remembered)
	{
		next_utility(WT_UTILITY_ARGS);
		return;
	}

	note_writes(command);
	outer_command = wt_transaction_command_begins();
	next_utility(WT_UTILITY_ARGS);
	wt_transaction_command_ended(outer_command);
}

void
wt_lock_hooks_install(void)
{
	next_utility = ProcessUtility_hook ? ProcessUtility_hook : standard_ProcessUtility;
	ProcessUtility_hook = process_and_note_locks;
}
