"""The simulator's rings, trees and choices are those that NVIDIA's NCCL logs for the same servers.

`./dev test-nccl` runs it. NCCL is told by a topology file that the blades are the servers of `--system a100`.
It runs no collective here: ncclGroupSimulateEnd only chooses.
"""

import functools
import itertools
import json
import os
import re
from collections import Counter
from dataclasses import dataclass

import pytest
from real_nccl import build_sweep, run_sweep, servers, topology_file

from harness import without_lab

SIZES = [1 << power for power in range(10, 33)]
OPERATIONS = ["all-reduce", "all-gather", "reduce-scatter", "broadcast"]
ALGORITHMS = {0: "tree", 1: "ring", 6: "pat"}
PROTOCOLS = ["ll", "ll128", "simple"]


@dataclass(frozen=True)
class Cluster:
    servers: int
    gpus: int  # in each, with as many adapters

    def __str__(self):
        return f"{self.servers}x{self.gpus}"

    @property
    def ranks(self):
        return self.servers * self.gpus

    @property
    def options(self):
        return ["--system", "a100", "-g", self.ranks, "--set", f"server.gpus={self.gpus}"]


A100 = [Cluster(1, 8), Cluster(2, 8), Cluster(4, 4), Cluster(3, 2), Cluster(5, 1)]

# The simulator follows NCCL 2.27, and Debian has 2.22. That has no PAT, and other constants for the latencies
# of trees and rings and for LL128 with one GPU in a server. These are the sizes, as powers of two, at which
# it therefore chooses otherwise. To compare another version, build it with TRACE=1 and put its BUILDDIR in
# NCCL_BUILD.
OTHERWISE_IN_2_22 = {
    "2x8": {"all-reduce": [18, 26], "broadcast": [28]},
    "4x4": {"broadcast": [27]},
    "3x2": {"all-reduce": [15], "broadcast": [24]},
    "5x1": {"all-reduce": [14, 15, 19], "all-gather": [19, 20], "reduce-scatter": [19, 20],
            "broadcast": [18, 19]},
}


class Logs:
    """What each rank of NCCL has logged."""

    def __init__(self, cluster, texts):
        self.cluster = cluster
        self.of_rank = {int(re.search(r"rank (\d+) nranks", text)[1]): text for text in texts}
        self.version = re.search(r"NCCL version (\d+\.\d+)", self.of_rank[0])[1]

    def rings(self):
        """For each channel, its edges."""
        lines = re.findall(r"Channel \d+/\d+ :((?: +\d+)+)\n", self.of_rank[0])
        orders = [[*map(int, line.split())] for line in lines]
        return [list(zip(order, order[1:] + order[:1])) for order in orders]

    def trees(self):
        """For each channel, its edges, both ways."""
        edges = [[] for _ in self.rings()]
        for text in self.of_rank.values():
            for channel, child, parent in re.findall(r"\[(\d+)\] [-/\d]+->(\d+)->(\d+)", text):
                edges[int(channel)] += [(int(child), int(parent)), (int(parent), int(child))]
        return edges

    def adapter(self, rank, channel, edge):
        """The one that this end uses for the edge, numbered as the GPU that it belongs to."""
        log = self.of_rank[rank]
        ends = rf"{edge[0]}\[\w+\] -> {edge[1]}\[\w+\]"
        device = re.search(rf"Channel {channel:02}/0 : {ends} \[\w+\] via NET/IB/(\d+)", log)[1]
        return rank - rank % self.cluster.gpus + int(re.search(rf"\[{device}\]rxe(\d+)", log)[1])

    def crosses(self, edge):
        return edge[0] // self.cluster.gpus != edge[1] // self.cluster.gpus

    def neighbours(self, edges):
        return {frozenset(edge) for edge in edges if not self.crosses(edge)}

    def connections(self, channels):
        """How many there are from each adapter to each."""
        return Counter(tuple(self.adapter(rank, channel, edge) for rank in edge)
                       for channel, edges in enumerate(channels) for edge in edges if self.crosses(edge))

    def choices(self):
        logged = re.findall(r"Bytes -> Algo (\d+) proto (\d+)", self.of_rank[0])
        chosen = [(ALGORITHMS[int(algorithm)], PROTOCOLS[int(protocol)]) for algorithm, protocol in logged]
        return dict(zip(itertools.product(OPERATIONS, SIZES), chosen, strict=True))


