#include "andreas/base/json.h"
#include "andreas/base/mem.h"
#include "andreas/kube/throttle.h"
#include "support/check.h"
#include "support/scripted_api.h"

static const struct kube_ref pods = {"/api/v1", "pods", "lab"};
static const struct kube_ref pod = {"/api/v1", "pods", "lab", "a/b?c"};

static struct scripted_api *server;
static struct kube_client *client;
static struct error err;

static const struct kube_api *start(const struct scripted_reply *replies, size_t count)
{
    server = scripted_api_start(replies, count);
    client = scripted_api_client(server, 0);
    return kube_client_api(client, KUBE_PRIORITY_NORMAL);
}

static int stop(void **state)
{
    (void)state;
    kube_client_free(client);
    scripted_api_stop(server);
    return 0;
}

static void tells_a_refusal_from_an_unknown_outcome(void **state)
{
    static const struct {
        const char *name;
        struct scripted_reply reply;
        enum status status;
        const char *cause;
    } cases[] = {
        {"missing", {404, "{\"message\":\"gone\"}"}, STATUS_NOT_FOUND, "gone (HTTP 404)"},
        {"conflict", {409, "{}"}, STATUS_CONFLICT, "PATCH /api/v1/namespaces/lab/pods/a%2Fb%3Fc"},
        {"forbidden", {403, "{}"}, STATUS_REJECTED, "403"},
        {"the token is refused", {401, "{}"}, STATUS_REJECTED, "401"},
        {"429 with no Retry-After", {429, "{}"}, STATUS_REJECTED, "429"},
        {"server error", {500, "oops"}, STATUS_UNAVAILABLE, "HTTP 500 oops"},
        {"a page quotes the token",
         {502, "Bearer scripted-token!"},
         STATUS_UNAVAILABLE,
         "Bearer **************!"},
        {"the reply is lost", {0}, STATUS_UNAVAILABLE, ""},
        {"the reply is cut short", {200, "{\"a\":"}, STATUS_UNAVAILABLE, "not a JSON object"},
        {"the reply stalls", {200, "{", .stall = true}, STATUS_UNAVAILABLE, "timed out"},
    };
    json_t *body = json_object(), *reply;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        print_message("%s\n", cases[i].name);
        struct kube_scope scope;
        kube_scope_init(&scope, start(&cases[i].reply, 1), cases[i].reply.stall ? 2 : 0, NULL);
        assert_int_equal(kube_patch(&scope.api, &pod, body, &reply, &err), cases[i].status);
        assert_contains(err.text, cases[i].cause);
        assert_int_equal(scripted_api_count(server), 1);
        stop(state);
    }
    json_decref(body);
}

static void waits_as_a_429_asks(void **state)
{
    (void)state;
    static const struct scripted_reply replies[] = {{429, "slow down", "Retry-After: 1\r\n"},
                                                    {200, "{}"}};
    assert_ok(kube_get(start(replies, 2), &pod, NULL, &err), &err);
    assert_true(scripted_api_time_s(server, 1) - scripted_api_time_s(server, 0) >= 1);
    struct buf metrics = {0};
    kube_client_write_metrics(client, &metrics);
    assert_contains(metrics.data, "andreas_api_requests_total{method=\"GET\",code=\"429\"} 1\n");
    buf_clear(&metrics);
}

static void add_name(void *names, const json_t *object)
{
    buf_text(names, json_text_at(object, "name"));
}

static void lists_page_by_page(void **state)
{
    (void)state;
    static const struct scripted_reply replies[] = {
        {200, "{\"metadata\":{\"continue\":\"x=\"},\"items\":[{\"name\":\"a\"},{\"name\":\"b\"}]}"},
        {200, "{\"metadata\":{\"continue\":\"y\"},\"items\":null}"},
        {200, "{\"metadata\":{\"resourceVersion\":\"9\"},\"items\":[{\"name\":\"c\"}]}"},
        {200, "{\"kind\":\"Status\"}"},
    };
    const struct kube_api *api = start(replies, 4);
    struct buf names = {0}, version = {0};
    struct kube_listing listing = {pods, "a!=b", "c=d", add_name, &names};
    assert_ok(kube_list(api, &listing, &version.data, &err), &err);
    assert_string_equal(names.data, "abc");
    assert_string_equal(version.data, "9");
    assert_contains(scripted_api_request(server, 1),
                    "?limit=100&fieldSelector=a%21%3Db&labelSelector=c%3Dd&continue=x%3D ");
    assert_int_equal(kube_list(api, &listing, NULL, &err), STATUS_UNAVAILABLE);
    buf_clear(&names);
    buf_clear(&version);
}

static void a_dry_run_collects_warnings(void **state)
{
    (void)state;
    static const struct scripted_reply reply = {
        201, "{}", "Warning: 299 - \"say \\\"no\\\"\"\r\nWarning: 299 - \"two\"\r\n"};
    json_t *body = json_pack("{si}", "a", 1), *warnings = json_array();
    assert_ok(kube_create_dry_run(start(&reply, 1), &pods, body, NULL, warnings, &err), &err);
    assert_contains(scripted_api_request(server, 0), "POST /api/v1/namespaces/lab/pods?dryRun=All");
    assert_contains(scripted_api_request(server, 0), "\r\n\r\n{\"a\":1}");
    assert_string_equal(json_string_value(json_array_get(warnings, 0)), "say \"no\"");
    assert_string_equal(json_string_value(json_array_get(warnings, 1)), "two");
    json_decref(body);
    json_decref(warnings);
}

static void an_empty_name_never_means_the_collection(void **state)
{
    (void)state;
    static const struct scripted_reply reply = {200, "{}"};
    struct kube_ref nameless = {"/api/v1", "pods", "lab", ""};
    assert_int_equal(kube_delete(start(&reply, 1), &nameless, "u", &err), STATUS_REJECTED);
    assert_int_equal(scripted_api_count(server), 0);
}

static void the_rate_limit_serves_lanes_in_order(void **state)
{
    (void)state;
    struct throttle throttle = {.qps = 10, .burst = 2};
    assert_near(throttle_take(&throttle, KUBE_PRIORITY_BACKGROUND, 100), 0, 0);
    assert_near(throttle_take(&throttle, KUBE_PRIORITY_NORMAL, 100), 0, 0);
    assert_near(throttle_take(&throttle, KUBE_PRIORITY_NORMAL, 100), 0.1, 1e-9);
    assert_near(throttle_take(&throttle, KUBE_PRIORITY_EXEMPT, 100), 0, 0);
    throttle.waiting[KUBE_PRIORITY_NORMAL] = 1;
    assert_true(throttle_take(&throttle, KUBE_PRIORITY_BACKGROUND, 101) > 0);
    assert_near(throttle_take(&throttle, KUBE_PRIORITY_NORMAL, 101), 0, 0);
    throttle.waiting[KUBE_PRIORITY_NORMAL] = 0;
    assert_near(throttle_take(&throttle, KUBE_PRIORITY_BACKGROUND, 101), 0, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(tells_a_refusal_from_an_unknown_outcome),
        cmocka_unit_test_teardown(waits_as_a_429_asks, stop),
        cmocka_unit_test_teardown(lists_page_by_page, stop),
        cmocka_unit_test_teardown(a_dry_run_collects_warnings, stop),
        cmocka_unit_test_teardown(an_empty_name_never_means_the_collection, stop),
        cmocka_unit_test(the_rate_limit_serves_lanes_in_order),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
