/*
 * figures.c
 *	  All that a report knows, read from history once.
 *
 * Sums come from the coarsest files that will do, all in one scan.  Only the two loads that
 * are drawn over time need finer ones.
 */
#include "postgres.h"

#include <math.h>

#include "utils/timestamp.h"

#include "base/clock.h"
#include "base/rows.h"
#include "report/figures.h"
#include "report/relations.h"

/* Of a chart. */
#define MAX_STEPS 150

#define MAX_TREES 3

/* With fewer, no step stands out from the others. */
#define MIN_STEPS_FOR_PEAK 5

/* Up to this step, the marks within a minute divide a heat map. */
#define MAX_FINE_STEP_US (5 * USECS_PER_SEC)

/* The loads that have no steps. */
typedef enum Sum
{
	SUM_STATEMENTS,
	SUM_APPLICATIONS,
	SUM_USERS,
	SUM_DATABASES,
	SUM_PROCESSES,
} Sum;

#define SUMS (SUM_PROCESSES + 1)

double
wt_measured(uint64 ns)
{
	return ns == WT_NOT_MEASURED ? NAN : (double) ns;
}

double
wt_stretch_rate(const WtStretch *stretch, WtTotal total)
{
	double per_ns = stretch->totals[total] / (double) stretch->coverage.whole.system.recorded_ns;

	return wt_total_is_time(total) ? per_ns : per_ns * WT_NS_PER_SECOND;
}

double
wt_stretch_per_transaction(const WtStretch *stretch, WtTotal total)
{
	return wt_ratio(stretch->totals[total], stretch->totals[WT_TOTAL_TRANSACTIONS]);
}

bool
wt_stretch_is_exceeded(const WtStretch *stretch, const WtPeriod *reading)
{
	return reading->start_time < stretch->coverage.whole.start_time - WT_LATENESS_US ||
		   reading->end_time > stretch->coverage.whole.end_time + WT_LATENESS_US;
}

/* Returns whether it has any history. */
static bool
open_stretch(WtReportFigures *figures, WtSide side, const WtReportRange *asked)
{
	WtStretch *stretch = &figures->stretches[side];
	WtRange *range = &stretch->range;

	stretch->round = asked->round;
	*range = asked->range;
	wt_range_open(range, true);
	if (side == WT_PERIOD)
	{
		wt_range_require_any(range);
		figures->problem = range->problem;
	}

	/* The user has had the warning, which each reading would repeat. */
	range->problem = NULL;
	if (wt_range_end(range) <= range->since)
		return false;
	range->until = wt_range_end(range);
	stretch->coverage = wt_coverage_read(range, 0);
	return stretch->coverage.whole.system.recorded_ns > 0;
}

static void
add_up_totals(WtStretch *stretch)
{
	const WtLoad *load = stretch->timeline;
	const WtSystemFigures *system = &load->coverage.whole.system;
	double *totals = stretch->totals;

	totals[WT_TOTAL_SESSION_TIME] = (double) load->total_ns;
	for (const WtLoadGroup *group = load->groups; group < load->groups + load->ngroups; group++)
	{
		WtTotal part = group->key->is_running ? WT_TOTAL_RUNNING : WT_TOTAL_WAITING;

		if (group->key->state == WT_STATE_IDLE_IN_TRANSACTION)
			part = WT_TOTAL_IDLE_IN_TRANSACTION;
		else
			totals[WT_TOTAL_WAITS] += (double) group->amount.calls;
		totals[part] += (double) group->amount.total_ns;
		totals[WT_TOTAL_EXECUTIONS] += (double) group->amount.executions;
	}
	totals[WT_TOTAL_CAPACITY] = wt_measured(system->capacity_ns);
	totals[WT_TOTAL_CPU] = wt_measured(system->cpu_ns);
	totals[WT_TOTAL_QUEUED] = wt_measured(system->runqueue_ns);
	totals[WT_TOTAL_THROTTLED] = wt_measured(system->throttled_ns);
	totals[WT_TOTAL_TRANSACTIONS] = (double) (system->commits + system->rollbacks);
	totals[WT_TOTAL_ROLLBACKS] = (double) system->rollbacks;
	totals[WT_TOTAL_CONNECTIONS] = (double) system->connections;
}

