#include "groups.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "andreas/base/mem.h"
#include "andreas/objects/constraints.h"

enum {
    SETTLE_S = 2,  /* after a group's last new pod, no more are expected */
    ROUNDING_S = 1 /* Kubernetes cuts timestamps to the second */
};

/* A waiting member, with how good a choice it is for making up the minimum: the lower the better.
 */
struct ranked_member {
    struct managed_job *managed;
    int rank;
};

const struct pod_gang *groups_gang_of(const struct cycle *cycle, const struct pod *pod)
{
    const struct membership *member = pod->spec->membership;
    return member ? view_named(&cycle->view, member->kind, pod->object.namespace, member->name)
                  : NULL;
}

int groups_role_of(const struct group *group, const struct pod *pod)
{
    const struct membership *member = pod->spec->membership;
    return group && group->gang && member ? gang_role_of(group->gang, member) : -1;
}

static void take_roles(struct group *group, const struct pod_gang *gang, const struct pod *pod)
{
    group->gang = gang;
    group->roles = MEM_NEW(struct group_role, gang->role_count);
    for (size_t i = 0; i < gang->role_count; i++) {
        int least = group->roles[i].least = gang_least(gang, i, pod->spec->membership);
        if (gang->roles[i].later)
            group->later_gpus += least * gang->roles[i].gpus;
        else
            group->size += least;
    }
}

static void count_present(struct group *group, const struct pod *pod)
{
    int index = groups_role_of(group, pod);
    if (index < 0) {
        group->present += !group->gang;
        return;
    }
    struct group_role *role = &group->roles[index];
    if (group->gang->roles[index].later && !role->present) {
        group->size += role->least;
        group->later_gpus -= role->least * group->gang->roles[index].gpus;
    }
    group->present += role->present++ < role->least;
}

struct group *groups_join(struct cycle *cycle, const struct pod *pod, const struct job *owner,
                          const struct pod_gang *gang)
{
    int size;
    const char *name = job_group_of(pod, owner, &size);
    if (!name)
        return NULL;
    char *key = mem_printf("%s/%s", pod->object.namespace, name);
    struct group *group = map_get(&cycle->groups, key);
    if (!group) {
        map_put(&cycle->groups, key, group = MEM_NEW(struct group, 1));
        *group = (struct group){.type = -1, .oldest_s = INFINITY, .owned_s = INFINITY};
        if (gang && !size)
            take_roles(group, gang, pod);
    }
    free(key);
    group->size = group->gang ? group->size : MAX(group->size, size);
    if (pod->phase == POD_FAILED || pod->object.deleted_s)
        return group;
    if (pod_has_ended(pod)) {
        *MEM_PUSH(group->ended.items, group->ended.count) = &pod->object;
        return group;
    }
    count_present(group, pod);
    group->oldest_s = fmin(group->oldest_s, pod->object.created_s);
    group->settled_s = fmax(group->settled_s, pod->object.created_s + ROUNDING_S + SETTLE_S);
    group->owned_s = owner ? fmin(group->owned_s, owner->object.created_s) : group->owned_s;
    group->controller = pod->spec->controller;
    group->placed += pod->node && requests_gpus(&pod->requests);
    return group;
}

static bool ended_earlier(const struct group *group, const struct pod *pod)
{
    return pod->ended_s && pod->ended_s < group->oldest_s && pod->spec->group;
}

static void count_succeeded(struct group *group, const struct pod *pod)
{
    count_present(group, pod);
    group->succeeded += requests_gpus(&pod->requests) > 0;
}

/* Pods that had succeeded before any live member was made may belong to an earlier run of the
 * group. They make up the number only if no more come, and the live ones look like retries: their
 * controller was there at the time, or they have none and that run was left unfinished. */
static void count_ended(struct cycle *cycle, struct group *group)
{
    int earlier = 0;
    for (size_t i = 0; i < group->ended.count; i++) {
        const struct pod *pod = (const struct pod *)group->ended.items[i];
        if (ended_earlier(group, pod))
            earlier++;
        else
            count_succeeded(group, pod);
    }
    for (size_t i = group->ended.count; i-- > 0 && group->present < group->size;) {
        const struct pod *pod = (const struct pod *)group->ended.items[i];
        bool same_run =
            pod->ended_s >= group->owned_s || (pod->spec->controller == group->controller &&
                                               (group->controller || earlier < group->size));
        if (ended_earlier(group, pod) && same_run && cycle->now_s >= group->settled_s)
            count_succeeded(group, pod);
    }
}

void groups_count_ended(struct cycle *cycle)
{
    MAP_FOREACH (entry, &cycle->groups)
        count_ended(cycle, map_value(entry));
}

bool groups_is_whole(struct cycle *cycle, const struct group *group)
{
    if (!group->size && !group->gang)
        return cycle_replan_due(cycle, group->newest_s + SETTLE_S);
    if (group->present < group->size && group->ended.count)
        cycle_replan_due(cycle, group->settled_s);
    return group->present >= group->size;
}

static int by_pod_set(const void *a, const void *b)
{
    const struct job *left = (*(struct managed_job *const *)a)->job;
    const struct job *right = (*(struct managed_job *const *)b)->job;
    int order = pod_set_compare(left->pod_sets, right->pod_sets);
    return order ? order : strcmp(left->object.name, right->object.name);
}

