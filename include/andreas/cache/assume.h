/* Counts a pod against its node before it is bound. The watch then confirms it. */
#pragma once

#include "andreas/base/map.h"
#include "andreas/cache/reader.h"

struct assumption {
    struct pod *pod;
    const char *node;
    /* Runs under the cache's lock, so that no other pod can take the same GPUs, and may use
     * reader.h. Anything but OK leaves the cache as it is. *finish_s is 0 unless it is set. */
    enum status (*check)(void *context, const struct cache *cache, double *finish_s,
                         struct error *err);
    void *context;
};

enum status cache_assume(struct cache *cache, const struct assumption *assumption,
                         struct error *err);
/* Undoes it, unless the pod has been confirmed. */
void cache_forget(struct cache *cache, const char *uid);
/* The bind had no clear answer, so the pod keeps its GPUs until it has been read again. */
void cache_recheck_later(struct cache *cache, const char *uid);
/* References to the pods that wait for that. The caller frees the array. */
struct pod **cache_unsure_pods(struct cache *cache, size_t *count);

/* What is left of a start that the planner has taken back or narrowed, though its object does not
 * say so yet. */
struct start_limit {
    int attempt;
    int pods;
};

/* By their holders' UIDs. Takes the map, in place of the last. One thread may call it. */
void cache_set_start_limits(struct cache *cache, struct map limits);
