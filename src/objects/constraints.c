#include "andreas/objects/constraints.h"

#include <stdlib.h>
#include <string.h>

#include "andreas/base/json.h"
#include "andreas/base/mem.h"
#include "andreas/base/text.h"
#include "andreas/objects/requests.h"
#include "andreas/objects/rule.h"

static void put(json_t *object, const char *key, json_t *value)
{
    if (json_object_size(value) || json_array_size(value) || json_string_length(value) ||
        json_is_true(value))
        json_object_set(object, key, value);
    json_decref(value);
}

static void keep(json_t *to, const json_t *from, const char *key)
{
    put(to, key, json_incref(json_object_get(from, key)));
}

static bool has_foreign_term(const json_t *terms)
{
    size_t index;
    const json_t *entry;
    json_array_foreach (terms, index, entry) {
        const json_t *weighted = json_object_get(entry, "podAffinityTerm"),
                     *term = weighted ? weighted : entry;
        if (json_array_size(json_at(term, "namespaces")) ||
            json_is_object(json_at(term, "namespaceSelector")))
            return true;
    }
    return false;
}

static bool crosses_namespaces(const json_t *affinity)
{
    static const char *const kinds[] = {"podAffinity", "podAntiAffinity"};
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        const char *strength;
        json_t *terms;
        json_object_foreach (json_object_get(affinity, kinds[i]), strength, terms)
            if (has_foreign_term(terms))
                return true;
    }
    return false;
}

static void put_volumes(json_t *pod, const json_t *spec, bool is_template)
{
    json_t *claims = json_array(), *made = json_array(), *volume;
    size_t index;
    json_array_foreach (json_object_get(spec, "volumes"), index, volume) {
        const json_t *claim = json_at(volume, "ephemeral.volumeClaimTemplate.spec");
        if (json_text_at(volume, "persistentVolumeClaim.claimName"))
            json_array_append(claims, json_at(volume, "persistentVolumeClaim.claimName"));
        if (claim && is_template)
            json_array_append_new(made, json_pack("{sO* sO*}", "class",
                                                  json_at(claim, "storageClassName"), "storage",
                                                  json_at(claim, "resources.requests.storage")));
    }
    put(pod, "claims", claims);
    put(pod, "ephemeralClaims", made);
}

/* Without their names, which would tell equal pods apart. */
static void put_containers(json_t *pod, const json_t *spec, const char *key)
{
    json_t *containers = json_array(), *container, *port;
    size_t index, port_index;
    json_array_foreach (json_object_get(spec, key), index, container) {
        json_t *kept = json_object(), *ports = json_array();
        keep(kept, container, "resources");
        keep(kept, container, "restartPolicy");
        json_array_foreach (json_object_get(container, "ports"), port_index, port)
            if (requests_host_port(spec, port))
                json_array_append_new(ports, json_pack("{si sO* sO*}", "hostPort",
                                                       requests_host_port(spec, port), "protocol",
                                                       json_at(port, "protocol"), "hostIP",
                                                       json_at(port, "hostIP")));
        put(kept, "ports", ports);
        json_array_append_new(containers, kept);
    }
    put(pod, key, containers);
}

static char *text_of(const json_t *spec, bool is_template, const char *gpu_resource,
                     const struct config *config)
{
    json_t *constraints = json_pack(
        "{sO* sO* sO* ss*}", "selector", json_at(spec, "nodeSelector"), "terms",
        json_at(spec, "affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution."
                      "nodeSelectorTerms"),
        "tolerations", json_at(spec, "tolerations"), "gpuTaint",
        config->tolerate_gpu_taint ? gpu_resource : NULL);
    json_t *pod = json_object();
    keep(pod, spec, "priorityClassName");
    put(pod, "terminating",
        json_boolean(json_is_number(json_object_get(spec, "activeDeadlineSeconds"))));
    put(pod, "crossesNamespaces",
        json_boolean(crosses_namespaces(json_object_get(spec, "affinity"))));
    put_volumes(pod, spec, is_template);
    if (is_template) {
        keep(constraints, spec, "nodeName");
        keep(pod, spec, "runtimeClassName");
        keep(pod, spec, "overhead");
        keep(pod, spec, "resources");
        put_containers(pod, spec, "initContainers");
        put_containers(pod, spec, "containers");
    }
    put(constraints, "pod", pod);
    char *text = json_to_text(constraints);
    json_decref(constraints);
    return text;
}

char *constraints_text(const json_t *spec, const char *gpu_resource, const struct config *config)
{
    return text_of(spec, false, gpu_resource, config);
}

char *constraints_of_template(const json_t *spec, const char *gpu_resource,
                              const struct config *config)
{
    return text_of(spec, true, gpu_resource, config);
}

