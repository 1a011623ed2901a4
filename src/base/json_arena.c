#include "andreas/base/json_arena.h"

#include <stdalign.h>
#include <stddef.h>
#include <stdlib.h>
#include <sys/param.h>

#include "andreas/base/mem.h"

enum {
    BLOCK_BYTES = 64 * 1024
};

struct arena_block {
    struct arena_block *previous;
    size_t used, size;
    alignas(max_align_t) char bytes[];
};

/* Set only within json_arena_load(). */
static _Thread_local struct json_arena *filling;

static void *allocate(size_t size)
{
    if (!filling)
        return malloc(size);
    size = roundup(size, alignof(max_align_t));
    struct arena_block *block = filling->last;
    if (!block || size > block->size - block->used) {
        size_t room = MAX(size, BLOCK_BYTES);
        block = mem_resize(NULL, 1, sizeof *block + room);
        *block = (struct arena_block){.previous = filling->last, .size = room};
        filling->last = block;
    }
    block->used += size;
    return block->bytes + block->used - size;
}

static void release(void *memory)
{
    if (!filling)
        free(memory);
}

/* Before any thread starts. */
__attribute__((constructor)) static void install(void)
{
    json_set_alloc_funcs(allocate, release);
}

json_t *json_arena_load(struct json_arena *arena, const char *text, size_t len, size_t flags,
                        json_error_t *cause)
{
    filling = arena;
    json_t *document = json_loadb(text, len, flags, cause);
    filling = NULL;
    return document;
}

void json_arena_clear(struct json_arena *arena)
{
    while (arena->last) {
        struct arena_block *block = arena->last;
        arena->last = block->previous;
        free(block);
    }
}
