#include "fit.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

#include "andreas/base/mem.h"
#include "andreas/planner/plan.h"
#include "teams_fit.h"

/* What a configuration must get past, in the order in which a failure is explained. */
enum obstacle {
    OBSTACLE_GPUS,
    OBSTACLE_ALLOWED,
    OBSTACLE_CLOSED,
    OBSTACLE_CPU_OR_MEMORY,
    OBSTACLE_RESOURCES,
    OBSTACLE_PACKING,
    OBSTACLE_QUOTA,
};

static int pods_within(int pods, int64_t each, int64_t room)
{
    return each > 0 ? (int)MIN(pods, room / each) : pods;
}

static int64_t resource_of(const struct instance *instance, size_t node, size_t resource)
{
    return amounts_get(instance->nodes[node].spec.resources, resource,
                       instance->resources[resource].per_node);
}

/* Heeds the obstacles up to `last`. */
static bool set_fits(const struct instance *instance, int type, const struct snapshot_pod_set *set,
                     enum obstacle last)
{
    int pods = 0;
    for (size_t n = 0; n < instance->node_count && pods < set->count; n++) {
        const struct snapshot_node_spec *node = &instance->nodes[n].spec;
        if (node->type != type || (last >= OBSTACLE_ALLOWED && !snapshot_allows(set, (int)n)) ||
            (last >= OBSTACLE_CLOSED && (node->closed || node->evacuate)))
            continue;
        int room =
            (node->gpus - (last >= OBSTACLE_CLOSED ? node->held_gpus : 0)) / set->requests.gpus;
        if (last >= OBSTACLE_CPU_OR_MEMORY)
            room = pods_within(pods_within(room, set->requests.cpu_milli, node->cpu_milli),
                               set->requests.memory_bytes, node->memory_bytes);
        struct amounts asked = snapshot_set_resources(set);
        for (size_t i = 0; last >= OBSTACLE_RESOURCES && i < asked.count; i++)
            room = pods_within(room, asked.items[i].value,
                               resource_of(instance, n, asked.items[i].of));
        pods += room;
    }
    return pods >= set->count;
}

/* Unequal pods, and those that must share a domain, fit if the planner finds how. */
static bool planner_packs(const struct instance *instance, const struct snapshot_config *config)
{
    struct snapshot_job job = {
        .spec = {.name = "", .deadline_s = INFINITY, .configs = config, .config_count = 1}};
    struct snapshot snap = {
        .nodes = instance->nodes,
        .node_count = instance->node_count,
        .type_count = instance->type_count,
        .jobs = &job,
        .job_count = 1,
        .quotas = instance->quotas,
        .resources = instance->resources,
        .resource_count = instance->resource_count,
        .prices = {&instance->tariff, instance->pue},
    };
    struct plan plan;
    plan_build(&snap, &(struct plan_request){.policy = POLICY_FIFO}, &plan);
    bool packs = plan.jobs[0].nodes;
    plan_clear(&plan);
    return packs;
}

static bool config_fits(const struct instance *instance, const struct snapshot_config *config,
                        enum obstacle last)
{
    for (int s = 0; s < config->pod_set_count; s++)
        if (!set_fits(instance, snapshot_set_type(config, &config->pod_sets[s]),
                      &config->pod_sets[s], last))
            return false;
    return last < OBSTACLE_PACKING || (config->pod_set_count == 1 && !config->within) ||
           planner_packs(instance, config);
}

bool instance_can_hold(const struct instance *instance, const struct snapshot_config *config)
{
    return config_fits(instance, config, OBSTACLE_PACKING);
}

static bool quotas_admit(const struct instance *instance, const struct instance_job *job,
                         const struct snapshot_config *config)
{
    return snapshot_quotas_admit(&(struct snapshot){.quotas = instance->quotas},
                                 &(struct snapshot_job){.spec = job->spec}, config);
}

/* The first configuration that gets past the obstacles up to `last`, or NULL. */
static const struct snapshot_config *first_fit(const struct instance *instance,
                                               const struct instance_job *job, enum obstacle last)
{
    const struct instance_workload *workload = &instance->workloads[job->workload];
    for (size_t c = 0; c < workload->config_count; c++)
        if ((last < OBSTACLE_QUOTA || quotas_admit(instance, job, &workload->configs[c])) &&
            config_fits(instance, &workload->configs[c], last))
            return &workload->configs[c];
    return NULL;
}

static const struct snapshot_config *running_config(const struct instance *instance,
                                                    const struct instance_job *job)
{
    const struct snapshot_job_status *status = instance_job_status(job);
    return status->nodes ? &instance->workloads[job->workload].configs[status->config] : NULL;
}

static bool can_stay(const struct instance *instance, const struct instance_job *job)
{
    const struct snapshot_config *config = running_config(instance, job);
    if (!config || !job->spec.preemptible)
        return config;
    for (int pod = snapshot_pod_count(config); pod-- > 0;)
        if (instance->nodes[job->status->nodes[pod]].spec.evacuate)
            return false;
    return quotas_admit(instance, job, config);
}

bool fit_can_finish(const struct instance *instance, const struct instance_job *job)
{
    return can_stay(instance, job) || first_fit(instance, job, OBSTACLE_QUOTA);
}

static void add_pods(const struct snapshot_config *config, const int *nodes, int sign,
                     struct resources *used)
{
    for (int s = 0; s < config->pod_set_count; s++)
        for (const int *end = nodes + config->pod_sets[s].count; nodes < end; nodes++)
            used[*nodes] =
                resources_plus(used[*nodes], resources_times(config->pod_sets[s].requests, sign));
}

