#include "configs.h"

#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

#include "andreas/base/digest.h"
#include "andreas/base/mem.h"
#include "andreas/base/text.h"
#include "andreas/objects/evidence.h"
#include "needs.h"
#include "shares.h"
#include "suitable_gpus.h"
#include "time_limits.h"

enum {
    MAX_COUNTS = 16, /* of GPUs, or of pods; a longer list is thinned evenly */
    MAX_TRIALS = 3,
};

const struct profile *configs_profile(const struct cycle *cycle, const struct managed_job *managed)
{
    return view_named(&cycle->view, KIND_PROFILE, managed->job->object.namespace,
                      managed->job->spec->annotations.profile);
}

/* With what is known of the job's run time, but not yet its size. */
static struct predictor unsized_predictor(const struct cycle *cycle,
                                          const struct managed_job *managed)
{
    const char *namespace = managed->job->object.namespace;
    const struct ledger *ledger = view_named(&cycle->view, KIND_LEDGER, namespace, LEDGER_NAME);
    struct predictor predictor = evidence_predictor(managed->job->spec, ledger,
                                                    configs_profile(cycle, managed), cycle->config);
    predictor.work = managed->work.prediction;
    return predictor;
}

struct predictor configs_predictor(const struct cycle *cycle, const struct managed_job *managed,
                                   int group_pods)
{
    const struct job *job = managed->job;
    struct predictor predictor = unsized_predictor(cycle, managed);
    int all = suitable_gpus_all_of_node(cycle, managed, NULL);
    predictor.gpus = all ? all : managed->needs[0].each.gpus;
    predictor.pods = !job->gang ? 1 : job->kind->makes_pods ? job_declared_pods(job) : group_pods;
    predictor.counts_shares = shares_are_meant(&cycle->inventory, job);
    return predictor;
}

static struct evidence evidence_of(const struct managed_job *managed,
                                   const struct predictor *predictor)
{
    const struct progress *progress = &managed->status.progress;
    const struct run_time_prediction *work = &predictor->work;
    if (progress_is_informed(progress))
        return (struct evidence){EVIDENCE_REPORTS, 0};
    if (predictor_uses_profile(predictor))
        return (struct evidence){EVIDENCE_PROFILE, 0};
    if (predictor->history_leads)
        return (struct evidence){EVIDENCE_KIND, predictor->history->observations};
    if (work->basis == RUN_TIME_DECLARED) {
        struct run_time_job declared = predictor_declared(predictor->annotations);
        struct duration stated = {declared.declared_s, declared.declared_sigma, 0};
        bool outlasted = progress->worked_s > work->whole.median_s &&
                         progress->worked_s > duration_quantile_s(stated, 0.95);
        return (struct evidence){outlasted ? EVIDENCE_OUTLASTED : EVIDENCE_DECLARED, work->runs};
    }
    if (work->basis >= RUN_TIME_OWNER)
        return (struct evidence){work->basis == RUN_TIME_KIND ? EVIDENCE_KIND : EVIDENCE_OWNER,
                                 work->runs};
    if (job_time_limit_s(managed->job))
        return (struct evidence){EVIDENCE_LIMIT, 0};
    return (struct evidence){work->basis == RUN_TIME_CLUSTER ? EVIDENCE_CLUSTER : EVIDENCE_NONE, 0};
}

struct evidence configs_evidence(const struct cycle *cycle, const struct managed_job *managed)
{
    struct predictor predictor = unsized_predictor(cycle, managed);
    return evidence_of(managed, &predictor);
}

bool configs_may_foresee_limit(const struct cycle *cycle, const struct managed_job *managed)
{
    return job_time_limit_s(managed->job) &&
           configs_evidence(cycle, managed).source < EVIDENCE_LIMIT;
}

