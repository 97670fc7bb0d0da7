/*
 * internal.h
 *	  What the files of the recorder share.
 *
 * In every process:
 *	session.c		who the process is; sends its figures before they leave its slot
 *	tally.c			a copy of all that history needs of a slot
 *	parcel.c		the way from any process to the worker
 *	texts.c			statements' texts, from those who run them to the worker
 *	requests.c		asking the recorder to end an interval
 *
 * In the worker:
 *	growth.c		what each process has added since its last tally
 *	draft.c			the interval that is being added up
 *	server_marks.c	the marks that the server's own changes leave
 *	recorder.c		when an interval ends
 */
#ifndef WT_HISTORY_INTERNAL_H
#define WT_HISTORY_INTERNAL_H

#include "utils/backend_status.h"

#include "base/statement_text.h"
#include "core/slot.h"
#include "format/history_model.h"
#include "history/connection.h"
#include "history/machine.h"

/* session.c */

#define WT_SESSION_APPLICATIONS 32

/* It applies to the slot's statements from this one on, up to the next name's first. */
typedef struct WtApplication
{
	uint32 first_statement;
	char name[NAMEDATALEN];
} WtApplication;

/*
 * What history knows of the owner of the slot with the same number.  The owner writes it.
 *
 * Within a generation, the slot's figures only grow and this is only added to.  The owner
 * ends one when its slot is cleared and when it exits, by sending a last tally.
 */
typedef struct WtSharedSession
{
	uint32 generation; /* a change count: odd between two */
	int pid;		   /* zero after the last generation */
	bool is_connected; /* "connection" is filled in */
	bool has_sheet;	   /* see sheet.h */

	/* Others set these two before a poke: see texts.c and slow_watch.c. */
	bool is_asked_for_texts;
	bool has_slow_mail;

	/* A Bind of what PREPARE has made would report its whole string, with earlier statements. */
	bool has_prepared_in_string;
	uint32 napplications;
	uint32 ntext_hashes;
	WtConnection connection;
	int encoding;					 /* of its database */
	const PgBackendStatus *activity; /* set with the connection; NULL in a parallel worker */

	/* Of a background process, which reports its application without the setting; or NULL. */
	const PgBackendStatus *status;

	WtApplication applications[WT_SESSION_APPLICATIONS];

	/* By statement: of its text, if it waited for a lock before it had an id; else zero. */
	uint64 text_hashes[WT_SLOT_STATEMENTS];
} WtSharedSession;

extern WtSharedSession *wt_sessions;

extern void wt_session_init(void);
extern void wt_session_note_prepare(WtStatementText text);

/* tally.c */

/* The sums of a cell; or a statement's Running time, with its executions for calls. */
typedef struct WtTallyLine
{
	uint16 place;			  /* the same in every tally of a generation */
	uint8 application;		  /* an index into the tally's */
	bool is_text_hash : 1;	  /* else "statement" is a query id, or zero for no statement */
	bool lacks_open_wait : 1; /* its length is not known, so an earlier tally may have had more */
	WtKey key;
	uint64 statement;
	WtCount count;
} WtTallyLine;

/* A bucket of an entry that is not empty; or, after its last bucket, its total time. */
typedef struct WtTallyBucket
{
	uint32 place; /* the entry's index times WT_TALLY_PLACES_PER_ENTRY, plus the bucket's */
	WtKey key;
	uint64 value;
} WtTallyBucket;

#define WT_TALLY_PLACES_PER_ENTRY (WT_FINE_BUCKETS + 1)

/* A line of the process's sheet (sheet.h).  Its count is since the process began. */
typedef struct WtTallyShare
{
	uint32 place; /* the line's index */
	WtKey key;
	uint64 id;
	WtCount count;
} WtTallyShare;

