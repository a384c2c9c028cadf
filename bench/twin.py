"""The timing scheduler, and building the campus's scene. Each is the CPU time of a whole command."""

import json
import resource
import statistics
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

from bench.figures import CNUAS, ROOT, Figure
from bench.limits import rate_alone, time_alone, time_beside

RUNS = 5
CAMPUS = ROOT / "examples" / "campus.toml"
EXAMPLE = ROOT / "examples" / "timing" / "training-step.toml"
# Eight blades send to one another at random, which keeps the adapters 70% busy.
SENDER = """
[[pipeline]]
name = "from {0}"
jobs = 100000
arrivals = "poisson"
interval = "520 ns"
stage = [
  {{ component = "guest_cpu", on = "{0}", instructions = 2000 }},
  {{ name = "fetch", component = "pcie", on = "{0} out", bytes = 4096 }},
  {{ name = "send", component = "nic", on = "{0} out", bytes = 4096 }},
  {{ component = "switch", bytes = 4096 }},
  {{ name = "receive", component = "nic", on = "{1} in", bytes = 4096 }},
  {{ name = "deliver", component = "pcie", on = "{1} in", bytes = 4096 }},
]
"""


def cpu_seconds_so_far() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def timed(*arguments: str | Path) -> tuple[float, str]:
    times = []
    for _ in range(RUNS):
        began = cpu_seconds_so_far()
        printed = subprocess.check_output([CNUAS, *arguments], stderr=subprocess.DEVNULL, text=True)
        times.append(cpu_seconds_so_far() - began)
    return statistics.median(times), printed


def event_rate(name: str, pipelines: str, folder: Path, usual: float) -> Figure:
    (folder / "pipelines.toml").write_text(pipelines)
    seconds, printed = timed("timing", "run", folder / "pipelines.toml", "--json", "--events", "0")
    rate = json.loads(printed)["event_count"] / seconds
    return Figure(f"timing events, {name}", rate, "a second", ">=", 5e6, limit=rate_alone(usual))


def ten_times_the_racks() -> str:
    """The example with nine more copies of each building and its yards, on a wider site."""
    text = CAMPUS.read_text().replace("size = [1000, 800]", "size = [10000, 800]")
    tables = [table for table in text.split("\n\n") if table.startswith("[[") and '"DC' in table]
    for copy in range(1, 10):
        for table in tables:
            before, _, after = table.replace('"DC', f'"{copy}DC').partition("\nat = [")
            east, _, rest = after.partition(",")
            moved = f"\n{before}\nat = [{int(east) + 1000 * copy},{rest}\n"
            text += moved.replace('rack = "', f'rack = "{copy}')
    return text


def measure() -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        senders = "version = 1\n" + "".join(SENDER.format(blade, (blade + 1) % 8) for blade in range(8))
        yield event_rate("eight random senders", senders, folder, usual=10e6)
        yield event_rate("the same, overloaded", senders.replace("520 ns", "100 ns"), folder, usual=8e6)
        longer = EXAMPLE.read_text().replace("jobs = 8", "jobs = 700000")
        yield event_rate("the example, with joins", longer, folder, usual=19e6)

        scene = folder / "campus.usda"
        seconds, _ = timed("facility", "build", CAMPUS, "-o", scene)
        megabytes = scene.stat().st_size / 1e6
        yield Figure("building the example campus", seconds, "s", "<=", 1, limit=time_alone(0.04))
        yield Figure("its scene", megabytes, "MB", "<=", 5)

        larger = folder / "larger.toml"
        larger.write_text(ten_times_the_racks())
        racks = json.loads(subprocess.check_output([CNUAS, "facility", "load", larger, "--json"]))["racks"]
        slower, _ = timed("facility", "build", larger, "-o", scene)
        yield Figure(f"building {racks:,} racks", slower, "s", "<=", 12 * seconds, "12 x the example",
                     limit=time_beside(seconds, 8))
        yield Figure("its scene", scene.stat().st_size / 1e6, "MB", "<=", 12 * megabytes, "12 x the example")
