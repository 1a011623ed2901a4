#include "andreas/objects/pod_needs.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "andreas/base/json.h"
#include "andreas/base/mem.h"
#include "andreas/base/text.h"
#include "limit_range.h"
#include "quota_charges.h"
#include "volumes.h"

/* A rehearsal of one pod's admission. */
struct admitting {
    const struct pod_source *source;
    struct rule_index *rules;
    json_t *constraints;
    json_t *pod;
    struct pod_needs needs;
};

/* Takes the text, which may be NULL, and keeps the first. */
static void note(char **first, char *text)
{
    if (*first)
        free(text);
    else
        *first = text;
}

/* This comes before any LimitRange's defaults. */
static void fill_in_requests(json_t *pod)
{
    const char *resource;
    json_t *value, *container;
    for (size_t i = 0; (container = requests_container_at(pod, i)); i++)
        json_object_foreach (json_at(container, "resources.limits"), resource, value)
            if (!json_object_get(json_at(container, "resources.requests"), resource))
                json_put(container, "resources.requests", resource, json_incref(value));
    json_object_foreach (json_at(pod, "resources.limits"), resource, value) {
        struct quantity_text request =
            resource_format(resource, requests_stated(pod, "requests", resource));
        json_put(pod, "resources.requests", resource, json_string(request.text));
    }
}

/* The API server refuses that as invalid. */
static char *request_over_limit(const json_t *pod)
{
    const char *resource;
    json_t *value, *container;
    for (size_t i = 0; (container = requests_container_at(pod, i)); i++)
        json_object_foreach (json_at(container, "resources.limits"), resource, value) {
            int64_t limit = resource_quantity(json_at(container, "resources.limits"), resource);
            int64_t request = requests_of_container(container, resource);
            if (limit >= 0 && request > limit)
                return mem_printf("gives %s a limit of %s of %s, which is below its request of %s",
                                  container_name_at(pod, i).text,
                                  resource_format(resource, limit).text, resource,
                                  resource_format(resource, request).text);
        }
    return NULL;
}

/* Takes the text, which may be NULL. */
static void refuse_by_range(struct admitting *admitting, const struct object *range, char *why)
{
    if (why)
        note(&admitting->needs.refusal, mem_printf("LimitRange %s %s", range->name, why));
    free(why);
}

static void apply_limit_range(struct admitting *admitting, const struct object *range)
{
    struct pod_needs *needs = &admitting->needs;
    json_t *members = rule_members((const struct cluster_rule *)range);
    int least = needs->least_gpus, most = needs->most_gpus;
    limit_range_apply_defaults(json_object_get(members, "limits"), admitting->pod);
    refuse_by_range(admitting, range, request_over_limit(admitting->pod));
    limit_range_bounds(json_object_get(members, "limits"),
                       requests_resource(admitting->source->requests), &needs->least_gpus,
                       &needs->most_gpus);
    if (least != needs->least_gpus || most != needs->most_gpus)
        note(&needs->gpu_range, mem_string(range->name));
    json_decref(members);
}

/* A pod whose GPUs can be chosen is checked with a count that is allowed, as the webhook would size
 * it. */
static void check_limit_ranges(struct admitting *admitting, struct rule_list ranges)
{
    struct pod_needs *needs = &admitting->needs;
    const char *resource = requests_resource(admitting->source->requests);
    json_t *sized = json_deep_copy(admitting->pod);
    needs->resizable = requests_trainer(admitting->pod, resource) >= 0;
    if (needs->resizable && needs->gpu_range) {
        requests_resize(sized, resource, MAX(MIN(needs->most_gpus, 1 << 20), 1));
    } else {
        needs->least_gpus = 1;
        needs->most_gpus = INT_MAX;
    }
    for (size_t i = 0; i < ranges.count; i++) {
        json_t *members = rule_members((const struct cluster_rule *)ranges.items[i]);
        refuse_by_range(admitting, ranges.items[i],
                        limit_range_refusal(json_object_get(members, "limits"), sized));
        json_decref(members);
    }
    json_decref(sized);
}

