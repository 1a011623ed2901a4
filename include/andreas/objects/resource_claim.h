/* What is asked of DRA: the GPUs of a ResourceClaim or a ResourceClaimTemplate, and so of the pods
 * that cite it. They count as the resource of their driver, like GPUs that are asked for by limits.
 *
 * The GPUs of a claim that several pods share are those of the first that it is reserved for. The
 * others ask for none. */
#pragma once

#include "andreas/objects/object.h"
#include "andreas/objects/requests.h"

struct resource_claim {
    struct object object;
    char *resource;                /* NULL if it is for no GPUs */
    int gpus;                      /* as allocated, else as requested */
    bool takes_all;                /* of a node's GPUs */
    bool selective;                /* by CEL */
    struct resource_list by_class; /* the devices that a ResourceQuota is charged */
    char *first_user;              /* the name of the first pod that it is reserved for, or NULL */
};

/* `kind` is KIND_RESOURCE_CLAIM or KIND_CLAIM_TEMPLATE. */
struct resource_claim *resource_claim_decode(enum object_kind kind, const json_t *json,
                                             const struct config *config);

/* Adds the GPUs of the claims that `spec` cites. That is the spec of `object`, a pod, or of one of
 * its pod templates. A claim that has yet to be seen stands for one GPU if andreas is to hold the
 * object, so that none escapes by being made before its claim. */
void resource_claims_add(struct requests *requests, const json_t *object, const json_t *spec,
                         const struct decoder *decoder);
