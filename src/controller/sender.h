/* Sends the controller's writes, so that no object's trouble holds up another's. A write that is
 * slow to be answered goes on without the cycle, and its reply reaches a later one through the
 * cache. Until then its object is not written again. */
#pragma once

#include "cycle.h"

struct write_request {
    struct write_target target;
    enum write_purpose purpose;
    enum status (*method)(const struct kube_api *api, const struct kube_ref *ref,
                          const json_t *body, json_t **reply, struct error *err);
    struct kube_ref ref;
    const json_t *body;
};

/* A method whose body is the UID of the object. */
enum status sender_delete(const struct kube_api *api, const struct kube_ref *ref, const json_t *uid,
                          json_t **reply, struct error *err);

/* Takes in the answers that came late. Before a cycle takes its view. */
void sender_collect(struct controller *controller, double now_s);
/* Waits for the answers that are still to come, each for as long as its call may take. */
void sender_drain(const struct controller *controller);

/* If not, a cycle follows when it may be. */
bool sender_may_send(struct cycle *cycle, struct write_target target, enum write_purpose purpose);
/* UNAVAILABLE also if there is no answer yet. *reply is the caller's: NULL, or the object as it now
 * is, which is also read after a conflict. */
enum status sender_send(struct cycle *cycle, const struct write_request *request, json_t **reply,
                        struct error *err);
bool sender_awaits(const struct cycle *cycle, const char *key);
