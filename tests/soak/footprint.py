"""What a lab holds: its daemons' memory and descriptors, and its devices' resources."""

import re
from collections import namedtuple
from pathlib import Path

from harness import children_of, is_running

Footprint = namedtuple("Footprint", "kib descriptors")


def measure_daemons(daemon, shared=True):
    """By name and process id, for cnuasd and all that it has started. Shared memory, such as rings and an
    accelerator's, is the programs' while they run, but must be given back when they end."""
    found = {}
    for pid in [daemon, *filter(is_running, children_of(daemon))]:
        status = Path(f"/proc/{pid}/status").read_text()
        descriptors = list(Path(f"/proc/{pid}/fd").iterdir())
        kib = sum(map(int, re.findall(r"(?:RssAnon|VmSwap):\s+(\d+)", status)))
        if shared:
            kib += int(re.search(r"RssShmem:\s+(\d+)", status)[1]) + sum(map(_kib_in_memfd, descriptors))
        found[f"{status.split()[1]} {pid}"] = Footprint(kib, len(descriptors))
    return found


def _kib_in_memfd(descriptor):
    try:
        return descriptor.stat().st_blocks // 2 if str(descriptor.readlink()).startswith("/memfd:") else 0
    except FileNotFoundError:
        return 0


def growth(before, after, allowed):
    """In words, whatever has grown by more than the Footprint `allowed`."""
    if before.keys() != after.keys():
        return [f"the daemons were {', '.join(before)}, and are {', '.join(after)}"]
    return [f"{name} went from {old} to {new} {unit}" for name in before
            for old, new, most, unit in zip(before[name], after[name], allowed, ("KiB", "descriptors"))
            if new > old + most]


def adapter_leftovers(lab, blades, only=None):
    """In words, whatever programs still hold, or just that kind of resource."""
    held = []
    for blade in blades:
        adapter = lab.adapter(blade)
        counts = {**adapter["resources"], "listeners": len(adapter["listeners"])}
        held += [f"{count} {kind} on {blade}" for kind, count in counts.items()
                 if count and only in (None, kind)]
    return held


def accelerator_leftovers(lab):
    held = [f"the accelerator of {gpu['blade']}" for gpu in lab.json("gpu")["accelerators"]
            if gpu["processes"]]
    held += [f"{port['lanes']} CnuasLink lanes at {port['label']}" for rack in lab.json("link")["switches"]
             for port in lab.json("link", "ports", rack["rack"])["ports"] if port["lanes"]]
    return held
