/* The scores that a filter call has worked out, for the prioritize call of the same scheduling
 * cycle, which brings back the names that passed. The candidates must be from extender_scan(). */
#pragma once

#include "andreas/base/buf.h"
#include "andreas/extender/placement.h"

/* Start from {0}. */
struct kept_scores {
    struct buf names; /* as in a JSON array, less its outermost quotes */
    unsigned char *scores;
    size_t count;
    double kept_s;
};

/* Keeps none unless the placement is scored. */
void kept_scores_keep(struct kept_scores *kept, const struct placement *placement);
/* Scores the candidates if they are those that passed, in that order, and only just now. */
bool kept_scores_recall(const struct kept_scores *kept, struct placement *placement);
void kept_scores_clear(struct kept_scores *kept);
