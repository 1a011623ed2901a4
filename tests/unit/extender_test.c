/* The wire format alone. The cluster's decisions are replaced by a script keyed on node names. */
#include <stdlib.h>

#include "andreas/base/json.h"
#include "andreas/base/log.h"
#include "andreas/base/mem.h"
#include "andreas/base/rng.h"
#include "andreas/base/text.h"
#include "andreas/extender/binder.h"
#include "andreas/extender/extender.h"
#include "andreas/extender/placement.h"
#include "support/check.h"

static struct extender *extender;
static enum status scripted_status;
static char last_call[1100];
static int prioritized, paced;

static enum status judge(struct placement *placement, struct error *err)
{
    for (size_t i = 0; i < placement->candidate_count; i++) {
        struct candidate *candidate = &placement->candidates[i];
        int first = candidate->name_len ? (unsigned char)candidate->name[0] : 0;
        candidate->refusal = first == 'f'   ? "no \"free\" GPU \xc3"
                             : first == 'x' ? "wrong type"
                                            : NULL;
        candidate->unresolvable = first == 'x';
        candidate->score = (int)candidate->name_len;
    }
    return error_set(err, scripted_status, "scripted failure");
}

enum status placement_filter(struct cache *cache, struct placement *placement, struct error *err)
{
    (void)cache;
    placement->scored = json_object_get(placement->pod, "scored");
    return judge(placement, err);
}

enum status placement_prioritize(struct cache *cache, struct placement *placement,
                                 struct error *err)
{
    (void)cache;
    prioritized++;
    return judge(placement, err);
}

enum status placement_preempt(struct cache *cache, struct placement *placement,
                              const json_t *victim_uids, struct error *err)
{
    (void)cache;
    char *text = json_to_text(victim_uids);
    TEXT_SET(last_call, text);
    free(text);
    return judge(placement, err);
}

void placement_clear(struct placement *placement)
{
    (void)placement;
}

void binder_await_room(const struct binder *binder)
{
    (void)binder;
    paced++;
}

enum status binder_bind(const struct binder *binder, const struct bind_request *request,
                        struct error *err)
{
    (void)binder;
    snprintf(last_call, sizeof last_call, "%s/%s %s %s", request->namespace, request->name,
             request->uid, request->node);
    return error_set(err, scripted_status, "scripted failure");
}

static struct http_reply post_bytes(const char *path, const char *bytes, size_t len)
{
    struct http_route routes[EXTENDER_ROUTE_COUNT];
    struct http_reply reply = {.status = 200};
    char *body = MEM_NEW(char, len + 1); /* exact, so that ASan sees any overrun */
    memcpy(body, bytes, len);
    extender_routes(extender, routes);
    for (size_t i = 0; i < EXTENDER_ROUTE_COUNT; i++)
        if (text_equal(routes[i].path, path))
            routes[i].handle(routes[i].context, &(struct http_request){body, len}, &reply);
    free(body);
    return reply;
}

/* Cases are written with ' for ". */
static char *requote(const char *text)
{
    char *copy = mem_string(text);
    for (char *at = copy; (at = strchr(at, '\''));)
        *at = '"';
    return copy;
}

static void expect(const char *path, const char *body, unsigned status, const char *part)
{
    char *request = requote(body), *wanted = requote(part);
    struct http_reply reply = post_bytes(path, request, strlen(request));
    assert_contains(buf_string(&reply.body), wanted);
    assert_int_equal(reply.status, status);
    json_t *parsed = json_loadb(reply.body.data, reply.body.len, 0, NULL);
    assert_non_null(parsed);
    json_decref(parsed);
    buf_clear(&reply.body);
    free(request);
    free(wanted);
}

#define NAMES(list) "{'Pod':{},'Nodes':null,'NodeNames':[" list "]}"
#define NODE(name) "{'metadata':{'name':'" name "'}}"
#define NODES(list) "{'Pod':{},'Nodes':{'metadata':{},'items':[" list "]},'NodeNames':null}"
#define BIND "{'PodName':'p','PodNamespace':'ns','PodUID':'u','Node':'a'}"
#define VICTIMS(map) "{'Pod':{},'NodeNameToVictims':null,'NodeNameToMetaVictims':{" map "}}"

static void only_filter_waits_for_bindings(void **state)
{
    (void)state;
    paced = 0;
    expect("/prioritize", NAMES("'a'"), 200, "'a'");
    expect("/bind", BIND, 200, "'Error':''");
    assert_int_equal(paced, 0);
    expect("/filter", NAMES("'a'"), 200, "'a'");
    assert_int_equal(paced, 1);
}

