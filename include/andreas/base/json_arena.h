/* Parses JSON into a few large blocks. In a heap that a large cache has cut up, the thousand small
 * allocations of one pod take longer than parsing it. */
#pragma once

#include <jansson.h>

/* Start from {0}. */
struct json_arena {
    struct arena_block *last;
};

/* As json_loadb(). The result belongs to the arena: it must not be changed, and no reference to any
 * part of it may outlive the arena. */
json_t *json_arena_load(struct json_arena *arena, const char *text, size_t len, size_t flags,
                        json_error_t *cause);
void json_arena_clear(struct json_arena *arena);
