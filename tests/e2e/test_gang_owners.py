"""With small CRDs. long_upstream_gangs.py runs the same cases with the real ones."""

from harness import ClusterTest
from harness.definitions import define
from harness.gang_owners import API_VERSIONS, GangOwnerCases


class GangOwnerTest(GangOwnerCases, ClusterTest):
    def setUp(self):
        super().setUp()
        for kind, version in API_VERSIONS.items():
            define(self.api, version, kind)
