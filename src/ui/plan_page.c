#include "andreas/ui/plan_page.h"

#include "andreas/base/clock.h"
#include "andreas/base/mem.h"

// clang-format off
#define SCRIPTS(X) X(bars) X(capacity) X(details) X(dom) X(format) X(frame) X(jobs) X(lanes) \
    X(main) X(model) X(nodes) X(page) X(pointer) X(poll) X(teams) X(timeline) X(view)
// clang-format on

/* The Makefile defines these. */
#define DECLARE_SCRIPT(name) extern const char ui_plan_##name##_js[];
SCRIPTS(DECLARE_SCRIPT)
extern const char ui_plan_index_html[], ui_plan_style_css[];

#define SCRIPT_FILE(name) {"/" #name ".js", "text/javascript; charset=utf-8", ui_plan_##name##_js},
static const struct page_file {
    const char *path, *content_type, *text;
} files[] = {{"/", "text/html; charset=utf-8", ui_plan_index_html},
             {"/style.css", "text/css; charset=utf-8", ui_plan_style_css},
             SCRIPTS(SCRIPT_FILE)};

static const struct http_header headers[] = {
    {"Cache-Control", "no-store"},
    {"Content-Security-Policy", "default-src 'none'; script-src 'self'; style-src 'self'; "
                                "connect-src 'self'; img-src data:; base-uri 'none'; "
                                "form-action 'none'"},
    {0},
};

/* Even while the cache is not ready, so that the page is there to try again. */
static void serve_file(void *context, const struct http_request *request, struct http_reply *reply)
{
    (void)request;
    const struct page_file *file = context;
    reply->content_type = file->content_type;
    reply->headers = headers;
    buf_text(&reply->body, file->text);
}

static bool next_piece(void *json, struct buf *out)
{
    return plan_json_next(json, out);
}

static void free_json(void *json)
{
    plan_json_free(json);
}

static void serve_plan(void *context, const struct http_request *request, struct http_reply *reply)
{
    (void)request;
    const struct plan_page *page = context;
    reply->headers = headers;
    if (cache_is_ready(page->cache))
        reply->stream = (struct http_stream){
            next_piece, free_json,
            plan_json_new(page->cache, page->planner_state(page->context), clock_wall_s())};
    else
        http_fail(reply, 503, "this replica's view of the cluster is not current");
}

struct http_route *plan_page_routes(struct plan_page *page, size_t *count)
{
    struct http_route *routes = MEM_NEW(struct http_route, *count = COUNT_OF(files) + 1);
    routes[0] = (struct http_route){"GET", "/plan.json", serve_plan, page};
    for (size_t i = 0; i < COUNT_OF(files); i++)
        routes[i + 1] = (struct http_route){"GET", files[i].path, serve_file, (void *)&files[i]};
    return routes;
}
