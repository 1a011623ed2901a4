#include "andreas/model/cost.h"

#include <sys/param.h>

void cost_add_energy(struct cost *cost, const struct energy_prices *prices, double watts,
                     double from_s, double to_s)
{
    if (to_s <= from_s)
        return;
    cost->energy_kwh += watts * prices->pue * (to_s - from_s) / JOULES_PER_KWH;
    cost->energy += watts * prices->pue * tariff_cost_per_watt(prices->tariff, from_s, to_s);
}

void cost_add_lateness(struct cost *cost, double finish_s, double deadline_s,
                       double late_cost_per_s)
{
    double late_s = MAX(finish_s - deadline_s, 0);
    cost->late_s += late_s;
    cost->lateness += late_s * late_cost_per_s;
}

struct cost cost_of_run(const struct energy_prices *prices, const struct cost_run *run)
{
    struct cost cost = {0};
    double finish_s = run->start_s + run->run_s;
    double alone_from_s =
        run->busy_gpus > 0 ? MIN(MAX(run->busy_until_s, run->start_s), finish_s) : run->start_s;
    cost_add_energy(&cost, prices, power_marginal_watts(run->power, run->busy_gpus, run->gpus),
                    run->start_s, alone_from_s);
    cost_add_energy(&cost, prices, power_watts(run->power, run->gpus), alone_from_s, finish_s);
    cost_add_lateness(&cost, finish_s, run->deadline_s, run->late_cost_per_s);
    return cost;
}

double cost_total(const struct cost *cost)
{
    return cost->energy + cost->lateness;
}
