/* Allocation that ends the process when memory runs out. Release with free(). */
#pragma once

#include <stddef.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* Zeroed, and never NULL, even for a count of zero. */
void *mem_array(size_t count, size_t size) __attribute__((returns_nonnull));
void *mem_resize(void *old, size_t count, size_t size) __attribute__((returns_nonnull));
void *mem_copy(const void *source, size_t count, size_t size) __attribute__((returns_nonnull));
char *mem_string(const char *text) __attribute__((returns_nonnull));
char *mem_printf(const char *format, ...) __attribute__((format(printf, 1, 2), returns_nonnull));

/* Makes room for element `count`, zeroed. The capacity is implied by the count, so the array must
 * have come from this function (or be NULL with a count of zero). */
void *mem_grow(void *array, size_t count, size_t size) __attribute__((returns_nonnull));

/* Gives free pages back to the system. */
void mem_trim(void);

#define MEM_NEW(type, count) ((type *)mem_array(count, sizeof(type)))

/* Appends a zeroed element and yields its address. */
#define MEM_PUSH(array, count)                                                                     \
    ((array) = mem_grow(array, count, sizeof(__typeof__((array)[0])[1])), &(array)[(count)++])