const struct gpu_node *configs_placement(const struct cycle *cycle,
                                         const struct managed_job *managed,
                                         struct run_config *config)
{
    const struct job_status *status = &managed->status;
    const struct gpu_node *first = NULL;
    *config =
        (struct run_config){.pods = MAX(status->plan.pods, 1), .gpus = MAX(status->plan.gpus, 1)};
    size_t slots = managed->job->gang ? status->nodes.count : MIN(status->nodes.count, 1);
    config->pods = managed->job->gang ? config->pods : 1;
    for (size_t i = 0; i < slots; i++) {
        const char *name = status->nodes.items[i];
        const struct gpu_node *gpu_node = inventory_find_near(
            &cycle->inventory, managed->node_guess, name, managed_job_resource(managed));
        first = first ? first : gpu_node;
        if (!gpu_node || gpu_node->type != first->type)
            return NULL;
        config->nodes += !names_count(&(struct names){status->nodes.items, i}, name);
        int level = first->node->domain[SPAN_SWITCH] ? SPAN_SWITCH : SPAN_BLOCK;
        config->crosses_switches |= gpu_node->node->domain[level] != first->node->domain[level];
    }
    if (!first)
        return NULL;
    const struct hardware *hardware = &cycle->inventory.types[first->type].hardware;
    config->gpu_type = hardware->type->name;
    if ((int)status->nodes.count < config->pods)
        config->nodes = predictor_packed(hardware, config->pods, config->gpus).nodes;
    return first;
}

static bool predict(const struct cycle *cycle, const struct managed_job *managed, int type,
                    const struct run_config *config, struct predicted_run *run)
{
    struct predictor predictor = configs_predictor(cycle, managed, config->pods);
    return predictor_run(&predictor, &cycle->inventory.types[type].hardware, config, run);
}

bool configs_current(const struct cycle *cycle, const struct managed_job *managed,
                     struct run_config *config, struct predicted_run *run)
{
    const struct gpu_node *first = configs_placement(cycle, managed, config);
    return first && predict(cycle, managed, first->type, config, run);
}

bool configs_of_placement(const struct cycle *cycle, const struct managed_job *managed, int type,
                          const struct run_config *config, struct job_config *out)
{
    int pods = (int)managed->status.nodes.count;
    for (size_t i = 0; i < managed->configs.count; i++) {
        *out = managed->configs.items[i];
        if (out->type == type && out->gpus == config->gpus && out->pods == pods)
            return true;
    }
    struct predicted_run run;
    if (!predict(cycle, managed, type, config, &run))
        return false;
    struct estimate whole = progress_correct(&managed->status.progress, config, run.whole);
    *out = (struct job_config){type, config->gpus, pods, estimate_duration(whole),
                               .gpu_watts = run.whole.gpu_watts};
    return true;
}

static double corrected_s(const struct managed_job *managed, const struct predictor *predictor,
                          const struct hardware *hardware, struct run_config config,
                          struct estimate *out)
{
    struct predicted_run run;
    if (!predictor_run(predictor, hardware, &config, &run))
        return 0;
    *out = progress_correct(&managed->status.progress, &config, run.whole);
    return out->seconds;
}

const struct job_config *configs_find(const struct managed_job *managed, int type, int gpus)
{
    for (size_t i = 0; i < managed->configs.count; i++)
        if (managed->configs.items[i].type == type && managed->configs.items[i].gpus == gpus)
            return &managed->configs.items[i];
    return NULL;
}

bool configs_of_lane(const struct cycle *cycle, const struct managed_job *managed, int type,
                     struct job_config *out)
{
    int gpus = MAX(managed->status.plan.gpus, 1);
    const struct job_config *offered = configs_find(managed, type, gpus);
    if (offered) {
        *out = *offered;
        return true;
    }
    const struct hardware *hardware = &cycle->inventory.types[type].hardware;
    struct predictor predictor = configs_predictor(cycle, managed, 1);
    struct estimate whole = {0};
    if (!corrected_s(managed, &predictor, hardware, predictor_packed(hardware, 1, gpus), &whole))
        return false;
    *out =
        (struct job_config){type, gpus, 1, estimate_duration(whole), .gpu_watts = whole.gpu_watts};
    return true;
}

