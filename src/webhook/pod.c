/* A pod of a released Job is shaped by the Job's decision. Any other GPU pod is gated until it has
 * a decision of its own. */
#include <stdio.h>
#include <string.h>

#include "andreas/base/json.h"
#include "andreas/base/mem.h"
#include "andreas/base/text.h"
#include "andreas/cache/reader.h"
#include "andreas/jobs/kueue_job.h"
#include "andreas/objects/pin.h"
#include "andreas/objects/pod.h"
#include "annotations.h"
#include "claims.h"
#include "namespace.h"
#include "opt_in.h"

enum {
    MOST_PINNED_NODES = 32 /* that are planned, for a pod that may take any of them */
};

/* It goes first, so that the user's own variables can refer to it. Takes the value. */
static void offer_variable(json_t *container, const char *name, json_t *value)
{
    if (!json_is_array(json_object_get(container, "env")))
        json_object_set_new(container, "env", json_array());
    json_t *variable, *variables = json_object_get(container, "env");
    size_t index;
    json_array_foreach (variables, index, variable)
        if (text_equal(json_text_at(variable, "name"), name)) {
            json_decref(value);
            return;
        }
    json_array_insert_new(variables, 0, json_pack("{ss so}", "name", name, "value", value));
}

/* Indexed pods that cannot reach each other are a sweep, and torchrun must not wait for peers. */
static void tell_gang(json_t *container, const json_t *object, const struct pod *pod,
                      const struct job *owner)
{
    const char *subdomain = json_text_at(object, "spec.subdomain");
    const char *job = json_text_at(object_controller(object), "name");
    offer_variable(container, "ANDREAS_NODES", json_sprintf("%d", pod->decision->pods));
    if (*pod->decision->job) /* its operator tells it its rank and its peers */
        return;
    if (!subdomain && !(owner && owner->spec->annotations.nodes.count))
        return;
    offer_variable(container, "PET_NNODES", json_sprintf("%d", pod->decision->pods));
    if (pod->index >= 0)
        offer_variable(container, "PET_NODE_RANK", json_sprintf("%d", pod->index));
    if (subdomain && job)
        offer_variable(container, "PET_MASTER_ADDR", json_sprintf("%s-0.%s", job, subdomain));
}

static void tell_trainers(json_t *object, const struct pod *pod, const struct job *job,
                          bool decided)
{
    size_t index;
    json_t *container;
    json_array_foreach (json_at(object, "spec.containers"), index, container) {
        long long gpus = requests_gpus_of_container(&pod->requests, container);
        const struct gpu_claims *claims = requests_claims(&pod->requests);
        if (!gpus || (claims && claims->takes_all && !decided))
            continue;
        if (claims && claims->takes_all)
            gpus = pod->decision->gpus;
        if (decided && *pod->decision->grid)
            offer_variable(container, "ANDREAS_GRID", json_string(pod->decision->grid));
        if (decided && pod->decision->gang)
            tell_gang(container, object, pod, job);
        offer_variable(container, "PET_NPROC_PER_NODE", json_sprintf("%lld", gpus));
        offer_variable(container, "ANDREAS_GPUS", json_sprintf("%lld", gpus));
    }
}

/* The scaling pool that must grow for the pod, or "". A sweep's pod is for a node that has yet to
 * be added, "POOL/N", only once all its lanes on real nodes are taken. */
static void find_pool(struct cache *cache, const struct pod *pod, const struct job *job, char *pool,
                      size_t size)
{
    const struct job_status *status = job && job->sweep ? job->status : NULL;
    snprintf(pool, size, "%s", pod->decision->pool);
    if (!status || status->attempt != pod->decision->attempt)
        return;
    int real = 0;
    *pool = '\0';
    for (size_t i = 0; i < status->nodes.count; i++) {
        const char *name = status->nodes.items[i], *slash = strrchr(name, '/');
        if (slash)
            snprintf(pool, size, "%.*s", (int)(slash - name), name);
        real += !slash;
    }
    reader_lock(cache);
    if (reader_peers(cache, pod) < real)
        *pool = '\0';
    reader_unlock(cache);
}

static void apply_decision(json_t *object, const struct pod *pod, const struct job *job,
                           const char *pool, const struct config *config)
{
    const struct decision *decision = pod->decision;
    const char *resource = requests_resource(&pod->requests);
    bool sized = !*decision->job || (job && job->pod_sets[0].resizable); /* else roles may differ */
    if (sized && decision->gpus != requests_gpus(&pod->requests))
        requests_resize(json_at(object, "spec"), resource, decision->gpus);
    /* An autoscaler adds a node of the right pool only if the pod selects it. */
    for (size_t i = 0; i < config->pool_count; i++) {
        const char *key;
        json_t *value;
        if (text_equal(config->pools[i].name, pool))
            json_object_foreach ((json_t *)config->pools[i].node_selector, key, value)
                json_put(object, "spec.nodeSelector", key, json_copy(value));
    }
}

