/* Says what a replay takes for granted, where its history is silent. What flags of `simulate` can
 * change, such as prices, is left to the report. */
#pragma once

#include "andreas/history/replay.h"
#include "shapes.h"

void assumptions_list(const struct shapes *shapes, const struct replay_rules *rules,
                      struct instance_history *history);
