"""What there is to run, from a TOML file such as suites.toml."""

import difflib
import fnmatch
import re
import shlex
import tomllib
from dataclasses import dataclass, field
from pathlib import Path


class PlanError(Exception):
    """The file or the choice of suites is wrong."""


@dataclass
class Requirement:
    what: str  # completes "needs ..."
    check: str  # a shell command that succeeds if it is met


@dataclass
class Suite:
    name: str
    component: str
    command: str  # for bash
    minutes: float = 30
    needs: list[str] = field(default_factory=list)
    # Whether it must leave JUnit records. Others, such as a linter, have only their exit status.
    has_cases: bool = True
    long: bool = False  # it runs only when named, or with --long


@dataclass
class Plan:
    suites: list[Suite]
    requirements: dict[str, Requirement]
    tools: dict[str, str]  # the command that prints each one's version
    inventory: list[str]  # commands that print the tests that exist
    outside_data: str = ""  # a folder that no clone has; the reason for a skip may name it

    def select(self, patterns: list[str], with_long: bool) -> set[str]:
        """The suites that match, by name or by component. No pattern matches all."""
        chosen: set[str] = set()
        for pattern in patterns or ["*"]:
            matching = {suite.name for suite in self.suites
                        if fnmatch.filter([suite.name, suite.component], pattern)}
            if not matching:
                known = [word for suite in self.suites for word in (suite.name, suite.component)]
                near = difflib.get_close_matches(pattern, known, 1)
                hint = f" did you mean '{near[0]}'?" if near else ""
                raise PlanError(f"there is no suite or component '{pattern}';{hint} --list shows them")
            chosen |= matching
        chosen -= {suite.name for suite in self.suites
                   if suite.long and not with_long and suite.name not in patterns}
        if not chosen:
            raise PlanError("only long suites match; add --long")
        return chosen

    def covers(self, test: str) -> bool:
        """Whether some suite's command names it, or its folder."""
        words = [word for suite in self.suites for word in shlex.split(suite.command)]
        return any(fnmatch.fnmatchcase(test, word) or (word.endswith("/") and test.startswith(word))
                   for word in words if word != "*")


def _check(plan: Plan) -> None:
    names = [suite.name for suite in plan.suites]
    if not names:
        raise ValueError("it has no [[suite]]")
    for suite in plan.suites:
        if not re.fullmatch(r"[a-z0-9][a-z0-9-]*", suite.name) or names.count(suite.name) > 1:
            raise ValueError(f"'{suite.name}' names a folder, so it must be unique, of a-z, 0-9 and -")
        if not suite.minutes > 0 or not shlex.split(suite.command):
            raise ValueError(f"the suite '{suite.name}' needs a command, and minutes above 0")
        if unknown := set(suite.needs) - set(plan.requirements):
            raise ValueError(f"the suite '{suite.name}' needs {sorted(unknown)}, which [requirements] lacks")


def read_plan(path: Path) -> Plan:
    try:
        file = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        if unknown := set(file) - {"suite", "requirements", "tools", "inventory", "outside_data"}:
            raise ValueError(f"unknown keys {sorted(unknown)}")
        plan = Plan([Suite(**keys) for keys in file.get("suite", [])],
                    {name: Requirement(**keys) for name, keys in file.get("requirements", {}).items()},
                    file.get("tools", {}), file.get("inventory", []), file.get("outside_data", ""))
        _check(plan)
        return plan
    except (OSError, TypeError, ValueError) as error:
        raise PlanError(f"{path}: {error}") from None
