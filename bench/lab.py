"""How soon a lab is up, and what it costs while nothing runs on it."""

import statistics
import time
from collections.abc import Iterator

from bench.figures import Figure
from bench.limits import time_alone
from bench.programs import running_lab

STARTS = 9
IDLE_SECONDS = 3


def measure() -> Iterator[Figure]:
    starts = []
    for _ in range(STARTS):
        with running_lab() as lab:
            starts.append(lab.seconds_to_start)
    yield Figure(f"reference lab up (median of {STARTS})", statistics.median(starts), "s", "<=", 0.5,
                 limit=time_alone(0.03))

    with running_lab() as lab:
        for blade in lab.status["blades"]:
            lab.cnuas("exec", blade["name"], "--", "ibv_devinfo")
        before = lab.cpu_seconds()
        time.sleep(IDLE_SECONDS)
        share = 100 * (lab.cpu_seconds() - before) / IDLE_SECONDS
        yield Figure("idle CPU, after all 16 blades were used", share, "% of a core", "<=", 1)
        yield Figure("peak memory of the daemon by then", lab.peak_megabytes(), "MB", "<=", 100)
