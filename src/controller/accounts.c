/* Each cycle charges the time since the last at the usage seen then. Every change to a pod causes a
 * cycle, so that is exact to within the debounce. Totals and the time that they reach are written
 * together, so no leader counts an interval twice. */
#include "accounts.h"

#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

#include "andreas/base/mem.h"
#include "andreas/base/text.h"
#include "configs.h"

enum {
    ROUNDING_S = 1 /* Kubernetes cuts timestamps to the second */
};

static void meter_pod(const struct cycle *cycle, struct managed_job *managed, const char *node,
                      int gpus)
{
    struct job_meter *meter = &managed->meter;
    const struct gpu_node *gpu_node =
        inventory_find(&cycle->inventory, node, managed_job_resource(managed));
    meter->gpus += gpus;
    if (!gpu_node || gpu_node->upcoming || !gpus)
        return;
    const struct job_config *lane =
        managed->job->sweep ? configs_find(managed, gpu_node->type, gpus) : NULL;
    const struct inventory_type *type = &cycle->inventory.types[gpu_node->type];
    *MEM_PUSH(meter->pods, meter->pod_count) =
        (struct metered_pod){gpu_node_rates(&cycle->inventory, gpu_node),
                             gpus,
                             MAX(gpu_node->used.gpus - gpus, 0),
                             lane ? lane->gpu_watts : meter->gpu_watts,
                             type->name,
                             gpu_node->node->rent ? 0 : type->price_per_gpu_s,
                             (size_t)(gpu_node - cycle->inventory.nodes)};
    meter->pace = fmin(meter->pace, gpu_node->health.speed);
}

/* In seconds on nodes of speed 1, in the meter's configuration. */
static void add_work(struct managed_job *managed, double seconds)
{
    const struct job_meter *meter = &managed->meter;
    struct progress *progress = &managed->status.progress;
    if (managed_job_counts_pods(managed))
        return;
    struct run_config config = segment_config(&meter->segment);
    progress_run(progress, &config, meter->segment.expected_s, seconds);
    progress->worked_s = fmax(progress->worked_s + seconds * meter->work_per_s, 0);
}

/* Starts the meter afresh, with no pods. */
static void meter_work(const struct cycle *cycle, struct managed_job *managed, bool running)
{
    struct job_meter *meter = &managed->meter;
    struct run_config config;
    struct predicted_run run;
    free(meter->pods);
    *meter = (struct job_meter){.known = true, .last_running_s = meter->last_running_s};
    if (!managed->status.released || !configs_current(cycle, managed, &config, &run))
        return;
    meter->pace = running ? INFINITY : 0;
    meter->gpu_watts = run.whole.gpu_watts;
    meter->work_per_s = run.work_per_s;
    meter->segment =
        (struct segment){.layout = run_config_layout(&config), .expected_s = run.whole.seconds};
    TEXT_SET(meter->segment.gpu_type, config.gpu_type);
    add_work(managed, 0); /* the time expected may have changed */
}

static void meter_planned_pods(const struct cycle *cycle, struct managed_job *managed)
{
    const struct names *nodes = &managed->status.nodes;
    for (size_t slot = 0; slot < nodes->count; slot++)
        meter_pod(cycle, managed, nodes->items[slot], managed_job_slot(managed, slot).gpus);
    if (managed->meter.pod_count < 2)
        return;
    /* Its pods shared their nodes with each other, also if they have gone by now. */
    struct metered_pod *pods = managed->meter.pods;
    int *own_gpus = MEM_NEW(int, cycle->inventory.node_count);
    for (size_t i = 0; i < managed->meter.pod_count; i++)
        own_gpus[pods[i].node] += pods[i].gpus;
    for (size_t i = 0; i < managed->meter.pod_count; i++)
        pods[i].other_gpus = MAX(pods[i].other_gpus, own_gpus[pods[i].node] - pods[i].gpus);
    free(own_gpus);
}

static double rent_per_s(const struct job_meter *meter)
{
    double sum = 0;
    for (size_t i = 0; i < meter->pod_count; i++) {
        const struct metered_pod *pod = &meter->pods[i];
        sum += pod->rates.rent_per_s * pod->gpus / MAX(pod->gpus + pod->other_gpus, 1);
    }
    return sum;
}

