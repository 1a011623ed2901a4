/* Allocation that ends the process when memory runs out. Release with free(). */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* Zeroed, and never NULL, even for a count of zero. */
void *mem_array(size_t count, size_t size) __attribute__((returns_nonnull));
/* The same but not zeroed, for a large array that is about to be filled. */
void *mem_unset(size_t count, size_t size) __attribute__((returns_nonnull));
void *mem_resize(void *old, size_t count, size_t size) __attribute__((returns_nonnull));
void *mem_copy(const void *source, size_t count, size_t size) __attribute__((returns_nonnull));
char *mem_string(const char *text) __attribute__((returns_nonnull));
char *mem_printf(const char *format, ...) __attribute__((format(printf, 1, 2), returns_nonnull));

/* Makes room for element `count`, zeroed. The capacity is implied by the count, so the array must
 * have come from this function (or be NULL with a count of zero). */
void *mem_grow(void *array, size_t count, size_t size) __attribute__((returns_nonnull));

/* As free(), for an array like one that will soon be wanted again. A large one is kept for
 * mem_array(), since new pages cost several times as much as clearing old ones. */
void mem_recycle(void *array);
/* Gives free pages, and those kept, back to the system. */
void mem_trim(void);

enum {
    MEM_DEPTHS = 4
};

/* A pass over thousands of objects mostly waits for memory, unless it asks for each some turns
 * before it reads it. Returns the index whose object to ask for now. At depth 1 it is the one whose
 * pointers have come by now, and can be followed; and so on. */
static inline size_t mem_ahead(size_t index, size_t count, int depth)
{
    size_t ahead = index + 3 * (size_t)(MEM_DEPTHS - depth);
    return ahead < count ? ahead : index;
}

/* Starts to bring it into the processor's cache. It may be NULL. */
static inline void mem_prefetch(const void *memory, size_t size)
{
    const size_t line = 64;
    for (size_t at = 0; memory && at < size + (uintptr_t)memory % line; at += line)
        __builtin_prefetch((const char *)memory + at);
    __asm__ volatile(""); /* or GCC drops calls of functions that do nothing else */
}

/* Of a struct, the members from `first` to `last`. */
#define MEM_PREFETCH_RANGE(object, first, last)                                                    \
    mem_prefetch(&(object)->first,                                                                 \
                 (size_t)((const char *)(&(object)->last + 1) - (const char *)&(object)->first))

#define MEM_NEW(type, count) ((type *)mem_array(count, sizeof(type)))
#define MEM_UNSET(type, count) ((type *)mem_unset(count, sizeof(type)))

/* Appends a zeroed element and yields its address. */
#define MEM_PUSH(array, count)                                                                     \
    ((array) = mem_grow(array, count, sizeof(__typeof__((array)[0])[1])), &(array)[(count)++])
