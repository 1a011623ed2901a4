#include "andreas/planner/snapshot.h"

#include <math.h>

static bool share_domain(const struct snapshot *snap, const int *nodes, int pods, enum span span)
{
    int domain = snap->nodes[nodes[0]].domain[span];
    for (int pod = 1; pod < pods; pod++)
        if (span == SPAN_NODE ? nodes[pod] != nodes[0]
                              : !domain || snap->nodes[nodes[pod]].domain[span] != domain)
            return false;
    return true;
}

enum span snapshot_span(const struct snapshot *snap, const int *nodes, int pods)
{
    enum span span = SPAN_NODE;
    while (span < SPAN_CLUSTER && !share_domain(snap, nodes, pods, span))
        span++;
    return span;
}

double snapshot_run_s(const struct snapshot *snap, const struct snapshot_config *config,
                      const int *nodes)
{
    double speed = INFINITY;
    for (int pod = 0; pod < config->pods; pod++)
        speed = fmin(speed, snap->nodes[nodes[pod]].speed);
    double penalty = config->span_penalty[snapshot_span(snap, nodes, config->pods)];
    return config->run_s * (1 + penalty) / speed;
}

bool snapshot_movable(const struct snapshot_job *job, double now_s)
{
    return !job->nodes || (job->preemptible && now_s >= job->locked_until_s);
}

bool snapshot_must_leave(const struct snapshot *snap, const struct snapshot_job *job)
{
    for (int pod = 0; job->nodes && pod < job->configs[job->config].pods; pod++)
        if (snap->nodes[job->nodes[pod]].evacuate)
            return job->preemptible;
    return false;
}

double snapshot_work_left(const struct snapshot_job *job)
{
    double most = 1 + job->runtime_error - job->done;
    if (most <= 0)
        return fmax(1e-9, fmax(job->runtime_error, -most) / 4);
    double least = fmax(0, 1 - job->runtime_error - job->done);
    return (least + most) / 2;
}
