/* Replicas that share one Secret and one webhook configuration. */
#include <stdlib.h>

#include "andreas/base/base64.h"
#include "andreas/base/json.h"
#include "andreas/base/log.h"
#include "andreas/base/mem.h"
#include "andreas/base/text.h"
#include "andreas/kube/certificate.h"
#include "andreas/kube/keys.h"
#include "support/object_store.h"
#include "support/scratch.h"
#include "support/wait.h"

#define SECRET "/api/v1/namespaces/system/secrets/keys"
#define WEBHOOKS "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations/hooks"

static struct object_store store;
static struct keys *replicas[2];
/* A short life also makes the rounds quick. */
static const struct keys_options usual = {"system", "keys", "hooks", .serve_webhook = true,
                                          .cert_lifetime_s = 6};

static void register_webhook(void)
{
    object_store_put(&store, WEBHOOKS,
                     json_pack("{s[{s{s{ss ss}}}]}", "webhooks", "clientConfig", "service", "name",
                               "andreas", "namespace", "system"));
}

static int set_up(void **state)
{
    (void)state;
    log_set_level(LOG_LEVEL_OFF);
    object_store_init(&store);
    register_webhook();
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    for (size_t i = 0; i < COUNT_OF(replicas); i++) {
        keys_stop(replicas[i]);
        replicas[i] = NULL;
    }
    object_store_clear(&store);
    return 0;
}

static void start(size_t index, struct keys_options options)
{
    struct error err;
    assert_ok(keys_start(&store.api, &options, &replicas[index], &err), &err);
}

static struct sign_key key_of(size_t index)
{
    struct sign_key key;
    assert_eventually(keys_ready(replicas[index]));
    assert_true(keys_signing_key(replicas[index], &key));
    return key;
}

static void wait_for_calls(int count)
{
    int until = store.calls + count;
    assert_eventually(store.calls >= until);
}

static struct buf bundle(void)
{
    struct buf pem = {0};
    json_t *config = object_store_get(&store, WEBHOOKS);
    base64_decode(&pem, json_text_or_empty(json_array_get(json_at(config, "webhooks"), 0),
                                           "clientConfig.caBundle"));
    json_decref(config);
    return pem;
}

static int authorities(void)
{
    struct buf pem = bundle();
    int count = 0;
    for (const char *at = buf_string(&pem); (at = strstr(at, "-----BEGIN")); at++)
        count++;
    buf_clear(&pem);
    return count;
}

/* As an API server would see it, whatever the time. */
static bool is_trusted(size_t index)
{
    struct certificate seen = {0};
    keypair_get(keys_keypair(replicas[index]), &seen.cert, &seen.key);
    struct buf pem = bundle();
    json_t *hosts = json_pack("[s]", "andreas.system.svc");
    bool trusted = false;
    for (const char *at = buf_string(&pem); (at = strstr(at, "-----BEGIN")); at++) {
        buf_clear(&seen.authority);
        buf_text(&seen.authority, at);
        trusted |= certificate_serves(&seen, hosts, clock_wall_s() - 60);
    }
    buf_clear(&pem);
    json_decref(hosts);
    certificate_clear(&seen);
    return trusted;
}

static void replicas_agree_on_one_key_despite_lost_replies(void **state)
{
    (void)state;
    store.refuse_with = 503;
    start(0, usual);
    start(1, usual);
    wait_for_calls(4);
    assert_false(keys_ready(replicas[0]));
    store.lose_replies = true;
    store.refuse_with = 0;
    struct sign_key first = key_of(0), second = key_of(1);
    assert_memory_equal(&first, &second, sizeof first);
    assert_eventually(is_trusted(0) && is_trusted(1));
}

