"""Runs every command in the table of docs/sim-accuracy.md, and writes the results into it."""

import json
import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PAGE = ROOT / "docs/sim-accuracy.md"
CNUAS = ROOT / "build/bin/cnuas"
# | `command` | `field of its JSON` | published | ours | error | and the rest, which stays
ROW = re.compile(r"^\| `([a-z]+) ([^`]+)` \| `(\w+)` \| ([\d.,]+) \|[^|]*\|[^|]*(\|.*)$", re.MULTILINE)


def simulated(command: str, arguments: str, field: str) -> float:
    printed = subprocess.run([CNUAS, "sim", command, *arguments.split(), "--json"], cwd=ROOT, check=True,
                             stdout=subprocess.PIPE, text=True).stdout
    result = json.loads(printed)
    return float((result["sizes"][0] if command == "bench" else result)[field])


def fitted_errors(page: str, command: str = "bench") -> list[float]:
    """In percent."""
    found = re.findall(rf"^\| `{command} .*\| [-+]([\d.]+)% \| fitted", page, re.MULTILINE)
    return [float(error) for error in found]


def regenerated(page: str, only: str | None = None) -> str:
    def row(match: re.Match[str]) -> str:
        command, arguments, field, published, rest = match.groups()
        if only not in (None, command):
            return match[0]
        ours = simulated(command, arguments, field)
        error = 100 * (ours / float(published.replace(",", "")) - 1)
        shown = f"{ours:,.0f}" if ours >= 1000 else f"{ours:.4g}"
        return f"| `{command} {arguments}` | `{field}` | {published} | {shown} | {error:+.1f}% {rest}"

    page = ROW.sub(row, page)
    for command, kind in ("bench", "collectives"), ("step", "steps"):
        errors = fitted_errors(page, command)
        page = re.sub(rf"Over the \d+ fitted {kind}, the mean error is [\d.]+% and the worst [\d.]+%",
                      f"Over the {len(errors)} fitted {kind}, the mean error is "
                      f"{sum(errors) / len(errors):.1f}% and the worst {max(errors):.1f}%", page)
    return page


if __name__ == "__main__":
    PAGE.write_text(regenerated(PAGE.read_text(), *sys.argv[1:2]))
