/*
 * svg.c
 *	  The charts of a document, as SVG within HTML.  Lengths are pixels at the page's full width.
 */
#include "postgres.h"

#include <math.h>

#include "pgtime.h"
#include "utils/timestamp.h"

#include "history/coverage.h"
#include "report/html.h"
#include "report/svg.h"

#define PAGE_WIDTH 1000
#define PLOT_LEFT 60
#define PLOT_RIGHT 972
#define AXIS_HEIGHT 22
#define FLAG_HEIGHT 22

#define MAIN_HEIGHT 190
#define MINOR_HEIGHT 76
#define HEAT_MAP_HEIGHT 130
#define MAX_TIME_TICKS 10

#define DISTRIBUTION_WIDTH 316
#define DISTRIBUTION_HEIGHT 76

#define BAR_WIDTH 130

#define GRID_COLOR "#e6e9ed"
#define INK_COLOR "#1d232b"
#define FLAG_COLOR "#3c444e"

/* The rectangle within the axes. */
typedef struct Plot
{
	StringInfo out;
	const WtTimeAxis *axis;
	double top;
	double bottom;
} Plot;

static void
begin_picture(StringInfo out, double width, double height, const char *title)
{
	appendStringInfo(out, "<svg viewBox=\"0 0 %.0f %.0f\" role=\"img\" aria-label=\"", width,
					 height);
	wt_html_append_bare(out, title);
	appendStringInfoString(out, "\">\n");
}

static void
draw_text(StringInfo out, double x, double y, const char *anchor, const char *text)
{
	appendStringInfo(out, "<text x=\"%.1f\" y=\"%.1f\" text-anchor=\"%s\">", x, y, anchor);
	wt_html_append_bare(out, text);
	appendStringInfoString(out, "</text>\n");
}

static void
draw_line(StringInfo out, double x1, double y1, double x2, double y2, const char *color,
		  bool is_dashed)
{
	appendStringInfo(out, "<path d=\"M%.1f %.1fL%.1f %.1f\" stroke=\"%s\"%s/>\n", x1, y1, x2, y2,
					 color, is_dashed ? " stroke-dasharray=\"5 4\"" : "");
}

/* The tip is what a browser shows under the pointer; it can be NULL. */
static void
draw_box(StringInfo out, double x, double y, double width, double height, WtColor color,
		 double opacity, const char *tip)
{
	appendStringInfo(out,
					 "<rect x=\"%.1f\" y=\"%.1f\" width=\"%.1f\" height=\"%.1f\" fill=\"#%06x\"", x,
					 y, width, height, color);
	if (opacity < 1)
		appendStringInfo(out, " opacity=\"%.2f\"", opacity);
	if (tip == NULL)
	{
		appendStringInfoString(out, "/>\n");
		return;
	}
	appendStringInfoString(out, "><title>");
	wt_html_append_bare(out, tip);
	appendStringInfoString(out, "</title></rect>\n");
}

/* Time */

static double
x_of(const Plot *plot, TimestampTz time)
{
	double part = ((double) time - (double) plot->axis->start_time) /
				  ((double) plot->axis->end_time - (double) plot->axis->start_time);

	/* Rounded as it will be written, so that neighbours meet. */
	return rint(10 * (PLOT_LEFT + Max(0, Min(part, 1)) * (PLOT_RIGHT - PLOT_LEFT))) / 10;
}

static int64
zone_offset_us(TimestampTz time)
{
	pg_time_t seconds = timestamptz_to_time_t(time);
	const struct pg_tm *fields = pg_localtime(&seconds, session_timezone);

	return fields != NULL ? fields->tm_gmtoff * USECS_PER_SEC : 0;
}

/* At round times of the session's zone. */
static void
draw_time_ticks(const Plot *plot)
{
	TimestampTz start = plot->axis->start_time;
	TimestampTz end = plot->axis->end_time;
	int64 step_us = wt_round_step_us(end - start, MAX_TIME_TICKS);
	int64 first = wt_step_number(start + zone_offset_us(start) - 1, step_us) + 1;
	int drawn = 0;

	for (int64 local = first * step_us; drawn <= 2 * MAX_TIME_TICKS; local += step_us, drawn++)
	{
		TimestampTz time = local - zone_offset_us(local - zone_offset_us(start));
		const char *format = step_us < USECS_PER_MINUTE ? "%H:%M:%S" :
							 local % USECS_PER_DAY == 0 ? "%b %d" :
														  "%H:%M";

		if (time > end)
			break;
		draw_line(plot->out, x_of(plot, time), plot->bottom, x_of(plot, time), plot->bottom + 4,
				  FLAG_COLOR, false);
		draw_text(plot->out, x_of(plot, time), plot->bottom + 17, "middle",
				  wt_time_text(time, format));
	}
	if (drawn == 0)
		draw_text(plot->out, PLOT_LEFT, plot->bottom + 17, "start", wt_say_moment(start, false));
}

