/*
 * figures.h
 *	  All that a report knows, read from history once.
 */
#ifndef WT_REPORT_FIGURES_H
#define WT_REPORT_FIGURES_H

#include "report/incidents.h"
#include "report/ranking.h"
#include "report/report.h"

/* What a period adds up to: nanoseconds, then counts. */
typedef enum WtTotal
{
	WT_TOTAL_SESSION_TIME,
	WT_TOTAL_RUNNING,
	WT_TOTAL_WAITING,
	WT_TOTAL_IDLE_IN_TRANSACTION,
	WT_TOTAL_CAPACITY,
	WT_TOTAL_CPU,
	WT_TOTAL_QUEUED,
	WT_TOTAL_THROTTLED,
	WT_TOTAL_TRANSACTIONS,
	WT_TOTAL_ROLLBACKS,
	WT_TOTAL_EXECUTIONS,
	WT_TOTAL_WAITS,
	WT_TOTAL_CONNECTIONS,
} WtTotal;

#define WT_TOTALS (WT_TOTAL_CONNECTIONS + 1)

/* The period, or its baseline. */
typedef struct WtStretch
{
	const char *round;
	WtRange range; /* opened; it ends no later than the present, so that all readings agree */
	WtCoverage coverage;

	/* The rest is only there if anything was recorded. */
	List *gaps;
	int64 step_us;
	const WtLoad *timeline;	  /* by event and step */
	const WtLoad *latencies;  /* the same with histograms, whose edges can be wider */
	double totals[WT_TOTALS]; /* NaN if not measured */
	WtIncidents incidents;
} WtStretch;

/* The busiest step of the period. */
typedef struct WtPeak
{
	const WtPeriod *period; /* NULL if there are too few steps to speak of one */
	double sessions;
	double usual_sessions; /* the median of the steps */
	const WtNamedKey *top_key;
} WtPeak;

typedef struct WtReportFigures
{
	WtStretch stretches[WT_SIDES];
	bool has_baseline;	 /* one was asked for */
	int nsides;			 /* that have history; 0 if the period has none */
	const char *problem; /* why history is not being recorded, or NULL */
	bool needs_dates;	 /* a time of day alone would be ambiguous */

	WtRanking kinds;
	WtRanking events;
	WtRanking statements;
	WtRanking applications;
	WtRanking users;
	WtRanking databases;
	WtRanking background; /* by type of process, without the time in which they had no work */
	WtRanking relations;  /* its edges can be wider, as those of the latencies */
	WtPeak peak;
	WtPalette *palette;

	List *marks; /* of WtMark: of both stretches and the time between them */
} WtReportFigures;

extern WtReportFigures *wt_report_read_figures(const WtReportRange *period,
											   const WtReportRange *baseline);

/* For a time, these are an average number of processes, and nanoseconds. */
extern double wt_stretch_rate(const WtStretch *stretch, WtTotal total);
extern double wt_stretch_per_transaction(const WtStretch *stretch, WtTotal total);

/* Whether a reading of what is stored each minute has more than the stretch. */
extern bool wt_stretch_is_exceeded(const WtStretch *stretch, const WtPeriod *reading);

/* The number of an event's group in a load by event, or the number of groups if it has none. */
extern uint32 wt_find_event(const WtLoad *load, const WtItem *event);

/* NaN for WT_NOT_MEASURED. */
extern double wt_measured(uint64 ns);

static inline bool
wt_total_is_time(WtTotal total)
{
	return total < WT_TOTAL_TRANSACTIONS;
}

static inline bool
wt_report_compares(const WtReportFigures *figures)
{
	return figures->nsides == WT_SIDES;
}

#endif /* WT_REPORT_FIGURES_H */
