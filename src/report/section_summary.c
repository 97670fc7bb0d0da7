/*
 * section_summary.c
 *	  The sentences with which a report opens.
 *
 * Each repeats figures of a later section, and names it.  A sentence is left out unless its
 * figure is large enough to matter; the thresholds are all here.
 */
#include "postgres.h"

#include <math.h>

#include "base/clock.h"
#include "base/valid_text.h"
#include "report/relations.h"
#include "report/sections.h"

/* A share of all time, or of the larger of two, that is worth a sentence. */
#define NOTABLE_SHARE 0.15
#define NOTABLE_CHANGE 0.05

/* Fewer sessions than this are an idle server, in which no share means much. */
#define IDLE_SESSIONS 0.01

/* A peak is at least one session, and so many times the median. */
#define PEAK_RATIO 2

/* Queueing is a shortage from so many processes on, if it is this part of the time on a CPU. */
#define NOTABLE_QUEUE 0.5

/* A server that keeps this share of its CPUs busy is itself why they are short. */
#define SATURATED 0.8

/* So many sessions behind one lock are a pile-up, however short. */
#define NOTABLE_BLOCKED 5

/*
 * Lengths and relations are stored by the minute, so their figures can include time outside the
 * range.  Their sections say so.  Here, a figure is left out if more than this may be from there.
 */
#define MAX_FOREIGN_SHARE 0.2

#define MAX_NAMED_EVENTS 2
#define MAX_TRIED_RELATIONS 10
#define MAX_NAMED_SETTINGS 3
#define MAX_QUOTED_CHARACTERS 70

typedef struct Summary
{
	const WtReportFigures *figures;
	const WtStretch *now;
	const WtStretch *before; /* NULL if there is nothing to compare with */
	double sessions;		 /* of the busier of the two */
	List *findings;
} Summary;

static void
add_finding(Summary *summary, const char *section, const char *text)
{
	WtFinding *finding = palloc(sizeof(WtFinding));

	*finding = (WtFinding){text, section};
	summary->findings = lappend(summary->findings, finding);
}

static const char *
quote_item(const WtItem *item)
{
	return wt_item_label(item, MAX_QUOTED_CHARACTERS);
}

/* Such as "from 1 to 2 (up 2.0-fold)". */
static const char *
say_from_to(WtSayer say, double now, double before)
{
	const char *change = now > 0 ? wt_say_change(now, before) : NULL;

	return psprintf("from %s to %s%s", say(before), say(now),
					change != NULL ? psprintf(" (%s)", change) : "");
}

static const char *
say_item_from_to(const WtItem *item, WtMeasure measure, WtSayer say)
{
	return say_from_to(say, wt_item_value(item, measure), item->sides[WT_BASELINE].values[measure]);
}

static const char *
say_sessions_change(const WtItem *item)
{
	return psprintf("%s from %s to %s", wt_item_value(item, WT_CHANGE) > 0 ? "rose" : "fell",
					wt_say_number(item->sides[WT_BASELINE].values[WT_SESSIONS]),
					wt_say_amount(wt_item_value(item, WT_SESSIONS), "session"));
}

/* What ranks it: its sessions, or their change. */
static double
weight_of(const Summary *summary, const WtItem *item)
{
	return fabs(wt_item_value(item, summary->before != NULL ? WT_CHANGE : WT_SESSIONS));
}

static bool
is_notable(const Summary *summary, const WtItem *item)
{
	return weight_of(summary, item) >=
		   summary->sessions * (summary->before != NULL ? NOTABLE_CHANGE : NOTABLE_SHARE);
}

/* Where the time went */

/* NaN if it is not known, or may be of another time. */
static double
own_mean_ns(const Summary *summary, const WtItem *event, WtSide side)
{
	const WtStretch *stretch = &summary->figures->stretches[side];
	const WtItemFigures *own = &event->sides[side];

	if (own->histogram != NULL &&
		wt_stretch_is_exceeded(stretch, &stretch->latencies->coverage.whole) &&
		(own->values[WT_WAITS] < (1 - MAX_FOREIGN_SHARE) * (double) own->histogram->calls ||
		 own->values[WT_TIME] < (1 - MAX_FOREIGN_SHARE) * (double) own->histogram->total_ns))
		return NAN;
	return own->values[WT_MEAN];
}

