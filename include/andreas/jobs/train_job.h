/* A TrainJob has no pod templates of its own. They are its runtime's, of which the webhook leaves a
 * copy in RUNTIME_COPY_ANNOTATION; the trainer too keeps to the runtime that it first saw. */
#pragma once

#include <stdbool.h>

#include <jansson.h>

struct train_runtime {
    const char *prefix, *resource, *namespace, *name; /* the namespace is NULL for a cluster's */
};

/* False for any other object. The result borrows from it. */
bool train_job_runtime(const json_t *json, struct train_runtime *out);
/* Sets the annotation. False if the runtime is too large for that. */
bool train_job_copy_runtime(json_t *json, const json_t *runtime);
/* Has each of its pods made with this label. Other objects are left as they are. */
void train_job_label_pods(json_t *json, const char *key, const char *value);
