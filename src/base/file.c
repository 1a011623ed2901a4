#include "andreas/base/file.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include <glib.h>

#include "andreas/base/text.h"

static enum status failure(const char *path, struct error *err)
{
    int cause = errno;
    return error_set(err, cause == ENOENT ? STATUS_NOT_FOUND : STATUS_INVALID, "%s: %s", path,
                     strerror(cause));
}

enum status file_read(const char *path, size_t max_bytes, struct buf *out, struct error *err)
{
    bool standard = text_equal(path, "-");
    FILE *file = standard ? stdin : fopen(path, "rbe");
    if (!file)
        return failure(path, err);
    struct stat facts;
    bool too_long = fstat(fileno(file), &facts) == 0 && (size_t)facts.st_size > max_bytes;
    char chunk[16384];
    size_t start = out->len;
    buf_reserve(out, 0);
    for (size_t len; !too_long && (len = fread(chunk, 1, sizeof chunk, file)) > 0;) {
        buf_add(out, chunk, len);
        too_long = out->len - start > max_bytes;
    }
    enum status st = STATUS_OK;
    if (ferror(file))
        st = failure(path, err);
    else if (too_long)
        st = error_set(err, STATUS_INVALID, "%s: larger than the limit of %zu KiB", path,
                       max_bytes / 1024);
    if (!standard)
        fclose(file);
    return st;
}

bool file_is_same(const char *path, const char *other)
{
    struct stat a, b;
    return other && stat(path, &a) == 0 && stat(other, &b) == 0 && S_ISREG(a.st_mode) &&
           a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

enum status file_write(const char *path, const struct buf *contents, struct error *err)
{
    bool standard = text_equal(path, "-");
    FILE *file = standard ? stdout : fopen(path, "wbe");
    if (!file)
        return failure(path, err);
    bool written = fwrite(buf_string(contents), 1, contents->len, file) == contents->len;
    bool flushed = (standard ? fflush(file) : fclose(file)) == 0;
    return written && flushed ? STATUS_OK : failure(path, err);
}

enum status file_replace(const char *path, const struct buf *contents, struct error *err)
{
    GError *cause = NULL;
    if (g_file_set_contents(path, buf_string(contents), (gssize)contents->len, &cause))
        return STATUS_OK;
    error_format(err, "%s: %s", path, cause->message);
    g_error_free(cause);
    return STATUS_INVALID;
}