static void add_penalties(const struct cycle *cycle, const struct managed_job *managed,
                          const struct predictor *predictor, struct job_config *choice)
{
    const struct hardware *hardware = &cycle->inventory.types[choice->type].hardware;
    struct run_config config = predictor_packed(hardware, choice->pods, choice->gpus);
    struct estimate ignored;
    config.nodes = config.nodes > 1 ? config.nodes : choice->pods;
    double near_s = corrected_s(managed, predictor, hardware, config, &ignored);
    config.crosses_switches = cycle->inventory.has_topology;
    double far_s = corrected_s(managed, predictor, hardware, config, &ignored);
    choice->span_penalty[SPAN_SWITCH] = fmax(near_s / choice->run.median_s - 1, 0);
    choice->span_penalty[SPAN_BLOCK] = fmax(fmax(near_s, far_s) / choice->run.median_s - 1, 0);
    /* No model tells blocks apart; this only breaks the tie. */
    choice->span_penalty[SPAN_CLUSTER] =
        choice->span_penalty[SPAN_BLOCK] + (cycle->inventory.has_topology ? 0.01 : 0);
}

static void add_config(const struct cycle *cycle, struct managed_job *managed,
                       const struct predictor *predictor, struct job_config choice)
{
    const struct hardware *hardware = &cycle->inventory.types[choice.type].hardware;
    struct estimate whole = {0};
    if (choice.gpus > hardware->node_gpus || !needs_admit(managed, choice.gpus) ||
        !corrected_s(managed, predictor, hardware,
                     predictor_packed(hardware, choice.pods, choice.gpus), &whole))
        return;
    choice.run = estimate_duration(whole);
    choice.gpu_watts = whole.gpu_watts;
    if (choice.pods > 1 && managed->job->gang)
        add_penalties(cycle, managed, predictor, &choice);
    managed->configs.items[managed->configs.count++] = choice;
}

static int count_at(const struct counts *counts, size_t index)
{
    size_t shown = MIN(counts->count, MAX_COUNTS);
    return counts->values[shown > 1 ? index * (counts->count - 1) / (shown - 1) : 0];
}

static bool can_be_sized(const struct job *job)
{
    return job->kind->makes_pods && job->pod_set_count == 1 && !job->kueues;
}

/* `own` is room for the count that it asks for. */
static struct counts pod_counts(const struct managed_job *managed, int group_pods, int *own)
{
    const struct job *job = managed->job;
    struct counts counts = job->spec->annotations.nodes;
    for (; counts.count && counts.values[0] < job->pod_sets[0].least_count; counts.count--)
        counts.values++;
    int most = job->pod_sets[0].most_count;
    while (most && counts.count && counts.values[counts.count - 1] > most)
        counts.count--;
    if (job->roles && job->roles->why_not_nodes)
        counts.count = 0;
    if (can_be_sized(job) && job->gang && counts.count && !job->succeeded_pods)
        return counts;
    *own = job->sweep       ? 1
           : managed->group ? MAX(group_pods, 1)
                            : job_pods_wanted(job, job->succeeded_pods);
    return (struct counts){own, 1};
}

static uint64_t key_of(const struct cycle *cycle, const struct managed_job *managed,
                       const struct predictor *predictor, int pods)
{
    const struct profile *profile = configs_profile(cycle, managed);
    const double numbers[] = {cycle->controller->config_changes,
                              pods,
                              managed->status.progress.report,
                              predictor->work.whole.median_s,
                              predictor->work.whole.sigma,
                              predictor->history_leads,
                              predictor->counts_shares,
                              predictor->history ? predictor->history->observations : 0,
                              profile ? (double)profile->object.version : 0};
    uint64_t digest = cycle->inventory.types_digest ^ managed->job->object.digest ^
                      managed->job->spec->digest * 3 ^ needs_digest(managed);
    return digest_as_words(digest, numbers, COUNT_OF(numbers));
}

