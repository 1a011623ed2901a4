/* Waiting for another thread. The limit is generous, so that a busy machine does not fail a test.
 */
#pragma once

#include "andreas/base/clock.h"
#include "support/check.h"

#define assert_eventually(condition)                                                               \
    for (double limit_s = clock_steady_s() + 30; !(condition); clock_sleep(0.005))                 \
        if (clock_steady_s() > limit_s)                                                            \
    fail_msg("never came true: %s", #condition)
