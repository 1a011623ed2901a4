/* SVG charts over one time axis: a Gantt chart of GPUs and the price of electricity. They line up
 * when put one above the other. They take the width that they are given, and their text keeps its
 * size. All text is escaped here, and report.css styles them. */
#pragma once

#include <stdbool.h>

#include "andreas/base/buf.h"
#include "andreas/base/time_zone.h"
#include "andreas/model/tariff.h"

struct chart_axis {
    double from_s;
    double to_s;
    const struct time_zone *zone; /* of the ticks; with NULL they give the time since from_s */
    double zero_s;                /* the Unix time of time 0 */
};

struct chart_row {
    const char *label;
    int gpus; /* its height; it grows if its bars need more */
};

struct chart_bar {
    size_t row;
    int gpus;
    double start_s;
    double end_s;
    double late_from_s; /* drawn as late from then on; INFINITY for never */
    size_t colour;      /* equal numbers give equal colours */
    const char *label;  /* inside the bar, if there is room */
    const char *tooltip;
};

void chart_gantt(struct buf *out, const struct chart_axis *axis, const struct chart_row *rows,
                 size_t row_count, const struct chart_bar *bars, size_t bar_count);
void chart_prices(struct buf *out, const struct chart_axis *axis, const struct tariff *tariff);
/* One step function, or two to compare. */
void chart_curves(struct buf *out, const struct chart_axis *axis, const struct tariff *curves,
                  size_t count, const char *title);
