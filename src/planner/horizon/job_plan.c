#include "job_plan.h"

#include <limits.h>
#include <sys/param.h>

#include "rent.h"
#include "search_bias.h"

/* A plan that ends just in time allows for this many sigmas above the median: 98 runs in 100. */
#define SAFE_SIGMAS 2.05
/* For a job with a confidence, this many beyond it, so that a small slip does not break it. */
#define SPARE_SIGMAS 0.4
/* Beyond this sigma, one job's end is no time to plan the next one's start by. */
#define VAGUE_SIGMA 0.12

static bool same_shape(struct duration a, struct duration b)
{
    double limit = a.limit_s * b.median_s;
    return a.sigma == b.sigma && fabs(limit - b.limit_s * a.median_s) <= 1e-9 * limit;
}

size_t schedule_job_work_count(const struct snapshot_job *input)
{
    const struct snapshot_job_spec *spec = &input->spec;
    for (size_t c = 1; c < spec->config_count; c++)
        if (spec->endless || !same_shape(spec->configs[c].run, spec->configs[0].run))
            return spec->config_count;
    return spec->config_count > 0;
}

static double safe_sigmas(struct schedule *schedule, double confidence)
{
    if (confidence <= 0)
        return SAFE_SIGMAS;
    if (confidence != schedule->last_confidence) {
        schedule->last_confidence = confidence;
        schedule->last_safe_sigmas = duration_sigmas_for(confidence) + SPARE_SIGMAS;
    }
    return schedule->last_safe_sigmas;
}

static void estimate_work(struct schedule *schedule, struct schedule_job *job)
{
    const struct snapshot_job_spec *spec = &job->input->spec;
    size_t count = job->one_sigma ? 1 : spec->config_count;
    job->vague = count && !spec->endless;
    double sigmas = safe_sigmas(schedule, spec->confidence);
    for (size_t c = 0; c < count; c++) {
        struct duration share = snapshot_work_left(job->input, &spec->configs[c]);
        double mean = duration_mean_s(share), safe = duration_at_sigmas_s(share, sigmas);
        job->works[c] = (struct work_left){share, mean, greater(safe - mean, 0)};
        job->vague &= spec->configs[c].run.sigma > VAGUE_SIGMA;
    }
}

/* A bound: the cost of time is convex, so a finish that is certain costs the least. */
static double least_time_cost(const struct job_costs *costs, double finish_s)
{
    return costs->late_per_s * greater(finish_s - costs->deadline_s, 0) +
           costs->delay_per_s * greater(finish_s - costs->ideal_finish_s, 0);
}

/* Of a run that starts now. Far from the deadline the quicker bound is as good. */
static double least_timing(const struct schedule_job *job, const struct work_left *work,
                           double whole_s)
{
    if (fabs(work->mean * whole_s - job->costs.deadline_s) >= 2 * work->margin * whole_s)
        return least_time_cost(&job->costs, work->mean * whole_s);
    struct cost_run at_once = {.work = duration_times(work->share, whole_s)};
    struct cost timing = cost_of_timing(&job->costs, &at_once, 0, 0);
    return cost_total(&timing);
}

static bool is_possible(const struct schedule *schedule, const struct snapshot_job *input,
                        const struct snapshot_config *config)
{
    const struct pool *pool = &schedule->pools[config->type];
    for (int s = 0; s < config->pod_set_count; s++)
        if (!resources_fit(
                config->pod_sets[s].requests,
                schedule->pools[snapshot_set_type(config, &config->pod_sets[s])].largest))
            return false;
    return pool->count &&
           (snapshot_requests(config).gpus <= (int64_t)pool->count * pool->largest.gpus ||
            snapshot_mixes_types(config)) &&
           snapshot_quotas_admit(schedule->snap, input, config);
}

/* Its rent as watts, at the price that its fees are counted in. */
static double rent_watts(const struct schedule *schedule, double rent_per_s)
{
    return rent_per_s / schedule->prices.price_scale;
}

