#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "andreas/base/json.h"
#include "andreas/base/mem.h"
#include "andreas/base/text.h"
#include "andreas/jobs/job.h"
#include "andreas/kube/late_call.h"
#include "andreas/objects/pod.h"
#include "chaos.h"
#include "objects.h"

struct chaos_late_call {
    struct late_call *result;
    struct kube_call call; /* owns its path and body */
    bool lands;
    double due_s;
};

bool chaos_chance(struct chaos *world, double share)
{
    return rng_unit(&world->rng) < share;
}

void chaos_break(struct chaos *world, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    if (!*world->broken)
        vsnprintf(world->broken, sizeof world->broken, format, args);
    va_end(args);
}

uint64_t chaos_setting(const char *name, uint64_t fallback)
{
    const char *text = getenv(name);
    return text ? strtoull(text, NULL, 10) : fallback;
}

struct key {
    char text[320];
};

static struct key key_of(enum object_kind kind, const json_t *object)
{
    struct key key;
    bool shares_name =
        kind == KIND_JOB && text_equal(json_text_at(object_controller(object), "kind"), "TrainJob");
    snprintf(key.text, sizeof key.text, "%s%s",
             json_text_at(object, kind == KIND_LEDGER ? "metadata.namespace" : "metadata.name"),
             shares_name ? CHAOS_OWN_JOB_SET : "");
    return key;
}

static json_t *store(struct chaos *world, enum object_kind kind, json_t *object)
{
    json_t *stamp =
        json_pack("{s{so}}", "metadata", "resourceVersion", json_sprintf("%d", ++world->version));
    json_t *stored = merge_patch(object, stamp);
    json_object_set_new(world->objects[kind], key_of(kind, stored).text, stored);
    json_array_append_new(world->events[kind], json_pack("[bO]", false, stored));
    json_decref(stamp);
    json_decref(object);
    return stored;
}

static enum status find_runtime(void *context, const struct kube_call *call, json_t **reply,
                                struct error *err)
{
    const struct chaos *world = context;
    *reply = strstr(call->path, "trainingruntimes/")
                 ? json_incref(json_object_get(world->runtimes, strrchr(call->path, '/') + 1))
                 : NULL;
    return *reply ? STATUS_OK : error_set(err, STATUS_NOT_FOUND, "%s", call->path);
}

/* Takes the object, and returns it as admitted, or NULL. */
static json_t *admit(struct chaos *world, enum object_kind kind, json_t *object, const json_t *old)
{
    if (kind == KIND_POD ? old && !pod_has_gate(old) : kind != KIND_JOB)
        return object;
    bool reached =
        !world->dead && !world->webhooks_away && !chaos_chance(world, world->fault_share);
    if (!reached && kind == KIND_JOB)
        return object;
    struct admission_request request = {
        .object = json_deep_copy(object), .old = old, .user = world->user, .now_s = world->now_s};
    json_decref(object);
    struct error err;
    struct admission admission = {.cache = world->cache,
                                  .api = &(struct kube_api){find_runtime, world}};
    if (reached &&
        (kind == KIND_JOB ? admission_job : admission_pod)(&admission, &request, &err) == STATUS_OK)
        return request.object;
    json_decref(request.object);
    return NULL;
}

bool chaos_create(struct chaos *world, enum object_kind kind, json_t *object)
{
    object = admit(world, kind, object, NULL);
    if (!object)
        return false;
    json_put(object, "metadata", "uid", json_sprintf("uid-%d", world->version));
    json_put(object, "metadata", "creationTimestamp", json_string(timefmt_utc(world->now_s).text));
    store(world, kind, object);
    return true;
}

void chaos_patch(struct chaos *world, enum object_kind kind, const char *name, json_t *patch)
{
    const json_t *old = json_object_get(world->objects[kind], name);
    json_t *object = merge_patch(old, patch);
    if (json_equal(object, old))
        json_decref(object);
    else
        store(world, kind, object);
    json_decref(patch);
}

void chaos_remove(struct chaos *world, enum object_kind kind, const char *name)
{
    json_t *last = json_object_get(world->objects[kind], name);
    json_array_append_new(world->events[kind], json_pack("[bO]", true, last));
    json_object_del(world->objects[kind], key_of(kind, last).text);
}

void chaos_delete_pod(struct chaos *world, const char *name)
{
    const json_t *pod = json_object_get(world->objects[KIND_POD], name);
    if (!json_text_at(pod, "spec.nodeName") || !chaos_pod_is_live(pod))
        chaos_remove(world, KIND_POD, name);
    else if (!json_at(pod, "metadata.deletionTimestamp"))
        chaos_patch(world, KIND_POD, name,
                    json_pack("{s{ss si}}", "metadata", "deletionTimestamp",
                              timefmt_utc(world->now_s + 30).text, "deletionGracePeriodSeconds",
                              30));
}

