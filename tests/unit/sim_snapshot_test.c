/* Random snapshots, with all that the planner can be told: exported, read back and replayed. */
#include <stdio.h>
#include <stdlib.h>

#include "andreas/base/mem.h"
#include "andreas/base/rng.h"
#include "andreas/planner/snapshot_members.h"
#include "andreas/sim/sim.h"
#include "support/check.h"
#include "support/replay.h"

#define NOW_S 1.8e9

enum {
    TYPES = 2,
    NODES = 8,
    SAFE_NODES = 2 * TYPES, /* the first ones are open, allowed, and hold any one job */
    GPUS = 8,
    JOBS = 8,
    CONFIGS = 3,
    SETS = 2,
    PODS = 2 * SETS,
    QUOTAS = 3,
    NODE_SETS = 3,
};

struct sample {
    uint64_t seed;
    struct rng rng;
    struct snapshot snap;
    struct tariff tariff;
    char names[NODES + JOBS + QUOTAS][8];
    struct snapshot_node nodes[NODES];
    double watts[NODES][GPUS + 1];
    struct resources used[NODES];
    bool allowed[NODE_SETS][NODES];
    struct snapshot_quota quotas[QUOTAS];
    struct amount nics[NODES];
    struct snapshot_job jobs[JOBS];
    struct snapshot_config configs[JOBS][CONFIGS];
    struct snapshot_pod_set sets[JOBS][CONFIGS][SETS];
    size_t job_quotas[JOBS][QUOTAS];
    int placed[JOBS][PODS];
    struct snapshot_team teams[3];
    struct snapshot_reservation reservations[2];
};

static bool chance(struct sample *s, double share)
{
    return rng_unit(&s->rng) < share;
}

static int from_to(struct sample *s, int low, int high)
{
    return low + (int)rng_below(&s->rng, (size_t)(high - low) + 1);
}

static double between(struct sample *s, double low, double high)
{
    return rng_between(&s->rng, low, high);
}

static double zero_or(struct sample *s, double low, double high)
{
    return chance(s, 0.5) ? 0 : between(s, low, high);
}

static double now_or_later(struct sample *s)
{
    return NOW_S + zero_or(s, 1, 900);
}

static const char *name(struct sample *s, size_t index)
{
    snprintf(s->names[index], sizeof s->names[index], "\"é%zu", index);
    return s->names[index];
}

/* There is enough of each for all jobs at once. */
static const struct snapshot_resource resources[] = {{"example.com/nic", 0}, {"port \"é", 40}};
static const struct amount asked[] = {{0, 2}, {1, 1}}, charged = {1, 5};
static const struct snapshot_extras extras[] = {{.resources = {asked, 2}},
                                                {{asked, 1}, {&charged, 1}}};

static void draw_node(struct sample *s, int n)
{
    bool odd = n >= SAFE_NODES;
    struct snapshot_node *node = &s->nodes[n];
    node->spec = (struct snapshot_node_spec){
        .name = name(s, (size_t)n),
        .type = n % TYPES,
        .gpus = odd ? from_to(s, 2, GPUS) : GPUS,
        .held_gpus = from_to(s, 0, odd ? 2 : 1),
        .cpu_milli = from_to(s, odd ? 0 : 6000, 8000),
        .memory_bytes = ((int64_t)from_to(s, odd ? 0 : 6, 8) << 40) + 1,
        .power = {zero_or(s, 100, 500), between(s, 50, 300)},
        .power_factor = between(s, 0.8, 1.2),
        .speed = between(s, 0.8, 1.2),
        .startup_s = odd ? zero_or(s, 60, 600) : 0,
        .closed = odd && chance(s, 0.3),
        .evacuate = odd && chance(s, 0.2),
        .domain = {0, from_to(s, 0, 2), from_to(s, 0, 2), from_to(s, 0, 2)},
    };
    s->nics[n] = (struct amount){0, from_to(s, 64, 99)};
    node->spec.resources = (struct amounts){&s->nics[n], 1};
    if (chance(s, 0.4)) {
        for (int k = 0; k <= node->spec.gpus; k++)
            s->watts[n][k] = 40 + power_watts(&node->spec.power, k);
        node->spec.power =
            (struct power_curve){.table = s->watts[n], .table_len = (size_t)node->spec.gpus + 1};
    }
    node->status =
        (struct snapshot_node_status){from_to(s, 0, 1), now_or_later(s), zero_or(s, 1e-8, 1e-6)};
    node->status.paid_until_s = NOW_S;
    if (odd && s->seed % 5 == 0) {
        node->spec.rent_per_hour = between(s, 1, 30);
        node->spec.linger_s = between(s, 60, 600);
        node->spec.replacement_s = between(s, 60, 600);
        node->spec.interruptions_per_day = zero_or(s, 1e-6, 1e-5);
        node->status.paid_until_s = now_or_later(s);
    }
    for (int set = 0; set < NODE_SETS; set++)
        s->allowed[set][n] = n / TYPES == set % 2 || chance(s, 0.4);
}

