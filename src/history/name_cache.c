/*
 * name_cache.c
 *	  The names of relations that have been used lately, for processes in any database or none.
 *
 * The worker cannot read catalogs, and nor can a process that has begun to wait for a lock.  So
 * names are put here beforehand, when a statement is planned or a command names them.
 *
 * A process remembers which entries it has checked against its catalogs.  It checks one again
 * after an invalidation of the relation, or when somebody else has written that entry.
 *
 * An index is in no plan's range table, and many commands change its name without giving it, as
 * REINDEX CONCURRENTLY does.  So a process that may have caused an invalidation checks that
 * relation's entry before it commits.
 */
#include "postgres.h"

#include "access/xact.h"
#include "access/xlog.h"
#include "catalog/catalog.h"
#include "catalog/namespace.h"
#include "common/hashfn.h"
#include "miscadmin.h"
#include "nodes/parsenodes.h"
#include "optimizer/planner.h"
#include "port/atomics.h"
#include "utils/builtins.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "base/compat.h"
#include "base/shared.h"
#include "history/name_cache.h"
#include "history/sheet_notes.h"

#define SETS 1024
#define NAMES_PER_SET 8
#define CHECKED_NAMES 512
#define MAX_RENAMED 32

/* Anyone may write it, who has first made the version odd. */
typedef struct WtSharedName
{
	pg_atomic_uint32 version;
	Oid dbid;
	Oid relid; /* InvalidOid if the entry is free */
	char name[WT_RELATION_NAME_BYTES];

	/* Equal to relid once that is dropped.  Anyone writes it, whatever the version is. */
	volatile Oid dropped_relid;
} WtSharedName;

typedef struct WtSharedNames
{
	pg_atomic_uint32 evictions;
	WtSharedName sets[SETS][NAMES_PER_SET];
} WtSharedNames;

typedef struct CheckedName
{
	Oid relid;
	uint32 version;
	WtSharedName *entry; /* NULL for a temporary relation, which needs none */
} CheckedName;

static WT_USUAL_DATA planner_hook_type next_planner; /* or the standard function */
static WT_HOT_DATA WtSharedNames *name_cache;
static CheckedName checked[CHECKED_NAMES];

/* For each set, a bit for each entry that is to be checked before the next commit. */
static uint8 doubts[SETS];
static WT_HOT_DATA bool has_doubts = false;

StaticAssertDecl(NAMES_PER_SET <= BITS_PER_BYTE, "a set's doubts must fit in a byte");

/* What the open transaction has renamed, in its memory.  InvalidOid stands for everything. */
static WT_HOT_DATA List *renamed = NIL;

static uint32
set_index(Oid dbid, Oid relid)
{
	return murmurhash32(murmurhash32(dbid) ^ relid) % SETS;
}

static WtSharedName *
set_of(Oid dbid, Oid relid)
{
	return name_cache->sets[set_index(dbid, relid)];
}

/* The barriers pair with those in write_entry(). */
static WtSharedName *
find_entry(Oid dbid, Oid relid, char *name, uint32 *version)
{
	WtSharedName *set = set_of(dbid, relid);

	for (WtSharedName *entry = set; entry < set + NAMES_PER_SET; entry++)
	{
		*version = pg_atomic_read_u32(&entry->version);
		pg_read_barrier();
		if (entry->relid != relid || entry->dbid != dbid)
			continue;
		memcpy(name, entry->name, WT_RELATION_NAME_BYTES);
		pg_read_barrier();
		if (*version % 2 == 0 && pg_atomic_read_u32(&entry->version) == *version)
			return entry;
	}
	return NULL;
}

bool
wt_name_cache_find(Oid dbid, Oid relid, char name[WT_RELATION_NAME_BYTES])
{
	uint32 version;

	return OidIsValid(relid) && find_entry(dbid, relid, name, &version) != NULL;
}

bool
wt_name_cache_has_living(Oid dbid, Oid relid)
{
	char name[WT_RELATION_NAME_BYTES];
	uint32 version;
	const WtSharedName *entry = OidIsValid(relid) ? find_entry(dbid, relid, name, &version) : NULL;

	return entry != NULL && entry->dropped_relid != relid;
}

