#include "outlook.h"

#include <stdlib.h>
#include <sys/param.h>

#include "../policies.h"
#include "andreas/base/mem.h"
#include "job_plan.h"
#include "rent.h"

/* The steps of the node's timeline that the run meets. Its rent may depend on any. */
static size_t count_others(const struct timeline *timeline, const struct run_span *run)
{
    if (run->assignment.rents)
        return timeline->count;
    return timeline_point_at(timeline, run->end_s) - timeline_point_at(timeline, run->start_s) + 1;
}

/* Writes no more than count_others() steps, and returns their number. */
static size_t list_others(const struct schedule *schedule, const struct node_cursor *own,
                          double from_s, double to_s, struct occupancy *out)
{
    const struct snapshot_node_spec *spec = &schedule->snap->nodes[own->node].spec;
    const struct timeline *timeline = &schedule->nodes[own->node].timeline;
    size_t count = 0;
    for (size_t at = timeline_point_at(timeline, from_s); from_s < to_s; at++) {
        double end_s =
            at + 1 < timeline->count ? lesser(to_s, timeline->points[at + 1].from_s) : to_s;
        int gpus =
            MIN(spec->held_gpus + timeline->points[at].used.gpus, spec->gpus - own->used.gpus);
        out[count++] = (struct occupancy){schedule->now_s + end_s, MAX(gpus, 0),
                                          price_curve_sharing(&schedule->prices, from_s, end_s)};
        from_s = end_s;
    }
    return count;
}

/* Other pods than the snapshot's are not counted on to keep a node rented. */
static size_t list_tenants(const struct schedule *schedule, const struct node_cursor *own,
                           const struct run_span *run, struct occupancy *out)
{
    const struct timeline *timeline = &schedule->nodes[own->node].timeline;
    for (size_t at = 0; at < timeline->count; at++) {
        double to_s = at + 1 < timeline->count ? timeline->points[at + 1].from_s : INFINITY;
        double from_s = greater(timeline->points[at].from_s, run->start_s),
               until_s = lesser(to_s, run->end_s);
        out[at] = (struct occupancy){
            schedule->now_s + to_s, timeline->points[at].used.gpus,
            from_s < until_s ? price_curve_sharing(&schedule->prices, from_s, until_s) : 0};
    }
    return timeline->count;
}

double outlook_running_from_s(const struct schedule *schedule, const struct schedule_job *job,
                              const struct job_plan *plan, int run)
{
    if (plan->runs[run].assignment.stays)
        return 0;
    return greater(0, plan->runs[run].start_s + job_plan_lead_s(schedule, job, plan, run) -
                          (run || job->input->status.has_run ? job->input->spec.restart_s : 0));
}

/* Nodes that are booked for a start draw nothing until its pods run. */
static struct cost price_run(const struct schedule *schedule, const struct schedule_job *job,
                             const struct job_plan *plan, int index, enum cost_basis basis)
{
    const struct run_span *span = &plan->runs[index];
    size_t node_count = 0, step_count = 0;
    for (struct node_cursor at = assignment_cursor(job, &span->assignment); node_cursor_next(&at);
         node_count++)
        step_count += count_others(&schedule->nodes[at.node].timeline, span);
    struct node_use *uses = mem_resize(NULL, node_count, sizeof *uses), *use = uses;
    struct occupancy *steps = mem_resize(NULL, step_count, sizeof *steps), *others = steps;
    double from_s = greater(outlook_running_from_s(schedule, job, plan, index), span->start_s);
    for (struct node_cursor at = assignment_cursor(job, &span->assignment); node_cursor_next(&at);
         use++) {
        *use =
            (struct node_use){&schedule->rates[at.node], at.used.gpus, at.config->gpu_watts, others,
                              schedule->nodes[at.node].rented
                                  ? list_tenants(schedule, &at, span, others)
                                  : list_others(schedule, &at, from_s, span->end_s, others)};
        others += use->other_count;
    }
    struct cost_run run = job_plan_cost_run(job, plan, index);
    run.start_s = schedule->now_s + from_s;
    run.ahead_s += from_s - span->start_s;
    run.requested_s = from_s - span->start_s;
    run.nodes = uses;
    run.node_count = node_count;
    struct job_costs costs = snapshot_job_costs(job->input);
    struct cost cost = cost_of_run(&schedule->snap->prices, &costs, &run, basis);
    free(uses);
    free(steps);
    return cost;
}

struct cost outlook_cost(const struct schedule *schedule, const struct schedule_job *job,
                         const struct job_plan *plan, enum cost_basis basis)
{
    struct cost sum = {0};
    for (int run = 0; run < plan->count; run++) {
        struct cost cost = price_run(schedule, job, plan, run, basis);
        cost_add(&sum, &cost);
    }
    if (plan->count == 2 && plan->runs[1].assignment.rents) /* the first may keep its nodes up */
        sum.rent -= rent_added(schedule, job, &plan->runs[1], NULL) -
                    rent_added(schedule, job, &plan->runs[1], plan->runs);
    return sum;
}

struct plan_outlook outlook_times(const struct schedule *schedule, const struct schedule_job *job,
                                  const struct job_plan *plan)
{
    if (!plan->count || plan->runs[plan->count - 1].start_s > SNAPSHOT_ENDLESS_S / 2)
        return (struct plan_outlook){.config = plan->count ? plan->runs[0].assignment.config : 0};
    struct plan_outlook outlook = {
        .known = true,
        .config = plan->runs[0].assignment.config,
        .start_s = schedule->now_s + outlook_running_from_s(schedule, job, plan, 0),
        .leg_count = plan->count,
    };
    for (int run = 0; run < plan->count; run++)
        outlook.legs[run] =
            (struct plan_leg){plan->runs[run].assignment.config,
                              schedule->now_s + outlook_running_from_s(schedule, job, plan, run),
                              schedule->now_s + plan->runs[run].end_s};
    struct cost_run last = job_plan_cost_run(job, plan, plan->count - 1);
    last.start_s += schedule->now_s;
    plan_outlook_finish(&outlook, job->input, &last);
    return outlook;
}

struct plan_outlook outlook_of(const struct schedule *schedule, const struct schedule_job *job,
                               const struct job_plan *plan)
{
    struct plan_outlook outlook = outlook_times(schedule, job, plan);
    if (outlook.known)
        outlook.cost = outlook_cost(schedule, job, plan, COST_SHARE);
    return outlook;
}
