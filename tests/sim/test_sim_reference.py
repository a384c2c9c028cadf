"""Against SimAI's own results, and Days' counts."""

import csv
import hashlib

import pytest
from bench.simai_cases import CASES

from sim_support import SIMAI, by_simai, digest, manifest_of, needs_simai_data, refusal, run, sim, write

COUNTS = ("flows", "payload_bytes", "data_packets", "fabric_data_packets", "pfc_frames", "drops")
ROWS = list(csv.DictReader((SIMAI / "reference.csv").read_text().splitlines())) if SIMAI.is_dir() else []
# In the others, the order of events within a nanosecond shows; SimAI's own is arbitrary.
EXACT = ["allgather-dp4-256MiB", "reducescatter-dp4-2MiB", "allreduce-tp8-nvls-64MiB", "dense-w32-tp8-pp2",
         "microAllReduce", "b4"]
FABRIC_128 = "-g 128 --gpu-type A100 --nic-rate 100Gbps --nvlink-rate 2400Gbps"


def run_row(case, *arguments):
    row = next(row for row in ROWS if row["case"] == case)
    paths = by_simai(SIMAI / row["trace"], SIMAI / row["topology"], SIMAI / row["conf"])
    return row, run(*paths, *arguments, env={name: row[name] for name in row if name.startswith("AS_")})


@pytest.mark.parametrize("name", CASES)
def test_simais_recorded_result_is_met_from_inputs_that_we_make(name, tmp_path):
    inputs, simai = CASES[name].write_inputs(tmp_path), CASES[name].simai
    result = run(*inputs)
    tolerance = 0 if name in EXACT else simai.tolerance_percent / 100
    assert result["finish_ns"] == pytest.approx(simai.finish_ns, rel=tolerance, abs=0)
    assert [result[count] for count in COUNTS] == [
        simai.flows, simai.payload_bytes, simai.data_packets, simai.fabric_data_packets, 0, 0]
    assert result["ecn_marks"] == pytest.approx(simai.ecn_marks, rel=0.15)
    if name != "b4":  # which `./dev bench simai` compares
        assert run(*inputs, "--no-shortcuts", "--workers", 2) == result


@needs_simai_data
@pytest.mark.parametrize("case", [*CASES, "moe-w32-tp2-ep8"])
def test_reference_row_is_met_from_simais_own_files(case):
    row, result = run_row(case)
    assert result["finish_ns"] == pytest.approx(int(row["finish_ns"]), rel=float(row["tolerance_pct"]) / 100)
    assert [result[name] for name in COUNTS] == [int(row[name]) for name in COUNTS]
    assert result["ecn_marks"] == pytest.approx(int(row["ecn_marks"]), rel=0.15)
    if case not in CASES:
        assert run_row(case, "--no-shortcuts", "--workers", 2)[1] == result


@needs_simai_data
@pytest.mark.parametrize("case", EXACT)
def test_output_files_equal_simais(case, tmp_path):
    run_row(case, "--out", tmp_path)
    expected = SIMAI / "expected"
    ours = (tmp_path / "ncclFlowModel_EndToEnd.csv").read_text()
    assert ours == (expected / f"{case}.EndToEnd.csv").read_text()
    if (fct := expected / f"{case}.fct.txt").exists():
        assert sorted((tmp_path / "fct.txt").read_text().splitlines()) == sorted(fct.read_text().splitlines())


@pytest.mark.parametrize("options, pinned", [
    (FABRIC_128, "db2114fe21ffb5092432407eac13bf91ba7cefcc7cfcd7471fd483b0bf7e2705"),
    ("-g 512", "7afe37bf1f19d5b87545f5ccd261b01683e7e148d69a9c25fa77f1050386c6d2"),
    ("-g 1024", "2ea55d04c4bf510bf0d71f74745cdc7c472dd235bdea35e3df6adbebb9e36224"),
])
def test_topology_has_the_pinned_digest(options, pinned):
    assert hashlib.sha256(sim("topology", *options.split()).stdout.encode()).hexdigest() == pinned