static const char *
say_event(const Summary *summary, const WtItem *event)
{
	double mean_ns = own_mean_ns(summary, event, WT_PERIOD);
	double before_ns = own_mean_ns(summary, event, WT_BASELINE);

	if (isnan(mean_ns))
		return quote_item(event);
	if (summary->before != NULL && !isnan(before_ns))
		return psprintf("%s (%s a wait, against %s)", quote_item(event), wt_say_duration(mean_ns),
						wt_say_duration(before_ns));
	return psprintf("%s (%s a wait)", quote_item(event), wt_say_duration(mean_ns));
}

/* A sentence on the events that make up a kind, with a space before it, or nothing. */
static const char *
say_events_of(const Summary *summary, const WtItem *kind)
{
	List *phrases = NIL;
	ListCell *cell;

	if (kind->kind == WT_KIND_RUNNING || kind->kind == WT_KIND_IDLE_IN_TRANSACTION)
		return "";
	foreach(cell, summary->figures->events.items)
	{
		const WtItem *event = lfirst(cell);

		if (event->kind == kind->kind && list_length(phrases) < MAX_NAMED_EVENTS &&
			(phrases == NIL ||
			 weight_of(summary, event) >= NOTABLE_CHANGE * weight_of(summary, kind)))
			phrases = wt_texts_append(phrases, say_event(summary, event));
	}
	return psprintf("  Above all, that is %s.", wt_say_list(phrases));
}

static void
find_kinds(Summary *summary)
{
	const List *kinds = summary->figures->kinds.items;

	for (int i = 0; i < Min(list_length(kinds), 2); i++)
	{
		const WtItem *kind = list_nth(kinds, i);
		const char *strong = i == 0 ? WT_STRONG : "";

		if (i == 0 || is_notable(summary, kind))
			add_finding(summary, WT_TITLE_LOAD,
						psprintf("%s%s of %s went to %s.%s%s", strong,
								 wt_say_percent(wt_item_value(kind, WT_SHARE)),
								 i == 0 ? "the sessions' time" : "it",
								 wt_kinds[kind->kind].activity, strong,
								 say_events_of(summary, kind)));
	}
}

/*
 * With a fixed number of clients, Running gains whatever a wait loses.  So the wait is named
 * first, as the cause, unless Running changed by far more.
 */
static void
find_changed_kinds(Summary *summary)
{
	List *kinds = list_copy(summary->figures->kinds.items);
	int named = 0;
	ListCell *cell;

	if (list_length(kinds) >= 2 && ((WtItem *) linitial(kinds))->kind == WT_KIND_RUNNING &&
		weight_of(summary, linitial(kinds)) < 2 * weight_of(summary, lsecond(kinds)))
		kinds = list_insert_nth(list_delete_first(list_copy(kinds)), 1, linitial(kinds));

	foreach(cell, list_truncate(kinds, 2))
	{
		const WtItem *kind = lfirst(cell);
		const char *strong = named == 0 ? WT_STRONG : "";

		if (!is_notable(summary, kind))
			continue;
		add_finding(summary, WT_TITLE_LOAD,
					psprintf("%sTime spent %s%s %s.%s%s", strong, wt_kinds[kind->kind].activity,
							 strchr(wt_kinds[kind->kind].activity, ',') != NULL ? "," : "",
							 say_sessions_change(kind), strong, say_events_of(summary, kind)));
		named++;
	}
	if (named == 0)
		add_finding(summary, WT_TITLE_LOAD,
					psprintf(WT_STRONG "Little changed in where the time went." WT_STRONG
									   "  No kind of it moved by %.0f%% of the whole.",
							 NOTABLE_CHANGE * 100));
}

