/*
 * dictionary.c
 *	  The names of one history file, and the intervals that use them.
 *
 * A file numbers its names in its own way.  A name gets its number among the
 * reader's names when a row first uses it.
 */
#include "postgres.h"

#include "format/history_sum.h"
#include "history/dictionary.h"
#include "history/scan.h"

/*
 * An application that puts request ids into its name can make millions of whos.  So
 * a reader takes only so many whos, and as many statements.  Then it takes some more,
 * for rows of at least a hundredth of a session, and folds the other rows.
 */
#define GATHERED_FREELY 125000
#define GATHERED_FOR_LARGE_ROWS 150000
#define LARGE_ROW_DIVISOR 100
#define MAX_GATHERED_TEXT_BYTES ((size_t) 32 * 1024 * 1024)

/* No server makes so many folded whos, or events.  A file that does is taken for damaged. */
#define MAX_GATHERED_WHOS 250000
#define MAX_GATHERED_KEYS 20000

/* Any further ones count as unknown. */
#define MAX_GATHERED_RELATIONS 150000

/* The names of one kind, by their numbers in the file. */
typedef struct Definitions
{
	size_t name_size;
	char *names;
	uint32 *numbers; /* the reader's, or WT_NO_NAME */
	uint32 count;
	uint32 capacity;
} Definitions;

struct WtDictionary
{
	Definitions whos;
	Definitions queries;
	Definitions keys;
	Definitions relations;
	uint32 queries_gathered; /* under WT_SCAN_TEXTS, all before this one are */
};

static Definitions
no_definitions(size_t name_size)
{
	return (Definitions){name_size, palloc(name_size), palloc(sizeof(uint32)), 0, 1};
}

static inline void *
definition(const Definitions *definitions, uint32 number)
{
	Assert(number < definitions->count);
	return definitions->names + number * definitions->name_size;
}

static bool
define(Definitions *definitions, const void *name)
{
	if (definitions->count == WT_HISTORY_MAX_NAMES)
		return false;
	if (definitions->count == definitions->capacity)
	{
		size_t capacity = definitions->capacity *= 2;

		definitions->names = repalloc(definitions->names, capacity * definitions->name_size);
		definitions->numbers = repalloc(definitions->numbers, capacity * sizeof(uint32));
	}
	definitions->numbers[definitions->count++] = WT_NO_NAME;
	memcpy(definition(definitions, definitions->count - 1), name, definitions->name_size);
	return true;
}

WtDictionary *
wt_dictionary_create(void)
{
	WtDictionary *dictionary = palloc(sizeof(WtDictionary));

	*dictionary = (WtDictionary){
		.whos = no_definitions(sizeof(WtWho)),
		.queries = no_definitions(sizeof(WtQuery)),
		.keys = no_definitions(sizeof(WtNamedKey)),
		.relations = no_definitions(sizeof(WtRelation)),
	};
	define(&dictionary->queries, &(WtQuery){0});
	define(&dictionary->relations, &(WtRelation){0});
	return dictionary;
}

static bool
add_late_text(WtDictionary *dictionary, WtBytes body)
{
	WtQuery late;
	WtQuery *query;
	uint32 number;

	if (!wt_history_get_late_text(body, &number, &late) || number >= dictionary->queries.count)
		return false;
	query = definition(&dictionary->queries, number);
	query->text = late.text;
	query->encoding = late.encoding;
	dictionary->queries.numbers[number] = WT_NO_NAME;
	dictionary->queries_gathered = Min(dictionary->queries_gathered, number);
	return true;
}

static bool
add_definition(WtDictionary *dictionary, uint64 kind, WtBytes body)
{
	WtWho who;
	WtQuery query;
	WtNamedKey key;
	WtRelation relation;

	switch (kind)
	{
		case WT_HISTORY_WHO:
			return wt_history_get_who(body, &who) && define(&dictionary->whos, &who);
		case WT_HISTORY_QUERY:
			return wt_history_get_query(body, &query) && define(&dictionary->queries, &query);
		case WT_HISTORY_KEY:
			return wt_history_get_key(body, &key) && define(&dictionary->keys, &key);
		case WT_HISTORY_LATE_TEXT:
			return add_late_text(dictionary, body);
		case WT_HISTORY_RELATION:
			return wt_history_get_relation(body, &relation) &&
				   define(&dictionary->relations, &relation);
		default:
			return true;
	}
}

