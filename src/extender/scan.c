#include "scan.h"

#include <endian.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "andreas/base/mem.h"

/* Every loop that takes a byte at a time stops at a NUL, so it needs no length. */

static const char *skip_space(const char *at)
{
    while (*at == ' ' || *at == '\n' || *at == '\t' || *at == '\r')
        at++;
    return at;
}

/* From just inside a string to just past it, or NULL. */
static const char *skip_string(const char *at)
{
    for (;;) {
        at += strcspn(at, "\"\\");
        if (*at == '"')
            return at + 1;
        if (!*at || !at[1])
            return NULL;
        at += 2;
    }
}

/* The start of the value of the top-level key NodeNames, or NULL. */
static const char *find_list(const char *at)
{
    static const char key[] = "\"NodeNames\"";
    for (long depth = 0; at && *at;) {
        const char *token = at++;
        if (*token == '{' || *token == '[') {
            depth++;
        } else if (*token == '}' || *token == ']') {
            depth--;
        } else if (*token == '"') {
            at = skip_string(at);
            if (at && depth == 1 && strncmp(token, key, sizeof key - 1) == 0 &&
                *skip_space(at) == ':')
                return skip_space(skip_space(at) + 1);
        }
    }
    return NULL;
}

static bool is_plain(char c)
{
    return (unsigned char)(c - ' ') <= '~' - ' ' && c != '"' && c != '\\';
}

typedef signed char bytes16 __attribute__((vector_size(16)));

/* Tests 16 bytes at once. Being signed, those past ASCII are less than a space. */
static const char *skip_plain(const char *at, const char *end)
{
    for (bytes16 text; end - at >= (ptrdiff_t)sizeof text; at += sizeof text) {
        memcpy(&text, at, sizeof text);
        bytes16 odd = (text < ' ') | (text > '~') | (text == '"') | (text == '\\');
        uint64_t halves[2];
        memcpy(halves, &odd, sizeof halves);
        if (halves[0])
            return at + __builtin_ctzll(le64toh(halves[0])) / 8;
        if (halves[1])
            return at + 8 + __builtin_ctzll(le64toh(halves[1])) / 8;
    }
    while (is_plain(*at))
        at++;
    return at;
}

/* From just inside the list to its closing bracket, or NULL. */
static const char *read_names(const char *at, const char *end, size_t max_names,
                              struct name_scan *scan)
{
    at = skip_space(at);
    if (*at == ']')
        return at;
    for (size_t capacity = 0; *at == '"' && scan->candidate_count < max_names;) {
        const char *name = at + 1;
        at = skip_plain(name, end);
        if (*at != '"')
            return NULL;
        if (scan->candidate_count == capacity) {
            /* As if the rest were all names of this length. */
            capacity = MIN(2 * capacity + 1 + (size_t)((end - at) / (at - name + 3)), max_names);
            scan->candidates = mem_resize(scan->candidates, capacity, sizeof *scan->candidates);
        }
        scan->candidates[scan->candidate_count++] =
            (struct candidate){.name = name, .name_len = (size_t)(at - name)};
        if (at[1] == ',' && at[2] == '"') {
            at += 2;
            continue;
        }
        at = skip_space(at + 1);
        if (*at != ',')
            return *at == ']' ? at : NULL;
        at = skip_space(at + 1);
    }
    return NULL;
}

bool extender_scan(const char *body, size_t len, size_t max_names, struct name_scan *out)
{
    *out = (struct name_scan){0};
    const char *list = find_list(body);
    const char *end =
        list && *list == '[' ? read_names(list + 1, body + len, max_names, out) : NULL;
    if (!end) {
        free(out->candidates);
        *out = (struct name_scan){0};
        return false;
    }
    buf_add(&out->rest, body, (size_t)(list + 1 - body));
    buf_add(&out->rest, end, (size_t)(body + len - end));
    return true;
}

size_t extender_scan_run(const struct candidate *first, const struct candidate *end)
{
    const struct candidate *each = first + 1;
    while (each < end && !each->refusal &&
           each->name == each[-1].name + each[-1].name_len + strlen("\",\""))
        each++;
    return (size_t)(each - first);
}
