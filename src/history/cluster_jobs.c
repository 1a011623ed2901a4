/* Makes jobs of the records. Pods of one owner or group that began and ended at about the same time
 * are a gang, which runs from their mean start to their mean end, and so has their GPU time. Any
 * other pod, such as a retry or a later trial of a sweep, is a job of its own. */
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "andreas/base/mem.h"
#include "andreas/base/text.h"
#include "andreas/model/deadline.h"
#include "andreas/sim/instance.h"
#include "cluster_dra.h"

#define GANG_SLACK_S 60.0
#define GANG_SLACK_SHARE 0.1 /* of the first pod's run */
/* A Job makes its first pods this soon after it starts. */
#define FIRST_PODS_WITHIN_S 60.0
#define LONGEST_LIMIT_S 1e9
#define WITHOUT_CLAIMED_GPUS                                                                       \
    "whose ResourceClaims are not in the history, are for no GPU, or are another pod's"

struct job_maker {
    const struct cluster_history *cluster;
    struct site_history *history;
    struct map slots;     /* of int, by "node resource": an index in history.nodes */
    struct map types;     /* by resource: the name of the first type that has it */
    struct map names;     /* of size_t: how many jobs were called so */
    struct map first_end; /* of double, by a Job's UID: of its pods that ran */
};

/* Nodes */

static int compare_nodes(const void *left, const void *right)
{
    const struct object *a = &(*(const struct node_record *const *)left)->node->object;
    const struct object *b = &(*(const struct node_record *const *)right)->node->object;
    if (a->created_s != b->created_s)
        return a->created_s < b->created_s ? -1 : 1;
    return strverscmp(a->name, b->name);
}

struct vacancy {
    int slot;
    double since_s;
};

/* A node that came after an equal one had gone takes its place, so that a replay has no more nodes
 * than the site had at once. Returns -1 if there is no such place. */
static int take_vacancy(const struct site_history *history, const struct site_node *node,
                        double created_s, struct vacancy *vacancies, size_t *count)
{
    for (size_t v = 0; v < *count; v++) {
        int slot = vacancies[v].slot;
        const struct site_node *old = &history->nodes[slot];
        if (vacancies[v].since_s <= created_s && old->gpus == node->gpus &&
            text_equal(old->type.name, node->type.name) &&
            text_equal(old->rent.pool, node->rent.pool)) {
            vacancies[v] = vacancies[--*count];
            return slot;
        }
    }
    return -1;
}

static void add_node(struct job_maker *maker, const struct node_record *record, size_t kind,
                     struct vacancy *vacancies, size_t *vacancy_count)
{
    struct site_history *history = maker->history;
    const struct node *node = record->node;
    const struct node_gpus *gpus = &node->gpus[kind];
    int capacity = kind < record->plain->gpu_kinds ? record->capacity[kind] : 0;
    struct site_node added = {.type = gpus->type,
                              .gpus = MIN(MAX(capacity, gpus->count), INSTANCE_MAX_GPUS)};
    if (node->rent) {
        added.rent = *node->rent;
        added.rent.per_s = node_rent_per_s(node, kind);
    }
    int slot = take_vacancy(history, &added, node->object.created_s, vacancies, vacancy_count);
    if (slot < 0) {
        added.name = kind ? mem_printf("%s/%s", node->object.name, gpus->resource)
                          : mem_string(node->object.name);
        slot = (int)history->node_count;
        *MEM_PUSH(history->nodes, history->node_count) = added;
    }
    if (record->gone_s > 0)
        vacancies[(*vacancy_count)++] = (struct vacancy){slot, record->gone_s};
    char *key = mem_printf("%s %s", node->object.name, gpus->resource);
    free(map_put(&maker->slots, key, mem_copy(&slot, 1, sizeof slot)));
    free(key);
    if (!map_get(&maker->types, gpus->resource))
        map_put(&maker->types, gpus->resource, (void *)gpus->type.name);
}

/* Those that the history has from elsewhere must not share a name with the cluster's. */
static void mark_added_nodes(struct site_history *history)
{
    for (size_t n = 0; n < history->node_count; n++) {
        char *name = mem_printf("%s (added)", history->nodes[n].name);
        free(history->nodes[n].name);
        history->nodes[n].name = name;
    }
}

static void add_nodes(struct job_maker *maker)
{
    size_t count = 0, kinds = 0, vacancy_count = 0;
    const struct node_record **records =
        MEM_NEW(const struct node_record *, map_count(&maker->cluster->nodes));
    MAP_FOREACH (entry, &maker->cluster->nodes) {
        records[count] = map_value(entry);
        kinds += records[count++]->node->gpu_kinds;
    }
    qsort((void *)records, count, sizeof(const struct node_record *), compare_nodes);
    struct vacancy *vacancies = MEM_NEW(struct vacancy, kinds);
    for (size_t n = 0; n < count; n++)
        for (size_t kind = 0; kind < records[n]->node->gpu_kinds; kind++)
            add_node(maker, records[n], kind, vacancies, &vacancy_count);
    free(vacancies);
    free((void *)records);
}

