"""Guests without KVM: their start, and their speed beside Soft-RoCE in the same two guests."""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from bench.figures import CNUAS, Figure, Unavailable
from bench.limits import rate_beside, time_alone, time_beside
from bench.programs import Lab, output_of, running_lab, started

# With no RDMA driver, the adapter hands RoCE to the network interface like any other Ethernet.
USE_SOFT_ROCE = """
rmmod cnuas_ib
modprobe -a crc32_generic rdma_rxe
rdma link add rxe0 type rxe netdev cnuas0
until grep -q ffff /sys/class/infiniband/rxe0/ports/1/gids/1; do sleep 0.1; done
"""
AWAIT_SERVER = "until grep -qs ' 0A ' /proc/net/tcp /proc/net/tcp6; do sleep 0.1; done"
AVERAGE_BANDWIDTH, TYPICAL_LATENCY = 3, 4
MEBIBYTE = 1.048576  # in MB; perftest counts in these


def perftest(lab: Lab, command: str, column: int) -> float:
    words = [*command.split(), "-F", "-x", "1"]
    with started([CNUAS, "exec", "b0", "--", *words], lab.environment) as server:
        lab.cnuas("exec", "b0", "--", "sh", "-c", AWAIT_SERVER)
        rows = [line.split() for line in lab.cnuas("exec", "a0", "--", *words, "b0").splitlines()]
        output_of(server)
    return float(next(row for row in rows if row and row[0].isdigit())[column])


def gigabytes_used(lab: Lab) -> float:
    """By the daemon and every QEMU, with each shared page counted once."""
    children = (lab.process / "task" / lab.process.name / "children").read_text().split()
    rollups = [Path(f"/proc/{pid}/smaps_rollup").read_text() for pid in [lab.process.name, *children]]
    return sum(int(rollup.partition("Pss:")[2].split()[0]) for rollup in rollups) * 1024 / 1e9


def measure_speed() -> Iterator[Figure]:
    with running_lab("--mode", "guest", "--blades", "a0,b0") as lab:
        bandwidth = perftest(lab, "ib_write_bw -s 65536 -n 20000 -N", AVERAGE_BANDWIDTH) * MEBIBYTE
        latency = perftest(lab, "ib_write_lat -n 500", TYPICAL_LATENCY)
        for blade in ("a0", "b0"):
            lab.cnuas("exec", blade, "--", "sh", "-ec", USE_SOFT_ROCE)
        soft_bandwidth = perftest(lab, "ib_write_bw -s 65536 -n 600 -N", AVERAGE_BANDWIDTH) * MEBIBYTE
        soft_latency = perftest(lab, "ib_write_lat -n 200", TYPICAL_LATENCY)
    # Soft-RoCE varies severalfold here, so these ratios are the worst that are usual.
    yield Figure("ib_write_bw -s 65536", bandwidth, "MB/s", ">=", 30 * soft_bandwidth,
                 f"30 x Soft-RoCE at {soft_bandwidth:.1f} MB/s", limit=rate_beside(soft_bandwidth, 60))
    yield Figure("ib_write_lat, typical", latency, "us", "<=", soft_latency, "Soft-RoCE",
                 limit=time_beside(soft_latency, 0.25))


def measure_start(blades: list[str], name: str, target: float, usual: float) -> Iterator[Figure]:
    with running_lab("--mode", "guest", *blades) as lab:
        yield Figure(f"until commands are taken, {name}", lab.seconds_to_start, "s", "<=", target,
                     limit=time_alone(usual))
        if not blades:
            yield Figure(f"memory, {name}", gigabytes_used(lab), "GB", "<=", 6)


def measure() -> Iterator[Figure]:
    if not shutil.which(os.environ.get("CNUAS_QEMU", "qemu-system-x86_64")):
        raise Unavailable("QEMU is missing: install qemu-system-x86")
    os.environ["CNUAS_NO_KVM"] = "1"
    # First, since it also warms the cache.
    yield from measure_speed()
    yield from measure_start(["--blades", "a0"], "one blade", 10, usual=3.1)
    yield from measure_start([], "sixteen blades", 120, usual=44)
