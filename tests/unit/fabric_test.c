#include "andreas/base/mem.h"
#include "andreas/base/rng.h"
#include "andreas/base/yaml.h"
#include "andreas/config/fabric.h"
#include "andreas/model/fabric_fit.h"
#include "support/check.h"

/* No latency, so that times can be worked out by hand: 100 GB/s inside, 10 GB/s out. */
static struct fabric plain(enum all_reduce_algorithm algorithm)
{
    struct fabric fabric = fabric_default;
    fabric.gpu = (struct link){0, 100e9};
    fabric.nic = (struct link){0, 10e9};
    fabric.host = (struct link){0, 20e9};
    fabric.launch_s = fabric.switch_latency_s = 0;
    fabric.transfer = TRANSFER_DIRECT;
    fabric.all_reduce = algorithm;
    return fabric;
}

static void all_reduce_follows_the_textbook(void **state)
{
    (void)state;
    static const struct {
        enum all_reduce_algorithm algorithm;
        struct layout layout;
        double seconds;
    } cases[] = {
        {ALL_REDUCE_RING, {1, 1}, 0},        {ALL_REDUCE_RING, {1, 4}, 0.015},
        {ALL_REDUCE_RING, {2, 8}, 0.175},    {ALL_REDUCE_RING, {2, 8, true}, 0.35},
        {ALL_REDUCE_TREE, {2, 8}, 0.2},      {ALL_REDUCE_TWO_LEVEL, {2, 8}, 0.115},
        {ALL_REDUCE_FASTEST, {2, 8}, 0.115},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct fabric fabric = plain(cases[i].algorithm);
        assert_near(fabric_all_reduce_s(&fabric, cases[i].layout, 1e9), cases[i].seconds, 1e-9);
    }
}

static void small_buffers_go_eagerly_and_large_ones_in_bulk(void **state)
{
    (void)state;
    struct fabric fabric = plain(ALL_REDUCE_RING);
    fabric.gpu.latency_s = 1e-6;
    fabric.eager_bandwidth_share = 0.1;
    fabric.bulk_latency_factor = 5;
    assert_near(fabric_all_reduce_s(&fabric, (struct layout){1, 2}, 1e4), 2e-6 + 1e-6, 1e-12);
    assert_near(fabric_all_reduce_s(&fabric, (struct layout){1, 2}, 1e9), 10e-6 + 0.01, 1e-12);
}

static void a_nodes_gpus_share_its_nics(void **state)
{
    (void)state;
    struct fabric fabric = plain(ALL_REDUCE_FASTEST);
    assert_near(fabric_send_s(&fabric, (struct layout){2, 8}, 1e9, 1), 0.4, 1e-9);
    fabric.nics = 4;
    assert_near(fabric_send_s(&fabric, (struct layout){2, 8}, 1e9, 1), 0.1, 1e-9);
    assert_near(fabric_send_s(&fabric, (struct layout){2, 2}, 1e9, 1), 0.1, 1e-9);
    /* Tiny messages meet the message rate instead. */
    assert_near(fabric_send_s(&fabric, (struct layout){2, 2}, 1e3, 1e3), 1e-3, 1e-9);
}

static void all_to_all_pays_for_its_path_through_the_host(void **state)
{
    (void)state;
    struct fabric fabric = plain(ALL_REDUCE_FASTEST);
    struct layout pair = {2, 2};
    assert_near(fabric_all_to_all_s(&fabric, (struct layout){1, 4}, 4e9), 0.03, 1e-9);
    assert_near(fabric_all_to_all_s(&fabric, pair, 2e9), 0.1, 1e-9);
    fabric.transfer = TRANSFER_STAGED;
    assert_near(fabric_all_to_all_s(&fabric, pair, 2e9), 0.05 + 0.1 + 0.05, 1e-9);
    fabric.transfer = TRANSFER_PIPELINED;
    fabric.chunk_bytes = 1e8;
    assert_near(fabric_all_to_all_s(&fabric, pair, 2e9), 0.005 + 0.1 + 0.005, 1e-9);
}

static void more_bytes_or_a_switch_never_make_it_faster(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < 2000; seed++) {
        struct rng rng = {seed};
        struct fabric fabric = fabric_default;
        fabric.nics = 1 + (int)rng_below(&rng, 8);
        fabric.transfer = rng_below(&rng, 3);
        fabric.all_reduce = rng_below(&rng, 4);
        fabric.eager_bandwidth_share = rng_between(&rng, 0.05, 1);
        fabric.bulk_latency_factor = rng_between(&rng, 1, 8);
        int nodes = 2 + (int)rng_below(&rng, 64);
        struct layout near = {nodes, nodes + (int)rng_below(&rng, 7 * (size_t)nodes)};
        struct layout far = {near.nodes, near.gpus, true};
        double bytes = exp(rng_between(&rng, 0, 24));
        double (*time_s)(const struct fabric *, struct layout, double) =
            seed % 2 ? fabric_all_reduce_s : fabric_all_to_all_s;
        double base_s = time_s(&fabric, near, bytes);
        if (!(base_s > 0 && time_s(&fabric, near, 2 * bytes) >= base_s &&
              time_s(&fabric, far, bytes) > base_s))
            fail_msg("seed %d", (int)seed);
    }
}

