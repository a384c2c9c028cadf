"""A program's commands and options, as it lists them itself."""

import re
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

# A shell pipeline that prints the blades of the lab that is up, if one is.
LIST_BLADES = "cnuas blade list 2>/dev/null | awk 'NR > 1 { print $1 }'"


@dataclass
class Option:
    names: list[str]  # ["-o", "--out"], or one word in capitals for a positional
    help: str
    kind: str = "flag"  # or "value", "list" or "command", as in src/cli/kit/command.h
    required: bool = False
    value_name: str = ""

    @property
    def is_positional(self) -> bool:
        return not self.names[0].startswith("-")

    @property
    def placeholder(self) -> str:
        return self.names[0] if self.is_positional else self.value_name or "VALUE"

    @property
    def choices(self) -> list[str]:
        return self.value_name.split("|") if "|" in self.value_name else []

    @property
    def names_blade(self) -> bool:
        return self.names == ["BLADE"]


@dataclass
class Command:
    path: str  # "sim run", or "" for the program itself
    summary: str
    runs: bool = False  # a mere group does not
    options: list[Option] = field(default_factory=list)

    @property
    def word(self) -> str:
        return self.path.rpartition(" ")[2]

    @property
    def named(self) -> list[Option]:
        return [option for option in self.options if not option.is_positional]

    @property
    def positionals(self) -> list[Option]:
        return [option for option in self.options if option.is_positional and option.kind != "command"]

    @property
    def takes_command(self) -> bool:
        return any(option.kind == "command" for option in self.options)


@dataclass
class Program:
    name: str
    version: str
    commands: dict[str, Command]  # by path
    notes: list[str] = field(default_factory=list)

    @property
    def identifier(self) -> str:
        return self.name.replace("-", "_")

    def members(self, group: Command) -> list[Command]:
        return [command for path, command in self.commands.items()
                if path and path.rpartition(" ")[0] == group.path]


def _output(*command: str | Path) -> str:
    return subprocess.run(command, stdout=subprocess.PIPE, encoding="utf-8", check=True).stdout


def _add_listed(executable: Path, commands: dict[str, Command]) -> None:
    """src/cli/kit/command.h describes the listing."""
    for line in _output(executable, "--commands").splitlines():
        kind, *columns = line.split("\t")
        if kind != "option":
            path, summary = columns[:2]
            command = commands.setdefault(path, Command(path, summary))
            command.runs = kind == "command"
            if kind == "part" and (part := executable.with_name(f"{executable.name}-{path}")).exists():
                _add_listed(part, commands)
        else:
            _, takes, need, help_text, names, value_name = columns[:6]
            command.options.append(Option(names.split(","), help_text, takes, need == "required", value_name))


def _read_usage(executable: Path) -> tuple[Command, list[str]]:
    """cnuas-cc follows nvcc and not our parser, so its --help is read: a summary, a table and then notes."""
    _, summary, table, *notes = _output(executable, "--help").strip().split("\n\n")
    options = []
    for row in table.splitlines():
        forms, help_text = re.split(r" {2,}", row.strip())
        words = forms.replace(", ", " ").split()
        names = [word for word in words if word.startswith("-")]
        if words[1:2] == ["..."]:  # "-O0 ... -O3"
            names = [names[0][:-1] + str(level) for level in range(int(names[0][-1]), int(names[1][-1]) + 1)]
        value_name = words[-1] if words[-1][0].isupper() else ""
        options.append(Option(names, help_text, "list" if value_name else "flag", value_name=value_name))
    options.append(Option(["FILE"], "What to compile or link", "list", True))
    return Command("", summary, True, options), notes


def read_program(executable: Path) -> Program:
    program = Program(executable.name, _output(executable, "--version").splitlines()[0].split()[-1], {})
    if executable.name == "cnuas-cc":
        program.commands[""], program.notes = _read_usage(executable)
    else:
        _add_listed(executable, program.commands)
    return program