static void
find_peak(Summary *summary)
{
	const WtPeak *peak = &summary->figures->peak;

	if (peak->period != NULL && peak->sessions >= Max(1, PEAK_RATIO * peak->usual_sessions))
		add_finding(summary, WT_TITLE_SESSIONS,
					psprintf("Sessions peaked at %s around %s, against a median of %s.  The "
							 "largest part then was %s.",
							 wt_say_number(peak->sessions),
							 wt_say_when(summary->figures, peak->period->start_time),
							 wt_say_number(peak->usual_sessions),
							 wt_say_name(wt_key_label(peak->top_key))));
}

/* In a long period, a pile-up that stopped everybody can be a small share of the time. */
static void
find_episode(Summary *summary)
{
	const List *episodes = summary->now->incidents.episodes;
	const WtShownEpisode *worst = episodes != NIL ? linitial(episodes) : NULL;

	if (worst != NULL && (worst->episode->sessions_blocked >= NOTABLE_BLOCKED ||
						  (double) worst->episode->blocked_us * WT_NS_PER_US >=
							  NOTABLE_CHANGE * summary->now->totals[WT_TOTAL_SESSION_TIME]))
		add_finding(summary, WT_TITLE_LOCKS,
					wt_say_episode(summary->figures, worst, MAX_QUOTED_CHARACTERS));
}

static bool
is_short_of_cpus(const WtStretch *stretch)
{
	double queued = wt_stretch_rate(stretch, WT_TOTAL_QUEUED);

	return queued >= NOTABLE_QUEUE &&
		   queued >= NOTABLE_QUEUE * wt_stretch_rate(stretch, WT_TOTAL_CPU) &&
		   queued >= NOTABLE_SHARE * wt_stretch_rate(stretch, WT_TOTAL_SESSION_TIME);
}

static void
find_cpu_shortage(Summary *summary, const WtStretch *stretch, const char *who)
{
	double cpus = wt_stretch_rate(stretch, WT_TOTAL_CAPACITY);
	double busy = wt_stretch_rate(stretch, WT_TOTAL_CPU);
	double throttled = wt_stretch_rate(stretch, WT_TOTAL_THROTTLED);
	const char *cause = "";

	if (!is_short_of_cpus(stretch))
		return;
	if (throttled >= NOTABLE_SHARE * busy)
		cause = psprintf("  A quota withheld %s.", wt_say_amount(throttled, "CPU"));
	else if (busy < SATURATED * cpus)
		cause = "  So the work came in bursts, or other programs had the rest.";
	add_finding(summary, WT_TITLE_CPU,
				psprintf(WT_STRONG "%s was short of CPU." WT_STRONG
								   "  On average %s processes were ready and queueing, while it "
								   "kept %s%s busy.%s",
						 who, wt_say_number(wt_stretch_rate(stretch, WT_TOTAL_QUEUED)),
						 isnan(cpus) ? "" : psprintf("%s of its ", wt_say_number(busy)),
						 wt_say_amount(isnan(cpus) ? busy : cpus, "CPU"), cause));
}

static const char *
say_largest_share(const WtItem *item)
{
	const WtLoadShare *share = &item->sides[WT_PERIOD].shares[0];

	return psprintf("%s of that in %s",
					wt_say_percent(share->total_ns / wt_item_value(item, WT_TIME)),
					wt_say_name(wt_key_label(share->key)));
}

static void
find_statement(Summary *summary)
{
	const WtReportFigures *figures = summary->figures;
	const WtItem *item =
		figures->statements.items != NIL ? linitial(figures->statements.items) : NULL;

	if (item == NULL || !is_notable(summary, item))
		return;
	if (summary->before == NULL)
		add_finding(summary, WT_TITLE_STATEMENTS,
					psprintf("The largest statement, with %s of the time, is %s.  It spent %s.",
							 wt_say_percent(wt_item_value(item, WT_SHARE)), quote_item(item),
							 say_largest_share(item)));
	else
		add_finding(
			summary, WT_TITLE_STATEMENTS,
			psprintf("The statement that changed most is %s.  It %s%s.", quote_item(item),
					 say_sessions_change(item),
					 isnan(wt_item_value(item, WT_TIME_AN_EXECUTION) +
						   item->sides[WT_BASELINE].values[WT_TIME_AN_EXECUTION]) ?
						 "" :
						 psprintf(", and an execution went %s",
								  say_item_from_to(item, WT_TIME_AN_EXECUTION, wt_say_duration))));
}

