"""The time and the memory that `--estimate` takes on jobs that are too large for exact runs."""

import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

from bench.figures import CNUAS, Figure, Skipped
from bench.limits import time_alone
from bench.simai import ABSENT, DATA, MOE_1024, Run, run_sim, simulate, simulate_moe

LLAMA = "--model llama3-405b --gpus 16384 --tp 8 --pp 16 --global-batch 2048"
DEEPSEEK = "--model deepseek-v3 --gpus 2048 --pp 16 --ep 64 --global-batch 15360"
# A trace needs stages that are alike, and has no DeepEP.
LLAMA_TRACE = f"{LLAMA} --layers 128"
DEEPSEEK_TRACE = f"{DEEPSEEK} --layers 64"


def figures(name: str, run: Run, target: float, usual: float) -> Iterator[Figure]:
    yield Figure(name, run.wall_seconds, "s", "<=", target, f"{run.cpu_seconds:.0f} CPU-s",
                 limit=time_alone(usual))
    yield Figure(f"{name}: memory", run.megabytes, "MB", "<=", 4000)


def estimate_step(model: str) -> Run:
    return run_sim("step", "--system=h100", *model.split(), "--estimate")


def estimate_trace(model: str) -> Run:
    with tempfile.TemporaryDirectory() as folder:
        trace = Path(folder) / "model.trace"
        subprocess.run([CNUAS, "sim", "trace", *model.split(), "-o", trace], check=True, capture_output=True)
        return simulate("-w", trace, "--system=h100", "--set=AS_PXN_ENABLE=1", "--estimate")


def measure() -> Iterator[Figure | Skipped]:
    yield from figures("step of Llama 3 405B on 16,384 GPUs", estimate_step(LLAMA), 60, usual=14)
    yield from figures("step of DeepSeek-V3 on 2,048 GPUs", estimate_step(DEEPSEEK), 120, usual=1.3)
    if DATA.is_dir():
        yield from figures("MoE on 1,024 GPUs", simulate_moe(*MOE_1024, "--estimate"), 30, usual=30)
    else:
        yield Skipped("MoE on 1,024 GPUs", ABSENT)


def measure_long() -> Iterator[Figure]:
    # No usual times are recorded for these, so their targets stand in.
    yield from figures("trace of Llama 3 405B on 16,384 GPUs", estimate_trace(LLAMA_TRACE), 60, usual=60)
    yield from figures("trace of DeepSeek-V3 on 2,048 GPUs", estimate_trace(DEEPSEEK_TRACE), 120, usual=120)
    all_to_all = run_sim("bench", "all-to-all", "--system=h100", "--gpus=4096", "--size=1G", "--estimate")
    yield from figures("all-to-all of 1 GiB on 4,096 GPUs", all_to_all, 120, usual=120)
