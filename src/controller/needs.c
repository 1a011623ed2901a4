#include "needs.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>

#include "andreas/base/digest.h"
#include "andreas/base/mem.h"
#include "andreas/base/text.h"
#include "andreas/objects/policy.h"

struct cluster_rules {
    struct rule_index index;
    uint64_t digest;         /* of those that every pod depends on */
    uint64_t volumes_digest; /* of the rest, which change more often */
};

static void read_rules(struct cluster_rules *rules, const struct cycle *cycle)
{
    const struct view *view = &cycle->view;
    *rules = (struct cluster_rules){.digest = digest_word(0, cycle->controller->config_changes)};
    for (int kind = KIND_LIMIT_RANGE; kind <= KIND_VOLUME; kind++) {
        uint64_t *digest = kind < KIND_STORAGE_CLASS ? &rules->digest : &rules->volumes_digest;
        rules->index.of[kind] = (struct rule_list){view->of[kind].items, view->of[kind].count};
        rules->index.unknown[kind] = view->unlisted[kind];
        for (size_t i = 0; i < view->of[kind].count; i++)
            *digest += view->of[kind].items[i]->digest;
    }
    const struct objects *quotas = &view->of[KIND_QUOTA];
    rules->index.of[KIND_QUOTA] = (struct rule_list){quotas->items, quotas->count};
    for (size_t i = 0; i < quotas->count; i++)
        rules->digest += ((const struct quota *)quotas->items[i])->spec_digest;
}

void needs_free(void *shared)
{
    struct shared_needs *needs = shared;
    pod_needs_clear(&needs->pod);
    free(needs->namespace);
    free(needs->usage);
    free(needs);
}

static struct pod_source source_of(const struct job *job, size_t set)
{
    return (struct pod_source){job->object.namespace, job->pod_sets[set].constraints,
                               job->pod_sets[set].requests, job->kind->makes_pods};
}

static struct shared_needs *find_or_add(struct controller *controller, struct pod_source source)
{
    char *key = mem_printf("%s %d %" PRIx64 " %s", source.namespace, source.is_template,
                           requests_digest(0, source.requests), source.constraints);
    struct shared_needs *shared = map_get(&controller->needs, key);
    if (!shared) {
        map_put(&controller->needs, key, shared = MEM_NEW(struct shared_needs, 1));
        shared->namespace = mem_string(source.namespace);
    }
    free(key);
    return shared;
}

static uint64_t digest_for(const struct cluster_rules *rules, const struct pod_needs *pod)
{
    return rules->digest + (pod->has_volumes ? rules->volumes_digest : 0);
}

static void refresh(struct cycle *cycle, struct cluster_rules *rules, struct shared_needs *shared,
                    struct pod_source source)
{
    shared->seen_cycle = cycle->controller->cycles;
    shared->index = cycle->needs_count;
    *MEM_PUSH(cycle->needs, cycle->needs_count) = shared;
    if (shared->pod.constraints && shared->rules_digest == digest_for(rules, &shared->pod))
        return;
    pod_needs_clear(&shared->pod);
    shared->pod = pod_needs_of(&source, &rules->index, cycle->config);
    shared->rules_digest = digest_for(rules, &shared->pod);
}

/* Pods that have been resized, or were made under other defaults, may hold less than a new one
 * would. What some hold beyond the least counts as another's. */
static void lower_to_running(struct managed_job *managed)
{
    const struct job *job = managed->job;
    for (size_t i = 0; managed->status.released && i < managed->pods.bound_count; i++) {
        const struct pod *pod = managed->pods.bound[i];
        const struct job_role *role = job_roles_find(job->roles, pod);
        if (role && role->guest)
            continue;
        struct resources *each = &managed->needs[MAX(job->kind->pod_set_of(job, pod), 0)].each;
        each->cpu_milli = MIN(each->cpu_milli, pod->requests.cpu_milli);
        each->memory_bytes = MIN(each->memory_bytes, pod->requests.memory_bytes);
    }
}