/* The time of one event in all the items. */
static double
time_in(const WtRanking *ranking, WtSide side, const WtNamedKey *key)
{
	double total_ns = 0;
	ListCell *cell;

	foreach(cell, ranking->items)
	{
		const WtItemFigures *figures = &((WtItem *) lfirst(cell))->sides[side];

		for (uint32 i = 0; i < figures->nshares; i++)
			if (wt_keys_match(figures->shares[i].key, key))
				total_ns += figures->shares[i].total_ns;
	}
	return total_ns;
}

/* Bounds on the part of a relation's time that lies within the range. */
typedef struct OwnTime
{
	double least_ns;
	double most_ns;
} OwnTime;

/* The range's total of each event is exact.  What all relations have beyond it is foreign. */
static OwnTime
own_time(const WtReportFigures *figures, const WtItem *relation, WtSide side)
{
	OwnTime own = {0};

	for (uint32 i = 0; i < relation->sides[side].nshares; i++)
	{
		const WtLoadShare *share = &relation->sides[side].shares[i];
		double exact_ns = time_in(&figures->databases, side, share->key);
		double foreign_ns = Max(0, time_in(&figures->relations, side, share->key) - exact_ns);

		own.least_ns += Max(0, share->total_ns - foreign_ns);
		own.most_ns += Min(share->total_ns, exact_ns);
	}
	return own;
}

/* Relations that lead the ranking only by foreign time are passed over. */
static void
find_relation(Summary *summary)
{
	const WtReportFigures *figures = summary->figures;
	double needed_ns = NOTABLE_SHARE * summary->now->totals[WT_TOTAL_SESSION_TIME];

	for (int i = 0; i < Min(list_length(figures->relations.items), MAX_TRIED_RELATIONS); i++)
	{
		const WtItem *item = list_nth(figures->relations.items, i);
		OwnTime own = own_time(figures, item, WT_PERIOD);

		if (wt_item_is_relation(item) && own.least_ns >= needed_ns &&
			own.least_ns >= (1 - MAX_FOREIGN_SHARE) * wt_item_value(item, WT_TIME))
		{
			add_finding(summary, WT_TITLE_RELATIONS,
						psprintf("The relation that was waited for most is %s, %s.",
								 quote_item(item), say_largest_share(item)));
			return;
		}
		needed_ns = Max(needed_ns, own.most_ns);
	}
}

static void
find_changed_relation(Summary *summary)
{
	const WtReportFigures *figures = summary->figures;
	const WtRanking *relations = &figures->relations;
	const WtItem *item = relations->items != NIL ? linitial(relations->items) : NULL;
	double foreign_sessions = 0;
	bool is_wider = false;

	if (item == NULL || !wt_item_is_relation(item) || !is_notable(summary, item))
		return;
	for (WtSide side = 0; side < WT_SIDES; side++)
	{
		foreign_sessions +=
			(item->sides[side].values[WT_TIME] - own_time(figures, item, side).least_ns) /
			(double) relations->wholes[side]->system.recorded_ns;
		is_wider |= wt_stretch_is_exceeded(&figures->stretches[side], relations->wholes[side]);
	}
	if (foreign_sessions <= MAX_FOREIGN_SHARE * weight_of(summary, item))
		add_finding(summary, WT_TITLE_RELATIONS,
					psprintf("Waiting for the relation %s %s.%s", quote_item(item),
							 say_sessions_change(item),
							 is_wider ? "  Those are averages over a longer time." : ""));
}