/* It fits on one safe node. */
static void draw_config(struct sample *s, size_t j, size_t c, const bool *allowed)
{
    struct snapshot_config *config = &s->configs[j][c];
    bool plain = chance(s, 0.3);
    *config = (struct snapshot_config){
        .type = from_to(s, 0, TYPES - 1),
        .pod_set_count = plain ? 1 : from_to(s, 1, SETS),
        .pod_sets = s->sets[j][c],
        .run = {between(s, 1800, 20000), plain ? 0 : between(s, 0, 0.3)},
        .gpu_watts = plain ? 0 : zero_or(s, 50, 400),
    };
    config->run.limit_s = plain ? 0 : config->run.median_s * zero_or(s, 1.5, 3);
    for (enum span span = SPAN_NODE; span < SPAN_COUNT && !plain; span++)
        config->span_penalty[span] = zero_or(s, 0, 0.5);
    config->within = from_to(s, 0, 3) ? 0 : from_to(s, SPAN_CLIQUE, SPAN_BLOCK);
    for (int set = 0; set < config->pod_set_count; set++)
        s->sets[j][c][set] = (struct snapshot_pod_set){
            .count = from_to(s, 1, 2),
            .requests = {from_to(s, 1, 2 - set), plain ? 0 : from_to(s, 0, 1500),
                         plain ? 0 : (int64_t)from_to(s, 0, 1500) << 30},
            .allowed_nodes = chance(s, 0.7) ? allowed : NULL,
            .other_type = set && chance(s, 0.2) ? from_to(s, 1, TYPES) : 0,
            .extras = !plain && chance(s, 0.3) ? &extras[from_to(s, 0, 1)] : NULL,
        };
}

static struct resources room_of(const struct snapshot_node_spec *node)
{
    return (struct resources){node->gpus - node->held_gpus, node->cpu_milli, node->memory_bytes};
}

static bool within_quotas(const struct sample *s, const struct snapshot_job *job, int gpus)
{
    for (size_t q = 0; q < job->spec.quota_count; q++) {
        int used = gpus;
        for (const struct snapshot_job *other = s->jobs; other < job; other++)
            for (size_t i = 0; other->status.nodes && i < other->spec.quota_count; i++)
                if (other->spec.quotas[i] == job->spec.quotas[q])
                    used += snapshot_requests(&other->spec.configs[other->status.config]).gpus;
        if (used > s->quotas[job->spec.quotas[q]].gpus)
            return false;
    }
    return true;
}

static void try_to_place(struct sample *s, size_t j)
{
    struct snapshot_job *job = &s->jobs[j];
    size_t c = rng_below(&s->rng, job->spec.config_count);
    const struct snapshot_config *config = &job->spec.configs[c];
    struct resources used[NODES];
    memcpy(used, s->used, sizeof used);
    for (int pod = 0; pod < snapshot_pod_count(config); pod++) {
        const struct snapshot_pod_set *set = snapshot_pod_set_of(config, pod);
        int n = s->placed[j][pod] = snapshot_set_type(config, snapshot_pod_set_of(config, pod)) +
                                    TYPES * from_to(s, 0, NODES / TYPES - 1);
        used[n] = resources_plus(used[n], set->requests);
        if (!resources_fit(used[n], room_of(&s->nodes[n].spec)) || !snapshot_allows(set, n) ||
            s->nodes[n].spec.startup_s > 0)
            return;
    }
    if (!within_quotas(s, job, snapshot_requests(config).gpus))
        return;
    memcpy(s->used, used, sizeof used);
    job->status.nodes = s->placed[j];
    job->status.config = c;
    job->status.lost_s = zero_or(s, 1, 300);
}

