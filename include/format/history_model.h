/*
 * history_model.h
 *	  What history holds, as the recorder, the files and the readers see it in memory.
 *
 * History is a sequence of intervals.  Time is in the interval in which it passed,
 * and a call in the one in which its wait ended.  So intervals can be added up.
 * Nothing here uses server state.
 */
#ifndef WT_FORMAT_HISTORY_MODEL_H
#define WT_FORMAT_HISTORY_MODEL_H

#include "datatype/timestamp.h"

#include "base/event.h"
#include "base/histogram.h"

/* Names are bytes in no known encoding, as in PostgreSQL's shared catalogs.  Labels are UTF-8. */

/* Which parts of a row were given up, to keep an interval within its number of rows. */
#define WT_FOLDED_CLIENT 0x01
#define WT_FOLDED_APPLICATION 0x02
#define WT_FOLDED_STATEMENT 0x04

/* A session, as pg_stat_activity showed it.  All but the type can be NULL. */
typedef struct WtWho
{
	const char *backend_type;
	const char *datname;
	const char *usename;
	const char *application_name;
	const char *client_addr; /* as text that inet accepts */
	uint8 folded;
} WtWho;

/* The first three fields identify a statement. */
typedef struct WtQuery
{
	Oid dbid;
	int64 queryid;	  /* 0 if it had none yet, or needs a text of its own, */
	uint64 text_hash; /* and then this is of its text; otherwise 0 */
	const char *text; /* without constants or comments; NULL if it is not known */
	int encoding;	  /* of the text: its database's, as a pg_enc */
} WtQuery;

/* An event by name, since its number means nothing to another server. */
typedef struct WtNamedKey
{
	WtEventName name; /* as wt_event_name() gives it, for Running and Other too */
	WtState state;
	bool is_running;
} WtNamedKey;

/* Each field is zero if it is not known.  A relation that is renamed is another one here. */
typedef struct WtRelation
{
	Oid dbid; /* zero for a shared catalog too */
	Oid relid;
	Oid relfilenode;  /* only for I/O */
	const char *name; /* with its schema */
} WtRelation;

/*
 * Gives each distinct who, query, key and relation a number, from 0 up.  Query 0 is "no
 * statement", and relation 0 "unknown".
 */
typedef struct WtNames WtNames;

#define WT_NO_QUERY 0
#define WT_NO_RELATION 0

/* In the current memory context, which it keeps to. */
extern WtNames *wt_names_create(void);

/* These copy what they are given.  A query's text is filled in if it was not known before. */
extern uint32 wt_names_add_who(WtNames *names, const WtWho *who);
extern uint32 wt_names_add_query(WtNames *names, const WtQuery *query);
extern uint32 wt_names_add_key(WtNames *names, const WtNamedKey *key);
extern uint32 wt_names_add_relation(WtNames *names, const WtRelation *relation);

/* The number that a name has already, or WT_NO_NAME. */
extern uint32 wt_names_find_who(const WtNames *names, const WtWho *who);
extern uint32 wt_names_find_query(const WtNames *names, const WtQuery *query);
extern uint32 wt_names_find_relation(const WtNames *names, const WtRelation *relation);

#define WT_NO_NAME PG_UINT32_MAX

/* The results last as long as the names. */
extern const WtWho *wt_names_who(const WtNames *names, uint32 number);
extern const WtQuery *wt_names_query(const WtNames *names, uint32 number);
extern const WtNamedKey *wt_names_key(const WtNames *names, uint32 number);
extern const WtRelation *wt_names_relation(const WtNames *names, uint32 number);

extern uint32 wt_names_count_whos(const WtNames *names);
extern uint32 wt_names_count_queries(const WtNames *names);
extern uint32 wt_names_count_keys(const WtNames *names);
extern uint32 wt_names_count_relations(const WtNames *names);

/* The calls of a Running row are the statement's executions. */
typedef struct WtHistoryRow
{
	uint32 who;
	uint32 query;
	uint32 key;
	uint64 calls;
	uint64 total_ns;
} WtHistoryRow;

/* The waits of one key that ended, by their whole length.  Its max_ns is not kept. */
typedef struct WtHistoryHistogram
{
	uint32 who; /* one that has only a backend type */
	uint32 key;
	WtHistogram histogram;
} WtHistoryHistogram;

