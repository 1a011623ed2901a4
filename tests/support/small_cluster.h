/* One cluster of support/chaos.h at a time, with no random faults, and short ways to fill and read
 * it. Arguments named for a part of an object are YAML for the inside of its braces. */
#pragma once

#include "andreas/base/json.h"
#include "chaos.h"
#include "check.h"
#include "objects.h"

#define FOR_EVER 1000000 /* ticks */
#define PATIENT "andreas.io/runtime: 100h, andreas.io/deadline: 1000h"
#define CHECKPOINTS PATIENT ", andreas.io/checkpoint-interval: 10m"
#define URGENT "andreas.io/runtime: 1h, andreas.io/deadline: 1h, andreas.io/late-cost: '100'"
#define GANG(pods) "completionMode: Indexed, parallelism: " #pods ", completions: " #pods

extern struct chaos cluster;

void cluster_begin(const char *configuration);
void cluster_end(void);
int cluster_tear_down(void **state); /* the same, for cmocka */
void cluster_pass(int ticks);
/* The one that its objects are decoded with. */
const struct decoder *cluster_decoder(void);
/* For an object of the namespace `team`. `terms` are annotations without their prefix. */
json_t *cluster_metadata(const char *name, const char *terms);

void cluster_add_node(const char *name, const char *product, int gpus, const char *fields);
void cluster_patch_node(const char *name, const char *fields);
/* Its pods ask for one GPU, run until the test ends, and exit with 0 when told to stop. */
void cluster_add_job(const char *namespace, const char *name, const char *annotations,
                     const char *spec);

/* How many of the Job's pods run on the node, or on any with NULL, and are staying. */
int cluster_running(const char *job, const char *node);
/* The name of one of those, valid until the next call. */
const char *cluster_pod(const char *job, const char *node);
/* How many ticks pass until so many run. Fails the test after `most`. */
int cluster_ticks_until(const char *job, const char *node, int pods, int most);
/* Valid until the next call. */
const struct job_status *cluster_status(const char *job);
const struct job_status *cluster_status_of(enum object_kind kind, const char *name);
/* As its Job counts them against backoffLimit. */
int cluster_failures(const char *job);
/* All so far, a line for each: "NAME TYPE REASON: MESSAGE". Valid until the next call. */
const char *cluster_events(void);
