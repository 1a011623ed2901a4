/* Documents, files and containers. */
#include <math.h>
#include <stdlib.h>

#include "andreas/base/fields.h"
#include "andreas/base/file.h"
#include "andreas/base/json.h"
#include "andreas/base/map.h"
#include "andreas/base/mem.h"
#include "andreas/base/members.h"
#include "andreas/base/rng.h"
#include "andreas/base/sort.h"
#include "andreas/base/yaml.h"
#include "support/check.h"
#include "support/scratch.h"

static void assert_json(json_t *taken, const char *expected)
{
    char *text = json_to_text(taken);
    assert_string_equal(text, expected);
    free(text);
    json_decref(taken);
}

static void yaml_gives_json_or_a_line_and_cause(void **state)
{
    (void)state;
    static const char *const cases[][3] = {
        {"", "{}"},
        {"\ufeff# note\r\n---\r\na: 1\r\n", "{\"a\":1}"},
        {"[1.5, '2', True, no, ~, 22:00, 0x1]", "[1.5,\"2\",true,\"no\",null,\"22:00\",\"0x1\"]"},
        {"a: &x {p: 1, q: 1}\nb: {q: 2, <<: *x}",
         "{\"a\":{\"p\":1,\"q\":1},\"b\":{\"p\":1,\"q\":2}}"},
        {"a:\n  b: 1\n  b: 2", NULL, "f.yaml:3: a.b: this key appears twice"},
        {"a:\n\tb: 1", NULL, "f.yaml:2: not valid YAML"},
        {"a: 1\n---\nb: 2", NULL, "2 YAML documents"},
        {"{[a]: 1}", NULL, "a key must be plain text"},
        {"&a [*a]", NULL, "limit of 64 levels"},
        {"a: caf\xe9\n", NULL, "not valid YAML"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        json_t *document;
        struct error err = {""};
        if (yaml_read("f.yaml", cases[i][0], strlen(cases[i][0]), &document, NULL, &err) ==
            STATUS_OK)
            assert_json(document, cases[i][1] ? cases[i][1] : "an error");
        else
            assert_contains(err.text, cases[i][2] ? cases[i][2] : "no error");
    }
}

static void aliases_cannot_expand_without_end(void **state)
{
    (void)state;
    struct buf text = {0};
    buf_text(&text, "- &a [~]\n");
    for (int name = 'b'; name <= 'z'; name++)
        buf_printf(&text, "- &%c [*%c, *%c, *%c]\n", name, name - 1, name - 1, name - 1);
    json_t *document;
    struct error err;
    assert_int_equal(yaml_read("f", text.data, text.len, &document, NULL, &err), STATUS_INVALID);
    assert_contains(err.text, "limit of 1,000,000 values");
    buf_clear(&text);
}

static void fields_keep_the_first_error_with_its_line(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"items:\n- count: '3'\n  on: Yes\n  wait: 1m\n  name:", ""},
        {"items:\n- count: 2.5", "f:2: items[0].count: 2.5 is not a whole number"},
        {"items:\n- on: 7\n  count: 10", "f:3: items[0].count: 10 is not between 1 and 9"},
        {"items:\n- on: maybe", "f:2: items[0].on: must be true or false"},
        {"items:\n- wait: 60",
         "f:2: items[0].wait: must be a duration with a unit, like 90s, 10m or 1d12h"},
        {"items:\n- name: 7", "f:2: items[0].name: must be text; put it in quotes"},
        {"items:\n- Count: 1",
         "f:2: items[0].Count: unknown key; the keys here are count, on, wait, name"},
        {"items: [7]", "f:1: items[0]: must be a mapping of keys to values"},
        {"\nitems: 7", "f:2: items: must be a list"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        json_t *document, *lines = json_object();
        struct error err = {""};
        assert_ok(yaml_read("f", cases[i][0], strlen(cases[i][0]), &document, lines, &err), &err);
        struct fields_source source = {"f", lines, &err};
        struct fields root = fields_root(&source, document);
        fields_count(&root, "items");
        struct fields item = fields_item(&root, "items", 0);
        int count = 0;
        bool on = false;
        double wait_s = 0;
        fields_int(&item, "count", 1, 9, &count);
        fields_bool(&item, "on", &on);
        fields_duration(&item, "wait", &wait_s);
        assert_string_equal(fields_text(&item, "name", "default"), "default");
        fields_done(&item);
        assert_string_equal(err.text, cases[i][1]);
        assert_true(i || (count == 3 && on && wait_s == 60));
        json_decref(document);
        json_decref(lines);
    }
}

static void json_paths_fall_back_on_any_mismatch(void **state)
{
    (void)state;
    json_t *root =
        json_pack("{s{sf ss sn} ss}", "a", "big", 1e300, "text", "7", "null", "x.y", "z");
    assert_int_equal(json_int_at(root, "a.big", 0), INT32_MAX);
    assert_int_equal(json_int_at(root, "a.text", -1), -1);
    assert_true(!json_at(root, "a.null") && !json_at(root, "a.text.deeper") && !json_at(NULL, "a"));
    assert_true(!json_text_at(root, "x.y") && json_text_of(root, "x.y"));
    assert_true(json_time_at(root, "a.text", 5) == 5);
    json_decref(root);
}