/* Jobs */

static double end_of(const struct job_maker *maker, const struct work_record *work)
{
    return fmin(work->end_s, fmax(maker->cluster->latest_s, work->start_s));
}

static struct site_pods pods_of(struct job_maker *maker, const struct work_record *work)
{
    char *key = mem_printf("%s %s", work->node ? work->node : "", work->resource);
    const int *slot = map_get(&maker->slots, key);
    free(key);
    const char *type =
        slot ? maker->history->nodes[*slot].type.name : map_get(&maker->types, work->resource);
    return (struct site_pods){site_text(maker->history, type), work->pods, work->gpus,
                              slot ? *slot : -1};
}

/* For free(). */
static char *unique_name(struct job_maker *maker, const struct work_record *work)
{
    char *name = mem_printf("%s/%s", work->namespace, work->name);
    size_t *count = map_get(&maker->names, name);
    if (!count)
        map_put(&maker->names, name, count = MEM_NEW(size_t, 1));
    if (++*count == 1)
        return name;
    free(name);
    return mem_printf("%s/%s#%zu", work->namespace, work->name, *count);
}

static double own_deadline_s(const struct job_maker *maker, const struct work_record *work)
{
    struct deadline deadline;
    const char *why;
    if (!work->deadline || !deadline_parse(work->deadline, &deadline, &why))
        return 0;
    double time_s = deadline_time_s(&deadline, work->created_s, maker->cluster->config->time_zone);
    deadline_clear(&deadline);
    return time_s;
}

/* `owner` is the work's Job, or the work itself. The job has its times and its pods. */
static enum status add_job(struct job_maker *maker, const struct work_record *work,
                           const struct work_record *owner, struct site_job job, struct error *err)
{
    struct site_history *history = maker->history;
    job.name = unique_name(maker, work);
    job.submit_s = job.submit_s > 0 ? fmin(job.submit_s, job.start_s) : job.start_s;
    job.user = job.account = site_text(history, work->namespace);
    job.limit_s = work->limit_s > 0 ? work->limit_s : fmax(owner->limit_s, 0);
    job.limit_s = job.limit_s < LONGEST_LIMIT_S ? job.limit_s : 0;
    job.deadline_s = own_deadline_s(maker, owner);
    job.service = work->service;
    bool kept = site_is_in_period(history, &job), placed = true;
    for (size_t p = 0; p < job.pods_count; p++)
        placed &= job.pods[p].node >= 0;
    const struct {
        bool holds;
        const char *what;
    } remarks[] = {
        {isinf(work->end_s), SITE_STILL_RUNNING},
        {!work->node,
         "Jobs whose pods are gone, taken to have run from their start to their end on "
         "the first type of GPU"},
        {work->node && !placed, "Jobs on nodes that are gone, given the first type of GPU"},
        {job.service, "Pods of Deployments, StatefulSets and DaemonSets, which are never put off"},
        {job.deadline_s != 0, "Jobs that keep a deadline of their own"},
    };
    for (size_t i = 0; kept && i < COUNT_OF(remarks); i++)
        if (remarks[i].holds)
            site_count(&history->remarks, remarks[i].what, job.name);
    enum status status = kept ? site_add_job(history, &job, err) : STATUS_OK;
    free(job.name);
    return status;
}

static const struct work_record *job_of(const struct job_maker *maker,
                                        const struct work_record *pod)
{
    return pod->job_uid ? map_get(&maker->cluster->jobs, pod->job_uid) : NULL;
}

/* A Job's first pods have waited since it was created, also while it was suspended in a queue. */
static double ready_s(const struct job_maker *maker, const struct work_record *pod)
{
    const struct work_record *job = job_of(maker, pod);
    bool is_first = job && pod->created_s < *(double *)map_get(&maker->first_end, pod->job_uid) &&
                    (job->start_s == 0 || pod->created_s <= job->start_s + FIRST_PODS_WITHIN_S);
    return is_first ? job->created_s : pod->created_s;
}

static bool ran_together(const struct job_maker *maker, const struct work_record *first,
                         const struct work_record *pod)
{
    double slack_s = GANG_SLACK_S + GANG_SLACK_SHARE * (end_of(maker, first) - first->start_s);
    return text_equal(first->group, pod->group) && pod->start_s < first->end_s &&
           pod->start_s - first->start_s <= slack_s &&
           fabs(end_of(maker, pod) - end_of(maker, first)) <= slack_s;
}

