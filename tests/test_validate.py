"""`./dev validate`, on small made-up suites."""

import csv
import json
import re
import shutil
import signal
import subprocess
import sys

import pytest
from harness import ROOT, Process, is_running, wait_until
from tools.validate.host import unlisted_tests
from tools.validate.plan import read_plan

AWKWARD = "=SUM(A1), \"50% of $x_1\" & #2 | <b>{a}</b> \\input ~^ `it's` [x] -- *é* 日本"
PYTEST = f"{sys.executable} -m pytest -p no:cacheprovider"
CASES = f"""
import pathlib, time, pytest
def test_passes(): pass
def test_skips(): pytest.skip({AWKWARD!r})
def test_fails(): raise RuntimeError({AWKWARD!r})
def test_hangs():
    pathlib.Path("hanging").touch()
    time.sleep(600)
"""
# As GoogleTest writes them.
GOOGLETEST = """<testsuites><testsuite name="Unit">
  <testcase name="Runs" classname="Unit" status="run" result="completed"/>
  <testcase name="Skips" classname="Unit" status="run" result="skipped">
    <skipped message="no data"/></testcase>
  <testcase name="DISABLED_Off" classname="Unit" status="notrun" result="suppressed"/>
</testsuite></testsuites>"""
SUITES = {
    "passes": {"command": f"{PYTEST} cases.py::test_passes"},
    "skips": {"command": f"{PYTEST} cases.py::test_skips; {PYTEST} cases.py::test_passes"},
    "googletest": {"command": 'cp googletest.xml "${GTEST_OUTPUT#xml:}"'},
    "fails": {"command": f"{PYTEST} cases.py::test_fails || true"},
    "exits": {"command": r"printf 'raw \377\033[0m'; exit 7", "has_cases": False},
    "empty": {"command": "true"},
    "torn": {"command": 'head -c 50 googletest.xml >"${GTEST_OUTPUT#xml:}/torn.xml"', "has_cases": False},
    "hangs": {"command": "trap '' INT; sleep 600 & echo $! >sleeper; wait", "minutes": 0.02},
    "lacks": {"command": "touch ran", "needs": ["adapter"]},
    "linter": {"command": "true", "has_cases": False, "component": AWKWARD},
}


def start(folder, suites, *arguments, inventory=(), outside_data=""):
    lines = [f"inventory = {json.dumps(list(inventory))}", f"outside_data = {json.dumps(outside_data)}",
             '[tools]\nbash = "bash --version"\nabsent = "false"',
             '[requirements]\nadapter = { what = "a real adapter", check = "false" }']
    for name, keys in suites.items():
        lines += ["[[suite]]", *(f"{key} = {json.dumps(value, ensure_ascii=False)}"
                                 for key, value in {"name": name, "component": name, **keys}.items())]
    (folder / "suites.toml").write_text("\n".join(lines))
    (folder / "cases.py").write_text(CASES)
    (folder / "googletest.xml").write_text(GOOGLETEST)
    return Process([sys.executable, "-m", "tools.validate", "--suites", "suites.toml", "--out", "my record",
                    *arguments], cwd=folder,
                   env={"PYTHONPATH": ROOT, "PATH": "/usr/bin:/bin", "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"})


def table(folder, name):
    with open(folder / "my record" / f"{name}.csv", newline="") as file:
        return list(csv.DictReader(file))


def verdicts(folder):
    return {row["Suite"]: row["Verdict"] for row in table(folder, "suites")}


def gates(folder):
    return {(row["Suite"], row["Gate"]): row["Detail"] for row in table(folder, "gates")}


def sums_hold(folder):
    return subprocess.run(["sha256sum", "-c", "SHA256SUMS"], cwd=folder / "my record").returncode == 0


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mixed")
    run = start(folder, SUITES, "--grace", 0.1, inventory=["echo cases.py::test_passes forgotten.py"])
    assert run.wait(check=False).returncode == 1, run
    return folder