static void
find_application(Summary *summary)
{
	const List *items = summary->figures->applications.items;
	const WtItem *item = list_length(items) > 1 ? linitial(items) : NULL;

	/* One that has it all tells nobody apart. */
	if (item == NULL || !is_notable(summary, item) ||
		weight_of(summary, lsecond(items)) < IDLE_SESSIONS * summary->sessions)
		return;
	add_finding(
		summary, WT_TITLE_WHO,
		summary->before == NULL ?
			psprintf("The application %s had %s of the time.", quote_item(item),
					 wt_say_percent(wt_item_value(item, WT_SHARE))) :
			psprintf("The application %s %s.", quote_item(item), say_sessions_change(item)));
}

/* What changed */

static void
find_throughput(Summary *summary)
{
	const WtStretch *now = summary->now;
	const WtStretch *before = summary->before;

	if (now->totals[WT_TOTAL_TRANSACTIONS] == 0 || before->totals[WT_TOTAL_TRANSACTIONS] == 0)
		return;
	add_finding(summary, WT_TITLE_LOAD,
				psprintf("Transactions a second went %s, and the time of each %s.",
						 say_from_to(wt_say_number, wt_stretch_rate(now, WT_TOTAL_TRANSACTIONS),
									 wt_stretch_rate(before, WT_TOTAL_TRANSACTIONS)),
						 say_from_to(wt_say_duration,
									 wt_stretch_per_transaction(now, WT_TOTAL_SESSION_TIME),
									 wt_stretch_per_transaction(before, WT_TOTAL_SESSION_TIME))));
}

static void
find_settings(Summary *summary)
{
	List *phrases = NIL;
	int count = 0;
	ListCell *cell;

	foreach(cell, summary->figures->marks)
	{
		const WtMark *mark = lfirst(cell);

		if (wt_mark_is_setting(mark) && ++count <= MAX_NAMED_SETTINGS)
			phrases = wt_texts_append(phrases, psprintf("%s at %s", wt_say_mark(mark),
														wt_say_when(summary->figures, mark->time)));
	}
	if (count > MAX_NAMED_SETTINGS)
		phrases =
			wt_texts_append(phrases, psprintf("%s more", wt_say_count(count - MAX_NAMED_SETTINGS)));
	if (count > 0)
		add_finding(summary, WT_TITLE_SETTINGS,
					psprintf(WT_STRONG "%s changed:" WT_STRONG " %s.",
							 count == 1 ? "A setting" : "Settings", wt_say_list(phrases)));
}

/* What is lacking */

static void
find_gaps(Summary *summary, const WtStretch *stretch, const char *name)
{
	double missing_ns = wt_missing_ns(stretch);

	if (wt_starts_before_history(stretch))
		add_finding(summary, WT_TITLE_COMPLETENESS,
					psprintf("History begins at %s, later than the %s was meant to.",
							 wt_say_moment(stretch->range.extent.first_time, true), name));
	if (missing_ns >= IDLE_SESSIONS * (double) stretch->coverage.whole.system.recorded_ns)
		add_finding(summary, WT_TITLE_COMPLETENESS,
					psprintf("History lacks %s of the %s.  Averages are of the rest.",
							 wt_say_duration(missing_ns), name));
	if (wt_count_losses(stretch) > 0)
		add_finding(summary, WT_TITLE_COMPLETENESS,
					psprintf("The recorder fell behind in the %s, and lost some figures.", name));
}

static void
find_lacks(Summary *summary)
{
	const WtReportFigures *figures = summary->figures;

	find_gaps(summary, summary->now, "period");
	if (summary->before != NULL)
		find_gaps(summary, summary->before, "baseline");
	if (figures->has_baseline && summary->before == NULL)
		add_finding(summary, NULL, wt_say_no_history(figures, WT_BASELINE));
	else if (figures->problem != NULL)
		add_finding(summary, NULL,
					psprintf("History is not up to date: %s.",
							 wt_say_name(wt_valid_name(figures->problem))));
}

