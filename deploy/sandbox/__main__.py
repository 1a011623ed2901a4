"""Runs a local cluster with andreas and simulated GPU nodes until Ctrl-C."""

import argparse
import shlex
import time
from pathlib import Path

from .cluster import Sandbox
from .process import HOST, ROOT, tool
from .showroom import add_speedup_flag, run_main, showroom
from .wait import SandboxError

_PLAN_PORT = 8890
_COMMANDS = """\
  kubectl apply -f deploy/examples/overnight.yaml
  kubectl describe job overnight
  kubectl andreas queue"""
_TEAM_COMMANDS = """\
  kubectl apply -n vision -f deploy/examples/teams/trials.yaml   # borrows every V100
  kubectl apply -n nlp -f deploy/examples/teams/trials.yaml      # takes its share back
  kubectl andreas teams
  kubectl andreas explain -n vision trials"""
_GUIDE = """
In another terminal:

  . {script}
{commands}

No container runs: a pod holds its GPUs for its andreas.io/runtime, or for an hour without one.
Durations are shortened. Every time of day, here, on the page and in kubectl, is real and in UTC.

Plan     http://{host}:{plan}/
Metrics  http://{host}:{metrics}/metrics
Logs     {logs}

Ctrl-C stops and removes everything."""


def write_script(sandbox: Sandbox, script: Path) -> None:
    programs = sandbox.folder / "bin"
    programs.mkdir()
    for name in ("kubectl", "helm", "andreas", "kubectl-andreas", "kubectl_complete-andreas"):
        (programs / name).symlink_to(tool(name.rpartition("-")[2]))
    kubeconfig = shlex.quote(str(sandbox.plane.kubeconfig("admin")))
    folders = f'{shlex.quote(str(programs))}:"$PATH"'
    script.write_text(f"export KUBECONFIG={kubeconfig} PATH={folders} TZ=UTC\n")


def serve_plan_page(sandbox: Sandbox, port: int) -> int:
    """Returns the port, which is another if a second sandbox, say, has that one."""
    try:
        sandbox.forward_plan_page(port)
    except OSError as error:
        print(f"The plan page cannot have port {port}: {error.strerror}", flush=True)
        sandbox.forward_plan_page(port := sandbox.ports.take())
    return port


def main() -> None:
    parser = argparse.ArgumentParser(prog="python3 -m deploy.sandbox", description=__doc__)
    add_speedup_flag(parser, default=60)
    parser.add_argument(
        "--script",
        type=Path,
        default=ROOT / "build/sandbox.env",
        help="where to write the shell lines that point kubectl at it",
    )
    parser.add_argument("--rent", action="store_true", help="add an autoscaler with two pools")
    parser.add_argument("--teams", action="store_true", help="share it between three teams")
    parser.add_argument("--plan-port", type=int, default=_PLAN_PORT, help="default: %(default)s")
    args = parser.parse_args()
    with showroom(args.speedup, args.rent, args.teams) as room:
        sandbox, replica = room.sandbox, room.sandbox.replicas[0]
        write_script(sandbox, args.script)
        guide = _GUIDE.format(
            script=shlex.quote(str(args.script)),
            commands=_TEAM_COMMANDS if args.teams else _COMMANDS,
            host=HOST,
            plan=serve_plan_page(sandbox, args.plan_port),
            metrics=replica.port("metrics"),
            logs=sandbox.plane.logs,
        )
        print(f"\n{room.describe(room.real_time)}\n{guide}", flush=True)
        try:
            while not sandbox.crashes:
                time.sleep(0.5)
            raise SandboxError(sandbox.crashes[0])
        finally:
            args.script.unlink(missing_ok=True)


run_main(main)