/* The server and its machine.  Each of the last four is WT_NOT_MEASURED if it could not be read. */
typedef struct WtSystemFigures
{
	uint64 recorded_ns; /* by a steady clock, and without gaps */
	uint64 commits;
	uint64 rollbacks;
	uint64 connections; /* client sessions that began */
	uint64 rows_folded;
	uint64 slow_dropped;
	uint64 capacity_ns; /* the CPUs that the server may use, times recorded_ns */
	uint64 cpu_ns;
	uint64 runqueue_ns;
	uint64 throttled_ns;
} WtSystemFigures;

#define WT_NOT_MEASURED PG_UINT64_MAX

/* A named moment. */
typedef struct WtMark
{
	TimestampTz time;
	const char *kind;  /* user, start, stop, crash, promotion, reset, settings, clock or loss */
	const char *label; /* can be NULL */
} WtMark;

/* The values are part of the format. */
typedef enum WtIncidentKind
{
	WT_INCIDENT_SLOW_EXECUTION = 1,
	WT_INCIDENT_LOCK_TREES,
	WT_INCIDENT_LOCK_EPISODE,
	WT_INCIDENT_TEXT,
} WtIncidentKind;

/*
 * Something that happened, which is kept as it is and never added up.  Only the code of its
 * kind understands the body.  That refers to sessions, statements and events by their places in
 * the three lists, so that the archive can renumber them, and a file has each text only once.
 */
typedef struct WtIncident
{
	uint32 kind; /* a WtIncidentKind, or one of a later release */
	TimestampTz time;
	uint32 nwhos;
	uint32 nqueries;
	uint32 nkeys;
	uint32 *whos; /* numbers among the interval's names */
	uint32 *queries;
	uint32 *keys;
	uint32 relation; /* the same, or WT_NO_RELATION */
	const char *body;
	size_t body_bytes;
} WtIncident;

/* What it counts for in the limits.  This allows for the names that a file may have to add. */
static inline size_t
wt_incident_size(const WtIncident *incident)
{
	return 64 + incident->body_bytes + (size_t) 256 * incident->nwhos +
		   (size_t) 64 * incident->nqueries + (size_t) 32 * incident->nkeys +
		   (size_t) 64 * (incident->relation != WT_NO_RELATION);
}

/* One of the recorder's intervals takes no more, and a roll-up ends once it has as much. */
#define WT_INCIDENTS_SIZE_AT_A_TIME ((size_t) 1024 * 1024)

/* A copy with its own lists and body, in the current memory context. */
extern WtIncident wt_incident_copy(const WtIncident *incident);

typedef struct WtHistoryInterval
{
	/* By the wall clock.  If that was stepped, one does not start where the last ended. */
	TimestampTz start_time;
	TimestampTz end_time;
	WtSystemFigures system;

	WtNames *names;
	WtHistoryRow *rows; /* in no order; the recorder's can repeat a combination */
	size_t nrows;

	/*
	 * Histograms are taken less often: at the end of each minute, and with each mark.
	 * They cover all since they were last taken, which was at histograms_since.
	 */
	bool has_histograms;
	TimestampTz histograms_since;
	WtHistoryHistogram *histograms;
	size_t nhistograms;

	/*
	 * These are taken with them, and cover the same time.  In each, "query" is the number of a
	 * relation, and the who has only a backend type and that relation's database.
	 */
	WtHistoryRow *relation_rows;
	size_t nrelation_rows;

	/* An interval that has marks ends at the last, and is never merged with a later one. */
	WtMark *marks;
	size_t nmarks;

	/* In the order in which they were added.  Their times can lie before the interval. */
	WtIncident *incidents;
	size_t nincidents;
	size_t incidents_size; /* the sum of wt_incident_size() */
} WtHistoryInterval;

/* The time of the incident before the one in this place, or zero. */
static inline TimestampTz
wt_incident_time_before(const WtHistoryInterval *interval, size_t place)
{
	return place > 0 ? interval->incidents[place - 1].time : 0;
}

/* Append one, but not what it points to.  The array is made in the current memory context. */
extern void wt_interval_add_incident(WtHistoryInterval *interval, WtIncident incident);

#endif /* WT_FORMAT_HISTORY_MODEL_H */
