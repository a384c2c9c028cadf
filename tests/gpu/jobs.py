"""What the tests of CnuasCCL and OpenSHMEM share."""

import json

LONG = 600
# Sixteen accelerators in rack a, so that any job fits on one switch, and eight in rack b.
TWO_RACKS = """version = 1
[[rack]]
name = "a"
blades = 16
[[rack]]
name = "b"
[[link]]
from = "a"
to = "b"
"""
# The lab's path and the ranks' environment for each way in which bytes can travel.
TRANSPORTS = {"fast": ("fast", {}),
              "switched": ("switched", {"NCCL_ALGO": "Ring"}),
              "offload": ("switched", {}),
              "rdma": ("fast", {"NCCL_P2P_DISABLE": 1})}


def across_racks(ranks):
    """Ranks go to each rack in turn."""
    return ",".join(f"{'ab'[rank % 2]}{rank // 2}" for rank in range(ranks))


def launch(lab, ranks, *command, blades=None, **options):
    where = ["--blades", blades] if blades else []
    return lab.cnuas("launch", "-n", ranks, *where, "--", *command, **{"timeout": LONG, **options})


def passes(lab, ranks, *command, **options):
    job = launch(lab, ranks, *command, **options)
    assert job.stdout == "passed\n" * ranks, job


def traffic(lab):
    """The bytes that each fabric has carried so far."""
    links = lab.json("link")["switches"]
    totals = {path: sum(rack[f"{path}_bytes"] for rack in links)
              for path in ("fast", "switched", "offloaded")}
    ports = [port for rack in "ab" for port in lab.json("switch", "counters", rack)["ports"]]
    return {**totals, "rdma": sum(port["rx_bytes"] for port in ports)}


def carried(lab, work):
    before = traffic(lab)
    work()
    return {path: total - before[path] for path, total in traffic(lab).items()}


def check_transport(labs, program, transport, ranks, *checks):
    """The counters must show that the bytes went that way, and no other."""
    path, environment = TRANSPORTS[transport]
    lab = labs(path)
    moved = carried(lab, lambda: passes(lab, ranks, program, *checks, env=environment))
    if ranks == 1:
        assert not any(moved.values())
        return
    main = "switched" if transport == "offload" else transport
    assert moved[main] > 1 << 20, json.dumps(moved)
    assert (moved["offloaded"] > 0) == (transport == "offload" and ranks > 2)
    for other in {"fast", "switched", "rdma"} - {main}:
        # Doorbells for the fast path cross the switch.
        assert moved[other] <= (moved[main] / 20 if other == "switched" else 0), json.dumps(moved)
