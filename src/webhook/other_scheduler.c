/* Annotations do nothing for an object that names another scheduler, which is easily overlooked. */
#include <stdlib.h>

#include "andreas/base/json.h"
#include "andreas/base/mem.h"
#include "andreas/objects/cron_job.h"
#include "annotations.h"
#include "opt_in.h"

/* The first that `old`, which may be NULL, did not have with this value; NULL if there is none. */
static const char *new_annotation(const json_t *object, const json_t *old)
{
    static const char *const paths[] = {"metadata.annotations",
                                        "spec.template.metadata.annotations",
                                        "spec.jobTemplate.metadata.annotations",
                                        "spec.jobTemplate.spec.template.metadata.annotations"};
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        const char *key;
        json_t *value;
        json_object_foreach (json_at(object, paths[i]), key, value)
            if (job_spec_is_term(key) &&
                !json_equal(value, json_object_get(json_at(old, paths[i]), key)))
                return key;
    }
    return NULL;
}

static const char *scheduler_path(const json_t *object)
{
    return json_at(object, "spec.jobTemplate") ? "spec.jobTemplate.spec.template.spec.schedulerName"
           : json_at(object, "spec.template")  ? "spec.template.spec.schedulerName"
                                               : "spec.schedulerName";
}

enum status admission_other_scheduler(const struct admission *admission,
                                      struct admission_request *request, struct error *err)
{
    (void)err;
    const char *path = scheduler_path(request->object);
    bool as_before = json_equal(json_at(request->object, path), json_at(request->old, path));
    const char *key = new_annotation(request->object, as_before ? request->old : NULL);
    if (key && !opt_in_covers(admission, request->object)) {
        char *text = mem_printf("%.80s has no effect unless %s is andreas", key, path);
        admission_warn(request, text);
        free(text);
    }
    return STATUS_OK;
}
