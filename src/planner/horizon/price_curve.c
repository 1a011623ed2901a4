#include "price_curve.h"

#include <math.h>
#include <stdlib.h>

#include "andreas/base/mem.h"

/* Newcomers never make sharing certain. */
#define MOST_SHARING 0.95
/* With this many jobs running at a time, it is half as likely as it can get. */
#define HALF_SHARING_JOBS 1
/* It takes one arrival to share a given node, or one for so many jobs that run at a time. */
#define JOBS_PER_SHARER 40

enum {
    RAMP_STEPS = 8,
    MOST_PRICE_STEPS = 4096,
    COARSE_STARTS = 32,
};

static double ramp(double time_s, double scale_s)
{
    return scale_s > 0 ? time_s / (time_s + scale_s) : 0;
}

static void add_step(struct price_curve *prices, double from_s, double price,
                     struct price_sums shares, bool price_changes)
{
    struct price_sums sums = {0};
    if (prices->count)
        sums = price_step_sums(&prices->steps[prices->count - 1], from_s);
    prices->steps[prices->count++] = (struct price_step){
        from_s, sums, {price * shares.alone, price * shares.shared, shares.crowded}, price_changes};
    prices->lowest_price = fmin(prices->lowest_price, price);
    prices->highest_price = fmax(prices->highest_price, price);
}

static void index_slots(struct price_curve *prices, size_t slots)
{
    double last_s = prices->steps[prices->count - 1].from_s;
    prices->slot_count = (double)slots;
    prices->slots_per_s = last_s > 0 ? (double)slots / last_s : 0;
    prices->slot_steps = MEM_NEW(unsigned, slots + 2);
    unsigned step = 0;
    for (size_t slot = 0; slot < slots + 2; slot++) {
        while (step + 1 < prices->count &&
               price_curve_slot(prices, prices->steps[step + 1].from_s) < slot)
            step++;
        prices->slot_steps[slot] = step;
    }
}

void price_curve_init(struct price_curve *prices, const struct energy_prices *energy, double now_s,
                      struct arrival_rate arrivals, size_t job_count)
{
    const struct tariff *tariff = energy->tariff;
    size_t step = tariff_step_at(tariff, now_s);
    size_t end = tariff->count - step > MOST_PRICE_STEPS ? step + MOST_PRICE_STEPS : tariff->count;
    *prices = (struct price_curve){
        .steps = MEM_NEW(struct price_step, end - step + RAMP_STEPS),
        .lowest_price = INFINITY,
        .highest_price = -INFINITY,
    };
    double concurrent = arrivals.jobs_per_s * arrivals.run_s;
    double most_sharing = MOST_SHARING * concurrent / (concurrent + HALF_SHARING_JOBS);
    double share_s =
        concurrent > 0 ? fmax(concurrent / JOBS_PER_SHARER, 1) / arrivals.jobs_per_s : 0;
    double crowd_s = concurrent > 0 ? arrivals.run_s : 0;
    /* Both ramps rise in steps that grow threefold. */
    double ramp_end_s = concurrent > 0 ? fmin(share_s, crowd_s) / 4 : INFINITY,
           ramp_at_s = ramp_end_s / 2;
    bool price_changes = false;
    for (double time_s = 0, ramp_steps = 1; isfinite(time_s);) {
        double sharing = most_sharing * ramp(ramp_at_s, share_s);
        add_step(prices, time_s, tariff->steps[step].price_per_kwh * energy->pue / JOULES_PER_KWH,
                 (struct price_sums){1 - sharing, sharing, ramp(ramp_at_s, crowd_s)},
                 price_changes);
        double price_end_s = step + 1 < end ? tariff->steps[step + 1].start_s - now_s : INFINITY;
        time_s = fmin(price_end_s, ramp_end_s);
        price_changes = time_s == price_end_s;
        step += price_changes;
        if (time_s == ramp_end_s) {
            ramp_at_s = 2 * ramp_end_s;
            ramp_end_s = ++ramp_steps < RAMP_STEPS ? 3 * ramp_end_s : INFINITY;
        }
    }
    index_slots(prices, prices->count + job_count);
    prices->expects_arrivals = concurrent > 0;
    prices->flat = prices->lowest_price == prices->highest_price;
    prices->price_scale = fmax(fabs(prices->lowest_price), fabs(prices->highest_price));
    if (prices->price_scale == 0)
        prices->price_scale = 1e-9 / JOULES_PER_KWH;
}

