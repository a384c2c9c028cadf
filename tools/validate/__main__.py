"""Runs every suite but the long ones, or the chosen suites, and writes the validation record."""

import argparse
import shlex
import sys
from contextlib import suppress
from pathlib import Path

from .folder import save
from .host import ask, describe_host, tool_versions, unlisted_tests
from .plan import Plan, PlanError, Suite, read_plan
from .record import Finding, Outcome, Record, Verdict, worst
from .runner import Interruption, now, run_suite

EXIT_STATUS = {Verdict.PASSED: 0, Verdict.GATED: 3}


def say(text: str) -> None:
    # The terminal may have gone, and the record must still be finished.
    with suppress(OSError):
        print(text, flush=True)


def not_run(suite: Suite, *gates: Finding) -> Outcome:
    return Outcome(suite.name, suite.component, suite.command, gates=list(gates))


def new_record(plan: Plan, chosen: set[str]) -> Record:
    """Every suite starts as a gate, and only running it changes that."""
    unreached = Finding("not reached", "the run ended before this suite")
    outcomes = [not_run(suite, unreached if suite.name in chosen else
                        Finding("not selected", f"run it with: ./dev validate {suite.name}"))
                for suite in plan.suites]
    return Record(shlex.join(["./dev", "validate", *sys.argv[1:]]), now(), describe_host(), {}, outcomes)


def lacks_only_outside_data(plan: Plan, outcome: Outcome) -> bool:
    """Nobody who has only a clone can open such a gate, so it is recorded but leaves the exit status at 0."""
    return outcome.verdict == Verdict.GATED and bool(plan.outside_data) and all(
        gate.name.startswith("skipped: ") and plan.outside_data in gate.detail for gate in outcome.gates)


def run(plan: Plan, chosen: set[str], is_whole: bool, folder: Path, grace_seconds: float) -> int:
    interruption = Interruption()
    record = new_record(plan, chosen)
    record.tools = tool_versions(plan)
    for index, suite in enumerate(plan.suites):
        if suite.name not in chosen or interruption.signal:
            continue
        missing = [Finding(f"needs {name}", plan.requirements[name].what) for name in suite.needs
                   if ask(plan.requirements[name].check) is None]
        if interruption.signal:
            break
        if missing:
            record.outcomes[index] = not_run(suite, *missing)
        else:
            say(f"{suite.name}: {suite.command}")
            # This is what stays if the runner is killed outright.
            record.outcomes[index] = Outcome(suite.name, suite.component, suite.command, Verdict.INTERRUPTED,
                                             now(), gates=[Finding("interrupted", "the suite had not ended")])
            save(record, folder)
            own_folder = folder / "suites" / suite.name
            record.outcomes[index] = run_suite(suite, own_folder, interruption, grace_seconds)
        outcome = record.outcomes[index]
        say(f"{suite.name}: {outcome.verdict}; cases: {outcome.passed} passed, {outcome.failed} failed, "
            f"{outcome.skipped} skipped; {outcome.seconds or 0:.0f} s" +
            "".join(f"; {gate.name}" for gate in missing))

    if gates := [Finding("in no suite", test) for test in unlisted_tests(plan)]:
        record.outcomes.append(Outcome("unlisted", "unlisted", "", gates=gates))
    # Suites install what they lack, so this is the time to ask.
    record.tools = tool_versions(plan)
    (folder / "packages.txt").write_text((ask("dpkg-query --show") or "no dpkg here") + "\n")
    record.ended = now()
    save(record, folder)
    say(f"As a whole: {record.verdict}, with {sum(len(outcome.gates) for outcome in record.outcomes)} gates. "
        f"See {folder / 'summary.md'}")
    if interruption.signal:
        return 128 + interruption.signal
    asked_for = chosen | {"unlisted"} if is_whole else chosen
    verdict = worst(Verdict.PASSED if lacks_only_outside_data(plan, outcome) else outcome.verdict
                    for outcome in record.outcomes if outcome.suite in asked_for)
    apart = f", apart from any cases that need {plan.outside_data}" if plan.outside_data else ""
    say(f"The suites that were asked for{apart}: {verdict}")
    return EXIT_STATUS.get(verdict, 1)


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev validate", description=__doc__)
    parser.add_argument("patterns", nargs="*", metavar="SUITE",
                        help="a suite or a component; * matches any text")
    parser.add_argument("--long", action="store_true", help="include the long suites, which take hours")
    parser.add_argument("--list", action="store_true", help="show the suites, and run none")
    parser.add_argument("--out", type=Path, metavar="DIR",
                        help="a new or empty folder (build/validation/TIME)")
    parser.add_argument("--suites", type=Path, metavar="FILE", help="another list of suites",
                        default=Path(__file__).with_name("suites.toml"))
    parser.add_argument("--grace", type=float, default=60, metavar="SECONDS",
                        help="how long a suite that is told to stop may take to clear up (60)")
    arguments = parser.parse_intermixed_args()
    folder = (arguments.out or Path("build/validation", now().replace(":", ""))).absolute()
    try:
        plan = read_plan(arguments.suites)
        chosen = plan.select(arguments.patterns, arguments.long or arguments.list)
        if arguments.list:
            for suite in plan.suites:
                if suite.name in chosen:
                    print(f"{suite.name:<21}{suite.component:<14}{'long' * suite.long:<6}{suite.command}")
            return 0
        folder.mkdir(parents=True, exist_ok=True)
        if any(folder.iterdir()):
            raise PlanError(f"{folder} is not empty, and a record is never overwritten; choose another --out")
    except (PlanError, OSError) as error:
        print(f"validate: {error}", file=sys.stderr)
        return 2
    return run(plan, chosen, not arguments.patterns, folder, arguments.grace)


sys.exit(main())
