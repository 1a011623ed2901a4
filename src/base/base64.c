#include "andreas/base/base64.h"

#include <stdlib.h>
#include <string.h>

#include <gnutls/gnutls.h>

static bool convert(int (*codec)(const gnutls_datum_t *, gnutls_datum_t *), const void *bytes,
                    size_t len, struct buf *out)
{
    gnutls_datum_t input = {(unsigned char *)bytes, (unsigned)len}, output = {0};
    if (len && codec(&input, &output) < 0)
        return false;
    buf_add(out, (const char *)output.data, output.size);
    gnutls_free(output.data);
    return true;
}

void base64_encode(struct buf *out, const void *bytes, size_t len)
{
    if (!convert(gnutls_base64_encode2, bytes, len, out))
        abort(); /* out of memory */
}

bool base64_decode(struct buf *out, const char *text)
{
    return convert(gnutls_base64_decode2, text, strlen(text), out);
}
