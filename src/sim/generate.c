#include "andreas/sim/generate.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "andreas/base/mem.h"
#include "andreas/base/rng.h"
#include "andreas/base/timefmt.h"
#include "andreas/model/fabric.h"

#define STARTUP_S 300
#define LINGER_S 600
#define SPOT_PRICE_SHARE (1.0 / 3)
#define SPOT_INTERRUPTIONS_PER_DAY 1
#define SERVICE_CONFIDENCE 0.95

enum {
    NODES_PER_SWITCH = 4,
    SWITCHES_PER_BLOCK = 4,
    JOBS_PER_WAVE = 10,
    MOST_TARIFF_DAYS = 400,
};

/* Figures of the ANDREAS authors' program (ai-sprint-eu-project/GPUScheduler, Apache-2.0). */
static const struct paper_profile {
    const char *name;
    double epoch_s[3]; /* on 1 TESLA, 2 TESLA and 1 TURING */
    int epochs[3];     /* 0 for none */
} paper_profiles[] = {
    {"LSTMbig", {43.0842, 30.5512, 110.7112}, {120, 160, 320}},
    {"LSTMsmall", {43.0261, 30.5871, 110.6581}, {120, 160, 320}},
    {"efficientNet", {51.6221, 41.2372, 88.9881}, {120, 160}},
    {"convolutionNet", {20.5382, 17.8042, 41.2582}, {160, 320}},
};

/* The figures from here on are invented. */
static const struct gpu_kind {
    const char *name;
    struct power_curve power;
    double rent_per_hour; /* of a node */
} gpu_kinds[] = {
    {"A100", {.base_watts = 700, .gpu_watts = 280}, 24},
    {"V100", {.base_watts = 600, .gpu_watts = 200}, 15},
    {"T4", {.base_watts = 300, .gpu_watts = 60}, 6},
};

static const struct model {
    const char *name;
    double speeds[COUNT_OF(gpu_kinds)];
    double gradient_bytes;
    double step_s; /* of compute, at speed 1 */
    int pods;      /* of 8 GPUs, at the least; 0 runs on one node */
} models[] = {
    {"vision", {2.0, 1, 0.35}, 1e8, 0.10, 0},      {"speech", {1.5, 1, 0.45}, 2e8, 0.15, 0},
    {"language", {2.6, 1, 0.25}, 1.3e9, 0.30, 0},  {"ranking", {1.2, 1, 0.60}, 2e9, 0.08, 0},
    {"vision-large", {2.0, 1, 0}, 1.2e9, 0.50, 2}, {"language-large", {2.6, 1, 0}, 5e9, 1.20, 2},
    {"foundation", {2.6, 1, 0}, 1.4e10, 2.50, 4},
};

struct generator {
    const struct generate_options *options;
    struct instance *instance;
    struct rng rng;
};

const char *generate_kind_name(enum generate_kind kind)
{
    static const char *const names[GENERATE_KINDS] = {"paper", "mixed", "gangs", "hybrid"};
    return names[kind];
}

struct generate_options generate_defaults(enum generate_kind kind)
{
    if (kind == GENERATE_PAPER)
        return (struct generate_options){kind, 1, .nodes = 10, .load = 0.25,
                                         .preemptible_share = 1};
    return (struct generate_options){
        .kind = kind,
        .seed = 1,
        .nodes = kind == GENERATE_GANGS    ? 32
                 : kind == GENERATE_HYBRID ? 24
                                           : 12,
        .load = kind == GENERATE_HYBRID ? 0.7 : 0.3,
        .rented_share = kind == GENERATE_HYBRID ? 0.75 : 0,
        .spot_share = kind == GENERATE_HYBRID ? 0.5 : 0,
        .restart_s = 120,
        .runtime_error = 0.13,
        .preemptible_share = 0.7,
        .daily_tariff = true,
    };
}

static double rounded(double value, double unit)
{
    return round(value / unit) / round(1 / unit);
}

