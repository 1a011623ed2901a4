/* What each job wants of its team's share. A job that waits by choice wants nothing yet. */
#pragma once

#include "memory.h"

/* A configuration that a job could ask for. */
struct demand_option {
    size_t config;
    int type, gpus;
    double left_s;
    bool late;
    bool rents; /* no node of its type is owned */
};

struct job_demand {
    const struct job_memory *memory; /* NULL if the job is new */
    double work;                     /* that is very likely enough, as a share of its median */
    double mean_work;
    bool wants;                /* to start, or to grow because it would be late */
    struct demand_option best; /* if it does */
};

struct demands {
    const struct draft *draft;
    struct job_demand *jobs;
    int *largest_node; /* by type */
    bool *owned;       /* likewise */
    size_t most_options;
};

/* `ids` are the draft's, and `previous` may be NULL. */
void demands_init(struct demands *demands, const struct draft *draft, const struct job_ids *ids,
                  const struct plan *previous);
void demands_clear(struct demands *demands);

/* Writes up to most_options, and returns their number. Those that meet the deadline come first,
 * owned before rented and then by the fewest GPUs; then the others, by speed. */
size_t demand_options(const struct demands *demands, size_t job, struct demand_option *out);

/* Writes by type the GPUs that the job holds or wants. One that waits wants them of each type that
 * it could use. */
void demand_by_type(const struct demands *demands, size_t job, int *gpus);
