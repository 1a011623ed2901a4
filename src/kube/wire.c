#include "andreas/kube/wire.h"

#include <string.h>

#include "andreas/base/json.h"
#include "andreas/base/json_arena.h"
#include "andreas/base/text.h"

static void replace_nuls(struct buf *text)
{
    static const char replacement[] = {'f', 'f', 'f', 'd'};
    for (size_t i = 0; i + 6 <= text->len; i += 2) {
        char *escape = memchr(text->data + i, '\\', text->len - i - 5);
        if (!escape)
            return;
        if (memcmp(escape, "\\u0000", 6) == 0)
            memcpy(escape + 2, replacement, sizeof replacement);
        i = (size_t)(escape - text->data);
    }
}

/* The bracket that closes the array that `at` lies in, outside any string; or NULL. */
static const char *array_end(const char *at, const char *end)
{
    bool quoted = false;
    for (int depth = 0; at < end; at++) {
        if (*at == '"')
            quoted = !quoted;
        else if (quoted)
            at += *at == '\\' && at + 1 < end;
        else if (*at == '[')
            depth++;
        else if (*at == ']' && depth-- == 0)
            return at;
    }
    return NULL;
}

/* Empties each array whose member begins as `start` does. No string can hold that text, since its
 * quotes would be escaped there. */
static void empty_arrays(struct buf *text, const char *start)
{
    size_t start_len = strlen(start), head_len = strcspn(start, "[") + 1;
    char *kept = text->data;
    const char *rest = text->data, *end = text->data + text->len, *found, *close;
    while ((found = memmem(rest, (size_t)(end - rest), start, start_len)) &&
           (close = array_end(found + head_len, end))) {
        size_t len = (size_t)(found - rest) + head_len;
        kept = (char *)memmove(kept, rest, len) + len;
        rest = close;
    }
    memmove(kept, rest, (size_t)(end - rest) + 1);
    text->len -= (size_t)(rest - kept);
}

void wire_trim(struct buf *text)
{
    if (text->len) {
        empty_arrays(text, ",\"managedFields\":[");
        empty_arrays(text, ",\"images\":[{\"names\":");
    }
}

json_t *wire_parse(struct buf *text, struct json_arena *arena, struct error *err)
{
    wire_trim(text);
    replace_nuls(text);
    json_error_t cause;
    json_t *value = arena ? json_arena_load(arena, buf_string(text), text->len, 0, &cause)
                          : json_loadb(buf_string(text), text->len, 0, &cause);
    if (json_is_object(value))
        return value;
    /* jansson's own message quotes the input, which may be a secret. */
    error_format(err, "not a JSON object (at byte %d of %zu)", cause.position, text->len);
    if (!arena)
        json_decref(value);
    return NULL;
}

enum status wire_status(int code)
{
    switch (code) {
    case 404:
        return STATUS_NOT_FOUND;
    case 409:
        return STATUS_CONFLICT;
    case 410:
        return STATUS_EXPIRED;
    default:
        return code / 100 == 2 ? STATUS_OK : code / 100 == 4 ? STATUS_REJECTED : STATUS_UNAVAILABLE;
    }
}

static enum status deliver(struct watch_stream *stream, const json_t *event, struct error *err)
{
    const char *name = json_text_or_empty(event, "type");
    const json_t *object = json_at(event, "object");
    if (text_equal(name, "ERROR")) {
        int code = json_int_at(object, "code", 500);
        return error_set(err, code >= 400 ? wire_status(code) : STATUS_UNAVAILABLE, "%d: %s", code,
                         json_text_or_empty(object, "message"));
    }
    enum watch_type type = WATCH_UPSERT;
    if (text_equal(name, "DELETED"))
        type = WATCH_DELETE;
    else if (text_equal(name, "BOOKMARK"))
        type = WATCH_BOOKMARK;
    else if (!text_equal(name, "ADDED") && !text_equal(name, "MODIFIED"))
        return error_set(err, STATUS_INVALID, "an event has the unknown type \"%.40s\"", name);
    if (!*json_text_or_empty(object, "metadata.resourceVersion"))
        return error_set(err, STATUS_INVALID, "an event has no resourceVersion");
    stream->on_event(stream->context, type, object);
    return STATUS_OK;
}

static enum status end_line(struct watch_stream *stream, struct error *err)
{
    enum status st = STATUS_OK;
    if (strspn(stream->partial.data, " \t\r") < stream->partial.len) {
        struct json_arena arena = {0};
        json_t *event = wire_parse(&stream->partial, &arena, err);
        st = event ? deliver(stream, event, err) : STATUS_INVALID;
        json_arena_clear(&arena);
    }
    buf_clear(&stream->partial);
    return st;
}

enum status watch_stream_feed(struct watch_stream *stream, const char *bytes, size_t len,
                              struct error *err)
{
    while (len) {
        const char *newline = memchr(bytes, '\n', len);
        size_t piece = newline ? (size_t)(newline - bytes) : len;
        if (stream->partial.len + piece > stream->max_event_bytes)
            return error_set(err, STATUS_INVALID, "an event is larger than the limit of %zu bytes",
                             stream->max_event_bytes);
        buf_add(&stream->partial, bytes, piece);
        if (!newline)
            break;
        enum status st = end_line(stream, err);
        if (st != STATUS_OK)
            return st;
        bytes += piece + 1;
        len -= piece + 1;
    }
    return STATUS_OK;
}

void watch_stream_clear(struct watch_stream *stream)
{
    buf_clear(&stream->partial);
}