bool
wt_dictionary_add(WtDictionary *dictionary, WtBytes payload)
{
	while (payload.length > 0)
	{
		uint64 kind;
		WtBytes body;

		if (!wt_history_get_record(&payload, &kind, &body) ||
			!add_definition(dictionary, kind, body))
			return false;
	}
	return true;
}

static bool
has_room(uint32 gathered, bool for_large_row)
{
	return gathered < (for_large_row ? GATHERED_FOR_LARGE_ROWS : GATHERED_FREELY);
}

/* Returns WT_NO_NAME if there is no room for it. */
static uint32
gather_query(WtDictionary *dictionary, uint32 number, bool for_large_row, WtGatheredNames *gathered)
{
	WtQuery query = *(WtQuery *) definition(&dictionary->queries, number);
	uint32 known = wt_names_find_query(gathered->names, &query);

	if (known == WT_NO_NAME && !has_room(wt_names_count_queries(gathered->names), for_large_row))
	{
		gathered->overflowed = true;
		return WT_NO_NAME;
	}
	if (query.text != NULL &&
		(known == WT_NO_NAME || wt_names_query(gathered->names, known)->text == NULL))
	{
		if (gathered->text_bytes < MAX_GATHERED_TEXT_BYTES)
			gathered->text_bytes += strlen(query.text);
		else
		{
			gathered->overflowed = true;
			query.text = NULL;
		}
	}
	return dictionary->queries.numbers[number] = wt_names_add_query(gathered->names, &query);
}

/* Returns WT_NO_NAME if there is no room even for what is left of it. */
static uint32
gather_who(WtDictionary *dictionary, uint32 number, bool for_large_row, bool lost_statement,
		   WtGatheredNames *gathered)
{
	const WtWho *defined = definition(&dictionary->whos, number);
	uint32 count = wt_names_count_whos(gathered->names);
	WtWho who = *defined;
	uint32 result;

	if (lost_statement)
		who.folded |= WT_FOLDED_STATEMENT;
	if (!has_room(gathered->whos, for_large_row) &&
		wt_names_find_who(gathered->names, &who) == WT_NO_NAME)
	{
		gathered->overflowed = true;
		who = wt_who_fold(who, WT_FOLDED_CLIENT | WT_FOLDED_APPLICATION);
	}
	if (gathered->whos < MAX_GATHERED_WHOS)
		result = wt_names_add_who(gathered->names, &who);
	else
		result = wt_names_find_who(gathered->names, &who);
	gathered->whos += result == count;
	if (who.folded == defined->folded)
		dictionary->whos.numbers[number] = result;
	return result;
}

/* Returns WT_NO_NAME if the reader has no room for it. */
static uint32
gather_key(WtDictionary *dictionary, uint32 number, WtGatheredNames *gathered)
{
	uint32 *known = &dictionary->keys.numbers[number];

	if (*known == WT_NO_NAME && wt_names_count_keys(gathered->names) < MAX_GATHERED_KEYS)
		*known = wt_names_add_key(gathered->names, definition(&dictionary->keys, number));
	return *known;
}

/* The slow way to translate_row(), for a row with a name that has not been gathered. */
static pg_noinline bool
gather_row(WtDictionary *dictionary, WtHistoryRow *row, uint64 recorded_ns,
		   WtGatheredNames *gathered)
{
	bool is_large = row->total_ns >= recorded_ns / LARGE_ROW_DIVISOR;
	uint32 key = gather_key(dictionary, row->key, gathered);
	uint32 query = dictionary->queries.numbers[row->query];
	uint32 who = dictionary->whos.numbers[row->who];

	if (query == WT_NO_NAME)
		query = gather_query(dictionary, row->query, is_large, gathered);
	if (who == WT_NO_NAME || query == WT_NO_NAME)
		who = gather_who(dictionary, row->who, is_large, query == WT_NO_NAME, gathered);

	row->who = who;
	row->query = query != WT_NO_NAME ? query : WT_NO_QUERY;
	row->key = key;
	return who != WT_NO_NAME && key != WT_NO_NAME;
}

