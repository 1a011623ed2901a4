/* A pin is a required node affinity that names a pod's planned nodes and its decision's spare ones.
 * kube-scheduler then filters those alone, and not the whole cluster. It cannot be taken back. */
#pragma once

#include "andreas/base/names.h"

/* Where the pin goes in a pod. */
#define PIN_PATH "spec.affinity.nodeAffinity"
#define PIN_KEY "requiredDuringSchedulingIgnoredDuringExecution"

enum pin_state {
    PIN_IMPOSSIBLE,
    PIN_POSSIBLE,
    PIN_ON,
};

/* False if the pod spec has a required node affinity of its own, or a rule that andreas does not
 * weigh and that could keep it off all the nodes of a pin. */
bool pin_is_possible(const json_t *spec);

/* For PIN_KEY, a new reference. Each name is used once. */
json_t *pin_of(const struct names *planned, const struct names *spare);

/* Whether the pod's required node affinity is a pin. */
bool pin_is_on(const json_t *pod);
