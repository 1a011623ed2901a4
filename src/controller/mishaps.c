#include "mishaps.h"

#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

#include "andreas/base/log.h"
#include "andreas/base/mem.h"
#include "andreas/base/text.h"
#include "out_of_memory.h"
#include "rented_pools.h"
#include "setbacks.h"
#include "withdraw.h"

enum {
    /* A node is closed for so many start time-outs, and twice as long each time that it goes on. */
    CLOSED_TIMEOUTS = 2,
    LEAST_CLOSED_S = 30,
    MOST_DOUBLINGS = 4,
    REMEMBERED_S = 3600,
    /* An evicted pod may stay for ever, and is then no news to a new leader. */
    EVICTION_NEWS_S = 600,
};

static void note_refusing_node(struct cycle *cycle, const struct pod *pod)
{
    struct map *nodes = &cycle->controller->refusing_nodes;
    struct refusing_node *node = map_get(nodes, pod->node);
    double first_s = fmax(CLOSED_TIMEOUTS * cycle->config->jobs.start_timeout_s, LEAST_CLOSED_S);
    double at_s = pod->mishap->at_s;
    if (at_s + first_s < cycle->now_s || (node && at_s <= node->refused_s))
        return;
    if (!node)
        map_put(nodes, pod->node, node = MEM_NEW(struct refusing_node, 1));
    node->refused_s = at_s;
    if (cycle->now_s < node->until_s)
        return;
    node->until_s = cycle->now_s + first_s * exp2(MIN(node->closures, MOST_DOUBLINGS));
    node->closures++;
    cycle->replan = true;
    if (cycle->options->cache) /* not in a rehearsal */
        log_warn("a kubelet has refused a pod its GPUs", "node", pod->node, "cause",
                 pod->mishap->cause);
}

static bool has_other_open_node(const struct inventory *inventory, const struct gpu_node *gpu_node)
{
    const char *resource = inventory->types[gpu_node->type].resource;
    for (const struct gpu_node *other = inventory->nodes;
         other < inventory->nodes + inventory->node_count; other++)
        if (other != gpu_node && !gpu_node_is_closed(other) &&
            text_equal(inventory->types[other->type].resource, resource))
            return true;
    return false;
}

static void close_refusing_nodes(struct cycle *cycle)
{
    struct map *nodes = &cycle->controller->refusing_nodes;
    MAP_FOREACH (entry, nodes) {
        const struct refusing_node *node = map_value(entry);
        struct gpu_node *first = map_get(&cycle->inventory.by_name, map_key(entry));
        bool over = cycle_due(cycle, node->until_s);
        cycle->replan |= over && cycle->controller->planned_s < node->until_s;
        for (size_t kind = 0; !over && first && kind < first->node->gpu_kinds; kind++)
            first[kind].refusing = has_other_open_node(&cycle->inventory, &first[kind]);
        if (cycle->now_s > node->until_s + REMEMBERED_S)
            free(map_remove(nodes, map_key(entry)));
    }
}

/* Whatever ends a pod on a node that is being removed, or is lost or gone, is as good as an
 * eviction. */
static bool was_evicted(const struct cycle *cycle, const struct pod *pod)
{
    if (pod->mishap->kind == MISHAP_EVICTED || pod->mishap->kind == MISHAP_REFUSED)
        return pod->mishap->kind == MISHAP_EVICTED;
    if (pod->mishap->kind == MISHAP_OUT_OF_MEMORY)
        return false;
    const struct gpu_node *gpu_node = map_get(&cycle->inventory.by_name, pod->node);
    return !gpu_node || gpu_node->removal || gpu_node->lost ||
           rented_pools_interrupted(cycle, pod->node);
}

/* A pod that exits with 0 because it was told to stop has not finished its Job. */
static bool is_excused(const struct cycle *cycle, const struct job *job, const struct pod *pod)
{
    if (was_evicted(cycle, pod))
        return !job->spec->counts_evictions;
    return pod->mishap->blames_node ||
           (pod->mishap->kind == MISHAP_DELETED && pod->phase == POD_SUCCEEDED);
}

static void note_refusal(const struct cycle *cycle, struct managed_job *managed,
                         const struct pod *pod)
{
    const struct job_status *status = &managed->status;
    /* The Job's count of failures may have come first, and set it back already. */
    bool news = status->released ? pod->mishap->at_s >= managed->mishaps.forgotten_s
                                 : cycle->now_s < status->retry_s;
    if (!news || names_count(&status->avoid, pod->node))
        return;
    setbacks_avoid(cycle, managed, pod->node);
    managed->pods.refused = pod;
}

static void note_eviction(const struct cycle *cycle, struct managed_job *managed,
                          const struct pod *pod)
{
    const struct pod *last = managed->pods.evicted;
    bool stale = pod_has_ended(pod) && !pod->mishap->uncounted &&
                 fmax(pod->mishap->at_s, pod->ended_s) + EVICTION_NEWS_S < cycle->now_s;
    if (!stale && (!last || pod->mishap->at_s > last->mishap->at_s))
        managed->pods.evicted = pod;
}

