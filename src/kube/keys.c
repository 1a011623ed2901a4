/* Every replica runs the same rounds, with no leader; writes are guarded by resourceVersion.
 *
 * A rotation: with a third of its life left, the certificate in the Secret is replaced -> the new
 * authority joins the old in the caBundle -> once API servers have had time to see that, each
 * replica serves the new certificate -> much later, the old authority is dropped. */
#include "andreas/kube/keys.h"

#include <math.h>
#include <stdlib.h>

#include "andreas/base/clock.h"
#include "andreas/base/file.h"
#include "andreas/base/json.h"
#include "andreas/base/log.h"
#include "andreas/base/mem.h"
#include "andreas/base/metrics.h"
#include "andreas/base/text.h"
#include "andreas/base/timefmt.h"
#include "backoff.h"
#include "key_secret.h"
#include "webhook_config.h"

enum {
    MAX_FILE_BYTES = 1 << 20
};

static const double DEFAULT_LIFETIME_S = 365 * 86400;
static const double LONGEST_PERIOD_S = 2;
static const double LONGEST_OVERLAP_S = 600;
static const double SETTLE_PERIODS = 3;
static const double TIMEOUT_S = 5;

struct keys {
    struct keys_options options;
    struct kube_ref secret_ref, config_ref;
    double period_s;
    struct keypair *keypair;
    pthread_t thread;
    struct signal_flag stop;
    pthread_mutex_t lock; /* guards the next two */
    bool has_signing_key;
    struct sign_key signing_key;

    /* The thread's own. */
    struct kube_scope scope;
    struct certificate served, newest;
    double newest_trusted_s; /* since when the caBundle has had its authority, or INFINITY */
    bool config_missing;
    double config_due_s;
    struct backoff api_backoff, file_backoff;
};

bool keys_signing_key(struct keys *keys, struct sign_key *out)
{
    pthread_mutex_lock(&keys->lock);
    bool loaded = keys->has_signing_key;
    if (loaded)
        *out = keys->signing_key;
    pthread_mutex_unlock(&keys->lock);
    return loaded;
}

static void set_signing_key(struct keys *keys, const struct sign_key *key)
{
    pthread_mutex_lock(&keys->lock);
    keys->signing_key = *key;
    keys->has_signing_key = true;
    pthread_mutex_unlock(&keys->lock);
}

static bool self_made(const struct keys *keys)
{
    return keys->options.serve_webhook && !keys->options.cert_file;
}

static bool same(const struct certificate *a, const struct certificate *b)
{
    return text_equal(a->cert.data, b->cert.data) && text_equal(a->key.data, b->key.data);
}

static enum status serve(struct keys *keys, const struct certificate *wanted, struct error *err)
{
    if (same(wanted, &keys->served))
        return STATUS_OK;
    enum status st =
        keypair_set(keys->keypair, buf_string(&wanted->cert), buf_string(&wanted->key), err);
    if (st != STATUS_OK)
        return st;
    certificate_copy(&keys->served, wanted);
    log_info("serving a new certificate", "expires",
             timefmt_utc(keypair_expiry_s(keys->keypair)).text);
    return STATUS_OK;
}

static enum status load_files(struct keys *keys, struct error *err)
{
    const struct keys_options *options = &keys->options;
    struct certificate pair = {0};
    enum status st = file_read(options->cert_file, MAX_FILE_BYTES, &pair.cert, err);
    if (st == STATUS_OK)
        st = file_read(options->key_file, MAX_FILE_BYTES, &pair.key, err);
    if (st == STATUS_OK && (st = serve(keys, &pair, err)) != STATUS_OK)
        error_prefix(err, "%s and %s", options->cert_file, options->key_file);
    certificate_clear(&pair);
    return st;
}

/* Without a configuration nobody calls the webhook, so that must not keep a replica unready
 * for long. But Helm makes it after the pods, and jobs would miss the webhook if one were ready
 * before it is trusted. Meanwhile that counts as a conflict, and so is soon tried again. */
static enum status read_config(struct keys *keys, json_t **config, struct error *err)
{
    enum status st = kube_get(&keys->scope.api, &keys->config_ref, config, err);
    if (st == STATUS_NOT_FOUND && clock_steady_s() < keys->config_due_s)
        return STATUS_CONFLICT;
    if (st == STATUS_NOT_FOUND && !keys->config_missing)
        log_warn("the webhook is not registered", "error", err->text);
    if (st == STATUS_OK || st == STATUS_NOT_FOUND)
        keys->config_missing = st == STATUS_NOT_FOUND;
    return st == STATUS_NOT_FOUND ? STATUS_OK : st;
}

static bool lasts(const struct keys *keys, const struct certificate *certificate,
                  const json_t *hosts)
{
    return certificate_serves(certificate, hosts,
                              clock_wall_s() + keys->options.cert_lifetime_s / 3);
}

