#include "andreas/base/map.h"

#include <stdlib.h>
#include <string.h>

#include "andreas/base/mem.h"
#include "hash_table.h"

struct map_entry {
    UT_hash_handle hh;
    void *value;
    char key[];
};

static struct map_entry *find(const struct map *map, const char *key, size_t len)
{
    struct map_entry *entry;
    HASH_FIND(hh, map->head, key, (unsigned)len, entry);
    return entry;
}

void *map_get(const struct map *map, const char *key)
{
    struct map_entry *entry = find(map, key, strlen(key));
    return entry ? entry->value : NULL;
}

void *map_put(struct map *map, const char *key, void *value)
{
    size_t len = strlen(key);
    struct map_entry *entry = find(map, key, len);
    if (!entry) {
        entry = mem_array(1, sizeof *entry + len + 1);
        memcpy(entry->key, key, len + 1);
        HASH_ADD_KEYPTR(hh, map->head, entry->key, (unsigned)len, entry);
        KEEP_CHAINS_SHORT(map->head);
    }
    void *old = entry->value;
    entry->value = value;
    return old;
}

void *map_remove(struct map *map, const char *key)
{
    struct map_entry *entry = find(map, key, strlen(key));
    if (!entry)
        return NULL;
    void *value = entry->value;
    HASH_DEL(map->head, entry);
    free(entry);
    return value;
}

size_t map_count(const struct map *map)
{
    return HASH_COUNT(map->head);
}

void map_clear(struct map *map, void (*free_value)(void *))
{
    struct map_entry *entry = map->head;
    HASH_CLEAR(hh, map->head);
    while (entry) {
        struct map_entry *next = entry->hh.next;
        if (free_value)
            free_value(entry->value);
        free(entry);
        entry = next;
    }
}

struct map_key map_key_of(uint64_t number)
{
    struct map_key key = {""};
    for (char *at = key.text; number; number /= 16)
        *at++ = (char)('a' + number % 16);
    return key;
}

struct map_entry *map_next(const struct map_entry *entry)
{
    return entry ? entry->hh.next : NULL;
}

const char *map_key(const struct map_entry *entry)
{
    return entry->key;
}

void *map_value(const struct map_entry *entry)
{
    return entry->value;
}
