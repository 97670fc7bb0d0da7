/*
 * slow_keeper.c
 *	  Deciding which executions history keeps.  For the worker.
 *
 * A minute has sixty places.  An execution that finds a free one is written with its interval,
 * so that a crash does not lose it.  After that each new one costs the fastest its place, and
 * is written only when the minute ends or a reader asks.  Files are never rewritten: a reader
 * takes the last record of each place.
 *
 * On a busy server, executions that are only slow for their statement fill every minute, and the
 * first sixty would nearly all be replaced.  So only a few of those are written early.
 */
#include "postgres.h"

#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "format/slow_format.h"
#include "history/internal.h"
#include "history/slow.h"

/* If an interval has more, they are judged by what is known so far. */
#define MAX_UNJUDGED 16384

#define EARLY_UNUSUAL_PLACES 5

StaticAssertDecl(WT_PROFILE_EVENTS <= WT_SLOW_MAX_WAITS, "a record must hold a whole profile");

typedef struct Place
{
	uint64 duration_ns;
	WtSlowParcel *unwritten; /* or NULL */
	bool has_record;		 /* of this execution, or one that it has replaced */
} Place;

static struct
{
	TimestampTz batch; /* when the first place was taken */
	int nplaces;
	Place places[WT_SLOW_PLACES];
	uint64 dropped; /* in the open interval */

	/* A new statement's first slow executions can come before its first rows. */
	List *unjudged;
} keeper;

static WtSlowParcel *
copy_parcel(const WtSlowParcel *parcel)
{
	size_t bytes = wt_slow_parcel_bytes(parcel);

	return memcpy(MemoryContextAlloc(TopMemoryContext, bytes), parcel, bytes);
}

static void
discard_unwritten(Place *place)
{
	if (place->unwritten != NULL)
		pfree(place->unwritten);
	place->unwritten = NULL;
}

static void
offer(const WtSlowParcel *parcel)
{
	Place *place = keeper.places;

	if (keeper.nplaces == 0)
		keeper.batch = GetCurrentTimestamp();
	if (keeper.nplaces < WT_SLOW_PLACES)
	{
		place = &keeper.places[keeper.nplaces++];
		*place = (Place){0};
	}
	else
	{
		keeper.dropped++;
		for (int i = 1; i < WT_SLOW_PLACES; i++)
			if (keeper.places[i].duration_ns < place->duration_ns)
				place = &keeper.places[i];
		if (parcel->duration_ns <= place->duration_ns)
			return;
		discard_unwritten(place);
	}
	place->duration_ns = parcel->duration_ns;
	place->unwritten = copy_parcel(parcel);
}

static void
judge_by_usual_lengths(void)
{
	ListCell *cell;

	foreach(cell, keeper.unjudged)
	{
		const WtSlowParcel *parcel = lfirst(cell);
		double usual_ns =
			wt_usual_length_ns(parcel->connection.dbid, parcel->queryid, parcel->duration_ns);

		if (usual_ns > 0 && (double) parcel->duration_ns >= WT_UNUSUAL_FACTOR * usual_ns)
			offer(parcel);
	}
	list_free_deep(keeper.unjudged);
	keeper.unjudged = NIL;
}

void
wt_slow_receive(const char *bytes, uint64 interval_start_ns)
{
	const WtSlowParcel *parcel = (const WtSlowParcel *) bytes;
	uint64 recent_ns = wt_clock_elapsed(interval_start_ns, parcel->end_ns);
	MemoryContext caller;

	if (parcel->queryid != 0)
		wt_usual_length_add(parcel->connection.dbid, parcel->queryid, parcel->duration_ns,
							Min(recent_ns, parcel->duration_ns));
	if (parcel->is_slow)
		offer(parcel);
	else if (parcel->queryid != 0)
	{
		caller = MemoryContextSwitchTo(TopMemoryContext);
		keeper.unjudged = lappend(keeper.unjudged, copy_parcel(parcel));
		MemoryContextSwitchTo(caller);
	}
	if (list_length(keeper.unjudged) == MAX_UNJUDGED)
		judge_by_usual_lengths();
}

