/* One HTTP listener on libmicrohttpd, with a thread for each connection. */
#pragma once

#include <stdbool.h>

#include "andreas/base/buf.h"
#include "andreas/base/error.h"

struct http_request {
    const char *body; /* NUL-terminated */
    size_t body_len;
};

struct http_header {
    const char *name, *value;
};

/* A body that is written while it is sent. */
struct http_stream {
    bool (*next)(void *state, struct buf *out); /* appends a piece; false if that was the last */
    void (*free)(void *state);
    void *state;
};

struct http_reply {
    unsigned status;          /* starts as 200 */
    const char *content_type; /* starts as application/json */
    struct buf body;
    struct http_stream stream;         /* in its place, if `next` is set */
    const struct http_header *headers; /* static, and ending with {0}; or NULL */
};

struct http_route {
    const char *method;
    const char *path;
    void (*handle)(void *context, const struct http_request *request, struct http_reply *reply);
    void *context;
};

struct keypair;

struct http_options {
    const char *address;             /* HOST:PORT, [V6]:PORT or :PORT; port 0 picks one */
    const struct http_route *routes; /* copied */
    size_t route_count;
    size_t max_body_bytes;
    unsigned max_connections; /* past it, a newcomer displaces whoever has waited longest */
    unsigned idle_timeout_s;  /* a request, and its reply, each get this long but at most 10 s */
    struct keypair *keypair;  /* serves TLS with whatever pair it holds; NULL for plain HTTP */
    double max_age_s; /* a connection older than this ends with its next reply; 0 for none */
};

struct http_server;

enum status http_start(const struct http_options *options, struct http_server **out,
                       struct error *err);
unsigned http_port(const struct http_server *server);
/* Lets requests in progress finish. NULL is allowed. */
void http_stop(struct http_server *server);

/* Replaces the reply with {"Error": "..."} under this status. */
void http_fail(struct http_reply *reply, unsigned status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
