"""CnuasGPU beside the same kernels on PoCL, and its matrix unit beside OpenBLAS."""

import statistics
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

from bench.figures import CNUAS, ROOT, Figure
from bench.limits import rate_beside, time_alone, time_beside

SOURCES = ROOT / "bench" / "cuda"
KERNELS = ("saxpy", "reduction", "stencil", "multiply")


def output_of(*command: str | Path) -> str:
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode != 0:
        raise RuntimeError(f"{command[0]} failed:\n{result.stderr.strip()}")
    return result.stdout


def measure() -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as scratch:
        program = Path(scratch) / "against_peers"
        output_of(CNUAS.with_name("cnuas-cc"), "-O3", SOURCES / "against_peers.cu", "-o", program,
                  "-lOpenCL", "-lopenblas")
        lines = [line.split() for line in output_of(program, SOURCES).splitlines()]
    ours = {name: float(time) for name, time, _ in lines}
    peer = {name: float(time) for name, _, time in lines}

    yield Figure("kernel time over PoCL's, geometric mean",
                 statistics.geometric_mean(ours[name] / peer[name] for name in KERNELS), "x", "<=", 3,
                 ", ".join(f"{name} {ours[name] * 1e3:.2f}/{peer[name] * 1e3:.2f} ms" for name in KERNELS),
                 limit=time_beside(1, 1.75))
    gigaflops = 2 * 2048**3 / 1e9
    # The name carries the kernels that OpenBLAS chose, which OPENBLAS_CORETYPE can make slow ones for both.
    [product] = (name for name in ours if name.startswith("sgemm/"))
    direct = gigaflops / peer[product]
    yield Figure("cublasSgemm at 2048", gigaflops / ours[product], "GFLOP/s", ">=", 0.9 * direct,
                 f"0.9 x OpenBLAS ({product.partition('/')[2]} kernels) at {direct:.1f} GFLOP/s",
                 limit=rate_beside(direct, 1))
    yield Figure("launch and synchronise, in process", ours["launch"] * 1e6, "us", "<=", 20,
                 limit=time_alone(6))
