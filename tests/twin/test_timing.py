"""cnuas timing, through the command line. src/predict/timing has the cases that were worked by hand."""

import json
import struct
import subprocess
import tomllib
from xml.etree import ElementTree

import pytest
from twin_support import CAMPUS, HOSTILE, TIMING, assert_refused_at, cnuas, refusal, report, write

STEP = TIMING / "training-step.toml"
PROFILE = """# Mine.
version = 1
name = "test"

[component.wire]
fixed = "10 ns"
bytes = "8 Gb/s"
lanes = 1
"""
PIPELINE = """version = 1
[[pipeline]]
name = "p"
jobs = 2
[[pipeline.stage]]
name = "first"
component = "nic"
bytes = 1000
[[pipeline.stage]]
name = "second"
component = "switch"
"""
# 2.5 x (10 ns + a nanosecond a byte) + 100.5 ns
ROWS = [("wire", 100, 375.5), ("wire", 2000, 5125.5), ("wire", 1_000_000, 2_500_125.5)]
CLEAN = "component,bytes,time_ns\n" + "".join(f"{name},{size},{time}\n" for name, size, time in ROWS)


def fit(folder, text, *options):
    return report("timing", "fit", write(folder / "seen.csv", text), "--target", "bench", "--profile",
                  write(folder / "profile.toml", PROFILE), *options)["components"][0]


def test_the_shipped_profile_covers_the_rack_and_labels_every_value(tmp_path):
    components = report("timing", "profile")["components"]
    assert {"guest_cpu", "pcie", "nic", "switch", "accelerator_compute", "accelerator_memory", "cnuaslink",
            "rs485", "facility_update"} <= {component["name"] for component in components}
    cnuas("timing", "profile", "-o", tmp_path / "copy.toml")
    assert report("timing", "profile", "--profile", tmp_path / "copy.toml")["components"] == components
    bases = {table[key]["basis"] for table in tomllib.loads((tmp_path / "copy.toml").read_text())[
        "component"].values() for key in set(table) - {"description", "resources", "through", "limited_by"}}
    assert bases == {"protocol", "assumed"}


def test_a_modbus_request_takes_its_bits_and_its_silence():
    request = next(event for event in report("timing", "run", STEP)["events"] if event["stage"] == "request")
    assert request["completion_ps"] == pytest.approx((8 + 3.5) * 11 / 19200 * 1e12, rel=1e-6)


def test_the_table_json_and_perfetto_tell_the_same_trace(tmp_path):
    result = report("timing", "run", STEP, "--perfetto", tmp_path / "trace.json")
    events = result["events"]
    assert len(events) == result["event_count"] == 8 * 7 + 3
    assert all(event["submit_ps"] + event["queue_ps"] == event["start_ps"] for event in events)
    assert max(event["completion_ps"] for event in events) == result["end_ps"]
    slices = [item for item in json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
              if item["ph"] == "X"]
    assert [(item["name"], round(item["ts"] * 1e6), round((item["ts"] + item["dur"]) * 1e6))
            for item in slices] == [(e["stage"], e["start_ps"], e["completion_ps"]) for e in events]
    rows = cnuas("timing", "run", STEP, "--events", 100).stdout.split("\n\n")[0].splitlines()[1:]
    assert [[int(cell.replace(".", "")) for cell in row.split()[-4:]] for row in rows] == [
        [event[f"{time}_ps"] for time in ("submit", "queue", "start", "completion")] for event in events]


def test_a_seed_gives_the_same_trace_every_time(tmp_path):
    def trace(seed):
        random = f'jobs = 500\narrivals = "poisson"\ninterval = "300 ns"\nseed = {seed}'
        return report("timing", "run", write(tmp_path / "p.toml", PIPELINE.replace("jobs = 2", random)))
    assert trace(1) == trace(1) != trace(2)


def test_a_fit_is_saved_with_its_target_and_then_used(tmp_path):
    fit(tmp_path, CLEAN.replace("375.5", "999"))
    profile = tmp_path / "profile.toml"
    cnuas("timing", "fit", write(tmp_path / "seen.csv", CLEAN), "--target", HOSTILE, "--profile", profile)
    assert profile.read_text().startswith(PROFILE + "\n[calibration.wire]\n")
    saved = tomllib.loads(profile.read_text())["calibration"]["wire"]
    assert (saved["target"], saved["scale"], saved["offset"]) == (HOSTILE, 2.5, "100500 ps")
    assert report("timing", "profile", "-p", profile)["components"][0]["values"]["scale"]["basis"] == "fitted"
    one = 'version = 1\npipeline = [{ name = "p", stage = [{ component = "wire", bytes = 30 }] }]'
    assert report("timing", "run", write(tmp_path / "p.toml", one), "-p", profile)["end_ps"] == 200_500


