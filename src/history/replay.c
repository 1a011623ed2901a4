#include "andreas/history/replay.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "andreas/base/mem.h"
#include "assumptions.h"
#include "shapes.h"

#define SHORTEST_RUN_S 1.0
#define LONGEST_HISTORY_S (100 * 365 * SECONDS_PER_DAY)
/* Slurm lets a job that has timed out run on while it is killed. */
#define LIMIT_GRACE_S 600.0
/* The `epochs` of every job without a limit, so that they tell nothing. */
#define UNDECLARED_EPOCHS 3600.0

struct replay_builder {
    struct site_history *history;
    const struct replay_rules *rules;
    struct instance *instance;
    struct shapes shapes;
    struct map teams; /* of int, by account: 1 + an index */
};

static int compare_jobs(const void *left, const void *right)
{
    const struct site_job *a = left, *b = right;
    if (a->submit_s != b->submit_s)
        return a->submit_s < b->submit_s ? -1 : 1;
    return strverscmp(a->name, b->name);
}

static void add_head(const struct replay_builder *builder)
{
    const struct config *config = builder->rules->config;
    struct instance *instance = builder->instance;
    instance->name = mem_string(builder->rules->name);
    instance->currency = mem_string(config->currency);
    instance->start_unix_s =
        builder->history->job_count ? floor(builder->history->jobs->submit_s) : 0;
    instance->pue = config->pue / config->speedup;
    instance->restart_s = config->jobs.restart_s * config->speedup;
    instance->runtime_error = config->jobs.runtime_error;
    instance->settings = (struct instance_settings){
        config->planner.start_delay_s, config->planner.stop_delay_s,
        config->jobs.min_run_s * config->speedup, config->planner.min_saving,
        config->planner.starvation_s * config->speedup};
    instance->one_pool = !config->teams.fair;
    instance->half_life_s = config->teams.half_life_s * config->speedup;
    instance->history = MEM_NEW(struct instance_history, 1);
    instance->history->command = mem_string(builder->rules->command);
    instance->history->time_zone = mem_string(time_zone_name(builder->history->zone));
    for (size_t t = 0; t < config->teams.count; t++) {
        struct snapshot_team *team = instance_add_team(instance, config->teams.items[t].name);
        team->parent = config->teams.items[t].parent + 1;
        team->weight = config->teams.items[t].weight;
    }
}

static enum status find_team(struct replay_builder *builder, const char *account, int *out,
                             struct error *err)
{
    const struct config_teams *teams = &builder->rules->config->teams;
    int *number = map_get(&builder->teams, account);
    if (!number) {
        map_put(&builder->teams, account, number = MEM_NEW(int, 1));
        *number = config_team_of(teams, account) + 1;
    }
    if (!*number) {
        if (builder->instance->team_count == INSTANCE_MAX_TEAMS)
            return error_set(err, STATUS_INVALID,
                             "the limit is %d teams; join accounts under `teams` in --config",
                             INSTANCE_MAX_TEAMS);
        bool taken = config_team_named(teams, account) >= 0;
        instance_add_team(builder->instance,
                          taken ? config_team_name(teams, account).text : account);
        *number = (int)builder->instance->team_count;
    }
    *out = *number;
    return STATUS_OK;
}

static void declare_run_time(struct replay_builder *builder, const struct site_job *from,
                             struct instance_job *job)
{
    double run_s = fmax(from->run_s, SHORTEST_RUN_S);
    if (from->run_s < SHORTEST_RUN_S)
        site_count(&builder->history->remarks, "Jobs of under a second, counted as one second",
                   from->name);
    bool limited = from->limit_s > 0 && run_s <= from->limit_s + LIMIT_GRACE_S;
    job->declared = limited ? DECLARED_LIMIT : DECLARED_NOTHING;
    job->epochs = limited ? fmax(from->limit_s, run_s) : UNDECLARED_EPOCHS;
    job->actual_factor = run_s / job->epochs;
}

