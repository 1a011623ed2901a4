#include "andreas/base/mem.h"

#include <malloc.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void *checked(void *memory)
{
    if (!memory) {
        fputs("andreas: out of memory\n", stderr);
        abort();
    }
    return memory;
}

void *mem_array(size_t count, size_t size)
{
    return checked(calloc(count ? count : 1, size));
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
    pthread_mutex_lock(&lock);
    malloc_trim(0);
    pthread_mutex_unlock(&lock);
}
