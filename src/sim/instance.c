#include "andreas/sim/instance.h"

#include <math.h>
#include <stdlib.h>

#include "andreas/base/mem.h"
#include "andreas/base/text.h"
#include "parts.h"

int instance_add_type(struct instance *instance, const char *name, const struct power_curve *power,
                      int most_gpus)
{
    struct instance_type *type = MEM_PUSH(instance->types, instance->type_count);
    type->name = mem_string(name);
    type->watts_count = (size_t)most_gpus + 1;
    type->watts = MEM_NEW(double, type->watts_count);
    for (int busy = 1; busy <= most_gpus; busy++)
        type->watts[busy] = power_watts(power, busy);
    return (int)instance->type_count - 1;
}

void instance_set_power(struct snapshot_node *node, const struct power_curve *power)
{
    const double *old = node->spec.power.table;
    node->spec.power = *power;
    node->spec.power.table =
        power->table_len ? mem_copy(power->table, power->table_len, sizeof *power->table) : NULL;
    free((void *)old);
}

struct power_curve instance_nominal_power(const struct instance *instance,
                                          const struct snapshot_node *node)
{
    return (struct power_curve){.table = instance->types[node->spec.type].watts,
                                .table_len = (size_t)node->spec.gpus + 1};
}

struct snapshot_node *instance_add_node(struct instance *instance, const char *name, int type,
                                        int gpus)
{
    struct snapshot_node *node = MEM_PUSH(instance->nodes, instance->node_count);
    *node = (struct snapshot_node){.spec = usual_node_spec()};
    node->spec.name = mem_string(name);
    node->spec.type = type;
    node->spec.gpus = gpus;
    struct power_curve power = instance_nominal_power(instance, node);
    instance_set_power(node, &power);
    return node;
}

bool *instance_add_node_set(struct instance *instance, const char *name)
{
    bool *flags = MEM_NEW(bool, instance->node_count);
    map_put(&instance->node_sets, name, flags);
    return flags;
}

struct snapshot_quota *instance_add_quota(struct instance *instance, const char *name, int gpus)
{
    struct snapshot_quota *quota = MEM_PUSH(instance->quotas, instance->quota_count);
    *quota = (struct snapshot_quota){.name = mem_string(name), .gpus = gpus};
    return quota;
}

struct snapshot_resource *instance_add_resource(struct instance *instance, const char *name,
                                                int64_t per_node)
{
    struct snapshot_resource *resource = MEM_PUSH(instance->resources, instance->resource_count);
    *resource = (struct snapshot_resource){mem_string(name), per_node};
    return resource;
}

struct snapshot_team *instance_add_team(struct instance *instance, const char *name)
{
    struct snapshot_team *team = MEM_PUSH(instance->teams, instance->team_count);
    *team = (struct snapshot_team){
        .name = mem_string(name), .weight = 1, .max_gpus = SNAPSHOT_ANY_GPUS};
    return team;
}

struct amounts instance_copy_amounts(struct amounts amounts)
{
    return (struct amounts){
        amounts.count ? mem_copy(amounts.items, amounts.count, sizeof *amounts.items) : NULL,
        amounts.count};
}

const struct snapshot_extras *instance_add_extras(struct instance *instance,
                                                  const struct snapshot_extras *extras)
{
    struct snapshot_extras copy = {instance_copy_amounts(extras->resources),
                                   instance_copy_amounts(extras->charges)};
    return *MEM_PUSH(instance->extras, instance->extras_count) = mem_copy(&copy, 1, sizeof copy);
}

struct instance_workload *instance_add_workload(struct instance *instance, const char *name)
{
    struct instance_workload *workload = MEM_PUSH(instance->workloads, instance->workload_count);
    workload->name = mem_string(name);
    return workload;
}

struct snapshot_config *instance_add_config(struct instance_workload *workload,
                                            const struct snapshot_config *config)
{
    struct snapshot_config *added = MEM_PUSH(workload->configs, workload->config_count);
    *added = *config;
    added->pod_sets =
        mem_copy(config->pod_sets, (size_t)config->pod_set_count, sizeof *config->pod_sets);
    return added;
}

struct snapshot_config *instance_add_plain_config(const struct instance *instance,
                                                  struct instance_workload *workload, int type,
                                                  int pods, int gpus, double epoch_s)
{
    struct snapshot_pod_set set = {.count = pods, .requests.gpus = gpus};
    struct snapshot_config config = snapshot_config_of(
        type, &set, (struct duration){epoch_s, instance_sigma(instance->runtime_error), 0});
    return instance_add_config(workload, &config);
}

