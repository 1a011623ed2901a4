#include "operator_job.h"

#include <stdlib.h>

#include "andreas/base/json.h"
#include "andreas/base/mem.h"
#include "andreas/base/text.h"
#include "andreas/jobs/train_job.h"
#include "annotations.h"

enum {
    LOOKUP_TIMEOUT_S = 2
};

static void copy_runtime(const struct admission *admission, struct admission_request *request)
{
    struct train_runtime source;
    if (!train_job_runtime(request->object, &source))
        return;
    json_t *kept = json_object_get(json_at(request->old, ANNOTATIONS), RUNTIME_COPY_ANNOTATION);
    json_object_del(json_at(request->object, ANNOTATIONS), RUNTIME_COPY_ANNOTATION);
    if (json_string_length(kept)) {
        json_put(request->object, ANNOTATIONS, RUNTIME_COPY_ANNOTATION, json_incref(kept));
        return;
    }
    if (!admission->api)
        return;
    struct kube_scope scope;
    kube_scope_init(&scope, admission->api, LOOKUP_TIMEOUT_S, NULL);
    struct kube_ref ref = {source.prefix, source.resource, source.namespace, source.name, NULL};
    json_t *runtime = NULL;
    if (kube_get(&scope.api, &ref, &runtime, &(struct error){0}) == STATUS_OK &&
        !train_job_copy_runtime(request->object, runtime))
        admission_warn(request, "its runtime is too large for andreas, so its pods are planned as "
                                "a gang once they exist, without its annotations");
    json_decref(runtime);
}

void operator_job_prepare(const struct admission *admission, struct admission_request *request)
{
    const struct job_kind *kind = job_kind_of(request->object);
    if (!kind || !kind->custom)
        return;
    copy_runtime(admission, request);
    if (!request->old && !job_is_part(request->object) && job_names_andreas(kind, request->object))
        kind->keep_decision(request->object, NULL);
}

static void warn_unless(struct admission_request *request, bool known, const char *what,
                        const char *why)
{
    if (known || !why)
        return;
    char *text = mem_printf("%s, because %s", what, why);
    admission_warn(request, text);
    free(text);
}

static bool is_out_of_bounds(const struct job *job)
{
    const struct counts *nodes = &job->spec->annotations.nodes;
    const struct pod_set *set = job->pod_sets;
    return nodes->count && !job->roles->why_not_nodes &&
           (nodes->values[0] < set->least_count ||
            nodes->values[nodes->count - 1] > set->most_count);
}

void operator_job_warn(struct admission_request *request, const struct job *job,
                       const struct job *old)
{
    const struct job_roles *roles = job->roles;
    const struct job_annotations *terms = &job->spec->annotations;
    if (job->control == CONTROL_PODS && job_has_gpus(job))
        warn_unless(request, old && old->roles->why_not_held,
                    "andreas plans its GPU pods once they exist, and neither stops nor sizes it",
                    roles->why_not_held);
    if (job->control != CONTROL_JOB)
        return;
    warn_unless(request, !terms->nodes.count || (old && old->spec->annotations.nodes.count),
                ANNOTATION_PREFIX "nodes has no effect", roles->why_not_nodes);
    warn_unless(request, !terms->gpus.count || (old && old->spec->annotations.gpus.count),
                ANNOTATION_PREFIX "gpus has no effect", roles->why_not_gpus);
    if (!is_out_of_bounds(job) || (old && is_out_of_bounds(old)))
        return;
    char *text = mem_printf(ANNOTATION_PREFIX "nodes has counts that are not used: this %s may "
                                              "have from %d to %d GPU pods",
                            job->kind->kind, job->pod_sets->least_count, job->pod_sets->most_count);
    admission_warn(request, text);
    free(text);
}

static void warn_of_annotations(struct admission_request *request, const struct job_kind *kind)
{
    const json_t *before = json_at(request->old, ANNOTATIONS);
    const char *key;
    json_t *value;
    json_object_foreach (json_at(request->object, ANNOTATIONS), key, value) {
        if (!job_spec_is_term(key) || json_equal(value, json_object_get(before, key)))
            continue;
        char *text =
            mem_printf("%.80s has no effect unless the pod templates of %s have "
                       "schedulerName: andreas",
                       key, text_equal(kind->kind, "TrainJob") ? "its runtime" : "its roles");
        admission_warn(request, text);
        free(text);
        return;
    }
}

void operator_job_let_go(struct admission_request *request, const struct job *old)
{
    const struct job_kind *kind = job_kind_of(request->object);
    if (!kind || !kind->custom)
        return;
    warn_of_annotations(request, kind);
    json_t *annotations = json_at(request->object, ANNOTATIONS);
    json_object_del(annotations, RUNTIME_COPY_ANNOTATION);
    if (!old || !old->queued)
        return;
    json_put(request->object, kind->suspend_at, "suspend", json_false());
    json_object_del(annotations, QUEUED_ANNOTATION);
    json_object_del(annotations, STATUS_ANNOTATION);
}
