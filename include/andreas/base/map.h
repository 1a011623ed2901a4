/* A table from strings to pointers, iterated in order of insertion. Start from {0}. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct map_entry;
struct map {
    struct map_entry *head;
};

void *map_get(const struct map *map, const char *key);
/* Copies the key. Returns the value that it replaces, or NULL. */
void *map_put(struct map *map, const char *key, void *value);
/* Returns the value that it removes, or NULL. */
void *map_remove(struct map *map, const char *key);
size_t map_count(const struct map *map);
/* free_value may be NULL. */
void map_clear(struct map *map, void (*free_value)(void *));

/* For a table that is keyed by numbers or addresses. */
struct map_key {
    char text[17];
};
struct map_key map_key_of(uint64_t number);

struct map_entry *map_next(const struct map_entry *entry);
const char *map_key(const struct map_entry *entry);
void *map_value(const struct map_entry *entry);

/* The body may remove the current entry. */
#define MAP_FOREACH(entry, map)                                                                    \
    for (struct map_entry * (entry) = (map)->head, *entry##_next = map_next(entry); entry;         \
         (entry) = entry##_next, entry##_next = map_next(entry))
