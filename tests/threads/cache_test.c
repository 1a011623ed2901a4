/* Binds, verbs, watch events, reloads and the controller, all at once. */
#include "support/check.h"

#include <pthread.h>

#include "andreas/base/clock.h"
#include "andreas/base/json.h"
#include "andreas/base/log.h"
#include "andreas/controller/controller.h"
#include "andreas/extender/binder.h"
#include "andreas/extender/placement.h"
#include "support/objects.h"

enum {
    BINDERS = 16,
    GPUS = 8,
    ROUNDS = 100,
};

struct shared {
    struct cache *cache;
    struct config *config;
    struct kube_api api;
    json_t *node, *pods[BINDERS];
    atomic_int next, bound, posting;
};

static enum status accept_bindings(void *context, const struct kube_call *call, json_t **reply,
                                   struct error *err)
{
    (void)reply;
    bool counted = ((struct shared *)context)->posting > 0;
    return counted && strstr(call->path, "/binding") ? STATUS_OK
                                                     : error_set(err, STATUS_REJECTED, "no");
}

static void *bind_one(void *context)
{
    struct shared *shared = context;
    const json_t *pod = shared->pods[shared->next++];
    const char *name = json_text_at(pod, "metadata.name");
    struct candidate candidate = {.name = "gpu", .name_len = 3};
    struct placement placement = {
        .pod = pod, .now_s = 1e9, .candidates = &candidate, .candidate_count = 1};
    struct error err;
    placement_filter(shared->cache, &placement, &err);
    placement_prioritize(shared->cache, &placement, &err);
    placement_clear(&placement);
    shared->bound +=
        binder_bind(&(struct binder){.cache = shared->cache,
                                     .api = &shared->api,
                                     .posting = &shared->posting},
                    &(struct bind_request){"team", name, name, "gpu", 1e9}, &err) == STATUS_OK;
    return NULL;
}

static void *watch(void *context)
{
    struct shared *shared = context;
    for (int round = 0; round < ROUNDS; round++) {
        cache_list_begin(shared->cache, KIND_NODE);
        cache_upsert(shared->cache, KIND_NODE, shared->node);
        cache_list_end(shared->cache, KIND_NODE);
        cache_upsert(shared->cache, KIND_POD, shared->pods[round % BINDERS]);
        cache_set_config(shared->cache, shared->config);
    }
    return NULL;
}

static void *control(void *context)
{
    struct shared *shared = context;
    struct controller *controller = controller_new(
        &(struct controller_options){.cache = shared->cache, .writer = 1, .dry_run = true});
    for (int round = 0; round < ROUNDS / 10; round++) {
        struct buf text = {0};
        controller_cycle(controller, 1e9 + round, true);
        cache_write_metrics(shared->cache, &text);
        buf_clear(&text);
    }
    controller_free(controller);
    return NULL;
}

static void sixteen_binds_on_eight_gpus_give_eight(void **state)
{
    (void)state;
    log_set_level(LOG_LEVEL_OFF);
    struct decoder decoder = decoder_for("");
    struct shared shared = {.config = (struct config *)decoder.config,
                            .api = {accept_bindings, &shared}};
    shared.cache = cache_new(shared.config, NULL);
    shared.node = yaml_object(
        "{metadata: {name: gpu, uid: n}, status: {allocatable: {nvidia.com/gpu: '%d'}}}", GPUS);
    cache_upsert(shared.cache, KIND_NODE, shared.node);
    for (int i = 0; i < BINDERS; i++) {
        shared.pods[i] = yaml_object(
            "{metadata: {name: p%d, uid: p%d, namespace: team}, spec: {schedulerName: andreas, "
            "containers: [{resources: {limits: {nvidia.com/gpu: '1'}}}]}}",
            i, i);
        cache_upsert(shared.cache, KIND_POD, shared.pods[i]);
    }
    cache_set_ready(shared.cache, true);

    pthread_t threads[BINDERS + 2];
    for (int i = 0; i < BINDERS + 2; i++)
        assert_int_equal(pthread_create(&threads[i], NULL,
                                        i == 0   ? watch
                                        : i == 1 ? control
                                                 : bind_one,
                                        &shared),
                         0);
    for (int i = 0; i < BINDERS + 2; i++)
        pthread_join(threads[i], NULL);
    assert_int_equal(shared.bound, GPUS);
    assert_int_equal(shared.posting, 0);

    cache_free(shared.cache);
    for (int i = 0; i < BINDERS; i++)
        json_decref(shared.pods[i]);
    json_decref(shared.node);
    cache_drop_decoder(&decoder);
}

static void bindings_that_are_never_answered_hold_a_filter_call_for_a_while(void **state)
{
    (void)state;
    atomic_int posting = 100;
    double began_s = clock_steady_s();
    binder_await_room(&(struct binder){.posting = &posting});
    assert_true(clock_steady_s() - began_s > 0.5);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sixteen_binds_on_eight_gpus_give_eight),
        cmocka_unit_test(bindings_that_are_never_answered_hold_a_filter_call_for_a_while),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