char *constraints_with(const char *text, const json_t *more)
{
    json_t *selector = json_at(more, "selector"), *tolerations = json_at(more, "tolerations");
    if (!json_object_size(selector) && !json_array_size(tolerations))
        return mem_string(text);
    json_t *constraints = json_loads(text, 0, NULL), *all = json_array(), *value;
    const char *key;
    json_object_foreach (selector, key, value)
        json_put(constraints, "selector", key, json_incref(value));
    json_array_extend(all, json_at(constraints, "tolerations"));
    json_array_extend(all, tolerations);
    put(constraints, "tolerations", all);
    char *longer = json_to_text(constraints);
    json_decref(constraints);
    return longer;
}

void constraints_allow_spot(char **text)
{
    const char *members = *text + strlen("{");
    char *longer = mem_printf("{\"spot\":true%s%s", *members == '}' ? "" : ",", members);
    free(*text);
    *text = longer;
}

void constraints_require_gpus(char **text, const char *resource, struct gpu_needs needs)
{
    if (!*resource || !(needs.memory_gib || needs.types || needs.whole))
        return;
    json_t *constraints = json_loads(*text, 0, NULL);
    json_object_set_new(constraints, "gpus",
                        json_pack("{ss sf ss* sb}", "resource", resource, "memory",
                                  needs.memory_gib, "types", needs.types, "whole", needs.whole));
    free(*text);
    *text = json_to_text(constraints);
    json_decref(constraints);
}

char *constraints_without_terms(const char *text)
{
    json_t *constraints = json_loads(text, 0, NULL);
    json_object_del(constraints, "spot");
    json_object_del(constraints, "gpus");
    char *shorter = json_to_text(constraints);
    json_decref(constraints);
    return shorter;
}

struct toleration {
    const char *key, *effect; /* empty for any */
    const char *value;        /* NULL for any */
};

/* What is asked of each of thousands of nodes is looked up once. The rest borrows from `json`. */
struct constraints {
    json_t *json;
    const char *by_claim, *by_limit, *node_name, *gpu_taint, *gpu_resource;
    struct gpu_needs gpu_needs;
    const json_t *selector, *terms, *runtime_class, *volumes;
    bool spot;
    size_t toleration_count;
    struct toleration tolerations[];
};

struct constraints *constraints_new(const char *text)
{
    json_t *json = text ? json_loads(text, 0, NULL) : NULL;
    const json_t *gpus = json_object_get(json, "gpus"), *entry;
    const json_t *tolerations = json_object_get(json, "tolerations");
    size_t count = json_array_size(tolerations), index;
    struct constraints *constraints =
        mem_array(1, sizeof *constraints + count * sizeof *constraints->tolerations);
    *constraints = (struct constraints){
        .json = json,
        .by_claim = json_text_of(json, "byClaim"),
        .by_limit = json_text_of(json, "byLimit"),
        .node_name = json_text_of(json, "nodeName"),
        .gpu_taint = json_text_of(json, "gpuTaint"),
        .gpu_resource = json_text_of(gpus, "resource"),
        .gpu_needs = {json_number_at(gpus, "memory", 0), json_text_of(gpus, "types"),
                      json_true_at(gpus, "whole")},
        .selector = json_object_get(json, "selector"),
        .terms = json_object_get(json, "terms"),
        .runtime_class = json_object_get(json, "runtimeClass"),
        .volumes = json_object_get(json, "volumes"),
        .spot = json_object_get(json, "spot"),
        .toleration_count = count,
    };
    json_array_foreach (tolerations, index, entry)
        constraints->tolerations[index] = (struct toleration){
            json_text_or_empty(entry, "key"), json_text_or_empty(entry, "effect"),
            text_equal(json_text_at(entry, "operator"), "Exists")
                ? NULL
                : json_text_or_empty(entry, "value")};
    return constraints;
}

void constraints_free(struct constraints *constraints)
{
    if (constraints)
        json_decref(constraints->json);
    free(constraints);
}

static bool gpus_allow(const struct constraints *constraints, const struct node *node)
{
    int kind = constraints->gpu_resource ? node_find_gpus(node, constraints->gpu_resource) : -1;
    return kind < 0 ||
           gpu_needs_refusal(&constraints->gpu_needs, &node->gpus[kind].type) == GPU_SUITS;
}

static bool driver_allows(const struct constraints *constraints, const struct node *node)
{
    for (const struct node_gpus *gpus = node->gpus; gpus < node->gpus + node->gpu_kinds; gpus++)
        if ((!gpus->by_claim && text_equal(constraints->by_claim, gpus->resource)) ||
            (!gpus->by_limit && text_equal(constraints->by_limit, gpus->resource)))
            return false;
    return true;
}

static bool tolerates(const struct toleration *toleration, const struct taint *taint)
{
    return (!*toleration->key || text_equal(toleration->key, taint->key)) &&
           (!*toleration->effect || text_equal(toleration->effect, taint->effect)) &&
           (!toleration->value || text_equal(toleration->value, taint->value));
}

static bool is_tolerated(const struct constraints *constraints, const struct taint *taint)
{
    for (size_t i = 0; i < constraints->toleration_count; i++)
        if (tolerates(&constraints->tolerations[i], taint))
            return true;
    return text_equal(constraints->gpu_taint, taint->key);
}

