/* A Job is suspended until the plan starts it, and only a write that carries a later signed status
 * may resume it. */
#include <stdlib.h>

#include "andreas/base/json.h"
#include "andreas/base/text.h"
#include "andreas/jobs/job.h"
#include "andreas/objects/cron_job.h"
#include "andreas/objects/eviction_policy.h"
#include "annotations.h"
#include "claims.h"
#include "namespace.h"
#include "operator_job.h"
#include "opt_in.h"
#include "ownership.h"
#include "rendezvous.h"

static enum status misfit(const struct job *job, struct error *err)
{
    const struct job_annotations *annotations = &job->spec->annotations;
    if (job->roles)
        return STATUS_OK;
    if (annotations->gpus.count && requests_claimed(job_requests(job)))
        return error_set(err, STATUS_INVALID,
                         ANNOTATION_PREFIX "gpus cannot change the count of a ResourceClaim; "
                                           "remove the annotation, or ask for GPUs in limits");
    if (annotations->gpus.count && !job->pod_sets[0].resizable)
        return error_set(err, STATUS_INVALID,
                         ANNOTATION_PREFIX
                         "gpus needs exactly one container that requests GPUs, as "
                         "in resources: {limits: {nvidia.com/gpu: 1}}");
    if (annotations->nodes.count && annotations->independent)
        return error_set(err, STATUS_INVALID,
                         ANNOTATION_PREFIX "nodes sizes a gang, and " ANNOTATION_PREFIX
                                           "independent says that the Job is none");
    if (annotations->nodes.count && !job->gang)
        return error_set(err, STATUS_INVALID,
                         ANNOTATION_PREFIX "nodes needs a Job with completionMode: Indexed, and "
                                           "completions equal to its parallelism");
    return STATUS_OK;
}

static enum status check(struct admission_request *request, const struct job *job,
                         const struct job *old, const struct config *config, struct error *err)
{
    const struct job_annotations *annotations = &job->spec->annotations;
    if (job->part) /* nobody would see it refused, and the whole has been checked */
        return STATUS_OK;
    if (admission_check_annotations(request, job->spec, old ? old->spec : NULL, err) != STATUS_OK ||
        ((!old || misfit(old, err) == STATUS_OK) && misfit(job, err) != STATUS_OK))
        return STATUS_INVALID;
    admission_warn_of_conflicts(request, annotations, old ? &old->spec->annotations : NULL, config);
    (job->roles ? operator_job_warn : rendezvous_check)(request, job, old);
    if (old)
        return STATUS_OK;
    claims_warn(request, job->kind, job->spec, job_requests(job));
    if (annotations->profile && !annotations->epochs && !annotations->steps)
        admission_warn(request,
                       ANNOTATION_PREFIX "profile gives no run time without " ANNOTATION_PREFIX
                                         "epochs or " ANNOTATION_PREFIX "steps");
    if (job->roles)
        return STATUS_OK;
    if (annotations->nodes.count && annotations->nodes.values[0] < job->pod_sets[0].least_count)
        admission_warn(request, ANNOTATION_PREFIX "nodes has counts that are too small for the "
                                                  "Job's successPolicy; they are not used");
    if (job->sweep && job_annotations_topology(annotations))
        admission_warn(
            request, ANNOTATION_PREFIX
            "topology is for a gang; these pods are separate trials, and may go anywhere");
    if (job->control == CONTROL_PODS && (annotations->gpus.count || annotations->nodes.count))
        admission_warn(request,
                       "andreas cannot size a Job that belongs to a controller or a pod group");
    return STATUS_OK;
}

static void queue(struct admission_request *request, const struct job *job)
{
    job->kind->suspend(job, &(struct job_writes){.patch = request->object});
}

static bool is_from_andreas(const struct job *job, const struct job *old)
{
    const struct job_status *status = job->status, *before = old->status;
    return status && (!before || status->revision > before->revision);
}

/* A manifest that is applied again asks for the pod count that andreas has replaced. */
static void keep_size(struct admission_request *request, const struct job *job,
                      const struct job *old)
{
    if (job_declared_pods(old) == job_parallelism(old) ||
        job_parallelism(job) != job_declared_pods(old))
        return;
    if (job->roles) {
        job->kind->resize(job, job_parallelism(old),
                          &(struct job_writes){.patch = request->object});
        return;
    }
    json_put(request->object, "spec", "parallelism", json_integer(job_parallelism(old)));
    if (old->gang)
        json_put(request->object, "spec", "completions", json_integer(old->completions));
}