/* A pod of a Job in a pod group is planned for itself, on its Job's terms. */
static bool is_excused_member(const struct cycle *cycle, const struct pod *pod)
{
    const struct managed_job *member = map_get(&cycle->controller->jobs, pod->object.uid);
    return member && member->job->spec != pod->spec && !member->job->spec->counts_evictions &&
           is_excused(cycle, member->job, pod);
}

static void gather(struct cycle *cycle, const struct objects *objects, bool present)
{
    for (size_t i = 0; i < objects->count; i++) {
        const struct pod *pod = (const struct pod *)objects->items[i];
        if (pod->object.kind != KIND_POD || !pod->mishap)
            continue;
        if (pod->mishap->blames_device && pod->attempt)
            note_refusing_node(cycle, pod);
        struct managed_job *managed =
            pod->job_uid ? map_get(&cycle->controller->jobs, pod->job_uid) : NULL;
        if (!managed && present && pod->mishap->uncounted && is_excused_member(cycle, pod))
            *MEM_PUSH(cycle->excused.items, cycle->excused.count) = &pod->object;
        if (!managed || managed->gone || managed->job->abandoned || job_has_ended(managed->job))
            continue;
        if (present && pod->mishap->uncounted && is_excused(cycle, managed->job, pod))
            *MEM_PUSH(cycle->excused.items, cycle->excused.count) = &pod->object;
        if (pod->mishap->kind == MISHAP_OUT_OF_MEMORY)
            out_of_memory_note(cycle, managed, pod);
        if (pod->attempt != managed->status.attempt)
            continue;
        if (pod->mishap->kind == MISHAP_REFUSED)
            note_refusal(cycle, managed, pod);
        else if (was_evicted(cycle, pod))
            note_eviction(cycle, managed, pod);
    }
}

void mishaps_gather(struct cycle *cycle)
{
    gather(cycle, &cycle->view.of[KIND_POD], true);
    gather(cycle, &cycle->view.departed, false);
    close_refusing_nodes(cycle);
}

/* Other pods that are separate carry on, and so does a gang that would lose its work. */
static bool stops_whole(const struct managed_job *managed)
{
    return !managed->pods.staying ||
           (managed->job->gang && (!managed->status.running_s || managed_job_can_stop(managed)));
}

static bool answer_refusal(struct cycle *cycle, struct managed_job *managed, const struct pod *pod)
{
    bool stops = stops_whole(managed);
    char *why = mem_printf("the kubelet of %s refused a pod (%s)", pod->node, pod->mishap->cause);
    managed_job_announce(managed, true, "NodeRefused", "%s, because %s",
                         stops ? "It is planned again" : "Its next pods go elsewhere", why);
    managed->mishaps.excused++;
    setbacks_expect_delay(cycle, managed);
    if (stops)
        setbacks_refused(cycle, managed, why);
    else
        free(why);
    return stops;
}

static void tell_of_eviction(struct managed_job *managed, const struct pod *pod, bool stops)
{
    const char *then = !stops ? "its other pods carry on"
                       : managed->job->spec->annotations.checkpoint_interval_s
                           ? "it is planned again, and resumes from its checkpoint"
                           : "it is planned again, and runs from its beginning";
    if (pod->mishap->cause)
        managed_job_announce(managed, false, "Evicted", "Pod %s was evicted from %s (%s); %s",
                             pod->object.name, pod->node, pod->mishap->cause, then);
    else
        managed_job_announce(managed, false, "Evicted", "Pod %s was lost with its node %s; %s",
                             pod->object.name, pod->node, then);
}

static bool answer_eviction(struct cycle *cycle, struct managed_job *managed)
{
    struct mishap_memory *memory = &managed->mishaps;
    const struct pod_counts *pods = &managed->pods;
    bool news = pods->evicted && pods->evicted->mishap->at_s > memory->evicted_s;
    bool lacks = pods->staying < managed_job_pods_wanted(managed);
    memory->lacks_evicted = lacks && (memory->lacks_evicted || news);
    /* What is left of a gang is of no use once the missing pod has nowhere to go. */
    bool hopeless = managed->job->gang && pods->unschedulable && !managed->job->succeeded_pods;
    bool stops = memory->lacks_evicted && (stops_whole(managed) || hopeless);
    if (news) {
        memory->evicted_s = pods->evicted->mishap->at_s;
        memory->excused++;
        setbacks_expect_delay(cycle, managed);
    }
    if (news && lacks)
        tell_of_eviction(managed, pods->evicted, stops);
    else if (stops)
        managed_job_announce(managed, false, "Evicted",
                             "It is planned again, because an evicted pod has not been replaced");
    if (stops)
        withdraw(cycle, managed, EVENT_WITHDRAWN);
    return stops;
}

bool mishaps_answer(struct cycle *cycle, struct managed_job *managed)
{
    const struct pod *refused = managed->pods.refused;
    return (refused && answer_refusal(cycle, managed, refused)) || answer_eviction(cycle, managed);
}