static void add_paper_cluster(struct generator *g)
{
    instance_add_type(g->instance, "TESLA", &(struct power_curve){360, 170, NULL, 0}, 2);
    instance_add_type(g->instance, "TURING", &(struct power_curve){320, 80, NULL, 0}, 1);
    for (int n = 0; n < g->options->nodes; n++) {
        char name[32];
        snprintf(name, sizeof name, "n%d", n + 1);
        instance_add_node(g->instance, name, n % 2, 2 - n % 2);
    }
    for (size_t p = 0; p < COUNT_OF(paper_profiles); p++) {
        struct instance_workload *workload =
            instance_add_workload(g->instance, paper_profiles[p].name);
        for (int c = 0; c < 3; c++)
            instance_add_plain_config(g->instance, workload, c / 2, 1, 1 + c % 2,
                                      paper_profiles[p].epoch_s[c]);
    }
}

/* An epoch is an hour's steps on one GPU of speed 1. Half of the exchange hides behind compute. */
static double epoch_s(const struct model *model, int type, struct layout layout)
{
    double exchange_s = fabric_all_reduce_s(&fabric_default, layout, model->gradient_bytes);
    double compute_s = model->step_s / model->speeds[type];
    double step_s = compute_s + fmax(exchange_s / 2, exchange_s - compute_s / 2);
    return rounded(step_s / model->step_s * SECONDS_PER_HOUR / layout.gpus, 1e-3);
}

static void add_model(struct generator *g, const struct model *model, const int *type_nodes)
{
    struct instance_workload workload = {0};
    for (int type = 0; type < (int)g->instance->type_count; type++) {
        for (int gpus = 1; gpus <= 8 && !model->pods; gpus *= 2)
            instance_add_plain_config(g->instance, &workload, type, 1, gpus,
                                      epoch_s(model, type, (struct layout){1, gpus, false}));
        for (int pods = model->pods; pods && pods <= 2 * model->pods && pods <= type_nodes[type];
             pods *= 2) {
            double near_s = epoch_s(model, type, (struct layout){pods, 8 * pods, false});
            double far_s = epoch_s(model, type, (struct layout){pods, 8 * pods, true});
            double penalty = rounded(far_s / near_s - 1, 1e-4);
            struct snapshot_config *config =
                instance_add_plain_config(g->instance, &workload, type, pods, 8, near_s);
            config->span_penalty[SPAN_BLOCK] = config->span_penalty[SPAN_CLUSTER] = penalty;
        }
    }
    if (!workload.config_count)
        return;
    struct instance_workload *added = instance_add_workload(g->instance, model->name);
    added->configs = workload.configs;
    added->config_count = workload.config_count;
}

/* The last nodes of each type are rented, and the last of those are spot nodes. */
static void rent_nodes(struct generator *g, int type, int count)
{
    int rented = (int)round(count * g->options->rented_share),
        spot = (int)round(rented * g->options->spot_share);
    for (struct snapshot_node *node = g->instance->nodes + g->instance->node_count;
         rented && node-- > g->instance->nodes;) {
        if (node->spec.type != type)
            continue;
        instance_set_power(node, &(struct power_curve){0});
        node->spec.rent_per_hour =
            gpu_kinds[type].rent_per_hour * (spot > 0 ? SPOT_PRICE_SHARE : 1);
        node->spec.startup_s = node->spec.replacement_s = STARTUP_S;
        node->spec.linger_s = LINGER_S;
        node->spec.interruptions_per_day = spot > 0 ? SPOT_INTERRUPTIONS_PER_DAY : 0;
        rented--;
        spot--;
    }
}

