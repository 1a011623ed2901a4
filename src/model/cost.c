#include "andreas/model/cost.h"

#include <math.h>
#include <sys/param.h>

/* Of a GPU's share of its node's rent. */
#define RENT_RISK 0.1

/* What is put on a run's account for each second. */
struct draw {
    double watts;
    double rent_per_s;
};

double cost_extra_watts(const struct node_use *use)
{
    if (use->gpu_watts <= 0 ||
        (use->rates->rent_per_s > 0 && power_watts(&use->rates->power, 1) == 0))
        return 0;
    double factor = use->rates->power_factor > 0 ? use->rates->power_factor : 1;
    return use->gpus * (use->gpu_watts * factor - power_gpu_watts(&use->rates->power));
}

static struct draw share_of(const struct node_use *use, int busy_gpus)
{
    return (struct draw){power_share_watts(&use->rates->power, busy_gpus, use->gpus),
                         use->rates->rent_per_s * use->gpus / MAX(busy_gpus, use->gpus)};
}

static struct draw draw_beside(const struct node_use *use, const struct occupancy *others,
                               enum cost_basis basis)
{
    const struct node_rates *rates = use->rates;
    struct draw draw =
        basis == COST_SHARE
            ? share_of(use, others->gpus + use->gpus)
            : (struct draw){.watts = power_marginal_watts(&rates->power, others->gpus, use->gpus)};
    if (others->fill_chance > 0)
        draw.watts += others->fill_chance * (share_of(use, rates->gpus).watts - draw.watts);
    return draw;
}

/* The time from from_s to to_s in which others do not keep the node rented. */
static double cost_unpaid_s(const struct node_use *use, double from_s, double to_s)
{
    double unpaid_s = 0, step_s = -INFINITY, paid_s = MAX(use->rates->paid_until_s, from_s);
    for (size_t i = 0; i < use->other_count && step_s < to_s; i++) {
        if (use->others[i].gpus > 0) {
            unpaid_s += MAX(step_s - paid_s, 0);
            paid_s = MAX(paid_s, use->others[i].until_s + use->rates->linger_s);
        }
        step_s = use->others[i].until_s;
    }
    return unpaid_s + MAX(to_s - paid_s, 0);
}

double cost_rent_risk_per_s(const struct node_rates *rates)
{
    return RENT_RISK * rates->rent_per_s / MAX(rates->gpus, 1);
}

/* The time of the node that the run pays for alone, beyond any share. */
static double own_rented_s(const struct node_use *use, const struct cost_run *run, double end_s,
                           enum cost_basis basis)
{
    double from_s = run->start_s - run->requested_s, to_s = end_s + use->rates->linger_s;
    return basis == COST_MARGINAL
               ? cost_unpaid_s(use, from_s, to_s)
               : cost_unpaid_s(use, from_s, run->start_s) + cost_unpaid_s(use, end_s, to_s);
}

/* Returns what that time would cost if the run had the node to itself. */
static double add_node(struct cost *cost, const struct energy_prices *prices,
                       const struct node_use *use, double from_s, double to_s,
                       enum cost_basis basis)
{
    static const struct occupancy nobody = {.until_s = INFINITY};
    const struct node_rates *rates = use->rates;
    double extra_watts = cost_extra_watts(use), alone = 0;
    double alone_watts = power_watts(&rates->power, use->gpus) + extra_watts;
    cost->gpu_joules +=
        (use->gpus * power_gpu_watts(&rates->power) + extra_watts) * (to_s - from_s);
    for (size_t i = 0; from_s < to_s; i++) {
        const struct occupancy *others = i < use->other_count ? &use->others[i] : &nobody;
        double until_s = MIN(others->until_s, to_s), length_s = until_s - from_s;
        if (length_s <= 0)
            continue;
        struct draw draw = draw_beside(use, others, basis);
        double per_watt = prices->pue * tariff_cost_per_watt(prices->tariff, from_s, until_s);
        cost->energy_kwh += (draw.watts + extra_watts) * prices->pue * length_s / JOULES_PER_KWH;
        cost->energy += (draw.watts + extra_watts) * per_watt;
        cost->rent += draw.rent_per_s * length_s;
        alone += alone_watts * per_watt + rates->rent_per_s * length_s;
        from_s = until_s;
    }
    return alone;
}

