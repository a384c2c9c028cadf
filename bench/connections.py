"""rdma_cm connections opened and closed, each with a queue pair at both ends."""

import socket
import statistics
import time
from collections.abc import Iterator

from bench.figures import CNUAS, ROOT, Figure, Unavailable
from bench.limits import time_alone
from bench.programs import Lab, output_of, running_lab, started

CHURN = ROOT / "build" / "tests" / "connection_churn"
COUNT = 1000
RUNS = 3


def over_rdma_cm(lab: Lab, at_once: int) -> float:
    with started([CNUAS, "exec", "a0", "--", CHURN, str(COUNT)], lab.environment) as server:
        assert server.stdout is not None
        server.stdout.readline()
        seconds = float(lab.cnuas("exec", "b0", "--", CHURN, str(COUNT), "a0", str(at_once)))
        output_of(server)
    return seconds


def over_tcp() -> float:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        began = time.perf_counter()
        for _ in range(COUNT):
            with socket.create_connection(listener.getsockname()):
                listener.accept()[0].close()
        return time.perf_counter() - began


def measure() -> Iterator[Figure]:
    if not CHURN.exists():
        raise Unavailable(f"{CHURN} was not built; it needs librdmacm-dev")
    peer = f"loopback TCP in one process takes {over_tcp():.3f} s"
    for link_layer in ("roce", "ib"):
        with running_lab("--link-layer", link_layer) as lab:
            for manner, at_once in (("one by one", 1), ("all held open", COUNT)):
                seconds = statistics.median(over_rdma_cm(lab, at_once) for _ in range(RUNS))
                yield Figure(f"{COUNT:,} connections, {link_layer}, {manner}", seconds, "s", "<=", 2, peer,
                             limit=time_alone(0.8))
