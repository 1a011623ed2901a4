#include "snapshot_builder.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "accounts.h"
#include "andreas/base/digest.h"
#include "andreas/base/mem.h"
#include "andreas/objects/constraints.h"
#include "configs.h"
#include "disruption_budgets.h"
#include "roles.h"
#include "snapshot_nodes.h"
#include "sweep_lanes.h"

enum {
    FIRST_BLOCK_BYTES_PER_JOB = 256,
    KEPT_SIZES = 17,
};

void *snapshot_builder_own(struct snapshot_builder *builder, void *memory)
{
    return *MEM_PUSH(builder->owned, builder->owned_count) = memory;
}

/* Not zeroed. The jobs' arrays then lie in the order in which the planner reads them. */
static void *cut(struct snapshot_builder *builder, size_t count, size_t size)
{
    size_t bytes = roundup(count * size, sizeof(void *));
    if (!builder->spare || bytes > builder->spare_bytes) {
        size_t next = builder->block_bytes ? builder->block_bytes / 4
                                           : builder->queue->count * FIRST_BLOCK_BYTES_PER_JOB;
        builder->spare_bytes = MAX(bytes, next);
        builder->block_bytes += builder->spare_bytes;
        builder->spare = snapshot_builder_own(builder, mem_unset(1, builder->spare_bytes));
    }
    builder->spare += bytes;
    builder->spare_bytes -= bytes;
    return builder->spare - bytes;
}

static const bool *allowed_by(struct snapshot_builder *builder, const struct inventory *inventory,
                              const struct shared_needs *needs)
{
    const char *text = needs->pod.constraints;
    bool **known = &builder->allowed_for[needs->index];
    if (*known || (*known = map_get(&builder->allowed, text)))
        return *known;
    bool *flags;
    map_put(&builder->allowed, text, flags = *known = MEM_NEW(bool, inventory->node_count));
    struct constraints *constraints = constraints_new(text);
    for (size_t i = 0; i < inventory->node_count; i++) {
        inventory_prefetch(inventory, i);
        flags[i] = constraints_allow(constraints, inventory->nodes[i].node);
    }
    constraints_free(constraints);
    return flags;
}

static const bool *less_avoided(struct snapshot_builder *builder, const struct inventory *inventory,
                                const bool *allowed, const struct names *avoid)
{
    if (!avoid->count)
        return allowed;
    bool *flags =
        snapshot_builder_own(builder, mem_copy(allowed, inventory->node_count, sizeof *flags));
    for (size_t i = 0; i < avoid->count; i++) {
        const struct gpu_node *first = map_get(&inventory->by_name, avoid->items[i]);
        for (size_t kind = 0; first && kind < first->node->gpu_kinds; kind++)
            flags[(size_t)(first - inventory->nodes) + kind] = false;
    }
    return flags;
}

/* A pod that joins a group under way goes to the domain of the others. */
static const bool *beside_group(struct snapshot_builder *builder, const struct inventory *inventory,
                                const bool *allowed, const struct managed_job *managed)
{
    enum span within = job_annotations_topology(&managed->job->spec->annotations);
    const struct gpu_node *other = managed->group ? managed->group->node : NULL;
    if (!within || !other || managed->status.nodes.count)
        return allowed;
    bool *flags =
        snapshot_builder_own(builder, mem_copy(allowed, inventory->node_count, sizeof *flags));
    for (size_t i = 0; i < inventory->node_count; i++)
        flags[i] &= node_is_within(inventory->nodes[i].node, other->node, within);
    return flags;
}

/* The pod sets of all the entry's members, as they ask for them. Those that are alike become one.
 */
static struct snapshot_pod_set *requested_sets(struct snapshot_builder *builder,
                                               const struct inventory *inventory,
                                               const struct queue_entry *entry, size_t *count)
{
    struct snapshot_pod_set *sets = NULL;
    const struct pod_set *last = NULL;
    for (size_t member = 0; member < entry->count; member++) {
        const struct managed_job *managed = entry->members[member];
        const struct job *job = managed->job;
        for (const struct pod_set *set = job->pod_sets; set < job->pod_sets + job->pod_set_count;
             set++) {
            const struct set_needs *needs = &managed->needs[set - job->pod_sets];
            int pods = managed_job_set_pods(managed, (size_t)(set - job->pod_sets));
            if (!pods && job->pod_set_count > 1)
                continue;
            if (!last || pod_set_compare(last, set) != 0)
                *MEM_PUSH(sets, *count) = (struct snapshot_pod_set){
                    .requests = needs->each,
                    .allowed_nodes =
                        beside_group(builder, inventory,
                                     allowed_by(builder, inventory, needs->shared), managed)};
            struct snapshot_pod_set *merged = &sets[*count - 1];
            merged->count += pods;
            merged->allowed_nodes =
                less_avoided(builder, inventory, merged->allowed_nodes, &managed->status.avoid);
            last = set;
        }
    }
    return sets;
}