static void raise_to_seen(struct managed_job *managed, size_t set)
{
    const struct pod_set *asked = &managed->job->pod_sets[set];
    struct resources *each = &managed->needs[set].each;
    for (const struct added_requests *added = managed->added; added && *added->role; added++) {
        if (!text_equal(added->role, asked->name))
            continue;
        each->cpu_milli = MAX(each->cpu_milli, asked->requests->cpu_milli + added->cpu_milli);
        each->memory_bytes =
            MAX(each->memory_bytes, asked->requests->memory_bytes + added->memory_bytes);
    }
}

static void update_job(struct cycle *cycle, struct cluster_rules *rules,
                       struct managed_job *managed)
{
    const struct job *job = managed->job;
    uint64_t key = digest_word(job->object.digest, job->spec->digest);
    if (!managed->needs || managed->needs_key != key) {
        managed->needs = mem_resize(managed->needs, job_set_count(job), sizeof *managed->needs);
        managed->needs_key = key;
        for (size_t set = 0; set < job_set_count(job); set++)
            managed->needs[set] =
                (struct set_needs){find_or_add(cycle->controller, source_of(job, set)),
                                   .slots = job->pod_sets[set].count};
    }
    for (size_t set = 0; set < job_set_count(job); set++) {
        struct shared_needs *shared = managed->needs[set].shared;
        if (shared->seen_cycle != cycle->controller->cycles)
            refresh(cycle, rules, shared, source_of(job, set));
        managed->needs[set].each =
            resources_of(&shared->pod.requests, managed_job_resource(managed));
        raise_to_seen(managed, set);
        if (!managed->status.released)
            managed->needs[set].slots = job->pod_sets[set].count;
    }
    lower_to_running(managed);
}

void needs_update(struct cycle *cycle)
{
    struct controller *controller = cycle->controller;
    struct cluster_rules rules;
    read_rules(&rules, cycle);
    for (size_t i = 0; i < cycle->job_count; i++)
        update_job(cycle, &rules, cycle->jobs[i]);
    rule_index_clear(&rules.index);
    if (map_count(&controller->needs) == cycle->needs_count)
        return;
    MAP_FOREACH (entry, &controller->needs)
        if (((const struct shared_needs *)map_value(entry))->seen_cycle != controller->cycles)
            needs_free(map_remove(&controller->needs, map_key(entry)));
}

bool needs_admit(const struct managed_job *managed, int gpus)
{
    for (size_t set = 0; set < managed->job->pod_set_count; set++) {
        const struct pod_needs *pod = &managed->needs[set].shared->pod;
        int count = set ? managed->needs[set].each.gpus : gpus;
        if (pod->refusal || (count && (count < pod->least_gpus || count > pod->most_gpus)))
            return false;
    }
    return true;
}

uint64_t needs_digest(const struct managed_job *managed)
{
    uint64_t digest = 0;
    for (size_t set = 0; set < managed->job->pod_set_count; set++) {
        const struct pod_needs *pod = &managed->needs[set].shared->pod;
        const int figures[] = {managed->needs[set].each.gpus, pod->least_gpus, pod->most_gpus,
                               pod->resizable, !pod->refusal};
        for (size_t i = 0; i < COUNT_OF(figures); i++)
            digest = digest_word(digest, (uint64_t)figures[i]);
    }
    return digest;
}

const char *needs_awaited(const struct managed_job *managed)
{
    for (size_t set = 0; set < managed->job->pod_set_count; set++)
        if (managed->needs[set].shared->pod.awaited)
            return managed->needs[set].shared->pod.awaited;
    return NULL;
}

bool needs_may_hinder(const struct shared_needs *needs)
{
    return needs->pod.refusal || needs->pod.awaited || needs->pod.gpu_range;
}

const struct shared_needs *needs_cursor_next(struct needs_cursor *cursor)
{
    for (; cursor->members < cursor->end; cursor->members++, cursor->set = 0)
        for (const struct managed_job *managed = *cursor->members;
             cursor->set < managed->job->pod_set_count;) {
            if (managed->job->pod_set_count > 1 && !managed_job_set_pods(managed, cursor->set)) {
                cursor->set++;
                continue;
            }
            const struct pod_set *last = cursor->last;
            cursor->last = &managed->job->pod_sets[cursor->set++];
            if (!last || pod_set_compare(last, cursor->last) != 0)
                return managed->needs[cursor->set - 1].shared;
        }
    return NULL;
}
