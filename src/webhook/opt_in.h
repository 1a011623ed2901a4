/* What the other webhooks do for workloads that a Namespace opts in. See objects/opt_in.h. */
#pragma once

#include "andreas/jobs/job.h"
#include "andreas/webhook/admission.h"

/* An object stays opted in, or out, as it was created, and its templates keep their label. */
void opt_in_settle(struct admission_request *request);
/* Names andreas in a new pod that has the label. */
void opt_in_claim_pod(struct admission_request *request);
/* Whether andreas has the object, or will have the Jobs or pods that it makes. */
bool opt_in_covers(const struct admission *admission, const json_t *object);