static void a_fit_predicts_a_node_count_that_it_has_not_seen(void **state)
{
    (void)state;
    struct fabric truth = plain(ALL_REDUCE_TWO_LEVEL);
    truth.gpu = (struct link){2e-6, 150e9};
    truth.nic = (struct link){4e-6, 25e9};
    truth.launch_s = 8e-6;
    truth.nics = 2;
    struct transfer_time timings[5 * 12];
    struct rng rng = {1};
    for (size_t i = 0; i < COUNT_OF(timings); i++) {
        struct layout layout = (struct layout[]){{1, 4}, {2, 2}, {2, 4}, {2, 8}, {4, 16}}[i % 5];
        timings[i] = (struct transfer_time){OPERATION_ALL_REDUCE, layout, 256 << (i / 5 * 2)};
        timings[i].seconds =
            fabric_operation_s(&truth, &timings[i]) * rng_between(&rng, 0.97, 1.03);
    }
    timings[7].seconds *= 10; /* a hiccup */
    struct fabric_fit fit = fabric_fit(timings, COUNT_OF(timings), 0);
    assert_int_equal(fit.fabric.nics, 2);
    for (int shift = 8; shift <= 30; shift += 2) {
        struct layout unseen = {16, 64};
        double actual_s = fabric_all_reduce_s(&truth, unseen, 1 << shift);
        assert_near(fabric_all_reduce_s(&fit.fabric, unseen, 1 << shift) / actual_s, 1, 0.1);
    }
    assert_int_equal(fabric_fit(timings, COUNT_OF(timings), 3).fabric.nics, 3);
}

static enum status read_text(const char *text, struct fabric *out, struct error *err)
{
    json_t *document = NULL;
    assert_ok(yaml_read("f.yaml", text, strlen(text), &document, NULL, err), err);
    struct fields_source source = {.name = "f.yaml", .err = err};
    struct fields fields = fields_root(&source, document);
    fabric_read(&fields, out);
    fields_done(&fields);
    json_decref(document);
    return source.status;
}

static void a_written_fabric_reads_back(void **state)
{
    (void)state;
    struct fabric written = plain(ALL_REDUCE_TWO_LEVEL), read;
    struct buf text = {0};
    struct error err;
    fabric_write(&fabric_default, "", &text);
    assert_string_equal(buf_string(&text), "");
    written.nics = 4;
    written.eager_bandwidth_share = 0.25;
    written.bulk_latency_factor = 3;
    fabric_write(&written, "", &text);
    assert_contains(text.data, "nicGbps: 80\n");
    assert_ok(read_text(text.data, &read, &err), &err);
    struct layout layout = {4, 32, true};
    assert_near(fabric_all_reduce_s(&read, layout, 1e8), fabric_all_reduce_s(&written, layout, 1e8),
                1e-12);
    assert_near(read.eager_bandwidth_share, 0.25, 0);
    buf_clear(&text);
}

static void a_bad_fabric_names_its_key(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"nicGbps: 0", "nicGbps"},
        {"nics: 1.5", "nics"},
        {"oversubscription: 0.5", "oversubscription"},
        {"transfer: rdma", "\"rdma\" is not one of direct, pipelined, staged"},
        {"nicGBps: 25", "nicGBps"},
    };
    struct fabric fabric;
    struct error err;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_int_equal(read_text(cases[i][0], &fabric, &err), STATUS_INVALID);
        assert_contains(err.text, cases[i][1]);
    }
    assert_ok(read_text("allReduce: Tree", &fabric, &err), &err);
    assert_int_equal(fabric.all_reduce, ALL_REDUCE_TREE);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(all_reduce_follows_the_textbook),
        cmocka_unit_test(small_buffers_go_eagerly_and_large_ones_in_bulk),
        cmocka_unit_test(a_nodes_gpus_share_its_nics),
        cmocka_unit_test(all_to_all_pays_for_its_path_through_the_host),
        cmocka_unit_test(more_bytes_or_a_switch_never_make_it_faster),
        cmocka_unit_test(a_fit_predicts_a_node_count_that_it_has_not_seen),
        cmocka_unit_test(a_written_fabric_reads_back),
        cmocka_unit_test(a_bad_fabric_names_its_key),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