static void set_costs(const struct replay_builder *builder, const struct site_job *from,
                      struct instance_job *job)
{
    const struct replay_rules *rules = builder->rules;
    double deadline_s = from->deadline_s;
    if (deadline_s == 0)
        deadline_s = from->service
                         ? INFINITY
                         : deadline_rule_time_s(&rules->deadline, from, builder->history->zone);
    job->spec.deadline_s = ceil(deadline_s - builder->instance->start_unix_s);
    if (isfinite(deadline_s)) {
        job->spec.late_cost_per_s = rules->late_cost_per_hour / SECONDS_PER_HOUR;
        job->spec.confidence = rules->config->jobs.confidence;
    } else {
        job->spec.delay_cost_per_s = rules->delay_cost_per_hour / SECONDS_PER_HOUR;
    }
    job->spec.prompt = from->service;
    job->spec.preemptible = rules->checkpoint_interval_s > 0 && !from->service;
    job->spec.checkpoint_interval_s = job->spec.preemptible ? rules->checkpoint_interval_s : 0;
    job->lost_at_stop_s = job->spec.checkpoint_interval_s / 2;
}

/* A job that really ran on a spot node may do so again. */
static bool takes_spot(const struct instance *instance, const struct instance_job *job)
{
    const struct snapshot_config *config = instance->workloads[job->workload].configs;
    for (int pod = job->recorded_nodes ? snapshot_pod_count(config) : 0; pod-- > 0;)
        if (instance->nodes[job->recorded_nodes[pod]].spec.interruptions_per_day > 0)
            return true;
    return false;
}

static enum status add_job(struct replay_builder *builder, const struct site_job *from,
                           struct error *err)
{
    struct instance *instance = builder->instance;
    if (from->start_s + from->run_s - instance->start_unix_s > LONGEST_HISTORY_S)
        return error_set(err, STATUS_INVALID,
                         "job %.80s ends over 100 years after job %.80s was submitted, which is "
                         "the limit of a history; check their times",
                         from->name, builder->history->jobs->name);
    struct job_shape shape;
    enum status status = shapes_fit(&builder->shapes, from, &shape, err);
    if (status == STATUS_NOT_FOUND)
        site_count(&builder->history->left_out, "Jobs on GPU types that were given no nodes",
                   from->name);
    if (status != STATUS_OK)
        return status == STATUS_NOT_FOUND ? STATUS_OK : status;
    struct instance_job *job = instance_add_job(instance, from->name, shape.workload);
    job->user = from->user ? mem_string(from->user) : NULL;
    job->spec.submit_s = from->submit_s - instance->start_unix_s;
    job->recorded_start_s = from->start_s - instance->start_unix_s;
    job->recorded_nodes = shape.nodes;
    job->spot = takes_spot(instance, job) ? SPOT_ALLOWED : SPOT_IF_STOPPABLE;
    declare_run_time(builder, from, job);
    set_costs(builder, from, job);
    return from->account ? find_team(builder, from->account, &job->spec.team, err) : STATUS_OK;
}

enum status history_to_instance(struct site_history *history, const struct replay_rules *rules,
                                struct instance *out, struct error *err)
{
    *out = (struct instance){0};
    struct replay_builder builder = {.history = history, .rules = rules, .instance = out};
    if (history->job_count)
        qsort(history->jobs, history->job_count, sizeof *history->jobs, compare_jobs);
    add_head(&builder);
    tariff_add(&out->tariff, 0, 0);
    enum status status = shapes_init(&builder.shapes, history, out, err);
    for (size_t j = 0; j < history->job_count && status == STATUS_OK; j++)
        status = add_job(&builder, &history->jobs[j], err);
    if (status == STATUS_OK) {
        assumptions_list(&builder.shapes, rules, out->history);
        site_list(&history->remarks, &out->history->assumptions);
        site_list(&history->left_out, &out->history->left_out);
    } else {
        instance_clear(out);
    }
    shapes_clear(&builder.shapes);
    map_clear(&builder.teams, free);
    return status;
}
