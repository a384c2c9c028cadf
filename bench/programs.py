"""Runs a lab, and pairs of server and client programs on it, for the benchmarks."""

import json
import os
import subprocess
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from bench.figures import CNUAS

TIMEOUT = 600
Command = Sequence[str | Path]


class Lab:
    def __init__(self, directory: str, arguments: Sequence[str]) -> None:
        self.environment = {**os.environ, "CNUAS_DIR": directory}
        began = time.perf_counter()
        self.status = json.loads(self.cnuas("up", *arguments, "--json"))
        self.seconds_to_start = time.perf_counter() - began
        self.process = Path("/proc") / str(self.status["pid"])

    def cnuas(self, *arguments: str | Path) -> str:
        return subprocess.check_output([CNUAS, *arguments], env=self.environment, text=True, timeout=TIMEOUT)

    def cpu_seconds(self) -> float:
        return int((self.process / "schedstat").read_text().split()[0]) / 1e9

    def peak_megabytes(self) -> float:
        return int((self.process / "status").read_text().partition("VmHWM:")[2].split()[0]) * 1024 / 1e6

    def pairs(self, command: str, *blades: tuple[str, str]) -> list[str]:
        """Runs `command` on each (server, client) at once, and gives what the clients print."""
        def on(blade: str, *more: str) -> Command:
            return [CNUAS, "exec", blade, "--", *command.split(), *more]
        return run_pairs([(on(server), on(client, server)) for server, client in blades], self.environment)

    def perftest(self, command: str, column: int, server: str = "a1", client: str = "a0") -> float:
        """One number from the row of results."""
        lines = self.pairs(f"{command} -F", (server, client))[0].splitlines()
        header = next(index for index, line in enumerate(lines) if "#bytes" in line)
        return float(next(line for line in lines[header:] if line.split()[0].isdigit()).split()[column])


@contextmanager
def running_lab(*arguments: str) -> Iterator[Lab]:
    with tempfile.TemporaryDirectory() as directory:
        lab = Lab(directory, arguments)
        try:
            yield lab
        finally:
            lab.cnuas("down")


@contextmanager
def started(command: Command, environment: Mapping[str, str]) -> Iterator["subprocess.Popen[str]"]:
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
                          text=True) as process:
        try:
            yield process
        finally:
            process.kill()


def output_of(process: "subprocess.Popen[str]") -> str:
    output = process.communicate(timeout=TIMEOUT)[0]
    if process.returncode != 0:
        raise RuntimeError(f"{process.args!r} failed:\n{output}")
    return output


def listens(process: "subprocess.Popen[str]") -> bool:
    folder = Path("/proc") / str(process.pid)
    try:
        own = {os.readlink(fd) for fd in (folder / "fd").iterdir()}
    except FileNotFoundError:  # it closed a file while we looked
        return False
    rows = [line.split() for table in folder.glob("net/tcp*") for line in table.read_text().splitlines()]
    return any(row[3] == "0A" and f"socket:[{row[9]}]" in own for row in rows)


def run_pairs(pairs: Sequence[tuple[Command, Command]], environment: Mapping[str, str]) -> list[str]:
    with ExitStack() as running:
        servers = [running.enter_context(started(server, environment)) for server, _ in pairs]
        deadline = time.monotonic() + TIMEOUT
        for server in servers:
            while server.poll() is None and time.monotonic() < deadline and not listens(server):
                time.sleep(0.01)
        clients = [running.enter_context(started(client, environment)) for _, client in pairs]
        outputs = [output_of(process) for process in clients + servers]
    return outputs[:len(clients)]
