/* Shares, reclaim, priorities and reservations, each under every policy. */
#include "andreas/base/mem.h"
#include "andreas/base/rng.h"
#include "support/check.h"
#include "support/plan_world.h"

static struct world world;
static struct world *const w = &world;
static enum policy policy;

enum {
    A = 1,
    B,
    C,
    D
};

static void set_up(int nodes, int gpus)
{
    world_init(w);
    w->request.policy = policy;
    w->snap.team_count = WORLD_TEAMS;
    while (nodes--)
        world_node(w, 0, gpus);
}

/* Stoppable, 10 h long, and due in 11. */
static struct snapshot_job *job(int team, int gpus)
{
    struct snapshot_job *added = world_job(w, gpus, 10 * HOUR, 11 * HOUR);
    added->spec.team = team;
    added->spec.preemptible = true;
    added->spec.restart_s = 60;
    return added;
}

static struct snapshot_job *running(int team, int gpus, int node)
{
    struct snapshot_job *added = job(team, gpus);
    world_place(w, added, node);
    return added;
}

static struct snapshot_job *unstoppable(struct snapshot_job *added)
{
    added->spec.preemptible = false;
    return added;
}

static struct snapshot_job *greedy(struct snapshot_job *added)
{
    added->spec.late_cost_per_s = 1000 / HOUR;
    added->spec.deadline_s = w->request.now_s + HOUR;
    return added;
}

static int held(int team)
{
    int gpus = 0;
    for (const struct snapshot_job *each = w->jobs; each < w->jobs + w->snap.job_count; each++)
        if (each->spec.team == team && each->status.nodes)
            gpus += snapshot_requests(&each->spec.configs[each->status.config]).gpus;
    return gpus;
}

static const struct plan_job *planned(const struct snapshot_job *which)
{
    return &w->plan.jobs[which - w->jobs];
}

/* Plans and follows the plan. Returns how many running jobs it stopped, but for those that `greedy`
 * and `rg` swap within a team. */
static int step(void)
{
    int stops = 0;
    world_plan(w);
    for (size_t j = 0; j < w->snap.job_count; j++)
        stops += w->plan.jobs[j].stop != STOP_BY_COST ||
                 (policy != POLICY_GREEDY && policy != POLICY_RG && w->jobs[j].status.nodes &&
                  !w->plan.jobs[j].nodes);
    world_follow(w);
    return stops;
}

static void expect_calm(void)
{
    for (int i = 0; i < 5; i++) {
        int before = held(A);
        world_advance(w, 60);
        assert_int_equal(step(), 0);
        assert_true(held(A) >= before);
    }
}

static void one_team_may_fill_the_cluster_and_another_gets_half(void)
{
    set_up(2, 4);
    for (int i = 0; i < 20; i++)
        greedy(job(A, 1));
    step();
    assert_int_equal(held(A), 8);
    for (int i = 0; i < 6; i++)
        job(B, 1)->spec.late_cost_per_s = 0;
    assert_int_equal(step(), 4);
    assert_int_equal(held(B), 4);
    for (size_t j = 0; j < w->snap.job_count; j++)
        assert_true(w->jobs[j].status.nodes || w->plan.jobs[j].reason == REASON_SHARE);
    assert_int_equal(w->plan.shares[(size_t)(B - 1) * 2].used, 4);
    assert_int_equal(w->plan.shares[(size_t)(B - 1) * 2].waiting, 2);
    expect_calm();
}

static void freed_gpus_go_to_the_team_that_lacks_them(void)
{
    set_up(1, 4);
    for (int i = 0; i < 4; i++)
        w->configs[unstoppable(greedy(running(A, 1, 0))) - w->jobs][0].run.median_s =
            (i + 1) * HOUR;
    for (int i = 0; i < 10; i++)
        unstoppable(greedy(job(A, 1)));
    struct snapshot_job *pair = job(B, 2);
    step();
    assert_int_equal(planned(pair)->reason, REASON_RECLAIM);
    if (policy == POLICY_HORIZON)
        assert_near(planned(pair)->chosen.start_s, WORLD_NOW_S + 2 * HOUR, 1);
    for (int hour = 1; hour <= 2; hour++) {
        world_advance(w, HOUR);
        step();
        assert_int_equal(held(A), 4 - hour);
    }
    assert_int_equal(held(B), 2);
}

