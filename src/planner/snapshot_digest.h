/* Tells whether a snapshot holds news. */
#pragma once

#include "andreas/planner/snapshot.h"

/* It leaves out every status, and does not depend on the order of jobs or quotas. */
struct snapshot_digest {
    uint64_t whole;  /* of every spec, the quotas that jobs list, and what follows */
    uint64_t shared; /* of the settings and the prices ahead */
    uint64_t *jobs;  /* of each job's spec, without its quotas; the caller frees it */
};

struct snapshot_digest snapshot_digest(const struct snapshot *snap, double now_s);
