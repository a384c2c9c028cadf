"""NVIDIA's own NCCL, unmodified. `./dev test` builds the few of its kernels that these tests need."""

import re

import pytest
from real_nccl import build_sweep, run_sweep

from harness import wait_until
from jobs import carried

MIB = 1 << 20
BLADES = "a0,a1,b0,b1"


@pytest.fixture(scope="session")
def sweep(programs):
    return build_sweep(programs, "subset")


@pytest.mark.parametrize("link_layer", ["roce", "ib"])
def test_collectives_cross_the_switches_from_device_memory(make_lab, sweep, link_layer):
    lab = make_lab("--link-layer", link_layer)
    logs = []
    command = [sweep, "all-reduce,all-gather,send", 8, 3000, MIB]
    moved = carried(lab, lambda: logs.append(run_sweep(lab, 4, *command, blades=BLADES, env={"ROUNDS": 1})))
    assert set(re.findall(r"\] via (\w+/\w+)", logs[0])) == {"NET/IB"}
    assert "[receive] via NET/IB/0/GDRDMA" in logs[0]
    assert f"rxe0:1/{'RoCE' if link_layer == 'roce' else 'IB'}" in logs[0]
    # Each rank sends 1.5 times the size for an all-reduce, and 0.75 times for each of the others. Some bytes
    # pass two switches, and the protocol LL doubles them.
    assert 4 * 3 * MIB <= moved["rdma"] <= 4 * 4 * 3 * MIB and moved["fast"] == moved["switched"] == 0


def test_two_accelerators_of_a_blade_use_p2p_and_a_graph_can_hold_it(make_lab, sweep):
    lab = make_lab(file="version = 1\naccelerators.count = 2\n[[rack]]\nname = 'a'\nblades = 2\n")
    log = run_sweep(lab, 4, sweep, "all-reduce", 8, 100000, env={"IN_GRAPH": 1, "NCCL_P2P_LEVEL": "SYS"})
    assert "via P2P/IPC" in log and "via NET/IB" in log


def test_a_cut_link_gives_nccls_error_and_why_names_it(make_lab, sweep):
    lab = make_lab()
    job = lab.spawn("cnuas", "launch", "--blades", "a0,b0", "--", sweep, "all-reduce", 8,
                    env={"ROUNDS": 10**9, "NCCL_IB_TIMEOUT": 12, "NCCL_DEBUG": "WARN"})
    job.wait_until(lambda: lab.adapter("a0")["counters"]["rx_frames"] > 50, "some rounds")
    lab.cnuas("switch", "link", "a", 8, "down")
    job.wait_for_output("NCCL failed: remote process exited or there was a network error")
    assert "Got completion from peer" in job.output and "status=12" in job.output
    entry = wait_until(lambda: lab.json("why")["entries"], "an explanation")[-1]
    assert entry["cause"] == "link_down" and "cnuas switch link a 8 up" in str(entry)


@pytest.mark.parametrize("lookup", ["dlsym", "dlvsym"])
def test_verbs_that_are_looked_up_as_nccl_does_are_traced(lab, programs, lookup):
    program = lab.product.make_directory() / "loaded_verbs"
    programs.lab.shell("cc", programs.own / "loaded_verbs.c", "-libverbs", "-o", program)
    traced = lab.cnuas("exec", "--trace", "a0", "--", program, lookup)
    assert re.search(r"ibv_post_recv .*wr_id=0x77", traced.stderr)