static void a_reclaim_starts_no_loop(void)
{
    set_up(1, 8);
    for (int i = 0; i < 4; i++)
        running(A, 2, 0)->spec.deadline_s += 20 * HOUR;
    job(B, 4);
    assert_int_equal(step(), 2);
    expect_calm();
    struct snapshot_job *more = job(B, 3);
    more->spec.deadline_s += 100 * HOUR;
    expect_calm();
    assert_int_equal(planned(more->status.nodes ? more - 1 : more)->reason, REASON_SHARE);
    assert_int_equal(held(A), 4);
}

static void the_newcomer_gets_the_room_of_victims_from_two_teams(void)
{
    set_up(1, 8);
    for (int i = 0; i < 3; i++)
        greedy(running(A, 2, 0));
    struct snapshot_job *low = greedy(running(B, 2, 0)), *newcomer = job(B, 4);
    newcomer->spec.priority = 10;
    assert_int_equal(step(), 2);
    assert_non_null(newcomer->status.nodes);
    assert_int_equal(planned(low)->stop, STOP_PRIORITY);
    assert_int_equal(held(A), 4);
    expect_calm();
}

static void a_team_is_not_stuck_at_its_guarantee(void)
{
    set_up(2, 8);
    world_guarantee(w, A, 2);
    world_guarantee(w, B, 2);
    for (int i = 0; i < 16; i++) {
        running(A, 1, i / 8);
        job(B, 1);
    }
    step();
    assert_int_equal(held(B), 8);
}

static void spare_gpus_go_first_to_teams_that_need_them_to_be_in_time(void)
{
    static const struct {
        const char *name;
        double due_h;
        int guaranteed, parent_guaranteed, running, held;
    } cases[] = {
        {"in time on its guarantee", 100, 2, 0, 0, 2},
        {"needs a little more", 50, 2, 0, 0, 3},
        {"needs all that it can get", 11, 2, 0, 0, 6},
        {"no deadline", INFINITY, 2, 0, 0, 6},
        {"no guarantee", 100, 0, 0, 0, 5},
        {"its parent's guarantee holds", 100, 2, 4, 0, 4},
        {"nothing is stopped for it", 100, 2, 0, 6, 6},
    };
    for (size_t c = 0; c < COUNT_OF(cases); c++) {
        if (c)
            world_clear(w);
        set_up(1, 12);
        world_guarantee(w, A, 2);
        world_guarantee(w, B, cases[c].guaranteed);
        world_guarantee(w, D, cases[c].parent_guaranteed);
        w->teams[B - 1].parent = cases[c].parent_guaranteed ? D : 0;
        for (int i = 0; i < 12; i++)
            greedy(job(A, 1));
        for (int i = 0; i < 8; i++)
            (i < cases[c].running ? running(B, 1, 0) : job(B, 1))->spec.deadline_s =
                WORLD_NOW_S + cases[c].due_h * HOUR;
        assert_int_equal(step(), 0);
        if (held(B) != cases[c].held || held(A) != 12 - cases[c].held)
            fail_msg("%s: the teams hold %d and %d", cases[c].name, held(A), held(B));
        expect_calm();
    }
}

static void a_team_takes_its_share_once_its_jobs_can_wait_no_longer(void)
{
    set_up(1, 12);
    world_guarantee(w, A, 2);
    world_guarantee(w, B, 2);
    for (int i = 0; i < 12; i++)
        greedy(job(A, 1));
    for (int i = 0; i < 8; i++)
        job(B, 1)->spec.deadline_s += 100 * HOUR;
    step();
    assert_int_equal(held(B), 2);
    for (size_t j = 12; j < w->snap.job_count; j++)
        w->jobs[j].spec.deadline_s -= 100 * HOUR;
    assert_int_equal(step(), 4);
    assert_int_equal(held(B), 6);
    expect_calm();
}

