#include "andreas/objects/rule.h"

#include <stdlib.h>

#include "andreas/base/digest.h"
#include "andreas/base/json.h"
#include "andreas/base/mem.h"

const char *const zone_labels[4] = {"topology.kubernetes.io/zone", "topology.kubernetes.io/region",
                                    "failure-domain.beta.kubernetes.io/zone",
                                    "failure-domain.beta.kubernetes.io/region"};

static const struct {
    enum object_kind kind;
    const char *key, *path;
} members[] = {
    {KIND_FLAVOR, "selector", "spec.nodeLabels"},
    {KIND_FLAVOR, "tolerations", "spec.tolerations"},
    {KIND_LIMIT_RANGE, "limits", "spec.limits"},
    {KIND_RUNTIME_CLASS, "overhead", "overhead.podFixed"},
    {KIND_RUNTIME_CLASS, "selector", "scheduling.nodeSelector"},
    {KIND_RUNTIME_CLASS, "tolerations", "scheduling.tolerations"},
    {KIND_PRIORITY_CLASS, "default", "globalDefault"},
    {KIND_PRIORITY_CLASS, "value", "value"},
    {KIND_PRIORITY_CLASS, "preemption", "preemptionPolicy"},
    {KIND_STORAGE_CLASS, "binding", "volumeBindingMode"},
    {KIND_STORAGE_CLASS, "topologies", "allowedTopologies"},
    {KIND_CLAIM, "volume", "spec.volumeName"},
    {KIND_CLAIM, "class", "spec.storageClassName"},
    {KIND_VOLUME, "terms", "spec.nodeAffinity.required.nodeSelectorTerms"},
};

static void rule_clear(struct object *object)
{
    free(((struct cluster_rule *)object)->text);
}

struct cluster_rule *rule_decode(enum object_kind kind, const json_t *json)
{
    struct cluster_rule *rule = object_new(sizeof *rule, kind, json, rule_clear);
    json_t *kept = json_object();
    for (size_t i = 0; i < COUNT_OF(members); i++)
        if (members[i].kind == kind && json_at(json, members[i].path))
            json_object_set(kept, members[i].key, json_at(json, members[i].path));
    for (size_t i = 0; kind == KIND_VOLUME && i < COUNT_OF(zone_labels); i++) {
        json_t *zone = json_object_get(json_at(json, "metadata.labels"), zone_labels[i]);
        if (zone)
            json_put(kept, "zones", zone_labels[i], json_incref(zone));
    }
    if (json_object_get(json_at(json, "metadata.annotations"), "pv.kubernetes.io/bind-completed"))
        json_object_set_new(kept, "bound", json_true());
    rule->text = json_to_text(kept);
    json_decref(kept);
    rule->object.digest =
        digest_text(digest_text(rule->object.digest, rule->object.uid), rule->text);
    return rule;
}

json_t *rule_members(const struct cluster_rule *rule)
{
    return rule ? json_loads(rule->text, 0, NULL) : NULL;
}
