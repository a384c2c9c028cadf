"""What users install is optimised throughout. These tests configure builds, and compile nothing."""

import json
import re
import subprocess

from harness import BUILD, ROOT


def unoptimised_files(build):
    """Those whose last -O, which is the one that counts, is below -O2."""
    commands = json.loads((build / "compile_commands.json").read_text())
    assert len(commands) > 100
    return [entry["file"] for entry in commands
            if re.findall(r" -O(\S*)", " -O0 " + entry["command"])[-1] not in ("2", "3")]


def configure(build, *options):
    subprocess.run(["cmake", *options, "-B", build, "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON"], cwd=ROOT,
                   check=True, stdout=subprocess.DEVNULL, timeout=600)
    return build


def test_packages_and_installations_are_optimised(tmp_path):
    # Both `./dev package` and `./dev install` build with this function. Here it only says what it would run.
    script = 'install() { :; }; cmake() { echo "$@" >&2; }; source packaging/parts.sh; build_parts host'
    run = subprocess.run(["bash", "-ec", script], cwd=ROOT, check=True, capture_output=True, text=True)
    configuring, building = (line.split() for line in run.stderr.splitlines())
    presets = json.loads((ROOT / "CMakePresets.json").read_text())["configurePresets"]
    folders = {preset["name"]: preset["binaryDir"] for preset in presets}
    assert folders[configuring[1]] == "${sourceDir}/" + building[1]
    assert unoptimised_files(configure(tmp_path, *configuring)) == []


def test_a_plain_build_is_optimised(tmp_path):
    assert unoptimised_files(configure(tmp_path, "-G", "Ninja")) == []


def test_the_developers_build_optimises_only_some():
    assert unoptimised_files(BUILD)
