/* Makes records of the objects. */
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "andreas/base/json.h"
#include "andreas/base/json_scan.h"
#include "andreas/base/mem.h"
#include "andreas/base/text.h"
#include "andreas/objects/requests.h"
#include "andreas/sim/instance.h"
#include "cluster_dra.h"

#define LONGEST_BREAK_S (5 * CLUSTER_CLOCK_EVERY_S)
#define LAST_TIME_S 7e9

static char *copy_of(const char *text)
{
    return text && *text ? mem_string(text) : NULL;
}

static double time_at(const json_t *object, const char *path)
{
    double time_s = json_time_at(object, path, 0);
    return time_s > 0 && time_s < LAST_TIME_S ? time_s : 0;
}

/* The latest of the times at this path in a list's items. */
static double latest_in(const json_t *object, const char *list, const char *path)
{
    double latest_s = 0;
    size_t index;
    const json_t *item;
    json_array_foreach (json_at(object, list), index, item)
        latest_s = fmax(latest_s, time_at(item, path));
    return latest_s;
}

/* For free(). */
static char *key_of(const json_t *object)
{
    const char *uid = json_text_or_empty(object, "metadata.uid");
    return *uid ? mem_string(uid)
                : mem_printf("%s/%s", json_text_or_empty(object, "metadata.namespace"),
                             json_text_or_empty(object, "metadata.name"));
}

/* Nodes */

static void free_node(void *value)
{
    struct node_record *record = value;
    if (record) {
        object_drop(record->node);
        object_drop(record->plain);
        free(record->capacity);
    }
    free(record);
}

static struct node_record *read_node(const json_t *object, const struct config *config)
{
    struct node *node = node_decode(object, &(struct decoder){.config = config});
    struct node_record *record = MEM_NEW(struct node_record, 1);
    *record = (struct node_record){node, object_keep(node), MEM_NEW(int, node->gpu_kinds), 0};
    for (size_t k = 0; k < node->gpu_kinds; k++) {
        int64_t all = resource_quantity(json_at(object, "status.capacity"), node->gpus[k].resource);
        record->capacity[k] = (int)MIN(all, INSTANCE_MAX_GPUS);
    }
    return record;
}

static void add_node(struct cluster_history *cluster, const json_t *object)
{
    const char *name = json_text_or_empty(object, "metadata.name");
    struct node_record *record = map_get(&cluster->nodes, name);
    if (json_at(object, CLUSTER_GONE_KEY)) {
        if (record)
            record->gone_s = time_at(object, CLUSTER_GONE_KEY);
        return;
    }
    if (*name)
        free_node(map_put(&cluster->nodes, name, read_node(object, cluster->config)));
}

/* Pods and Jobs */

static void free_work(void *value)
{
    struct work_record *work = value;
    if (!work)
        return;
    char *texts[] = {work->namespace, work->name,     work->group,    work->job_uid,
                     work->node,      work->deadline, work->resource, work->citation};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        free(texts[i]);
    free(work);
}

/* NULL if the pod's spec asks for no GPU, and cites no claim. */
static struct work_record *read_work(const json_t *object, const json_t *spec,
                                     const struct config *config)
{
    struct requests requests = requests_read(spec, config);
    char *citation = cluster_dra_citation(object, spec);
    int gpus = MIN(requests_gpus(&requests), INSTANCE_MAX_GPUS);
    struct work_record *work = gpus || citation ? MEM_NEW(struct work_record, 1) : NULL;
    if (work)
        *work = (struct work_record){
            .namespace = mem_string(json_text_or_empty(object, "metadata.namespace")),
            .deadline = copy_of(cluster_meta(object, "annotations", DEADLINE_ANNOTATION)),
            .resource = mem_string(gpus ? requests_resource(&requests) : ""),
            .citation = citation,
            .gpus = gpus,
            .limit_gpus = gpus,
            .pods = 1,
            .created_s = time_at(object, "metadata.creationTimestamp"),
            .end_s = INFINITY,
            .limit_s = json_number_at(object, "spec.activeDeadlineSeconds", 0),
        };
    requests_clear(&requests);
    return work;
}

