"""Debian's rdma_cm programs and middleware, unmodified, on both link layers."""

import re
import subprocess
from contextlib import contextmanager

import pytest
from harness import ROOT

UPLINK = 8


@pytest.fixture(scope="module", params=["roce", "ib"])
def lab(request, make_module_lab):
    return make_module_lab("--link-layer", request.param)


def port_bytes(lab, switch, direction):
    return [port[f"{direction}_bytes"] for port in lab.json("switch", "counters", switch)["ports"]]


@contextmanager
def crossing_to_a0(lab, size):
    """Proves that at least `size` bytes came over the uplink from rack b, and went on to a0."""
    def carried():
        return port_bytes(lab, "a", "rx")[UPLINK], port_bytes(lab, "a", "tx")[0]
    before = carried()
    yield
    assert all(now - then >= size for now, then in zip(carried(), before))


def over_rdma_cm(lab, server, client, **options):
    return lab.pair("a0", "b0", *server, client=client, ready=lambda _: lab.adapter("a0")["listeners"],
                    **options)


def test_rping(lab):
    command = ["rping", "-V", "-C", 20, "-S", 60000]
    with crossing_to_a0(lab, 20 * 60000):
        _, client = over_rdma_cm(lab, [*command, "-s"], [*command, "-c", "-a", "a0"])
    assert "mismatch" not in client.output


@pytest.mark.parametrize("program, options", [("ucmatose", []), ("ucmatose", ["-m"]), ("udaddy", [])],
                         ids=["ucmatose", "ucmatose-migrating", "udaddy"])
def test_connection_exercisers(lab, program, options):
    command = [program, "-c", 4, "-C", 10, "-S", 1000, *options]
    with crossing_to_a0(lab, 4 * 10 * 1000):
        for side in over_rdma_cm(lab, command, [*command, "-s", "a0"]):
            assert "data transfers complete" in side.stdout


def test_mckey(lab):
    command = ["stdbuf", "-oL", "mckey", "-m", "239.1.2.3", "-C", 10, "-S", 1000]
    with crossing_to_a0(lab, 10 * 1000):
        members = [lab.serve(blade, *command, ready="joined") for blade in ("a0", "b1")]
        lab.run("b0", *command, "-s")
        for member in members:
            assert "data transfers complete" in member.wait().stdout


def test_rdma_server_and_client(lab):
    with crossing_to_a0(lab, 2 * 256):
        server, client = over_rdma_cm(lab, ["rdma_server"], ["rdma_client", "-s", "a0"])
    assert "end 0" in server.stdout and "end 0" in client.stdout


@pytest.mark.parametrize("program", ["ib_send_lat", "ib_write_bw", "ib_send_bw"])
def test_perftest_with_rdma_cm(lab, program):
    command = [program, "-R", "-F", "-n", 100, "-s", 5000]
    with crossing_to_a0(lab, 100 * 5000):
        _, client = over_rdma_cm(lab, command, [*command, "a0"])
    assert re.search(r"^\s*5000\s+100\s", client.stdout, re.MULTILINE)


def test_qperf(lab):
    tests = ["rc_bw", "rc_rdma_write_lat", "rc_rdma_read_bw", "ver_rc_fetch_add"]
    with crossing_to_a0(lab, 1_000_000):
        _, client = lab.pair("a0", "b0", "qperf", client=["qperf", "a0", "-cm1", "-t", 1, *tests, "quit"])
    assert len(re.findall(r"^\s+(bw|latency|msg_rate)\s+=", client.stdout, re.MULTILINE)) == len(tests)


@pytest.mark.parametrize("options", ["-t tag_bw", "-t put_bw -x rc_verbs -d rxe0:1 -D zcopy"],
                         ids=["chosen-by-ucx", "rc-verbs"])
def test_ucx_perftest(lab, options):
    client = ["ucx_perftest", "a0", "-n", 200, "-s", 65536, *options.split()]
    with crossing_to_a0(lab, 200 * 65536):
        lab.pair("a0", "b0", "ucx_perftest", client=client)


@pytest.mark.parametrize("endpoint, size", [("dgram", 1024), ("msg", 65536), ("rdm", 65536)])
def test_fi_pingpong(lab, endpoint, size):
    command = ["fi_pingpong", "-p", "verbs", "-c", "-e", endpoint, "-I", 20, "-S", size]
    with crossing_to_a0(lab, 20 * size):
        _, client = lab.pair("a0", "b0", *command)
    assert "=20" in client.stdout


def test_libfabrics_probes_are_not_blamed_for_a_later_failure(lab):
    since = lab.json("why")["last_id"]
    program = lab.run("b0", "fi_info", "-p", "verbs", "-d", "no-such-domain", check=False)
    assert program.returncode != 0 and "cnuas:" not in program.stderr
    assert "max_inline_data" in str(lab.adapter("b0")["mishaps"])
    assert lab.json("why", "--since", since)["entries"] == []


def test_an_mpi_allreduce_over_eight_blades(lab):
    subprocess.run(["mpicc", "-Wall", "-Werror", ROOT / "examples/allreduce.c", "-o", lab.work / "allreduce"],
                   check=True)
    blades = [rack + str(slot) for rack in "ab" for slot in range(4)]
    before = {rack: port_bytes(lab, rack, "tx") for rack in "ab"}
    since = lab.json("why")["last_id"]
    output = lab.cnuas("mpirun", "a0-a3,b0-3", "--", "./allreduce").stdout
    assert lab.json("why", "--since", since)["entries"] == []
    assert sorted(output.splitlines()) == [f"rank {rank} of 8 on {blade}: 0 wrong sums"
                                           for rank, blade in enumerate(blades)]
    # No rank can know the largest sum, of 2 MiB, without receiving that much.
    for rack in "ab":
        carried = [now - then for now, then in zip(port_bytes(lab, rack, "tx"), before[rack])]
        assert min(carried[port] for port in (0, 1, 2, 3, UPLINK)) >= 2 << 20


def test_mpirun_takes_slots_and_options_and_names_a_wrong_blade(lab):
    ranks = lab.cnuas("mpirun", "a0:2,b7", "--", "-x", "WORD=two words", "sh", "-c", "echo $(hostname) $WORD")
    assert sorted(ranks.stdout.splitlines()) == ["a0 two words", "a0 two words", "b7 two words"]
    wrong = lab.cnuas("mpirun", "a0,c0", "--", "true", check=False)
    assert wrong.returncode == 2 and "c0" in wrong.stderr
