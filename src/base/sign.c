#include "andreas/base/sign.h"

#include <stdlib.h>
#include <string.h>

#include <gnutls/crypto.h>
#include <gnutls/gnutls.h>

#include "andreas/base/base64.h"
#include "andreas/base/text.h"

struct signature sign_text(const struct sign_key *key, const char *purpose, const char *uid,
                           const char *text)
{
    /* The NULs keep the three parts apart. */
    struct buf message = {0}, encoded = {0};
    buf_add(&message, purpose, strlen(purpose) + 1);
    buf_add(&message, uid, strlen(uid) + 1);
    buf_text(&message, text);
    unsigned char digest[32];
    if (gnutls_hmac_fast(GNUTLS_MAC_SHA256, key->bytes, sizeof key->bytes, message.data,
                         message.len, digest) < 0)
        abort();
    base64_encode(&encoded, digest, sizeof digest);
    struct signature signature;
    TEXT_SET(signature.text, encoded.data);
    for (char *c = signature.text; (c = strpbrk(c, "+/"));)
        *c = *c == '+' ? '-' : '_';
    buf_clear(&message);
    buf_clear(&encoded);
    return signature;
}

bool sign_check(const struct sign_key *key, const char *purpose, const char *uid, const char *text,
                const char *signature)
{
    struct signature expected = sign_text(key, purpose, uid, text);
    return signature && strlen(signature) == sizeof expected.text - 1 &&
           gnutls_memcmp(expected.text, signature, sizeof expected.text) == 0;
}

struct sign_key sign_key_random(void)
{
    struct sign_key key;
    if (gnutls_rnd(GNUTLS_RND_KEY, key.bytes, sizeof key.bytes) < 0)
        abort();
    return key;
}