static enum status issue(const struct keys *keys, const json_t *hosts, struct certificate *out,
                         struct error *err)
{
    json_t *local = json_pack("[sss]", "localhost", "127.0.0.1", "::1");
    enum status st = certificate_issue(json_array_size(hosts) ? hosts : local,
                                       clock_wall_s() + keys->options.cert_lifetime_s, out, err);
    json_decref(local);
    return st;
}

/* A Secret that was lost gets the signing key back, so that what was signed stays valid. */
static enum status complete_secret(struct keys *keys, const json_t *hosts,
                                   struct key_secret *secret, struct error *err)
{
    enum status st = key_secret_read(&keys->scope.api, &keys->secret_ref, true, secret, err);
    if (st != STATUS_OK)
        return st;
    if (secret->has_signing_key)
        set_signing_key(keys, &secret->signing_key);
    else if (!keys_signing_key(keys, &secret->signing_key))
        secret->signing_key = sign_key_random();
    bool renew = hosts && !lasts(keys, &secret->certificate, hosts);
    if (renew)
        st = issue(keys, hosts, &secret->certificate, err);
    if (st == STATUS_OK && (renew || !secret->has_signing_key))
        st = key_secret_write(&keys->scope.api, &keys->secret_ref, secret, err);
    if (st == STATUS_OK)
        set_signing_key(keys, &secret->signing_key);
    return st;
}

static enum status publish(struct keys *keys, json_t *config, struct error *err)
{
    const char *authority = buf_string(&keys->newest.authority);
    double overlap_s = fmin(LONGEST_OVERLAP_S, keys->options.cert_lifetime_s / 4);
    if (!webhook_config_trusts(config, authority))
        keys->newest_trusted_s = INFINITY;
    if (webhook_config_trust(config, authority,
                             clock_steady_s() - keys->newest_trusted_s > overlap_s)) {
        json_t *patch = json_pack("{s{ss} sO}", "metadata", "resourceVersion",
                                  json_text_or_empty(config, "metadata.resourceVersion"),
                                  "webhooks", json_at(config, "webhooks"));
        enum status st = kube_patch(&keys->scope.api, &keys->config_ref, patch, NULL, err);
        json_decref(patch);
        if (st != STATUS_OK)
            return st;
    }
    keys->newest_trusted_s = fmin(keys->newest_trusted_s, clock_steady_s());
    return STATUS_OK;
}

static enum status roll_out(struct keys *keys, json_t *config, const json_t *hosts,
                            const struct certificate *stored, struct error *err)
{
    if (!same(stored, &keys->newest)) {
        certificate_copy(&keys->newest, stored);
        keys->newest_trusted_s = INFINITY;
    }
    enum status st = publish(keys, config, err);
    if (st != STATUS_OK)
        return st;
    bool settled = clock_steady_s() - keys->newest_trusted_s >= SETTLE_PERIODS * keys->period_s;
    if (!settled && certificate_serves(&keys->served, hosts, clock_wall_s()) &&
        webhook_config_trusts(config, buf_string(&keys->served.authority)))
        return STATUS_OK;
    return serve(keys, stored, err);
}

/* The configuration is read before the Secret: if another replica rotates in between, our patch
 * conflicts instead of dropping the new authority. */
static enum status reconcile(struct keys *keys, struct error *err)
{
    json_t *config = NULL, *hosts = NULL;
    struct key_secret secret = {0};
    struct error config_err;
    enum status config_st = self_made(keys) ? read_config(keys, &config, &config_err) : STATUS_OK;
    if (self_made(keys) && config_st == STATUS_OK)
        hosts = webhook_config_hosts(config);
    enum status st = complete_secret(keys, hosts, &secret, err);
    if (st == STATUS_OK && hosts)
        st = roll_out(keys, config, hosts, &secret.certificate, err);
    else if (st == STATUS_OK && config_st != STATUS_OK)
        st = error_set(err, config_st, "%s", config_err.text);
    certificate_clear(&secret.certificate);
    json_decref(hosts);
    json_decref(config);
    return st;
}

static enum status reconcile_dry(struct keys *keys, struct error *err)
{
    struct key_secret secret = {0};
    key_secret_read(&keys->scope.api, &keys->secret_ref, false, &secret, err);
    if (!secret.has_signing_key && !keys_signing_key(keys, &secret.signing_key))
        secret.signing_key = sign_key_random();
    set_signing_key(keys, &secret.signing_key);
    enum status st = STATUS_OK;
    bool shared = self_made(keys) && certificate_serves(&secret.certificate, NULL, clock_wall_s());
    bool needs_own = self_made(keys) && !shared && !lasts(keys, &keys->served, NULL);
    if (needs_own)
        st = issue(keys, NULL, &secret.certificate, err);
    if (st == STATUS_OK && (shared || needs_own))
        st = serve(keys, &secret.certificate, err);
    certificate_clear(&secret.certificate);
    return st;
}

