/* Which of a Namespace's annotations a job is given. */
#include "support/check.h"

#include <stdlib.h>

#include "andreas/base/json.h"
#include "andreas/base/mem.h"
#include "andreas/objects/namespace.h"
#include "support/objects.h"

#define A ANNOTATION_PREFIX

static const struct defaults_case {
    const char *name, *namespace, *job, *template;
    bool endless;
    const char *given, *problem;
} cases[] = {
    {"all that it lacks", A "deadline: 5h, " A "spot: 'true', team: nlp", "", "",
     .given = "deadline=5h, spot=true"},
    {"its own wins", A "deadline: 5h", A "deadline: 1h", "", .given = ""},
    {"its template's wins", A "deadline: 5h", "", A "deadline: 1h", .given = ""},
    {"a priority sets its late cost", A "late-cost: '3'", A "priority: '5'", "", .given = ""},
    {"a profile gives its run time", A "runtime: 1h", A "profile: bert", "", .given = ""},
    {"a delay cost declines the deadline", A "deadline: 5h", A "delay-cost: '1'", "", .given = ""},
    {"a deadline needs no delay cost", A "delay-cost: '1'", A "deadline: 1h", "", .given = ""},
    {"a server has no end", A "time-limit: 5h, " A "spot: 'false'", "", "", true, "spot=false",
     NULL},
    {"a copy of a job gets today's", A "deadline: 5h",
     A "deadline: 9h, " A "spot: 'true', " A "defaulted: '{\"" A "deadline\":\"9h\"}'", "",
     .given = "deadline=5h"},
    {"a copy keeps what was edited", A "deadline: 5h",
     A "deadline: 1h, " A "defaulted: '{\"" A "deadline\":\"9h\"}'", "", .given = ""},
    {"a record that is no JSON", A "spot: 'true'", A "defaulted: '['", "", .given = "spot=true"},
    {"a bad one is left out", A "deadline: soon, " A "spot: 'true'", "", "", .given = "spot=true",
     "\"soon\" is not valid"},
    {"an unknown one", A "dealine: 5h", "", "", .given = "", "not an annotation that"},
    {"one about a single job", A "gpus: 1-8", "", "", .given = "", "cannot be a default"},
    {"the label as an annotation", A "managed: 'true'", "", "", .given = "", "only as a label"},
    {"andreas's own", A "queued: 'true', " A "opted-in: 'true'", "", "", .given = ""},
};

static void a_job_gets_the_defaults_that_it_does_not_override(void **state)
{
    (void)state;
    for (const struct defaults_case *c = cases; c < cases + COUNT_OF(cases); c++) {
        print_message("%s\n", c->name);
        json_t *namespace = yaml_object("{metadata: {annotations: {%s}}}", c->namespace);
        json_t *job = yaml_object("{metadata: {annotations: {%s}}}", c->job);
        json_t *templates =
            json_pack("[o]", yaml_object("{metadata: {annotations: {%s}}}", c->template));
        struct namespace_terms *terms = namespace_decode(namespace);
        namespace_apply_defaults(terms, job, templates, c->endless);
        json_t *given = namespace_defaults_of(job);
        char *text = namespace_defaults_text(given);
        assert_string_equal(text, c->given);
        assert_int_equal(terms->problems.count, c->problem != NULL);
        if (c->problem)
            assert_contains(terms->problems.items[0], c->problem);
        free(text);
        object_drop(terms);
        json_decref(given);
        json_decref(templates);
        json_decref(job);
        json_decref(namespace);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_job_gets_the_defaults_that_it_does_not_override),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
