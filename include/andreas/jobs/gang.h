/* An object that says which pods must start together, and that andreas never writes: an MPIJob, a
 * RayCluster, a LeaderWorkerSet, or a pod group of Kubernetes' own. Its pods wait behind the gate.
 */
#pragma once

#include "andreas/jobs/job.h"
#include "andreas/objects/membership.h"

struct gang_role {
    char *name;
    int least;  /* pods; any more are spares, and do not make up for those of another role */
    bool later; /* its pods may be made only once others run, so it counts from the first of them */
    int gpus;   /* of each pod, by its template; 0 if it has none */
};

struct pod_gang {
    /* What its pods take from their owner: only submit_s, endless, hold and outcome. No spec. */
    struct job job;
    struct gang_role *roles; /* only those that andreas waits for */
    size_t role_count;
    bool of_job;           /* it is a RayJob's cluster */
    char *terms;           /* from job_spec_terms(), for its pods; NULL for none */
    struct config *config; /* a reference, if it has terms */
};

/* For the kinds that a struct membership names. */
struct pod_gang *gang_decode(enum object_kind kind, const json_t *json,
                             const struct decoder *decoder);

/* Whether it is the owner of its pods, and not only their group. */
bool gang_kind_owns_pods(enum object_kind kind);
bool gang_owns_pods(const struct pod_gang *gang);
/* An index into gang->roles, or -1. */
int gang_role_of(const struct pod_gang *gang, const struct membership *member);
/* The minimum of a role in this member's group. */
int gang_least(const struct pod_gang *gang, size_t role, const struct membership *member);
