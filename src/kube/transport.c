#include "transport.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include <curl/curl.h>

#include "andreas/base/json.h"
#include "andreas/base/mem.h"
#include "andreas/base/text.h"

enum {
    MAX_IDLE_HANDLES = 32,
    MAX_REPLY_BYTES = 256 << 20,
    MAX_ERROR_BYTES = 1 << 20,
    CONNECT_TIMEOUT_S = 5,
    KEEPALIVE_S = 2,
    DEAD_PEER_MS = 6000, /* with no acknowledgement for this long, a connection is given up */
    POLL_MS = 100,
    STREAM_POLL_MS = 500, /* there are dozens of watches, and each wakes this often when idle */
};

/* The multi handle owns the connection, and lets us wait on it in short steps. */
struct handle {
    CURLM *multi;
    CURL *easy;
};

struct transport {
    const json_t *config;
    char *base_url;
    const char *proxy; /* "" for none, NULL for the environment's */
    struct curl_slist *connect_to, *fixed_headers;
    pthread_mutex_t lock; /* guards the idle handles */
    struct handle idle[MAX_IDLE_HANDLES];
    size_t idle_count;
};

/* One exchange in progress. */
struct transfer {
    struct exchange *exchange;
    CURL *easy;
    bool sent;
    bool explained; /* err holds a better cause than libcurl's */
    struct error *err;
    char curl_error[CURL_ERROR_SIZE];
};

static void add_header(struct curl_slist **headers, const char *prefix, const char *value)
{
    if (!value || !*value)
        return;
    char *line = mem_printf("%s%s", prefix, value);
    line[strcspn(line, "\r\n")] = '\0';
    *headers = curl_slist_append(*headers, line);
    free(line);
}

static void add_fixed_headers(struct transport *transport)
{
    struct curl_slist **headers = &transport->fixed_headers;
    const json_t *user = json_at(transport->config, "user");
    size_t i;
    json_t *group;
    add_header(headers, "Accept: ", "application/json");
    add_header(headers, "User-Agent: ", "andreas/" ANDREAS_VERSION);
    add_header(headers, "Expect", ":");
    add_header(headers, "Impersonate-User: ", json_text_at(user, "as"));
    add_header(headers, "Impersonate-Uid: ", json_text_at(user, "as-uid"));
    json_array_foreach (json_at(user, "as-groups"), i, group)
        add_header(headers, "Impersonate-Group: ", json_string_value(group));
}

/* With tls-server-name, the URL carries that name and libcurl is told where to connect. */
static void aim(struct transport *transport, const char *host, const char *port, const char *path)
{
    const char *name = json_text_or_empty(transport->config, "cluster.tls-server-name");
    const char *proxy = json_text_or_empty(transport->config, "cluster.proxy-url");
    int path_len = (int)strlen(path) - text_ends(path, "/");
    transport->base_url =
        mem_printf("https://%s:%s%.*s", *name ? name : host, port, path_len, path);
    if (*name) {
        char *address = mem_printf("%s:%s", host, port);
        add_header(&transport->connect_to, "::", address);
        add_header(&transport->fixed_headers, "Host: ", address);
        free(address);
    }
    bool loopback =
        text_starts(host, "127.") || text_equal(host, "localhost") || text_equal(host, "[::1]");
    transport->proxy = *proxy || loopback ? proxy : NULL;
}

static enum status read_server(struct transport *transport, struct error *err)
{
    const char *server = json_text_or_empty(transport->config, "cluster.server");
    if (json_true_at(transport->config, "cluster.insecure-skip-tls-verify"))
        return error_set(err, STATUS_INVALID,
                         "insecure-skip-tls-verify is not supported: give the cluster's "
                         "certificate-authority instead");
    CURLU *url = curl_url();
    char *scheme = NULL, *host = NULL, *port = NULL, *path = NULL;
    enum status st = STATUS_OK;
    if (curl_url_set(url, CURLUPART_URL, server, CURLU_DEFAULT_SCHEME) ||
        curl_url_get(url, CURLUPART_SCHEME, &scheme, 0) || !text_equal(scheme, "https") ||
        curl_url_get(url, CURLUPART_HOST, &host, 0) ||
        curl_url_get(url, CURLUPART_PORT, &port, CURLU_DEFAULT_PORT) ||
        curl_url_get(url, CURLUPART_PATH, &path, 0))
        st = error_set(err, STATUS_INVALID, "the cluster's server \"%s\" is not an https:// URL",
                       server);
    else
        aim(transport, host, port, path);
    curl_free(scheme);
    curl_free(host);
    curl_free(port);
    curl_free(path);
    curl_url_cleanup(url);
    return st;
}

enum status transport_new(const json_t *config, struct transport **out, struct error *err)
{
    signal(SIGPIPE, SIG_IGN); /* OpenSSL writes to sockets without MSG_NOSIGNAL */
    curl_global_init(CURL_GLOBAL_DEFAULT);
    struct transport *transport = MEM_NEW(struct transport, 1);
    transport->config = config;
    pthread_mutex_init(&transport->lock, NULL);
    add_fixed_headers(transport);
    enum status st = read_server(transport, err);
    if (st == STATUS_OK)
        *out = transport;
    else
        transport_free(transport);
    return st;
}

