"""--set and --vary: each takes effect, or says that it has none."""

import csv

import pytest

from sim_support import (CONF, EXAMPLES, TOPOLOGY, by_simai, changed, digest, files, manifest_of, refusal,
                         run, sim, trace_text, write)

INCAST = EXAMPLES / "incast.toml"
PIPELINE = EXAMPLES / "pipeline.toml"
RECORD = "r -1 1000 ALLREDUCE 64000 1 NONE 0 1 ALLGATHER 4000000 0"


def settings(*texts):
    return [f"--set={text}" for text in texts]


def sweep(*arguments):
    return list(csv.DictReader(sim("sweep", *arguments).stdout.splitlines()))


def test_manifest_names_what_really_ran(tmp_path):
    trace = write(tmp_path / "t", trace_text(RECORD))
    conf = write(tmp_path / "c", changed(CONF.read_text(), "RP_TIMER 300", "RP_TIMER 200"))
    fields = manifest_of(run(PIPELINE, "-w", trace, "-c", conf, *settings("AS_SEND_LAT=7")))
    assert (fields["trace"], fields["trace_sha256"]) == (str(trace), digest(trace))
    assert (fields["simai_conf_sha256"], fields["send_lat_us"]) == (digest(conf), "7")


def test_fault_setting_replaces_the_scenarios_and_then_adds_up(tmp_path):
    flows = "".join(f"[[flow]]\nsource = {gpu}\nsink = {gpu + 8}\ntraffic.size = 90000\n" for gpu in (0, 1))
    scenario = write(tmp_path / "s.toml", f"""
        topology = {{ category = "SimAiFile", file = "{TOPOLOGY}" }}
        faults.link_down = [{{ between = [0, 36], time = 0 }}]
        faults.lossy_link = [{{ between = [1, 37], loss_rate = 0.5 }}]
        faults.slow_rank = [{{ rank = 2, factor = 9 }}]
        compute = [{{ hosts = [2, 3, 4], duration_ns = 1_000_000 }}]\n{flows}""")
    assert run(scenario, status=1)["status"] == "stuck"
    healthy = run(scenario, *settings("link_down=none", "lossy_link=none", "slow_rank=none"))
    assert (healthy["drops"], healthy["last_rank_finish_ns"]) == (0, 1_000_000)
    moved = run(scenario,
                *settings("link_down=5:41:0", "lossy_link=6:42:1", "slow_rank=3:4", "slow_rank=4:2"))
    assert (moved["drops"], moved["last_rank_finish_ns"]) == (0, 4_000_000)


def test_sweep_takes_none_for_no_fault_and_refuses_a_name_twice(tmp_path):
    arguments = files(write(tmp_path / "t", trace_text(RECORD)))
    usual, slowed = (int(row["compute_ns"]) for row in sweep(*arguments, "--vary", "slow_rank=none , 0:2"))
    assert (usual, slowed) == (1002, 2004)
    assert "is given twice" in refusal("sweep", *arguments, "--vary", "seed=1,2", "--vary", "seed=3")


@pytest.mark.parametrize("given, old, new", [
    (["BUFFER_SIZE=2"], "1_000_000", "2097152"),
    (["buffer_bytes=700000"], "1_000_000", "700000"),
    (["PACKET_PAYLOAD_SIZE=4000"], "[switch]", "[link]\nmtu_bytes = 4000\n[switch]"),
    (["AS_SEND_LAT=9"], "[switch]", "[link]\nsend_latency_ns = 9000\n[switch]"),
    (["HAS_WIN=1"], ", roce = { window_bytes = 0 }", ""),
    (["ENABLE_QCN=1", "RP_TIMER=900", *(f"{key}_MAP=2 100000000000 {value} 400000000000 {value}"
                                        for key, value in (("KMIN", 10), ("KMAX", 90), ("PMAX", 0.5)))],
     "ecn = false",
     "ecn_by_rate = [{ rate_bps = 100e9, kmin_bytes = 10000, kmax_bytes = 90000, pmax = 0.5 }]"),
])
def test_setting_on_a_hand_written_scenario_equals_editing_it(given, old, new, tmp_path):
    edited = write(tmp_path / "s.toml", INCAST.read_text().replace(old, new))
    assert run(INCAST, *settings(*given)) == run(edited) != run(INCAST)


@pytest.mark.parametrize("given, note", [
    ("PAUSE_TIME=9", "--set PAUSE_TIME: this key changes no result"),
    ("L2_CHUNK_SIZE=9", "this key changes no result"),
    ("LINK_DOWN=5 36 52", "LINK_DOWN counts its 5 us from 2"),
    ("LINK_DOWN=0 36 52", "with a time of 0 fails no link"),
    ("link_down=36:52:1s", "after the last message, so that has no effect"),
    ("AS_NVLS_ENABLE=1", "must be exactly H100 or H800, and it is 'A100'"),
    ("AS_PXN_ENABLE=1", "PXN is on, but has no effect"),
    ("broadcast=true", "the trace has no BROADCAST"),
])
def test_setting_with_no_effect_says_so(given, note, tmp_path):
    arguments = by_simai(write(tmp_path / "t", trace_text(RECORD)))
    plain, changed_run = sim("run", *arguments), sim("run", *arguments, *settings(given))
    assert plain.stderr == "" and note in changed_run.stderr
    assert changed_run.stdout == plain.stdout


def test_what_a_fidelity_or_a_scenario_ignores_is_noted():
    dense = [*files(EXAMPLES / "dense-32.trace"), "--duration", "1us"]
    assert "pp is 2, but SimAI runs no pipeline" in sim("run", *dense, "--fidelity", "simai").stderr
    assert sim("run", *dense, "--fidelity", "megatron").stderr == sim("run", *dense).stderr == ""
    assert "ignores AS_SEND_LAT" in sim("run", INCAST, env={"AS_SEND_LAT": "9"}).stderr
    assert "rank 1 has no compute" in sim("run", INCAST, *settings("slow_rank=1:2")).stderr
