"""`cnuas sim step`, from its options to its figures, and against the steps of real clusters."""

import csv
import json
import re
import statistics

import pytest
from harness import ROOT, write
from tools import sim_accuracy

from sim_support import refusal, run, sim

H100 = ["--system", "h100"]
LLAMA = ["--model", "llama3-8b", "--gpus", 16, "--tp", 2, "--global-batch", 32]
# The sizes of Llama 3 8B and of DeepSeek-V3, under the names that their files use.
DENSE = {"model_type": "llama", "num_hidden_layers": 32, "hidden_size": 4096, "intermediate_size": 14336,
         "num_attention_heads": 32, "num_key_value_heads": 8, "vocab_size": 128256, "head_dim": None}
SPARSE = {"model_type": "deepseek_v3", "num_hidden_layers": 61, "hidden_size": 7168, "vocab_size": 129280,
          "intermediate_size": 18432, "moe_intermediate_size": 2048, "num_attention_heads": 128,
          "n_routed_experts": 256, "n_shared_experts": 1, "num_experts_per_tok": 8, "n_group": 8,
          "topk_group": 4, "first_k_dense_replace": 3, "kv_lora_rank": 512, "q_lora_rank": 1536,
          "qk_nope_head_dim": 128, "qk_rope_head_dim": 64, "v_head_dim": 128}


def options(*words):
    """On H100s, and with only the last of each option."""
    last = {}
    for word in [*H100, *words]:
        if str(word).startswith("--"):
            given = last[word] = []
        given.append(word)
    return [word for given in last.values() for word in given]


def step(*arguments):
    return json.loads(sim("step", *options(*arguments), "--json").stdout)


def test_the_accuracy_tables_steps_are_current_and_within_bounds():
    page = (ROOT / "docs/sim-accuracy.md").read_text()
    assert sim_accuracy.regenerated(page, only="step") == page, "run ./dev sim-accuracy"
    fitted = sim_accuracy.fitted_errors(page, "step")
    others = [float(error) for error in re.findall(r"^\| `step .*\| [-+]([\d.]+)% \| seen", page, re.M)]
    assert len(fitted) == 5 and statistics.mean(fitted) <= 4
    assert len(others) == 3 and max(others) <= 15


def test_layers_that_do_not_divide_spare_the_first_and_last_stage():
    result = step("--model", "llama3-405b", "--gpus", 128, "--tp", 8, "--pp", 16, "--global-batch", 16,
                  "--system", "h200")
    assert result["stage_layers"] == [7, *[8] * 14, 7]


def test_the_figures_agree_with_one_another_and_with_the_summary():
    result = step(*LLAMA)
    assert result["tokens_per_second"] * result["step_ns"] / 1e9 == pytest.approx(32 * 8192, rel=1e-4)
    assert result["mfu"] == pytest.approx(result["tflops_per_gpu"] / 989, abs=1e-4)
    parts = ["compute", "host", "stragglers", "optimizer", *(f"exposed_{kind}p" for kind in "tcedp")]
    assert sum(result[f"{part}_ns"] for part in parts) == pytest.approx(result["step_ns"], abs=10)
    assert f"MFU {100 * result['mfu']:.1f}%" in sim("step", *H100, *LLAMA).stdout


def test_each_change_moves_the_step_the_way_that_it_should():
    usual = step(*LLAMA)["step_ns"]
    for slower in (["--no-tp-overlap"], ["--no-dp-overlap"], ["--recompute", "full"], ["--system", "a100"],
                   ["--no-sequence-parallel"], ["--set", "fabric.adapter_rate=50Gb/s"]):
        assert step(*LLAMA, *slower)["step_ns"] > 1.01 * usual, slower
    for faster in (["--precision", "fp8"], ["--system", "h200"], ["--system", "gb200-nvl72"]):
        assert step(*LLAMA, *faster)["step_ns"] < 0.99 * usual, faster