static void handle_free(struct handle handle)
{
    curl_easy_cleanup(handle.easy);
    curl_multi_cleanup(handle.multi);
}

static struct handle take_idle(struct transport *transport)
{
    struct handle handle = {0};
    pthread_mutex_lock(&transport->lock);
    if (transport->idle_count)
        handle = transport->idle[--transport->idle_count];
    pthread_mutex_unlock(&transport->lock);
    return handle;
}

static void put_back(struct transport *transport, struct handle handle)
{
    curl_easy_reset(handle.easy);
    pthread_mutex_lock(&transport->lock);
    bool room = transport->idle_count < MAX_IDLE_HANDLES;
    if (room)
        transport->idle[transport->idle_count++] = handle;
    pthread_mutex_unlock(&transport->lock);
    if (!room)
        handle_free(handle);
}

static void drop_idle(struct transport *transport)
{
    for (struct handle handle; (handle = take_idle(transport)).easy;)
        handle_free(handle);
}

void transport_free(struct transport *transport)
{
    if (!transport)
        return;
    drop_idle(transport);
    pthread_mutex_destroy(&transport->lock);
    curl_slist_free_all(transport->connect_to);
    curl_slist_free_all(transport->fixed_headers);
    free(transport->base_url);
    free(transport);
    curl_global_cleanup();
}

static int on_socket(void *context, curl_socket_t fd, curlsocktype purpose)
{
    (void)context, (void)purpose;
    setsockopt(fd, IPPROTO_TCP, TCP_USER_TIMEOUT, &(int){DEAD_PEER_MS}, sizeof(int));
    return CURL_SOCKOPT_OK;
}

/* When a reused connection closes with no reply, libcurl sends the request again. A write that had
 * landed would then be reported as a conflict, so only reads may be repeated. */
static int before_sending(void *context, char *remote, char *local, int remote_port, int local_port)
{
    (void)remote, (void)local, (void)remote_port, (void)local_port;
    struct transfer *transfer = context;
    if (transfer->sent && !text_equal(transfer->exchange->call->method, "GET")) {
        error_format(transfer->err, "the connection closed before the reply");
        transfer->explained = true;
        return CURL_PREREQFUNC_ABORT;
    }
    transfer->sent = true;
    return CURL_PREREQFUNC_OK;
}

static void note_code(struct transfer *transfer)
{
    long code = 0;
    curl_easy_getinfo(transfer->easy, CURLINFO_RESPONSE_CODE, &code);
    transfer->exchange->code = (int)code;
}

static size_t on_body(char *bytes, size_t size, size_t count, void *context)
{
    struct transfer *transfer = context;
    struct exchange *exchange = transfer->exchange;
    size_t len = size * count;
    note_code(transfer);
    bool success = exchange->code / 100 == 2, taken;
    int limit = success ? MAX_REPLY_BYTES : MAX_ERROR_BYTES;
    if (success && exchange->on_data)
        taken = exchange->on_data(exchange->context, bytes, len, transfer->err);
    else if ((taken = exchange->body.len + len <= (size_t)limit))
        buf_add(&exchange->body, bytes, len);
    else
        error_format(transfer->err, "the reply is larger than the limit of %d MiB", limit >> 20);
    transfer->explained = !taken;
    return taken ? len : 0;
}

static void set_pem(CURL *easy, CURLoption option, const struct buf *pem)
{
    struct curl_blob blob = {pem->data, pem->len, CURL_BLOB_COPY};
    if (pem->len)
        curl_easy_setopt(easy, option, &blob);
}

