/*
 * growth.c
 *	  What each process has added since its last tally.  For the worker.
 *
 * Each nanosecond and each call must get into exactly one interval.  So the worker
 * remembers how much of each line it has recorded, and records the rest.
 *
 * A line can shrink, since time in progress is a guess: Running time may turn out to be
 * the next statement's, or the start of a wait, and a reset moves the rest of a wait to
 * the next generation.  What was recorded too much is then a debt, which is taken off the
 * next growth of the same event and backend type.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "port/pg_bitutils.h"
#include "utils/memutils.h"

#include "base/compat.h"
#include "base/rows.h"
#include "history/internal.h"
#include "history/sheet.h"

/* One or two are usual.  Beyond this the oldest is forgiven, as nobody may ever pay it. */
#define MAX_DEBTS 8

typedef struct Debts
{
	int count;				/* oldest first */
	uint64 keys[MAX_DEBTS]; /* debtor_of() | the event's key */
	uint64 ns[MAX_DEBTS];
} Debts;

/* Grows as needed; what was never written is zero. */
typedef struct Words
{
	uint64 *items;
	size_t count;
} Words;

/* What has been recorded of one slot. */
typedef struct Recorded
{
	bool knows_generation;
	uint32 generation;
	Words lines; /* by place: the calls, then the time */

	uint64 reset_seen_ns;
	Words buckets;

	/* Of the process. */
	int pid; /* zero if there is none */
	uint64 born_ns;
	uint32 version;
	int status_changes; /* while its capture is off */
	uint64 commits;
	uint64 rollbacks;
	WtCpuTimes cpu;
	Words shares; /* like the lines */
	bool is_connected;
	bool buckets_behind; /* it has run since its last tally with buckets */
	Debts debts;
} Recorded;

static Recorded *recorded_by_slot;

/* Of processes that have exited; others of their type pay. */
static Debts orphaned_debts;

static Recorded *
recorded_of(int procnumber)
{
	if (recorded_by_slot == NULL)
		recorded_by_slot =
			MemoryContextAllocZero(TopMemoryContext, wt_slot_count() * sizeof(Recorded));
	return &recorded_by_slot[procnumber];
}

static void
clear_words(Words *words)
{
	if (words->items != NULL)
		pfree(words->items);
	*words = (Words){0};
}

static uint64 *
words_at(Words *words, size_t index, size_t count)
{
	if (unlikely(index + count > words->count))
	{
		Words more = {.count = pg_nextpower2_size_t(Max(index + count, 64))};

		more.items = MemoryContextAllocZero(TopMemoryContext, more.count * sizeof(uint64));
		if (words->items != NULL)
			memcpy(more.items, words->items, words->count * sizeof(uint64));
		clear_words(words);
		*words = more;
	}
	return &words->items[index];
}

/* Debts */

/*
 * The backend type, as the upper half of a debt's key.  A debt can be as long as its process was
 * off the CPU, too much to charge to another type.
 */
static uint64
debtor_of(const WtTallyHead *head)
{
	return (uint64) string_hash(head->backend_type, sizeof(head->backend_type)) << 32;
}

static int
find_debt(const Debts *debts, uint64 key)
{
	int i = 0;

	while (i < debts->count && debts->keys[i] != key)
		i++;
	return i;
}

static void
remove_debt(Debts *debts, int place)
{
	debts->count--;
	for (int i = place; i < debts->count; i++)
	{
		debts->keys[i] = debts->keys[i + 1];
		debts->ns[i] = debts->ns[i + 1];
	}
}

static void
add_debt(Debts *debts, uint64 key, uint64 ns)
{
	int i = find_debt(debts, key);

	if (i == MAX_DEBTS)
	{
		remove_debt(debts, 0);
		i--;
	}
	if (i == debts->count)
	{
		debts->keys[debts->count] = key;
		debts->ns[debts->count++] = 0;
	}
	debts->ns[i] += ns;
}

/* Returns what is left of the growth. */
static uint64
pay_debt(Debts *debts, uint64 key, uint64 growth_ns)
{
	int i = find_debt(debts, key);
	uint64 paid_ns;

	if (i == debts->count)
		return growth_ns;
	paid_ns = Min(debts->ns[i], growth_ns);
	debts->ns[i] -= paid_ns;
	if (debts->ns[i] == 0)
		remove_debt(debts, i);
	return growth_ns - paid_ns;
}

/* The parts of a tally */

static const char *
name_or_null(const char *name)
{
	return name[0] != '\0' ? name : NULL;
}