static void a_gang_is_stopped_whole_or_shrunk(void)
{
    for (int elastic = 0; elastic <= 1; elastic++) {
        set_up(1, 12);
        w->teams[A - 1].weight = 5;
        struct snapshot_job *gang = job(A, 1);
        world_pods(w, gang, 0)->count = 12;
        world_place(w, gang, 0);
        if (elastic) {
            world_config(w, gang, 0, 1, 12 * HOUR);
            world_pods(w, gang, 1)->count = 10;
        }
        job(B, 2);
        step();
        assert_int_equal(planned(gang)->stop, STOP_RECLAIMED);
        assert_int_equal(held(A), elastic ? 10 : 0);
        assert_int_equal(held(B), 2);
        assert_true(elastic || planned(gang)->reason == REASON_SHARE);
        expect_calm();
        if (!elastic)
            world_clear(w);
    }
}

static void one_victim_is_enough_and_it_loses_the_least(void)
{
    set_up(3, 4);
    w->nodes[2].spec.gpus = 3;
    for (int i = 0; i < 11; i++) {
        struct snapshot_job *lane = running(A, 1, i / 4);
        lane->status.done = 0.5;
        lane->status.lost_s = i == 6 ? 100 : 1000;
    }
    job(B, 1);
    assert_int_equal(step(), 1);
    assert_int_equal(w->plan.jobs[6].stop, STOP_RECLAIMED);
}

static void a_wide_victim_goes_if_the_cheapest_would_leave_a_gang_short(void)
{
    set_up(1, 4);
    running(A, 1, 0);
    unstoppable(running(C, 1, 0));
    struct snapshot_job *wide = running(A, 2, 0), *gang = job(B, 1);
    wide->status.done = 0.5;
    wide->status.lost_s = 1000;
    world_pods(w, gang, 0)->count = 2;
    w->teams[C - 1].weight = 0.001;
    step();
    assert_int_equal(planned(wide)->stop, STOP_RECLAIMED);
    assert_int_equal(held(B), 2);
    expect_calm();
}

static void victims_are_taken_where_the_newcomer_fits(void)
{
    set_up(2, 4);
    unstoppable(running(A, 1, 0));
    for (int i = 1; i < 8; i++) {
        running(A, 1, i / 4)->status.lost_s = i < 4 ? 0 : 500;
        w->jobs[i].status.done = 0.5;
        w->jobs[i].spec.deadline_s += 20 * HOUR;
    }
    struct snapshot_job *wide = job(B, 4);
    assert_int_equal(step(), 4);
    assert_int_equal(wide->status.nodes[0], 1);
}

static void a_locked_borrower_is_waited_for_and_the_start_is_known(void)
{
    set_up(1, 4);
    running(A, 2, 0)->status.locked_until_s = WORLD_NOW_S + 600;
    running(A, 1, 0)->status.locked_until_s = WORLD_NOW_S + 900;
    greedy(job(A, 1))->spec.priority = -1;
    struct snapshot_job *owed = job(B, 2);
    assert_int_equal(step(), 0);
    assert_int_equal(planned(owed)->reason, REASON_RECLAIM);
    double start_s = planned(owed)->chosen.start_s;
    assert_true(start_s >= WORLD_NOW_S + 600 && start_s <= WORLD_NOW_S + 900);
    assert_true(w->plan.replan_s <= start_s);
    world_advance(w, start_s - WORLD_NOW_S);
    step();
    assert_int_equal(held(B), 2);
}

static void what_cannot_be_stopped_borrows_no_guaranteed_gpus(void)
{
    set_up(2, 4);
    world_guarantee(w, A, 2);
    world_guarantee(w, B, 4);
    for (int i = 0; i < 8; i++)
        unstoppable(greedy(job(A, 1)));
    step();
    assert_int_equal(held(A), 4);
    for (size_t j = 0; j < 8; j++)
        assert_true(w->jobs[j].status.nodes || w->plan.jobs[j].reason == REASON_NO_BORROWING);
    for (int i = 0; i < 4; i++)
        job(C, 1);
    step();
    assert_int_equal(held(C), 4);
    for (int i = 0; i < 4; i++)
        job(B, 1);
    step();
    assert_int_equal(held(B), 4);
    expect_calm();
}

