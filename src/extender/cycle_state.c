#include "cycle_state.h"

#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

#include "andreas/base/digest.h"
#include "andreas/base/mem.h"
#include "andreas/base/text.h"
#include "andreas/objects/evidence.h"

static const double least_tariff_s = 86400;

/* Its lanes change while it runs, and may be on GPUs of any type. */
static bool is_of_sweep(const struct cycle_state *state)
{
    return state->pod->decided_by_job && state->job && state->job->sweep;
}

static const struct node *first_planned_node(const struct cycle_state *state)
{
    for (size_t i = 0; i < state->slots->count; i++) {
        const struct node_info *info = reader_node(state->cache, state->slots->items[i]);
        if (info && info->node)
            return info->node;
    }
    return NULL;
}

/* Unequal pods each keep to the slots of their own set, while the job has a slot for every pod. */
static void follow_role(struct cycle_state *state, const struct job_status *status)
{
    const struct job *job = state->job;
    const struct job_role *role = job_roles_find(job->roles, state->pod);
    bool replaces = status && status->attempt == state->decision->attempt && status->running_s &&
                    !(role && role->later);
    if (state->slots->count) /* those that have succeeded have none */
        state->together = MIN(state->together, (int)state->slots->count);
    if (role)
        state->together = MIN(state->together, role->together);
    if (replaces)
        state->together = 1;
    if (job->pod_set_count == 1 || (int)state->slots->count != job_parallelism(job))
        return;
    int set = job->kind->pod_set_of(job, state->pod);
    state->set_slots = (struct names){state->slots->items, (size_t)job->pod_sets[set].count};
    while (set-- > 0)
        state->set_slots.items += job->pod_sets[set].count;
    state->slots = &state->set_slots;
}

static void follow_decision(struct cycle_state *state)
{
    const struct pod *pod = state->pod;
    const struct decision *decision = pod->decision;
    const struct job_status *status = reader_holder_status(state->cache, pod);
    state->decision = decision;
    state->planned_type = digest_text(0, decision->gpu_type);
    state->slots =
        status && status->attempt == decision->attempt ? &status->nodes : &decision->nodes;
    for (size_t i = 0; status && status->attempt == decision->attempt && i < status->avoid.count;
         i++)
        map_put(&state->avoided, status->avoid.items[i], state);
    int finished = pod->decided_by_job && state->job ? state->job->succeeded_pods : 0;
    state->together = decision->gang ? decision->pods - finished : 1;
    if (job_annotations_topology(&state->spec->annotations) && decision->gang &&
        (decision->pods > 1 || !pod->decided_by_job))
        state->domain_of = first_planned_node(state);
    int limit = reader_start_limit(state->cache, pod);
    int most = MIN(is_of_sweep(state) ? (int)state->slots->count : decision->pods, limit);
    if (pod->decided_by_job && state->job && state->job->roles)
        follow_role(state, status);
    if (!decision_stands(decision, status, state->now_s) || !limit ||
        requests_unclaimed(&pod->requests, requests_resource(&pod->requests)) > decision->gpus)
        state->refusal = REFUSAL_WITHDRAWN;
    else if (pod->decided_by_job && !reader_has_node(state->cache, pod->object.uid) &&
             reader_peers(state->cache, pod) >= most)
        state->refusal = REFUSAL_SURPLUS;
}

static bool passes_namespace_limit(const struct cycle_state *state)
{
    const char *namespace = state->pod->object.namespace;
    int limit = config_limits(state->config, namespace).max_gpus;
    return limit >= 0 &&
           reader_namespace_gpus(state->cache, namespace) + requests_gpus(&state->pod->requests) >
               limit;
}

/* Where no webhook has held a pod that must not go alone, refusing it hands it to the planner. */
static enum refusal needs_plan(const struct cycle_state *state)
{
    const struct job *job = state->job;
    const struct job_status *status = state->spec->status;
    if (state->pod->decision || state->spec->for_kueue || state->pod->spec->for_kueue ||
        (status && status->released))
        return REFUSAL_NONE;
    if (state->spec->annotations.hold)
        return REFUSAL_HELD;
    bool gang = job ? job->gang && job_parallelism(job) > 1 : state->pod->index >= 0;
    return gang || state->pod->spec->group ? REFUSAL_GANG : REFUSAL_NONE;
}

