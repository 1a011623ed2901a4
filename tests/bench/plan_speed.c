/* CPU time and memory of one horizon plan, cold and then warm after one arrival.
 *
 *   plan_speed NODES JOBS [mixed|gangs|limits|one-team|teams|types|prices]
 *
 * All jobs wait on an empty generated cluster. `limits` adds CPU, memory, quotas, sets of allowed
 * nodes and jobs without deadlines. `teams` deals the `mixed` jobs out to 200 teams in three
 * levels. `types` splits each of the 3 GPU types into 40 of different speeds, all open to every
 * job. `prices` has a year of 5-minute prices in place of a few days of hourly ones. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <time.h>

#include "andreas/base/mem.h"
#include "andreas/base/rng.h"
#include "andreas/base/text.h"
#include "andreas/planner/plan.h"
#include "andreas/sim/generate.h"

enum {
    TEAMS = 20,
    /* The levels of the tree of `teams` end here. */
    DIVISIONS = 5,
    GROUPS = 25,
    TREE_TEAMS = 200,
    VARIANTS = 40, /* of each type */
    PRICE_STEP_S = 300,
};

static double cpu_s(void)
{
    return (double)clock() / CLOCKS_PER_SEC;
}

static struct snapshot_node *make_nodes(const struct instance *instance)
{
    struct snapshot_node *nodes = MEM_NEW(struct snapshot_node, instance->node_count);
    for (size_t n = 0; n < instance->node_count; n++) {
        const struct snapshot_node_spec *node = &instance->nodes[n].spec;
        const struct instance_type *type = &instance->types[node->type];
        nodes[n].spec = (struct snapshot_node_spec){
            .name = node->name,
            .type = node->type,
            .gpus = node->gpus,
            .cpu_milli = 64000,
            .memory_bytes = (int64_t)512 << 30,
            .power = {.table = type->watts, .table_len = type->watts_count},
            .speed = 1,
            .domain = {[SPAN_SWITCH] = node->domain[SPAN_SWITCH],
                       [SPAN_BLOCK] = node->domain[SPAN_BLOCK]},
        };
    }
    return nodes;
}

/* Configurations that differ only in their GPU type share a pod set. */
static struct snapshot_config *make_configs(const struct instance *instance, size_t index,
                                            struct snapshot_pod_set pod)
{
    const struct instance_job *job = &instance->jobs[index];
    size_t count = instance->workloads[job->workload].config_count, set_count = 0;
    struct snapshot_config *made = instance_job_configs(instance, job);
    struct snapshot_config *configs = mem_copy(made, count, sizeof *made);
    for (size_t c = 0; c < count; c++)
        set_count += made[c].type == made[0].type;
    struct snapshot_pod_set *sets = MEM_NEW(struct snapshot_pod_set, set_count);
    for (size_t c = 0; c < count; c++) {
        pod.count = made[c].pod_sets->count;
        pod.requests.gpus = made[c].pod_sets->requests.gpus;
        size_t s = 0;
        while (s < set_count && sets[s].count &&
               (sets[s].count != pod.count || sets[s].requests.gpus != pod.requests.gpus))
            s++;
        struct snapshot_pod_set *set =
            s < set_count ? &sets[s] : MEM_NEW(struct snapshot_pod_set, 1);
        *set = pod;
        configs[c].pod_sets = set;
    }
    free(made);
    return configs;
}

