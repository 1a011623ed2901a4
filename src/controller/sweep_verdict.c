#include "sweep_verdict.h"

#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

#include "andreas/base/mem.h"
#include "andreas/model/lanes.h"
#include "assumed_gpus.h"
#include "sweep.h"

/* A lane that starts this near another's end, as a share of a turn, takes over from it. */
static const double handover = 0.05;

/* One sweep's part of a queue, a snapshot and a plan. */
struct sweep_plan {
    const struct cycle *cycle;
    const struct snapshot *snapshot;
    struct managed_job *managed;
    const struct queue_entry *entries;
    const struct snapshot_job *jobs;
    const struct plan *plan;
    const struct plan_job *planned;
    size_t count;
    bool *keeps;   /* by lane: it is placed, and its pod goes on there */
    bool *arrives; /* the plan gives it GPUs that the sweep does not have */
};

/* What the sweep's verdict points to. */
struct whole {
    struct snapshot_job job;
    struct plan_job planned;
    struct snapshot_config configs[3]; /* where it runs, where it is to, and the alternative */
    struct snapshot_pod_set sets[3];
    struct pod_set_assignments shape;
};

/* A lane as the plan expects it. */
struct forecast {
    size_t lane;
    const struct plan_outlook *outlook;
    double begins_s; /* from now */
    double ends_s;
    struct lane_turns dealt;
};

static struct verdict verdict_of(const struct sweep_plan *lanes, size_t lane)
{
    return (struct verdict){.snapshot = lanes->snapshot,
                            .job = &lanes->jobs[lane],
                            .planned = &lanes->planned[lane],
                            .members = lanes->entries->members,
                            .member_count = 1,
                            .plan = lanes->plan};
}

static const struct snapshot_config *config_of(const struct sweep_plan *lanes, size_t lane,
                                               const struct plan_outlook *outlook)
{
    return &lanes->jobs[lane].spec.configs[outlook->config];
}

static bool stays(const struct sweep_plan *lanes, size_t lane)
{
    const struct snapshot_job *job = &lanes->jobs[lane];
    const struct plan_job *planned = &lanes->planned[lane];
    return job->status.nodes &&
           (!job->spec.preemptible || (planned->nodes && *planned->nodes == *job->status.nodes &&
                                       planned->chosen.config == job->status.config));
}

static bool takes_over(const struct sweep_plan *lanes, size_t lane, size_t from)
{
    const struct snapshot_job *job = &lanes->jobs[from];
    return *lanes->planned[lane].nodes == *job->status.nodes &&
           snapshot_requests(config_of(lanes, lane, &lanes->planned[lane].chosen)).gpus ==
               snapshot_requests(&job->spec.configs[job->status.config]).gpus;
}

/* The planner takes the lanes for different jobs, but any of them can run any pod. So where it
 * gives one the GPUs of another, nothing changes. */
static struct sweep_plan lanes_at(const struct cycle *cycle, struct snapshot_builder *builder,
                                  const struct plan *plan, size_t first)
{
    const struct queue_entry *entry = &builder->queue->entries[first];
    size_t count = (size_t)entry->lane.count;
    bool *flags = snapshot_builder_own(builder, MEM_NEW(bool, 2 * count));
    struct sweep_plan lanes = {cycle,
                               &builder->snapshot,
                               entry->members[0],
                               entry,
                               &builder->jobs[first],
                               plan,
                               &plan->jobs[first],
                               count,
                               flags,
                               flags + count};
    for (size_t i = 0; i < count; i++) {
        lanes.keeps[i] = stays(&lanes, i);
        lanes.arrives[i] = lanes.planned[i].nodes && !lanes.keeps[i];
    }
    for (size_t from = 0; from < count && entry[from].placed; from++)
        for (size_t i = 0; i < count && !lanes.keeps[from]; i++)
            if (lanes.arrives[i] && takes_over(&lanes, i, from)) {
                lanes.keeps[from] = true;
                lanes.arrives[i] = false;
            }
    return lanes;
}