/* A pod that replaces another is not pinned: the spare nodes may have filled since the start. */
static void pin(json_t *object, const struct pod *pod, const struct job_status *status)
{
    const struct decision *decision = pod->decision;
    bool current = status && status->attempt == decision->attempt;
    struct names planned = current ? status->nodes : decision->nodes;
    if (pod->index >= 0 && (size_t)pod->index < planned.count)
        planned = (struct names){&planned.items[pod->index], 1};
    if (decision->spare.count && planned.count && planned.count <= MOST_PINNED_NODES &&
        !pod->node && !(current && status->running_s) && pin_is_possible(json_at(object, "spec")))
        json_put(object, PIN_PATH, PIN_KEY, pin_of(&planned, &decision->spare));
}

static void gate(json_t *object)
{
    if (!json_is_array(json_at(object, "spec.schedulingGates")))
        json_put(object, "spec", "schedulingGates", json_array());
    if (!pod_has_gate(object))
        json_array_append_new(json_at(object, "spec.schedulingGates"),
                              json_pack("{ss}", "name", POD_GATE));
}

/* Autoscalers evict pods in order to pack nodes. The pod's own word stands. */
static void forbid_consolidation(json_t *object)
{
    static const char *const marks[][2] = {
        {"cluster-autoscaler.kubernetes.io/safe-to-evict", "false"},
        {"karpenter.sh/do-not-disrupt", "true"}};
    for (size_t i = 0; i < COUNT_OF(marks); i++)
        if (!json_object_get(json_at(object, ANNOTATIONS), marks[i][0]))
            json_put(object, ANNOTATIONS, marks[i][0], json_string(marks[i][1]));
}

static void prepare_for_rent(json_t *object, const struct pod *pod, const struct job *job)
{
    const struct job_annotations *terms = job ? &job->spec->annotations : &pod->spec->annotations;
    if (!pod->endless && !terms->checkpoint_interval_s && !terms->restartable)
        forbid_consolidation(object);
    if (job && job->control == CONTROL_PODS && terms->spot) /* it is planned by its own spec */
        json_put(object, ANNOTATIONS, ANNOTATION_PREFIX "spot",
                 json_string(terms->spot == SPOT_ALLOWED ? "true" : "false"));
}

static void shape(struct cache *cache, struct admission_request *request, const struct pod *pod,
                  const struct job *job, const struct config *config)
{
    const struct job_status *status = job ? job->status : NULL;
    bool decided = pod->decided_by_job && pod->decision &&
                   (pod->decision->via_kueue || !pod->spec->kueue_admitted) &&
                   decision_stands(pod->decision, status, request->now_s);
    json_t *decision =
        json_incref(json_object_get(json_at(request->object, ANNOTATIONS), DECISION_ANNOTATION));
    admission_restore(request, ANNOTATIONS);
    if (decided) {
        json_put(request->object, ANNOTATIONS, DECISION_ANNOTATION, json_incref(decision));
        char pool[sizeof pod->decision->pool];
        find_pool(cache, pod, job, pool, sizeof pool);
        if (requests_gpus(&pod->requests)) {
            apply_decision(request->object, pod, job, pool, config);
            pin(request->object, pod, status);
        }
    }
    json_decref(decision);
    if (!requests_gpus(&pod->requests)) {
        if (decided && (config->pool_count || config->rent_count))
            prepare_for_rent(request->object, pod, job);
        return;
    }
    tell_trainers(request->object, pod, job, decided);
    if (!pod->job_uid)
        admission_note_submitter(request, ANNOTATIONS, request->user);
    if (config->pool_count || config->rent_count)
        prepare_for_rent(request->object, pod, job);
    bool unplanned = status ? status->released && !status->attempt
                     : job  ? job->control == CONTROL_NONE
                            : pod->spec->for_kueue;
    unplanned |= pod->spec->kueue_admitted || (job && kueue_job_is_left(job));
    if (!decided && !unplanned && !pod->node)
        gate(request->object);
}

static enum status check_ungating(const struct admission_request *request, const struct pod *pod,
                                  struct error *err)
{
    if (!pod_has_gate(request->old) || pod->gated || (pod->decision && !pod->decided_by_job))
        return STATUS_OK;
    return error_set(err, STATUS_INVALID,
                     "only andreas removes the scheduling gate " POD_GATE
                     "; to start sooner, set an "
                     "earlier " ANNOTATION_PREFIX "deadline");
}

enum status admission_pod(const struct admission *admission, struct admission_request *request,
                          struct error *err)
{
    opt_in_claim_pod(request);
    if (!request->old)
        namespace_give_defaults(admission, request);
    struct decoder decoder = cache_decoder(admission->cache);
    struct pod *pod = pod_decode(request->object, &decoder);
    struct job *job = cache_find(admission->cache, KIND_JOB, pod->job_uid);
    enum status status = STATUS_OK;
    if (pod->spec && request->old) {
        status = check_ungating(request, pod, err);
    } else if (pod->spec) {
        if (!pod->job_uid) { /* a Job's annotations were checked, or else it runs on defaults */
            status = admission_check_annotations(request, pod->spec, NULL, err);
            admission_warn_of_conflicts(request, &pod->spec->annotations, NULL, decoder.config);
            claims_warn(request, NULL, pod->spec, &pod->requests);
        }
        shape(admission->cache, request, pod, job, decoder.config);
    }
    object_drop(job);
    object_drop(pod);
    cache_drop_decoder(&decoder);
    return status;
}
