#include "andreas/base/text.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include <glib.h>

void text_copy(char *out, size_t size, const char *text)
{
    size_t len = text ? strnlen(text, size - 1) : 0;
    if (len)
        memmove(out, text, len);
    out[len] = '\0';
}

bool text_equal(const char *a, const char *b)
{
    return a && b && strcmp(a, b) == 0;
}

bool text_starts(const char *text, const char *prefix)
{
    return text && strncmp(text, prefix, strlen(prefix)) == 0;
}

bool text_ends(const char *text, const char *suffix)
{
    size_t len = strlen(text), tail = strlen(suffix);
    return len >= tail && strcmp(text + len - tail, suffix) == 0;
}

char *text_trim(char *text)
{
    while (isspace((unsigned char)*text))
        text++;
    size_t len = strlen(text);
    while (len && isspace((unsigned char)text[len - 1]))
        text[--len] = '\0';
    return text;
}

char *text_mended(const char *text)
{
    return g_utf8_make_valid(text, -1);
}

void text_mend(char *text, size_t size)
{
    if (g_utf8_validate(text, -1, NULL))
        return;
    char *mended = text_mended(text);
    const char *end;
    g_utf8_validate(mended, (gssize)strnlen(mended, size - 1), &end);
    text_copy(text, (size_t)(end - mended) + 1, mended);
    free(mended);
}

bool text_to_double(const char *text, double *out)
{
    if (text[strspn(text, "0123456789+-.eE \t\r\n")])
        return false;
    char *end;
    double value = strtod(text, &end);
    if (end == text || end[strspn(end, " \t\r\n")] || !isfinite(value))
        return false;
    *out = value;
    return true;
}

bool text_to_int(const char *text, int low, int high, int *out)
{
    double value;
    if (!text_to_double(text, &value) || value != floor(value) || value < low || value > high)
        return false;
    *out = (int)value;
    return true;
}
