"""A rate, a size or a time means the same in every place that takes one."""

import json

import pytest
from harness import refusal_of, without_lab, write

RATES = [("400G", 400), ("400 Gb/s", 400), ("50GB/s", 400), ("1.6Tb/s", 1600)]
PAIR = ["sim", "bench", "send-recv", "--system", "h100", "--gpus", 2, "--set", "server.gpus=1", "--json"]
SCENARIO = """version = 1
[topology]
category = "SpectrumX"
spectrum_x = {{ gpus = 2, gpus_per_server = 1, psws = 1, nic_rate_bps = {rate}, link_delay_ns = {delay} }}
[[collective]]
collective_type = "SendRecv"
sources = [0]
sinks = [1]
traffic = {{ size = {size}, initial_delay = {start} }}
"""


def result(*arguments):
    return json.loads(without_lab(*arguments).stdout)


def scenario(folder, rate=400e9, delay=1000, size=1 << 20, start=0.002):
    values = {"rate": rate, "delay": delay, "size": size, "start": start}
    in_toml = {key: json.dumps(value) for key, value in values.items()}
    return write(folder / "s.toml", SCENARIO.format(**in_toml))


def finish_of(path):
    return result("sim", "run", path, "--json")["finish_ns"]


@pytest.mark.parametrize("text, gbps", RATES)
def test_a_rate_in_the_simulator(tmp_path, text, gbps):
    topology = without_lab("sim", "topology", "-g", 8, "--psws", 1, "--nic-rate", text, "--uplink-rate", "1G")
    assert topology.stdout.count(f" {gbps}Gbps ") == 8
    benches = [result(*PAIR, "--size", "1M", "--set", f"fabric.adapter_rate={rate}")["sizes"]
               for rate in (text, f"{gbps}Gbps", "100Gbps")]
    assert benches[0] == benches[1] != benches[2]
    finishes = [finish_of(scenario(tmp_path, rate=rate)) for rate in (text, gbps * 1e9, 100e9)]
    assert finishes[0] == finishes[1] < finishes[2]


@pytest.mark.parametrize("text, gbps", RATES)
def test_a_rate_in_a_timing_profile(tmp_path, text, gbps):
    profile = write(tmp_path / "p.toml", f'version = 1\nname = "p"\ncomponent.wire.bytes = "{text}"\n')
    pipeline = write(tmp_path / "q.toml", 'version = 1\n[[pipeline]]\nname = "q"\n'
                                          'stage = [{ component = "wire", bytes = "1MB" }]\n')
    assert result("timing", "run", pipeline, "--profile", profile, "--json")["end_ps"] == 8e9 / gbps


def test_sizes_and_times_in_a_scenario(tmp_path):
    bare = finish_of(scenario(tmp_path))
    assert bare == finish_of(scenario(tmp_path, delay="1 us", size="1MiB", start="2ms"))
    assert bare > finish_of(scenario(tmp_path, size="1MB")) > 2_000_000


def test_a_systems_mtu():
    benches = [result(*PAIR, "--size", "1M", "--set", f"fabric.mtu={mtu}")["sizes"]
               for mtu in ("1K", 1024, 4096)]
    assert benches[0] == benches[1] != benches[2]


def test_an_ambiguous_rate_is_named_in_the_simulator(tmp_path):
    for arguments in (["sim", "topology", "--nic-rate", "400GB"], ["sim", "run", scenario(tmp_path, "400GB")],
                      [*PAIR, "--size", "1M", "--set", "fabric.adapter_rate=400GB"]):
        assert "Gb/s (bits a second) or GB/s (bytes a second)" in refusal_of(*arguments)


def test_a_ports_rate_on_the_command_line_and_in_a_lab_file(lab):
    for text, gbps in RATES:
        port, = lab.json("switch", "dcb", "a", "--port", 1, "--rate", text)["ports"]
        file = lab.write("lab.toml", f'version = 1\n[dcb]\nrate = "{text}"\n')
        planned = lab.json("lab", "check", file)["dcb"][0]
        assert port["bits_per_second"] == planned["bits_per_second"] == gbps * 1e9
    refused = lab.cnuas("switch", "dcb", "a", "--rate", "400GB", check=False)
    assert refused.returncode == 2 and "Gb/s (bits a second) or GB/s (bytes a second)" in refused.stderr


def test_a_timeout_and_an_accelerators_memory(make_lab):
    lab = make_lab(file='version = 1\naccelerators = { count = 1, memory_mib = "1GiB" }\n')
    assert {device["total_bytes"] for device in lab.json("gpu")["accelerators"]} == {1 << 30}
    bare, with_unit = (lab.cnuas("wait", "a0", "--timeout", time, check=False) for time in ("0.2", "200ms"))
    assert bare.returncode == 1 and "0.2 s" in bare.stderr and bare.stderr == with_unit.stderr


def test_a_faults_times_and_a_queues_size(make_lab):
    lab = make_lab(file='version = 1\ndcb.queue_kib = "2MiB"\n[[fault]]\nblade = "a0"\ndelay_ms = "500 us"\n')
    lab.cnuas("fault", "add", "a1", "--delay-ms", "0.5", "--after-ms", "1min")
    assert [fault["settings"] for fault in lab.json("fault", "list")["faults"]] == [
        {"delay_ms": 0.5}, {"delay_ms": 0.5, "after_ms": 60_000}]
    for options, kib in [([], 2048), (["--queue-kib", 64], 64), (["--queue-kib", "1M"], 1024)]:
        assert lab.json("switch", "dcb", "a", "--port", 1, *options)["ports"][0]["queue_kib"] == kib
