/*
 * tally.c
 *	  A copy of all that history needs of a slot.  All of this is safe in the timed path.
 *
 * The worker takes one of each active process every second, and the owner takes the
 * last of each generation.  Resets are ignored: a tally has what the slot really holds.
 */
#include "postgres.h"

#include "base/change_count.h"
#include "core/slot_copy.h"
#include "history/internal.h"
#include "history/sheet.h"

/*
 * Between executions, Running time may yet turn out to be the next one's.  So much of
 * it can wait for that; if there is more, it is for no statement.
 */
#define MAX_UNDECIDED_NS 1000000

#define UNDECIDED_PLACE 0
#define PLACE_OF_STATEMENT(index) (2 * (index) + 1)
#define PLACE_OF_CELL(index) (2 * (index)) /* cell 0 is none */

/* The buckets follow the last line in use, and the shares them.  So most is never touched. */
static struct
{
	WtTallyHead head;
	WtApplication applications[WT_SESSION_APPLICATIONS];
	WtTallyLine lines[1 + WT_SLOT_STATEMENTS + WT_SLOT_CELLS];
	WtTallyBucket room_for_buckets[WT_SLOT_ENTRIES * WT_TALLY_PLACES_PER_ENTRY];
	WtTallyShare room_for_shares[WT_LANES + WT_SHEET_LINES];
} taken;

/* What the process was doing as the tally began. */
typedef struct Moment
{
	WtSharedCurrent current;
	bool may_have_left;
	uint32 statement;
	uint64 running_mark_ns; /* that statement's */
} Moment;

/* The barriers, of which the copy has the last, pair with make_current() in core/book.c. */
static void
take_moment(int procnumber, Moment *moment)
{
	const volatile WtSharedSlot *slot = &wt_slots->slots[procnumber];
	uint64 word;

	do
	{
		word = slot->statement;
		pg_read_barrier();
		moment->statement = WT_STATEMENT_INDEX(word);
		moment->running_mark_ns = slot->statements[moment->statement].running_mark_ns;
		moment->may_have_left = wt_slot_copy_current(procnumber, &moment->current);
	} while (slot->statement != word);
}

/* If the process is changing its status just now, the name is left empty. */
static void
take_reported_application(const PgBackendStatus *status, char *name)
{
	const volatile uint32 *changecount = (const volatile uint32 *) &status->st_changecount;

	for (int tries = 0; tries < 100; tries++)
	{
		uint32 before = wt_copy_begin(changecount);

		strlcpy(name, status->st_appname, NAMEDATALEN);
		if (wt_copy_end(changecount, before))
			return;
	}
	name[0] = '\0';
}

/* After the count of statements, so that it covers them.  Pairs with the barriers of session.c. */
static void
take_session(const WtSharedSession *session, WtTallyHead *head)
{
	const PgBackendStatus *status;

	head->is_connected = *(const volatile bool *) &session->is_connected;
	head->napplications = wt_slot_count_used(&session->napplications);
	head->connection = head->is_connected ? session->connection : (WtConnection){0};
	memcpy(taken.applications, session->applications, head->napplications * sizeof(WtApplication));

	status = head->is_connected ? ((const volatile WtSharedSession *) session)->status : NULL;
	if (status != NULL)
		take_reported_application(status, taken.applications[0].name);
}

/* A statement's line is at its index, and is the pattern for those of its cells. */
static void
take_statements(const WtSharedSlot *slot, const WtSharedSession *session, uint32 count)
{
	uint32 ntext_hashes = wt_slot_count_used(&session->ntext_hashes);
	uint32 application = 0;

	for (uint32 i = 0; i < count; i++)
	{
		const volatile WtSharedStatement *statement = &slot->statements[i];
		WtTallyLine *line = &taken.lines[i];

		while (application + 1 < taken.head.napplications &&
			   taken.applications[application + 1].first_statement <= i)
			application++;
		*line = (WtTallyLine){.place = PLACE_OF_STATEMENT(i),
							  .application = application,
							  .key = WT_EVENT_RUNNING,
							  .statement = statement->queryid,
							  .count = {statement->executions, statement->running_ns}};
		if (line->statement == 0 && i < ntext_hashes)
		{
			line->statement = session->text_hashes[i];
			line->is_text_hash = line->statement != 0;
		}
	}
	taken.head.nlines = count;
}

static void
take_running(const Moment *moment, WtTallyRequest request)
{
	const WtSharedCurrent *current = &moment->current;
	WtTallyLine *line = &taken.lines[moment->statement];
	uint64 decided_ns = current->running_ns;
	uint64 undecided_ns = 0;

	if (request.ends_generation)
		decided_ns = request.running_ns;
	else if (moment->may_have_left)
		undecided_ns = wt_clock_elapsed(current->paused_ns, request.until_ns);
	else if (!wt_current_is_open(current))
		undecided_ns = wt_clock_elapsed(current->origin_ns + decided_ns, request.until_ns);

	if (current->in_execution)
		decided_ns += undecided_ns;
	if (current->in_execution || undecided_ns <= MAX_UNDECIDED_NS)
		undecided_ns = 0;

	line->count.total_ns = wt_clock_elapsed(moment->running_mark_ns, decided_ns);
	taken.lines[taken.head.nlines++] = (WtTallyLine){.place = UNDECIDED_PLACE,
													 .application = line->application,
													 .key = WT_EVENT_RUNNING,
													 .count.total_ns = undecided_ns};
}

