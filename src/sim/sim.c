/* The event loop. A job waits, then holds GPUs for one or more stretches, then is finished. The
 * planner is called at each arrival, finish, fault and repair, and when it asked to be. It is shown
 * the work that a job has done, and never how much is truly left. */
#include "andreas/sim/sim.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "andreas/base/mem.h"
#include "andreas/base/rng.h"
#include "andreas/model/health.h"
#include "andreas/model/recent_use.h"
#include "knowledge.h"
#include "rentals.h"
#include "schedule.h"

/* Events closer together than this are one. */
#define TICK_S 1e-6

/* A job that is stopped this often in a row without having got further, while no job arrives or
 * ends, would be stopped for ever. */
enum {
    MAX_FRUITLESS_STOPS = 1000
};

struct active_job {
    size_t index;
    struct snapshot_config *configs; /* as the planner sees them */
    /* As it was when the stretch began, if nodes is set, with `done` in multiples of the job's
     * epochs. It owns its nodes. */
    struct snapshot_job_status status;
    double most_done;
    bool bounded; /* it has been counted for or against sim_result.within_bound */
    int fruitless_stops;
    /* The stretch, if status.nodes is set. */
    bool inherited; /* it began before time 0 */
    double start_s;
    double run_s;
    double finish_s;
};

/* What the planner is not shown of a node. */
struct node_truth {
    int busy_gpus;
    double repaired_s; /* -INFINITY before its first fault */
    double added_s;    /* INFINITY until a job is put on it */
};

struct event {
    double time_s;
    size_t index;
};

struct sim_events {
    struct event *items;
    size_t count;
    size_t next;
};

struct sim {
    const struct instance *instance;
    const struct sim_options *options;
    struct sim_result *result;
    double now_s;
    struct sim_events arrivals, faults;
    size_t finished;
    struct active_job *active;
    size_t active_count;
    struct snapshot_node *nodes; /* as the planner sees them */
    struct node_truth *truths;
    struct snapshot_job *jobs;
    struct snapshot_team *teams; /* with their recent use */
    struct knowledge knowledge;
    struct rentals rentals;
    struct plan plan;
    const struct instance_job *stuck; /* the job that is stopped for ever, if any */
};

static int compare_events(const void *left, const void *right)
{
    const struct event *a = left, *b = right;
    if (a->time_s != b->time_s)
        return a->time_s < b->time_s ? -1 : 1;
    return a->index < b->index ? -1 : 1;
}

static double next_time_s(const struct sim_events *events)
{
    return events->next < events->count ? events->items[events->next].time_s : INFINITY;
}

static void init_node(struct sim *sim, size_t n)
{
    const struct snapshot_node *node = &sim->instance->nodes[n];
    struct snapshot_node_spec *shown = &sim->nodes[n].spec;
    sim->nodes[n] = *node;
    if (sim->options->blind & SIM_BLIND_VARIABILITY) {
        shown->power = instance_nominal_power(sim->instance, node);
        shown->speed = shown->power_factor = 1;
    }
    if (sim->options->blind & SIM_BLIND_TOPOLOGY)
        memset(shown->domain, 0, sizeof shown->domain);
    sim->truths[n] = (struct node_truth){node->spec.held_gpus, -INFINITY, INFINITY};
}

static void sim_init(struct sim *sim)
{
    const struct instance *instance = sim->instance;
    sim->active = MEM_NEW(struct active_job, instance->job_count);
    sim->jobs = MEM_NEW(struct snapshot_job, instance->job_count);
    sim->nodes = MEM_NEW(struct snapshot_node, instance->node_count);
    sim->truths = MEM_NEW(struct node_truth, instance->node_count);
    for (size_t n = 0; n < instance->node_count; n++)
        init_node(sim, n);
    sim->arrivals =
        (struct sim_events){MEM_NEW(struct event, instance->job_count), instance->job_count, 0};
    for (size_t j = 0; j < instance->job_count; j++)
        sim->arrivals.items[j] = (struct event){fmax(instance->jobs[j].spec.submit_s, 0), j};
    qsort(sim->arrivals.items, instance->job_count, sizeof(struct event), compare_events);
    sim->faults =
        (struct sim_events){MEM_NEW(struct event, instance->fault_count), instance->fault_count, 0};
    for (size_t f = 0; f < instance->fault_count; f++)
        sim->faults.items[f] = (struct event){instance->faults[f].start_s, f};
    qsort(sim->faults.items, instance->fault_count, sizeof(struct event), compare_events);
    sim->teams = MEM_NEW(struct snapshot_team, instance->team_count);
    for (size_t t = 0; t < instance->team_count; t++)
        sim->teams[t] = instance->teams[t];
    knowledge_init(&sim->knowledge, instance);
    rentals_init(&sim->rentals, instance, sim->options->seed);
    sim->plan.replan_s = INFINITY;
}