static void guarantees_shrink_with_the_cluster(void)
{
    set_up(3, 4);
    world_guarantee(w, A, 9);
    world_guarantee(w, B, 3);
    w->nodes[2].spec.closed = true;
    for (int i = 0; i < 10; i++) {
        job(A, 1);
        greedy(job(B, 1));
    }
    step();
    assert_int_equal(held(A), 6);
    assert_int_equal(held(B), 2);
    assert_near(w->plan.shares[0].guaranteed, 6, 1e-9);
}

static void weights_caps_and_parents_count(void)
{
    set_up(3, 4);
    w->teams[B - 1].parent = w->teams[C - 1].parent = D;
    w->teams[D - 1].weight = 2;
    w->teams[C - 1].max_gpus = 3;
    for (int i = 0; i < 10; i++) {
        greedy(job(A, 1));
        job(B, 1);
        job(C, 1);
    }
    step();
    assert_int_equal(held(A), 4);
    assert_int_equal(held(B), 5);
    assert_int_equal(held(C), 3);
    assert_int_equal(w->plan.shares[(size_t)(D - 1) * 2].used, 8);
    for (size_t j = 2; j < 30; j += 3)
        assert_true(w->jobs[j].status.nodes || w->plan.jobs[j].reason == REASON_TEAM_CAP);
}

static void a_share_is_of_one_type(void)
{
    set_up(1, 4);
    world_node(w, 1, 4);
    for (int i = 0; i < 4; i++) {
        running(A, 1, 0);
        w->configs[running(B, 1, 1) - w->jobs][0].type = 1;
    }
    job(B, 2);
    assert_int_equal(step(), 2);
    assert_int_equal(held(B), 6);
}

static void recent_use_decides_who_is_next_and_stops_nobody_within_its_share(void)
{
    set_up(2, 4);
    w->teams[A - 1].recent_gpus = 8;
    for (int i = 0; i < 4; i++) {
        running(A, 1, 0);
        running(B, 1, 1);
        greedy(job(A, 1))->spec.priority = -1;
        job(B, 1)->spec.deadline_s += HOUR;
    }
    expect_calm();
    assert_int_equal(held(A), 4);
    w->jobs[0].status.done = 1;
    world_advance(w, 1);
    step();
    assert_int_equal(held(A), 3);
    assert_int_equal(held(B), 5);
    expect_calm();
}

static void two_jobs_that_each_need_everything_take_turns(void)
{
    set_up(1, 8);
    w->teams[A - 1].recent_gpus = 0.01;
    greedy(job(A, 8));
    job(B, 8);
    expect_calm();
    assert_int_equal(held(B), 8);
}

static void priority_orders_a_team_and_takes_nothing_from_another(void)
{
    set_up(1, 4);
    running(A, 2, 0);
    struct snapshot_job *low = greedy(running(B, 2, 0)), *polite = job(B, 2),
                        *next = greedy(job(B, 2));
    polite->spec.priority = 5;
    polite->spec.never_preempts = true;
    next->spec.priority = 0;
    next->spec.late_cost_per_s = low->spec.late_cost_per_s / 10;
    expect_calm();
    struct snapshot_job *high = job(B, 2), *higher = job(B, 2);
    high->spec.priority = 1000;
    higher->spec.priority = 2000;
    assert_int_equal(step(), 1);
    assert_non_null(higher->status.nodes);
    assert_int_equal(planned(low)->stop, STOP_PRIORITY);
    expect_calm();
    assert_int_equal(held(A), 2);
}