/* Of a node that an autoscaler has yet to add, only the labels in the configuration are known. It
 * is taken to have the others that a volume or a RuntimeClass asks for, but not to be any one host.
 */
static bool is_unknown(const struct node *node, const char *key)
{
    return !*node->object.name && !labels_get(&node->labels, key) &&
           !text_equal(key, "kubernetes.io/hostname");
}

/* A term with no expression matches nothing. */
static bool term_matches(const json_t *term, const struct node *node, bool hopeful)
{
    const json_t *entry, *fields = json_at(term, "matchFields");
    const json_t *expressions = json_at(term, "matchExpressions");
    size_t index;
    json_array_foreach (fields, index, entry)
        if (!labels_value_satisfies(node->object.name, entry))
            return false;
    json_array_foreach (expressions, index, entry) {
        const char *key = json_text_or_empty(entry, "key");
        if (!(hopeful && is_unknown(node, key)) &&
            !labels_value_satisfies(labels_get(&node->labels, key), entry))
            return false;
    }
    return json_array_size(fields) + json_array_size(expressions) > 0;
}

static bool terms_allow(const json_t *terms, const struct node *node, bool hopeful)
{
    size_t index;
    const json_t *term;
    json_array_foreach (terms, index, term)
        if (term_matches(term, node, hopeful))
            return true;
    return !terms;
}

static bool runtime_allows(const json_t *selector, const struct node *node)
{
    const char *key;
    json_t *value;
    json_object_foreach ((json_t *)selector, key, value)
        if (!is_unknown(node, key) &&
            !text_equal(labels_get(&node->labels, key), json_string_value(value)))
            return false;
    return true;
}

/* A volume's label may list zones, as in "a__b". */
static bool lists_zone(const char *zones, const char *zone)
{
    for (const char *end; zone && zones; zones = end ? end + 2 : NULL) {
        end = strstr(zones, "__");
        if ((end ? (size_t)(end - zones) : strlen(zones)) == strlen(zone) &&
            text_starts(zones, zone))
            return true;
    }
    return false;
}

/* A node with none of these labels is in every zone. */
static bool zones_allow(const json_t *zones, const struct node *node)
{
    bool has_any = false, matches = true;
    for (size_t i = 0; zones && i < COUNT_OF(zone_labels); i++) {
        const char *own = labels_get(&node->labels, zone_labels[i]),
                   *wanted = json_text_of(zones, zone_labels[i]);
        const char *newer = zone_labels[i % 2];
        has_any |= own != NULL;
        own = own ? own : labels_get(&node->labels, newer);
        matches &= !wanted || lists_zone(wanted, own) || (!own && is_unknown(node, newer));
    }
    return matches || !has_any;
}

/* A pod that names its node passes no scheduler, and a kubelet heeds only NoExecute. */
static enum node_refusal taint_refusal(const struct constraints *constraints,
                                       const struct node *node, const char **detail)
{
    enum node_refusal refusal = NOT_REFUSED;
    for (const struct taint *taint = node->taints; taint < node->taints + node->taint_count;
         taint++) {
        if (is_tolerated(constraints, taint) ||
            (constraints->node_name && !text_equal(taint->effect, "NoExecute")))
            continue;
        *detail = taint->key;
        if (!text_starts(taint->key, "node.kubernetes.io/"))
            return REFUSED_BY_TAINT;
        refusal = REFUSED_FOR_NOW;
    }
    return refusal;
}

enum node_refusal constraints_refusal(const struct constraints *constraints,
                                      const struct node *node, const char **detail)
{
    const char *ignored;
    detail = detail ? detail : &ignored;
    if (!driver_allows(constraints, node))
        return REFUSED_BY_DRIVER;
    if (!gpus_allow(constraints, node))
        return REFUSED_BY_GPUS;
    if (constraints->node_name && !text_equal(constraints->node_name, node->object.name)) {
        *detail = constraints->node_name;
        return REFUSED_BY_NAME;
    }
    if (!labels_include(&node->labels, constraints->selector))
        return REFUSED_BY_SELECTOR;
    if (!terms_allow(constraints->terms, node, false))
        return REFUSED_BY_AFFINITY;
    if (!runtime_allows(constraints->runtime_class, node))
        return REFUSED_BY_RUNTIME_CLASS;
    size_t index;
    const json_t *volume;
    json_array_foreach (constraints->volumes, index, volume)
        if (!terms_allow(json_object_get(volume, "terms"), node, true) ||
            !zones_allow(json_object_get(volume, "zones"), node)) {
            *detail = json_text_of(volume, "claim");
            return REFUSED_BY_VOLUME;
        }
    if (node_is_spot(node) && !constraints->spot)
        return REFUSED_BY_SPOT;
    return taint_refusal(constraints, node, detail);
}

bool constraints_allow(const struct constraints *constraints, const struct node *node)
{
    return constraints_refusal(constraints, node, NULL) == NOT_REFUSED;
}