static double mean_length_s(const struct cost_run *run)
{
    double length_s = run->lead_s + duration_mean_s(run->work) - run->ahead_s;
    return MAX(length_s, 0);
}

/* The mean of max(0, x) for x uniform within `spread` of `mean`. */
static double uniform_excess(double mean, double spread)
{
    if (mean >= spread)
        return mean;
    return mean <= -spread ? 0 : (mean + spread) * (mean + spread) / (4 * spread);
}

/* Each costs a restart and the work since the last checkpoint, and puts the finish off by as much.
 * It is never a gain, even at a negative price. */
static void add_interruptions(struct cost *cost, const struct job_costs *job, double count,
                              double length_s, double finish_s, double alone_per_s)
{
    double loss_s = (job->checkpoint_s > 0 ? MIN(job->checkpoint_s, length_s) : length_s) / 2;
    double setback_s = loss_s + job->restart_s, over_s = finish_s - job->deadline_s;
    cost->interruption += count * setback_s * MAX(alone_per_s, 0);
    cost->late_s += count * (uniform_excess(over_s + setback_s, loss_s) - MAX(over_s, 0));
    cost->delay += count * setback_s * job->delay_per_s;
}

struct cost cost_of_timing(const struct job_costs *job, const struct cost_run *run,
                           double interruptions_per_s, double alone_per_s)
{
    struct cost cost = {0};
    double length_s = mean_length_s(run), finish_s = run->start_s + length_s + run->after_s;
    if (run->after_s <= 0) {
        double allowed_s = job->deadline_s - run->start_s - run->lead_s + run->ahead_s;
        cost.late_s = duration_mean_over_s(run->work, allowed_s);
        cost.miss_chance = cost.late_s > 0 ? duration_chance_over(run->work, allowed_s) : 0;
        if (job->delay_per_s > 0)
            cost.delay = job->delay_per_s * MAX(finish_s - job->ideal_finish_s, 0);
    }
    if (interruptions_per_s > 0)
        add_interruptions(&cost, job, interruptions_per_s * length_s, length_s, finish_s,
                          alone_per_s);
    cost.lateness = cost.late_s * job->late_per_s;
    return cost;
}

struct cost cost_of_run(const struct energy_prices *prices, const struct job_costs *job,
                        const struct cost_run *run, enum cost_basis basis)
{
    struct cost cost = {0};
    double length_s = mean_length_s(run), interruptions_per_s = 0, alone = 0, replacement_s = 0;
    for (size_t i = 0; i < run->node_count; i++) {
        const struct node_use *use = &run->nodes[i];
        if (use->gpus <= 0)
            continue;
        alone += add_node(&cost, prices, use, run->start_s, run->start_s + length_s, basis);
        if (use->rates->rent_per_s > 0 && (job || basis == COST_MARGINAL))
            cost.rent +=
                use->rates->rent_per_s * own_rented_s(use, run, run->start_s + length_s, basis);
        interruptions_per_s += use->rates->interruptions_per_s;
        replacement_s = MAX(replacement_s, use->rates->replacement_s);
    }
    if (job) {
        struct job_costs set_back = *job;
        set_back.restart_s += replacement_s;
        struct cost timing = cost_of_timing(&set_back, run, interruptions_per_s,
                                            length_s > 0 ? alone / length_s : 0);
        cost_add(&cost, &timing);
    }
    return cost;
}

void cost_add(struct cost *sum, const struct cost *more)
{
    sum->energy_kwh += more->energy_kwh;
    sum->gpu_joules += more->gpu_joules;
    sum->energy += more->energy;
    sum->rent += more->rent;
    sum->interruption += more->interruption;
    sum->late_s += more->late_s;
    sum->lateness += more->lateness;
    sum->delay += more->delay;
    sum->miss_chance += more->miss_chance;
}

double cost_total(const struct cost *cost)
{
    return cost->energy + cost->rent + cost->interruption + cost->lateness + cost->delay;
}

double cost_bill(const struct cost *cost)
{
    return cost->energy + cost->rent + cost->interruption;
}

double cost_billed_rent(const struct cost *cost)
{
    return cost->rent > 0
               ? cost->rent * (1 + cost->interruption / (cost->rent + MAX(cost->energy, 0)))
               : 0;
}

double cost_shown(const struct cost *cost)
{
    return cost_total(cost) - cost->delay;
}