void price_curve_clear(struct price_curve *prices)
{
    free(prices->steps);
    free(prices->slot_steps);
}

double price_curve_per_watt(const struct price_curve *prices, double from_s, double to_s)
{
    struct price_sums from = from_s ? price_curve_at(prices, from_s) : (struct price_sums){0};
    struct price_sums to = price_curve_at(prices, to_s);
    return to.alone + to.shared - from.alone - from.shared;
}

static double step_price(const struct price_step *step)
{
    return step->slopes.alone + step->slopes.shared;
}

double price_curve_next_peak_s(const struct price_curve *prices, double from_s, double to_s)
{
    double lowest = step_price(&prices->steps[0]);
    for (size_t i = 1; !prices->flat && i < prices->count && prices->steps[i].from_s < to_s; i++) {
        double price = step_price(&prices->steps[i]);
        if (prices->steps[i].from_s >= from_s && prices->steps[i].price_changes &&
            price > lowest + fabs(lowest) / 10)
            return prices->steps[i].from_s;
        lowest = fmin(lowest, price);
    }
    return INFINITY;
}

double price_curve_sharing(const struct price_curve *prices, double from_s, double to_s)
{
    double shared = price_curve_at(prices, to_s).shared - price_curve_at(prices, from_s).shared;
    double price = price_curve_per_watt(prices, from_s, to_s);
    return price != 0 ? fmin(fmax(shared / price, 0), MOST_SHARING) : 0;
}

struct window_search {
    const struct price_curve *prices;
    double first_s, last_s, length_s;
    double best_s, best_price;
};

/* `at` is the step at which the run begins, or ends if `ends`; or NULL if it does neither. */
static void try_run(struct window_search *search, double start_s, const struct price_step *at,
                    bool ends)
{
    if (start_s < search->first_s || start_s > search->last_s)
        return;
    struct price_sums from = at && !ends ? at->sums : price_curve_at(search->prices, start_s);
    struct price_sums to =
        at && ends ? at->sums : price_curve_at(search->prices, start_s + search->length_s);
    double price = to.alone + to.shared - from.alone - from.shared;
    double tie = 1e-6 * search->prices->price_scale * search->length_s;
    if (price < search->best_price - tie ||
        (price < search->best_price + tie && start_s < search->best_s)) {
        search->best_price = price;
        search->best_s = start_s;
    }
}

static void try_start(struct window_search *search, double start_s)
{
    try_run(search, start_s, NULL, false);
}

/* The best run begins or ends at a change of price, or at an end of the range. */
static void try_steps(struct window_search *search, double from_s, double to_s, double offset_s,
                      size_t stride)
{
    const struct price_curve *prices = search->prices;
    for (size_t i = price_curve_step_at(prices, from_s + offset_s);
         i < prices->count && prices->steps[i].from_s <= to_s + offset_s; i += stride)
        try_run(search, prices->steps[i].from_s - offset_s, &prices->steps[i], offset_s > 0);
}

double price_curve_cheapest_start(const struct price_curve *prices, double first_s, double last_s,
                                  double length_s)
{
    if (prices->flat || last_s <= first_s)
        return first_s;
    struct window_search search = {prices, first_s, last_s, length_s, first_s, INFINITY};
    try_start(&search, first_s);
    try_start(&search, last_s);
    size_t first = price_curve_step_at(prices, first_s), last = price_curve_step_at(prices, last_s);
    size_t stride = 1 + (last - first) / COARSE_STARTS, lowest = first;
    try_steps(&search, first_s, last_s, 0, stride);
    for (size_t i = first; stride > 1 && i <= last; i++) {
        if (step_price(&prices->steps[i]) <
            step_price(&prices->steps[lowest]) - 1e-9 * prices->price_scale)
            lowest = i;
    }
    if (stride > 1)
        try_start(&search, prices->steps[lowest].from_s);

    size_t near = price_curve_step_at(prices, search.best_s);
    double from_s = prices->steps[near > stride ? near - stride : 0].from_s;
    double to_s = near + stride < prices->count ? prices->steps[near + stride].from_s : last_s;
    if (stride > 1)
        try_steps(&search, from_s, to_s, 0, 1);
    try_steps(&search, from_s, to_s, length_s, 1);
    return search.best_s;
}

double price_curve_next_change_s(const struct price_curve *prices, double after_s)
{
    for (size_t i = price_curve_step_at(prices, after_s) + 1; i < prices->count; i++)
        if (prices->steps[i].price_changes)
            return prices->steps[i].from_s;
    return INFINITY;
}
