/* The schedule books every job for its mean time, and stops none that is still locked. Neither
 * tells a waiting job the truth:
 *
 * - Behind vague jobs it starts when the first of many ends. So the head of each GPU type's queue
 *   is played through with several draws of all run times.
 * - Behind a job that will be stopped for it, it starts when that job's lock runs out. */
#include "forecast.h"

#include <stdlib.h>
#include <sys/param.h>

#include "andreas/base/digest.h"
#include "andreas/base/mem.h"
#include "job_plan.h"

/* Below this chance of being on time, a job is worth a stop. */
#define PRESSED_CHANCE 0.9

enum {
    DRAWS = 19, /* a prime, so that any stride visits each quantile once */
    HEAD = 32,  /* of a queue; the jobs behind it move as its last one does */
    MOST_PRESSED = 64,
};

struct ending {
    double time_s;
    int node, gpus;
};

struct waiter {
    const struct schedule_job *job;
    struct plan_outlook *outlook;
    double starts_s[DRAWS]; /* from now */
};

struct forecaster {
    const struct schedule *schedule;
    struct plan *plan;
    double sigmas[DRAWS];
    int *idle; /* GPUs, by node */
    struct ending *endings;
    size_t ending_count;
};

static const struct snapshot_config *first_config(const struct schedule_job *job)
{
    return assignment_config(job, &job->plan.runs[0].assignment);
}

static struct duration work_of(const struct schedule_job *job)
{
    const struct node_assignment *assignment = &job->plan.runs[0].assignment;
    return duration_times(job_work(job, assignment->config)->share, assignment->run_s);
}

/* The same at every plan, so that a forecast moves only for a reason. */
static double drawn_s(const struct forecaster *forecast, const struct schedule_job *job,
                      size_t draw)
{
    uint64_t key = digest_word(1, job->input->spec.id);
    size_t at = (key % DRAWS + draw * (1 + key / DRAWS % (DRAWS - 1))) % DRAWS;
    double run_s = duration_at_sigmas_s(work_of(job), forecast->sigmas[at]);
    return job->plan.count > 1 ? lesser(run_s, job->plan.runs[0].end_s) : run_s;
}