static void
draw_gaps(const Plot *plot)
{
	ListCell *cell;

	foreach(cell, plot->axis->gaps)
	{
		const WtHistoryGap *gap = lfirst(cell);
		double x = x_of(plot, gap->start_time);
		double width = x_of(plot, gap->end_time) - x;
		double part = (double) gap->missing_us / (double) (gap->end_time - gap->start_time);

		draw_box(plot->out, x, plot->top, Max(width, 1), plot->bottom - plot->top, WT_NEUTRAL_COLOR,
				 0.1 + 0.3 * Min(part, 1),
				 psprintf("no history for %s", wt_say_duration((double) gap->missing_us * 1000)));
		if (width >= 70 && part > 0.99)
			draw_text(plot->out, x + width / 2, (plot->top + plot->bottom) / 2, "middle",
					  "no history");
	}
}

static void
draw_flags(const Plot *plot, bool with_numbers)
{
	ListCell *cell;

	foreach(cell, plot->axis->flags)
	{
		double x = x_of(plot, ((WtFlag *) lfirst(cell))->time);

		draw_line(plot->out, x, plot->top - (with_numbers ? 4 : 0), x, plot->bottom, FLAG_COLOR,
				  false);
		if (with_numbers)
			appendStringInfo(plot->out,
							 "<circle cx=\"%.1f\" cy=\"10\" r=\"8\" fill=\"" FLAG_COLOR "\"/>"
							 "<text x=\"%.1f\" y=\"14\" text-anchor=\"middle\" "
							 "style=\"fill:#fff;font-size:11px\">%d</text>\n",
							 x, x, foreach_current_index(cell) + 1);
	}
}

static Plot
begin_plot(StringInfo out, const WtTimeAxis *axis, const char *title, double top, double height)
{
	begin_picture(out, PAGE_WIDTH, top + height + AXIS_HEIGHT, title);
	return (Plot){out, axis, top, top + height};
}

static void
end_plot(const Plot *plot, bool with_numbers)
{
	draw_gaps(plot);
	draw_flags(plot, with_numbers);
	draw_line(plot->out, PLOT_LEFT, plot->bottom, PLOT_RIGHT, plot->bottom, FLAG_COLOR, false);
	draw_time_ticks(plot);
	appendStringInfoString(plot->out, "</svg>\n");
}

/* Stacked charts */

/* 1, 2 or 5 times a power of ten, of which no more than so many reach the value. */
static double
round_tick(double value, int max_ticks)
{
	double least = Max(value, 1e-3) / max_ticks;
	double power = pow(10, floor(log10(least)));

	return power * (least <= power ? 1 : least <= 2 * power ? 2 : least <= 5 * power ? 5 : 10);
}

/* Returns the value at the top. */
static double
draw_scale(const Plot *plot, const WtTimeChart *chart)
{
	/* The line of the CPUs must not flatten a small load.  And 4.001 sessions are four. */
	double most =
		0.995 * (chart->cpus <= 4 * chart->top ? Max(chart->top, chart->cpus) : chart->top);
	double tick = round_tick(most, chart->is_main ? 6 : 3);
	int ticks = Max((int) ceil(most / tick), 1);

	for (int i = 0; i <= ticks; i++)
	{
		double y = plot->bottom - (plot->bottom - plot->top) * i / ticks;

		draw_line(plot->out, PLOT_LEFT, y, PLOT_RIGHT, y, GRID_COLOR, false);
		draw_text(plot->out, PLOT_LEFT - 6, y + 4, "end",
				  tick >= 1 ? wt_say_count(i * tick) : psprintf("%g", i * tick));
	}
	return ticks * tick;
}

static void
draw_series(const Plot *plot, const WtTimeChart *chart, int place, double scale)
{
	ListCell *cell;

	appendStringInfo(plot->out, "<path fill=\"#%06x\" d=\"",
					 ((WtSlice *) list_nth(chart->series, place))->color);
	foreach(cell, chart->columns)
	{
		const WtColumn *column = lfirst(cell);
		double x = x_of(plot, column->start_time);
		double y = plot->bottom;

		for (int i = 0; i < place; i++)
			y -= column->values[i] * scale;
		if (column->values[place] * scale >= 0.05)
			appendStringInfo(plot->out, "M%.1f %.1fH%.1fV%.1fH%.1fz\n", x, y,
							 x_of(plot, column->end_time), y - column->values[place] * scale, x);
	}
	appendStringInfoString(plot->out, "\"/>\n");
}

