/* An autoscaler and its cloud for support/chaos.h, with an on-demand pool and a spot pool. While
 * there are faults it is slow to answer, and takes spot nodes back. */
#pragma once

#include "chaos.h"

enum {
    CHAOS_POOLS = 2,
    CHAOS_POOL_NODES = 2,
};

/* Times are in ticks. */
struct chaos_rental {
    char name[24]; /* "" if there is none */
    int age, empty_ticks;
    int taken_at; /* an age, or 0 */
};

struct chaos_cloud {
    struct chaos_rental nodes[CHAOS_POOLS][CHAOS_POOL_NODES];
    int rentals, interruptions;
    double bill;
};

/* For andreas's configuration. */
extern const char chaos_cloud_pools[];

/* Once a tick. */
void chaos_cloud_run(struct chaos_cloud *cloud, struct chaos *world);