static void read_owner(const json_t *object, struct work_record *pod)
{
    const json_t *owner = object_controller(object);
    const char *kind = json_text_or_empty(owner, "kind"), *group = NULL;
    for (size_t i = 0; cluster_group_keys[i] && !group; i++) {
        group = cluster_meta(object, "labels", cluster_group_keys[i]);
        group = group ? group : cluster_meta(object, "annotations", cluster_group_keys[i]);
    }
    pod->service = text_equal(json_text_at(owner, "apiVersion"), "apps/v1");
    pod->job_uid = text_equal(kind, "Job") ? copy_of(json_text_at(owner, "uid")) : NULL;
    const char *name = owner && !pod->service ? json_text_or_empty(owner, "name")
                                              : json_text_or_empty(object, "metadata.name");
    pod->name = mem_string(owner || !group ? name : group);
    if (group)
        pod->group = mem_printf("%s/%s", pod->namespace, group);
    else if (owner && !pod->service)
        pod->group = mem_printf("%s/%s/%s", pod->namespace, name, json_text_or_empty(owner, "uid"));
    else
        pod->group = key_of(object);
}

/* It holds its GPUs from when a kubelet takes it, through pulls and restarts, until its last
 * container has ended. */
static void read_pod_times(const json_t *object, struct work_record *pod)
{
    double starts_s[] = {
        time_at(object, "status.startTime"),
        latest_in(object, "status.containerStatuses", "state.terminated.startedAt"),
        latest_in(object, "status.containerStatuses", "state.running.startedAt"),
        time_at(object_condition(object, "PodScheduled"), "lastTransitionTime"),
        pod->created_s,
    };
    for (size_t i = 0; i < COUNT_OF(starts_s) && pod->node && pod->start_s == 0; i++)
        pod->start_s = starts_s[i];
    const char *phase = json_text_at(object, "status.phase");
    if (!text_equal(phase, "Succeeded") && !text_equal(phase, "Failed"))
        return;
    pod->end_s =
        fmax(latest_in(object, "status.containerStatuses", "state.terminated.finishedAt"),
             latest_in(object, "status.initContainerStatuses", "state.terminated.finishedAt"));
    if (latest_in(object, "status.containerStatuses", "state.terminated.finishedAt") == 0)
        pod->end_s = fmax(pod->end_s, latest_in(object, "status.conditions", "lastTransitionTime"));
    pod->end_s = fmax(pod->end_s, pod->start_s);
}

static struct work_record *read_pod(const json_t *object, const struct config *config)
{
    struct work_record *pod = read_work(object, json_at(object, "spec"), config);
    if (!pod)
        return NULL;
    pod->node = copy_of(json_text_at(object, "spec.nodeName"));
    read_owner(object, pod);
    read_pod_times(object, pod);
    return pod;
}

static struct work_record *read_job(const json_t *object, const struct config *config)
{
    struct work_record *job = read_work(object, json_at(object, "spec.template.spec"), config);
    if (!job)
        return NULL;
    job->name = mem_string(json_text_or_empty(object, "metadata.name"));
    int parallelism = json_int_at(object, "spec.parallelism", 1);
    job->pods = MIN(parallelism, json_int_at(object, "spec.completions", parallelism));
    job->pods = MIN(MAX(job->pods, 1), INSTANCE_MAX_PODS);
    job->start_s = time_at(object, "status.startTime");
    static const char *const endings[] = {"Complete", "Failed"};
    for (size_t i = 0; i < COUNT_OF(endings); i++)
        if (object_condition_is(object_condition(object, endings[i]), "True"))
            job->end_s = time_at(object_condition(object, endings[i]), "lastTransitionTime");
    if (time_at(object, "status.completionTime") > 0)
        job->end_s = time_at(object, "status.completionTime");
    job->end_s = fmax(job->end_s, job->start_s);
    return job;
}

static void leave_out(struct cluster_history *cluster, const char *why, const json_t *object)
{
    const char *namespace = json_text_or_empty(object, "metadata.namespace");
    char *name = mem_printf("%s%s%s", namespace, *namespace ? "/" : "",
                            json_text_or_empty(object, "metadata.name"));
    site_count(&cluster->left_out, why, name);
    free(name);
}

