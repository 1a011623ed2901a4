/* How long the leader rests between plans, and whether it spends the rest writing statuses.
 *
 *   usually                       as long as the last plan took, so half a core is left over
 *   in a flood of changes         nine times as long, up to a second, unless statuses are waiting
 *   in a flood that binds pods    the same even then, and statuses give way, for up to 30 s
 *   binds, and nothing to write   a whole second, or until the binds are over
 *
 * It reads no clock. Times are on the steady one, and a zeroed struct is ready for use. */
#pragma once

#include <stdbool.h>

struct rate_limit {
    double rested_s;        /* when the next plan may begin */
    double binds_first_s;   /* when it may begin even if pods are still being bound */
    double cycle_cpu_s;     /* of the last cycle that followed a change */
    double binding_since_s; /* 0 if pods are not being bound in a flood */
    bool yields;            /* this cycle leaves the cores and the API server to such binds */
    int busy_turns;         /* in a row, with no wait for a change */
};

struct rate_limit_cycle {
    double began_s;
    double debounce_s; /* the shortest rest */
    bool changed;      /* it follows a change, not just the passing of time */
    bool binding;      /* pods are being bound */
};

/* The leader waited this long for a change, and one came or not. */
void rate_limit_waited(struct rate_limit *limit, double waited_s, bool changed);
void rate_limit_begin(struct rate_limit *limit, const struct rate_limit_cycle *cycle);
/* `due_in_s` is how soon the controller asked for its next cycle. */
void rate_limit_end(struct rate_limit *limit, const struct rate_limit_cycle *cycle, double cpu_s,
                    double due_in_s);

/* How long to rest before asking again. 0 or less once the next plan may begin. */
double rate_limit_rest_s(const struct rate_limit *limit, double now_s, bool binding);

/* Whether a cycle must cut its statuses short for a change that is waiting. */
bool rate_limit_presses(const struct rate_limit *limit, double now_s);
