#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "andreas/base/json.h"
#include "andreas/base/text.h"
#include "andreas/extender/placement.h"
#include "andreas/jobs/job.h"
#include "andreas/objects/pod.h"
#include "chaos.h"

enum {
    MAX_NODES = 64
};

int chaos_pod_gpus(const json_t *pod)
{
    return (int)requests_of_container(json_array_get(json_at(pod, "spec.containers"), 0),
                                      CHAOS_GPU);
}

bool chaos_pod_is_live(const json_t *pod)
{
    const json_t *containers = json_at(pod, "status.containerStatuses");
    return !containers ||
           json_at(json_array_get(containers, 0), "lastState"); /* it has been restarted */
}

struct headcount {
    int active, succeeded, failed;
    int terminating;  /* of the active: they are not replaced yet, but are no surplus either */
    unsigned indexes; /* that have an active or a succeeded pod */
};

static bool is_uncounted(const json_t *pod)
{
    return json_at(pod, "metadata.finalizers");
}

static void untrack(struct chaos *world, const char *pod)
{
    chaos_patch(world, KIND_POD, pod, json_pack("{s{sn}}", "metadata", "finalizers"));
}

static bool is_ignored(const json_t *job, const json_t *pod)
{
    const json_t *rule = json_array_get(json_at(job, "spec.podFailurePolicy.rules"), 0);
    return object_condition(pod, "DisruptionTarget") &&
           text_equal(json_text_at(rule, "action"), "Ignore");
}

/* `failed` counts only those that are new. */
static struct headcount count_pods(struct chaos *world, const json_t *job)
{
    struct headcount count = {0};
    bool awaits_ends = text_equal(json_text_at(job, "spec.podReplacementPolicy"), "Failed");
    json_t *pods = json_copy(world->objects[KIND_POD]), *pod;
    const char *name;
    json_object_foreach (pods, name, pod) {
        if (!json_equal(json_at(object_controller(pod), "uid"), json_at(job, "metadata.uid")))
            continue;
        bool deleted = json_at(pod, "metadata.deletionTimestamp"), live = chaos_pod_is_live(pod);
        bool succeeded = text_equal(json_text_at(pod, "status.phase"), "Succeeded");
        if (live ? !deleted || awaits_ends : succeeded && !deleted) {
            *(live ? &count.active : &count.succeeded) += 1;
            count.terminating += deleted;
            count.indexes |= 1U << json_int_at(pod, "index", 0);
        } else if (is_uncounted(pod)) {
            count.failed += !succeeded && !is_ignored(job, pod);
            world->false_successes += succeeded;
            untrack(world, name);
        }
        if (live && !deleted && json_true_at(job, "spec.suspend")) {
            untrack(world, name);
            chaos_delete_pod(world, name);
        }
    }
    json_decref(pods);
    return count;
}

json_t *chaos_made_by(const json_t *owner, const json_t *template, const char *name)
{
    const char *kind = json_text_at(owner, "kind");
    json_t *made = json_deep_copy(template);
    json_put(made, "metadata", "name", json_string(name));
    json_put(made, "metadata", "namespace", json_copy(json_at(owner, "metadata.namespace")));
    json_put(made, "metadata", "ownerReferences",
             json_pack("[{ss ss sO sO sb}]", "apiVersion",
                       kind ? json_text_at(owner, "apiVersion") : "batch/v1", "kind",
                       kind ? kind : "Job", "name", json_at(owner, "metadata.name"), "uid",
                       json_at(owner, "metadata.uid"), "controller", true));
    return made;
}

static void create_pod(struct chaos *world, const json_t *job, int index)
{
    char name[128];
    snprintf(name, sizeof name, "%s-%d", json_text_at(job, "metadata.name"), world->version);
    json_t *pod = chaos_made_by(job, json_at(job, "spec.template"), name);
    json_object_set_new(pod, "index", json_integer(index));
    json_put(pod, "metadata", "finalizers", json_pack("[s]", JOB_TRACKING_FINALIZER));
    if (json_at(job, "spec.completionMode"))
        json_put(pod, "metadata.annotations", "batch.kubernetes.io/job-completion-index",
                 json_sprintf("%d", index));
    chaos_create(world, KIND_POD, pod);
}

