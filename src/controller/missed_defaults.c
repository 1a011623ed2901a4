#include "missed_defaults.h"

#include "andreas/base/json.h"
#include "andreas/objects/namespace.h"

/* A new object, or NULL. */
static json_t *annotations_for(const struct cycle *cycle, const struct job *job)
{
    if (!job->spec->stated_terms || job->object.kind != KIND_JOB || !cycle->options->webhooks ||
        cycle->options->dry_run)
        return NULL;
    const struct namespace_terms *terms =
        view_named(&cycle->view, KIND_NAMESPACE, "", job->object.namespace);
    return terms && terms->defaults
               ? namespace_defaults_beside(terms, job->spec->stated_terms, job->endless)
               : NULL;
}

bool missed_defaults_are_due(const struct cycle *cycle, const struct job *job)
{
    json_t *annotations = annotations_for(cycle, job);
    bool due = json_object_size(annotations);
    json_decref(annotations);
    return due;
}

void missed_defaults_put(const struct cycle *cycle, const struct job *job,
                         struct job_writes *writes)
{
    json_t *annotations = annotations_for(cycle, job), *value;
    const char *key;
    json_object_foreach (annotations, key, value)
        job_writes_put(writes, ANNOTATIONS, key, json_incref(value));
    json_decref(annotations);
}