static void add_work(struct cluster_history *cluster, const json_t *object, bool is_pod)
{
    struct map *records = is_pod ? &cluster->pods : &cluster->jobs;
    char *key = key_of(object);
    struct work_record *work = map_get(records, key);
    if (json_at(object, CLUSTER_GONE_KEY)) {
        if (work && is_pod && isinf(work->end_s))
            work->end_s = fmax(time_at(object, CLUSTER_GONE_KEY), work->start_s);
    } else if ((work = (is_pod ? read_pod : read_job)(object, cluster->config))) {
        cluster->latest_s =
            fmax(cluster->latest_s, isfinite(work->end_s) ? work->end_s : work->start_s);
        free_work(map_put(records, key, work));
    } else {
        leave_out(cluster, is_pod ? "Pods that ask for no GPU" : "Jobs that ask for no GPU",
                  object);
    }
    free(key);
}

/* The whole */

static void add_clock(struct cluster_history *cluster, const json_t *object)
{
    double time_s = time_at(object, "time");
    if (cluster->clock_s > 0 && time_s > cluster->clock_s + LONGEST_BREAK_S)
        site_count(&cluster->left_out,
                   "Breaks in the recording, in which jobs may have come and gone",
                   timefmt_utc(cluster->clock_s).text);
    cluster->clock_s = time_s;
}

void cluster_history_add(struct cluster_history *cluster, const json_t *object)
{
    const char *kind = json_text_at(object, "kind"), *version = json_text_at(object, "apiVersion");
    if (text_equal(kind, "Node"))
        add_node(cluster, object);
    else if (text_equal(kind, "Pod"))
        add_work(cluster, object, true);
    else if (text_equal(kind, "Job") && (!version || text_equal(version, "batch/v1")))
        add_work(cluster, object, false);
    else if (text_equal(kind, CLUSTER_CLOCK_KIND))
        add_clock(cluster, object);
    else if (!cluster_dra_add(cluster, kind, object))
        leave_out(cluster, "Objects that are no Node, Job or Pod", object);
    double times_s[] = {cluster->clock_s, time_at(object, CLUSTER_GONE_KEY),
                        time_at(object, "metadata.creationTimestamp"),
                        latest_in(object, "status.conditions", "lastHeartbeatTime"),
                        latest_in(object, "status.conditions", "lastTransitionTime")};
    for (size_t i = 0; i < COUNT_OF(times_s); i++)
        cluster->latest_s = fmax(cluster->latest_s, times_s[i]);
}

struct cluster_history *cluster_history_new(const struct config *config)
{
    struct cluster_history *cluster = MEM_NEW(struct cluster_history, 1);
    cluster->config = config;
    return cluster;
}

void cluster_history_free(struct cluster_history *cluster)
{
    map_clear(&cluster->nodes, free_node);
    map_clear(&cluster->jobs, free_work);
    map_clear(&cluster->pods, free_work);
    cluster_dra_clear(cluster);
    site_tallies_clear(&cluster->left_out);
    free(cluster);
}

enum status cluster_history_check_size(const struct cluster_history *cluster, struct error *err)
{
    size_t held = map_count(&cluster->nodes) + map_count(&cluster->jobs) +
                  map_count(&cluster->pods) + map_count(&cluster->claims) +
                  map_count(&cluster->slices);
    return held <= CLUSTER_MAX_OBJECTS
               ? STATUS_OK
               : error_set(
                     err, STATUS_INVALID,
                     "the limit of a history is %d Nodes, claims, and Jobs and Pods with GPUs",
                     CLUSTER_MAX_OBJECTS);
}

static enum status add_scanned(void *cluster, const json_t *object, struct error *err)
{
    cluster_history_add(cluster, object);
    return cluster_history_check_size(cluster, err);
}

enum status cluster_history_read(const char *path, const struct config *config,
                                 struct site_progress progress, struct site_history *history,
                                 struct error *err)
{
    struct cluster_history *cluster = cluster_history_new(config);
    enum status status = json_scan(
        path, &(struct json_scan){add_scanned, cluster, progress.report, progress.context}, err);
    if (status == STATUS_OK)
        status = cluster_history_settle(cluster, history, err);
    cluster_history_free(cluster);
    return status;
}
