"""Rack management: how soon it is ready, what it costs when idle, and how fast Redfish answers."""

import base64
import http.client
import json
import socket
import ssl
import statistics
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from bench.figures import ROOT, Figure, Unavailable
from bench.limits import time_alone
from bench.programs import Lab, running_lab

ONE_RACK = ("--manage", "--blades", ",".join(f"a{number}" for number in range(8)))
STARTS = 3
IDLE_SECONDS = 8
CHANGES = 4
GETS = 500
SENSOR = "/redfish/v1/Chassis/chassis/Sensors/voltage_psu5_input_voltage"


class Redfish:
    """One kept connection to the rack controller."""

    def __init__(self, lab: Lab) -> None:
        rack = json.loads(lab.cnuas("bmc", "list", "--json"))[0]
        self.directory = Path(rack["directory"])
        secret = base64.b64encode(f"{rack['user']}:{rack['password']}".encode())
        self.headers = {"Authorization": f"Basic {secret.decode()}"}
        self.trust = ssl.create_default_context(cafile=rack["certificate"])
        address = rack["redfish"].removeprefix("https://")
        self.connection = http.client.HTTPSConnection(address, context=self.trust)

    def get(self, path: str) -> Any:
        self.connection.request("GET", path, headers=self.headers)
        return json.loads(self.connection.getresponse().read())

    def milliseconds_per_get(self) -> list[float]:
        times = []
        for _ in range(GETS):
            began = time.perf_counter()
            self.get(SENSOR)
            times.append(1000 * (time.perf_counter() - began))
        return sorted(times)

    def turn_to_mock_up(self) -> None:
        """From now on it asks the peer: a server with the same certificate that sends one fixed answer."""
        body = json.dumps(self.get(SENSOR)).encode()
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(self.directory / "certificate.pem", self.directory / "key.pem")
        listener = socket.create_server(("127.0.0.1", 0))

        def serve() -> None:
            with listener, tls.wrap_socket(listener.accept()[0], server_side=True) as client:
                while client.recv(4096):
                    client.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body))

        self.connection = http.client.HTTPSConnection(*listener.getsockname(), context=self.trust)
        threading.Thread(target=serve, daemon=True).start()


def family_of(process: Path) -> list[Path]:
    children = (process / "task" / process.name / "children").read_text().split()
    return [process, *(member for child in children for member in family_of(Path("/proc") / child))]


def cpu_seconds(processes: list[Path]) -> float:
    return sum(int(thread.read_text().split()[0]) for process in processes
               for thread in process.glob("task/*/schedstat")) / 1e9


def megabytes(processes: list[Path], measure: str) -> float:
    return sum(int((process / "smaps_rollup").read_text().partition(f"\n{measure}:")[2].split()[0])
               for process in processes) * 1024 / 1e6


def seconds_to_show_a_change(lab: Lab, redfish: Redfish) -> Iterator[float]:
    for change in range(CHANGES):
        state, volts = [("off", 0), ("on", 230)][change % 2]
        # Each change comes just after the module was read, which is the worst moment.
        began = time.perf_counter()
        lab.cnuas("shelf", "mains", "a", state)
        while redfish.get(SENSOR)["Reading"] != volts:
            time.sleep(0.01)
        yield time.perf_counter() - began


def measure() -> Iterator[Figure]:
    if not (ROOT / "build/bin/cnuas-bmcd").exists():
        raise Unavailable("management is not built; run ./dev manage")
    starts = []
    for _ in range(STARTS - 1):
        with running_lab(*ONE_RACK) as lab:
            starts.append(lab.seconds_to_start)

    with running_lab(*ONE_RACK) as lab:
        starts.append(lab.seconds_to_start)
        yield Figure(f"one managed rack up (median of {STARTS})", statistics.median(starts), "s", "<=", 5,
                     limit=time_alone(2.3))
        time.sleep(2)
        processes = family_of(lab.process)
        before = cpu_seconds(processes)
        time.sleep(IDLE_SECONDS)
        share = 100 * (cpu_seconds(processes) - before) / IDLE_SECONDS
        yield Figure(f"idle CPU of its {len(processes)} processes", share, "% of a core", "<=", 15,
                     limit=time_alone(4))
        yield Figure("their resident memory, added up", megabytes(processes, "Rss"), "MB", "<=", 1000,
                     f"{megabytes(processes, 'Pss'):.0f} MB with shared pages counted once")

        redfish = Redfish(lab)
        yield Figure(f"a shelf's change shows in Redfish (worst of {CHANGES})",
                     max(seconds_to_show_a_change(lab, redfish)), "s", "<=", 5, limit=time_alone(2))
        ours = redfish.milliseconds_per_get()
        redfish.turn_to_mock_up()
        peer = redfish.milliseconds_per_get()
        for name, rank, usual in (("median", GETS // 2, 0.8), ("99th percentile", GETS * 99 // 100, 3)):
            yield Figure(f"sensor GET on a kept connection, {name}", ours[rank], "ms", "<=", 10,
                         f"a static mock-up takes {peer[rank]:.2f} ms", limit=time_alone(usual))