void cycle_state_init(struct cycle_state *state, const struct cache *cache, const struct pod *pod,
                      double now_s)
{
    const struct job *job = reader_owner(cache, pod);
    const struct config *config = reader_decoder(cache).config;
    const struct job_spec *spec = job ? job->spec : pod->spec;
    *state = (struct cycle_state){
        .cache = cache,
        .config = config,
        .pod = pod,
        .job = job,
        .spec = spec,
        .now_s = now_s,
        .resource = digest_text(0, requests_resource(&pod->requests)),
        .together = 1,
    };
    if (!requests_gpus(&pod->requests))
        return;
    if (pod->decision && !pod->decision->pass)
        follow_decision(state);
    else if (passes_namespace_limit(state))
        state->refusal = REFUSAL_NAMESPACE;
    else
        state->refusal = needs_plan(state);
}

void cycle_state_clear(struct cycle_state *state)
{
    free(state->types);
    map_clear(&state->avoided, NULL);
    tariff_clear(&state->tariff);
}

bool cycle_state_has_slot(const struct cycle_state *state, const struct node_info *info)
{
    int planned = state->slots ? names_count(state->slots, info->name) : 0;
    if (!planned || !state->job || state->slots != &state->set_slots)
        return planned && planned > node_info_pods_of(info, pod_holder(state->pod));
    const struct job *job = state->job;
    for (const struct pod_info *each = info->pods; each < info->pods + info->pod_count; each++)
        planned -= text_equal(each->pod->job_uid, job->object.uid) &&
                   job->kind->pod_set_of(job, each->pod) == job->kind->pod_set_of(job, state->pod);
    return planned > 0;
}

/* A planned job's pod without GPUs could take the CPU or memory of pods that have yet to come. */
static enum refusal judge_gpuless(const struct cycle_state *state, const struct node_info *info)
{
    const struct decision *decision = state->pod->decided_by_job ? state->pod->decision : NULL;
    for (size_t kind = 0; decision && decision->room.count && info && kind < info->gpu_kinds;
         kind++)
        if (info->gpus[kind].promised && !names_count(&decision->room, info->name))
            return REFUSAL_NOT_PLANNED;
    return REFUSAL_NONE;
}

/* From its own namespace's runs, and only if it needs them: a planned pod was weighed by the plan.
 */
static void predict(struct cycle_state *state)
{
    const char *namespace = state->pod->object.namespace;
    const struct ledger *ledger =
        reader_find_named(state->cache, KIND_LEDGER, namespace, LEDGER_NAME);
    struct predictor *predictor = &state->predictor;
    *predictor = evidence_predictor(
        state->spec, ledger,
        reader_find_named(state->cache, KIND_PROFILE, namespace, state->spec->annotations.profile),
        state->config);
    predictor->gpus = requests_gpus(state->job ? job_requests(state->job) : &state->pod->requests);
    predictor->pods = 1;
    bool recalls = ledger && !state->decision;
    struct run_time_history *history =
        run_time_history_new(recalls ? ledger->runs : NULL, recalls ? ledger->run_count : 0,
                             predictor_defaults(state->config));
    struct run_time_job job = evidence_job(state->spec, namespace, predictor->gpus, 0);
    predictor->work = run_time_predict(history, &job, 0);
    run_time_history_free(history);
}

