/* Whole files. Errors name the path. */
#pragma once

#include "andreas/base/buf.h"
#include "andreas/base/error.h"

/* Appends the file to out; "-" is standard input. A file over max_bytes is refused. */
enum status file_read(const char *path, size_t max_bytes, struct buf *out, struct error *err);

/* "-" is standard output. */
enum status file_write(const char *path, const struct buf *contents, struct error *err);