static void draw_job(struct sample *s, size_t j)
{
    struct snapshot_job *job = &s->jobs[j];
    job->spec = (struct snapshot_job_spec){
        .name = name(s, NODES + j),
        .id = j + 1,
        .submit_s = NOW_S - zero_or(s, 1, 1e5),
        .deadline_s = chance(s, 0.3) ? INFINITY : NOW_S + between(s, -3600, 40000),
        .late_cost_per_s = zero_or(s, 1e-5, 1e-2),
        .delay_cost_per_s = zero_or(s, 1e-7, 1e-4),
        .confidence = zero_or(s, 0.5, 0.99),
        .prompt = chance(s, 0.1),
        .endless = chance(s, 0.03),
        .part = chance(s, 0.03),
        .restartable = chance(s, 0.03),
        .configs = s->configs[j],
        .config_count = (size_t)from_to(s, 1, CONFIGS),
        .quotas = s->job_quotas[j],
        .preemptible = chance(s, 0.7),
        .restart_s = zero_or(s, 10, 120),
        .checkpoint_interval_s = zero_or(s, 60, 600),
    };
    job->spec.rents_to_start = job->spec.prompt && j % 2;
    const bool *allowed = chance(s, 0.3) ? NULL : s->allowed[from_to(s, 0, NODE_SETS - 1)];
    for (size_t c = 0; c < job->spec.config_count; c++)
        draw_config(s, j, c, allowed);
    for (size_t q = QUOTAS; q-- > 0;)
        if (chance(s, 0.4))
            s->job_quotas[j][job->spec.quota_count++] = q;
    job->status = (struct snapshot_job_status){.done = zero_or(s, 0, 1.2),
                                               .has_run = chance(s, 0.5),
                                               .not_before_s = now_or_later(s),
                                               .progress_from_s = now_or_later(s),
                                               .locked_until_s = now_or_later(s)};
    if (chance(s, 0.7))
        try_to_place(s, j);
}

static void draw_teams(struct sample *s)
{
    static const struct amount two = {1, 2}, one = {1, 1};
    s->teams[0] =
        (struct snapshot_team){"\"é", 3, between(s, 1, 3), 12, {&one, 1}, between(s, 0, 9)};
    s->teams[1] = (struct snapshot_team){"b", 0, 1, SNAPSHOT_ANY_GPUS};
    s->teams[2] = (struct snapshot_team){"c", 0, 1, SNAPSHOT_ANY_GPUS, {&two, 1}};
    s->reservations[0] =
        (struct snapshot_reservation){"gpus", NOW_S + 5000, NOW_S + 9000, {&two, 1}};
    s->reservations[1] =
        (struct snapshot_reservation){"nodes", NOW_S + 7000, NOW_S + 8000, .nodes = s->allowed[0]};
    for (size_t j = 0; j < JOBS; j++) {
        s->jobs[j].spec.team = from_to(s, 0, 3);
        s->jobs[j].spec.reservation = chance(s, 0.2) ? from_to(s, 1, 2) : 0;
        s->jobs[j].spec.priority = from_to(s, -1, 1);
        s->jobs[j].spec.never_preempts = chance(s, 0.2);
    }
    s->snap.teams = s->teams;
    s->snap.team_count = COUNT_OF(s->teams);
    s->snap.reservations = s->reservations;
    s->snap.reservation_count = COUNT_OF(s->reservations);
    s->snap.one_pool = chance(s, 0.2);
}