/* As the Job controller does, it takes those that are not bound first. */
static void remove_surplus(struct chaos *world, const char *job, int surplus)
{
    json_t *pods = json_copy(world->objects[KIND_POD]), *pod;
    const char *name;
    for (int bound = 0; bound < 2; bound++)
        json_object_foreach (pods, name, pod)
            if (text_equal(json_text_at(object_controller(pod), "name"), job) &&
                chaos_pod_is_live(pod) && !json_at(pod, "metadata.deletionTimestamp") &&
                !json_at(pod, "spec.nodeName") == !bound && surplus-- > 0) {
                untrack(world, name);
                chaos_delete_pod(world, name);
            }
    json_decref(pods);
}

static void run_job(struct chaos *world, const char *name, const json_t *job)
{
    bool suspended = json_true_at(job, "spec.suspend");
    struct headcount count = count_pods(world, job);
    count.failed += json_int_at(job, "status.failed", 0);
    int completions = json_int_at(job, "spec.completions", 1);
    int room = suspended ? 0 : json_int_at(job, "spec.parallelism", 1) - count.active;
    if (room + count.terminating < 0)
        remove_surplus(world, name, -room - count.terminating);
    for (int index = 0; index < completions && room > 0; index++)
        if (!(count.indexes & 1U << index)) {
            create_pod(world, job, index);
            room--;
        }
    bool complete = count.succeeded >= completions;
    json_t *status =
        json_pack("{si si s[{ss ss ss*}]}", "succeeded", count.succeeded, "failed", count.failed,
                  "conditions", "type", complete ? "Complete" : "Suspended", "status",
                  complete || suspended ? "True" : "False", "lastTransitionTime",
                  complete ? timefmt_utc(world->now_s).text : NULL);
    if (!suspended && !json_at(job, "status.startTime"))
        json_object_set_new(status, "startTime", json_string(timefmt_utc(world->now_s).text));
    chaos_patch(world, KIND_JOB, name, json_pack("{so}", "status", status));
    if (complete && json_at(job, "spec.ttlSecondsAfterFinished"))
        chaos_remove(world, KIND_JOB, name);
}

void chaos_run_jobs(struct chaos *world)
{
    json_t *jobs = json_copy(world->objects[KIND_JOB]), *job;
    const char *name;
    json_object_foreach (jobs, name, job)
        if (!chaos_has_ended(job) && !chaos_chance(world, world->fault_share))
            (job_kind_of(job) && job_kind_of(job)->custom ? chaos_run_operator
                                                          : run_job)(world, name, job);
    json_decref(jobs);
}

static bool is_in_pool_of(const json_t *node, const json_t *pod)
{
    const char *pool = json_text_at(pod, "spec.nodeSelector.pool");
    return !pool || text_equal(json_text_at(node, "metadata.labels.pool"), pool);
}

static void schedule_pod(struct chaos *world, const char *name, const json_t *pod)
{
    struct candidate candidates[MAX_NODES];
    struct placement placement = {.pod = pod, .now_s = world->now_s, .candidates = candidates};
    const char *node;
    json_t *value;
    json_object_foreach (world->objects[KIND_NODE], node, value)
        if (!json_true_at(value, "spec.unschedulable") && !json_true_at(value, "barred") &&
            is_in_pool_of(value, pod))
            candidates[placement.candidate_count++] =
                (struct candidate){.name = node, .name_len = strlen(node)};
    struct error err;
    const struct candidate *best = NULL;
    if (placement_filter(world->cache, &placement, &err) == STATUS_OK &&
        placement_prioritize(world->cache, &placement, &err) == STATUS_OK)
        for (const struct candidate *candidate = candidates;
             candidate < candidates + placement.candidate_count; candidate++)
            best =
                !candidate->refusal && (!best || candidate->score > best->score) ? candidate : best;
    if (best)
        binder_bind(&(struct binder){.cache = world->cache, .api = &world->api},
                    &(struct bind_request){json_text_at(pod, "metadata.namespace"), name,
                                           json_text_at(pod, "metadata.uid"), best->name,
                                           world->now_s},
                    &err);
    else
        chaos_patch(world, KIND_POD, name,
                    json_pack("{s{s[{ss ss ss}]}}", "status", "conditions", "type", "PodScheduled",
                              "reason", "Unschedulable", "message", "no node"));
    placement_clear(&placement);
}

