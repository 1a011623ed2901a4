#include "operator.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "andreas/base/digest.h"
#include "andreas/base/json.h"
#include "andreas/base/mem.h"
#include "andreas/base/text.h"
#include "kinds.h"
#include "role_sets.h"

struct operator_job {
    struct job job;
    struct role_sets sets;
    const char *scaled; /* the role whose count andreas may set, or NULL */
    int fixed_pods;     /* with GPUs, in its other roles */
    /* A merge patch replaces a list whole, so a write starts from this copy. NULL once it has
     * ended. */
    char *source;
};

static const char *annotation(const json_t *json, const char *key)
{
    return json_text_of(json_at(json, ANNOTATIONS), key);
}

static struct role_list roles_of(const json_t *json)
{
    struct role_list list = {0};
    const struct job_kind *kind = job_kind_of(json);
    if (kind && kind->operator_kind)
        kind->operator_kind->list_roles((json_t *)json, &list);
    return list;
}

json_t *operator_templates(const json_t *json)
{
    struct role_list list = roles_of(json);
    json_t *templates = json_array();
    for (size_t i = 0; i < list.count; i++)
        json_array_append(templates, list.items[i].template);
    json_decref(list.derived);
    return templates;
}

void operator_read_conditions(const json_t *json, const char *succeeded, struct operator_state *out)
{
    const char *endings[] = {succeeded, "Failed"};
    for (int i = 0; i < 2 && !out->ended_s; i++) {
        const json_t *condition = object_condition(json, endings[i]);
        if (!object_condition_is(condition, "True"))
            continue;
        out->outcome = i ? STATE_FAILED : STATE_SUCCEEDED;
        out->ended_s = json_time_at(condition, "lastTransitionTime", 1);
    }
    out->stopped = object_condition_is(object_condition(json, "Suspended"), "True");
}

static bool has_gpus(const struct operator_job *own, const struct role_list *list, size_t role)
{
    return list->items[role].count && requests_gpus(&own->sets.requests[role]);
}

static const char *why_not_held(const struct operator_job *own, const json_t *json,
                                const struct role_list *list)
{
    const struct job_kind *kind = own->job.kind;
    const char *owner = json_text_at(object_controller(json), "kind");
    const char *manager = json_text_at(json_at(json, kind->suspend_at), "managedBy");
    if ((owner && !text_equal(owner, kind->operator_kind->maker)) ||
        (manager && !text_equal(manager, kind->operator_kind->manager)))
        return "it belongs to another controller";
    if (list->cut_short)
        return "it has more than 64 roles";
    for (size_t i = 0; i < list->count; i++) {
        if (has_gpus(own, list, i) && !role_is_ours(json, &list->items[i]))
            return "one of its roles with GPUs lacks schedulerName: " SCHEDULER_NAME;
        if (has_gpus(own, list, i) && !text_equal(requests_resource(&own->sets.requests[i]),
                                                  requests_resource(job_requests(&own->job))))
            return "its roles ask for different kinds of GPU";
        const struct gpu_claims *claims = requests_claims(&own->sets.requests[i]);
        if (has_gpus(own, list, i) && claims && claims->shared && own->job.completions > 1)
            return "it has several pods with GPUs, and names a ResourceClaim, which they may share";
    }
    return NULL;
}

/* The one GPU role whose count may be set, or NULL. */
static const struct role_spec *scaled_role(const struct operator_job *own,
                                           const struct role_list *list)
{
    const struct role_spec *scaled = NULL;
    for (size_t i = 0; i < list->count; i++) {
        if (!has_gpus(own, list, i) || !list->items[i].scale)
            continue;
        if (scaled)
            return NULL;
        scaled = &list->items[i];
    }
    return scaled;
}