static void add_mixed_cluster(struct generator *g)
{
    bool gangs = g->options->kind == GENERATE_GANGS;
    int types = gangs ? 2 : 3, type_nodes[COUNT_OF(gpu_kinds)] = {0};
    for (int type = 0; type < types; type++)
        instance_add_type(g->instance, gpu_kinds[type].name, &gpu_kinds[type].power, 8);
    for (int n = 0; n < g->options->nodes; n++) {
        int type = n * types / g->options->nodes;
        char name[32];
        snprintf(name, sizeof name, "%s-%d", gpu_kinds[type].name, ++type_nodes[type]);
        struct snapshot_node_spec *node = &instance_add_node(g->instance, name, type, 8)->spec;
        node->domain[SPAN_SWITCH] = gangs ? 1 + n / NODES_PER_SWITCH : 0;
        node->domain[SPAN_BLOCK] = gangs ? 1 + n / (NODES_PER_SWITCH * SWITCHES_PER_BLOCK) : 0;
    }
    for (int type = 0; type < types; type++)
        rent_nodes(g, type, type_nodes[type]);
    for (size_t m = 0; m < COUNT_OF(models); m++)
        if (gangs || !models[m].pods)
            add_model(g, &models[m], type_nodes);
}

/* A job's run times over the configurations that the cluster has. */
struct run_times {
    double shortest_s, longest_s;
    double frugal_s, frugal_gpu_s; /* of the configuration that takes the least GPU time */
};

static struct run_times run_times(const struct instance *instance, const struct instance_job *job)
{
    const struct instance_workload *workload = &instance->workloads[job->workload];
    struct run_times times = {INFINITY, 0, 0, INFINITY};
    for (size_t c = 0; c < workload->config_count; c++) {
        const struct snapshot_config *config = &workload->configs[c];
        double run_s = job->epochs * config->run.median_s;
        double gpu_s = run_s * config->pod_sets->requests.gpus * config->pod_sets->count;
        times.shortest_s = fmin(times.shortest_s, run_s);
        times.longest_s = fmax(times.longest_s, run_s);
        if (gpu_s < times.frugal_gpu_s) {
            times.frugal_gpu_s = gpu_s;
            times.frugal_s = run_s;
        }
    }
    return times;
}

/* Both leave the deadline relative to the job's submission. */
static void draw_paper_job(struct generator *g, struct instance_job *job)
{
    do {
        job->workload = rng_below(&g->rng, COUNT_OF(paper_profiles));
        job->epochs = paper_profiles[job->workload].epochs[rng_below(&g->rng, 3)];
    } while (job->epochs == 0);
    struct run_times times = run_times(g->instance, job);
    job->spec.deadline_s = rng_between(&g->rng, times.shortest_s, times.longest_s);
    job->spec.late_cost_per_s = rounded(rng_between(&g->rng, 0.02537, 0.04440), 1e-7);
}

static void draw_mixed_job(struct generator *g, struct instance_job *job)
{
    job->workload = rng_below(&g->rng, g->instance->workload_count);
    const struct snapshot_config *first = g->instance->workloads[job->workload].configs;
    int pods = snapshot_pod_count(first);
    double hours = exp(rng_between(&g->rng, log(0.5), log(pods > 1 ? 8 : 40)));
    job->epochs = rounded(hours * (pods > 1 ? SECONDS_PER_HOUR / first->run.median_s : 1), 0.01);
    struct run_times times = run_times(g->instance, job);
    job->spec.deadline_s = times.frugal_s * rng_between(&g->rng, pods > 1 ? 1.2 : 0.5, 2.5) +
                           rng_between(&g->rng, 0.5, 12) * SECONDS_PER_HOUR;
    job->spec.late_cost_per_s =
        rounded((double)(1 + rng_below(&g->rng, 5)) * pods / SECONDS_PER_HOUR, 1e-9);
}

