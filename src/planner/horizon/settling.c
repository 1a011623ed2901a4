#include "settling.h"

#include "andreas/base/digest.h"
#include "job_plan.h"
#include "rent.h"

/* Shares of a job's run: for which it stays settled, and by which its end may move meanwhile. */
#define SETTLED_SHARE 0.1
#define SLIPPED_SHARE 0.05

enum {
    FEW_JOBS = 64,
    FEW_AT_HIGH_STAKES = 1000, /* with rent or teams, a search is worth far more than its time */
    SPREAD_STEPS = 64,
};

bool settling_applies(const struct schedule *schedule)
{
    const struct snapshot *snap = schedule->snap;
    bool high_stakes = schedule->owned || snap->team_count > 1;
    return !schedule->vague && snap->job_count > (high_stakes ? FEW_AT_HIGH_STAKES : FEW_JOBS);
}

static bool has_slipped(const struct schedule_job *job, const struct run_span *run,
                        const struct run_span *recalled)
{
    return run->assignment.nodes != recalled->assignment.nodes ||
           run->assignment.config != recalled->assignment.config ||
           (run->start_s > 0) != (recalled->start_s > 0) ||
           fabs(run->end_s - recalled->end_s) > SLIPPED_SHARE * job->shortest_s;
}

void settling_review(struct schedule_job *job, const struct job_plan *booked,
                     const struct job_plan *recalled)
{
    job->settled = job->settled && !job->starved && booked->count &&
                   booked->count == recalled->count && !job_plan_may_be_late(job, booked) &&
                   (job->needs_rent || !job_plan_rents(booked));
    for (int run = 0; job->settled && run < booked->count; run++)
        job->settled = !has_slipped(job, &booked->runs[run], &recalled->runs[run]);
}

void settling_review_nodes(struct schedule *schedule)
{
    for (const struct schedule_node *node = schedule->nodes;
         node < schedule->nodes + schedule->snap->node_count; node++)
        for (size_t i = 0; node->was_left && i < node->job_count; i++)
            schedule->jobs[node->jobs[i]].settled = false;
}

void settling_begin(const struct schedule *schedule, struct schedule_job *job, double look_s)
{
    /* Jobs that came together must not all be due together. */
    double spread =
        0.5 + (double)(digest_word(0, job->input->spec.id) % SPREAD_STEPS) / SPREAD_STEPS;
    job->settled_until_s = schedule->now_s + lesser(look_s, spread * SETTLED_SHARE * job->frugal_s);
}

double settling_effort(const struct schedule *schedule)
{
    size_t count = schedule->snap->job_count, unsettled = 0;
    for (size_t j = 0; j < count; j++)
        unsettled += !schedule->jobs[j].settled;
    return unsettled == count ? 1 : lesser((double)unsettled / FEW_JOBS, 1);
}
