"""Completion for fish: a rule for each command and option, under a condition that says where it applies."""

from manuals.commands import LIST_BLADES, Command, Program

TEMPLATE = """# Generated from what @NAME@ says of its own commands.

# Whether the line so far has chosen the command at a path and, if a count is given, that many positionals.
function __@ID@_at --argument-names wanted count
    set -l path ''
    set -l place 0
    set -l awaited false
    for word in (commandline -opc)[2..]
        set -l longer (string trim -- "$path $word")
        if test "$word" = --
            return 1
        else if $awaited
            set awaited false
        else if string match -q -- '-*' $word
            contains -- $longer $__@ID@_valued; and set awaited true
        else if test $place = 0; and contains -- $longer $__@ID@_paths
            set path $longer
        else
            set place (math $place + 1)
        end
    end
    test "$path" = "$wanted"; and contains -- "$count" '' $place
end

function __@ID@_blades
    @BLADES@
end

function __@ID@_foreign_command
    set -l words (commandline -opc) (commandline -ct)
    complete -C (string join -- ' ' $words[(math (contains -i -- -- $words) + 1)..])
end

complete -c @NAME@ -n 'contains -- -- (commandline -opc)' -fa '(__@ID@_foreign_command)'
"""


def _quoted(text: str) -> str:
    return "'" + text.replace("\\", "\\\\").replace("'", "\\'") + "'"


def _switch(name: str) -> str:
    if name.startswith("--"):
        return f"-l {name[2:]}"
    return f"{'-s' if len(name) == 2 else '-o'} {name[1:]}"


def _rules(program: Program, command: Command) -> list[str]:
    def rule(place: int | str, rest: str) -> str:
        condition = f'__{program.identifier}_at "{command.path}" {place}'
        return f"complete -c {program.name} -n '{condition}' {rest}"

    rules = [rule("", "-l help -d 'Show the help'")]
    rules += [rule(0, f"-fa {member.word} -d {_quoted(member.summary)}")
              for member in program.members(command)]
    for option in command.named:
        value = "" if option.kind == "flag" else "-rF "
        if option.choices:
            value = f"-xa {_quoted(' '.join(option.choices))} "
        rules.append(rule("", f"{' '.join(map(_switch, option.names))} {value}-d {_quoted(option.help)}"))
    return rules + [rule(place, f"-fa '(__{program.identifier}_blades)'")
                    for place, option in enumerate(command.positionals) if option.names_blade]


def completion(program: Program) -> str:
    commands = program.commands.values()
    valued = [f"{command.path} {name}".strip() for command in commands for option in command.named
              if option.kind != "flag" for name in option.names]
    script = TEMPLATE.replace("@NAME@", program.name).replace("@ID@", program.identifier)
    return "\n".join([script.replace("@BLADES@", LIST_BLADES),
                      f"set -g __{program.identifier}_paths {' '.join(map(_quoted, program.commands))}",
                      f"set -g __{program.identifier}_valued {' '.join(map(_quoted, valued))}",
                      *(rule for command in commands for rule in _rules(program, command)), ""])
