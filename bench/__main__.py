"""Runs benchmarks: every module here that has a `measure()` yielding figures.

Rows that take minutes go in a module's `measure_long()`, which --long runs instead.
"""

import argparse
import importlib
import pkgutil
import sys
from pathlib import Path

from bench import report


def main() -> int:
    names = [found.name for found in pkgutil.iter_modules([str(Path(__file__).parent)])]
    modules = {name: importlib.import_module(f"bench.{name}") for name in names if name != "__main__"}
    suites = {name: module for name, module in modules.items() if hasattr(module, "measure")}
    parser = argparse.ArgumentParser(
        prog="./dev bench", description="Measures each speed beside its target. Only a regression fails.")
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of: {', '.join(suites)}")
    parser.add_argument("--long", action="store_true", help="instead, measure the rows that take minutes")
    parser.add_argument("--junit", type=Path, metavar="FILE", help="also write each row there as a test case")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(suites):
        parser.error(f"no benchmark named {', '.join(sorted(unknown))}; there are: {', '.join(suites)}")

    print(report.HEADING)
    part = "measure_long" if arguments.long else "measure"
    outcomes = [report.run(name, getattr(suites[name], part))
                for name in arguments.names or suites if hasattr(suites[name], part)]
    print(f"\n{report.summary(outcomes)}")
    if arguments.junit:
        report.write_junit(outcomes, arguments.junit)
    return 1 if any(outcome.failed for outcome in outcomes) else 0


sys.exit(main())