/* A CronJob's runs carry the name of whoever made it. Only its controller is believed in that. */
static const char *submitter_of(const struct admission_request *request, const struct job *job)
{
    bool relayed =
        text_equal(request->user, "system:serviceaccount:kube-system:cronjob-controller") ||
        text_equal(request->user, "system:kube-controller-manager");
    return relayed && job->spec->submitter ? job->spec->submitter : request->user;
}

/* It was held for claims that have turned out to need no GPUs of its own. */
static void let_go(struct admission_request *request, const struct job *job)
{
    json_t *annotations = json_at(request->object, ANNOTATIONS);
    json_object_del(annotations, STATUS_ANNOTATION);
    if (!job->suspended)
        json_object_del(annotations, QUEUED_ANNOTATION);
}

/* A part's template has the decision of its whole, which the pod webhook checks. */
static void keep_decision(struct admission_request *request, const struct job *job)
{
    if (job->part || (job->kind->keep_decision && !request->old))
        return;
    if (job->kind->keep_decision)
        job->kind->keep_decision(request->object, request->old);
    else
        admission_restore(request, "spec.template." ANNOTATIONS);
}

/* Only Kueue suspends and resumes it, and an AdmissionCheck's decision reaches its template through
 * Kueue. It may have been labelled after andreas had queued it. */
static void leave_to_kueue(struct admission_request *request, const struct job *job,
                           const struct job *old)
{
    if (!old->status || !job->suspended)
        json_object_del(json_at(request->object, ANNOTATIONS), QUEUED_ANNOTATION);
    if (!job->roles)
        eviction_policy_keep(request->object, request->old);
}

static void mutate(struct admission_request *request, const struct job *job, const struct job *old)
{
    json_t *runtime = json_incref(
        json_object_get(json_at(request->object, ANNOTATIONS), RUNTIME_COPY_ANNOTATION));
    admission_restore(request, ANNOTATIONS);
    if (runtime && job->roles)
        json_put(request->object, ANNOTATIONS, RUNTIME_COPY_ANNOTATION, json_incref(runtime));
    json_decref(runtime);
    if (job->control != CONTROL_NONE || job->spec->for_kueue)
        admission_note_submitter(request, ANNOTATIONS, submitter_of(request, job));
    if (old && job->spec->for_kueue) {
        leave_to_kueue(request, job, old);
        return;
    }
    if (old)
        keep_size(request, job, old);
    keep_decision(request, job);
    bool planned = job->control == CONTROL_JOB || (old && old->status);
    if (!old) {
        /* queued: a copy of a waiting Job. One that is andreas's since this edit may be running. */
        if (planned && (!job->suspended || job->queued) && !(job->roles && request->old))
            queue(request, job);
        if (job->control != CONTROL_NONE && !job->roles)
            eviction_policy_add(request->object);
        return;
    }
    if (!job->roles)
        eviction_policy_keep(request->object, request->old);
    if (!requests_gpus(job_requests(job)) && !job_has_ended(job))
        let_go(request, job);
    else if (old->expired || (old->suspended && !job_has_ended(old) &&
                              (old->queued || (planned && !job->suspended))))
        queue(request, job);
}

enum status admission_job(const struct admission *admission, struct admission_request *request,
                          struct error *err)
{
    cron_job_inherit(request->object); /* on an update too, if its creation missed the webhook */
    operator_job_prepare(admission, request);
    opt_in_settle(request);
    namespace_give_defaults(admission, request);
    struct decoder decoder = cache_decoder(admission->cache);
    struct job *job = job_decode(request->object, &decoder);
    struct job *old = request->old ? job_decode(request->old, &decoder) : NULL;
    bool asks = json_text_of(json_at(request->object, ANNOTATIONS), ESTIMATE_ANNOTATION);
    bool own = job && old && is_from_andreas(job, old);
    enum status status = job && !own ? check(request, job, old, decoder.config, err) : STATUS_OK;
    char *answer = NULL; /* mutate() removes the question */
    if (status == STATUS_OK && asks && request->dry_run && !old && admission->estimate)
        answer = admission->estimate(admission->context, request->object, request->now_s);
    if (own)
        ownership_leave(request);
    else if (job)
        mutate(request, job, old);
    else
        operator_job_let_go(request, old);
    if (answer)
        json_put(request->object, ANNOTATIONS, ESTIMATE_ANNOTATION, json_mended_string(answer));
    free(answer);
    object_drop(job);
    object_drop(old);
    cache_drop_decoder(&decoder);
    return status;
}
