"""Counts test cases from the JUnit files that pytest and GoogleTest write."""

from pathlib import Path
from xml.etree import ElementTree

from .record import Finding, Outcome

MOST_LETTERS = 300


def _reason(element: ElementTree.Element) -> str:
    """Shortened, since the JUnit file has it all."""
    reason = " ".join((element.get("message") or element.text or "no reason was given").split())
    return reason if len(reason) <= MOST_LETTERS else reason[:MOST_LETTERS] + "..."


def count_cases(folder: Path, outcome: Outcome) -> None:
    for file in sorted(folder.glob("*.xml")):
        try:
            cases = list(ElementTree.parse(file).iter("testcase"))
        except ElementTree.ParseError as error:
            outcome.failures.append(Finding("unreadable JUnit file", f"{file.name}: {error}"))
            continue
        for case in cases:
            # pytest leaves a nameless case for the test that it was interrupted in.
            if not case.get("name"):
                continue
            name = f"{case.get('classname', '')}.{case.get('name')}".lstrip(".")
            faults, skips = case.findall("failure") + case.findall("error"), case.findall("skipped")
            if faults:
                outcome.failed += 1
                outcome.failures.append(Finding(name, _reason(faults[0])))
            elif skips or case.get("status") == "notrun":
                outcome.skipped += 1
                outcome.gates.append(Finding(f"skipped: {name}", _reason(skips[0]) if skips else "disabled"))
            else:
                outcome.passed += 1
