"""Runs benchmarks: every module here that has a `measure()` yielding figures."""

import argparse
import importlib
import pkgutil
import sys
from pathlib import Path

from bench.figures import Figure, Unavailable


def readable(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3g}"


def describe(figure: Figure) -> str:
    verdict = "met" if figure.met else "MISSED"
    value = f"{readable(figure.value)} {figure.unit}"
    target = f"{figure.must_be} {readable(figure.target)}"
    return f"  {figure.name:<48} {value:>22}  {target:<14} {verdict:<7}{figure.peer}"


def main() -> int:
    names = [found.name for found in pkgutil.iter_modules([str(Path(__file__).parent)])]
    modules = {name: importlib.import_module(f"bench.{name}") for name in names if name != "__main__"}
    suites = {name: module for name, module in modules.items() if hasattr(module, "measure")}
    parser = argparse.ArgumentParser(prog="./dev bench", description="Measures each speed target.")
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of: {', '.join(suites)}")
    chosen = parser.parse_args().names or list(suites)
    if unknown := set(chosen) - set(suites):
        parser.error(f"no benchmark named {', '.join(sorted(unknown))}; there are: {', '.join(suites)}")

    all_met = True
    for name in chosen:
        print(name, flush=True)
        try:
            for figure in suites[name].measure():
                print(describe(figure), flush=True)
                all_met &= figure.met
        except Unavailable as missing:
            print(f"  not measured: {missing}")
            all_met = False
    return 0 if all_met else 1


sys.exit(main())
