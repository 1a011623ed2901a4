/* A JobSet of a CPU `fetch`, then a 1-GPU `convert`, then a `leader` and three `workers` of 8 GPUs
 * each, has one set of four 8-GPU pods, in which `convert` is a guest, and a set without GPUs. */
#include "role_sets.h"

#include <stdlib.h>
#include <sys/param.h>

#include "andreas/base/json.h"
#include "andreas/base/mem.h"
#include "andreas/base/text.h"
#include "andreas/objects/resource_claim.h"

struct sorter {
    struct role_sets *out;
    const struct role_list *list;
    const json_t *json;
    size_t set_count;
    int hosts[MAX_ROLES]; /* for each guest, the role whose room it has */
};

static struct pod_set set_of(const struct sorter *sorter, size_t role)
{
    return (struct pod_set){.name = sorter->out->roles.items[role].name,
                            .requests = &sorter->out->requests[role],
                            .constraints = sorter->out->specs[role]->constraints,
                            .apart = true,
                            .resizable = true};
}

static int gpus_of(const struct sorter *sorter, size_t role)
{
    return sorter->list->items[role].count ? requests_gpus(&sorter->out->requests[role]) : 0;
}

static bool comes_before(const struct sorter *sorter, size_t a, size_t b)
{
    struct pod_set left = set_of(sorter, a), right = set_of(sorter, b);
    int order = gpus_of(sorter, b) - gpus_of(sorter, a);
    order = order ? order : pod_set_compare(&left, &right);
    return order ? order < 0 : sorter->list->items[a].count > sorter->list->items[b].count;
}

static bool follows(const struct sorter *sorter, size_t role, size_t earlier)
{
    return sorter->list->items[role].follows >> earlier & 1;
}

static bool never_overlap(const struct sorter *sorter, size_t a, size_t b)
{
    return follows(sorter, a, b) || follows(sorter, b, a);
}

static bool fits_in(const struct sorter *sorter, size_t guest, size_t host)
{
    static const char *const placement[] = {"spec.nodeSelector", "spec.affinity",
                                            "spec.tolerations"};
    const struct role_spec *small = &sorter->list->items[guest],
                           *large = &sorter->list->items[host];
    const struct requests *asked = &sorter->out->requests[guest],
                          *room = &sorter->out->requests[host];
    for (size_t i = 0; i < COUNT_OF(placement); i++) {
        json_t *one = json_at(small->template, placement[i]),
               *other = json_at(large->template, placement[i]);
        if (one != other && !json_equal(one, other))
            return false;
    }
    return small->count <= large->count && asked->cpu_milli <= room->cpu_milli &&
           asked->memory_bytes <= room->memory_bytes;
}

/* Among the roles that are sorted already, none of which has fewer GPUs; -1 if there is none. */
static int find_host(const struct sorter *sorter, const size_t *order, size_t at)
{
    const struct job_role *roles = sorter->out->roles.items;
    for (const size_t *host = order; host < order + at; host++) {
        bool free = !roles[*host].guest && never_overlap(sorter, order[at], *host) &&
                    fits_in(sorter, order[at], *host);
        for (const size_t *other = order; free && other < order + at; other++)
            free = !roles[*other].guest || sorter->hosts[*other] != (int)*host ||
                   never_overlap(sorter, order[at], *other);
        if (free)
            return (int)*host;
    }
    return -1;
}

static void place(struct sorter *sorter, const size_t *order, size_t at)
{
    size_t index = order[at];
    const struct role_spec *spec = &sorter->list->items[index];
    struct job_role *roles = sorter->out->roles.items, *role = &roles[index];
    int host = gpus_of(sorter, index) ? find_host(sorter, order, at) : -1;
    if (host >= 0) {
        sorter->hosts[index] = host;
        role->set = roles[host].set;
        role->guest = role->hands_on = true;
        roles[host].hands_on |= follows(sorter, index, (size_t)host);
        sorter->out->sets[role->set].resizable = false;
        return;
    }
    struct pod_set own = set_of(sorter, index), *sets = sorter->out->sets;
    if (!sorter->set_count || (spec->count && pod_set_compare(&sets[sorter->set_count - 1], &own)))
        sets[sorter->set_count++] = own;
    struct pod_set *set = &sets[role->set = (int)sorter->set_count - 1];
    set->declared_count = set->count += spec->count;
    for (size_t other = 0; spec->count && other < sorter->list->count; other++)
        set->apart &= !gpus_of(sorter, other) || never_overlap(sorter, index, other);
    set->completions += spec->completions;
    set->resizable &= !spec->count || sorter->out->specs[index]->resizable;
}

