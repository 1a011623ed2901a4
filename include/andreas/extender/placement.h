/* Where one pod may go and where it is cheapest, judged from the cache alone. Safe from any thread,
 * and never waits for the planner or the network. */
#pragma once

#include <stdbool.h>

#include <jansson.h>

#include "andreas/base/error.h"
#include "andreas/base/map.h"

struct cache;

/* A node that kube-scheduler offers. */
struct candidate {
    const char *name; /* need not end with NUL */
    size_t name_len;
    const json_t *node; /* the whole object if it was sent, else NULL */

    /* Results. Equal refusals share one pointer. */
    const char *refusal; /* NULL if the pod may go there */
    bool unresolvable;   /* evicting pods would not help */
    int score;           /* 0 to 10 */
};

struct placement {
    const json_t *pod;
    double now_s;
    struct candidate *candidates;
    size_t candidate_count;
    /* If any node will do, filter keeps only the best candidate, or all that tie for a pod that has
     * preferences. No other could win, and kube-scheduler shows refusals only when none is left. */
    bool shortlist;
    bool scored;      /* filter has given those that pass the scores that prioritize would */
    struct map texts; /* owns the refusals; start from {0} */
};

/* All three fail with INVALID for a pod that cannot be read, and with UNAVAILABLE while the cache
 * is not filled or is stale. */
enum status placement_filter(struct cache *cache, struct placement *placement, struct error *err);
enum status placement_prioritize(struct cache *cache, struct placement *placement,
                                 struct error *err);
/* victim_uids holds an array of pod UIDs for each candidate. Refuses the nodes where they must
 * stay. */
enum status placement_preempt(struct cache *cache, struct placement *placement,
                              const json_t *victim_uids, struct error *err);

void placement_clear(struct placement *placement);
