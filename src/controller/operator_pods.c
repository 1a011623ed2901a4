#include "operator_pods.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

#include "andreas/base/mem.h"
#include "andreas/base/text.h"

enum {
    KEY_SIZE = 512
};

static const char *key_of(char key[KEY_SIZE], const char *namespace, const char *label,
                          const char *value)
{
    snprintf(key, KEY_SIZE, "%s %s=%s", namespace, label, value);
    return key;
}

/* A TrainJob and its JobSet have the same pods. */
static void add_owner(struct pod_owners *owners, const struct job *job)
{
    char key[KEY_SIZE];
    key_of(key, job->object.namespace, job->roles->owner_label, job->roles->owner_name);
    if (!job->part || !map_get(&owners->jobs, key))
        map_put(&owners->jobs, key, (void *)job);
    const char **label = owners->labels;
    while (*label && !text_equal(*label, job->roles->owner_label))
        label++;
    *label = job->roles->owner_label;
}

static bool is_let_go(const struct pod *pod)
{
    return pod->spec->status && pod->spec->status->released;
}

void pod_owners_init(struct pod_owners *owners, struct cycle *cycle)
{
    const struct view *view = &cycle->view;
    *owners = (struct pod_owners){0};
    for (size_t i = 0; i < view->of[KIND_JOB].count; i++) {
        const struct job *job = (const struct job *)view->of[KIND_JOB].items[i];
        if (job->roles && job->roles->owner_name && job_has_gpus(job))
            add_owner(owners, job);
    }
    MAP_FOREACH (entry, &owners->jobs) {
        const struct job *job = map_value(entry);
        if (job->part && !job_has_ended(job) && !job->abandoned)
            *MEM_PUSH(cycle->strayed.items, cycle->strayed.count) = &job->object;
    }
    for (size_t i = 0; *owners->labels && i < view->of[KIND_POD].count; i++) {
        const struct pod *pod = (const struct pod *)view->of[KIND_POD].items[i];
        const struct job *job = pod_owners_find(owners, pod);
        if (job && (pod->node || is_let_go(pod)) && requests_gpus(&pod->requests) &&
            pod->object.created_s >= job->object.created_s && !pod->object.deleted_s)
            map_put(&owners->begun, job->object.uid, owners);
    }
}

void pod_owners_clear(struct pod_owners *owners)
{
    map_clear(&owners->jobs, NULL);
    map_clear(&owners->begun, NULL);
}

const struct job *pod_owners_find(const struct pod_owners *owners, const struct pod *pod)
{
    char key[KEY_SIZE];
    for (const char *const *label = owners->labels; *label && pod->spec && !pod->decided_by_job;
         label++) {
        const char *value = labels_get(&pod->spec->pod_labels, *label);
        const struct job *job =
            value ? map_get(&owners->jobs, key_of(key, pod->object.namespace, *label, value))
                  : NULL;
        if (job)
            return job;
    }
    return NULL;
}

bool pod_owners_has_begun(const struct pod_owners *owners, const struct job *job)
{
    return job->roles && !job->status && !job->suspended &&
           map_get(&owners->begun, job->object.uid);
}

/* Admission may have added a sidecar, which no template shows. */
static void note_size(struct managed_job *managed, const struct job_role *role,
                      const struct pod *pod)
{
    const struct pod_set *set = &managed->job->pod_sets[role->set];
    struct added_requests seen = {.cpu_milli = pod->requests.cpu_milli - set->requests->cpu_milli,
                                  .memory_bytes =
                                      pod->requests.memory_bytes - set->requests->memory_bytes};
    TEXT_SET(seen.role, set->name);
    if (!managed->added && (seen.cpu_milli > 0 || seen.memory_bytes > 0))
        managed->added = MEM_NEW(struct added_requests, MAX_ROLES + 1);
    for (struct added_requests *at = managed->added; at && at < managed->added + MAX_ROLES; at++)
        if (!*at->role || text_equal(at->role, seen.role)) {
            *at = seen;
            return;
        }
}