typedef struct WtTallyHead
{
	int procnumber;
	int pid;
	uint64 born_ns; /* tells the owners of a slot apart */
	uint32 generation;
	uint32 version;		  /* the slot's */
	uint64 reset_seen_ns; /* the entries count from this reset */
	bool ends_generation;
	bool ends_process;
	bool is_connected;
	bool has_buckets;
	bool has_cpu;
	WtCpuTimes cpu;
	uint64 commits;
	uint64 rollbacks;
	char backend_type[BGW_MAXLEN];
	WtConnection connection;
	uint32 napplications;
	uint32 nlines;
	uint32 nbuckets;
	uint32 nshares;
} WtTallyHead;

/* A process's figures since its generation began, with the wait in progress, but not idle ones. */
typedef struct WtTally
{
	WtTallyHead *head;
	WtTallyLine *lines;
	WtTallyBucket *buckets;
	WtTallyShare *shares;
	WtApplication *applications;
} WtTally;

typedef struct WtTallyRequest
{
	uint64 until_ns;   /* up to when a wait or a run that is in progress counts */
	uint64 running_ns; /* the Running time at which the generation ends, if it does */
	bool ends_generation;
	bool with_buckets;
	bool with_shares;
} WtTallyRequest;

/*
 * How long the open wait has lasted at least, as the slot will count it.  "until_ns" must be from
 * before "current" was copied.
 */
static inline uint64
wt_open_wait_ns(const WtSharedCurrent *current, uint64 reset_seen_ns, uint64 until_ns)
{
	if (wt_current_is_ending(current))
		return 0;
	if (current->paused_ns != 0)
		until_ns = Min(until_ns, current->paused_ns);
	return wt_clock_elapsed(Max(current->start_ns, reset_seen_ns), until_ns);
}

/*
 * The result lasts until the next call.  Anyone but the owner must check that the generation
 * has not changed meanwhile, or it is nonsense.  Safe in the timed path.
 */
extern WtTally wt_tally_take(int procnumber, WtTallyRequest request);
extern void wt_tally_send(WtTally tally);
extern WtTally wt_tally_unpack(char *parcel);

/* parcel.c */

typedef enum WtParcelKind
{
	WT_PARCEL_TALLY,
	WT_PARCEL_TEXT,
	WT_PARCEL_TEXT_REQUEST,
	WT_PARCEL_MARK,
	WT_PARCEL_SLOW,
} WtParcelKind;

typedef struct WtParcelPart
{
	const void *start;
	size_t bytes;
} WtParcelPart;

extern void wt_parcel_init(void);

/* Whether the worker wants parcels.  It starts out as wt_history_is_expected() says. */
extern bool wt_parcel_is_wanted(void);

/* Safe in the timed path.  Returns false if there is no room, which is counted for a tally. */
extern bool wt_parcel_send(WtParcelKind kind, const WtParcelPart *parts, int nparts);
extern void wt_parcel_wake_worker(void);

/* For the worker.  Each process's parcels come in the order in which it sent them. */
typedef void (*WtParcelReceiver)(WtParcelKind kind, char *parcel);

extern void wt_parcel_set_wanted(bool wanted);
extern void wt_parcel_receive(WtParcelReceiver receive);
extern uint32 wt_parcel_take_losses(void);

/* texts.c */

extern void wt_texts_init(void);

/*
 * Safe in the timed path.  The next two publish the text under its wt_texts_hash(), which is odd,
 * and return that; or 0 if there is no text.  Texts of one "shape" must be the same once they are
 * cleaned, which spares most of that work.
 */
extern void wt_texts_publish(int64 queryid, WtStatementText text);
extern uint64 wt_texts_publish_own(uint64 shape, WtStatementText text);
extern uint64 wt_texts_publish_without_id(WtStatementText text);
extern uint64 wt_texts_hash(const char *clean_text, int length);
extern bool wt_texts_are_asked_for(void); /* of this process, since the last call */

/* Have the worker store this text with its next interval.  Returns whether it will try. */
extern bool wt_texts_request(const WtQuery *query);

