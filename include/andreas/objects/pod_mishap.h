/* How a bound pod came to stop, or never to start, other than by finishing its work. */
#pragma once

#include <stdbool.h>

#include <jansson.h>

/* The Job controller counts the end of a pod that has this finalizer, and then takes it off. It
 * also takes it off the pods that it deletes itself, which it does not count. */
#define JOB_TRACKING_FINALIZER "batch.kubernetes.io/job-tracking"

enum pod_mishap_kind {
    MISHAP_FAILED,        /* by its own exit, for all that it says */
    MISHAP_DELETED,       /* by neither its Job nor an eviction */
    MISHAP_EVICTED,       /* by a drain, a scheduler, a taint or its kubelet */
    MISHAP_REFUSED,       /* by its kubelet, which never ran it */
    MISHAP_OUT_OF_MEMORY, /* of a GPU; the pod has failed, or restarts its container */
};

struct pod_mishap {
    enum pod_mishap_kind kind;
    double at_s;
    bool uncounted;     /* its Job has yet to count its end */
    bool blames_node;   /* it was refused for want of something that the node claims to have */
    bool blames_device; /* and that is a device */
    char *cause;        /* of an eviction or a refusal, in Kubernetes' words; else NULL */
};

bool pod_mishap_is_tracked(const json_t *json);

/* `ended_s` is when its last container ended, or 0. NULL if nothing of the kind has happened. */
struct pod_mishap *pod_mishap_read(const json_t *json, double ended_s);
void pod_mishap_free(struct pod_mishap *mishap);
