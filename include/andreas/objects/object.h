/* What all decoded objects share. They never change once decoded, so any thread that holds a
 * reference may read them. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

#include "andreas/base/sign.h"
#include "andreas/config/config.h"

#define SCHEDULER_NAME "andreas"
#define ANNOTATIONS "metadata.annotations"

enum object_kind {
    KIND_NODE,
    KIND_POD,
    KIND_JOB,
    KIND_BUDGET,
    KIND_QUOTA,
    KIND_PROFILE,
    KIND_LEDGER,
    KIND_NAMESPACE,
    KIND_MPI_JOB, /* this and the next four are each a struct pod_gang */
    KIND_RAY_CLUSTER,
    KIND_LEADER_WORKER_SET,
    KIND_POD_GROUP,    /* Kubernetes' own, from 1.36 */
    KIND_POD_WORKLOAD, /* the same in 1.35 */
    KIND_WORKLOAD,     /* Kueue's, like the next two */
    KIND_ADMISSION_CHECK,
    KIND_FLAVOR,      /* a struct cluster_rule */
    KIND_LIMIT_RANGE, /* this and the next five are each a struct cluster_rule */
    KIND_RUNTIME_CLASS,
    KIND_PRIORITY_CLASS,
    KIND_STORAGE_CLASS,
    KIND_CLAIM, /* of a volume */
    KIND_VOLUME,
    KIND_RESOURCE_SLICE, /* this and the rest are of DRA, and stay inside the cache */
    KIND_DEVICE_CLASS,
    KIND_RESOURCE_CLAIM,
    KIND_CLAIM_TEMPLATE,
    KIND_COUNT,
};

/* The first member of every decoded struct. */
struct object {
    atomic_int references;
    enum object_kind kind;
    const char *uid; /* none of the three is NULL */
    const char *namespace;
    const char *name;
    uint64_t version;
    uint64_t digest; /* of what a plan depends on */
    double created_s;
    double deleted_s; /* when its grace period ends; 0 if it is not being deleted */
    void (*clear)(struct object *object);
};

/* How decoding finds the ResourceClaims and templates that a pod cites. */
struct claim_finder {
    /* Returns a reference. NULL sets *awaited if the cluster has DRA, so that one may yet come. */
    void *(*find)(void *context, enum object_kind kind, const char *namespace, const char *name,
                  bool *awaited);
    void *context;
};

/* What decoding depends on. */
struct decoder {
    const struct config *config;
    struct sign_key key;
    struct claim_finder claims; /* optional */
};

/* Allocates `size` zeroed bytes, starting with a struct object filled from the metadata. */
void *object_new(size_t size, enum object_kind kind, const json_t *json,
                 void (*clear)(struct object *object));
/* The same, for another reading of `original`, whose texts it borrows. */
void *object_alias(size_t size, const struct object *original,
                   void (*clear)(struct object *object));
/* Both take any decoded struct, or NULL. */
void *object_keep(const void *object);
void object_drop(void *object);

/* Whether objects of the kind are found by name, and not by UID. */
bool object_kind_is_named(enum object_kind kind);

/* Makes a merge patch apply only to this version of an object, and returns it. */
json_t *object_guard(json_t *patch, uint64_t version);

/* The entry of ownerReferences that controls it, or NULL. */
const json_t *object_controller(const json_t *json);
/* The entry of status.conditions of this type, or NULL. */
const json_t *object_condition(const json_t *json, const char *type);
bool object_condition_is(const json_t *condition, const char *status);
