/* An HTTPS server on loopback that gives scripted replies, for faults that a real API server cannot
 * be made to show on demand. It serves one connection at a time and closes it after the reply. */
#pragma once

#include <stdbool.h>

#include "andreas/kube/certificate.h"
#include "andreas/kube/client.h"

struct scripted_reply {
    int code;            /* 0 closes the connection with no reply */
    const char *body;    /* or NULL */
    const char *headers; /* each ends with \r\n; or NULL */
    bool stall;          /* after the body, stay silent until the client leaves */
};

struct scripted_api;

/* Borrows the replies. The last one is repeated. */
struct scripted_api *scripted_api_start(const struct scripted_reply *replies, size_t count);
void scripted_api_stop(struct scripted_api *api);

unsigned scripted_api_port(const struct scripted_api *api);
/* It names only 127.0.0.1 and api.test. */
const struct certificate *scripted_api_certificate(const struct scripted_api *api);

size_t scripted_api_count(struct scripted_api *api);
/* The request as it was sent, after "[client certificate]" if one was shown. */
const char *scripted_api_request(struct scripted_api *api, size_t index);
double scripted_api_time_s(struct scripted_api *api, size_t index);

/* A client with the token "scripted-token". */
struct kube_client *scripted_api_client(const struct scripted_api *api, double qps);
