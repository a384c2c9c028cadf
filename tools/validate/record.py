"""What a run found, and the rules that keep anything but a pass from looking like one."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import StrEnum


class Verdict(StrEnum):
    """From the best to the worst."""

    PASSED = "passed"
    GATED = "gated"  # nothing failed, but something did not run
    INTERRUPTED = "interrupted"
    TIMED_OUT = "timed out"
    FAILED = "failed"


def worst(verdicts: Iterable[Verdict]) -> Verdict:
    return max(verdicts, key=list(Verdict).index)


@dataclass
class Finding:
    """A gate or a failure."""

    name: str
    detail: str


@dataclass
class Outcome:
    suite: str
    component: str
    command: str
    verdict: Verdict = Verdict.GATED
    started: str | None = None  # None if it was not run
    seconds: float | None = None
    exit_code: int | None = None  # as a shell gives it
    passed: int = 0
    failed: int = 0
    skipped: int = 0
    gates: list[Finding] = field(default_factory=list)
    failures: list[Finding] = field(default_factory=list)


@dataclass
class Record:
    invocation: str
    started: str
    host: dict[str, str]
    tools: dict[str, str]
    outcomes: list[Outcome]
    ended: str | None = None  # None if the runner was killed outright
    version: int = 1

    @property
    def verdict(self) -> Verdict:
        return worst(outcome.verdict for outcome in self.outcomes)
