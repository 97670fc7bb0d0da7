/*
 * section_rankings.c
 *	  The tables that rank things by their time, or by its change.
 */
#include "postgres.h"

#include <math.h>

#include "report/sections.h"

#define MAX_EVENTS 12
#define MAX_STATEMENTS 10
#define MAX_OTHER_ROWS 8
#define MAX_DISTRIBUTIONS 6

/* After the first few, a row needs this share of the time on either side. */
#define MIN_ROWS 3
#define MIN_ROW_SHARE 0.001

#define MAX_LABEL_CHARACTERS 400

/* Below a row's label, up to so many events are named that have at least this share of it. */
#define MAX_NAMED_SHARES 3
#define MIN_NAMED_SHARE 0.03

/* Less than this share of all time gets no picture, unless nothing else does. */
#define MIN_PICTURED_SHARE 0.01

#define MIN_BUCKETS 8

#define END_OF_MEASURES WT_MEASURES

/* Sums depend on the length of a period, so a comparison has rates in their place. */
typedef enum Use
{
	ALWAYS,
	ALONE,
	COMPARED,
} Use;

static const struct
{
	const char *heading;
	WtSayer say;
	Use use;
} columns[WT_MEASURES] = {
	[WT_SESSIONS] = {"Sessions", wt_say_number, ALWAYS},
	[WT_CHANGE] = {"Change", wt_say_signed, COMPARED},
	[WT_SHARE] = {"Share", wt_say_percent, ALONE},
	[WT_TIME] = {"Time", wt_say_duration, ALONE},
	[WT_TIME_A_TRANSACTION] = {"Time/xact", wt_say_duration, ALWAYS},
	[WT_WAITS] = {"Waits", wt_say_count, ALONE},
	[WT_WAITS_A_SECOND] = {"Waits/s", wt_say_number, COMPARED},
	[WT_EXECUTIONS] = {"Executions", wt_say_count, ALONE},
	[WT_EXECUTIONS_A_SECOND] = {"Executions/s", wt_say_number, COMPARED},
	[WT_TIME_AN_EXECUTION] = {"Each", wt_say_duration, ALWAYS},
	[WT_MEAN] = {"Mean", wt_say_duration, ALWAYS},
	[WT_P50] = {"p50", wt_say_duration, ALWAYS},
	[WT_P95] = {"p95", wt_say_duration, ALWAYS},
	[WT_P99] = {"p99", wt_say_duration, ALWAYS},
};

typedef struct Layout
{
	const char *heading;
	int max_rows;
	bool has_bars;
	int measures[WT_MEASURES + 1];
} Layout;

#define SIZE_MEASURES WT_SESSIONS, WT_CHANGE, WT_SHARE, WT_TIME
#define EXECUTION_MEASURES WT_EXECUTIONS, WT_EXECUTIONS_A_SECOND, WT_TIME_AN_EXECUTION

static bool
is_shown(const WtReportFigures *figures, int measure)
{
	return columns[measure].use != (wt_report_compares(figures) ? ALONE : COMPARED);
}

List *
wt_slice_shares(const WtReportFigures *figures, const WtLoadShare *shares, uint32 nshares,
				double total_ns, double width)
{
	double rest = 1;
	List *slices = NIL;

	for (uint32 i = 0; i < Min(nshares, MAX_NAMED_SHARES); i++)
	{
		const WtNamedKey *key = shares[i].key;
		double share = shares[i].total_ns / total_ns;

		if (i > 0 && share < MIN_NAMED_SHARE)
			break;
		slices = wt_slices_append(
			slices,
			psprintf("%s" WT_TIE "%s", wt_say_name(wt_key_label(key)), wt_say_percent(share)),
			wt_palette_color(figures->palette, key), width * share);
		rest -= share;
	}
	return wt_slices_append(slices, NULL, WT_NEUTRAL_COLOR, width * Max(rest, 0));
}

static List *
slice_bar(const WtReportFigures *figures, const WtItem *item, WtSide side, double full_sessions)
{
	const WtItemFigures *own = &item->sides[side];
	double width = own->values[WT_SESSIONS] / full_sessions;

	if (own->amount.total_ns == 0)
		return NIL;
	if (item->color != WT_NO_COLOR)
		return wt_slices_append(NIL, NULL, item->color, width);
	return wt_slice_shares(figures, own->shares, own->nshares, own->values[WT_TIME], width);
}

static void
add_row(WtTable *table, const WtReportFigures *figures, const Layout *layout, const WtItem *item,
		double full_sessions)
{
	WtTableRow *row = wt_table_add_row(table, wt_item_label(item, MAX_LABEL_CHARACTERS));

	row->color = item->color;
	for (const int *measure = layout->measures; *measure != END_OF_MEASURES; measure++)
		if (is_shown(figures, *measure))
			wt_table_add_cell(row, columns[*measure].say(wt_item_value(item, *measure)),
							  columns[*measure].say(item->sides[WT_BASELINE].values[*measure]));
	for (int side = 0; side < figures->nsides && layout->has_bars; side++)
		row->slices[side] = slice_bar(figures, item, side, full_sessions);
	if (item->group != NULL && item->group->query->queryid != 0)
		wt_table_add_detail(row, psprintf("queryid %lld", (long long) item->group->query->queryid));
}

