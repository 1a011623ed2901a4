/* A growing text buffer. Start from {0}. */
#pragma once

#include <stddef.h>

struct buf {
    char *data; /* NUL-terminated once anything was added */
    size_t len;
    size_t capacity;
};

void buf_reserve(struct buf *buf, size_t extra);
void buf_add(struct buf *buf, const char *bytes, size_t len);
void buf_text(struct buf *buf, const char *text);
/* Adds each text, up to a NULL. */
void buf_join(struct buf *buf, const char *const *texts);
#define BUF_JOIN(buf, ...) buf_join(buf, (const char *const[]){__VA_ARGS__, NULL})
void buf_printf(struct buf *buf, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* For a terminal: with a question mark for each control character. */
void buf_printable(struct buf *buf, const char *text);

/* A quoted JSON string. */
void buf_json_string(struct buf *buf, const char *text);

/* The contents, "" when empty. */
const char *buf_string(const struct buf *buf);
/* Hands the contents to the caller and leaves the buffer empty. */
char *buf_take(struct buf *buf);
void buf_clear(struct buf *buf);
