#include "andreas/objects/pod.h"

#include <math.h>
#include <stdlib.h>

#include "andreas/base/digest.h"
#include "andreas/base/json.h"
#include "andreas/base/mem.h"
#include "andreas/base/shared_text.h"
#include "andreas/base/text.h"
#include "andreas/base/timefmt.h"
#include "andreas/objects/resource_claim.h"

static enum pod_phase phase_of(const json_t *json)
{
    const char *phase = json_text_at(json, "status.phase");
    return text_equal(phase, "Running")     ? POD_RUNNING
           : text_equal(phase, "Succeeded") ? POD_SUCCEEDED
           : text_equal(phase, "Failed")    ? POD_FAILED
                                            : POD_PENDING;
}

bool pod_has_gate(const json_t *json)
{
    size_t index;
    const json_t *gate;
    json_array_foreach (json_at(json, "spec.schedulingGates"), index, gate)
        if (text_equal(json_text_at(gate, "name"), POD_GATE))
            return true;
    return false;
}

static void read_decision(struct pod *pod, const json_t *annotations, const struct sign_key *key)
{
    const char *text = json_text_of(annotations, DECISION_ANNOTATION);
    if (pod->job_uid)
        pod->decision = decision_read(text, key, pod->job_uid);
    pod->decided_by_job = pod->decision;
    if (!pod->decision)
        pod->decision = decision_read(text, key, pod->object.uid);
    if (!pod->decision && pod->spec->controller &&
        (pod->decision = decision_read_named(text, key, pod->object.namespace))) {
        free(pod->job_uid);
        pod->job_uid = mem_string(pod->decision->job);
        pod->decided_by_job = true;
        pod->index = -1; /* each Job of a JobSet counts from 0 */
    }
    pod->attempt = pod->decision ? pod->decision->attempt : 0;
    if (pod->node) {
        decision_free(pod->decision);
        pod->decision = NULL;
    }
}

static const char *stall_of(const json_t *statuses)
{
    static const char *const reasons[] = {"ErrImagePull", "ImagePullBackOff", "InvalidImageName",
                                          "ErrImageNeverPull", "CreateContainerConfigError"};
    size_t index;
    const json_t *status;
    json_array_foreach (statuses, index, status)
        for (size_t i = 0; i < COUNT_OF(reasons); i++)
            if (text_equal(json_text_at(status, "state.waiting.reason"), reasons[i]))
                return reasons[i];
    return NULL;
}

static bool has_begun(const json_t *statuses)
{
    size_t index;
    const json_t *status;
    json_array_foreach (statuses, index, status)
        if (!json_at(status, "state.waiting") || json_int_at(status, "restartCount", 0))
            return true;
    return false;
}

/* A kubelet prepares claims before it makes the pod's sandbox. */
static bool may_be_unprepared(const struct pod *pod, const json_t *json)
{
    return requests_claims(&pod->requests) && pod->node && pod->phase == POD_PENDING &&
           !pod->stalled &&
           !object_condition_is(object_condition(json, "PodReadyToStartContainers"), "True") &&
           !has_begun(json_at(json, "status.initContainerStatuses"));
}

static void read_status(struct pod *pod, const json_t *json)
{
    pod->stalled = stall_of(json_at(json, "status.initContainerStatuses"));
    pod->stalled =
        pod->stalled ? pod->stalled : stall_of(json_at(json, "status.containerStatuses"));
    pod->unprepared = may_be_unprepared(pod, json);
    const json_t *scheduled = object_condition(json, "PodScheduled");
    if (!pod->node && text_equal(json_text_at(scheduled, "reason"), "Unschedulable"))
        pod->unschedulable = mem_printf("%.300s", json_text_or_empty(scheduled, "message"));
    size_t index;
    const json_t *status;
    json_array_foreach (json_at(json, "status.containerStatuses"), index, status) {
        double finished_s = json_time_at(status, "state.terminated.finishedAt", 0);
        double started_s = json_time_at(status, "state.terminated.startedAt", 0);
        pod->ended_s = fmax(pod->ended_s, finished_s);
        pod->ran_s = fmax(pod->ran_s, started_s > 0 ? finished_s - started_s : 0);
    }
}

