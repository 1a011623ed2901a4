"""etcd, kube-apiserver, the controller manager and the cluster's own kube-scheduler."""

import json
import secrets
from collections.abc import Callable, Sequence
from pathlib import Path

from .api import Api, http_request, path
from .process import HOST, Ports, Process, run
from .wait import SandboxError, wait_until

NAMESPACE = "andreas"

_CONTROLLERS = (
    "clusterrole-aggregation,cronjob,deployment,disruption,garbagecollector,job,namespace,podgc,"
    "replicaset,resourceclaim-controller,resourcequota,serviceaccount,ttl-after-finished"
)
_CLIENT_LIMITS = ["--kube-api-qps=2000", "--kube-api-burst=4000"]
_USERS = {"admin": "system:masters", "tenant": "tenants"}
_AUDIT_POLICY = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    "omitStages": ["RequestReceived", "ResponseStarted"],
    "rules": [{"level": "Metadata", "userGroups": [f"system:serviceaccounts:{NAMESPACE}"]}],
}


class ControlPlane:
    """Has the users "admin" and "tenant", and audits the ServiceAccounts in NAMESPACE."""

    def __init__(self, folder: Path, ports: Ports, apiserver_args: Sequence[str] = ()) -> None:
        self.folder = folder
        self.logs = folder / "logs"
        self.logs.mkdir()
        self.ca, self.cert, self.key = folder / "ca.crt", folder / "tls.crt", folder / "tls.key"
        self.audit_log = self.logs / "audit.jsonl"
        self.port = ports.take()
        self._etcd_port = ports.take()
        self._make_keys()
        self._make_users()
        self.api = self.client("admin")
        admin = f"--kubeconfig={self.kubeconfig('admin')}"
        alone = [admin, "--secure-port=0", "--leader-elect=false", *_CLIENT_LIMITS]
        self.etcd = self._process("etcd", self._etcd_args(ports.take()))
        self.apiserver = self._process("kube-apiserver", [*self._apiserver_args(), *apiserver_args])
        self.controller_manager = self._process(
            "kube-controller-manager",
            [
                *alone,
                f"--controllers={_CONTROLLERS}",
                # Webhooks then see the user names of a real cluster.
                "--use-service-account-credentials",
                f"--flex-volume-plugin-dir={folder}/flex",
            ],
        )
        self.default_scheduler = self._process("kube-scheduler", alone)

    @property
    def processes(self) -> list[Process]:
        return [self.default_scheduler, self.controller_manager, self.apiserver, self.etcd]

    def start(self) -> None:
        """Starts whatever is not running, and returns once the API server is ready."""
        self._start(self.etcd, lambda: http_request(self._etcd_port, "/health")[0] == 200)
        self._start(self.apiserver, lambda: self.api.text("GET", "/readyz"))
        self.default_scheduler.start()
        self._start(
            self.controller_manager, lambda: self.api.get(path("namespaces", "", "default"))
        )

    def stop(self) -> None:
        for process in self.processes:
            process.kill()
        self.api.close()

    def client(self, user: str) -> Api:
        return Api(self.port, self.ca, (self.folder / f"{user}.token").read_text())

    def kubeconfig(self, user: str) -> Path:
        return self.folder / f"{user}.kubeconfig"

    def write_kubeconfig(self, file: Path, token_file: Path, port: int) -> None:
        cluster = {"server": f"https://{HOST}:{port}", "certificate-authority": str(self.ca)}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "sandbox", "cluster": cluster}],
            "users": [{"name": "sandbox", "user": {"tokenFile": str(token_file)}}],
            "contexts": [{"name": "sandbox", "context": {"cluster": "sandbox", "user": "sandbox"}}],
            "current-context": "sandbox",
        }
        file.touch(0o600)
        file.write_text(json.dumps(config))

    def _process(self, program: str, args: list[str]) -> Process:
        return Process([program, *args], self.logs / f"{program}.log", {"GOGC": "200"})

    @staticmethod
    def _start(process: Process, ready: Callable[[], object]) -> None:
        def check() -> object:
            if not process.running:
                raise SandboxError(f"{process.log.stem} exited\n{process.tail()}")
            return ready()

        process.start()
        wait_until(check, process.log.stem)

    def _make_keys(self) -> None:
        request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 365"
        ca_key = self.folder / "ca.key"
        run(
            [
                *request.split(),
                *("-subj", "/CN=sandbox", "-addext", "keyUsage=keyCertSign"),
                *("-keyout", ca_key, "-out", self.ca),
            ]
        )
        run(
            [
                *request.split(),
                *("-subj", "/CN=localhost", "-CA", self.ca, "-CAkey", ca_key),
                *("-addext", f"subjectAltName=IP:{HOST},DNS:{NAMESPACE}.{NAMESPACE}.svc"),
                *("-addext", "basicConstraints=critical,CA:FALSE"),
                *("-keyout", self.key, "-out", self.cert),
            ]
        )

    def _make_users(self) -> None:
        rows = []
        for user, group in _USERS.items():
            token, token_file = secrets.token_hex(24), self.folder / f"{user}.token"
            token_file.write_text(token)
            self.write_kubeconfig(self.kubeconfig(user), token_file, self.port)
            rows.append(f"{token},{user},{user},{group}\n")
        (self.folder / "tokens.csv").write_text("".join(rows))
        (self.folder / "audit-policy.json").write_text(json.dumps(_AUDIT_POLICY))

    def _etcd_args(self, peer_port: int) -> list[str]:
        client, peer = f"http://{HOST}:{self._etcd_port}", f"http://{HOST}:{peer_port}"
        return [
            f"--data-dir={self.folder}/etcd",
            f"--listen-client-urls={client}",
            f"--advertise-client-urls={client}",
            f"--listen-peer-urls={peer}",
            f"--initial-advertise-peer-urls={peer}",
            f"--initial-cluster=default={peer}",
            "--logger=zap",
            "--heartbeat-interval=20",
            "--election-timeout=200",
            "--unsafe-no-fsync",
        ]

    def _apiserver_args(self) -> list[str]:
        return [
            f"--etcd-servers=http://{HOST}:{self._etcd_port}",
            f"--bind-address={HOST}",
            f"--advertise-address={HOST}",
            f"--secure-port={self.port}",
            "--permit-address-sharing",
            # The reconciler refuses a loopback address.
            "--endpoint-reconciler-type=none",
            # Inside 127/8, so that the sandbox can listen on a Service's address.
            "--service-cluster-ip-range=127.77.0.0/24",
            f"--tls-cert-file={self.cert}",
            f"--tls-private-key-file={self.key}",
            f"--token-auth-file={self.folder}/tokens.csv",
            f"--client-ca-file={self.ca}",
            f"--requestheader-client-ca-file={self.ca}",
            "--requestheader-allowed-names=front-proxy",
            "--authorization-mode=RBAC",
            f"--service-account-issuer=https://{HOST}:{self.port}",
            f"--service-account-key-file={self.cert}",
            f"--service-account-signing-key-file={self.key}",
            f"--audit-policy-file={self.folder}/audit-policy.json",
            f"--audit-log-path={self.audit_log}",
            # No controller here would lift its not-ready taint from a new node.
            "--disable-admission-plugins=TaintNodesByCondition",
        ]
