/* The secrets that replicas share: the signing key and the webhook's certificate. A thread keeps
 * them, the Secret that holds them and the webhook's caBundle in step. */
#pragma once

#include <stdbool.h>

#include "andreas/base/keypair.h"
#include "andreas/base/sign.h"
#include "andreas/kube/api.h"

/* Every string is copied. */
struct keys_options {
    const char *namespace, *secret_name;
    const char *webhook_config_name;  /* needed only for a self-made certificate */
    const char *cert_file, *key_file; /* both, or neither for a self-made certificate */
    bool serve_webhook;
    bool dry_run;           /* write nothing, and make up in memory whatever cannot be read */
    double cert_lifetime_s; /* 0: a year */
};

struct keys;

/* Fails only for bad options or unreadable files; trouble with the API is retried. */
enum status keys_start(const struct kube_api *api, const struct keys_options *options,
                       struct keys **out, struct error *err);
/* Stops the thread and frees everything, the keypair too. NULL is allowed. */
void keys_stop(struct keys *keys);

/* False until it is loaded. */
bool keys_signing_key(struct keys *keys, struct sign_key *out);
/* Empty until there is a certificate that the API server trusts. */
struct keypair *keys_keypair(struct keys *keys);
/* There is a signing key and, for the webhook, a certificate. */
bool keys_ready(struct keys *keys);

void keys_write_metrics(struct keys *keys, struct buf *out);
