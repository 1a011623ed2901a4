#include "support/scripted_api.h"

#include <netinet/in.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

#include <gnutls/gnutls.h>

#include "andreas/base/clock.h"
#include "andreas/base/mem.h"
#include "support/check.h"
#include "support/scratch.h"

enum {
    MAX_REQUESTS = 512
};

struct scripted_api {
    const struct scripted_reply *replies;
    size_t reply_count;
    struct certificate certificate;
    gnutls_certificate_credentials_t credentials;
    int fd;
    unsigned port;
    pthread_t thread;
    struct buf requests[MAX_REQUESTS];
    double times_s[MAX_REQUESTS];
    atomic_size_t count; /* the entries below it no longer change */
};

static bool read_request(gnutls_session_t session, struct buf *request)
{
    char chunk[4096];
    buf_clear(request);
    if (gnutls_certificate_get_peers(session, &(unsigned){0}))
        buf_text(request, "[client certificate]");
    for (ssize_t len; (len = gnutls_record_recv(session, chunk, sizeof chunk)) > 0;) {
        buf_add(request, chunk, (size_t)len);
        const char *end = strstr(request->data, "\r\n\r\n");
        const char *length = strstr(request->data, "Content-Length:");
        if (end && strlen(end + 4) >= (length ? strtoul(strchr(length, ' '), NULL, 10) : 0))
            return true;
    }
    return false;
}

static void send_reply(gnutls_session_t session, const struct scripted_reply *reply)
{
    struct buf text = {0};
    buf_printf(&text, "HTTP/1.1 %d X\r\nConnection: close\r\n%s\r\n%s", reply->code,
               reply->headers ? reply->headers : "", reply->body ? reply->body : "");
    ssize_t len = 1;
    for (size_t sent = 0; sent < text.len && len > 0; sent += (size_t)len)
        len = gnutls_record_send(session, text.data + sent, text.len - sent);
    if (reply->stall)
        gnutls_record_recv(session, text.data, 1);
    gnutls_bye(session, GNUTLS_SHUT_WR);
    buf_clear(&text);
}

static void converse(struct scripted_api *api, int fd)
{
    gnutls_session_t session;
    gnutls_init(&session, GNUTLS_SERVER | GNUTLS_NO_SIGNAL);
    gnutls_set_default_priority(session);
    gnutls_credentials_set(session, GNUTLS_CRD_CERTIFICATE, api->credentials);
    gnutls_certificate_server_set_request(session, GNUTLS_CERT_REQUEST);
    gnutls_transport_set_int(session, fd);
    size_t index = api->count;
    if (index < MAX_REQUESTS && gnutls_handshake(session) == 0 &&
        read_request(session, &api->requests[index])) {
        api->times_s[index] = clock_steady_s();
        api->count++;
        const struct scripted_reply *reply =
            &api->replies[index < api->reply_count ? index : api->reply_count - 1];
        if (reply->code)
            send_reply(session, reply);
    }
    gnutls_deinit(session);
}

static void *serve(void *context)
{
    struct scripted_api *api = context;
    for (int fd; (fd = accept4(api->fd, NULL, NULL, SOCK_CLOEXEC)) >= 0; close(fd))
        converse(api, fd);
    return NULL;
}

static void make_credentials(struct scripted_api *api)
{
    struct error err;
    json_t *hosts = json_pack("[ss]", "127.0.0.1", "api.test");
    assert_ok(certificate_issue(hosts, clock_wall_s() + 3600, &api->certificate, &err), &err);
    json_decref(hosts);
    const struct buf *cert = &api->certificate.cert, *key = &api->certificate.key;
    gnutls_certificate_allocate_credentials(&api->credentials);
    gnutls_certificate_set_x509_key_mem(
        api->credentials, &(gnutls_datum_t){(unsigned char *)cert->data, (unsigned)cert->len},
        &(gnutls_datum_t){(unsigned char *)key->data, (unsigned)key->len}, GNUTLS_X509_FMT_PEM);
}

struct scripted_api *scripted_api_start(const struct scripted_reply *replies, size_t count)
{
    struct scripted_api *api = MEM_NEW(struct scripted_api, 1);
    api->replies = replies;
    api->reply_count = count;
    make_credentials(api);
    struct sockaddr_in address = {AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    api->fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    assert_int_equal(bind(api->fd, (struct sockaddr *)&address, sizeof address), 0);
    assert_int_equal(listen(api->fd, 64), 0);
    getsockname(api->fd, (struct sockaddr *)&address, &(socklen_t){sizeof address});
    api->port = ntohs(address.sin_port);
    assert_int_equal(pthread_create(&api->thread, NULL, serve, api), 0);
    return api;
}

void scripted_api_stop(struct scripted_api *api)
{
    shutdown(api->fd, SHUT_RDWR);
    pthread_join(api->thread, NULL);
    close(api->fd);
    gnutls_certificate_free_credentials(api->credentials);
    certificate_clear(&api->certificate);
    for (size_t i = 0; i < MAX_REQUESTS; i++)
        buf_clear(&api->requests[i]);
    free(api);
}

unsigned scripted_api_port(const struct scripted_api *api)
{
    return api->port;
}

const struct certificate *scripted_api_certificate(const struct scripted_api *api)
{
    return &api->certificate;
}

size_t scripted_api_count(struct scripted_api *api)
{
    return api->count;
}

const char *scripted_api_request(struct scripted_api *api, size_t index)
{
    assert_true(index < api->count);
    return api->requests[index].data;
}

double scripted_api_time_s(struct scripted_api *api, size_t index)
{
    assert_true(index < api->count);
    return api->times_s[index];
}

struct kube_client *scripted_api_client(const struct scripted_api *api, double qps)
{
    scratch_file("ca.crt", api->certificate.authority.data);
    char *text = mem_printf("clusters: [{name: c, cluster: {server: 'https://127.0.0.1:%u', "
                            "certificate-authority: ca.crt}}]\n"
                            "users: [{name: u, user: {token: scripted-token}}]\n"
                            "contexts: [{name: x, context: {cluster: c, user: u}}]\n"
                            "current-context: x\n",
                            api->port);
    struct kube_client_options options = {scratch_file("kubeconfig", text), .qps = qps};
    struct kube_client *client = NULL;
    struct error err;
    assert_ok(kube_client_new(&options, &client, &err), &err);
    free(text);
    return client;
}
