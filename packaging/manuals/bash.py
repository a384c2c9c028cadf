"""Completion for bash: one function that walks the line, and a table of the commands for it."""

from shlex import quote

from manuals.commands import LIST_BLADES, Command, Program

TEMPLATE = r"""# Generated from what @NAME@ says of its own commands.

# Describes the command at a path. $valued has the options that take a value, with any choices.
_@ID@_describe() {
  members='' flags='' positionals=() valued=()
  case $1 in
@TABLE@
  esac
}

_@ID@() {
  local current=$2 path='' members flags positionals place=0 awaited='' index word offers
  local -A valued
  _@ID@_describe ''
  for ((index = 1; index < COMP_CWORD; ++index)); do
    word=${COMP_WORDS[index]}
    if [[ $word == -- ]]; then
      if declare -F _command_offset >/dev/null; then
        _command_offset $((index + 1))
      elif ((index + 1 == COMP_CWORD)); then
        mapfile -t COMPREPLY < <(compgen -c -- "$current")
      fi
      return
    elif [[ $word == [=:] ]]; then
      # bash splits words at these, so what follows belongs to the word before.
      awaited=${awaited:-:}
    elif [[ $awaited ]]; then
      awaited=''
    elif [[ $word == -* ]]; then
      [[ ! ${valued[$word]+takes} ]] || awaited=$word
    elif [[ " $members " == *" $word "* ]] && ((place == 0)); then
      path=${path:+$path }$word
      _@ID@_describe "$path"
    else
      place=$((place + 1))
    fi
  done

  if [[ $awaited ]]; then
    offers=${valued[$awaited]-}
  elif [[ $current == -* ]]; then
    offers="--help $flags ${!valued[*]}"
  elif [[ $members ]] && ((place == 0)); then
    offers=$members
  elif [[ ${positionals[place]-} == BLADE ]]; then
    offers=$(@BLADES@)
  elif [[ ${positionals[place]-} == -- ]]; then
    offers=--
  fi
  mapfile -t COMPREPLY < <(compgen -W "${offers-}" -- "$current")
}

# Where there is nothing to offer, bash offers files.
complete -o default -F _@ID@ @NAME@
"""


def _row(program: Program, command: Command) -> str:
    members = " ".join(member.word for member in program.members(command))
    flags = " ".join(name for option in command.named if option.kind == "flag" for name in option.names)
    valued = " ".join(f"[{name}]={quote(' '.join(option.choices))}"
                      for option in command.named if option.kind != "flag" for name in option.names)
    positionals = [option.placeholder for option in command.positionals] + ["--"] * command.takes_command
    return (f"    {quote(command.path)}) members={quote(members)} flags={quote(flags)} "
            f"positionals=({' '.join(map(quote, positionals))}) valued=({valued}) ;;")


def completion(program: Program) -> str:
    script = TEMPLATE.replace("@NAME@", program.name).replace("@ID@", program.identifier)
    table = "\n".join(_row(program, command) for command in program.commands.values())
    return script.replace("@BLADES@", LIST_BLADES).replace("@TABLE@", table)
