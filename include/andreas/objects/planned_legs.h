/* The stretches for which a job's plan counts on GPUs. Over all jobs they add up to no more than
 * there is; see controller/recorded_plans.h. */
#pragma once

#include <jansson.h>

#include "andreas/model/job_annotations.h"

struct planned_leg {
    char gpu_type[GPU_NAME_SIZE];
    int gpus; /* of all its pods */
    double start_s;
    double finish_s; /* 0 if it never ends */
};

struct planned_legs {
    struct planned_leg *items; /* append with MEM_PUSH */
    size_t count;
};

/* Adds the GPUs to a leg of the same type and times, if there is one. */
void planned_legs_add(struct planned_legs *legs, const char *gpu_type, int gpus, double start_s,
                      double finish_s);

/* Both use the key `legs` of `json`. */
struct planned_legs planned_legs_read(const json_t *json);
void planned_legs_write(const struct planned_legs *legs, json_t *json);

struct planned_legs planned_legs_copy(const struct planned_legs *legs);
void planned_legs_clear(struct planned_legs *legs);
