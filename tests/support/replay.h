/* A simulation that must succeed. */
#pragma once

#include "andreas/sim/sim.h"
#include "support/check.h"

static inline struct sim_result replay(const struct instance *instance, struct sim_options options)
{
    struct sim_result result;
    struct error err;
    assert_ok(sim_run(instance, &options, &result, &err), &err);
    return result;
}
