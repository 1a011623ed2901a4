#include "andreas/objects/cron_job.h"

#include <stdlib.h>

#include "andreas/base/json.h"

#define JOB_ANNOTATIONS "spec.jobTemplate." ANNOTATIONS

void cron_job_pass_on(json_t *cron_job)
{
    json_t *passed = json_object(), *value;
    const char *key;
    json_object_foreach (json_at(cron_job, ANNOTATIONS), key, value)
        if (job_spec_is_term(key))
            json_object_set(passed, key, value);
    if (json_object_size(passed)) {
        char *text = json_dumps(passed, JSON_COMPACT | JSON_SORT_KEYS);
        json_put(cron_job, JOB_ANNOTATIONS, INHERITED_ANNOTATION, json_string(text));
        free(text);
    } else {
        json_object_del(json_at(cron_job, JOB_ANNOTATIONS), INHERITED_ANNOTATION);
    }
    json_decref(passed);
}

void cron_job_inherit(json_t *job)
{
    json_t *own = json_at(job, ANNOTATIONS);
    json_t *defaults = job_spec_inherited(job);
    json_object_update(own, defaults);
    json_object_del(own, INHERITED_ANNOTATION);
    json_decref(defaults);
}
