/* Runs seen so far, in bounded space, and how they correct a baseline. With a workload's baseline
 * the unit of work is a step; as the history of Jobs that name no profile it is the whole job. */
#pragma once

#include <stddef.h>

#include "andreas/model/estimate.h"

enum {
    LEARNED_MAX_RUNS = 16,
    LEARNED_MAX_IDS = 32,
    LEARNED_ID_SIZE = 48,
};

/* The running average of one configuration. Old observations fade. */
struct learned_run {
    char gpu_type[GPU_TYPE_SIZE];
    struct layout layout;
    double seconds;
    double spread; /* standard deviation of the logarithm */
    double weight;
    double gpu_watts;
    double watts_weight;
};

/* Plain data: start from {0}, copy by assignment. Both lists have the oldest first. */
struct learned {
    struct learned_run runs[LEARNED_MAX_RUNS];
    size_t run_count;
    char ids[LEARNED_MAX_IDS][LEARNED_ID_SIZE];
    size_t id_count;
    int observations; /* ever folded in */
};

/* The runs alone, in no more space than they need. */
struct learned_packed {
    struct learned_run *runs; /* its owner frees them */
    size_t run_count;
    int observations;
};

struct learned_packed learned_pack(const struct learned *learned);
/* `packed` may be NULL. */
struct learned learned_unpack(const struct learned_packed *packed);

struct observation {
    struct run_config config;
    double seconds;   /* for one unit of work, on nodes of nominal speed */
    double weight;    /* 1 for a whole run; less for part of one, such as the share of work seen */
    double gpu_watts; /* measured, for each GPU; 0 if not */
};

/* Records a Job's UID. False if it is among the recent ones, so its runs are already in. */
bool learned_claim(struct learned *learned, const char *id);

/* False, and nothing changes, for a time, weight or count that is not positive and finite. When
 * full it forgets the configuration seen longest ago. */
bool learned_observe(struct learned *learned, const struct observation *observation);

/* The baseline, corrected by the runs of this and of other configurations. `learned` may be NULL.
 * Where the baseline has nothing to go on, neither has the result. */
struct estimate learned_estimate(const struct learned *learned, struct baseline baseline,
                                 const struct run_config *config);

/* Ranks configurations to try, the most telling first: each is the one whose trial would most
 * reduce the doubt about all of them, for the GPUs it takes, given the trials before it. Writes up
 * to max indices to `order` and returns how many; those known well enough already are left out. */
size_t learned_rank_trials(const struct learned *learned, struct baseline baseline,
                           const struct run_config *configs, size_t count, size_t *order,
                           size_t max);
