#include "andreas/controller/rate_limit.h"

#include <math.h>
#include <sys/param.h>

enum {
    FLOOD_TURNS = 8, /* on end make a flood, whose changes are gathered for longer */
    BIND_TURNS = 2,  /* on end are enough for binds to go first, if nothing waits to be written */
    FLOOD_REST = 9,  /* times as long as the last plan took */
};

static const double flood_gap_s = 0.05, most_flood_rest_s = 1, most_yield_s = 30;

static bool in_flood(const struct rate_limit *limit)
{
    return limit->busy_turns == FLOOD_TURNS;
}

static void set_rest(struct rate_limit *limit, double began_s, double least_s)
{
    limit->rested_s = began_s + limit->cycle_cpu_s + fmax(limit->cycle_cpu_s, least_s);
}

void rate_limit_waited(struct rate_limit *limit, double waited_s, bool changed)
{
    bool busy = changed && waited_s < flood_gap_s;
    limit->busy_turns = busy ? MIN(limit->busy_turns + 1, FLOOD_TURNS) : 0;
}

void rate_limit_begin(struct rate_limit *limit, const struct rate_limit_cycle *cycle)
{
    if (!in_flood(limit) || !cycle->binding)
        limit->binding_since_s = 0;
    else if (!limit->binding_since_s)
        limit->binding_since_s = cycle->began_s;
    limit->yields =
        limit->binding_since_s && cycle->began_s < limit->binding_since_s + most_yield_s;
    if (cycle->changed) /* by the last cycle's time, for rate_limit_presses() during this one */
        set_rest(limit, cycle->began_s, cycle->debounce_s);
}

void rate_limit_end(struct rate_limit *limit, const struct rate_limit_cycle *cycle, double cpu_s,
                    double due_in_s)
{
    if (!cycle->changed)
        return;
    limit->cycle_cpu_s = cpu_s;
    double least_s = cycle->debounce_s;
    bool writes_left = due_in_s < flood_gap_s;
    if (in_flood(limit) && (!writes_left || limit->yields))
        least_s = fmax(least_s, fmin(FLOOD_REST * cpu_s, most_flood_rest_s));
    set_rest(limit, cycle->began_s, least_s);
    bool gives_way = cycle->binding && limit->busy_turns >= BIND_TURNS && !writes_left;
    limit->binds_first_s = gives_way ? cycle->began_s + cpu_s + most_flood_rest_s : 0;
}

double rate_limit_rest_s(const struct rate_limit *limit, double now_s, bool binding)
{
    double for_binds_s = binding ? fmin(limit->binds_first_s - now_s, flood_gap_s) : 0;
    return fmax(limit->rested_s - now_s, for_binds_s);
}

/* A change would have to wait out the rest anyway, so that time goes to writing. */
bool rate_limit_presses(const struct rate_limit *limit, double now_s)
{
    return limit->yields || now_s >= limit->rested_s;
}