static void a_job_that_never_preempts_is_still_next(void)
{
    set_up(1, 2);
    running(A, 2, 0)->status.done = 0.9;
    struct snapshot_job *polite = greedy(job(A, 2));
    polite->spec.priority = 5;
    polite->spec.never_preempts = true;
    struct snapshot_job *low = job(A, 2);
    low->spec.submit_s -= HOUR;
    low->spec.deadline_s += 20 * HOUR;
    expect_calm();
    assert_int_equal(planned(low)->reason, REASON_PRIORITY);
    world_advance(w, HOUR);
    step();
    for (size_t j = 0; j < w->snap.job_count; j++)
        assert_int_equal(w->jobs[j].status.nodes != NULL, w->jobs[j].spec.priority == 5);
}

static void a_wide_job_is_not_passed_by_lower_priorities(void)
{
    set_up(1, 2);
    for (int i = 0; i < 6; i++)
        w->configs[unstoppable(greedy(i < 2 ? running(A, 1, 0) : job(A, 1))) - w->jobs][0]
            .run.median_s = (i + 1) * HOUR;
    job(A, 2)->spec.priority = 1;
    for (int hour = 0; hour < 2; hour++) {
        step();
        assert_int_equal(held(A), 2 - hour);
        world_advance(w, HOUR);
    }
    step();
    for (size_t j = 0; j < w->snap.job_count; j++)
        assert_int_equal(w->jobs[j].status.nodes != NULL, w->jobs[j].spec.priority);
}

static void reserve(double from_s, double to_s, int gpus, const bool *nodes)
{
    static struct amount counts[WORLD_RESERVATIONS];
    size_t r = w->snap.reservation_count++;
    counts[r] = (struct amount){0, gpus};
    w->reservations[r] = (struct snapshot_reservation){
        "r", WORLD_NOW_S + from_s, WORLD_NOW_S + to_s, {&counts[r], !nodes}, nodes};
}

static void maintenance_is_filled_until_it_begins(void)
{
    static const bool all[WORLD_NODES] = {true};
    set_up(1, 4);
    reserve(5 * HOUR, 7 * HOUR, 0, all);
    struct snapshot_job *stoppable = job(A, 1), *brief = unstoppable(job(A, 1));
    struct snapshot_job *doubtful = unstoppable(job(A, 1)), *lasting = unstoppable(job(A, 1));
    w->configs[1][0].run = (struct duration){4.5 * HOUR, 0.01};
    w->configs[2][0].run = (struct duration){4.5 * HOUR, 0.1};
    step();
    assert_true(stoppable->status.nodes && brief->status.nodes);
    assert_int_equal(planned(doubtful)->reason, REASON_RESERVATION);
    assert_int_equal(planned(lasting)->reservation, 1);
    if (policy == POLICY_HORIZON) {
        assert_near(planned(lasting)->chosen.start_s, WORLD_NOW_S + 7 * HOUR, 1);
        assert_near(planned(stoppable)->chosen.finish_s, WORLD_NOW_S + 12 * HOUR + 60, 1);
    }
    assert_true(w->plan.replan_s <= WORLD_NOW_S + 5 * HOUR);
    world_advance(w, 5 * HOUR);
    assert_int_equal(step(), 1);
    assert_int_equal(held(A), 0);
    assert_int_equal(planned(stoppable)->stop, STOP_RESERVATION);
    assert_near(w->plan.replan_s, WORLD_NOW_S + 7 * HOUR, 1);
    world_advance(w, 2 * HOUR);
    step();
    assert_int_equal(held(A), 3);
}

static void a_long_job_avoids_nodes_that_are_to_be_emptied(void)
{
    static const bool first[WORLD_NODES] = {true};
    set_up(2, 4);
    reserve(5 * HOUR, 7 * HOUR, 0, first);
    struct snapshot_job *lasting = unstoppable(job(A, 4)), *another = unstoppable(job(A, 4));
    step();
    assert_true(!lasting->status.nodes != !another->status.nodes);
    assert_int_equal((lasting->status.nodes ? lasting : another)->status.nodes[0], 1);
}

