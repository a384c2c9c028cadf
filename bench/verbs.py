"""RoCEv2 between two host-mode blades, beside UCX over loopback TCP."""

import os
import re
import statistics
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack

from bench.figures import CNUAS, ROOT, Figure
from bench.limits import rate_alone, rate_beside, time_alone, time_beside
from bench.programs import Lab, run_pairs, running_lab, started

RUNS = 5
# For a verdict that turns on a few per cent, which is less than one run differs from the next.
MANY_RUNS = 15
MEBIBYTE_IN_GB = 2**20 / 1e9
IDLE_QPS = 1000


def medians(*measurements: Callable[[], float], rounds: int = RUNS) -> list[float]:
    """Takes them in turn, so that a disturbance falls on all alike."""
    runs = [[measurement() for measurement in measurements] for _ in range(rounds)]
    return [statistics.median(column) for column in zip(*runs)]


def ucx(options: str, column: int) -> float:
    command = ["ucx_perftest", "-p", "13391", "-f", "-v", *options.split()]
    environment = {**os.environ, "UCX_TLS": "tcp", "UCX_NET_DEVICES": "lo"}
    output = run_pairs([(command, [*command, "127.0.0.1"])], environment)[0]
    return float(output.strip().splitlines()[-1].split(",")[column])


def bandwidth(lab: Lab) -> float:
    return lab.perftest("ib_write_bw -x 1 -m 4096 -s 65536 -n 30000 -N", 3) * MEBIBYTE_IN_GB


def latency(lab: Lab) -> float:
    return lab.perftest("ib_write_lat -x 1 -s 8 -n 10000", 4)


def slowest_of_eight_pingpongs(lab: Lab) -> float:
    outputs = lab.pairs("ibv_rc_pingpong -g 1 -n 3000", *[(f"a{n}", f"b{n}") for n in range(8)])
    return max(float(re.findall(r"([\d.]+) usec/iter", output)[0]) for output in outputs)


def latency_beside_idle_qps(lab: Lab) -> float:
    with ExitStack() as running:
        for blade in ("a0", "a1"):
            holder = running.enter_context(started(
                [CNUAS, "exec", blade, "--", sys.executable, ROOT / "bench" / "idle_qps.py", str(IDLE_QPS)],
                lab.environment))
            if holder.stdout is None or holder.stdout.readline() != "ready\n":
                raise RuntimeError("the idle queue pairs could not be made")
        typical = latency(lab)
    return typical


def measure() -> Iterator[Figure]:
    with running_lab() as lab:
        ours, peer = medians(lambda: bandwidth(lab),
                             lambda: ucx("-t ucp_put_bw -s 65536 -n 10000 -w 1000", 5) * MEBIBYTE_IN_GB)
        yield Figure("ib_write_bw, 64 KiB", ours, "GB/s", ">=", 1.7 * peer,
                     f"1.7 x ucp_put_bw at {peer:.2f} GB/s", limit=rate_beside(peer, 2.2))

        alone, crowded, peer = medians(lambda: latency(lab), lambda: latency_beside_idle_qps(lab),
                                       lambda: ucx("-t tag_lat -s 8 -n 20000 -w 1000", 1),
                                       rounds=MANY_RUNS)
        yield Figure("ib_write_lat, typical", alone, "us", "<=", 1.5 * peer,
                     f"1.5 x tag_lat at {peer:.2f} us", limit=time_beside(peer, 1.9))
        yield Figure(f"the same with {IDLE_QPS:,} idle QPs at each end", crowded, "us", "<=", 1.1 * alone,
                     "within 10% of it without them", limit=time_beside(alone, 1))

        rate, round_trip = medians(lambda: lab.perftest("ib_write_bw -x 1 -s 8 -n 1000000 -N", 4) * 1e6,
                                   lambda: slowest_of_eight_pingpongs(lab))
        yield Figure("8-byte writes", rate, "a second", ">=", 300_000, limit=rate_alone(600_000))
        yield Figure("slowest of eight polling pingpong pairs", round_trip, "us", "<=", 500,
                     limit=time_alone(190))
