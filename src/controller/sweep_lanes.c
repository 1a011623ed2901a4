#include "sweep_lanes.h"

#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

#include "andreas/base/digest.h"
#include "andreas/base/mem.h"
#include "andreas/model/lanes.h"
#include "configs.h"
#include "sweep.h"

/* A pod that overruns is no progress on the turns after it. */
static const double most_of_a_turn = 0.9;

static void free_objects(void *objects)
{
    free(((struct objects *)objects)->items);
    free(objects);
}

/* Of one node's pods. */
static int youngest_first(const void *a, const void *b)
{
    const struct object *left = *(const struct object *const *)a;
    const struct object *right = *(const struct object *const *)b;
    return (left->created_s < right->created_s) - (left->created_s > right->created_s);
}

static struct map pods_by_node(const struct managed_job *managed)
{
    struct map by_node = {0};
    for (size_t i = 0; managed->status.released && i < managed->pods.bound_count; i++) {
        const struct pod *pod = managed->pods.bound[i];
        if (!managed_job_keeps(managed, pod))
            continue;
        struct objects *pods = map_get(&by_node, pod->node);
        if (!pods)
            map_put(&by_node, pod->node, pods = MEM_NEW(struct objects, 1));
        *MEM_PUSH(pods->items, pods->count) = &pod->object;
    }
    MAP_FOREACH (entry, &by_node) {
        struct objects *pods = map_value(entry);
        qsort(pods->items, pods->count, sizeof(const struct object *), youngest_first);
    }
    return by_node;
}

static void add_placed(struct queue *queue, const struct cycle *cycle,
                       struct managed_job *const *member)
{
    const struct managed_job *managed = *member;
    const struct names *nodes = &managed->status.nodes;
    struct map by_node = pods_by_node(managed);
    struct map seen = {0}; /* the lanes so far on each node, in lanes_on */
    int *lanes_on = MEM_NEW(int, nodes->count);
    for (size_t i = 0; i < nodes->count; i++) {
        const char *name = nodes->items[i];
        const struct gpu_node *gpu_node =
            inventory_find(&cycle->inventory, name, managed_job_resource(managed));
        struct job_config current;
        if (!gpu_node || !configs_of_lane(cycle, managed, gpu_node->type, &current))
            continue;
        int *earlier = map_get(&seen, name);
        if (!earlier)
            map_put(&seen, name, earlier = &lanes_on[i]);
        struct objects *pods = map_get(&by_node, name);
        queue_push(queue, (struct queue_entry){
                              .members = member,
                              .count = 1,
                              .placed = true,
                              .nodes = {&nodes->items[i], 1},
                              .first_node = gpu_node,
                              .current = current,
                              .trial = -1,
                              .lane = {.id = digest_number(digest_text(0, name), (*earlier)++),
                                       .pod = pods && pods->count
                                                  ? (const struct pod *)pods->items[--pods->count]
                                                  : NULL}});
    }
    free(lanes_on);
    map_clear(&seen, NULL);
    map_clear(&by_node, free_objects);
}

/* No more lanes than this can ever run at once. */
static int cluster_width(const struct cycle *cycle, const struct managed_job *managed)
{
    int width = 0, last_type = -1;
    for (size_t i = 0; i < managed->configs.count; i++) { /* by type, the fewest GPUs first */
        const struct job_config *config = &managed->configs.items[i];
        if (config->type != last_type)
            width += cycle->inventory.types[config->type].gpus / config->gpus;
        last_type = config->type;
    }
    return cycle->inventory.pool_count ? INT_MAX : MAX(width, 1);
}

static int lanes_lacking(struct cycle *cycle, const struct managed_job *managed)
{
    const struct job_status *status = &managed->status;
    const struct job *job = managed->job;
    /* Pods of an adopted Job have no decision, and a work queue that is ending gets no more. */
    if (status->released &&
        (!status->attempt || job->spec->annotations.hold || managed->writes.blocked ||
         (job->completions < 0 && managed_job_succeeded(managed)) ||
         !cycle_replan_due(cycle, status->retry_s)))
        return 0;
    int width = MIN(job_declared_pods(job), managed_job_pods_left(managed));
    return MAX(MIN(width, cluster_width(cycle, managed)) - (int)status->nodes.count, 0);
}

