/* What a pod's spec says about where it may run. */
#pragma once

#include "andreas/model/gpu_needs.h"
#include "andreas/objects/node.h"

/* As compact JSON, equal for equal constraints: its nodeSelector, required node affinity and
 * tolerations, and under "pod" the part of the spec that pod_needs.h reads. The caller frees it. */
char *constraints_text(const json_t *spec, const char *gpu_resource, const struct config *config);
/* The same for a pod that has yet to be admitted, with its nodeName and its containers' resources.
 */
char *constraints_of_template(const json_t *spec, const char *gpu_resource,
                              const struct config *config);

/* Replaces such a text by one that also allows spot nodes. */
void constraints_allow_spot(char **text);
/* Replaces it by one that allows only nodes whose GPUs of that resource meet the needs. */
void constraints_require_gpus(char **text, const char *resource, struct gpu_needs needs);

/* A copy without what those two add. The caller frees it. */
char *constraints_without_terms(const char *text);

/* Such a text with more of "selector" and "tolerations"; `more` may be NULL. The caller frees it.
 */
char *constraints_with(const char *text, const json_t *more);

/* What keeps a pod off a node, in the order in which they are tried. */
enum node_refusal {
    REFUSED_BY_DRIVER, /* its GPUs are offered only by DRA, or only by a device plugin */
    REFUSED_BY_GPUS,
    REFUSED_BY_NAME,
    REFUSED_BY_SELECTOR,
    REFUSED_BY_AFFINITY,
    REFUSED_BY_RUNTIME_CLASS,
    REFUSED_BY_VOLUME,
    REFUSED_BY_SPOT,
    REFUSED_BY_TAINT,
    REFUSED_FOR_NOW, /* by a taint that stands for a cordon or a condition of the node */
    NOT_REFUSED,
};

struct constraints;

/* Of such a text, to which "runtimeClass" (a nodeSelector), "byLimit" and "byClaim" (each a
 * resource) and "volumes" (see volumes.h) may have been added. NULL constrains nothing. */
struct constraints *constraints_new(const char *text);
void constraints_free(struct constraints *constraints);

/* *detail, unless NULL, gets the taint's key, the volume's claim or the nodeName, borrowed. */
enum node_refusal constraints_refusal(const struct constraints *constraints,
                                      const struct node *node, const char **detail);
bool constraints_allow(const struct constraints *constraints, const struct node *node);