void chaos_evict(struct chaos *world, const char *name)
{
    chaos_patch(world, KIND_POD, name,
                json_pack("{s{s[{ss ss ss ss}]}}", "status", "conditions", "type",
                          "DisruptionTarget", "status", "True", "reason", "EvictionByEvictionAPI",
                          "lastTransitionTime", timefmt_utc(world->now_s).text));
    chaos_delete_pod(world, name);
}

static enum status bind_pod(struct chaos *world, const json_t *pod, const json_t *binding)
{
    if (json_at(pod, "spec.nodeName") || pod_has_gate(pod) ||
        !json_equal(json_at(pod, "metadata.uid"), json_at(binding, "metadata.uid")))
        return STATUS_CONFLICT;
    chaos_patch(world, KIND_POD, json_text_at(pod, "metadata.name"),
                json_pack("{s{sO*} s{sO}}", "metadata", "annotations",
                          json_at(binding, "metadata.annotations"), "spec", "nodeName",
                          json_at(binding, "target.name")));
    return STATUS_OK;
}

static enum status patch_object(struct chaos *world, enum object_kind kind, const json_t *old,
                                const json_t *patch, bool is_status, json_t **reply)
{
    if (!json_equal(json_at(old, "metadata.resourceVersion"),
                    json_at(patch, "metadata.resourceVersion")))
        return STATUS_CONFLICT;
    if (json_at(patch, "spec.template") &&
        (!json_true_at(old, "spec.suspend") || json_at(old, "status.startTime")))
        chaos_break(world, "the template of %s was patched while frozen",
                    json_text_at(old, "metadata.name"));
    json_t *object = merge_patch(old, patch);
    object = is_status ? object : admit(world, kind, object, old);
    if (!object)
        return STATUS_UNAVAILABLE;
    *reply = store(world, kind, object);
    return STATUS_OK;
}

static enum status serve(struct chaos *world, const struct kube_call *call, json_t **reply)
{
    char namespace[64] = "", resource[32] = "", object[64] = "", part[16] = "";
    sscanf(strstr(call->path, "/namespaces/"), "/namespaces/%63[^/]/%31[^/]/%63[^/?]/%15[a-z]",
           namespace, resource, object, part);
    enum object_kind kind = text_equal(resource, "pods")         ? KIND_POD
                            : job_kind_called(resource)          ? KIND_JOB
                            : text_equal(resource, "configmaps") ? KIND_LEDGER
                                                                 : KIND_PROFILE;
    const char *name = kind == KIND_LEDGER ? namespace : object;
    json_t *old = *reply = json_object_get(world->objects[kind], name);
    if (!old && kind == KIND_LEDGER && call->body) {
        chaos_create(world, kind, json_deep_copy(call->body));
        *reply = json_object_get(world->objects[kind], name);
        return STATUS_OK;
    }
    if (!old)
        return STATUS_NOT_FOUND;
    if (kind == KIND_JOB && job_kind_of(old) && job_kind_of(old) != job_kind_called(resource))
        chaos_break(world, "%s was called for a %s", call->path, job_kind_of(old)->kind);
    if (strstr(call->path, "dryRun") && call->body) {
        json_decref(world->dry_run);
        *reply = world->dry_run = merge_patch(old, call->body);
        return STATUS_OK;
    }
    if (json_object_get(json_at(call->body, "metadata"), "$deleteFromPrimitiveList/finalizers")) {
        chaos_patch(world, kind, name, json_pack("{s{sn}}", "metadata", "finalizers"));
        *reply = json_object_get(world->objects[kind], name);
        return STATUS_OK;
    }
    if (text_equal(call->method, "PATCH"))
        return patch_object(world, kind, old, call->body, *part, reply);
    if (text_equal(call->method, "POST"))
        return bind_pod(world, old, call->body);
    if (text_equal(call->method, "DELETE")) {
        *reply = NULL;
        if (json_at(call->body, "gracePeriodSeconds"))
            chaos_remove(world, kind, name);
        else
            chaos_delete_pod(world, name);
    }
    return STATUS_OK;
}

static enum chaos_effect lasting_effect(struct chaos *world, const struct kube_call *call)
{
    const json_t *suspend = json_at(call->body, "spec.suspend");
    for (struct chaos_fault *fault = world->faults; fault < world->faults + COUNT_OF(world->faults);
         fault++) {
        bool covered = fault->writes == CHAOS_STARTS  ? json_is_false(suspend)
                       : fault->writes == CHAOS_STOPS ? json_is_true(suspend)
                                                      : text_equal(call->method, "PATCH");
        if (fault->effect && covered && strstr(call->path, fault->part)) {
            fault->hits++;
            return fault->effect;
        }
    }
    return CHAOS_SOUND;
}

