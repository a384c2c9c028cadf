"""Native InfiniBand beside RoCEv2, and a large fat tree beside ibsim."""

import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Mapping
from datetime import datetime
from pathlib import Path

from bench.figures import CNUAS, ROOT, Figure, Unavailable
from bench.limits import rate_beside, time_alone, time_beside
from bench.programs import TIMEOUT, Command, Lab, running_lab, started
from bench.verbs import MEBIBYTE_IN_GB, medians

FAT_TREE = str(ROOT / "examples" / "fat-tree.toml")
# Debian keeps OpenSM out of an ordinary user's PATH.
OPENSM = "/usr/sbin/opensm"


def bandwidth(lab: Lab, options: str = "") -> float:
    return lab.perftest(f"ib_write_bw {options} -m 4096 -s 65536 -n 30000 -N", 3) * MEBIBYTE_IN_GB


def seconds_to_sweep(launcher: Command, environment: Mapping[str, str]) -> float:
    """From OpenSM's own log, which leaves out the time that it takes to start and to exit."""
    with tempfile.TemporaryDirectory() as work:
        log = Path(work) / "opensm.log"
        subprocess.run([*launcher, OPENSM, "--once", "-f", log], check=True, capture_output=True, cwd=work,
                       env={**environment, "OSM_CACHE_DIR": work, "OSM_TMP_DIR": work}, timeout=TIMEOUT)
        stamps = re.findall(r"(\d+:\d+:\d+ \d+) .*(?:Setting IS_SM|SUBNET UP)", log.read_text())
    began, ended = (datetime.strptime(stamp, "%H:%M:%S %f") for stamp in stamps[:2])
    return (ended - began).total_seconds() % (24 * 3600)


def sweep_of_lab() -> float:
    with running_lab(FAT_TREE, "--no-sm") as lab:
        return seconds_to_sweep([CNUAS, "exec", "a0", "--"], lab.environment)


def sweep_of_ibsim(topology: str) -> float:
    environment = {**os.environ, "IBSIM_SOCKNAME": f"cnuas-bench-{os.getpid()}",
                   "SIM_HOST": re.findall(r'Ca\s+1 "(\S+)"\s+# "a0 rxe0"', topology)[0]}
    with tempfile.NamedTemporaryFile("w") as file:
        file.write(topology)
        file.flush()
        command = ["stdbuf", "-oL", "ibsim", "-s", "-n", "-N", "4096", "-S", "256", "-P", "20000", file.name]
        with started(command, environment) as ibsim:
            if not any("simulator ready" in line for line in ibsim.stdout or []):
                raise RuntimeError("ibsim did not start")
            return seconds_to_sweep(["ibsim-run"], environment)


def measure() -> Iterator[Figure]:
    with running_lab("--link-layer", "ib") as native, running_lab() as roce:
        ours, peer = medians(lambda: bandwidth(native), lambda: bandwidth(roce, "-x 1"))
    yield Figure("ib_write_bw on InfiniBand, 64 KiB", ours, "GB/s", ">=", 0.7 * peer,
                 f"0.7 x RoCEv2 at {peer:.2f} GB/s", limit=rate_beside(peer, 0.85))

    with running_lab(FAT_TREE) as lab:
        lab.pairs("ibv_rc_pingpong -c", ("a0", "bl31"))
        yield Figure("2,048 adapters up and routed", lab.seconds_to_start, "s", "<=", 10,
                     limit=time_alone(0.4))
        yield Figure("peak memory, after a pingpong across them", lab.peak_megabytes(), "MB", "<=", 1000,
                     limit=200)

    if not shutil.which("ibsim") or not shutil.which(OPENSM):
        raise Unavailable("OpenSM or ibsim (Debian's opensm and ibsim-utils) is missing")
    with running_lab(FAT_TREE, "--no-sm") as lab:
        topology = lab.cnuas("exec", "a0", "--", "/usr/sbin/ibnetdiscover")
    ours, peer = medians(sweep_of_lab, lambda: sweep_of_ibsim(topology))
    yield Figure("OpenSM's first sweep of them", ours, "s", "<=", peer, "the same under ibsim",
                 limit=time_beside(peer, 0.7))
