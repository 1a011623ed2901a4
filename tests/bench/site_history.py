#!/usr/bin/env python3
"""Prints the `sacct -P` history of an invented site. Equal flags give an equal history.

Users submit mostly on weekdays and by day. Each has usual sizes and a usual run time, around which
their jobs vary widely. The site's scheduler packs nodes and backfills, and stops backfilling once a
job has waited eight hours.
"""

import argparse
import heapq
import math
import random
import sys
import time
from dataclasses import dataclass

HEADER = (
    "JobID|User|Account|Submit|Eligible|Start|End|ElapsedRaw|Timelimit|State|NNodes|AllocTRES"
    "|ReqTRES|JobName"
)
FIRST_DAY_S = 1772409600  # Monday 2 March 2026
HOUR_S, DAY_S = 3600, 86400
NODE_GPUS = 8
PATIENCE_S = 8 * HOUR_S
BACKFILL_DEPTH = 200
SIZES = {1: 55, 2: 15, 4: 12, 8: 13, 16: 3.5, 32: 1.5}
LIMITS_S = [hours * HOUR_S for hours in (1, 2, 4, 8, 12, 24, 48, 72)]
STATES = {"COMPLETED": 80, "FAILED": 12, "CANCELLED by 1000": 8}
TEAMS = ["vision", "language", "speech", "robotics", "biology", "climate"]


@dataclass
class Job:
    user: int
    submit_s: int
    gpus: int
    run_s: float
    limit_s: int = 0
    start_s: int = 0


def draw_submit_s(rng, days):
    while True:
        time_s = rng.uniform(0, days * DAY_S)
        by_day = 0.6 - 0.4 * math.cos(2 * math.pi * (time_s / DAY_S - 2 / 24))
        if rng.random() < by_day * (1 if time_s // DAY_S % 7 < 5 else 0.5):
            return int(time_s)


def draw_jobs(rng, site):
    sizes = {gpus: weight for gpus, weight in SIZES.items() if gpus <= site.nodes * NODE_GPUS / 4}
    habits = [
        (rng.choices(list(sizes), list(sizes.values()), k=3), rng.lognormvariate(0, 0.9))
        for _ in range(5 * site.teams)
    ]
    activity = [rng.lognormvariate(0, 0.8) for _ in habits]
    jobs = []
    for user in rng.choices(range(len(habits)), activity, k=site.jobs):
        usual_sizes, usual_run = habits[user]
        run = usual_run * rng.lognormvariate(0, 1.3)
        jobs.append(Job(user, draw_submit_s(rng, site.days), rng.choice(usual_sizes), run))
    wanted = site.load * site.nodes * NODE_GPUS * site.days * DAY_S
    scale = 1
    for _ in range(5):
        scale *= wanted / sum(job.gpus * min(scale * job.run_s, LIMITS_S[-1]) for job in jobs)
    for job in jobs:
        job.run_s = math.ceil(min(scale * job.run_s, LIMITS_S[-1]))
        asked_s = job.run_s * rng.uniform(1.1, 8)
        job.limit_s = next((limit for limit in LIMITS_S if limit >= asked_s), LIMITS_S[-1])
    return sorted(jobs, key=lambda job: job.submit_s)


def take_nodes(free, gpus):
    """Best fit. `free[k]` is the set of the nodes with k free GPUs."""
    each, count = min(gpus, NODE_GPUS), math.ceil(gpus / NODE_GPUS)
    room = next((k for k in range(each, NODE_GPUS + 1) if len(free[k]) >= count), None)
    nodes = [] if room is None else heapq.nsmallest(count, free[room])
    for node in nodes:
        free[room].remove(node)
        free[room - each].add(node)
    return nodes


def give_nodes(free, gpus, nodes):
    for node in nodes:
        room = next(k for k in range(NODE_GPUS) if node in free[k])
        free[room].remove(node)
        free[room + min(gpus, NODE_GPUS)].add(node)


def schedule(jobs, node_count):
    free = [set() for _ in range(NODE_GPUS)] + [set(range(node_count))]
    events = [(job.submit_s, index, None) for index, job in enumerate(jobs)]
    queue = []
    while events:
        now_s, index, nodes = heapq.heappop(events)
        if nodes:
            give_nodes(free, jobs[index].gpus, nodes)
        else:
            queue.append(index)
        too_large = math.inf
        for index in queue[:BACKFILL_DEPTH]:
            job = jobs[index]
            if job.gpus < too_large and (nodes := take_nodes(free, job.gpus)):
                job.start_s = now_s
                queue.remove(index)
                heapq.heappush(events, (now_s + job.run_s, index, nodes))
                continue
            too_large = min(too_large, job.gpus)
            if too_large == 1 or now_s - job.submit_s > PATIENCE_S:
                break


def stamp(time_s):
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(FIRST_DAY_S + time_s))


def duration(seconds):
    days, rest = divmod(seconds, DAY_S)
    return (f"{days}-" if days else "") + time.strftime("%H:%M:%S", time.gmtime(rest))


def rows(rng, number, job, steps):
    team = job.user // 5
    account = TEAMS[team] if team < len(TEAMS) else f"team{team + 1}"
    nodes = math.ceil(job.gpus / NODE_GPUS)
    tres = f"cpu={8 * job.gpus},gres/gpu={job.gpus},mem={64 * job.gpus}G,node={nodes}"
    state = rng.choices(list(STATES), list(STATES.values()))[0]
    state = "TIMEOUT" if job.run_s == job.limit_s else state
    submit, start = stamp(job.submit_s), stamp(job.start_s)
    ran = f"{start}|{stamp(job.start_s + job.run_s)}|{job.run_s}"
    yield (
        f"{number}|user{job.user + 1}|{account}|{submit}|{submit}|{ran}|{duration(job.limit_s)}"
        f"|{state}|{nodes}|{tres}|{tres}|synthetic\n"
    )
    for step in ["batch", "extern", *range(steps)][:steps]:
        yield f"{number}.{step}||{account}|{start}|{start}|{ran}||{state}|{nodes}|{tres}||{step}\n"


def parse_site(words=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=100, help="of eight GPUs each")
    parser.add_argument("--days", type=int, default=30)
    parser.add_argument("--jobs", type=int, default=50000)
    parser.add_argument("--teams", type=int, default=20, help="of five users each")
    parser.add_argument("--load", type=float, default=0.75, help="the share of GPU time in use")
    parser.add_argument("--steps", type=int, default=0, help="further rows for each job")
    parser.add_argument("--seed", type=int, default=1)
    return parser.parse_args(words)


def write(site, out):
    rng = random.Random(site.seed)
    jobs = draw_jobs(rng, site)
    schedule(jobs, site.nodes)
    out.write(f"Synthetic history of an invented site: {site.nodes} nodes of 8 GPUs\n{HEADER}\n")
    for number, job in enumerate(jobs, 1001):
        out.writelines(rows(rng, number, job, site.steps))


if __name__ == "__main__":
    write(parse_site(), sys.stdout)