static const char *
column_tip(const WtTimeChart *chart, const WtColumn *column)
{
	int largest = 0;

	for (int i = 1; i < list_length(chart->series); i++)
		if (column->values[i] > column->values[largest])
			largest = i;
	return psprintf("%s: %s in all, %s %s", wt_say_moment(column->start_time, true),
					wt_say_number(wt_column_sum(column)), wt_say_number(column->values[largest]),
					((WtSlice *) list_nth(chart->series, largest))->label);
}

static void
draw_cpus(const Plot *plot, double cpus, double top_value)
{
	bool fits = cpus <= top_value * 1.005;
	double y = plot->bottom - (plot->bottom - plot->top) * Min(cpus / top_value, 1);

	if (fits)
		draw_line(plot->out, PLOT_LEFT, y, PLOT_RIGHT, y, INK_COLOR, true);
	appendStringInfo(plot->out,
					 "<text x=\"%d\" y=\"%.1f\" text-anchor=\"end\" style=\"fill:" INK_COLOR
					 ";stroke:#fff;stroke-width:3px;stroke-linejoin:round;paint-order:stroke\">",
					 PLOT_RIGHT - 12, y < plot->top + 16 ? y + 14 : y - 5);
	wt_html_append_bare(plot->out, psprintf("%s%s", wt_say_amount(cpus, "CPU"),
											fits ? "" : ", far above this scale"));
	appendStringInfoString(plot->out, "</text>\n");
}

void
wt_svg_time_chart(StringInfo out, const WtTimeChart *chart)
{
	bool with_numbers = chart->is_main && chart->axis->flags != NIL;
	Plot plot = begin_plot(out, chart->axis, chart->title, with_numbers ? FLAG_HEIGHT : 10,
						   chart->is_main ? MAIN_HEIGHT : MINOR_HEIGHT);
	double top_value = draw_scale(&plot, chart);
	ListCell *cell;

	for (int i = 0; i < list_length(chart->series); i++)
		draw_series(&plot, chart, i, (plot.bottom - plot.top) / top_value);
	if (!isnan(chart->cpus))
		draw_cpus(&plot, chart->cpus, top_value);
	foreach(cell, chart->columns)
	{
		const WtColumn *column = lfirst(cell);
		double x = x_of(&plot, column->start_time);

		if (chart->is_main && wt_column_sum(column) > 0)
			draw_box(out, x, plot.top, x_of(&plot, column->end_time) - x, plot.bottom - plot.top,
					 WT_NEUTRAL_COLOR, 0, column_tip(chart, column));
	}
	end_plot(&plot, with_numbers);
}

/* Lengths of waits, on a logarithmic scale */

/* In coarse buckets: 1.5 is the middle of the second. */
static double
bucket_position(double ns)
{
	return log2(ns) - WT_FINE_FIRST_POWER;
}

/* The next power of ten to label within these buckets, after "ns"; zero at the end. */
static double
next_length_tick(double ns, int first_bucket, int last_bucket)
{
	double factor = ns > 0 && last_bucket - first_bucket > 17 ? 100 : 10;

	ns = Max(ns * factor, 1000);
	while (bucket_position(ns) < first_bucket)
		ns *= 10;
	return bucket_position(ns) <= last_bucket + 1 ? ns : 0;
}

static void
draw_heat(const Plot *plot, const WtHeatMap *map, const WtColumn *column, double row_height)
{
	double x = x_of(plot, column->start_time);

	/* By the square root, since the few long waits are what a reader looks for. */
	for (int i = map->first_bucket; i <= map->last_bucket; i++)
		if (column->values[i] > 0)
			draw_box(plot->out, x, plot->bottom - (i + 1 - map->first_bucket) * row_height,
					 x_of(plot, column->end_time) - x, row_height, map->color,
					 0.1 + 0.9 * sqrt(column->values[i] / map->most), NULL);
}

static void
draw_means(const Plot *plot, const WtHeatMap *map, double row_height)
{
	TimestampTz last_end = DT_NOBEGIN;
	ListCell *cell;

	appendStringInfoString(plot->out, "<path fill=\"none\" stroke=\"" INK_COLOR
									  "\" stroke-width=\"1.5\" d=\"");
	foreach(cell, map->means)
	{
		const WtColumn *mean = lfirst(cell);
		double y = plot->bottom -
				   (bucket_position(Max(mean->values[0], 1)) - map->first_bucket) * row_height;

		appendStringInfo(plot->out, "%c%.1f %.1fH%.1f\n", mean->start_time == last_end ? 'L' : 'M',
						 x_of(plot, mean->start_time), Max(plot->top, Min(y, plot->bottom)),
						 x_of(plot, mean->end_time));
		last_end = mean->end_time;
	}
	appendStringInfoString(plot->out, "\"/>\n");
}

