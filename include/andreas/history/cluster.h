/* A site's history as its Nodes, Jobs and Pods tell it, and DRA's objects, whichever scheduler ran.
 *
 * Two things are added to what Kubernetes has, for a recording. An object with a time under
 * CLUSTER_GONE_KEY says only that it was deleted then. One of the kind CLUSTER_CLOCK_KIND says that
 * all was known up to its "time". */
#pragma once

#include "andreas/history/site.h"

#define CLUSTER_GONE_KEY "goneAt"
#define CLUSTER_CLOCK_KIND "Clock"
#define CLUSTER_CLOCK_EVERY_S 60
#define CLUSTER_MAX_OBJECTS 1000000

struct cluster_history;

/* Borrows the configuration. */
struct cluster_history *cluster_history_new(const struct config *config);
void cluster_history_free(struct cluster_history *cluster);

/* In place of any earlier version of it. */
void cluster_history_add(struct cluster_history *cluster, const json_t *object);
/* Fails once it holds more than CLUSTER_MAX_OBJECTS, after which no more should be added. */
enum status cluster_history_check_size(const struct cluster_history *cluster, struct error *err);
/* Adds the nodes and the jobs. */
enum status cluster_history_settle(struct cluster_history *cluster, struct site_history *history,
                                   struct error *err);

/* All that is read of an object of this kind, with no command, image or environment in it; or NULL
 * if it can have nothing to do with GPUs. */
json_t *cluster_history_excerpt(const struct cluster_history *cluster, const char *kind,
                                const json_t *object);

/* From what `kubectl get nodes,jobs,pods -A -o json` printed, or a recording's journal. */
enum status cluster_history_read(const char *path, const struct config *config,
                                 struct site_progress progress, struct site_history *history,
                                 struct error *err);