@pytest.fixture(scope="module")
def logs_of(programs, make_module_lab):
    sweep = build_sweep(programs, os.environ.get("NCCL_BUILD", "all"))

    @functools.cache
    def run(cluster):
        lab = make_module_lab(file=servers(cluster.servers, cluster.gpus))
        # Small buffers make it quicker to connect, and have no part in any choice.
        buffers = {f"NCCL_{protocol}BUFFSIZE": 65536 for protocol in ("", "LL_", "LL128_")}
        run_sweep(lab, cluster.ranks, sweep, ",".join(OPERATIONS), *SIZES, env={
            "ONLY_CHOOSE": 1, "NCCL_TOPO_FILE": topology_file(lab), **buffers,
            # Later versions log the choice only when they are built with TRACE=1.
            "NCCL_DEBUG": "TRACE", "NCCL_DEBUG_SUBSYS": "INIT,TUNING,COLL", "NCCL_DEBUG_FILE": "%p.log"})
        lab.cnuas("down")
        return Logs(cluster, [path.read_text() for path in lab.work.glob("*.log")])
    return run


def simulated_flows(cluster, algorithm, folder):
    """The ends of each flow of a large all-reduce."""
    without_lab("sim", "run", *cluster.options, "--set", "collective=all-reduce", "--set", "size=64M",
                "--set", f"nccl.algorithm={algorithm}", "--out", folder)
    lines = (folder / "fct.txt").read_text().splitlines()
    return [tuple(int(address, 16) >> 8 & 0xFFFF for address in line.split()[:2]) for line in lines]


@pytest.mark.parametrize("algorithm", ["ring", "tree"])
@pytest.mark.parametrize("cluster", A100[1:], ids=str)
def test_the_same_adapters_have_the_same_connections(logs_of, tmp_path, cluster, algorithm):
    logs = logs_of(cluster)
    simulated = Counter(filter(logs.crosses, simulated_flows(cluster, algorithm, tmp_path)))
    assert simulated == logs.connections(logs.rings() if algorithm == "ring" else logs.trees())


@pytest.mark.parametrize("algorithm", ["ring", "tree"])
@pytest.mark.parametrize("cluster", A100[:-1], ids=str)
def test_the_same_gpus_are_neighbours_in_a_server(logs_of, tmp_path, cluster, algorithm):
    """Through an NVSwitch, it makes no difference which way round a ring goes."""
    logs = logs_of(cluster)
    real = [edge for edges in (logs.rings() if algorithm == "ring" else logs.trees()) for edge in edges]
    simulated = simulated_flows(cluster, algorithm, tmp_path)
    assert logs.neighbours(simulated) == logs.neighbours(real)


@pytest.mark.parametrize("operation", OPERATIONS)
@pytest.mark.parametrize("cluster", A100, ids=str)
def test_the_same_algorithm_and_protocol_are_chosen(logs_of, cluster, operation):
    logs = logs_of(cluster)
    real = logs.choices()
    sizes = f"{SIZES[0]}:{SIZES[-1]}"
    bench = without_lab("sim", "bench", operation, *cluster.options, "--size", sizes, "--json")
    rows = json.loads(bench.stdout)["sizes"]
    assert [row["bytes"] for row in rows] == SIZES
    differing = [row["bytes"].bit_length() - 1 for row in rows
                 if (row["algorithm"], row["protocol"]) != real[operation, row["bytes"]]]
    known = OTHERWISE_IN_2_22.get(str(cluster), {}) if logs.version == "2.22" else {}
    assert differing == known.get(operation, [])