static void members_round_trip_and_leave_out_zeros(void **state)
{
    (void)state;
    struct sample {
        double cost, never, time_s;
        int count;
        char name[4];
        struct names nodes;
    } sample = {.never = INFINITY, .time_s = 59.6, .name = "abc"}, read = {.count = 9};
    static const struct member members[] = {MEMBER_ALWAYS(struct sample, cost, "cost"),
                                            MEMBER(struct sample, never, "never"),
                                            MEMBER_TIME(struct sample, time_s, "time"),
                                            MEMBER(struct sample, count, "count"),
                                            MEMBER_TEXT(struct sample, name, "name"),
                                            MEMBER(struct sample, nodes, "nodes"),
                                            {0}};
    names_add(&sample.nodes, "a");
    names_add(&sample.nodes, "a");
    json_t *json = members_write(members, &sample);
    members_read(members, json, &read);
    assert_json(
        json,
        "{\"cost\":0,\"name\":\"abc\",\"nodes\":[\"a\",\"a\"],\"time\":\"1970-01-01T00:01:00Z\"}");
    assert_true(read.count == 0 && read.time_s == 60);
    assert_int_equal(names_count(&read.nodes, "a"), 2);
    names_clear(&sample.nodes);
    names_clear(&read.nodes);
}

static void a_map_keeps_its_order_while_entries_go(void **state)
{
    (void)state;
    struct map map = {0};
    for (int i = 0; i < 1000; i++) {
        char *key = mem_printf("%d", 999 - i);
        assert_null(map_put(&map, key, key));
    }
    free(map_put(&map, "998", mem_string("998")));
    long expected = 999;
    MAP_FOREACH (entry, &map) {
        assert_int_equal(strtol(map_value(entry), NULL, 10), expected);
        if (expected-- % 2)
            free(map_remove(&map, map_key(entry)));
    }
    assert_int_equal(map_count(&map), 500);
    assert_true(!map_get(&map, "123") && !map_remove(&map, "123"));
    map_clear(&map, free);
}

static void files_are_bounded_and_errors_name_them(void **state)
{
    (void)state;
    const char *path = scratch_file("five", "12345");
    struct buf out = {0};
    struct error err;
    assert_ok(file_read(path, 5, &out, &err), &err);
    assert_string_equal(out.data, "12345");
    assert_int_equal(file_read(path, 4, &out, &err), STATUS_INVALID);
    assert_contains(err.text, "five: larger than the limit");
    assert_int_equal(file_read("/dev/zero", 4096, &out, &err), STATUS_INVALID);
    assert_int_equal(file_write("/dev/full", &out, &err), STATUS_INVALID);
    assert_contains(err.text, "/dev/full: No space");
    char *missing = mem_printf("%s/missing", scratch_dir());
    assert_int_equal(file_read(missing, 5, &out, &err), STATUS_NOT_FOUND);
    free(missing);
    buf_clear(&out);
}

static void sorting_keeps_the_order_of_equals(void **state)
{
    (void)state;
    static const double rare[] = {-INFINITY, -1e300, -0.0, 0, 5e-324, INFINITY};
    struct rng rng = {1};
    for (size_t count = 0; count < 2000; count = count * 3 / 2 + 1) {
        double *numbers = MEM_NEW(double, count);
        struct sort_item *items = MEM_NEW(struct sort_item, count);
        for (size_t i = 0; i < count; i++) {
            numbers[i] = i % 3 == 0   ? rare[rng_below(&rng, COUNT_OF(rare))]
                         : i % 3 == 1 ? (double)rng_below(&rng, 9)
                                      : rng_between(&rng, -1e9, 1e9);
            items[i] = (struct sort_item){sort_key_of(numbers[i]), i};
        }
        sort_items(items, count);
        for (size_t i = 1; i < count; i++) {
            size_t before = items[i - 1].index, after = items[i].index;
            assert_true(numbers[before] < numbers[after] ||
                        (numbers[before] == numbers[after] && before < after));
        }
        for (size_t i = 0; i < count; i++)
            assert_true(numbers[sort_find(items, count, sort_key_of(numbers[i]))->index] ==
                        numbers[i]);
        assert_null(sort_find(items, count, sort_key_of(0.5)));
        free(items);
        free(numbers);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(yaml_gives_json_or_a_line_and_cause),
        cmocka_unit_test(aliases_cannot_expand_without_end),
        cmocka_unit_test(fields_keep_the_first_error_with_its_line),
        cmocka_unit_test(json_paths_fall_back_on_any_mismatch),
        cmocka_unit_test(members_round_trip_and_leave_out_zeros),
        cmocka_unit_test(a_map_keeps_its_order_while_entries_go),
        cmocka_unit_test(sorting_keeps_the_order_of_equals),
        cmocka_unit_test(files_are_bounded_and_errors_name_them),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
