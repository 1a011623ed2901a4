#include "stream.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include <zlib.h>

#include "andreas/base/mem.h"

enum {
    BLOCK_BYTES = 32 << 10,
    GZIP_WINDOW_BITS = 15 + 16,
    MEMORY_LEVEL = 8,
};

struct stream_transfer {
    struct http_stream stream;
    struct buf text;
    size_t taken;  /* of the text */
    bool complete; /* the stream has no more */
    bool gzip;
    z_stream zlib;
};

static void refill(struct stream_transfer *transfer)
{
    if (transfer->taken < transfer->text.len)
        return;
    transfer->text.len = transfer->taken = 0;
    while (!transfer->complete && transfer->text.len < BLOCK_BYTES)
        transfer->complete = !transfer->stream.next(transfer->stream.state, &transfer->text);
}

static size_t take_plain(struct stream_transfer *transfer, char *out, size_t room)
{
    refill(transfer);
    size_t len = MIN(transfer->text.len - transfer->taken, room);
    memcpy(out, buf_string(&transfer->text) + transfer->taken, len);
    transfer->taken += len;
    return len;
}

static size_t take_compressed(struct stream_transfer *transfer, char *out, size_t room)
{
    z_stream *zlib = &transfer->zlib;
    zlib->next_out = (Bytef *)out;
    zlib->avail_out = (uInt)room;
    for (int code = Z_OK; code == Z_OK && zlib->avail_out;) {
        refill(transfer);
        zlib->next_in = (Bytef *)buf_string(&transfer->text) + transfer->taken;
        zlib->avail_in = (uInt)(transfer->text.len - transfer->taken);
        code = deflate(zlib, transfer->complete ? Z_FINISH : Z_NO_FLUSH);
        transfer->taken = transfer->text.len - zlib->avail_in;
    }
    return room - zlib->avail_out;
}

static ssize_t on_read(void *context, uint64_t position, char *out, size_t room)
{
    (void)position;
    struct stream_transfer *transfer = context;
    size_t len = (transfer->gzip ? take_compressed : take_plain)(transfer, out, room);
    return len ? (ssize_t)len : MHD_CONTENT_READER_END_OF_STREAM;
}

static void on_end(void *context)
{
    struct stream_transfer *transfer = context;
    transfer->stream.free(transfer->stream.state);
    if (transfer->gzip)
        deflateEnd(&transfer->zlib);
    buf_clear(&transfer->text);
    free(transfer);
}

struct MHD_Response *stream_response(struct MHD_Connection *connection, struct http_stream stream)
{
    const char *accepted =
        MHD_lookup_connection_value(connection, MHD_HEADER_KIND, "Accept-Encoding");
    struct stream_transfer *transfer = MEM_NEW(struct stream_transfer, 1);
    transfer->stream = stream;
    transfer->gzip = accepted && strstr(accepted, "gzip") &&
                     deflateInit2(&transfer->zlib, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW_BITS,
                                  MEMORY_LEVEL, Z_DEFAULT_STRATEGY) == Z_OK;
    struct MHD_Response *response =
        MHD_create_response_from_callback(MHD_SIZE_UNKNOWN, BLOCK_BYTES, on_read, transfer, on_end);
    MHD_add_response_header(response, "Vary", "Accept-Encoding");
    if (transfer->gzip)
        MHD_add_response_header(response, "Content-Encoding", "gzip");
    return response;
}
