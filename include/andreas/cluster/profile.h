/* A WorkloadProfile, fitted and ready to predict. */
#pragma once

#include "andreas/cluster/object.h"
#include "andreas/model/workload.h"

struct profile {
    struct object object;
    struct workload workload;
    char *problem; /* why it cannot be used, or NULL */
};

struct profile *profile_decode(const json_t *json);
