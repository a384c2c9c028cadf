"""Runs whose results SimAI 1.6 recorded, and whose inputs we can make ourselves. The tests use them too.

`cnuas sim topology` writes each fabric. A workload is a list of collectives, so it is stated here and written
out as a trace. `cnuas sim trace` will not do for that, since it sizes a model's messages as Megatron does,
and SimAI's runs were of AICB's sizes.
"""

import subprocess
from dataclasses import dataclass
from pathlib import Path

from bench.figures import CNUAS, ROOT

MIB = 1 << 20
A100 = "--gpu-type A100 --nic-rate 100Gbps --nvlink-rate 2400Gbps"
TWO_SERVERS = f"{A100} --nics-per-asw 1 --psws 2"
FOUR_SERVERS = f"{A100} --nics-per-asw 2 --psws 4"
# Where SimAI's own settings differ from those of examples/sim/fabric.conf.
SETTINGS = ["RP_TIMER=900", "RATE_AI=50Mb/s", "RATE_HAI=100Mb/s", "AS_SEND_LAT=3", "AS_NVLS_ENABLE=1"]


def layer(forward: str = "NONE 0", gradients: str = "NONE 0", name: str = "layer", compute: int = 1,
          backward_compute: int = 1, update: int = 100) -> str:
    """A trace's record. A collective is its kind and its size, and times are in nanoseconds."""
    return f"{name} -1 {compute} {forward} {backward_compute} NONE 0 {backward_compute} {gradients} {update}"


def dense_stage(layers: int, tokens: int, hidden: int, vocabulary: int, parameter_bytes: int) -> list[str]:
    """What AICB has one pipeline stage of a GPT send, under sequence parallelism."""
    gather, scatter = (layer(f"{kind} {2 * tokens * hidden}") for kind in ("ALLGATHER", "REDUCESCATTER"))
    small_sums = 3 * [4 * tokens] + 4 * [4]  # of the loss, and of the optimiser
    losses = [layer(f"ALLREDUCE {size}", compute=0, backward_compute=0) for size in small_sums]
    return [layer(f"ALLGATHER {parameter_bytes}", f"REDUCESCATTER {2 * parameter_bytes}", name="grad_norm"),
            *3 * [layer()], *2 * layers * [gather, scatter], gather,
            layer(f"ALLREDUCE {2 * vocabulary * hidden}"), *losses]


@dataclass(frozen=True)
class Recorded:
    """SimAI's results. The counts must be met exactly, and the time within the tolerance."""

    finish_ns: int
    flows: int
    payload_bytes: int
    data_packets: int
    fabric_data_packets: int
    cpu_seconds: float  # on another machine, a busy one
    ecn_marks: int = 0
    tolerance_percent: float = 1


@dataclass(frozen=True)
class Case:
    gpus: int
    fabric: str  # options of `cnuas sim topology`
    records: list[str]
    simai: Recorded
    tp: int = 8
    ep: int = 1
    pipeline: str = "pp: 1 vpp: 1 pp_comm: 0"
    pxn: bool = False

    def write_inputs(self, folder: Path) -> list[str]:
        """Gives the arguments of `cnuas sim run`."""
        trace, topology = folder / "case.trace", folder / "case.topology"
        header = (f"HYBRID_TRANSFORMER_FWD_IN_BCKWD model_parallel_NPU_group: {self.tp} ep: {self.ep} "
                  f"{self.pipeline} ga: 1 all_gpus: {self.gpus}")
        trace.write_text("\n".join([header, str(len(self.records)), *self.records, ""]))
        subprocess.run([CNUAS, "sim", "topology", "-g", str(self.gpus), *self.fabric.split(), "-o", topology],
                       check=True, capture_output=True)
        settings = [f"--set={setting}" for setting in [*SETTINGS, f"AS_PXN_ENABLE={self.pxn:d}"]]
        return ["-w", str(trace), "-n", str(topology), "-c", str(ROOT / "examples/sim/fabric.conf"),
                "--fidelity=simai", *settings]


CASES = {
    "allreduce-tp16-64MiB": Case(
        16, TWO_SERVERS, [layer(f"ALLREDUCE {64 * MIB}")], tp=16,
        simai=Recorded(1_282_438, 3840, 2_013_265_920, 226_560, 28_320, 3.19)),
    "allgather-dp4-256MiB": Case(
        32, FOUR_SERVERS, [layer(gradients=f"ALLGATHER {256 * MIB}")],
        simai=Recorded(16_307_378, 96, 6_442_450_944, 715_872, 715_872, 8.54)),
    "reducescatter-dp4-2MiB": Case(
        32, FOUR_SERVERS, [layer(gradients=f"REDUCESCATTER {2 * MIB}")],
        simai=Recorded(149_576, 96, 50_331_648, 5664, 5664, 0.83)),
    "alltoall-ep16-x4-32MiB": Case(
        32, f"{A100} --nics-per-asw 4 --psws 2 --uplink-rate 100Gbps",
        4 * [layer(f"ALLTOALL_EP {32 * MIB}")], tp=2, ep=16,
        simai=Recorded(15_292_695, 1920, 4_026_531_840, 449_280, 359_424, 9.83, ecn_marks=7311,
                       tolerance_percent=5)),
    "allreduce-tp8-nvls-64MiB": Case(
        16, "--nics-per-asw 1 --psws 4", [layer(f"ALLREDUCE {64 * MIB}")],
        simai=Recorded(248_287, 128, 2_147_483_648, 238_720, 0, 1.46)),
    "allreduce-dp16-pxn-8MiB": Case(
        32, FOUR_SERVERS, [layer(gradients=f"ALLREDUCE {8 * MIB}")], tp=2, pxn=True,
        simai=Recorded(388_357, 4800, 629_145_600, 72_000, 14_400, 1.6)),
    "microAllReduce": Case(
        16, TWO_SERVERS, [layer(f"ALLREDUCE {size * MIB}", compute=556_000, update=1) for size in (16, 64)],
        simai=Recorded(1_688_030, 3584, 2_348_810_240, 263_424, 0, 2.34)),
    "dense-w32-tp8-pp2": Case(
        32, FOUR_SERVERS, dense_stage(4, 2048, 2048, 32_000, 142_639_104),
        pipeline="pp: 2 vpp: 4 pp_comm: 1048576",
        simai=Recorded(19_664_192, 61_024, 22_175_875_072, 2_504_416, 760_800, 23.83)),
    "b4": Case(
        128, A100, dense_stage(20, 4096, 5120, 50_257, 1_942_896_640),
        pipeline="pp: 2 vpp: 20 pp_comm: 5242880",
        simai=Recorded(315_442_327, 704_384, 1_179_699_052_544, 131_297_152, 51_811_200, 1015.84,
                       tolerance_percent=0.1)),
}
