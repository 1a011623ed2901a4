/* Histories as short texts, for tables of cases. */
#pragma once

#include "andreas/base/buf.h"
#include "andreas/history/site.h"

#define SITE_DAY_S 1772409600.0 /* 2 March 2026, 00:00 UTC */

/* Replaces `out` with the jobs in the order of their names, like "7 0>60+3600 2x4 a100; ": it was
 * ready at 0 s from SITE_DAY_S, started at 60 s, and ran for 3600 s on two pods of four GPUs. */
void site_history_jobs(const struct site_history *history, struct buf *out);
/* Replaces `out` with the remarks and what was left out, a line for each. */
void site_history_notes(const struct site_history *history, struct buf *out);
