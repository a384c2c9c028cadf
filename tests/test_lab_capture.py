"""`cnuas capture`, judged by tshark."""

import json
import signal
from collections import Counter

from harness import wait_until

PINGPONG = ["ibv_rc_pingpong", "-g", "1", "-c", "-s", "256", "-n", "50"]
RC_SEND_ONLY = "4"


def start_capture(lab):
    return lab.spawn("cnuas", "capture", "a0", "-o", "a0.pcap", "--json").wait_for_output("Capturing")


def dissect(lab, *fields):
    """tshark fails on a file that ends inside a record."""
    columns = [word for field in fields for word in ("-e", field)]
    listing = lab.shell("tshark", "-n", "-r", "a0.pcap", "-T", "fields", *columns).stdout
    return [tuple(line.split("\t")) for line in listing.splitlines()]


def frames_on_cable(lab):
    counters = lab.adapter("a0")["counters"]
    return counters["tx_frames"] + counters["rx_frames"]


def test_ctrl_c_leaves_every_frame_in_a_file_that_tshark_reads(lab):
    capture = start_capture(lab)
    lab.pair("a0", "b0", *PINGPONG)
    capture.send_signal(signal.SIGINT)
    assert json.loads(capture.wait().stdout) == {"frames": frames_on_cable(lab), "dropped": 0}

    frames = dissect(lab, "ip.src", "infiniband.bth.opcode", "infiniband.bth.psn", "arp.opcode",
                     "_ws.malformed")
    assert len(frames) == frames_on_cable(lab)
    senders = Counter(source for source, opcode, *_ in set(frames) if opcode == RC_SEND_ONLY)
    assert senders == {lab.address("a0"): 50, lab.address("b0"): 50}
    assert {arp for *_, arp, _ in frames} == {"", "1", "2"}
    assert {malformed for *_, malformed in frames} == {""}


def test_count_ends_the_capture_and_the_output_may_be_a_pipe(lab):
    capture = lab.spawn("sh", "-c", "cnuas capture a0 -c 7 -o - | cat >a0.pcap").wait_for_output("Capturing")
    lab.pair("a0", "b0", *PINGPONG)
    assert "7 frames captured, 0 dropped" in capture.wait().stderr
    assert len(dissect(lab, "frame.number")) == 7


def test_a_stalled_reader_loses_counted_frames_and_stalls_no_traffic(lab):
    capture = start_capture(lab)
    capture.send_signal(signal.SIGSTOP)
    lab.pair("a0", "b0", "ib_write_bw", "-x", "1", "-s", "65536", "-n", "1500", "-F")
    capture.send_signal(signal.SIGCONT)
    capture.send_signal(signal.SIGINT)
    totals = json.loads(capture.wait().stdout)
    assert totals["dropped"] > 0
    assert totals["frames"] + totals["dropped"] == frames_on_cable(lab)
    assert lab.shell("capinfos", "-cMTr", "a0.pcap").stdout.split() == ["a0.pcap", str(totals["frames"])]
    (lab.work / "a0.pcap").unlink()


def test_the_file_is_valid_when_the_lab_ends_first(lab):
    capture = start_capture(lab)
    lab.pair("a0", "b0", *PINGPONG)
    expected = frames_on_cable(lab)
    wait_until(lambda: (lab.work / "a0.pcap").stat().st_size > 100 * 256, "the frames to be written")
    lab.cnuas("down")
    assert capture.wait(check=False).returncode == 1 and "went away" in capture.stderr
    assert len(dissect(lab, "frame.number")) == expected


def test_a_wrong_blade_or_device_does_not_empty_the_file(lab):
    kept = lab.write("a0.pcap", "an earlier capture")
    for arguments in (["c0"], ["a0", "--device", "rxe1"]):
        assert "the choices are" in lab.cnuas("capture", *arguments, "-o", kept, check=False).stderr
    assert kept.read_text() == "an earlier capture"
