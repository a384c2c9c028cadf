"""cnuas timing estimate, on what stock programs do in a lab. The expected times are worked by hand."""

import pytest
from twin_support import cnuas, refusal, report, write

# A message of B bytes holds a port for B ns, and arrives after 1,000 + B ns.
PROFILE = """version = 1
name = "round numbers"
[component]
rdma_stream = { bytes = "8 Gb/s" }
rdma_latency = { bytes = "8 Gb/s", fixed = "1 us" }
"""


@pytest.fixture(scope="module")
def pair(make_module_lab):
    return make_module_lab("--blades", "a0,b0")


def record(lab, *command):
    server = lab.spawn("cnuas", "exec", "--trace", "a0", "--", *command)
    lab.cnuas("wait", "a0")
    client = lab.cnuas("exec", "--trace", "b0", "--", *command, "a0")
    return write(lab.work / "a0.log", server.wait().stderr), write(lab.work / "b0.log", client.stderr)


def estimate(folder, *logs):
    return report("timing", "estimate", *logs, "--profile", write(folder / "profile.toml", PROFILE))


@pytest.mark.parametrize("program, last_reply", [
    (["ibv_rc_pingpong"], 1000), (["ibv_rc_pingpong", "-N"], 1000), (["ibv_ud_pingpong"], 0)])
def test_each_message_of_a_pingpong_waits_for_the_one_before(pair, program, last_reply):
    result = estimate(pair.work, *record(pair, *program, "-g", 1, "-n", 10, "-s", 500))
    assert (result["requests"], result["bytes"]) == (20, 10_000)
    assert result["end_ps"] == (20 * 1500 + last_reply) * 1000


def test_a_window_of_writes_is_bound_by_the_port(pair):
    """perftest signals only the last of each 16, so the port waits a round trip after every window."""
    result = estimate(pair.work, *record(pair, "ib_write_bw", "-F", "-x", 1, "-n", 192, "-s", 4000, "-t", 16))
    assert (result["bytes"], result["end_ps"]) == (192 * 4000, 12 * (16 * 4000 + 2000) * 1000)


def test_reads_one_at_a_time_each_take_a_round_trip(pair):
    result = estimate(pair.work, *record(pair, "ib_read_lat", "-F", "-x", 1, "-n", 20, "-s", 300))
    assert result["end_ps"] == 20 * 2300 * 1000


def test_a_missing_peer_is_noted_and_a_file_with_no_trace_is_refused(pair):
    _, client = record(pair, "ibv_rc_pingpong", "-g", 1, "-n", 10)
    assert "10 receives have no send in these logs" in cnuas("timing", "estimate", client).stderr
    other = write(pair.work / "other.log", "hello\n")
    assert "other.log:1: holds no trace" in refusal("timing", "estimate", other)


def test_two_senders_share_a_receivers_port_and_lists_of_buffers_add_up(tmp_path):
    lines = []
    for blade, number, peer in [("c", 1, 11), ("c", 2, 12), ("a", 11, 1), ("b", 12, 2)]:
        lines += [f"{blade}[1] ibv_create_qp qp_type=UC sq_sig_all=0 = handle={number} qp_num={number}",
                  f"{blade}[1] ibv_modify_qp handle={number} dest_qp_num={peer}"]
    lines += ["a[1] ibv_post_send qp_num=11 wr_id=1 WRITE send_flags=0x0 [addr=0x1 length=300 lkey=0x1]"]
    lines += [f"b[1] ibv_wr_{call} qp_num=12 wr_id=0x0 wr_flags=0x0 {more}" for call, more in [
        ("rdma_write", "0x1 0x2"), ("set_sge_list", "0x2 [addr=0x1 length=100] [addr=0x2 length=400]"),
        ("complete", "")]]
    log = write(tmp_path / "all.log", "".join(f"50% done cnuas 1.5 {line}\nother output\n" for line in lines))
    assert estimate(tmp_path, log)["end_ps"] == (300 + 500 + 1000) * 1000


def test_what_perftest_really_prints_is_read_in_either_unit(pair):
    for units in ([], ["--report_gbits"]):
        _, client = pair.pair("a0", "b0", "ib_send_bw", "-F", "-x", 1, "-n", 50, "-s", 65536, *units)
        million_a_second = float(client.stdout.splitlines()[-2].split()[4])
        profile = write(pair.work / "zero.toml", 'version = 1\nname = "no time"\n[component.rdma_stream]')
        errors = report("timing", "validate", write(pair.work / "bw.txt", client.stdout), "-p", profile)
        assert 1e6 / errors["components"][0]["mae_ps"] == pytest.approx(million_a_second, abs=2e-6)