/* libcurl reuses a connection only if it was made with the same certificates. */
static void set_connection(const struct transport *transport, CURL *easy,
                           const struct identity *identity)
{
    set_pem(easy, CURLOPT_CAINFO_BLOB, &identity->parts[CREDENTIAL_AUTHORITY]);
    set_pem(easy, CURLOPT_SSLCERT_BLOB, &identity->parts[CREDENTIAL_CERTIFICATE]);
    set_pem(easy, CURLOPT_SSLKEY_BLOB, &identity->parts[CREDENTIAL_KEY]);
    if (identity->parts[CREDENTIAL_AUTHORITY].len) {
        curl_easy_setopt(easy, CURLOPT_CAINFO, NULL);
        curl_easy_setopt(easy, CURLOPT_CAPATH, NULL);
    }
    curl_easy_setopt(easy, CURLOPT_SSLVERSION, (long)CURL_SSLVERSION_TLSv1_2);
    curl_easy_setopt(easy, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    curl_easy_setopt(easy, CURLOPT_CONNECT_TO, transport->connect_to);
    curl_easy_setopt(easy, CURLOPT_PROXY, transport->proxy);
    curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(easy, CURLOPT_CONNECTTIMEOUT, (long)CONNECT_TIMEOUT_S);
    curl_easy_setopt(easy, CURLOPT_TCP_KEEPALIVE, 1L);
    curl_easy_setopt(easy, CURLOPT_TCP_KEEPIDLE, (long)KEEPALIVE_S);
    curl_easy_setopt(easy, CURLOPT_TCP_KEEPINTVL, (long)KEEPALIVE_S);
    curl_easy_setopt(easy, CURLOPT_SOCKOPTFUNCTION, on_socket);
}

/* Returns the headers, which must outlive the transfer. */
static struct curl_slist *set_request(const struct transport *transport, struct transfer *transfer)
{
    const struct kube_call *call = transfer->exchange->call;
    CURL *easy = transfer->easy;
    struct curl_slist *headers = NULL;
    for (const struct curl_slist *fixed = transport->fixed_headers; fixed; fixed = fixed->next)
        headers = curl_slist_append(headers, fixed->data);
    add_header(&headers, "Authorization: Bearer ",
               transfer->exchange->identity->parts[CREDENTIAL_TOKEN].data);
    add_header(&headers, "Content-Type: ", call->content_type);
    if (call->body) {
        char *body = json_to_text(call->body);
        curl_easy_setopt(easy, CURLOPT_COPYPOSTFIELDS, body);
        free(body);
    }
    char *url = mem_printf("%s%s", transport->base_url, call->path);
    curl_easy_setopt(easy, CURLOPT_URL, url);
    free(url);
    curl_easy_setopt(easy, CURLOPT_PATH_AS_IS, 1L);
    curl_easy_setopt(easy, CURLOPT_CUSTOMREQUEST, call->method);
    curl_easy_setopt(easy, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, transfer->curl_error);
    curl_easy_setopt(easy, CURLOPT_PREREQFUNCTION, before_sending);
    curl_easy_setopt(easy, CURLOPT_PREREQDATA, transfer);
    curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, on_body);
    curl_easy_setopt(easy, CURLOPT_WRITEDATA, transfer);
    return headers;
}

static bool run(CURLM *multi, struct transfer *transfer)
{
    struct exchange *exchange = transfer->exchange;
    int running;
    while (curl_multi_perform(multi, &running) == CURLM_OK && running) {
        note_code(transfer);
        if (!exchange->keep_going(exchange->context, exchange, transfer->err))
            return false;
        curl_multi_poll(multi, NULL, 0,
                        exchange->on_data && exchange->code ? STREAM_POLL_MS : POLL_MS, NULL);
    }
    note_code(transfer);
    const CURLMsg *done = curl_multi_info_read(multi, &running);
    CURLcode code = done ? done->data.result : CURLE_OUT_OF_MEMORY;
    if (code != CURLE_OK && !transfer->explained)
        error_format(transfer->err, "%s",
                     *transfer->curl_error ? transfer->curl_error : curl_easy_strerror(code));
    return code == CURLE_OK;
}

/* A header reads: 299 - "text, with \" and \\ escaped". */
static void add_warning(json_t *warnings, const char *header)
{
    struct buf text = {0};
    const char *quote = strchr(header, '"');
    for (const char *c = quote ? quote + 1 : header; *c && *c != '"'; c++) {
        c += *c == '\\' && c[1];
        buf_add(&text, c, 1);
    }
    json_array_append_new(warnings, json_mended_string(buf_string(&text)));
    buf_clear(&text);
}

static void read_headers(CURL *easy, struct exchange *exchange)
{
    curl_off_t retry_after_s = 0;
    curl_easy_getinfo(easy, CURLINFO_RETRY_AFTER, &retry_after_s);
    exchange->retry_after_s = (double)retry_after_s;
    json_t *warnings = exchange->call->details ? exchange->call->details->warnings : NULL;
    struct curl_header *header;
    for (size_t i = 0;
         warnings && curl_easy_header(easy, "Warning", i, CURLH_HEADER, -1, &header) == CURLHE_OK;
         i++)
        add_warning(warnings, header->value);
}

enum status transport_exchange(struct transport *transport, struct exchange *exchange,
                               struct error *err)
{
    struct handle handle = take_idle(transport);
    if (!handle.easy)
        handle = (struct handle){curl_multi_init(), curl_easy_init()};
    struct transfer transfer = {exchange, handle.easy, .err = err};
    set_connection(transport, handle.easy, exchange->identity);
    struct curl_slist *headers = set_request(transport, &transfer);
    curl_multi_add_handle(handle.multi, handle.easy);
    bool whole = run(handle.multi, &transfer);
    read_headers(handle.easy, exchange);
    curl_multi_remove_handle(handle.multi, handle.easy);
    if (whole)
        put_back(transport, handle);
    else
        handle_free(handle);
    /* The other connections lead to the same server, and each would cost a time-out of its own. */
    if (!whole && !transfer.explained)
        drop_idle(transport);
    curl_slist_free_all(headers);
    return whole ? STATUS_OK : transfer.sent ? STATUS_UNAVAILABLE : STATUS_REJECTED;
}
