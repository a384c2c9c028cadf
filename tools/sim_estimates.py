"""Holds `cnuas sim run --estimate` to the exact answers of 20 seeded runs, dense and MoE, from 1:1 to 4:1.

The estimator was developed on the seeds below 100. The check takes another, which is its argument.
"""

import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

CNUAS = Path(__file__).resolve().parent.parent / "build/bin/cnuas"
RUNS = 20
USUAL_SEED = 100
# Between servers, in the collectives that repeat. That makes an exact answer cost seconds.
PACKETS = 16e6
MTU = 4096


@dataclass(frozen=True)
class Case:
    name: str
    model: str
    fabric: str


@dataclass(frozen=True)
class Answer:
    result: dict[str, Any]
    cpu_seconds: float


def draw_case(seed: int, number: int) -> Case:
    pick = random.Random(f"{seed} {number}").choice
    moe, oversubscription = number % 2 == 0, number // 2 % 4 + 1
    gpus, sequence = pick([32, 64]), pick([1024, 2048, 4096])
    hidden = pick([1024, 2048] if moe else [2048, 4096])
    activations = 2 * hidden * sequence
    if moe:
        tp, pp, topk, layers = pick([1, 2]), pick([1, 1, 2]), pick([2, 4]), pick([2, 4, 6])
        ep = min(pick([16, 32]), gpus // tp // pp)
        shape = f"--ffn 512 --experts 32 --topk {topk} --ep {ep}"
        sent_by_a_gpu = 4 * layers * activations * topk / tp * (1 - 8 / (ep * tp))
    else:
        (tp, pp), layers = pick([(16, 1), (16, 2), (8, 2), (4, 4), (2, 2)]), pick([1, 2])
        shape = ""
        sent_by_a_gpu = 2 * activations / tp * (pp - 1) / pp + (layers * activations if tp > 8 else 0)
    micro_batches = min(400, max(pp, round(PACKETS * MTU / gpus / sent_by_a_gpu)))
    rails = pick([1, 1, 2])  # a leaf serves one server, so that everything crosses the spines
    return Case(f"{'MoE' if moe else 'dense'}, {gpus} GPUs, TP {tp}, PP {pp}, {oversubscription}:1",
                f"--layers {layers * pp} --hidden {hidden} --sequence {sequence} --vocabulary 8192 {shape} "
                f"--gpus {gpus} --tp {tp} --pp {pp} --global-batch {micro_batches * gpus // tp // pp}",
                f"--system h100 --seed {pick(range(1, 1000))} --set fabric.rails={rails} "
                f"--set fabric.leaf_ports={8 // rails} --set fabric.oversubscription={oversubscription}")


def sim(arguments: str) -> str:
    command = [str(CNUAS), "sim", *arguments.split()]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def answer(case: Case, option: str = "") -> Answer:
    with tempfile.TemporaryDirectory() as folder:
        sim(f"trace {case.model} -o {folder}/trace")
        before = os.times()
        result = json.loads(sim(f"run -w {folder}/trace {case.fabric} --json {option}"))
        return Answer(result, sum(os.times()[2:4]) - sum(before[2:4]))


def check(seed: int) -> bool:
    errors: list[float] = []
    shares: list[float] = []
    held = 0
    print(f"{'Run':34} {'Exact, ms':>10} {'Error':>7} {'Interval':>9} {'Packets':>8} {'CPU, s':>13}")
    for number in range(RUNS):
        case = draw_case(seed, number)
        exact, estimated = answer(case), answer(case, "--estimate --workers 1")
        truth, interval = exact.result["finish_ns"], estimated.result["estimate"]
        error = estimated.result["finish_ns"] / truth - 1
        errors.append(abs(error))
        shares.append(interval["share_of_packets"])
        holds = interval["low_ns"] <= truth <= interval["high_ns"]
        held += holds
        print(f"{case.name:34} {truth / 1e6:10.2f} {error:+7.2%} "
              f"{(interval['high_ns'] - interval['low_ns']) / 2 / truth:9.2%} {shares[-1]:8.0%} "
              f"{estimated.cpu_seconds:5.1f} of {exact.cpu_seconds:4.1f}{'' if holds else '  missed'}",
              flush=True)
    mean, worst = statistics.mean(errors), max(errors)
    print(f"The mean error is {mean:.2%} (at most 1%), and the worst {worst:.2%} (at most 3%).\n"
          f"{held} of {RUNS} intervals hold the exact time (at least 18).\n"
          f"The median run simulated {statistics.median(shares):.0%} of its packets (under half).")
    return mean <= 0.01 and worst <= 0.03 and held >= 18 and statistics.median(shares) < 0.5


if __name__ == "__main__":
    sys.exit(0 if check(int(sys.argv[1]) if sys.argv[1:] else USUAL_SEED) else 1)
