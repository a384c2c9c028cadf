"""What the tests of NVIDIA's own NCCL share. tools/build_nccl.sh builds it."""

import pytest

from harness import BUILD
from jobs import launch


def build_sweep(programs, kind):
    """nccl/sweep.cu on the build of NCCL with that name or path. It is linked in, to run from anywhere."""
    nccl = BUILD / "nccl" / kind
    if not (nccl / "lib" / "libnccl_static.a").exists():
        pytest.skip(f"NCCL is not built: run tools/build_nccl.sh {kind} build/nccl/{kind}")
    product = programs.lab.product
    library = product.share(nccl / "lib" / "libnccl_static.a")
    program = product.make_directory() / "sweep"
    programs.lab.shell("cnuas-cc", "-O1", f"-I{product.share(nccl / 'include')}",
                       programs.own / "nccl" / "sweep.cu", library, "-Xlinker", "-S", "-o", program,
                       timeout=300)
    return program


def run_sweep(lab, ranks, *command, env=None, **options):
    """Gives rank 0's log and the others', together."""
    job = launch(lab, ranks, *command, env={"NCCL_DEBUG": "INFO", **(env or {})}, **options)
    assert job.stdout.count("passed\n") == ranks, job
    return job.stdout


def topology_file(lab):
    return lab.product.share("examples") / "collectives" / "a100-server.xml"


def servers(count, gpus):
    """A lab file."""
    return (f"version = 1\naccelerators.count = {gpus}\n"
            f"[[rack]]\nname = 'a'\nblades = {count}\nadapters_per_blade = {gpus}\n")