static void reserved_gpus_are_kept_for_the_jobs_that_name_them(void)
{
    static const bool first[WORLD_NODES] = {true};
    for (int variant = 0; variant < 4; variant++) {
        set_up(2, 4);
        w->snap.one_pool = variant / 2;
        reserve(2 * HOUR, 30 * HOUR, 4, variant % 2 ? first : NULL);
        for (int i = 0; i < 8; i++)
            unstoppable(greedy(job(A, 1)));
        step();
        assert_int_equal(held(A), 4);
        for (int i = 0; i < 4; i++)
            job(C, 1);
        step();
        assert_int_equal(held(C), 4);
        world_advance(w, 2 * HOUR);
        assert_int_equal(step(), 4);
        assert_int_equal(planned(&w->jobs[8])->stop, STOP_RESERVATION);
        expect_calm();
        assert_int_equal(held(A) + held(C), 4);
        for (int i = 0; i < 2; i++)
            unstoppable(job(B, 2))->spec.reservation = 1;
        step();
        assert_int_equal(held(B), 4);
        if (variant < 3)
            world_clear(w);
    }
}

static void reservations_that_overlap_add_up(void)
{
    static const bool first[WORLD_NODES] = {true};
    set_up(3, 4);
    reserve(-HOUR, 30 * HOUR, 3, NULL);
    reserve(-HOUR, 20 * HOUR, 0, first);
    for (int i = 0; i < 12; i++)
        job(A, 1);
    step();
    assert_int_equal(held(A), 5);
}

static void random_world(uint64_t seed, int teams)
{
    struct rng rng = {seed};
    set_up(4, 4);
    w->snap.min_run_s = 600;
    w->snap.starvation_s = 4 * HOUR;
    for (int hour = 1; hour < 30; hour++)
        world_price(w, hour * HOUR, 0.1 + 0.2 * rng_unit(&rng));
    for (int i = 0; i < 24; i++) {
        struct snapshot_job *added =
            world_job(w, 1 << rng_below(&rng, 3), (1 + 5 * rng_unit(&rng)) * HOUR,
                      20 * HOUR * rng_unit(&rng));
        if (rng_below(&rng, 2))
            world_config(w, added, 0, 4, w->configs[i][0].run.median_s * 0.6);
        added->spec.preemptible = rng_below(&rng, 3);
        added->spec.restart_s = 60;
        added->spec.late_cost_per_s *= pow(10, 3 * rng_unit(&rng));
        added->spec.team = 1 + (int)(rng_next(&rng) % teams);
        added->status.not_before_s =
            (double)rng_below(&rng, 2) * (WORLD_NOW_S + 6 * HOUR * rng_unit(&rng));
    }
}

static uint64_t replay(void)
{
    uint64_t digest = 0;
    for (int plans = 0; w->snap.job_count; plans++) {
        assert_true(plans < 2000);
        step();
        for (size_t j = 0; j < w->snap.job_count; j++)
            digest = digest * 31 + (w->jobs[j].status.nodes ? 1 + *w->jobs[j].status.nodes +
                                                                  8 * w->jobs[j].status.config
                                                            : 0);
        assert_true(isfinite(world_next_event_s(w)));
        world_advance(w, world_next_event_s(w));
    }
    return digest;
}

static void one_team_or_one_pool_is_planned_as_with_no_teams(void)
{
    uint64_t digests[3];
    for (int variant = 0; variant < 3; variant++) {
        random_world(7, variant == 2 ? 3 : 1);
        world_guarantee(w, A, 4);
        w->snap.one_pool = variant == 2;
        for (size_t j = 0; j < w->snap.job_count; j++) {
            w->jobs[j].spec.id = j + 1;
            w->jobs[j].spec.team *= variant > 0;
            w->jobs[j].spec.priority = variant == 2 ? (int)j : 0;
        }
        w->snap.team_count *= variant > 0;
        digests[variant] = replay();
        if (variant < 2)
            world_clear(w);
    }
    assert_int_equal(digests[1], digests[0]);
    assert_int_equal(digests[2], digests[0]);
}

