#include "obstacles.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "andreas/base/digest.h"
#include "andreas/base/mem.h"
#include "andreas/base/text.h"
#include "node_obstacle.h"
#include "suitable_gpus.h"
#include "team_waits.h"

#define NEVER "It can never fit on the cluster as it is: "

struct finder {
    const struct cycle *cycle;
    struct snapshot_builder *builder;
    const struct plan *plan;
    struct map known;        /* of struct job_obstacle, for jobs that are alike */
    struct resources *taken; /* of each quota, by the jobs that run; NULL until it is needed */
};

/* The ResourceQuota's key, or NULL for a namespace's limit. */
static const struct quota_charge *charge_of(const struct cycle *cycle, size_t quota)
{
    return quota < cycle->quota_usage_count ? cycle->quota_usages[quota]->charge : NULL;
}

static int64_t counted(const struct quota_charge *charge, struct resources use)
{
    return charge && !charge->of_gpus ? use.memory_bytes : use.gpus;
}

static struct fit_obstacle quota_obstacle(const struct cycle *cycle, const struct managed_job *lead,
                                          const struct snapshot_job *job,
                                          const struct snapshot_config *config)
{
    for (size_t q = 0; q < job->spec.quota_count; q++) {
        const struct quota_charge *charge = charge_of(cycle, job->spec.quotas[q]);
        int64_t use = counted(charge, snapshot_quota_use(config, job->spec.quotas[q]));
        if (use <= (charge ? charge->hard
                           : config_limits(cycle->config, lead->job->object.namespace).max_gpus))
            continue;
        struct fit_obstacle out = {OBSTACLE_OF_QUOTA, -use,
                                   .text = "it needs more GPUs than its namespace may use"};
        if (charge)
            snprintf(out.text, sizeof out.text,
                     "it needs %s of %.100s, and its namespace's ResourceQuota %.100s allows %s",
                     resource_format(charge->key, use).text, charge->key, charge->quota,
                     resource_format(charge->key, charge->hard).text);
        return out;
    }
    return (struct fit_obstacle){.class = OBSTACLE_NONE};
}

static bool is_worse(const struct fit_obstacle *a, const struct fit_obstacle *b)
{
    return a->class != b->class ? a->class < b->class : a->depth < b->depth;
}

/* `unpacked` says that the planner found no way to fit it on its nodes, were they empty. */
static struct fit_obstacle config_obstacle(const struct finder *finder,
                                           const struct queue_entry *entry,
                                           const struct snapshot_job *job,
                                           const struct snapshot_config *config, bool unpacked)
{
    struct fit_obstacle worst = quota_obstacle(finder->cycle, entry->members[0], job, config);
    struct needs_cursor cursor = needs_cursor_of(entry->members, entry->count);
    bool unequal = unpacked && config->pod_set_count > 1, diminished = false;
    for (int s = 0; s < config->pod_set_count; s++) {
        struct fit_obstacle next =
            node_obstacle_of(finder->cycle, &finder->builder->snapshot, config,
                             &config->pod_sets[s], needs_cursor_next(&cursor), unequal);
        diminished |= next.diminished;
        worst = is_worse(&next, &worst) ? next : worst;
    }
    if (unequal && !diminished && worst.class > OBSTACLE_OF_QUOTA) {
        worst = (struct fit_obstacle){.class = OBSTACLE_OF_NODES, .depth = INT64_MAX};
        snprintf(worst.text, sizeof worst.text,
                 "the nodes that it may use cannot hold all its pods at once%s%s",
                 config->within ? " in one " : "",
                 config->within ? span_name((enum span)config->within) : "");
    }
    if (config->within && worst.class >= OBSTACLE_OTHER_PODS && !*worst.text)
        snprintf(worst.text, sizeof worst.text, "Waits for GPUs in one %s",
                 span_name((enum span)config->within));
    return worst;
}

static char *why_refused(const struct cycle *cycle, const struct managed_job *managed, int *fewest)
{
    const struct pod_needs *first = &managed->needs[0].shared->pod;
    const struct counts *widths = &managed->job->spec->annotations.gpus;
    bool chosen =
        widths->count && first->resizable && (cycle->options->webhooks || cycle->options->dry_run);
    for (size_t i = 0; i < (chosen ? widths->count : 1); i++)
        if (needs_admit(managed,
                        *fewest = chosen ? widths->values[i] : managed->needs[0].each.gpus))
            return NULL;
    const struct pod_needs *ranged = first;
    for (size_t set = 0; set < managed->job->pod_set_count; set++) {
        const struct pod_needs *pod = &managed->needs[set].shared->pod;
        if (pod->refusal)
            return mem_printf(NEVER "its pods would be refused, because %.600s", pod->refusal);
        ranged = ranged->gpu_range ? ranged : pod;
    }
    bool over = *fewest > ranged->most_gpus;
    return mem_printf(NEVER
                      "its pods would be refused, because LimitRange %s allows at %s %d of %s",
                      ranged->gpu_range, over ? "most" : "least",
                      over ? ranged->most_gpus : ranged->least_gpus, managed_job_resource(managed));
}