static void
add_key_figure(WtTable *table, const Summary *summary, const char *label, WtSayer say,
			   double (*measure)(const WtStretch *, WtTotal), WtTotal total)
{
	if (!isnan(measure(summary->now, total)))
		wt_table_add_cell(wt_table_add_row(table, label), say(measure(summary->now, total)),
						  summary->before != NULL ? say(measure(summary->before, total)) : NULL);
}

static void
add_key_figures(WtSection *section, const Summary *summary)
{
	double cpus = wt_stretch_rate(summary->now, WT_TOTAL_CAPACITY);
	WtTable *table = palloc0(sizeof(WtTable));

	add_key_figure(table, summary, "sessions on average", wt_say_number, wt_stretch_rate,
				   WT_TOTAL_SESSION_TIME);
	add_key_figure(table, summary, "transactions a second", wt_say_number, wt_stretch_rate,
				   WT_TOTAL_TRANSACTIONS);
	add_key_figure(table, summary, "a transaction", wt_say_duration, wt_stretch_per_transaction,
				   WT_TOTAL_SESSION_TIME);
	add_key_figure(table, summary,
				   isnan(cpus) ? "CPUs busy" : psprintf("of %s busy", wt_say_amount(cpus, "CPU")),
				   wt_say_number, wt_stretch_rate, WT_TOTAL_CPU);
	add_key_figure(table, summary, "queueing for a CPU", wt_say_number, wt_stretch_rate,
				   WT_TOTAL_QUEUED);
	wt_section_add(section, (WtBlock){WT_BLOCK_KEY_FIGURES, .table = table});
}

static void
find_causes(Summary *summary)
{
	if (summary->before == NULL)
	{
		find_kinds(summary);
		find_episode(summary);
		find_cpu_shortage(summary, summary->now, "The server");
	}
	else
	{
		find_changed_kinds(summary);
		find_throughput(summary);
		find_episode(summary);
		if (is_short_of_cpus(summary->now))
			find_cpu_shortage(summary, summary->now,
							  is_short_of_cpus(summary->before) ?
								  "As in the baseline, the server" :
								  "Unlike the baseline, the server");
		else
			find_cpu_shortage(summary, summary->before, "In the baseline only, the server");
	}
	find_statement(summary);
	if (summary->before == NULL)
		find_relation(summary);
	else
		find_changed_relation(summary);
	find_application(summary);
}

void
wt_fill_summary(WtSection *section, const WtReportFigures *figures)
{
	Summary summary = {figures, &figures->stretches[WT_PERIOD]};

	if (wt_report_compares(figures))
		summary.before = &figures->stretches[WT_BASELINE];
	for (int side = 0; side < figures->nsides; side++)
		summary.sessions = Max(summary.sessions,
							   wt_stretch_rate(&figures->stretches[side], WT_TOTAL_SESSION_TIME));

	if (summary.before != NULL)
		find_settings(&summary);
	if (summary.sessions < IDLE_SESSIONS)
		add_finding(
			&summary, WT_TITLE_LOAD,
			psprintf(WT_STRONG "The server was %sidle." WT_STRONG "%s",
					 summary.sessions > 0 ? "all but " : "",
					 summary.sessions > 0 ?
						 psprintf("  Sessions were busy for %s in all.",
								  wt_say_duration(summary.now->totals[WT_TOTAL_SESSION_TIME])) :
						 ""));
	else
		find_causes(&summary);
	if (summary.sessions < IDLE_SESSIONS)
		find_episode(&summary);
	find_peak(&summary);
	if (summary.before == NULL)
		find_settings(&summary);
	find_lacks(&summary);

	wt_section_add(section, (WtBlock){WT_BLOCK_FINDINGS, .list = summary.findings});
	add_key_figures(section, &summary);
	if (summary.before != NULL)
		wt_section_add_text(section, WT_BLOCK_NOTE,
							"Figures in parentheses are the baseline's.  Tables are ranked by the "
							"change in average sessions, which does not depend on how long either "
							"time is.");
}