def test_validation_tells_held_out_observations_from_those_fitted_to(tmp_path):
    fit(tmp_path, CLEAN)
    validate = ["timing", "validate", "--profile", tmp_path / "profile.toml"]
    assert "fitted to these very observations" in cnuas(*validate, tmp_path / "seen.csv").stderr
    other = write(tmp_path / "other.csv", "bytes,time_ns\n30,210.5\n70,270.5\n")
    errors = report(*validate, other, "--component", "wire", "--plot", tmp_path / "plot.svg")["components"][0]
    assert (errors["held_out"], errors["mae_ps"], errors["max_error_ps"]) == (True, 20_000, 30_000)
    plot = ElementTree.parse(tmp_path / "plot.svg").getroot()
    assert "2 held-out points: MAE 20 ns" in "".join(plot.itertext())


@pytest.mark.parametrize("text", [
    CLEAN,
    "\ufeff" + CLEAN.replace("\n", "\r\n"),
    CLEAN.replace("\n", "\r"),
    CLEAN.replace(",", ";").replace(".", ","),
    CLEAN.replace(",", ";"),
    CLEAN.replace(",", "\t").replace(".", ","),
    "Times, by size,\n,,\n" + CLEAN.replace("\n", "\n\n,,\n"),
    CLEAN.upper(),
    'Time (ns), Bytes ,Component,Notes\n375.5,100,wire,"a ""b"",\nc"\n'
    '"5,125.5","2,000",wire\n2500125.5,1E+06,wire',
    "sep=;\ncomponent;bytes;time [µs]\nwire;100;0,3755\n"
    "wire;2.000;5,1255\nwire;1\u00a0000\u00a0000;2.500,1255\n",
])
def test_a_csv_as_spreadsheets_save_it_reads_as_the_clean_one(tmp_path, text):
    result = fit(tmp_path, text)
    assert (result["scale"], result["offset_ps"], result["observations"]) == (2.5, 100_500, 3)


@pytest.mark.parametrize("text, line, cause", [
    ("bytes,time_ns\n1,2\n2,3\n", 3, "too few points to fit: 'wire' has 2"),
    ("bytes,time_ns\n1,2\n1,3\n1,4\n", 4, "too few points to fit: the profile gives every observation"),
    ("bytes,time_ns\n1,5\n2,4\n3,3\n", 4, "do not grow"),
    ("bytes,time\n1,2\n", 1, "no unit of time"),
    ("bytes,pakets,time_ns\n1,2,3\n", 1, "did you mean 'packets'"),
    ("bytes,time_ns\n1,2\n2,0\n", 3, "at least 1 ps"),
    ("bytes,time_ns\n-1,2\n", 2, "'bytes' is '-1'"),
    ("bytes,time_ns\n1,2,5\n", 2, "3 cells under 2 headings"),
    ("bytes;time_ns\n1;1.234\n", 2, "may be 1234 or 1.234"),
    ("bytes,time_s\n1,1e8\n", 2, "overflows the picosecond clock"),
    ("cycles,time_ns\n1,2\n", 2, "no rate for cycles"),
    ('bytes,time_ns\n1,"2\n', 2, "never closed"),
    ("hello\n", 1, "neither perftest's output nor CSV"),
    (" RDMA_Write Bidirectional BW Test\n #bytes #iterations BW average[MB/sec]\n", 1, "without -b"),
    (" #bytes #iterations t_min[usec] t_max[usec] t_typical[usec]\n 2 1000 1.5\n", 2, "cut short"),
])
def test_bad_observations_are_refused_and_the_profile_is_kept(tmp_path, text, line, cause):
    profile = write(tmp_path / "profile.toml", PROFILE)
    message = refusal("timing", "fit", write(tmp_path / "seen.csv", text), "--target", "t", "-p", profile,
                      "--component", "wire")
    assert f"seen.csv:{line}: " in message and cause in message
    assert profile.read_text() == PROFILE


@pytest.mark.parametrize("title, heading, row, picoseconds", [
    ("Send Latency", "t_min[usec] t_max[usec] t_typical[usec] t_avg[usec]", "1.00 9.00 2.50 3.00", 2_500_000),
    ("Send Latency", "t_avg[usec] tps average", "4.25 117647.06", 4_250_000),
    ("Send BW", "BW peak[MB/sec] BW average[MB/sec] MsgRate[Mpps]", "0.00 10000.00 0.010001", 100_000_000),
    ("Send BW", "BW peak[Gb/sec] BW average[Gb/sec] MsgRate[Mpps]", "0.00 167.77 0.020000", 50_000_000),
])
def test_each_of_perftests_layouts_gives_its_time(tmp_path, title, heading, row, picoseconds):
    """A component that takes no time is wrong by just what was measured."""
    profile = write(tmp_path / "profile.toml", 'version = 1\nname = "nothing"\n[component.wire]')
    printed = write(tmp_path / "out.txt", f"---\n {title} Test\n Mtu : 1024[B]\n---\n"
                    f" #bytes #iterations {heading}\nA warning\n 1048576 9 {row}\n")
    errors = report("timing", "validate", printed, "-p", profile, "--component", "wire")
    assert errors["components"][0]["mae_ps"] == picoseconds


