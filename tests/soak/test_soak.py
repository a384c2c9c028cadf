"""One short storm of the soak, on each link layer. `./dev soak` is the real thing."""

import math
from concurrent.futures import ThreadPoolExecutor

from footprint import Footprint, measure_daemons
from soak import Soak


def weather_a_storm(soak):
    soak.start()
    soak.stop()
    before = measure_daemons(soak.daemon)
    soak.start()
    soak.storm(3)
    soak.recover()
    soak.stay_quiet(0.5)
    soak.stop()
    # It is too short for memory to settle.
    soak.check_flat_since(before, Footprint(kib=math.inf, descriptors=0))
    return sum(soak.tally.faults.values())


def test_every_workload_survives_a_storm(make_lab):
    soaks = [Soak(make_lab("--link-layer", layer), seed=1, pause_ms=100) for layer in ("roce", "ib")]
    # Side by side, since most of the time goes in waiting for the connection manager's timers.
    with ThreadPoolExecutor() as pool:
        assert min(pool.map(weather_a_storm, soaks)) > 0
