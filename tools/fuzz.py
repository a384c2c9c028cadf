"""Runs the fuzz programs that ./dev fuzz has built, one at a time. See docs/fuzzing.md."""

import argparse
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PROGRAMS = ROOT / "build-sanitize" / "fuzz"
NAMES = re.findall(r"^add_fuzzer\((\w+)", (ROOT / "tests/fuzz/CMakeLists.txt").read_text(), re.MULTILINE)
# The timeout is in wall time, so it allows for a busy machine.
FLAGS = ["-max_len=1024", "-timeout=60", "-print_final_stats=1"]
# The accelerator's threads outlive a run, which libFuzzer would investigate as a leak each time.
OWN_FLAGS = {"pci": ["-detect_leaks=0"], "ptx": ["-max_len=4096"], "topologies": ["-max_len=2048"],
             "systems": ["-max_len=2048"]}
ENVIRONMENT = {"UBSAN_OPTIONS": "print_stacktrace=1", "ASAN_OPTIONS": "quarantine_size_mb=32",
               "OPENBLAS_NUM_THREADS": "1", **os.environ}


def cpu_seconds_of(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def finds_nothing(name: str, corpus: Path, flags: list[str], seconds: float) -> bool:
    """libFuzzer's own limit is in wall time, which says little on a shared machine."""
    corpus.mkdir(parents=True, exist_ok=True)
    log = PROGRAMS / f"{name}.log"
    command = [str(PROGRAMS / name), *FLAGS, *OWN_FLAGS.get(name, []), *flags,
               f"-artifact_prefix={PROGRAMS / name}-", str(corpus)]
    used = 0.0
    with log.open("w") as output, subprocess.Popen(command, stderr=output, env=ENVIRONMENT) as fuzzer:
        while fuzzer.poll() is None:
            if (used := cpu_seconds_of(fuzzer.pid)) >= seconds:
                fuzzer.send_signal(signal.SIGUSR1)  # which asks it to stop after this run
            time.sleep(0.2)
    text = log.read_text(errors="replace")
    runs = re.findall(r"number_of_executed_units: (\d+)", text) or ["0"]
    edges = re.findall(r" cov: (\d+)", text[text.find("INITED"):]) or ["0"]
    print(f"{name:<12}{used:>8.0f}{runs[-1]:>12}{edges[0]:>10} -> {edges[-1]}", flush=True)
    if fuzzer.returncode != 0:
        report = [line for line in text.splitlines()[-150:] if not re.match(r"#\d", line)]
        print("\n".join(report), flush=True)
    return fuzzer.returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev fuzz", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(NAMES)}; by default all")
    parser.add_argument("--seconds", type=float, default=300, help="of processor time for each (300)")
    parser.add_argument("--runs", type=int, help="instead, so many seeded runs of each, from a fresh corpus")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(NAMES):
        parser.error(f"there is no fuzz program {min(unknown)}; there are {', '.join(NAMES)}")

    print(f"{'program':<12}{'CPU s':>8}{'runs':>12}{'edges':>10}", flush=True)
    seeded = [] if arguments.runs is None else [f"-runs={arguments.runs}", "-seed=1"]
    with tempfile.TemporaryDirectory() as fresh:
        corpora = Path(fresh) if seeded else PROGRAMS / "corpus"
        failed = [name for name in arguments.names or NAMES
                  if not finds_nothing(name, corpora / name, seeded, arguments.seconds)]
    if failed:
        print(f"fuzz: findings in {', '.join(failed)}; the logs and inputs are in {PROGRAMS}")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
