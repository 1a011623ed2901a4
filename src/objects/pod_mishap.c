#include "andreas/objects/pod_mishap.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "andreas/base/json.h"
#include "andreas/base/mem.h"
#include "andreas/base/text.h"
#include "andreas/objects/object.h"

/* Times are cut to the second, and the kubelet's own deletion moves deletionTimestamp. */
static const double slack_s = 2;

bool pod_mishap_is_tracked(const json_t *json)
{
    size_t index;
    const json_t *finalizer;
    json_array_foreach (json_at(json, "metadata.finalizers"), index, finalizer)
        if (text_equal(json_string_value(finalizer), JOB_TRACKING_FINALIZER))
            return true;
    return false;
}

static bool is_refusal(const char *reason, const char *message)
{
    static const char *const reasons[] = {"UnexpectedAdmissionError",
                                          "OutOf",
                                          "TopologyAffinityError",
                                          "SMTAlignmentError",
                                          "NodeAffinity",
                                          "NodePorts",
                                          "TaintToleration",
                                          "SysctlForbidden",
                                          "AppArmor",
                                          "PodOS",
                                          "InvalidNodeInfo",
                                          "NodeShutdown"};
    for (size_t i = 0; i < COUNT_OF(reasons); i++)
        if (text_starts(reason, reasons[i]))
            return true;
    return text_starts(message, "Pod was rejected");
}

static char *cause_of(const json_t *json)
{
    const char *message = json_text_or_empty(json, "message");
    return mem_printf("%.60s%s%.240s", json_text_or_empty(json, "reason"), *message ? ": " : "",
                      message);
}

/* What says that the node would not run it: its status, a container's, or NULL. */
static const json_t *refusal_in(const json_t *json)
{
    const json_t *status = json_at(json, "status"), *container;
    if (is_refusal(json_text_or_empty(status, "reason"), json_text_or_empty(status, "message")))
        return status;
    size_t index;
    json_array_foreach (json_at(status, "containerStatuses"), index, container) {
        const json_t *end = json_at(container, "state.terminated");
        if (text_equal(json_text_at(end, "reason"), "StartError") &&
            strstr(json_text_or_empty(end, "message"), "nvidia-container"))
            return end;
    }
    return NULL;
}

static struct pod_mishap refusal_of(const json_t *json, const json_t *refusal, double ended_s)
{
    const char *reason = json_text_or_empty(refusal, "reason");
    bool unexpected = text_equal(reason, "UnexpectedAdmissionError");
    bool out_of = text_starts(reason, "OutOf");
    return (struct pod_mishap){
        .kind = MISHAP_REFUSED,
        .at_s = fmax(fmax(ended_s, json_time_at(json, "status.startTime", 0)),
                     json_time_at(json, "metadata.creationTimestamp", 0)),
        .blames_node = unexpected || out_of,
        .blames_device = unexpected || (out_of && strstr(reason, "/gpu")),
        .cause = cause_of(refusal),
    };
}

/* As PyTorch, the CUDA runtime and driver, TensorFlow, JAX and CuPy word it. */
static bool tells_of_gpu_memory(const char *message)
{
    static const char *const phrases[] = {"CUDA out of memory",
                                          "CUDA error: out of memory",
                                          "HIP out of memory",
                                          "cuda.OutOfMemoryError",
                                          "torch.OutOfMemoryError",
                                          "CUDA_ERROR_OUT_OF_MEMORY",
                                          "cudaErrorMemoryAllocation",
                                          "by allocator GPU_",
                                          "RESOURCE_EXHAUSTED: Out of memory",
                                          "cuda.memory.OutOfMemoryError"};
    for (size_t i = 0; message && i < COUNT_OF(phrases); i++)
        if (strcasestr(message, phrases[i]))
            return true;
    return false;
}

/* The end of a container that ran out of GPU memory, or NULL. */
static const json_t *out_of_memory_in(const json_t *json)
{
    size_t index;
    const json_t *container;
    json_array_foreach (json_at(json, "status.containerStatuses"), index, container) {
        const json_t *end = json_at(container, "state.terminated");
        end = end ? end : json_at(container, "lastState.terminated");
        if (end && json_int_at(end, "exitCode", 0) &&
            tells_of_gpu_memory(json_text_of(end, "message")))
            return end;
    }
    return NULL;
}

struct pod_mishap *pod_mishap_read(const json_t *json, double ended_s)
{
    const char *phase = json_text_at(json, "status.phase");
    bool failed = text_equal(phase, "Failed"), succeeded = text_equal(phase, "Succeeded");
    double deleted_s = json_time_at(json, "metadata.deletionTimestamp", 0);
    if (!*json_text_or_empty(json, "spec.nodeName"))
        return NULL;
    const json_t *exhausted = succeeded ? NULL : out_of_memory_in(json);
    if (!(failed || deleted_s || exhausted))
        return NULL;
    if (deleted_s)
        deleted_s -= json_number_at(json, "metadata.deletionGracePeriodSeconds", 0);
    const json_t *disruption = object_condition(json, "DisruptionTarget");
    double evicted_s =
        object_condition_is(disruption, "True")
            ? json_time_at(disruption, "lastTransitionTime", fmax(deleted_s, ended_s))
            : 0;
    /* A drain also evicts pods that ended long ago. */
    bool over = (failed || succeeded) && ended_s;
    bool uncounted = pod_mishap_is_tracked(json);
    struct pod_mishap mishap;
    const json_t *refusal = failed ? refusal_in(json) : NULL;
    if (refusal)
        mishap = refusal_of(json, refusal, ended_s);
    else if (evicted_s && !(over && ended_s < evicted_s - slack_s))
        mishap = (struct pod_mishap){MISHAP_EVICTED, evicted_s, .cause = cause_of(disruption)};
    else if (exhausted && (failed || !deleted_s))
        mishap = (struct pod_mishap){.kind = MISHAP_OUT_OF_MEMORY,
                                     .at_s = json_time_at(exhausted, "finishedAt", ended_s)};
    else if (uncounted && deleted_s && !(over && ended_s < deleted_s - slack_s))
        mishap = (struct pod_mishap){.kind = MISHAP_DELETED, .at_s = deleted_s};
    else if (uncounted && failed)
        mishap = (struct pod_mishap){.kind = MISHAP_FAILED, .at_s = ended_s};
    else
        return NULL;
    mishap.uncounted = uncounted;
    return mem_copy(&mishap, 1, sizeof mishap);
}

void pod_mishap_free(struct pod_mishap *mishap)
{
    if (mishap)
        free(mishap->cause);
    free(mishap);
}