static void filter_answers_in_the_form_it_was_asked(void **state)
{
    (void)state;
    expect("/filter", NAMES("'a','f1','x','f2','b'"), 200,
           "{'NodeNames':['a','b'],"
           "'FailedNodes':{'f1':'no \\'free\\' GPU \ufffd','f2':'no \\'free\\' GPU \ufffd'},"
           "'FailedAndUnresolvableNodes':{'x':'wrong type'},'Error':''}");
    expect("/filter", NODES(NODE("x") "," NODE("a")), 200,
           "{'Nodes':{'metadata':{},'items':[" NODE(
               "a") "]},'FailedNodes':{},"
                    "'FailedAndUnresolvableNodes':{'x':'wrong type'},");
    expect("/filter", NAMES(""), 200, "{'NodeNames':[],'FailedNodes':{},");
    expect("/filter", "{'Pod':{},'Nodes':{'items':null}}", 200, "'items':[]");
    expect("/filter", NAMES("'\\u0061','b\\'c'"), 200, "{'NodeNames':['a','b\\'c'],");
    expect("/filter", "{'nodenames':['a'],'pod':{'note':'\\u0000'}}", 200, "{'NodeNames':['a'],");
    expect("/filter", "{'Pod':{'NodeNames':['b']},'x':'NodeNames','NodeNames':['a']}", 200,
           "{'NodeNames':['a'],");
}

static void scores_are_integers_up_to_ten(void **state)
{
    (void)state;
    expect("/prioritize", NAMES("'a','a-very-long-name'"), 200,
           "[{'Host':'a','Score':1},{'Host':'a-very-long-name','Score':10}]");
    expect("/prioritize", NODES(NODE("abc")), 200, "[{'Host':'abc','Score':3}]");
    expect("/prioritize", NAMES(""), 200, "[]");
}

#define SCORED(pod, list) "{'Pod':{'scored':" #pod "},'NodeNames':[" list "]}"

static void filters_scores_serve_once_and_only_the_same_pod_and_nodes(void **state)
{
    (void)state;
    static const struct {
        const char *body, *last;
        int calls;
    } cases[] = {
        {SCORED(1, "'a','bb','ccc','dddd'"), "'ccc','Score':3},{'Host':'dddd','Score':4}]", 0},
        {SCORED(2, "'a','bb','ccc','dddd'"), "'dddd','Score':4}]", 1},
        {SCORED(1, "'a','bb','dddd','ccc'"), "'ccc','Score':3}]", 1},
        {SCORED(1, "'a','bb','ccc'"), "'ccc','Score':3}]", 1},
        {SCORED(1, ""), "[]", 1},
    };
    for (size_t c = 0; c < COUNT_OF(cases); c++) {
        expect("/filter", SCORED(1, "'x','a','bb','full','ccc', 'dddd','xx'"), 200, "'dddd']");
        prioritized = 0;
        expect("/prioritize", cases[c].body, 200, cases[c].last);
        assert_int_equal(prioritized, cases[c].calls);
        expect("/prioritize", cases[c].body, 200, cases[c].last);
        assert_int_equal(prioritized, cases[c].calls + 1);
    }
}

static void preempt_keeps_the_nodes_that_were_not_refused(void **state)
{
    (void)state;
    const char *kept = "{'NodeNameToMetaVictims':"
                       "{'a':{'Pods':[{'UID':'1'},{'UID':'2'}],'NumPDBViolations':3}}}";
    expect("/preempt",
           VICTIMS("'x':{'Pods':[{'UID':'0'}]},'none':{'Pods':null},"
                   "'a':{'Pods':[{'UID':'1'},{'UID':'2'}],'NumPDBViolations':3}"),
           200, kept);
    assert_string_equal(last_call, "[[\"0\"],[],[\"1\",\"2\"]]");
    expect("/preempt",
           "{'Pod':{},'NodeNameToMetaVictims':null,'NodeNameToVictims':{'a':{'NumPDBViolations':3,"
           "'Pods':[{'metadata':{'uid':'1'}},{'metadata':{'uid':'2'}}]}}}",
           200, kept);
    expect("/preempt", VICTIMS("'x':{'Pods':[{'UID':'0'}]}"), 200, "{'NodeNameToMetaVictims':{}}");
}

static void failures_reach_the_user_and_the_metrics(void **state)
{
    (void)state;
    expect("/bind", BIND, 200, "{'Error':''}");
    assert_string_equal(last_call, "ns/p u a");
    scripted_status = STATUS_UNAVAILABLE;
    expect("/bind", BIND, 200, "{'Error':'scripted failure'}");
    expect("/filter", NAMES("'a'"), 200, "{'Error':'scripted failure'}");
    expect("/prioritize", NAMES("'a'"), 503, "scripted failure");
    expect("/preempt", VICTIMS(""), 503, "scripted failure");
    scripted_status = STATUS_INVALID;
    expect("/filter", NAMES("'a'"), 400, "scripted failure");
    expect("/bind", BIND, 200, "scripted failure");
    scripted_status = STATUS_CONFLICT;
    expect("/bind", BIND, 200, "scripted failure");

    struct buf text = {0};
    extender_write_metrics(extender, &text);
    assert_contains(text.data, "andreas_binds_total{result=\"success\"} 1\n");
    assert_contains(text.data, "andreas_binds_total{result=\"refused\"} 2\n");
    assert_contains(text.data, "andreas_binds_total{result=\"unknown\"} 1\n");
    assert_contains(text.data, "request_duration_seconds_count{verb=\"bind\"} 4\n");
    assert_contains(text.data, "malformed_requests_total{verb=\"filter\"} 1\n");
    buf_clear(&text);
}