struct instance_job *instance_add_job(struct instance *instance, const char *name, size_t workload)
{
    struct instance_job *job = MEM_PUSH(instance->jobs, instance->job_count);
    *job = usual_job(instance);
    job->spec.name = mem_string(name);
    job->spec.id = instance->job_count;
    job->workload = workload;
    return job;
}

int instance_find_type(const struct instance *instance, const char *name)
{
    for (size_t t = 0; t < instance->type_count; t++)
        if (text_equal(instance->types[t].name, name))
            return (int)t;
    return -1;
}

/* A bound says less of the middle than of the ends, which decide lateness. So it becomes a high
 * quantile, and not the standard deviation of some distribution within it. */
double instance_sigma(double runtime_error)
{
    static const double sigmas_to_bound = 2;
    return log1p(runtime_error) / sigmas_to_bound;
}

struct snapshot_config *instance_job_configs(const struct instance *instance,
                                             const struct instance_job *job)
{
    const struct instance_workload *workload = &instance->workloads[job->workload];
    struct snapshot_config *configs =
        snapshot_configs_copy(workload->configs, workload->config_count);
    for (size_t c = 0; c < workload->config_count; c++)
        configs[c].run = duration_times(configs[c].run, job->epochs);
    return configs;
}

/* To the microsecond, so that a job that ended as another began does not overlap it. */
double instance_recorded_end_s(const struct instance *instance, const struct instance_job *job)
{
    double run_s =
        job->epochs * job->actual_factor * instance->workloads[job->workload].configs->run.median_s;
    return job->recorded_start_s + fmax(round(run_s * 1e6) / 1e6, 1e-4);
}

const struct snapshot_job_status *instance_job_status(const struct instance_job *job)
{
    static const struct snapshot_job_status fresh;
    return job->status ? job->status : &fresh;
}

void instance_job_unplace(struct instance_job *job)
{
    struct snapshot_job_status *status = job->status;
    free((void *)status->nodes);
    *status = (struct snapshot_job_status){
        .done = status->done, .has_run = status->has_run, .not_before_s = status->not_before_s};
}

void instance_node_clear(struct snapshot_node *node)
{
    free((void *)node->spec.name);
    free((void *)node->spec.resources.items);
    free((void *)node->spec.power.table);
}

void instance_workload_clear(struct instance_workload *workload)
{
    for (size_t c = 0; c < workload->config_count; c++)
        free((void *)workload->configs[c].pod_sets);
    free(workload->configs);
    free(workload->name);
}

void instance_job_clear(struct instance_job *job)
{
    free((void *)job->spec.name);
    free(job->user);
    free(job->recorded_nodes);
    free((void *)job->spec.quotas);
    if (job->status)
        free((void *)job->status->nodes);
    free(job->status);
}

static void clear_teams(struct instance *instance)
{
    for (size_t t = 0; t < instance->team_count; t++) {
        free((void *)instance->teams[t].name);
        free((void *)instance->teams[t].guaranteed.items);
    }
    for (size_t r = 0; r < instance->reservation_count; r++) {
        free((void *)instance->reservations[r].name);
        free((void *)instance->reservations[r].gpus.items);
    }
    free(instance->teams);
    free(instance->reservations);
}

static void free_history(struct instance_history *history)
{
    if (!history)
        return;
    free(history->command);
    free(history->time_zone);
    names_clear(&history->warnings);
    names_clear(&history->assumptions);
    names_clear(&history->left_out);
    free(history);
}

void instance_clear(struct instance *instance)
{
    free_history(instance->history);
    clear_teams(instance);
    for (size_t t = 0; t < instance->type_count; t++) {
        free(instance->types[t].name);
        free(instance->types[t].watts);
    }
    for (size_t n = 0; n < instance->node_count; n++)
        instance_node_clear(&instance->nodes[n]);
    for (size_t q = 0; q < instance->quota_count; q++)
        free((void *)instance->quotas[q].name);
    for (size_t r = 0; r < instance->resource_count; r++)
        free((void *)instance->resources[r].name);
    for (size_t e = 0; e < instance->extras_count; e++) {
        free((void *)instance->extras[e]->resources.items);
        free((void *)instance->extras[e]->charges.items);
        free(instance->extras[e]);
    }
    for (size_t w = 0; w < instance->workload_count; w++)
        instance_workload_clear(&instance->workloads[w]);
    for (size_t j = 0; j < instance->job_count; j++)
        instance_job_clear(&instance->jobs[j]);
    free(instance->name);
    free(instance->source);
    free(instance->currency);
    tariff_clear(&instance->tariff);
    free(instance->types);
    free(instance->nodes);
    map_clear(&instance->node_sets, free);
    free(instance->quotas);
    free(instance->resources);
    free(instance->extras);
    free(instance->workloads);
    free(instance->jobs);
    free(instance->faults);
    *instance = (struct instance){0};
}
