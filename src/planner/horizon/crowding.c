#include "crowding.h"

#include <stdlib.h>

#include "andreas/base/mem.h"

/* A job that cannot be stopped is in the way of newcomers if it takes this share of its type, and
 * more than its share of this many is expected while it runs, and they could not wait for so many
 * runs like it. */
#define OVERLAPPING_RUNS 2
#define BLOCKING_SHARE 0.1
#define BLOCKED_NEWCOMERS 1
/* No backlog puts starvation off by more than this many starvation times. */
#define MOST_EXTRA_PATIENCE 5
/* A backlog is taken to grow by this factor while it is worked off. */
#define BACKLOG_GROWTH 2

/* For what is left of the job, on nodes of speed 1. */
static double gpu_seconds(const struct schedule_job *job, size_t config)
{
    const struct snapshot_config *shape = &job->input->spec.configs[config];
    return job_work(job, config)->mean * shape->run.median_s * snapshot_requests(shape).gpus;
}

/* `least_s` is scratch space by type: all zeros, and left so. */
static double cluster_s(const struct schedule *schedule, const struct schedule_job *job,
                        double *least_s)
{
    const struct snapshot_job_spec *spec = &job->input->spec;
    for (size_t c = 0; c < spec->config_count; c++) {
        double *least = &least_s[spec->configs[c].type];
        if (job_can_use(job, c))
            *least = lesser(gpu_seconds(job, c), *least > 0 ? *least : INFINITY);
    }
    double jobs_per_s = 0;
    for (size_t c = 0; c < spec->config_count; c++) {
        const struct pool *pool = &schedule->pools[spec->configs[c].type];
        double *least = &least_s[spec->configs[c].type];
        if (*least > 0)
            jobs_per_s += pool->gpus * pool->top_speed / *least;
        *least = 0;
    }
    return jobs_per_s > 0 ? 1 / jobs_per_s : 0;
}

/* Put off, such runs come to overlap, and then nothing can make room for an urgent newcomer. */
static bool blocks_newcomers(const struct schedule_job *job, struct arrival_rate arrivals)
{
    return !job->input->spec.preemptible && job->cluster_s >= BLOCKING_SHARE * job->shortest_s &&
           job->cluster_s * arrivals.jobs_per_s > BLOCKED_NEWCOMERS &&
           arrivals.slack_s < OVERLAPPING_RUNS * job->shortest_s;
}

/* Behind a backlog all jobs wait long. If all starved they would be served by age, and the prices
 * that they put on their time would count for nothing. */
static double patience_s(const struct schedule_job *job, double starvation_s, double backlog_s)
{
    if (starvation_s <= 0)
        return INFINITY;
    bool priced = isfinite(job->costs.deadline_s) ? job->costs.late_per_s > 0 : !job->eager;
    return starvation_s + (priced ? lesser(BACKLOG_GROWTH * greater(backlog_s - job->cluster_s, 0),
                                           MOST_EXTRA_PATIENCE * starvation_s)
                                  : 0);
}

void crowding_init(struct schedule *schedule, struct arrival_rate arrivals)
{
    struct schedule_job *end = schedule->jobs + schedule->snap->job_count;
    double backlog_s = 0, *least_s = MEM_NEW(double, schedule->snap->type_count);
    size_t vague = 0;
    for (struct schedule_job *job = schedule->jobs; job < end; job++) {
        job->cluster_s = cluster_s(schedule, job, least_s);
        vague += job->vague;
        if (!job->input->status.nodes && !job->input->spec.endless)
            backlog_s += job->cluster_s;
    }
    free(least_s);
    /* With rent, a job that is put in its place in a queue takes a rented node that a search would
     * have spared it. And one that proves long can still rent, so it needs no more caution. */
    schedule->vague = 2 * vague > schedule->snap->job_count && !schedule->owned;
    for (struct schedule_job *job = schedule->jobs; job < end; job++) {
        job->patience_s = patience_s(job, schedule->snap->starvation_s, backlog_s);
        job->in_the_way = blocks_newcomers(job, arrivals);
    }
}
