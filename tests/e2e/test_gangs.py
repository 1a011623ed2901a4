"""Jobs of several pods, which start whole or not at all."""

import json

from harness import A100, V100, ClusterTest, job, node, pod

SWITCH = "topology.k8s.aws/network-node-layer-3"


def member(group, index, size, gpus):
    labels = {"scheduling.x-k8s.io/pod-group": group}
    return pod(f"{group}-{index}", gpus, labels=labels, group_size=size)


class GangTest(ClusterTest):
    def owners(self):
        return sorted(run.job or run.pod.split("-")[0] for run in self.running())

    def test_two_interleaved_groups_do_not_deadlock(self):
        self.start([node(f"gpu-{i}", V100, 4) for i in range(4)])
        self.create(*(member(group, i, 3, 4) for i in range(2) for group in "ab"))
        self.assertEqual(self.wait_state("a-0", "Waiting", "pods")["reason"], "Group")
        self.assertFalse(self.runs())
        self.create(member("a", 2, 3, 4), member("b", 2, 3, 4))
        self.wait(lambda: len(self.running()) == 3)
        first = self.owners()[0]
        self.holds(lambda: self.owners() == [first] * 3)
        for i in range(3):
            self.finish(f"{first}-{i}")
        self.wait_equal(self.owners, ["b" if first == "a" else "a"] * 3)

    def test_each_usual_label_makes_a_group(self):
        self.start([node("gpu", V100, 6)])
        sigs, kueue = "pod-group.scheduling.sigs.k8s.io/", "kueue.x-k8s.io/pod-group-"
        groups = {
            "a": {"labels": {sigs + "name": "a", sigs + "min-available": "2"}},
            "b": {"labels": {kueue + "name": "b", kueue + "total-count": "2"}},
            "c": {"labels": {"scheduling.k8s.io/group-name": "c"}, "group_size": 2},
        }
        self.create(*(pod(f"{group}-0", 1, **marks) for group, marks in groups.items()))
        for group in groups:
            self.assertEqual(self.wait_state(f"{group}-0", "Waiting", "pods")["reason"], "Group")
        self.holds(lambda: not self.runs(), seconds=3)  # with no size, it would start in 2 s
        self.create(*(pod(f"{group}-1", 1, **marks) for group, marks in groups.items()))
        self.wait_equal(self.owners, list("aabbcc"))

    def test_two_indexed_jobs_do_not_deadlock(self):
        self.start([node(f"gpu-{i}", V100, 8) for i in range(2)])
        self.create(job("a", 4, pods=3), job("b", 4, pods=3))
        self.wait(lambda: len(self.running()) == 3)
        first = self.owners()[0]
        self.holds(
            lambda: self.owners() == [first] * 3 and not self.pods("b" if first == "a" else "a")
        )

    def test_a_gang_completes_after_one_failed_bind(self):
        self.start([node(f"gpu-{i}", V100, 1) for i in range(4)], proxy=True)
        fault = self.proxy.inject("POST .*/binding", status=409, skip=2, times=1)
        self.create(job("gang", pods=4))
        self.wait_running("gang", pods=4)
        self.assertEqual((fault.hits, len(self.runs("gang"))), (1, 4))

    def test_a_gang_that_stays_half_bound_is_rolled_back(self):
        nodes = [node(f"gpu-{i}", V100, 1) for i in range(6)]
        self.start(nodes, {"jobs": {"startTimeout": "4s"}}, proxy=True)
        fault = self.proxy.inject("POST .*/pods/(gang-2-.*|group-1)/binding", status=500)
        self.create(job("gang", pods=4), member("group", 0, 2, 1), member("group", 1, 2, 1))
        self.wait_event("gang", "StartTimedOut")
        self.wait_event("group-0", "RolledBack")
        self.wait(lambda: all(run.end for run in self.runs()[:4]))
        fault.end()
        self.wait_running("gang", pods=4)

    def test_the_node_count_is_chosen_and_reaches_torchrun(self):
        self.start([node("lone", A100, 2)] + [node(f"gpu-{i}", V100, 2) for i in range(4)])
        terms = {"nodes": "2,4", "runtime": "V100=8h", "deadline": "5h", "late_cost": 50}
        manifest = job("gang", 2, pods=2, pod_spec={"subdomain": "ring"}, **terms)
        self.kubectl("apply", "-f", "-", stdin=json.dumps(manifest))
        self.wait_running("gang", pods=4)
        self.assertEqual({run.gpu_type for run in self.runs("gang")}, {"V100"})
        told = [
            {each["name"]: each.get("value") for each in item["spec"]["containers"][0]["env"]}
            for item in self.pods("gang")
        ]
        self.assertEqual(sorted(each["PET_NODE_RANK"] for each in told), list("0123"))
        self.assertEqual(
            {(each["PET_NNODES"], each["PET_MASTER_ADDR"]) for each in told}, {("4", "gang-0.ring")}
        )
        self.kubectl("apply", "-f", "-", stdin=json.dumps(manifest))
        self.assertEqual(self.get("jobs", "gang")["spec"]["parallelism"], 4)

    def test_a_gang_stays_under_one_switch(self):
        racks = {"a": "r1", "b": "r2", "c": "r3", "d": "r2", "e": "r4"}
        self.start([node(name, V100, 2, labels={SWITCH: rack}) for name, rack in racks.items()])
        self.create(job("gang", 2, pods=2, runtime="4h"))
        self.wait_running("gang", pods=2)
        self.assertEqual({run.node for run in self.runs("gang")}, {"b", "d"})