/* The first lane that is placed, and stays or does not; `count` if there is none. */
static size_t first_placed(const struct sweep_plan *lanes, bool staying)
{
    size_t lane = 0;
    while (lane < lanes->count && !(lanes->entries[lane].placed && lanes->keeps[lane] == staying))
        lane++;
    return lane;
}

/* Pods with no decision go wherever there is room, so an adopted Job is stopped whole. */
static bool goes_on(const struct sweep_plan *lanes)
{
    const struct job_status *status = &lanes->managed->status;
    return first_placed(lanes, true) < lanes->count &&
           (status->attempt || !status->released || first_placed(lanes, false) == lanes->count);
}

static int by_beginning(const void *a, const void *b)
{
    const struct forecast *left = a, *right = b;
    if (left->begins_s != right->begins_s)
        return left->begins_s < right->begins_s ? -1 : 1;
    return left->lane < right->lane ? -1 : 1;
}

static int by_value(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static struct forecast forecast_of(const struct sweep_plan *lanes, size_t lane,
                                   const struct plan_outlook *outlook)
{
    const struct snapshot_job *job = &lanes->jobs[lane];
    double now_s = lanes->cycle->now_s, turns = lanes->entries[lane].lane.turns;
    double begins_s = fmax(outlook->start_s - now_s, 0);
    double ends_s = fmax(outlook->likely_finish_s - now_s, begins_s + 1e-3);
    struct lane_turns dealt = {begins_s, (ends_s - begins_s) / turns, 0};
    if (stays(lanes, lane)) { /* part of its first turn is done */
        dealt.turn_s = (ends_s - begins_s) / (turns * (1 - fmin(job->status.done, 1 - 1e-6)));
        if (turns == 1)
            dealt.turn_s = job->spec.configs[outlook->config].run.median_s;
        dealt.free_s = fmax(ends_s - (turns - 1) * dealt.turn_s, begins_s);
        dealt.turns = 1;
    }
    return (struct forecast){lane, outlook, begins_s, ends_s, dealt};
}

/* Leaves out the lanes that only take over from another: that one will go on instead. */
static size_t drop_successors(struct forecast *forecasts, size_t count)
{
    double *ends_s = MEM_NEW(double, count);
    for (size_t i = 0; i < count; i++)
        ends_s[i] = forecasts[i].ends_s - handover * forecasts[i].dealt.turn_s;
    qsort(ends_s, count, sizeof *ends_s, by_value);
    qsort(forecasts, count, sizeof *forecasts, by_beginning);
    size_t kept = 0, ended = 0;
    for (size_t i = 0; i < count; i++) {
        while (ended < i && ends_s[ended] <= forecasts[i].begins_s)
            ended++;
        if (i - ended >= kept || forecasts[i].dealt.turns)
            forecasts[kept++] = forecasts[i];
    }
    free(ends_s);
    return kept;
}

/* The lanes that will run a pod, in the order of their starts. Returns their number. */
static size_t forecast_lanes(const struct sweep_plan *lanes, bool alternative, struct forecast *out)
{
    size_t count = 0, used = 0;
    for (size_t i = 0; i < lanes->count; i++) {
        (alternative ? plan_weigh_alternative
                     : plan_price)(lanes->plan, (size_t)(&lanes->planned[i] - lanes->plan->jobs));
        const struct plan_outlook *outlook =
            alternative ? &lanes->planned[i].alternative : &lanes->planned[i].chosen;
        if (outlook->known)
            out[count++] = forecast_of(lanes, i, outlook);
    }
    count = count ? drop_successors(out, count) : 0;
    struct lane_turns *turns = MEM_NEW(struct lane_turns, count);
    int left = managed_job_pods_left(lanes->managed);
    for (size_t i = 0; i < count; i++) {
        turns[i] = out[i].dealt;
        left -= turns[i].turns;
    }
    lanes_deal(turns, count, left);
    for (size_t i = 0; i < count; i++) {
        out[i].dealt = turns[i];
        if (turns[i].turns)
            out[used++] = out[i];
    }
    free(turns);
    return used;
}

/* Turns that a lane takes beyond those planned for it pay the prices of their own hours. */
static double energy_cost(const struct sweep_plan *lanes, const struct forecast *lane, double share)
{
    const struct cost *cost = &lane->outlook->cost;
    if (share <= 1)
        return share * cost->energy;
    double now_s = lanes->cycle->now_s;
    double watts = cost->energy_kwh * JOULES_PER_KWH / (lane->ends_s - lane->begins_s);
    return cost->energy + watts * tariff_cost_per_watt(lanes->snapshot->prices.tariff,
                                                       now_s + lane->ends_s,
                                                       now_s + lane->dealt.free_s);
}

/* Each lane uses what it was planned to, in proportion to its time. The last to end is the end. */
static struct plan_outlook add_up(const struct sweep_plan *lanes, const struct forecast *forecasts,
                                  size_t count)
{
    struct plan_outlook sum = {.known = true, .start_s = forecasts[0].outlook->start_s};
    const struct forecast *last = forecasts;
    for (const struct forecast *lane = forecasts; lane < forecasts + count; lane++) {
        const struct cost *cost = &lane->outlook->cost;
        double share = (lane->dealt.free_s - lane->begins_s) / (lane->ends_s - lane->begins_s);
        cost_add(&sum.cost, &(struct cost){.energy_kwh = share * cost->energy_kwh,
                                           .gpu_joules = share * cost->gpu_joules,
                                           .energy = energy_cost(lanes, lane, share),
                                           .rent = share * cost->rent,
                                           .interruption = share * cost->interruption});
        last = lane->dealt.free_s > last->dealt.free_s ? lane : last;
    }
    double begins_s = lanes->cycle->now_s + last->begins_s;
    double spread = (last->outlook->finish_p90_s - begins_s) / (last->ends_s - last->begins_s);
    struct cost_run run = {.start_s = begins_s,
                           .work = {.median_s = fmax(last->dealt.free_s - last->begins_s, 1e-3),
                                    .sigma = log(fmax(spread, 1)) / duration_sigmas_for(0.9)}};
    struct job_costs costs = managed_job_costs(lanes->managed, lanes->cycle->config);
    const struct snapshot_job_spec *spec = &lanes->jobs[0].spec;
    /* An estimate tries other deadlines. */
    costs.deadline_s = spec->deadline_s + lanes->managed->sweep.margin_s;
    costs.delay_per_s = 0;
    struct cost timing = cost_of_run(NULL, &costs, &run, COST_SHARE);
    cost_add(&sum.cost, &timing);
    sum.finish_s = begins_s + duration_mean_s(run.work);
    sum.likely_finish_s = begins_s + run.work.median_s;
    sum.finish_p90_s = begins_s + duration_quantile_s(run.work, 0.9);
    sum.on_time_chance = 1 - timing.miss_chance;
    return sum;
}

static const struct gpu_node *node_of(const struct sweep_plan *lanes, size_t lane)
{
    return &lanes->cycle->inventory.nodes[*lanes->planned[lane].nodes];
}

/* Of the lanes that the plan starts, those that can start in one step, with `skip_staying` not
 * counting those that run on. They have equal GPU counts. Pods for nodes that have yet to be added
 * must select their pool, so these come one pool at a time, after the others. */
static size_t list_starts(const struct sweep_plan *lanes, bool skip_staying, size_t *out)
{
    size_t count = 0;
    for (int upcoming = 0; upcoming < 2 && !count; upcoming++)
        for (size_t i = 0; i < lanes->count; i++) {
            if (!lanes->planned[i].nodes || (skip_staying && !lanes->arrives[i]) ||
                node_of(lanes, i)->upcoming != upcoming)
                continue;
            size_t lead = count ? out[0] : i;
            if (snapshot_requests(config_of(lanes, i, &lanes->planned[i].chosen)).gpus ==
                    snapshot_requests(config_of(lanes, lead, &lanes->planned[lead].chosen)).gpus &&
                (!upcoming || node_of(lanes, i)->pool == node_of(lanes, lead)->pool))
                out[count++] = i;
        }
    return count;
}

static void set_config(struct whole *whole, size_t index, const struct snapshot_config *like,
                       size_t pods)
{
    whole->sets[index] = like->pod_sets[0];
    whole->sets[index].count = (int)pods;
    whole->configs[index] = *like;
    whole->configs[index].pod_sets = &whole->sets[index];
}

/* The plan's shape is that of the lanes which start now, or else of all that will run. */
static void describe_start(const struct sweep_plan *lanes, struct snapshot_builder *builder,
                           const struct forecast *forecasts, size_t used, struct whole *whole)
{
    size_t *starts = MEM_NEW(size_t, lanes->count), count = list_starts(lanes, false, starts);
    whole->planned.nodes = count ? snapshot_builder_own(builder, MEM_NEW(int, count)) : NULL;
    for (size_t i = 0; i < count; i++)
        whole->planned.nodes[i] = *lanes->planned[starts[i]].nodes;
    for (; !whole->planned.nodes && count < used; count++)
        starts[count] = forecasts[count].lane;
    int *types = MEM_NEW(int, count);
    for (size_t i = 0; i < count; i++)
        types[i] = config_of(lanes, starts[i], &lanes->planned[starts[i]].chosen)->type;
    const struct plan_job *lead = &lanes->planned[starts[0]];
    set_config(whole, 1, config_of(lanes, starts[0], &lead->chosen), count);
    whole->planned.chosen.config = 1;
    whole->planned.reason = lead->reason;
    whole->planned.reservation = lead->reservation;
    whole->shape = sweep_shape(lanes->cycle, types, count, whole->sets[1].requests.gpus);
    snapshot_builder_own(builder, whole->shape.items);
    free(types);
    free(starts);
}

/* Each lane's alternative leaves the others where they are, so they add up only if those wait. */
static void describe_alternative(const struct sweep_plan *lanes, struct forecast *forecasts,
                                 struct whole *whole)
{
    size_t used =
        whole->planned.nodes && lanes->count > 1 ? 0 : forecast_lanes(lanes, true, forecasts);
    if (!used)
        return;
    whole->planned.alternative = add_up(lanes, forecasts, used);
    whole->planned.alternative.config = 2;
    set_config(whole, 2, config_of(lanes, forecasts[0].lane, forecasts[0].outlook), used);
}

struct verdict sweep_verdict(const struct cycle *cycle, struct snapshot_builder *builder,
                             const struct plan *plan, size_t first)
{
    const struct sweep_plan lanes = lanes_at(cycle, builder, plan, first);
    bool continues = goes_on(&lanes);
    size_t lead = lanes.entries->placed ? first_placed(&lanes, continues) : 0;
    struct verdict verdict = verdict_of(&lanes, lead);
    struct forecast *forecasts = MEM_NEW(struct forecast, lanes.count);
    size_t used = forecast_lanes(&lanes, false, forecasts);
    if (!used && !continues) {
        free(forecasts);
        return verdict;
    }
    struct whole *whole = snapshot_builder_own(builder, MEM_NEW(struct whole, 1));
    whole->job = *verdict.job;
    if (used)
        whole->planned.chosen = add_up(&lanes, forecasts, used);
    whole->job.spec.configs = whole->configs;
    whole->job.spec.config_count = COUNT_OF(whole->configs);
    whole->job.status.config = 0;
    for (size_t i = 0; i < COUNT_OF(whole->configs); i++)
        set_config(
            whole, i,
            &verdict.job->spec.configs[lanes.entries->placed ? verdict.job->status.config : 0], 1);
    if (continues) {
        whole->planned.nodes = (int *)whole->job.status.nodes;
    } else {
        describe_start(&lanes, builder, forecasts, used, whole);
        describe_alternative(&lanes, forecasts, whole);
    }
    free(forecasts);
    verdict.job = &whole->job;
    verdict.planned = &whole->planned;
    verdict.shape = &whole->shape;
    verdict.plan = NULL;
    return verdict;
}

static void stop_lane(const struct sweep_plan *lanes, size_t lane,
                      const struct job *const *arrivals)
{
    struct managed_job *managed = lanes->managed;
    const struct pod *pod = lanes->entries[lane].lane.pod;
    const struct job *successor = arrivals[*lanes->jobs[lane].status.nodes];
    struct verdict verdict = verdict_of(lanes, lane);
    struct announcement why =
        explain_stop(managed->job, &verdict, successor == managed->job ? NULL : successor);
    const char *node = lanes->cycle->inventory.nodes[*lanes->jobs[lane].status.nodes].name;
    managed_job_announce(managed, why.warning, why.reason, "%s %s: %s", pod ? "Pod" : "On node",
                         pod ? pod->object.name : node, why.message);
    free(why.message);
    if (pod)
        sweep_stop_pod(lanes->cycle, managed, pod);
    else
        sweep_remove_lane(managed, node);
    managed->sweep.narrowed = true;
}

/* Nothing wakes a pod that was refused for lack of a lane, so such pods must be gone first. */
static bool may_widen(const struct sweep_plan *lanes, const struct gpu_node *to)
{
    const struct managed_job *managed = lanes->managed;
    const struct pod_counts *pods = &managed->pods;
    int count = (int)managed->status.nodes.count;
    if (!managed->status.released)
        return (to->upcoming ? to->pool : NULL) == assumed_gpus_pool(lanes->cycle, managed);
    return !pods->unschedulable && pods->staying + pods->unbound <= count &&
           job_pods_wanted(managed->job, managed_job_succeeded(managed)) <= count &&
           (!to->upcoming || pods->staying == count);
}

/* Each lane leaves time for its own overrun, but not for that of a lane which it follows. */
static void keep_margin(struct cycle *cycle, const struct sweep_plan *lanes,
                        const struct verdict *verdict)
{
    const struct plan_outlook *whole = &verdict->planned->chosen;
    double confidence = verdict->job->spec.confidence,
           run_s = whole->likely_finish_s - whole->start_s;
    bool by_choice = false;
    for (size_t i = 0; i < lanes->count; i++)
        by_choice |= lanes->planned[i].reason == REASON_CHEAPER_POWER ||
                     lanes->planned[i].reason == REASON_SHARED_NODE;
    if (!by_choice || !whole->known || whole->on_time_chance >= confidence - 0.01)
        return;
    double sigma = log((whole->finish_p90_s - whole->start_s) / run_s) / duration_sigmas_for(0.9);
    double margin_s =
        duration_quantile_s((struct duration){.median_s = run_s, .sigma = sigma}, confidence) -
        run_s;
    if (margin_s <= 1.1 * lanes->managed->sweep.margin_s)
        return;
    lanes->managed->sweep.margin_s = margin_s;
    cycle_replan_due(cycle, cycle->now_s + 1e-3);
}

void sweep_verdict_follow(struct cycle *cycle, struct snapshot_builder *builder,
                          const struct plan *plan, size_t first, const struct verdict *verdict,
                          const struct job *const *arrivals)
{
    const struct sweep_plan lanes = lanes_at(cycle, builder, plan, first);
    struct managed_job *managed = lanes.managed;
    keep_margin(cycle, &lanes, verdict);
    if (!goes_on(&lanes) || cycle->options->dry_run)
        return;
    size_t *starts = MEM_NEW(size_t, lanes.count), count = list_starts(&lanes, true, starts);
    count = count && may_widen(&lanes, node_of(&lanes, starts[0])) ? count : 0;
    for (size_t i = 0; i < lanes.count && lanes.entries[i].placed; i++)
        if (!lanes.keeps[i])
            stop_lane(&lanes, i, arrivals);
    for (size_t i = 0; i < count; i++)
        names_add(&managed->status.nodes, node_of(&lanes, starts[i])->name);
    free(starts);
    if (count)
        managed->sweep.widened_s = cycle->now_s;
    if (count || managed->sweep.narrowed)
        sweep_restate(cycle, managed);
}
