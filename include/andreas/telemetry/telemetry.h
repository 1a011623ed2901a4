/* dcgm-exporter's metrics, read from Prometheus by a thread of its own. Every function is safe from
 * any thread, and none but telemetry_free() waits for the network. */
#pragma once

#include "andreas/base/buf.h"
#include "andreas/telemetry/energy.h"
#include "andreas/telemetry/options.h"
#include "andreas/telemetry/view.h"

struct telemetry;

/* Starts the thread, which idles until it is given a URL. on_change, which may be NULL, is called
 * on that thread, with no lock held, after a verdict changes or an energy reading becomes ready.
 */
struct telemetry *telemetry_new(void (*on_change)(void *context), void *context);
/* Copies the options and polls at once. Verdicts stay unless the URL or the labels changed. */
void telemetry_configure(struct telemetry *telemetry, const struct telemetry_options *options);
/* Names the cluster's GPU nodes, from the next poll on. The quarantine cap is a share of these, and
 * other hosts in Prometheus are ignored. Until the first call, every host there counts. */
void telemetry_set_nodes(struct telemetry *telemetry, const char *const *names, size_t count);
/* Cuts short a query in progress. */
void telemetry_free(struct telemetry *telemetry);

/* The latest results, never NULL. Release with telemetry_view_release(). */
const struct telemetry_view *telemetry_view(struct telemetry *telemetry);

/* The first call queues the question and answers ENERGY_PENDING; ask the same again after
 * on_change. With no URL the answer is ENERGY_UNKNOWN at once, and if Prometheus cannot be reached
 * it is that after staleAfter. Answers are kept for ten minutes. */
struct energy_reading telemetry_energy(struct telemetry *telemetry,
                                       const struct energy_request *request);

void telemetry_write_metrics(struct telemetry *telemetry, struct buf *out);
