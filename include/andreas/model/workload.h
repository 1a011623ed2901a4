/* What a WorkloadProfile says, and the run times that follow from it. */
#pragma once

#include "andreas/model/learned.h"
#include "andreas/model/stencil.h"

enum {
    WORKLOAD_MAX_SAMPLES = 2000,
    WORKLOAD_MAX_TYPES = 32,
    WORKLOAD_MAX_GPUS = 65536,
};

enum pattern {
    PATTERN_DATA_PARALLEL,
    PATTERN_ALL_TO_ALL,
    PATTERN_STENCIL,
};

struct communication {
    enum pattern pattern;
    bool overlap;            /* with compute */
    double gradient_bytes;   /* all-reduced in a step; 0 if unknown */
    double all_to_all_bytes; /* one GPU's buffer in one exchange; 0 if unknown */
    int exchanges;           /* all-to-alls in a step */
    struct stencil stencil;
};

/* The size of a step. Zeros stand for the workload's own. */
struct step_size {
    double local_batch;
    int cells[3];
};

struct sample {
    char gpu_type[GPU_TYPE_SIZE];
    struct layout layout;
    struct step_size size;
    double step_s;
    double gpu_watts; /* 0 if not measured */
    int runs;         /* that it is the mean of; at least 1 */
};

struct type_fit;

/* Zero means "not given". */
struct workload {
    struct communication communication;
    /* At most one of these. With neither, a step is a fixed amount of work that the GPUs share. */
    double local_batch;
    double global_batch;
    double samples_per_epoch;
    double steps_per_epoch; /* on one GPU */
    double gpu_memory_bytes;
    struct learned learned; /* seconds per step */

    struct type_fit *fits; /* from workload_fit() */
    size_t fit_count;
};

struct workload_query {
    const struct workload *workload;
    const struct fabric *fabric; /* NULL for fabric_default */
    struct gpu_speeds speeds;    /* scales to a type that was never measured */
    double gpu_memory_bytes;     /* of one GPU of the type asked about; 0 if unknown */
    struct step_size size;
};

enum prediction_result {
    PREDICTION_OK,
    PREDICTION_NO_MEMORY, /* does not fit in the GPU's memory */
    PREDICTION_NO_GRID,   /* the stencil's domain cannot be split that many ways */
    PREDICTION_NO_DATA,   /* no sample and no learned run */
};

struct prediction {
    double step_s;
    double epoch_s;         /* 0 if the profile does not give an epoch's length */
    double steps_per_epoch; /* at this GPU count; 0 likewise */
    double uncertainty;     /* as in struct estimate */
    double gpu_watts;       /* 0 if unknown */
    int grid[3];            /* zeros unless it is a stencil */
};

/* Fits the model, once all else in the workload is set. It takes milliseconds and keeps no
 * pointer to the samples. Release with workload_clear(). */
void workload_fit(struct workload *workload, const struct sample *samples, size_t count);
void workload_clear(struct workload *workload);

/* Whether a sample or a learned run is of this type. */
bool workload_has_type(const struct workload *workload, const char *gpu_type);

/* Takes microseconds, allocates nothing, and includes the learned runs. */
enum prediction_result workload_predict(const struct workload_query *query,
                                        const struct run_config *config, struct prediction *out);

/* Seconds per step without the learned runs, for learned_rank_trials(). Borrows the query. */
struct baseline workload_baseline(const struct workload_query *query);
