"""Lists what users' scripts and programs can depend on, one fact a line.

After a release, record it with: python3 tests/released/interface.py > tests/released/interface.txt
"""

import subprocess
from pathlib import Path

BUILD = Path(__file__).resolve().parents[2] / "build"
PROGRAMS = ["cnuas", "cnuasd", "cnuas-vswitchd", "cnuasgpu-link-switchd", "cnuaslink-cli"]
LIBRARIES = ["libcnuasrt.so", "libnccl.so", "libshmem.so"]
# Our libraries and headers call these, and the manual shows none of them.
PRIVATE_PREFIXES = ("cnuas", "__cnuas", "shmemx_")


def commands_of(program, *part):
    """REST's routes and arguments are made from these too."""
    listing = subprocess.check_output([BUILD / "bin" / program, *part, "--commands"], text=True)
    for line in listing.splitlines():
        kind, name, *rest = line.split("\t")
        if kind == "part":
            yield from commands_of(program, name)
        elif kind == "command":
            command, positionals = f"{program} {name}".strip(), 0
            yield f"{command}: exists"
        elif kind == "option":
            if not name.startswith("-"):
                positionals += 1
                name = f"{name} at {positionals}"
            yield f"{command}: takes {name}, a {rest[0]}"
            if rest[1] == "required":
                yield f"{command}: requires {name}"


def symbols_of(library):
    listing = subprocess.check_output(["nm", "-Dj", "--defined-only", BUILD / "lib" / library], text=True)
    return [f"{library}: exports {name}" for name in listing.split() if not name.startswith(PRIVATE_PREFIXES)]


def current():
    return {fact for program in PROGRAMS for fact in commands_of(program)} | {
        fact for library in LIBRARIES for fact in symbols_of(library)}


if __name__ == "__main__":
    print("\n".join(sorted(current())))