static void add_jobs(struct generator *g)
{
    const struct generate_options *options = g->options;
    int count = options->jobs ? options->jobs : 10 * options->nodes;
    bool all_spot = true;
    for (size_t n = 0; n < g->instance->node_count; n++)
        all_spot &= g->instance->nodes[n].spec.interruptions_per_day > 0;
    for (int j = 0; j < count && j < INSTANCE_MAX_JOBS; j++) {
        char name[32];
        snprintf(name, sizeof name, "j%d", j + 1);
        struct instance_job *job = instance_add_job(g->instance, name, 0);
        (options->kind == GENERATE_PAPER ? draw_paper_job : draw_mixed_job)(g, job);
        double error = rng_between(&g->rng, -1, 1) * options->runtime_error;
        job->actual_factor = (1e4 + trunc(error * 1e4)) / 1e4;
        job->spec.preemptible = rng_unit(&g->rng) < options->preemptible_share;
        job->spec.checkpoint_interval_s =
            job->spec.preemptible && options->kind != GENERATE_PAPER ? 1800 : 0;
        job->spec.confidence = options->kind == GENERATE_HYBRID ? SERVICE_CONFIDENCE : 0;
        if (all_spot) /* there is nowhere else */
            job->spot = SPOT_ALLOWED;
    }
}

/* Exponential gaps, in waves that alternate between a busy rate and a quarter of it. */
static void time_jobs(struct generator *g)
{
    struct instance *instance = g->instance;
    double gpus = 0, owned = 0, gpu_s = 0, time_s = 0;
    for (size_t n = 0; n < instance->node_count; n++) {
        gpus += instance->nodes[n].spec.gpus;
        owned += instance->nodes[n].spec.rent_per_hour > 0 ? 0 : instance->nodes[n].spec.gpus;
    }
    gpus = owned > 0 ? owned : gpus;
    for (size_t j = 0; j < instance->job_count; j++)
        gpu_s += run_times(instance, &instance->jobs[j]).frugal_gpu_s / (double)instance->job_count;
    double mean_gap_s = gpu_s / (gpus * g->options->load);
    for (size_t j = 0; j < instance->job_count; j++) {
        struct instance_job *job = &instance->jobs[j];
        job->spec.submit_s = rounded(time_s, 1e-3);
        job->spec.deadline_s = rounded(time_s + job->spec.deadline_s, 1e-3);
        time_s -= log1p(-rng_unit(&g->rng)) * mean_gap_s * (j / JOBS_PER_WAVE % 2 ? 1.6 : 0.4);
    }
}

static void add_tariff(struct generator *g)
{
    static const double hours_and_prices[][2] = {{0, 0.11},  {6, 0.21},  {11, 0.15},
                                                 {15, 0.21}, {17, 0.30}, {22, 0.11}};
    struct instance *instance = g->instance;
    if (!g->options->daily_tariff) {
        tariff_add(&instance->tariff, 0, 0.1717);
        return;
    }
    double last_s = 0;
    for (size_t j = 0; j < instance->job_count; j++)
        last_s = fmax(last_s, instance->jobs[j].spec.deadline_s);
    for (int day = 0;
         day < MOST_TARIFF_DAYS && day * SECONDS_PER_DAY < last_s + 2 * SECONDS_PER_DAY; day++)
        for (size_t i = day > 0; i < COUNT_OF(hours_and_prices); i++)
            tariff_add(&instance->tariff,
                       day * SECONDS_PER_DAY + hours_and_prices[i][0] * SECONDS_PER_HOUR,
                       hours_and_prices[i][1]);
}

void generate_instance(const struct generate_options *options, struct instance *out)
{
    bool paper = options->kind == GENERATE_PAPER;
    *out = (struct instance){
        .name = mem_printf("%s-n%d-seed%llu", generate_kind_name(options->kind), options->nodes,
                           (unsigned long long)options->seed),
        .source = mem_string(paper ? "Synthetic jobs. Profiles and power figures: "
                                     "ai-sprint-eu-project/GPUScheduler (Apache-2.0, AI-SPRINT)."
                                   : "Synthetic: andreas generate invented every figure."),
        .pue = 1.33,
        .restart_s = options->restart_s,
        .runtime_error = options->runtime_error,
    };
    struct generator g = {options, out, {options->seed}};
    (paper ? add_paper_cluster : add_mixed_cluster)(&g);
    add_jobs(&g);
    time_jobs(&g);
    add_tariff(&g);
}
