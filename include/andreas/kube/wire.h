/* What the API server sends, from bytes to values. No I/O. */
#pragma once

#include <stdbool.h>

#include <jansson.h>

#include "andreas/base/buf.h"
#include "andreas/base/error.h"
#include "andreas/base/json_arena.h"

/* Empties an object's managedFields and a node's images, half of its bytes, unread. */
void wire_trim(struct buf *text);

/* Parses one JSON object, or returns NULL. Tenants can put U+0000 in keys and values, which neither
 * jansson nor C strings can hold, so it is first changed to U+FFFD in place. The text is trimmed
 * too. `arena` may be NULL. */
json_t *wire_parse(struct buf *text, struct json_arena *arena, struct error *err);

/* The result that an HTTP status, or the code in a Status object, stands for. */
enum status wire_status(int code);

enum watch_type {
    WATCH_UPSERT,
    WATCH_DELETE,
    WATCH_BOOKMARK,
};

/* Splits the body of a watch into events. Set the first three members and zero the rest. */
struct watch_stream {
    size_t max_event_bytes;
    /* The object has a metadata.resourceVersion. No reference into it may outlive the call. */
    void (*on_event)(void *context, enum watch_type type, const json_t *object);
    void *context;
    struct buf partial;
};

/* The bytes may be cut anywhere. After any result but OK the stream is over: an ERROR event gives
 * the status of its code, and an event that is malformed or too long gives INVALID. */
enum status watch_stream_feed(struct watch_stream *stream, const char *bytes, size_t len,
                              struct error *err);
void watch_stream_clear(struct watch_stream *stream);