static void read_sizes(struct operator_job *own, const struct role_list *list,
                       const struct operator_state *state)
{
    static const char unequal[] = "its GPU pods differ in their requests or their nodes";
    struct job_roles *roles = &own->sets.roles;
    struct pod_set *set = own->sets.sets;
    const struct role_spec *scaled = scaled_role(own, list);
    roles->why_not_gpus = state->why_not_gpus               ? state->why_not_gpus
                          : requests_claimed(set->requests) ? "a ResourceClaim fixes their count"
                          : own->job.pod_set_count > 1      ? unequal
                          : set->resizable                  ? NULL
                                           : "its GPUs are not all in one container of "
                                             "pods that are alike";
    roles->why_not_nodes = state->why_not_nodes         ? state->why_not_nodes
                           : own->job.pod_set_count > 1 ? unequal
                           : scaled
                               ? NULL
                               : "it does not have exactly one group of GPU workers that scales";
    set->resizable = !roles->why_not_gpus;
    if (roles->why_not_nodes || !scaled)
        return;
    own->scaled = roles->items[scaled - list->items].name;
    own->fixed_pods = set->count - scaled->count;
    set->least_count = own->fixed_pods + MIN(MAX(scaled->least, 1), MAX_ROLE_PODS);
    set->most_count = own->fixed_pods + MIN(MAX(scaled->most, 1), MAX_ROLE_PODS);
    set->declared_count = job_own_pods(own->job.status, set->count);
}