/* `allowed` has the nodes of each team, or is NULL for no limits. */
static struct snapshot_job *make_jobs(const struct instance *instance, bool *const *allowed)
{
    struct snapshot_job *jobs = MEM_NEW(struct snapshot_job, instance->job_count);
    for (size_t j = 0; j < instance->job_count; j++) {
        const struct instance_job *job = &instance->jobs[j];
        const struct instance_workload *workload = &instance->workloads[job->workload];
        struct snapshot_pod_set pod = {0};
        if (allowed)
            pod = (struct snapshot_pod_set){.requests.cpu_milli = 4000 * (int64_t)(1 + j % 7),
                                            .requests.memory_bytes = (int64_t)(16 * (1 + j % 11))
                                                                     << 30,
                                            .allowed_nodes = allowed[j % TEAMS]};
        jobs[j].spec = (struct snapshot_job_spec){
            .id = j + 1,
            .deadline_s = job->spec.deadline_s - job->spec.submit_s,
            .late_cost_per_s = job->spec.late_cost_per_s,
            .configs = make_configs(instance, j, pod),
            .config_count = workload->config_count,

            .preemptible = job->spec.preemptible,
            .restart_s = instance->restart_s,
        };
    }
    return jobs;
}

static bool **make_allowed(size_t node_count)
{
    static bool *allowed[TEAMS];
    for (size_t team = 0; team < TEAMS; team++) {
        allowed[team] = MEM_NEW(bool, node_count);
        for (size_t n = 0; n < node_count; n++)
            allowed[team][n] = n % (team + 1) == 0;
    }
    return allowed;
}

static void add_limits(struct snapshot *snap, struct snapshot_job *jobs)
{
    static size_t indices[TEAMS];
    struct snapshot_quota *quotas = MEM_NEW(struct snapshot_quota, TEAMS);
    for (size_t team = 0; team < TEAMS; team++) {
        indices[team] = team;
        quotas[team].gpus = 8 + (int)(snap->node_count * team / TEAMS);
        for (size_t j = team; j < snap->job_count; j += TEAMS) {
            jobs[j].spec.quotas = &indices[team];
            jobs[j].spec.quota_count = 1;
            jobs[j].spec.deadline_s = j % 3 ? jobs[j].spec.deadline_s : INFINITY;
        }
    }
    snap->quotas = quotas;
    snap->quota_count = TEAMS;
}

/* Half of each type is guaranteed. Weights and recent use differ. */
static void add_teams(struct snapshot *snap, struct snapshot_job *jobs, int count)
{
    static struct snapshot_team teams[TREE_TEAMS];
    static struct amount *guaranteed;
    int first_leaf = count > 1 ? GROUPS : 0, leaves = count - first_leaf;
    guaranteed = MEM_NEW(struct amount, snap->type_count);
    for (size_t n = 0; n < snap->node_count; n++)
        guaranteed[snap->nodes[n].spec.type].value += snap->nodes[n].spec.gpus;
    for (size_t type = 0; type < snap->type_count; type++)
        guaranteed[type] = (struct amount){type, guaranteed[type].value / 2 / leaves};
    for (int t = 0; t < count; t++)
        teams[t] = (struct snapshot_team){
            .name = "team",
            .parent = t < DIVISIONS ? 0
                      : t < GROUPS  ? 1 + t % DIVISIONS
                                    : 1 + DIVISIONS + t % (GROUPS - DIVISIONS),
            .weight = 1 + t % 3,
            .max_gpus = SNAPSHOT_ANY_GPUS,
            .guaranteed = {guaranteed, t >= first_leaf ? snap->type_count : 0},
            .recent_gpus = t >= first_leaf ? t : 0};
    for (size_t j = 0; j < snap->job_count; j++)
        jobs[j].spec.team = 1 + first_leaf + (int)(j % (size_t)leaves);
    snap->teams = teams;
    snap->team_count = (size_t)count;
}

static void split_types(struct snapshot *snap, struct snapshot_node *nodes,
                        struct snapshot_job *jobs)
{
    for (size_t n = 0; n < snap->node_count; n++)
        nodes[n].spec.type = nodes[n].spec.type * VARIANTS + (int)(n / 7 % VARIANTS);
    snap->type_count *= VARIANTS;
    for (struct snapshot_job *job = jobs; job < jobs + snap->job_count; job++) {
        struct snapshot_config *configs =
            MEM_NEW(struct snapshot_config, job->spec.config_count * VARIANTS);
        job->spec.config_count *= VARIANTS;
        for (size_t c = 0; c < job->spec.config_count; c++) {
            int variant = (int)(c % VARIANTS);
            configs[c] = job->spec.configs[c / VARIANTS];
            configs[c].type = configs[c].type * VARIANTS + variant;
            configs[c].run = duration_times(configs[c].run, 0.8 + 0.4 * variant / VARIANTS);
        }
        free((void *)job->spec.configs);
        job->spec.configs = configs;
    }
}

