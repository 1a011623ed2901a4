#include "andreas/extender/placement.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "andreas/base/json.h"
#include "andreas/base/mem.h"
#include "cycle_state.h"

enum {
    TOP_SCORE = 10
};

/* One call. It holds the cache's read lock from begin() to end(). */
struct round {
    struct cache *cache;
    struct placement *placement;
    struct pod *pod;
    struct cycle_state state;
    struct node_walk walk;
    struct node_info **strangers; /* made from offered Nodes that the cache has not heard of */
    size_t stranger_count;
    const char *texts[REFUSAL_COUNT];
};

static inline void expect(struct round *round, size_t index)
{
    const struct candidate *candidates = round->placement->candidates;
    if (index < round->placement->candidate_count)
        node_walk_expect(&round->walk, index, candidates[index].name, candidates[index].name_len);
}

static const struct node_info *add_stranger(struct round *round, const struct candidate *candidate)
{
    struct node *node =
        node_decode(candidate->node, &(struct decoder){.config = round->state.config});
    struct node_info *stranger = MEM_NEW(struct node_info, 1);
    node_info_init(stranger, node->object.name);
    stranger->node = node;
    node_info_recount(stranger);
    return *MEM_PUSH(round->strangers, round->stranger_count) = stranger;
}

/* NULL if nothing is known of the node. Candidates are to be visited in order, from the first. */
static inline const struct node_info *visit(struct round *round, size_t index)
{
    const struct candidate *candidate = &round->placement->candidates[index];
    for (size_t ahead = 0; !index && ahead < WALK_AHEAD; ahead++)
        expect(round, ahead);
    const struct node_info *info =
        node_walk_find(&round->walk, index, candidate->name, candidate->name_len);
    expect(round, index + WALK_AHEAD);
    return !candidate->node || (info && info->node) ? info : add_stranger(round, candidate);
}

static inline struct weighed_node weigh(struct round *round, const struct node_info *info)
{
    struct weighed_node weighed = cycle_state_weigh(&round->state, info);
    round->walk.alike = round->state.was_alike;
    return weighed;
}

/* Of a planned pod the cache mostly has this very version, with its signatures checked. */
static struct pod *offered_pod(const struct cache *cache, const json_t *json)
{
    const struct pod *known =
        reader_find(cache, KIND_POD, json_text_or_empty(json, "metadata.uid"));
    const char *version = json_text_or_empty(json, "metadata.resourceVersion");
    if (known && known->decision && known->object.version == strtoull(version, NULL, 10))
        return object_keep(known);
    struct decoder decoder = reader_decoder(cache);
    return pod_decode_offered(json, &decoder);
}

static enum status begin(struct round *round, struct cache *cache, struct placement *placement,
                         struct error *err)
{
    if (!json_is_object(json_at(placement->pod, "spec")))
        return error_set(err, STATUS_INVALID, "Pod has no spec");
    if (!cache_is_ready(cache))
        return error_set(err, STATUS_UNAVAILABLE, "andreas has no current view of the cluster");
    reader_lock(cache);
    *round = (struct round){.cache = cache,
                            .placement = placement,
                            .pod = offered_pod(cache, placement->pod),
                            .walk = reader_walk(cache)};
    cycle_state_init(&round->state, cache, round->pod, placement->now_s);
    return STATUS_OK;
}

static enum status end(struct round *round)
{
    cycle_state_clear(&round->state);
    reader_unlock(round->cache);
    for (size_t i = 0; i < round->stranger_count; i++) {
        object_drop(round->strangers[i]->node);
        node_info_clear(round->strangers[i]);
        free(round->strangers[i]);
    }
    free(round->strangers);
    object_drop(round->pod);
    return STATUS_OK;
}

static const char *share_text(struct placement *placement, char *text)
{
    const char *known = map_get(&placement->texts, text);
    if (known) {
        free(text);
        return known;
    }
    map_put(&placement->texts, text, text);
    return text;
}