static double elapsed_s(const struct cycle *cycle, const struct queue_entry *entry)
{
    return entry->lane.pod
               ? fmax(cycle->now_s - sweep_pod_start_s(entry->members[0], entry->lane.pod), 0)
               : 0;
}

/* The turns that a placed lane, which has been dealt one, will very likely end by the deadline. */
static int turns_in_time(const struct cycle *cycle, const struct queue_entry *entry,
                         const struct lane_turns *lane, double due_s)
{
    double confidence = entry->members[0]->job->spec->annotations.confidence;
    struct duration run = entry->current.run;
    double margin =
        duration_quantile_s(run, confidence ? confidence : cycle->config->jobs.confidence) /
        run.median_s;
    return (int)fmin(fmax(1 + (due_s / margin - lane->free_s) / lane->turn_s, 0), INT_MAX);
}

/* Each lane has one turn, and the rest go as if all began now. Where the placed lanes cannot meet
 * the deadline alone, they take all that they can, so that a slower GPU may do for what is left. */
static void deal(const struct cycle *cycle, struct queue_entry *entries, size_t count,
                 size_t placed)
{
    const struct managed_job *managed = entries[0].members[0];
    struct lane_turns *lanes = MEM_NEW(struct lane_turns, count);
    int *in_time = MEM_NEW(int, placed), left = managed_job_pods_left(managed);
    double due_s = managed_job_costs(managed, cycle->config).deadline_s - cycle->now_s;
    double mean_s = placed ? 0 : 1, all_in_time = 0;
    for (size_t i = 0; i < placed; i++) {
        double turn_s = entries[i].current.run.median_s;
        lanes[i] = (struct lane_turns){
            turn_s - fmin(elapsed_s(cycle, &entries[i]), most_of_a_turn * turn_s), turn_s, 1};
        mean_s += turn_s / (double)placed;
        all_in_time += in_time[i] = turns_in_time(cycle, &entries[i], &lanes[i], due_s);
    }
    for (size_t i = placed; i < count; i++)
        lanes[i] = (struct lane_turns){mean_s, mean_s, 1};
    lanes_deal(lanes, count, left - (int)count);
    int waiting = (int)(count - placed), unplaced = 0;
    for (size_t i = placed; i < count; i++)
        unplaced += lanes[i].turns;
    for (size_t i = 0; i < placed; i++) {
        int more = all_in_time < left ? MIN(in_time[i] - lanes[i].turns, unplaced - waiting) : 0;
        entries[i].lane.turns = lanes[i].turns + MAX(more, 0);
        unplaced -= MAX(more, 0);
    }
    for (int i = 0; i < waiting; i++) {
        struct lane *lane = &entries[placed + (size_t)i].lane;
        lane->turns = unplaced / waiting + (i < unplaced % waiting);
        lane->spare = all_in_time >= left;
    }
    free(in_time);
    free(lanes);
}

void sweep_lanes_add(struct queue *queue, struct cycle *cycle, struct managed_job *const *member,
                     int most_waiting)
{
    size_t first = queue->count;
    add_placed(queue, cycle, member);
    size_t placed = queue->count - first;
    if (!placed && ((*member)->status.released || (*member)->status.nodes.count))
        return;
    int waiting = MIN(lanes_lacking(cycle, *member), most_waiting);
    for (int i = 0; i < waiting; i++)
        queue_push(queue, (struct queue_entry){
                              .members = member, .count = 1, .trial = -1, .lane.id = (uint64_t)i});
    size_t count = queue->count - first;
    for (size_t i = 0; i < count; i++) {
        queue->entries[first + i].lane.count = (int)count;
        queue->entries[first + i].lane.number = (int)i;
    }
    if (count)
        deal(cycle, &queue->entries[first], count, placed);
}