@pytest.mark.parametrize("name", ["sweep-bw.txt", "sweep-lat.txt"])
def test_perftest_cut_anywhere_in_its_last_row_is_refused(tmp_path, name):
    text = (TIMING / name).read_text()
    start = text.index(" 8388608")
    end = text.index("\n", start)
    for size in range(start + 2, end):
        assert "cut short" in refusal("timing", "validate", write(tmp_path / name, text[:size]))
    assert "cut short" in refusal("timing", "validate", write(tmp_path / name, text[:end - 8] + "\n"))
    for whole in (text[:end], text.replace("\n", "\r")):
        assert report("timing", "validate", write(tmp_path / name, whole)) == report(
            "timing", "validate", TIMING / name)


@pytest.mark.parametrize("text", ["time_ns,bytes\n10,1\n20",
                                  "bytes,time_ns\n1,10.50\n2,20.25\n3,30.00\n4,40.2",
                                  "bytes;time_ns\r\n1;10,5\r\n2;20,5\r\n3;30,0\r\n4;4"])
def test_csv_whose_last_row_falls_short_is_refused_unless_it_ends_its_line(tmp_path, text):
    command = ["timing", "validate", "-p", write(tmp_path / "profile.toml", PROFILE), "--component", "wire"]
    assert "looks cut short" in refusal(*command, write(tmp_path / "seen.csv", text))
    cnuas(*command, write(tmp_path / "seen.csv", text + "\n"))


def test_log_that_is_cut_inside_a_request_is_refused(tmp_path):
    log = write(tmp_path / "log", "cnuas 1.5 a0[7] ibv_post_send qp_num=0x202 wr_id=0x0 WRITE length=40")
    assert "log:1: the last line may be cut short" in refusal("timing", "estimate", log)


def test_perftests_read_latency_is_a_round_trip(tmp_path):
    rows = "".join(f" {size} 1000 0 0 {(3 * (10 + size) + 200 + 3 * 10 + 200) / 1000}\n"
                   for size in (10, 100, 900))
    text = " RDMA_Read Latency Test\n #bytes #iterations t_min[usec] t_max[usec] t_typical[usec]\n" + rows
    result = fit(tmp_path, text, "--component", "wire")
    assert (result["scale"], result["offset_ps"], result["mae_ps"]) == (3, 200_000, 0)


def test_the_worked_example_has_the_held_out_error_that_the_docs_give(tmp_path):
    profile = tmp_path / "emulator.toml"
    cnuas("timing", "fit", *TIMING.glob("sweep-*.txt"), "--target", "emulator", "--relative", "-o", profile)
    table = cnuas("timing", "validate", *TIMING.glob("held-out-*.txt"), "--profile", profile).stdout
    assert table.count(" yes ") == 2 and table in (TIMING.parents[1] / "docs" / "timing.md").read_text()
    assert "there already" in refusal("timing", "fit", TIMING / "sweep-lat.txt", "--target=t", "-o", profile)


@pytest.mark.parametrize("old, new, cause", [
    ("lanes", "lane", "unknown key; did you mean 'lanes'"),
    ("8 Gb/s", "8 GHz", "the unit 'GHz' is wrong"),
    ('"8 Gb/s"', "8000", "has no unit"),
    ("8 Gb/s", "8,5 Gb/s", "is not a number and a unit"),
    ("8 Gb/s", "0 Gb/s", "must be above zero"),
    ("8 Gb/s", "-8 Gb/s", "must be above zero"),
    ("10 ns", "-10 ns", "must not be negative"),
    ("10 ns", "1e7 s", "overflows the picosecond clock"),
    ("lanes = 1", "lanes = 0", "must be from 1"),
    ("lanes = 1", 'lanes = { value = 1, basis = "guessed" }', "'guessed' is not known"),
    ("lanes = 1", 'through = ["wire"]', "is itself made of components"),
    ("version = 1", "version = 2", "reads version 1"),
])
def test_a_bad_profile_is_refused_by_file_line_and_cause(tmp_path, old, new, cause):
    assert_refused_at(tmp_path / "bad.toml", PROFILE, old, new, cause, "timing", "profile", "--profile")