void configs_update(const struct cycle *cycle, struct managed_job *managed, int group_pods)
{
    struct predictor predictor = configs_predictor(cycle, managed, group_pods);
    uint64_t key = key_of(cycle, managed, &predictor, managed->group ? group_pods : 0);
    managed->configs.guessed = evidence_of(managed, &predictor).source > EVIDENCE_LIMIT;
    /* Which GPUs are larger, and can be had, changes with the nodes. */
    if (managed->configs.key == key && !managed->status.outgrown_gib)
        return;
    free(managed->configs.items);
    managed->configs = (struct job_configs){.key = key, .guessed = managed->configs.guessed};

    int requested = predictor.gpus, own_pods = 0;
    bool resizable = can_be_sized(managed->job) && managed->job->pod_sets[0].resizable &&
                     managed->needs[0].shared->pod.resizable &&
                     managed->job->spec->annotations.gpus.count &&
                     (cycle->options->webhooks || cycle->options->dry_run);
    struct counts gpus =
        resizable ? managed->job->spec->annotations.gpus : (struct counts){&requested, 1};
    struct counts sizes = pod_counts(managed, group_pods, &own_pods);
    size_t most =
        cycle->inventory.type_count * MIN(sizes.count, MAX_COUNTS) * MIN(gpus.count, MAX_COUNTS);
    managed->configs.items = mem_resize(NULL, most, sizeof *managed->configs.items);
    for (size_t type = 0; type < cycle->inventory.type_count; type++) {
        if (!suitable_gpus_include(cycle, managed, &cycle->inventory.types[type]))
            continue;
        int all = suitable_gpus_all_of_node(cycle, managed, &cycle->inventory.types[type]);
        for (size_t size = 0; size < MIN(sizes.count, MAX_COUNTS); size++)
            for (size_t width = 0; width < MIN(gpus.count, MAX_COUNTS); width++)
                if (count_at(&sizes, size) > 0)
                    add_config(cycle, managed, &predictor,
                               (struct job_config){.type = (int)type,
                                                   .gpus = all ? all : count_at(&gpus, width),
                                                   .pods = count_at(&sizes, size)});
    }
    managed->configs.items =
        mem_resize(managed->configs.items, managed->configs.count, sizeof *managed->configs.items);
    if (managed->status.outgrown_gib)
        managed->configs.larger = suitable_gpus_keep_larger(cycle, managed);
    if (managed->job->pod_set_count == 1 && !managed->job->sweep && !managed->group &&
        configs_may_foresee_limit(cycle, managed))
        time_limits_drop_slow_configs(cycle, managed, requested * job_declared_pods(managed->job));
}

/* Its pods fill as few nodes as will hold them. */
static struct cost cost_when_alone(const struct cycle *cycle, const struct managed_job *managed,
                                   const struct inventory_type *type, struct run_config config,
                                   struct estimate whole)
{
    struct node_health nominal = {.power = 1, .type_power = type->power ? type->power : 1};
    struct node_rates rates = {.power = node_health_power(&nominal, type->hardware.type)};
    struct node_use *nodes = MEM_NEW(struct node_use, (size_t)config.nodes);
    for (int pod = 0; pod < config.pods; pod++) {
        struct node_use *use = &nodes[pod % config.nodes];
        *use = (struct node_use){
            .rates = &rates, .gpus = use->gpus + config.gpus, .gpu_watts = whole.gpu_watts};
    }
    struct job_costs costs = managed_job_costs(managed, cycle->config);
    struct cost_run run = {.start_s = managed->created_s,
                           .work = estimate_duration(whole),
                           .nodes = nodes,
                           .node_count = (size_t)config.nodes};
    run.work.limit_s = job_time_limit_s(managed->job);
    struct cost cost = cost_of_run(&cycle->prices, &costs, &run, COST_MARGINAL);
    free(nodes);
    return cost;
}