/* What is safe for it is judged among the GPUs that it can have without rent, if there are any. */
static void weigh_safety(const struct schedule *schedule, struct schedule_job *job, size_t c,
                         double watts)
{
    const struct snapshot_config *config = &job->input->spec.configs[c];
    const struct pool *pool = &schedule->pools[config->type];
    const struct work_left *work = job_work(job, c);
    double whole_s = config->run.median_s / pool->top_speed, run_s = work->mean * whole_s;
    double safe_s = run_s + work->margin * whole_s;
    int pods = snapshot_pod_count(config);
    if (pool->all_spot) {
        const struct node_rates *rates = &schedule->rates[schedule->by_merit[pool->first]];
        safe_s += rent_setbacks_s(job, rates->interruptions_per_s, rates->replacement_s, run_s);
    }
    if (safe_s >= job->safest_s)
        return;
    job->safest_s = safe_s;
    double most_watts = greater(watts, pods * pool->lone_gpu_watts) +
                        snapshot_requests(config).gpus * config->gpu_watts;
    if (job->needs_rent)
        most_watts += pods * rent_watts(schedule, pool->node_rent_per_s);
    job->safest_cost = most_watts * run_s * schedule->prices.price_scale;
}

static bool needs_rent(struct schedule *schedule, const struct snapshot_job *input)
{
    for (size_t c = 0; schedule->owned && c < input->spec.config_count; c++)
        if (is_possible(schedule, input, &input->spec.configs[c]) &&
            rent_is_avoidable(schedule, &input->spec.configs[c]))
            return false;
    return schedule->owned;
}

static void weigh_configs(struct schedule *schedule, struct schedule_job *job)
{
    const struct snapshot_job *input = job->input;
    double least_joules = INFINITY, least_energy = INFINITY, least_lateness = INFINITY;
    job->shortest_s = job->safest_s = job->fair_cost = INFINITY;
    job->needs_rent = needs_rent(schedule, input);
    job->narrowest_gpus = INT_MAX;
    for (size_t c = 0; c < input->spec.config_count; c++) {
        const struct snapshot_config *config = &input->spec.configs[c];
        const struct pool *pool = &schedule->pools[config->type];
        struct prospect *prospect = &job->prospects[c];
        int gpus = snapshot_requests(config).gpus;
        *prospect = (struct prospect){.cheap_start_s = NAN, .least_cost = INFINITY};
        job->narrowest_gpus = MIN(job->narrowest_gpus, config->pod_sets->requests.gpus);
        if (!is_possible(schedule, input, config))
            continue;
        const struct work_left *work = job_work(job, c);
        double whole_s = config->run.median_s / pool->top_speed;
        double run_s = work->mean * whole_s;
        double lateness = least_timing(job, work, whole_s);
        double price = schedule->prices.lowest_price;
        double least_watts = config->gpu_watts > 0 ? 0 : pool->least_gpu_watts;
        /* At a negative price there is no bound; this is far enough below any gain. */
        prospect->least_energy =
            price * gpus * run_s * (price < 0 ? 100 * pool->full_gpu_watts : least_watts);
        prospect->least_cost = lateness + prospect->least_energy;
        least_energy = lesser(least_energy, prospect->least_energy);
        least_lateness = lesser(least_lateness, lateness);
        double watts = greater(pool->full_gpu_watts, 1e-3) * gpus,
               rent_per_s = pool->gpu_rent_per_s * gpus;
        if (lateness + (rent_per_s + watts * price) * run_s < job->fair_cost)
            job->fair_cost = lesser(job->fair_cost,
                                    lateness + rent_per_s * run_s +
                                        watts * price_curve_per_watt(&schedule->prices, 0, run_s));
        job->shortest_s = lesser(job->shortest_s, run_s);
        if (!schedule->owned || job->needs_rent || rent_is_avoidable(schedule, config))
            weigh_safety(schedule, job, c, watts);
        watts += rent_watts(schedule, rent_per_s);
        if (watts * run_s < least_joules) {
            least_joules = watts * run_s;
            job->money_per_s = watts * schedule->prices.price_scale;
            job->frugal_s = config->run.median_s;
        }
    }
    if (isinf(job->shortest_s))
        job->shortest_s = job->safest_s = job->fair_cost = 0;
    else
        job->least_cost = least_energy + least_lateness;
}

static struct node_assignment current_assignment(struct schedule *schedule,
                                                 const struct schedule_job *job)
{
    const struct snapshot_job *input = job->input;
    const struct snapshot_config *config = &input->spec.configs[input->status.config];
    int *nodes =
        (int *)schedule_keep_nodes(schedule, input->status.nodes, snapshot_pod_count(config));
    pod_sets_sort(config, nodes);
    struct node_assignment assignment = assignment_at(schedule, job, input->status.config, nodes);
    assignment.stays = true;
    return assignment;
}