void fit_release_nodes(const struct instance *instance, const struct instance_job *job,
                       struct resources *used)
{
    const struct snapshot_config *config = running_config(instance, job);
    if (config)
        add_pods(config, job->status->nodes, -1, used);
}

int fit_take_nodes(const struct instance *instance, const struct instance_job *job,
                   struct resources *used)
{
    const struct snapshot_config *config = running_config(instance, job);
    if (!config)
        return -1;
    add_pods(config, job->status->nodes, +1, used);
    for (int pod = 0, pods = snapshot_pod_count(config); pod < pods; pod++) {
        int n = job->status->nodes[pod];
        const struct snapshot_node_spec *node = &instance->nodes[n].spec;
        struct resources room = {node->gpus - node->held_gpus, node->cpu_milli, node->memory_bytes};
        if (node->type != snapshot_set_type(config, snapshot_pod_set_of(config, pod)) ||
            !resources_fit(used[n], room)) {
            fit_release_nodes(instance, job, used);
            return n;
        }
    }
    return -1;
}

static enum status fail_to_fit(const struct instance *instance, const struct instance_job *job,
                               struct error *err)
{
    static const char *const causes[] = {
        [OBSTACLE_GPUS] = "workload: no node has the GPU type and count of",
        [OBSTACLE_ALLOWED] = "workload: allowed_nodes leaves too few nodes for",
        [OBSTACLE_CLOSED] = "workload: closed nodes and held GPUs leave no room for",
        [OBSTACLE_CPU_OR_MEMORY] = "workload: the nodes lack the cpu_milli or memory_bytes of",
        [OBSTACLE_RESOURCES] = "workload: the nodes lack the resources of",
        [OBSTACLE_PACKING] =
            "workload: the nodes cannot hold at once all pod sets, or keep the topology, of",
        [OBSTACLE_QUOTA] = "quotas: one has too few GPUs, or too small an amount, for",
    };
    enum obstacle obstacle = OBSTACLE_GPUS;
    while (obstacle < OBSTACLE_QUOTA && first_fit(instance, job, obstacle))
        obstacle++;
    return error_set(err, STATUS_INVALID, "job \"%.80s\": %s any configuration of \"%.80s\"",
                     job->spec.name, causes[obstacle], instance->workloads[job->workload].name);
}

static enum status fail_to_place(const struct instance *instance, const struct instance_job *job,
                                 const struct snapshot_node_spec *node, struct error *err)
{
    return error_set(
        err, STATUS_INVALID, "job \"%.80s\": status.nodes: \"%.80s\" %s", job->spec.name,
        node->name,
        node->type != running_config(instance, job)->type
            ? "does not have the GPU type of its configuration"
            : "has too few GPUs, or too little CPU or memory, for all that runs on it");
}

/* Adds the running job's resources to `taken`, which holds sums by node and resource. */
static enum status take_resources(const struct instance *instance, const struct instance_job *job,
                                  struct map *taken, struct error *err)
{
    const struct snapshot_config *config = running_config(instance, job);
    for (int pod = config ? snapshot_pod_count(config) : 0; pod-- > 0;) {
        struct amounts asked = snapshot_set_resources(snapshot_pod_set_of(config, pod));
        size_t node = (size_t)job->status->nodes[pod];
        for (const struct amount *each = asked.items; asked.count--; each++) {
            char key[48];
            snprintf(key, sizeof key, "%zu %zu", node, each->of);
            int64_t *sum = map_get(taken, key);
            if (!sum)
                map_put(taken, key, sum = MEM_NEW(int64_t, 1));
            *sum += each->value;
            if (*sum > resource_of(instance, node, each->of))
                return error_set(err, STATUS_INVALID,
                                 "job \"%.80s\": status.nodes: \"%.80s\" has too little \"%.80s\" "
                                 "for all that runs on it",
                                 job->spec.name, instance->nodes[node].spec.name,
                                 instance->resources[each->of].name);
        }
    }
    return STATUS_OK;
}

enum status instance_check_fit(const struct instance *instance, struct error *err)
{
    struct resources *used = MEM_NEW(struct resources, instance->node_count);
    /* For each workload, a configuration that is known to fit. */
    const struct snapshot_config **known =
        MEM_NEW(const struct snapshot_config *, instance->workload_count);
    struct map taken = {0};
    int *ceilings = teams_fit_ceilings(instance);
    enum status status = STATUS_OK;
    for (size_t j = 0; j < instance->job_count && status == STATUS_OK; j++) {
        const struct instance_job *job = &instance->jobs[j];
        const struct snapshot_config **fits = &known[job->workload];
        int node = fit_take_nodes(instance, job, used);
        if (node >= 0) {
            status = fail_to_place(instance, job, &instance->nodes[node].spec, err);
        } else if (!can_stay(instance, job) && !(*fits && quotas_admit(instance, job, *fits))) {
            *fits = first_fit(instance, job, OBSTACLE_QUOTA);
            status = *fits ? STATUS_OK : fail_to_fit(instance, job, err);
        }
        if (status == STATUS_OK)
            status = take_resources(instance, job, &taken, err);
        const char *obstacle = teams_fit_obstacle(instance, ceilings, job);
        if (status == STATUS_OK && obstacle)
            status =
                error_set(err, STATUS_INVALID, "job \"%.80s\": team: %s", job->spec.name, obstacle);
    }
    map_clear(&taken, free);
    free((void *)known);
    free(ceilings);
    free(used);
    return status;
}