/* The members of the class that the pod names under `key`; NULL if it names none or that is
 * missing. */
static json_t *class_named(struct admitting *admitting, enum object_kind kind, const char *noun,
                           const char *key)
{
    const char *name = json_text_of(admitting->pod, key);
    const struct cluster_rule *class =
        name ? rule_index_find(admitting->rules, kind, "", name) : NULL;
    if (name && !class && !admitting->rules->unknown[kind])
        note(&admitting->needs.refusal, mem_printf("%s %s does not exist", noun, name));
    return rule_members(class);
}

static json_t *tolerations_of(json_t *constraints)
{
    if (!json_is_array(json_object_get(constraints, "tolerations")))
        json_object_set_new(constraints, "tolerations", json_array());
    return json_object_get(constraints, "tolerations");
}

static void apply_runtime_class(struct admitting *admitting)
{
    json_t *class = class_named(admitting, KIND_RUNTIME_CLASS, "RuntimeClass", "runtimeClassName");
    json_t *selector = json_object_get(class, "selector"), *value;
    const char *key;
    json_object_foreach (selector, key, value) {
        const json_t *own =
            json_object_get(json_object_get(admitting->constraints, "selector"), key);
        if (own && !json_equal(own, value))
            note(&admitting->needs.refusal,
                 mem_printf("its nodeSelector and RuntimeClass %s disagree on %s",
                            json_text_of(admitting->pod, "runtimeClassName"), key));
    }
    if (selector)
        json_object_set(admitting->constraints, "runtimeClass", selector);
    if (json_object_get(class, "tolerations"))
        json_array_extend(tolerations_of(admitting->constraints),
                          json_object_get(class, "tolerations"));
    if (json_object_get(class, "overhead"))
        json_object_set(admitting->pod, "overhead", json_object_get(class, "overhead"));
    json_decref(class);
}

/* Of several default classes, the lowest applies. */
static void apply_priority_class(struct admitting *admitting)
{
    if (json_object_get(admitting->pod, "priorityClassName")) {
        json_decref(
            class_named(admitting, KIND_PRIORITY_CLASS, "PriorityClass", "priorityClassName"));
        return;
    }
    struct rule_list classes = admitting->rules->of[KIND_PRIORITY_CLASS];
    for (int i = 0, lowest = INT_MAX; i < (int)classes.count; i++) {
        json_t *class = rule_members((const struct cluster_rule *)classes.items[i]);
        if (json_true_at(class, "default") && json_int_at(class, "value", 0) < lowest) {
            lowest = json_int_at(class, "value", 0);
            json_object_set_new(admitting->pod, "priorityClassName",
                                json_string(classes.items[i]->name));
        }
        json_decref(class);
    }
}

/* ExtendedResourceToleration does for every extended resource what it does for GPUs. */
static void tolerate_extended(struct admitting *admitting)
{
    const struct resource_list *others = &admitting->needs.requests.others;
    for (size_t i = 0; i < others->count; i++) {
        const char *resource = others->items[i].resource;
        if (strchr(resource, '/') && !text_starts(resource, PORT_PREFIX))
            json_array_append_new(tolerations_of(admitting->constraints),
                                  json_pack("{ss ss ss}", "key", resource, "operator", "Exists",
                                            "effect", "NoSchedule"));
    }
}

/* Plans are made for the template's first kind of GPU, whichever others the defaults add. */
static void put_first(struct requests *requests, const char *resource)
{
    for (size_t i = 1; i < requests->gpu_request_count; i++)
        if (text_equal(requests->gpu_requests[i].resource, resource)) {
            struct gpu_request first = requests->gpu_requests[0];
            requests->gpu_requests[0] = requests->gpu_requests[i];
            requests->gpu_requests[i] = first;
        }
}