@needs_simai_data
@pytest.mark.parametrize("options, name", [
    ("--family AlibabaHPN -g 32 --nics-per-asw 2 --psws 2",
     "AlibabaHPN_32g_8gps_DualToR_SinglePlane_200Gbps_H100_npa2_psw2"),
    ("--family DCN+ -g 32 --nics-per-asw 16 --psws 4 --gpu-type A100 --nic-rate 100Gbps "
     "--nvlink-rate 2400Gbps",
     "DCN+SingleToR_32g_8gps_100Gbps_A100_npa16_psw4"),
])
def test_other_families_are_generated_and_run(options, name):
    topology = SIMAI / "topologies" / name
    assert sim("topology", *options.split()).stdout == topology.read_text()
    result = run(*by_simai(SIMAI / "traces/generated/moe-w32-tp2-ep8.txt", topology, SIMAI / "SimAI.conf"))
    assert (result["flows"], result["delivered_bytes"]) == (5824, 13684932608)


@needs_simai_data
@pytest.mark.parametrize("trace", sorted(path.name for path in SIMAI.glob("traces/shipped/*")))
def test_shipped_trace_runs_or_is_refused_by_line(trace):
    topology = SIMAI / "topologies/Spectrum-X_16g_8gps_100Gbps_A100_npa1_psw2"
    arguments = by_simai(SIMAI / "traces/shipped" / trace, topology, SIMAI / "SimAI.conf")
    causes = {"G175B": ":3: the weight-gradient ALLGATHER",
              "L65B-M1": ":2: declares 839 records, but the file holds 33",
              "workload_analytical": ":1: TP 2 x EP 16 does not divide"}
    if cause := next((cause for start, cause in causes.items() if trace.startswith(start)), None):
        assert trace + cause in refusal("run", *arguments)
    else:
        done = sim("run", *arguments, "--duration", "1ms")
        assert f"note: {arguments[1]}:" in done.stderr
        assert ("BROADCAST" in done.stderr) == ("BROADCAST" in arguments[1].read_text())


def days_scenario(tmp_path, trace, fidelity):
    """As the Days manual writes it."""
    trace = next(SIMAI.glob(f"traces/generated/{trace}*"))
    return write(tmp_path / "days.toml", f"""
        seed = 7
        duration = 0.4
        [topology]
        category = "SpectrumX"
        [topology.spectrum_x]
        gpus = 128
        gpus_per_server = 8
        nics_per_asw = 64
        psws = 64
        gpu_type = "A100"
        nic_rate_bps = 100000000000
        uplink_rate_bps = 400000000000
        nvlink_rate_bps = 2400000000000
        link_delay_ns = 500
        nvlink_delay_ns = 25
        [workload.aicb]
        trace = "{trace}"
        trace_sha256 = "{digest(trace)}"
        fidelity = "{fidelity}"
        expert_routing = "uniform"
        [workload.aicb.simai]
        conf = "{SIMAI}/SimAI.conf"
        conf_sha256 = "{digest(SIMAI / "SimAI.conf")}"
        topology = "Spectrum-X_128g_8gps_100Gbps_A100"
        send_lat_us = 3
        nvls_enable = true
        pxn_enable = false
        """)


@needs_simai_data
def test_days_b4_scenario_gives_simais_time_and_days_manifest(tmp_path):
    result = run(days_scenario(tmp_path, "b4", "simai"))
    assert result["finish_ns"] == pytest.approx(315_442_327, rel=0.001)
    expected = {
        "record": "days_workload", "adapter": "aicb", "records": "93", "tp": "8", "mtu_bytes": "9000",
        "window_bytes": "72500", "queue_capacity_packets": "3729", "queue_capacity_bytes": "33554432",
        "ecn_ramp_by_rate": "100000000000:400000/1600000/0.2,400000000000:800000/3200000/0.2",
        "pfc_asw_xoff": "3515844", "pfc_asw_xon": "3512772", "pfc_psw_xoff": "4115208",
        "headroom_by_rate": "100000000000:30574,400000000000:75000", "collectives": "91",
        "fused_segments": "1", "fused_single_server_ops": "90", "fp_clamps": "4", "elided": "2",
        "data_queue": "fifo"}
    assert [field for field in manifest_of(result).items() if field[0] in expected] == list(expected.items())


@needs_simai_data
def test_days_counts_under_megatron_and_for_the_moe_trace(tmp_path):
    result = run(days_scenario(tmp_path, "b4", "megatron"))
    assert (result["flows"], manifest_of(result)["fused_segments"]) == (702_464 + 896 + 128, "3")
    smoke = manifest_of(run(days_scenario(tmp_path, "smoke", "simai"), "--duration", "1us"))
    assert (smoke["collectives"], smoke["fused_segments"], smoke["data_queue"]) == ("279", "99", "lifo")
    assert smoke["data_queue_order"] == "moe_grad_norm2,grad_norm,moe_grad_norm1"