def test_a_config_json_gives_what_its_preset_does(tmp_path):
    write(tmp_path / "config.json", "\ufeff" + json.dumps(DENSE, indent=2).replace("\n", "\r\n"))
    assert step(*LLAMA, "--model", tmp_path, "--sequence", 8192) == step(*LLAMA)
    config = write(tmp_path / "sparse.json", json.dumps(SPARSE))
    layout = ["--layers", 4, "--gpus", 16, "--ep", 16, "--precision", "fp8", "--dispatch", "deepep"]
    assert step("--model", config, *layout) == step("--model", "deepseek-v3", *layout)
    write(config, json.dumps({**DENSE, "sliding_window": 1024}))
    assert "sliding window of 1024" in refusal("step", *options(*LLAMA, "--model", config))


def test_what_a_refusal_offers_runs():
    asked = ["--model", "llama3-70b", "--gpus", 32, "--tp", 4, "--global-batch", 16]
    reason, *offers = refusal("step", *H100, *asked).splitlines()
    assert "GB of memory on a GPU that has 85.9 GB" in reason and "GiB" not in reason and len(offers) == 3
    for offer in offers:
        assert step(*asked, *offer.split())["memory_bytes_per_gpu"] <= 80 << 30


@pytest.mark.parametrize("more, words", [
    (["--tp", 3], "--gpus (16) must be a multiple of --tp x --pp (3). The nearest layouts"),
    (["--tp", 16], "--kv-heads (8) must be a multiple of --tp (16)"),
    (["--model", "llama3-70"], "did you mean 'llama3-70b'"), (["--model", "none.json"], "none.json"),
    (["--pp", 2, "--stage-layers", "16,15"], "adds up to 31"), (["--interleave", 2], "needs --pp"),
    (["--topk", 2], "--topk needs --experts"), (["--layers", "many"], "--layers: must be a whole number"),
    (["--global-batch", 60, "--fsdp"], "\n  --global-batch 56\n  --global-batch 64\n"),
    (["--dp", 2], "--dp: DP is derived"), (["--model", "meta-llama/Llama-3.1-70B"], "llama3-70b"),
    (["--set", "slow_link=0:1:2"], "cnuas sim trace --model"), (["--gpus-per-domain", 9], "the 8 GPUs"),
    (["--system", "a100", "--precision", "fp8"], "has no FP8"), (["--set", "fabric.spine=2"], "spines")])
def test_bad_input_is_refused(more, words):
    assert words in refusal("step", *options(*LLAMA, *more))


def test_a_sweep_varies_the_model_and_the_fabric_together(tmp_path):
    sweep = sim("sweep", *H100, *LLAMA, "--vary", "fabric.adapter_rate=100Gb/s,400Gb/s", "--vary", "tp=2,3,4",
                "--plot", tmp_path / "steps.svg", status=1)
    rows = list(csv.DictReader(sweep.stdout.splitlines()))
    assert [row["status"] for row in rows] == ["finished", "refused", "finished"] * 2
    assert int(rows[5]["step_ns"]) == step(*LLAMA, "--tp", 4)["step_ns"] < int(rows[2]["step_ns"])
    assert "must be a multiple" in rows[1]["reason"]
    assert "<svg" in (tmp_path / "steps.svg").read_text()


def test_a_sweep_of_steps_refuses_what_belongs_to_a_trace_and_guards_its_config(tmp_path):
    assert "--trace" in refusal("sweep", *H100, *LLAMA, "--vary", "tp=2", "-w", "x.trace")
    config = write(tmp_path / "config.json", json.dumps(DENSE))
    assert "--output" in refusal("sweep", *H100, "--gpus", 8, "--vary", f"model={config}", "-o", config)


@pytest.mark.parametrize("more, chunks", [([], 4), (["--interleave", 1], 1), (["--interleave", 2], 2)])
def test_a_traces_interleaving_divides_its_bubble(tmp_path, more, chunks):
    trace = tmp_path / "model.trace"
    sim("trace", "--layers", 16, "--hidden", 4096, "--vocabulary", 1, "--gpus", 4, "--pp", 4,
        "--global-batch", 6, "--tflops", 100, "-o", trace, *more)
    result = run("-w", trace, *H100)
    assert result["finish_ns"] / result["compute_ns"] == pytest.approx(1 + 3 / (6 * chunks), rel=0.005)


@pytest.mark.parametrize("purpose, layout", [
    ("PP", ["--gpus", 64, "--tp", 8, "--pp", 4]), ("DP", ["--gpus", 48, "--tp", 8, "--pp", 2])])