void accounts_meter(const struct cycle *cycle, struct managed_job *managed)
{
    const struct pod_counts *pods = &managed->pods;
    double former_per_s = rent_per_s(&managed->meter);
    meter_work(cycle, managed,
               managed->status.state == STATE_RUNNING &&
                   pods->running >=
                       (managed->job->gang ? MAX(managed_job_pods_wanted(managed), 1) : 1));
    for (size_t i = 0; i < pods->bound_count && !job_state_is_final(managed->status.state); i++)
        meter_pod(cycle, managed, pods->bound[i]->node,
                  requests_of(&pods->bound[i]->requests, managed_job_resource(managed)));
    /* A new leader charges the time since the last write at the share that it finds. */
    managed->edited |= former_per_s > 0 && former_per_s != rent_per_s(&managed->meter);
}

/* A new leader has only the status to tell what went on. Returns when that ended. */
static double meter_from_status(const struct cycle *cycle, struct managed_job *managed)
{
    const struct job_status *status = &managed->status;
    const struct pod_counts *pods = &managed->pods;
    bool ran = status->released &&
               (status->running_s || pods->running || managed->job->outcome == STATE_SUCCEEDED);
    meter_work(cycle, managed, ran);
    if (ran)
        meter_planned_pods(cycle, managed);
    if (pods->bound_count)
        return cycle->now_s;
    return fmin(pods->ended_s ? pods->ended_s : managed->job->ended_s, cycle->now_s);
}

/* Over a time in which the price does not change. */
static void charge_pod(const struct cycle *cycle, struct managed_job *managed,
                       const struct metered_pod *pod, double from_s, double to_s,
                       double grams_per_kwh)
{
    struct accounts *accounts = &managed->status.accounts;
    struct occupancy others = {.until_s = INFINITY, .gpus = pod->other_gpus};
    struct node_use use = {&pod->rates, pod->gpus, pod->gpu_watts, &others, 1};
    struct cost_run run = {
        .start_s = from_s, .work.median_s = to_s - from_s, .nodes = &use, .node_count = 1};
    struct cost cost = cost_of_run(&cycle->prices, NULL, &run, COST_SHARE);
    accounts->kwh += cost.energy_kwh;
    accounts->gpu_joules += cost.gpu_joules;
    accounts->energy_cost += cost.energy;
    accounts->credit += fmax(-cost.energy, 0);
    double gpu_s = pod->gpus * (to_s - from_s);
    struct usage usage = {{[USAGE_GPU_S] = gpu_s,
                           [USAGE_KWH] = cost.energy_kwh,
                           [USAGE_CO2_KG] = cost.energy_kwh * grams_per_kwh / 1000,
                           [USAGE_ENERGY_COST] = cost.energy,
                           [USAGE_RENT] = cost.rent,
                           [USAGE_CHARGE] = gpu_s * pod->price_per_gpu_s}};
    accounts->co2_kg += usage.of[USAGE_CO2_KG];
    accounts->rent += usage.of[USAGE_RENT];
    accounts->charge += usage.of[USAGE_CHARGE];
    usage_add(type_usages_open(&managed->status.usages, pod->gpu_type), &usage, 1);
}

/* The time at the start of its present run in which it made no progress. */
static double restart_s(const struct cycle *cycle, const struct managed_job *managed)
{
    return managed->status.accounts.restarts ? managed_job_costs(managed, cycle->config).restart_s
                                             : 0;
}