static bool has_a_node(const struct cycle *cycle, const struct managed_job *managed)
{
    const struct pod_set *set = managed->job->pod_sets;
    const char *resource = managed_job_resource(managed);
    struct constraints *constraints = constraints_new(set->constraints);
    bool found = false;
    for (size_t i = 0; i < cycle->inventory.node_count && !found; i++) {
        const struct gpu_node *gpu_node = &cycle->inventory.nodes[i];
        found = strcmp(cycle->inventory.types[gpu_node->type].resource, resource) == 0 &&
                !gpu_node_is_closed(gpu_node) &&
                gpu_node_holds(gpu_node, resources_of(set->requests, resource)) &&
                constraints_allow(constraints, gpu_node->node);
    }
    constraints_free(constraints);
    return found;
}

static int by_rank(const void *a, const void *b)
{
    const struct ranked_member *left = a, *right = b;
    if (left->rank != right->rank)
        return left->rank - right->rank;
    const struct job *one = left->managed->job, *other = right->managed->job;
    int order = pod_set_compare(other->pod_sets, one->pod_sets);
    return order ? order : strcmp(one->object.name, other->object.name);
}

/* Puts first those that have GPUs reserved, then the smallest of those that could run. */
static void order_for_minimum(const struct cycle *cycle, struct group *group)
{
    struct managed_job **waiting = group->waiting;
    struct ranked_member *ranked = MEM_NEW(struct ranked_member, group->waiting_count);
    bool fits = true, alike = !pod_set_compare(waiting[0]->job->pod_sets,
                                               waiting[group->waiting_count - 1]->job->pod_sets);
    for (size_t i = 0; i < group->waiting_count; i++) {
        const struct managed_job *managed = waiting[i];
        if (!alike &&
            (!i || pod_set_compare(waiting[i - 1]->job->pod_sets, managed->job->pod_sets)))
            fits = has_a_node(cycle, managed);
        int rank = managed->held || managed->left_alone ? 3
                   : !fits                              ? 2
                                                        : !managed->status.nodes.count;
        ranked[i] = (struct ranked_member){waiting[i], rank};
    }
    qsort(ranked, group->waiting_count, sizeof *ranked, by_rank);
    for (size_t i = 0; i < group->waiting_count; i++)
        waiting[i] = ranked[i].managed;
    free(ranked);
}

/* For each role, and last for the pods of none: how many that wait are of the minimum. The caller
 * frees it. *started is how many do not wait. */
static int *count_needed(const struct group *group, int *started)
{
    size_t roles = group->gang ? group->gang->role_count : 0;
    int *needed = MEM_NEW(int, roles + 1);
    *started = roles ? 0 : group->present - (int)group->waiting_count;
    needed[roles] = group->gang ? 0 : MAX(group->size - *started, 0);
    for (size_t i = 0; i < roles; i++) {
        const struct group_role *role = &group->roles[i];
        needed[i] = role->present ? MAX(role->least - role->present + role->waiting, 0) : 0;
        *started += role->present - role->waiting;
    }
    return needed;
}

/* Each member beyond the minimum becomes a group of its own, which is whole once the minimum has
 * been bound. */
static void set_spares_apart(struct cycle *cycle, struct group *group)
{
    int started, *needed = count_needed(group, &started), all_needed = 0;
    size_t roles = group->gang ? group->gang->role_count : 0, kept = 0;
    for (size_t i = 0; i <= roles; i++)
        all_needed += needed[i];
    if (all_needed && (roles || all_needed < (int)group->waiting_count))
        order_for_minimum(cycle, group);
    bool bound = !all_needed && group->present >= group->size &&
                 MAX(started, 0) - MAX(group->under_way - group->placed, 0) >= group->size;
    for (size_t i = 0; i < group->waiting_count; i++) {
        struct managed_job *managed = group->waiting[i];
        if (needed[managed->role < 0 ? roles : (size_t)managed->role]-- > 0) {
            group->waiting[kept++] = managed;
            continue;
        }
        struct group *own = managed->group = MEM_NEW(struct group, 1);
        *own = (struct group){
            .size = 1, .present = bound, .type = group->type, .node = group->node, .spare = true};
        *MEM_PUSH(own->waiting, own->waiting_count) = managed;
        map_put(&cycle->groups, managed->job->object.uid, own);
    }
    group->waiting_count = kept;
    qsort(group->waiting, group->waiting_count, sizeof(struct managed_job *), by_pod_set);
    free(needed);
}

void groups_list_waiting(struct cycle *cycle)
{
    for (size_t i = 0; i < cycle->job_count; i++) {
        struct managed_job *managed = cycle->jobs[i];
        struct group *group = managed->group;
        const struct job_status *status = &managed->status;
        if (!group || job_state_is_final(status->state) || managed->job->object.deleted_s)
            continue;
        if (!status->released) {
            *MEM_PUSH(group->waiting, group->waiting_count) = managed;
            if (managed->role >= 0)
                group->roles[managed->role].waiting++;
            continue;
        }
        group->under_way++;
        const struct gpu_node *gpu_node =
            status->nodes.count ? inventory_find(&cycle->inventory, status->nodes.items[0],
                                                 managed_job_resource(managed))
                                : NULL;
        group->type = gpu_node ? gpu_node->type : group->type;
        group->node = gpu_node ? gpu_node : group->node;
    }
    MAP_FOREACH (entry, &cycle->groups) {
        struct group *group = map_value(entry);
        if (!group->waiting_count || group->spare)
            continue;
        qsort(group->waiting, group->waiting_count, sizeof(struct managed_job *), by_pod_set);
        if (group->size || group->gang)
            set_spares_apart(cycle, group);
    }
}
