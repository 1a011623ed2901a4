/* A job with very many configurations is not priced in all, and still finds the GPUs that are free.
 */
#include "support/check.h"
#include "support/plan_world.h"

static struct world world;
static struct world *const w = &world;

static void the_slowest_of_many_types_is_found_if_only_it_has_room(void **state)
{
    (void)state;
    static const struct snapshot_pod_set pod = {1, {1}};
    struct snapshot_config configs[WORLD_NODES];
    w->snap.type_count = WORLD_NODES;
    for (int type = 0; type < WORLD_NODES; type++) {
        world_node(w, type, 1);
        configs[type] =
            snapshot_config_of(type, &pod, (struct duration){(1 + type / 100.0) * HOUR});
    }
    for (int j = 0; j < WORLD_NODES; j++) {
        struct snapshot_job *job = world_job(w, 1, HOUR, INFINITY);
        job->spec.configs = configs;
        job->spec.config_count = WORLD_NODES;
        const struct plan_job *plan = world_plan(w);
        assert_non_null(plan[j].nodes);
        assert_int_equal(plan[j].chosen.config, j);
        assert_int_equal(world_follow(w), 1);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        WORLD_TEST(the_slowest_of_many_types_is_found_if_only_it_has_room, w),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
