"""The training simulator on SimAI's reference cases. SimAI's own times come from reference.csv."""

import csv
import json
import os
import statistics
import subprocess
import time
from collections.abc import Iterator
from dataclasses import dataclass

from bench.figures import CNUAS, ROOT, Figure, Unavailable

DATA = ROOT.parent / "shared" / "simai" / "data"
M2S = {"trace": "traces/generated/m2s-moe-w128-tp2-ep32-gbs64.txt",
       "topology": "topologies/Spectrum-X_128g_8gps_100Gbps_A100"}
M2S_FINISH_NS = 341_224_212
FLAGSHIP = {"trace": "traces/generated/flagship-moe-w1024-tp2-ep32.txt",
            "topology": "topologies/Spectrum-X_1024g_8gps_400Gbps_H100"}
# About one MoE layer, with its two all-to-alls, which is what the whole run repeats 192 times.
FLAGSHIP_CUTOFF = "7.5ms"
# From the trace's sizes: the whole run's data packets between servers, which are what takes the time.
FLAGSHIP_FABRIC_PACKETS = 2_939_179_008
STEPS = {
    "Llama 3 8B on 8 h100": "--system h100 -g 8 --model llama3-8b --tp 2 --global-batch 64",
    "GPT 462B on 6,144 h100": "--system h100 -g 6144 --layers 112 --hidden 18432 --vocabulary 131072 "
                              "--tp 8 --pp 16 --global-batch 3072",
    "Llama 3 405B on 16,384 h100": "--system h100 -g 16384 --model llama3-405b "
                                   "--tp 8 --pp 16 --global-batch 2048",
    "DeepSeek-V3 on 256 gb200-nvl72": "--system gb200-nvl72 -g 256 --model deepseek-v3 "
                                      "--pp 4 --ep 64 --global-batch 2048"}


@dataclass(frozen=True)
class Run:
    result: dict[str, int]
    cpu_seconds: float
    wall_seconds: float
    megabytes: float


