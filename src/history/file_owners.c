/*
 * file_owners.c
 *	  Which relation a file belongs to.
 *
 * A wait knows only its file's number, and the worker has no catalogs.  So a process that has
 * waited for a file which nobody has named looks it up, just before it commits.  By then a
 * rewritten table has taken over its new file.  The answer serves all processes, so this
 * happens about once for each file, not once for each session.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/stratnum.h"
#include "access/table.h"
#include "catalog/pg_am.h"
#include "catalog/pg_amproc.h"
#include "catalog/pg_attribute.h"
#include "catalog/pg_class.h"
#include "catalog/pg_index.h"
#include "catalog/pg_namespace.h"
#include "catalog/pg_opclass.h"
#include "common/hashfn.h"
#include "storage/lmgr.h"
#include "utils/fmgroids.h"
#include "utils/inval.h"
#include "utils/relmapper.h"

#include "base/compat.h"
#include "base/shared.h"
#include "history/name_cache.h"
#include "history/internal.h"
#include "history/sheet.h"

#define SETS 4096
#define FILES_PER_SET 4

/* This bounds the work before one commit.  The rest is asked for again by the worker. */
#define MAX_WANTED 32

/* Anyone writes it, without a lock.  If two do at once, the halves do not match. */
typedef struct WtSharedFileOwner
{
	volatile uint64 seal;
	volatile Oid relid;
} WtSharedFileOwner;

static WtSharedFileOwner (*owners)[FILES_PER_SET];

WT_USUAL_DATA bool wt_sheet_wants_commit = true;

static uint64 wanted[MAX_WANTED];
static WT_HOT_DATA int nwanted = 0;

/* What finding a name reads.  Those from pg_attribute on serve to open the others. */
static const Oid catalogs[] = {
	RelationRelationId,
	ClassOidIndexId,
	ClassTblspcRelfilenodeIndexId,
	NamespaceRelationId,
	NamespaceOidIndexId,
	AttributeRelationId,
	AttributeRelidNumIndexId,
	IndexRelationId,
	IndexRelidIndexId,
	AccessMethodRelationId,
	AmOidIndexId,
	OperatorClassRelationId,
	OpclassOidIndexId,
	AccessMethodProcedureRelationId,
	AccessMethodProcedureIndexId,
};

static uint64
seal_of(uint64 id, Oid relid)
{
	return id ^ relid * UINT64CONST(0x9E3779B97F4A7C15);
}

static uint32
hash_id(uint64 id)
{
	return murmurhash32(murmurhash32(id >> 32) ^ (uint32) id);
}

Oid
wt_file_owners_recall(Oid dbid, Oid relfilenode)
{
	uint64 id = wt_relation_id(dbid, relfilenode);
	const WtSharedFileOwner *set = owners[hash_id(id) % SETS];

	for (int i = 0; i < FILES_PER_SET; i++)
	{
		Oid relid = set[i].relid;

		if (set[i].seal == seal_of(id, relid))
			return relid;
	}
	return InvalidOid;
}

static void
remember(uint64 id, Oid relid)
{
	WtSharedFileOwner *set = owners[hash_id(id) % SETS];
	WtSharedFileOwner *place = &set[hash_id(id) / SETS % FILES_PER_SET];

	for (int i = 0; i < FILES_PER_SET; i++)
	{
		bool is_same = set[i].seal == seal_of(id, set[i].relid);

		if (is_same || !OidIsValid(set[i].relid))
			place = &set[i];
		if (is_same)
			break;
	}
	place->relid = relid;
	place->seal = seal_of(id, relid);
}

void
wt_file_owners_want(Oid dbid, Oid relfilenode)
{
	uint64 id = wt_relation_id(dbid, relfilenode);

	/* ALTER TABLE can drop an index, and give its file to a new one. */
	if (nwanted == MAX_WANTED || !OidIsValid(MyDatabaseId) ||
		(OidIsValid(dbid) && dbid != MyDatabaseId) || !wt_parcel_is_wanted() ||
		wt_name_cache_has_living(dbid, wt_file_owners_recall(dbid, relfilenode)))
		return;
	for (int i = 0; i < nwanted; i++)
		if (wanted[i] == id)
			return;
	wanted[nwanted++] = id;
	wt_sheet_wants_commit = true;
}

