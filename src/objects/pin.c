#include "andreas/objects/pin.h"

#include <string.h>

#include "andreas/base/json.h"
#include "andreas/base/mem.h"
#include "andreas/objects/decision.h"

bool pin_is_possible(const json_t *spec)
{
    static const char *const rules[] = {
        "affinity.nodeAffinity." PIN_KEY, "affinity.podAffinity." PIN_KEY,
        "affinity.podAntiAffinity." PIN_KEY, "topologySpreadConstraints", "resourceClaims"};
    for (size_t i = 0; i < COUNT_OF(rules); i++) {
        const json_t *rule = json_at(spec, rules[i]);
        if (json_array_size(rule) || json_object_size(rule))
            return false;
    }
    return true;
}

/* Kubernetes takes only one name in each. */
static void add_terms(json_t *terms, const struct names *nodes)
{
    for (size_t i = 0; i < nodes->count; i++)
        if (!names_count(&(struct names){nodes->items, i}, nodes->items[i]))
            json_array_append_new(terms, json_pack("{s[{ss ss s[s]}]}", "matchFields", "key",
                                                   "metadata.name", "operator", "In", "values",
                                                   nodes->items[i]));
}

json_t *pin_of(const struct names *planned, const struct names *spare)
{
    json_t *terms = json_array();
    add_terms(terms, planned);
    add_terms(terms, spare);
    return json_pack("{so}", "nodeSelectorTerms", terms);
}

/* The decision's signature is not checked: whoever forges one only hides their own pod's affinity
 * from the planner. */
bool pin_is_on(const json_t *pod)
{
    const char *decision = json_text_of(json_at(pod, ANNOTATIONS), DECISION_ANNOTATION);
    const json_t *term, *terms = json_at(pod, PIN_PATH "." PIN_KEY ".nodeSelectorTerms");
    size_t index;
    json_array_foreach (terms, index, term)
        if (json_object_get(term, "matchExpressions"))
            return false;
    return terms && decision && strstr(decision, "\"" DECISION_SPARE_KEY "\":");
}
