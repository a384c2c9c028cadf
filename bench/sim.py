"""The processor time that the simulator takes over single collectives and whole training steps."""

import os
import subprocess
from collections.abc import Iterator

from bench.figures import CNUAS, Figure
from bench.limits import time_alone

# Each has its options, and the CPU seconds that it usually takes.
STEPS = {
    "Llama 3 8B on 8 h100": ("--system h100 -g 8 --model llama3-8b --tp 2 --global-batch 64", 0.01),
    "GPT 462B on 6,144 h100": ("--system h100 -g 6144 --layers 112 --hidden 18432 --vocabulary 131072 "
                               "--tp 8 --pp 16 --global-batch 3072", 0.7),
    "Llama 3 405B on 16,384 h100": ("--system h100 -g 16384 --model llama3-405b "
                                    "--tp 8 --pp 16 --global-batch 2048", 11),
    "DeepSeek-V3 on 256 gb200-nvl72": ("--system gb200-nvl72 -g 256 --model deepseek-v3 "
                                       "--pp 4 --ep 64 --global-batch 2048", 0.25)}
# The clock of CPU time ticks every 0.01 s, so it cannot show a regression in a shorter run than this.
SHORTEST_SECONDS = 0.1


def cpu_seconds_of(arguments: str) -> float:
    before = os.times()
    subprocess.run([CNUAS, "sim", *arguments.split()], capture_output=True, check=True)
    return sum(os.times()[2:4]) - sum(before[2:4])


def time_benchmark(operation: str, size: str, gpus: int, system: str, *settings: str, usual: float) -> Figure:
    options = " ".join(f"--set={setting}" for setting in settings)
    seconds = cpu_seconds_of(f"bench {operation} --system {system} --gpus {gpus} --size {size} {options}")
    case = ", ".join([f"{operation} of {size} on {gpus} {system}", *settings])
    return Figure(f"{case}: CPU", seconds, "s", "<=", 2 if gpus <= 256 else 60,
                  limit=time_alone(max(usual, SHORTEST_SECONDS)))


def measure_benchmarks() -> Iterator[Figure]:
    for gpus, system, usual in [(256, "h100", (0.01, 0.01, 0.05)), (256, "gb200-nvl72", (0.03, 0.01, 0.56)),
                                (1440, "h100", (0.26, 0.04, 7.7)), (1440, "gb200-nvl72", (0.42, 0.04, 11))]:
        yield time_benchmark("all-reduce", "8G", gpus, system, usual=usual[0])
        yield time_benchmark("all-gather", "8G", gpus, system, usual=usual[1])
        yield time_benchmark("all-to-all", "32M", gpus, system, usual=usual[2])
    # In these, the last server or rack is not full.
    for gpus, system in (100, "h100"), (250, "h100"), (256, "gb200-nvl72"):
        yield time_benchmark("all-to-all", "1G", gpus, system, usual=0.3)
    # This congests the fabric, so every packet is simulated.
    yield time_benchmark("all-to-all", "256M", 256, "h100", "fabric.oversubscription=2", "fabric.rails=1",
                         usual=7.6)


def measure_steps() -> Iterator[Figure]:
    for name, (arguments, usual) in STEPS.items():
        yield Figure(f"step of {name}: CPU", cpu_seconds_of(f"step {arguments}"), "s", "<=", 60,
                     limit=time_alone(max(usual, SHORTEST_SECONDS)))


def measure() -> Iterator[Figure]:
    yield from measure_benchmarks()
    yield from measure_steps()


def measure_long() -> Iterator[Figure]:
    yield time_benchmark("all-to-all", "256M", 1440, "h100", usual=31)
