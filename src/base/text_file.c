#include "andreas/base/text_file.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include <glib.h>
#include <zlib.h>

#include "andreas/base/mem.h"
#include "andreas/base/text.h"

enum {
    PIECE_BYTES = 1 << 20
};

enum encoding {
    ENCODING_UNSEEN,
    ENCODING_UTF8,
    ENCODING_UTF16,
    ENCODING_UTF16_SWAPPED,
};

struct text_file {
    const char *path;
    gzFile stream;
    double size; /* NAN for a pipe */
    enum encoding encoding;
    char bytes[PIECE_BYTES];
    size_t len; /* of a character that the last piece cut in two */
    bool ended;
};

/* Returns the length of the BOM. */
static size_t read_mark(const char *bytes, size_t len, enum encoding *encoding)
{
    gunichar2 mark = 0;
    if (len >= sizeof mark)
        memcpy(&mark, bytes, sizeof mark);
    *encoding = mark == 0xfeff   ? ENCODING_UTF16
                : mark == 0xfffe ? ENCODING_UTF16_SWAPPED
                                 : ENCODING_UTF8;
    if (*encoding != ENCODING_UTF8)
        return sizeof mark;
    return len >= 3 && memcmp(bytes, "\xEF\xBB\xBF", 3) == 0 ? 3 : 0;
}

/* GLib's decoder takes the host's byte order. Unlike iconv it loads no module at run time. */
static size_t add_utf16(const char *bytes, size_t len, bool swapped, struct buf *out)
{
    gunichar2 *units = mem_copy(bytes, len, 1);
    if (swapped)
        swab(bytes, units, (ssize_t)len);
    glong read = 0;
    char *text = g_utf16_to_utf8(units, (glong)(len / 2), &read, NULL, NULL);
    size_t used = text ? 2 * (size_t)read : 0;
    buf_text(out, text ? text : "");
    free(units);
    free(text);
    return used;
}

/* Returns how many of the bytes are whole characters. */
static size_t add_piece(enum encoding *encoding, const char *bytes, size_t len, struct buf *out)
{
    size_t mark = *encoding == ENCODING_UNSEEN ? read_mark(bytes, len, encoding) : 0;
    if (*encoding != ENCODING_UTF8)
        return mark + add_utf16(bytes + mark, len - mark, *encoding == ENCODING_UTF16_SWAPPED, out);
    size_t used = strnlen(bytes + mark, len - mark);
    buf_add(out, bytes + mark, used);
    return mark + used;
}

bool text_decode(const char *bytes, size_t len, struct buf *out)
{
    return add_piece(&(enum encoding){ENCODING_UNSEEN}, bytes, len, out) == len;
}

enum status text_file_open(const char *path, struct text_file **out, struct error *err)
{
    int fd = text_equal(path, "-") ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return error_set(err, STATUS_INVALID, "%s: %s", path, strerror(errno));
    struct stat facts;
    struct text_file *file = *out = MEM_NEW(struct text_file, 1);
    file->path = path;
    file->size = fstat(fd, &facts) == 0 && S_ISREG(facts.st_mode) ? (double)facts.st_size : NAN;
    file->stream = gzdopen(fd, "rb");
    if (!file->stream)
        abort();
    return STATUS_OK;
}

void text_file_close(struct text_file *file)
{
    gzclose(file->stream);
    free(file);
}

enum status text_file_read(struct text_file *file, struct buf *out, struct error *err)
{
    unsigned room = (unsigned)(PIECE_BYTES - file->len);
    int got = gzread(file->stream, file->bytes + file->len, room), cause = errno, code;
    gzerror(file->stream, &code);
    if (code != Z_OK)
        return error_set(err, STATUS_INVALID, "%s: %s", file->path,
                         code == Z_ERRNO ? strerror(cause)
                                         : "the gzip data is damaged or cut short");
    file->ended = (unsigned)got < room;
    size_t len = file->len + (size_t)got, used = add_piece(&file->encoding, file->bytes, len, out);
    file->len = len - used;
    if (file->len > (file->ended ? 0 : sizeof(gunichar2)))
        return error_set(err, STATUS_INVALID, "%s: not a text file; save it as text in UTF-8",
                         file->path);
    memmove(file->bytes, file->bytes + used, file->len);
    return STATUS_OK;
}

bool text_file_ended(const struct text_file *file)
{
    return file->ended;
}

double text_file_share_read(const struct text_file *file)
{
    return (double)gzoffset(file->stream) / file->size;
}