@pytest.mark.parametrize("old, new, line_of, cause", [
    ("jobs", "job", None, "unknown key"),
    ('"nic"', '"nik"', None, "did you mean 'nic'"),
    ("1000", '"4 Gb"', None, "the unit 'Gb' is wrong"),
    ("1000", "1.5", None, "whole number"),
    ("bytes = 1000", 'after = ["third"]', None, "no stage 'third'"),
    ("bytes = 1000", 'after = ["second"]', "[[pipeline.stage]]", "waits for 'second' waits for 'first'"),
    ("bytes = 1000", 'after = ["first"]', "[[pipeline.stage]]", "is in a cycle: 'first' waits for 'first';"),
    ("bytes = 1000", "cycles = 5", "[[pipeline.stage]]", "no rate for cycles"),
    ("1000", "9e18", "[[pipeline.stage]]", "overflows the picosecond clock"),
    ("1000", "3e17", "[[pipeline]]", "in job 1 of 'p', stage 'first' overflows"),
    ("jobs = 2", 'jobs = 3\ninterval = "5e6 s"', "[[pipeline]]", "its arrival overflows"),
    ("jobs = 2", "jobs = 100000000", "[[pipeline]]", "limit of 100000000"),
])
def test_a_bad_pipeline_is_refused_by_file_line_and_cause(tmp_path, old, new, line_of, cause):
    assert_refused_at(tmp_path / "bad.toml", PIPELINE, old, new, cause, "timing", "run", line_of=line_of)


def test_icount_takes_the_shift_nearest_to_the_processor(tmp_path):
    profile = write(tmp_path / "slow.toml", PROFILE + '[component.guest_cpu]\ninstructions = "100 M/s"')
    result = report("timing", "icount", "1e6", "--profile", profile)
    assert (result["shift"], result["modelled_per_guest_second"]) == (3, 1.25)
    assert result["counts"] == [{"instructions": 10**6, "guest_clock_ps": 8 * 10**9, "modelled_ps": 10**10}]
    assert "overflows" in refusal("timing", "icount", "1e18")


@pytest.mark.parametrize("shift", [0, 4])
def test_a_guest_under_icounts_options_sees_the_time_that_it_gives(tmp_path, shift):
    """A firmware image of our own times a loop by the processor's counter, which icount runs at 1 GHz."""
    loops = 1_000_000
    code = b"".join([
        b"\x66\xb9" + struct.pack("<I", loops),                  # mov ecx, loops
        b"\x0f\x31\x66\x89\xc3",                                 # rdtsc; mov ebx, eax
        b"\x66\x49\x75\xfc",                                     # again: dec ecx; jnz again
        b"\x0f\x31\x66\x29\xd8",                                 # rdtsc; sub eax, ebx
        b"\xe6\xe9\x66\xc1\xe8\x08" * 4,                         # four times: out 0xe9, al; shr eax, 8
        b"\xe6\xf4"])                                            # out 0xf4, al, which ends QEMU
    (tmp_path / "firmware").write_bytes(code.ljust(0xFFF0, b"\0") + b"\xe9\x0d\x00".ljust(16, b"\0"))  # jmp 0
    result = report("timing", "icount", 2 * loops + 2, "--shift", shift)
    subprocess.run(["qemu-system-x86_64", *result["qemu_arguments"], "-nodefaults", "-display", "none",
                    "-bios", "firmware", "-debugcon", "file:seen", "-device", "isa-debug-exit,iobase=0xf4"],
                   cwd=tmp_path, timeout=60)
    (nanoseconds,) = struct.unpack("<I", (tmp_path / "seen").read_bytes())
    assert nanoseconds * 1000 == result["counts"][0]["guest_clock_ps"]


def test_points_that_overlap_the_fitted_ones_are_not_held_out(tmp_path):
    def table(name, sizes):
        rows = "".join(f"rdma_latency,{size},{10 + size / 1000}\n" for size in sizes)
        return write(tmp_path / name, "component,bytes,time_us\n" + rows)

    def held_out(*files):
        return report("timing", "validate", *files, "--profile", mine)["components"][0]["held_out"]

    fitted, fresh = table("fitted.csv", [100, 2000, 30000]), table("fresh.csv", [5, 600, 7000, 80000])
    mine = tmp_path / "mine.toml"
    cnuas("timing", "fit", fitted, "--target", "me", "-o", mine)
    assert held_out(fresh)
    assert not held_out(table("some.csv", [100, 2000]))
    assert not held_out(fitted, fresh)


def test_a_slip_on_the_command_line_costs_no_file(tmp_path):
    mine, campus = write(tmp_path / "mine.toml", PROFILE), write(tmp_path / "campus.toml", CAMPUS.read_text())
    assert "is there already" in refusal("timing", "profile", "-o", mine)
    assert "which is an input" in refusal("timing", "run", STEP, "--profile", mine, "--perfetto", mine)
    assert "which is an input" in refusal("facility", "load", campus, "--csv", campus)
    assert "is given twice" in refusal("timing", "estimate", mine, tmp_path / "." / "mine.toml")
    assert (mine.read_text(), campus.read_text()) == (PROFILE, CAMPUS.read_text())
