#include "andreas/planner/plan.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "andreas/base/mem.h"
#include "job_ids.h"
#include "policies.h"

static const char *const policy_names[POLICY_COUNT] = {
    [POLICY_HORIZON] = "horizon", [POLICY_RG] = "rg",   [POLICY_GREEDY] = "greedy",
    [POLICY_FIFO] = "fifo",       [POLICY_EDF] = "edf", [POLICY_PRIORITY] = "priority",
};

const char *policy_name(enum policy policy)
{
    return policy_names[policy];
}

bool policy_parse(const char *name, enum policy *out)
{
    for (enum policy policy = 0; name && policy < POLICY_COUNT; policy++)
        if (strcasecmp(name, policy_names[policy]) == 0) {
            *out = policy;
            return true;
        }
    return false;
}

size_t plan_most_pods(const struct snapshot *snap)
{
    int most = 1;
    for (size_t j = 0; j < snap->job_count; j++)
        for (size_t c = 0; c < snap->jobs[j].spec.config_count; c++)
            if (snapshot_pod_count(&snap->jobs[j].spec.configs[c]) > most)
                most = snapshot_pod_count(&snap->jobs[j].spec.configs[c]);
    return (size_t)most;
}

void plan_outlook_finish(struct plan_outlook *outlook, const struct snapshot_job *job,
                         const struct cost_run *last)
{
    double from_s = job->spec.endless ? INFINITY : last->start_s + last->lead_s - last->ahead_s;
    outlook->finish_s = fmax(from_s + duration_mean_s(last->work), last->start_s);
    outlook->likely_finish_s = fmax(from_s + duration_quantile_s(last->work, 0.5), last->start_s);
    outlook->finish_p90_s = fmax(from_s + duration_quantile_s(last->work, 0.9), last->start_s);
    /* A plan may end at the very deadline, give or take the rounding of so large a time. */
    double allowed_s = job->spec.deadline_s - from_s + 1e-4;
    outlook->on_time_chance =
        isinf(job->spec.deadline_s) ? 1 : 1 - duration_chance_over(last->work, allowed_s);
    outlook->legs[outlook->leg_count - 1].end_s = outlook->likely_finish_s;
}

void policy_plan(const struct snapshot *snap, const struct plan_request *request, struct plan *out)
{
    out->jobs = MEM_UNSET(struct plan_job, snap->job_count);
    memset(out->jobs, 0, snap->job_count * sizeof *out->jobs);
    out->job_count = snap->job_count;
    out->replan_s = INFINITY;
    (request->policy == POLICY_HORIZON ? horizon_plan : paper_plan)(snap, request, out);
}

static void forget_workings(struct plan *plan)
{
    horizon_free(plan->horizon);
    teams_free_draft(plan->draft);
    plan->horizon = NULL;
    plan->draft = NULL;
}

void plan_build(const struct snapshot *snap, const struct plan_request *request, struct plan *out)
{
    *out = (struct plan){.ids = job_ids_of(snap)};
    (teams_matter(snap) ? teams_plan : policy_plan)(snap, request, out);
    for (size_t j = 0; request->detail == PLAN_WHOLE && j < out->job_count; j++)
        plan_weigh_alternative(out, j);
    if (request->detail != PLAN_ON_DEMAND)
        forget_workings(out);
}

void plan_price(const struct plan *plan, size_t job)
{
    if (plan->horizon)
        horizon_price(plan->horizon, job, &plan->jobs[job]);
}

void plan_weigh_alternative(const struct plan *plan, size_t job)
{
    if (plan->horizon)
        horizon_weigh_alternative(plan->horizon, job, &plan->jobs[job]);
}

void plan_clear_jobs(struct plan *plan)
{
    forget_workings(plan);
    for (size_t j = 0; j < plan->job_count; j++)
        free(plan->jobs[j].nodes);
    mem_recycle(plan->jobs);
    plan->jobs = NULL;
    plan->job_count = 0;
}

void plan_clear(struct plan *plan)
{
    plan_clear_jobs(plan);
    mem_recycle(plan->ids);
    mem_recycle(plan->warm_start);
    free(plan->shares);
    mem_recycle(plan->team_memory);
    *plan = (struct plan){0};
}
