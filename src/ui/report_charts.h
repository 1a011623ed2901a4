/* The charts of the simulator's report, each with its heading. */
#pragma once

#include "andreas/sim/report.h"

/* `zone` is that of report_time_zone(). */
void report_charts(const struct report *report, const struct time_zone *zone, struct buf *out);
