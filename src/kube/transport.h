/* Single HTTPS exchanges with the API server, on reused libcurl handles. Safe from any thread. */
#pragma once

#include "andreas/kube/api.h"
#include "credentials.h"

struct exchange {
    const struct kube_call *call;
    const struct identity *identity;
    /* Called at least ten times a second, or twice during a stream, with `code` set once it is
     * known. */
    bool (*keep_going)(void *context, const struct exchange *exchange, struct error *err);
    /* Optional. Takes the body of a successful reply as it arrives, in place of `body`. */
    bool (*on_data)(void *context, const char *bytes, size_t len, struct error *err);
    void *context;

    int code;             /* 0 until the reply has begun */
    double retry_after_s; /* 0 without that header */
    struct buf body;      /* the caller clears it */
};

struct transport;

/* Borrows config, from kubeconfig_load(). */
enum status transport_new(const json_t *config, struct transport **out, struct error *err);
void transport_free(struct transport *transport);

/* OK for a whole reply of any code, REJECTED if nothing was sent, else UNAVAILABLE. */
enum status transport_exchange(struct transport *transport, struct exchange *exchange,
                               struct error *err);