static void sim_clear(struct sim *sim)
{
    for (size_t a = 0; a < sim->active_count; a++) {
        free(sim->active[a].configs);
        free((void *)sim->active[a].status.nodes);
    }
    free(sim->active);
    free(sim->jobs);
    free(sim->nodes);
    free(sim->truths);
    free(sim->teams);
    free(sim->arrivals.items);
    free(sim->faults.items);
    knowledge_clear(&sim->knowledge);
    plan_clear(&sim->plan);
}

static const struct snapshot_config *config_of(const struct active_job *job)
{
    return &job->configs[job->status.config];
}

static double progress_s(const struct sim *sim, const struct active_job *job)
{
    return job->status.nodes ? fmax(0, sim->now_s - job->status.progress_from_s) : 0;
}

/* The running time that a planned stop would throw away. */
static double at_stake_s(const struct sim *sim, const struct active_job *job)
{
    double before_s = job->status.lost_s, most_s = sim->instance->jobs[job->index].lost_at_stop_s;
    return fmax(before_s, fmin(before_s + progress_s(sim, job), most_s));
}

/* Takes the GPUs of status.nodes, and has those nodes added that are not there yet. */
static void begin_stretch(struct sim *sim, struct active_job *job)
{
    const struct instance *instance = sim->instance;
    const struct instance_job *truth = &instance->jobs[job->index];
    struct snapshot_config config =
        instance->workloads[truth->workload].configs[job->status.config];
    const int *node = job->status.nodes;
    for (int s = 0; s < config.pod_set_count; s++)
        for (int pod = 0; pod < config.pod_sets[s].count; pod++, node++) {
            struct node_truth *taken = &sim->truths[*node];
            taken->busy_gpus += config.pod_sets[s].requests.gpus;
            taken->added_s =
                fmin(taken->added_s, sim->now_s + instance->nodes[*node].spec.startup_s);
            taken->added_s = fmax(taken->added_s, rentals_take(&sim->rentals, *node, sim->now_s));
        }
    config.run = duration_times(config.run, truth->epochs);
    job->run_s =
        snapshot_run_s(&(struct snapshot){.nodes = instance->nodes}, &config, job->status.nodes);
}

/* When all its nodes are there, and the pods that it replaces have left them. */
static double nodes_ready_s(const struct sim *sim, const struct active_job *job)
{
    double ready_s = sim->now_s;
    for (int pod = snapshot_pod_count(config_of(job)); pod-- > 0;) {
        const struct snapshot_node *node = &sim->nodes[job->status.nodes[pod]];
        const struct node_truth *truth = &sim->truths[job->status.nodes[pod]];
        ready_s = fmax(ready_s, truth->added_s);
        if (!job->inherited && truth->busy_gpus + node->status.draining_gpus > node->spec.gpus)
            ready_s = fmax(ready_s, node->status.drained_s);
    }
    return ready_s;
}

static void time_stretch(const struct sim *sim, struct active_job *job, double start_s,
                         double progress_from_s)
{
    double left = sim->instance->jobs[job->index].actual_factor - job->status.done;
    job->start_s = start_s;
    job->status.progress_from_s = progress_from_s;
    job->finish_s = progress_from_s + left * job->run_s;
}

