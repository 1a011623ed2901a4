/* Answers Kueue's AdmissionChecks. Each answer follows the status that is stored on the job:
 *
 *   the job waits           Pending, with its message
 *   it is released          Ready, with its decision for the pods
 *   its start is withdrawn  Retry, on which Kueue suspends it and queues it again
 *   it is out of time       Rejected, if its own kind has no way to fail for that
 *
 * A Workload that andreas does not plan is Ready at once. */
#pragma once

#include "cycle.h"

void admission_checks_write(struct cycle *cycle);
