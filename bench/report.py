"""Runs benchmarks, prints their rows, and tells a regression from a missed target."""

import time
import traceback
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from xml.etree import ElementTree

from bench import limits
from bench.figures import Figure, Skipped, Unavailable

Measure = Callable[[], Iterable[Figure | Skipped]]
HEADING = f"  {'':<56} {'measured':>22}  {'target':<14} {'limit':<11} verdict"


def readable(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3g}"


def verdict_on(row: Figure | Skipped) -> str:
    if isinstance(row, Skipped):
        return "skipped"
    return "REGRESSED" if row.regressed else "met" if row.met else "missed"


def describe(row: Figure | Skipped) -> str:
    if isinstance(row, Skipped):
        return f"  {row.name}: skipped, since {row.reason}"
    value, target = f"{readable(row.value)} {row.unit}", f"{row.must_be} {readable(row.target)}"
    limit = readable(row.fails_past)
    return f"  {row.name:<56} {value:>22}  {target:<14} {limit:<11} {verdict_on(row):<10}{row.peer}".rstrip()


@dataclass
class Outcome:
    """Of one benchmark."""

    name: str
    rows: list[Figure | Skipped] = field(default_factory=list)
    error: str = ""  # why it did not reach its end

    @property
    def failed(self) -> bool:
        return bool(self.error) or "REGRESSED" in map(verdict_on, self.rows)


def _run_once(name: str, measure: Measure) -> Outcome:
    outcome, began = Outcome(name), time.monotonic()
    limits.slowness.cache_clear()
    print(f"{name} (yardstick: {limits.slowness():.1f} x the reference machine's time)", flush=True)
    try:
        for row in measure():
            outcome.rows.append(row)
            print(describe(row), flush=True)
    except Unavailable as missing:
        outcome.rows.append(Skipped("the rest" if outcome.rows else "all of it", str(missing)))
        print(describe(outcome.rows[-1]))
    except Exception:  # the other benchmarks are still worth running
        outcome.error = traceback.format_exc()
        print(outcome.error, end="")
    print(f"  took {time.monotonic() - began:.0f} s", flush=True)
    return outcome


def run(name: str, measure: Measure) -> Outcome:
    """A row has regressed only if it does so twice, since a disturbance seldom strikes one row twice."""
    first = _run_once(name, measure)
    if first.error or not first.failed:
        return first
    print("  measuring again, to tell a regression from noise")
    second = _run_once(name, measure)
    if len(second.rows) == len(first.rows):
        second.rows = [new if verdict_on(old) == "REGRESSED" else old
                       for old, new in zip(first.rows, second.rows)]
    return second


def summary(outcomes: list[Outcome]) -> str:
    rows = [(outcome.name, row) for outcome in outcomes for row in outcome.rows]
    verdicts = [verdict_on(row) for _, row in rows]
    lines = [f"{verdict}: {name}: {row.name.strip()}"
             for (name, row), verdict in zip(rows, verdicts) if verdict != "met"]
    lines += [f"BROKE OFF: {outcome.name}" for outcome in outcomes if outcome.error]
    counts = [f"{verdicts.count(verdict)} {verdict.lower()}"
              for verdict in ("met", "missed", "skipped", "REGRESSED")]
    return "\n".join([*lines, ", ".join(counts)])


def write_junit(outcomes: list[Outcome], file: Path) -> None:
    """A case for each row, so that the validation record counts what was skipped."""
    suite = ElementTree.Element("testsuite", name="bench")

    def add(benchmark: str, name: str, mark: str, message: str) -> None:
        case = ElementTree.SubElement(suite, "testcase", classname=benchmark, name=name.strip())
        ElementTree.SubElement(case, mark, message=" ".join(message.split()))

    for outcome in outcomes:
        for row in outcome.rows:
            mark = {"skipped": "skipped", "REGRESSED": "failure"}.get(verdict_on(row), "system-out")
            add(outcome.name, row.name, mark, row.reason if isinstance(row, Skipped) else describe(row))
        if outcome.error:
            add(outcome.name, "reaches its end", "error", outcome.error.splitlines()[-1])
    ElementTree.ElementTree(suite).write(file, encoding="utf-8")
