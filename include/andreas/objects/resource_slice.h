/* What DRA offers: the GPUs of a ResourceSlice, and DeviceClasses. */
#pragma once

#include "andreas/objects/object.h"

#define DRA_PREFIX "/apis/resource.k8s.io/v1"

struct resource_slice {
    struct object object;
    char *node;
    char *pool;                  /* with its driver */
    int generation;              /* of a pool, only the slices of the highest count */
    char *resource;              /* as which its GPUs are counted */
    int gpus;                    /* whole ones, that no taint keeps claims off */
    char product[GPU_NAME_SIZE]; /* as NVIDIA's label would have it, or empty */
    double memory_gib;           /* or 0. Both are those of its smallest GPU. */
};

/* NULL unless it is a GPU driver's, and of one node. */
struct resource_slice *resource_slice_decode(const json_t *json, const struct config *config);

struct device_class {
    struct object object;
    char *resource; /* whose plain requests it serves from slices, or NULL */
};

struct device_class *device_class_decode(const json_t *json);
