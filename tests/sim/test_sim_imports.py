"""Other tools' files: Chakra traces, htsim's matrices, and HPCC's and ASTRA-sim's topologies."""

import gzip
import json

import pytest
from harness import ROOT, write
from sim_support import changed, refusal, run, sim

REAL = ROOT.parent / "shared" / "chakra"
H100 = ["--system", "h100"]
METADATA, COMPUTE, SEND, RECEIVE, COLLECTIVE = 1, 4, 5, 6, 7
ALL_REDUCE, ALL_GATHER, GATHER, BARRIER = 0, 2, 3, 9
MS = 1_000_000


# Protobuf by hand, so that these tests share no schema with the reader.
def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(number, value):
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    data = value.encode() if isinstance(value, str) else value
    return varint(number << 3 | 2) + varint(len(data)) + data


def node(number, kind, after=(), us=0, control=(), inputs="", **attributes):
    return b"".join([
        field(1, number), field(2, f"n{number}"), field(3, kind), field(7, us), field(8, field(1, inputs)),
        *(field(4, each) for each in control), *(field(5, each) for each in after),
        *(field(10, field(1, name) + field(29 if isinstance(value, str) else 9, value))
          for name, value in attributes.items())])


def collective(number, kind=ALL_REDUCE, size=1 << 20, **more):
    return node(number, COLLECTIVE, comm_type=kind, comm_size=size, **more)


def chakra(tmp_path, *ranks):
    for rank, nodes in enumerate(ranks):
        messages = [field(1, "0.0.4"), *nodes]
        (tmp_path / f"job.{rank}.et").write_bytes(b"".join(varint(len(each)) + each for each in messages))
    return ["--chakra", tmp_path / "job", *H100]


@pytest.mark.skipif(not REAL.is_dir(), reason="../shared/chakra is absent")
def test_astra_sims_own_traces_run():
    assert run("--chakra", REAL / "all_reduce", *H100)["status"] == "finished"
    ring = run("--chakra", REAL / "custom_allreduce.0.et", *H100)
    assert ring["payload_bytes"] == pytest.approx(8 * 14 * 131072, rel=0.07)
    assert ring["compute_ns"] == 7 * 7000


def test_a_collective_takes_what_the_benchmark_gives(tmp_path):
    # Chakra gives an all-gather's size as one rank's part.
    result = run(*chakra(tmp_path, *[[collective(0, ALL_GATHER)]] * 16))
    bench = sim("bench", "all_gather", *H100, "--gpus", 16, "--size", 16 << 20, "--json",
                "--set", "nccl.launch_time=0s")
    assert result["finish_ns"] == json.loads(bench.stdout)["sizes"][0]["time_ns"]


def test_dependencies_carry_time_from_rank_to_rank(tmp_path):
    first = [node(7, SEND, [3], comm_size=8, comm_dst=1), node(3, COMPUTE, us=2000)]
    second = [node(0, RECEIVE, comm_size=8, comm_src=0), node(1, COMPUTE, us=3000, control=[0])]
    assert run(*chakra(tmp_path, first, second))["finish_ns"] == pytest.approx(5 * MS, rel=0.01)


def test_a_stream_runs_one_kernel_at_a_time_and_the_host_runs_beside_it(tmp_path):
    nodes = [node(0, COMPUTE, us=1000), node(1, COMPUTE, us=1000), node(2, COMPUTE, us=1500, stream=7),
             node(3, COMPUTE, us=1900, is_cpu_op=1)]
    assert run(*chakra(tmp_path, nodes))["finish_ns"] == 2 * MS


def test_a_kernel_without_a_duration_runs_at_the_gpus_rate(tmp_path):
    arguments = chakra(tmp_path, [node(0, COMPUTE, num_ops=989 * 10**9, tensor_size=1000)])
    assert run(*arguments, "--set", "compute.bf16_efficiency=0.5")["finish_ns"] == 2 * MS


def test_groups_run_apart_and_pytorchs_callers_are_no_dependencies(tmp_path):
    def rank(group, before, after):
        return [node(1, COMPUTE, us=before, control=[1, 99], rf_id=5),
                collective(2, BARRIER, after=[1], pg_name=group), node(3, COMPUTE, [2], us=after)]

    late, early = rank("1", 4000, 0), rank("2", 0, 4000)
    assert run(*chakra(tmp_path, late, early, late, early))["finish_ns"] == pytest.approx(4 * MS, rel=0.02)


