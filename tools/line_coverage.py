"""Runs the tests on what ./dev coverage has built, and prints the lines covered.

Arguments go to pytest.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / "build-coverage"
PROFILE = BUILD / "lines.profdata"
# A file's path is relative to the build, or else absolute.
NOT_THE_PRODUCT = rf"^/usr/|^(\.\.|{re.escape(str(ROOT))})/tests/|\.pb\.|_test\.cc$|/test_[a-z_]+\.(cc|h)$"
# These look at which symbols the shim has, and instrumenting it adds some.
NOT_FOR_THIS_BUILD = ["the_shim_needs_only_libc", "inside_an_allocator_calls_no_library"]


def run_tests(arguments: list[str]) -> bool:
    with tempfile.TemporaryDirectory(prefix="cnuas-coverage-") as counts:
        # The tests' processes have several users, and all those of one program count in one file.
        subprocess.run(["setfacl", "-m", "o::wx,d:o::rw", counts], check=True)
        # With %c the counters are a mapping of that file, so a daemon that is killed loses none.
        pattern = f"{counts}/%m%c.profraw"
        environment = {**os.environ, "LLVM_PROFILE_FILE": pattern, "CNUAS_TEST_PROFILE_FILE": pattern}
        commands = [["ctest", "--test-dir", str(BUILD), "--output-on-failure"],
                    [sys.executable, "-m", "pytest", "-k", f"not ({' or '.join(NOT_FOR_THIS_BUILD)})",
                     *arguments]]
        statuses = [subprocess.run(command, cwd=ROOT, env=environment).returncode for command in commands]
        subprocess.run(["llvm-profdata-14", "merge", "-o", PROFILE, *Path(counts).iterdir()], check=True)
    return not any(statuses)


def llvm_cov(*arguments: str) -> str:
    programs = [*BUILD.glob("bin/*"), *BUILD.glob("lib/*.so"), *BUILD.glob("tests/*_test")]
    objects = [f"--object={program}" for program in programs[1:]]
    options = [f"--instr-profile={PROFILE}", f"--ignore-filename-regex={NOT_THE_PRODUCT}"]
    return subprocess.check_output(["llvm-cov-14", *arguments, programs[0], *objects, *options], cwd=BUILD,
                                   text=True)


def table() -> str:
    lines, covered = Counter[str](), Counter[str]()
    for file in json.loads(llvm_cov("export", "--summary-only"))["data"][0]["files"]:
        folder = "/".join((BUILD / file["filename"]).resolve().relative_to(ROOT).parent.parts[:3])
        lines[folder] += file["summary"]["lines"]["count"]
        covered[folder] += file["summary"]["lines"]["covered"]
    rows = [(f"`{folder}`", lines[folder], covered[folder]) for folder in sorted(+lines)]
    rows.append(("All", lines.total(), covered.total()))
    return "\n".join(["| Folder | Lines | Covered |", "|---|---|---|",
                      *(f"| {name} | {count:,} | {ran / count:.0%} |" for name, count, ran in rows)])


def main() -> int:
    passed = run_tests(sys.argv[1:])
    llvm_cov("show", "--format=html", "--output-dir=lines")
    print(f"{table()}\n\nEach line is shown in {BUILD / 'lines' / 'index.html'}")
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
