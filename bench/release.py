"""Programs of the latest release, built from git history, so that they can run beside today's."""

import shutil
import subprocess
from pathlib import Path

from bench.figures import ROOT, Unavailable

COMMIT = "50f8cfa"


def program(name: str) -> Path:
    """Built once, under build/, with the release's own default settings."""
    source = ROOT / "build" / f"release-{COMMIT}"
    built = source / "build" / "bin" / name
    if built.exists():
        return built
    archive = subprocess.run(["git", "archive", COMMIT], cwd=ROOT, capture_output=True, check=False)
    if archive.returncode != 0:
        raise Unavailable(f"commit {COMMIT} is not in this checkout's history")
    shutil.rmtree(source, ignore_errors=True)
    source.mkdir(parents=True)
    subprocess.run(["tar", "-x"], cwd=source, input=archive.stdout, check=True)
    for command in ["cmake", "--preset", "default"], ["cmake", "--build", "build", "--target", name]:
        subprocess.run(command, cwd=source, stdout=subprocess.DEVNULL, check=True)
    return built