static bool same_set(const struct snapshot_pod_set *a, const struct snapshot_pod_set *b)
{
    return a->count == b->count && a->allowed_nodes == b->allowed_nodes &&
           a->requests.gpus == b->requests.gpus && a->requests.cpu_milli == b->requests.cpu_milli &&
           a->requests.memory_bytes == b->requests.memory_bytes;
}

/* Jobs of the same needs mostly share it, so that it stays in the processor's cache. */
static const struct snapshot_pod_set *sized_set(struct snapshot_builder *builder,
                                                const struct shared_needs *needs,
                                                struct snapshot_pod_set set,
                                                const struct job_config *size)
{
    set.count = size->pods;
    set.requests.gpus = size->gpus;
    struct snapshot_pod_set **last =
        &builder->last_sets[needs->index * KEPT_SIZES +
                            (size_t)(size->gpus + 3 * size->pods) % KEPT_SIZES];
    if (!*last || !same_set(*last, &set))
        *(*last = cut(builder, 1, sizeof set)) = set;
    return *last;
}

/* A job of one pod set has it in each configuration's size. Several are planned as they ask. */
static void add_configs(struct snapshot_builder *builder, const struct cycle *cycle,
                        const struct queue_entry *entry, const struct job_config *offered,
                        size_t count, struct snapshot_job_spec *spec)
{
    size_t set_count = 0;
    struct snapshot_pod_set *requested =
        requested_sets(builder, &cycle->inventory, entry, &set_count);
    bool unequal = set_count > 1 || entry->members[0]->job->pod_set_count > 1;
    struct snapshot_config *configs = cut(builder, count, sizeof *configs);
    struct snapshot_pod_set *sets = cut(builder, unequal ? set_count : 0, sizeof *sets);
    if (unequal)
        memcpy(sets, requested, set_count * sizeof *sets);
    double limit_s = job_time_limit_s(entry->members[0]->job);
    for (const struct job_config *from = offered; from < offered + count; from++) {
        struct snapshot_config *to = &configs[spec->config_count++];
        *to = (struct snapshot_config){.type = from->type,
                                       .pod_set_count = (int)set_count,
                                       .pod_sets = sets,
                                       .run = from->run,
                                       .gpu_watts = from->gpu_watts};
        to->run.limit_s = limit_s;
        if (from->pods > 1)
            to->within = (int)job_annotations_topology(&entry->members[0]->job->spec->annotations);
        memcpy(to->span_penalty, from->span_penalty, sizeof to->span_penalty);
        if (!unequal)
            to->pod_sets = sized_set(builder, entry->members[0]->needs->shared, *requested, from);
    }
    spec->configs = configs;
    free(requested);
}

/* Its present configuration may be one that it would not be offered, such as that of an adopted
 * job or of one whose last pods are running. It is then shown alone, and cannot be changed. */
static void offer_configs(struct snapshot_builder *builder, const struct cycle *cycle,
                          const struct queue_entry *entry, struct snapshot_job *job)
{
    const struct managed_job *lead = entry->members[0];
    const struct job_config *offered = lead->configs.items, *current = &entry->current;
    size_t count = lead->configs.count, index = 0;
    while (entry->placed && index < count &&
           !(offered[index].type == current->type && offered[index].gpus == current->gpus &&
             offered[index].pods == current->pods))
        index++;
    if (entry->placed && index == count) {
        add_configs(builder, cycle, entry, current, 1, &job->spec);
        job->spec.preemptible &= current->pods >= managed_job_pods_wanted(lead);
    } else if (entry->trial >= 0) {
        add_configs(builder, cycle, entry, &offered[entry->trial], 1, &job->spec);
    } else {
        add_configs(builder, cycle, entry, offered, count, &job->spec);
        job->status.config = index;
    }
}

