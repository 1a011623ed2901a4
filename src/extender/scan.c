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
typedef uint64_t words2 __attribute__((vector_size(16)));

/* Marks those of 16 bytes that are not plain. Being signed, those past ASCII are below a space. */
static inline words2 odd_bytes(const char *at)
{
    bytes16 text;
    memcpy(&text, at, sizeof text);
    return (words2)((text < ' ') | (text > '~') | (text == '"') | (text == '\\'));
}

static const char *skip_plain(const char *at, const char *end)
{
    for (; end - at >= (ptrdiff_t)sizeof(bytes16); at += sizeof(bytes16)) {
        words2 halves = odd_bytes(at);
        if (halves[0])
            return at + __builtin_ctzll(le64toh(halves[0])) / 8;
        if (halves[1])
            return at + 8 + __builtin_ctzll(le64toh(halves[1])) / 8;
    }
    while (is_plain(*at))
        at++;
    return at;
}

/* Whether a long name of this length is at `at`, and the next follows at once. */
static inline bool is_name(const char *at, const char *end, size_t len)
{
    if (len < sizeof(bytes16) || (size_t)(end - at) < len + 3 || memcmp(at + len, "\",\"", 3) != 0)
        return false;
    words2 odd = odd_bytes(at + len - sizeof(bytes16));
    for (size_t i = 0; i < len - sizeof(bytes16); i += sizeof(bytes16))
        odd |= odd_bytes(at + i);
    return !(odd[0] | odd[1]);
}

/* The names of a pool are mostly of one length. Checking that guess is quicker than a search,
 * whose every step waits for the last. From the opening quote of one name to that of another. */
static const char *read_alike(const char *at, const char *end, size_t capacity,
                              struct name_scan *scan)
{
    struct candidate *next = scan->candidates + scan->candidate_count;
    const struct candidate *full = scan->candidates + capacity;
    for (size_t len = next[-1].name_len; next < full && is_name(at + 1, end, len); at += len + 3)
        *next++ = (struct candidate){.name = at + 1, .name_len = len};
    scan->candidate_count = (size_t)(next - scan->candidates);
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
            at = read_alike(at + 2, end, capacity, scan);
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
