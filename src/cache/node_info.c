#include "andreas/cache/node_info.h"

#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

#include "andreas/base/digest.h"
#include "andreas/base/mem.h"
#include "andreas/base/text.h"
#include "andreas/objects/node_removal.h"

void node_info_init(struct node_info *info, const char *name)
{
    *info = (struct node_info){0};
    TEXT_SET(info->short_name, name);
    info->name = text_equal(info->short_name, name) ? info->short_name : mem_string(name);
}

static void forget_gpus(struct node_info *info)
{
    if (info->gpus != &info->only)
        free(info->gpus);
    info->gpus = NULL;
    info->gpu_kinds = 0;
}

void node_info_clear(struct node_info *info)
{
    for (size_t i = 0; i < info->pod_count; i++)
        object_drop(info->pods[i].pod);
    if (info->name != info->short_name)
        free(info->name);
    free(info->pods);
    free(info->assumed);
    forget_gpus(info);
}

bool node_info_is_empty(const struct node_info *info)
{
    return !info->node && !info->pod_count && !info->assumed_count;
}

static bool belongs_to(const struct pod *pod, const char *holder)
{
    return text_equal(pod->job_uid, holder) || text_equal(pod->object.uid, holder);
}

static int outstanding(const struct node_info *info, const struct assumed_gpus *assumed)
{
    int left = assumed->gpus;
    for (size_t i = 0; i < info->pod_count && left > 0; i++)
        if (belongs_to(info->pods[i].pod, assumed->holder))
            left -= requests_of(&info->pods[i].pod->requests, assumed->resource);
    return MAX(left, 0);
}

static uint64_t likeness_of(const struct node_info *info)
{
    const struct node_info_gpus *gpus = &info->only;
    const struct node_health *health = &info->health;
    if (info->gpu_kinds != 1 || gpus->promised || info->leaving || info->sliced || info->rented ||
        health->verdict.state == HEALTH_QUARANTINED || health->verdict.fault_s)
        return 0;
    const double numbers[] = {gpus->count,           gpus->used,    gpus->power.base_watts,
                              gpus->power.gpu_watts, health->speed, health->power};
    uint64_t digest = digest_word(digest_word(0, gpus->resource), gpus->hardware);
    digest = digest_numbers(digest, numbers, COUNT_OF(numbers));
    return digest_word(digest_numbers(digest, gpus->power.table, gpus->power.table_len), 0);
}

void node_info_recount(struct node_info *info)
{
    const struct node *node = info->node;
    forget_gpus(info);
    info->likeness = 0;
    info->busy_until_s = 0;
    if (!node)
        return;
    info->health = node_health_resolve(node, &info->measured);
    info->leaving = node_removal_of(node);
    info->rented = node->rent;
    info->sliced = false;
    info->gpu_kinds = node->gpu_kinds;
    info->gpus =
        node->gpu_kinds == 1 ? &info->only : MEM_NEW(struct node_info_gpus, node->gpu_kinds);
    for (size_t kind = 0; kind < node->gpu_kinds; kind++) {
        const struct node_gpus *gpus = &node->gpus[kind];
        info->sliced |= gpus->by_claim;
        info->gpus[kind] =
            (struct node_info_gpus){.resource = digest_text(0, gpus->resource),
                                    .type = digest_text(0, gpus->type.name),
                                    .hardware = gpus->hardware,
                                    .count = gpus->count,
                                    .power = node_health_power(&info->health, &gpus->type)};
    }
    for (size_t i = 0; i < info->pod_count; i++) {
        const struct pod_info *pod_info = &info->pods[i];
        if (!pod_info->pod->requests.gpu_request_count)
            continue;
        for (size_t kind = 0; kind < node->gpu_kinds; kind++)
            info->gpus[kind].used +=
                requests_of(&pod_info->pod->requests, node->gpus[kind].resource);
        double leaves_s =
            pod_info->pod->object.deleted_s ? pod_info->pod->object.deleted_s : pod_info->finish_s;
        info->busy_until_s = fmax(info->busy_until_s, leaves_s ? leaves_s : INFINITY);
    }
    for (size_t i = 0; i < info->assumed_count; i++) {
        int kind = node_find_gpus(node, info->assumed[i].resource);
        if (kind >= 0)
            info->gpus[kind].promised += outstanding(info, &info->assumed[i]);
    }
    info->likeness = likeness_of(info);
}

void node_info_add_pod(struct node_info *info, struct pod_info pod_info)
{
    object_keep(pod_info.pod);
    *MEM_PUSH(info->pods, info->pod_count) = pod_info;
    node_info_recount(info);
}

void node_info_remove_pod(struct node_info *info, const struct pod_info *pod_info)
{
    object_drop(pod_info->pod);
    info->pods[pod_info - info->pods] = info->pods[--info->pod_count];
    node_info_recount(info);
}

void node_info_assume(struct node_info *info, struct assumed_gpus assumed)
{
    struct assumed_gpus *last =
        info->assumed_count ? &info->assumed[info->assumed_count - 1] : NULL;
    if (last && last->holder == assumed.holder)
        last->gpus += assumed.gpus;
    else
        *MEM_PUSH(info->assumed, info->assumed_count) = assumed;
    node_info_recount(info);
}

void node_info_forget(struct node_info *info, const char *holder)
{
    for (size_t i = info->assumed_count; i-- > 0;)
        if (text_equal(info->assumed[i].holder, holder))
            info->assumed[i] = info->assumed[--info->assumed_count];
    node_info_recount(info);
}

struct pod_info *node_info_find_pod(const struct node_info *info, const char *uid)
{
    for (size_t i = 0; i < info->pod_count; i++)
        if (text_equal(info->pods[i].pod->object.uid, uid))
            return &info->pods[i];
    return NULL;
}

int node_info_pods_of(const struct node_info *info, const char *holder)
{
    int pods = 0;
    for (size_t i = 0; i < info->pod_count; i++)
        pods +=
            belongs_to(info->pods[i].pod, holder) && requests_gpus(&info->pods[i].pod->requests);
    return pods;
}

int node_info_assumed_for(const struct node_info *info, const char *holder)
{
    for (size_t i = 0; i < info->assumed_count; i++)
        if (text_equal(info->assumed[i].holder, holder))
            return outstanding(info, &info->assumed[i]);
    return 0;
}
