"""Completion for zsh: a function for each command."""

import re
from shlex import quote

from manuals.commands import LIST_BLADES, Command, Option, Program


def _escaped(text: str) -> str:
    return re.sub(r"([\\\[\]:$`])", r"\\\1", text)


def _function_name(program: Program, command: Command) -> str:
    return "_".join([f"_{program.identifier}_", *command.path.split()])


def _value(program: Program, option: Option) -> str:
    action = f"({' '.join(option.choices)})" if option.choices else "_files"
    if option.names_blade:
        action = f"_{program.identifier}_blades"
    return f":{_escaped(option.help if option.is_positional else option.placeholder)}:{action}"


def _specifications(program: Program, command: Command) -> list[str]:
    found = ["(- *)--help[Show the help]"]
    for option in command.named:
        for name in option.names:
            repeats, joins = "*" * (option.kind == "list"), "=" * (option.kind != "flag" and name[1] == "-")
            value = "" if option.kind == "flag" else _value(program, option)
            found.append(f"{repeats}{name}{joins}[{_escaped(option.help)}]{value}")
    if program.members(command):
        return [*found, ":command:->member", "*::argument:->inside"]
    return found + ["*" * (option.kind == "list") + _value(program, option) for option in command.positionals]


def _function(program: Program, command: Command) -> str:
    lines = []
    if command.takes_command:
        lines += ["local dashes=${words[(i)--]}",
                  "if ((dashes < CURRENT)); then",
                  "  shift dashes words && ((CURRENT -= dashes)) && _normal",
                  "  return",
                  "fi"]
    arguments = " \\\n    ".join(map(quote, _specifications(program, command)))
    if members := program.members(command):
        described = " ".join(quote(f"{member.word}:{member.summary}") for member in members)
        inside = _function_name(program, command) + "_$words[1]"
        lines += ["local curcontext=$curcontext state state_descr line",
                  "local -A opt_args",
                  f"local -a members=({described})",
                  f"_arguments -C {arguments} && return",
                  "case $state in",
                  "  member) _describe command members ;;",
                  f"  inside) (($+functions[{inside}])) && {inside} ;;",
                  "esac"]
    else:
        lines.append(f"_arguments {arguments}")
    return "\n  ".join([f"{_function_name(program, command)}() {{", *lines]) + "\n}\n"


def completion(program: Program) -> str:
    return "\n".join([f"#compdef {program.name}\n# Generated from what it says of its own commands.\n",
                      f'_{program.identifier}_blades() {{ compadd "$@" -- $({LIST_BLADES}) }}\n',
                      *(_function(program, command) for command in program.commands.values()),
                      f'{_function_name(program, program.commands[""])} "$@"\n'])
