"""CnuasCCL, OpenSHMEM and `cnuas launch`. long_collectives.py has the large sizes."""

import os
import re
import signal

import pytest

from guests import assert_kernel_is_calm, boot, needs_qemu
from harness import wait_until
from jobs import LONG, TRANSPORTS, TWO_RACKS, across_racks, carried, check_transport, launch, passes

COUNTS = [0, 1, 7, 70001]


@pytest.fixture(scope="module")
def elements(programs):
    return programs.build("collectives/elements.c", "-lshmem")


@pytest.fixture(scope="module")
def rdma(programs):
    return programs.build("collectives/rdma.cu", "-w", "-lnccl", "-libverbs")


@pytest.mark.parametrize("ranks", [1, 2, 3, 8, 16])
@pytest.mark.parametrize("transport", TRANSPORTS)
def test_every_collective(labs, ranks_program, transport, ranks):
    more = ["types", 500003] if ranks == 3 else []
    check_transport(labs, ranks_program, transport, ranks, *COUNTS, *more)


def test_rdma_joins_the_racks(labs, ranks_program):
    lab = labs("fast")
    moved = carried(lab, lambda: passes(lab, 16, ranks_program, *COUNTS, "streams", "split",
                                        blades=across_racks(16)))
    assert moved["fast"] > 2 * moved["rdma"] > 1 << 20


def test_infiniband_joins_them_too(make_lab, ranks_program):
    lab = make_lab("--link-layer", "ib")
    assert carried(lab, lambda: passes(lab, 3, ranks_program, *COUNTS, blades="a0,b0,a1"))["rdma"] > 1 << 20


def test_a_bad_call_is_refused_and_harms_nothing(labs, ranks_program):
    passes(labs("fast"), 2, ranks_program, "refusals", 7, "edges")


def test_nccls_rules_and_non_blocking_communicators(programs, laptop):
    rules = programs.build("collectives/rules.cu", "-lnccl")
    assert laptop.shell(rules, env={"CNUAS_GPU_COUNT": 2}).stdout == "passed\n"


@pytest.mark.parametrize("devices, refused", [("0", True), ("$RANK", False)])
def test_two_processes_cannot_share_a_device(make_lab, ranks_program, devices, refused):
    lab = make_lab(file="version = 1\naccelerators = {count = 2}\n")
    script = f"CUDA_VISIBLE_DEVICES={devices} exec {ranks_program} 7"
    job = launch(lab, 2, "sh", "-c", script, blades="a0", check=False)
    assert job.stdout.count("passed") == (0 if refused else 2), job
    assert job.stderr.count("(on a0) are on the same device") == (2 if refused else 0), job


@pytest.mark.parametrize("algorithms, offloaded", [("Ring,Tree", False), ("^NVLS", False), ("^tree", True),
                                                   ("ring;allgather:nvls,PAT", True)])
def test_nccl_algo_has_nccls_syntax(labs, ranks_program, algorithms, offloaded):
    lab, variables = labs("switched"), {"NCCL_ALGO": algorithms, "NCCL_PROTO": "^LL128;allreduce:LL128"}
    moved = carried(lab, lambda: passes(lab, 3, ranks_program, 9001, env=variables))
    assert (moved["offloaded"] > 0) == offloaded


@pytest.mark.parametrize("name, value, words", [("NCCL_ALGO", "Ring,Bush", "'Bush' is not one of Ring"),
                                                ("NCCL_ALGO", "gather:Ring", "'gather' is not one of"),
                                                ("NCCL_ALGO", "Ring;Tree", "'Tree' needs a collective"),
                                                ("NCCL_PROTO", "Ring", "'Ring' is not one of Simple")])
def test_a_list_that_nccl_refuses_is_explained(laptop, ranks_program, name, value, words):
    result = laptop.shell(ranks_program, env={name: value}, check=False)
    assert result.returncode != 0 and f"{name}: {words}" in result.stderr


@pytest.mark.parametrize("path", ["fast", "switched"])
def test_one_process_drives_several_accelerators(make_lab, ranks_program, path):
    lab = make_lab(file=f"version = 1\naccelerators = {{count = 3, path = '{path}'}}\n")
    assert lab.run("a1", ranks_program, "one-process").stdout == "passed\n"
    # Rank 0 only receives in the reduce, so what it sent is the peer copy.
    sent = lab.json("link", "ports", "a")["ports"][3]["fast_rx_bytes" if path == "fast" else "rx_bytes"]
    assert 4_800_000 < sent < 4_900_000


