#include "andreas/http/http.h"

#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <gnutls/abstract.h>
#include <microhttpd.h>

#include "andreas/base/clock.h"
#include "andreas/base/keypair.h"
#include "andreas/base/mem.h"
#include "andreas/base/text.h"
#include "listen.h"
#include "peers.h"
#include "stream.h"

enum {
    TRANSFER_TIMEOUT_S = 10,
    DEFAULT_IDLE_TIMEOUT_S = 120,
    DEFAULT_MAX_CONNECTIONS = 256,
    CLOSING_CONNECTIONS = 32, /* room above the limit for those that are being cut off */
    CONNECTION_MEMORY_BYTES = 128 * 1024, /* also the limit on a request's headers */
    MAX_CHAIN = 16,
};

static const double LINGER_S = 0.5;

struct http_server {
    struct http_options options;
    struct MHD_Daemon *daemon;
    struct peers *peers;
    unsigned port;
};

/* What we keep for each connection. */
struct client {
    struct http_server *server;
    struct peer *peer;
    int fd;
    double opened_s;
    struct buf body;
};

void http_fail(struct http_reply *reply, unsigned status, const char *format, ...)
{
    char cause[1024];
    va_list args;
    va_start(args, format);
    vsnprintf(cause, sizeof cause, format, args);
    va_end(args);
    TEXT_MEND(cause);
    reply->status = status;
    reply->content_type = "application/json";
    buf_clear(&reply->body);
    buf_text(&reply->body, "{\"Error\":");
    buf_json_string(&reply->body, cause);
    buf_text(&reply->body, "}\n");
}

static struct client *client_of(struct MHD_Connection *connection)
{
    return MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
}

static void enter(struct client *client, enum peer_phase phase)
{
    peer_enter(client->server->peers, client->peer, phase);
}

/* Closing a socket with unread data resets it, and the client might never see our reply. */
static void linger(int fd)
{
    char discarded[16384];
    struct pollfd readable = {.fd = fd, .events = POLLIN};
    shutdown(fd, SHUT_WR);
    for (double until_s = clock_steady_s() + LINGER_S; clock_steady_s() < until_s;)
        if (poll(&readable, 1, 50) > 0 && recv(fd, discarded, sizeof discarded, 0) <= 0)
            return;
}

/* libmicrohttpd cannot reply in the middle of an upload, so this reply is written by hand. */
static enum MHD_Result refuse_body(struct client *client, struct MHD_Connection *connection)
{
    const struct http_options *options = &client->server->options;
    struct http_reply reply = {0};
    struct buf wire = {0};
    buf_clear(&client->body);
    http_fail(&reply, 413, "the request body is larger than the limit of %zu bytes",
              options->max_body_bytes);
    buf_printf(&wire,
               "HTTP/1.1 413 Content Too Large\r\nConnection: close\r\n"
               "Content-Type: application/json\r\nContent-Length: %zu\r\n\r\n%s",
               reply.body.len, reply.body.data);
    if (options->keypair)
        gnutls_record_send(
            MHD_get_connection_info(connection, MHD_CONNECTION_INFO_GNUTLS_SESSION)->tls_session,
            wire.data, wire.len);
    else
        send(client->fd, wire.data, wire.len, MSG_NOSIGNAL);
    linger(client->fd);
    buf_clear(&wire);
    buf_clear(&reply.body);
    return MHD_NO;
}

static void fail_not_found(const struct http_options *options, const char *path,
                           struct http_reply *reply)
{
    struct buf known = {0};
    for (size_t i = 0; i < options->route_count; i++)
        buf_printf(&known, "%s%s %s", i ? ", " : "", options->routes[i].method,
                   options->routes[i].path);
    http_fail(reply, 404, "no such path: %.200s; this listener serves %s", path,
              buf_string(&known));
    buf_clear(&known);
}

/* Returns the method to offer in an Allow header, or NULL. */
static const char *dispatch(const struct client *client, const char *method, const char *path,
                            struct http_reply *reply)
{
    const struct http_options *options = &client->server->options;
    const char *allowed = NULL;
    for (size_t i = 0; i < options->route_count; i++) {
        const struct http_route *route = &options->routes[i];
        if (!text_equal(route->path, path))
            continue;
        if (text_equal(route->method, text_equal(method, "HEAD") ? "GET" : method)) {
            struct http_request request = {buf_string(&client->body), client->body.len};
            route->handle(route->context, &request, reply);
            return NULL;
        }
        allowed = route->method;
    }
    if (allowed)
        http_fail(reply, 405, "%s takes %s, not %.20s", path, allowed, method);
    else
        fail_not_found(options, path, reply);
    return allowed;
}