/* Replace the file's numbers by the reader's. */
static inline bool
translate_row(WtDictionary *dictionary, WtHistoryRow *row, uint64 recorded_ns,
			  WtGatheredNames *gathered)
{
	uint32 who;
	uint32 query;
	uint32 key;

	if (row->who >= dictionary->whos.count || row->query >= dictionary->queries.count ||
		row->key >= dictionary->keys.count)
		return false;
	who = dictionary->whos.numbers[row->who];
	query = dictionary->queries.numbers[row->query];
	key = dictionary->keys.numbers[row->key];
	if (unlikely(who == WT_NO_NAME || query == WT_NO_NAME || key == WT_NO_NAME))
		return gather_row(dictionary, row, recorded_ns, gathered);
	row->who = who;
	row->query = query;
	row->key = key;
	return true;
}

/* An interval has each kind of rows only once. */
static bool
get_rows(uint64 kind, WtBytes body, WtHistoryRow **rows, size_t *nrows)
{
	if (*rows != NULL || !wt_history_get_row_count(kind, &body, nrows))
		return false;
	*rows = palloc(*nrows * sizeof(WtHistoryRow));
	return wt_history_get_rows(kind, body, *rows, *nrows);
}

static bool
decode_rows(WtDictionary *dictionary, uint64 kind, WtBytes body, WtGatheredNames *gathered,
			WtHistoryInterval *interval)
{
	if (!get_rows(kind, body, &interval->rows, &interval->nrows))
		return false;
	for (size_t i = 0; i < interval->nrows; i++)
		if (!translate_row(dictionary, &interval->rows[i], interval->system.recorded_ns, gathered))
			return false;
	return true;
}

static uint32
gather_relation(WtDictionary *dictionary, uint32 number, WtGatheredNames *gathered)
{
	const WtRelation *relation = definition(&dictionary->relations, number);
	uint32 *known = &dictionary->relations.numbers[number];

	if (*known == WT_NO_NAME)
		*known = wt_names_count_relations(gathered->names) < MAX_GATHERED_RELATIONS ?
					 wt_names_add_relation(gathered->names, relation) :
					 wt_names_find_relation(gathered->names, relation);
	if (*known == WT_NO_NAME)
		*known = WT_NO_RELATION;
	return *known;
}

static bool
decode_relation_rows(WtDictionary *dictionary, WtBytes body, WtGatheredNames *gathered,
					 WtHistoryInterval *interval)
{
	if (!interval->has_histograms || !get_rows(WT_HISTORY_RELATION_ROWS, body,
											   &interval->relation_rows, &interval->nrelation_rows))
		return false;
	for (size_t i = 0; i < interval->nrelation_rows; i++)
	{
		WtHistoryRow *row = &interval->relation_rows[i];
		uint32 relation = row->query;

		row->query = WT_NO_QUERY;
		if (relation >= dictionary->relations.count || !translate_row(dictionary, row, 0, gathered))
			return false;
		row->query = gather_relation(dictionary, relation, gathered);
	}
	return true;
}

/* Have room for one more in an array whose capacity is the next power of two. */
static void *
with_room(void *array, size_t count, size_t size)
{
	if (count == 0)
		return palloc(size);
	return (count & (count - 1)) == 0 ? repalloc(array, 2 * count * size) : array;
}

static bool
decode_histogram(WtDictionary *dictionary, WtBytes body, WtGatheredNames *gathered,
				 WtHistoryInterval *interval)
{
	WtHistoryHistogram *histogram;
	WtHistoryRow names;

	if (!interval->has_histograms || interval->nhistograms == WT_HISTORY_MAX_HISTOGRAMS)
		return false;
	interval->histograms =
		with_room(interval->histograms, interval->nhistograms, sizeof(WtHistoryHistogram));
	histogram = &interval->histograms[interval->nhistograms++];
	if (!wt_history_get_histogram(body, histogram))
		return false;

	names = (WtHistoryRow){.who = histogram->who, .key = histogram->key};
	if (!translate_row(dictionary, &names, 0, gathered))
		return false;
	histogram->who = names.who;
	histogram->key = names.key;
	return true;
}

static bool
decode_mark(WtBytes body, WtHistoryInterval *interval)
{
	if (interval->nmarks == WT_HISTORY_MAX_MARKS)
		return false;
	interval->marks = with_room(interval->marks, interval->nmarks, sizeof(WtMark));
	return wt_history_get_mark(body, &interval->marks[interval->nmarks++]);
}