static struct type_memo *add_memo(struct cycle_state *state, const struct node_info *info, int kind)
{
    if (!state->type_count)
        predict(state);
    const struct node *node = info->node;
    const struct gpu_type *type = &node->gpus[kind].type;
    struct hardware hardware = {type, node_fabric(node, state->config), node->gpus[kind].count};
    struct run_config config = predictor_packed(&hardware, 1, requests_gpus(&state->pod->requests));
    struct predicted_run run;
    if (!predictor_run(&state->predictor, &hardware, &config, &run))
        run.whole.seconds = 0;
    struct duration duration = estimate_duration(run.whole);
    struct type_memo *memo = MEM_PUSH(state->types, state->type_count);
    struct gpu_needs needs = job_annotations_gpu_needs(
        &state->spec->annotations, node->gpus[kind].resource, state->config->jobs.shared_gpus);
    *memo = (struct type_memo){.hardware = info->gpus[kind].hardware,
                               .run = duration,
                               .unsuitable = gpu_needs_refusal(&needs, type) != GPU_SUITS,
                               .mean_s = duration_mean_s(duration),
                               .gpu_watts = run.whole.gpu_watts};
    return memo;
}

static inline struct type_memo *memo_for(struct cycle_state *state, const struct node_info *info,
                                         int kind)
{
    for (size_t i = 0; i < state->type_count; i++)
        if (state->types[i].hardware == info->gpus[kind].hardware)
            return &state->types[i];
    return add_memo(state, info, kind);
}

static enum refusal judge_room(const struct cycle_state *state, const struct node_info *info)
{
    const struct requests *requests = &state->pod->requests;
    for (size_t i = 0; i < requests->gpu_request_count; i++) {
        int kind = node_info_find_gpus(info, i ? digest_text(0, requests->gpu_requests[i].resource)
                                               : state->resource);
        if (kind < 0)
            return REFUSAL_NO_GPUS;
        int left = info->gpus[kind].count - info->gpus[kind].used - requests->gpu_requests[i].count;
        if (left < 0)
            return REFUSAL_FULL;
        if (left < info->gpus[kind].promised && !cycle_state_has_slot(state, info) &&
            left < info->gpus[kind].promised - node_info_assumed_for(info, pod_holder(state->pod)))
            return REFUSAL_PROMISED;
    }
    return REFUSAL_NONE;
}

static bool takes_spot(const struct cycle_state *state, const struct node_info *info)
{
    const struct job_spec *spec =
        state->job && state->job->control == CONTROL_JOB ? state->job->spec : state->pod->spec;
    return (spec && spec->takes_spot) || cycle_state_has_slot(state, info);
}

/* In the way that the pod asks for them. */
static bool is_offered(const struct requests *requests, const struct node_info *info, int kind)
{
    if (!info->sliced)
        return !requests_claimed(requests);
    const struct node_gpus *gpus = &info->node->gpus[kind];
    return (gpus->by_claim || !requests_claimed(requests)) &&
           (gpus->by_limit || !requests_unclaimed(requests, gpus->resource));
}

enum refusal cycle_state_judge(struct cycle_state *state, const struct node_info *info)
{
    const struct requests *requests = &state->pod->requests;
    if (state->refusal || !requests->gpu_request_count)
        return state->refusal ? state->refusal : judge_gpuless(state, info);
    if (!info || !info->node)
        return REFUSAL_UNKNOWN_NODE;
    int kind = node_info_find_gpus(info, state->resource);
    if (kind < 0 || !is_offered(requests, info, kind))
        return REFUSAL_NO_GPUS;
    if (info->sliced && info->node->slices_gone)
        return REFUSAL_NO_SLICE;
    if (info->health.verdict.state == HEALTH_QUARANTINED)
        return REFUSAL_FAULTY;
    if (info->leaving)
        return REFUSAL_LEAVING;
    if (info->rented && node_is_spot(info->node) && !takes_spot(state, info))
        return REFUSAL_SPOT;
    if (state->avoided.head && map_get(&state->avoided, info->name))
        return REFUSAL_AVOIDED;
    if (state->decision ? info->gpus[kind].type != state->planned_type &&
                              !(is_of_sweep(state) && cycle_state_has_slot(state, info))
                        : !memo_for(state, info, kind)->run.median_s)
        return REFUSAL_TYPE;
    if (!state->decision && memo_for(state, info, kind)->unsuitable)
        return REFUSAL_NEEDS;
    if (state->domain_of && !node_is_within(info->node, state->domain_of,
                                            job_annotations_topology(&state->spec->annotations)))
        return REFUSAL_DOMAIN;
    return judge_room(state, info);
}