void
wt_svg_heat_map(StringInfo out, const WtHeatMap *map)
{
	Plot plot = begin_plot(out, map->axis, map->title, FLAG_HEIGHT, HEAT_MAP_HEIGHT);
	double row_height = (double) HEAT_MAP_HEIGHT / (map->last_bucket + 1 - map->first_bucket);
	double ns = 0;
	ListCell *cell;

	draw_text(out, PLOT_RIGHT, 14, "end",
			  psprintf("The darkest is %s a second.%s", wt_say_amount(map->most, "wait"),
					   map->means != NIL ? "  The line is the mean." : ""));
	while ((ns = next_length_tick(ns, map->first_bucket, map->last_bucket)) > 0)
	{
		double y = plot.bottom - (bucket_position(ns) - map->first_bucket) * row_height;

		draw_line(out, PLOT_LEFT, y, PLOT_RIGHT, y, GRID_COLOR, false);
		draw_text(out, PLOT_LEFT - 6, y + 4, "end", wt_say_duration(ns));
	}
	appendStringInfoString(out, "<g shape-rendering=\"crispEdges\">\n");
	foreach(cell, map->columns)
		draw_heat(&plot, map, lfirst(cell), row_height);
	appendStringInfoString(out, "</g>\n");
	draw_means(&plot, map, row_height);
	end_plot(&plot, false);
}

void
wt_svg_distribution(StringInfo out, const WtDistribution *distribution)
{
	const double left = 42;
	const double right = DISTRIBUTION_WIDTH - 20;
	const double bottom = 10 + DISTRIBUTION_HEIGHT;
	int first = distribution->first_bucket;
	double slot = (right - left) / (distribution->last_bucket + 1 - first);
	double width = (slot - 2) / distribution->nsides;
	double most = wt_distribution_most(distribution);
	double ns = 0;

	begin_picture(out, DISTRIBUTION_WIDTH, bottom + AXIS_HEIGHT, distribution->title);
	draw_line(out, left, 10, right, 10, GRID_COLOR, false);
	draw_text(out, left - 4, 14, "end", wt_say_percent(most));
	for (int side = 0; side < distribution->nsides; side++)
		for (int i = first; i <= distribution->last_bucket; i++)
		{
			double share = distribution->shares[side][i];
			double height = Max(DISTRIBUTION_HEIGHT * share / most, 1.5);

			if (share > 0)
				draw_box(out, left + (i - first) * slot + 1 + side * width, bottom - height, width,
						 height, side == WT_PERIOD ? distribution->color : WT_NEUTRAL_COLOR, 1,
						 psprintf("%s: %s", wt_say_bucket(i), wt_say_percent(share)));
		}

	draw_line(out, left, bottom, right, bottom, FLAG_COLOR, false);
	while ((ns = next_length_tick(ns, first, distribution->last_bucket)) > 0)
	{
		double x = left + (bucket_position(ns) - first) * slot;

		draw_line(out, x, bottom, x, bottom + 4, FLAG_COLOR, false);
		draw_text(out, x, bottom + 17, "middle", wt_say_duration(ns));
	}
	appendStringInfoString(out, "</svg>\n");
}

/* The baseline's bar is below the other, and thinner. */
void
wt_svg_bars(StringInfo out, const WtTableRow *row, bool compares)
{
	int height = compares ? 26 : 12;

	appendStringInfo(out,
					 "<svg class=\"bars\" viewBox=\"0 0 %d %d\" height=\"%d\" "
					 "preserveAspectRatio=\"none\">",
					 BAR_WIDTH, height, height);
	for (WtSide side = 0; side < WT_SIDES; side++)
	{
		double x = 0;
		ListCell *cell;

		foreach(cell, row->slices[side])
		{
			const WtSlice *slice = lfirst(cell);

			draw_box(out, x, side == WT_PERIOD ? 0 : 19, slice->width * BAR_WIDTH,
					 side == WT_PERIOD ? 12 : 7, slice->color, side == WT_PERIOD ? 1 : 0.6, NULL);
			x += slice->width * BAR_WIDTH;
		}
	}
	appendStringInfoString(out, "</svg>");
}
