#include "forecast.h"

#include <math.h>
#include <stdlib.h>

#include "andreas/base/mem.h"

/* Newcomers never make sharing certain. */
#define MOST_SHARING 0.95
/* With this many jobs running at a time, it is half as likely as it can get. */
#define HALF_SHARING_JOBS 1
/* Arrivals that it takes for one to share a given node. */
#define ARRIVALS_TO_SHARE 1

enum {
    RAMP_STEPS = 8,
    MOST_PRICE_STEPS = 4096,
    COARSE_STARTS = 32,
};

static double ramp(double time_s, double scale_s)
{
    return scale_s > 0 ? time_s / (time_s + scale_s) : 0;
}

static void add_step(struct forecast *forecast, double from_s, double price,
                     struct forecast_sums shares, bool price_changes)
{
    struct forecast_sums sums = {0};
    if (forecast->count)
        sums = forecast_at(forecast, from_s);
    forecast->steps[forecast->count++] = (struct forecast_step){
        from_s, sums, {price * shares.alone, price * shares.shared, shares.crowded}, price_changes};
    forecast->lowest_price = fmin(forecast->lowest_price, price);
    forecast->highest_price = fmax(forecast->highest_price, price);
}

void forecast_init(struct forecast *forecast, const struct energy_prices *prices, double now_s,
                   struct demand demand)
{
    const struct tariff *tariff = prices->tariff;
    size_t step = tariff_step_at(tariff, now_s);
    size_t end = tariff->count - step > MOST_PRICE_STEPS ? step + MOST_PRICE_STEPS : tariff->count;
    *forecast = (struct forecast){
        .steps = MEM_NEW(struct forecast_step, end - step + RAMP_STEPS),
        .lowest_price = INFINITY,
        .highest_price = -INFINITY,
    };
    double concurrent = demand.jobs_per_s * demand.run_s;
    double most_sharing = MOST_SHARING * concurrent / (concurrent + HALF_SHARING_JOBS);
    double share_s = concurrent > 0 ? ARRIVALS_TO_SHARE / demand.jobs_per_s : 0;
    double crowd_s = concurrent > 0 ? demand.run_s : 0;
    /* Both ramps rise in steps that grow threefold. */
    double ramp_end_s = concurrent > 0 ? fmin(share_s, crowd_s) / 4 : INFINITY,
           ramp_at_s = ramp_end_s / 2;
    bool price_changes = false;
    for (double time_s = 0, ramp_steps = 1; isfinite(time_s);) {
        double sharing = most_sharing * ramp(ramp_at_s, share_s);
        add_step(forecast, time_s, tariff->steps[step].price_per_kwh * prices->pue / JOULES_PER_KWH,
                 (struct forecast_sums){1 - sharing, sharing, ramp(ramp_at_s, crowd_s)},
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
    forecast->expects_arrivals = concurrent > 0;
    forecast->flat = forecast->lowest_price == forecast->highest_price;
    forecast->price_scale = fmax(fabs(forecast->lowest_price), fabs(forecast->highest_price));
    if (forecast->price_scale == 0)
        forecast->price_scale = 1e-9 / JOULES_PER_KWH;
}

void forecast_clear(struct forecast *forecast)
{
    free(forecast->steps);
}

double forecast_price(const struct forecast *forecast, double from_s, double to_s)
{
    struct forecast_sums from = forecast_at(forecast, from_s), to = forecast_at(forecast, to_s);
    return to.alone + to.shared - from.alone - from.shared;
}

static double step_price(const struct forecast_step *step)
{
    return step->slopes.alone + step->slopes.shared;
}

double forecast_next_peak_s(const struct forecast *forecast, double from_s, double to_s)
{
    double lowest = step_price(&forecast->steps[0]);
    for (size_t i = 1; !forecast->flat && i < forecast->count && forecast->steps[i].from_s < to_s;
         i++) {
        double price = step_price(&forecast->steps[i]);
        if (forecast->steps[i].from_s >= from_s && forecast->steps[i].price_changes &&
            price > lowest + fabs(lowest) / 10)
            return forecast->steps[i].from_s;
        lowest = fmin(lowest, price);
    }
    return INFINITY;
}

double forecast_sharing(const struct forecast *forecast, double from_s, double to_s)
{
    double shared = forecast_at(forecast, to_s).shared - forecast_at(forecast, from_s).shared;
    double price = forecast_price(forecast, from_s, to_s);
    return price != 0 ? fmin(fmax(shared / price, 0), MOST_SHARING) : 0;
}

struct window_search {
    const struct forecast *forecast;
    double first_s, last_s, length_s;
    double best_s, best_price;
};

static void try_start(struct window_search *search, double start_s)
{
    if (start_s < search->first_s || start_s > search->last_s)
        return;
    double price = forecast_price(search->forecast, start_s, start_s + search->length_s);
    double tie = 1e-6 * search->forecast->price_scale * search->length_s;
    if (price < search->best_price - tie ||
        (price < search->best_price + tie && start_s < search->best_s)) {
        search->best_price = price;
        search->best_s = start_s;
    }
}

/* The best run begins or ends at a change of price, or at an end of the range. */
static void try_steps(struct window_search *search, double from_s, double to_s, double offset_s,
                      size_t stride)
{
    const struct forecast *forecast = search->forecast;
    for (size_t i = forecast_step_at(forecast, from_s + offset_s);
         i < forecast->count && forecast->steps[i].from_s <= to_s + offset_s; i += stride)
        try_start(search, forecast->steps[i].from_s - offset_s);
}

double forecast_cheapest_start(const struct forecast *forecast, double first_s, double last_s,
                               double length_s)
{
    if (forecast->flat || last_s <= first_s)
        return first_s;
    struct window_search search = {forecast, first_s, last_s, length_s, first_s, INFINITY};
    try_start(&search, first_s);
    try_start(&search, last_s);
    size_t first = forecast_step_at(forecast, first_s), last = forecast_step_at(forecast, last_s);
    size_t stride = 1 + (last - first) / COARSE_STARTS, lowest = first;
    try_steps(&search, first_s, last_s, 0, stride);
    for (size_t i = first; stride > 1 && i <= last; i++) {
        if (step_price(&forecast->steps[i]) <
            step_price(&forecast->steps[lowest]) - 1e-9 * forecast->price_scale)
            lowest = i;
    }
    try_start(&search, forecast->steps[lowest].from_s);

    size_t near = forecast_step_at(forecast, search.best_s);
    double from_s = forecast->steps[near > stride ? near - stride : 0].from_s;
    double to_s = near + stride < forecast->count ? forecast->steps[near + stride].from_s : last_s;
    try_steps(&search, from_s, to_s, 0, 1);
    try_steps(&search, from_s, to_s, length_s, 1);
    return search.best_s;
}
