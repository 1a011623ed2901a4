#include "small_cluster.h"

#include "andreas/base/log.h"
#include "andreas/base/text.h"
#include "wait.h"

struct chaos cluster;

static struct decoder decoder;
static struct job_status *last_status;
static struct buf events;
static struct urgent_writes no_urgent_writes;
static atomic_int marks_seen;

static enum status record_event(void *context, const struct kube_call *call, json_t **reply,
                                struct error *err)
{
    (void)context, (void)err;
    const json_t *event = call->body;
    if (reply)
        *reply = json_deep_copy(event);
    if (text_starts(json_text_or_empty(event, "involvedObject.name"), "mark-"))
        marks_seen++;
    else if (json_text_at(event, "reason"))
        buf_printf(&events, "%s %s %s: %s\n", json_text_or_empty(event, "involvedObject.name"),
                   json_text_or_empty(event, "type"), json_text_at(event, "reason"),
                   json_text_or_empty(event, "message"));
    return STATUS_OK;
}

void cluster_begin(const char *configuration)
{
    static const struct kube_api recorder = {record_event, NULL};
    log_set_level(LOG_LEVEL_OFF);
    decoder = decoder_for(configuration);
    chaos_init(&cluster, 1, (struct config *)decoder.config);
    cluster.posted = events_start(&recorder, &no_urgent_writes, "andreas-0");
    chaos_run_andreas(&cluster);
}

void cluster_end(void)
{
    assert_string_equal(cluster.broken, "");
    events_stop(cluster.posted);
    chaos_clear(&cluster);
    cache_drop_decoder(&decoder);
    buf_clear(&events);
    job_status_free(last_status);
    last_status = NULL;
}

int cluster_tear_down(void **state)
{
    (void)state;
    cluster_end();
    return 0;
}

const struct decoder *cluster_decoder(void)
{
    return &decoder;
}

json_t *cluster_metadata(const char *name, const char *terms)
{
    json_t *plain = yaml_object("{%s}", terms), *value;
    json_t *metadata = yaml_object("{namespace: team, name: %s}", name);
    const char *key;
    json_object_foreach (plain, key, value) {
        char full[64];
        snprintf(full, sizeof full, ANNOTATION_PREFIX "%s", key);
        json_put(metadata, "annotations", full, json_incref(value));
    }
    json_decref(plain);
    return metadata;
}

void cluster_pass(int ticks)
{
    while (ticks--)
        chaos_tick(&cluster);
}

void cluster_add_node(const char *name, const char *product, int gpus, const char *fields)
{
    chaos_create(&cluster, KIND_NODE,
                 yaml_object("{metadata: {name: %s, labels: {nvidia.com/gpu.product: %s}}, status: "
                             "{allocatable: {" CHAOS_GPU ": '%d'}}, %s}",
                             name, product, gpus, fields));
}

void cluster_patch_node(const char *name, const char *fields)
{
    chaos_patch(&cluster, KIND_NODE, name, yaml_object("{%s}", fields));
}

void cluster_add_job(const char *namespace, const char *name, const char *annotations,
                     const char *spec)
{
    assert_true(chaos_create(
        &cluster, KIND_JOB,
        yaml_object("{metadata: {namespace: %s, name: %s, annotations: {%s}}, spec: {template: "
                    "{ticks: 100000, traps: true, metadata: {labels: {job: %s}}, spec: "
                    "{schedulerName: andreas, restartPolicy: Never, containers: [{resources: "
                    "{limits: {" CHAOS_GPU ": '1'}}}]}}, %s}}",
                    namespace, name, annotations, name, spec)));
}

static bool runs(const json_t *pod, const char *job, const char *node)
{
    return text_equal(json_text_at(pod, "metadata.labels.job"), job) &&
           (!node || text_equal(json_text_at(pod, "spec.nodeName"), node)) &&
           text_equal(json_text_at(pod, "status.phase"), "Running") &&
           !json_at(pod, "metadata.deletionTimestamp");
}

int cluster_running(const char *job, const char *node)
{
    int count = 0;
    const char *name;
    json_t *pod;
    json_object_foreach (cluster.objects[KIND_POD], name, pod)
        count += runs(pod, job, node);
    return count;
}

const char *cluster_pod(const char *job, const char *node)
{
    static char found[64];
    *found = '\0';
    const char *name;
    json_t *pod;
    json_object_foreach (cluster.objects[KIND_POD], name, pod)
        if (runs(pod, job, node))
            TEXT_SET(found, name);
    assert_true(*found);
    return found;
}

int cluster_ticks_until(const char *job, const char *node, int pods, int most)
{
    int ticks = 0;
    for (; cluster_running(job, node) < pods; cluster_pass(1))
        if (ticks++ == most)
            fail_msg("%s does not run after %d ticks:\n%s", job, most, cluster_events());
    return ticks;
}

const struct job_status *cluster_status(const char *job)
{
    return cluster_status_of(KIND_JOB, job);
}

const struct job_status *cluster_status_of(enum object_kind kind, const char *name)
{
    job_status_free(last_status);
    last_status = chaos_status(&cluster, kind, name);
    assert_non_null(last_status);
    return last_status;
}

int cluster_failures(const char *job)
{
    return json_int_at(json_object_get(cluster.objects[KIND_JOB], job), "status.failed", 0);
}

/* They are sent in order, so all have come once a later one has. */
const char *cluster_events(void)
{
    int seen = marks_seen;
    char name[32];
    snprintf(name, sizeof name, "mark-%d", seen);
    events_post(cluster.posted,
                &(struct kube_event){"v1", "Pod", "test", name, name, false, "Mark", name});
    assert_eventually(marks_seen > seen);
    return buf_string(&events);
}