char *cycle_state_explain(const struct cycle_state *state, const struct node_info *info,
                          enum refusal refusal)
{
    const struct pod *pod = state->pod;
    switch (refusal) {
    case REFUSAL_WITHDRAWN:
        return mem_string("andreas has withdrawn this start and will plan another");
    case REFUSAL_SURPLUS:
        return mem_string("all the pods that andreas planned for this Job are already placed");
    case REFUSAL_HELD:
        return mem_string("held until " ANNOTATION_PREFIX "hold is removed");
    case REFUSAL_GANG:
        return mem_string("andreas has yet to plan this pod's gang");
    case REFUSAL_NAMESPACE:
        return mem_printf("namespace %s may use %d GPUs at once", pod->object.namespace,
                          config_limits(state->config, pod->object.namespace).max_gpus);
    case REFUSAL_UNKNOWN_NODE:
        return mem_string("andreas has not yet heard of this node");
    case REFUSAL_NO_GPUS:
        return mem_string("the node has no GPUs of the requested kind");
    case REFUSAL_NO_SLICE:
        return mem_string("the node's ResourceSlice is missing");
    case REFUSAL_FAULTY:
        return mem_printf("GPU fault: %s", info->health.verdict.reason.text);
    case REFUSAL_LEAVING:
        return mem_string("the node is about to be removed");
    case REFUSAL_SPOT:
        return mem_string("the job may not use spot nodes; see " ANNOTATION_PREFIX "spot");
    case REFUSAL_AVOIDED:
        return mem_string("a start of this job has lately failed on the node");
    case REFUSAL_TYPE:
        if (state->decision)
            return mem_printf("andreas planned this pod for %s GPUs", state->decision->gpu_type);
        return mem_string(state->spec->annotations.run_count
                              ? "the node's GPU type is not in " ANNOTATION_PREFIX "runtime"
                              : "the node's GPUs have too little memory for the job's profile");
    case REFUSAL_NEEDS:
        return mem_string("the node's GPUs do not meet the job's " ANNOTATION_PREFIX
                          "gpu-memory, gpu-types or shared-gpus");
    case REFUSAL_DOMAIN:
        return mem_printf("the node is not in the %s that andreas planned for this gang",
                          span_name(job_annotations_topology(&state->spec->annotations)));
    case REFUSAL_NOT_PLANNED:
        return mem_string("andreas planned this pod for another node");
    case REFUSAL_PROMISED:
        return mem_string("the node's free GPUs are promised to other jobs");
    default:
        return mem_string("the node has too few free GPUs");
    }
}

/* Far enough ahead for a run of this length. */
static void reach_prices(struct cycle_state *state, double run_s)
{
    if (run_s <= state->tariff_s)
        return;
    const struct object *owner = state->job ? &state->job->object : &state->pod->object;
    double now_s = state->now_s;
    state->tariff_s = fmax(2 * run_s, least_tariff_s);
    tariff_clear(&state->tariff);
    prices_tariff(state->config->prices, now_s, now_s + state->tariff_s, &state->tariff);
    state->costs = job_spec_costs(state->spec, state->pod->object.namespace,
                                  owner->created_s ? owner->created_s : now_s, state->config);
}

/* On an owned, sound node, electricity depends on the mean time alone, and the price of time on
 * nothing but the node's speed. That price is slow to work out, and most nodes share it. */
static struct cost cost_on_plain_node(const struct cycle_state *state, struct type_memo *memo,
                                      double slowness, struct cost_run run)
{
    if (memo->timed_slowness != slowness) {
        memo->timed_slowness = slowness;
        memo->timing = cost_of_timing(&state->costs, &run, 0, 0);
    }
    run.work = (struct duration){.median_s = memo->mean_s * slowness};
    struct cost cost = cost_of_run(&(struct energy_prices){&state->tariff, state->config->pue},
                                   NULL, &run, COST_MARGINAL);
    cost_add(&cost, &memo->timing);
    return cost;
}