static struct sample *sample_new(uint64_t seed)
{
    struct sample *s = MEM_NEW(struct sample, 1);
    s->seed = s->rng.state = seed;
    for (int step = -2; step < 6; step++)
        tariff_add(&s->tariff, NOW_S + 7200 * step + 1000, between(s, 0.05, 0.4));
    for (int n = 0; n < NODES; n++)
        draw_node(s, n);
    for (size_t q = 0; q < QUOTAS; q++)
        s->quotas[q] = (struct snapshot_quota){name(s, NODES + JOBS + q), from_to(s, 6, 10),
                                               from_to(s, 160, 200)};
    for (size_t j = 0; j < JOBS; j++)
        draw_job(s, j);
    s->snap = (struct snapshot){
        .nodes = s->nodes,
        .node_count = NODES,
        .type_count = TYPES,
        .jobs = s->jobs,
        .job_count = JOBS,
        .quotas = s->quotas,
        .quota_count = QUOTAS,
        .resources = resources,
        .resource_count = COUNT_OF(resources),
        .prices = {&s->tariff, between(s, 1, 2)},
        .start_delay_s = zero_or(s, 1, 30),
        .stop_delay_s = zero_or(s, 1, 30),
        .min_run_s = between(s, 600, 900),
        .min_saving = zero_or(s, 0.001, 0.02),
        .starvation_s = zero_or(s, 3600, 9000),
    };
    if (seed % 2)
        draw_teams(s);
    return s;
}

static void sample_free(struct sample *s)
{
    tariff_clear(&s->tariff);
    free(s);
}

