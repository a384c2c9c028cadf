"""All of NVIDIA's NCCL. `./dev test-nccl` builds and runs it."""

import pytest
from real_nccl import build_sweep, run_sweep, servers, topology_file

OPERATIONS = "all-reduce,all-gather,reduce-scatter,broadcast,reduce,send"
SIZES = [8, 3000, 1 << 20]


@pytest.fixture(scope="session")
def sweep(programs):
    return build_sweep(programs, "all")


@pytest.mark.parametrize("link_layer", ["roce", "ib"])
@pytest.mark.parametrize("ranks", [2, 3, 8])
def test_each_collective(make_lab, sweep, link_layer, ranks):
    run_sweep(make_lab("--link-layer", link_layer), ranks, sweep, OPERATIONS, *SIZES, 16 << 20, timeout=900)


@pytest.mark.parametrize("protocol", ["LL", "LL128", "Simple"])
@pytest.mark.parametrize("algorithm", ["Ring", "Tree"])
def test_each_algorithm_and_protocol(make_lab, sweep, algorithm, protocol):
    run_sweep(make_lab(), 4, sweep, "all-reduce", *SIZES, timeout=300,
              env={"NCCL_ALGO": algorithm, "NCCL_PROTO": protocol})


def test_lost_frames_change_no_result(make_lab, sweep):
    lab = make_lab()
    lab.cnuas("fault", "add", "a0", "--loss", 0.01)
    run_sweep(lab, 4, sweep, "all-reduce,all-gather,send", *SIZES, env={"NCCL_IB_TIMEOUT": 14}, timeout=300)


def test_two_servers_of_eight(make_lab, sweep):
    lab = make_lab(file=servers(2, 8))
    log = run_sweep(lab, 16, sweep, "all-reduce", *SIZES, env={"NCCL_TOPO_FILE": topology_file(lab)},
                    timeout=900)
    assert "via P2P/IPC" in log and "via NET/IB/7/GDRDMA" in log