void schedule_job_init(struct schedule *schedule, struct schedule_job *job)
{
    const struct snapshot_job *input = job->input;
    job->release_s = fmax(0, input->status.not_before_s - schedule->now_s);
    job->costs = snapshot_job_costs(input);
    job->costs.deadline_s -= schedule->now_s;
    job->costs.ideal_finish_s -= schedule->now_s;
    job->pinned = !snapshot_movable(input, schedule->now_s);
    job->eager =
        input->spec.prompt || (isinf(input->spec.deadline_s) && input->spec.delay_cost_per_s <= 0);
    job->blocked_since_s = INFINITY;
    estimate_work(schedule, job);
    if (input->status.nodes) {
        job->current = current_assignment(schedule, job);
        job->lost_work = input->spec.restartable ? input->status.done
                                                 : input->status.lost_s / job->current.run_s;
    }
    weigh_configs(schedule, job);
}

struct node_assignment assignment_at(const struct schedule *schedule,
                                     const struct schedule_job *job, size_t config,
                                     const int *nodes)
{
    const struct snapshot *snap = schedule->snap;
    const struct snapshot_config *shape = &job->input->spec.configs[config];
    struct node_assignment assignment = {
        .config = config,
        .nodes = nodes,
        .run_s = snapshot_pod_count(shape) == 1
                     ? shape->run.median_s * (1 + shape->span_penalty[SPAN_NODE]) /
                           snap->nodes[*nodes].spec.speed
                     : snapshot_run_s(snap, shape, nodes),
        .ready_s = job->input->status.nodes ? snap->stop_delay_s : 0,
    };
    for (struct node_cursor at = node_cursor_of(shape, nodes); node_cursor_next(&at);) {
        const struct snapshot_node *node = &snap->nodes[at.node];
        int missing = at.used.gpus - schedule->nodes[at.node].idle_gpus;
        assignment.ready_s = greater(assignment.ready_s, node->spec.startup_s);
        if (missing > 0 && node->status.draining_gpus)
            assignment.ready_s =
                greater(assignment.ready_s, node->status.drained_s - schedule->now_s);
        if (missing > node->status.draining_gpus)
            assignment.ready_s = greater(assignment.ready_s, snap->stop_delay_s);
        assignment.scatters |= job->bias.scatter_fee > 0 && at.used.gpus < node->spec.gpus &&
                               !schedule->nodes[at.node].has_unstoppable;
        assignment.may_fault |=
            node->status.faults_per_s > 0 || node->spec.interruptions_per_day > 0;
        assignment.rents |= node->spec.rent_per_hour > 0;
    }
    if (assignment.rents)
        rent_time_assignment(schedule, job, &assignment);
    return assignment;
}

inline double job_plan_lead_s(const struct schedule *schedule, const struct schedule_job *job,
                              const struct job_plan *plan, int run)
{
    const struct snapshot_job *input = job->input;
    const struct run_span *own = &plan->runs[run];
    if (own->assignment.stays)
        return greater(0, input->status.progress_from_s - schedule->now_s);
    double ready_s = own->assignment.ready_s;
    if (run)
        ready_s = greater(ready_s, plan->runs[0].end_s + schedule->snap->stop_delay_s);
    return greater(own->start_s > 0 ? own->assignment.startup_s : 0, ready_s - own->start_s) +
           schedule->snap->start_delay_s +
           (run || input->status.has_run ? input->spec.restart_s : 0);
}

inline double job_plan_last_work(const struct schedule *schedule, const struct schedule_job *job,
                                 const struct job_plan *plan)
{
    const struct run_span *first = &plan->runs[0];
    double work = job_work(job, plan->runs[plan->count - 1].assignment.config)->mean;
    if (plan->count == 1)
        return work + (first->assignment.stays ? 0 : job->lost_work);
    double progress_s = first->end_s - first->start_s - job_plan_lead_s(schedule, job, plan, 0);
    double first_work = job_work(job, first->assignment.config)->mean + job->lost_work;
    double first_left = first_work - greater(0, progress_s) / first->assignment.run_s;
    return first_left * ((work + job->lost_work) / first_work);
}

