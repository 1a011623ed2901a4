#include "andreas/objects/job_spec.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "andreas/base/digest.h"
#include "andreas/base/json.h"
#include "andreas/base/mem.h"
#include "andreas/base/shared_text.h"
#include "andreas/base/text.h"
#include "andreas/objects/constraints.h"
#include "andreas/objects/decision.h"
#include "andreas/objects/eviction_policy.h"
#include "andreas/objects/kueue.h"
#include "andreas/objects/opt_in.h"
#include "andreas/objects/pod.h"

enum {
    MAX_PROBLEM_BYTES = 800,
    MAX_SUBMITTER_BYTES = 128,
};

static const char *const group_keys[] = {
    "scheduling.x-k8s.io/pod-group", "pod-group.scheduling.sigs.k8s.io/name",
    "scheduling.k8s.io/group-name", "kueue.x-k8s.io/pod-group-name"};
static const char *const group_size_keys[] = {"kueue.x-k8s.io/pod-group-total-count",
                                              "pod-group.scheduling.sigs.k8s.io/min-available"};

bool job_spec_is_own_annotation(const char *key)
{
    return text_equal(key, STATUS_ANNOTATION) || text_equal(key, DECISION_ANNOTATION) ||
           text_equal(key, QUEUED_ANNOTATION) || text_equal(key, FINISH_ANNOTATION) ||
           text_equal(key, COST_ANNOTATION) || text_equal(key, ESTIMATE_ANNOTATION) ||
           text_equal(key, RESIZED_ANNOTATION) || text_equal(key, EXPIRED_ANNOTATION) ||
           text_equal(key, RUNTIME_COPY_ANNOTATION) || text_equal(key, SUBMITTER_ANNOTATION);
}

static bool is_users_annotation(const char *key)
{
    return text_starts(key, ANNOTATION_PREFIX) && !job_spec_is_own_annotation(key);
}

bool job_spec_is_term(const char *key)
{
    return is_users_annotation(key) && !text_equal(key, INHERITED_ANNOTATION) &&
           !text_equal(key, DEFAULTED_ANNOTATION) && !text_equal(key, OPTED_IN_ANNOTATION);
}

json_t *job_spec_inherited(const json_t *job)
{
    const json_t *own = json_at(job, "metadata.annotations");
    const char *text = json_text_of(own, INHERITED_ANNOTATION), *key;
    json_t *defaults = text ? json_loads(text, 0, NULL) : NULL, *value;
    void *next;
    json_object_foreach_safe (defaults, next, key, value)
        if (!job_spec_is_term(key) || !json_is_string(value) || json_object_get(own, key) ||
            json_object_get(json_at(job, "spec.template.metadata.annotations"), key))
            json_object_del(defaults, key);
    return defaults;
}

char *job_spec_terms(const json_t *object)
{
    json_t *terms = json_object(), *value;
    const char *key;
    json_object_foreach (json_at(object, "metadata.annotations"), key, value)
        if (job_spec_is_term(key))
            json_object_set(terms, key, value);
    char *text = json_object_size(terms) ? json_to_text(terms) : NULL;
    json_decref(terms);
    return text;
}

static void read_annotations(struct job_spec *spec, const json_t *annotations,
                             const json_t *overriding, struct buf *problem)
{
    const char *key;
    json_t *value;
    json_object_foreach ((json_t *)annotations, key, value) {
        if (!job_spec_is_term(key) || !json_is_string(value) || json_object_get(overriding, key))
            continue;
        struct error err;
        enum status status = job_annotations_set(
            &spec->annotations, key + strlen(ANNOTATION_PREFIX), json_string_value(value), &err);
        spec->bad_value |= status == STATUS_INVALID;
        if (status != STATUS_OK && problem->len < MAX_PROBLEM_BYTES)
            buf_printf(problem, "%s%s", problem->len ? ". " : "", err.text);
    }
}

/* The first of these keys among the labels or annotations. */
static const char *marker(const json_t *object, const char *const *keys, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const char *text = json_text_of(json_at(object, "metadata.labels"), keys[i]);
        text = text ? text : json_text_of(json_at(object, "metadata.annotations"), keys[i]);
        if (text && *text)
            return text;
    }
    return NULL;
}

static void read_group(struct job_spec *spec, const json_t *pod)
{
    const char *name = marker(pod, group_keys, COUNT_OF(group_keys));
    const char *size = marker(pod, group_size_keys, COUNT_OF(group_size_keys));
    spec->group = name ? mem_printf("%.253s", name) : NULL;
    spec->membership = name ? NULL : membership_read(pod, &spec->group);
    if (spec->membership)
        spec->membership->terms = job_spec_terms(pod);
    spec->group_size = spec->annotations.group_size;
    if (!spec->group_size && size)
        text_to_int(size, 1, 100000, &spec->group_size);
}

/* "registry:5000/team/trainer:v2" is a "registry:5000/team/trainer". */
static uint64_t digest_repository(uint64_t digest, const char *image)
{
    const char *name = strrchr(image, '/');
    name = name ? name : image;
    return digest_bytes(digest, image, (size_t)(name - image) + strcspn(name, ":@"));
}

