/* Writes to objects that no plan covers, and so without a status. */
#pragma once

#include "cycle.h"

/* Its Job then neither counts its end nor backs off for it, as with a pod of a suspended Job. */
void unplanned_writes_excuse(struct cycle *cycle, const struct object *pod);
/* Lifts the gate of a pod that is not andreas's to plan. */
void unplanned_writes_let_pass(struct cycle *cycle, const struct object *pod);
/* Takes its status off, and lifts the hold of a job, but not the gate of a pod. */
void unplanned_writes_let_go(struct cycle *cycle, const struct object *object);
