/* Words of the instance format that the reader and the writer share. */
#pragma once

#include "andreas/planner/snapshot.h"

#define INSTANCE_FORMAT "gpu-schedule-instance/1"

static inline const char *span_key(enum span span)
{
    static const char *const keys[SPAN_COUNT] = {"node", "clique", "switch", "block", "cluster"};
    return keys[span];
}
