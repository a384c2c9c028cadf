"""How soon a lab is up, and what it costs while nothing runs on it."""

import json
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bench.figures import CNUAS, Figure

STARTS = 9
IDLE_SECONDS = 3


class RunningLab:
    def __init__(self, directory: str) -> None:
        self.environment = {**os.environ, "CNUAS_DIR": directory}
        began = time.perf_counter()
        self.status = json.loads(self.cnuas("up", "--json"))
        self.seconds_to_start = time.perf_counter() - began
        self.process = Path("/proc") / str(self.status["pid"])

    def cnuas(self, *arguments: str) -> str:
        return subprocess.check_output([CNUAS, *arguments], env=self.environment, text=True, timeout=60)

    def cpu_seconds(self) -> float:
        return int((self.process / "schedstat").read_text().split()[0]) / 1e9

    def peak_megabytes(self) -> float:
        return int((self.process / "status").read_text().partition("VmHWM:")[2].split()[0]) * 1024 / 1e6


@contextmanager
def reference_lab() -> Iterator[RunningLab]:
    with tempfile.TemporaryDirectory() as directory:
        lab = RunningLab(directory)
        try:
            yield lab
        finally:
            lab.cnuas("down")


def measure() -> Iterator[Figure]:
    starts = []
    for _ in range(STARTS):
        with reference_lab() as lab:
            starts.append(lab.seconds_to_start)
    yield Figure(f"reference lab up (median of {STARTS})", statistics.median(starts), "s", "<=", 0.5)

    with reference_lab() as lab:
        for blade in lab.status["blades"]:
            lab.cnuas("exec", blade["name"], "--", "ibv_devinfo")
        before = lab.cpu_seconds()
        time.sleep(IDLE_SECONDS)
        share = 100 * (lab.cpu_seconds() - before) / IDLE_SECONDS
        yield Figure("idle CPU, after all 16 blades were used", share, "% of a core", "<=", 1)
        yield Figure("peak memory of the daemon by then", lab.peak_megabytes(), "MB", "<=", 100)
