"""Scenarios, options, generators and reports, on the project's own examples."""

import csv
import json
import os
import pty
import re
import signal
import subprocess

import pytest

from sim_support import (CNUAS, CONF, EXAMPLES, TOPOLOGY, by_simai, digest, files, hand_written, refusal,
                         run, sim, trace_text, write)

MOE = files(EXAMPLES / "moe-32.trace")


def outputs(tmp_path, name, *arguments):
    folder = tmp_path / name
    folder.mkdir()
    printed = sim("run", *arguments, "--out", folder, "--report", folder / "r.html",
                  "--perfetto", folder / "p.json")
    return {"stdout": printed.stdout, **{path.name: digest(path) for path in folder.iterdir()}}


@pytest.mark.parametrize("example", sorted(path.name for path in EXAMPLES.glob("*.toml")))
def test_example_gives_the_same_bytes_however_it_is_run(example, tmp_path):
    usual = outputs(tmp_path, "usual", EXAMPLES / example)
    assert "finished on" in usual["stdout"]
    assert outputs(tmp_path, "plain", EXAMPLES / example, "--no-shortcuts", "--workers", 2) == usual
    assert sim("run", EXAMPLES / example).stdout == usual["stdout"]


def test_incast_pauses_drops_nothing_and_keeps_the_bottleneck_full():
    result = run(EXAMPLES / "incast.toml")
    assert result["pfc_frames"] > 0 and result["drops"] == 0 and result["delivered_bytes"] == 27_000_000
    assert result["finish_ns"] == pytest.approx(3000 * 9052 * 8 / 100, rel=0.005)


def test_incast_inside_a_server_drops_nothing_and_keeps_the_bottleneck_full(tmp_path):
    flows = "".join(f"[[flow]]\nsource = {source}\nsink = 0\n"
                    "traffic = { size = 9_000_000, roce = { window_bytes = 0 } }\n" for source in range(1, 8))
    result = run(hand_written(tmp_path, flows), "--set", "BUFFER_SIZE=1", "--fidelity", "simai")
    assert result["pfc_frames"] > 0 and result["drops"] == 0 and result["delivered_bytes"] == 63_000_000
    assert result["finish_ns"] == pytest.approx(3000 + 7000 * 30, rel=0.005)  # 30 ns for each packet


def test_trace_on_a_small_buffer_loses_nothing_and_names_the_divergence():
    moe = by_simai(EXAMPLES / "moe-32.trace")
    small = run(*moe, "--set", "BUFFER_SIZE=1")
    assert small["pfc_frames"] > 0 and small["drops"] == 0
    assert small["delivered_bytes"] == run(*moe)["delivered_bytes"]
    scenario = EXAMPLES / "moe-imbalanced.toml"
    assert "lossless-nvswitch" in run(scenario, "--set", "BUFFER_SIZE=1")["manifest"]
    assert "lossless-nvswitch" not in run(scenario)["manifest"]


def test_stuck_run_names_the_switch_that_dropped(tmp_path):
    text = (EXAMPLES / "incast.toml").read_text() + "[link.pfc]\nenabled = false\n"
    stuck = sim("run", write(tmp_path / "s.toml", text), status=1)
    assert "switch 8 dropped packets because its buffer was full" in stuck.stderr


def test_streams_overlap_and_after_orders():
    result = run(EXAMPLES / "overlap.toml")
    assert (result["flows"], result["payload_bytes"], result["compute_ns"]) == (24, 150_000_000, 4_500_000)
    ring_alone = 6 * 6_250_000 * 8 / 100
    assert 2_500_000 + ring_alone < result["finish_ns"] < 4_500_000 + ring_alone


@pytest.mark.parametrize("keys, flows, payload", [
    ('collective_type = "AllGather"\nsinks = [16, 0, 8]', 6, 2 * 1_000_001),
    ('collective_type = "ReduceScatter"\nchunk = "UniformFloor"', 6, 6 * 333_333),
    ('collective_type = "AllGather"\nchannels = [[0, 8, 16], [16, 8, 0]]', 12, 2 * 1_000_001),
    ('collective_type = "AllToAll"', 6, 6 * 333_333),
    ('collective_type = "Broadcast"', 2, 2 * 1_000_001),
    ('collective_type = "SendRecv"\nsinks = [1, 2, 3]', 3, 3 * 1_000_001),
])
def test_hand_written_collective_moves_its_bytes(keys, flows, payload, tmp_path):
    table = f"[[collective]]\nsources = [0, 8, 16]\n{keys}\ntraffic.size = 1_000_001"
    result = run(hand_written(tmp_path, table))
    assert (result["flows"], result["delivered_bytes"]) == (flows, payload)


def test_traffic_table_sets_the_transport(tmp_path):
    result = run(hand_written(tmp_path, """
        [[flow]]
        source = 0
        sink = 8
        flow_type = "RoCE"
        [flow.traffic]
        size = 4_000_000
        initial_delay = 0.001
        pkt_size_dist = { type = "DiscreteUniform", low = 4000, high = 4000 }
        dcqcn = { max_rate_gbps = 10 }
        roce = { retransmit_timeout_ns = 0, ack_every_packets = 4 }"""))
    assert result["data_packets"] == 1000
    assert result["finish_ns"] == pytest.approx(1_000_000 + 1000 * 4052 * 8 / 10, rel=0.002)


