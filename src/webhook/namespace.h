/* A Namespace's part in the admission of its jobs. */
#pragma once

#include "andreas/objects/namespace.h"
#include "andreas/webhook/admission.h"

/* A reference to the Namespace of an object, or NULL. */
struct namespace_terms *namespace_find(const struct admission *admission, const json_t *object);
/* Gives a job with GPUs its Namespace's defaults, once, and warns of those that are not valid. */
void namespace_give_defaults(const struct admission *admission, struct admission_request *request);
