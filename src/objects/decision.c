#include "andreas/objects/decision.h"

#include <stdlib.h>

#include "andreas/base/json.h"
#include "andreas/base/mem.h"
#include "andreas/base/members.h"
#include "andreas/base/packed_names.h"
#include "andreas/base/text.h"
#include "andreas/objects/signed.h"

enum {
    DECISION_VERSION = 1,
    MAX_CACHE_LAG_S = 30,
    /* Every pod gets a copy, and needs the nodes only until the cache has its holder's status. */
    MAX_NODES_BYTES = 8 << 10,
};

static const struct member members[] = {
    MEMBER(struct decision, pass, "pass"),
    MEMBER(struct decision, attempt, "attempt"),
    MEMBER_TIME(struct decision, issued_s, "issued"),
    MEMBER_TEXT(struct decision, gpu_type, "gpuType"),
    MEMBER(struct decision, gpus, "gpus"),
    MEMBER(struct decision, pods, "pods"),
    MEMBER(struct decision, gang, "gang"),
    MEMBER(struct decision, via_kueue, "viaKueue"),
    MEMBER(struct decision, nodes, "nodes"),
    MEMBER(struct decision, spare, DECISION_SPARE_KEY),
    MEMBER_TEXT(struct decision, pool, "pool"),
    MEMBER_TEXT(struct decision, grid, "grid"),
    MEMBER_TEXT(struct decision, job, "job"),
    MEMBER_TEXT(struct decision, namespace, "namespace"),
    MEMBER(struct decision, room, "room"),
    MEMBER_TIME(struct decision, finish_s, "finish"),
    MEMBER(struct decision, cost, "cost"),
    MEMBER(struct decision, late_cost, "lateCost"),
    {0},
};

struct decision *decision_read(const char *text, const struct sign_key *key, const char *uid)
{
    json_t *json = signed_read(key, "decision", uid, text);
    struct decision *decision = NULL;
    if (json_int_at(json, "version", 0) == DECISION_VERSION) {
        decision = MEM_NEW(struct decision, 1);
        members_read(members, json, decision);
        decision->pod_sets = pod_set_assignments_read(json);
    }
    json_decref(json);
    return decision;
}

struct decision *decision_read_named(const char *text, const struct sign_key *key,
                                     const char *namespace)
{
    json_t *json = text ? json_loads(text, 0, NULL) : NULL;
    const char *uid = json_text_of(json, "job");
    struct decision *decision = uid && text_equal(json_text_of(json, "namespace"), namespace)
                                    ? decision_read(text, key, uid)
                                    : NULL;
    json_decref(json);
    return decision;
}

char *decision_write(const struct decision *decision, const struct sign_key *key, const char *uid)
{
    json_t *json = json_pack("{si}", "version", DECISION_VERSION);
    json_object_update_new(json, members_write(members, decision));
    if (names_json_bytes(&decision->nodes) > MAX_NODES_BYTES)
        json_object_del(json, "nodes");
    pod_set_assignments_write(&decision->pod_sets, json);
    return signed_write(key, "decision", uid, json);
}

void decision_free(struct decision *decision)
{
    if (!decision)
        return;
    names_clear(&decision->nodes);
    names_clear(&decision->spare);
    names_clear(&decision->room);
    pod_set_assignments_clear(&decision->pod_sets);
    free(decision);
}

bool decision_stands(const struct decision *decision, const struct job_status *status, double now_s)
{
    if (!status)
        return now_s - decision->issued_s < MAX_CACHE_LAG_S;
    return decision->attempt > status->attempt ||
           (decision->attempt == status->attempt && status->released);
}
