#include "andreas/base/mem.h"

#include <malloc.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    LEAST_KEPT_BYTES = 256 << 10,
    MOST_KEPT = 40,
};

static pthread_mutex_t kept_lock = PTHREAD_MUTEX_INITIALIZER;
static void *kept[MOST_KEPT];

static void *checked(void *memory)
{
    if (!memory) {
        fputs("andreas: out of memory\n", stderr);
        abort();
    }
    return memory;
}

/* One that is within an eighth of the size, or NULL. */
static void *take_kept(size_t count, size_t size)
{
    size_t bytes;
    if (__builtin_mul_overflow(count, size, &bytes) || bytes < LEAST_KEPT_BYTES)
        return NULL;
    void *array = NULL;
    pthread_mutex_lock(&kept_lock);
    for (size_t i = 0; i < MOST_KEPT && !array; i++) {
        size_t has = malloc_usable_size(kept[i]);
        if (has >= bytes - bytes / 8 && has - has / 8 <= bytes) {
            array = kept[i];
            kept[i] = NULL;
        }
    }
    pthread_mutex_unlock(&kept_lock);
    return array;
}

void mem_recycle(void *array)
{
    if (malloc_usable_size(array) >= LEAST_KEPT_BYTES) {
        static size_t next;
        pthread_mutex_lock(&kept_lock);
        for (size_t tries = 0; tries < MOST_KEPT && kept[next]; tries++)
            next = (next + 1) % MOST_KEPT;
        void *displaced = kept[next];
        kept[next] = array;
        next = (next + 1) % MOST_KEPT;
        pthread_mutex_unlock(&kept_lock);
        array = displaced;
    }
    free(array);
}

void *mem_array(size_t count, size_t size)
{
    void *array = take_kept(count, size);
    if (array)
        return memset(mem_resize(array, count, size), 0, count * size);
    return checked(calloc(count ? count : 1, size));
}

/* All at once costs half as much as a fault for each. It is only advice. Huge pages would cost
 * three times as much in a virtual machine that hands its free memory back. */
static void *with_pages(void *array, size_t bytes)
{
    if (bytes >= LEAST_KEPT_BYTES) {
        size_t skew = (uintptr_t)array % (size_t)getpagesize();
        madvise((char *)array - skew, skew + bytes, MADV_POPULATE_WRITE);
    }
    return array;
}

void *mem_unset(size_t count, size_t size)
{
    void *array = take_kept(count, size);
    return array ? mem_resize(array, count, size)
                 : with_pages(mem_resize(NULL, count, size), count * size);
}

void *mem_resize(void *old, size_t count, size_t size)
{
    return checked(reallocarray(old, count ? count : 1, size));
}

void *mem_copy(const void *source, size_t count, size_t size)
{
    void *copy = mem_resize(NULL, count, size);
    return count ? memcpy(copy, source, count * size) : copy;
}

char *mem_string(const char *text)
{
    return checked(strdup(text));
}

char *mem_printf(const char *format, ...)
{
    char *text = NULL;
    va_list args;
    va_start(args, format);
    int len = vasprintf(&text, format, args);
    va_end(args);
    return checked(len < 0 ? NULL : text);
}

void *mem_grow(void *array, size_t count, size_t size)
{
    if ((count & (count - 1)) == 0)
        array = mem_resize(array, count * 2, size);
    memset((char *)array + count * size, 0, size);
    return array;
}

/* Where another allocator stands in for glibc's, as a sanitizer's does, the first trim sets glibc's
 * up, and a second that runs beside it crashes. */
void mem_trim(void)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&kept_lock);
    for (size_t i = 0; i < MOST_KEPT; i++) {
        free(kept[i]);
        kept[i] = NULL;
    }
    pthread_mutex_unlock(&kept_lock);
    pthread_mutex_lock(&lock);
    malloc_trim(0);
    pthread_mutex_unlock(&lock);
}