static void refuse(struct round *round, size_t index, const struct node_info *info,
                   enum refusal refusal)
{
    if (!round->texts[refusal] || refusal == REFUSAL_FAULTY)
        round->texts[refusal] =
            share_text(round->placement, cycle_state_explain(&round->state, info, refusal));
    round->placement->candidates[index].refusal = round->texts[refusal];
    round->placement->candidates[index].unresolvable = refusal != REFUSAL_FULL;
}

/* kube-scheduler filters a Job's next pod before the last one's bind arrives, so pods are dealt
 * different slots, by their index or else in turn. */
static const struct candidate *choose_slot(struct round *round)
{
    const struct names *slots = round->state.slots;
    if (!slots || !slots->count || round->state.refusal)
        return NULL;
    size_t first = round->pod->index >= 0 ? (size_t)round->pod->index
                                          : reader_take_turn(round->cache, pod_holder(round->pod));
    for (size_t step = 0; step < slots->count; step++) {
        const struct node_info *info =
            reader_node(round->cache, slots->items[(first + step) % slots->count]);
        if (!info || !cycle_state_has_slot(&round->state, info) ||
            cycle_state_judge(&round->state, info))
            continue;
        size_t len = strlen(info->name);
        for (size_t i = 0; i < round->placement->candidate_count; i++) {
            const struct candidate *candidate = &round->placement->candidates[i];
            if (candidate->name_len == len && memcmp(candidate->name, info->name, len) == 0)
                return candidate;
        }
    }
    return NULL;
}

/* The cheapest alone get the top score. The rest fall from 9 to 0 with their cost. */
static void score(struct placement *placement, const double *costs)
{
    double least = INFINITY, most = -INFINITY;
    for (size_t i = 0; i < placement->candidate_count; i++)
        if (isfinite(costs[i])) {
            least = costs[i] < least ? costs[i] : least;
            most = costs[i] > most ? costs[i] : most;
        }
    double tie = 1e-9 * fmax(fabs(least), 1e-6);
    for (size_t i = 0; i < placement->candidate_count; i++) {
        int *out = &placement->candidates[i].score;
        if (!isfinite(costs[i]))
            *out = 0;
        else if (costs[i] - least <= tie)
            *out = TOP_SCORE;
        else
            *out = (int)((TOP_SCORE - 1) * (most - costs[i]) / (most - least) + 0.5);
    }
}

static void score_candidates(struct round *round)
{
    struct placement *placement = round->placement;
    struct cycle_state *state = &round->state;
    double *costs = MEM_NEW(double, placement->candidate_count);
    bool has_slot = false;
    for (size_t i = 0; i < placement->candidate_count && state->slots && !has_slot; i++) {
        const struct node_info *info = visit(round, i);
        has_slot = info && cycle_state_has_slot(state, info);
    }
    for (size_t i = 0; i < placement->candidate_count; i++) {
        const struct node_info *info = visit(round, i);
        bool eligible = info && (!has_slot || cycle_state_has_slot(state, info));
        costs[i] = eligible ? weigh(round, info).cost : INFINITY;
    }
    score(placement, costs);
    free(costs);
}

/* Whether the pod gives kube-scheduler something to choose by among nodes of equal cost. */
static bool has_preferences(const json_t *pod)
{
    const char *kind;
    const json_t *affinity;
    json_object_foreach (json_at(pod, "spec.affinity"), kind, affinity)
        if (json_array_size(json_at(affinity, "preferredDuringSchedulingIgnoredDuringExecution")))
            return true;
    return json_array_size(json_at(pod, "spec.topologySpreadConstraints"));
}

static bool named_before(const struct candidate *a, const struct candidate *b)
{
    int order = memcmp(a->name, b->name, MIN(a->name_len, b->name_len));
    return order ? order < 0 : a->name_len < b->name_len;
}