static void add_placement(struct snapshot_builder *builder, const struct cycle *cycle,
                          const struct queue_entry *entry, struct snapshot_job *job)
{
    const struct managed_job *managed = entry->members[0];
    const struct job_status *status = &managed->status;
    const struct config_jobs *limits = &cycle->config->jobs;
    int *nodes = cut(builder, entry->nodes.count, sizeof *nodes);
    bool evacuating = false;
    double ready_s = 0;
    for (size_t i = 0; i < entry->nodes.count; i++) {
        const struct gpu_node *gpu_node =
            i ? inventory_find(&cycle->inventory, entry->nodes.items[i],
                               managed_job_resource(managed))
              : entry->first_node;
        nodes[i] = (int)(gpu_node - cycle->inventory.nodes);
        evacuating |= gpu_node_is_failing(gpu_node);
        if (gpu_node->upcoming)
            ready_s = fmax(ready_s, status->since_s + gpu_node->pool->startup_s);
    }
    double running_s = status->running_s
                           ? status->running_s
                           : fmax(ready_s, cycle->now_s) + cycle->config->planner.start_delay_s;
    bool restarts = status->running_s ? status->accounts.restarts > 0 : job->status.has_run;
    job->status.nodes = nodes;
    job->status.lost_s = accounts_at_stake_s(cycle, managed);
    job->status.progress_from_s = running_s + (restarts ? job->spec.restart_s : 0);
    if (!evacuating || !status->running_s)
        job->status.locked_until_s =
            running_s + fmax(limits->min_run_s, status->trial ? limits->explore_s : 0);
    /* A start is never broken off. It is locked, and not shown as a job that cannot be stopped:
     * such a job is booked to its end, which would push aside all that was to follow it. */
    if (!status->running_s && job->status.locked_until_s <= cycle->now_s)
        job->status.locked_until_s = cycle->now_s + 1;
}

/* Waiting by choice needs a reason to think that there is time, and an owner who does not mind. */
static bool is_prompt(const struct managed_job *managed)
{
    const struct job_annotations *annotations = &managed->job->spec->annotations;
    bool has_terms =
        annotations->deadline.kind != DEADLINE_NONE || !isnan(annotations->delay_cost_per_hour);
    return annotations->start_now || managed->job->endless || !has_terms ||
           managed->configs.guessed;
}

static void add_job(struct snapshot_builder *builder, const struct cycle *cycle,
                    const struct queue_entry *entry, struct snapshot_job *job)
{
    const struct managed_job *lead = entry->members[0];
    const struct job_annotations *annotations = &lead->job->spec->annotations;
    struct job_costs costs = managed_job_costs(lead, cycle->config);
    job->spec = (struct snapshot_job_spec){
        .name = lead->job->object.name,
        .id = lead->id,
        .submit_s = lead->created_s,
        .deadline_s = costs.deadline_s,
        .late_cost_per_s = costs.late_per_s,
        .delay_cost_per_s = costs.delay_per_s,
        .confidence =
            annotations->confidence ? annotations->confidence : cycle->config->jobs.confidence,
        .prompt = is_prompt(lead),
        .rents_to_start = annotations->start_now,
        .restartable = annotations->restartable && !annotations->checkpoint_interval_s,
        .endless = lead->job->endless,
        .preemptible = managed_job_can_stop(lead) && !annotations->hold,
        .restart_s = costs.restart_s,
        .checkpoint_interval_s = costs.checkpoint_s,
    };
    job->status = (struct snapshot_job_status){.done = progress_done(&lead->status.progress),
                                               .has_run = lead->status.first_start_s != 0};
    teams_describe_job(&builder->teams, lead, &job->spec);
    offer_configs(builder, cycle, entry, job);
}

/* A lane is mostly like the one before, and then shares its pod sets. */
static void add_jobs(struct snapshot_builder *builder, const struct cycle *cycle)
{
    struct snapshot_job last = {0};
    struct map offered = {0};
    for (size_t i = 0; i < builder->queue->count; i++) {
        queue_prefetch(builder->queue, i, managed_job_prefetch_terms);
        const struct job_configs *next =
            &builder->queue->entries[mem_ahead(i, builder->queue->count, 2)].members[0]->configs;
        mem_prefetch(next->items, next->count * sizeof *next->items);
        const struct queue_entry *entry = &builder->queue->entries[i];
        struct snapshot_job *job = &builder->jobs[i];
        if (!entry->lane.number || entry->placed != entry[-1].placed ||
            entry->current.type != entry[-1].current.type)
            add_job(builder, cycle, entry, &last);
        *job = last;
        if (entry->placed)
            add_placement(builder, cycle, entry, job);
        if (entry->lane.count)
            snapshot_builder_own(builder, sweep_lanes_describe(cycle, entry, job));
        else if (entry->members[0]->group)
            snapshot_builder_own(builder, roles_settle_types(cycle, entry, &offered, &job->spec));
    }
    map_clear(&offered, free);
}