void job_plan_time(const struct schedule *schedule, const struct schedule_job *job,
                   struct job_plan *plan)
{
    struct run_span *last = &plan->runs[plan->count - 1];
    double run_s = job_plan_last_work(schedule, job, plan) * last->assignment.run_s;
    last->end_s = last->start_s + job_plan_lead_s(schedule, job, plan, plan->count - 1) +
                  greater(run_s, 4 * SLIVER_S);
}

double job_plan_safe_finish_s(const struct schedule_job *job,
                              const struct node_assignment *assignment)
{
    /* No wait saves more than all its electricity. */
    if (isinf(job->costs.deadline_s) && job->costs.delay_per_s > 0)
        return assignment_left_s(job, assignment) * (1 + job->money_per_s / job->costs.delay_per_s);
    return job->costs.deadline_s - assignment_margin_s(job, assignment) -
           search_bias_slip_s(job, INFINITY);
}

struct cost_run job_plan_cost_run(const struct schedule_job *job, const struct job_plan *plan,
                                  int run)
{
    const struct run_span *own = &plan->runs[run], *last = &plan->runs[plan->count - 1];
    double length_s = own->end_s - own->start_s;
    if (own != last)
        return (struct cost_run){.start_s = own->start_s,
                                 .work.median_s = length_s,
                                 .after_s = last->end_s - own->end_s};
    const struct work_left *work = job_work(job, own->assignment.config);
    double extra_s = length_s - assignment_left_s(job, &own->assignment);
    return (struct cost_run){
        .start_s = own->start_s,
        .lead_s = greater(extra_s, 0),
        .work = duration_times(work->share, own->assignment.run_s),
        .ahead_s = greater(-extra_s, 0),
    };
}

static struct cost run_timing(const struct schedule *schedule, const struct schedule_job *job,
                              const struct job_plan *plan, int run)
{
    const struct run_span *own = &plan->runs[run];
    struct cost_run priced = job_plan_cost_run(job, plan, run);
    if (!own->assignment.may_fault || own->end_s <= own->start_s)
        return cost_of_timing(&job->costs, &priced, 0, 0);
    double faults_per_s = 0, watts = 0, rent_per_s = 0, replacement_s = 0;
    for (struct node_cursor at = assignment_cursor(job, &own->assignment); node_cursor_next(&at);) {
        const struct schedule_node *node = &schedule->nodes[at.node];
        faults_per_s += node->rates->interruptions_per_s;
        rent_per_s += node->rates->rent_per_s;
        replacement_s = greater(replacement_s, node->rates->replacement_s);
        watts += power_watts(&node->rates->power, at.used.gpus) +
                 node_extra_watts(node, at.config, at.used.gpus);
    }
    double alone = watts * price_curve_per_watt(&schedule->prices, own->start_s, own->end_s);
    struct job_costs costs = job->costs;
    costs.restart_s += replacement_s;
    return cost_of_timing(&costs, &priced, faults_per_s,
                          rent_per_s + alone / (own->end_s - own->start_s));
}

struct cost job_plan_timing(const struct schedule *schedule, const struct schedule_job *job,
                            const struct job_plan *plan)
{
    struct cost cost = run_timing(schedule, job, plan, plan->count - 1);
    if (plan->count == 2 && plan->runs[0].assignment.may_fault) {
        struct cost first = run_timing(schedule, job, plan, 0);
        cost_add(&cost, &first);
    }
    return cost;
}

double job_plan_penalty(const struct schedule *schedule, const struct schedule_job *job,
                        const struct job_plan *plan)
{
    struct cost timing = job_plan_timing(schedule, job, plan);
    return (job_plan_rents(plan) ? rent_risk(schedule, job, plan) : 0) + cost_total(&timing) +
           job->bias.caution_per_s * timing.late_s + search_bias_of_plan(job, plan);
}

double job_plan_least_cost(const struct schedule_job *job, const struct job_plan *plan)
{
    const struct run_span *run = &plan->runs[0];
    return plan->count == 1 && !run->assignment.stays
               ? job->prospects[run->assignment.config].least_energy +
                     least_time_cost(&job->costs, run->end_s)
               : -INFINITY;
}

double job_plan_least_penalty(const struct schedule_job *job, const struct job_plan *plan)
{
    return least_time_cost(&job->costs, plan->runs[plan->count - 1].end_s) +
           search_bias_of_plan(job, plan);
}