def test_it_needs_no_lab(laptop, ranks_program, elements):
    assert laptop.shell(ranks_program, "one-process", env={"CNUAS_GPU_COUNT": 3}).stdout == "passed\n"
    assert laptop.shell(elements).stdout == "passed\n"


def errors_of(job):
    return dict(re.findall(r"rank (\d+) got error \d+: (.*)", job.stdout))


def start_looping(lab, program, blades, **environment):
    job = lab.spawn("cnuas", "launch", "--blades", blades, "--", program, "until-failure", env=environment)
    job.wait_until(lambda: job.stdout.count("is process") == len(blades.split(",")), "every rank")
    return job, {rank: int(pid) for rank, pid in re.findall(r"rank (\d+) is process (\d+)", job.stdout)}


@pytest.mark.parametrize("path", ["fast", "switched"])
def test_every_rank_names_the_one_that_died(labs, ranks_program, path):
    job, processes = start_looping(labs(path), ranks_program, "a0,a1,a2,b0,b1", COUNT=50000)
    os.kill(processes["2"], signal.SIGKILL)
    assert job.wait(check=False).returncode == 128 + signal.SIGKILL
    assert errors_of(job) == dict.fromkeys("0134", "rank 2 (on a2) has died")
    wait_until(lambda: labs(path).json("link", "fdb", "a")["fdb"] == [], "the lanes to close")


@pytest.mark.parametrize("path, cut, cause", [
    ("fast", ["link", "down", "a", 1], "CnuasLink cable on port 1 is down"),
    ("switched", ["link", "down", "a", 1], "CnuasLink cable on port 1 is down"),
    ("fast", ["switch", "link", "b", 0, "down"], "a link between them may be down")])
def test_every_rank_names_the_link_that_went_down(make_lab, ranks_program, path, cut, cause):
    lab = make_lab("--peer-path", path)
    job, _ = start_looping(lab, ranks_program, "a0,a1,b0,b1")
    lab.cnuas(*cut)
    assert [cause in error for error in errors_of(job.wait()).values()] == [True] * 4, job
    if cut[0] == "link":
        assert launch(lab, 3, ranks_program, check=False).stderr.count(f"rank 1 (on a1): the {cause}") == 3


@pytest.mark.parametrize("path, usual, odd", [("fast", 8, 9), ("fast", 0, 100000),
                                              ("switched", 100000, 100001), ("switched", 100000, 1)])
def test_every_rank_learns_how_they_disagree(labs, ranks_program, path, usual, odd):
    job = launch(labs(path), 4, ranks_program, "until-failure", env={"COUNT": usual, "ODD_COUNT": odd})
    assert len(errors_of(job)) == 4
    for error in errors_of(job).values():
        assert "disagree on collective 1" in error
        assert f"rank 3 called ncclAllReduce of {odd} float32" in error


@pytest.mark.parametrize("check, cause", [("abort", "rank 0 (on a0) called ncclCommAbort"),
                                          ("leave", "rank 2 (on a2) has left the communicator")])
def test_the_others_hear_of_a_rank_that_gives_up(labs, ranks_program, check, cause):
    job = launch(labs("fast"), 3, ranks_program, check)
    assert [cause in error for error in errors_of(job).values()] == [True] * 2, job


def test_a_rank_that_hangs_or_never_comes_is_named_in_time(labs, ranks_program):
    job, processes = start_looping(labs("fast"), ranks_program, "a0,b0", CNUAS_CCL_TIMEOUT=4)
    os.kill(processes["1"], signal.SIGSTOP)
    job.wait_for_output("rank 0 waited 4 s for rank 1 (on b0)").kill()
    alone = labs("fast").run("a0", ranks_program, check=False, env={"WORLD_SIZE": 2, "CNUAS_CCL_TIMEOUT": 1})
    assert "rank 1 did not join the communicator within 1 s" in alone.stderr


def test_rdma_reaches_device_memory(labs, rdma):
    passes(labs("fast"), 2, rdma)


@pytest.mark.parametrize("path, blades", [("fast", "a0,a1,a2"), ("switched", "a0,a1,a2"),
                                          ("fast", across_racks(8))])
def test_openshmem(labs, elements, path, blades):
    count = len(blades.split(","))
    moved = carried(labs(path), lambda: passes(labs(path), count, elements, blades=blades))
    assert moved["rdma" if "b" in blades else path] > 4_800_000 * count


@pytest.mark.parametrize("fault, words", [("kill", "rank 1 (on a1) has died"),
                                          ("stack", "are not symmetric")])
def test_an_openshmem_fault_stops_every_pe_with_its_cause(labs, elements, fault, words):
    job = launch(labs("fast"), 3, elements, fault, check=False)
    assert job.returncode != 0
    assert all(re.search(rf"PE {pe} stops: .*{re.escape(words)}", job.stderr) for pe in (0, 2))