/* world_plan() checks each plan against the limits. */
static void every_job_of_a_random_world_ends(void)
{
    static const bool half[WORLD_NODES] = {true, true};
    for (uint64_t seed = 1; seed <= 6; seed++) {
        random_world(seed, 3);
        world_guarantee(w, A, 4 * (int)(seed % 3));
        world_guarantee(w, B, 4);
        w->teams[B - 1].parent = w->teams[C - 1].parent = seed % 2 ? D : 0;
        reserve(3 * HOUR, 5 * HOUR, 6, seed % 2 ? half : NULL);
        for (size_t j = 0; j < w->snap.job_count; j++) {
            w->jobs[j].spec.priority = (int)(j * seed % 3);
            w->jobs[j].spec.never_preempts = j % 5 == 0;
            w->jobs[j].spec.reservation = seed > 3 && j % 4 == 0;
        }
        replay();
        if (seed < 6)
            world_clear(w);
    }
}

static void under_every_policy(void **state)
{
    for (policy = 0; policy < POLICY_COUNT; policy++) {
        print_message("%s ", policy_name(policy));
        (**(void (**)(void)) * state)();
        world_clear(w);
    }
}

static void what_waits_for_cheap_power_is_lent_until_then(void **state)
{
    (void)state;
    policy = POLICY_HORIZON;
    set_up(1, 4);
    world_price(w, 5 * HOUR, 0.01);
    world_guarantee(w, B, 4);
    struct snapshot_job *patient = job(B, 4);
    patient->spec.deadline_s += 10 * HOUR;
    for (int i = 0; i < 6; i++)
        w->configs[greedy(i < 4 ? running(A, 1, 0) : job(A, 1)) - w->jobs][0].run.median_s =
            i < 4 ? HOUR : 20 * HOUR;
    for (int hour = 0; hour < 5; hour++) {
        step();
        assert_int_equal(planned(patient)->reason, REASON_CHEAPER_POWER);
        assert_true(held(A) >= 2);
        world_advance(w, HOUR);
    }
    step();
    assert_int_equal(held(B), 4);
    world_clear(w);
}

static void a_start_allows_for_the_share(void **state)
{
    (void)state;
    policy = POLICY_HORIZON;
    set_up(1, 4);
    for (int i = 0; i < 4; i++)
        w->configs[greedy(job(A, 2)) - w->jobs][0].run.median_s = HOUR;
    for (int i = 0; i < 10; i++)
        w->configs[job(B, 2) - w->jobs][0].run.median_s = HOUR / 2;
    step();
    double last_s = 0;
    for (int i = 0; i < 4; i++)
        last_s = fmax(last_s, w->plan.jobs[i].chosen.start_s);
    assert_near(last_s, WORLD_NOW_S + 3 * HOUR, 1);
    world_clear(w);
}

static void a_job_larger_than_its_share_has_its_turn(void **state)
{
    (void)state;
    policy = POLICY_HORIZON;
    set_up(1, 4);
    w->snap.starvation_s = 4 * HOUR;
    w->teams[A - 1].recent_gpus = 1;
    for (int i = 0; i < 38; i++)
        w->configs[unstoppable(greedy(i < 4 ? running(A, 1, 0) : job(A, 1))) - w->jobs][0]
            .run.median_s = (1 + i / 7.0) * HOUR;
    job(B, 4);
    for (step(); !held(B); step())
        world_advance(w, world_next_event_s(w));
    assert_true(w->request.now_s < WORLD_NOW_S + 8 * HOUR);
    world_clear(w);
}

static void a_late_job_grows_into_its_share(void **state)
{
    (void)state;
    policy = POLICY_HORIZON;
    set_up(1, 8);
    for (int i = 0; i < 7; i++)
        greedy(running(A, 1, 0));
    struct snapshot_job *slow = running(B, 1, 0);
    slow->spec.deadline_s = WORLD_NOW_S + 4 * HOUR;
    world_config(w, slow, 0, 4, 3 * HOUR);
    step();
    step();
    assert_int_equal(held(B), 4);
    expect_calm();
    world_clear(w);
}

