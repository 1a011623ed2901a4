/* The stored form of the keys: a Secret with version, signing-key, ca.crt, tls.crt and tls.key. */
#pragma once

#include "andreas/base/sign.h"
#include "andreas/kube/api.h"
#include "andreas/kube/certificate.h"

/* Start from {0}. */
struct key_secret {
    char resource_version[64];
    bool has_signing_key;
    struct sign_key signing_key;
    struct certificate certificate; /* empty if there is none */
};

/* With `create`, a Secret that is missing is made, empty. */
enum status key_secret_read(const struct kube_api *api, const struct kube_ref *ref, bool create,
                            struct key_secret *out, struct error *err);
/* CONFLICT if it has changed since it was read. */
enum status key_secret_write(const struct kube_api *api, const struct kube_ref *ref,
                             const struct key_secret *secret, struct error *err);
