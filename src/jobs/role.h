/* The roles of an operator's object, as its JSON states them. */
#pragma once

#include "andreas/jobs/job_roles.h"

enum {
    MAX_ROLE_PODS = 100000
};

struct role_spec {
    const char *name;
    json_t *template;
    int count;       /* of its pods at once */
    int completions; /* pods that it runs in all */
    /* The object whose `replicas` is the count, if andreas may set that, and its bounds. */
    json_t *scale;
    int least, most;

    uint64_t follows; /* a bit for each role that is complete before it starts */
    bool later;       /* it waits for another role */
    bool waiting;     /* and still does */
    bool ready, complete;
    bool counts_evictions;
};

/* It borrows from the object. Start from {0}. */
struct role_list {
    struct role_spec items[MAX_ROLES];
    size_t count;
    bool cut_short;
    json_t *derived; /* holds the templates, if they are not in the object; release it */
};

/* Both counts are set to `pods`. NULL if it has no pod template, or there are too many. */
struct role_spec *role_add(struct role_list *roles, const char *name, json_t *template,
                           long long pods);
/* Whether andreas schedules its pods. `json` is its object. */
bool role_is_ours(const json_t *json, const struct role_spec *role);