static enum MHD_Result answer(struct client *client, struct MHD_Connection *connection,
                              const char *method, const char *path)
{
    struct http_reply reply = {.status = 200, .content_type = "application/json"};
    enter(client, PEER_HANDLED);
    const char *allowed = dispatch(client, method, path, &reply);
    enter(client, PEER_TRANSFER);
    size_t len = reply.body.len;
    struct MHD_Response *response =
        reply.stream.next
            ? stream_response(connection, reply.stream)
            : MHD_create_response_from_buffer(len, buf_take(&reply.body), MHD_RESPMEM_MUST_FREE);
    for (const struct http_header *header = reply.headers; header && header->name; header++)
        MHD_add_response_header(response, header->name, header->value);
    MHD_add_response_header(response, "Content-Type", reply.content_type);
    MHD_add_response_header(response, "X-Content-Type-Options", "nosniff");
    double max_age_s = client->server->options.max_age_s;
    if (max_age_s > 0 && clock_steady_s() - client->opened_s > max_age_s)
        MHD_add_response_header(response, "Connection", "close");
    if (allowed)
        MHD_add_response_header(response, "Allow", allowed);
    enum MHD_Result result = MHD_queue_response(connection, reply.status, response);
    MHD_destroy_response(response);
    return result;
}

/* Called once for the headers, once for each piece of the body, and once more at its end. */
static enum MHD_Result on_request(void *context, struct MHD_Connection *connection,
                                  const char *path, const char *method, const char *version,
                                  const char *piece, size_t *piece_len, void **begun)
{
    (void)version;
    size_t limit = ((struct http_server *)context)->options.max_body_bytes;
    struct client *client = client_of(connection);
    if (!*begun) {
        *begun = client;
        const char *length =
            MHD_lookup_connection_value(connection, MHD_HEADER_KIND, "Content-Length");
        size_t announced = length ? strtoul(length, NULL, 10) : 0;
        if (announced > limit)
            return refuse_body(client, connection);
        buf_reserve(&client->body, announced);
        return MHD_YES;
    }
    if (!*piece_len)
        return answer(client, connection, method, path);
    if (client->body.len + *piece_len > limit)
        return refuse_body(client, connection);
    buf_add(&client->body, piece, *piece_len);
    *piece_len = 0;
    return MHD_YES;
}

static void *on_request_line(void *context, const char *uri, struct MHD_Connection *connection)
{
    (void)context, (void)uri;
    enter(client_of(connection), PEER_TRANSFER);
    return NULL;
}

static void on_request_end(void *context, struct MHD_Connection *connection, void **begun,
                           enum MHD_RequestTerminationCode code)
{
    (void)context, (void)begun, (void)code;
    struct client *client = client_of(connection);
    buf_clear(&client->body);
    enter(client, PEER_IDLE);
}

static void on_connection(void *context, struct MHD_Connection *connection, void **slot,
                          enum MHD_ConnectionNotificationCode code)
{
    struct http_server *server = context;
    struct client *client = *slot;
    if (code == MHD_CONNECTION_NOTIFY_STARTED) {
        int fd = MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
        *slot = client = MEM_NEW(struct client, 1);
        *client = (struct client){server, peer_add(server->peers, fd), .fd = fd,
                                  .opened_s = clock_steady_s()};
    } else {
        peer_remove(server->peers, client->peer);
        buf_clear(&client->body);
        free(client);
    }
}

static gnutls_datum_t datum_of(const struct buf *buf)
{
    return (gnutls_datum_t){(unsigned char *)buf->data, (unsigned)buf->len};
}

static int import_pair(gnutls_datum_t cert_pem, gnutls_datum_t key_pem, gnutls_pcert_st **chain,
                       unsigned *chain_len, gnutls_privkey_t *key)
{
    if (gnutls_privkey_init(key) < 0)
        return -1;
    *chain_len = MAX_CHAIN;
    *chain = gnutls_calloc(MAX_CHAIN, sizeof **chain);
    if (*chain &&
        gnutls_privkey_import_x509_raw(*key, &key_pem, GNUTLS_X509_FMT_PEM, NULL, 0) >= 0 &&
        gnutls_pcert_list_import_x509_raw(*chain, chain_len, &cert_pem, GNUTLS_X509_FMT_PEM, 0) >=
            0)
        return 0;
    gnutls_privkey_deinit(*key);
    gnutls_free(*chain);
    return -1;
}