/* Each day is like the tariff's first, give or take a tenth. */
static const struct tariff *year_of_prices(const struct tariff *day)
{
    static struct tariff year;
    struct rng rng = {1};
    year.count = 365 * (size_t)SECONDS_PER_DAY / PRICE_STEP_S;
    year.steps = MEM_NEW(struct tariff_step, year.count);
    for (size_t i = 0; i < year.count; i++) {
        double start_s = (double)i * PRICE_STEP_S;
        double usual =
            day->steps[tariff_step_at(day, fmod(start_s, SECONDS_PER_DAY))].price_per_kwh;
        year.steps[i] = (struct tariff_step){.start_s = start_s,
                                             .price_per_kwh = usual * (0.9 + 0.2 * rng_unit(&rng))};
    }
    return &year;
}

int main(int argc, char **argv)
{
    const char *kind = argc > 3 ? argv[3] : "mixed";
    struct generate_options options =
        generate_defaults(text_equal(kind, "gangs") ? GENERATE_GANGS : GENERATE_MIXED);
    if (argc < 3 || !text_to_int(argv[1], 1, INSTANCE_MAX_NODES, &options.nodes) ||
        !text_to_int(argv[2], 2, INSTANCE_MAX_JOBS, &options.jobs)) {
        fputs("Usage: plan_speed NODES JOBS [mixed|gangs|limits|one-team|teams|types|prices]\n",
              stderr);
        return 2;
    }
    static struct instance instance;
    generate_instance(&options, &instance);
    struct snapshot_job *jobs =
        make_jobs(&instance, text_equal(kind, "limits") ? make_allowed(instance.node_count) : NULL);
    struct snapshot_node *nodes = make_nodes(&instance);
    static struct snapshot snap;
    snap = (struct snapshot){
        .nodes = nodes,
        .node_count = instance.node_count,
        .type_count = instance.type_count,
        .jobs = jobs,
        .job_count = instance.job_count,
        .prices = {&instance.tariff, instance.pue},
        .start_delay_s = 10,
        .stop_delay_s = 30,
        .min_run_s = 600,
        .min_saving = 0.01,
        .starvation_s = 3600,
    };
    if (text_equal(kind, "limits"))
        add_limits(&snap, jobs);
    if (text_equal(kind, "teams") || text_equal(kind, "one-team"))
        add_teams(&snap, jobs, text_equal(kind, "teams") ? TREE_TEAMS : 1);
    if (text_equal(kind, "types"))
        split_types(&snap, nodes, jobs);
    if (text_equal(kind, "prices"))
        snap.prices.tariff = year_of_prices(&instance.tariff);

    struct plan cold, warm;
    double start_s = cpu_s();
    snap.job_count--;
    plan_build(&snap, &(struct plan_request){0}, &cold);
    double cold_s = cpu_s() - start_s;
    plan_clear_jobs(&cold); /* as the service does */
    snap.job_count++;
    plan_build(&snap, &(struct plan_request){.previous = &cold}, &warm);
    double warm_s = cpu_s() - start_s - cold_s;

    size_t started = 0;
    for (size_t j = 0; j < warm.job_count; j++)
        started += warm.jobs[j].nodes != NULL;
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    printf("| %s | %d | %d | %zu | %.3f | %.3f | %.0f |\n", kind, options.nodes, options.jobs,
           started, cold_s, warm_s, (double)usage.ru_maxrss / 1024);
    plan_clear(&cold);
    plan_clear(&warm);
    return 0;
}