/* It gives way to another writer.  Returns the version that the entry has if it did not. */
static uint32
write_entry(WtSharedName *entry, Oid dbid, Oid relid, const char *name)
{
	uint32 version = pg_atomic_read_u32(&entry->version) & ~1U;

	if (!pg_atomic_compare_exchange_u32(&entry->version, &version, version + 1))
		return version - 2;
	entry->dbid = dbid;
	entry->relid = relid;
	strlcpy(entry->name, name, WT_RELATION_NAME_BYTES);
	pg_write_barrier();
	pg_atomic_write_u32(&entry->version, version + 2);
	return version + 2;
}

static WtSharedName *
choose_entry(Oid dbid, Oid relid)
{
	WtSharedName *set = set_of(dbid, relid);

	for (int i = 0; i < NAMES_PER_SET; i++)
		if (set[i].relid == relid && set[i].dbid == dbid)
			return &set[i];
	for (int i = 0; i < NAMES_PER_SET; i++)
		if (!OidIsValid(set[i].relid))
			return &set[i];
	return &set[pg_atomic_fetch_add_u32(&name_cache->evictions, 1) % NAMES_PER_SET];
}

static void
doubt(Oid relid)
{
	uint32 index = set_index(MyDatabaseId, relid);
	const WtSharedName *set = name_cache->sets[index];

	for (int i = 0; i < NAMES_PER_SET; i++)
		if (set[i].relid == relid && set[i].dbid == MyDatabaseId)
		{
			doubts[index] |= 1 << i;
			has_doubts = wt_sheet_wants_commit = true;
		}
}

/* On a standby, the change is made by a process that has no catalogs. */
static void
relation_changed(Datum argument, Oid relid)
{
	if (!OidIsValid(relid))
	{
		memset(checked, 0, sizeof(checked));
		return;
	}
	checked[relid % CHECKED_NAMES].relid = InvalidOid;
	if (OidIsValid(MyDatabaseId) &&
		(TransactionIdIsValid(GetTopTransactionIdIfAny()) || RecoveryInProgress()))
		doubt(relid);
}

/* A name serves all sessions, so it must not depend on the settings of this one. */
static const char *
qualified_name(const char *schema, const char *relation)
{
	bool quotes_all = quote_all_identifiers;
	const char *volatile name = NULL;

	quote_all_identifiers = false;
	PG_TRY();
	{
		name = quote_qualified_identifier(schema, relation);
	}
	PG_FINALLY();
	{
		quote_all_identifiers = quotes_all;
	}
	PG_END_TRY();
	return name;
}

/* NULL if the relation is gone. */
static const char *
name_in_catalogs(Oid relid)
{
	const char *relation = get_rel_name(relid);
	const char *schema = get_namespace_name(get_rel_namespace(relid));
	const char *name;

	if (relation == NULL || schema == NULL)
		return NULL;
	name = qualified_name(schema, relation);

	/* Only a name that is full of quotation marks is too long. */
	return strlen(name) < WT_RELATION_NAME_BYTES ? name : psprintf("%u", relid);
}

static void
check_name(Oid relid)
{
	Oid dbid = IsSharedRelation(relid) ? InvalidOid : MyDatabaseId;
	char cached[WT_RELATION_NAME_BYTES];
	CheckedName result = {.relid = relid};
	const char *name = name_in_catalogs(relid);

	if (name == NULL)
		return;

	if (!isTempNamespace(get_rel_namespace(relid)))
	{
		result.entry = find_entry(dbid, relid, cached, &result.version);
		if (result.entry == NULL || strcmp(cached, name) != 0)
		{
			/* Until it takes a lock, a transaction need not have learnt of a renaming. */
			AcceptInvalidationMessages();
			name = name_in_catalogs(relid);
			if (name == NULL)
				return;
			result.entry = choose_entry(dbid, relid);
			result.version = write_entry(result.entry, dbid, relid, name);
		}
	}
	checked[relid % CHECKED_NAMES] = result;
}

static bool
is_renamed(Oid relid)
{
	return list_member_oid(renamed, relid) || list_member_oid(renamed, InvalidOid);
}

/* Until a new name is committed, others wait for the relation under its old one. */
static WT_COLD void
check_unless_renamed(Oid relid)
{
	if (!is_renamed(relid))
		check_name(relid);
}

