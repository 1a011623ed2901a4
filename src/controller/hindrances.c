#include "hindrances.h"

#include <stdlib.h>

#include "andreas/base/mem.h"
#include "andreas/base/text.h"
#include "operator_pods.h"

/* A start that is held up for less than this is not worth a write. */
static const double patience_s = 3;

/* The pods of stopped jobs that are still there. Found when first needed. */
struct leavers {
    bool found;
    struct map by_node;
};

static const struct pod *leaver_on(const struct cycle *cycle, struct leavers *leavers,
                                   const char *node)
{
    for (size_t i = 0; !leavers->found && i < cycle->job_count; i++) {
        const struct managed_job *managed = cycle->jobs[i];
        for (size_t p = 0; p < managed->pods.bound_count; p++) {
            const struct pod *pod = managed->pods.bound[p];
            if (pod->object.deleted_s || managed->status.state == STATE_STOPPING)
                map_put(&leavers->by_node, pod->node, (void *)pod);
        }
    }
    leavers->found = true;
    return map_get(&leavers->by_node, node);
}

static char *slow_leaver(const struct cycle *cycle, const struct managed_job *managed,
                         const struct pod *pod)
{
    bool may_be_named = text_equal(pod->object.namespace, managed->job->object.namespace);
    struct buf text = {0};
    buf_printf(&text, "%s%s was stopped, but has yet to end and free its GPUs on %s",
               may_be_named ? "pod " : "a pod of another namespace",
               may_be_named ? pod->object.name : "", pod->node);
    if (pod->object.deleted_s)
        buf_printf(&text, "; its grace period is until %s",
                   time_zone_text(cycle->config->time_zone, pod->object.deleted_s, true).text);
    return buf_take(&text);
}

/* For a job that has been promised GPUs. */
static char *why_not_free(const struct cycle *cycle, const struct managed_job *managed,
                          struct leavers *leavers)
{
    const struct names *nodes = &managed->status.nodes;
    if (managed->pods.bound_count)
        return slow_leaver(cycle, managed, managed->pods.bound[0]);
    for (size_t i = 0; i < nodes->count; i++) {
        const struct pod *pod = leaver_on(cycle, leavers, nodes->items[i]);
        if (pod)
            return slow_leaver(cycle, managed, pod);
        const struct gpu_node *gpu_node =
            inventory_find(&cycle->inventory, nodes->items[i], managed_job_resource(managed));
        if (gpu_node && gpu_node->leaving.gpus)
            return mem_printf("a terminating pod has yet to free its GPUs on %s", gpu_node->name);
    }
    return NULL;
}

static char *why_not_running(struct cycle *cycle, const struct managed_job *managed)
{
    const struct pod_counts *pods = &managed->pods;
    for (size_t i = 0; pods->stalled && i < pods->bound_count; i++)
        if (pods->bound[i]->stalled && !pods->bound[i]->object.deleted_s)
            return mem_printf("pod %s cannot start on %s: %s", pods->bound[i]->object.name,
                              pods->bound[i]->node, pods->bound[i]->stalled);
    if (pods->stalled && pods->gpuless_bound)
        return mem_printf("one of its pods without GPUs cannot start: %s", pods->stalled);
    if (operator_pods_prepare(managed))
        return cycle_due(cycle, managed->status.since_s + patience_s)
                   ? mem_string("its GPUs are reserved for a role that waits for an earlier one, "
                                "whose time is not in the forecast")
                   : NULL;
    if (pods->unschedulable && managed->short_s && cycle_due(cycle, managed->short_s + patience_s))
        return mem_printf("kube-scheduler cannot place one of its pods: %s", pods->unschedulable);
    return NULL;
}

static char *hindrance_of(struct cycle *cycle, const struct managed_job *managed,
                          struct leavers *leavers)
{
    const struct job_status *status = &managed->status;
    if (job_state_is_final(status->state))
        return NULL;
    if (status->released)
        return why_not_running(cycle, managed);
    if (status->nodes.count)
        return status->hindrance || cycle_due(cycle, managed->assumed_s + patience_s)
                   ? why_not_free(cycle, managed, leavers)
                   : NULL;
    bool unplanned = status->state == STATE_WAITING && !*status->plan.gpu_type;
    return unplanned && cycle->inventory.stuck_pods && text_starts(status->reason, WAITS_FOR_ROOM)
               ? mem_string("stopped pods in the cluster have outstayed their grace period, and "
                            "still hold GPUs")
               : NULL;
}

static void note_cap(const struct cycle *cycle, struct managed_job *managed)
{
    struct job_status *status = &managed->status;
    const struct job_annotations *annotations = &managed->job->spec->annotations;
    const struct config *config = cycle->config;
    double asked =
        status->deadline_s
            ? job_annotations_late_cost_per_hour(annotations, config->jobs.late_cost_per_hour)
            : annotations->delay_cost_per_hour;
    double most = config_limits(config, managed->job->object.namespace).max_late_cost_per_hour;
    bool capped = asked > most;
    double cap_per_hour = capped ? most : 0;
    managed->edited |=
        *status->reason && (capped != status->capped || cap_per_hour != status->cap_per_hour);
    status->capped = capped;
    status->cap_per_hour = cap_per_hour;
}

void hindrances_update(struct cycle *cycle)
{
    struct leavers leavers = {0};
    for (size_t i = 0; i < cycle->job_count; i++) {
        struct managed_job *managed = cycle->jobs[i];
        struct job_status *status = &managed->status;
        char *hindrance = hindrance_of(cycle, managed, &leavers);
        if (hindrance && !status->hindrance && status->released && !operator_pods_prepare(managed))
            managed_job_announce(managed, true, "PodCannotStart", "Held up: %s", hindrance);
        managed->edited |=
            (hindrance || status->hindrance) && !text_equal(hindrance, status->hindrance);
        free(status->hindrance);
        status->hindrance = hindrance;
        if (!job_state_is_final(status->state))
            note_cap(cycle, managed);
    }
    map_clear(&leavers.by_node, NULL);
}
