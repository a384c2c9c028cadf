"""Where a regression begins: a good way past what Cnuas usually gets, beside a peer of the same run.

A row that has no peer of its own is held to a yardstick, a fixed job that tells how much slower this machine
is, at this moment, than the one on which the usual figures were recorded.
"""

import functools
import random
import statistics
import subprocess
import time
import zlib

# Medians beside a peer differ by up to a third between runs, and by as much again between processors.
ROOM_BESIDE_A_PEER = 2
# The yardstick is less like the work than a peer is.
ROOM_BESIDE_THE_YARDSTICK = 3
# The processor time that each takes on the machine that docs/figures.md describes.
SECONDS_TO_COMPRESS = 0.06
SECONDS_TO_START_PROGRAMS = 0.07


def _compress() -> float:
    text = random.Random(1).randbytes(1 << 20).hex().encode()
    began = time.perf_counter()
    zlib.compress(text)
    return time.perf_counter() - began


def _start_programs() -> float:
    began = time.perf_counter()
    for _ in range(100):
        subprocess.run(["true"], check=True)
    return time.perf_counter() - began


@functools.cache
def slowness() -> float:
    """Of the processor or of the kernel, whichever is further behind. A faster machine tightens no limit."""
    return max(1, statistics.median(_compress() for _ in range(3)) / SECONDS_TO_COMPRESS,
               statistics.median(_start_programs() for _ in range(3)) / SECONDS_TO_START_PROGRAMS)


def time_beside(peer: float, usual_ratio: float) -> float:
    """The limit of a time that is usually `usual_ratio` times the peer's."""
    return peer * usual_ratio * ROOM_BESIDE_A_PEER


def rate_beside(peer: float, usual_ratio: float) -> float:
    return peer * usual_ratio / ROOM_BESIDE_A_PEER


def time_alone(usual: float) -> float:
    """The limit of a time, in any unit, that has no peer."""
    return usual * slowness() * ROOM_BESIDE_THE_YARDSTICK


def rate_alone(usual: float) -> float:
    return usual / slowness() / ROOM_BESIDE_THE_YARDSTICK