static char *why_no_config(const struct cycle *cycle, const struct managed_job *managed)
{
    const struct inventory *inventory = &cycle->inventory;
    int fewest = 0;
    char *refusal = why_refused(cycle, managed, &fewest);
    if (refusal)
        return refusal;
    char *unmet = suitable_gpus_lack(cycle, managed, fewest);
    if (unmet) {
        refusal = mem_printf(NEVER "%s", unmet);
        free(unmet);
        return refusal;
    }
    bool has_resource = false, wide_enough = false;
    for (const struct inventory_type *type = inventory->types;
         type < inventory->types + inventory->type_count; type++) {
        bool offers = text_equal(type->resource, managed_job_resource(managed));
        has_resource |= offers;
        wide_enough |= offers && type->hardware.node_gpus >= fewest;
    }
    return mem_printf(NEVER "%s",
                      !has_resource ? "no node offers the GPU resource that it requests"
                      : !wide_enough
                          ? "no node has as many GPUs as one of its pods needs"
                          : "no node with enough GPUs has a type that its " ANNOTATION_PREFIX
                            "runtime or its profile allows");
}

static uint64_t shape_of(const struct queue_entry *entry, const struct snapshot_job *job,
                         enum plan_reason reason)
{
    uint64_t digest = digest_word(0, reason);
    struct needs_cursor cursor = needs_cursor_of(entry->members, entry->count);
    for (const struct shared_needs *needs; (needs = needs_cursor_next(&cursor));)
        digest = digest_word(digest, needs->index);
    for (const struct snapshot_config *config = job->spec.configs;
         config < job->spec.configs + job->spec.config_count; config++)
        for (const struct snapshot_pod_set *set = config->pod_sets;
             set < config->pod_sets + config->pod_set_count; set++) {
            const uint64_t words[] = {(uint64_t)config->type, (uint64_t)config->within,
                                      (uint64_t)set->count, (uint64_t)set->requests.gpus,
                                      (uintptr_t)set->allowed_nodes};
            for (size_t i = 0; i < COUNT_OF(words); i++)
                digest = digest_word(digest, words[i]);
        }
    return digest;
}

/* For a job that the plan has no start for: that of the configuration that comes nearest. */
static struct job_obstacle diagnose(struct finder *finder, const struct queue_entry *entry,
                                    const struct snapshot_job *job, enum plan_reason reason)
{
    struct fit_obstacle best = {.class = OBSTACLE_OF_NODES, .depth = -1};
    for (size_t c = 0; c < job->spec.config_count && best.class != OBSTACLE_NONE; c++) {
        struct fit_obstacle next =
            config_obstacle(finder, entry, job, &job->spec.configs[c], reason == REASON_NEVER_FITS);
        best = is_worse(&best, &next) ? next : best;
    }
    if (best.class <= OBSTACLE_OF_QUOTA)
        return (struct job_obstacle){
            REASON_NEVER_FITS,
            snapshot_builder_own(finder->builder, mem_printf(NEVER "%s", best.text))};
    if (reason == REASON_QUOTA)
        return (struct job_obstacle){.reason = reason};
    return (struct job_obstacle){
        REASON_NO_ROOM,
        *best.text ? snapshot_builder_own(finder->builder, mem_string(best.text)) : NULL};
}

static struct job_obstacle diagnose_once(struct finder *finder, const struct queue_entry *entry,
                                         const struct snapshot_job *job, enum plan_reason reason)
{
    if (!job->spec.config_count)
        return (struct job_obstacle){
            REASON_NEVER_FITS,
            snapshot_builder_own(finder->builder, why_no_config(finder->cycle, entry->members[0]))};
    struct map_key key = map_key_of(shape_of(entry, job, reason));
    struct job_obstacle *known = map_get(&finder->known, key.text);
    if (!known) {
        map_put(&finder->known, key.text, known = MEM_NEW(struct job_obstacle, 1));
        *known = diagnose(finder, entry, job, reason);
    }
    return *known;
}

static void count_taken(struct finder *finder)
{
    const struct snapshot *snapshot = &finder->builder->snapshot;
    finder->taken = MEM_NEW(struct resources, snapshot->quota_count);
    for (size_t j = 0; j < snapshot->job_count; j++) {
        const struct snapshot_job_spec *job = &snapshot->jobs[j].spec;
        const struct plan_job *planned = &finder->plan->jobs[j];
        for (size_t q = 0; planned->nodes && q < job->quota_count; q++)
            finder->taken[job->quotas[q]] = resources_plus(
                finder->taken[job->quotas[q]],
                snapshot_quota_use(&job->configs[planned->chosen.config], job->quotas[q]));
    }
}