/* All pods of one start get the same number of GPUs. */
static struct snapshot_config *scale_configs(const struct queue_entry *entry,
                                             struct snapshot_job *job)
{
    const struct job_status *status = &entry->members[0]->status;
    int gpus = status->nodes.count && entry->lane.count > 1 ? MAX(status->plan.gpus, 1) : 0;
    struct snapshot_config *configs = MEM_NEW(struct snapshot_config, job->spec.config_count);
    size_t count = 0, current = job->status.config;
    for (size_t i = 0; i < job->spec.config_count; i++) {
        if (gpus && job->spec.configs[i].pod_sets[0].requests.gpus != gpus)
            continue;
        if (entry->placed && i == current)
            job->status.config = count;
        configs[count] = job->spec.configs[i];
        configs[count++].run.median_s *= entry->lane.turns;
    }
    job->spec.configs = configs;
    job->spec.config_count = count;
    return configs;
}

/* The share of one turn that the lane's pod has done. */
static double turn_done(const struct cycle *cycle, const struct queue_entry *entry)
{
    const struct managed_job *managed = entry->members[0];
    const struct job_status *status = &managed->status;
    bool by_status = status->progress.report > 0 || status->accounts.restarts || !status->released;
    if (by_status && !managed_job_counts_pods(managed))
        return progress_done(&status->progress);
    double done = entry->placed ? elapsed_s(cycle, entry) / entry->current.run.median_s : 0;
    return entry->lane.turns > 1 ? fmin(done, most_of_a_turn) : done;
}

/* A pod has succeeded and its controller has yet to answer, so an empty lane can be given up. */
static bool is_between_pods(const struct managed_job *managed)
{
    return managed->pods.succeeded > managed->job->succeeded_pods && !managed->pods.unbound &&
           managed->status.running_s && managed->status.attempt && managed->job->completions >= 0 &&
           !managed->job->spec->annotations.hold && !managed->writes.pinned;
}

static void time_placement(const struct cycle *cycle, const struct queue_entry *entry,
                           struct snapshot_job *job)
{
    const struct pod *pod = entry->lane.pod;
    bool runs = pod && pod->phase == POD_RUNNING;
    double ran_s = elapsed_s(cycle, entry), checkpoint_s = job->spec.checkpoint_interval_s;
    job->spec.preemptible &= runs && cycle->now_s >= entry->members[0]->sweep.stop_after_s;
    if (!pod && is_between_pods(entry->members[0])) {
        job->spec.preemptible = true;
        job->spec.restartable = false;
        job->spec.restart_s = 0;
    }
    job->status.has_run = runs;
    job->status.lost_s = checkpoint_s ? fmin(ran_s, checkpoint_s / 2) : ran_s;
    /* Pods that are shorter than the minimum run time would otherwise never give way. */
    if (job->status.locked_until_s)
        job->status.locked_until_s =
            fmax(job->status.locked_until_s,
                 entry->members[0]->sweep.widened_s + cycle->config->jobs.min_run_s);
}

/* A lane that stands still for an hour puts the end off by a lane's share of that. Only one lane
 * need start at once: the others wait if that saves money, as long as anything is known of their
 * time. */
void *sweep_lanes_describe(const struct cycle *cycle, const struct queue_entry *entry,
                           struct snapshot_job *job)
{
    const struct managed_job *managed = entry->members[0];
    const struct lane *lane = &entry->lane;
    struct snapshot_job_spec *spec = &job->spec;
    spec->id = lane->id ? digest_word(spec->id, lane->id) : spec->id;
    spec->part = lane->number || entry->placed;
    spec->deadline_s -= managed->sweep.margin_s;
    spec->late_cost_per_s = lane->spare ? 0 : spec->late_cost_per_s / lane->count;
    spec->delay_cost_per_s /= lane->count;
    if (lane->number && !entry->placed && !managed->job->spec->annotations.start_now)
        spec->prompt &= managed->configs.guessed;
    job->status.done = turn_done(cycle, entry) / lane->turns;
    job->status.has_run &= !managed->status.released;
    if (entry->placed)
        time_placement(cycle, entry, job);
    return scale_configs(entry, job);
}
