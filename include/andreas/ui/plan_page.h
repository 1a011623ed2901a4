/* The read-only plan page: the files of ui/plan/, and the /plan.json that they show. It is made
 * from the stored statuses, so any replica can serve it. */
#pragma once

#include "andreas/http/http.h"
#include "andreas/ui/plan_json.h"

struct plan_page {
    struct cache *cache;
    enum planner_state (*planner_state)(void *context);
    void *context;
};

/* They borrow the page. The caller frees the array. */
struct http_route *plan_page_routes(struct plan_page *page, size_t *count);
