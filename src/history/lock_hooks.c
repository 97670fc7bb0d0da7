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
#include "port/pg_crc32c.h"
#include "tcop/tcopprot.h"
#include "tcop/utility.h"
#include "utils/lsyscache.h"

#include "base/clean_text.h"
#include "base/compat.h"
#include "base/utility_hook.h"
#include "core/execution.h"
#include "history/internal.h"
#include "history/lock_hooks.h"
#include "history/name_cache.h"
#include "history/transaction.h"

/* The standard function if there was no earlier hook. */
static ProcessUtility_hook_type next_utility;

/* The latest statement whose tables parse analysis has shown, all of them. */
static WT_USUAL_DATA struct
{
	uint64 execution; /* its number */
	uint64 tables;	  /* a hash */
} parsed;

/* Plans */

/* The planner can drop a subquery, so only now is it known that none hides a table. */
WT_BLOCK void
wt_lock_hooks_note_query(const Query *query)
{
	uint64 tables = 0;
	ListCell *cell;

	wt_transaction_remember();
	if (!WT_IDS_IGNORE_TABLES || query->utilityStmt != NULL || unlikely(query->hasSubLinks) ||
		unlikely(query->cteList != NIL))
		return;
	foreach(cell, query->rtable)
	{
		if (unlikely(lfirst_node(RangeTblEntry, cell)->subquery != NULL))
			return;
		tables =
			(tables + lfirst_node(RangeTblEntry, cell)->relid) * UINT64CONST(0x9E3779B97F4A7C15);
	}
	parsed.execution = wt_execution.number;
	parsed.tables = tables;
}

/* Of all that cleaning may read. */
static inline pg_crc32c
checksum_of(WtStatementText text)
{
	const char *start = text.string + Max(text.location, 0);
	int limit = text.location >= 0 && text.length > 0 ? text.length : PG_INT32_MAX;
	pg_crc32c crc;

	INIT_CRC32C(crc);
	COMP_CRC32C(crc, start, strnlen(start, Min(limit, 2 * WT_MAX_CLEANED_INPUT_BYTES)));
	return crc;
}

/*
 * A simple query has other constants each time, but its id and its tables decide its text.  Only
 * its portal is invisible.  A Bind can be of another statement than the one that was parsed last.
 */
static pg_attribute_always_inline uint64
publish_text(const PlannedStmt *plan, const char *string)
{
	WtStatementText text;
	bool has_tables;

	if (!WT_IDS_IGNORE_TABLES || unlikely(string == NULL) || unlikely(wt_execution.queryid == 0))
		return 0;

	/* A rule's action has the id of its statement, but not its place in the string. */
	if (unlikely(plan->stmt_location < 0) && !wt_statement_text_is_single(string))
		return 0;
	text = WT_TEXT_OF(string, plan);
	has_tables = parsed.execution == wt_execution.number && string == debug_query_string &&
				 ActivePortal != NULL && !ActivePortal->visible;
	return wt_texts_publish_own(
		wt_execution.queryid + (has_tables ? parsed.tables : checksum_of(text)), text);
}

WT_BLOCK void
wt_lock_hooks_note_plan(const QueryDesc *query)
{
	const PlannedStmt *plan = query->plannedstmt;
	bool may_insert =
		plan->hasModifyingCTE || plan->commandType == CMD_INSERT || plan->commandType == CMD_MERGE;
	ListCell *cell;

	if (unlikely(wt_gate_has(WT_GATE_UNTRACKED)) || unlikely(!wt_transaction_goes_on()))
		return;
	wt_transaction_note_execution(likely((int64) plan->queryId == wt_execution.queryid) ?
									  publish_text(plan, query->sourceText) :
									  0);
	foreach(cell, plan->rtable)
	{
		const RangeTblEntry *entry = lfirst(cell);

		if (unlikely(!OidIsValid(entry->relid)))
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
note_command(const PlannedStmt *plan, const char *string, bool is_top_level)
{
	bool by_name = IsA(plan->utilityStmt, ExecuteStmt);

	if (wt_gate_has(WT_GATE_UNTRACKED))
		return false;

	/* pg_stat_activity would not show what is executed. */
	if (IsA(plan->utilityStmt, TransactionStmt) ||
		(WT_IDS_IGNORE_TABLES && is_top_level && by_name))
		wt_transaction_remember();
	if (!wt_transaction_is_remembered || !wt_transaction_goes_on())
		return false;

	/* A rule's NOTIFY sets no tag, and EXECUTE has the text of what it runs. */
	wt_transaction_note_execution(
		is_top_level && plan->canSetTag && !by_name ? publish_text(plan, string) : 0);
	return true;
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
static WT_BLOCK void
process_and_note_locks(WT_UTILITY_PARAMS)
{
	const Node *command = plan->utilityStmt;
	bool is_remembered = note_command(plan, string, context == PROCESS_UTILITY_TOPLEVEL);
	WtLocker outer_command;

	if (likely(is_seen_through(command)) || context == PROCESS_UTILITY_SUBCOMMAND)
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