/* Names the quota that it would fill furthest; NULL if that is its namespace's limit. */
static const char *word_quota(struct finder *finder, const struct snapshot_job *job,
                              const struct plan_job *planned)
{
    const struct snapshot_config *config =
        &job->spec.configs[planned->chosen.known ? planned->chosen.config : 0];
    const struct quota_charge *tightest = NULL;
    double fullest = -1;
    if (!finder->taken)
        count_taken(finder);
    for (const size_t *quota = job->spec.quotas; quota < job->spec.quotas + job->spec.quota_count;
         quota++) {
        const struct quota_charge *charge = charge_of(finder->cycle, *quota);
        int64_t cap =
            counted(charge, snapshot_quota_cap(&finder->builder->snapshot.quotas[*quota]));
        int64_t use = counted(
            charge, resources_plus(finder->taken[*quota], snapshot_quota_use(config, *quota)));
        double full = (double)use / fmax((double)cap, 0.5);
        tightest = full > fullest ? charge : tightest;
        fullest = fmax(fullest, full);
    }
    return tightest
               ? snapshot_builder_own(
                     finder->builder,
                     mem_printf("Waits for room under ResourceQuota %.100s, which limits %.100s",
                                tightest->quota, tightest->key))
               : NULL;
}

/* GPUs may be free, and a device or a port be what other jobs hold. */
static const char *word_room(struct finder *finder, const struct snapshot_config *config)
{
    struct buf text = {0};
    struct amounts scarce = snapshot_set_resources(config->pod_sets);
    for (size_t i = 0; i < MIN(scarce.count, 4); i++)
        buf_printf(
            &text, "%s or %s", i ? "" : "Waits for GPUs",
            node_obstacle_noun(finder->builder->snapshot.resources[scarce.items[i].of].name).text);
    if (!text.len && !config->within)
        return NULL;
    buf_printf(&text, "%s that other jobs hold or need more", text.len ? "" : "Waits for GPUs");
    if (config->within)
        buf_printf(&text, ", all in one %s", span_name((enum span)config->within));
    return snapshot_builder_own(finder->builder, buf_take(&text));
}

static bool avoids_nodes(const struct queue_entry *entry)
{
    for (size_t i = 0; i < entry->count; i++)
        if (entry->members[i]->status.avoid.count)
            return true;
    return false;
}

static struct job_obstacle obstacle_of(struct finder *finder, size_t index)
{
    const struct queue_entry *entry = &finder->builder->queue->entries[index];
    const struct snapshot_job *job = &finder->builder->jobs[index];
    const struct plan_job *planned = &finder->plan->jobs[index];
    struct job_obstacle obstacle = {.reason = planned->reason};
    bool blocked = planned->reason == REASON_NO_ROOM || planned->reason == REASON_QUOTA;
    /* One that fits only on nodes that it avoids is about to forget them. */
    if (planned->reason == REASON_NEVER_FITS ? !avoids_nodes(entry)
                                             : blocked && !planned->chosen.known)
        obstacle = diagnose_once(finder, entry, job, planned->reason);
    if (plan_reason_is_turn(planned->reason) && !planned->chosen.known) {
        struct job_obstacle other = diagnose_once(finder, entry, job, REASON_NO_ROOM);
        obstacle = other.reason == REASON_NEVER_FITS ? other : obstacle;
    }
    if (obstacle.reason == REASON_SHARE || obstacle.reason == REASON_RESERVATION)
        obstacle.text = snapshot_builder_own(
            finder->builder, team_waits_text(finder->cycle, finder->builder, finder->plan, index));
    if (obstacle.reason == REASON_NEVER_FITS && entry->members[0]->status.interruption)
        obstacle = (struct job_obstacle){REASON_NO_ROOM,
                                         "Waits for GPUs in place of those that it has lost"};
    if (obstacle.reason == REASON_QUOTA)
        obstacle.text = word_quota(finder, job, planned);
    if (obstacle.reason == REASON_NO_ROOM && planned->chosen.known)
        obstacle.text = word_room(finder, &job->spec.configs[planned->chosen.config]);
    return obstacle;
}

void obstacles_find(const struct cycle *cycle, struct snapshot_builder *builder, struct plan *plan)
{
    struct finder finder = {cycle, builder, .plan = plan};
    for (size_t index = builder->queue->count;
         index-- > 0;) { /* of several, a job's first stands */
        const struct queue_entry *entry = &builder->queue->entries[index];
        struct job_obstacle obstacle =
            plan->jobs[index].nodes ? (struct job_obstacle){.reason = plan->jobs[index].reason}
                                    : obstacle_of(&finder, index);
        plan->jobs[index].reason = obstacle.reason;
        for (size_t i = 0; i < entry->count; i++)
            entry->members[i]->obstacle = obstacle;
    }
    map_clear(&finder.known, free);
    free(finder.taken);
}