/* Returns how long to wait before the next round. */
static double run_round(struct keys *keys)
{
    struct error err;
    if (keys->options.cert_file && load_files(keys, &err) != STATUS_OK)
        backoff_fail(&keys->file_backoff, "keeping the certificate in use", &err);
    else
        keys->file_backoff.failures = 0;
    enum status st = keys->options.dry_run ? reconcile_dry(keys, &err) : reconcile(keys, &err);
    if (st == STATUS_CONFLICT)
        return keys->period_s / 20;
    if (st != STATUS_OK && !signal_flag_wait(&keys->stop, 0))
        return fmin(keys->period_s, backoff_fail(&keys->api_backoff, "cannot share keys", &err));
    keys->api_backoff.failures = 0;
    return keys->period_s;
}

static void *keep(void *context)
{
    struct keys *keys = context;
    while (!signal_flag_wait(&keys->stop, run_round(keys)))
        ;
    return NULL;
}

static const char *copy_or_null(const char *text)
{
    return text ? mem_string(text) : NULL;
}

static struct keys *keys_new(const struct kube_api *api, const struct keys_options *given)
{
    struct keys *keys = MEM_NEW(struct keys, 1);
    struct keys_options *options = &keys->options;
    *options = *given;
    options->namespace = mem_string(given->namespace);
    options->secret_name = mem_string(given->secret_name);
    options->webhook_config_name = copy_or_null(given->webhook_config_name);
    options->cert_file = copy_or_null(given->cert_file);
    options->key_file = copy_or_null(given->key_file);
    if (options->cert_lifetime_s <= 0)
        options->cert_lifetime_s = DEFAULT_LIFETIME_S;
    keys->secret_ref =
        (struct kube_ref){"/api/v1", "secrets", options->namespace, .name = options->secret_name};
    keys->config_ref =
        (struct kube_ref){"/apis/admissionregistration.k8s.io/v1", "mutatingwebhookconfigurations",
                          .name = options->webhook_config_name};
    keys->period_s = fmin(LONGEST_PERIOD_S, options->cert_lifetime_s / 60);
    keys->config_due_s = clock_steady_s() + SETTLE_PERIODS * keys->period_s;
    keys->keypair = keypair_new();
    signal_flag_init(&keys->stop);
    pthread_mutex_init(&keys->lock, NULL);
    kube_scope_init(&keys->scope, api, TIMEOUT_S, &keys->stop);
    return keys;
}

static void keys_free(struct keys *keys)
{
    free((char *)keys->options.namespace);
    free((char *)keys->options.secret_name);
    free((char *)keys->options.webhook_config_name);
    free((char *)keys->options.cert_file);
    free((char *)keys->options.key_file);
    certificate_clear(&keys->served);
    certificate_clear(&keys->newest);
    keypair_free(keys->keypair);
    signal_flag_clear(&keys->stop);
    pthread_mutex_destroy(&keys->lock);
    free(keys);
}

enum status keys_start(const struct kube_api *api, const struct keys_options *options,
                       struct keys **out, struct error *err)
{
    if (!options->cert_file != !options->key_file)
        return error_set(err, STATUS_INVALID, "--tls-cert-file and --tls-key-file go together");
    if (options->serve_webhook && !options->cert_file && !options->webhook_config_name)
        return error_set(err, STATUS_INVALID,
                         "a self-made certificate needs the name of the webhook configuration");
    struct keys *keys = keys_new(api, options);
    enum status st = options->cert_file ? load_files(keys, err) : STATUS_OK;
    if (st != STATUS_OK) {
        keys_free(keys);
        return st;
    }
    if (pthread_create(&keys->thread, NULL, keep, keys) != 0)
        abort();
    *out = keys;
    return STATUS_OK;
}

void keys_stop(struct keys *keys)
{
    if (!keys)
        return;
    signal_flag_raise(&keys->stop);
    pthread_join(keys->thread, NULL);
    keys_free(keys);
}

struct keypair *keys_keypair(struct keys *keys)
{
    return keys->keypair;
}

bool keys_ready(struct keys *keys)
{
    return keys_signing_key(keys, &(struct sign_key){0}) &&
           (!keys->options.serve_webhook || keypair_expiry_s(keys->keypair) > 0);
}

void keys_write_metrics(struct keys *keys, struct buf *out)
{
    double expiry_s = keypair_expiry_s(keys->keypair);
    if (expiry_s > 0)
        metrics_single(out, "andreas_webhook_certificate_expiry_timestamp_seconds", "gauge",
                       "When the certificate that the webhook serves expires.", expiry_s);
}
