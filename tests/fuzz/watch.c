/* A watch stream gives the same events and result wherever the network cuts it. */
#include "andreas/base/json.h"
#include "andreas/kube/wire.h"
#include "fuzz/fuzz.h"

static void record(void *events, enum watch_type type, const json_t *object)
{
    REQUIRE(*json_text_or_empty(object, "metadata.resourceVersion"));
    buf_printf(events, "%d", type);
    json_append(events, object);
}

static char *read_in_pieces(const uint8_t *data, size_t size, size_t piece)
{
    struct buf events = {0};
    struct watch_stream stream = {.max_event_bytes = 400, .on_event = record, .context = &events};
    struct error err;
    enum status st = STATUS_OK;
    for (size_t at = 0; st == STATUS_OK && at < size; at += piece) {
        st = watch_stream_feed(&stream, (const char *)data + at,
                               piece < size - at ? piece : size - at, &err);
        REQUIRE(stream.partial.len <= stream.max_event_bytes);
    }
    buf_printf(&events, "status %d", st);
    watch_stream_clear(&stream);
    return buf_take(&events);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *whole = read_in_pieces(data, size, size);
    char *cut = read_in_pieces(data, size, 1 + size % 17);
    REQUIRE(strcmp(whole, cut) == 0);
    free(whole);
    free(cut);
    return 0;
}
