"""The record as the tables that every format shows."""

from dataclasses import dataclass

from .record import Outcome, Record, worst

Cell = str | int | float


@dataclass
class Table:
    name: str  # of its CSV file
    title: str
    columns: list[str]
    rows: list[list[Cell]]


def _counts(outcomes: list[Outcome]) -> list[Cell]:
    counts = [sum(outcome.passed for outcome in outcomes), sum(outcome.failed for outcome in outcomes),
              sum(outcome.skipped for outcome in outcomes)]
    return [sum(counts), *counts]


def _total(name: str, outcomes: list[Outcome]) -> list[Cell]:
    return [name, worst(outcome.verdict for outcome in outcomes), len(outcomes),
            sum(outcome.started is not None for outcome in outcomes), *_counts(outcomes),
            sum(len(outcome.gates) for outcome in outcomes),
            round(sum(outcome.seconds or 0.0 for outcome in outcomes), 1)]


def _suite(outcome: Outcome) -> list[Cell]:
    ran: list[Cell] = ["" if value is None else value for value in (outcome.exit_code, outcome.seconds)]
    return [outcome.suite, outcome.component, outcome.verdict, *_counts([outcome]), *ran]


def tables_of(record: Record) -> list[Table]:
    components: dict[str, list[Outcome]] = {}
    for outcome in record.outcomes:
        components.setdefault(outcome.component, []).append(outcome)
    counts = ["Cases", "Passed", "Failed", "Skipped"]
    run = {"verdict": record.verdict, "command": record.invocation, "started": record.started,
           "ended": record.ended or "not yet, or it was killed", **record.host}
    outcomes = record.outcomes
    return [
        Table("summary", "By component",
              ["Component", "Verdict", "Suites", "Run", *counts, "Gates", "Seconds"],
              [*(_total(name, members) for name, members in components.items()), _total("total", outcomes)]),
        Table("failures", "Failures", ["Suite", "Failure", "Detail"],
              [[outcome.suite, one.name, one.detail] for outcome in outcomes for one in outcome.failures]),
        Table("gates", "Gates: what did not run", ["Suite", "Gate", "Detail"],
              [[outcome.suite, one.name, one.detail] for outcome in outcomes for one in outcome.gates]),
        Table("suites", "By suite", ["Suite", "Component", "Verdict", *counts, "Exit", "Seconds"],
              [_suite(outcome) for outcome in outcomes]),
        Table("commands", "Commands", ["Suite", "Command"],
              [[outcome.suite, outcome.command] for outcome in outcomes if outcome.command]),
        Table("host", "The run and its host", ["What", "Value"], [[*pair] for pair in run.items()]),
        Table("tools", "Tools", ["Tool", "Version"], [[*pair] for pair in record.tools.items()]),
    ]