static void admit(struct admitting *admitting, const struct config *config)
{
    struct rule_list ranges =
        rule_index_in(admitting->rules, KIND_LIMIT_RANGE, admitting->source->namespace);
    fill_in_requests(admitting->pod);
    for (size_t i = 0; i < ranges.count; i++)
        apply_limit_range(admitting, ranges.items[i]);
    check_limit_ranges(admitting, ranges);
    apply_runtime_class(admitting);
    apply_priority_class(admitting);
    admitting->needs.requests = requests_read(admitting->pod, config);
    requests_copy_claims(&admitting->needs.requests, admitting->source->requests);
    put_first(&admitting->needs.requests, requests_resource(admitting->source->requests));
    if (config->tolerate_gpu_taint)
        tolerate_extended(admitting);
}

static void add_priority(struct admitting *admitting)
{
    const char *name = json_text_of(admitting->pod, "priorityClassName");
    json_t *class =
        name ? rule_members(rule_index_find(admitting->rules, KIND_PRIORITY_CLASS, "", name))
             : NULL;
    admitting->needs.priority = json_int_at(class, "value", 0);
    admitting->needs.never_preempts = text_equal(json_text_of(class, "preemption"), "Never");
    json_decref(class);
}

static void add_volumes(struct admitting *admitting)
{
    json_t *volumes = json_array(), *claim;
    size_t index;
    json_array_foreach (json_object_get(admitting->pod, "claims"), index, claim)
        note(&admitting->needs.awaited,
             volumes_add_claim(admitting->rules, admitting->source->namespace,
                               json_string_value(claim), volumes));
    json_array_foreach (json_object_get(admitting->pod, "ephemeralClaims"), index, claim)
        volumes_add_class(admitting->rules, json_text_of(claim, "class"), volumes);
    admitting->needs.has_volumes = json_object_get(admitting->pod, "claims") ||
                                   json_object_get(admitting->pod, "ephemeralClaims");
    if (json_array_size(volumes))
        json_object_set(admitting->constraints, "volumes", volumes);
    json_decref(volumes);
}

static void add_gpu_source(struct admitting *admitting)
{
    const struct requests *requests = &admitting->needs.requests;
    const struct gpu_claims *claims = requests_claims(requests);
    if (!requests_gpus(requests))
        return;
    bool by_limit = requests_unclaimed(requests, requests_resource(requests));
    if (by_limit)
        json_object_set_new(admitting->constraints, "byLimit",
                            json_string(requests_resource(requests)));
    else /* ExtendedResourceToleration does not look at claims */
        json_object_del(admitting->constraints, "gpuTaint");
    if (requests_claimed(requests))
        json_object_set_new(admitting->constraints, "byClaim",
                            json_string(requests_resource(requests)));
    if (claims && claims->awaited)
        note(&admitting->needs.awaited, mem_string(claims->awaited));
    admitting->needs.resizable &= !claims;
}

struct pod_needs pod_needs_of(const struct pod_source *source, struct rule_index *rules,
                              const struct config *config)
{
    struct admitting admitting = {source, rules, json_loads(source->constraints, 0, NULL),
                                  .needs = {.least_gpus = 1, .most_gpus = INT_MAX}};
    json_t *pod = json_object_get(admitting.constraints, "pod");
    admitting.pod = pod ? json_incref(pod) : json_object();
    json_object_del(admitting.constraints, "pod");
    if (source->is_template)
        admit(&admitting, config);
    else
        admitting.needs.requests = requests_copy(source->requests);
    add_priority(&admitting);
    add_gpu_source(&admitting);
    add_volumes(&admitting);
    note(&admitting.needs.refusal,
         quota_charges_add(&admitting.needs, admitting.pod,
                           rule_index_in(rules, KIND_QUOTA, source->namespace)));
    admitting.needs.constraints = json_to_text(admitting.constraints);
    json_decref(admitting.constraints);
    json_decref(admitting.pod);
    return admitting.needs;
}

void pod_needs_clear(struct pod_needs *needs)
{
    for (size_t i = 0; i < needs->charge_count; i++) {
        free(needs->charges[i].quota);
        free(needs->charges[i].key);
    }
    free(needs->charges);
    requests_clear(&needs->requests);
    free(needs->constraints);
    free(needs->gpu_range);
    free(needs->refusal);
    free(needs->awaited);
    *needs = (struct pod_needs){0};
}
