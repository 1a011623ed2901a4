#include "sweep.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "andreas/base/digest.h"
#include "andreas/base/mem.h"
#include "andreas/base/text.h"
#include "assumed_gpus.h"
#include "configs.h"
#include "out_of_memory.h"
#include "setbacks.h"

enum {
    ROUNDING_S = 1, /* Kubernetes cuts timestamps to the second */
    FIRST_REST_S = 10,
};

static const struct gpu_node *node_named(const struct cycle *cycle,
                                         const struct managed_job *managed, const char *name)
{
    return inventory_find(&cycle->inventory, name, managed_job_resource(managed));
}

double sweep_pod_start_s(const struct managed_job *managed, const struct pod *pod)
{
    const double *since_s = map_get(&managed->sweep.since, pod->object.uid);
    return since_s ? *since_s : pod->object.created_s;
}

struct pod_set_assignments sweep_shape(const struct cycle *cycle, const int *types, size_t count,
                                       int gpus)
{
    struct pod_set_assignments sets = {0};
    for (size_t i = 0; i < count; i++) {
        const char *type = cycle->inventory.types[types[i]].hardware.type->name;
        size_t at = 0;
        while (at < sets.count && !text_equal(sets.items[at].gpu_type, type))
            at++;
        if (at == sets.count) {
            *MEM_PUSH(sets.items, sets.count) = (struct pod_set_assignment){"main", .gpus = gpus};
            TEXT_SET(sets.items[at].gpu_type, type);
        }
        sets.items[at].pods++;
    }
    if (sets.count == 1)
        pod_set_assignments_clear(&sets);
    return sets;
}

static int compare_ints(const void *a, const void *b)
{
    return *(const int *)a - *(const int *)b;
}

static bool same_sets(const struct pod_set_assignments *a, const struct pod_set_assignments *b)
{
    for (size_t i = 0; i < a->count && a->count == b->count; i++)
        if (a->items[i].pods != b->items[i].pods ||
            !text_equal(a->items[i].gpu_type, b->items[i].gpu_type))
            return false;
    return a->count == b->count;
}

void sweep_restate(const struct cycle *cycle, struct managed_job *managed)
{
    struct job_status *status = &managed->status;
    int *types = MEM_NEW(int, status->nodes.count);
    size_t count = 0;
    for (size_t i = 0; i < status->nodes.count; i++) {
        const struct gpu_node *gpu_node = node_named(cycle, managed, status->nodes.items[i]);
        if (gpu_node)
            types[count++] = gpu_node->type;
    }
    if (!count) {
        free(types);
        return;
    }
    qsort(types, count, sizeof *types, compare_ints);
    struct pod_set_assignments sets = sweep_shape(cycle, types, count, status->plan.gpus);
    const char *type = cycle->inventory.types[types[0]].hardware.type->name;
    if (status->plan.pods != (int)status->nodes.count || !same_sets(&sets, &status->pod_sets) ||
        !text_equal(type, status->plan.gpu_type)) {
        status->plan.pods = (int)status->nodes.count;
        TEXT_SET(status->plan.gpu_type, type);
        status->reason[0] = '\0';
        managed->edited = true;
    }
    pod_set_assignments_clear(&status->pod_sets);
    status->pod_sets = sets;
    free(types);
}

void sweep_remove_lane(struct managed_job *managed, const char *node)
{
    struct names *nodes = &managed->status.nodes;
    for (size_t i = 0; i < nodes->count; i++)
        if (text_equal(nodes->items[i], node)) {
            free(nodes->items[i]);
            nodes->items[i] = nodes->items[--nodes->count];
            managed->edited = true;
            return;
        }
}

static void put_time(struct map *map, const char *key, double time_s)
{
    free(map_put(map, key, mem_copy(&time_s, 1, sizeof time_s)));
}

void sweep_stop_pod(const struct cycle *cycle, struct managed_job *managed, const struct pod *pod)
{
    stats_count(cycle->options->stats, COUNT_PREEMPTIONS);
    sweep_remove_lane(managed, pod->node);
    managed->sweep.narrowed = true;
    put_time(&managed->sweep.stopping, pod->object.uid, cycle->now_s);
}

/* Times are divided by the number of all its pods, so that the whole of a segment is one pod's run.
 */
void sweep_count_finished(const struct cycle *cycle, struct managed_job *managed)
{
    struct progress *progress = &managed->status.progress;
    const struct objects *finished = &managed->pods.finished;
    int succeeded = managed_job_succeeded(managed), left = managed_job_pods_left(managed);
    double all = MAX(succeeded + left, 1);
    const double numbers[] = {(double)finished->count, succeeded, left,
                              managed->work.prediction.whole.median_s};
    uint64_t key = digest_numbers(cycle->inventory.types_digest, numbers, COUNT_OF(numbers));
    if (key == managed->sweep.progress_key)
        return;
    managed->sweep.progress_key = key;
    double sigma = progress->sigma, worked_s = 0;
    int measured = 0;
    progress_clear(progress);
    progress->sigma = sigma;
    struct predictor predictor = configs_predictor(cycle, managed, 1);
    for (int type = 0; type < (int)cycle->inventory.type_count && finished->count; type++) {
        const struct hardware *hardware = &cycle->inventory.types[type].hardware;
        int gpus = MAX(managed->status.plan.gpus, 1), pods = 0;
        double ran_s = 0;
        for (size_t i = 0; i < finished->count; i++) {
            const struct pod *pod = (const struct pod *)finished->items[i];
            const struct gpu_node *gpu_node = node_named(cycle, managed, pod->node);
            if (!gpu_node || gpu_node->type != type || requests_gpus(&pod->requests) != gpus)
                continue;
            ran_s += pod->ran_s * gpu_node->health.speed;
            pods++;
        }
        struct run_config config = predictor_packed(hardware, 1, gpus);
        struct predicted_run run;
        if (ran_s <= 0 || !predictor_run(&predictor, hardware, &config, &run))
            continue;
        measured += pods;
        worked_s += ran_s * run.work_per_s;
        progress_run(progress, &config, run.whole.seconds, ran_s / all);
        progress_report(progress, measured / all);
    }
    progress_report(progress, succeeded / all);
    progress->worked_s = measured ? worked_s / measured : 0;
}

