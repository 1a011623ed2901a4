#include <stdlib.h>

#include "andreas/base/json.h"
#include "andreas/base/mem.h"
#include "andreas/kube/wire.h"
#include "support/check.h"

#define EVENT(type, version)                                                                       \
    "{\"type\":\"" type "\",\"object\":{\"metadata\":{\"resourceVersion\":\"" version "\"}}}\n"
#define FAILURE(code) "{\"type\":\"ERROR\",\"object\":{\"code\":" #code ",\"message\":\"why\"}}\n"

static const struct stream_case {
    const char *name, *bytes, *events;
    enum status status;
    const char *cause;
} cases[] = {
    {"each type",
     EVENT("ADDED", "1") EVENT("MODIFIED", "2") EVENT("DELETED", "3") EVENT("BOOKMARK", "4"),
     "+1+2-3=4"},
    {"blank lines", "\n \r\n" EVENT("ADDED", "1") "\n", "+1"},
    {"an unfinished event waits", EVENT("ADDED", "1") "{\"type\":", "+1"},
    {"U+0000", EVENT("ADDED", "a\\u0000"), "+a\xef\xbf\xbd"},
    {"an escaped backslash before u0000", EVENT("ADDED", "\\\\u0000"), "+\\u0000"},
    {"410", EVENT("ADDED", "1") FAILURE(410) EVENT("ADDED", "2"), "+1", STATUS_EXPIRED, "410: why"},
    {"429", FAILURE(429), "", STATUS_REJECTED, "429"},
    {"504", FAILURE(504), "", STATUS_UNAVAILABLE, "504"},
    {"an error that claims success", FAILURE(200), "", STATUS_UNAVAILABLE, "200"},
    {"an unknown type", EVENT("MOVED", "1"), "", STATUS_INVALID, "MOVED"},
    {"no version", EVENT("ADDED", ""), "", STATUS_INVALID, "resourceVersion"},
    {"a proxy's page", "<html>\n", "", STATUS_INVALID, "not a JSON object"},
    {"too long",
     "\"0123456789012345678901234567890123456789012345678901234567890123456789012345678"
     "901234567890123456789012345",
     "", STATUS_INVALID, "limit of 100 bytes"},
};

static void record(void *events, enum watch_type type, const json_t *object)
{
    buf_printf(events, "%c%s", "+-="[type], json_text_at(object, "metadata.resourceVersion"));
}

static void check(const struct stream_case *test, size_t piece)
{
    struct buf events = {0};
    struct watch_stream stream = {100, record, &events};
    struct error err;
    enum status st = STATUS_OK;
    for (size_t at = 0; st == STATUS_OK && at < strlen(test->bytes); at += piece)
        st = watch_stream_feed(&stream, test->bytes + at, strnlen(test->bytes + at, piece), &err);
    if (st != test->status || strcmp(buf_string(&events), test->events) != 0)
        fail_msg("%s, in pieces of %zu: status %d, %s", test->name, piece, st, buf_string(&events));
    if (test->cause)
        assert_contains(err.text, test->cause);
    watch_stream_clear(&stream);
    buf_clear(&events);
}

static void gives_the_same_events_wherever_the_bytes_are_cut(void **state)
{
    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        for (size_t piece = 1; piece <= strlen(cases[i].bytes); piece++)
            check(&cases[i], piece);
}

static void what_nobody_reads_is_emptied_and_nothing_else(void **state)
{
    (void)state;
    static const struct {
        const char *text, *expected; /* with ' for ". NULL for itself, and "" if it is refused. */
    } bodies[] = {
        {"{'a':1,'managedFields':[{'k:{\\'x\\':\\']\\'}':[[]],'\\\\':'['}],'z':[2]}",
         "{'a':1,'managedFields':[],'z':[2]}"},
        {"{'a':[{'a':1,'managedFields':[1]},{'a':2,'managedFields':[2],'images':[{'names':[]}]}]}",
         "{'a':[{'a':1,'managedFields':[]},{'a':2,'images':[],'managedFields':[]}]}"},
        {"{'a':',\\'managedFields\\':[1]','images':['mine'],'managedFields':'[1]'}"},
        {"{'a':1,'b,\\'managedFields':[1]}"},
        {"{'a':1,'managedFields':[[1]}", ""},
        {"{'a':1,'managedFields':['\\", ""},
    };
    for (size_t i = 0; i < COUNT_OF(bodies); i++) {
        struct buf text = {0};
        buf_text(&text, bodies[i].text);
        for (char *quote = text.data; (quote = strchr(quote, '\''));)
            *quote = '"';
        json_t *read = wire_parse(&text, NULL, &(struct error){0});
        char *written = read ? json_to_text(read) : mem_string("");
        for (char *quote = written; (quote = strchr(quote, '"'));)
            *quote = '\'';
        assert_string_equal(written, bodies[i].expected ? bodies[i].expected : bodies[i].text);
        free(written);
        json_decref(read);
        buf_clear(&text);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(gives_the_same_events_wherever_the_bytes_are_cut),
        cmocka_unit_test(what_nobody_reads_is_emptied_and_nothing_else),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
