/* The MPIJob, RayCluster or LeaderWorkerSet whose annotations win over those of a pod. */
#pragma once

#include "andreas/kube/api.h"

/* A new reference; NULL if the pod has none, or it cannot be read. */
json_t *gang_owner_get(const struct kube_api *api, const json_t *pod);
/* Likewise by NAME or KIND/NAME. The namespace may be NULL, which finds none. */
json_t *gang_owner_called(const struct kube_api *api, const char *namespace, const char *word);
/* The value that it gives this annotation, or NULL. The owner may be NULL. */
const char *gang_owner_term(const json_t *owner, const char *key);