static void charge(const struct cycle *cycle, struct managed_job *managed, double from_s,
                   double to_s)
{
    struct job_status *status = &managed->status;
    struct accounts *accounts = &status->accounts;
    struct job_meter *meter = &managed->meter;
    const struct tariff *tariff = &cycle->tariff;
    double end_s = from_s;
    while (end_s < to_s && meter->pod_count) {
        double start_s = end_s;
        size_t next = tariff_step_at(tariff, start_s) + 1;
        end_s = next < tariff->count ? fmin(tariff->steps[next].start_s, to_s) : to_s;
        double grams_per_kwh = prices_grams_per_kwh(cycle->config->prices, (start_s + end_s) / 2);
        for (size_t i = 0; i < meter->pod_count; i++)
            charge_pod(cycle, managed, &meter->pods[i], start_s, end_s, grams_per_kwh);
    }
    accounts->gpu_s += meter->gpus * (to_s - from_s);
    accounts->run_s += meter->gpus ? to_s - from_s : 0;
    if (meter->pace <= 0 || isinf(meter->pace))
        return;
    meter->last_running_s = to_s;
    add_work(managed,
             meter->pace *
                 fmax(to_s - fmax(from_s, status->running_s + restart_s(cycle, managed)), 0));
}

/* A run that began and ended between two cycles, as in an outage, shows only in its pods. */
static void charge_unseen_run(const struct cycle *cycle, struct managed_job *managed)
{
    const struct job_status *status = &managed->status;
    const struct pod_counts *pods = &managed->pods;
    double to_s = fmin(pods->ended_s, cycle->now_s);
    double unseen_s = fmin(pods->ran_s, to_s - managed->created_s) - status->accounts.run_s;
    if (!status->released || pods->bound_count || managed->job->orphan ||
        unseen_s <= (status->accounts.gpu_s ? ROUNDING_S : 0))
        return;
    meter_work(cycle, managed, false);
    meter_planned_pods(cycle, managed);
    charge(cycle, managed, to_s - unseen_s, to_s);
}

void accounts_accrue(const struct cycle *cycle, struct managed_job *managed)
{
    struct accounts *accounts = &managed->status.accounts;
    if (job_state_is_final(managed->status.state))
        return;
    if (job_status_change_currency(&managed->status, cycle->config->currency)) {
        managed->counted.energy_cost = managed->counted.credit = managed->counted.rent = 0;
        managed->status.reason[0] = '\0';
        managed->edited = true;
    }
    double to_s = managed->meter.known ? cycle->now_s : meter_from_status(cycle, managed);
    /* After an outage, its last pod may turn out to have ended long ago. */
    double ended_s = managed->pods.ended_s + ROUNDING_S;
    if (!managed->pods.bound_count && ended_s > accounts->until_s)
        to_s = fmin(to_s, ended_s);
    if (accounts->until_s && to_s > accounts->until_s)
        charge(cycle, managed, accounts->until_s, to_s);
    charge_unseen_run(cycle, managed);
    accounts->until_s = fmax(accounts->until_s, cycle->now_s);
}

void accounts_close(const struct cycle *cycle, struct managed_job *managed, double ended_s)
{
    struct job_costs costs = managed_job_costs(managed, cycle->config);
    struct cost cost =
        cost_of_run(NULL, &costs, &(struct cost_run){.start_s = ended_s}, COST_SHARE);
    struct accounts *accounts = &managed->status.accounts;
    /* A job that proves long or short is no loss and no saving. */
    if (accounts->baseline_work_s > 0 && managed->status.progress.worked_s > 0)
        accounts->baseline_bill *= managed->status.progress.worked_s / accounts->baseline_work_s;
    accounts->baseline_work_s = 0;
    accounts->late_s = cost.late_s;
    accounts->late_cost = cost.lateness / managed_job_sharers(managed);
}

double accounts_at_stake_s(const struct cycle *cycle, const struct managed_job *managed)
{
    const struct job_status *status = &managed->status;
    if (!status->running_s)
        return 0;
    double checkpoint_s = managed->job->spec->annotations.checkpoint_interval_s;
    double ran_s = cycle->now_s - status->running_s - restart_s(cycle, managed);
    return fmax(checkpoint_s ? fmin(ran_s, checkpoint_s / 2) : ran_s, 0);
}

void accounts_lose_work(const struct cycle *cycle, struct managed_job *managed)
{
    if (managed_job_counts_pods(managed))
        return;
    if (!managed->job->spec->annotations.checkpoint_interval_s)
        progress_restart(&managed->status.progress);
    else if (managed->meter.segment.expected_s > 0)
        add_work(managed, -accounts_at_stake_s(cycle, managed));
}
