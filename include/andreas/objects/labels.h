/* A set of labels, and Kubernetes's ways to select on it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include <jansson.h>

struct labels {
    const char **pairs; /* each "key=value" */
    unsigned count;
    bool shared; /* they are shared texts; else they lie in the block of `pairs` */
};

struct labels labels_read(const json_t *object);
/* Takes less memory where most are the same on many objects, as on nodes. */
struct labels labels_read_shared(const json_t *object);
void labels_clear(struct labels *labels);
uint64_t labels_digest(uint64_t digest, const struct labels *labels);

/* NULL if there is no such key. */
const char *labels_get(const struct labels *labels, const char *key);

/* A nodeSelector or matchLabels. NULL matches everything. */
bool labels_include(const struct labels *labels, const json_t *pairs);
/* A list of matchExpressions. */
bool labels_satisfy(const struct labels *labels, const json_t *expressions);
/* One expression, given the value of its key or NULL. */
bool labels_value_satisfies(const char *value, const json_t *expression);
