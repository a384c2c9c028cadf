"""Runs one suite to its end, its time limit or an interruption."""

import os
import shlex
import signal
import subprocess
import time
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from types import FrameType

from .junit import count_cases
from .plan import Suite
from .record import Finding, Outcome, Verdict

POLL_SECONDS = 0.02


def now() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


class Interruption:
    """Notes a signal instead of dying of it, so that the record is finished first."""

    def __init__(self) -> None:
        self.signal: int | None = None
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            # Under nohup a hang-up is meant to change nothing.
            if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:
                signal.signal(number, self._note)

    def _note(self, number: int, _: FrameType | None) -> None:
        self.signal = number


def _start(suite: Suite, folder: Path) -> "subprocess.Popen[bytes]":
    # Through the environment, these reach pytest and GoogleTest however deep a command starts them.
    environment = {**os.environ, "GTEST_OUTPUT": f"xml:{folder}/", "PYTHONUNBUFFERED": "1",
                   "JUNIT_FOLDER": str(folder),
                   "PYTEST_ADDOPTS": shlex.quote(f"--junitxml={folder / 'pytest.xml'}")}
    # A filter left in the user's shell would drop cases without a trace.
    environment.pop("GTEST_FILTER", None)
    with open(folder / "log.txt", "wb") as log:
        # A process group of its own, in which everything that it starts can be ended together.
        return subprocess.Popen(["bash", "-e", "-o", "pipefail", "-c", suite.command], env=environment,
                                stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True)


def _set_aside_pytests_file(folder: Path) -> None:
    """A suite may run pytest again, which would overwrite it. One that is being written can be renamed."""
    with suppress(FileNotFoundError):
        (folder / "pytest.xml").rename(folder / f"pytest-{len(list(folder.glob('pytest-*'))) + 1}.xml")


def _end(process: "subprocess.Popen[bytes]", grace_seconds: float) -> int:
    """SIGINT comes first, on which pytest takes its labs down and writes what it has."""
    with suppress(ProcessLookupError, subprocess.TimeoutExpired):
        os.killpg(process.pid, signal.SIGINT)
        process.wait(grace_seconds)
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    status = process.wait()
    return status if status >= 0 else 128 - status


def run_suite(suite: Suite, folder: Path, interruption: Interruption, grace_seconds: float) -> Outcome:
    outcome = Outcome(suite.name, suite.component, suite.command, Verdict.GATED, now())
    folder.mkdir(parents=True)
    start = time.monotonic()
    process = _start(suite, folder)
    deadline = start + suite.minutes * 60
    while process.poll() is None and not interruption.signal and time.monotonic() < deadline:
        time.sleep(POLL_SECONDS)
        _set_aside_pytests_file(folder)
    was_stopped = process.poll() is None
    outcome.exit_code = _end(process, grace_seconds)
    outcome.seconds = round(time.monotonic() - start, 2)
    _set_aside_pytests_file(folder)
    count_cases(folder, outcome)

    if was_stopped and interruption.signal:
        outcome.verdict = Verdict.FAILED if outcome.failed else Verdict.INTERRUPTED
        outcome.gates.append(Finding("interrupted", f"by {signal.Signals(interruption.signal).name}"))
    elif was_stopped:
        outcome.verdict = Verdict.TIMED_OUT
        outcome.failures.append(Finding("time limit", f"still running after {suite.minutes:g} minutes"))
    else:
        if outcome.exit_code != 0:
            detail = f"{outcome.exit_code}; see suites/{suite.name}/log.txt"
            outcome.failures.append(Finding("exit code", detail))
        elif suite.has_cases and outcome.passed + outcome.failed + outcome.skipped == 0:
            outcome.failures.append(Finding("no test case", "it ended with 0, but no JUnit file has a case"))
        if outcome.failures:
            outcome.verdict = Verdict.FAILED
        elif not outcome.gates:
            outcome.verdict = Verdict.PASSED
    return outcome
