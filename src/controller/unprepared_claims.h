/* A DRA driver that has died leaves its ResourceSlice behind, so pods are bound to its node and
 * never start. Their status is like that of a pod whose image is being pulled; only their Events
 * tell the two apart. */
#pragma once

#include "cycle.h"

/* Takes a pod off its node if its kubelet has not got past its claims in a start time-out. */
void unprepared_claims_check(struct cycle *cycle, struct managed_job *managed);