static void attach_extras(struct snapshot_builder *builder, size_t index)
{
    const struct queue_entry *entry = &builder->queue->entries[index];
    const struct snapshot_job_spec *job = &builder->jobs[index].spec;
    struct needs_cursor cursor = needs_cursor_of(entry->members, entry->count);
    const struct shared_needs *needs;
    for (int set = 0; (needs = needs_cursor_next(&cursor)); set++) {
        const struct snapshot_extras *extras = &builder->extras[needs->index];
        for (size_t c = 0;
             (extras->resources.count || extras->charges.count) && c < job->config_count; c++)
            ((struct snapshot_pod_set *)job->configs[c].pod_sets)[set].extras = extras;
    }
}

/* A job whose next pods would be refused is stopped only to leave a failing node. */
static void spare_from_stranding(struct snapshot_builder *builder, size_t index)
{
    const struct managed_job *lead = builder->queue->entries[index].members[0];
    struct snapshot_job *job = &builder->jobs[index];
    if (job->status.nodes && job->spec.preemptible &&
        (!needs_admit(lead, lead->status.plan.gpus) || needs_awaited(lead) ||
         quota_usage_exceeds(lead)))
        job->spec.preemptible = snapshot_must_leave(&builder->snapshot, job);
}

static void add_limits(struct snapshot_builder *builder, const struct cycle *cycle)
{
    const struct queue *queue = builder->queue;
    builder->extras =
        snapshot_builder_own(builder, MEM_NEW(struct snapshot_extras, cycle->needs_count));
    quotas_build(&builder->quotas, cycle, queue, builder->jobs, builder->extras);
    node_resources_build(&builder->resources, cycle, queue, builder->nodes, builder->extras);
    builder->snapshot.quotas = builder->quotas.items;
    builder->snapshot.quota_count = builder->quotas.count;
    builder->snapshot.resources = builder->resources.items;
    builder->snapshot.resource_count = builder->resources.count;
    bool has_extras = false, has_trouble = cycle->quota_usage_count > 0;
    for (size_t i = 0; i < cycle->needs_count; i++) {
        has_extras |= builder->extras[i].resources.count || builder->extras[i].charges.count;
        has_trouble |= needs_may_hinder(cycle->needs[i]);
    }
    for (size_t i = 0; has_extras && i < queue->count; i++)
        attach_extras(builder, i);
    for (size_t i = 0; has_trouble && i < queue->count; i++)
        spare_from_stranding(builder, i);
}

static void add_teams(struct snapshot_builder *builder, const struct cycle *cycle)
{
    teams_add_recent_use(&builder->teams);
    builder->snapshot.teams = builder->teams.items;
    builder->snapshot.team_count = builder->teams.count;
    builder->snapshot.reservations = builder->teams.reservations;
    builder->snapshot.reservation_count = builder->teams.reservation_count;
    builder->snapshot.one_pool = !cycle->config->teams.fair;
}

void snapshot_builder_build(struct snapshot_builder *builder, const struct cycle *cycle,
                            const struct queue *queue)
{
    const struct config *config = cycle->config;
    *builder = (struct snapshot_builder){
        .queue = queue,
        .allowed_for = MEM_NEW(bool *, cycle->needs_count),
        .last_sets = MEM_NEW(struct snapshot_pod_set *, KEPT_SIZES * cycle->needs_count),
        .jobs = MEM_UNSET(struct snapshot_job, queue->count),
        .nodes = MEM_UNSET(struct snapshot_node, cycle->inventory.node_count)};
    builder->snapshot = (struct snapshot){
        .nodes = builder->nodes,
        .node_count = cycle->inventory.node_count,
        .type_count = cycle->inventory.type_count,
        .jobs = builder->jobs,
        .job_count = queue->count,
        .prices = cycle->prices,
        .start_delay_s = config->planner.start_delay_s,
        .stop_delay_s = config->planner.stop_delay_s,
        .min_run_s = config->jobs.min_run_s,
        .min_saving = config->planner.min_saving,
        .starvation_s = config->planner.starvation_s,
    };
    teams_init(&builder->teams, cycle);
    add_jobs(builder, cycle);
    snapshot_nodes_describe(cycle, queue, builder->nodes);
    add_limits(builder, cycle);
    add_teams(builder, cycle);
    disruption_budgets_apply(cycle, queue, &builder->snapshot, builder->jobs);
}

void snapshot_builder_clear(struct snapshot_builder *builder)
{
    for (size_t i = 0; i < builder->owned_count; i++)
        mem_recycle(builder->owned[i]);
    free(builder->owned);
    map_clear(&builder->allowed, free);
    free(builder->allowed_for);
    free(builder->last_sets);
    mem_recycle(builder->jobs);
    mem_recycle(builder->nodes);
    quotas_clear(&builder->quotas);
    teams_clear(&builder->teams);
    node_resources_clear(&builder->resources);
}
