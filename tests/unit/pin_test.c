/* How pins are read. tests/e2e/test_pins.py has how they are made, and what kube-scheduler does. */
#include "support/check.h"

#include <stdlib.h>

#include "../../src/controller/spare_nodes.h"
#include "andreas/base/json.h"
#include "andreas/base/mem.h"
#include "andreas/base/text.h"
#include "andreas/cache/cache.h"
#include "andreas/objects/pod.h"
#include "support/objects.h"

#define REQUIRED(terms) "affinity: {nodeAffinity: {" PIN_KEY ": {nodeSelectorTerms: [" terms "]}}}"
#define NAMED REQUIRED("{matchFields: [{key: metadata.name, operator: In, values: [a]}]}")
#define ZONED REQUIRED("{matchExpressions: [{key: zone, operator: Exists}]}")

enum start {
    NO_START,
    UNPINNED_START,
    PINNED_START,
    GIVEN_UP,
};

static struct pod *pod_with(const struct decoder *decoder, const char *spec, enum start start)
{
    json_t *json =
        yaml_object("{metadata: {name: p, uid: p, namespace: team}, spec: {schedulerName: andreas, "
                    "containers: [{resources: {limits: {nvidia.com/gpu: '1'}}}], %s}}",
                    spec);
    if (start != NO_START) {
        struct decision decision = {.attempt = 1,
                                    .spare = {(char *[]){"b"}, start != UNPINNED_START}};
        struct job_status status = {.attempt = 1, .released = start != GIVEN_UP};
        char *texts[] = {decision_write(&decision, &decoder->key, "p"),
                         job_status_write(&status, decoder, "p")};
        json_put(json, ANNOTATIONS, DECISION_ANNOTATION, json_string(texts[0]));
        json_put(json, ANNOTATIONS, STATUS_ANNOTATION, json_string(texts[1]));
        free(texts[0]);
        free(texts[1]);
    }
    struct pod *pod = pod_decode(json, decoder);
    json_decref(json);
    return pod;
}

static void a_pin_constrains_only_a_pod_that_is_to_be_planned_again(void **state)
{
    (void)state;
    static const struct {
        const char *name, *spec;
        enum start start;
        enum pin_state pin;
        bool constrains;
    } cases[] = {
        {"a plain pod", "", NO_START, PIN_POSSIBLE, false},
        {"a preference",
         "affinity: {podAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{}]}}",
         NO_START, PIN_POSSIBLE, false},
        {"a pod affinity", "affinity: {podAffinity: {" PIN_KEY ": [{}]}}", NO_START, PIN_IMPOSSIBLE,
         false},
        {"a spread", "topologySpreadConstraints: [{maxSkew: 1}]", NO_START, PIN_IMPOSSIBLE, false},
        {"a claimed volume", "volumes: [{persistentVolumeClaim: {claimName: data}}]", NO_START,
         PIN_IMPOSSIBLE, true},
        {"its own named node", NAMED, NO_START, PIN_IMPOSSIBLE, true},
        {"the same once started", NAMED, UNPINNED_START, PIN_IMPOSSIBLE, true},
        {"a term that another webhook added", ZONED, PINNED_START, PIN_IMPOSSIBLE, true},
        {"a pin", NAMED, PINNED_START, PIN_ON, false},
        {"a pin whose start is given up", NAMED, GIVEN_UP, PIN_ON, true},
        {"the same on a node", NAMED ", nodeName: a", GIVEN_UP, PIN_ON, false},
    };
    struct decoder decoder = decoder_for("");
    struct pod *plain = pod_with(&decoder, "", NO_START);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct pod *pod = pod_with(&decoder, cases[i].spec, cases[i].start);
        if (pod->spec->pin != cases[i].pin ||
            text_equal(pod->spec->constraints, plain->spec->constraints) == cases[i].constrains)
            fail_msg("%s: state %d, %s", cases[i].name, pod->spec->pin, pod->spec->constraints);
        object_drop(pod);
    }
    object_drop(plain);
    cache_drop_decoder(&decoder);
}

static void a_node_with_several_pods_is_named_once(void **state)
{
    (void)state;
    json_t *pin =
        pin_of(&(struct names){(char *[]){"a", "b", "a"}, 3}, &(struct names){(char *[]){"c"}, 1});
    struct buf names = {0};
    size_t index;
    const json_t *term;
    json_array_foreach (json_at(pin, "nodeSelectorTerms"), index, term)
        buf_text(&names,
                 json_string_value(json_array_get(
                     json_at(json_array_get(json_at(term, "matchFields"), 0), "values"), 0)));
    assert_string_equal(buf_string(&names), "abc");
    buf_clear(&names);
    json_decref(pin);
}

static void a_gated_pod_with_a_controller_is_not_to_be_pinned(void **state)
{
    (void)state;
    struct decoder decoder = decoder_for("");
    json_t *json = yaml_object(
        "{metadata: {name: p, uid: p, namespace: team, ownerReferences: [{apiVersion: apps/v1, "
        "kind: ReplicaSet, name: r, uid: r, controller: true}]}, spec: {schedulerName: andreas, "
        "containers: [{resources: {limits: {nvidia.com/gpu: '1'}}}]}}");
    struct pod *pod = pod_decode(json, &decoder);
    assert_int_equal(pod->spec->pin, PIN_IMPOSSIBLE);
    object_drop(pod);
    json_decref(json);
    cache_drop_decoder(&decoder);
}

static void spare_nodes_are_sought_far_apart_and_among_all(void **state)
{
    (void)state;
    for (size_t count = 1; count <= 5000; count++) {
        size_t stride = spare_nodes_stride(count), steps = 1;
        for (size_t at = stride % count; at; at = (at + stride) % count, steps++)
            if (count >= 500 && steps < 8)
                assert_in_range(at, count / 32, count - count / 32);
        assert_int_equal(steps, count);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_pin_constrains_only_a_pod_that_is_to_be_planned_again),
        cmocka_unit_test(a_node_with_several_pods_is_named_once),
        cmocka_unit_test(a_gated_pod_with_a_controller_is_not_to_be_pinned),
        cmocka_unit_test(spare_nodes_are_sought_far_apart_and_among_all),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