def test_only_what_ran_whole_and_passed_is_a_pass(mixed):
    assert verdicts(mixed) == {
        "passes": "passed", "linter": "passed", "hangs": "timed out",
        "skips": "gated", "googletest": "gated", "lacks": "gated", "unlisted": "gated",
        "fails": "failed", "exits": "failed", "empty": "failed", "torn": "failed"}
    total = table(mixed, "summary")[-1]
    assert [total[column] for column in ("Verdict", "Run", "Cases", "Passed", "Failed", "Skipped")] == [
        "failed", "9", "7", "3", "1", "3"]


def test_each_gate_is_named(mixed):
    assert gates(mixed) == {
        ("skips", "skipped: cases.test_skips"): f"'{AWKWARD}",
        ("googletest", "skipped: Unit.Skips"): "no data",
        ("googletest", "skipped: Unit.DISABLED_Off"): "disabled",
        ("lacks", "needs adapter"): "a real adapter",
        ("unlisted", "in no suite"): "forgotten.py"}
    assert not (mixed / "ran").exists()


def test_commands_exit_codes_times_versions_and_raw_logs_are_kept(mixed):
    record = json.loads((mixed / "my record/record.json").read_text())
    outcomes = {outcome["suite"]: outcome for outcome in record["outcomes"]}
    assert (outcomes["exits"]["command"], outcomes["exits"]["exit_code"]) == (SUITES["exits"]["command"], 7)
    assert (mixed / "my record/suites/exits/log.txt").read_bytes() == b"raw \xff\x1b[0m"
    assert outcomes["hangs"]["seconds"] >= 1.2 and outcomes["lacks"]["exit_code"] is None
    assert record["tools"]["bash"].startswith("GNU bash") and record["tools"]["absent"] == "not found"
    assert int(record["host"]["cores"]) > 0


def test_a_hung_suite_is_ended_with_all_that_it_started(mixed):
    wait_until(lambda: not is_running(int((mixed / "sleeper").read_text())), "the sleeper to end")


def test_the_sums_cover_every_file_and_notice_a_change(mixed, tmp_path):
    copy = shutil.copytree(mixed / "my record", tmp_path / "my record")
    files = [path for path in copy.rglob("*") if path.is_file()]
    assert len((copy / "SHA256SUMS").read_text().splitlines()) == len(files) - 1
    assert sums_hold(tmp_path)
    (copy / "suites/passes/pytest-1.xml").write_text("")
    assert not sums_hold(tmp_path)


def test_text_stays_text_in_markdown(mixed):
    row = re.search(r".*test\\_skips.*", (mixed / "my record/summary.md").read_text())[0]
    cell = re.split(r"(?<!\\)\|", row)[3].strip()
    assert not re.search(r"[<`*_\[$&~]", re.sub(r"\\.", "", cell))
    assert re.sub(r"\\(.)", r"\1", cell) == AWKWARD


def test_text_stays_text_in_latex(mixed):
    row = re.search(r".*RuntimeError.*", (mixed / "my record/summary.tex").read_text())[0]
    cell = row.removesuffix(r" \\").split(" & ")[2]
    assert cell.isascii() and not re.search(r"[\\{}$&#^_~%]", re.sub(r"\\symbol\{\d+\}", "", cell))
    quotes = {"13": "'", "18": "`"}
    shown = re.sub(r"\\symbol\{(\d+)\}", lambda code: quotes.get(code[1], chr(int(code[1]))), cell)
    assert re.sub(r"<U\+(\w+)>", lambda code: chr(int(code[1], 16)), shown) == f"RuntimeError: {AWKWARD}"


def test_a_suite_that_was_not_chosen_is_a_gate(tmp_path):
    start(tmp_path, SUITES, "lint*").wait()
    assert [name for name, verdict in verdicts(tmp_path).items() if verdict != "gated"] == ["linter"]
    assert ("passes", "not selected") in gates(tmp_path)
    assert table(tmp_path, "summary")[-1]["Verdict"] == "gated"


def test_a_gate_in_a_chosen_suite_has_a_status_of_its_own(tmp_path):
    assert start(tmp_path, SUITES, "linter", "lacks").wait(check=False).returncode == 3


