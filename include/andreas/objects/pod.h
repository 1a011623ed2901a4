/* A Pod, whoever schedules it. */
#pragma once

#include "andreas/objects/decision.h"
#include "andreas/objects/job_spec.h"
#include "andreas/objects/pod_mishap.h"

#define POD_GATE ANNOTATION_PREFIX "plan"
/* Written when it is bound. */
#define FINISH_ANNOTATION ANNOTATION_PREFIX "predicted-finish"
#define COST_ANNOTATION ANNOTATION_PREFIX "predicted-cost"

enum pod_phase {
    POD_PENDING,
    POD_RUNNING,
    POD_SUCCEEDED,
    POD_FAILED,
};

struct pod {
    struct object object;
    const char *node; /* a shared text; NULL until it is bound */
    enum pod_phase phase;
    bool resident; /* a DaemonSet's or a static one, which stays as long as its node */
    struct requests requests;

    /* The rest is read only for pods that name andreas as their scheduler. */
    struct job_spec *spec;
    char *job_uid;             /* of the job whose decision it has, else of its Job, or NULL */
    char *job_name;            /* likewise, but only while it is gated */
    char *owner_kind;          /* of its controller, while it is gated; or NULL */
    int index;                 /* its completion index, or -1 */
    struct decision *decision; /* NULL unless it is signed; kept only until it is bound */
    int attempt;               /* of that decision, or 0 */
    struct pod_mishap *mishap; /* or NULL */
    bool decided_by_job;       /* the decision is its Job's, not its own */
    bool endless;              /* its controller keeps it running for ever */
    double active_deadline_s;  /* 0 for none */
    bool gated;
    bool other_gates;
    bool unprepared; /* it is bound, and nothing says that its kubelet has prepared its claims */
    char *unschedulable; /* why kube-scheduler could not place it, or NULL */
    const char *stalled; /* why a container cannot start, or NULL; static */
    double finish_s;     /* predicted; 0 if unknown */
    double ran_s;        /* by its containers' own times, once they have ended; else 0 */
    double ended_s;      /* of its last container; 0 if unknown */
    char *acceptance;    /* the result of an acceptance run, or NULL */
};

struct pod *pod_decode(const json_t *json, const struct decoder *decoder);
/* The same, whichever scheduler it names. */
struct pod *pod_decode_offered(const json_t *json, const struct decoder *decoder);

bool pod_has_ended(const struct pod *pod);
/* The UID of the object whose status promises it GPUs: its Job's or its own. */
const char *pod_holder(const struct pod *pod);
bool pod_has_gate(const json_t *json);
