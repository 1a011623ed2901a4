/* What a job's owner asks for, in its andreas.io/ annotations. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "andreas/base/error.h"
#include "andreas/model/deadline.h"
#include "andreas/model/gpu_needs.h"
#include "andreas/model/span.h"

#define ANNOTATION_PREFIX "andreas.io/"
#define DEADLINE_ANNOTATION ANNOTATION_PREFIX "deadline"
#define MIN_CONFIDENCE 0.5
#define MAX_CONFIDENCE 0.999

enum {
    ANNOTATION_MAX_VALUE_BYTES = 4096,
    ANNOTATION_MAX_COUNTS = 128,
    ANNOTATION_MAX_GPU_TYPES = 32,
};

/* Ascending. Empty means "as in the manifest". */
struct counts {
    int *values;
    size_t count;
};

struct declared_run {
    char *type;
    int gpus; /* 0 for the requested count */
    double run_s;
    double sigma; /* as run_sigma */
};

enum spot_choice {
    SPOT_IF_STOPPABLE,
    SPOT_ALLOWED,
    SPOT_REFUSED,
};

/* The annotations that few jobs have. */
struct job_hardware {
    double gpu_memory_gib;
    char *gpu_types; /* as in struct gpu_needs */
    bool states_sharing, shared_gpus;
    enum span topology; /* SPAN_NODE for none */
};

/* Zero means "not given", except where job_annotations_init sets NAN. */
struct job_annotations {
    struct deadline deadline;
    double confidence;
    double delay_cost_per_hour; /* or NAN */
    double late_cost_per_hour;  /* or NAN */
    int priority;
    double run_s;     /* of a range, its median */
    double run_sigma; /* of the log-normal whose 5th and 95th percentile are the range's ends */
    struct declared_run *runs;
    size_t run_count;
    double time_limit_s;
    char *profile;
    char *reservation;
    double epochs;
    double steps;
    double local_batch;
    struct counts gpus;
    struct counts nodes;
    int group_size;
    double checkpoint_interval_s;
    double restart_s; /* or NAN */
    double progress;
    struct job_hardware *hardware; /* or NULL */
    enum spot_choice spot;
    bool start_now;
    bool restartable;
    bool independent;
    bool hold;
    bool explore;
};

void job_annotations_init(struct job_annotations *annotations);
void job_annotations_clear(struct job_annotations *annotations);

/* Keys are given without the prefix. An unknown one is NOT_FOUND. A bad value is INVALID, names the
 * key, the value and a correct example, and leaves the annotations as they were. */
enum status job_annotations_set(struct job_annotations *annotations, const char *key,
                                const char *value, struct error *err);

/* Whether a value of `hold`, which may be NULL, holds a job. */
bool job_annotations_say_hold(const char *value);

/* Divides every duration. */
void job_annotations_speed_up(struct job_annotations *annotations, double factor);

/* For a pod that requests this resource. It borrows from the annotations. */
struct gpu_needs job_annotations_gpu_needs(const struct job_annotations *annotations,
                                           const char *resource, bool shares_by_default);

/* The level at which its pods must share a domain; SPAN_NODE for none. */
static inline enum span job_annotations_topology(const struct job_annotations *annotations)
{
    return annotations->hardware ? annotations->hardware->topology : SPAN_NODE;
}

/* Whether every run time that it declares is longer than its time limit. */
bool job_annotations_exceed_time_limit(const struct job_annotations *annotations);

double job_annotations_late_cost_per_hour(const struct job_annotations *annotations,
                                          double default_per_hour);

/* The declared run on this type that is nearest in GPU count, or NULL. */
const struct declared_run *job_annotations_nearest_run(const struct job_annotations *annotations,
                                                       const struct gpu_type *type, int gpus,
                                                       int requested_gpus);