/* For the worker.  If it lacks a text, it asks that process, which has run the statement. */
extern void wt_texts_start(void);
extern void wt_texts_receive(const char *parcel);
extern void wt_texts_serve_request(const char *parcel);
extern void wt_texts_fill_in(WtQuery *query, int procnumber);

/* requests.c */

typedef struct WtMarkParcel
{
	int procnumber; /* of a process that waits for its time, or -1 */
	char kind[16];
	char label[FLEXIBLE_ARRAY_MEMBER]; /* empty for none */
} WtMarkParcel;

/* All that has been asked for up to one moment. */
typedef struct WtRequests
{
	uint64 tickets[2];
	bool any_unserved;
	bool histograms;
} WtRequests;

extern bool wt_history_enabled;

extern void wt_requests_init(void);
extern bool wt_history_is_expected(void); /* it is on, and a worker is registered */

/* For the worker. */
extern WtRequests wt_requests_read(void);
extern void wt_requests_answer_mark(int procnumber, TimestampTz time);
extern void wt_requests_serve(WtRequests requests);

/* growth.c */

/* Whether a process can have added anything, and whether it can have used the CPU. */
extern bool wt_growth_is_possible(int procnumber, bool with_buckets, bool *has_run);

/* Less than zero if that generation has ended; more, if the end of an earlier one is due. */
extern int32 wt_growth_compare_generation(const WtTallyHead *head);
extern void wt_growth_add(WtTally tally); /* ignores one of a generation that has ended */
extern void wt_growth_forget(void);

/* draft.c */

typedef struct WtDraftKey
{
	uint64 statement; /* as in a tally's line */
	uint32 who;
	WtKey key;
	Oid dbid;
	uint32 is_text_hash;
} WtDraftKey;

/* Drop the rows, marks, incidents and system figures.  Histograms go on until they are taken. */
extern void wt_draft_clear(void);

/*
 * These numbers last until the draft is cleared.  A query without a text gets it when the draft
 * is finished; if the worker lacks it then, it asks that process for the sake of later intervals.
 */
extern uint32 wt_draft_who(const WtWho *who);
extern uint32 wt_draft_query(WtQuery query, int procnumber);
extern uint32 wt_draft_relation(const WtRelation *relation);
extern uint32 wt_draft_event(WtEventName name);

/* Copies it.  Returns false if the interval has no room. */
extern bool wt_draft_add_incident(const WtIncident *incident);

extern void wt_draft_add_row(WtDraftKey key, WtCount count, int procnumber);
extern void wt_draft_visit_rows(void (*visit)(WtDraftKey key, const WtWho *who, WtCount count));
extern WtHistogram *wt_draft_histogram(const char *backend_type, WtKey key);
extern void wt_draft_add_mark(const char *kind, const char *label);
extern bool wt_draft_has_marks(void);
extern WtSystemFigures *wt_draft_system(void);

/* The result lasts until the draft is cleared. */
extern WtHistoryInterval *wt_draft_finish(TimestampTz start_time, TimestampTz end_time,
										  bool with_histograms);

/* sheet_copy.c; safe in the timed path */

/* What an entry holds, with its wait in progress up to that time. */
extern WtCount wt_entry_sums(int procnumber, const WtSharedEntry *entry, uint64 until_ns);

/* Returns how many it has filled in, of up to WT_LANES + WT_SHEET_LINES. */
extern uint32 wt_sheet_copy(int procnumber, WtTallyRequest request, WtTallyShare *shares);

/* relation_draft.c */

extern void wt_relation_draft_name_database(const WtConnection *connection);
extern void wt_relation_draft_add(const WtTallyHead *head, const WtTallyShare *share,
								  WtCount growth);

/* Move all since the last call to the draft's interval. */
extern void wt_relation_draft_finish(WtHistoryInterval *interval, uint32 (*number_key)(WtKey key));

/* server_marks.c: each adds to the draft a mark for what has changed since it was last called. */

extern void wt_server_marks_check_settings(void);
extern void wt_server_marks_check_promotion(void);

#endif /* WT_HISTORY_INTERNAL_H */