static void malformed_requests_name_their_cause(void **state)
{
    (void)state;
    static const char *const cases[][3] = {
        {"/filter", "", "the body is empty"},
        {"/filter", "[]", "must be a JSON object"},
        {"/filter", "{'NodeNames':['a','b'],'Pod':}", "not valid JSON at byte 30"},
        {"/filter", NAMES("'a',"), "not valid JSON"},
        {"/filter", "{'Pod':{},'NodeNames':['a'],'NodeNames':['b']}", "duplicate object key"},
        {"/filter", "{'NodeNames':['a']}", "Pod is missing"},
        {"/filter", "{'Pod':1,'NodeNames':['a']}", "Pod must be an object"},
        {"/filter", "{'Pod':{}}", "NodeNames and Nodes are both missing"},
        {"/filter", "{'Pod':{},'NodeNames':'a'}", "NodeNames must be an array"},
        {"/prioritize", NAMES("'a',7"), "NodeNames[1] must be"},
        {"/prioritize", NAMES("'a\\u0000b'"), "NodeNames[0] must be"},
        {"/prioritize", "{'Pod':{},'Nodes':[]}", "Nodes must be an object"},
        {"/prioritize", NODES("{}"), "Nodes.items[0] has no metadata.name"},
        {"/preempt", "{'Pod':{}}", "NodeNameToVictims are both missing"},
        {"/preempt", VICTIMS("'a':[]"), "NodeNameToMetaVictims.a: must be an object"},
        {"/preempt", VICTIMS("'a':{'Pods':[{}]}"), "Pods[0] has no UID"},
        {"/preempt", VICTIMS("'a':{'NumPDBViolations':'1'}"), "NumPDBViolations must be"},
        {"/bind", "{'PodName':'p','PodNamespace':'ns','PodUID':'u','Node':''}", "Node must be"},
        {"/bind", "{}", "PodName must be"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        expect(cases[i][0], cases[i][1], 400, cases[i][2]);
}

static void limits_are_enforced(void **state)
{
    (void)state;
    struct buf body = {0};
    buf_text(&body, "{'Pod':{},'NodeNames':['f'");
    for (int i = 1; i < 100000; i++)
        buf_text(&body, ",'f'");
    size_t len = body.len;
    buf_text(&body, "]}");
    expect("/filter", body.data, 200, "'Error':''");
    body.len = len;
    buf_text(&body, ",'a']}");
    expect("/filter", body.data, 400, "100001 nodes are offered; the limit is 100000");
    body.len = 0;
    for (int i = 0; i < 5000; i++)
        buf_text(&body, "[");
    expect("/filter", body.data, 400, "depth");
    buf_clear(&body);
}

static const char *const awkward_strings[] = {
    "a",
    "gpu-17.zone",
    "",
    "NodeNames",
    "Node\\u004eames",
    "\\\\",
    "\\\"",
    "[",
    "\xc3\xa9",
    "\\u0000",
    "\x7f",
    "}],",
    "\\\"NodeNames\\\":[\\\"z\\\"]",
};

static void add_space(struct rng *rng, struct buf *out)
{
    if (rng_below(rng, 6) == 0)
        buf_add(out, &" \t\r\n"[rng_below(rng, 4)], 1);
}

static void add_string(struct rng *rng, struct buf *out)
{
    add_space(rng, out);
    size_t choices = rng_below(rng, 2) ? 2 : COUNT_OF(awkward_strings);
    buf_printf(out, "\"%s\"", awkward_strings[rng_below(rng, choices)]);
    add_space(rng, out);
}

static void add_value(struct rng *rng, int depth, struct buf *out)
{
    size_t kind = rng_below(rng, depth < 4 ? 5 : 2);
    if (kind == 0) {
        add_string(rng, out);
    } else if (kind == 1) {
        buf_text(out, (const char *[]){"null", "true", "-1.5e3", "0"}[rng_below(rng, 4)]);
    } else if (kind == 2) {
        buf_text(out, "{\"NodeNames\":[\"decoy\"]}");
    } else {
        buf_text(out, kind == 3 ? "[" : "{");
        for (size_t left = rng_below(rng, 3); left--;) {
            if (kind == 4) {
                add_string(rng, out);
                buf_text(out, ":");
            }
            add_value(rng, depth + 1, out);
            buf_text(out, left ? "," : "");
        }
        buf_text(out, kind == 3 ? "]" : "}");
    }
}

static void add_request(struct rng *rng, struct buf *out)
{
    size_t first = rng_below(rng, 3);
    for (size_t i = 0; i < 3; i++) {
        buf_text(out, i ? "," : "{");
        if ((first + i) % 3 == 0) {
            buf_text(out, "\"Pod\":{\"spec\":");
            add_value(rng, 0, out);
            buf_text(out, "}");
        } else if ((first + i) % 3 == 1) {
            add_string(rng, out);
            buf_text(out, ":");
            add_value(rng, 0, out);
        } else {
            buf_text(out, "\"NodeNames\"");
            add_space(rng, out);
            buf_text(out, ":[");
            for (size_t left = rng_below(rng, 4); left--;) {
                add_string(rng, out);
                buf_text(out, left ? "," : "");
            }
            buf_text(out, "]");
        }
    }
    buf_text(out, "}");
}

static void damage(struct rng *rng, struct buf *text)
{
    static const char bytes[] = "\"\\[]{},: 1\n\xff"; /* and the NUL */
    size_t at = rng_below(rng, text->len);
    if (rng_below(rng, 4))
        text->data[at] = bytes[rng_below(rng, sizeof bytes)];
    else
        text->len = at + 1;
}

/* The names as jansson alone reads them, or NULL for a request that must be refused. */
static json_t *reference_names(const struct buf *text)
{
    json_t *root = json_loadb(text->data, text->len, JSON_ALLOW_NUL | JSON_REJECT_DUPLICATES, NULL);
    json_t *names = json_object_get(root, "NodeNames");
    bool good = json_is_array(names) && json_is_object(json_object_get(root, "Pod"));
    for (size_t i = 0; good && i < json_array_size(names); i++) {
        const json_t *name = json_array_get(names, i);
        good = json_is_string(name) && strlen(json_string_value(name)) == json_string_length(name);
    }
    names = good ? json_incref(names) : NULL;
    json_decref(root);
    return names;
}

/* Long names, mostly of one length, which the scanner guesses. */
static void add_pool_request(struct rng *rng, struct buf *out)
{
    size_t len = 14 + rng_below(rng, 38);
    buf_text(out, "{\"Pod\":{},\"NodeNames\":[");
    for (size_t left = 2 + rng_below(rng, 6); left--;)
        buf_printf(out, "\"%0*zu\"%s", (int)(len + !rng_below(rng, 6)), left, left ? "," : "]}");
}

static void the_scanner_agrees_with_jansson(void **state)
{
    (void)state;
    int accepted = 0, rounds = 30000;
    for (int seed = 0; seed < rounds; seed++) {
        struct rng rng = {(uint64_t)seed};
        struct buf text = {0};
        (seed % 4 ? add_request : add_pool_request)(&rng, &text);
        for (size_t left = rng_below(&rng, 3); left--;)
            damage(&rng, &text);
        json_t *wanted = reference_names(&text), *hosts = json_array();
        struct http_reply reply = post_bytes("/prioritize", text.data, text.len);
        json_t *scores = json_loadb(reply.body.data, reply.body.len, 0, NULL);
        for (size_t i = 0; i < json_array_size(scores); i++)
            json_array_append(hosts, json_at(json_array_get(scores, i), "Host"));
        if (!scores || reply.status != (wanted ? 200 : 400) ||
            (wanted && !json_equal(wanted, hosts)))
            fail_msg("seed %d: %s gave %s", seed, text.data, reply.body.data);
        accepted += wanted != NULL;
        json_decref(wanted);
        json_decref(hosts);
        json_decref(scores);
        buf_clear(&reply.body);
        buf_clear(&text);
    }
    assert_in_range(accepted, rounds / 5, rounds * 4 / 5);
}

static int set_up(void **state)
{
    (void)state;
    scripted_status = STATUS_OK;
    extender = extender_new(NULL, NULL, 0);
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    extender_free(extender);
    return 0;
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    log_set_level(LOG_LEVEL_OFF);
    const struct CMUnitTest tests[] = {
        TEST(filter_answers_in_the_form_it_was_asked),
        TEST(only_filter_waits_for_bindings),
        TEST(scores_are_integers_up_to_ten),
        TEST(filters_scores_serve_once_and_only_the_same_pod_and_nodes),
        TEST(preempt_keeps_the_nodes_that_were_not_refused),
        TEST(failures_reach_the_user_and_the_metrics),
        TEST(malformed_requests_name_their_cause),
        TEST(limits_are_enforced),
        TEST(the_scanner_agrees_with_jansson),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