/* Of the pods from the first on that ran with it. Sets *taken to their number. */
static enum status add_gang(struct job_maker *maker, const struct work_record **pods, size_t count,
                            size_t *taken, struct error *err)
{
    const struct work_record *first = pods[0], *owner = job_of(maker, first);
    struct site_job job = {0};
    double gpus = 0, late_s = 0;
    for (; job.pods_count < count && (!job.pods_count || ran_together(maker, first, *pods));
         pods++) {
        *MEM_PUSH(job.pods, job.pods_count) = pods_of(maker, *pods);
        gpus += (*pods)->gpus;
        late_s += (*pods)->gpus * ((*pods)->start_s - first->start_s);
        job.run_s += (*pods)->gpus * (end_of(maker, *pods) - (*pods)->start_s);
        job.submit_s = fmax(job.submit_s, ready_s(maker, *pods));
    }
    job.start_s = first->start_s + late_s / gpus;
    job.run_s /= gpus;
    *taken = job.pods_count;
    for (const struct work_record **pod = pods - *taken; pod < pods; pod++)
        job.fringe_s = fmax(job.fringe_s, fmax((*pod)->start_s - job.start_s,
                                               job.start_s + job.run_s - end_of(maker, *pod)));
    enum status status = add_job(maker, first, owner ? owner : first, job, err);
    free(job.pods);
    return status;
}

static int compare_pods(const void *left, const void *right)
{
    const struct work_record *a = *(const struct work_record *const *)left;
    const struct work_record *b = *(const struct work_record *const *)right;
    int order = strcmp(a->group, b->group);
    if (order || (a->start_s == b->start_s && a->end_s == b->end_s))
        return order ? order : strcmp(a->node, b->node);
    return a->start_s < b->start_s || (a->start_s == b->start_s && a->end_s < b->end_s) ? -1 : 1;
}

static void leave_out(struct job_maker *maker, const char *why, const struct work_record *work)
{
    char *name = mem_printf("%s/%s", work->namespace, work->name);
    site_count(&maker->history->left_out, why, name);
    free(name);
}

static void note_end(struct job_maker *maker, const struct work_record *pod)
{
    double *end_s = pod->job_uid ? map_get(&maker->first_end, pod->job_uid) : NULL;
    if (end_s)
        *end_s = fmin(*end_s, pod->end_s);
    else if (pod->job_uid)
        map_put(&maker->first_end, pod->job_uid, mem_copy(&pod->end_s, 1, sizeof pod->end_s));
}

static enum status add_pods(struct job_maker *maker, struct error *err)
{
    const struct work_record **pods =
        MEM_NEW(const struct work_record *, map_count(&maker->cluster->pods));
    size_t count = 0;
    MAP_FOREACH (entry, &maker->cluster->pods) {
        const struct work_record *pod = map_value(entry);
        note_end(maker, pod);
        if (!pod->gpus)
            leave_out(maker, "Pods " WITHOUT_CLAIMED_GPUS, pod);
        else if (pod->start_s > 0)
            pods[count++] = pod;
        else
            leave_out(maker, "Pods that were pending, or were deleted before they had a node", pod);
    }
    qsort((void *)pods, count, sizeof(const struct work_record *), compare_pods);
    enum status status = STATUS_OK;
    for (size_t p = 0, taken = 0; p < count && status == STATUS_OK; p += taken)
        status = add_gang(maker, pods + p, count - p, &taken, err);
    free((void *)pods);
    return status;
}

static enum status add_podless_jobs(struct job_maker *maker, struct error *err)
{
    MAP_FOREACH (entry, &maker->cluster->jobs) {
        const struct work_record *work = map_value(entry);
        if (map_get(&maker->first_end, map_key(entry)))
            continue;
        if (!work->gpus) {
            leave_out(maker, "Jobs " WITHOUT_CLAIMED_GPUS, work);
            continue;
        }
        if (work->start_s == 0 || isinf(work->end_s)) {
            leave_out(maker, "Jobs that have no pods and have not ended, such as suspended ones",
                      work);
            continue;
        }
        struct site_pods pods = pods_of(maker, work);
        struct site_job job = {.submit_s = work->created_s,
                               .start_s = work->start_s,
                               .run_s = work->end_s - work->start_s,
                               .pods = &pods,
                               .pods_count = 1};
        if (add_job(maker, work, work, job, err) != STATUS_OK)
            return STATUS_INVALID;
    }
    return STATUS_OK;
}

enum status cluster_history_settle(struct cluster_history *cluster, struct site_history *history,
                                   struct error *err)
{
    struct job_maker maker = {.cluster = cluster, .history = history};
    history->caveat = "A cluster forgets a job once it is deleted. Any that went before it was "
                      "listed or recorded are missing, so the replay finds their GPUs free. Each "
                      "node counts as there for the whole time.";
    site_tallies_copy(&cluster->left_out, &history->left_out);
    cluster_dra_settle(cluster);
    mark_added_nodes(history);
    add_nodes(&maker);
    enum status status = add_pods(&maker, err);
    if (status == STATUS_OK)
        status = add_podless_jobs(&maker, err);
    map_clear(&maker.slots, free);
    map_clear(&maker.types, NULL);
    map_clear(&maker.names, free);
    map_clear(&maker.first_end, free);
    return status;
}