static bool
has_share(const WtItem *item, double share)
{
	return wt_item_value(item, WT_SHARE) >= share ||
		   item->sides[WT_BASELINE].values[WT_SHARE] >= share;
}

/* The last row has all that get none of their own. */
static List *
choose_rows(const WtRanking *ranking, const List *items, int max_rows)
{
	List *shown = NIL;
	List *others = NIL;
	WtItem *rest;
	ListCell *cell;

	foreach(cell, items)
	{
		if (list_length(shown) < (has_share(lfirst(cell), MIN_ROW_SHARE) ? max_rows : MIN_ROWS))
			shown = lappend(shown, lfirst(cell));
		else
			others = lappend(others, lfirst(cell));
	}
	if (list_length(others) <= 1)
		return list_concat(shown, others);
	rest = wt_ranking_sum(ranking, others);
	rest->label = wt_say_counted(list_length(others), "other");
	return lappend(shown, rest);
}

/* The items are of this ranking. */
static void
add_table(WtSection *section, const WtReportFigures *figures, const Layout *layout,
		  const WtRanking *ranking, const List *items)
{
	List *shown = choose_rows(ranking, items, layout->max_rows);
	double full_sessions = 0;
	WtTable *table;
	ListCell *cell;

	if (items == NIL)
	{
		wt_section_add_text(section, WT_BLOCK_PARAGRAPH,
							psprintf("%s: none took any time.", layout->heading));
		return;
	}
	table = wt_section_add_table(section, layout->heading, NULL);
	for (const int *measure = layout->measures; *measure != END_OF_MEASURES; measure++)
		if (is_shown(figures, *measure))
			table->headings = wt_texts_append(table->headings, columns[*measure].heading);
	foreach(cell, shown)
		for (int side = 0; side < figures->nsides; side++)
			full_sessions =
				Max(full_sessions, ((WtItem *) lfirst(cell))->sides[side].values[WT_SESSIONS]);
	foreach(cell, shown)
		add_row(table, figures, layout, lfirst(cell), full_sessions);
}

void
wt_add_kinds_table(WtSection *section, const WtReportFigures *figures)
{
	static const Layout layout = {
		"Kind of time", WT_KINDS, true, {SIZE_MEASURES, WT_TIME_A_TRANSACTION, END_OF_MEASURES}};

	add_table(section, figures, &layout, &figures->kinds, figures->kinds.items);
}

/* Events */

static bool
is_wait(const WtItem *event)
{
	return event->kind != WT_KIND_RUNNING && event->kind != WT_KIND_IDLE_IN_TRANSACTION;
}

List *
wt_pictured_events(const WtReportFigures *figures, int limit)
{
	List *events = NIL;
	ListCell *cell;

	foreach(cell, figures->events.items)
	{
		WtItem *event = lfirst(cell);
		const WtItemFigures *now = &event->sides[WT_PERIOD];
		const WtItemFigures *before = &event->sides[WT_BASELINE];

		if (is_wait(event) && list_length(events) < limit &&
			(now->histogram != NULL || before->histogram != NULL) &&
			(events == NIL || has_share(event, MIN_PICTURED_SHARE)))
			events = lappend(events, event);
	}
	return events;
}

void
wt_event_buckets(const WtItem *event, int *first, int *last)
{
	*first = WT_COARSE_BUCKETS - 1;
	*last = 0;
	for (WtSide side = 0; side < WT_SIDES; side++)
	{
		uint64 counts[WT_COARSE_BUCKETS] = {0};

		if (event->sides[side].histogram != NULL)
			wt_histogram_coarsen(event->sides[side].histogram, counts);
		for (int i = 0; i < WT_COARSE_BUCKETS; i++)
			if (counts[i] > 0)
			{
				*first = Min(*first, i);
				*last = Max(*last, i);
			}
	}
	while (*last - *first + 1 < MIN_BUCKETS)
	{
		*first = Max(*first - 1, 0);
		*last = Min(*last + 1, WT_COARSE_BUCKETS - 1);
	}
}