/* Replace the file's numbers by the reader's, which has room for them as for a large row. */
static bool
translate_incident(WtDictionary *dictionary, WtIncident *incident, WtGatheredNames *gathered)
{
	for (uint32 *who = incident->whos; who < incident->whos + incident->nwhos; who++)
	{
		if (*who >= dictionary->whos.count)
			return false;
		*who = dictionary->whos.numbers[*who] != WT_NO_NAME ?
				   dictionary->whos.numbers[*who] :
				   gather_who(dictionary, *who, true, false, gathered);
		if (*who == WT_NO_NAME)
			return false;
	}
	for (uint32 *query = incident->queries; query < incident->queries + incident->nqueries; query++)
	{
		if (*query >= dictionary->queries.count)
			return false;
		*query = dictionary->queries.numbers[*query] != WT_NO_NAME ?
					 dictionary->queries.numbers[*query] :
					 gather_query(dictionary, *query, true, gathered);
		if (*query == WT_NO_NAME)
			*query = WT_NO_QUERY;
	}
	for (uint32 *key = incident->keys; key < incident->keys + incident->nkeys; key++)
	{
		if (*key >= dictionary->keys.count)
			return false;
		*key = gather_key(dictionary, *key, gathered);
		if (*key == WT_NO_NAME)
			return false;
	}
	if (incident->relation >= dictionary->relations.count)
		return false;
	incident->relation = gather_relation(dictionary, incident->relation, gathered);
	return true;
}

static bool
decode_incident(WtDictionary *dictionary, WtBytes body, WtGatheredNames *gathered,
				WtHistoryInterval *interval)
{
	WtIncident incident;

	if (!wt_history_get_incident(body, &incident,
								 wt_incident_time_before(interval, interval->nincidents)) ||
		!translate_incident(dictionary, &incident, gathered))
		return false;
	wt_interval_add_incident(interval, incident);
	return interval->incidents_size <= WT_HISTORY_MAX_INCIDENTS_SIZE;
}

static bool
decode_record(WtDictionary *dictionary, uint64 kind, WtBytes body, int parts,
			  WtGatheredNames *gathered, WtHistoryInterval *interval)
{
	switch (kind)
	{
		case WT_HISTORY_SYSTEM:
			return wt_history_get_system(body, &interval->system);
		case WT_HISTORY_ROWS:
		case WT_HISTORY_PACKED_ROWS:
			return !(parts & WT_SCAN_ROWS) ||
				   decode_rows(dictionary, kind, body, gathered, interval);
		case WT_HISTORY_HISTOGRAMS_SINCE:
			if (!(parts & WT_SCAN_HISTOGRAMS))
				return true;
			interval->has_histograms = true;
			return wt_history_get_since(body, &interval->histograms_since);
		case WT_HISTORY_HISTOGRAM:
			return !(parts & WT_SCAN_HISTOGRAMS) ||
				   decode_histogram(dictionary, body, gathered, interval);
		case WT_HISTORY_RELATION_ROWS:
			return !(parts & WT_SCAN_RELATIONS) ||
				   decode_relation_rows(dictionary, body, gathered, interval);
		case WT_HISTORY_MARK:
			return decode_mark(body, interval);
		case WT_HISTORY_INCIDENT:
			return !(parts & WT_SCAN_INCIDENTS) ||
				   decode_incident(dictionary, body, gathered, interval);
		default:
			return true;
	}
}

bool
wt_dictionary_decode(WtDictionary *dictionary, WtBytes payload, int parts,
					 WtGatheredNames *gathered, WtHistoryInterval *interval)
{
	*interval = (WtHistoryInterval){.names = gathered->names};
	while (payload.length > 0)
	{
		uint64 kind;
		WtBytes body;

		if (!wt_history_get_record(&payload, &kind, &body) ||
			!decode_record(dictionary, kind, body, parts, gathered, interval))
			return false;
	}

	while ((parts & WT_SCAN_TEXTS) && dictionary->queries_gathered < dictionary->queries.count)
		gather_query(dictionary, dictionary->queries_gathered++, false, gathered);
	return true;
}
