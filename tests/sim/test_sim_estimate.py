"""--estimate on each command. How close estimates come on larger runs is for `./dev sim-estimates`."""

import csv
import json

import pytest
from sim_support import EXAMPLES, refusal, run, sim

FABRIC = ["--system", "h100", "--set", "fabric.rails=1", "--set", "fabric.leaf_ports=8"]
STEP = ["--system", "h100", "--model", "llama3-8b", "--layers", 4, "--gpus", 64, "--tp", 2]


@pytest.fixture
def moe(tmp_path):
    sim("trace", *"--layers 4 --hidden 256 --ffn 128 --sequence 512 --vocabulary 256 --experts 16 --gpus 16 "
        "--ep 16 --global-batch 160".split(), "-o", tmp_path / "moe.trace")
    return ["-w", tmp_path / "moe.trace", *FABRIC, "--set", "fabric.oversubscription=2"]


def test_an_estimate_skips_most_packets_and_counts_none(moe):
    exact, estimated = run(*moe), run(*moe, "--estimate")
    assert "estimate" not in exact
    assert estimated["finish_ns"] == pytest.approx(exact["finish_ns"], rel=0.03)
    interval = estimated["estimate"]
    assert interval["low_ns"] <= estimated["finish_ns"] <= interval["high_ns"]
    assert interval["share_of_packets"] < 0.4
    assert estimated["compute_ns"] == exact["compute_ns"]
    assert estimated["data_packets"] is estimated["ecn_marks"] is None
    assert run(*moe, "--estimate", "--workers", 1) == estimated


def test_every_output_of_a_run_says_that_it_is_an_estimate(moe, tmp_path):
    page, trace = tmp_path / "page.html", tmp_path / "perfetto.json"
    summary = sim("run", *moe, "--estimate", "--report", page, "--perfetto", trace).stdout
    assert "an estimate" in summary.splitlines()[0]
    assert "95% confidence interval" in summary
    assert "This is an estimate" in page.read_text()
    assert "Hottest links" not in summary + page.read_text()
    events = json.loads(trace.read_text())["traceEvents"]
    assert {"name": "rank 0 (estimate)"} in [event.get("args") for event in events]


def test_a_large_collective_is_timed_in_slices():
    bench = ["bench", "all-gather", "--system", "h100", "--gpus", 64, "--size", "64G"]
    (exact,), (estimated,) = (json.loads(sim(*bench, "--json", *more).stdout)["sizes"]
                              for more in ([], ["--estimate"]))
    assert estimated["time_ns"] == pytest.approx(exact["time_ns"], rel=0.01)
    assert estimated["estimate"]["share_of_packets"] < 0.1
    table = sim(*bench, "--estimate").stdout
    assert "an estimate" in table.splitlines()[0]
    assert "confidence interval" in table


def test_a_step_has_an_interval():
    exact, estimated = (json.loads(sim("step", *STEP, "--json", *more).stdout)
                        for more in ([], ["--estimate"]))
    assert estimated["step_ns"] == pytest.approx(exact["step_ns"], rel=0.01)
    assert estimated["estimate"]["low_ns"] <= estimated["step_ns"] <= estimated["estimate"]["high_ns"]
    assert "an estimate: 95% confidence interval" in sim("step", *STEP, "--estimate").stdout


@pytest.mark.parametrize("steps", [False, True])
def test_a_sweep_has_the_interval_in_two_columns(moe, tmp_path, steps):
    plot = tmp_path / "plot.svg"
    subject = STEP if steps else moe
    printed = sim("sweep", *subject, "--estimate", "--vary", "seed=1,2", "--plot", plot).stdout
    rows = list(csv.DictReader(printed.splitlines()))
    assert [row["reason"] for row in rows] == ["", ""]
    for row in rows:
        time = int(row["step_ns" if steps else "finish_ns"])
        assert int(row["estimate_low_ns"]) <= time <= int(row["estimate_high_ns"])
    assert "(estimate)" in plot.read_text()


@pytest.mark.parametrize("more, words", [
    (["--checkpoint", "saved"], "--checkpoint needs every packet"), (["--resume", "saved"], "--resume needs"),
    (["--out", "folder"], "--out needs"), (["--no-shortcuts"], "--no-shortcuts needs"),
    (["--duration", "1ms"], "an estimate is of the whole run"),
    (["--set", "link_down=18:20:1ms"], "goes down at 1 ms"),
    (["--set", "flapping_link=18:20:0ms:1us:1ms:2"], "goes down at 0")])
def test_what_needs_every_moment_is_refused(moe, tmp_path, monkeypatch, more, words):
    monkeypatch.chdir(tmp_path)
    assert words in refusal("run", *moe, "--estimate", *more)
    assert [path.name for path in tmp_path.iterdir()] == ["moe.trace"]


@pytest.mark.parametrize("fault", ["link_down=18:20:0ms", "slow_link=0:18:4"])
def test_a_fault_that_lasts_the_whole_run_is_in_the_estimate(moe, fault):
    exact, estimated = (run(*moe, "--set", fault, *more)["finish_ns"] for more in ([], ["--estimate"]))
    assert estimated == pytest.approx(exact, rel=0.03)
    assert estimated > 1.05 * run(*moe, "--estimate")["finish_ns"]


def test_a_run_that_gets_stuck_has_no_estimate(moe):
    stuck = sim("run", *moe, "--estimate", "--set", "link_down=0:18:0ms", status=1)
    assert "no path joins the two" in stuck.stderr
    assert stuck.stdout == ""


@pytest.mark.parametrize("name", ["overlap", "two-jobs", "moe-imbalanced"])
def test_the_examples_are_estimated_closely(name):
    exact, estimated = (run(EXAMPLES / f"{name}.toml", *more) for more in ([], ["--estimate"]))
    assert estimated["last_rank_finish_ns"] == pytest.approx(exact["last_rank_finish_ns"], rel=0.03)
