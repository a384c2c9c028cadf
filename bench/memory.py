"""What keeping registered pages costs a program, beside the same program on no blade."""

import subprocess
from collections.abc import Iterator

from bench.figures import ROOT, Figure, Unavailable
from bench.limits import time_alone, time_beside
from bench.programs import running_lab

PROGRAM = ROOT / "build" / "tests" / "allocation_cost"
REGIONS = 10_000
RUNS = 5


def least_of(outputs: list[str]) -> list[float]:
    return [min(map(float, column)) for column in zip(*map(str.split, outputs))]


def measure() -> Iterator[Figure]:
    if not PROGRAM.exists():
        raise Unavailable(f"{PROGRAM} was not built; it needs libgtest-dev and libgmock-dev")
    with running_lab() as lab:
        runs = [(lab.cnuas("exec", "a0", "--", PROGRAM, str(REGIONS)),
                 subprocess.check_output([PROGRAM], text=True)) for _ in range(RUNS)]
    small, page, mapped, registering, unmapping = least_of([ours for ours, _ in runs])
    plain_small, plain_page, plain_mapped = least_of([plain for _, plain in runs])
    for size, ours, plain in (("64 B", small, plain_small), ("4 KiB", page, plain_page)):
        yield Figure(f"malloc and free of {size}, {REGIONS:,} live regions", ours, "ns", "<=", plain + 20,
                     f"20 ns more than on no blade, {plain:.1f} ns", limit=time_beside(plain, 1))
    yield Figure("the same of 64 MiB, which makes system calls", mapped, "ns", "<=", 1.1 * plain_mapped,
                 f"within 10% of it on no blade, {plain_mapped:.0f} ns", limit=time_beside(plain_mapped, 1))
    yield Figure("munmap of a page under a region", unmapping / 1000, "us", "<=", 50,
                 f"registering it takes {registering / 1000:.1f} us", limit=time_alone(42))