def test_send_latency_is_three_microseconds_unless_set(tmp_path):
    arguments = by_simai(write(tmp_path / "t", trace_text("r -1 1 NONE 0 1 NONE 0 1 ALLGATHER 4000 0")))
    environments = {}, {"AS_SEND_LAT": "3"}, {"AS_SEND_LAT": "0"}
    times = [run(*arguments, env=env)["finish_ns"] for env in environments]
    assert times[0] == times[1] == times[2] + 3 * 3000


def test_slow_rank_delays_those_who_wait_for_it(tmp_path):
    trace = write(tmp_path / "t", trace_text("r -1 1000000 ALLGATHER 64000 0 NONE 0 0 NONE 0 0"))
    arguments = by_simai(trace)
    usual = run(*arguments)["finish_ns"]
    neighbour = run(*arguments, "--set", "slow_rank=3:2")
    assert neighbour["finish_ns"] == pytest.approx(usual + 1_000_000, abs=4000)
    elsewhere = run(*arguments, "--set", "slow_rank=11:2")
    assert elsewhere["finish_ns"] == usual < elsewhere["last_rank_finish_ns"]


def test_lossy_links_cost_time_and_no_bytes():
    clean, lossy = run(*MOE), run(*MOE, "--set", "loss_rate=0.0005")
    assert lossy["drops"] > 0 and lossy["retransmitted_packets"] > 0
    assert lossy["finish_ns"] > clean["finish_ns"]
    assert lossy["delivered_bytes"] == lossy["payload_bytes"] == clean["payload_bytes"]
    assert run(*MOE, "--set", "loss_rate=0.0005", "--seed", 2)["drops"] != lossy["drops"]


@pytest.mark.parametrize("settings, reason", [
    (["loss_rate=0.01", "retransmit_timeout_ns=0"], r"no timer to send it again \(the link .* loses packets"),
    (["link_down=0:36:1ms"], "no path joins the two since a link failed"),
])
def test_stuck_run_names_the_rank_the_record_and_the_message(settings, reason):
    done = sim("run", *MOE, "--json", *(f"--set={setting}" for setting in settings), status=1)
    assert re.search(r"rank \d+ waits in ALLTOALL 'moe_\w+ \w+' \(.*moe-32.trace:\d+\) "
                     r"for the message of \d+ bytes from GPU \d+ to GPU \d+: .*" + reason, done.stderr)
    assert json.loads(done.stdout)["status"] == "stuck"


def test_ranks_that_take_collectives_in_different_orders_are_told_so(tmp_path):
    ring = '[[collective]]\ncollective_type = "AllGather"\nsources = [0, 8]\ntraffic.size = 100\n'
    wait = "[[compute]]\nduration_ns = 5\nstream = 1\n"
    scenario = hand_written(tmp_path, f'{wait}name = "x"\nhosts = [0]\n{wait}name = "y"\nhosts = [8]\n'
                                      f'{ring}name = "a"\nafter = "x"\n{ring}name = "b"\nafter = "y"\n')
    assert re.search(r"rank 0 waits in ALLGATHER 'b' .* rank 8, .* waits in ALLGATHER 'a'",
                     sim("run", scenario, status=1).stderr)


def test_resuming_gives_the_uninterrupted_result(tmp_path):
    scenario, saved = EXAMPLES / "moe-imbalanced.toml", tmp_path / "saved"
    whole = run(scenario, "--out", tmp_path / "whole")
    first = run(scenario, "--duration", "0.005", "--checkpoint", saved, "--out", tmp_path / "first")
    assert (first["status"], first["finish_ns"], first["simulated_ns"]) == ("stopped", None, 5_000_000)
    assert run(scenario, "--resume", saved, "--out", tmp_path / "rest", "--workers", 2) == whole
    lines = {name: (tmp_path / name / "fct.txt").read_text() for name in ("whole", "first", "rest")}
    assert lines["first"] and lines["first"] + lines["rest"] == lines["whole"]

    assert "other inputs" in refusal("run", scenario, "--resume", saved, "--seed", 8)
    assert "later one" in refusal("run", scenario, "--resume", saved, "--duration", "1ms")
    assert "no history" in refusal("run", scenario, "--resume", saved, "--report", tmp_path / "r.html")
    assert "cut short" in refusal("run", scenario, "--resume", write(saved, saved.read_bytes()[:-1]))


