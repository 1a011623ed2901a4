#include "setbacks.h"

#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

#include "andreas/base/mem.h"
#include "assumed_gpus.h"
#include "rented_pools.h"
#include "withdraw.h"

enum {
    FIRST_BACKOFF_S = 10, /* as the Job controller's */
    MAX_BACKOFF_S = 600,
    MAX_ROOM_BACKOFF_S = 30,
    HEALTHY_RUN_S = 600, /* as for the kubelet's own back-off */
    /* Nodes are avoided for so many start time-outs. */
    MOST_AVOIDED_TIMEOUTS = 16,
    REFUSAL_AVOIDED_TIMEOUTS = 8,
    LEAST_REFUSAL_AVOIDED_S = 30,
    /* A job that runs well is not to be moved back to them for so much longer. */
    RUNNING_AVOIDED_S = 86400,
    MAX_INFERRED_NODES = 256, /* from one time-out */
    NODES_PER_BACKOFF = 16,
};

static const double first_refusal_backoff_s = 1;

double setbacks_backoff_s(double first_s, int failures)
{
    return fmin(first_s * exp2(MIN(failures, 20) - 1), MAX_BACKOFF_S);
}

static void set_back(struct cycle *cycle, struct managed_job *managed, enum job_event event,
                     double delay_s, char *why)
{
    withdraw(cycle, managed, event);
    free(managed->status.setback);
    managed->status.setback = why;
    managed->status.retry_s = cycle->now_s + delay_s;
}

/* The back-off doubles with each round of the nodes. Within one, the job only moves on. */
static double next_delay_s(struct managed_job *managed, double first_s, size_t avoided_before)
{
    struct job_status *status = &managed->status;
    if (!avoided_before || status->avoid.count == avoided_before)
        return setbacks_backoff_s(first_s, ++status->setbacks);
    return fmin(first_s * (1 + floor((double)avoided_before / NODES_PER_BACKOFF)), MAX_BACKOFF_S);
}

static void avoid_until(struct managed_job *managed, double until_s)
{
    if (managed->status.avoid.count)
        managed->status.avoid_until_s = fmax(managed->status.avoid_until_s, until_s);
}

static struct map avoided_names(struct managed_job *managed)
{
    struct map known = {0};
    for (size_t i = 0; i < managed->status.avoid.count; i++)
        map_put(&known, managed->status.avoid.items[i], managed);
    return known;
}

/* `known` has the names that it avoids. Returns whether this one is new. */
static bool avoid(struct managed_job *managed, struct map *known, const char *node)
{
    if (map_put(known, node, managed))
        return false;
    names_add(&managed->status.avoid, node);
    return true;
}

/* A pod may take any node of its type that has room, so one that is unschedulable has had them
 * all refused. */
static void avoid_alike(const struct cycle *cycle, struct managed_job *managed, struct map *known,
                        size_t slot)
{
    const struct inventory *inventory = &cycle->inventory;
    const struct gpu_node *planned =
        inventory_find(inventory, managed->status.nodes.items[slot], managed_job_resource(managed));
    int added = 0;
    for (size_t i = 0; planned && i < inventory->node_count && added < MAX_INFERRED_NODES; i++) {
        const struct gpu_node *other = &inventory->nodes[i];
        if (other->type == planned->type && !other->upcoming && !gpu_node_is_closed(other) &&
            gpu_node_holds(other, resources_plus(other->used, managed_job_slot(managed, slot))))
            added += avoid(managed, known, other->name);
    }
}

static void avoid_empty_slots(const struct cycle *cycle, struct managed_job *managed)
{
    const struct job_status *status = &managed->status;
    struct map known = avoided_names(managed);
    bool *taken = managed_job_taken_slots(managed);
    bool infers = managed->pods.unschedulable && !managed->pods.pinned &&
                  !managed->pods.gpuless_unbound && !assumed_gpus_pool(cycle, managed);
    for (size_t slot = 0; slot < status->nodes.count; slot++) {
        if (taken[slot])
            continue;
        avoid(managed, &known, status->nodes.items[slot]);
        if (infers)
            avoid_alike(cycle, managed, &known, slot);
        infers = false;
    }
    free(taken);
    map_clear(&known, NULL);
}

/* Only the node may be unable to pull the image. */
static void avoid_stalled_nodes(struct managed_job *managed)
{
    struct map known = avoided_names(managed);
    for (size_t i = 0; i < managed->pods.bound_count; i++)
        if (managed->pods.bound[i]->stalled)
            avoid(managed, &known, managed->pods.bound[i]->node);
    map_clear(&known, NULL);
}

static char *why_timed_out(const struct pod_counts *pods)
{
    return pods->unschedulable
               ? mem_printf("kube-scheduler could not place its pod: %s", pods->unschedulable)
           : pods->stalled ? mem_printf("a container could not start (%s)", pods->stalled)
           : pods->unbound || pods->gpuless_unbound
               ? mem_string("its pods were not all bound")
               : mem_string("a pod was not created; see its FailedCreate Events "
                            "for the ResourceQuota or webhook that refused it");
}

