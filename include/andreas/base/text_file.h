/* Text as people save it: UTF-8, or UTF-16 with a BOM. A file is read piece by piece, and may be
 * compressed with gzip. */
#pragma once

#include <stdbool.h>

#include "andreas/base/buf.h"
#include "andreas/base/error.h"

/* Appends a whole file's bytes as UTF-8 without a BOM. False if they are not text. */
bool text_decode(const char *bytes, size_t len, struct buf *out);

struct text_file;

/* "-" is standard input. The path is borrowed. */
enum status text_file_open(const char *path, struct text_file **out, struct error *err);
void text_file_close(struct text_file *file);

/* Appends up to about a MiB. */
enum status text_file_read(struct text_file *file, struct buf *out, struct error *err);
bool text_file_ended(const struct text_file *file);
/* From 0 to 1; NAN for a pipe. */
double text_file_share_read(const struct text_file *file);
