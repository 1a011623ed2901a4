/* The MPIJob, RayCluster or LeaderWorkerSet whose annotations win over those of a pod. */
#pragma once

#include "andreas/kube/api.h"

/* A new reference; NULL if the pod has none, or it cannot be read. */
json_t *gang_owner_get(const struct kube_api *api, const json_t *pod);
/* The value that it gives this annotation, or NULL. The owner may be NULL. */
const char *gang_owner_term(const json_t *owner, const char *key);