static void end_stretch(struct sim *sim, struct active_job *job, double lost_s)
{
    struct snapshot_job_status *status = &job->status;
    const struct snapshot_config *config = config_of(job);
    bool ran = sim->now_s > job->start_s;
    const int *node = status->nodes;
    for (int s = 0; s < config->pod_set_count; s++)
        for (int pod = 0; pod < config->pod_sets[s].count; pod++, node++) {
            int gpus = config->pod_sets[s].requests.gpus;
            sim->truths[*node].busy_gpus -= gpus;
            if (sim->truths[*node].busy_gpus == sim->nodes[*node].spec.held_gpus)
                rentals_release(&sim->rentals, *node, sim->now_s);
            if (ran)
                *MEM_PUSH(sim->result->runs, sim->result->run_count) = (struct sim_run){
                    job->index, *node, gpus, (int)status->config, s, job->start_s, sim->now_s};
        }
    sim->result->restarts += ran && status->has_run && !job->inherited;
    status->has_run |= ran;
    status->done = fmax(0, status->done + (progress_s(sim, job) - lost_s) / job->run_s);
    status->lost_s = 0;
    free((void *)status->nodes);
    status->nodes = NULL;
    job->inherited = false;
}

static void finish_jobs(struct sim *sim)
{
    size_t kept = 0;
    for (size_t a = 0; a < sim->active_count; a++) {
        struct active_job *job = &sim->active[a];
        if (!job->status.nodes || job->finish_s > sim->now_s + TICK_S) {
            sim->active[kept++] = *job;
            continue;
        }
        end_stretch(sim, job, 0);
        knowledge_observe(&sim->knowledge, job->index, job->status.done, true, sim->now_s);
        sim->result->finish_s[job->index] = sim->now_s;
        free(job->configs);
        sim->finished++;
    }
    sim->active_count = kept;
}

static bool runs_on(const struct active_job *job, int node)
{
    for (int pod = job->status.nodes ? snapshot_pod_count(config_of(job)) : 0; pod-- > 0;)
        if (job->status.nodes[pod] == node)
            return true;
    return false;
}

static void interrupt(struct sim *sim, struct active_job *job)
{
    const struct snapshot_job_spec *spec = &sim->instance->jobs[job->index].spec;
    double interval_s = spec->restartable ? 0 : spec->checkpoint_interval_s;
    double ran_s = job->status.lost_s + progress_s(sim, job);
    end_stretch(sim, job, interval_s > 0 ? fmod(ran_s, interval_s) : ran_s);
    sim->result->faulted_runs++;
}

static void strike(struct sim *sim, const struct instance_fault *fault)
{
    struct node_truth *node = &sim->truths[fault->node];
    node->repaired_s = fmax(node->repaired_s, fault->end_s);
    for (size_t a = 0; a < sim->active_count; a++)
        if (runs_on(&sim->active[a], fault->node))
            interrupt(sim, &sim->active[a]);
}

static void count_stop(struct sim *sim, struct active_job *job)
{
    job->fruitless_stops = job->status.done > job->most_done ? 0 : job->fruitless_stops + 1;
    job->most_done = fmax(job->most_done, job->status.done);
    if (job->fruitless_stops == MAX_FRUITLESS_STOPS)
        sim->stuck = &sim->instance->jobs[job->index];
}

static double next_interruption_s(const struct sim *sim)
{
    int node = rentals_next_interrupted(&sim->rentals);
    return node < 0 ? INFINITY : sim->rentals.nodes[node].interrupted_s;
}

static void take_node_back(struct sim *sim, int node)
{
    for (struct active_job *job = sim->active; job < sim->active + sim->active_count; job++)
        if (runs_on(job, node)) {
            interrupt(sim, job);
            count_stop(sim, job);
        }
    rentals_interrupt(&sim->rentals, node, sim->now_s);
    sim->result->interruptions++;
}

/* Takes over a job that runs at time 0. */
static void inherit(struct sim *sim, struct active_job *job)
{
    int pods = snapshot_pod_count(config_of(job));
    job->status.nodes = mem_copy(job->status.nodes, (size_t)pods, sizeof *job->status.nodes);
    job->inherited = true;
    begin_stretch(sim, job);
    double start_s = nodes_ready_s(sim, job);
    time_stretch(sim, job, start_s, fmax(start_s, job->status.progress_from_s));
    while (pods-- > 0 && job->status.nodes)
        if (sim->truths[job->status.nodes[pods]].repaired_s >= sim->now_s)
            interrupt(sim, job);
}