static void
read_steps(WtStretch *stretch)
{
	WtLoadRequest request = {.range = &stretch->range, .grouping = {1, {WT_BY_EVENT}}};

	request.step_us = stretch->step_us = wt_range_round_step_us(&stretch->range, MAX_STEPS);
	stretch->timeline = wt_load_read(&request);
	stretch->coverage = stretch->timeline->coverage;
	stretch->gaps = wt_coverage_all_gaps(&stretch->coverage, &stretch->range);
	add_up_totals(stretch);

	request.with_histograms = true;
	request.filter.only_foreground = true;
	if (request.step_us > MAX_FINE_STEP_US)
		request.step_us = Max(request.step_us, USECS_PER_MINUTE);
	stretch->latencies = wt_load_read(&request);
}

static void
read_sums(const WtStretch *stretch, WtLoad **loads)
{
	WtLoadRequest requests[SUMS] = {
		[SUM_STATEMENTS] = {.grouping = {1, {WT_BY_QUERY}}},
		[SUM_APPLICATIONS] = {.grouping = {1, {WT_BY_APPLICATION}}},
		[SUM_USERS] = {.grouping = {1, {WT_BY_USER}}},
		[SUM_DATABASES] = {.grouping = {1, {WT_BY_DATABASE}}},
		[SUM_PROCESSES] = {.grouping = {1, {WT_BY_BACKEND_TYPE}}, .filter.backend_type = "all"},
	};

	for (int i = 0; i < SUMS; i++)
		requests[i].range = &stretch->range;
	wt_load_read_several(requests, SUMS, loads);
}

static WtRanking
rank_sum(WtLoad *loads[WT_SIDES][SUMS], Sum sum)
{
	WtRanking ranking = wt_ranking_pair(loads[WT_PERIOD][sum], loads[WT_BASELINE][sum]);

	wt_ranking_finish(&ranking);
	return ranking;
}

static void
keep_only_work(WtItemFigures *figures)
{
	WtLoadShare *kept = palloc(figures->nshares * sizeof(WtLoadShare));
	uint32 count = 0;

	figures->amount = (WtAmount){0};
	for (uint32 i = 0; i < figures->nshares; i++)
		if (wt_kind_of(figures->shares[i].key) != WT_KIND_NO_WORK)
		{
			kept[count++] = figures->shares[i];
			figures->amount.total_ns += (WtTotalNs) figures->shares[i].total_ns;
		}
	figures->shares = kept;
	figures->nshares = count;
}

static WtRanking
rank_background(const WtLoad *period, const WtLoad *baseline)
{
	WtRanking ranking = wt_ranking_pair(period, baseline);
	ListCell *cell;

	foreach(cell, ranking.items)
	{
		WtItem *item = lfirst(cell);

		for (WtSide side = 0; side < WT_SIDES; side++)
			keep_only_work(&item->sides[side]);
		if (wt_backend_type_is_foreground(item->group->who->backend_type))
			ranking.items = foreach_delete_current(ranking.items, cell);
	}
	wt_ranking_finish(&ranking);
	return ranking;
}

uint32
wt_find_event(const WtLoad *load, const WtItem *event)
{
	uint32 group = 0;

	while (group < load->ngroups && !wt_keys_match(load->groups[group].key, event->group->key))
		group++;
	return group;
}

/* NULL if the event has none. */
static WtHistogram *
merge_histograms(const WtLoad *load, const WtItem *event)
{
	WtHistogram *sum = NULL;
	uint32 group = wt_find_event(load, event);

	for (const WtLoadCell *cell = load->cells; cell < load->cells + load->ncells; cell++)
		if (cell->group == group && cell->histogram != NULL)
		{
			if (sum == NULL)
				sum = palloc0(sizeof(WtHistogram));
			wt_histogram_merge(sum, cell->histogram);
		}
	return sum;
}

static void
rank_events(WtReportFigures *figures)
{
	const WtStretch *stretches = figures->stretches;
	ListCell *cell;

	figures->events =
		wt_ranking_pair(stretches[WT_PERIOD].timeline, stretches[WT_BASELINE].timeline);
	foreach(cell, figures->events.items)
	{
		WtItem *item = lfirst(cell);

		item->kind = wt_kind_of(item->group->key);

		/* Wider edges can bring in waits of which the stretch itself has none. */
		for (int side = 0; side < figures->nsides; side++)
			if (item->sides[side].amount.calls > 0)
				item->sides[side].histogram = merge_histograms(stretches[side].latencies, item);
	}
	wt_ranking_finish(&figures->events);

	foreach(cell, figures->events.items)
	{
		WtItem *item = lfirst(cell);

		item->color = wt_palette_color(figures->palette, item->group->key);
	}
}