GROUP = node(9, METADATA, inputs="['[{\"pg_name\": \"0\", \"ranks\": [], \"group_size\": 8}]']")


@pytest.mark.parametrize("second, words", [
    ([node(0, COMPUTE, [5]), node(5, COMPUTE, [6]), node(6, COMPUTE, [5])],
     "rank 1, node 5 'n5': depends on itself through node 6"),
    ([collective(4, after=[2])], "rank 1, node 4 'n4': depends on node 2, which is not there"),
    ([], "rank 0, node 0 'n0': rank 1 has no part in this collective"),
    ([collective(3, size=8)], "rank 1, node 3 'n3': has another comm_type, comm_size"),
    ([collective(0), collective(0)], "rank 1, node 0 'n0': an earlier node has this id"),
    ([collective(0), node(1, SEND, comm_size=8, comm_dst=0)], "node 1 'n1': rank 0 has no receive"),
    ([collective(0), node(1, SEND, comm_size=8, comm_dst=2)], "names rank 2, which has no file"),
    ([collective(0), node(1, SEND, comm_size=8)], "has no comm_dst"),
    ([collective(0), GROUP, collective(1, pg_name="0")], "its group has rank 7, which has no file"),
    ([collective(0), GROUP], "job.1.et: declares the group '0' with rank 7, which has no file"),
    ([collective(0) + field(2, "all_reduce_4npus_1MB")], "says that there are 4 ranks, but rank 2 has no"),
    ([node(0, 12)], "unknown type 12")])
def test_ranks_that_cannot_run_are_refused_by_rank_and_node(tmp_path, second, words):
    assert words in refusal("run", *chakra(tmp_path, [collective(0)], second))


def test_a_cut_or_missing_file_is_refused(tmp_path):
    arguments = chakra(tmp_path, *[[node(0, COMPUTE, us=1), collective(1)]] * 3)
    file = tmp_path / "job.1.et"
    whole = file.read_bytes()
    for length in range(0, len(whole), 5):
        file.write_bytes(whole[:length])
        assert "rank 1" in refusal("run", *arguments)
    file.write_bytes(whole[:-1])
    assert "rank 1, node 0 'n0': is cut short or damaged in the next node" in refusal("run", *arguments)
    file.write_bytes(gzip.compress(whole))
    assert "gzip" in refusal("run", *arguments)
    assert "--chakra" in refusal("run", "-w", tmp_path / "job.0.et", *H100)
    file.unlink()
    assert "rank 1's file is missing" in refusal("run", *arguments)


def test_fewer_ranks_than_asked_for_are_refused_and_idle_gpus_are_told(tmp_path):
    arguments = chakra(tmp_path, *[[collective(0)]] * 3)
    assert "--gpus is 4, but the trace has files for 3 ranks" in refusal("run", *arguments, "--gpus", 4)
    assert "finished on 3 GPUs\n" in sim("run", *arguments, "--gpus", 3).stdout
    larger = [*arguments, "-n", write(tmp_path / "topology", STAR)]
    printed = sim("run", *larger)
    assert "finished on 3 GPUs of the fabric's 4" in printed.stdout and "has 3 ranks" in printed.stderr
    assert run(*larger)["ranks"] == 3


def test_an_output_cannot_replace_a_ranks_file(tmp_path):
    arguments = chakra(tmp_path, [collective(0)], [collective(0)])
    assert "--report" in refusal("run", *arguments, "--report", tmp_path / "job.1.et")
    assert "nccl" in refusal("run", *arguments, "--fidelity", "simai")
    assert "gather or a scatter" in refusal("run", *chakra(tmp_path, *[[collective(0, GATHER)]] * 2))


# The switch comes first, as in HPCC's own example.
STAR = "5 1 4\n0\n" + "".join(f"0 {host} 100Gbps 0.001ms 0\n" for host in range(1, 5))
MATRIX = """Nodes 4
Connections 2
Triggers 1
0->1 id 1 start 1000000000 size 12500000 recv_done_trigger 1
1->2 id 2 trigger 1 size 12500000
trigger id 1 oneshot
"""


def on(tmp_path, topology, matrix):
    return ["-w", write(tmp_path / "flows.cm", matrix), "-n", write(tmp_path / "topology", topology)]


def flow(source, destination, size=10**7):
    return f"Nodes 16\nConnections 1\n{source}->{destination} start 0 size {size}\n"


