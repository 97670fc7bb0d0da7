/*
 * rounds.c
 *	  Rounds: the time from one of a user's marks to the next.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "base/valid_text.h"
#include "history/coverage.h"
#include "history/grouping.h"
#include "history/spelling.h"
#include "report/rounds.h"

WtRounds
wt_rounds_read(WtRange history)
{
	WtRounds rounds = {.history = history};
	ListCell *cell;

	wt_range_open(&history, false);
	if (TIMESTAMP_NOT_FINITE(history.extent.first_time))
		wt_range_require_any(&history);
	foreach(cell, wt_coverage_read(&history, 0).marks)
	{
		WtMark *mark = lfirst(cell);

		if (strcmp(mark->kind, "user") == 0 && mark->label != NULL)
			rounds.marks = lappend(rounds.marks, mark);
	}
	return rounds;
}

static void
report_no_round(const WtRounds *rounds, const char *label)
{
	List *labels = NIL;
	const char *meant;
	ListCell *cell;

	foreach(cell, rounds->marks)
		labels = lappend(labels, wt_mark_valid_label(lfirst(cell)));
	meant = wt_spelling_suggest(label, labels);
	if (meant != NULL && strcmp(meant, label) == 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("only one round is labelled \"%s\"", label),
				errhint("Name another round as the baseline."));
	ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
			errmsg("history has no mark labelled \"%s\"", label),
			meant != NULL ?
				errhint("Perhaps you meant \"%s\".", meant) :
				errhint("Begin a round with wait_timing_mark().  wait_timing_marks lists them."));
}

WtReportRange
wt_rounds_find(const WtRounds *rounds, const char *label, const WtReportRange *other)
{
	WtReportRange round = {rounds->history};

	for (int i = list_length(rounds->marks) - 1; i >= 0; i--)
	{
		const WtMark *mark = list_nth(rounds->marks, i);

		CHECK_FOR_INTERRUPTS();
		round.round = wt_mark_valid_label(mark);
		if ((label == NULL || strcmp(round.round, wt_valid_name(label)) == 0) &&
			(other == NULL || other->round == NULL || other->range.since != mark->time ||
			 strcmp(other->round, round.round) != 0))
		{
			round.range.since = mark->time;
			return round;
		}
		round.range.until = mark->time;
	}
	if (label != NULL)
		report_no_round(rounds, label);
	return round;
}
