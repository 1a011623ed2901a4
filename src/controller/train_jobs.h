/* A TrainJob that missed the webhook lacks the copy of its runtime, and shows only by its JobSet.
 */
#pragma once

#include "cycle.h"

/* Sends each such TrainJob through the webhook, with a patch that the webhook completes. */
void train_jobs_fetch_missed(struct cycle *cycle);