static pg_attribute_always_inline void
ensure_name(Oid relid)
{
	const CheckedName *known = &checked[relid % CHECKED_NAMES];

	if (unlikely(known->relid != relid) ||
		(likely(known->entry != NULL) &&
		 unlikely(pg_atomic_read_u32(&known->entry->version) != known->version)))
		check_unless_renamed(relid);
}

void
wt_name_cache_add(Oid relid)
{
	ensure_name(relid);
}

/* Only the finished plan shows the tables under views, and the partitions. */
static WT_UNPREPARED PlannedStmt *
plan_and_add_names(WT_PLANNER_PARAMS)
{
	PlannedStmt *plan;
	ListCell *cell;

	if (unlikely(wt_gate_has(WT_GATE_OFF)))
		return next_planner(WT_PLANNER_ARGS);
	plan = next_planner(WT_PLANNER_ARGS);
	foreach(cell, plan->rtable)
	{
		if (likely(OidIsValid(lfirst_node(RangeTblEntry, cell)->relid)))
			ensure_name(lfirst_node(RangeTblEntry, cell)->relid);
	}
	return plan;
}

void
wt_name_cache_follow_planner(void)
{
	if (next_planner != NULL)
		return;
	next_planner = planner_hook ? planner_hook : standard_planner;
	planner_hook = plan_and_add_names;
}

bool
wt_name_cache_has_doubts(void)
{
	return has_doubts;
}

/* The name of a dropped relation stays, for its last waits. */
static void
settle_doubt(WtSharedName *entry)
{
	Oid relid = entry->relid;

	if (!OidIsValid(relid) || entry->dbid != MyDatabaseId)
		return;
	entry->dropped_relid = get_rel_relkind(relid) == '\0' ? relid : InvalidOid;
	wt_name_cache_add(relid);
}

void
wt_name_cache_settle_doubts(void)
{
	if (!has_doubts)
		return;
	has_doubts = false;
	for (int set = 0; set < SETS; set++)
	{
		uint8 doubted = doubts[set];

		doubts[set] = 0;
		for (int i = 0; doubted >> i != 0; i++)
			if ((doubted >> i & 1) != 0)
				settle_doubt(&name_cache->sets[set][i]);
	}
}

static void
forget_in_set(WtSharedName *set)
{
	for (WtSharedName *entry = set; entry < set + NAMES_PER_SET; entry++)
		if (entry->dbid == MyDatabaseId && is_renamed(entry->relid))
			(void) write_entry(entry, InvalidOid, InvalidOid, "");
}

static void
forget_renamed(XactEvent event, void *argument)
{
	ListCell *cell;

	if (event == XACT_EVENT_COMMIT || event == XACT_EVENT_PREPARE)
	{
		foreach(cell, renamed)
		{
			if (OidIsValid(lfirst_oid(cell)))
				forget_in_set(set_of(MyDatabaseId, lfirst_oid(cell)));
			else
				for (int i = 0; i < SETS; i++)
					forget_in_set(name_cache->sets[i]);
		}
		renamed = NIL;
	}
	else if (event == XACT_EVENT_ABORT)
		renamed = NIL;
}

void
wt_name_cache_forget_at_commit(Oid relid)
{
	static bool is_registered = false;
	MemoryContext caller;

	if (!is_registered)
		RegisterXactCallback(forget_renamed, NULL);
	is_registered = true;
	if (is_renamed(relid))
		return;
	caller = MemoryContextSwitchTo(TopTransactionContext);
	renamed = lappend_oid(renamed, list_length(renamed) < MAX_RENAMED ? relid : InvalidOid);
	MemoryContextSwitchTo(caller);
}

static Size
name_cache_size(void)
{
	return sizeof(WtSharedNames);
}

static void
start_name_cache(void *memory)
{
	name_cache = memset(memory, 0, sizeof(WtSharedNames));
}

void
wt_name_cache_init(void)
{
	static const WtSharedArea area = {"wait_timing names", name_cache_size, start_name_cache,
									  .for_every_process = true};

	/* A page that the postmaster has written costs a child one fault, to read and write. */
	memset(checked, 0, sizeof(checked));
	wt_shared_add(&area);
	CacheRegisterRelcacheCallback(relation_changed, 0);
}
