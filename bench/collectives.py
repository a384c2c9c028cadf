"""CnuasCCL's all-reduce beside Open MPI's, on the same ranks and sizes."""

import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from bench.figures import CNUAS, ROOT, Figure, Unavailable
from bench.gpu import output_of
from bench.limits import time_beside
from bench.programs import running_lab

SOURCE = ROOT / "bench" / "ccl" / "all_reduce.c"
LARGE = (str(16 << 20), "8")
SMALL = ("4", "200")
# Our usual time over Open MPI's, for the large and the small size. The fast path varies by a factor of two.
USUAL_RATIOS = {"fast": (0.9, 12), "switched": (1.3, 1.6)}


def with_open_mpi(program: Path, transport: str, ranks: int, size: tuple[str, str]) -> float:
    """With more ranks than cores it must yield, or it would spend its time slices spinning."""
    settings = {"pml": "ob1", "btl": f"self,{transport}", "btl_tcp_if_include": "lo",
                "oob_tcp_if_include": "lo", "mpi_yield_when_idle": "1"}
    options = [word for name, value in settings.items() for word in ("--mca", name, value)]
    return float(output_of("mpirun", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none", *options,
                           "-n", str(ranks), program, *size))


def measure() -> Iterator[Figure]:
    if not shutil.which("mpicc"):
        raise Unavailable("Open MPI is missing: install libopenmpi-dev")
    with tempfile.TemporaryDirectory() as scratch:
        ours, peer = Path(scratch) / "ours", Path(scratch) / "peer"
        output_of(CNUAS.with_name("cnuas-cc"), "-O2", SOURCE, "-o", ours, "-lnccl")
        output_of("mpicc", "-O2", "-DWITH_MPI", SOURCE, "-o", peer)
        for path, transport, name, allowance in [("fast", "vader", "shared memory", 1),
                                                 ("switched", "tcp", "loopback TCP", 2)]:
            with running_lab("--peer-path", path) as lab:
                large = float(lab.cnuas("launch", "-n", "4", "--", ours, *LARGE)) * 1e3
                small = float(lab.cnuas("launch", "-n", "16", "--", ours, *SMALL)) * 1e3
            theirs = with_open_mpi(peer, transport, 4, LARGE) * 1e3
            yield Figure(f"16 MiB on 4 ranks, {path}", large, "ms", "<=", allowance * theirs,
                         f"{allowance} x Open MPI over {name} at {theirs:.1f} ms",
                         limit=time_beside(theirs, USUAL_RATIOS[path][0]))
            theirs = with_open_mpi(peer, transport, 16, SMALL) * 1e3
            yield Figure(f"4 bytes on 16 ranks in two racks, {path}", small, "ms", "<=", 2,
                         f"Open MPI over {name} takes {theirs:.2f} ms",
                         limit=time_beside(theirs, USUAL_RATIOS[path][1]))