static void append_list(struct buf *text, const json_t *list)
{
    if (json_array_size(list))
        json_append(text, list);
}

static struct job_keys keys_of(const struct job_annotations *annotations, const json_t *pod_spec)
{
    struct buf program = {0}, command = {0}, env = {0};
    uint64_t kind = 0;
    size_t index;
    const json_t *container;
    json_array_foreach (json_object_get(pod_spec, "containers"), index, container) {
        json_t *parts = json_pack("[O? O? O?]", json_at(container, "image"),
                                  json_at(container, "command"), json_at(container, "args"));
        json_append(&program, parts);
        json_decref(parts);
        kind = digest_repository(kind, json_text_or_empty(container, "image"));
        append_list(&command, json_at(container, "command"));
        append_list(&env, json_at(container, "env"));
        append_list(&env, json_at(container, "envFrom"));
    }
    /* What is learned is a correction to what was declared, so it holds only for that. */
    buf_printf(&program, "%g %g %g", annotations->run_s, annotations->epochs, annotations->steps);
    for (size_t i = 0; i < annotations->run_count; i++)
        buf_printf(&program, " %s %d %g", annotations->runs[i].type, annotations->runs[i].gpus,
                   annotations->runs[i].run_s);
    struct job_keys keys = {.kind = digest_text(kind, command.data),
                            .variant_without_env = digest_text(0, program.data)};
    keys.variant =
        env.len ? digest_text(keys.variant_without_env, env.data) : keys.variant_without_env;
    buf_clear(&program);
    buf_clear(&command);
    buf_clear(&env);
    return keys;
}

static uint64_t digest_of(const struct job_spec *spec, const json_t *object, const json_t *pod)
{
    uint64_t digest = 0;
    const json_t *sources[] = {json_at(object, "metadata.annotations"),
                               pod == object ? NULL : json_at(pod, "metadata.annotations")};
    for (size_t i = 0; i < COUNT_OF(sources); i++) {
        const char *key;
        json_t *value;
        json_object_foreach ((json_t *)sources[i], key, value)
            if (is_users_annotation(key))
                digest = digest_text(digest_text(digest, key), json_string_value(value));
    }
    digest = labels_digest(digest, &spec->pod_labels);
    return digest_number(digest_text(digest, spec->constraints), spec->for_kueue);
}

/* Takes `text`, and narrows it by the terms. */
static void set_constraints(struct job_spec *spec, char *text, const char *gpu_resource,
                            const struct config *config)
{
    const struct job_annotations *terms = &spec->annotations;
    spec->takes_spot = terms->spot ? terms->spot == SPOT_ALLOWED : spec->stoppable;
    if (spec->takes_spot)
        constraints_allow_spot(&text);
    constraints_require_gpus(
        &text, gpu_resource,
        job_annotations_gpu_needs(terms, gpu_resource, config->jobs.shared_gpus));
    spec->constraints = shared_text_take(text);
}

/* A pin would make each pod of a start unlike the others. It counts only once the start has been
 * given up, when the pod is to be planned again. */
static char *constraints_of_pod(const struct job_spec *spec, const json_t *pod_spec,
                                const char *gpu_resource, const struct config *config)
{
    bool given_up = spec->status && !spec->status->released && !json_text_of(pod_spec, "nodeName");
    if (spec->pin != PIN_ON || given_up)
        return constraints_text(pod_spec, gpu_resource, config);
    json_t *unpinned = json_copy((json_t *)pod_spec),
           *affinity = json_copy(json_object_get(pod_spec, "affinity"));
    json_object_del(affinity, "nodeAffinity");
    json_object_set_new(unpinned, "affinity", affinity);
    char *text = constraints_text(unpinned, gpu_resource, config);
    json_decref(unpinned);
    return text;
}

/* A gated pod has no second start without its pin. A controller would never replace one that waits,
 * and andreas does not see all that may keep a claimed volume from a node. */
static bool might_be_stranded(const json_t *pod)
{
    size_t index;
    const json_t *volume;
    json_array_foreach (json_at(pod, "spec.volumes"), index, volume)
        if (json_object_get(volume, "persistentVolumeClaim") ||
            json_object_get(volume, "ephemeral"))
            return true;
    return object_controller(pod);
}