static WtDistribution *
make_distribution(const WtReportFigures *figures, const WtItem *event)
{
	WtDistribution *distribution = palloc0(sizeof(WtDistribution));

	distribution->title = wt_item_label(event, MAX_LABEL_CHARACTERS);
	distribution->color = event->color;
	distribution->nsides = figures->nsides;
	wt_event_buckets(event, &distribution->first_bucket, &distribution->last_bucket);
	for (int side = 0; side < figures->nsides; side++)
	{
		const WtHistogram *histogram = event->sides[side].histogram;
		uint64 counts[WT_COARSE_BUCKETS];

		distribution->captions[side] =
			wt_say_counted(histogram != NULL ? (double) histogram->calls : 0, "wait");
		if (histogram == NULL || histogram->calls == 0)
			continue;
		wt_histogram_coarsen(histogram, counts);
		for (int i = 0; i < WT_COARSE_BUCKETS; i++)
			distribution->shares[side][i] = (double) counts[i] / (double) histogram->calls;
	}
	return distribution;
}

/* For what history keeps by the minute. */
static void
note_wider_edges(WtSection *section, const WtReportFigures *figures, WtSide side,
				 const WtPeriod *wide, const char *kept, const char *shown)
{
	if (wt_stretch_is_exceeded(&figures->stretches[side], wide))
		wt_section_add_text(
			section, WT_BLOCK_NOTE,
			psprintf("%s are recorded each minute and at each mark, so the %s%s are of %s.", kept,
					 side == WT_BASELINE ? "baseline's " : "", shown,
					 wt_say_span(wide->start_time, wide->end_time)));
}

void
wt_fill_events(WtSection *section, const WtReportFigures *figures)
{
	static const Layout layout = {"Wait event",
								  MAX_EVENTS,
								  false,
								  {SIZE_MEASURES, WT_WAITS, WT_WAITS_A_SECOND, WT_MEAN, WT_P50,
								   WT_P95, WT_P99, END_OF_MEASURES}};
	List *waits = NIL;
	List *distributions = NIL;
	ListCell *cell;

	foreach(cell, figures->events.items)
		if (is_wait(lfirst(cell)))
			waits = lappend(waits, lfirst(cell));
	add_table(section, figures, &layout, &figures->events, waits);

	foreach(cell, wt_pictured_events(figures, MAX_DISTRIBUTIONS))
		distributions = lappend(distributions, make_distribution(figures, lfirst(cell)));
	if (distributions == NIL)
		return;
	wt_section_add(section, (WtBlock){WT_BLOCK_DISTRIBUTIONS, .list = distributions});
	for (int side = 0; side < figures->nsides; side++)
		note_wider_edges(section, figures, side,
						 &figures->stretches[side].latencies->coverage.whole, "Lengths",
						 "means, percentiles and histograms");
}

/* Who it was */

void
wt_fill_statements(WtSection *section, const WtReportFigures *figures)
{
	static const Layout layout = {
		"Statement", MAX_STATEMENTS, true, {SIZE_MEASURES, EXECUTION_MEASURES, END_OF_MEASURES}};

	add_table(section, figures, &layout, &figures->statements, figures->statements.items);
	if (figures->statements.items != NIL)
		wt_section_add_text(section, WT_BLOCK_NOTE,
							"Time idle in a transaction is charged to the statement before it, but "
							"is not in \"Each\", the mean time of an execution.");
}

void
wt_fill_who(WtSection *section, const WtReportFigures *figures)
{
	const struct
	{
		const char *heading;
		const WtRanking *ranking;
	} tables[] = {{"Application", &figures->applications},
				  {"User", &figures->users},
				  {"Database", &figures->databases}};

	for (size_t i = 0; i < lengthof(tables); i++)
		add_table(section, figures,
				  &(Layout){tables[i].heading,
							MAX_OTHER_ROWS,
							true,
							{SIZE_MEASURES, EXECUTION_MEASURES, END_OF_MEASURES}},
				  tables[i].ranking, tables[i].ranking->items);
}

void
wt_fill_background(WtSection *section, const WtReportFigures *figures)
{
	static const Layout layout = {"Type of process",
								  MAX_OTHER_ROWS,
								  true,
								  {WT_SESSIONS, WT_CHANGE, WT_TIME, END_OF_MEASURES}};

	add_table(section, figures, &layout, &figures->background, figures->background.items);
	wt_section_add_text(
		section, WT_BLOCK_NOTE,
		"Time spent waiting for work is left out.  These processes are in the other "
		"sections only while they run a statement, and in CPU.");
}

void
wt_fill_relations(WtSection *section, const WtReportFigures *figures)
{
	static const Layout layout = {"Relation",
								  MAX_OTHER_ROWS,
								  true,
								  {SIZE_MEASURES, WT_WAITS, WT_WAITS_A_SECOND, END_OF_MEASURES}};

	add_table(section, figures, &layout, &figures->relations, figures->relations.items);
	if (figures->relations.items == NIL)
		return;
	wt_section_add_text(section, WT_BLOCK_NOTE,
						"These are the sessions' waits for data files and for heavyweight locks.");
	for (int side = 0; side < figures->nsides; side++)
		note_wider_edges(section, figures, side, figures->relations.wholes[side], "Relations",
						 "figures here");
}
