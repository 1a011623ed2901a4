/* Gives a history's nodes to an instance, and fits each job's pods to them. */
#pragma once

#include "andreas/history/site.h"
#include "andreas/sim/instance.h"

struct shapes {
    struct site_history *history;
    struct instance *instance;
    struct shapes_type *types; /* as in the instance */
    struct map spellings;      /* of int: the type that a record's name stands for */
    struct map workloads;      /* of size_t, by name */
};

struct job_shape {
    size_t workload;
    int *nodes; /* for free(): the recorded one of each pod, or NULL */
};

enum status shapes_init(struct shapes *shapes, struct site_history *history,
                        struct instance *instance, struct error *err);
void shapes_clear(struct shapes *shapes);

/* NOT_FOUND, with no message, for a job on a type that is ignored. */
enum status shapes_fit(struct shapes *shapes, const struct site_job *job, struct job_shape *out,
                       struct error *err);
const struct gpu_type *shapes_gpu_type(const struct shapes *shapes, size_t type);
int shapes_gpus_of(const struct shapes *shapes, size_t type);