static void count_due(struct sorter *sorter, struct job *job)
{
    struct job_roles *roles = &sorter->out->roles;
    int first_pods = 0;
    int unfinished = 0;
    for (size_t i = 0; i < roles->count; i++) {
        const struct role_spec *spec = &sorter->list->items[i];
        bool ours = role_is_ours(sorter->json, spec);
        roles->items[i].later = spec->later;
        roles->items[i].due = !spec->waiting && !spec->complete;
        roles->preparing |= spec->ready && !spec->complete;
        if (roles->items[i].due && (gpus_of(sorter, i) || ours))
            *(gpus_of(sorter, i) ? &roles->due_pods : &roles->due_gpuless_pods) += spec->count;
        first_pods += gpus_of(sorter, i) && !spec->later ? spec->count : 0;
        unfinished += gpus_of(sorter, i) && !spec->complete;
    }
    for (size_t i = 0; i < roles->count; i++) {
        struct job_role *role = &roles->items[i];
        role->together = role->later ? sorter->list->items[i].count : first_pods;
        role->gang = mem_printf("%s %s", job->object.uid, role->later ? role->name : "");
    }
    job->succeeded_pods = unfinished ? 0 : job->completions;
}

void role_sets_build(struct role_sets *out, struct job *job, const json_t *json,
                     const struct role_list *list, const struct decoder *decoder)
{
    size_t count = list->count, order[MAX_ROLES] = {0};
    *out = (struct role_sets){{MEM_NEW(struct job_role, count), .count = count},
                              MEM_NEW(struct requests, count),
                              MEM_NEW(struct job_spec *, count),
                              MEM_NEW(struct pod_set, count)};
    struct sorter sorter = {out, list, .json = json};
    for (size_t i = 0; i < count; i++) {
        const json_t *template = list->items[i].template;
        out->roles.items[i].name = mem_printf("%.63s", list->items[i].name);
        out->requests[i] = requests_read(json_at(template, "spec"), decoder->config);
        resource_claims_add(&out->requests[i], json, json_at(template, "spec"), decoder);
        out->specs[i] = job_spec_read(json, template, &out->requests[i], decoder);
        size_t at = i;
        for (; at && (!list->items[order[at - 1]].count ||
                      (list->items[i].count && comes_before(&sorter, i, order[at - 1])));
             at--)
            order[at] = order[at - 1];
        order[at] = i;
    }
    for (size_t at = 0; at < count; at++)
        place(&sorter, order, at);

    job->spec = out->specs[order[0]];
    job->roles = &out->roles;
    job->pod_sets = out->sets;
    do
        job->completions += out->sets[job->pod_set_count++].completions;
    while (job->pod_set_count < sorter.set_count &&
           requests_gpus(out->sets[job->pod_set_count].requests));
    out->roles.gpuless_sets = sorter.set_count - job->pod_set_count;
    count_due(&sorter, job);
}

void role_sets_clear(struct role_sets *sets)
{
    for (size_t i = 0; i < sets->roles.count; i++) {
        free(sets->roles.items[i].name);
        free(sets->roles.items[i].gang);
        requests_clear(&sets->requests[i]);
        job_spec_free(sets->specs[i]);
    }
    free(sets->roles.items);
    free(sets->roles.owner_name);
    free(sets->roles.pod_names);
    free(sets->requests);
    free(sets->specs);
    free(sets->sets);
}
