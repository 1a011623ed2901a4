/* Finds out which API server to call, and as whom: from the pod's service account or a kubeconfig.
 */
#pragma once

#include <jansson.h>

#include "andreas/kube/client.h"

/* *out is {"cluster": ..., "user": ..., "namespace": ...}, the first two with a kubeconfig's keys.
 * Paths in it no longer depend on where the kubeconfig lies. */
enum status kubeconfig_load(const struct kube_client_options *options, json_t **out,
                            struct error *err);
