"""Routing, queue pairs and traffic classes, and checkpoints of other engines."""

import hashlib
import itertools
import json
import resource
import subprocess

import pytest

from sim_support import CNUAS, EXAMPLES, TOPOLOGY, files, hand_written, refusal, run, sim, trace_text, write

MOE = files(EXAMPLES / "moe-32.trace")
SMALL = ["--system=h100", "--gpus=32", "--set=collective=all-to-all", "--set=size=4M", "--set=fabric.rails=1",
         "--set=fabric.radix=16"]


def test_spraying_and_more_queue_pairs_beat_colliding_hashes():
    ring = [*SMALL, "--set=collective=all-gather", "--set=size=256M", "--set=nccl.pxn=false"]
    ecmp = run(*ring)
    for setting in "routing=spray", "routing=adaptive", "queue_pairs=16":
        other = run(*ring, "--set", setting)
        assert other["finish_ns"] < 0.85 * ecmp["finish_ns"], setting
        assert (other["delivered_bytes"], other["retransmitted_packets"]) == (ecmp["delivered_bytes"], 0)


def test_step_of_a_model_takes_the_routing():
    step = ["step", "--system=h100", "--gpus=32", "--layers=2", "--hidden=2048", "--tp=8", "--json",
            "--set=fabric.rails=1", "--set=fabric.radix=16"]
    ecmp, adaptive = (json.loads(sim(*step, f"--set=routing={routing}").stdout)["step_ns"]
                      for routing in ("ecmp", "adaptive"))
    assert adaptive < ecmp


@pytest.mark.parametrize("routing, fault", itertools.product(
    ["ecmp", "spray", "adaptive"],
    ["loss_rate=0.002", "link_down={}:30us", "flapping_link={}:20us:30us:100us:3", "slow_link={}:8"]))
def test_every_routing_finishes_under_every_fault(routing, fault):
    result = run("-n", TOPOLOGY, "--set=collective=all-to-all", "--set=size=2M", "--set=nccl.pxn=false",
                 f"--set=routing={routing}", "--set=queue_pairs=2", "--set=ack_class=1",
                 "--set", fault.format("36:52"))
    assert result["status"] == "finished" and result["delivered_bytes"] == result["payload_bytes"]


def test_sprayed_run_without_a_timer_says_what_it_waits_for():
    done = sim("run", *SMALL, "--set=routing=spray", "--set=loss_rate=0.01", "--set=retransmit_timeout_ns=0",
               status=1)
    assert "no timer to send it again (the link from" in done.stderr


def test_flow_of_a_higher_class_goes_first(tmp_path):
    def finish_of_compute_after_first_flow(keys):
        return run(hand_written(tmp_path, f"""
            [[flow]]
            name = "urgent"
            source = 0
            sink = 8
            traffic = {{ size = 9_000_000{keys} }}
            [[flow]]
            source = 0
            sink = 16
            traffic = {{ size = 9_000_000 }}
            [[compute]]
            hosts = [8]
            after = "urgent"
            duration_ns = 10_000_000"""))["finish_ns"] - 10_000_000

    alone = 1000 * 9052 * 8 / 100
    assert finish_of_compute_after_first_flow("") == pytest.approx(2 * alone, rel=0.02)
    assert finish_of_compute_after_first_flow(", class = 1") == pytest.approx(alone, rel=0.02)


def test_kind_of_parallelism_with_a_higher_class_is_less_exposed(tmp_path):
    # The gradients of each layer go in the background, beside the all-to-all of the next.
    layer = "r -1 1 NONE 0 1 ALLTOALL_EP 4000000 1 ALLREDUCE 16000000 0"
    trace = write(tmp_path / "t", trace_text(layer, layer, header="model_parallel_NPU_group: 1 ep: 32"))
    exposed = [run(*files(trace), "--set", f"traffic_class={kind}:2")["exposed_ep_ns"]
               for kind in ("ep", "dp")]
    assert exposed[0] < 0.8 * exposed[1]
    assert "no PP traffic" in sim("run", *files(trace), "--set=traffic_class=pp:1", "--duration=1us").stderr


@pytest.mark.parametrize("setting, problem", [
    ("routing=sprey", "spray"), ("queue_pairs=0", "from 1 to 128"), ("traffic_class=ep", "KIND:CLASS"),
    ("traffic_class=ep:8", "from 0 to 7"), ("ack_class=-1", "from 0 to 7")])
def test_bad_setting_is_refused(setting, problem):
    assert problem in refusal("run", *MOE, "--set", setting)


def test_checkpoint_of_another_engine_resumes_by_running_again(tmp_path):
    saved, out = tmp_path / "saved", tmp_path / "out"
    whole = run(*SMALL, "--out", tmp_path / "whole")
    run(*SMALL, "--duration", whole["finish_ns"] * 0.8e-9, "--checkpoint", saved, "--out", out)
    first = (out / "fct.txt").read_text()
    form, identity, _, fidelity, time, _ = saved.read_bytes().split(b"\n", 5)
    rest = b"\n".join([fidelity, time, b"state_revision 9999", b"whatever that engine keeps"])
    write(saved, b"\n".join([form, identity, hashlib.sha256(rest).hexdigest().encode(), rest]))

    assert "simulated again" in sim("run", *SMALL, "--resume", saved, "--out", tmp_path / "rest").stderr
    assert run(*SMALL, "--resume", saved, "--out", out) == whole
    logs = [(tmp_path / name / "fct.txt").read_text() for name in ("whole", "out", "rest")]
    assert first and logs[0] == logs[1] == first + logs[2]


def test_run_that_will_not_fit_in_memory_is_refused_before_it_starts():
    def limit():
        resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30))

    done = subprocess.run([CNUAS, "sim", "bench", "all-to-all", "--system=h100", "--gpus=2048", "--size=1G",
                           "--set=queue_pairs=8"], preexec_fn=limit, capture_output=True, text=True,
                          timeout=60)
    assert done.returncode == 2
    assert "would be out of memory" in done.stderr and "fewer queue_pairs" in done.stderr
