/* A TLS certificate chain and its private key, which can be replaced while they are being served.
 * Safe from any thread. */
#pragma once

#include <stdbool.h>

#include "andreas/base/buf.h"
#include "andreas/base/error.h"

struct keypair;

/* Starts empty. */
struct keypair *keypair_new(void);
void keypair_free(struct keypair *keypair);

/* Copies both. Unless they parse and belong together, the pair held so far stays. */
enum status keypair_set(struct keypair *keypair, const char *cert_pem, const char *key_pem,
                        struct error *err);

/* Appends the pair; false while there is none. */
bool keypair_get(struct keypair *keypair, struct buf *cert_pem, struct buf *key_pem);

/* Unix time, or 0 while there is no pair. */
double keypair_expiry_s(struct keypair *keypair);
