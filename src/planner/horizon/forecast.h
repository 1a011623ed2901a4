/* What a watt and a GPU are expected to cost from now on. Times are seconds from now.
 *
 * Jobs that have not arrived yet matter in two ways. They will fill part-used nodes, so the further
 * ahead, the likelier a job pays only its GPUs' share of a full node. And they will want GPUs, so
 * holding a busy type later is dearer than holding it now. */
#pragma once

#include "andreas/planner/snapshot.h"

/* Integrals from now. */
struct forecast_sums {
    double alone;   /* money for a watt, times the chance that no newcomer shares the node */
    double shared;  /* the rest of that money */
    double crowded; /* seconds, weighted by how far newcomers have replaced today's jobs */
};

struct forecast_step {
    double from_s;
    struct forecast_sums sums;
    struct forecast_sums slopes;
    bool price_changes;
};

/* What recent arrivals say of the next. Zero expects none. */
struct demand {
    double jobs_per_s;
    double run_s; /* of a typical job */
};

struct forecast {
    struct forecast_step *steps;
    size_t count;
    double lowest_price; /* all three in money per joule, PUE included */
    double highest_price;
    double price_scale; /* positive, even if electricity is free */
    bool flat;
    bool expects_arrivals;
};

void forecast_init(struct forecast *forecast, const struct energy_prices *prices, double now_s,
                   struct demand demand);
void forecast_clear(struct forecast *forecast);

static inline size_t forecast_step_at(const struct forecast *forecast, double time_s)
{
    size_t low = 0;
    for (size_t span = forecast->count; span > 1;) {
        size_t half = span / 2;
        low += forecast->steps[low + half].from_s <= time_s ? half : 0;
        span -= half;
    }
    return low;
}

static inline struct forecast_sums forecast_at(const struct forecast *forecast, double time_s)
{
    const struct forecast_step *step = &forecast->steps[forecast_step_at(forecast, time_s)];
    double into_s = time_s - step->from_s;
    return (struct forecast_sums){step->sums.alone + step->slopes.alone * into_s,
                                  step->sums.shared + step->slopes.shared * into_s,
                                  step->sums.crowded + step->slopes.crowded * into_s};
}

/* Money for one watt. */
double forecast_price(const struct forecast *forecast, double from_s, double to_s);

/* The first time from from_s on at which the price rises to more than a tenth above its lowest so
 * far; INFINITY if that is not before to_s. */
double forecast_next_peak_s(const struct forecast *forecast, double from_s, double to_s);

/* The chance, on average over the interval, that newcomers fill a node. */
double forecast_sharing(const struct forecast *forecast, double from_s, double to_s);

/* The start from first_s to last_s at which a run of length_s meets the lowest prices; the
 * earliest among equals. */
double forecast_cheapest_start(const struct forecast *forecast, double first_s, double last_s,
                               double length_s);
