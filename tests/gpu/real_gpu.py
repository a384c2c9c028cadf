"""Runs the project's CUDA programs on a real GPU, built by nvcc. `./dev test-real-gpu` runs this.

Each conformance program must print what is recorded beside it, and the tests and examples must pass.
"""

import argparse
import difflib
import os
import re
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

TESTS = Path(__file__).resolve().parent
CONFORMANCE = TESTS / "conformance"
# Each record's source file and flags.
RECORDS = {source.stem: (source.name,) for source in sorted(CONFORMANCE.glob("*.cu"))}
RECORDS["per_thread"] = ("streams.cu", "--default-stream", "per-thread")
OWN = ("runtime", "language", "libraries", "maths", "meetings", "tearing", "values/instructions",
       "values/intrinsics")
SELF_CHECKING = [TESTS / f"{name}.cu" for name in OWN] + sorted(
    (TESTS.parents[1] / "examples" / "cuda").glob("*.cu"))


def recorded(name):
    """The first line says where the record was made."""
    return (CONFORMANCE / f"{name}.txt").read_text().splitlines()[1:]


def build_and_run(program, source, *flags):
    """Gives whether it ended well, and the lines that it printed."""
    built = subprocess.run(["nvcc", "-std=c++17", "-w", "-arch=native", *flags, source, "-o", program,
                            "-lcublas", "-lcublasLt", "-lcurand"])
    if built.returncode != 0:
        return False, ["nvcc could not build it"]
    # Loading all of the libraries' kernels ahead takes minutes.
    loading = {"CUDA_MODULE_LOADING": "LAZY"} if source.stem in ("blas", "random") else {}
    ran = subprocess.run(["timeout", "600", program], stdout=subprocess.PIPE, text=True,
                         env=os.environ | loading)
    # cuBLAS prints its own complaints among the results.
    lines = [line for line in ran.stdout.splitlines() if not line.startswith(" ** On entry")]
    return ran.returncode == 0, lines


def describe_machine():
    for tool, what in [("nvcc", "NVIDIA's CUDA toolkit"), ("nvidia-smi", "NVIDIA's driver")]:
        if not shutil.which(tool):
            sys.exit(f"test-real-gpu: needs an NVIDIA GPU and {what}, but {tool} is not on PATH")
    found = subprocess.run(["nvidia-smi", "--id=0", "--query-gpu=name,driver_version",
                            "--format=csv,noheader"], capture_output=True, text=True)
    if found.returncode != 0:
        sys.exit("test-real-gpu: needs an NVIDIA GPU, but nvidia-smi finds none")
    release = re.search(r"release ([\d.]+)", subprocess.check_output(["nvcc", "--version"], text=True))[1]
    return "Recorded on {} with driver {} and CUDA {}.".format(*found.stdout.strip().split(", "), release)


def main():
    parser = argparse.ArgumentParser(prog="./dev test-real-gpu", description=__doc__)
    parser.add_argument("--record", action="store_true", help="replace the records with what this GPU gives")
    record = parser.parse_args().record
    machine = describe_machine()

    def check_record(name):
        source, *flags = RECORDS[name]
        ended_well, lines = build_and_run(f"{scratch}/{name}", CONFORMANCE / source, *flags)
        if record and ended_well:
            (CONFORMANCE / f"{name}.txt").write_text("\n".join([machine, *lines, ""]))
        changes = list(difflib.unified_diff(recorded(name), lines, "recorded", "now", n=0, lineterm=""))
        return name, ended_well and not changes, changes

    def check_program(source):
        return (source.name, *build_and_run(f"{scratch}/{source.name}.out", source))

    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(os.cpu_count()) as pool:
        records, programs = pool.map(check_record, RECORDS), pool.map(check_program, SELF_CHECKING)
        results = [*records, *programs]
    failed = False
    for name, passed, lines in results:
        print(f"{name}: passed" if passed else "\n  ".join([f"{name}: FAILED", *lines[:40]]))
        failed |= not passed
    return failed


if __name__ == "__main__":
    sys.exit(main())