@pytest.mark.parametrize("outside_data, status", [("日本", 0), ("elsewhere", 3)])
def test_a_skip_for_outside_data_is_a_gate_that_leaves_the_status_at_0(tmp_path, outside_data, status):
    run = start(tmp_path, SUITES, "skips", outside_data=outside_data).wait(check=False)
    assert (run.returncode, verdicts(tmp_path)["skips"]) == (status, "gated")
    assert table(tmp_path, "summary")[-1]["Skipped"] == "1"


@pytest.mark.parametrize("arguments, verdict", [([], "gated"), (["*"], "gated"), (["--long"], "passed"),
                                                (["slow"], "passed")])
def test_a_long_suite_runs_only_when_asked_for(tmp_path, arguments, verdict):
    suites = {"quick": SUITES["linter"], "slow": {**SUITES["linter"], "long": True}}
    start(tmp_path, suites, *arguments).wait()
    assert verdicts(tmp_path)["slow"] == verdict


def test_a_test_that_is_in_no_suite_spoils_a_whole_run(tmp_path):
    run = start(tmp_path, {"quick": SUITES["linter"]}, inventory=["echo forgotten.py"])
    assert run.wait(check=False).returncode == 3


def test_an_interrupted_run_keeps_the_cases_that_had_ended(tmp_path):
    run = start(tmp_path, {"slow": {"command": f"{PYTEST} cases.py -k 'passes or hangs'"},
                           "last": SUITES["linter"]})
    run.wait_until((tmp_path / "hanging").exists, "the hang")
    run.send_signal(signal.SIGTERM)
    assert run.wait(check=False).returncode == 128 + signal.SIGTERM
    assert verdicts(tmp_path) == {"slow": "interrupted", "last": "gated"}
    assert set(gates(tmp_path)) == {("slow", "interrupted"), ("last", "not reached")}
    assert table(tmp_path, "summary")[-1]["Passed"] == "1" and sums_hold(tmp_path)


def test_a_run_that_is_killed_outright_leaves_a_record(tmp_path):
    start(tmp_path, {"first": SUITES["linter"], "fatal": {"command": "kill -KILL $PPID"}}).wait(check=False)
    assert verdicts(tmp_path) == {"first": "passed", "fatal": "interrupted"}
    assert sums_hold(tmp_path)


@pytest.mark.parametrize("suites, arguments, message", [
    (SUITES, ["linder"], "did you mean 'linter'?"),
    (SUITES, ["--out", "."], "is not empty"),
    ({"../up": {"command": "true"}}, [], "names a folder"),
    ({"one": {"command": "true", "needs": ["gpu"]}}, [], "which [requirements] lacks"),
    ({"one": {"command": "true", "minute": 1}}, [], "'minute'"),
])
def test_a_slip_is_refused(tmp_path, suites, arguments, message):
    run = start(tmp_path, suites, *arguments).wait(check=False)
    assert (run.returncode, message in run.stderr) == (2, True), run


def test_the_projects_own_suites_name_only_commands_and_files_that_exist():
    listing = Process([sys.executable, "-m", "tools.validate", "--list"], cwd=ROOT).wait().stdout
    known = re.findall(r"^  (\S+)", Process([ROOT / "dev", "help"]).wait().stdout, re.MULTILINE)
    assert set(re.findall(r"\./dev (\S+)", listing)) - set(known) == set()
    assert [name for name in re.findall(r" (tests/\S+)", listing) if not list(ROOT.glob(name))] == []


def test_the_projects_own_suites_leave_out_no_test_and_run_no_file_twice(monkeypatch):
    monkeypatch.chdir(ROOT)
    plan = read_plan(ROOT / "tools/validate/suites.toml")
    assert unlisted_tests(plan) == [], "name each in tools/validate/suites.toml"
    named = [word for suite in plan.suites for word in suite.command.split() if word.startswith("tests/")]
    files = [file for word in named for file in ROOT.glob(word + "**/test_*.py" * word.endswith("/"))]
    assert len(files) == len(set(files))