static void read_managed(struct pod *pod, const json_t *json, const struct decoder *decoder)
{
    const json_t *annotations = json_at(json, "metadata.annotations");
    const json_t *owner = object_controller(json);
    if (text_equal(json_text_at(owner, "kind"), "Job") &&
        text_equal(json_text_at(owner, "apiVersion"), "batch/v1"))
        pod->job_uid = mem_string(json_text_or_empty(owner, "uid"));
    pod->endless = text_equal(json_text_at(owner, "apiVersion"), "apps/v1");
    pod->active_deadline_s = json_number_at(json, "spec.activeDeadlineSeconds", 0);
    pod->spec = job_spec_read(json, json, &pod->requests, decoder);
    const char *index = json_text_of(annotations, "batch.kubernetes.io/job-completion-index");
    if (!index || !text_to_int(index, 0, 1 << 30, &pod->index))
        pod->index = -1;
    const char *finish = json_text_of(annotations, FINISH_ANNOTATION);
    if (finish)
        timefmt_parse_time(finish, &pod->finish_s);
    pod->gated = pod_has_gate(json);
    if (pod->gated && pod->job_uid)
        pod->job_name = mem_string(json_text_or_empty(owner, "name"));
    if (pod->gated && owner)
        pod->owner_kind = mem_string(json_text_or_empty(owner, "kind"));
    pod->other_gates = json_array_size(json_at(json, "spec.schedulingGates")) > pod->gated;
    read_decision(pod, annotations, &decoder->key);
    read_status(pod, json);
    pod->mishap = pod_mishap_read(json, pod->ended_s);

    uint64_t digest = pod->object.digest ^ pod->spec->digest;
    if (pod->mishap)
        digest = digest_number(digest, pod->mishap->kind);
    pod->object.digest = digest_number(digest, pod->gated + 2 * pod->other_gates +
                                                   4 * !pod->unschedulable + 8 * !pod->stalled);
}

static void read_acceptance(struct pod *pod, const json_t *json)
{
    if (!pod_has_ended(pod) ||
        !json_text_of(json_at(json, "metadata.labels"), ANNOTATION_PREFIX "acceptance"))
        return;
    const json_t *status = json_array_get(json_at(json, "status.containerStatuses"), 0);
    pod->acceptance = mem_printf("%.4096s", json_text_or_empty(status, "state.terminated.message"));
    pod->ended_s = json_time_at(status, "state.terminated.finishedAt", pod->object.created_s);
}

static void pod_clear(struct object *object)
{
    struct pod *pod = (struct pod *)object;
    requests_clear(&pod->requests);
    job_spec_free(pod->spec);
    decision_free(pod->decision);
    pod_mishap_free(pod->mishap);
    shared_text_drop(pod->node);
    free(pod->job_uid);
    free(pod->job_name);
    free(pod->owner_kind);
    free(pod->unschedulable);
    free(pod->acceptance);
}

static struct pod *decode(const json_t *json, const struct decoder *decoder, bool managed)
{
    struct pod *pod = object_new(sizeof *pod, KIND_POD, json, pod_clear);
    const char *node = json_text_or_empty(json, "spec.nodeName");
    pod->node = *node ? shared_text_keep(node) : NULL;
    pod->phase = phase_of(json);
    pod->requests = requests_of_pod(json, decoder->config);
    resource_claims_add(&pod->requests, json, json_object_get(json, "spec"), decoder);
    const char *owner = json_text_of(object_controller(json), "kind");
    pod->resident = text_equal(owner, "DaemonSet") || text_equal(owner, "Node");
    uint64_t digest = requests_digest(digest_text(pod->object.digest, node), &pod->requests);
    pod->object.digest = digest_number(digest, managed ? pod->phase : pod_has_ended(pod));
    if (managed)
        read_managed(pod, json, decoder);
    read_acceptance(pod, json);
    return pod;
}

struct pod *pod_decode(const json_t *json, const struct decoder *decoder)
{
    return decode(json, decoder,
                  text_equal(json_text_at(json, "spec.schedulerName"), SCHEDULER_NAME));
}

struct pod *pod_decode_offered(const json_t *json, const struct decoder *decoder)
{
    return decode(json, decoder, true);
}

bool pod_has_ended(const struct pod *pod)
{
    return pod->phase == POD_SUCCEEDED || pod->phase == POD_FAILED;
}

const char *pod_holder(const struct pod *pod)
{
    return pod->decided_by_job ? pod->job_uid : pod->object.uid;
}
