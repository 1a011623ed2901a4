/* A workload of a managed Namespace is andreas's without naming it. Its pod templates cannot be
 * edited later, so they get only a label, and the pod webhook names the scheduler in each pod that
 * has it. With the webhook gone, the same object's pods are the default scheduler's. */
#pragma once

#include <stdbool.h>

#include <jansson.h>

#include "andreas/model/job_annotations.h"

#define DEFAULT_SCHEDULER_NAME "default-scheduler"
/* "true" on a Namespace, and on the pods that it opts in. "false" on a workload keeps that out. */
#define MANAGED_LABEL ANNOTATION_PREFIX "managed"
/* On an object that makes pods, for as long as it is opted in. */
#define OPTED_IN_ANNOTATION ANNOTATION_PREFIX "opted-in"

bool opt_in_is_set(const json_t *object);
/* Whether an object or a pod template has MANAGED_LABEL with this value. */
bool opt_in_label_is(const json_t *object, const char *value);
/* Whether a pod or a template leaves its placement to the default scheduler. */
bool opt_in_is_open(const json_t *pod);
