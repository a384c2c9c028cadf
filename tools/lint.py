"""Runs each language's linter over the project, or over the given paths."""

import argparse
import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from layers import Layers

ROOT = Path(__file__).resolve().parent.parent
CLEAN_MARKS = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "cnuas" / "clang-tidy"
DATABASE = ROOT / "build" / "lint"  # clangd can use it too
SCRIPTS_WITHOUT_SUFFIX = {"dev", ".ci/run"}


def project_files(paths: list[str]) -> list[str]:
    listing = subprocess.check_output(
        ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", "--", *paths], text=True)
    return sorted({name for name in listing.split("\0") if Path(name).is_file()})


def recently_changed(sources: list[str], count: int) -> list[str]:
    """That many of the sources, by their last change or their own header's. Uncommitted ones come first."""
    changes = subprocess.check_output(["git", "ls-files", "-z", "--others", "--exclude-standard"], text=True)
    changes += subprocess.check_output(["git", "diff", "-z", "--name-only", "HEAD"], text=True)
    changes += subprocess.check_output(["git", "log", "-z", "--name-only", "--format="], text=True)
    newest_first = dict.fromkeys(re.sub(r"\.h$", ".cc", name) for name in changes.split("\0"))
    known = set(sources)
    return [name for name in newest_first if name in known][:count]


def passes(tool: list[str], files: list[str]) -> bool:
    return not files or subprocess.run(tool + files).returncode == 0


def web_passes(tool: list[str], files: list[str]) -> bool:
    """The UI is small, so a change to any file checks all of it."""
    return not files or subprocess.run([f"node_modules/.bin/{tool[0]}", *tool[1:]], cwd="web").returncode == 0


def layers_hold(files: list[str]) -> bool:
    layers = Layers(ROOT, (ROOT / "tools" / "layers.toml").read_text())
    faults = layers.faults_of_table()
    faults += [fault for name in files if name.startswith("src/") for fault in layers.faults_of(name)]
    for fault in faults:
        print(fault)
    return not faults


def boards_hold(files: list[str]) -> bool:
    """Device trees compile, and the Yocto layer's JSON parses. Debian has no linter for its recipes."""
    cache = CLEAN_MARKS.parent / "bmc"
    trees = [str(cache), str(cache / "trees")] if any(".dts" in name for name in files) else []
    parsed = [passes([sys.executable, "-m", "json.tool", name], [os.devnull])
              for name in files if name.endswith(".json")]
    return passes(["firmware/bmc/device_trees.sh"], trees) and all(parsed)


def fingerprint(command: str, tidy_setup: bytes) -> str:
    """Hashes all that clang-tidy's verdict on one file depends on, wherever the checkout is."""
    words = shlex.split(command)
    output = words.index("-o")
    del words[output:output + 2]
    rule = subprocess.run([*words, "-MM"], cwd=ROOT / "build", capture_output=True, text=True).stdout
    digest = hashlib.sha256(tidy_setup + command.replace(str(ROOT), "").encode())
    for dependency in shlex.split(rule.replace("\\\n", " "))[1:]:
        digest.update((ROOT / "build" / dependency).read_bytes())
    return digest.hexdigest()


def compile_commands_by_file() -> list[dict[str, str]]:
    """The build joins some files (cmake/unity.cmake). Linted apart, each must include all that it uses."""
    database = []
    for entry in json.loads((ROOT / "build" / "compile_commands.json").read_text()):
        built = entry["file"]
        files = re.findall(r'#include "(.*)"', Path(built).read_text()) if "/Unity/" in built else [built]
        for file in files:
            database.append({**entry, "file": file, "command": entry["command"].replace(built, file)})
    return database


def tidy_passes(sources: list[str]) -> bool:
    database = compile_commands_by_file()
    DATABASE.mkdir(exist_ok=True)
    (DATABASE / "compile_commands.json").write_text(json.dumps(database))
    commands = {os.path.relpath(entry["file"], ROOT): entry["command"] for entry in database}
    setup = (ROOT / ".clang-tidy").read_bytes() + subprocess.check_output(["clang-tidy", "--version"])
    CLEAN_MARKS.mkdir(parents=True, exist_ok=True)

    def check(source: str) -> bool:
        if source not in commands:
            print(f"{source}: no CMake target builds this file")
            return False
        mark = CLEAN_MARKS / fingerprint(commands[source], setup)
        if mark.exists():
            return True
        # The compiler's own warnings are GCC's job, in the build.
        result = subprocess.run(["clang-tidy", "-p", DATABASE, "--quiet", "--extra-arg=-w", source],
                                capture_output=True, text=True)
        if result.returncode == 0:
            mark.touch()
        else:
            print(result.stdout or result.stderr, flush=True)
        return result.returncode == 0

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return all(list(pool.map(check, sources)))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", nargs="*")
    parser.add_argument("--format", action="store_true", help="rewrite C++ and web files instead of checking")
    parser.add_argument("--recent", type=int, metavar="N",
                        help="give clang-tidy, which is slow, only the N most recently changed files")
    arguments = parser.parse_args()
    os.chdir(ROOT)

    files = project_files(arguments.paths)
    guest_c = [name for name in files if re.fullmatch(r"(abi|guest)/.*\.[ch]", name)]
    cpp = [name for name in files if name.endswith((".cc", ".h", ".cu")) and name not in guest_c]
    python = [name for name in files if name.endswith(".py")]
    shell = [name for name in files if name.endswith(".sh") or name in SCRIPTS_WITHOUT_SUFFIX]
    web = [name for name in files if name.startswith("web/")]
    c_sharp = [name for name in files if name.endswith(".cs")]
    board = [name for name in files if re.fullmatch(r"firmware/.*\.(dtsi?|json)", name)]
    if arguments.format:
        formatted = [passes(["clang-format", "-i"], cpp + c_sharp),
                     web_passes(["biome", "check", "--write"], web)]
        return 0 if all(formatted) else 1

    to_tidy = sources = [name for name in cpp if name.endswith(".cc")]
    if arguments.recent is not None:
        to_tidy = recently_changed(sources, arguments.recent)
        print(f"lint: clang-tidy reads the {len(to_tidy)} most recently changed of {len(sources)} files")
    verdicts = {
        "clang-format": passes(["clang-format", "--dry-run", "--Werror"], cpp + c_sharp),
        "checkpatch": passes(["tools/lint_guest.sh"], guest_c),
        "boards": boards_hold(board),
        "layers": layers_hold(cpp),
        "shellcheck": passes(["shellcheck"], shell),
        "flake8": passes([sys.executable, "-m", "flake8"], python),
        "mypy": passes([sys.executable, "-m", "mypy", "--no-error-summary"],
                       [name for name in python if not name.startswith("tests/")]),
        "biome": web_passes(["biome", "ci", "--error-on-warnings"], web),
        "tsc": web_passes(["tsc"], web),
        "clang-tidy": tidy_passes(to_tidy),
    }
    failed = [name for name, clean in verdicts.items() if not clean]
    checked = len(cpp + guest_c + python + shell + web + c_sharp + board)
    print(f"lint: failed: {', '.join(failed)}" if failed else f"lint: {checked} files clean")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