void chaos_schedule(struct chaos *world)
{
    json_t *pods = json_copy(world->objects[KIND_POD]), *pod;
    const char *name;
    json_object_foreach (pods, name, pod)
        if (!world->dead && !json_at(pod, "spec.nodeName") && !pod_has_gate(pod))
            schedule_pod(world, name, pod);
    json_decref(pods);
}

static void end_pod(struct chaos *world, const char *name, bool succeeded, const char *reason)
{
    const json_t *pod = json_object_get(world->objects[KIND_POD], name);
    double ends_s = json_number_at(pod, "status.endsAt", 0);
    double began_s =
        json_number_at(pod, "status.beganAt", ends_s - CHAOS_TICK_S * json_int_at(pod, "ticks", 1));
    chaos_patch(world, KIND_POD, name,
                json_pack("{s{ss ss* s[{s{s{ss ss*}}}]}}", "status", "phase",
                          succeeded ? "Succeeded" : "Failed", "reason", reason, "containerStatuses",
                          "state", "terminated", "finishedAt", timefmt_utc(world->now_s).text,
                          "startedAt", ends_s ? timefmt_utc(began_s).text : NULL));
}

static int ticks_left(const struct chaos *world, const json_t *pod)
{
    const json_t *saved = json_object_get(world->checkpoints, json_text_or_empty(pod, "resumes"));
    return saved ? (int)json_integer_value(saved) : json_int_at(pod, "ticks", 1);
}

static void save_checkpoint(struct chaos *world, const json_t *pod)
{
    double left = (json_number_at(pod, "status.endsAt", INFINITY) - world->now_s) / CHAOS_TICK_S;
    if (json_text_at(pod, "resumes") && left < ticks_left(world, pod))
        json_object_set_new(world->checkpoints, json_text_at(pod, "resumes"),
                            json_integer((int)fmax(left, 1)));
}

static void stop_pod(struct chaos *world, const char *name, const json_t *pod)
{
    bool live = chaos_pod_is_live(pod);
    if (live && !chaos_chance(world, 0.6))
        return;
    if (live)
        save_checkpoint(world, pod);
    if (!is_uncounted(pod))
        chaos_remove(world, KIND_POD, name);
    else if (live)
        end_pod(world, name, json_true_at(pod, "traps"), NULL);
}

static void run_pod(struct chaos *world, const char *name, const json_t *pod)
{
    double ends_s = json_number_at(pod, "status.endsAt", 0);
    const json_t *node =
        json_object_get(world->objects[KIND_NODE], json_text_at(pod, "spec.nodeName"));
    if (!ends_s && json_text_at(node, "refuses")) {
        end_pod(world, name, false, json_text_at(node, "refuses"));
    } else if (!ends_s) {
        chaos_patch(world, KIND_POD, name,
                    json_pack("{s{ss sf sf}}", "status", "phase", "Running", "beganAt",
                              world->now_s, "endsAt",
                              world->now_s + CHAOS_TICK_S * ticks_left(world, pod)));
    } else if (world->now_s >= ends_s ||
               (object_controller(pod) && chaos_chance(world, world->fault_share / 10))) {
        end_pod(world, name, world->now_s >= ends_s, NULL);
    }
}

