"""Records a mains cut with `cnuas facility bridge`."""

import re
import signal

from twin_support import CAMPUS

SHELF = "/Campus/Buildings/DC1/DH1/Row2/Rack9/Shelf"


def samples(scene, prim, name):
    """The values over time of the first prim of that name, from the file's text; None where blocked."""
    if not scene.exists():
        return []
    body = scene.read_text().partition(f'def Xform "{prim}" {{')[2]
    found = re.search(rf"cnuas:{name}\.timeSamples = {{(.*)}}", body)
    return [None if value == "None" else float(value) for value in re.findall(r": (\S+),", found[1])]


def start_bridge(lab, name="live.usda"):
    bridge = lab.spawn("cnuas", "facility", "bridge", lab.product.share(CAMPUS), "-o", name, "--interval", 1)
    scene = lab.work / name

    def await_latest(prim, attribute, condition):
        bridge.wait_until(lambda: any(map(condition, samples(scene, prim, attribute)[-1:])),
                          f"a change in {prim}'s {attribute}")
    await_latest("Shelf", "mainsOk", bool)
    return bridge, scene, await_latest


def record_mains_cut(lab):
    """6 kW on mains, then on battery with one BBU pulled, then on mains again."""
    lab.cnuas("shelf", "load", "a", 6000)
    bridge, scene, await_latest = start_bridge(lab)
    await_latest("Shelf", "outputPowerW", lambda watts: watts == 6000)
    lab.cnuas("shelf", "mains", "a", "off")
    await_latest("Shelf", "outputPowerW", lambda watts: watts == 0)
    lab.cnuas("shelf", "pull", "a", "bbu5")
    await_latest("BBU5", "present", lambda present: not present)
    await_latest("BBU0", "chargePercent", lambda charge: (charge or 100) < 99.5)
    lab.cnuas("shelf", "mains", "a", "on")
    await_latest("BBU0", "charging", bool)
    await_latest("Shelf", "mainsOk", bool)  # that sweep may have read the supplies before the mains returned
    bridge.send_signal(signal.SIGINT)
    bridge.wait()
    return scene