def test_terminal_shows_an_estimate_and_ctrl_c_leaves_a_checkpoint(tmp_path):
    endless = files(write(tmp_path / "t", trace_text("r -1 1 NONE 0 1 NONE 0 1 ALLGATHER 1000000000000 0")))
    terminal, child_side = pty.openpty()
    command = [CNUAS, "sim", "run", *endless, "--no-shortcuts", "--json", "--checkpoint", tmp_path / "c"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=child_side) as process:
        os.close(child_side)
        shown = b""
        while not re.search(rb"\d%.* simulated, about \d+:\d\d:\d\d left", shown):
            shown += os.read(terminal, 1000)
        process.send_signal(signal.SIGINT)
        stopped = json.loads(process.stdout.read())
    os.close(terminal)
    assert (process.returncode, stopped["status"]) == (1, "stopped")
    later = ["--duration", f"{stopped['simulated_ns'] + 1_000_000}ns"]
    assert run(*endless, "--resume", tmp_path / "c", *later) == run(*endless, *later)


def test_sweep_equals_single_runs_and_keeps_going_past_a_refusal(tmp_path):
    sim("sweep", *MOE, "--vary", "AS_SEND_LAT=1,5", "--vary", "CC_MODE=1,7",
        "-o", tmp_path / "s.csv", status=1)
    rows = list(csv.DictReader((tmp_path / "s.csv").read_text().splitlines()))
    assert [(row["AS_SEND_LAT"], row["status"]) for row in rows] == [
        ("1", "finished"), ("1", "refused"), ("5", "finished"), ("5", "refused")]
    assert "TIMELY" in rows[1]["reason"]
    single = run(*MOE, env={"AS_SEND_LAT": "5"})
    assert int(rows[2]["finish_ns"]) == single["finish_ns"] != int(rows[0]["finish_ns"])


def test_generated_trace_has_the_models_sizes_and_compute(tmp_path):
    shape = ("--layers 4 --hidden 1024 --sequence 512 --vocabulary 8000 --gpus 32 --tp 4 --global-batch 16 "
             "--tflops 100").split()
    trace = write(tmp_path / "t", sim("trace", *shape).stdout)
    records = {line.split()[0]: line.split() for line in trace.read_text().splitlines()[2:]}
    weights = (4 * 12 * 1024**2 + 8000 * 1024) // 4
    assert records["grad_param_comm"][9:11] == ["REDUCESCATTER", str(4 * weights)]
    assert records["mlp_column"][3:5] == ["ALLGATHER", str(2 * 512 * 1024)]
    # Six operations for each weight and token, and attention on top, for two micro-batches.
    operations = 2 * 6 * 512 * (weights + 4 * 2 * 512 * 1024 / 4)
    assert run(*files(trace))["compute_ns"] == pytest.approx(operations / 100e3, rel=0.001)
    assert "must be a multiple of --pp" in refusal("trace", *shape, "--pp", 8)
    assert "--topk needs --experts" in refusal("trace", *shape, "--topk", 2)


@pytest.mark.parametrize("gpus, rows", [(32, list(range(32))), (64, [0, 1, *range(2, 64, 2)])])
def test_timeline_has_up_to_32_ranks_and_the_slowed_ones(gpus, rows, tmp_path):
    topology = write(tmp_path / "n", sim("topology", "-g", gpus).stdout)
    trace = write(tmp_path / "t", trace_text("r -1 5000 ALLGATHER 64000 1 NONE 0 1 NONE 0 0"))
    sim("run", *files(trace, topology), "--set", "slow_rank=1:2", "--report", tmp_path / "r.html")
    drawn = re.findall(r">(?:rank|slow) (\d+)</text>", (tmp_path / "r.html").read_text())
    assert list(map(int, drawn)) == rows


def test_summaries_describe_the_first_rank_that_has_work(tmp_path):
    scenario = hand_written(tmp_path, "[[compute]]\nhosts = [5]\nduration_ns = 700")
    assert run(scenario)["finish_ns"] == run(scenario)["compute_ns"] == 700
    done = sim("run", scenario, "--report", tmp_path / "r.html", "--fidelity", "simai")
    assert re.search(r"rank 5 finishes +700 ns", done.stdout) and "Rank 5's time" in done.stdout
    assert "rank 0 has no work" in done.stderr
    assert "Rank 5 finishes" in (tmp_path / "r.html").read_text()


def test_names_stay_text_in_every_report(tmp_path):
    name = '=<script>"x",\\'
    record = f"{name} -1 5000 ALLGATHER 64000 1 NONE 0 1 ALLREDUCE 4000000 100"
    trace = write(tmp_path / "t", trace_text(record))
    outputs(tmp_path, "out", *files(trace, TOPOLOGY, CONF))
    html = (tmp_path / "out/r.html").read_text()
    assert "<script" not in html and "http" not in html
    assert re.findall("<h2>(.*?)</h2>", html)[1:] == [
        "Timeline", "Slowest collectives", "Hottest links", "Queue depth over time", "Rate over time"]
    assert list(csv.reader((tmp_path / "out/ncclFlowModel_EndToEnd.csv").open()))[3][0] == "'" + name
    events = json.loads((tmp_path / "out/p.json").read_text())["traceEvents"]
    slices = [event for event in events if event["ph"] == "X"]
    assert len({event["pid"] for event in slices}) == 32
    assert [(event["name"], event["ts"], event["cat"]) for event in slices[:2]] == [
        (name, 0, "compute"), (f"{name} forward", 5, "TP")]