static char *pod_names_of(const struct operator_job *own, const struct role_list *list)
{
    const char *const *around = own->job.kind->operator_kind->pod_names;
    struct buf pattern = {0};
    for (size_t i = 0; i < list->count; i++) {
        const char *name = list->items[i].name;
        if (has_gpus(own, list, i) && !name[strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789-")])
            buf_printf(&pattern, "%s%s%s%s", pattern.len ? "|" : "", around[0], name, around[1]);
    }
    return pattern.len ? buf_take(&pattern) : NULL;
}

static char *source_of(const json_t *json)
{
    json_t *source =
        json_pack("{sO sO sO* s{s{ss*}}}", "apiVersion", json_at(json, "apiVersion"), "kind",
                  json_at(json, "kind"), "spec", json_at(json, "spec"), "metadata", "annotations",
                  RUNTIME_COPY_ANNOTATION, annotation(json, RUNTIME_COPY_ANNOTATION));
    char *text = json_to_text(source);
    json_decref(source);
    return text;
}

/* Once the spec has changed, the operator may be making pods of an earlier one, and not have said
 * so yet. */
static bool is_untouched(const json_t *json)
{
    return !json_object_size(json_at(json, "status")) &&
           json_int_at(json, "metadata.generation", 1) == 1;
}

static void read_state(struct job *job, const json_t *json, const struct operator_state *state)
{
    job->status = job->spec->status;
    job->submit_s = job->object.created_s;
    job->gang = true;
    job->part = job_is_part(json);
    job->active_deadline_s = state->active_deadline_s;
    job->abandoned = job->object.deleted_s != 0;
    job->expired = annotation(json, EXPIRED_ANNOTATION);
    job->outcome = job->expired && !state->outcome ? STATE_FAILED : state->outcome;
    job->ended_s = state->ended_s;
    job->suspended = job_is_suspended(job->kind, json);
    job->queued = annotation(json, QUEUED_ANNOTATION);
    job->runnable = job->suspended && job->queued && (state->stopped || is_untouched(json));
    if (job->suspended && !job->queued)
        job->hold = SUSPENDED_BY_OWNER;
}

static uint64_t digest_of(const struct operator_job *own)
{
    const struct job *job = &own->job;
    const struct job_roles *roles = job->roles;
    const double numbers[] = {job->suspended,
                              job->queued,
                              job->runnable,
                              job->completions,
                              job->outcome,
                              job->control,
                              roles->due_pods,
                              roles->preparing,
                              roles->due_gpuless_pods,
                              job->active_deadline_s,
                              job->pod_sets->least_count,
                              job->pod_sets->most_count};
    uint64_t digest = digest_numbers(job->object.digest, numbers, COUNT_OF(numbers));
    for (size_t i = 0; i < roles->count; i++)
        digest = requests_digest(digest_word(digest, own->sets.specs[i]->digest),
                                 &own->sets.requests[i]);
    for (size_t i = 0; i < job_set_count(job); i++)
        digest = digest_number(digest, job->pod_sets[i].count);
    return digest_text(digest, roles->owner_name);
}

static void clear(struct object *object)
{
    struct operator_job *own = (struct operator_job *)object;
    role_sets_clear(&own->sets);
    free(own->source);
}

struct job *operator_decode(const json_t *json, const struct decoder *decoder)
{
    const struct job_kind *kind = job_kind_of(json);
    if (!kind || !kind->operator_kind || !job_names_andreas(kind, json))
        return NULL;
    struct role_list list = roles_of(json);
    if (!list.count) {
        json_decref(list.derived);
        return NULL;
    }
    const struct operator_kind *operator_kind = kind->operator_kind;
    struct operator_job *own = object_new(sizeof *own, KIND_JOB, json, clear);
    struct job *job = &own->job;
    struct operator_state state = {.owner_name = job->object.name};
    operator_kind->read_state(json, &state);
    job->kind = kind;
    role_sets_build(&own->sets, job, json, &list, decoder);
    read_state(job, json, &state);
    read_sizes(own, &list, &state);
    for (size_t i = 0; i < list.count; i++)
        job->spec->counts_evictions |= list.items[i].counts_evictions;

    struct job_roles *roles = &own->sets.roles;
    roles->shrinks = operator_kind->shrinks;
    roles->role_label = operator_kind->role_label;
    roles->owner_label = operator_kind->owner_label;
    roles->owner_name = state.owner_name ? mem_string(state.owner_name) : NULL;
    roles->pod_names = pod_names_of(own, &list);
    roles->why_not_held = state.why_not_held ? state.why_not_held : why_not_held(own, json, &list);
    job->control = job->spec->for_kueue  ? CONTROL_NONE
                   : roles->why_not_held ? CONTROL_PODS
                   : job_has_gpus(job)   ? CONTROL_JOB
                                         : CONTROL_NONE;
    job->object.digest = digest_of(own);
    own->source = job_has_ended(job) ? NULL : source_of(json);
    json_decref(list.derived);
    return job;
}

int operator_pod_set_of(const struct job *job, const struct pod *pod)
{
    if (!requests_gpus(&pod->requests))
        return -1;
    const struct job_role *role = job_roles_find(job->roles, pod);
    if (role && (size_t)role->set < job->pod_set_count)
        return role->set;
    for (size_t set = 0; set < job->pod_set_count; set++) /* it has been edited since */
        if (requests_gpus(job->pod_sets[set].requests) == requests_gpus(&pod->requests))
            return (int)set;
    return 0;
}

static void set_suspended(const struct job_kind *kind, bool suspended, struct job_writes *writes)
{
    job_writes_put(writes, kind->suspend_at, "suspend", json_boolean(suspended));
    job_writes_put(writes, ANNOTATIONS, QUEUED_ANNOTATION,
                   suspended ? json_string("true") : json_null());
}

void operator_suspend(const struct job *job, struct job_writes *writes)
{
    set_suspended(job->kind, true, writes);
}

static void write_roles(const struct job_kind *kind, const json_t *json, struct job_writes *writes)
{
    const char *key = kind->operator_kind->roles_key;
    job_writes_put(writes, "spec", key, json_incref(json_object_get(json_at(json, "spec"), key)));
}

static void scale(json_t *json, const char *role, int pods)
{
    struct role_list list = roles_of(json);
    for (struct role_spec *spec = list.items; spec < list.items + list.count; spec++)
        if (spec->scale && text_equal(spec->name, role))
            json_object_set_new(spec->scale, "replicas", json_integer(pods));
    json_decref(list.derived);
}

static void set_decision(json_t *json, const char *decision)
{
    const struct operator_kind *kind = job_kind_of(json)->operator_kind;
    json_t *templates =
               kind->open_templates ? kind->open_templates(json) : operator_templates(json),
           *template;
    size_t index;
    json_array_foreach (templates, index, template)
        if (decision)
            json_put(template, ANNOTATIONS, DECISION_ANNOTATION, json_string(decision));
        else
            json_object_del(json_at(template, ANNOTATIONS), DECISION_ANNOTATION);
    json_decref(templates);
}

/* `decision` may be NULL, and `pods` 0. */
static void edit(const struct job *job, const char *decision, int pods, struct job_writes *writes)
{
    const struct operator_job *own = (const struct operator_job *)job;
    json_t *json = own->source ? json_loads(own->source, JSON_ALLOW_NUL, NULL) : NULL;
    if (!json)
        return;
    if (decision)
        set_decision(json, decision);
    if (pods)
        scale(json, own->scaled, pods - own->fixed_pods);
    write_roles(job->kind, json, writes);
    json_decref(json);
}

void operator_run(const struct job *job, const struct job_start *start, struct job_writes *writes)
{
    const struct operator_job *own = (const struct operator_job *)job;
    set_suspended(job->kind, false, writes);
    edit(job, start->decision, start->pods, writes);
    if (!start->pods || !own->scaled)
        return;
    json_t *resized =
        json_pack("{ss si si}", "role", own->scaled, "from",
                  job_declared_pods(job) - own->fixed_pods, "to", start->pods - own->fixed_pods);
    char *text = json_to_text(resized);
    job_writes_put(writes, ANNOTATIONS, RESIZED_ANNOTATION, json_string(text));
    free(text);
    json_decref(resized);
}

void operator_resize(const struct job *job, int pods, struct job_writes *writes)
{
    edit(job, NULL, pods, writes);
}

void operator_expire(const struct job *job, struct job_writes *writes)
{
    if (job->kind->operator_kind->has_deadline) {
        job_writes_put(writes, job->kind->suspend_at, "activeDeadlineSeconds", json_integer(1));
        return;
    }
    job_writes_put(writes, job->kind->suspend_at, "suspend", json_true());
    job_writes_put(writes, ANNOTATIONS, EXPIRED_ANNOTATION, json_string("true"));
}

void operator_keep_decision(json_t *json, const json_t *old)
{
    json_t *templates = operator_templates(old), *template;
    const char *decision = NULL;
    size_t index;
    json_array_foreach (templates, index, template)
        decision = decision ? decision : annotation(template, DECISION_ANNOTATION);
    set_decision(json, decision);
    json_decref(templates);
}

/* Unless its owner has set another since. */
static void restore_size(const struct job_kind *kind, const json_t *json, struct job_writes *writes)
{
    json_t *copy = json_deep_copy(json);
    const char *text = annotation(json, RESIZED_ANNOTATION);
    json_t *resized = text ? json_loads(text, 0, NULL) : NULL;
    struct role_list list = roles_of(copy);
    for (struct role_spec *spec = list.items; spec < list.items + list.count; spec++) {
        if (!spec->scale || !text_equal(spec->name, json_text_at(resized, "role")) ||
            spec->count != json_int_at(resized, "to", -1))
            continue;
        json_object_set(spec->scale, "replicas", json_at(resized, "from"));
        write_roles(kind, copy, writes);
    }
    json_decref(list.derived);
    json_decref(resized);
    json_decref(copy);
}

/* One that runs keeps the size that it runs in. */
bool operator_restore(const json_t *json, bool on_hold, struct job_writes *writes)
{
    const struct job_kind *kind = job_kind_of(json);
    if (!kind || !job_is_suspended(kind, json) || !annotation(json, QUEUED_ANNOTATION) ||
        annotation(json, EXPIRED_ANNOTATION))
        return false;
    restore_size(kind, json, writes);
    if (!on_hold)
        set_suspended(kind, false, writes);
    return true;
}
