/* What DRA adds to a history: the GPUs that nodes have by ResourceSlices, and pods by claims. The
 * objects come in any order and are deleted at any time, so they are kept, and joined at the end.
 */
#pragma once

#include "cluster_records.h"

/* False unless it is a ResourceSlice, a ResourceClaim or a ResourceClaimTemplate. */
bool cluster_dra_add(struct cluster_history *cluster, const char *kind, const json_t *object);
/* What is needed to find the claims of this pod or Job, for free(); NULL if `spec` cites none. */
char *cluster_dra_citation(const json_t *object, const json_t *spec);
/* Brings the GPUs of all nodes, pods and Jobs up to date. */
void cluster_dra_settle(struct cluster_history *cluster);
void cluster_dra_clear(struct cluster_history *cluster);