/* False if no node will do, and then the candidates are as they were. A tie goes by name, so that
 * pods whose binds have yet to arrive do not each wake another node. */
static bool keep_cheapest(struct round *round)
{
    struct placement *placement = round->placement;
    struct candidate *candidates = placement->candidates;
    bool keep_ties = has_preferences(placement->pod);
    size_t kept = 0;
    score_candidates(round);
    for (size_t i = 0; i < placement->candidate_count; i++) {
        if (candidates[i].score != TOP_SCORE)
            continue;
        if (!kept || keep_ties)
            candidates[kept++] = candidates[i];
        else if (named_before(&candidates[i], &candidates[0]))
            candidates[0] = candidates[i];
    }
    if (kept)
        placement->candidate_count = kept;
    placement->scored = kept;
    return kept;
}

static void keep_slot(struct round *round, const struct candidate *slot)
{
    struct placement *placement = round->placement;
    if (placement->shortlist) {
        placement->candidates[0] = *slot;
        placement->candidate_count = 1;
        return;
    }
    for (size_t i = 0; i < placement->candidate_count; i++)
        if (&placement->candidates[i] != slot)
            refuse(round, i, NULL, REFUSAL_NOT_PLANNED);
}

/* Most of the work is fetching each node from memory, so it is scored while it is at hand. A
 * planned pod's scores depend on which of its slots pass, so they are left to prioritize. */
static void judge_candidates(struct round *round)
{
    struct placement *placement = round->placement;
    double *costs = round->state.slots ? NULL : MEM_NEW(double, placement->candidate_count);
    for (size_t i = 0; i < placement->candidate_count; i++) {
        const struct node_info *info = visit(round, i);
        struct weighed_node weighed =
            costs ? weigh(round, info)
                  : (struct weighed_node){cycle_state_judge(&round->state, info), 0};
        if (weighed.refusal)
            refuse(round, i, info, weighed.refusal);
        if (costs)
            costs[i] = weighed.cost;
    }
    if (costs)
        score(placement, costs);
    placement->scored = costs;
    free(costs);
}

enum status placement_filter(struct cache *cache, struct placement *placement, struct error *err)
{
    struct round round;
    enum status status = begin(&round, cache, placement, err);
    if (status != STATUS_OK)
        return status;
    const struct candidate *slot = choose_slot(&round);
    if (slot)
        keep_slot(&round, slot);
    else if (!placement->shortlist || !keep_cheapest(&round))
        judge_candidates(&round);
    return end(&round);
}

enum status placement_prioritize(struct cache *cache, struct placement *placement,
                                 struct error *err)
{
    struct round round;
    enum status status = begin(&round, cache, placement, err);
    if (status != STATUS_OK)
        return status;
    score_candidates(&round);
    return end(&round);
}

static bool evicts_our_own(const struct cache *cache, const json_t *uids)
{
    size_t index;
    const json_t *uid;
    json_array_foreach (uids, index, uid) {
        const struct pod *victim = reader_find(cache, KIND_POD, json_string_value(uid));
        if (victim && victim->spec && requests_gpus(&victim->requests))
            return true;
    }
    return false;
}

enum status placement_preempt(struct cache *cache, struct placement *placement,
                              const json_t *victim_uids, struct error *err)
{
    struct round round;
    enum status status = begin(&round, cache, placement, err);
    if (status != STATUS_OK)
        return status;
    for (size_t i = 0; i < placement->candidate_count; i++) {
        const struct node_info *info = visit(&round, i);
        enum refusal refusal = cycle_state_judge(&round.state, info);
        if (refusal && refusal != REFUSAL_FULL)
            refuse(&round, i, info, refusal);
        else if (evicts_our_own(cache, json_array_get(victim_uids, i)))
            placement->candidates[i].refusal = "andreas stops its jobs by plan, never by eviction";
    }
    return end(&round);
}

void placement_clear(struct placement *placement)
{
    map_clear(&placement->texts, free);
}
