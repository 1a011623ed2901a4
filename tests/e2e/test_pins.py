"""Pods that are pinned to their planned nodes and a few spare ones."""

from harness import V100, ClusterTest, job, node, path, pod

SPARE = 8
NODES = 12
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"


def pin_of(item):
    affinity = item["spec"].get("affinity", {}).get("nodeAffinity", {})
    terms = affinity.get(REQUIRED, {}).get("nodeSelectorTerms", [])
    return [field["values"][0] for term in terms for field in term.get("matchFields", [])]


class PinTest(ClusterTest):
    def start_pinning(self, from_nodes=NODES, timeout="2m", **options):
        nodes = [node(f"gpu-{i}", V100, 1) for i in range(NODES)]
        self.start(
            nodes, {"jobs": {"pinFromNodes": from_nodes, "startTimeout": timeout}}, **options
        )

    def cordon(self, names, cordoned=True):
        for name in names:
            self.api.patch(path("nodes", "", name), {"spec": {"unschedulable": cordoned}})

    def hold_binds(self):
        return self.proxy.inject("POST .*/binding", status=403)

    def test_each_pod_names_its_planned_node_first_while_there_are_spare_ones(self):
        self.start_pinning()
        liking = {
            "weight": 1,
            "preference": {"matchExpressions": [{"key": "a", "operator": "Exists"}]},
        }
        preferred = {"preferredDuringSchedulingIgnoredDuringExecution": [liking]}
        self.create(job("gang", pods=2))
        self.wait_running("gang", pods=2)
        self.create(pod("bare", spec={"affinity": {"nodeAffinity": preferred}}))
        self.wait_running("bare")
        bare = self.get("pods", "bare")
        for item in (*self.pods("gang"), bare):
            self.assertEqual(len(set(pin_of(item))), 1 + SPARE)
            self.assertEqual(pin_of(item)[0], item["spec"]["nodeName"])
        self.assertLessEqual(preferred.items(), bare["spec"]["affinity"]["nodeAffinity"].items())
        self.assertFalse(pin_of(self.get("jobs", "gang")["spec"]["template"]))

        self.create(job("crowded", pods=2))
        self.wait_running("crowded", pods=2)
        self.assertEqual([pin_of(item) for item in self.pods("crowded")], [[], []])

    def test_none_is_pinned_in_a_smaller_cluster_or_against_rules_of_its_own(self):
        self.start_pinning(from_nodes=NODES + 1)
        self.create(job("small"))
        self.wait_running("small")
        self.reconfigure({"jobs": {"pinFromNodes": NODES}})
        apart = {"labelSelector": {"matchLabels": {"a": "b"}}, "topologyKey": "zone"}
        self.create(job("apart", pod_spec={"affinity": {"podAntiAffinity": {REQUIRED: [apart]}}}))
        self.wait_running("apart")
        self.create(job("plain"))
        self.wait_running("plain")
        pins = [len(pin_of(self.pods(name)[0])) for name in ("small", "apart", "plain")]
        self.assertEqual(pins, [0, 0, 1 + SPARE])

    def test_no_spare_node_is_one_that_is_emptied_for_maintenance(self):
        emptied = {"name": "repair", "from": "2020-01-01", "to": "2100-01-01"}
        self.start(
            [node(f"gpu-{i}", V100, 1) for i in range(1 + SPARE + 1)],
            {
                "jobs": {"pinFromNodes": 1},
                "reservations": [emptied | {"nodeSelector": {"kubernetes.io/hostname": "gpu-0"}}],
            },
        )
        pins = []
        for name in ("first", "second"):
            self.create(pod(name))
            self.wait_running(name)
            pins.append(sorted(pin_of(self.get("pods", name))))
        self.assertEqual(pins, [[f"gpu-{i}" for i in range(1, 1 + SPARE + 1)], []])

    def test_a_pod_whose_planned_node_closes_takes_a_spare_one(self):
        self.start_pinning(proxy=True)
        fault = self.hold_binds()
        self.create(pod("bare"))
        planned, *spare = self.wait(lambda: pin_of(self.get("pods", "bare")))
        self.cordon([planned])
        self.holds(lambda: not self.runs("bare"))  # until kube-scheduler has heard of it
        fault.end()
        self.assertIn(self.wait_running("bare").node, spare)

    def test_a_job_that_none_of_them_takes_starts_anew_with_no_pin(self):
        self.start_pinning(timeout="4s", proxy=True)
        fault = self.hold_binds()
        self.create(job("train"))
        self.wait(lambda: any(pin_of(item) for item in self.pods("train")))
        self.wait_event("train", "StartTimedOut")
        fault.end()
        self.wait_running("train")
        self.assertEqual([pin_of(item) for item in self.pods("train")], [[]])

    def test_a_bare_pod_is_planned_again_only_within_its_pin(self):
        self.start_pinning(proxy=True)
        fault = self.hold_binds()
        self.create(pod("bare"))
        planned, *spare = self.wait(lambda: pin_of(self.get("pods", "bare")))
        self.cordon([*spare, planned])
        self.wait_event("bare", "Waits for nodes that are cordoned")
        self.wait_event("bare", "created anew, it could use any")
        starts = [each for each in self.events("bare") if "Starts now" in each]
        self.assertTrue(all(f"({planned})" in each for each in starts), starts)
        fault.end()
        self.cordon(spare[-1:], False)
        self.assertEqual(self.wait_running("bare").node, spare[-1])
