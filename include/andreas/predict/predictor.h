/* How long a job takes in a given configuration. Its profile says so if it has one and declares no
 * time. Otherwise model/run_time.h says how much work it is, and that is scaled to the
 * configuration. */
#pragma once

#include "andreas/config/config.h"
#include "andreas/model/job_annotations.h"
#include "andreas/model/progress.h"
#include "andreas/model/run_time.h"
#include "andreas/model/workload.h"

/* Borrows all that it points to. */
struct predictor {
    const struct config *config;
    const struct job_annotations *annotations;
    const struct workload *workload;      /* of its profile, or NULL */
    struct run_time_prediction work;      /* as in the manifest, on GPUs of speed 1 */
    const struct learned_packed *history; /* of the very same job, by configuration; or NULL */
    bool history_leads;                   /* it knows more than `work`, and gives the times too */
    int gpus;                             /* per pod, as in the manifest */
    int pods;                             /* that work together, as in the manifest */
    bool counts_shares; /* `gpus` cannot mean whole GPUs, since only shares could give it so many */
};

/* Nodes that are alike as far as run times go. */
struct hardware {
    const struct gpu_type *type;
    const struct fabric *fabric;
    int node_gpus; /* of the largest */
};

struct predicted_run {
    struct estimate whole;
    double work_per_s; /* how much of the predictor's `work` a second does */
    double steps;      /* in the whole job, if its profile can tell; else 0 */
    int grid[3];       /* zeros unless it is a stencil */
};

struct run_time_defaults predictor_defaults(const struct config *config);
/* The work that the annotations declare, with no keys, size or limit. */
struct run_time_job predictor_declared(const struct job_annotations *annotations);
/* Whether the times are its profile's. */
bool predictor_uses_profile(const struct predictor *predictor);

/* False if the job cannot run so: `runtime` lists other types, or its profile rules it out. */
bool predictor_run(const struct predictor *predictor, const struct hardware *hardware,
                   const struct run_config *config, struct predicted_run *out);

/* The configuration with its pods on as few nodes as will hold them. */
struct run_config predictor_packed(const struct hardware *hardware, int pods, int gpus);

/* The index of the configuration whose speed is most worth knowing, or -1 if all are known well
 * enough. `tried` are the job's own runs so far. */
int predictor_best_trial(const struct predictor *predictor, const struct hardware *hardware,
                         const struct progress *tried, const struct run_config *configs,
                         size_t count);