def test_an_openshmem_wait_that_nothing_ends_is_given_up(laptop, elements):
    result = laptop.shell(elements, "wait", env={"CNUAS_CCL_TIMEOUT": 1}, check=False)
    assert result.returncode == 1 and "waited 1 s for a variable to change" in result.stderr


def test_an_openshmem_global_exit_gives_its_status(labs, elements):
    job = launch(labs("fast"), 3, elements, "exit", check=False)
    assert job.returncode == 7 and "stops" not in job.stderr


def test_training_learns_the_same_on_eight_blades_and_is_simulated_on_128_gpus(labs, programs):
    lab = labs("fast")
    train = programs.build(programs.lab.product.share("examples/collectives") / "train.cu", "-lnccl")

    def losses(*options):
        job = lab.cnuas("launch", *options, "--", train, 40, timeout=LONG)
        return [float(line.split()[-1]) for line in job.stdout.splitlines()]

    alone = losses("-n", 1)
    assert alone[-1] < alone[0] / 4
    assert losses("--blades", across_racks(8), "--record", "train.trace") == pytest.approx(alone, rel=1e-4)
    records = [line.split() for line in (lab.work / "train.trace").read_text().splitlines()[2:]]
    assert [record[9:11] for record in records] == [["ALLREDUCE", "16900"]] * 40

    conf = programs.lab.product.share("examples/sim") / "fabric.conf"
    losses("--blades", across_racks(8), "--record", "fast.trace")
    assert {line.split()[8] for line in (lab.work / "fast.trace").read_text().splitlines()[2:]} == {"0"}
    assert not list(lab.work.glob(".cnuas*"))
    lab.cnuas("launch", "-n", 8, "--record", "step.trace", "--compute-scale", 1, "--", train, 1)
    lab.cnuas("sim", "topology", "-g", 128, "-o", "128.topology")
    result = lab.json("sim", "run", "-w", "step.trace", "-n", "128.topology", "-c", conf, timeout=LONG)
    assert result["status"] == "finished" and result["compute_ns"] > 0
    assert result["payload_bytes"] >= 2 * 127 * 16384


def test_groups_of_neighbours_are_recorded_as_tensor_parallel(labs, ranks_program):
    lab = labs("fast")
    lab.cnuas("launch", "-n", 4, "--record", "split.trace", "--", ranks_program, "split")
    header, _, *records = (lab.work / "split.trace").read_text().splitlines()
    assert "model_parallel_NPU_group: 2" in header
    assert [record.split()[6:10:3] for record in records] == [["NONE", "ALLREDUCE"], ["BROADCAST", "NONE"]]


@pytest.mark.parametrize("arguments, status, words", [
    (["-n", 25, "--", "true"], 2, "there are 24"), (["-n", 0, "--", "true"], 2, "-n"),
    (["--blades", "a0,a0", "--", "true"], 2, "twice"), (["--blades", "c0", "--", "true"], 2, "c0"),
    (["--record", "/none/x", "--", "true"], 2, "/none/x"), (["true"], 2, "after '--'"),
    (["-n", 1, "--record", "x", "--", "true"], 1, "nothing to record"),
    (["-n", 3, "--", "sh", "-c", "exit $((RANK == 2 ? 5 : 0))"], 5, "rank 2 (on a2) ended with status 5")])
def test_launch_says_what_is_wrong(labs, arguments, status, words):
    job = labs("fast").cnuas("launch", *arguments, check=False)
    assert job.returncode == status and words in job.stderr


@needs_qemu
def test_guests(make_lab, ranks_program, rdma, elements):
    lab = boot(make_lab, "--mode", "a0=guest,a1=guest", "--blades", "a0,a1,a2,b0", file=TWO_RACKS)
    moved = carried(lab, lambda: passes(lab, 2, ranks_program, 1, 70001))
    assert moved["fast"] > 1 << 20
    moved = carried(lab, lambda: passes(lab, 4, ranks_program, 70001, env={"NCCL_SHM_DISABLE": 1}))
    assert moved["switched"] > 1 << 20 and moved["rdma"] > 1 << 20 and moved["fast"] == 0
    assert carried(lab, lambda: passes(lab, 2, rdma, "dma-buf"))["rdma"] > 1 << 20
    passes(lab, 3, elements)
    wait_until(lambda: not any(gpu["used_bytes"] for gpu in lab.json("gpu")["accelerators"]),
               "memory to be free")
    assert_kernel_is_calm(lab, "a0", "a1")