static WtRanking
rank_kinds(const WtRanking *events)
{
	WtRanking ranking = {.wholes = {events->wholes[WT_PERIOD], events->wholes[WT_BASELINE]}};
	List *members[WT_KINDS] = {0};
	ListCell *cell;

	foreach(cell, events->items)
	{
		WtItem *event = lfirst(cell);

		members[event->kind] = lappend(members[event->kind], event);
	}
	for (WtKind kind = 0; kind < WT_KINDS; kind++)
	{
		WtItem *item = wt_ranking_sum(events, members[kind]);

		item->kind = kind;
		item->label = wt_kinds[kind].name;
		item->color = wt_kinds[kind].color;
		ranking.items = lappend(ranking.items, item);
	}
	wt_ranking_finish(&ranking);
	return ranking;
}

static int
compare_doubles(const void *left, const void *right)
{
	double a = *(const double *) left;
	double b = *(const double *) right;

	return (a > b) - (a < b);
}

static WtPeak
find_peak(const WtStretch *stretch)
{
	const WtLoad *load = stretch->timeline;
	const WtLoadCell *cell = load->cells;
	double *sessions = palloc(list_length(load->coverage.periods) * sizeof(double));
	WtPeak peak = {0};
	int count = 0;

	for (int i = 0; i < list_length(load->coverage.periods); i++)
	{
		const WtPeriod *period = list_nth(load->coverage.periods, i);
		const WtLoadCell *largest = cell;
		WtTotalNs total_ns = 0;

		for (; cell < load->cells + load->ncells && cell->period == (uint32) i; cell++)
			total_ns += cell->amount.total_ns;

		/* A sliver at an edge is no step. */
		if (period->system.recorded_ns < (uint64) stretch->step_us * WT_NS_PER_US / 2)
			continue;
		sessions[count] = wt_sessions_in(period, total_ns);
		if (sessions[count] > peak.sessions)
			peak = (WtPeak){period, sessions[count], .top_key = load->groups[largest->group].key};
		count++;
	}
	if (count < MIN_STEPS_FOR_PEAK)
		return (WtPeak){0};
	qsort(sessions, count, sizeof(double), compare_doubles);
	peak.usual_sessions = sessions[count / 2];
	return peak;
}

/* A mark belongs to the time before it, so the one at which a round starts needs a wider range. */
static void
read_marks(WtReportFigures *figures)
{
	WtRange span = figures->stretches[WT_PERIOD].range;
	const WtRange *last = &figures->stretches[figures->nsides - 1].range;
	TimestampTz since = Min(wt_range_start(&span), wt_range_start(last));
	ListCell *cell;

	span.since = since - 1;
	span.until = Max(span.until, last->until);
	foreach(cell, wt_coverage_read(&span, 0).marks)
	{
		WtMark *mark = lfirst(cell);

		if (mark->time >= since && mark->time <= span.until)
			figures->marks = lappend(figures->marks, mark);
	}
	figures->needs_dates = strcmp(wt_time_text(since, "%F"), wt_time_text(span.until, "%F")) != 0;
}

WtReportFigures *
wt_report_read_figures(const WtReportRange *period, const WtReportRange *baseline)
{
	WtReportFigures *figures = palloc0(sizeof(WtReportFigures));
	WtLoad *sums[WT_SIDES][SUMS] = {0};

	figures->palette = palloc0(sizeof(WtPalette));
	if (!open_stretch(figures, WT_PERIOD, period))
		return figures;
	figures->has_baseline = baseline != NULL;
	figures->nsides = baseline != NULL && open_stretch(figures, WT_BASELINE, baseline) ? 2 : 1;

	for (int side = 0; side < figures->nsides; side++)
	{
		read_steps(&figures->stretches[side]);
		read_sums(&figures->stretches[side], sums[side]);
		figures->stretches[side].incidents =
			wt_incidents_read(&figures->stretches[side].range, side == WT_PERIOD ? MAX_TREES : 0);
	}
	rank_events(figures);
	figures->kinds = rank_kinds(&figures->events);
	figures->statements = rank_sum(sums, SUM_STATEMENTS);
	figures->applications = rank_sum(sums, SUM_APPLICATIONS);
	figures->users = rank_sum(sums, SUM_USERS);
	figures->databases = rank_sum(sums, SUM_DATABASES);
	figures->background =
		rank_background(sums[WT_PERIOD][SUM_PROCESSES], sums[WT_BASELINE][SUM_PROCESSES]);
	figures->relations = wt_rank_relations(
		&figures->stretches[WT_PERIOD].range,
		wt_report_compares(figures) ? &figures->stretches[WT_BASELINE].range : NULL);
	figures->peak = find_peak(&figures->stretches[WT_PERIOD]);
	read_marks(figures);
	return figures;
}