/* Writing */

static void
describe_waits(const WtSlowParcel *parcel, WtSlowRecord *record)
{
	WtProfileLine lines[WT_PROFILE_LINES];

	record->nwaits = wt_profile_report(&parcel->waits.profile, parcel->duration_ns, lines) - 1;
	record->running_ns = lines[record->nwaits].total_ns;
	for (uint32 i = 0; i < record->nwaits; i++)
		record->waits[i] = (WtSlowWait){lines[i].name, lines[i].calls, lines[i].total_ns};
}

static uint32
number_who(const WtSlowParcel *parcel)
{
	const WtConnection *connection = &parcel->connection;

	return wt_draft_who(&(WtWho){
		.backend_type = GetBackendTypeDesc(B_BACKEND),
		.datname = connection->datname,
		.usename = connection->usename,
		.application_name = parcel->application,
		.client_addr = connection->client_addr[0] != '\0' ? connection->client_addr : NULL,
	});
}

/* Returns false if the interval has no room. */
static bool
write_place(int place)
{
	const WtSlowParcel *parcel = keeper.places[place].unwritten;
	const WtObstacle *obstacle = &parcel->waits.obstacle;
	WtQuery statement = {parcel->connection.dbid, parcel->queryid, parcel->text_hash};
	uint32 query = wt_draft_query(statement, parcel->procnumber);
	uint32 who = number_who(parcel);
	WtRelation relation = {.dbid = obstacle->dbid,
						   .relid = obstacle->relid,
						   .name = obstacle->relation[0] != '\0' ? obstacle->relation : NULL};
	WtSlowRecord record = {
		.batch = keeper.batch,
		.place = place,
		.start_time = parcel->start_time,
		.duration_ns = parcel->duration_ns,
		.pid = parcel->pid,
		.sqlstate = parcel->sqlerrcode != 0 ? pstrdup(unpack_sql_state(parcel->sqlerrcode)) : NULL,
		.blocker_pid = obstacle->blocker_pid,
	};
	uint32 keys[WT_SLOW_MAX_WAITS];
	StringInfoData body;

	describe_waits(parcel, &record);
	for (uint32 i = 0; i < record.nwaits; i++)
		keys[i] = wt_draft_event(record.waits[i].name);
	initStringInfo(&body);
	wt_slow_format_put(&body, &record, parcel->end_time);
	return wt_draft_add_incident(&(WtIncident){.kind = WT_INCIDENT_SLOW_EXECUTION,
											   .time = parcel->end_time,
											   .nwhos = 1,
											   .nqueries = 1,
											   .nkeys = record.nwaits,
											   .whos = &who,
											   .queries = &query,
											   .keys = keys,
											   .relation = wt_draft_relation(&relation),
											   .body = body.data,
											   .body_bytes = body.len});
}

static bool
is_written_early(int index)
{
	const Place *place = &keeper.places[index];

	return !place->has_record && (place->unwritten->is_slow || index < EARLY_UNUSUAL_PLACES);
}

/* If one finds no room, a later interval of its minute may have some. */
void
wt_slow_end_interval(bool ends_minute, bool is_urgent)
{
	wt_usual_length_end_interval();
	judge_by_usual_lengths();
	for (int i = 0; i < keeper.nplaces; i++)
	{
		Place *place = &keeper.places[i];

		if (place->unwritten != NULL && (ends_minute || is_urgent || is_written_early(i)) &&
			write_place(i))
		{
			place->has_record = true;
			discard_unwritten(place);
		}
		keeper.dropped += ends_minute && !place->has_record;
	}
	wt_draft_system()->slow_dropped = keeper.dropped + wt_slow_take_losses();
	keeper.dropped = 0;
	if (ends_minute)
		wt_slow_forget();
}

void
wt_slow_forget(void)
{
	for (int i = 0; i < keeper.nplaces; i++)
		discard_unwritten(&keeper.places[i]);
	list_free_deep(keeper.unjudged);
	keeper.unjudged = NIL;
	keeper.nplaces = 0;
	keeper.dropped = 0;
}
