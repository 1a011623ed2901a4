#include "namespace.h"

#include <stdlib.h>

#include "andreas/base/json.h"
#include "andreas/base/mem.h"
#include "andreas/base/text.h"
#include "andreas/cache/watch.h"
#include "andreas/jobs/job.h"
#include "annotations.h"

enum {
    LOOKUP_TIMEOUT_S = 2
};

struct namespace_terms *namespace_find(const struct admission *admission, const json_t *object)
{
    struct kube_ref ref = watch_ref(KIND_NAMESPACE, NULL);
    ref.name = json_text_at(object, "metadata.namespace");
    struct namespace_terms *terms =
        cache_find_named(admission->cache, KIND_NAMESPACE, "", ref.name);
    if (terms || !ref.name || !admission->api)
        return terms;
    /* One manifest may hold a Namespace and its first job, which then outruns the watch. */
    struct kube_scope scope;
    kube_scope_init(&scope, admission->api, LOOKUP_TIMEOUT_S, NULL);
    json_t *json = NULL;
    if (kube_get(&scope.api, &ref, &json, &(struct error){0}) == STATUS_OK)
        terms = namespace_decode(json);
    json_decref(json);
    return terms;
}

static void warn_of_problems(struct admission_request *request, const struct namespace_terms *terms)
{
    for (size_t i = 0; i < terms->problems.count; i++) {
        char *text = mem_printf("a default of the Namespace %s is ignored: %s", terms->object.name,
                                terms->problems.items[i]);
        admission_warn(request, text);
        free(text);
    }
}

static void give(const struct admission *admission, struct admission_request *request,
                 const struct job_kind *kind, const struct namespace_terms *terms)
{
    struct decoder decoder = cache_decoder(admission->cache);
    struct job *job = kind->decode(request->object, &decoder);
    if (job && job->pod_set_count && requests_gpus(job_requests(job))) {
        json_t *templates = kind->templates(request->object);
        namespace_apply_defaults(terms, request->object, templates, job->endless);
        warn_of_problems(request, terms);
        json_decref(templates);
    }
    object_drop(job);
    cache_drop_decoder(&decoder);
}

void namespace_give_defaults(const struct admission *admission, struct admission_request *request)
{
    const struct job_kind *kind = job_kind_of(request->object);
    bool is_part = job_kind_of(object_controller(request->object));
    if (!kind || is_part || !namespace_defaults_are_due(request->old))
        return;
    struct namespace_terms *terms = namespace_find(admission, request->object);
    if (terms && (terms->defaults || terms->problems.count ||
                  json_text_of(json_at(request->object, ANNOTATIONS), DEFAULTED_ANNOTATION)))
        give(admission, request, kind, terms);
    object_drop(terms);
}

static bool is_unchanged(const struct admission_request *request, const char *path, const char *key)
{
    return json_equal(json_object_get(json_at(request->object, path), key),
                      json_object_get(json_at(request->old, path), key));
}

enum status admission_namespace(const struct admission *admission,
                                struct admission_request *request, struct error *err)
{
    (void)admission;
    const char *label = json_text_of(json_at(request->object, "metadata.labels"), MANAGED_LABEL);
    if (label && !text_equal(label, "true") && !text_equal(label, "false") &&
        !is_unchanged(request, "metadata.labels", MANAGED_LABEL))
        return error_set(err, STATUS_INVALID,
                         MANAGED_LABEL ": \"%s\" is not valid; write \"true\" or \"false\"", label);
    const char *key;
    json_t *value;
    json_object_foreach (json_at(request->object, ANNOTATIONS), key, value) {
        if (!job_spec_is_term(key) || !json_is_string(value) ||
            is_unchanged(request, ANNOTATIONS, key))
            continue;
        enum status status = namespace_check_default(key, json_string_value(value), err);
        if (status == STATUS_INVALID)
            return status;
        if (status != STATUS_OK)
            admission_warn(request, err->text);
    }
    return STATUS_OK;
}
