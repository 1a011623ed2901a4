/* Jobs whose creation missed the webhook. */
#include "support/small_cluster.h"

#include "andreas/objects/job_spec.h"

static void set_defaults(const char *annotations)
{
    chaos_patch(&cluster, KIND_NAMESPACE, "team",
                yaml_object("{metadata: {annotations: {%s}}}", annotations));
    cluster_pass(1);
}

static void add_job(const char *name, const char *annotations)
{
    cluster_add_job("team", name, annotations, "");
    chaos_patch(&cluster, KIND_JOB, name, yaml_object("{apiVersion: batch/v1, kind: Job}"));
}

static const char *annotation(const char *job, const char *key)
{
    const json_t *object = json_object_get(cluster.objects[KIND_JOB], job);
    const char *text = json_text_of(json_at(object, ANNOTATIONS), key);
    return text ? text : "";
}

static void one_gets_its_namespaces_defaults_whether_or_not_the_webhook_is_back(void **state)
{
    (void)state;
    for (int is_back = 0; is_back < 2; is_back++) {
        cluster_begin("");
        cluster_add_node("a", "Tesla-V100", 4, "");
        chaos_create(&cluster, KIND_NAMESPACE, yaml_object("{metadata: {name: team}}"));
        set_defaults("andreas.io/hold: 'true', andreas.io/late-cost: '7'");
        cluster.webhooks_away = true;
        add_job("plain", "");
        add_job("own", "andreas.io/hold: 'false', andreas.io/priority: '5'");
        add_job("free", "andreas.io/hold: 'false'");
        add_job("cron", "andreas.io/inherited: '{\"andreas.io/late-cost\": \"3\"}'");
        cluster.webhooks_away = !is_back;
        cluster_pass(2);
        cluster.webhooks_away = false;
        set_defaults("andreas.io/late-cost: '8'");
        cluster_ticks_until("own", "a", 1, 5);
        cluster_ticks_until("free", "a", 1, 5);

        assert_string_equal(annotation("plain", DEFAULTED_ANNOTATION),
                            "{\"andreas.io/hold\":\"true\",\"andreas.io/late-cost\":\"7\"}");
        assert_string_equal(annotation("plain", "andreas.io/late-cost"), "7");
        assert_int_equal(cluster_running("plain", NULL), 0);
        assert_string_equal(annotation("free", "andreas.io/late-cost"), "7");
        assert_string_equal(annotation("own", DEFAULTED_ANNOTATION), "");
        assert_string_equal(annotation("cron", DEFAULTED_ANNOTATION),
                            "{\"andreas.io/hold\":\"true\"}");
        cluster_end();
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(one_gets_its_namespaces_defaults_whether_or_not_the_webhook_is_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
