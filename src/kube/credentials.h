/* Keeps the token and the certificates fresh. Safe from any thread. */
#pragma once

#include <jansson.h>

#include "andreas/base/buf.h"
#include "andreas/base/error.h"
#include "andreas/base/signal_flag.h"

enum credential {
    CREDENTIAL_AUTHORITY,
    CREDENTIAL_CERTIFICATE,
    CREDENTIAL_KEY,
    CREDENTIAL_TOKEN,
    CREDENTIAL_COUNT,
};

/* A copy for one request. What is not used is empty. */
struct identity {
    struct buf parts[CREDENTIAL_COUNT];
    unsigned generation; /* changes when the parts do */
};

struct credentials;

/* Borrows config, from kubeconfig_load(), and cancel. It reads files but runs no plugin yet. */
enum status credentials_new(const json_t *config, struct signal_flag *cancel,
                            struct credentials **out, struct error *err);
void credentials_free(struct credentials *credentials);

enum status credentials_get(struct credentials *credentials, struct identity *out,
                            struct error *err);
/* After a 401. True if there is now something else to try. */
bool credentials_refused(struct credentials *credentials, const struct identity *refused);

void identity_clear(struct identity *identity);