@pytest.mark.parametrize("old, new, milliseconds", [
    ("", "", 3), ("1->2", "3->2", 3), ("oneshot", "barrier count 1", 3), ("oneshot", "multishot", 3),
    ("2 trigger 1", "2 start 0", 2)])
def test_htsims_flows_start_at_their_picosecond_or_their_trigger(tmp_path, old, new, milliseconds):
    matrix = changed(MATRIX, old, new)
    assert run(*on(tmp_path, STAR, matrix))["finish_ns"] == pytest.approx(milliseconds * MS, rel=0.06)


def test_a_matrix_sizes_a_system_and_hpccs_notes_are_passed_over(tmp_path):
    assert run("-w", write(tmp_path / "one.cm", flow(0, 8)), *H100)["payload_bytes"] == 10**7
    notes = sim("run", *on(tmp_path, STAR + "First line: the counts\n", MATRIX)).stderr
    assert "topology:7: as in HPCC, what follows the 4 declared links is not read" in notes


def astra(shapes, counts, rates):
    return f"# a comment\ntopology: {shapes}\nnpus_count: {counts}\nbandwidth: {rates}  # GB/s\n" \
           f"latency: {[500] * len(counts)}\n"


@pytest.mark.parametrize("topology, destination, gib", [
    (astra("[ Switch ]", [16], [100]), 9, 100), (astra("[ FullyConnected ]", [16], [20]), 9, 20),
    (astra("[ Ring ]", [16], [20]), 5, 20), (astra("[ Switch, Ring ]", [8, 2], [400, 25]), 7, 400),
    (astra("[ Switch, Ring ]", [8, 2], [400, 25]), 9, 25),
    (astra("[ Ring, FullyConnected, Switch ]", [4, 2, 2], [40, 30, 10]), 8, 10)])
def test_a_flow_gets_the_rate_of_astra_sims_slowest_dimension(tmp_path, topology, destination, gib):
    result = run(*on(tmp_path, topology, flow(0, destination, 10**8)), "--set", "ENABLE_QCN=0")
    assert result["finish_ns"] == pytest.approx(10**17 / (gib << 30), rel=0.1)


@pytest.mark.parametrize("topology, matrix, words", [
    (STAR, changed(MATRIX, "Connections 2", "Connections 3"), "declares 3 connections and has 2"),
    (STAR, changed(MATRIX, "0->1", "0->4"), "flows.cm:4: a node must be from 0 to 3"),
    (STAR, changed(MATRIX, "size 12500000\n", "size 0\n"), "flows.cm:5: a connection with no size"),
    (STAR, changed(MATRIX, "trigger id 1 oneshot", ""), "trigger 1 is not defined"),
    (STAR, changed(MATRIX, "oneshot", "barrier count 2"), "must be fired 2 times"),
    (STAR, changed(MATRIX, "start 1000000000", "trigger 1"), "flows.cm:4: this connection's trigger waits"),
    (STAR, flow(0, 1), "16 nodes and the topology 4"),
    (changed(STAR, "5 1 4", "5 1 5"), MATRIX, "ends after 4 of the 5 links"),
    (astra("[ Rings ]", [4], [1]), MATRIX, "topology:2: 'Rings' is not known; did you mean 'Ring'"),
    (astra("[ Ring ]", [4], [1, 2]), MATRIX, "topology:4: bandwidth must be a list"),
    (astra("[ Ring ", [4], [1]), MATRIX, "is not YAML"),
    (MATRIX, MATRIX, "is an htsim connection matrix"), (STAR, STAR, "is an HPCC topology"),
    ("Nodes 8\nTiers 2\nPodsize 8\n", MATRIX, "is an htsim fat tree"),
    ('{"logical-dims": ["8"]}', MATRIX, "is ASTRA-sim's logical topology"),
    ('<system version="1">\n</system>', MATRIX, "is NCCL's topology XML"),
    ("SwitchName=s0 Nodes=n[0-3]\n", MATRIX, "is Slurm's topology.conf"),
    (STAR, "1\n0 1 3 100 2000 2\n", "is an HPCC flow file"), (STAR, "num_ranks 2\n", "is a GOAL schedule"),
    (STAR, '{"schema": "1.0.1", "nodes": []}', "is a PyTorch execution trace")])
def test_a_file_that_cannot_be_used_is_refused_by_place_or_by_name(tmp_path, topology, matrix, words):
    assert words in refusal("run", *on(tmp_path, topology, matrix))
