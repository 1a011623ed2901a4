#include "snapshot_digest.h"

#include <stdlib.h>

#include "andreas/base/digest.h"
#include "andreas/base/map.h"
#include "andreas/base/mem.h"
#include "andreas/base/members_digest.h"
#include "andreas/planner/snapshot_members.h"
#include "terms.h"

enum {
    PRICE_STEPS = 256 /* ahead of now */
};

/* Many pod sets share one array of flags, which is read once. */
struct flag_digests {
    size_t node_count;
    struct map by_address;
    const bool *last;
    uint64_t last_digest;
};

static uint64_t digest_flags(struct flag_digests *known, const bool *flags)
{
    if (flags && flags != known->last) {
        struct map_key key = map_key_of((uintptr_t)flags);
        uint64_t *digest = map_get(&known->by_address, key.text);
        if (!digest) {
            map_put(&known->by_address, key.text, digest = MEM_NEW(uint64_t, 1));
            *digest = digest_by_words(0, flags, known->node_count * sizeof *flags);
        }
        known->last = flags;
        known->last_digest = *digest;
    }
    return flags ? known->last_digest : 0;
}

static uint64_t digest_resources(const struct snapshot *snap, struct amounts amounts)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < amounts.count; i++)
        sum += members_digest(digest_word(0, (uint64_t)amounts.items[i].value),
                              snapshot_resource_members, &snap->resources[amounts.items[i].of]);
    return sum;
}

static uint64_t digest_extras(const struct snapshot *snap, const struct snapshot_extras *extras)
{
    uint64_t sum = digest_resources(snap, extras->resources);
    for (size_t i = 0; i < extras->charges.count; i++)
        sum += digest_text(digest_word(1, (uint64_t)extras->charges.items[i].value),
                           snap->quotas[extras->charges.items[i].of].name);
    return sum;
}

static uint64_t digest_config(uint64_t digest, const struct snapshot *snap,
                              const struct snapshot_config *config, struct flag_digests *known)
{
    digest = members_digest(digest, snapshot_config_members, config);
    for (int s = 0; s < config->pod_set_count; s++) {
        digest = members_digest(digest, snapshot_pod_set_members, &config->pod_sets[s]);
        digest = digest_word(digest, digest_flags(known, config->pod_sets[s].allowed_nodes));
        if (config->pod_sets[s].extras)
            digest = digest_word(digest, digest_extras(snap, config->pod_sets[s].extras));
    }
    return digest;
}

static uint64_t digest_job(const struct snapshot *snap, const struct snapshot_job_spec *job,
                           struct flag_digests *known)
{
    uint64_t digest = members_digest(digest_word(0, job->id), snapshot_job_spec_members, job);
    for (size_t c = 0; c < job->config_count; c++)
        digest = digest_config(digest, snap, &job->configs[c], known);
    if (job->team)
        digest = members_text_word(digest, snap->teams[job->team - 1].name);
    if (job->reservation)
        digest = digest_text(digest, snap->reservations[job->reservation - 1].name);
    return digest;
}

static uint64_t digest_quotas(const struct snapshot *snap, const struct snapshot_job_spec *job)
{
    uint64_t sum = 0;
    for (size_t q = 0; q < job->quota_count; q++)
        sum += members_digest(0, snapshot_quota_members, &snap->quotas[job->quotas[q]]);
    return sum;
}

static uint64_t digest_node(const struct snapshot *snap, const struct snapshot_node_spec *node)
{
    return digest_as_words(
        members_digest(digest_resources(snap, node->resources), snapshot_node_spec_members, node),
        node->power.table, node->power.table_len);
}

static uint64_t digest_prices(uint64_t digest, const struct tariff *tariff, double now_s)
{
    for (size_t i = tariff_step_at(tariff, now_s), end = i + PRICE_STEPS;
         i < tariff->count && i < end; i++) {
        const struct tariff_step *step = &tariff->steps[i];
        digest = digest_number(digest, step->price_per_kwh);
        digest = digest_number(digest, step->start_s > now_s ? step->start_s : 0);
    }
    return digest;
}

struct snapshot_digest snapshot_digest(const struct snapshot *snap, double now_s)
{
    const double settings[] = {snap->prices.pue, snap->start_delay_s, snap->stop_delay_s,
                               snap->min_run_s,  snap->min_saving,    snap->starvation_s};
    struct snapshot_digest out = {.jobs = MEM_NEW(uint64_t, snap->job_count)};
    out.shared =
        digest_prices(digest_numbers(0, settings, COUNT_OF(settings)), snap->prices.tariff, now_s);
    out.whole = digest_word(out.shared, snap->terms ? snap->terms->digest : 0);
    for (size_t n = 0; n < snap->node_count; n++) {
        mem_prefetch(snap->nodes[mem_ahead(n, snap->node_count, 0)].spec.name, 1);
        out.whole += digest_node(snap, &snap->nodes[n].spec);
    }
    struct flag_digests known = {.node_count = snap->node_count};
    for (size_t j = 0; j < snap->job_count; j++) {
        mem_prefetch(snap->jobs[mem_ahead(j, snap->job_count, 0)].spec.name, 1);
        out.jobs[j] = digest_job(snap, &snap->jobs[j].spec, &known);
        out.whole += digest_word(out.jobs[j], digest_quotas(snap, &snap->jobs[j].spec));
    }
    map_clear(&known.by_address, free);
    return out;
}
