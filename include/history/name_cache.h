/*
 * name_cache.h
 *	  The names of relations that have been used lately, for processes in any database or none.
 */
#ifndef WT_HISTORY_NAME_CACHE_H
#define WT_HISTORY_NAME_CACHE_H

/* For "schema.table", with quotes where SQL needs them. */
#define WT_RELATION_NAME_BYTES (2 * NAMEDATALEN + 8)

extern void wt_name_cache_init(void);

/* The database is InvalidOid for a shared catalog.  Safe in the timed path. */
extern bool wt_name_cache_find(Oid dbid, Oid relid, char name[WT_RELATION_NAME_BYTES]);

/* Whether it names the relation, and has not seen it dropped.  Safe in the timed path. */
extern bool wt_name_cache_has_living(Oid dbid, Oid relid);

/* Have this relation's present name in the cache.  This may read the catalogs. */
extern void wt_name_cache_add(Oid relid);

/* Do that for each plan from now on.  Safe in the timed path. */
extern void wt_name_cache_follow_planner(void);

/* Before a commit: check the names that may have changed.  The second reads the catalogs. */
extern bool wt_name_cache_has_doubts(void);
extern void wt_name_cache_settle_doubts(void);

/* The transaction renames this relation; or, with InvalidOid, any number of them. */
extern void wt_name_cache_forget_at_commit(Oid relid);

#endif /* WT_HISTORY_NAME_CACHE_H */