static enum status answer_late(struct chaos *world, const struct kube_call *call, bool lands)
{
    double wait_s = lands ? CHAOS_TICK_S : 2 * CHAOS_TICK_S;
    struct kube_details *details = call->details;
    if (!details || !details->patience_s) {
        chaos_break(world, "%s was waited for without a limit", call->path);
        return STATUS_UNAVAILABLE;
    }
    struct chaos_late_call *late = MEM_PUSH(world->late_calls, world->late_call_count);
    *late = (struct chaos_late_call){
        late_call_new(),
        {call->method, mem_string(call->path), .body = json_deep_copy(call->body)},
        lands,
        world->now_s + wait_s};
    details->late = late_call_keep(late->result);
    world->blocked_s += details->waited_s = details->patience_s;
    return STATUS_UNAVAILABLE;
}

static void late_call_clear(struct chaos_late_call *late)
{
    late_call_drop(late->result);
    free((char *)late->call.path);
    json_decref((json_t *)late->call.body);
}

/* They land even if their maker has died. */
void chaos_answer_late_calls(struct chaos *world)
{
    struct chaos_late_call *calls = world->late_calls;
    size_t count = world->late_call_count;
    world->late_calls = NULL;
    world->late_call_count = 0;
    for (struct chaos_late_call *late = calls; count--; late++) {
        if (late->due_s > world->now_s) {
            *MEM_PUSH(world->late_calls, world->late_call_count) = *late;
            continue;
        }
        struct late_call *result = late->result;
        json_t *reply = NULL;
        result->status = late->lands ? serve(world, &late->call, &reply) : STATUS_UNAVAILABLE;
        result->code = late->lands;
        result->reply = result->status == STATUS_OK ? json_incref(reply) : NULL;
        error_format(&result->err, "%s %s", late->call.method, late->call.path);
        signal_flag_raise(&result->ended);
        signal_flag_raise(&world->changed);
        late_call_clear(late);
    }
    free(calls);
}

static enum status answer(struct chaos *world, const struct kube_call *call, json_t **result)
{
    enum chaos_effect effect = lasting_effect(world, call);
    bool lost = false;
    if (!effect && chaos_chance(world, world->fault_share)) {
        static const enum chaos_effect passing[] = {CHAOS_CONFLICTS, CHAOS_REFUSES, CHAOS_ERRS,
                                                    CHAOS_IS_SLOW};
        /* Or the reply is lost, or andreas dies just after the write. */
        size_t fault = rng_below(&world->rng, COUNT_OF(passing) + 2);
        lost = fault >= COUNT_OF(passing);
        world->dead = fault > COUNT_OF(passing);
        effect = lost ? CHAOS_SOUND : passing[fault];
        if (effect == CHAOS_IS_SLOW && !(call->details && call->details->patience_s))
            effect = CHAOS_SOUND;
    }
    switch (effect) {
    case CHAOS_REFUSES:
        return STATUS_REJECTED;
    case CHAOS_ERRS:
        return STATUS_UNAVAILABLE;
    case CHAOS_CONFLICTS:
        return STATUS_CONFLICT;
    case CHAOS_UNDOES:
        return serve(world, &(struct kube_call){.method = "GET", .path = call->path}, result);
    case CHAOS_HANGS:
    case CHAOS_IS_SLOW:
        return answer_late(world, call, effect == CHAOS_IS_SLOW);
    default: {
        enum status status = serve(world, call, result);
        return lost ? STATUS_UNAVAILABLE : status;
    }
    }
}

static enum status call_api(void *context, const struct kube_call *call, json_t **reply,
                            struct error *err)
{
    struct chaos *world = context;
    if (world->dead)
        return error_set(err, STATUS_REJECTED, "the process is dead");
    if (call->details)
        call->details->code = 1; /* whatever the answer, the server gave it */
    json_t *result = NULL;
    enum status status = world->intercept ? world->intercept(world, call) : STATUS_OK;
    if (status == STATUS_OK)
        status = answer(world, call, &result);
    if (status == STATUS_OK && reply)
        *reply = json_incref(result);
    return error_set(err, status, "%s %s", call->method, call->path);
}

void chaos_init(struct chaos *world, uint64_t seed, struct config *config)
{
    *world = (struct chaos){.rng = {seed},
                            .now_s = 1.8e9,
                            .version = 1,
                            .runtimes = json_object(),
                            .checkpoints = json_object(),
                            .api = {call_api, world},
                            .config = config,
                            .stats = stats_new(),
                            .team_stats = team_stats_new(),
                            .dead = true};
    signal_flag_init(&world->changed);
    for (int kind = 0; kind < KIND_COUNT; kind++) {
        world->objects[kind] = json_object();
        world->events[kind] = json_array();
    }
}

void chaos_clear(struct chaos *world)
{
    controller_free(world->controller);
    if (world->cache)
        cache_free(world->cache);
    for (size_t i = 0; i < world->late_call_count; i++)
        late_call_clear(&world->late_calls[i]);
    free(world->late_calls);
    json_decref(world->runtimes);
    json_decref(world->checkpoints);
    json_decref(world->dry_run);
    stats_free(world->stats);
    team_stats_free(world->team_stats);
    signal_flag_clear(&world->changed);
    for (int kind = 0; kind < KIND_COUNT; kind++) {
        json_decref(world->objects[kind]);
        json_decref(world->events[kind]);
    }
}
