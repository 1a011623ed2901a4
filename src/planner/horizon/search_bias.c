#include "search_bias.h"

/* Shares of a job's electricity. The first is charged for using up all of its slack, the second
 * for a stop, and the third for each second past a deadline that is free to miss. */
#define HASTE 0.02
#define STOP_FEE 0.002
#define OVERDUE 0.1
/* A stop also costs this many times the electricity of its restart. */
#define RESTART_FEE 2
/* Ending with less than its confidence costs a job this many times the electricity of its safest
 * run. */
#define DOUBT_FEE 2
/* Among vague jobs and newcomers, lateness is planned for as if it cost this many times more: a job
 * that proves long has by then let others go first. */
#define CAUTION 2
/* And a job that cannot be stopped pays this share of its electricity to be the first such on a
 * node, which it may keep from a wide job for days. */
#define SCATTER_FEE 0.5
/* On a full cluster, a start that lies ahead may slip by this share of the run. */
#define SLIP 0.3
/* A GPU of a type that is fully busy costs this many times its electricity to hold later on. With
 * more GPUs of it than this, that falls with their square root, as the swings of its load do. */
#define SCARCITY 0.3
#define FEW_GPUS 48

/* The share of the whole cluster's throughput that the job needs from now until it is due. */
static double needed_share(const struct schedule_job *job)
{
    return job->cluster_s > 0 ? job->cluster_s / greater(job->costs.deadline_s, job->shortest_s)
                              : 0;
}

/* What it costs newcomers that a GPU is held. A busy type always has a small price. The second term
 * sets in only as the work that is due nears the whole cluster's throughput, and grows with what is
 * at stake. Busy GPUs would be a poor sign of that, since the plan itself sets them. */
static void price_scarcity(struct schedule *schedule)
{
    const struct snapshot *snap = schedule->snap;
    double pressure = 0, late_per_s = 0;
    for (const struct schedule_job *job = schedule->jobs; job < schedule->jobs + snap->job_count;
         job++) {
        pressure += needed_share(job);
        if (isfinite(job->costs.deadline_s))
            late_per_s += job->costs.late_per_s / (double)snap->job_count;
    }
    double overload = pow(lesser(pressure, 1), 6);
    for (size_t type = 0; type < snap->type_count; type++) {
        const struct pool *pool = &schedule->pools[type];
        double power_per_s = pool->full_gpu_watts * schedule->prices.price_scale;
        double stake_per_s = sqrt(power_per_s * late_per_s);
        double busy = pool->load * pool->load;
        double swing = sqrt(FEW_GPUS / greater(pool->gpus, FEW_GPUS));
        schedule->scarcity[type] =
            SCARCITY * busy * (swing * power_per_s + busy * overload * stake_per_s);
    }
}

static struct search_bias bias_of(const struct schedule *schedule, const struct schedule_job *job)
{
    const struct job_costs *costs = &job->costs;
    double min_saving = schedule->snap->min_saving;
    struct search_bias bias = {
        .wait_fee = min_saving,
        .rent_risk = 1,
        .stop_fee = STOP_FEE * job->money_per_s * job->frugal_s +
                    (min_saving + RESTART_FEE * job->money_per_s * costs->restart_s),
        .doubt_fee = job->input->spec.confidence > 0 && isfinite(costs->deadline_s)
                         ? DOUBT_FEE * job->safest_cost
                         : 0,
        .slip = SLIP * schedule->load,
        .scarcity = schedule->scarcity,
    };
    if (schedule->vague && schedule->prices.expects_arrivals) {
        bias.caution_per_s = job->vague ? CAUTION * costs->late_per_s : 0;
        if (!job->input->spec.preemptible)
            bias.scatter_fee = SCATTER_FEE * job->money_per_s * job->shortest_s;
    }
    /* A delay cost gives a job all the haste it needs. Any other must still end some day. */
    if (costs->delay_per_s > 0)
        return bias;
    bias.idle_per_s = job->eager ? job->money_per_s
                                 : HASTE * job->money_per_s * job->shortest_s /
                                       fmax(costs->deadline_s, job->shortest_s + SLIVER_S);
    bias.overdue_per_s = costs->late_per_s > 0 ? 0 : OVERDUE * job->money_per_s;
    return bias;
}

void search_bias_init(struct schedule *schedule)
{
    price_scarcity(schedule);
    for (size_t j = 0; j < schedule->snap->job_count; j++)
        schedule->jobs[j].bias = bias_of(schedule, &schedule->jobs[j]);
}

double search_bias_slip_s(const struct schedule_job *job, double start_s)
{
    return job->bias.slip * lesser(start_s, job->shortest_s);
}

/* What spreading a finish evenly, this far either way, adds to its time past the deadline. */
static double spread_late_s(double over_s, double spread_s)
{
    double within_s = spread_s - fabs(over_s);
    return within_s > 0 ? within_s * within_s / (4 * spread_s) : 0;
}

static double lateness_bias(const struct schedule_job *job, const struct run_span *last)
{
    double over_s = last->end_s - job->costs.deadline_s;
    double margin_s = assignment_margin_s(job, &last->assignment);
    double spread_s = margin_s + search_bias_slip_s(job, last->start_s);
    if (over_s <= -spread_s)
        return 0;
    double slipped_s = spread_late_s(over_s, spread_s);
    return job->costs.late_per_s * (slipped_s - spread_late_s(over_s, margin_s)) +
           job->bias.overdue_per_s * (greater(over_s, 0) + slipped_s);
}

/* The fee is more than any saving of electricity, and is for running slowly in a plan that lacks
 * the job's confidence. Waiting is free of it, or every vague job would go before those that are
 * truly late; such a job is offered no start but the first that has room. */
static double confidence_bias(const struct schedule_job *job, const struct job_plan *plan)
{
    const struct run_span *first = &plan->runs[0], *last = &plan->runs[plan->count - 1];
    double needed_s = last->end_s + assignment_margin_s(job, &last->assignment);
    if (job->bias.doubt_fee <= 0 || needed_s <= job->costs.deadline_s + SLIVER_S)
        return 0;
    needed_s -= last->start_s - (plan->count == 2 ? first->end_s - first->start_s : 0);
    bool too_slow =
        job->safest_s <= job->costs.deadline_s && needed_s > job->costs.deadline_s + SLIVER_S;
    return job->bias.doubt_fee * (too_slow + greater(needed_s / job->safest_s - 1, 0));
}

double search_bias_of_plan(const struct schedule_job *job, const struct job_plan *plan)
{
    const struct search_bias *bias = &job->bias;
    const struct run_span *first = &plan->runs[0], *last = &plan->runs[plan->count - 1];
    bool stays = first->assignment.stays;
    double idle_s = stays ? first->start_s : greater(first->start_s, first->assignment.ready_s);
    if (plan->count == 2)
        idle_s += last->start_s - first->end_s;
    int stops = plan->count - 1 + (job->input->status.nodes && !stays);
    return lateness_bias(job, last) + confidence_bias(job, plan) + bias->idle_per_s * idle_s +
           bias->stop_fee * stops + (first->start_s > 0 ? bias->wait_fee : 0) +
           (first->assignment.scatters ? bias->scatter_fee : 0);
}