static void
take_cells(const WtSharedSlot *slot, uint32 ncells, uint32 nstatements,
		   const WtSharedCurrent *current, uint64 until_ns)
{
	for (uint32 i = 1; i < ncells; i++)
	{
		const WtSharedCell *cell = &slot->cells[i];
		uint64 tag = *(const volatile uint64 *) &cell->tag;
		WtTallyLine *line = &taken.lines[taken.head.nlines];
		WtSums sums;

		/* Idle waits are for no statement. */
		if (tag >> WT_TAG_STATEMENT_SHIFT >= nstatements)
			continue;
		sums = wt_slot_copy_cell(slot, cell);
		*line = taken.lines[tag >> WT_TAG_STATEMENT_SHIFT];
		if (wt_current_is_open(current) && current->cell == cell &&
			current->cell_before.calls == sums.calls)
		{
			sums.total_ns += wt_open_wait_ns(current, taken.head.reset_seen_ns, until_ns);
			line->lacks_open_wait = wt_current_is_ending(current);
		}
		line->place = PLACE_OF_CELL(i);
		line->key = wt_tag_key(tag);
		line->count = (WtCount){sums.calls, sums.total_ns};
		taken.head.nlines++;
	}
}

static void
take_buckets(const WtSharedSlot *slot, const WtSharedSession *session, WtTallyBucket *buckets)
{
	uint32 count = wt_slot_count_used(&slot->nentries);
	WtTallyBucket *next = buckets;

	for (uint32 i = 0; i < count; i++)
	{
		WtKey key = slot->entries[i].key;
		uint32 first = i * WT_TALLY_PLACES_PER_ENTRY;
		WtFigures figures;
		const WtHistogram *histogram = &figures.histogram;

		if (wt_key_state(key) == WT_STATE_IDLE)
			continue;

		/* An owner that is stopped while it clears the slot would keep us here. */
		while (!wt_slot_copy_entry(slot, &slot->entries[i], WT_SINCE_CLUSTER_RESET, &figures))
			if (*(const volatile uint32 *) &session->generation % 2 != 0)
				break;
		for (uint32 bucket = 0; bucket < WT_FINE_BUCKETS; bucket++)
			if (histogram->buckets[bucket] != 0)
				*next++ = (WtTallyBucket){first + bucket, key, histogram->buckets[bucket]};
		*next++ = (WtTallyBucket){first + WT_FINE_BUCKETS, key, (uint64) histogram->total_ns};
	}
	taken.head.nbuckets = next - buckets;
}

WtTally
wt_tally_take(int procnumber, WtTallyRequest request)
{
	const WtSharedSlot *slot = &wt_slots->slots[procnumber];
	const WtSharedSession *session = &wt_sessions[procnumber];
	WtTallyHead *head = &taken.head;
	WtTallyBucket *buckets;
	WtTallyShare *shares;
	size_t lines_end;
	uint32 nstatements;
	uint32 ncells;
	Moment moment;

	take_moment(procnumber, &moment);
	*head = (WtTallyHead){.procnumber = procnumber,
						  .pid = session->pid,
						  .born_ns = slot->born_ns,
						  .generation = session->generation & ~1U,
						  .version = moment.current.version,
						  .reset_seen_ns = slot->reset_seen_ns,
						  .ends_generation = request.ends_generation,
						  .has_buckets = request.with_buckets,
						  .commits = moment.current.commits,
						  .rollbacks = moment.current.rollbacks};
	memcpy(head->backend_type, slot->backend_type, sizeof(head->backend_type));

	/* In this order, each cell's statement is among those counted. */
	ncells = wt_slot_count_used(&slot->ncells);
	nstatements = wt_slot_count_used(&slot->nstatements);
	take_session(session, head);
	take_statements(slot, session, nstatements);
	take_running(&moment, request);
	take_cells(slot, ncells, nstatements, &moment.current, request.until_ns);
	lines_end = (char *) &taken.lines[head->nlines] - (char *) &taken;
	buckets = (WtTallyBucket *) ((char *) &taken + lines_end);
	if (request.with_buckets)
		take_buckets(slot, session, buckets);
	shares = (WtTallyShare *) &buckets[head->nbuckets];
	if (request.with_shares)
		head->nshares = wt_sheet_copy(procnumber, request, shares);
	return (WtTally){head, taken.lines, buckets, shares, taken.applications};
}

/* The parts are in an order that keeps each aligned. */
void
wt_tally_send(WtTally tally)
{
	const WtParcelPart parts[] = {
		{tally.head, sizeof(WtTallyHead)},
		{tally.lines, tally.head->nlines * sizeof(WtTallyLine)},
		{tally.buckets, tally.head->nbuckets * sizeof(WtTallyBucket)},
		{tally.shares, tally.head->nshares * sizeof(WtTallyShare)},
		{tally.applications, tally.head->napplications * sizeof(WtApplication)},
	};

	(void) wt_parcel_send(WT_PARCEL_TALLY, parts, lengthof(parts));
}

WtTally
wt_tally_unpack(char *parcel)
{
	WtTally tally = {.head = (WtTallyHead *) parcel};

	tally.lines = (WtTallyLine *) &tally.head[1];
	tally.buckets = (WtTallyBucket *) &tally.lines[tally.head->nlines];
	tally.shares = (WtTallyShare *) &tally.buckets[tally.head->nbuckets];
	tally.applications = (WtApplication *) &tally.shares[tally.head->nshares];
	return tally;
}