/* Each handshake gets its own copy of the current pair, which GnuTLS frees. */
static int on_handshake(gnutls_session_t session, const struct gnutls_cert_retr_st *info,
                        gnutls_pcert_st **chain, unsigned *chain_len, gnutls_ocsp_data_st **ocsp,
                        unsigned *ocsp_len, gnutls_privkey_t *key, unsigned *flags)
{
    (void)info;
    struct keypair *keypair = client_of(gnutls_session_get_ptr(session))->server->options.keypair;
    struct buf cert_pem = {0}, key_pem = {0};
    int code = -1;
    if (keypair_get(keypair, &cert_pem, &key_pem))
        code = import_pair(datum_of(&cert_pem), datum_of(&key_pem), chain, chain_len, key);
    *ocsp = NULL;
    *ocsp_len = 0;
    *flags = GNUTLS_CERT_RETR_DEINIT_ALL;
    buf_clear(&cert_pem);
    buf_clear(&key_pem);
    return code;
}

static struct MHD_Daemon *start_daemon(struct http_server *server, int fd)
{
    const struct http_options *options = &server->options;
    unsigned flags = MHD_USE_THREAD_PER_CONNECTION | MHD_USE_INTERNAL_POLLING_THREAD |
                     MHD_USE_POLL | MHD_USE_ITC | (options->keypair ? MHD_USE_TLS : 0);
    struct MHD_OptionItem items[] = {
        {MHD_OPTION_LISTEN_SOCKET, fd, NULL},
        {MHD_OPTION_CONNECTION_LIMIT, (intptr_t)options->max_connections + CLOSING_CONNECTIONS,
         NULL},
        {MHD_OPTION_CONNECTION_MEMORY_LIMIT, CONNECTION_MEMORY_BYTES, NULL},
        {MHD_OPTION_NOTIFY_CONNECTION, (intptr_t)on_connection, server},
        {MHD_OPTION_URI_LOG_CALLBACK, (intptr_t)on_request_line, NULL},
        {MHD_OPTION_NOTIFY_COMPLETED, (intptr_t)on_request_end, NULL},
        {MHD_OPTION_END, 0, NULL},
    };
    return MHD_start_daemon(flags, 0, NULL, NULL, on_request, server, MHD_OPTION_ARRAY, items,
                            options->keypair ? MHD_OPTION_HTTPS_CERT_CALLBACK2 : MHD_OPTION_END,
                            on_handshake, MHD_OPTION_HTTPS_PRIORITIES,
                            "NORMAL:-VERS-TLS1.0:-VERS-TLS1.1", MHD_OPTION_END);
}

static struct http_server *server_new(const struct http_options *given, unsigned port)
{
    struct http_server *server = MEM_NEW(struct http_server, 1);
    *server = (struct http_server){.options = *given, .port = port};
    struct http_options *options = &server->options;
    options->routes = mem_copy(given->routes, given->route_count, sizeof *given->routes);
    if (!options->max_connections)
        options->max_connections = DEFAULT_MAX_CONNECTIONS;
    unsigned idle_s = given->idle_timeout_s ? given->idle_timeout_s : DEFAULT_IDLE_TIMEOUT_S;
    server->peers = peers_start(options->max_connections, idle_s,
                                idle_s < TRANSFER_TIMEOUT_S ? idle_s : TRANSFER_TIMEOUT_S);
    return server;
}

static void server_free(struct http_server *server)
{
    peers_stop(server->peers);
    free((void *)server->options.routes);
    free(server);
}

enum status http_start(const struct http_options *options, struct http_server **out,
                       struct error *err)
{
    int fd;
    unsigned port;
    enum status st = listen_on(options->address, &fd, &port, err);
    if (st != STATUS_OK)
        return st;
    struct http_server *server = server_new(options, port);
    server->daemon = start_daemon(server, fd);
    if (!server->daemon) {
        server_free(server);
        return error_set(err, STATUS_UNAVAILABLE, "cannot start the HTTP server on %s",
                         options->address);
    }
    *out = server;
    return STATUS_OK;
}

unsigned http_port(const struct http_server *server)
{
    return server->port;
}

void http_stop(struct http_server *server)
{
    if (!server)
        return;
    int fd = MHD_quiesce_daemon(server->daemon);
    shutdown(fd, SHUT_RDWR); /* so that newcomers are refused, not left in the backlog */
    peers_drain(server->peers);
    MHD_stop_daemon(server->daemon);
    close(fd);
    server_free(server);
}