def test_a_collective_takes_as_long_as_where_it_crosses_leaves(purpose, layout):
    """A leaf has 32 GPUs, so the first stages are on one leaf, and later ones on two."""
    def time(spines):
        result = step("--model", "llama3-8b", *layout, "--set=fabric.leaf_ports=32", "--set=fabric.rails=1",
                      f"--set=fabric.spines={spines}")
        return max(each["time_ns"] for each in result["collectives"] if each["purpose"] == purpose)

    assert time(1) > 2 * time(32)


def test_without_compute_there_is_no_rate_of_it():
    assert step(*LLAMA, "--tflops", 0)["tflops_per_gpu"] == 0


def test_groups_stay_within_a_rack_and_the_summary_says_how():
    job = ["--system", "gb200-nvl72", "--layers", 2, "--hidden", 1024, "--experts", 16, "--gpus", 96,
           "--ep", 16]
    assert re.search(r"Placement +64 of the 72 GPUs in each of 2 NVLink", sim("step", *job).stdout)
    assert step(*job) == step(*job, "--set", "server.gpus=64")
    packed = sim("step", *job, "--gpus-per-domain", 72, "--json")
    assert "some EP groups lie across two" in packed.stderr
    assert json.loads(packed.stdout)["dispatch_ns"] > 2 * step(*job)["dispatch_ns"]


def test_an_mfu_that_the_gpu_cannot_reach_is_explained():
    long = ["--system", "a100", "--model", "llama3-8b", "--gpus", 64, "--tp", 8, "--cp", 8,
            "--sequence", 1 << 20]
    printed = sim("step", *long, "--json")
    result = json.loads(printed.stdout)
    assert result["mfu"] / 2 < result["unmasked_mfu"] < 0.6 < result["mfu"]
    assert "masked half of attention" in printed.stderr
    assert "--tflops" in sim("step", *H100, *LLAMA, "--tflops", 5000).stderr
    assert sim("step", *H100, *LLAMA).stderr == ""


def test_a_pipeline_is_filled_unless_its_batch_is_too_small():
    job = [*H100, "--model", "llama3-8b", "--gpus", 4, "--pp", 4]
    printed = sim("step", *job, "--json")
    assert json.loads(printed.stdout)["sequences"] == 16 and "taken as 16" in printed.stderr
    assert "never full" in sim("step", *job, "--global-batch", 2).stderr


def test_a_step_runs_on_the_cables_of_a_lab(tmp_path):
    lab = write(tmp_path / "lab.toml", "version = 1\n")  # two racks of eight adapters, and one cable between
    job = ["--layers", 2, "--hidden", 1024, "--gpus", 16, "--pp", 2, "--interleave", 1, "--lab", lab]

    def send(*more):
        return next(each["time_ns"] for each in step(*job, *more)["collectives"] if each["purpose"] == "PP")

    assert send() > 4 * send("--gpus", 8)
    assert "has adapters for 16 GPUs" in refusal("step", *options(*job, "--gpus", 32))
    assert "the lab fixes this" in refusal("step", *options(*job, "--set", "fabric.spines=2"))
    row, = csv.DictReader(sim("sweep", *H100, *job, "--vary", "seed=1").stdout.splitlines())
    assert int(row["step_ns"]) == step(*job)["step_ns"]


@pytest.mark.parametrize("model", [["llama3-70b"], ["deepseek-v3", "--ep", 8]])
def test_a_presets_trace_computes_what_its_step_does(tmp_path, model):
    job = ["--model", *model, "--layers", 4, "--gpus", 8, "--sequence", 512, "--tflops", 100]
    sim("trace", *job, "-o", tmp_path / "model.trace")
    dense = ["--dense-layers", 1, "--dense-ffn", 9 * 2048, "--system", "b200"] if len(model) > 1 else []
    expected = step(*job, *dense)["compute_ns"]
    assert run("-w", tmp_path / "model.trace", *H100)["compute_ns"] == pytest.approx(expected, rel=0.01)


def test_a_trace_needs_a_shape_and_guards_its_config(tmp_path):
    assert "--layers is required, or else --model" in refusal("trace", "--gpus", 8)
    config = write(tmp_path / "config.json", json.dumps(DENSE))
    assert "--output" in refusal("trace", "--model", tmp_path, "--gpus", 8, "-o", config)
