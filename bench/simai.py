"""The training simulator on SimAI's reference cases, beside the results that SimAI recorded."""

import json
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from bench.figures import CNUAS, ROOT, Figure, Skipped, Unavailable
from bench.limits import rate_alone, time_alone
from bench.simai_cases import CASES, Case

DATA = ROOT.parent / "shared" / "simai" / "data"
ABSENT = "AICB's MoE traces, in ../shared/simai/data, are absent"
MOE_128 = ("m2s-moe-w128-tp2-ep32-gbs64.txt", "Spectrum-X_128g_8gps_100Gbps_A100")
MOE_128_FINISH_NS = 341_224_212
MOE_1024 = ("flagship-moe-w1024-tp2-ep32.txt", "Spectrum-X_1024g_8gps_400Gbps_H100")
# About one MoE layer, with its two all-to-alls, which is what the whole run repeats 192 times.
MOE_1024_CUTOFF = "7.5ms"
# From the trace's sizes: the whole run's data packets between servers, which are what takes the time.
MOE_1024_FABRIC_PACKETS = 2_939_179_008


@dataclass(frozen=True)
class Run:
    result: dict[str, int]
    cpu_seconds: float
    wall_seconds: float
    megabytes: float


def simulate(*arguments: str | Path) -> Run:
    start = time.monotonic()
    with subprocess.Popen([CNUAS, "sim", "run", *arguments, "--json"], env={"AS_PXN_ENABLE": "0"},
                          stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        assert process.stdout is not None
        printed = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        raise RuntimeError(f"cnuas sim run {' '.join(map(str, arguments))} failed")
    wall_seconds = time.monotonic() - start
    return Run(json.loads(printed), usage.ru_utime + usage.ru_stime, wall_seconds, usage.ru_maxrss / 1e3)


def simulate_case(case: Case, *options: str) -> Run:
    with tempfile.TemporaryDirectory() as folder:
        return simulate(*case.write_inputs(Path(folder)), *options)


def simulate_moe(trace: str, topology: str, *options: str) -> Run:
    return simulate("-w", DATA / "traces/generated" / trace, "-n", DATA / "topologies" / topology,
                    "-c", DATA / "SimAI.conf", "--fidelity=simai", "--set=AS_SEND_LAT=3",
                    "--set=AS_NVLS_ENABLE=1", *options)


def percent_off(run: Run, finish_ns: int) -> float:
    return 100 * abs(run.result["finish_ns"] / finish_ns - 1)


def differences(one: Run, other: Run) -> int:
    return sum(value != other.result[name] for name, value in one.result.items())


def measure_recorded_cases() -> Iterator[Figure]:
    runs = {name: simulate_case(case) for name, case in CASES.items()}
    for name, case in CASES.items():
        yield Figure(f"{name}: off by", percent_off(runs[name], case.simai.finish_ns), "%", "<=",
                     case.simai.tolerance_percent,
                     f"{runs[name].cpu_seconds:.3f} CPU-s; SimAI: {case.simai.cpu_seconds}")
    speedup = statistics.geometric_mean(case.simai.cpu_seconds / runs[name].cpu_seconds
                                        for name, case in CASES.items())
    yield Figure("those cases: less CPU, geometric mean", speedup, "x", ">=", 100,
                 "than SimAI recorded on another machine", limit=rate_alone(150))

    b4, simai = runs["b4"], CASES["b4"].simai
    yield Figure("b4: CPU", b4.cpu_seconds, "s", "<=", 1, f"SimAI: {simai.cpu_seconds:,.0f} s",
                 limit=time_alone(0.25))
    yield Figure("b4: memory", b4.megabytes, "MB", "<=", 200, "SimAI: 4,086 MB")
    plain = simulate_case(CASES["b4"], "--no-shortcuts")
    packets = plain.result["data_packets"] / 1e6
    yield Figure("b4, no shortcuts: data packets", packets / plain.cpu_seconds, "M/CPU-s", ">=", 5,
                 f"SimAI: {packets / simai.cpu_seconds:.2f}", limit=rate_alone(9))
    yield Figure("b4, no shortcuts: results that differ", differences(b4, plain), "fields", "<=", 0)


def measure() -> Iterator[Figure | Skipped]:
    yield from measure_recorded_cases()
    if not DATA.is_dir():
        yield Skipped("MoE on 128 GPUs", ABSENT)
        return
    moe = simulate_moe(*MOE_128)
    yield Figure("MoE on 128 GPUs: finish time off by", percent_off(moe, MOE_128_FINISH_NS), "%", "<=", 1)
    yield Figure("MoE on 128 GPUs: CPU", moe.cpu_seconds, "s", "<=", 60,
                 f"peak memory {moe.megabytes:.0f} MB", limit=time_alone(11.6))


def measure_long() -> Iterator[Figure]:
    if not DATA.is_dir():
        raise Unavailable(ABSENT)
    one, two = (simulate_moe(*MOE_1024, "--duration", MOE_1024_CUTOFF, "--workers", count) for count in "12")
    rate = two.result["fabric_data_packets"] / two.wall_seconds
    minutes = MOE_1024_FABRIC_PACKETS / rate / 60
    name = "MoE on 1,024 GPUs, to a cutoff"
    yield Figure(f"{name}: memory", max(one.megabytes, two.megabytes), "MB", "<=", 4000)
    yield Figure(f"{name}: two workers", two.wall_seconds, "s", "<=", one.wall_seconds,
                 f"one worker; {rate / 1e6:.2f} M fabric packets/s, so {minutes:.0f} min in all",
                 limit=time_alone(12))
    yield Figure(f"{name}: results that differ", differences(one, two), "fields", "<=", 0)
