#include "andreas/base/buf.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "andreas/base/mem.h"

void buf_reserve(struct buf *buf, size_t extra)
{
    size_t needed = buf->len + extra + 1;
    if (buf->data && needed <= buf->capacity)
        return;
    buf->capacity = needed > buf->capacity * 2 ? needed + 64 : buf->capacity * 2;
    buf->data = mem_resize(buf->data, buf->capacity, 1);
    buf->data[buf->len] = '\0';
}

void buf_add(struct buf *buf, const char *bytes, size_t len)
{
    buf_reserve(buf, len);
    if (len)
        memcpy(buf->data + buf->len, bytes, len);
    buf->len += len;
    buf->data[buf->len] = '\0';
}

void buf_text(struct buf *buf, const char *text)
{
    buf_add(buf, text, strlen(text));
}

void buf_join(struct buf *buf, const char *const *texts)
{
    for (; *texts; texts++)
        buf_text(buf, *texts);
}

void buf_printf(struct buf *buf, const char *format, ...)
{
    for (size_t room = 128;;) {
        buf_reserve(buf, room);
        va_list args;
        va_start(args, format);
        int written = vsnprintf(buf->data + buf->len, room + 1, format, args);
        va_end(args);
        size_t len = written > 0 ? (size_t)written : 0;
        if (len <= room) {
            buf->len += len;
            return;
        }
        room = len;
    }
}

void buf_printable(struct buf *buf, const char *text)
{
    for (; *text; text++)
        buf_add(buf, (unsigned char)*text < ' ' ? "?" : text, 1);
}

void buf_json_string(struct buf *buf, const char *text)
{
    buf_add(buf, "\"", 1);
    while (*text) {
        size_t plain = 0;
        while ((unsigned char)text[plain] >= 0x20 && text[plain] != '"' && text[plain] != '\\')
            plain++;
        buf_add(buf, text, plain);
        text += plain;
        if (*text == '"' || *text == '\\')
            buf_printf(buf, "\\%c", *text++);
        else if (*text)
            buf_printf(buf, "\\u%04x", (unsigned)*text++);
    }
    buf_add(buf, "\"", 1);
}

const char *buf_string(const struct buf *buf)
{
    return buf->data ? buf->data : "";
}

char *buf_take(struct buf *buf)
{
    char *text = buf->data ? buf->data : mem_string("");
    *buf = (struct buf){0};
    return text;
}

void buf_clear(struct buf *buf)
{
    free(buf->data);
    *buf = (struct buf){0};
}
