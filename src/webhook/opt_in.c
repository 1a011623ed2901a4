#include "opt_in.h"

#include "andreas/base/json.h"
#include "andreas/base/text.h"
#include "andreas/jobs/train_job.h"
#include "namespace.h"
#include "operator_job.h"

static void name_andreas(json_t *pod)
{
    json_put(pod, "metadata.labels", MANAGED_LABEL, json_string("true"));
    json_put(pod, "spec", "schedulerName", json_string(SCHEDULER_NAME));
}

static bool is_open(const struct job_kind *kind, const json_t *object)
{
    json_t *templates = kind->templates(object), *template;
    size_t index;
    bool open = json_array_size(templates) && !opt_in_label_is(object, "false");
    json_array_foreach (templates, index, template)
        open &= opt_in_is_open(template) && !opt_in_label_is(template, "false");
    json_decref(templates);
    return open;
}

static void mark(const struct job_kind *kind, json_t *object)
{
    if (!kind->makes_pods) {
        name_andreas(object);
        return;
    }
    json_put(object, ANNOTATIONS, OPTED_IN_ANNOTATION, json_string("true"));
    json_t *templates = kind->templates(object), *template;
    size_t index;
    json_array_foreach (templates, index, template)
        json_put(template, "metadata.labels", MANAGED_LABEL, json_string("true"));
    json_decref(templates);
    train_job_label_pods(object, MANAGED_LABEL, "true");
}

static bool is_gpu_workload(const struct admission *admission, const json_t *object)
{
    const struct job_kind *kind = job_kind_of(object);
    if (!kind || !is_open(kind, object))
        return false;
    json_t *marked = json_deep_copy(object);
    mark(kind, marked);
    struct decoder decoder = cache_decoder(admission->cache);
    struct job *job = kind->decode(marked, &decoder);
    bool wants_gpus = job && job->pod_set_count && requests_gpus(job_requests(job));
    object_drop(job);
    cache_drop_decoder(&decoder);
    json_decref(marked);
    return wants_gpus;
}

/* Whether the Jobs of a CronJob, or the pods of a Deployment or the like, would be opted in. */
static bool makes_gpu_workloads(const struct admission *admission, const json_t *object)
{
    const json_t *job = json_at(object, "spec.jobTemplate");
    json_t *made = json_deep_copy(job ? job : json_at(object, "spec.template"));
    json_object_set_new(made, "apiVersion", json_string(job ? "batch/v1" : "v1"));
    json_object_set_new(made, "kind", json_string(job ? "Job" : "Pod"));
    bool wants_gpus = is_gpu_workload(admission, made);
    json_decref(made);
    return wants_gpus;
}

/* Its Jobs are opted in one by one, so that they follow the Namespace's label. */
static enum status judge_cron_job(const struct admission *admission,
                                  struct admission_request *request, struct error *err)
{
    static const char path[] = "spec.jobTemplate." ANNOTATIONS;
    json_t *old = json_deep_copy(request->old);
    struct admission_request as_if = *request;
    as_if.old = old;
    if (old)
        json_put(old, path, OPTED_IN_ANNOTATION, json_string("true"));
    json_put(request->object, path, OPTED_IN_ANNOTATION, json_string("true"));
    enum status status = admission_cron_job(admission, &as_if, err);
    json_object_del(json_at(request->object, path), OPTED_IN_ANNOTATION);
    json_decref(old);
    return status;
}

enum status admission_opt_in(const struct admission *admission, struct admission_request *request,
                             struct error *err)
{
    json_t *object = request->object;
    if (json_at(object, "spec.jobTemplate"))
        return makes_gpu_workloads(admission, object) ? judge_cron_job(admission, request, err)
                                                      : STATUS_OK;
    operator_job_prepare(admission, request);
    if (!request->old && is_gpu_workload(admission, object))
        mark(job_kind_of(object), object);
    json_object_del(json_at(object, ANNOTATIONS), RUNTIME_COPY_ANNOTATION);
    return STATUS_OK;
}

void opt_in_settle(struct admission_request *request)
{
    const struct job_kind *kind = job_kind_of(request->object);
    if (kind && (request->old ? opt_in_is_set(request->old)
                              : opt_in_is_set(request->object) && is_open(kind, request->object)))
        mark(kind, request->object);
    else
        json_object_del(json_at(request->object, ANNOTATIONS), OPTED_IN_ANNOTATION);
}

void opt_in_claim_pod(struct admission_request *request)
{
    if (!request->old && opt_in_label_is(request->object, "true") &&
        opt_in_is_open(request->object))
        name_andreas(request->object);
}

bool opt_in_covers(const struct admission *admission, const json_t *object)
{
    if (job_kind_of(object))
        return opt_in_is_set(object);
    struct namespace_terms *terms = namespace_find(admission, object);
    bool covered = terms && terms->managed && makes_gpu_workloads(admission, object);
    object_drop(terms);
    return covered;
}