static void a_new_authority_is_trusted_before_it_is_used(void **state)
{
    (void)state;
    start(0, usual);
    start(1, usual);
    key_of(0);
    key_of(1);
    double first_expiry_s = keypair_expiry_s(keys_keypair(replicas[0]));
    assert_eventually(is_trusted(0) && is_trusted(1) && authorities() == 1);
    /* Until the old authority is dropped, whichever certificate they serve is trusted. */
    for (bool overlapped = false, dropped = false; !dropped; clock_sleep(0.01)) {
        bool trusted = is_trusted(0) && is_trusted(1);
        overlapped |= authorities() > 1;
        dropped = overlapped && authorities() == 1;
        assert_true((trusted || dropped) && clock_wall_s() < first_expiry_s + 30);
    }
    assert_eventually(is_trusted(0) && is_trusted(1));
    assert_true(keypair_expiry_s(keys_keypair(replicas[0])) > first_expiry_s);
}

static void a_lost_secret_and_bundle_are_put_back(void **state)
{
    (void)state;
    start(0, usual);
    struct sign_key before = key_of(0);
    int writes = store.writes;
    object_store_put(&store, SECRET, NULL);
    register_webhook();
    assert_eventually(store.writes >= writes + 3 && is_trusted(0));
    start(1, usual);
    struct sign_key after = key_of(1);
    assert_memory_equal(&before, &after, sizeof before);
}

static void a_replica_is_unready_until_a_late_webhook_trusts_it(void **state)
{
    (void)state;
    struct keys_options patient = usual;
    patient.cert_lifetime_s = 3600;
    object_store_put(&store, WEBHOOKS, NULL);
    start(0, patient);
    wait_for_calls(5);
    assert_false(keys_ready(replicas[0]));
    register_webhook();
    key_of(0);
    assert_true(is_trusted(0));
}

static void a_replica_becomes_ready_if_no_webhook_ever_comes(void **state)
{
    (void)state;
    object_store_put(&store, WEBHOOKS, NULL);
    start(0, usual);
    assert_eventually(keys_ready(replicas[0]));
}

static void a_newer_secret_is_left_alone_and_a_dry_run_writes_nothing(void **state)
{
    (void)state;
    object_store_put(&store, SECRET, json_pack("{s{ss}}", "data", "version", "Mg=="));
    struct keys_options dry = usual;
    dry.dry_run = true;
    start(0, usual);
    start(1, dry);
    key_of(1);
    wait_for_calls(10);
    assert_false(keys_ready(replicas[0]));
    assert_int_equal(store.writes, 0);
}

static void files_are_reloaded_once_both_match(void **state)
{
    (void)state;
    struct certificate old = {0}, new = {0};
    struct error err;
    json_t *hosts = json_pack("[s]", "andreas.system.svc");
    assert_ok(certificate_issue(hosts, 4e9, &old, &err), &err);
    assert_ok(certificate_issue(hosts, 4.1e9, &new, &err), &err);
    struct keys_options options = usual;
    options.cert_file = scratch_file("tls.crt", old.cert.data);
    assert_int_equal(keys_start(&store.api, &options, &replicas[0], &err), STATUS_INVALID);
    assert_contains(err.text, "go together");
    options.key_file = scratch_file("tls.key", "junk");
    assert_int_not_equal(keys_start(&store.api, &options, &replicas[0], &err), STATUS_OK);
    assert_contains(err.text, "tls.key");

    scratch_file("tls.key", old.key.data);
    start(0, options);
    scratch_file("tls.crt", new.cert.data);
    wait_for_calls(6);
    assert_true(keypair_expiry_s(keys_keypair(replicas[0])) == 4e9);
    scratch_file("tls.key", new.key.data);
    assert_eventually(keypair_expiry_s(keys_keypair(replicas[0])) == 4.1e9);
    assert_int_equal(authorities(), 0);
    certificate_clear(&old);
    certificate_clear(&new);
    json_decref(hosts);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(replicas_agree_on_one_key_despite_lost_replies),
        TEST(a_new_authority_is_trusted_before_it_is_used),
        TEST(a_lost_secret_and_bundle_are_put_back),
        TEST(a_replica_is_unready_until_a_late_webhook_trusts_it),
        TEST(a_replica_becomes_ready_if_no_webhook_ever_comes),
        TEST(a_newer_secret_is_left_alone_and_a_dry_run_writes_nothing),
        TEST(files_are_reloaded_once_both_match),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