static int by_time(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

static double chance_by(const double *starts_s, size_t count, struct duration work, double time_s)
{
    double sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += time_s > starts_s[i] ? 1 - duration_chance_over(work, time_s - starts_s[i]) : 0;
    return sum / (double)count;
}

static double finish_by_s(const double *starts_s, size_t count, struct duration work, double chance)
{
    double own_s = duration_quantile_s(work, chance);
    double low_s = starts_s[0] + own_s, high_s = starts_s[count - 1] + own_s;
    while (high_s - low_s > 1e-3 * low_s + SLIVER_S) {
        double middle_s = sqrt((low_s + SLIVER_S) * high_s);
        *(chance_by(starts_s, count, work, middle_s) < chance ? &low_s : &high_s) = middle_s;
    }
    return high_s;
}

/* For a job of one leg that starts at one of these times, which are in order. */
static void restate(const struct schedule *schedule, const struct schedule_job *job,
                    const double *starts_s, size_t count, struct plan_outlook *outlook)
{
    schedule->jobs[job - schedule->jobs].forecast_moved = true;
    struct duration work = work_of(job);
    struct cost timing = {0};
    double mean_s = 0, now_s = schedule->now_s;
    for (size_t i = 0; i < count; i++) {
        struct cost_run run = {.start_s = starts_s[i], .work = work};
        struct cost cost = cost_of_timing(&job->costs, &run, 0, 0);
        cost_add(&timing, &cost);
        mean_s += starts_s[i] / (double)count;
    }
    outlook->cost.lateness = timing.lateness / (double)count;
    outlook->cost.late_s = timing.late_s / (double)count;
    outlook->cost.delay = timing.delay / (double)count;
    outlook->start_s = outlook->legs[0].start_s = now_s + starts_s[count / 2];
    outlook->finish_s = now_s + mean_s + duration_mean_s(work);
    outlook->likely_finish_s = now_s + finish_by_s(starts_s, count, work, 0.5);
    outlook->legs[0].end_s = outlook->likely_finish_s;
    outlook->finish_p90_s = now_s + finish_by_s(starts_s, count, work, 0.9);
    if (isfinite(job->costs.deadline_s))
        outlook->on_time_chance = chance_by(starts_s, count, work, job->costs.deadline_s);
}

/* Every pod is taken to be like the first. */
static int pods_on(const struct forecaster *forecast, const struct schedule_job *job, int node)
{
    const struct schedule *schedule = forecast->schedule;
    const struct snapshot_config *config = first_config(job);
    bool open = schedule->nodes[node].rank >= 0 &&
                (!schedule->nodes[node].rented || job->plan.runs[0].assignment.rents) &&
                schedule->snap->nodes[node].spec.type == config->type &&
                snapshot_allows(config->pod_sets, node);
    return open ? MAX(forecast->idle[node], 0) / MAX(config->pod_sets->requests.gpus, 1) : 0;
}

static void list_running(struct forecaster *forecast, int type, size_t draw)
{
    const struct schedule *schedule = forecast->schedule;
    const struct pool *pool = &schedule->pools[type];
    for (int rank = pool->first; rank < pool->first + pool->count; rank++)
        forecast->idle[schedule->by_merit[rank]] =
            schedule->nodes[schedule->by_merit[rank]].timeline.limit.gpus;
    forecast->ending_count = 0;
    for (size_t j = 0; j < schedule->snap->job_count; j++) {
        const struct schedule_job *job = &schedule->jobs[j];
        if (!job_plan_starts_now(&job->plan) || first_config(job)->type != type)
            continue;
        double end_s = drawn_s(forecast, job, draw);
        for (struct node_cursor at = assignment_cursor(job, &job->plan.runs[0].assignment);
             node_cursor_next(&at);) {
            forecast->idle[at.node] -= at.used.gpus;
            forecast->endings[forecast->ending_count++] =
                (struct ending){end_s, at.node, at.used.gpus};
        }
    }
    qsort(forecast->endings, forecast->ending_count, sizeof(struct ending), by_time);
}

/* After the endings that are past, of which there are `next`. */
static void add_ending(struct forecaster *forecast, size_t next, struct ending ending)
{
    struct ending *endings = forecast->endings;
    size_t at = forecast->ending_count++;
    for (; at > next && endings[at - 1].time_s > ending.time_s; at--)
        endings[at] = endings[at - 1];
    endings[at] = ending;
}

/* Each starts in its turn, once enough has ended. */
static void play(struct forecaster *forecast, int type, struct waiter *waiters, size_t count,
                 size_t draw)
{
    const struct schedule *schedule = forecast->schedule;
    const int *nodes = schedule->by_merit + schedule->pools[type].first;
    list_running(forecast, type, draw);
    double time_s = 0;
    size_t next = 0;
    for (struct waiter *waiter = waiters; waiter < waiters + count; waiter++) {
        const struct snapshot_config *config = first_config(waiter->job);
        int wanted = snapshot_pod_count(config), room = 0;
        for (int i = 0; i < schedule->pools[type].count; i++)
            room += pods_on(forecast, waiter->job, nodes[i]);
        /* If the first has room now, something other than GPUs holds it back. */
        for (; (room < wanted || !next) && next < forecast->ending_count; next++) {
            struct ending ending = forecast->endings[next];
            room -= pods_on(forecast, waiter->job, ending.node);
            forecast->idle[ending.node] += ending.gpus;
            room += pods_on(forecast, waiter->job, ending.node);
            time_s = ending.time_s;
        }
        waiter->starts_s[draw] = (room < wanted ? waiter->job->plan.runs[0].start_s : time_s) +
                                 schedule->snap->start_delay_s;
        double end_s = waiter->starts_s[draw] + drawn_s(forecast, waiter->job, draw);
        for (int i = 0; i < schedule->pools[type].count && wanted; i++) {
            int pods = MIN(pods_on(forecast, waiter->job, nodes[i]), wanted);
            int gpus = pods * config->pod_sets->requests.gpus;
            wanted -= pods;
            forecast->idle[nodes[i]] -= gpus;
            if (pods)
                add_ending(forecast, next, (struct ending){end_s, nodes[i], gpus});
        }
    }
}

struct timed_job {
    double start_s;
    size_t job;
};

static void play_queue(struct forecaster *forecast, int type, const struct timed_job *queue,
                       size_t count)
{
    const struct schedule *schedule = forecast->schedule;
    struct waiter waiters[HEAD];
    size_t head = MIN(count, HEAD), most_endings = 0;
    for (size_t i = 0; i < head; i++) {
        waiters[i].job = &schedule->jobs[queue[i].job];
        waiters[i].outlook = &forecast->plan->jobs[queue[i].job].chosen;
        most_endings += (size_t)snapshot_pod_count(first_config(waiters[i].job));
    }
    for (size_t j = 0; j < schedule->snap->job_count; j++)
        if (job_plan_starts_now(&schedule->jobs[j].plan))
            most_endings += (size_t)snapshot_pod_count(first_config(&schedule->jobs[j]));
    forecast->endings = mem_resize(forecast->endings, most_endings, sizeof(struct ending));
    for (size_t draw = 0; draw < DRAWS; draw++)
        play(forecast, type, waiters, head, draw);
    for (struct waiter *waiter = waiters; waiter < waiters + head; waiter++) {
        qsort(waiter->starts_s, DRAWS, sizeof(double), by_time);
        restate(schedule, waiter->job, waiter->starts_s, DRAWS, waiter->outlook);
    }
    for (size_t i = head; i < count; i++) {
        double start_s =
            waiters[head - 1].starts_s[DRAWS / 2] + queue[i].start_s - queue[head - 1].start_s;
        restate(schedule, &schedule->jobs[queue[i].job], &start_s, 1,
                &forecast->plan->jobs[queue[i].job].chosen);
    }
}

static bool can_be_restated(const struct forecaster *forecast, size_t j)
{
    const struct schedule_job *job = &forecast->schedule->jobs[j];
    return forecast->plan->jobs[j].chosen.known && job->plan.count == 1 &&
           !job->input->spec.endless;
}

static void correct_for_doubt(struct forecaster *forecast, const bool *queued)
{
    const struct schedule *schedule = forecast->schedule;
    const struct snapshot *snap = schedule->snap;
    bool *vague = MEM_NEW(bool, snap->type_count);
    struct timed_job *queue = NULL;
    for (const struct schedule_job *job = schedule->jobs; job < schedule->jobs + snap->job_count;
         job++)
        if (job->vague && job_plan_starts_now(&job->plan))
            vague[first_config(job)->type] = true;
    for (size_t type = 0; type < snap->type_count; type++) {
        size_t count = 0;
        for (size_t j = 0; vague[type] && j < snap->job_count; j++)
            if (queued[j] && can_be_restated(forecast, j) &&
                first_config(&schedule->jobs[j])->type == (int)type)
                *MEM_PUSH(queue, count) =
                    (struct timed_job){schedule->jobs[j].plan.runs[0].start_s, j};
        if (!count)
            continue;
        for (size_t i = 0; i < DRAWS; i++)
            forecast->sigmas[i] = duration_sigmas_for(((double)i + 0.5) / DRAWS);
        qsort(queue, count, sizeof *queue, by_time);
        play_queue(forecast, (int)type, queue, count);
        free(queue);
        queue = NULL;
    }
    free(vague);
}

static double cost_of_time(const struct schedule_job *job, double start_s)
{
    struct cost cost = cost_of_timing(
        &job->costs, &(struct cost_run){.start_s = start_s, .work = work_of(job)}, 0, 0);
    return cost_total(&cost);
}

/* Takes from `locked` the jobs that lose less by making way than this one gains. */
static void stop_for(struct forecaster *forecast, size_t j, struct timed_job *locked, size_t count)
{
    const struct schedule *schedule = forecast->schedule;
    const struct schedule_job *job = &schedule->jobs[j];
    const struct snapshot_config *config = first_config(job);
    struct plan_outlook *outlook = &forecast->plan->jobs[j].chosen;
    double run_s = duration_mean_s(work_of(job)), loss = 0, start_s = 0;
    double lateness = job->forecast_moved ? outlook->cost.lateness
                                          : job_plan_timing(schedule, job, &job->plan).lateness;
    int wanted = snapshot_pod_count(config);
    for (size_t n = 0; n < schedule->snap->node_count; n++) {
        forecast->idle[n] = schedule->nodes[n].idle_gpus;
        wanted -= pods_on(forecast, job, (int)n);
    }
    bool *taken = MEM_NEW(bool, count);
    for (size_t i = 0; i < count && wanted > 0; i++) {
        const struct schedule_job *victim = &schedule->jobs[locked[i].job];
        if (isinf(locked[i].start_s) ||
            assignment_config(victim, &victim->current)->type != config->type)
            continue;
        double free_s =
            locked[i].start_s + schedule->snap->stop_delay_s + schedule->snap->start_delay_s;
        double pause_s = run_s + victim->input->spec.restart_s + victim->input->status.lost_s;
        double its_loss = cost_of_time(victim, pause_s) - cost_of_time(victim, 0);
        if (loss + its_loss >= lateness - cost_of_time(job, free_s))
            continue;
        for (struct node_cursor at = assignment_cursor(victim, &victim->current);
             node_cursor_next(&at);) {
            wanted += pods_on(forecast, job, at.node);
            forecast->idle[at.node] += at.used.gpus;
            wanted -= pods_on(forecast, job, at.node);
            taken[i] |= snapshot_allows(config->pod_sets, at.node);
        }
        loss += taken[i] ? its_loss : 0;
        start_s = taken[i] ? free_s : start_s;
    }
    if (wanted <= 0 && start_s > 0 && schedule->now_s + start_s < outlook->start_s) {
        restate(schedule, job, &start_s, 1, outlook);
        for (size_t i = 0; i < count; i++)
            locked[i].start_s = taken[i] ? INFINITY : locked[i].start_s;
    }
    free(taken);
}

static void correct_for_locks(struct forecaster *forecast, const bool *queued)
{
    const struct schedule *schedule = forecast->schedule;
    struct timed_job *locked = NULL;
    size_t count = 0, pressed = 0;
    for (size_t j = 0; j < schedule->snap->job_count; j++) {
        const struct schedule_job *job = &schedule->jobs[j];
        if (job->pinned && job->input->spec.preemptible && job->plan.count)
            *MEM_PUSH(locked, count) =
                (struct timed_job){job->input->status.locked_until_s - schedule->now_s, j};
    }
    if (count)
        qsort(locked, count, sizeof *locked, by_time);
    for (size_t j = 0; count && j < schedule->snap->job_count && pressed < MOST_PRESSED; j++)
        if (queued[j] && can_be_restated(forecast, j) &&
            forecast->plan->jobs[j].chosen.on_time_chance < PRESSED_CHANCE) {
            stop_for(forecast, j, locked, count);
            pressed++;
        }
    free(locked);
}

void forecast_correct(const struct schedule *schedule, const bool *queued, struct plan *plan)
{
    struct forecaster forecast = {schedule, plan, .idle = MEM_NEW(int, schedule->snap->node_count)};
    correct_for_doubt(&forecast, queued);
    correct_for_locks(&forecast, queued);
    free(forecast.endings);
    free(forecast.idle);
}

void forecast_price(const struct schedule_job *job, struct cost as_booked,
                    struct plan_outlook *outlook)
{
    if (job->forecast_moved) {
        as_booked.lateness = outlook->cost.lateness;
        as_booked.late_s = outlook->cost.late_s;
        as_booked.delay = outlook->cost.delay;
    }
    outlook->cost = as_booked;
}
