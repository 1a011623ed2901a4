/* Standard base64, through GnuTLS. */
#pragma once

#include <stdbool.h>

#include "andreas/base/buf.h"

/* Both append to out. */
void base64_encode(struct buf *out, const void *bytes, size_t len);
bool base64_decode(struct buf *out, const char *text);