#define UNDER_EVERY_POLICY(test)                                                                   \
    {                                                                                              \
#test, under_every_policy, .initial_state = &(void (*)(void))                              \
        {                                                                                          \
            test                                                                                   \
        }                                                                                          \
    }

/* It would rather have all GPUs, and its limit seems about to rise. */
static void an_elastic_job_does_not_book_what_another_team_is_granted(void **state)
{
    (void)state;
    policy = POLICY_HORIZON;
    for (int elastic = A; elastic <= B; elastic++) {
        set_up(1, 4);
        struct snapshot_job *wide = job(elastic, 2), *other = job(A + B - elastic, 2);
        world_config(w, wide, 0, 4, 3 * HOUR);
        wide->spec.deadline_s = other->spec.deadline_s = w->request.now_s + 100 * HOUR;
        step();
        assert_int_not_equal(held(A) + held(B), 0);
        world_clear(w);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        UNDER_EVERY_POLICY(one_team_may_fill_the_cluster_and_another_gets_half),
        UNDER_EVERY_POLICY(freed_gpus_go_to_the_team_that_lacks_them),
        UNDER_EVERY_POLICY(a_reclaim_starts_no_loop),
        UNDER_EVERY_POLICY(the_newcomer_gets_the_room_of_victims_from_two_teams),
        UNDER_EVERY_POLICY(a_team_is_not_stuck_at_its_guarantee),
        UNDER_EVERY_POLICY(spare_gpus_go_first_to_teams_that_need_them_to_be_in_time),
        UNDER_EVERY_POLICY(a_team_takes_its_share_once_its_jobs_can_wait_no_longer),
        UNDER_EVERY_POLICY(a_gang_is_stopped_whole_or_shrunk),
        UNDER_EVERY_POLICY(one_victim_is_enough_and_it_loses_the_least),
        UNDER_EVERY_POLICY(a_wide_victim_goes_if_the_cheapest_would_leave_a_gang_short),
        UNDER_EVERY_POLICY(victims_are_taken_where_the_newcomer_fits),
        UNDER_EVERY_POLICY(a_locked_borrower_is_waited_for_and_the_start_is_known),
        UNDER_EVERY_POLICY(what_cannot_be_stopped_borrows_no_guaranteed_gpus),
        UNDER_EVERY_POLICY(guarantees_shrink_with_the_cluster),
        UNDER_EVERY_POLICY(weights_caps_and_parents_count),
        UNDER_EVERY_POLICY(a_share_is_of_one_type),
        UNDER_EVERY_POLICY(recent_use_decides_who_is_next_and_stops_nobody_within_its_share),
        UNDER_EVERY_POLICY(two_jobs_that_each_need_everything_take_turns),
        UNDER_EVERY_POLICY(priority_orders_a_team_and_takes_nothing_from_another),
        UNDER_EVERY_POLICY(a_job_that_never_preempts_is_still_next),
        UNDER_EVERY_POLICY(a_wide_job_is_not_passed_by_lower_priorities),
        UNDER_EVERY_POLICY(maintenance_is_filled_until_it_begins),
        UNDER_EVERY_POLICY(a_long_job_avoids_nodes_that_are_to_be_emptied),
        UNDER_EVERY_POLICY(reserved_gpus_are_kept_for_the_jobs_that_name_them),
        UNDER_EVERY_POLICY(reservations_that_overlap_add_up),
        UNDER_EVERY_POLICY(one_team_or_one_pool_is_planned_as_with_no_teams),
        UNDER_EVERY_POLICY(every_job_of_a_random_world_ends),
        cmocka_unit_test(what_waits_for_cheap_power_is_lent_until_then),
        cmocka_unit_test(a_start_allows_for_the_share),
        cmocka_unit_test(an_elastic_job_does_not_book_what_another_team_is_granted),
        cmocka_unit_test(a_job_larger_than_its_share_has_its_turn),
        cmocka_unit_test(a_late_job_grows_into_its_share),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
