"""The default fidelity, systems, `sim bench`, and the questions that they answer."""

import csv
import json
import re
from xml.etree import ElementTree

import pytest
from harness import ROOT, without_lab
from tools import sim_accuracy

from sim_support import CONF, EXAMPLES, changed, files, refusal, run, sim, trace_text, write

GIB = 1 << 30


def bench(*arguments):
    return json.loads(sim("bench", *arguments, "--json").stdout)["sizes"]


def time_of(*arguments):
    size, = bench(*arguments)
    return size["time_ns"]


def one_collective(tmp_path, gpus, collective, size=GIB):
    header = f"model_parallel_NPU_group: {gpus} ep: 1 all_gpus: {gpus}"
    return write(tmp_path / "t", trace_text(f"r -1 0 {collective} {size} 0 NONE 0 0 NONE 0 0", header=header))


def topology(path, *options):
    sim("topology", *options, "-o", path)
    return path


def test_rails_need_no_spines_for_a_ring_and_beat_a_tor_fabric(tmp_path):
    trace = one_collective(tmp_path, 48, "REDUCESCATTER", GIB // 4)
    shapes = ["--nics-per-asw 6 --psws 6", "--nics-per-asw 6 --psws 1",
              "--family DCN+ --nics-per-asw 8 --psws 8"]
    full, thin, tor = (run(*files(trace, topology(tmp_path / "n", "-g", 48, *shape.split())))["finish_ns"]
                       for shape in shapes)
    assert full == thin < tor


@pytest.mark.parametrize("nvls", [0, 1])
def test_nvlink_is_striped_over_its_switches(nvls, tmp_path):
    def finish(switches):
        links = [f"{gpu} {8 + one} {2400 // switches}Gbps 25ns 0\n"
                 for gpu in range(8) for one in range(switches)]
        ids = " ".join(str(8 + one) for one in range(switches))
        text = f"{8 + switches} 8 {switches} 0 {len(links)} H100\n{ids}\n{''.join(links)}"
        arguments = files(one_collective(tmp_path, 8, "ALLREDUCE"), write(tmp_path / "n", text))
        return run(*arguments, "--set", f"AS_NVLS_ENABLE={nvls}")["finish_ns"]

    assert finish(6) == finish(1) == pytest.approx(GIB * (1.125 / 0.845 if nvls else 1.75) / 300, rel=0.05)


def test_a_long_cable_that_nobody_uses_changes_nothing(tmp_path):
    def result(delay):
        links = "".join(f"{gpu} 4 100Gbps {delay if gpu == 3 else '1us'} 0\n" for gpu in range(4))
        write(tmp_path / "n", f"5 1 0 1 4 H100\n4\n{links}")
        flows = "".join(f"[[flow]]\nsource = {source}\nsink = 2\ntraffic.size = 9e6\n" for source in (0, 1))
        return write(tmp_path / "s.toml", f'[topology]\ncategory = "SimAiFile"\nfile = "n"\n{flows}')

    assert run(result("1us")) == run(result("80us"))
    assert run(result("1us"), "--fidelity", "simai") != run(result("80us"), "--fidelity", "simai")


def test_pipelines_run_and_each_micro_batch_has_its_own_times(tmp_path):
    header = "model_parallel_NPU_group: 1 ep: 1 pp: 2 ga: 2 all_gpus: 2 pp_comm: 1000"
    records = (f"a -1 {time} NONE 0 0 NONE 0 0 NONE 0 0" for time in (1_000_001, 30_000_001))
    trace = write(tmp_path / "t", trace_text(*records, header=header))
    result = run("-w", trace, "--system", "a100")
    assert result["compute_ns"] == 31_000_002
    assert result["finish_ns"] == pytest.approx(61_000_000, rel=0.002)


def test_what_simai_would_leave_out_runs_or_is_refused(tmp_path):
    header = "model_parallel_NPU_group: 1 ep: 4 all_gpus: 4"
    text = trace_text("a -1 0 ALLTOALL_EP 36000 0 NONE 0 0 BROADCAST 1000 0", header=header)
    done = sim("run", "-w", write(tmp_path / "t", text), "--system", "h100", "--json",
               "--set", "nccl.protocol=simple")
    assert (json.loads(done.stdout)["payload_bytes"], done.stderr) == (4 * 27000 + 3 * 1000, "")
    for wrong, message in [(text + "b -1", "past the 1 records"),
                           (changed(text, "BROADCAST", "SCAN"), "'SCAN' is not a collective")]:
        assert message in refusal("run", "-w", write(tmp_path / "t", wrong), "--system", "h100")


def test_times_are_the_slowest_ranks(tmp_path):
    trace = write(tmp_path / "t", trace_text("r -1 1000000 ALLGATHER 64000 0 NONE 0 0 NONE 0 0"))
    result = run(*files(trace), "--set", "slow_rank=11:2")
    assert result["finish_ns"] == result["last_rank_finish_ns"] > 2_000_000


def test_checkpoint_resumes_whether_or_not_the_default_is_named(tmp_path):
    moe = ["-w", EXAMPLES / "moe-32.trace", "--system", "a100"]
    run(*moe, "--duration", "1ms", "--checkpoint", tmp_path / "c")
    for named in [], ["--fidelity", "nccl"]:
        assert run(*moe, "--resume", tmp_path / "c", *named) == run(*moe)
    assert "other inputs" in refusal("run", *moe, "--resume", tmp_path / "c", "--set", "fabric.spines=1")


def test_bench_prints_the_table_of_nccl_tests_and_json():
    arguments = ["all_gather", "--system", "h200", "--gpus", 16, "--size", "1M:16MiB", "--factor", 4]
    rows = [line.split() for line in sim("bench", *arguments).stdout.splitlines() if not line.startswith("#")]
    sizes = bench(*arguments)
    assert [size["bytes"] for size in sizes] == [1 << 20, 1 << 22, 1 << 24]
    for row, size in zip(rows, sizes, strict=True):
        assert row[:5] == [str(size["bytes"]), str(size["bytes"] // 64), "float", "none", "-1"]
        rate = size["bytes"] / size["time_ns"]
        expected = [size["time_ns"] / 1000, rate, rate * 15 / 16]
        assert list(map(float, row[5:8])) == pytest.approx(expected, abs=0.006)


def test_the_accuracy_table_is_current_and_its_collectives_are_within_bounds():
    page = (ROOT / "docs/sim-accuracy.md").read_text()
    assert sim_accuracy.regenerated(page, only="bench") == page, "run ./dev sim-accuracy"
    errors = sim_accuracy.fitted_errors(page)
    assert len(errors) > 50 and sum(errors) / len(errors) <= 7 and max(errors) <= 20


def test_an_edited_system_file_equals_the_same_setting(tmp_path):
    job = ["all-reduce", "--gpus", 16, "--size", "64M", "--system"]
    text = sim("system", "h100").stdout
    edited = write(tmp_path / "mine.toml", changed(text, '"400 Gb/s"', '"12.5 GB/s"').replace("\n", "\r\n"))
    slower = time_of(*job, "h100", "--set", "fabric.adapter_rate=100Gbps")
    assert time_of(*job, edited) == slower > time_of(*job, "h100")
    assert re.search(r"mine.toml:\d+: fabric.radx: unknown key; did you mean 'radix'",
                     refusal("bench", *job, write(edited, changed(text, "radix =", "radx ="))))


@pytest.mark.parametrize("arguments, message", [
    ("all-reduce --system h100 --size 1G", "give --gpus"),
    ("all-reduce --gpus 8 --size 1G", "--system with a name"),
    ("all-reduse --system h100 --gpus 8 --size 1G", "did you mean 'all-reduce'"),
    ("all-reduce --system h100 --gpus 1 --size 1G", "from 2 GPUs"),
    ("all-reduce --system h100 --gpus 8 --size 1G:1M", "a rising range"),
    ("all-reduce --system h100 --gpus 8 --size 2T", "to 1 TiB"),
    ("all-reduce --system h100 --gpus 8 --size 1G --set duration=1us", "to the end"),
    ("all-gather --system h100 --gpus 8 --size 1G --algorithm tree", "tree needs an all-reduce"),
    ("all-reduce --system a100 --gpus 8 --size 1G --algorithm nvls", "Hopper or Blackwell"),
    ("all-reduce --system h100 --gpus 8 --size 1G --algorithm sharp", "on several servers"),
    ("all-reduce --system h100 --gpus 512 --size 1G --set fabric.spines=40", "32 adapters and 40 uplinks"),
])
def test_wrong_bench_is_refused(arguments, message):
    assert message in refusal("bench", *arguments.split())


def test_a_system_does_not_go_with_what_would_ignore_it():
    moe = ["run", "-w", EXAMPLES / "moe-32.trace"]
    assert "takes SimAI's files" in refusal(*moe, "--system", "h100", "-c", CONF, "--fidelity", "simai")
    assert "fixes this" in refusal("run", *files(EXAMPLES / "moe-32.trace"), "--set", "fabric.spines=2")


PAIR = ["send-recv", "--system", "h100", "--gpus", 2, "--set", "server.gpus=1", "--size", "64M"]


def test_a_slow_link_sets_the_pace():
    assert time_of(*PAIR, "--set", "slow_link=0:2:4") == pytest.approx(4 * time_of(*PAIR), rel=0.03)


def test_a_flapping_link_costs_its_time_away_and_a_timeout_and_no_bytes():
    job = ["--system", "h100", "--gpus", 2, "--set=server.gpus=1", "--set=collective=broadcast",
           "--set=size=64M", "--set=retransmit_timeout_ns=100000"]
    clean, flapping = run(*job), run(*job, "--set", "flapping_link=0:2:200us:1ms:1.5ms:2")
    assert 2_000_000 < flapping["finish_ns"] - clean["finish_ns"] < 2_300_000
    assert flapping["drops"] > 0 and flapping["delivered_bytes"] == clean["delivered_bytes"]
    assert "shorter than the period" in refusal("run", *job, "--set", "flapping_link=0:2:0:2ms:1ms:2")


@pytest.mark.parametrize("system, gpus, in_smallest_domain", [("gb200-nvl72", 256, 40), ("h100", 100, 4)])
def test_an_all_to_all_on_uneven_domains_fills_its_busiest_adapter(system, gpus, in_smallest_domain):
    size = 64 << 20
    result = run("--system", system, "--gpus", gpus, "--set=collective=all-to-all", f"--set=size={size}")
    with_headers_and_acks = size * (gpus - in_smallest_domain) / gpus * (4096 + 52 + 60) / 4096
    assert result["finish_ns"] == pytest.approx(with_headers_and_acks / 50, rel=0.04)


def test_an_uneven_all_to_all_is_the_same_without_shortcuts():
    job = ["--system", "h100", "--gpus", 20, "--set=collective=all-to-all", "--set=size=128M"]
    assert run(*job) == run(*job, "--no-shortcuts")


RING = ["--system", "h100", "--gpus", 16, "--set=collective=all-reduce", "--set=size=16M",
        "--set=nccl.algorithm=ring"]


@pytest.mark.parametrize("away, timer, seconds", [(0.15, 10**6, 0.15), (34, 10**4, 34), (0.15, 2**32, 4.295)])
def test_an_outage_that_nccl_bears_only_delays_the_job(away, timer, seconds):
    result = run(*RING, f"--set=flapping_link=0:18:20us:{away}:0:1", f"--set=retransmit_timeout_ns={timer}")
    assert seconds < result["finish_ns"] / 1e9 < seconds * 1.011 + 0.002
    assert result["delivered_bytes"] == run(*RING)["delivered_bytes"]


@pytest.mark.parametrize("timer", [10**6, 2**32])
def test_a_longer_outage_ends_the_job_when_nccl_would_and_is_named(timer):
    result = run(*RING, "--set=flapping_link=0:18:20us:40s:90s:2", f"--set=retransmit_timeout_ns={timer}",
                 status=1)
    assert result["simulated_ns"] == pytest.approx(8 * 4096 * 2**20, rel=0.011)
    assert re.search("GPU 0.* flaps, and was away for 40 s from 20 us on.*raise retransmit_timeout_ns",
                     result["reason"])


def test_a_flap_with_no_timer_is_not_taken_for_a_full_buffer():
    result = run(*RING, "--set=flapping_link=0:18:20us:1ms:0:1", "--set=retransmit_timeout_ns=none", status=1)
    assert "flaps, and was away for 1 ms" in result["reason"] and "buffer" not in result["reason"]


def two_jobs(tmp_path, second=""):
    one_collective(tmp_path, 16, "ALLGATHER", 64 << 20)
    return write(tmp_path / "s.toml", f"""
        [topology]
        category = "System"
        system = "h100"
        fabric = {{ rails = 1, leaf_ports = 16, spines = 2 }}
        [[job]]
        name = "first"
        trace = "t"
        [[job]]
        name = "second"
        trace = "t"
        {second}""")


def test_jobs_disturb_each_other_only_where_their_placement_shares_links(tmp_path):
    def times(*arguments):
        return [job["time_ns"] for job in run(*arguments)["jobs"]]

    scenario = two_jobs(tmp_path)
    alone = run("-w", tmp_path / "t", "--system", "h100")["finish_ns"]
    assert times(scenario) == pytest.approx([alone, alone], rel=0.01)
    interleaved = run(scenario, "--set", "placement=interleaved")["jobs"]
    assert interleaved[0]["hosts"] == [*range(8), *range(16, 24)]
    in_turn = times(two_jobs(tmp_path, "start = 0.5"), "--set", "placement=interleaved")
    assert 2 * alone < max(in_turn) < max(job["time_ns"] for job in interleaved)


@pytest.mark.parametrize("keys, setting, message", [
    ("hosts = [1, 2]", "seed=1", "one GPU for each of the trace's 16 ranks"),
    (f"hosts = {[0] * 16}", "seed=1", "host 0 is already in the job 'second'"),
    ("", "gpus=24", "needs 16 GPUs, and only 8 are left"),
    ("", "fidelity=megatron", "several jobs need the fidelity nccl"),
])
def test_wrong_jobs_are_refused(keys, setting, message, tmp_path):
    assert message in refusal("run", two_jobs(tmp_path, keys), "--set", setting)


def test_sweep_over_the_fabric_is_plotted(tmp_path):
    printed = sim("sweep", "--system", "h100", "--gpus", 32, "--set=fabric.leaf_ports=8",
                  "--set=collective=all-gather", "--set=size=32M", "--vary", "fabric.rails=8,1",
                  "--vary", "fabric.spines=1,8", "--plot", tmp_path / "p.svg")
    rows = csv.DictReader(printed.stdout.splitlines())
    thin_rails, rails, thin_clos, clos = (int(row["finish_ns"]) for row in rows)
    assert thin_rails == rails <= clos < thin_clos
    dots = [float(dot.get("cy")) for dot in ElementTree.parse(tmp_path / "p.svg").findall(".//{*}circle")]
    assert len(dots) == 4 and dots[0] == dots[1] >= dots[3] > dots[2]


def charts_of(path):
    return ElementTree.parse(path).findall("{*}g")


def key_of(chart):
    swatches = [line for line in chart.findall("{*}path") if line.get("d").endswith("h14")]
    return len(swatches), [text.text for text in chart.findall("{*}text")]


def test_a_sweep_has_a_column_and_a_chart_for_each_job(tmp_path):
    scenario = two_jobs(tmp_path)
    write(scenario, changed(scenario.read_text(), '"second"', '"second, late"'))
    printed = sim("sweep", scenario, "--vary=placement=packed,nowhere", "--plot", tmp_path / "p.svg",
                  status=1)
    packed, refused = csv.DictReader(printed.stdout.splitlines())
    for job in run(scenario)["jobs"]:
        assert packed[f"job_{job['name']}_ns"] == str(job["time_ns"])
    assert refused["job_first_ns"] == "" and "nowhere" in refused["reason"]
    keys = [key_of(chart) for chart in charts_of(tmp_path / "p.svg")]
    assert [swatches for swatches, _ in keys] == [0, 0, 0] and "The time of the job first" in keys[1][1]


@pytest.mark.parametrize("lines, by_chart", [(5, [5]), (8, [8]), (9, [5, 4])])
def test_no_line_is_left_on_a_chart_by_itself(lines, by_chart, tmp_path):
    seeds = [str(100 + line) for line in range(lines)]
    sim("sweep", *RING, f"--vary=seed={','.join(seeds)}", "--vary=size=1K,2K", "--plot", tmp_path / "p.svg")
    charts = charts_of(tmp_path / "p.svg")
    assert [key_of(chart)[0] for chart in charts] == by_chart
    assert [len({dot.get("fill") for dot in chart.findall("{*}circle")}) for chart in charts] == by_chart
    assert [text for chart in charts for text in key_of(chart)[1] if text in seeds] == seeds


def test_oversubscription_may_be_a_ratio():
    def result(value):
        return run("--system", "h100", "--gpus", 32, "--set=collective=all-to-all", "--set=size=1M",
                   "--set=fabric.rails=1", "--set=fabric.leaf_ports=8",
                   f"--set=fabric.oversubscription={value}")

    assert result("2:1") == result("4:2") == result(2) != result(1)


@pytest.mark.parametrize("setting, message", [
    ("fabric.oversubscription=1:2", "such as 2 or 3:2, from 1:1 to 1024:1, not '1:2'"),
    ("fabric.oversubscription=2:0", "not '2:0'"), ("fabric.spines=many", "a whole number, not 'many'"),
    ("nccl.pxn=yes", "true or false, not 'yes'"), ("nccl.pxn=1", "true or false, not '1'"),
    ("nccl.nvls_efficiency=80%", "a number, not '80%'"), ("nccl.protocol=128", "'128' is not known"),
    ("fabric.link_delay=true", "'true' is not a number and a unit")])
def test_a_wrong_setting_is_told_as_it_was_typed(setting, message):
    said = refusal("run", *RING, "--set", setting)
    assert message in said and "quotes" not in said


def test_a_lab_and_an_imported_cluster_are_fabrics(tmp_path):
    def cluster(cables):
        lines = [f"SW {1 + host // 2} {1 + host % 2} 0x0{1 + host // 2} 4x NDR - CA {5 + host} 1 0x1{host} "
                 f"( 's{host // 2}' - 'gpu{host} mlx5_0' )" for host in range(4)]
        lines += [f"SW 1 {port} 0x01 4x NDR - SW 2 {port} 0x02 ( 's0' - 's1' )"
                  for port in range(3, 3 + cables)]
        imported = without_lab("lab", "import", write(tmp_path / "f", "\n".join(lines)))
        return write(tmp_path / "lab.toml", imported.stdout)

    job = ["all-to-all", "--system", "h100", "--size", "64M", "--lab"]
    # Four pairs share the one cable between the switches, where an adapter has three.
    assert time_of(*job, cluster(1)) == pytest.approx(4 * (16 << 20) / 48.7, rel=0.1)
    assert time_of(*job, cluster(4)) < 0.85 * time_of(*job, cluster(1))
    assert "has adapters for 4 GPUs" in refusal("bench", *job, cluster(1), "--gpus", 5)
