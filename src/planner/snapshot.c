#include "andreas/planner/snapshot.h"

#include <math.h>
#include <string.h>

#include "andreas/base/mem.h"
#include "terms.h"

/* A job that should have ended is expected to need at least these shares of its overrun, and of
 * its whole work, more. That guess has this sigma. */
#define OVERRUN_SHARE 0.25
#define LEAST_OVERRUN 0.01
#define OVERRUN_SIGMA 0.35

struct snapshot_config *snapshot_configs_copy(const struct snapshot_config *configs, size_t count)
{
    size_t set_count = 0;
    for (size_t c = 0; c < count; c++)
        set_count += (size_t)configs[c].pod_set_count;
    struct snapshot_config *copy =
        mem_array(1, count * sizeof *configs + set_count * sizeof *configs->pod_sets);
    struct snapshot_pod_set *sets = (struct snapshot_pod_set *)(copy + count);
    for (size_t c = 0; c < count; sets += configs[c++].pod_set_count) {
        copy[c] = configs[c];
        copy[c].pod_sets =
            memcpy(sets, configs[c].pod_sets, (size_t)configs[c].pod_set_count * sizeof *sets);
    }
    return copy;
}

bool snapshot_quotas_admit(const struct snapshot *snap, const struct snapshot_job *job,
                           const struct snapshot_config *config)
{
    for (size_t q = 0; q < job->spec.quota_count; q++)
        if (terms_of_quota(snap, job->spec.quotas[q]).to_s == 0 &&
            !resources_fit(terms_quota_use(snap, config, job->spec.quotas[q]),
                           snapshot_quota_cap(&snap->quotas[job->spec.quotas[q]])))
            return false;
    return true;
}

static bool share_domain(const struct snapshot *snap, const int *nodes, int pods, enum span span)
{
    int domain = snap->nodes[nodes[0]].spec.domain[span];
    for (int pod = 1; pod < pods; pod++)
        if (span == SPAN_NODE ? nodes[pod] != nodes[0]
                              : !domain || snap->nodes[nodes[pod]].spec.domain[span] != domain)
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

bool snapshot_keeps_within(const struct snapshot *snap, const struct snapshot_config *config,
                           const int *nodes)
{
    return !config->within || share_domain(snap, nodes, snapshot_pod_count(config), SPAN_NODE) ||
           share_domain(snap, nodes, snapshot_pod_count(config), (enum span)config->within);
}

double snapshot_run_s(const struct snapshot *snap, const struct snapshot_config *config,
                      const int *nodes)
{
    int pods = snapshot_pod_count(config);
    double speed = INFINITY;
    for (int pod = 0; pod < pods; pod++)
        speed = fmin(speed, snap->nodes[nodes[pod]].spec.speed);
    double penalty = config->span_penalty[snapshot_span(snap, nodes, pods)];
    return config->run.median_s * (1 + penalty) / speed;
}

bool snapshot_movable(const struct snapshot_job *job, double now_s)
{
    return !job->status.nodes || (job->spec.preemptible && now_s >= job->status.locked_until_s);
}

bool snapshot_must_leave(const struct snapshot *snap, const struct snapshot_job *job)
{
    int pods = job->status.nodes ? snapshot_pod_count(&job->spec.configs[job->status.config]) : 0;
    for (int pod = 0; pod < pods; pod++)
        if (snap->nodes[job->status.nodes[pod]].spec.evacuate)
            return job->spec.preemptible;
    return false;
}

static struct duration work_after(double done, struct duration whole)
{
    struct duration left = duration_left(whole, done);
    if (whole.limit_s > 0 && done >= whole.limit_s)
        return (struct duration){.median_s = LEAST_OVERRUN * whole.limit_s};
    if (done < 1)
        return left;
    double least = fmax(OVERRUN_SHARE * (done - 1), LEAST_OVERRUN);
    if (duration_mean_s(left) >= least || (left.limit_s > 0 && left.limit_s <= least))
        return left;
    struct duration guess = duration_with_mean(least, OVERRUN_SIGMA);
    guess.limit_s = left.limit_s;
    return guess;
}

/* The doubt that all configurations share is about the amount of work, of which the part done says
 * something. What one has beyond that is about its speed, and scales with whatever is left. */
struct duration snapshot_work_left(const struct snapshot_job *job,
                                   const struct snapshot_config *config)
{
    double own = config->run.sigma, shared = own;
    if (job->spec.endless)
        return (struct duration){.median_s = SNAPSHOT_ENDLESS_S / config->run.median_s};
    double limit = config->run.limit_s > 0 ? config->run.limit_s / config->run.median_s : 0;
    if (job->status.done <= 0)
        return (struct duration){1, own, limit};
    for (size_t c = 0; c < job->spec.config_count; c++)
        shared = fmin(shared, job->spec.configs[c].run.sigma);
    struct duration left = work_after(job->status.done, (struct duration){1, shared, limit});
    if (own > shared)
        left.sigma = sqrt(left.sigma * left.sigma + own * own - shared * shared);
    return left;
}

struct job_costs snapshot_job_costs(const struct snapshot_job *job)
{
    const struct snapshot_job_spec *spec = &job->spec;
    double fastest_s = INFINITY;
    for (size_t c = 0; spec->delay_cost_per_s > 0 && c < spec->config_count; c++)
        fastest_s = fmin(fastest_s, spec->endless ? SNAPSHOT_ENDLESS_S
                                                  : duration_mean_s(spec->configs[c].run));
    return (struct job_costs){
        .deadline_s = spec->deadline_s,
        .late_per_s = spec->late_cost_per_s,
        .ideal_finish_s = spec->submit_s + fastest_s,
        .delay_per_s = spec->delay_cost_per_s,
        .checkpoint_s = spec->restartable ? 0 : spec->checkpoint_interval_s,
        .restart_s = spec->restart_s,
    };
}

struct node_rates snapshot_node_rates(const struct snapshot_node *node)
{
    return (struct node_rates){
        .power = node->spec.power,
        .power_factor = node->spec.power_factor,
        .gpus = node->spec.gpus,
        .rent_per_s = node->spec.rent_per_hour / SECONDS_PER_HOUR,
        .interruptions_per_s =
            node->status.faults_per_s + node->spec.interruptions_per_day / SECONDS_PER_DAY,
        .linger_s = node->spec.linger_s,
        .replacement_s = node->spec.replacement_s,
        .paid_until_s = node->status.paid_until_s,
    };
}
