"""perftest's flows on a 1 Gb/s port, in real time: what PFC, DCQCN and ETS make of them."""

import json
import statistics
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

from bench.figures import CNUAS, Figure
from bench.limits import rate_beside, slowness
from bench.programs import Lab, running_lab, started

# Long messages, so that the programs need few turns on a core to keep their queues full.
SENDER = "ib_send_bw -x 1 -F -N -e -s 1048576 -n 200000"
INCAST = [(port, 26) for port in range(7)]
SETTLING_SECONDS = 1.5
SECONDS = 4
SAMPLES = 40


@contextmanager
def flows_to_a7(settings: str, flows: Sequence[tuple[int, int]]) -> Iterator[Lab]:
    """Each flow is a sender's number and its DSCP."""
    with running_lab() as lab, ExitStack() as running:
        lab.cnuas("switch", "dcb", "a", "--rate", "1Gb/s", *settings.split())
        for sender, dscp in flows:
            port = str(18600 + sender)
            command = [*SENDER.split(), "-p", port, f"--tclass={dscp << 2}"]
            running.enter_context(started([CNUAS, "exec", "a7", "--", *command], lab.environment))
            lab.cnuas("wait", "a7", "--port", port)
            client = [str(CNUAS), "exec", f"a{sender}", "--", *command, "a7"]
            running.enter_context(started(client, lab.environment))
        time.sleep(SETTLING_SECONDS)
        yield lab


def ports(lab: Lab, report: str) -> Any:
    return json.loads(lab.cnuas("switch", report, "a", "--json"))["ports"]


def watch(lab: Lab, senders: int) -> tuple[list[float], list[float]]:
    """Gives each sender's Mb/s, and samples of the KiB that wait for a7."""
    before, began = ports(lab, "counters"), time.monotonic()
    depths = []
    for _ in range(SAMPLES):
        time.sleep(SECONDS / SAMPLES)
        depths.append(sum(queue["queued_bytes"] for queue in ports(lab, "queues")[7]["queues"]) / 1024)
    after, seconds = ports(lab, "counters"), time.monotonic() - began
    return [(after[n]["rx_bytes"] - before[n]["rx_bytes"]) * 8e-6 / seconds for n in range(senders)], depths


def through_the_port(rates: list[float]) -> Figure:
    return Figure("  through the port", sum(rates), "Mb/s", ">=", 900, "the port's 1,000 Mb/s",
                  limit=rate_beside(1000, 0.99) / slowness())


def measure() -> Iterator[Figure]:
    with flows_to_a7("", INCAST) as lab:
        lossy = ports(lab, "counters")[7]["drop_queue_full"]
    with flows_to_a7("--pfc 3", INCAST) as lab:
        rates, paused_depths = watch(lab, len(INCAST))
        yield Figure("7-to-1 with PFC: frames dropped", ports(lab, "ports")[7]["drops"], "frames", "<=", 0,
                     f"{lossy:,} without it")
        yield through_the_port(rates)
    with flows_to_a7("--pfc 3 --ecn 3 --dcqcn on", INCAST) as lab:
        rates, depths = watch(lab, len(INCAST))
        mean = statistics.mean(rates)
        furthest = 100 * max(abs(rate / mean - 1) for rate in rates)
        yield Figure("with DCQCN: furthest flow from the mean", furthest, "%", "<=", 15,
                     limit=25 * slowness())
        paused = statistics.mean(paused_depths)
        yield Figure("  mean queue", statistics.mean(depths), "KiB", "<=", 512,
                     f"deepest {max(depths):.0f}; PFC alone {paused:.0f}", limit=paused / 2)
        yield through_the_port(rates)
    with flows_to_a7("--pfc 3,4 --ets 3:70,4:30", [(0, 26), (1, 34)]) as lab:
        rates, _ = watch(lab, 2)
        share = 100 * rates[0] / sum(rates)
        yield Figure("ETS at 70/30: points from 70", abs(share - 70), "points", "<=", 5, f"{share:.1f}%",
                     limit=5 * slowness())
