#include "booking.h"

#include "andreas/base/mem.h"
#include "job_plan.h"
#include "rent.h"

/* What `gpus` more would add on the node over the run. */
static double added_cost(const struct schedule *schedule, const struct schedule_node *node,
                         const struct schedule_job *job, const struct run_span *run, int gpus)
{
    const struct snapshot_config *config = assignment_config(job, &run->assignment);
    struct price_sums from = price_curve_at(&schedule->prices, run->start_s);
    struct price_sums to = price_curve_at(&schedule->prices, run->end_s);
    double extra_watts = node_extra_watts(node, config, gpus);
    double cost =
        (gpus * node->full_gpu_watts + extra_watts) * (to.shared - from.shared) +
        gpus * search_bias_scarcity(&job->bias, config->type) * (to.crowded - from.crowded);
    if (run->assignment.rents)
        cost += rent_added_on(schedule, (int)(node - schedule->nodes), run->start_s, run->end_s);
    const struct timeline *timeline = &node->timeline;
    double alone = from.alone;
    for (size_t at = timeline_point_at(timeline, run->start_s);; at++) {
        const struct timeline_point *point = &timeline->points[at];
        bool last = at + 1 == timeline->count || point[1].from_s >= run->end_s;
        double next_alone = last ? to.alone : point[1].alone;
        cost += (node_watts(node, point->used.gpus + gpus) - node_watts(node, point->used.gpus) +
                 extra_watts) *
                (next_alone - alone);
        if (last)
            return cost;
        alone = next_alone;
    }
}

static void list_job(struct schedule *schedule, struct schedule_node *node, int job, int sign)
{
    if (sign > 0) {
        if (node->job_count == node->job_capacity) {
            int *own = node->jobs == node->first_jobs
                           ? mem_copy(node->jobs, node->job_count, sizeof *own)
                           : node->jobs;
            node->jobs = mem_resize(own, node->job_capacity *= 2, sizeof *own);
        }
        node->jobs[node->job_count++] = job;
    } else {
        size_t at = --node->job_count;
        while (node->jobs[at] != job)
            at--;
        node->jobs[at] = node->jobs[node->job_count];
    }
    if (node->rank >= 0 && !node->closes && node->job_count == (sign > 0))
        schedule->unbooked[node->rank / 64] ^= UINT64_C(1) << (node->rank % 64);
}

/* Returns 0 unless it is to be priced. */
static inline double change_run(struct schedule *schedule, const struct schedule_job *job,
                                const struct run_span *run, int sign, bool priced)
{
    const struct snapshot_job *input = job->input;
    const struct snapshot_config *config = assignment_config(job, &run->assignment);
    double cost = 0;
    for (struct node_cursor at = assignment_cursor(job, &run->assignment); node_cursor_next(&at);) {
        struct schedule_node *node = &schedule->nodes[at.node];
        if (sign > 0 && priced)
            cost += added_cost(schedule, node, job, run, at.used.gpus);
        timeline_book(&node->timeline, &schedule->prices, run->start_s, run->end_s,
                      resources_times(at.used, sign));
        if (sign < 0 && priced)
            cost += added_cost(schedule, node, job, run, at.used.gpus);
        list_job(schedule, node, (int)(job - schedule->jobs), sign);
        schedule->steps += 4;
    }
    for (size_t i = 0; i < input->spec.quota_count; i++) {
        size_t q = input->spec.quotas[i];
        double to_s = terms_of_quota(schedule->snap, q).to_s;
        timeline_book(&schedule->quotas[q], &schedule->prices, run->start_s,
                      to_s > 0 ? lesser(to_s, run->end_s) : run->end_s,
                      resources_times(terms_quota_use(schedule->snap, config, q), sign));
    }
    if (extras_in(config))
        extra_timelines_book(&schedule->extras, &schedule->prices, config, run->assignment.nodes,
                             run->start_s, run->end_s, sign);
    if (run->start_s == 0) {
        (sign > 0 ? capacity_take : capacity_release)(
            &schedule->capacity, input, run->assignment.config, run->assignment.nodes);
        for (int s = 0; s < config->pod_set_count; s++)
            schedule->pools[snapshot_set_type(config, &config->pod_sets[s])].releases += sign < 0;
    }
    return cost;
}

static double change_plan(struct schedule *schedule, const struct schedule_job *job, int sign)
{
    double cost = job->plan.count ? job_plan_penalty(schedule, job, &job->plan) : 0;
    for (int run = 0; run < job->plan.count; run++)
        cost += change_run(schedule, job, &job->plan.runs[run], sign, true);
    return cost;
}

double schedule_book(struct schedule *schedule, struct schedule_job *job,
                     const struct job_plan *plan)
{
    job->plan = *plan;
    return job->cost = change_plan(schedule, job, +1);
}

double schedule_withdraw(struct schedule *schedule, struct schedule_job *job)
{
    return job->cost = change_plan(schedule, job, -1);
}

void schedule_lift(struct schedule *schedule, const struct schedule_job *job)
{
    for (int run = 0; run < job->plan.count; run++)
        change_run(schedule, job, &job->plan.runs[run], -1, false);
}

void schedule_put_back(struct schedule *schedule, const struct schedule_job *job)
{
    for (int run = 0; run < job->plan.count; run++)
        change_run(schedule, job, &job->plan.runs[run], +1, false);
}