static void admit(struct sim *sim, size_t index)
{
    const struct instance_job *truth = &sim->instance->jobs[index];
    struct active_job *job = &sim->active[sim->active_count++];
    *job = (struct active_job){.index = index,
                               .configs = instance_job_configs(sim->instance, truth),
                               .status = *instance_job_status(truth)};
    size_t count = sim->instance->workloads[truth->workload].config_count;
    for (size_t c = 0; c < count && sim->options->blind & SIM_BLIND_TOPOLOGY; c++) {
        /* Blind, it expects the mean penalty of a gang that spans nodes, wherever the pods are. */
        double *penalty = job->configs[c].span_penalty;
        penalty[SPAN_CLUSTER] = (penalty[SPAN_SWITCH] + penalty[SPAN_CLUSTER]) / 2;
    }
    if (truth->spot ? truth->spot == SPOT_REFUSED : !truth->spec.preemptible)
        rentals_keep_off_spot(&sim->rentals, job->configs, count);
    if (job->status.nodes)
        inherit(sim, job);
}

static double shown_faults_per_s(const struct sim *sim, size_t n)
{
    double per_s = sim->instance->nodes[n].status.faults_per_s;
    if (sim->options->blind & SIM_BLIND_FAULTS)
        return 0;
    if (sim->instance->fault_count)
        per_s += HEALTH_USUAL_FAULTS_PER_S;
    if (isfinite(sim->truths[n].repaired_s))
        per_s += health_extra_faults_per_s(sim->now_s - sim->truths[n].repaired_s);
    return per_s;
}

static void show_nodes(struct sim *sim)
{
    for (size_t n = 0; n < sim->instance->node_count; n++) {
        struct snapshot_node *node = &sim->nodes[n];
        const struct node_truth *truth = &sim->truths[n];
        node->spec.closed = sim->instance->nodes[n].spec.closed || sim->now_s < truth->repaired_s;
        if (node->spec.startup_s > 0 && isfinite(truth->added_s))
            node->spec.startup_s = fmax(0, truth->added_s - sim->now_s);
        if (node->status.drained_s <= sim->now_s && sim->now_s > 0)
            node->status.draining_gpus = 0;
        rentals_show(&sim->rentals, (int)n, sim->now_s, node);
        node->status.faults_per_s = shown_faults_per_s(sim, n);
    }
}

static struct snapshot_job show_job(const struct sim *sim, const struct active_job *job)
{
    const struct instance_job *truth = &sim->instance->jobs[job->index];
    struct snapshot_job shown = {truth->spec, job->status};
    shown.spec.configs = job->configs;
    shown.spec.config_count = sim->instance->workloads[truth->workload].config_count;
    if (job->status.nodes) {
        shown.status.done += progress_s(sim, job) / job->run_s;
        shown.status.has_run |= !job->inherited || sim->now_s > job->start_s;
        shown.status.lost_s = at_stake_s(sim, job);
    }
    return shown;
}

/* Judges the bound that the planner, or any user, would be given now. */
static void count_bound(struct sim *sim, struct active_job *job)
{
    const struct instance_job *truth = &sim->instance->jobs[job->index];
    struct snapshot_job shown = show_job(sim, job);
    knowledge_tell(&sim->knowledge, job->index, false, job->configs, &shown);
    const struct snapshot_config *config = config_of(job);
    struct duration epoch =
        sim->instance->workloads[truth->workload].configs[job->status.config].run;
    double left_s = (truth->actual_factor - job->status.done) * truth->epochs * epoch.median_s;
    double bound_s =
        duration_quantile_s(snapshot_work_left(&shown, config), 0.9) * config->run.median_s;
    sim->result->within_bound += left_s <= bound_s * (1 + 1e-9);
    knowledge_note_start(&sim->knowledge, job->index);
    job->bounded = true;
}

