"""Output files cost the user none of their other files."""

import json
import os
import shutil
import signal
from contextlib import suppress
from pathlib import Path

import pytest
from harness import Process, open_files_of

from sim_support import CNUAS, EXAMPLES, digest, files, refusal, run, sim, write

SCENARIO = EXAMPLES / "overlap.toml"
MOE = files("moe-32.trace", "rails-32.topology", "fabric.conf")


@pytest.fixture
def folder(tmp_path, monkeypatch):
    shutil.copytree(EXAMPLES, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.mark.parametrize("arguments, message", [
    (["run", *MOE, "--report", "./moe-32.trace"], "--report: would overwrite moe-32.trace"),
    (["run", *MOE, "--perfetto", "link"], "--perfetto: would overwrite fabric.conf"),
    (["run", "pipeline.toml", "--checkpoint", "pipeline.toml"], "would overwrite pipeline.toml"),
    (["run", "pipeline.toml", "--report", "dense-32.trace"], "would overwrite dense-32.trace"),
    (["run", "overlap.toml", "--report", "rails-32.topology"], "would overwrite rails-32.topology"),
    (["run", *MOE, "--resume", "incast.toml", "--report", "incast.toml"], "would overwrite incast.toml"),
    (["run", *MOE, "--report", "new", "--perfetto", "./new"], "--perfetto: --report writes ./new too"),
    (["run", *MOE, "--out", "new", "--checkpoint", "new/fct.txt"], "--out writes new/fct.txt too"),
    (["sweep", "pipeline.toml", "--vary", "seed=1", "-o", "fabric.conf"], "would overwrite fabric.conf"),
    (["sweep", *MOE, "--vary", "trace=a,dense-32.trace", "-o", "dense-32.trace"], "would overwrite dense"),
])
def test_output_may_not_be_an_input_or_another_output(arguments, message, folder):
    (folder / "link").symlink_to("fabric.conf")
    before = {path: digest(path) for path in folder.iterdir()}
    assert message in refusal(*arguments)
    assert {path: digest(path) for path in folder.iterdir()} == before


def test_device_may_take_several_outputs():
    assert run(SCENARIO, "--report", "/dev/null", "--perfetto", "/dev/null") == run(SCENARIO)


def test_resuming_into_the_same_directory_continues_the_log(folder):
    run(SCENARIO, "--out", "whole")
    whole = (folder / "whole/fct.txt").read_text()
    run(SCENARIO, "--out", "parts", "--checkpoint", "saved", "--duration", "3ms")
    run(SCENARIO, "--out", "parts", "--checkpoint", "saved", "--duration", "4ms", "--resume", "saved")
    assert 0 < len((folder / "parts/fct.txt").read_text()) < len(whole)
    for _ in range(2):
        run(SCENARIO, "--out", "parts", "--resume", "saved")
        assert (folder / "parts/fct.txt").read_text() == whole

    run("incast.toml", "--out", "other")
    other = digest(folder / "other/fct.txt")
    assert "cannot be continued" in refusal("run", SCENARIO, "--out", "other", "--resume", "saved")
    assert digest(folder / "other/fct.txt") == other


@pytest.mark.parametrize("arguments", [[*MOE, "--duration", "1us"], [SCENARIO]])
def test_run_with_no_end_to_end_file_leaves_no_earlier_one(arguments, folder):
    stale = write(folder / "ncclFlowModel_EndToEnd.csv", "of an earlier run")
    assert "an earlier run's was removed" in sim("run", *arguments, "--out", ".").stderr
    assert not stale.exists()


def test_checkpoint_takes_a_conf_that_was_saved_on_windows(folder):
    run(*MOE, "--duration", "1us", "--checkpoint", "saved")
    write(folder / "fabric.conf", (folder / "fabric.conf").read_text().replace("\n", "\r\n"))
    assert run(*MOE, "--duration", "2us", "--resume", "saved")["simulated_ns"] == 2000


LONG = ["run", "pipeline.toml", "--no-shortcuts"]
SAVED = ["--checkpoint", "saved", "--report", "report.html", "--perfetto", "trace.json"]


def start(*arguments, **options):
    return Process([CNUAS, "sim", *arguments], **options)


def wait_for_outputs(process, folder, count):
    """Until they are whole they have no names, but they are open."""
    process.wait_until(lambda: sum(target.startswith(f"{folder}/#") for target in open_files_of(process.pid))
                       >= count, "opening its outputs")


def check_saved(folder):
    assert (folder / "saved").read_bytes().startswith(b"cnuas-checkpoint")
    assert "</html>" in (folder / "report.html").read_text()
    assert "traceEvents" in json.loads((folder / "trace.json").read_text())


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGHUP, signal.SIGTERM, signal.SIGXCPU])
@pytest.mark.parametrize("make_ends", [os.pipe, os.openpty])
def test_run_saves_when_a_signal_also_takes_its_reader(number, make_ends, folder):
    reader, writer = make_ends()
    process = start(*LONG, *SAVED, stdout=writer, stderr=writer)
    os.close(writer)
    wait_for_outputs(process, folder, 3)
    os.close(reader)
    process.send_signal(number)
    process.send_signal(signal.SIGHUP)
    assert process.wait(check=False).returncode in (1, -signal.SIGPIPE)
    check_saved(folder)


def test_killed_run_leaves_every_file_as_it_was(folder):
    run("pipeline.toml", "--duration", "1us", *SAVED)
    (folder / "latest").symlink_to("saved")
    before = {path: digest(path) for path in folder.iterdir()}
    process = start(*LONG, "--resume", "latest", "--checkpoint", "latest", *SAVED[2:], "--out", ".")
    wait_for_outputs(process, folder, 5)
    process.kill()
    assert {path: digest(path) for path in folder.iterdir()} == before


def test_output_that_fails_does_not_cost_the_others(folder):
    (folder / "fct.txt").symlink_to("/dev/full")
    done = sim("run", SCENARIO, *SAVED, "--out", ".", "--json", status=1)
    assert "fct.txt: could not be written: No space left" in done.stderr
    assert json.loads(done.stdout) == run(SCENARIO)
    check_saved(folder)


def test_output_may_be_where_standard_output_goes(folder):
    with open("both", "w") as both:
        start("run", SCENARIO, "--report", "/dev/stdout", "--json", stdout=both).wait()
    page, summary = (folder / "both").read_text().split("</html>")
    assert "<svg" in page and json.loads(summary) == run(SCENARIO)


@pytest.mark.parametrize("number, heading", [(signal.SIGKILL, "old"), (signal.SIGINT, "duration,status")])
def test_sweep_keeps_the_old_sheet_until_it_has_rows_to_save(number, heading, folder):
    sheet = write(folder / "sheet.csv", "old")
    process = start("sweep", *LONG[1:], "--vary", "duration=1us,none,none,none", "-j", 1, "-o", sheet)

    def has_a_row():
        links = Path(f"/proc/{process.pid}/fd").iterdir()
        with suppress(FileNotFoundError):
            return any("/#" in os.readlink(link) and link.stat().st_size and "\n1us," in link.read_text()
                       for link in links if int(link.name) > 2)
    process.wait_until(has_a_row, "its first row")
    process.send_signal(number)
    assert process.wait(check=False).returncode != 0
    assert sheet.read_text().startswith(heading) and ("\n1us," in sheet.read_text()) == (heading != "old")