/* As in pg_stat_activity, an application without a name has an empty one. */
static uint32
number_who(WtTally tally, int application)
{
	const WtTallyHead *head = tally.head;

	return wt_draft_who(&(WtWho){
		.backend_type = head->backend_type,
		.datname = name_or_null(head->connection.datname),
		.usename = name_or_null(head->connection.usename),
		.application_name = head->is_connected ? tally.applications[application].name : "",
		.client_addr = name_or_null(head->connection.client_addr),
	});
}

/* So that a line can pay what a later one has lost, all losses are noted first. */
static void
note_shrunken_lines(Recorded *recorded, WtTally tally, uint64 debtor)
{
	for (const WtTallyLine *line = tally.lines; line < &tally.lines[tally.head->nlines]; line++)
	{
		uint64 *before = words_at(&recorded->lines, 2 * (size_t) line->place, 2);

		if (unlikely(line->count.total_ns < before[1]) && !line->lacks_open_wait)
		{
			add_debt(&recorded->debts, debtor | line->key, before[1] - line->count.total_ns);
			before[1] = line->count.total_ns;
		}
	}
}

static inline uint64
advance(uint64 *before, uint64 now)
{
	uint64 growth = now > *before ? now - *before : 0;

	*before += growth;
	return growth;
}

static void
add_lines(Recorded *recorded, WtTally tally)
{
	uint64 debtor = debtor_of(tally.head);
	uint32 whos[WT_SESSION_APPLICATIONS];

	memset(whos, 0xFF, sizeof(whos));
	note_shrunken_lines(recorded, tally, debtor);
	for (const WtTallyLine *line = tally.lines; line < &tally.lines[tally.head->nlines]; line++)
	{
		uint64 *before = words_at(&recorded->lines, 2 * (size_t) line->place, 2);
		WtCount growth = {advance(&before[0], line->count.calls),
						  advance(&before[1], line->count.total_ns)};

		if (growth.calls == 0 && growth.total_ns == 0)
			continue;
		growth.total_ns = pay_debt(&recorded->debts, debtor | line->key, growth.total_ns);
		growth.total_ns = pay_debt(&orphaned_debts, debtor | line->key, growth.total_ns);

		if (whos[line->application] == PG_UINT32_MAX)
			whos[line->application] = number_who(tally, line->application);
		wt_draft_add_row((WtDraftKey){.statement = line->statement,
									  .who = whos[line->application],
									  .key = line->key,
									  .dbid = line->statement ? tally.head->connection.dbid : 0,
									  .is_text_hash = line->is_text_hash},
						 growth, tally.head->procnumber);
	}
}

static void
add_buckets(Recorded *recorded, WtTally tally)
{
	const WtTallyBucket *end = &tally.buckets[tally.head->nbuckets];
	WtHistogram *histogram = NULL;

	for (const WtTallyBucket *bucket = tally.buckets; bucket < end; bucket++)
	{
		uint32 index = bucket->place % WT_TALLY_PLACES_PER_ENTRY;
		uint64 growth = advance(words_at(&recorded->buckets, bucket->place, 1), bucket->value);

		if (growth != 0 && histogram == NULL)
			histogram = wt_draft_histogram(tally.head->backend_type, bucket->key);
		if (growth != 0 && index < WT_FINE_BUCKETS)
		{
			histogram->buckets[index] += growth;
			histogram->calls += growth;
		}
		else if (growth != 0)
			histogram->total_ns += growth;

		/* The total is the last of its entry. */
		if (index == WT_FINE_BUCKETS)
			histogram = NULL;
	}
}

/* The barrier pairs with find_line() in sheet.c, which may reuse what is recorded. */
static void
add_shares(Recorded *recorded, WtTally tally)
{
	const WtTallyHead *head = tally.head;
	volatile WtSharedSheet *sheet = &wt_sheets[head->procnumber];

	for (const WtTallyShare *share = tally.shares; share < &tally.shares[head->nshares]; share++)
	{
		uint64 *before = words_at(&recorded->shares, 2 * (size_t) share->place, 2);
		WtCount growth = {advance(&before[0], share->count.calls),
						  advance(&before[1], share->count.total_ns)};

		if (growth.calls != 0 || growth.total_ns != 0)
			wt_relation_draft_add(head, share, growth);
	}
	if (head->nshares == 0 || head->ends_process || !wt_sessions[head->procnumber].has_sheet)
		return;
	pg_memory_barrier();
	sheet->recorded_version = head->version;
	if (sheet->is_crowded)
		wt_slot_poke(&wt_slots->slots[head->procnumber]);
}