void chaos_run_pods(struct chaos *world)
{
    json_t *pods = json_copy(world->objects[KIND_POD]), *pod;
    const char *name;
    json_object_foreach (pods, name, pod)
        if (json_at(pod, "metadata.deletionTimestamp"))
            stop_pod(world, name, pod);
        else if (json_at(pod, "spec.nodeName") && chaos_pod_is_live(pod))
            run_pod(world, name, pod);
    json_decref(pods);
}

void chaos_fill(struct chaos *world, struct cache *cache, enum object_kind kind)
{
    const char *name;
    json_t *object;
    cache_list_begin(cache, kind);
    json_object_foreach (world->objects[kind], name, object)
        cache_upsert(cache, kind, object);
    cache_list_end(cache, kind);
}

static void relist(struct chaos *world, enum object_kind kind)
{
    json_array_clear(world->events[kind]);
    chaos_fill(world, world->cache, kind);
}

/* Each watch keeps its order, but lags on its own, or loses its place (410) and lists again. */
static void deliver(struct chaos *world, enum object_kind kind)
{
    json_t *events = world->events[kind];
    if (json_array_size(events) && chaos_chance(world, world->fault_share / 2))
        relist(world, kind);
    while (json_array_size(events) && !chaos_chance(world, world->fault_share)) {
        const json_t *event = json_array_get(events, 0);
        (json_is_true(json_array_get(event, 0)) ? cache_remove : cache_upsert)(
            world->cache, kind, json_array_get(event, 1));
        json_array_remove(events, 0);
    }
}

static void restart(struct chaos *world)
{
    controller_free(world->controller);
    if (world->cache)
        cache_free(world->cache);
    world->cache = cache_new(world->config, &world->changed);
    cache_set_key(world->cache, &world->key);
    for (int kind = 0; kind < KIND_COUNT; kind++)
        relist(world, kind);
    cache_set_ready(world->cache, true);
    world->controller = controller_new(&(struct controller_options){.cache = world->cache,
                                                                    .urgent_api = &world->api,
                                                                    .background_api = &world->api,
                                                                    .stats = world->stats,
                                                                    .team_stats = world->team_stats,
                                                                    .events = world->posted,
                                                                    .hooks = world->hooks,
                                                                    .namespace = "andreas",
                                                                    .writer = ++world->lives,
                                                                    .webhooks = true});
    world->dead = false;
}

void chaos_run_andreas(struct chaos *world)
{
    chaos_answer_late_calls(world);
    if (world->dead && chaos_chance(world, 2 * world->fault_share))
        return;
    if (world->dead)
        restart(world);
    for (int kind = 0; kind < KIND_COUNT; kind++)
        deliver(world, kind);
    binder_recheck(&(struct binder){.cache = world->cache, .api = &world->api});
    bool changed = signal_flag_wait(&world->changed, 0);
    signal_flag_lower(&world->changed);
    if (changed || world->now_s >= world->wake_s)
        world->wake_s = controller_cycle(world->controller, world->now_s, changed);
}

void chaos_tick(struct chaos *world)
{
    world->now_s += CHAOS_TICK_S;
    chaos_run_andreas(world);
    chaos_run_jobs(world);
    chaos_schedule(world);
    chaos_run_pods(world);
}

struct job_status *chaos_status(const struct chaos *world, enum object_kind kind, const char *name)
{
    const json_t *object = json_object_get(world->objects[kind], name);
    return job_status_read(json_text_of(json_at(object, "metadata.annotations"), STATUS_ANNOTATION),
                           &world->key, json_text_or_empty(object, "metadata.uid"));
}

double chaos_metric(const struct chaos *world, const char *series)
{
    struct buf text = {0};
    char line[128];
    snprintf(line, sizeof line, "\n%s ", series);
    stats_write_metrics(world->stats, world->now_s, &text);
    team_stats_write_metrics(world->team_stats, world->now_s, &text);
    const char *found = strstr(text.data, line);
    double value = found ? strtod(found + strlen(line), NULL) : NAN;
    buf_clear(&text);
    return value;
}
