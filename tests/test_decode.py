"""`cnuas decode`, beside tshark."""

import json
import signal
import struct

import pytest
from harness import ROOT

CAPTURES = ROOT.parent / "shared" / "rdma" / "captures"
COLUMNS = {"frame": "frame.number", "qp": "infiniband.bth.destqp", "psn": "infiniband.bth.psn",
           "address": "infiniband.reth.va", "rkey": "infiniband.reth.r_key",
           "length": "infiniband.reth.dmalen", "msn": "infiniband.aeth.msn",
           "qkey": "infiniband.deth.q_key", "swap_or_add": "infiniband.atomiceth.swapdt"}


def decode(lab, file, **options):
    *packets, totals = map(json.loads, lab.cnuas("decode", "--json", file, **options).stdout.splitlines())
    return packets, totals


def assert_tshark_agrees(lab, file):
    packets, totals = decode(lab, file)
    listing = lab.shell("tshark", "-n", "-r", file, "-Y", "infiniband || _ws.malformed", "-T", "fields",
                        *(f"-e{name}" for name in [*COLUMNS.values(), "_ws.malformed"])).stdout
    rows = [line.split("\t") for line in listing.splitlines()]
    assert {row.pop() for row in rows} == {""}
    assert [[packet.get(name) for name in COLUMNS] for packet in packets] == [
        [int(cell, 0) if cell else None for cell in row] for row in rows]
    assert (totals["icrc_ok"], totals["icrc_bad"]) == (len(rows), 0)
    return packets


def records(capture):
    at = 24
    while at < len(capture):
        size = struct.unpack_from("=I", capture, at + 8)[0]
        yield capture[at:at + 8], capture[at + 16:at + 16 + size]
        at += 16 + size


def rewrite(lab, name, link_type, change):
    capture = (lab.work / "roce.pcap").read_bytes()
    changed = [(time, change(frame)) for time, frame in records(capture)]
    (lab.work / name).write_bytes(capture[:20] + struct.pack("=I", link_type) + b"".join(
        time + struct.pack("=2I", len(frame), len(frame)) + frame for time, frame in changed))
    return name


@pytest.fixture(scope="module")
def lab(make_module_lab):
    lab = make_module_lab("--blades", "a0,b0")
    capture = lab.spawn("cnuas", "capture", "a0", "-o", "roce.pcap").wait_for_output("Capturing")
    for command in ["ib_write_bw -x 1 -s 9001", "ib_read_bw -x 0 -s 9001", "ib_atomic_bw -x 1",
                    "ib_send_bw -x 1 -c UD -s 99"]:
        lab.pair("a0", "b0", *command.split(), "-F", "-n", 5)
    capture.send_signal(signal.SIGINT)
    capture.wait()
    return lab


def test_our_capture_reads_as_in_tshark(lab):
    opcodes = {packet["opcode"] for packet in assert_tshark_agrees(lab, "roce.pcap")}
    assert opcodes >= {"RC WRITE Middle", "RC READ Response Last", "RC FetchAdd", "UD SEND Only"}
    assert "RC WRITE First  qp=0x" in lab.cnuas("decode", "roce.pcap").stdout


@pytest.mark.skipif(not CAPTURES.is_dir(), reason="../shared/rdma/captures is missing")
def test_captures_of_real_adapters_read_as_in_tshark(lab):
    frames = 0
    for file in CAPTURES.glob("*.pcap"):
        (lab.work / file.name).write_bytes(file.read_bytes())
        frames += len(assert_tshark_agrees(lab, file.name))
    assert frames == 153


def test_other_forms_of_a_capture_give_the_same_result(lab):
    expected = decode(lab, "roce.pcap")
    for form in ["pcapng", "nsecpcap"]:
        lab.shell("editcap", "-F", form, "roce.pcap", form)
        assert decode(lab, form) == expected
    for link_type, change in [(113, lambda frame: bytes(14) + frame[12:]), (101, lambda frame: frame[14:]),
                              (276, lambda frame: frame[12:14] + bytes(18) + frame[14:]),
                              (1, lambda frame: frame + b"FCS!")]:
        assert decode(lab, rewrite(lab, "other.pcap", link_type, change)) == expected
    with open(lab.work / "roce.pcap") as file:
        assert decode(lab, "-", stdin=file) == expected


def test_a_flipped_bit_is_found(lab):
    def spoil(frame):
        return frame[:200] + bytes([frame[200] ^ 1]) + frame[201:] if len(frame) > 4000 else frame
    packets, totals = decode(lab, rewrite(lab, "spoiled.pcap", 1, spoil))
    assert all((packet["icrc"] == "bad") == (packet.get("payload") == 4096) for packet in packets)
    assert totals["icrc_bad"] == 20


def test_frames_that_the_capture_cut_short_are_not_called_bad(lab):
    lab.shell("editcap", "-s", 128, "roce.pcap", "snapped.pcap")
    packets, totals = decode(lab, "snapped.pcap")
    assert totals["icrc_bad"] == 0
    assert any("snapshot length" in packet.get("problem", "") for packet in packets)


def test_a_file_that_ends_early_is_read_as_far_as_it_goes(lab):
    (lab.work / "cut.pcap").write_bytes((lab.work / "roce.pcap").read_bytes()[:-5])
    frames = decode(lab, "roce.pcap")[1]["frames"]
    assert decode(lab, "cut.pcap", check=False)[1]["frames"] == frames - 1
    refusal = lab.cnuas("decode", "cut.pcap", check=False)
    assert refusal.returncode == 2 and f"cut.pcap: frame {frames} cannot be read" in refusal.stderr


def test_what_is_no_capture_is_refused(lab):
    for file, words in [("missing", "cannot be read"), (lab.write("notes", "Words."), "not a pcap"),
                        (lab.write("empty", ""), "not a pcap"), (rewrite(lab, "wifi", 105, bytes), "802.11")]:
        refusal = lab.cnuas("decode", file, check=False)
        assert refusal.returncode == 2 and words in refusal.stderr
