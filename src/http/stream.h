/* A reply that is written, and compressed, while it is sent. */
#pragma once

#include <microhttpd.h>

#include "andreas/http/http.h"

/* Takes the stream. It is sent as gzip if the request's Accept-Encoding names that. */
struct MHD_Response *stream_response(struct MHD_Connection *connection, struct http_stream stream);
