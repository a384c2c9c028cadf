"""What an open web UI costs the lab, and how soon it shows things."""

import json
import statistics
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager

from selenium.webdriver.chrome.webdriver import WebDriver

from bench.browser import chromium
from bench.figures import CNUAS, Figure
from bench.limits import rate_beside, time_alone
from bench.programs import Lab, running_lab, started
from bench.verbs import MANY_RUNS, bandwidth, medians

LOADS = 5
CHANGES = 10
THIRTY_TWO_RACKS = "version = 1\n[fat_tree]\nblades = 256\nradix = 16\n"

# Gives the time of the first frame that is drawn after the selector matches, or stops matching.
WHEN_DRAWN = """
const [selector, wanted, done] = arguments;
const look = () => !!document.querySelector(selector) === wanted
    ? requestAnimationFrame(() => setTimeout(() => done([Date.now(), performance.now()])))
    : setTimeout(look, 5);
look();
"""
LIVE_PICTURE = ".view:not(.stale) .floor .socket.up:not(.peer *)"


def when_drawn(page: WebDriver, selector: str, wanted: bool = True) -> tuple[float, float]:
    """In seconds: by the wall clock, and since the browser began to load the page."""
    wall, since_load = page.execute_async_script(WHEN_DRAWN, selector, wanted)
    return wall / 1000, since_load / 1000


@contextmanager
def served(lab: Lab) -> Iterator[str]:
    with started([CNUAS, "serve", "--json"], lab.environment) as server:
        assert server.stdout
        yield json.loads(server.stdout.readline())["url"]


def load(page: WebDriver, url: str) -> float:
    page.get("about:blank")
    page.get(url)
    return when_drawn(page, LIVE_PICTURE)[1]


def change(lab: Lab, page: WebDriver, number: int) -> float:
    """Made from the command line, which the server hears nothing of, and at any point between its looks."""
    time.sleep(0.5 * number / CHANGES)
    is_cut = number % 2 == 0
    began = time.time()
    lab.cnuas("switch", "link", "a", "5", "down" if is_cut else "up")
    return when_drawn(page, ".floor .cut", is_cut)[0] - began


def measure_lab(page: WebDriver, name: str, *arguments: str) -> Iterator[Figure]:
    with running_lab(*arguments) as lab, served(lab) as url:
        loads = [load(page, url) for _ in range(LOADS)]
        yield Figure(f"{name}: page usable (slowest of {LOADS})", max(loads), "s", "<=", 1,
                     limit=time_alone(0.55))
        changes = [change(lab, page, number) for number in range(CHANGES)]
        yield Figure(f"{name}: change shown (slowest of {CHANGES})", max(changes), "s", "<=", 1,
                     f"median {statistics.median(changes):.2f} s", limit=time_alone(0.47))

        def closed() -> float:
            page.get("about:blank")
            return bandwidth(lab)

        def opened() -> float:
            load(page, url)
            return bandwidth(lab)

        alone, watched = medians(closed, opened, rounds=MANY_RUNS)
        yield Figure(f"{name}: bandwidth lost to the open UI", 100 * (1 - watched / alone), "%", "<=", 5,
                     f"{watched:.2f} GB/s, against {alone:.2f} with the page closed",
                     limit=100 * (1 - rate_beside(1, 1)))


def measure() -> Iterator[Figure]:
    with chromium() as page, tempfile.NamedTemporaryFile("w", suffix=".toml") as lab_file:
        print(THIRTY_TWO_RACKS, file=lab_file, flush=True)
        yield from measure_lab(page, "2 racks")
        yield from measure_lab(page, "32 racks", lab_file.name)