struct job_baseline configs_baseline(const struct cycle *cycle, const struct managed_job *managed,
                                     int group_pods, bool rents)
{
    const struct job *job = managed->job;
    struct predictor predictor = configs_predictor(cycle, managed, group_pods);
    int sharers = managed->group ? MAX(group_pods, 1) : 1;
    int at_once = job->completions < 0 ? job_declared_pods(job)
                                       : MIN(job_declared_pods(job), job->completions);
    int pods = sharers * MAX(at_once, 1);
    struct job_baseline owned = {0}, rented = {.bill = INFINITY};
    double sum = 0, weights = 0, owned_gpus = 0;
    bool spot = true;
    for (const struct inventory_type *type = cycle->inventory.types;
         type < cycle->inventory.types + cycle->inventory.type_count; type++) {
        const struct run_config packed = predictor_packed(&type->hardware, pods, predictor.gpus);
        struct run_config config =
            job->gang ? packed : predictor_packed(&type->hardware, 1, predictor.gpus);
        struct predicted_run run;
        if (!suitable_gpus_include(cycle, managed, type) ||
            predictor.gpus > type->hardware.node_gpus ||
            !predictor_run(&predictor, &type->hardware, &config, &run))
            continue;
        if (job->sweep && job->completions > pods)
            run.whole.seconds *= (double)job->completions / pods;
        struct cost cost = cost_when_alone(cycle, managed, type, packed, run.whole);
        sum += MAX(type->gpus, 1) * cost_shown(&cost) / sharers;
        weights += MAX(type->gpus, 1);
        double run_s = duration_mean_s(estimate_duration(run.whole)),
               work_s = job->sweep ? 0 : run_s * run.work_per_s;
        owned.bill += type->owned_gpus * cost_bill(&cost) / sharers;
        owned.work_s += type->owned_gpus * work_s;
        owned_gpus += type->owned_gpus;
        double rent = type->rent_per_gpu_s * packed.pods * packed.gpus * run_s / sharers;
        if (rent > 0 && (type->all_spot == spot ? rent < rented.bill : spot)) {
            rented = (struct job_baseline){.bill = rent, .work_s = work_s};
            spot = type->all_spot;
        }
    }
    struct job_baseline baseline = {0};
    if (isfinite(rented.bill) && (rents || !owned_gpus))
        baseline = rented;
    else if (owned_gpus)
        baseline = (struct job_baseline){.bill = owned.bill / owned_gpus,
                                         .work_s = owned.work_s / owned_gpus};
    baseline.cost = weights ? sum / weights : 0;
    return baseline;
}

static bool is_free_now(const struct cycle *cycle, const struct job_config *choice)
{
    int pods = 0;
    for (const struct gpu_node *gpu_node = cycle->inventory.nodes;
         gpu_node < cycle->inventory.nodes + cycle->inventory.node_count; gpu_node++)
        if (gpu_node->type == choice->type && !gpu_node->upcoming && !gpu_node_is_closed(gpu_node))
            pods += MAX(gpu_node->gpus - gpu_node->used.gpus + gpu_node->leaving.gpus -
                            gpu_node->assumed.gpus,
                        0) /
                    choice->gpus;
    return pods >= choice->pods;
}

int configs_trial(const struct cycle *cycle, const struct managed_job *managed)
{
    const struct job_status *status = &managed->status;
    const struct job_configs *configs = &managed->configs;
    /* A trial teaches nothing unless the job reports its progress. */
    if (!managed->job->spec->annotations.explore || managed->job->sweep ||
        !managed_job_can_stop(managed) || status->trials >= MAX_TRIALS || configs->count < 2 ||
        (status->first_start_s && !status->progress.report))
        return -1;
    struct run_config *candidates = MEM_NEW(struct run_config, configs->count);
    int *indices = MEM_NEW(int, configs->count);
    size_t count = 0;
    for (size_t i = 0; i < configs->count; i++) {
        const struct job_config *choice = &configs->items[i];
        if (!is_free_now(cycle, choice))
            continue;
        indices[count] = (int)i;
        candidates[count++] = predictor_packed(&cycle->inventory.types[choice->type].hardware,
                                               choice->pods, choice->gpus);
    }
    struct predictor predictor = configs_predictor(cycle, managed, 0);
    int best = count
                   ? predictor_best_trial(&predictor,
                                          &cycle->inventory.types[configs->items[0].type].hardware,
                                          &status->progress, candidates, count)
                   : -1;
    best = best < 0 ? -1 : indices[best];
    free(candidates);
    free(indices);
    return best;
}
