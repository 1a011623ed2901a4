/* The andreas.io/decision annotation: what the planner released a job to. It is written on a Job's
 * pod template, signed for the Job, or on a gated pod, signed for that pod. */
#pragma once

#include "andreas/objects/job_status.h"

#define DECISION_ANNOTATION ANNOTATION_PREFIX "decision"
#define DECISION_SPARE_KEY "spareNodes"

struct decision {
    bool pass; /* the pod is not planned and was gated by mistake; nothing else is set */
    int attempt;
    double issued_s;
    char gpu_type[GPU_NAME_SIZE];
    int gpus; /* per pod */
    int pods; /* that start together */
    bool gang;
    bool via_kueue; /* it was given through an AdmissionCheck */
    struct pod_set_assignments pod_sets;
    struct names nodes; /* for the pods of the object that it is signed for, unless very many */
    struct names spare; /* more nodes for their pins; with none, they are not pinned. See pin.h */
    char pool[64];      /* the scaling pool that must grow for it, or "" */
    char grid[40];      /* of a stencil, "2x2x1", or "" */
    /* Of an operator's job, whose pods have other controllers: its UID and namespace, and the nodes
     * that have room for its pods without GPUs. */
    char job[64], namespace[64];
    struct names room;
    double finish_s;
    double cost;
    double late_cost; /* the notional part of that */
};

/* NULL unless the text was signed for this UID. */
struct decision *decision_read(const char *text, const struct sign_key *key, const char *uid);
/* NULL unless it is signed for the job that it names, and that is of this namespace. */
struct decision *decision_read_named(const char *text, const struct sign_key *key,
                                     const char *namespace);
char *decision_write(const struct decision *decision, const struct sign_key *key, const char *uid);
void decision_free(struct decision *decision);

/* Whether it is still in force, by the latest known status (or NULL) of the object that it is
 * signed for. A new one stands while the cache has yet to hear of it. */
bool decision_stands(const struct decision *decision, const struct job_status *status,
                     double now_s);