def simulate(case: dict[str, str], *options: str) -> Run:
    variables = {"AS_SEND_LAT": "3", "AS_NVLS_ENABLE": "1", "AS_PXN_ENABLE": "0"}
    variables.update({name: case[name] for name in variables if name in case})
    files = ["-w", case["trace"], "-n", case["topology"], "-c", case.get("conf", "SimAI.conf")]
    start = time.monotonic()
    with subprocess.Popen([CNUAS, "sim", "run", *files, "--fidelity=simai", "--json", *options], cwd=DATA,
                          env=variables, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        assert process.stdout is not None
        printed = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        raise Unavailable(f"cnuas sim run {' '.join(files)} failed")
    wall_seconds = time.monotonic() - start
    return Run(json.loads(printed), usage.ru_utime + usage.ru_stime, wall_seconds, usage.ru_maxrss / 1e3)


def percent_off(run: Run, finish_ns: int) -> float:
    return 100 * abs(run.result["finish_ns"] / finish_ns - 1)


def differences(one: Run, other: Run) -> int:
    return sum(value != other.result[name] for name, value in one.result.items())


def measure_reference_cases() -> Iterator[Figure]:
    rows = {row["case"]: row for row in csv.DictReader((DATA / "reference.csv").read_text().splitlines())}
    runs = {name: simulate(row) for name, row in rows.items()}
    for name, row in rows.items():
        yield Figure(f"{name}: off by", percent_off(runs[name], int(row["finish_ns"])), "%", "<=",
                     float(row["tolerance_pct"]),
                     f"{runs[name].cpu_seconds:.3f} CPU-s; SimAI: {row['cpu_s']}")
    speedup = statistics.geometric_mean(float(rows[name]["cpu_s"]) / runs[name].cpu_seconds for name in rows)
    yield Figure("reference cases: less CPU, geometric mean", speedup, "x", ">=", 100, "than SimAI")

    b4, simai = runs["b4"], rows["b4"]
    yield Figure("b4: finish time off by", percent_off(b4, int(simai["finish_ns"])), "%", "<=", 0.1)
    yield Figure("b4: CPU", b4.cpu_seconds, "s", "<=", 1, f"SimAI: {simai['cpu_s']} s")
    yield Figure("b4: memory", b4.megabytes, "MB", "<=", 200,
                 f"SimAI: {int(simai['peak_rss_kb']) // 1000} MB")

    plain = simulate(simai, "--no-shortcuts")
    packets = plain.result["data_packets"] / 1e6
    yield Figure("b4, no shortcuts: data packets", packets / plain.cpu_seconds, "M/CPU-s", ">=", 5,
                 f"SimAI: {packets / float(simai['cpu_s']):.2f}")
    yield Figure("b4, no shortcuts: results that differ", differences(b4, plain), "fields", "<=", 0)


def measure_congested_cases() -> Iterator[Figure]:
    m2s = simulate(M2S)
    yield Figure("m2s: finish time off by", percent_off(m2s, M2S_FINISH_NS), "%", "<=", 1)
    yield Figure("m2s: CPU", m2s.cpu_seconds, "s", "<=", 60, f"peak memory {m2s.megabytes:.0f} MB")

    one, two = (simulate(FLAGSHIP, "--duration", FLAGSHIP_CUTOFF, "--workers", workers) for workers in "12")
    rate = two.result["fabric_data_packets"] / two.wall_seconds
    minutes = FLAGSHIP_FABRIC_PACKETS / rate / 60
    yield Figure("flagship, to a cutoff: memory", max(one.megabytes, two.megabytes), "MB", "<=", 4000)
    yield Figure("flagship, to a cutoff: two workers", two.wall_seconds, "s", "<=", one.wall_seconds,
                 f"one worker; {rate / 1e6:.2f} M fabric packets/s, so {minutes:.0f} min in all")
    yield Figure("flagship, two workers: results that differ", differences(one, two), "fields", "<=", 0)


def cpu_seconds_of(arguments: str) -> float:
    before = os.times()
    subprocess.run([CNUAS, "sim", *arguments.split()], capture_output=True, check=True)
    return sum(os.times()[2:4]) - sum(before[2:4])


def time_benchmark(operation: str, size: str, gpus: int, system: str, *settings: str) -> Figure:
    options = " ".join(f"--set={setting}" for setting in settings)
    seconds = cpu_seconds_of(f"bench {operation} --system {system} --gpus {gpus} --size {size} {options}")
    case = ", ".join([f"{operation} of {size} on {gpus} {system}", *settings])
    return Figure(f"{case}: CPU", seconds, "s", "<=", 2 if gpus <= 256 else 60)


def measure_benchmarks() -> Iterator[Figure]:
    for gpus in 256, 1440:
        for system in "h100", "gb200-nvl72":
            for operation, size in ("all-reduce", "8G"), ("all-gather", "8G"), ("all-to-all", "32M"):
                yield time_benchmark(operation, size, gpus, system)
    # In these, the last server or rack is not full.
    for gpus, system in (100, "h100"), (250, "h100"), (256, "gb200-nvl72"):
        yield time_benchmark("all-to-all", "1G", gpus, system)
    # These congest the fabric, so every packet is simulated, and they miss the targets.
    yield time_benchmark("all-to-all", "256M", 256, "h100", "fabric.oversubscription=2", "fabric.rails=1")
    yield time_benchmark("all-to-all", "256M", 1440, "h100")


def measure_steps() -> Iterator[Figure]:
    for name, arguments in STEPS.items():
        yield Figure(f"step of {name}: CPU", cpu_seconds_of(f"step {arguments}"), "s", "<=", 60)


def measure() -> Iterator[Figure]:
    yield from measure_benchmarks()
    yield from measure_steps()
    if not DATA.is_dir():
        raise Unavailable("SimAI's traces and results, ../shared/simai/data, are absent")
    yield from measure_reference_cases()
    yield from measure_congested_cases()
