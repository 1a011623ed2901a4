#include "node_table.h"

#include <stdlib.h>

#include "andreas/base/mem.h"

enum {
    BLOCK_NODES = 128,
    CACHE_LINE = 64,
};

/* Takes eight bytes at a time, where uthash's own functions take one. */
static inline unsigned hash_of(const char *name, size_t len)
{
    static const uint64_t odd = 0x9e3779b97f4a7c15U;
    uint64_t hash = len, word = 0;
    for (size_t at = 0; at + sizeof word < len; at += sizeof word) {
        memcpy(&word, name + at, sizeof word);
        hash = (hash ^ word) * odd;
        hash ^= hash >> 32;
    }
    if (len >= sizeof word)
        memcpy(&word, name + len - sizeof word, sizeof word);
    else
        memcpy(&word, name, len);
    hash = (hash ^ word) * odd;
    return (unsigned)((hash ^ hash >> 32) * odd >> 32);
}

/* For so few bytes, a call to memcmp() costs more than comparing them. */
static inline bool names_differ(const char *a, const char *b, size_t len)
{
    const size_t step = 16;
    if (len < step)
        return memcmp(a, b, len) != 0;
    for (size_t at = 0; at + step < len; at += step)
        if (memcmp(a + at, b + at, step) != 0)
            return true;
    return memcmp(a + len - step, b + len - step, step) != 0;
}

#undef HASH_KEYCMP
#define HASH_KEYCMP names_differ

static inline struct node_info *find(const struct node_table *nodes, const char *name, size_t len,
                                     unsigned hash)
{
    struct node_info *info;
    HASH_FIND_BYHASHVALUE(hh, nodes->first, name, (unsigned)len, hash, info);
    return info;
}

struct node_info *node_table_find(const struct node_table *nodes, const char *name)
{
    size_t len = strlen(name);
    return find(nodes, name, len, hash_of(name, len));
}

static const UT_hash_bucket *bucket_of(const struct node_walk *walk, size_t index)
{
    const UT_hash_table *table = walk->nodes->first->hh.tbl;
    return &table->buckets[walk->hashes[index % WALK_AHEAD] & (table->num_buckets - 1)];
}

void node_walk_expect(struct node_walk *walk, size_t index, const char *name, size_t len)
{
    walk->hashes[index % WALK_AHEAD] = hash_of(name, len);
    if (walk->nodes->first)
        __builtin_prefetch(bucket_of(walk, index));
}

/* GCC drops a call to a function that only prefetches. */
__attribute__((always_inline)) static inline void fetch(const struct node_walk *walk,
                                                        const UT_hash_handle *start)
{
    size_t bytes = walk->alike ? NODE_INFO_BYTES_IF_ALIKE : NODE_INFO_BYTES_FOR_VERBS;
    for (size_t at = offsetof(UT_hash_handle, hh_next); start && at < bytes; at += CACHE_LINE)
        __builtin_prefetch((const char *)start + at);
}

/* On its way, a name has its bucket fetched, then the first node there, then the second. */
const struct node_info *node_walk_find(const struct node_walk *walk, size_t index, const char *name,
                                       size_t len)
{
    if (!walk->nodes->first)
        return NULL;
    fetch(walk, bucket_of(walk, index + WALK_AHEAD * 2 / 3)->hh_head);
    const UT_hash_handle *nearer = bucket_of(walk, index + WALK_AHEAD / 3)->hh_head;
    if (nearer && nearer->hashv != walk->hashes[(index + WALK_AHEAD / 3) % WALK_AHEAD])
        fetch(walk, nearer->hh_next);
    return find(walk->nodes, name, len, walk->hashes[index % WALK_AHEAD]);
}

static struct node_info *take_spare(struct node_table *nodes)
{
    if (!nodes->spare_count) {
        struct node_info *block = MEM_NEW(struct node_info, BLOCK_NODES);
        *MEM_PUSH(nodes->blocks, nodes->block_count) = block;
        for (size_t i = BLOCK_NODES; i-- > 0;)
            *MEM_PUSH(nodes->spares, nodes->spare_count) = &block[i];
    }
    return nodes->spares[--nodes->spare_count];
}

struct node_info *node_table_open(struct node_table *nodes, const char *name)
{
    struct node_info *info = node_table_find(nodes, name);
    if (info)
        return info;
    info = take_spare(nodes);
    node_info_init(info, name);
    size_t len = strlen(name);
    unsigned hash = hash_of(name, len);
    HASH_ADD_KEYPTR_BYHASHVALUE(hh, nodes->first, info->name, (unsigned)len, hash, info);
    /* uthash would let chains grow to ten, and each link is a cache miss. */
    UT_hash_table *table = nodes->first->hh.tbl;
    if (table->num_items > table->num_buckets / 2)
        HASH_EXPAND_BUCKETS(hh, table, unused);
    return info;
}

void node_table_remove(struct node_table *nodes, struct node_info *info)
{
    HASH_DEL(nodes->first, info);
    node_info_clear(info);
    *MEM_PUSH(nodes->spares, nodes->spare_count) = info;
}

void node_table_clear(struct node_table *nodes)
{
    struct node_info *info = nodes->first;
    HASH_CLEAR(hh, nodes->first);
    for (; info; info = info->hh.next)
        node_info_clear(info);
    for (size_t i = 0; i < nodes->block_count; i++)
        free(nodes->blocks[i]);
    free(nodes->blocks);
    free(nodes->spares);
    *nodes = (struct node_table){0};
}