static void give_up_lanes(struct cycle *cycle, struct managed_job *managed,
                          const struct names *overdue, double timeout_s)
{
    struct job_status *status = &managed->status;
    const struct pod_counts *pods = &managed->pods;
    for (size_t i = 0; i < overdue->count; i++) {
        sweep_remove_lane(managed, overdue->items[i]);
        if (pods->unbound && !names_count(&status->avoid, overdue->items[i]) &&
            !names_count(&status->nodes, overdue->items[i]))
            setbacks_avoid(cycle, managed, overdue->items[i]);
    }
    managed_job_announce(managed, true, "StartTimedOut",
                         "It goes on with %zu pod%s fewer for now. After %s, %s%s", overdue->count,
                         overdue->count > 1 ? "s" : "", timefmt_duration(timeout_s).text,
                         pods->unschedulable ? "kube-scheduler could not place a pod: "
                         : pods->unbound     ? "a pod was still not bound"
                                             : "a pod had not been created; see its Events",
                         pods->unschedulable ? pods->unschedulable : "");
    stats_count(cycle->options->stats, COUNT_START_TIMEOUTS);
    status->retry_s =
        cycle->now_s + setbacks_backoff_s(fmin(FIRST_REST_S, timeout_s), ++status->setbacks);
    cycle->replan = true;
}

/* A lane is empty for a moment between two pods, so a node's clock starts again with each new pod
 * on it. A sweep with no pod at all is timed as any other start is. */
static void time_lanes(struct cycle *cycle, struct managed_job *managed)
{
    const struct job_status *status = &managed->status;
    struct map *before = &managed->sweep.since, since = {0}, pods_on = {0};
    for (size_t i = 0; i < managed->pods.bound_count; i++) {
        const struct pod *pod = managed->pods.bound[i];
        const double *start_s = map_get(before, pod->object.uid);
        if (!managed_job_keeps(managed, pod))
            continue;
        if (!start_s)
            free(map_remove(before, pod->node));
        double latest_s = fmax(pod->object.created_s + ROUNDING_S, status->running_s);
        put_time(&since, pod->object.uid, start_s ? *start_s : fmin(cycle->now_s, latest_s));
        const double *pods = map_get(&pods_on, pod->node);
        put_time(&pods_on, pod->node, pods ? *pods + 1 : 1);
    }
    const struct config_pool *pool = assumed_gpus_pool(cycle, managed);
    double timeout_s = cycle->config->jobs.start_timeout_s + (pool ? 2 * pool->startup_s : 0);
    struct names overdue = {0}, avoided = {0};
    for (size_t i = 0; i < status->nodes.count && managed->pods.staying; i++) {
        const char *node = status->nodes.items[i];
        double *pods = map_get(&pods_on, node);
        if (pods && (*pods)-- > 0)
            continue;
        const double *known_s = map_get(before, node);
        double empty_s = known_s ? *known_s : cycle->now_s;
        if (names_count(&status->avoid, node) || out_of_memory_shuns(cycle, managed, node))
            names_add(&avoided, node);
        else if (cycle_due(cycle, empty_s + timeout_s))
            names_add(&overdue, node);
        else
            put_time(&since, node, empty_s);
    }
    for (size_t i = 0; i < avoided.count; i++)
        sweep_remove_lane(managed, avoided.items[i]);
    cycle->replan |= avoided.count > 0;
    names_clear(&avoided);
    if (overdue.count)
        give_up_lanes(cycle, managed, &overdue, timeout_s);
    names_clear(&overdue);
    map_clear(&pods_on, free);
    map_clear(before, free);
    *before = since;
}

/* Once its owner has set another parallelism, the one that andreas chose means nothing. */
static void forget_choice(struct managed_job *managed)
{
    struct job_status *status = &managed->status;
    const struct job *job = managed->job;
    if (job->status && job->status->revision == status->revision &&
        status->chosen_pods != job_parallelism(job))
        status->chosen_pods = status->declared_pods = 0;
}

/* Lanes that cannot be written to its object are of no use to it. */
static void drop_unwritten_lanes(struct managed_job *managed)
{
    const struct job_status *stored = managed->job->status;
    struct job_status *status = &managed->status;
    if (!managed->writes.blocked || !stored || !stored->released ||
        stored->nodes.count >= status->nodes.count)
        return;
    names_clear(&status->nodes);
    status->nodes = names_copy(&stored->nodes);
}

void sweep_observe(struct cycle *cycle, struct managed_job *managed)
{
    if (managed_job_counts_pods(managed))
        sweep_count_finished(cycle, managed);
    else
        managed->sweep.progress_key = 0;
    forget_choice(managed);
    if (!managed->status.released || !managed_job_pods_wanted(managed)) {
        map_clear(&managed->sweep.since, free);
        return;
    }
    drop_unwritten_lanes(managed);
    time_lanes(cycle, managed);
    sweep_restate(cycle, managed);
}
