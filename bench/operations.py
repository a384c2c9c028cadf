"""How long a request holds up a large lab's packets, and how long Prometheus waits for it."""

import json
import select
import socket
import tempfile
import time
import urllib.request
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from bench import limits
from bench.figures import CNUAS, Figure
from bench.programs import TIMEOUT, Lab, running_lab, started

TRIES = 3
Arguments = Mapping[str, str | int | float]


@contextmanager
def fat_tree(blades: int, radix: int, *options: str) -> Iterator[Lab]:
    with tempfile.NamedTemporaryFile("w", suffix=".toml") as lab_file:
        print(f"version = 1\n[fat_tree]\nblades = {blades}\nradix = {radix}", file=lab_file, flush=True)
        with running_lab(lab_file.name, *options) as lab:
            yield lab


def requests_to(lab: Lab, is_infiniband: bool) -> dict[str, Arguments]:
    blade = {"blade": lab.status["blades"][-1]["name"]}
    switch = {"switch": lab.status["switches"][0]["switch"]}
    rack = {"rack": lab.status["blades"][0]["rack"]}
    everywhere = "status hosts ps traffic samples blade why fault switch gpu link shelf bmc".split()
    requests: dict[str, Arguments] = {name: {} for name in everywhere}
    requests |= {name: blade for name in ("addr", "nic", "capture")}
    requests |= {f"switch {name}": switch for name in ("ports", "counters", "fdb", "dcb", "queues")}
    requests |= {"fault add": blade | {"loss": 0.5}, "fault clear": {}}
    if rack["rack"]:
        requests |= {f"link {name}": rack for name in ("ports", "fdb", "telemetry")}
    if is_infiniband:
        requests |= {"subnet": {}, "subnet groups": {}, "subnet routes": switch}
    return requests


def connected(path: str) -> socket.socket:
    connection = socket.socket(socket.AF_UNIX)
    connection.settimeout(TIMEOUT)
    connection.connect(path)
    return connection


def longest_wait(control: socket.socket, request: bytes,
                 probe: socket.socket | None) -> tuple[float, bytes]:
    """Makes the request, and meanwhile keeps asking `probe`. Gives the longest wait, and the reply."""
    control.sendall(request)
    reply, longest = bytearray(), 0.0
    while not reply.endswith(b"\n"):
        if probe:
            began = time.perf_counter()
            probe.sendall(b"{}\n")
            probe.recv(4096)
            longest = max(longest, time.perf_counter() - began)
        if not probe or select.select([control], [], [], 0)[0]:
            piece = control.recv(1 << 18)
            assert piece, "the daemon has gone"
            reply += piece
    assert reply.startswith(b'{"result"'), reply
    return longest, bytes(reply)


def milliseconds_held(lab: Lab, operation: str, arguments: Arguments, probe: socket.socket | None) -> float:
    """At most the data thread's processor time for the whole request. With `probe`, a switch that answers on
    that thread, the request is made again, and it is also at most the longest wait for the switch."""
    request = json.dumps({"operation": operation, "arguments": arguments}).encode() + b"\n"
    with connected(f"{lab.status['directory']}/control.sock") as control:
        before = lab.cpu_seconds()
        longest_wait(control, request, None)
        time.sleep(0.01)  # Linux adds to a thread's time when it goes to sleep
        whole = lab.cpu_seconds() - before
        return 1000 * (min(whole, longest_wait(control, request, probe)[0]) if probe else whole)


def milliseconds_held_by_sweep(lab: Lab, probe: socket.socket) -> float:
    """A sweep goes on after its request is answered, so this asks about it until it has ended."""
    def ask(operation: str) -> tuple[float, bytes]:
        return longest_wait(control, json.dumps({"operation": operation}).encode() + b"\n", probe)

    with connected(f"{lab.status['directory']}/control.sock") as control:
        longest, reply = ask("subnet sweep")
        while b'"sweeping"' in reply:
            wait, reply = ask("subnet")
            longest = max(longest, wait)
    return 1000 * longest


def measure_holds(adapters: int, radix: int, link_layer: str, target: float, usual: float) -> Figure:
    with fat_tree(adapters, radix, "--link-layer", link_layer) as lab:
        sockets = lab.cnuas("switch", "sockets", lab.status["switches"][0]["switch"]).strip()
        with connected(f"{sockets}/management.sock") as probe:
            held = {name: min(milliseconds_held(lab, name, arguments, probe) for _ in range(TRIES))
                    for name, arguments in requests_to(lab, link_layer == "ib").items()}
            if link_layer == "ib":
                held["subnet sweep"] = min(milliseconds_held_by_sweep(lab, probe) for _ in range(TRIES))
        # Only the first entry to a blade does any work.
        held["enter"] = min(milliseconds_held(lab, "enter", {"blade": blade["name"]}, None)
                            for blade in lab.status["blades"][:TRIES])
    worst = max(held, key=lambda name: held[name])
    return Figure(f"{adapters:,} adapters: longest hold of the data thread", held[worst], "ms", "<=", target,
                  f"`{worst}`, of {len(held)} requests; `status` {held['status']:.1f} ms",
                  limits.time_alone(usual))


def measure_metrics() -> Figure:
    with fat_tree(8192, 128) as lab, started([CNUAS, "serve", "--json"], lab.environment) as server:
        assert server.stdout
        address = json.loads(server.stdout.readline())["url"].replace("/?", "/metrics?")
        times = []
        for _ in range(TRIES):
            began = time.perf_counter()
            with urllib.request.urlopen(address, timeout=TIMEOUT) as response:
                text = response.read()
            times.append(time.perf_counter() - began)
    assert text.count(b"\ncnuas_nic_rx_bytes_total{") == 8192
    return Figure("/metrics for 8,192 blades", min(times), "s", "<=", 3, f"{len(text) / 1e6:.0f} MB",
                  limits.time_alone(1))


def measure() -> Iterator[Figure]:
    yield measure_holds(2048, 64, "ib", target=5, usual=3)
    yield measure_holds(16384, 128, "roce", target=15, usual=7)
    yield measure_metrics()
