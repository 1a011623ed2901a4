/* Leader election on a Lease, on a thread of its own. */
#pragma once

#include <stdbool.h>

#include "andreas/kube/api.h"

struct lease_options {
    const char *namespace; /* all three are copied */
    const char *name;
    const char *identity;
    double duration_s; /* others wait this long; the holder stands down after two thirds of it */
    /* Optional. While it returns false the Lease is not taken, and one that is held is given up. */
    bool (*eligible)(void *context);
    /* Optional. Called when leadership is won or lost. */
    void (*changed)(void *context);
    void *context;
};

struct lease;

struct lease *lease_start(const struct kube_api *api, const struct lease_options *options);
/* Gives the Lease up, so that another replica need not wait, and frees it. */
void lease_stop(struct lease *lease);

/* 0 unless this process leads right now, by the steady clock; else a number that changes each time
 * leadership is won. Check it before every write. */
unsigned lease_term(struct lease *lease);

/* Whether any process, this one or another, was lately seen to renew the Lease. */
bool lease_is_held(struct lease *lease);

/* The same election with no thread. A round returns how long to wait before the next one. */
struct lease *lease_new(const struct kube_api *api, const struct lease_options *options);
double lease_round(struct lease *lease);
void lease_free(struct lease *lease);
