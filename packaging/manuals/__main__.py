"""Writes one program's manual pages and completion, laid out as in a prefix's share/."""

import argparse
import shutil
from pathlib import Path

from manuals import bash, fish, man, zsh
from manuals.commands import read_program


def main() -> None:
    parser = argparse.ArgumentParser(prog="manuals", description=__doc__)
    parser.add_argument("program", type=Path)
    parser.add_argument("folder", type=Path, help="is replaced")
    arguments = parser.parse_args()

    program = read_program(arguments.program)
    files = {f"man/man1/{name}.1": page for name, page in man.pages(program).items()}
    files[f"bash-completion/completions/{program.name}"] = bash.completion(program)
    files[f"zsh/site-functions/_{program.name}"] = zsh.completion(program)
    files[f"fish/vendor_completions.d/{program.name}.fish"] = fish.completion(program)

    shutil.rmtree(arguments.folder, ignore_errors=True)
    for name, text in files.items():
        path = arguments.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")


main()
