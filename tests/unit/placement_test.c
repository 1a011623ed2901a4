/* The verbs' decisions, on a cache filled by hand. */
#include "support/check.h"

#include "andreas/base/json.h"
#include "andreas/base/log.h"
#include "andreas/base/rng.h"
#include "andreas/base/timefmt.h"
#include "andreas/cache/cache.h"
#include "andreas/extender/placement.h"
#include "andreas/objects/pod.h"
#include "support/objects.h"

static void add(struct cache *cache, enum object_kind kind, json_t *json)
{
    cache_upsert(cache, kind, json);
    json_decref(json);
}

static void add_node(struct cache *cache, const char *name, const char *labels)
{
    add(cache, KIND_NODE,
        yaml_object("{metadata: {name: %s, uid: %s, labels: {%s}}, "
                    "status: {allocatable: {nvidia.com/gpu: '4'}}}",
                    name, name, labels));
}

/* The node called "good" must get the top score alone, whichever is offered first. */
static void check_both_orders(struct cache *cache, const char *annotations)
{
    json_t *pod = yaml_object("{metadata: {namespace: team, uid: p, annotations: {%s}}, spec: "
                              "{containers: [{resources: {limits: {nvidia.com/gpu: '4'}}}]}}",
                              annotations);
    cache_set_ready(cache, true);
    for (size_t good = 0; good < 2; good++) {
        struct candidate candidates[2];
        candidates[good] = (struct candidate){.name = "good", .name_len = 4};
        candidates[!good] = (struct candidate){.name = "poor", .name_len = 4};
        struct placement placement = {
            .pod = pod, .now_s = 1.8e9, .candidates = candidates, .candidate_count = 2};
        struct error err;
        assert_ok(placement_prioritize(cache, &placement, &err), &err);
        assert_int_equal(candidates[good].score, 10);
        assert_int_equal(candidates[!good].score, 0);
        placement_clear(&placement);
    }
    json_decref(pod);
}

static void nodes_of_one_gpu_type_are_told_apart_by_their_fabric(void **state)
{
    (void)state;
    struct decoder decoder =
        decoder_for("fabrics: [{name: nvlink, nodeSelector: {link: nvlink}, gpuLinkGBps: 300}, "
                    "{name: pcie, nodeSelector: {link: pcie}, gpuLinkGBps: 2}]");
    struct cache *cache = cache_new((struct config *)decoder.config, NULL);
    add_node(cache, "good", "nvidia.com/gpu.product: Tesla-V100, link: nvlink");
    add_node(cache, "poor", "nvidia.com/gpu.product: Tesla-V100, link: pcie");
    add(cache, KIND_PROFILE,
        yaml_object("{metadata: {namespace: team, name: big, uid: big}, spec: {localBatch: 64, "
                    "communication: {pattern: data-parallel, gradientBytes: 2000000000}, samples: "
                    "[{gpu: V100, nodes: 1, gpus: 1, localBatch: 64, stepSeconds: 0.12}]}}"));
    check_both_orders(cache, "andreas.io/profile: big, andreas.io/steps: '10000'");
    cache_free(cache);
    cache_drop_decoder(&decoder);
}

static void shares_of_one_name_are_told_apart_by_their_size(void **state)
{
    (void)state;
    struct decoder decoder = decoder_for("");
    struct cache *cache = cache_new((struct config *)decoder.config, NULL);
    add_node(cache, "good",
             "nvidia.com/gpu.product: Tesla-T4-SHARED, nvidia.com/gpu.replicas: '2'");
    add_node(cache, "poor",
             "nvidia.com/gpu.product: Tesla-T4-SHARED, nvidia.com/gpu.replicas: '4'");
    check_both_orders(cache, "andreas.io/runtime: 1h");
    cache_free(cache);
    cache_drop_decoder(&decoder);
}

static void add_random_node(struct cache *cache, const char *name, struct rng *rng)
{
    add_node(cache, name,
             rng_below(rng, 2) ? "nvidia.com/gpu.product: Tesla-V100"
                               : "nvidia.com/gpu.product: Tesla-T4");
    struct node_health health = {.speed = rng_below(rng, 4) ? 1 : 0.6,
                                 .power = rng_below(rng, 4) ? 1 : 1.5};
    cache_set_node_health(cache, name, &health);
    if (rng_below(rng, 4))
        add(cache, KIND_POD,
            yaml_object("{metadata: {namespace: team, uid: on-%s, annotations: {" FINISH_ANNOTATION
                        ": '%s'}}, spec: {schedulerName: andreas, nodeName: %s, containers: "
                        "[{resources: {limits: {nvidia.com/gpu: '%d'}}}]}}",
                        name, timefmt_utc(1.8e9 + 1500 * ((double)rng_below(rng, 12) - 2)).text,
                        name, 1 + (int)rng_below(rng, 4)));
}

/* Nodes that are alike share a price, which must not depend on which of them came first. */
static void filter_scores_as_prioritize_does_in_any_order(void **state)
{
    (void)state;
    enum {
        NODES = 200
    };
    struct decoder decoder = decoder_for("");
    struct cache *cache = cache_new((struct config *)decoder.config, NULL);
    json_t *pod = yaml_object("{metadata: {namespace: team, uid: p, annotations: "
                              "{andreas.io/runtime: 'T4=2h, V100=1h'}}, spec: {containers: "
                              "[{resources: {limits: {nvidia.com/gpu: '1'}}}]}}");
    struct rng rng = {1};
    char names[NODES][8];
    struct candidate offered[NODES], passed[NODES];
    for (int i = 0; i < NODES; i++) {
        offered[i] = (struct candidate){names[i], (size_t)snprintf(names[i], 8, "n%d", i)};
        add_random_node(cache, names[i], &rng);
    }
    cache_set_ready(cache, true);
    struct error err;
    struct placement filter = {pod, 1.8e9, offered, NODES}, again = {pod, 1.8e9, passed};
    assert_ok(placement_filter(cache, &filter, &err), &err);
    assert_true(filter.scored);
    for (int i = NODES; i-- > 0;)
        if (!offered[i].refusal)
            passed[again.candidate_count++] = (struct candidate){names[i], offered[i].name_len};
    assert_ok(placement_prioritize(cache, &again, &err), &err);
    assert_in_range(again.candidate_count, NODES / 2, NODES - 1);
    unsigned scores_seen = 0;
    for (int i = 0; i < NODES; i++)
        if (!offered[i].refusal) {
            assert_int_equal(offered[i].score, passed[--again.candidate_count].score);
            scores_seen |= 1U << offered[i].score;
        }
    assert_in_range(__builtin_popcount(scores_seen), 6, 11);
    placement_clear(&filter);
    placement_clear(&again);
    json_decref(pod);
    cache_free(cache);
    cache_drop_decoder(&decoder);
}

int main(void)
{
    log_set_level(LOG_LEVEL_OFF);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(nodes_of_one_gpu_type_are_told_apart_by_their_fabric),
        cmocka_unit_test(shares_of_one_name_are_told_apart_by_their_size),
        cmocka_unit_test(filter_scores_as_prioritize_does_in_any_order),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
