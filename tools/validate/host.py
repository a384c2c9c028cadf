"""Questions to the machine: what it is, what it has, and which tests exist."""

import os
import platform
import re
import subprocess
from pathlib import Path

from .plan import Plan

PATIENCE_SECONDS = 120


def ask(command: str) -> str | None:
    """What a shell command prints, or None if it fails."""
    try:
        done = subprocess.run(["bash", "-o", "pipefail", "-c", command], stdin=subprocess.DEVNULL,
                              capture_output=True, errors="replace", timeout=PATIENCE_SECONDS)
    except subprocess.TimeoutExpired:
        return None
    return (done.stdout or done.stderr).strip() if done.returncode == 0 else None


def describe_host() -> dict[str, str]:
    processor = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    changes = ask("git status --porcelain")
    return {
        "commit": ask("git rev-parse HEAD") or "unknown",
        "uncommitted changes": "unknown" if changes is None else changes or "none",
        "host": platform.node(),
        "system": platform.freedesktop_os_release()["PRETTY_NAME"],
        "kernel": f"{platform.release()} {platform.machine()}",
        "processor": processor[1] if processor else "unknown",
        "cores": str(len(os.sched_getaffinity(0))),
        "memory": f"{os.sysconf('SC_PHYS_PAGES') * os.sysconf('SC_PAGE_SIZE') / 2**30:.1f} GiB",
        "load at the start": f"{os.getloadavg()[0]:.2f}",
        "user": "root" if os.geteuid() == 0 else "unprivileged",
        "/dev/kvm": "usable" if os.access("/dev/kvm", os.R_OK | os.W_OK) else "not usable",
    }


def tool_versions(plan: Plan) -> dict[str, str]:
    return {name: (ask(command) or "not found").splitlines()[0] for name, command in plan.tools.items()}


def unlisted_tests(plan: Plan) -> list[str]:
    """A test that somebody forgot to put in a suite must not go unnoticed."""
    found = []
    for command in plan.inventory:
        if listing := ask(command):
            found += [test for test in listing.split() if not plan.covers(test)]
        else:
            found.append(f"unknown, because this failed: {command}")
    return found
