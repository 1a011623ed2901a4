/* Decodes kube-scheduler's requests. As in Go, the keys of the envelope match in any letter case.
 */
#pragma once

#include "andreas/base/json_arena.h"
#include "andreas/extender/binder.h"
#include "andreas/extender/placement.h"
#include "andreas/http/http.h"
#include "kept_scores.h"

enum {
    EXTENDER_MAX_NODES = 100000
};

/* A scanned request without its names, which leaves the pod. */
struct remainder {
    struct buf text;
    struct json_arena arena;
    json_t *document;          /* in the arena */
    struct kept_scores scores; /* from the filter call that brought it */
};

void remainder_free(struct remainder *remainder);

/* Start from {0} and clear it whatever the result. It borrows the HTTP body. */
struct extender_request {
    json_t *document;
    /* Owned. If it is set beforehand and its text comes again, that is not parsed again. */
    struct remainder *remainder;
    struct placement placement;
    bool whole_nodes;       /* nodeCacheCapable is false */
    bool scanned;           /* the names need no escaping; otherwise they end with NUL */
    json_t *victim_uids;    /* preempt: an array of UIDs for each candidate */
    json_t *pdb_violations; /* preempt: a count for each candidate */
    struct bind_request bind;
};

/* For filter and prioritize. */
enum status extender_read_candidates(const struct http_request *http, struct extender_request *out,
                                     struct error *err);
enum status extender_read_victims(const struct http_request *http, struct extender_request *out,
                                  struct error *err);
enum status extender_read_bind(const struct http_request *http, struct extender_request *out,
                               struct error *err);

void extender_request_clear(struct extender_request *request);