static void show_jobs(struct sim *sim)
{
    for (size_t a = 0; a < sim->active_count; a++) {
        sim->jobs[a] = show_job(sim, &sim->active[a]);
        knowledge_observe(&sim->knowledge, sim->active[a].index, sim->jobs[a].status.done, false,
                          sim->now_s);
    }
    knowledge_update(&sim->knowledge, sim->now_s);
    for (size_t a = 0; a < sim->active_count; a++)
        knowledge_tell(&sim->knowledge, sim->active[a].index,
                       sim->options->policy != POLICY_HORIZON, sim->active[a].configs,
                       &sim->jobs[a]);
}

static void stop(struct sim *sim, struct active_job *job)
{
    const struct snapshot_config *config = config_of(job);
    double gone_s = sim->now_s + sim->instance->settings.stop_delay_s;
    job->status.not_before_s = fmax(job->status.not_before_s, gone_s);
    for (int pod = snapshot_pod_count(config); pod-- > 0 && gone_s > sim->now_s;) {
        struct snapshot_node_status *node = &sim->nodes[job->status.nodes[pod]].status;
        node->drained_s = node->draining_gpus ? fmax(node->drained_s, gone_s) : gone_s;
        node->draining_gpus += snapshot_pod_set_of(config, pod)->requests.gpus;
    }
    bool loses_all = sim->instance->jobs[job->index].spec.restartable;
    end_stretch(sim, job, loses_all ? INFINITY : at_stake_s(sim, job));
    count_stop(sim, job);
}

static void start(struct sim *sim, struct active_job *job, const struct plan_job *decision)
{
    const struct instance_settings *settings = &sim->instance->settings;
    struct snapshot_job_status *status = &job->status;
    status->config = decision->chosen.config;
    status->nodes = mem_copy(decision->nodes, (size_t)snapshot_pod_count(config_of(job)),
                             sizeof *status->nodes);
    status->lost_s = 0;
    begin_stretch(sim, job);
    double start_s = fmax(nodes_ready_s(sim, job), status->not_before_s) + settings->start_delay_s;
    double restart_s = status->has_run ? sim->instance->jobs[job->index].spec.restart_s : 0;
    time_stretch(sim, job, start_s, start_s + restart_s);
    status->locked_until_s = start_s + settings->min_run_s;
}

static bool keeps(const struct active_job *job, const struct plan_job *decision)
{
    return decision->nodes && decision->chosen.config == job->status.config &&
           !memcmp(decision->nodes, job->status.nodes,
                   (size_t)snapshot_pod_count(config_of(job)) * sizeof *decision->nodes);
}

static void decide(struct sim *sim)
{
    const struct sim_options *options = sim->options;
    const struct instance_settings *settings = &sim->instance->settings;
    show_nodes(sim);
    show_jobs(sim);
    struct snapshot snap = {
        .nodes = sim->nodes,
        .node_count = sim->instance->node_count,
        .type_count = sim->instance->type_count,
        .jobs = sim->jobs,
        .job_count = sim->active_count,
        .quotas = sim->instance->quotas,
        .quota_count = sim->instance->quota_count,
        .resources = sim->instance->resources,
        .resource_count = sim->instance->resource_count,
        .teams = sim->teams,
        .team_count = sim->instance->team_count,
        .reservations = sim->instance->reservations,
        .reservation_count = sim->instance->reservation_count,
        .one_pool = sim->instance->one_pool,
        .prices = {&sim->instance->tariff, sim->instance->pue},
        .start_delay_s = settings->start_delay_s,
        .stop_delay_s = settings->stop_delay_s,
        .min_run_s = settings->min_run_s,
        .min_saving = settings->min_saving,
        .starvation_s = settings->starvation_s,
    };
    if (options->observe)
        options->observe(options->context, &snap, sim->now_s);
    struct plan previous = sim->plan;
    struct rng rng = {options->seed ^ (sim->result->plans++ << 32)};
    struct plan_request request = {
        options->policy, sim->now_s, rng_next(&rng), 0, &previous, .detail = PLAN_DECISIONS};
    plan_build(&snap, &request, &sim->plan);
    plan_clear(&previous);

    for (size_t a = 0; a < sim->active_count; a++)
        if (sim->active[a].status.nodes && !keeps(&sim->active[a], &sim->plan.jobs[a]))
            stop(sim, &sim->active[a]);
    for (size_t a = 0; a < sim->active_count; a++)
        if (!sim->active[a].status.nodes && sim->plan.jobs[a].nodes)
            start(sim, &sim->active[a], &sim->plan.jobs[a]);
    for (size_t a = 0; a < sim->active_count; a++)
        if (sim->active[a].status.nodes && !sim->active[a].bounded)
            count_bound(sim, &sim->active[a]);
}

