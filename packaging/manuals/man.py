"""Manual pages: one for the program and, for `cnuas`, one for each of its first words."""

import os
import time

from manuals.commands import Command, Option, Program

EXIT_STATUS = "0 for success, 1 for a failure, and 2 for bad usage or input."
LAB_DIRECTORY = "The directory of the lab that is meant. Labs in different directories run side by side."


def _text(words: str) -> str:
    named = {"\\": r"\e", "-": r"\-", "'": r"\(aq", "`": r"\(ga", '"': r"\(dq", "\n": " "}
    escaped = "".join(named.get(letter, letter if letter.isascii() else rf"\[u{ord(letter):04X}]")
                      for letter in words)
    return rf"\&{escaped}" if escaped.startswith(".") else escaped


def _bold(words: str) -> str:
    return rf"\fB{_text(words)}\fR"


def _form(option: Option) -> str:
    value = rf"\fI{_text(option.placeholder)}\fR"
    if option.is_positional:
        return value + ("" if option.kind == "value" else "...")
    return ", ".join(map(_bold, option.names)) + ("" if option.kind == "flag" else f" {value}")


def _synopsis(program: Program, command: Command) -> str:
    words = [_bold(f"{program.name} {command.path}".strip())]
    if not command.runs:
        return rf"{words[0]} \fICOMMAND\fR ..."
    words += [r"[\fIOPTION\fR...]"] * any(not option.required for option in command.named)
    words += [_form(option) for option in command.named if option.required]
    words += [_form(option) if option.required else f"[{_form(option)}]" for option in command.positionals]
    words += [rf"\-\- {_form(option)}" for option in command.options if option.kind == "command"]
    return " ".join(words)


def _options(command: Command) -> list[str]:
    return [line for option in command.options for line in (".TP", _form(option), _text(option.help))]


def _sentence(summary: str) -> str:
    return _text(summary.rstrip(".") + ".")


def _page(program: Program, name: str, top: Command, commands: list[str], see_also: list[str]) -> str:
    date = time.strftime("%Y-%m-%d", time.gmtime(int(os.environ.get("SOURCE_DATE_EPOCH", time.time()))))
    forms = [_synopsis(program, top)]
    if top.runs and program.members(top):
        forms += [".br", _synopsis(program, Command(top.path, top.summary))]
    status = EXIT_STATUS + " Once the program has started, the status is the program's." * top.takes_command
    lines = [f'.TH {name.upper()} 1 {date} "Cnuas {program.version}" "Cnuas manual"', ".nh", ".ad l",
             ".SH NAME", rf"{_text(name)} \- {_text(top.summary.split('. ')[0].rstrip('.'))}",
             ".SH SYNOPSIS", *forms,
             ".SH DESCRIPTION", _sentence(top.summary),
             *(line for note in program.notes for line in (".PP", _text(note))),
             *([".SH OPTIONS", *_options(top)] if top.options else []),
             *([".SH COMMANDS", *commands] if commands else []),
             *([".SH ENVIRONMENT", ".TP", _bold("CNUAS_DIR"), LAB_DIRECTORY] if name == "cnuas" else []),
             '.SH "EXIT STATUS"', _text(status),
             '.SH "SEE ALSO"', *(f"{_bold(other)}(1)," for other in see_also),
             r"the manual in \fIshare/doc/cnuas\fR under the prefix, which for the packages is \fI/usr\fR."]
    return "\n".join(lines) + "\n"


def _descendants(program: Program, group: Command) -> list[str]:
    lines = []
    for member in program.members(group):
        lines += [f".SS {_text(member.path)}", _synopsis(program, member), ".PP", _sentence(member.summary),
                  *_options(member), *_descendants(program, member)]
    return lines


def pages(program: Program) -> dict[str, str]:
    """Each page's text, by its name."""
    top = program.commands[""]
    if program.name != "cnuas":
        return {program.name: _page(program, program.name, top, _descendants(program, top), ["cnuas"])}
    made, index = {}, []
    for member in program.members(top):
        name = f"cnuas-{member.word}"
        made[name] = _page(program, name, member, _descendants(program, member), ["cnuas"])
        index += [".TP", f"{_bold(name)}(1)", _sentence(member.summary)]
    return {"cnuas": _page(program, "cnuas", top, index, ["cnuas-cc", "cnuasd"]), **made}
