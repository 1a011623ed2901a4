/* Whole files. Errors name the path. */
#pragma once

#include <stdbool.h>

#include "andreas/base/buf.h"
#include "andreas/base/error.h"

/* Appends the file to out; "-" is standard input. A file over max_bytes is refused. */
enum status file_read(const char *path, size_t max_bytes, struct buf *out, struct error *err);

/* Whether both exist and are one file. The second may be NULL. */
bool file_is_same(const char *path, const char *other);

/* "-" is standard output. */
enum status file_write(const char *path, const struct buf *contents, struct error *err);
/* In one step, so that a reader finds the old contents or the new. */
enum status file_replace(const char *path, const struct buf *contents, struct error *err);