/* Users count neither autovacuum's transactions, which have no user, nor a parallel worker's. */
static void
add_system_figures(Recorded *recorded, const WtTallyHead *head)
{
	WtSystemFigures *system = wt_draft_system();

	if (head->connection.usename[0] != '\0' && strcmp(head->backend_type, WT_PARALLEL_WORKER) != 0)
	{
		system->commits += advance(&recorded->commits, head->commits);
		system->rollbacks += advance(&recorded->rollbacks, head->rollbacks);
	}
	else
	{
		recorded->commits = head->commits;
		recorded->rollbacks = head->rollbacks;
	}
	if (head->is_connected && !recorded->is_connected)
		system->connections += strcmp(head->backend_type, GetBackendTypeDesc(B_BACKEND)) == 0;
	recorded->is_connected = head->is_connected;
	if (head->has_cpu)
	{
		system->cpu_ns += advance(&recorded->cpu.cpu_ns, head->cpu.cpu_ns);
		system->runqueue_ns += advance(&recorded->cpu.runqueue_ns, head->cpu.runqueue_ns);
	}
}

static void
forget_process(Recorded *recorded)
{
	for (int i = 0; i < recorded->debts.count; i++)
		add_debt(&orphaned_debts, recorded->debts.keys[i], recorded->debts.ns[i]);
	clear_words(&recorded->lines);
	clear_words(&recorded->buckets);
	clear_words(&recorded->shares);
	*recorded = (Recorded){recorded->knows_generation, recorded->generation};
}

void
wt_growth_add(WtTally tally)
{
	const WtTallyHead *head = tally.head;
	Recorded *recorded = recorded_of(head->procnumber);

	if (wt_growth_compare_generation(head) < 0)
		return;

	/* The first two happen only if a last tally was lost. */
	if (recorded->pid != head->pid || recorded->born_ns != head->born_ns)
		forget_process(recorded);
	if (recorded->generation != head->generation)
		clear_words(&recorded->lines);
	if (recorded->reset_seen_ns != head->reset_seen_ns)
		clear_words(&recorded->buckets);

	recorded->buckets_behind =
		!head->has_buckets && (recorded->buckets_behind || recorded->version != head->version);
	recorded->pid = head->pid;
	recorded->born_ns = head->born_ns;
	recorded->knows_generation = true;
	recorded->generation = head->generation;
	recorded->version = head->version;
	recorded->reset_seen_ns = head->reset_seen_ns;
	add_lines(recorded, tally);
	add_buckets(recorded, tally);
	add_shares(recorded, tally);
	if (head->is_connected && !recorded->is_connected)
		wt_relation_draft_name_database(&head->connection);
	add_system_figures(recorded, head);

	if (head->ends_generation)
	{
		recorded->generation += 2;
		clear_words(&recorded->lines);
	}
	if (head->ends_process)
		forget_process(recorded);
}

int32
wt_growth_compare_generation(const WtTallyHead *head)
{
	const Recorded *recorded = recorded_of(head->procnumber);

	return recorded->knows_generation ? (int32) (head->generation - recorded->generation) : 1;
}

/* This needs no consistent copy: what it misses is in the next tally. */
bool
wt_growth_is_possible(int procnumber, bool with_buckets, bool *has_run)
{
	const volatile WtSharedCurrent *current = &wt_slots->slots[procnumber].current;
	Recorded *recorded = recorded_of(procnumber);
	const WtSharedCell *cell = current->cell;
	uint32 version = current->version;

	*has_run = version != recorded->version || version % 2 == 0 || current->paused_ns != 0 ||
			   current->commits != recorded->commits || current->rollbacks != recorded->rollbacks;

	/* With capture off, only PostgreSQL knows whether the process has slept throughout. */
	if (cell == NULL)
	{
		const volatile PgBackendStatus *status = wt_sessions[procnumber].activity;
		int changes = status != NULL ? status->st_changecount : 0;

		*has_run |= ProcGlobal->allProcs[procnumber].wait_event_info == 0 ||
					changes != recorded->status_changes;
		recorded->status_changes = changes;
	}
	return *has_run || (with_buckets && recorded->buckets_behind) ||
		   (cell != NULL && wt_key_state(wt_tag_key(cell->tag)) != WT_STATE_IDLE);
}

void
wt_growth_forget(void)
{
	for (int i = 0; i < wt_slot_count(); i++)
	{
		forget_process(recorded_of(i));
		recorded_of(i)->knows_generation = false;
	}
	orphaned_debts.count = 0;
}