/* Adds the relations with this file, in the default tablespace or in the others, to the list. */
static List *
search_pg_class(List *relids, Oid dbid, Oid relfilenode, bool in_default_tablespace)
{
	Relation pg_class = table_open(RelationRelationId, AccessShareLock);
	ScanKeyData keys[2];
	SysScanDesc scan;
	HeapTuple tuple;

	ScanKeyInit(&keys[0], Anum_pg_class_reltablespace,
				in_default_tablespace ? BTEqualStrategyNumber : BTGreaterStrategyNumber,
				in_default_tablespace ? F_OIDEQ : F_OIDGT, ObjectIdGetDatum(InvalidOid));
	ScanKeyInit(&keys[1], Anum_pg_class_relfilenode, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(relfilenode));
	scan = systable_beginscan(pg_class, ClassTblspcRelfilenodeIndexId, true, NULL, 2, keys);
	while ((tuple = systable_getnext(scan)) != NULL)
	{
		const FormData_pg_class *form = (Form_pg_class) GETSTRUCT(tuple);

		if (form->relpersistence != RELPERSISTENCE_TEMP && form->relisshared == !OidIsValid(dbid))
			relids = lappend_oid(relids, form->oid);
	}
	systable_endscan(scan);
	table_close(pg_class, AccessShareLock);
	return relids;
}

/*
 * A file's path need not show its tablespace, so this tries them all, and wants one answer.
 * RelidByRelfilenumber() would raise an error at a second.
 */
Oid
wt_file_owners_look_up(Oid dbid, Oid relfilenode)
{
	Oid relid = RelationMapFilenumberToOid(relfilenode, !OidIsValid(dbid));
	List *relids;

	Assert(!OidIsValid(dbid) || dbid == MyDatabaseId);
	if (OidIsValid(relid))
		return relid;
	relids = search_pg_class(NIL, dbid, relfilenode, true);
	relids = search_pg_class(relids, dbid, relfilenode, false);
	relid = list_length(relids) == 1 ? linitial_oid(relids) : InvalidOid;
	list_free(relids);
	return relid;
}

static void
unlock_catalogs(int count)
{
	for (int i = 0; i < count; i++)
		UnlockRelationOid(catalogs[i], AccessShareLock);
}

/*
 * A name is not worth keeping a commit waiting, or failing it by lock_timeout or a deadlock.
 * ConditionalLockRelationOid() would take in invalidations, which can read the next catalog.
 */
static bool
try_to_lock_catalogs(void)
{
	for (int i = 0; i < (int) lengthof(catalogs); i++)
	{
		LOCKTAG tag;

		SET_LOCKTAG_RELATION(tag, MyDatabaseId, catalogs[i]);
		if (LockAcquire(&tag, AccessShareLock, false, true) == LOCKACQUIRE_NOT_AVAIL)
		{
			unlock_catalogs(i);
			return false;
		}
	}
	AcceptInvalidationMessages();
	return true;
}

/* The search can itself wait for files, which are then left to the next commit. */
void
wt_sheet_publish_names(void)
{
	uint64 ids[MAX_WANTED];
	int count = nwanted;

	memcpy(ids, wanted, count * sizeof(uint64));
	nwanted = 0;
	wt_sheet_wants_commit = false;

	if ((count == 0 && !wt_name_cache_has_doubts()) || !try_to_lock_catalogs())
		return;
	wt_name_cache_settle_doubts();
	for (int i = 0; i < count; i++)
	{
		Oid relid = wt_file_owners_look_up(ids[i] >> 32, (Oid) ids[i]);

		if (!OidIsValid(relid))
			continue;
		remember(ids[i], relid);
		wt_name_cache_add(relid);
	}
	unlock_catalogs(lengthof(catalogs));
}

static Size
owners_size(void)
{
	return SETS * sizeof(*owners);
}

static void
start_owners(void *memory)
{
	owners = memset(memory, 0, owners_size());
}

void
wt_file_owners_init(void)
{
	static const WtSharedArea area = {"wait_timing file owners", owners_size, start_owners};

	wt_shared_add(&area);
}