struct job_spec *job_spec_read(const json_t *object, const json_t *pod,
                               const struct requests *requests, const struct decoder *decoder)
{
    const json_t *pod_spec = json_at(pod, "spec");
    const json_t *annotations = json_at(object, "metadata.annotations");
    struct job_spec *spec = MEM_NEW(struct job_spec, 1);
    struct buf problem = {0};
    job_annotations_init(&spec->annotations);
    if (pod != object) {
        json_t *inherited = job_spec_inherited(object); /* if it missed the webhook */
        read_annotations(spec, inherited, NULL, &problem);
        json_decref(inherited);
        read_annotations(spec, json_at(pod, "metadata.annotations"), annotations, &problem);
    }
    read_annotations(spec, annotations, NULL, &problem);
    spec->problem = problem.len ? buf_take(&problem) : NULL;
    spec->keys = keys_of(&spec->annotations, pod_spec);
    job_annotations_speed_up(&spec->annotations, decoder->config->speedup);

    spec->status = job_status_read(json_text_of(annotations, STATUS_ANNOTATION), &decoder->key,
                                   json_text_or_empty(object, "metadata.uid"));
    if (pod == object && pin_is_on(pod))
        spec->pin = PIN_ON;
    else if (pin_is_possible(pod_spec) && (pod != object || !might_be_stranded(pod)))
        spec->pin = PIN_POSSIBLE;
    char *constraints =
        pod == object
            ? constraints_of_pod(spec, pod_spec, requests_resource(requests), decoder->config)
            : constraints_of_template(pod_spec, requests_resource(requests), decoder->config);
    const struct job_annotations *terms = &spec->annotations;
    spec->stoppable = pod != object && (terms->checkpoint_interval_s || terms->restartable);
    set_constraints(spec, constraints, requests_resource(requests), decoder->config);
    const char *submitter = json_text_of(annotations, SUBMITTER_ANNOTATION);
    spec->submitter = submitter ? mem_printf("%.*s", MAX_SUBMITTER_BYTES, submitter) : NULL;
    spec->pod_labels = labels_read(json_at(pod, "metadata.labels"));
    spec->grace_s = json_number_at(pod_spec, "terminationGracePeriodSeconds", 30);
    spec->resizable =
        !requests_claims(requests) && requests_trainer(pod_spec, requests_resource(requests)) >= 0;
    spec->kueue_admitted = decoder->config->defer_to_kueue && kueue_has_admitted(pod);
    spec->for_kueue =
        spec->kueue_admitted || (decoder->config->defer_to_kueue && kueue_is_named(object));
    spec->counts_evictions = pod != object && eviction_policy_counts(object);
    read_group(spec, pod);
    spec->tracked = pod_mishap_is_tracked(object);
    const char *controller = json_text_at(object_controller(object), "uid");
    spec->controller = controller ? digest_text(0, controller) : 0;
    spec->digest = digest_of(spec, object, pod);
    if (requests_claims(requests)) /* they change with other objects */
        spec->digest = requests_digest(spec->digest, requests);
    return spec;
}

void job_spec_overlay(struct job_spec *out, const struct job_spec *spec, const char *owner_terms,
                      const char *gpu_resource, const struct config *config)
{
    const char *own_terms = spec->membership->terms;
    json_t *own = own_terms ? json_loads(own_terms, 0, NULL) : NULL;
    json_t *owners = json_loads(owner_terms, 0, NULL);
    struct buf problem = {0};
    *out = *spec;
    job_annotations_init(&out->annotations);
    read_annotations(out, own, owners, &problem);
    read_annotations(out, owners, NULL, &problem);
    out->problem = problem.len ? buf_take(&problem) : NULL;
    out->keys.variant ^= keys_of(&out->annotations, NULL).variant;
    out->keys.variant_without_env = out->keys.variant;
    job_annotations_speed_up(&out->annotations, config->speedup);
    set_constraints(out, constraints_without_terms(spec->constraints), gpu_resource, config);
    out->digest = digest_text(spec->digest, owner_terms);
    json_decref(own);
    json_decref(owners);
}

void job_spec_clear_terms(struct job_spec *spec)
{
    job_annotations_clear(&spec->annotations);
    free(spec->problem);
    shared_text_drop(spec->constraints);
}

void job_spec_free(struct job_spec *spec)
{
    if (!spec)
        return;
    job_spec_clear_terms(spec);
    labels_clear(&spec->pod_labels);
    job_status_free(spec->status);
    membership_free(spec->membership);
    free(spec->group);
    free(spec->submitter);
    shared_text_drop(spec->stated_terms);
    free(spec);
}

struct job_costs job_spec_costs(const struct job_spec *spec, const char *namespace, double submit_s,
                                const struct config *config)
{
    const struct job_annotations *annotations = &spec->annotations;
    double most_per_hour = config_limits(config, namespace).max_late_cost_per_hour;
    double per_hour =
        fmin(job_annotations_late_cost_per_hour(annotations, config->jobs.late_cost_per_hour),
             most_per_hour);
    double delay_per_hour = annotations->deadline.kind != DEADLINE_NONE ? 0
                            : isnan(annotations->delay_cost_per_hour)
                                ? config->jobs.delay_cost_per_hour
                                : annotations->delay_cost_per_hour;
    return (struct job_costs){
        .deadline_s = deadline_time_s(&annotations->deadline, submit_s, config->time_zone),
        .late_per_s = per_hour / SECONDS_PER_HOUR * config->speedup,
        .ideal_finish_s = submit_s,
        .delay_per_s = fmin(delay_per_hour, most_per_hour) / SECONDS_PER_HOUR * config->speedup,
        .checkpoint_s = annotations->checkpoint_interval_s,
        .restart_s =
            isnan(annotations->restart_s) ? config->jobs.restart_s : annotations->restart_s,
    };
}