static double next_event_s(const struct sim *sim)
{
    double next_s = fmin(next_time_s(&sim->arrivals), next_time_s(&sim->faults));
    if (!sim->active_count)
        return next_s;
    next_s = fmin(next_s, next_interruption_s(sim));
    next_s = fmin(next_s, fmax(sim->plan.replan_s, sim->now_s + 1000 * TICK_S));
    for (size_t a = 0; a < sim->active_count; a++)
        if (sim->active[a].status.nodes)
            next_s = fmin(next_s, sim->active[a].finish_s);
    for (size_t n = 0; sim->instance->fault_count && n < sim->instance->node_count; n++)
        if (sim->truths[n].repaired_s > sim->now_s)
            next_s = fmin(next_s, sim->truths[n].repaired_s);
    return next_s;
}

static void count_use(struct sim *sim, double elapsed_s)
{
    const struct instance *instance = sim->instance;
    double half_life_s = instance->half_life_s > 0 ? instance->half_life_s : RECENT_USE_HALF_LIFE_S;
    for (size_t t = 0; t < instance->team_count; t++)
        sim->teams[t].recent_gpus =
            recent_use_faded(sim->teams[t].recent_gpus, elapsed_s, half_life_s);
    for (const struct active_job *job = sim->active; job < sim->active + sim->active_count; job++) {
        int team = instance->jobs[job->index].spec.team;
        if (team && job->status.nodes)
            sim->teams[team - 1].recent_gpus +=
                recent_use_of(snapshot_requests(config_of(job)).gpus, elapsed_s, half_life_s);
    }
}

static void advance(struct sim *sim, double to_s)
{
    size_t changes = sim->finished + sim->arrivals.next;
    count_use(sim, to_s - sim->now_s);
    sim->now_s = to_s;
    finish_jobs(sim);
    while (next_time_s(&sim->faults) <= to_s)
        strike(sim, &sim->instance->faults[sim->faults.items[sim->faults.next++].index]);
    while (next_interruption_s(sim) <= to_s)
        take_node_back(sim, rentals_next_interrupted(&sim->rentals));
    while (next_time_s(&sim->arrivals) <= to_s)
        admit(sim, sim->arrivals.items[sim->arrivals.next++].index);
    for (size_t a = 0; a < sim->active_count && sim->finished + sim->arrivals.next > changes; a++)
        sim->active[a].fruitless_stops = 0;
    if (sim->active_count)
        decide(sim);
    if (sim->options->progress)
        sim->options->progress(sim->options->context, sim->finished);
}

enum status sim_run(const struct instance *instance, const struct sim_options *options,
                    struct sim_result *out, struct error *err)
{
    *out = (struct sim_result){.policy = options->policy,
                               .finish_s = MEM_NEW(double, instance->job_count)};
    struct sim sim = {.instance = instance, .options = options, .result = out};
    sim_init(&sim);
    enum status status = STATUS_OK;
    while (status == STATUS_OK && sim.finished < instance->job_count) {
        double next_s = next_event_s(&sim);
        if (sim.stuck)
            status =
                error_set(err, STATUS_INVALID,
                          "job \"%.80s\" never ends under policy %s, which stopped it %d times "
                          "in a row before it had saved any work",
                          sim.stuck->spec.name, policy_name(options->policy), MAX_FRUITLESS_STOPS);
        else if (isfinite(next_s))
            advance(&sim, next_s);
        else
            status = error_set(err, STATUS_INVALID, "job \"%.80s\" never starts under policy %s",
                               instance->jobs[sim.active[0].index].spec.name,
                               policy_name(options->policy));
    }
    double rent = rentals_finish(&sim.rentals);
    sim_clear(&sim);
    if (status == STATUS_OK)
        schedule_settle(instance, rent, out);
    else
        sim_result_clear(out);
    return status;
}