bool cycle_state_node_cost(struct cycle_state *state, const struct node_info *info,
                           struct node_cost *out)
{
    int kind = info ? node_info_find_gpus(info, state->resource) : -1;
    struct type_memo *memo = kind >= 0 ? memo_for(state, info, kind) : NULL;
    if (!memo || !memo->run.median_s)
        return false;
    double slowness = 1 / info->health.speed, now_s = state->now_s;
    reach_prices(state, memo->mean_s * slowness);
    struct node_rates rates = {.power = info->gpus[kind].power, .power_factor = info->health.power};
    struct occupancy others = {
        /* A pod that has outlived its forecast is still there. */
        .until_s = info->busy_until_s > now_s ? info->busy_until_s : INFINITY,
        .gpus = info->gpus[kind].used,
    };
    if (info->rented) { /* but no pod is trusted to pay its rent for ever */
        rates = node_rates_of(info->node, (size_t)kind, &info->health);
        others.until_s =
            isinf(others.until_s) ? now_s + state->config->jobs.default_run_s : others.until_s;
    }
    rates.interruptions_per_s += health_verdict_faults_per_s(&info->health.verdict, now_s);
    struct node_use use = {.rates = &rates,
                           .gpus = requests_gpus(&state->pod->requests),
                           .gpu_watts = memo->gpu_watts,
                           .others = &others,
                           .other_count = 1};
    struct cost_run run = {.start_s = now_s,
                           .work = duration_times(memo->run, slowness),
                           .nodes = &use,
                           .node_count = 1};
    if (info->rented || rates.interruptions_per_s > 0)
        out->cost = cost_of_run(&(struct energy_prices){&state->tariff, state->config->pue},
                                &state->costs, &run, COST_MARGINAL);
    else
        out->cost = cost_on_plain_node(state, memo, slowness, run);
    out->rent_risk =
        info->rented ? use.gpus * cost_rent_risk_per_s(&rates) * memo->mean_s * slowness : 0;
    out->kind = kind;
    out->finish_s = now_s + run.work.median_s;
    out->wakes_node = !others.gpus;
    return true;
}

static bool frees_gpus_by(const struct cycle_state *state, const struct node_info *info,
                          double by_s)
{
    return info->busy_until_s > state->now_s && info->busy_until_s <= by_s;
}

/* `vacant` is where to keep the result for nodes like it, or NULL. */
static struct weighed_node weigh_alone(struct cycle_state *state, const struct node_info *info,
                                       struct alike_nodes *vacant)
{
    struct weighed_node weighed = {cycle_state_judge(state, info), INFINITY};
    struct node_cost priced;
    double finish_s = 0;
    if (!weighed.refusal && cycle_state_node_cost(state, info, &priced)) {
        weighed.cost = cost_total(&priced.cost) + priced.rent_risk;
        finish_s = state->now_s + memo_for(state, info, priced.kind)->mean_s / info->health.speed;
    }
    if (vacant && !frees_gpus_by(state, info, finish_s) &&
        state->alike_count < COUNT_OF(state->alike) / 2) {
        *vacant = (struct alike_nodes){info->likeness, finish_s, weighed};
        state->alike_count++;
    }
    return weighed;
}

struct weighed_node cycle_state_weigh(struct cycle_state *state, const struct node_info *info)
{
    state->was_alike = false;
    if (!info || !info->likeness || state->decision)
        return weigh_alone(state, info, NULL);
    size_t at = info->likeness % COUNT_OF(state->alike);
    while (state->alike[at].likeness && state->alike[at].likeness != info->likeness)
        at = (at + 1) % COUNT_OF(state->alike);
    struct alike_nodes *alike = &state->alike[at];
    if (!alike->likeness)
        return weigh_alone(state, info, alike);
    state->was_alike = !frees_gpus_by(state, info, alike->finish_s);
    return state->was_alike ? alike->weighed : weigh_alone(state, info, NULL);
}
