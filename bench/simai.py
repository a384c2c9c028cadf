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

from bench import release
from bench.figures import CNUAS, ROOT, Figure, Skipped, Unavailable
from bench.limits import rate_alone, rate_beside, time_alone, time_beside
from bench.simai_cases import CASES, Case

DATA = ROOT.parent / "shared" / "simai" / "data"
ABSENT = "AICB's MoE traces, in ../shared/simai/data, are absent"
MOE_128 = ("m2s-moe-w128-tp2-ep32-gbs64.txt", "Spectrum-X_128g_8gps_100Gbps_A100")
MOE_128_FINISH_NS = 341_224_212
MOE_1024 = ("flagship-moe-w1024-tp2-ep32.txt", "Spectrum-X_1024g_8gps_400Gbps_H100")
# About one MoE layer, with its two all-to-alls, which is what the whole run repeats 192 times.
MOE_1024_CUTOFF = "7.5ms"


@dataclass(frozen=True)
class Run:
    result: dict[str, int]
    cpu_seconds: float
    wall_seconds: float
    megabytes: float


def run_sim(*arguments: str | Path, released: bool = False) -> Run:
    command: list[str | Path] = [release.program("cnuas-sim")] if released else [CNUAS, "sim"]
    start = time.monotonic()
    with subprocess.Popen([*command, *arguments, "--json"], env={"AS_PXN_ENABLE": "0"},
                          stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        assert process.stdout is not None
        printed = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        raise RuntimeError(f"cnuas sim {' '.join(map(str, arguments))} failed")
    wall_seconds = time.monotonic() - start
    return Run(json.loads(printed), usage.ru_utime + usage.ru_stime, wall_seconds, usage.ru_maxrss / 1e3)


def simulate(*arguments: str | Path, released: bool = False) -> Run:
    return run_sim("run", *arguments, released=released)


def simulate_case(case: Case, *options: str, released: bool = False) -> Run:
    with tempfile.TemporaryDirectory() as folder:
        return simulate(*case.write_inputs(Path(folder)), *options, released=released)


def simulate_moe(trace: str, topology: str, *options: str, released: bool = False) -> Run:
    return simulate("-w", DATA / "traces/generated" / trace, "-n", DATA / "topologies" / topology,
                    "-c", DATA / "SimAI.conf", "--fidelity=simai", "--set=AS_SEND_LAT=3",
                    "--set=AS_NVLS_ENABLE=1", *options, released=released)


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


def measure_beside_the_release() -> Iterator[Figure | Skipped]:
    try:
        release.program("cnuas-sim")
    except Unavailable as reason:
        yield Skipped(f"beside commit {release.COMMIT}", str(reason))
        return
    then, now = (min(simulate_case(CASES["b4"], released=released).cpu_seconds for _ in range(3))
                 for released in (True, False))
    yield Figure("b4: CPU, beside the release", now, "s", "<=", then, f"commit {release.COMMIT}",
                 limit=time_beside(then, 1))
    if not DATA.is_dir():
        return
    cutoff = ["--duration", MOE_1024_CUTOFF]
    old = simulate_moe(*MOE_1024, *cutoff, released=True)
    one, two = (simulate_moe(*MOE_1024, *cutoff, "--workers", count) for count in "12")
    name = f"MoE on 1,024 GPUs, its first {MOE_1024_CUTOFF}"
    yield Figure(f"{name}: less CPU", old.cpu_seconds / one.cpu_seconds, "x", ">=", 5,
                 f"commit {release.COMMIT}: {old.cpu_seconds:.1f} s", limit=rate_beside(1, 5))
    yield Figure(f"{name}: two workers against one", one.wall_seconds / two.wall_seconds, "x", ">=", 1.7,
                 f"one: {one.wall_seconds:.1f} s", limit=1)
    yield Figure(f"{name}: results that differ", differences(one, two), "fields", "<=", 0)


def measure() -> Iterator[Figure | Skipped]:
    yield from measure_recorded_cases()
    yield from measure_beside_the_release()
    if not DATA.is_dir():
        yield Skipped("MoE on 128 and on 1,024 GPUs", ABSENT)
        return
    moe = simulate_moe(*MOE_128)
    yield Figure("MoE on 128 GPUs: finish time off by", percent_off(moe, MOE_128_FINISH_NS), "%", "<=", 1)
    yield Figure("MoE on 128 GPUs: CPU", moe.cpu_seconds, "s", "<=", 60,
                 f"peak memory {moe.megabytes:.0f} MB", limit=time_alone(4.4))


def measure_long() -> Iterator[Figure]:
    if not DATA.is_dir():
        raise Unavailable(ABSENT)
    whole = simulate_moe(*MOE_1024, "--workers", "2")
    name = "MoE on 1,024 GPUs, to its end"
    yield Figure(f"{name}: two workers", whole.wall_seconds, "s", "<=", 600, f"{whole.cpu_seconds:.0f} CPU-s",
                 limit=time_alone(500))
    yield Figure(f"{name}: memory", whole.megabytes, "MB", "<=", 4000)
