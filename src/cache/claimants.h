/* The pods, jobs and gangs that cite ResourceClaims or their templates. What they ask for changes
 * with those, so their JSON is kept, and decoded again. */
#pragma once

#include "index.h"

/* For a decoder whose user holds the lock, or does not. */
struct claim_finder claimants_finder(const struct cache *cache, bool locked);
/* One that finds nothing, and only sets *cites. */
struct claim_finder claimants_detector(bool *cites);

/* Callers of the rest hold the lock to write. */

/* Decodes the object with its claims as they are now, and keeps it in mind. Returns a reference. */
struct object *claimants_decode(struct cache *cache, enum object_kind kind, const json_t *json);
void claimants_forget(struct cache *cache, const char *uid);
/* Adds the UIDs of those that cite the claim or template, or with NULL of all. */
void claimants_list(const struct cache *cache, const struct object *cited, struct names *uids);
/* Like claimants_decode(), from the JSON that it was last given. */
struct object *claimants_decode_again(struct cache *cache, const char *uid);

void claimants_clear(struct cache *cache);
