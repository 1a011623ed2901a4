"""The service's first plan at the size of `scale` with one team, and its plan after one arrival.

The times are those of andreas_plan_duration_seconds: the snapshot, the planner, and every Job's new
status in memory. Each is the median of its turns: the least would go to whichever build had
a quiet moment.
"""

import statistics
from collections import defaultdict

import against
import large
import scale
from figure import Figure

ARRIVALS = 15
TARGETS = {"first plan": 1, "later plans, median": 1 / 3}  # against 185056a


def add_arguments(parser):
    scale.add_arguments(parser)
    parser.set_defaults(turns=5)


def measure(nodes, jobs, program):
    store = large.populate(nodes, True, namespaces=1)
    large.enqueue(store, jobs, namespaces=1)
    with large.serving(store, program) as service:
        first_s = scale.next_plan_s(service, (0, 0))
        scale.wait_recorded(service, store)
        later = [scale.replan_s(service, store, nodes + jobs + n, 1)[0] for n in range(ARRIVALS)]
    return dict(zip(TARGETS, (first_s, statistics.median(later)), strict=True))


def figures(args):
    results = defaultdict(list)
    for builds in against.turns(args):
        for name, program in builds.items():
            results[name].append(measure(args.nodes, args.jobs, program))
    for label, most in TARGETS.items():
        times = {name: [each[label] for each in runs] for name, runs in results.items()}
        for name, each in times.items():
            yield Figure(f"{label}, {name}: from {min(each):.2f} s to", max(each), "s")
        usual = {name: statistics.median(each) for name, each in times.items()}
        if args.against:
            yield against.ratio(label, usual["ours"], usual["theirs"], "s", most)
        else:
            yield Figure(label, usual["ours"], "s", at_most=2)
