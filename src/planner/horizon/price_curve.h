/* What a watt and a GPU are expected to cost from now on. Times are seconds from now.
 *
 * Jobs that have not arrived yet matter in two ways. They will fill part-used nodes, so the further
 * ahead, the likelier a job pays only its GPUs' share of a full node. And they will want GPUs, so
 * holding a busy type later is dearer than holding it now. */
#pragma once

#include "andreas/planner/snapshot.h"

/* Integrals from now. */
struct price_sums {
    double alone;   /* money for a watt, times the chance that no newcomer shares the node */
    double shared;  /* the rest of that money */
    double crowded; /* seconds, weighted by how far newcomers have replaced today's jobs */
};

struct price_step {
    double from_s;
    struct price_sums sums;
    struct price_sums slopes;
    bool price_changes;
};

/* What recent arrivals say of the next. Zero expects none. */
struct arrival_rate {
    double jobs_per_s;
    double run_s;   /* of a typical job */
    double slack_s; /* for which all but the most urgent quarter could wait at no cost */
};

struct price_curve {
    struct price_step *steps;
    size_t count;
    /* The time until the last step is cut into equal slots. For each, and for the two after them,
     * this is the last step that begins in an earlier one, or 0. */
    unsigned *slot_steps;
    double slot_count;
    double slots_per_s;
    double lowest_price; /* all three in money per joule, PUE included */
    double highest_price;
    double price_scale; /* positive, even if electricity is free */
    bool flat;
    bool expects_arrivals;
};

/* The more jobs will look prices up, the finer is its index. */
void price_curve_init(struct price_curve *prices, const struct energy_prices *energy, double now_s,
                      struct arrival_rate arrivals, size_t job_count);
void price_curve_clear(struct price_curve *prices);

static inline size_t price_curve_slot(const struct price_curve *prices, double time_s)
{
    double slot = time_s * prices->slots_per_s, last = prices->slot_count;
    slot = slot < last ? slot : last;
    return (size_t)(int)(slot > 0 ? slot : 0);
}

static inline size_t price_curve_step_at(const struct price_curve *prices, double time_s)
{
    const unsigned *slot = &prices->slot_steps[price_curve_slot(prices, time_s)];
    size_t low = slot[0], span = slot[1] - low + 1;
    for (; span > 2; span -= span / 2)
        low += prices->steps[low + span / 2].from_s <= time_s ? span / 2 : 0;
    /* Most slots hold one change or none, and a branch on which would be a coin toss. */
    return low + ((span - 1) & (prices->steps[low + span - 1].from_s <= time_s));
}

static inline struct price_sums price_step_sums(const struct price_step *step, double time_s)
{
    double into_s = time_s - step->from_s;
    return (struct price_sums){step->sums.alone + step->slopes.alone * into_s,
                               step->sums.shared + step->slopes.shared * into_s,
                               step->sums.crowded + step->slopes.crowded * into_s};
}

static inline struct price_sums price_curve_at(const struct price_curve *prices, double time_s)
{
    return price_step_sums(&prices->steps[price_curve_step_at(prices, time_s)], time_s);
}

/* Money for one watt. */
double price_curve_per_watt(const struct price_curve *prices, double from_s, double to_s);

/* The first time from from_s on at which the price rises to more than a tenth above its lowest so
 * far; INFINITY if that is not before to_s. */
double price_curve_next_peak_s(const struct price_curve *prices, double from_s, double to_s);

/* The chance, on average over the interval, that newcomers fill a node. */
double price_curve_sharing(const struct price_curve *prices, double from_s, double to_s);

/* The start from first_s to last_s at which a run of length_s meets the lowest prices; the
 * earliest among equals. */
double price_curve_cheapest_start(const struct price_curve *prices, double first_s, double last_s,
                                  double length_s);

/* INFINITY if the price never changes after that. */
double price_curve_next_change_s(const struct price_curve *prices, double after_s);
