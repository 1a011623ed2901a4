/* A namespace's limit covers every kind of GPU, and each key of a ResourceQuota is a quota of its
 * own. What is left of either for the planner is the cap less the pods that it is not told of. */
#include "quotas.h"

#include <stdlib.h>
#include <sys/param.h>

#include "andreas/base/mem.h"

/* Kubernetes takes nothing away from pods that are over their quota. So the planner is told that
 * such a quota is empty, and that the jobs in it are none of its business. */
static void add_resource_quotas(struct quotas *quotas, const struct cycle *cycle)
{
    for (size_t i = 0; i < cycle->quota_usage_count; i++) {
        const struct quota_usage *usage = cycle->quota_usages[i];
        int64_t room = quota_usage_is_overdrawn(usage) ? 0 : quota_usage_room(usage);
        bool of_gpus = usage->charge->of_gpus;
        quotas->items[quotas->count++] = (struct snapshot_quota){
            mem_string(usage->name),
            of_gpus ? (int)MIN(room, SNAPSHOT_ANY_GPUS) : SNAPSHOT_ANY_GPUS, of_gpus ? 0 : room};
    }
}

static void add_charges(struct quotas *quotas, const struct cycle *cycle,
                        struct snapshot_extras *extras)
{
    size_t count = 0;
    for (size_t i = 0; i < cycle->needs_count; i++)
        count += cycle->needs[i]->pod.charge_count;
    struct amount *next = quotas->charges = MEM_NEW(struct amount, count);
    for (size_t i = 0; i < cycle->needs_count; i++) {
        const struct shared_needs *needs = cycle->needs[i];
        extras[i].charges.items = next;
        for (size_t c = 0; c < needs->pod.charge_count; c++)
            if (!needs->pod.charges[c].of_gpus)
                *next++ = (struct amount){needs->usage[c]->index, needs->pod.charges[c].amount};
        extras[i].charges.count = (size_t)(next - extras[i].charges.items);
    }
}

struct quota_lists {
    size_t *items;
    size_t count;
    size_t first; /* of the job that is being listed */
};

static void list_once(struct quota_lists *lists, size_t quota)
{
    for (size_t i = lists->first; i < lists->count; i++)
        if (lists->items[i] == quota)
            return;
    *MEM_PUSH(lists->items, lists->count) = quota;
}

/* A ResourceQuota is charged when a pod is made, so it cannot keep one that exists waiting. */
static void list_resource_quotas(struct quota_lists *lists, const struct queue_entry *entry)
{
    const struct managed_job *lead = entry->members[0];
    if (!entry->placed && !lead->job->kind->makes_pods)
        return;
    struct needs_cursor cursor = needs_cursor_of(entry->members, entry->count);
    for (const struct shared_needs *needs; (needs = needs_cursor_next(&cursor));)
        for (size_t c = 0; c < needs->pod.charge_count; c++)
            if (!entry->placed || !quota_usage_is_overdrawn(needs->usage[c]))
                list_once(lists, needs->usage[c]->index);
}

static size_t open_limit(struct quotas *quotas, struct map *limits, const char *namespace, int gpus)
{
    struct snapshot_quota *quota = map_get(limits, namespace);
    if (!quota) {
        quota = &quotas->items[quotas->count++];
        *quota = (struct snapshot_quota){.name = mem_string(namespace), .gpus = gpus};
        map_put(limits, namespace, quota);
    }
    return (size_t)(quota - quotas->items);
}

static void take_unplanned(const struct map *limits, const struct map *planned,
                           const struct view *view)
{
    for (size_t i = 0; map_count(limits) && i < view->placed.count; i++) {
        const struct pod *pod = (const struct pod *)view->placed.items[i];
        int gpus = requests_gpus(&pod->requests);
        struct snapshot_quota *limit = gpus ? map_get(limits, pod->object.namespace) : NULL;
        if (limit && !pod->object.deleted_s && !map_get(planned, pod->object.uid))
            limit->gpus = MAX(limit->gpus - gpus, 0);
    }
}

void quotas_build(struct quotas *quotas, const struct cycle *cycle, const struct queue *queue,
                  struct snapshot_job *jobs, struct snapshot_extras *extras)
{
    struct map limits = {0}, planned = {0};
    struct quota_lists lists = {0};
    *quotas = (struct quotas){
        .items = MEM_NEW(struct snapshot_quota, cycle->quota_usage_count + cycle->needs_count)};
    add_resource_quotas(quotas, cycle);
    add_charges(quotas, cycle, extras);
    if (!cycle->quota_usage_count && !cycle->config->namespace_count)
        return;
    for (size_t i = 0; i < queue->count; i++, lists.first = lists.count) {
        queue_prefetch(queue, i, managed_job_prefetch_terms);
        const struct managed_job *lead = queue->entries[i].members[0];
        int limit = config_limits(cycle->config, lead->job->object.namespace).max_gpus;
        if (limit >= 0)
            list_once(&lists, open_limit(quotas, &limits, lead->job->object.namespace, limit));
        list_resource_quotas(&lists, &queue->entries[i]);
        jobs[i].spec.quota_count = lists.count - lists.first;
        if (limit < 0 || (i && queue->entries[i - 1].members[0] == lead))
            continue;
        for (size_t pod = 0; pod < lead->pods.bound_count; pod++)
            map_put(&planned, lead->pods.bound[pod]->object.uid, quotas);
    }
    quotas->lists = lists.items;
    for (size_t i = 0, first = 0; lists.count && i < queue->count;
         first += jobs[i++].spec.quota_count)
        jobs[i].spec.quotas = lists.items + first;
    take_unplanned(&limits, &planned, &cycle->view);
    map_clear(&limits, NULL);
    map_clear(&planned, NULL);
}

void quotas_clear(struct quotas *quotas)
{
    for (size_t i = 0; i < quotas->count; i++)
        free((char *)quotas->items[i].name);
    free(quotas->items);
    free(quotas->lists);
    free(quotas->charges);
}
