"""A wall clock that a test can move, for one process."""

import struct
from pathlib import Path

from deploy.sandbox.process import run


class Skew:
    """Takes effect at the next start of the replica's andreas, and ends with the test."""

    def __init__(self, test, replica):
        library = test.sandbox.folder / "skew.so"
        if not library.exists():
            run(["cc", "-shared", "-fPIC", "-o", library, Path(__file__).with_suffix(".c")])
        self._file = test.sandbox.folder / f"{replica.name}.skew"
        self._file.touch()
        self.set(0)
        process = replica.andreas
        test.addCleanup(setattr, process, "env", process.env)
        process.env = {
            **process.env,
            "LD_PRELOAD": str(library),
            "SKEW_FILE": str(self._file),
            "ASAN_OPTIONS": "verify_asan_link_order=0",
        }

    def set(self, seconds):
        with self._file.open("r+b") as file:
            file.write(struct.pack("q", seconds))