bool operator_pods_count(struct managed_job *managed, const struct pod *pod)
{
    const struct job_role *role = job_roles_find(managed->job->roles, pod);
    struct pod_counts *pods = &managed->pods;
    bool staying = !pod->object.deleted_s, succeeded = pod->phase == POD_SUCCEEDED && staying;
    if (role && !role->guest && staying && !pod->node)
        note_size(managed, role, pod);
    if (requests_gpus(&pod->requests)) {
        pods->succeeded_due += succeeded && (!role || role->due);
        return !(succeeded && role && role->hands_on);
    }
    if (!staying || pod->phase == POD_FAILED || (role && !role->due))
        return false;
    pods->gpuless_bound += pod->node != NULL;
    pods->gpuless_unbound += !pod->node;
    pods->unschedulable = pod->unschedulable ? pod->unschedulable : pods->unschedulable;
    pods->stalled = pod->stalled ? pod->stalled : pods->stalled;
    return false;
}

int operator_pods_expected(const struct managed_job *managed)
{
    const struct job_roles *roles = managed->job->roles;
    int wanted = managed_job_pods_wanted(managed);
    return roles ? MIN(wanted, MAX(roles->due_pods - managed->pods.succeeded_due, 0)) : wanted;
}

bool operator_pods_has_gpuless(const struct managed_job *managed)
{
    const struct job_roles *roles = managed->job->roles;
    return !roles || managed->status.running_s ||
           managed->pods.gpuless_bound >= roles->due_gpuless_pods;
}

bool operator_pods_prepare(const struct managed_job *managed)
{
    const struct pod_counts *pods = &managed->pods;
    const struct job_roles *roles = managed->job->roles;
    return roles && managed_job_pods_wanted(managed) && !operator_pods_expected(managed) &&
           !pods->gpuless_unbound && !pods->stalled &&
           (pods->gpuless_bound || pods->succeeded_due || roles->preparing);
}

bool operator_pods_shrink(struct cycle *cycle, struct managed_job *managed)
{
    const struct pod_counts *pods = &managed->pods;
    const struct job_roles *roles = managed->job->roles;
    if (!roles || !roles->shrinks || !managed->status.running_s || !pods->staying || pods->unbound)
        return false;
    managed_job_announce(managed, false, "ScaledDown",
                         "It goes on with %d of its %d GPU pods, and the other GPUs are freed",
                         pods->staying, managed->status.plan.pods);
    managed->shrunk = true;
    cycle_due(cycle, cycle->now_s + 1e-3);
    return true;
}

static int count_succeeded(const struct managed_job *managed, size_t set)
{
    const struct job *job = managed->job;
    int count = 0;
    for (size_t i = 0; i < managed->pods.finished.count; i++)
        count += job->kind->pod_set_of(job, (const struct pod *)managed->pods.finished.items[i]) ==
                 (int)set;
    return count;
}

struct names operator_pods_slots(struct managed_job *managed)
{
    const struct job *job = managed->job;
    const struct names *planned = &managed->status.nodes;
    struct names slots = {0};
    bool *taken = managed_job_taken_slots(managed);
    bool sure = managed_job_has_all_slots(managed);
    int *counts = MEM_NEW(int, job->pod_set_count);
    for (size_t set = 0; set < job->pod_set_count; set++) {
        size_t first = slots.count;
        for (size_t i = 0; i < managed->pods.bound_count; i++) {
            const struct pod *pod = managed->pods.bound[i];
            if (managed_job_keeps(managed, pod) && job->kind->pod_set_of(job, pod) == (int)set)
                names_add(&slots, pod->node);
        }
        int wanted = MIN(job->pod_sets[set].count,
                         job->pod_sets[set].completions - count_succeeded(managed, set));
        wanted = managed->shrunk ? 0 : wanted;
        /* A new leader cannot tell whose the slots are once some have gone. */
        for (int any = 0; any <= !sure; any++)
            for (size_t slot = 0; slot < planned->count && (int)(slots.count - first) < wanted;
                 slot++)
                if (!taken[slot] && (any || managed_job_slot_set(managed, slot) == set)) {
                    names_add(&slots, planned->items[slot]);
                    taken[slot] = true;
                }
        counts[set] = (int)(slots.count - first);
    }
    for (size_t set = 0; slots.count && set < job->pod_set_count; set++)
        managed->needs[set].slots = counts[set];
    free(counts);
    free(taken);
    return slots;
}
