/* A replay beside what really happened, in words and figures that the terminal and the page share.
 * Only money that is paid appears in it. */
#pragma once

#include "andreas/sim/report.h"

struct figure_text {
    char text[48];
};

struct figure_text figure_number(double value, int decimals); /* 12,345.67 */
struct figure_text figure_duration(double seconds);           /* 45 s, 12 min or 3.4 h */

struct comparison_row {
    struct figure_text label, recorded, simulated, change;
};

enum {
    COMPARISON_MOST_ROWS = 16
};

/* Of all jobs. Each returns how many rows it wrote. */
size_t comparison_rows(const struct report *report, struct comparison_row *rows);
/* The main ones, which are the same for each team. It counts as in sim_result.teams. */
size_t comparison_team_rows(const struct report *report, size_t team, struct comparison_row *rows);

/* A sentence each. */
void comparison_period(const struct report *report, struct buf *out);
void comparison_saving(const struct report *report, struct buf *out);
/* What the saving costs in time. */
void comparison_price(const struct report *report, struct buf *out);
