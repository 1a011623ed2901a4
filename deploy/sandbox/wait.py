"""Waiting for a condition, and running things later."""

import heapq
import itertools
import threading
import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")


class SandboxError(Exception):
    """Something that the person running the sandbox should read."""


def wait_until(check: Callable[[], T | None], what: str, timeout_s: float = 90) -> T:
    """Returns the first true result of `check`. An OSError or AssertionError means "not yet"."""
    deadline = time.monotonic() + timeout_s
    pause_s = 0.02
    while True:
        try:
            result = check()
            if result:
                return result
            last = repr(result)
        except (OSError, AssertionError) as error:
            last = str(error)
        if time.monotonic() > deadline:
            raise SandboxError(f"waited {timeout_s:g} s for {what}; last saw: {last}")
        time.sleep(pause_s)
        pause_s = min(pause_s * 1.3, 0.2)


def spawn(target: Callable[..., object], *args: object) -> threading.Thread:
    thread = threading.Thread(target=target, args=args, daemon=True)
    thread.start()
    return thread


class Timers:
    """One thread for any number of timers. Actions must not block."""

    def __init__(self) -> None:
        self._due: list[tuple[float, int, Callable[[], None]]] = []
        self._order = itertools.count()
        self._changed = threading.Condition()
        spawn(self._run)

    def at(self, when: float, action: Callable[[], None]) -> None:
        with self._changed:
            heapq.heappush(self._due, (when, next(self._order), action))
            self._changed.notify()

    def _run(self) -> None:
        while True:
            with self._changed:
                while not self._due or self._due[0][0] > time.time():
                    self._changed.wait(self._due[0][0] - time.time() if self._due else None)
                action = heapq.heappop(self._due)[2]
            action()
