"""Output files cost the user none of their other files."""

import shutil

import pytest

from sim_support import EXAMPLES, digest, files, refusal, run, sim, write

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
