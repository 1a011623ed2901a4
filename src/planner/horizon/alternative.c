#include "alternative.h"

#include <stdlib.h>

#include "andreas/base/mem.h"
#include "job_plan.h"
#include "outlook.h"
#include "rent.h"

/* No deadline that is later by more than this is suggested. */
#define MOST_EXTENSION_S (30 * SECONDS_PER_DAY)

/* The cheapest start on GPUs that are free now, though promised to others before it would end. */
static struct job_plan barge_in(struct schedule *schedule, const struct schedule_job *job)
{
    struct job_plan best = {0};
    double best_cost = INFINITY;
    for (size_t c = 0; c < job->input->spec.config_count; c++) {
        if (!job_can_use(job, c) || !capacity_within_quota(&schedule->capacity, job->input, c))
            continue;
        struct candidates found;
        candidates_find(schedule, job, c, NULL, true, &found);
        for (size_t i = 0; i < found.count; i++) {
            if (schedule_earliest(schedule, job, &found.assignments[i], 0, 0) > 0)
                continue;
            struct job_plan plan = {1, {{.assignment = found.assignments[i]}}};
            job_plan_time(schedule, job, &plan);
            struct plan_outlook outlook = outlook_of(schedule, job, &plan);
            if (cost_total(&outlook.cost) < best_cost) {
                best = plan;
                best_cost = cost_total(&outlook.cost);
            }
            break;
        }
    }
    return best;
}

/* For a job that runs or finds no room: another configuration, or else the cheapest later start. */
static struct job_plan other_way(const struct schedule *schedule, struct job_search *search,
                                 struct schedule_job *job)
{
    struct job_plan plan = {0};
    if (job->pinned && !job->input->spec.preemptible)
        return plan;
    struct schedule_job unpinned = *job;
    unpinned.pinned = false;
    if (job->pinned)
        unpinned.release_s = job->input->status.locked_until_s - schedule->now_s;
    if (isfinite(job_search_find(search, &unpinned, JOB_SEARCH_OTHER, NULL, &plan)))
        return plan;
    const struct run_span *first = &job->plan.runs[0];
    double later_s = price_curve_next_change_s(&schedule->prices, first->start_s);
    unpinned.release_s = greater(unpinned.release_s, lesser(later_s, first->end_s));
    job_search_find(search, &unpinned, JOB_SEARCH_ONLY,
                    &(struct candidate_hints){.config = first->assignment.config}, &plan);
    return plan;
}

/* Plans the job as if it were due much later, and as early as that is cheap. */
static void weigh_later_deadline(const struct schedule *schedule, struct job_search *search,
                                 const struct schedule_job *job, struct plan_job *out)
{
    size_t count = job->input->spec.config_count;
    struct schedule_job patient = *job;
    patient.costs.deadline_s = greater(job->costs.deadline_s, 0) + MOST_EXTENSION_S;
    patient.in_the_way = true;
    patient.pinned = false;
    if (job->pinned)
        patient.release_s = job->input->status.locked_until_s - schedule->now_s;
    patient.prospects = mem_copy(job->prospects, count, sizeof *job->prospects);
    for (size_t c = 0; c < count; c++)
        if (job_can_use(job, c))
            patient.prospects[c].least_cost = patient.prospects[c].least_energy;
    struct job_plan plan;
    job_search_find(search, &patient, JOB_SEARCH_BEST, NULL, &plan);
    free(patient.prospects);
    if (!plan.count)
        return;
    const struct run_span *last = &plan.runs[plan.count - 1];
    struct cost cost = outlook_cost(schedule, job, &plan, COST_SHARE);
    double due_s = schedule->now_s + last->end_s + assignment_margin_s(job, &last->assignment);
    double locked_share =
        job->pinned ? patient.release_s / (out->chosen.legs[0].end_s - schedule->now_s) : 0;
    double saving = (1 - locked_share) * cost_bill(&out->chosen.cost) - cost_bill(&cost);
    if (due_s > job->input->spec.deadline_s && cost.rent < out->chosen.cost.rent &&
        saving > schedule->snap->min_saving) {
        out->later_deadline_s = due_s;
        out->later_saving = saving;
    }
}

void alternative_weigh(struct schedule *schedule, struct job_search *search,
                       struct schedule_job *job, struct plan_job *out)
{
    if (!job->plan.count)
        return;
    struct rng rng = schedule->rng; /* so no answer depends on which were asked for before */
    bool waits = !job_plan_starts_now(&job->plan);
    struct job_plan other = waits ? job_search_start_now(search, job) : (struct job_plan){0};
    if (waits && !other.count && capacity_has_node_for(&schedule->capacity, job->narrowest_gpus))
        other = barge_in(schedule, job);
    if (!other.count)
        other = other_way(schedule, search, job);
    out->alternative = outlook_of(schedule, job, &other);
    if (job_plan_rents(&job->plan) && isfinite(job->costs.deadline_s) && !job->eager &&
        (!job->pinned || job->input->spec.preemptible))
        weigh_later_deadline(schedule, search, job, out);
    schedule->rng = rng;
}
