#include "demand.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "../job_ids.h"
#include "andreas/base/mem.h"

/* 19 runs in 20 */
#define SAFE_SIGMAS 1.645

static int compare_options(const void *left, const void *right)
{
    const struct demand_option *a = left, *b = right;
    if (a->late != b->late)
        return a->late - b->late;
    if (!a->late && a->rents != b->rents)
        return a->rents - b->rents;
    if (!a->late && a->gpus != b->gpus)
        return a->gpus - b->gpus;
    if (a->left_s != b->left_s)
        return a->left_s < b->left_s ? -1 : 1;
    return a->gpus != b->gpus ? a->gpus - b->gpus
                              : (a->config > b->config) - (a->config < b->config);
}

/* False if the job could not ask for it. One that runs asks only for more and faster. */
static bool option_of(const struct demands *demands, size_t j, size_t c, struct demand_option *out)
{
    const struct draft *draft = demands->draft;
    const struct snapshot_job *job = &draft->jobs[j];
    const struct snapshot_config *config = &job->spec.configs[c];
    double left_s = demands->jobs[j].work * config->run.median_s + draft->snap.start_delay_s +
                    job->status.has_run * job->spec.restart_s;
    *out = (struct demand_option){c,
                                  config->type,
                                  snapshot_gpus_of(config, config->type),
                                  left_s,
                                  draft->now_s + left_s > job->spec.deadline_s,
                                  !demands->owned[config->type]};
    if (config->pod_sets->requests.gpus > demands->largest_node[config->type] ||
        !snapshot_quotas_admit(&draft->snap, job, config))
        return false;
    if (!job->status.nodes)
        return true;
    const struct snapshot_config *current = &job->spec.configs[job->status.config];
    double lost_s =
        job->spec.restartable ? job->status.done * config->run.median_s : job->status.lost_s;
    return out->gpus > MAX(snapshot_requests(current).gpus, demands->jobs[j].memory->taken_gpus) &&
           left_s + lost_s + draft->snap.stop_delay_s <
               demands->jobs[j].work * current->run.median_s;
}

size_t demand_options(const struct demands *demands, size_t job, struct demand_option *out)
{
    size_t count = 0;
    for (size_t c = 0; c < demands->draft->jobs[job].spec.config_count; c++) {
        struct demand_option option;
        if (!option_of(demands, job, c, &option))
            continue;
        size_t at = count++;
        for (; at && compare_options(&option, &out[at - 1]) < 0; at--)
            out[at] = out[at - 1];
        out[at] = option;
    }
    return count;
}

static bool may_want(const struct draft *draft, const struct snapshot_job *job,
                     const struct job_memory *memory)
{
    if (job->status.nodes)
        return memory && memory->late && job->spec.late_cost_per_s > 0 &&
               snapshot_movable(job, draft->now_s);
    /* The policy is asked again at the start that it chose, less the delay of starting. */
    bool chose_to_wait = memory && memory->by_choice && !job->spec.prompt &&
                         draft->now_s < memory->start_s - draft->snap.start_delay_s - 1e-3;
    return !chose_to_wait && job->status.not_before_s <= draft->now_s + draft->snap.stop_delay_s;
}

static void assess(struct demands *demands, size_t j)
{
    const struct snapshot_job *job = &demands->draft->jobs[j];
    struct job_demand *demand = &demands->jobs[j];
    if (!job->spec.config_count)
        return;
    struct duration left =
        snapshot_work_left(job, &job->spec.configs[job->status.nodes ? job->status.config : 0]);
    demand->work = duration_at_sigmas_s(left, SAFE_SIGMAS);
    demand->mean_work = duration_mean_s(left);
    if (!may_want(demands->draft, job, demand->memory))
        return;
    for (size_t c = 0; c < job->spec.config_count; c++) {
        struct demand_option option;
        if (option_of(demands, j, c, &option) &&
            (!demand->wants || compare_options(&option, &demand->best) < 0)) {
            demand->best = option;
            demand->wants = true;
        }
    }
}

void demands_init(struct demands *demands, const struct draft *draft, const struct job_ids *ids,
                  const struct plan *previous)
{
    size_t *before = job_ids_match(ids, previous && previous->team_memory ? previous->ids : NULL);
    const struct snapshot *snap = &draft->snap;
    *demands = (struct demands){.draft = draft,
                                .jobs = MEM_NEW(struct job_demand, snap->job_count),
                                .largest_node = MEM_NEW(int, snap->type_count),
                                .owned = MEM_NEW(bool, snap->type_count)};
    for (size_t n = 0; n < snap->node_count; n++) {
        int *largest = &demands->largest_node[snap->nodes[n].spec.type];
        *largest = MAX(*largest, snap->nodes[n].spec.gpus);
        demands->owned[snap->nodes[n].spec.type] |= snap->nodes[n].spec.rent_per_hour <= 0;
    }
    for (size_t j = 0; j < snap->job_count; j++) {
        demands->most_options = MAX(demands->most_options, snap->jobs[j].spec.config_count);
        if (previous && before[j] != JOB_IDS_NONE)
            demands->jobs[j].memory = &previous->team_memory[before[j]];
        assess(demands, j);
    }
    free(before);
}

void demands_clear(struct demands *demands)
{
    mem_recycle(demands->jobs);
    free(demands->largest_node);
    free(demands->owned);
}

static void raise_to(int *gpus, const struct snapshot_config *config)
{
    for (int s = 0; s < config->pod_set_count; s++) {
        int type = snapshot_set_type(config, &config->pod_sets[s]);
        gpus[type] = MAX(gpus[type], snapshot_gpus_of(config, type));
    }
}

void demand_by_type(const struct demands *demands, size_t job, int *gpus)
{
    const struct snapshot_job *input = &demands->draft->jobs[job];
    const struct job_demand *demand = &demands->jobs[job];
    memset(gpus, 0, demands->draft->snap.type_count * sizeof *gpus);
    if (input->status.nodes)
        raise_to(gpus, &input->spec.configs[input->status.config]);
    if (!demand->wants)
        return;
    raise_to(gpus, &input->spec.configs[demand->best.config]);
    for (size_t c = 0; c < input->spec.config_count && !input->status.nodes; c++) {
        struct demand_option best, other;
        if (gpus[input->spec.configs[c].type] || !option_of(demands, job, c, &best))
            continue;
        for (size_t k = c + 1; k < input->spec.config_count; k++)
            if (input->spec.configs[k].type == best.type && option_of(demands, job, k, &other) &&
                compare_options(&other, &best) < 0)
                best = other;
        raise_to(gpus, &input->spec.configs[best.config]);
    }
}
