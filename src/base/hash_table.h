/* uthash, as its two users need it. */
#pragma once

#include "andreas/base/digest.h"

#define HASH_FUNCTION(key, len, hash) ((hash) = (unsigned)digest_by_words(0, key, len))

#include <uthash.h>

/* After each addition. uthash would let chains grow to ten, and each link is a cache miss. */
#define KEEP_CHAINS_SHORT(head)                                                                    \
    do {                                                                                           \
        UT_hash_table *table = (head)->hh.tbl;                                                     \
        if (table->num_items > table->num_buckets / 2)                                             \
            HASH_EXPAND_BUCKETS(hh, table, unused);                                                \
    } while (0)
