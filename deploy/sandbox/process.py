"""Child processes that never outlive this one, and the loopback ports they listen on."""

import os
import re
import shutil
import signal
import socket
import subprocess
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from .wait import SandboxError

ROOT = Path(__file__).resolve().parents[2]
HOST = "127.0.0.1"
_VERDICT = re.compile(r"^(?:SUMMARY: |.*: runtime error: | +#[0-3] ).*", re.MULTILINE)

# The parent-death signal follows the thread that forked, so one lasting thread forks them all.
_FORKER = ThreadPoolExecutor(1)


def tool(name: str) -> str:
    """Finds a program where deploy/setup looks for it, or puts it."""
    if name == "andreas":
        binary = ROOT / os.environ.get("ANDREAS_BINARY", "build/andreas")
        if not binary.exists():
            raise SandboxError(f"{binary} is missing; run make")
        return str(binary)
    folders = [os.environ.get("PATH", os.defpath), str(ROOT / ".tools/bin")]
    if name.startswith("kube"):
        # One release for all of them: a kubectl on PATH may be older, or a cloud's wrapper.
        version = os.environ.get("KUBERNETES")
        folders = [str(ROOT / f".tools/kubernetes-{version}/bin")] if version else folders[::-1]
    found = shutil.which(name, path=os.pathsep.join(folders))
    if not found:
        raise SandboxError(f"{name} is missing; run deploy/setup sandbox")
    return found


def environment(extra: Mapping[str, str]) -> dict[str, str]:
    """Ours, without anything that points at another cluster or at a proxy."""
    kept = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("KUBE", "HELM_", "ETCD_")) and not name.lower().endswith("_proxy")
    }
    return {**kept, **extra}


def run(
    command: Sequence[str | Path],
    env: Mapping[str, str] | None = None,
    stdin: str = "",
    check: bool = True,
) -> subprocess.CompletedProcess[str]:
    """Runs a tool to its end."""
    result = subprocess.run(
        [tool(str(command[0])), *command[1:]],
        env=environment(env or {}),
        input=stdin,
        capture_output=True,
        text=True,
        timeout=300,
        check=False,
    )
    if check and result.returncode:
        words = " ".join(map(str, command))
        raise SandboxError(f"{words} failed:\n{result.stdout}{result.stderr}")
    return result


class Ports:
    """Free ports, each held by a bound socket that never listens.

    The kernel then gives the port to nobody else, yet a server that sets SO_REUSEADDR can listen
    on it, also after a restart.
    """

    def __init__(self) -> None:
        self._held: list[socket.socket] = []

    def take(self) -> int:
        holder = socket.socket()
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind((HOST, 0))
        self._held.append(holder)
        return int(holder.getsockname()[1])

    def release(self) -> None:
        for holder in self._held:
            holder.close()


class Process:
    """A server that can be stopped and started again. All its runs share one log."""

    def __init__(
        self, command: Sequence[str], log: Path, env: Mapping[str, str] | None = None
    ) -> None:
        self.command = [tool(str(command[0])), *command[1:]]
        self.log = log
        self.env = dict(env or {})
        self._child: subprocess.Popen[bytes] | None = None
        self._run_offset = 0

    @property
    def pid(self) -> int | None:
        return self._child.pid if self._child and self.running else None

    @property
    def running(self) -> bool:
        return self._child is not None and self._child.poll() is None

    @property
    def exit_code(self) -> int | None:
        return self._child.poll() if self._child else None

    def start(self) -> None:
        if not self.running:
            self._child = _FORKER.submit(self._fork).result()

    def _fork(self) -> subprocess.Popen[bytes]:
        with self.log.open("ab") as log:
            self._run_offset = log.tell()
            return subprocess.Popen(
                [tool("setpriv"), "--pdeathsig", "KILL", *self.command],
                env=environment(self.env),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def stop(self, grace_s: float = 30) -> None:
        """SIGTERM, then SIGKILL."""
        self._signal(signal.SIGTERM)
        self.resume()
        try:
            if self._child:
                self._child.wait(grace_s)
        except subprocess.TimeoutExpired:
            self.kill()

    def kill(self) -> None:
        if self._child:
            self._child.kill()
            self._child.wait()

    def restart(self) -> None:
        self.kill()
        self.start()

    def pause(self) -> None:
        self._signal(signal.SIGSTOP)

    def resume(self) -> None:
        self._signal(signal.SIGCONT)

    def _signal(self, number: int) -> None:
        if self._child:
            self._child.send_signal(number)

    def output(self) -> str:
        return self.log.read_text(errors="replace") if self.log.exists() else ""

    def output_of_this_run(self) -> str:
        written = self.log.read_bytes() if self.log.exists() else b""
        return written[self._run_offset :].decode(errors="replace")

    def tail(self, lines: int = 20) -> str:
        """The end of the log. A sanitizer's verdict goes first, since long output gets cut."""
        verdicts = _VERDICT.findall(self.output_of_this_run())
        return "\n".join([f"--- {self.log.name}", *verdicts, *self.output().splitlines()[-lines:]])