void setbacks_time_out(struct cycle *cycle, struct managed_job *managed, double timeout_s)
{
    struct job_status *status = &managed->status;
    size_t avoided = status->avoid.count;
    if (managed->pods.unbound)
        avoid_empty_slots(cycle, managed);
    double delay_s = next_delay_s(managed, fmin(FIRST_BACKOFF_S, timeout_s), avoided);
    if (managed->pods.stalled) /* more likely its own fault, so it has backed off in full */
        avoid_stalled_nodes(managed);
    const char *pool = rented_pools_blame(cycle, managed, timeout_s);
    char *why = pool ? mem_printf("the pool %s has delivered no node", pool)
                     : why_timed_out(&managed->pods);
    managed_job_announce(managed, true, "StartTimedOut",
                         "The start was given up after %s and its GPUs freed: %s",
                         timefmt_duration(timeout_s).text, why);
    stats_count(cycle->options->stats, COUNT_START_TIMEOUTS);
    set_back(cycle, managed, EVENT_START_TIMED_OUT, delay_s, why);
    avoid_until(managed, status->retry_s + cycle->config->jobs.start_timeout_s *
                                               fmin(exp2(status->setbacks), MOST_AVOIDED_TIMEOUTS));
}

static double refusal_avoided_s(const struct cycle *cycle)
{
    return fmax(REFUSAL_AVOIDED_TIMEOUTS * cycle->config->jobs.start_timeout_s,
                LEAST_REFUSAL_AVOIDED_S);
}

void setbacks_avoid(const struct cycle *cycle, struct managed_job *managed, const char *node)
{
    names_add(&managed->status.avoid, node);
    avoid_until(managed, cycle->now_s + refusal_avoided_s(cycle));
    managed->edited = true;
}

void setbacks_refused(struct cycle *cycle, struct managed_job *managed, char *why)
{
    const struct job_status *stored = managed->job->status;
    size_t avoided = stored ? stored->avoid.count : 0;
    set_back(cycle, managed, EVENT_POD_FAILED,
             next_delay_s(managed, first_refusal_backoff_s, avoided), why);
    avoid_until(managed, managed->status.retry_s + refusal_avoided_s(cycle));
}

void setbacks_out_of_memory(struct cycle *cycle, struct managed_job *managed, char *why)
{
    managed->mishaps.excused++; /* its Job may have yet to count it */
    setbacks_expect_delay(cycle, managed);
    set_back(cycle, managed, managed->status.released ? EVENT_POD_FAILED : EVENT_WITHDRAWN,
             first_refusal_backoff_s, why);
}

void setbacks_no_room(struct cycle *cycle, struct managed_job *managed, const char *node, char *why)
{
    double delay_s = setbacks_backoff_s(first_refusal_backoff_s, ++managed->status.setbacks);
    if (node && !names_count(&managed->status.avoid, node))
        setbacks_avoid(cycle, managed, node);
    set_back(cycle, managed, EVENT_WITHDRAWN, fmin(delay_s, MAX_ROOM_BACKOFF_S), why);
    cycle_replan_due(cycle, cycle->now_s + 1e-3);
    cycle_due(cycle, cycle->now_s + 1e-3);
}

void setbacks_expect_delay(const struct cycle *cycle, struct managed_job *managed)
{
    int failures = managed->job->failed_pods + managed->mishaps.excused;
    managed->mishaps.pods_after_s = cycle->now_s + setbacks_backoff_s(FIRST_BACKOFF_S, failures);
}

bool setbacks_check_crash(struct cycle *cycle, struct managed_job *managed)
{
    struct job_status *status = &managed->status;
    int failed = managed->job->failed_pods - status->failed_pods;
    status->crashes += MAX(failed, 0);
    if (status->running_s &&
        (cycle->now_s - status->running_s) * cycle->config->speedup >= HEALTHY_RUN_S)
        status->crashes = 0;
    if (failed <= 0)
        return false;
    status->failed_pods = managed->job->failed_pods;
    if (managed->pods.staying || !managed_job_pods_wanted(managed))
        return false; /* its other pods, or a replacement, carry on */
    status->crashes = MAX(status->crashes, 1);
    setbacks_expect_delay(cycle, managed);
    managed_job_announce(managed, true, "PodFailed", "A pod failed, so the %s is planned again",
                         managed->job->kind->kind);
    set_back(cycle, managed, EVENT_POD_FAILED, setbacks_backoff_s(FIRST_BACKOFF_S, status->crashes),
             mem_string("its last pod failed"));
    return true;
}

void setbacks_end(struct managed_job *managed)
{
    struct job_status *status = &managed->status;
    status->setbacks = 0;
    status->retry_s = 0;
    free(status->setback);
    status->setback = NULL;
}

void setbacks_forget_nodes(struct managed_job *managed)
{
    names_clear(&managed->status.avoid);
    managed->status.avoid_until_s = 0;
}

void setbacks_expire(struct cycle *cycle, struct managed_job *managed)
{
    const struct job_status *status = &managed->status;
    bool runs = status->running_s && !managed->pods.unbound && !managed->job->sweep;
    /* A start that is under way is to add to them if it fails. */
    if (!status->avoid.count || (status->released && !status->running_s) ||
        !cycle_due(cycle, status->avoid_until_s + (runs ? RUNNING_AVOIDED_S : 0)))
        return;
    setbacks_forget_nodes(managed);
    managed->mishaps.forgotten_s = cycle->now_s;
    managed->edited |= status->released; /* for the verbs */
    cycle->replan = true;
}