#define check(s, condition)                                                                        \
    do {                                                                                           \
        if (!(condition))                                                                          \
            fail_msg("seed %d: %s", (int)(s)->seed, #condition);                                   \
    } while (0)

/* Through its text. */
static struct instance exported(const struct sample *s, double speedup, size_t left_out)
{
    static const char *const type_names[TYPES] = {"A", "B.1"};
    struct instance made, read;
    struct instance_origin origin = {&s->snap, type_names, NOW_S, speedup};
    check(s, instance_from_snapshot(&origin, &made) == left_out);
    struct buf text = {0};
    struct error err;
    instance_write(&made, &text);
    assert_ok(instance_parse("export", text.data, text.len, &read, &err), &err);
    buf_clear(&text);
    instance_clear(&made);
    return read;
}

struct comparison {
    const struct sample *sample;
    double speedup;
    bool made;
    struct map seen; /* by the address of a member's line: whether it was ever other than zero */
};

static bool ends_with(const char *text, const char *end)
{
    return strlen(text) >= strlen(end) && !strcmp(text + strlen(text) - strlen(end), end);
}

static bool is_one_of(const char *key, const char *words)
{
    char *word = mem_printf(" %s ", key);
    bool found = strstr(words, word);
    free(word);
    return found;
}

/* The unit is read from the name, and not from the format's own table. */
static double retimed(const struct comparison *c, const char *key, double value)
{
    if (is_one_of(key, " submit_s deadline_s not_before_s progress_from_s locked_until_s drained_s "
                       "paid_until_s "))
        return (value - NOW_S) * c->speedup;
    return ends_with(key, "_per_s") || ends_with(key, "_per_hour") || ends_with(key, "_per_day")
               ? value / c->speedup
           : ends_with(key, "_s") ? value * c->speedup
                                  : value;
}

static void note(struct comparison *c, const struct member *member, const char *at)
{
    static const char zero[16];
    char key[64];
    snprintf(key, sizeof key, "%s at %p", member->key, (const void *)member);
    if (!map_get(&c->seen, key))
        map_put(&c->seen, key, memcmp(at, zero, member->size) ? c : NULL);
}

/* `others` names the MEMBER_IS_OTHER lines that the caller compares. */
static void compare(struct comparison *c, const struct member *members, const void *live,
                    const void *shown, const char *others)
{
    for (const struct member *member = members; member->key; member++) {
        const char *a = (const char *)live + member->offset;
        const char *b = (const char *)shown + member->offset;
        note(c, member, a);
        bool same = member->type == MEMBER_IS_OTHER    ? is_one_of(member->key, others)
                    : member->type == MEMBER_IS_STRING ? !strcmp(*(char **)a, *(char **)b)
                    : member->type == MEMBER_IS_DOUBLE
                        ? retimed(c, member->key, *(double *)a) == *(double *)b
                        : !memcmp(a, b, member->size);
        if (!same)
            fail_msg("seed %d: %s does not come back", (int)c->sample->seed, member->key);
    }
}

static bool same_amounts(struct amounts a, struct amounts b)
{
    return a.count == b.count && (!a.count || !memcmp(a.items, b.items, a.count * sizeof *a.items));
}

static void compare_node(struct comparison *c, const struct snapshot_node *a,
                         const struct snapshot_node *b)
{
    compare(c, snapshot_node_spec_members, &a->spec, &b->spec, " watts watts_count resources ");
    check(c->sample, same_amounts(a->spec.resources, b->spec.resources));
    compare(c, snapshot_node_status_members, &a->status, &b->status, "");
    check(c->sample, a->spec.power.table_len == b->spec.power.table_len);
    for (size_t k = 0; k < a->spec.power.table_len; k++)
        check(c->sample, a->spec.power.table[k] == b->spec.power.table[k]);
}

static void compare_config(struct comparison *c, const struct snapshot_config *a,
                           const struct snapshot_config *b)
{
    compare(c, snapshot_config_members, a, b, " pod_sets pod_set_count ");
    check(c->sample, a->pod_set_count == b->pod_set_count);
    for (int set = 0; set < a->pod_set_count; set++) {
        const struct snapshot_pod_set *x = &a->pod_sets[set], *y = &b->pod_sets[set];
        compare(c, snapshot_pod_set_members, x, y, " allowed_nodes extras ");
        check(c->sample, !x->extras == !y->extras);
        check(c->sample, !x->extras || (y->extras &&
                                        same_amounts(x->extras->resources, y->extras->resources) &&
                                        same_amounts(x->extras->charges, y->extras->charges)));
        for (int n = 0; n < NODES; n++)
            check(c->sample, snapshot_allows(x, n) == snapshot_allows(y, n));
    }
}

static void compare_job(struct comparison *c, const struct snapshot_job *a,
                        const struct snapshot_job *b)
{
    const struct sample *s = c->sample;
    compare(c, snapshot_job_spec_members, &a->spec, &b->spec,
            " id configs config_count quotas quota_count team reservation ");
    check(s, a->spec.team == b->spec.team && a->spec.reservation == b->spec.reservation);
    compare(c, snapshot_job_status_members, &a->status, &b->status, " nodes config ");
    check(s, a->spec.id == b->spec.id && a->spec.config_count == b->spec.config_count);
    for (size_t i = 0; i < a->spec.config_count; i++)
        compare_config(c, &a->spec.configs[i], &b->spec.configs[i]);
    check(s, a->spec.quota_count == b->spec.quota_count);
    for (size_t q = 0; q < a->spec.quota_count; q++)
        check(s, a->spec.quotas[q] == b->spec.quotas[q]);
    check(s, !a->status.nodes == !b->status.nodes && a->status.config == b->status.config);
    for (int pod = snapshot_pod_count(&a->spec.configs[a->status.config]);
         a->status.nodes && pod--;)
        check(s, b->status.nodes && a->status.nodes[pod] == b->status.nodes[pod]);
}

static void compare_teams(const struct comparison *c, const struct snapshot *a,
                          const struct snapshot *b)
{
    const struct sample *s = c->sample;
    check(s, a->team_count == b->team_count && a->reservation_count == b->reservation_count &&
                 a->one_pool == b->one_pool);
    for (size_t t = 0; t < a->team_count; t++) {
        const struct snapshot_team *x = &a->teams[t], *y = &b->teams[t];
        check(s, !strcmp(x->name, y->name) && x->parent == y->parent && x->weight == y->weight);
        check(s, x->max_gpus == y->max_gpus && x->recent_gpus == y->recent_gpus &&
                     same_amounts(x->guaranteed, y->guaranteed));
    }
    for (size_t r = 0; r < a->reservation_count; r++) {
        const struct snapshot_reservation *x = &a->reservations[r], *y = &b->reservations[r];
        check(s, !strcmp(x->name, y->name) && same_amounts(x->gpus, y->gpus) &&
                     !x->nodes == !y->nodes);
        check(s, (x->from_s - NOW_S) * c->speedup == y->from_s &&
                     (x->to_s - NOW_S) * c->speedup == y->to_s);
        check(s, !x->nodes || (y->nodes && !memcmp(x->nodes, y->nodes, NODES)));
    }
}

static void compare_first(void *context, const struct snapshot *b, double now_s)
{
    struct comparison *c = context;
    const struct sample *s = c->sample;
    const struct snapshot *a = &s->snap;
    if (c->made)
        return;
    c->made = true;
    check(s, now_s == 0 && b->type_count == TYPES && b->node_count == NODES);
    check(s, b->job_count == JOBS && b->quota_count == QUOTAS);
    for (size_t n = 0; n < NODES; n++)
        compare_node(c, &a->nodes[n], &b->nodes[n]);
    for (size_t j = 0; j < JOBS; j++)
        compare_job(c, &a->jobs[j], &b->jobs[j]);
    for (size_t q = 0; q < QUOTAS; q++)
        compare(c, snapshot_quota_members, &a->quotas[q], &b->quotas[q], "");
    compare_teams(c, a, b);
    check(s, b->resource_count == a->resource_count);
    for (size_t r = 0; r < a->resource_count; r++)
        compare(c, snapshot_resource_members, &a->resources[r], &b->resources[r], "");
    for (int time_s = 0; time_s < 50000; time_s += 500)
        check(s, tariff_price(a->prices.tariff, NOW_S + time_s) ==
                     tariff_price(b->prices.tariff, time_s * c->speedup));
    check(s, b->prices.pue == a->prices.pue / c->speedup && b->min_saving == a->min_saving);
    check(s, b->start_delay_s == a->start_delay_s * c->speedup);
    check(s, b->stop_delay_s == a->stop_delay_s * c->speedup);
    check(s, b->min_run_s == a->min_run_s * c->speedup);
    check(s, b->starvation_s == a->starvation_s * c->speedup);
}

static void an_export_read_back_gives_the_same_snapshot(void **state)
{
    (void)state;
    struct comparison c = {0};
    for (uint64_t seed = 1; seed <= 60; seed++) {
        struct sample *s = sample_new(seed);
        c = (struct comparison){s, seed % 3 ? 1 : 60, .seen = c.seen};
        struct instance instance = exported(s, c.speedup, 0);
        struct sim_result result = replay(
            &instance, (struct sim_options){POLICY_FIFO, .observe = compare_first, .context = &c});
        assert_true(c.made);
        sim_result_clear(&result);
        instance_clear(&instance);
        sample_free(s);
    }
    MAP_FOREACH (entry, &c.seen)
        if (!map_value(entry))
            fail_msg("no sample sets the member %s", map_key(entry));
    map_clear(&c.seen, NULL);
}

static const struct snapshot_pod_set *set_of(const struct sample *s, const struct sim_run *run)
{
    return &s->configs[run->job][run->config].pod_sets[run->pod_set];
}

static void check_load(const struct sample *s, const struct sim_result *result, double time_s)
{
    struct resources used[NODES] = {0};
    int quota_gpus[QUOTAS] = {0};
    for (const struct sim_run *run = result->runs; run < result->runs + result->run_count; run++) {
        if (time_s < run->start_s || time_s >= run->end_s)
            continue;
        used[run->node] = resources_plus(used[run->node], set_of(s, run)->requests);
        for (size_t q = 0; q < s->jobs[run->job].spec.quota_count; q++)
            quota_gpus[s->job_quotas[run->job][q]] += run->gpus;
    }
    for (int n = 0; n < NODES; n++)
        check(s, resources_fit(used[n], room_of(&s->nodes[n].spec)));
    for (int q = 0; q < QUOTAS; q++)
        check(s, quota_gpus[q] <= s->quotas[q].gpus);
}

static void check_run(const struct sample *s, const struct sim_result *result,
                      const struct sim_run *run)
{
    const struct snapshot_job *job = &s->jobs[run->job];
    const struct snapshot_config *config = &job->spec.configs[run->config];
    const struct snapshot_node_spec *node = &s->nodes[run->node].spec;
    check(s, node->type == snapshot_set_type(config, set_of(s, run)) &&
                 run->gpus == set_of(s, run)->requests.gpus);
    check(s, snapshot_allows(set_of(s, run), run->node) && run->start_s >= node->startup_s);
    bool inherited = job->status.nodes && run->start_s == 0;
    check(s, inherited || (!node->closed && !node->evacuate));
    check(s, inherited || run->start_s >= job->status.not_before_s - NOW_S);
    bool last = run->end_s == result->finish_s[run->job];
    check(s, last || job->spec.preemptible);
    check(s, last || !inherited || run->end_s >= job->status.locked_until_s - NOW_S);
    int pods = 0;
    for (const struct sim_run *r = result->runs; r < result->runs + result->run_count; r++)
        pods += r->job == run->job && r->start_s == run->start_s && r->end_s == run->end_s;
    check(s, pods == snapshot_pod_count(config));
    check_load(s, result, run->start_s);
}

static void every_policy_keeps_to_every_limit_and_above_the_bound(void **state)
{
    (void)state;
    for (uint64_t seed = 1; seed <= 12; seed++) {
        struct sample *s = sample_new(seed);
        struct instance instance = exported(s, 1, 0);
        double bound = instance_lower_bound(&instance);
        for (enum policy policy = 0; policy < POLICY_COUNT; policy++) {
            struct sim_result result = replay(&instance, (struct sim_options){policy, seed});
            check(s, result.run_count >= JOBS);
            for (size_t r = 0; r < result.run_count; r++)
                check_run(s, &result, &result.runs[r]);
            check(s, bound > 0 && result.cost.energy + result.cost.lateness >= bound);
            sim_result_clear(&result);
        }
        instance_clear(&instance);
        sample_free(s);
    }
}

static void an_export_can_be_given_more_nodes_or_fewer(void **state)
{
    (void)state;
    for (uint64_t seed = 1; seed <= 30; seed++) {
        struct sample *s = sample_new(seed);
        struct instance instance = exported(s, 1, 0);
        struct error err;
        assert_ok(instance_resize(&instance, 0, 1, &err), &err);
        assert_ok(instance_resize(&instance, 1, 9, &err), &err);
        assert_ok(instance_check_fit(&instance, &err), &err);
        int open[TYPES] = {0};
        for (size_t n = 0; n < instance.node_count; n++) {
            const struct snapshot_node_spec *node = &instance.nodes[n].spec;
            open[node->type] += !node->closed && !node->evacuate && node->startup_s == 0;
        }
        check(s, open[0] == 1 && open[1] == 9);
        for (size_t j = 0; j < JOBS; j++) {
            const int *nodes = instance_job_status(&instance.jobs[j])->nodes;
            check(s, !nodes || instance.nodes[nodes[0]].spec.speed ==
                                   s->nodes[s->placed[j][0]].spec.speed);
        }
        MAP_FOREACH (entry, &instance.node_sets)
            check(s, ((bool *)map_value(entry))[instance.node_count - 1]);
        struct sim_result result = replay(&instance, (struct sim_options){POLICY_EDF});
        sim_result_clear(&result);
        instance_clear(&instance);
        sample_free(s);
    }
}

static void what_cannot_be_replayed_waits_or_is_left_out(void **state)
{
    (void)state;
    static const bool nowhere[NODES];
    struct sample *s = sample_new(1);
    for (size_t j = 0; j < 6; j++) {
        s->jobs[j].status = (struct snapshot_job_status){0};
        s->jobs[j].spec.config_count = 1;
        s->jobs[j].spec.quota_count = 0;
        s->configs[j][0] = snapshot_config_of(0, s->sets[j][0], (struct duration){1e12, 0});
        s->sets[j][0][0] = (struct snapshot_pod_set){.count = 1, .requests.gpus = 5};
    }
    s->snap.job_count = 6;
    s->sets[0][0][0].allowed_nodes = nowhere;
    s->sets[1][0][0].count = INSTANCE_MAX_PODS + 1;
    s->jobs[2].spec.config_count = 0;
    s->jobs[3].spec.quota_count = 1;
    s->quotas[s->job_quotas[3][0]].gpus = 4;
    s->jobs[4].status.nodes = s->jobs[5].status.nodes = (const int[]){0};
    struct instance instance = exported(s, 1, 4);
    assert_int_equal(instance.job_count, 2);
    assert_non_null(instance_job_status(&instance.jobs[0])->nodes);
    assert_null(instance_job_status(&instance.jobs[1])->nodes);
    instance_clear(&instance);
    sample_free(s);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_export_read_back_gives_the_same_snapshot),
        cmocka_unit_test(every_policy_keeps_to_every_limit_and_above_the_bound),
        cmocka_unit_test(an_export_can_be_given_more_nodes_or_fewer),
        cmocka_unit_test(what_cannot_be_replayed_waits_or_is_left_out),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
