"""Drives the built product as its users do: through the command line, and without root.

When pytest runs as root, every process runs as `nobody`, from a copy of the build that anybody can read.
conftest.py turns these classes into fixtures.
"""

import json
import os
import pwd
import re
import selectors
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
# ./dev sanitize-threads sets this, so that ThreadSanitizer's reports go to files.
TSAN_OPTIONS = os.environ.get("CNUAS_TEST_TSAN_OPTIONS")
# ./dev coverage sets this, and the instrumented programs count their lines there.
PROFILE_FILE = os.environ.get("CNUAS_TEST_PROFILE_FILE")
BUILD = ROOT / ("build-threads" if TSAN_OPTIONS else "build-coverage" if PROFILE_FILE else "build")
IS_ROOT = os.geteuid() == 0
SETPRIV = shutil.which("setpriv")
# Only a hang should reach it, also with many tests at once on a machine that is busy with other work.
TIMEOUT = 180
# The prefix of an rdma-core whose programs and libraries are to be used in place of the system's.
OTHER_RDMA_CORE = os.environ.get("CNUAS_TEST_RDMA_CORE")
TWO_ADAPTERS = """
version = 1
[[rack]]
name = "a"
blades = 3
adapters_per_blade = 2
"""


def wait_until(condition, what, timeout=TIMEOUT):
    """Polls `condition` and gives its first true value. `what` completes "timed out waiting for ..."."""
    began = time.monotonic()
    while not (value := condition()):
        waited = time.monotonic() - began
        assert waited < timeout, f"timed out waiting for {what}"
        # Most conditions start a program, which takes processor time from whatever is being waited for.
        time.sleep(min(0.005 + waited / 4, 0.25))
    return value


def is_running(pid):
    """False for a zombie too, since a container may have nothing that reaps orphans."""
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] not in "ZX"
    except (FileNotFoundError, ProcessLookupError):
        return False


def is_asleep(pid):
    """Whether each of its threads is waiting, and so has dealt with all that has woken it so far."""
    return all(stat.read_text().rpartition(")")[2].split()[0] == "S"
               for stat in Path(f"/proc/{pid}/task").glob("*/stat"))


def children_of(pid):
    return [int(child) for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


def open_files_of(pid):
    """What its descriptors lead to, as in "socket:[1234]". One may close while they are being read."""
    targets = []
    for link in Path(f"/proc/{pid}/fd").iterdir():
        with suppress(FileNotFoundError):
            targets.append(os.readlink(link))
    return targets


def write(path, text):
    """Text is written as it is, with no change to its line endings."""
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


def without_lab(*arguments, status=0, env=None):
    """Runs a command of `cnuas` that needs no lab, as ourselves. A `status` of None allows any."""
    # `cnuas sim` takes SimAI's variables, which whoever runs the tests may have set.
    variables = {name: value for name, value in os.environ.items() if not name.startswith("AS_")}
    done = subprocess.run([BUILD / "bin" / "cnuas", *map(str, arguments)], env={**variables, **(env or {})},
                          timeout=2 * TIMEOUT, capture_output=True, text=True, errors="replace",
                          start_new_session=True)
    assert status is None or done.returncode == status, done.stderr
    return done


def refusal_of(*arguments, **options):
    """The message for bad input, with which nothing may go to standard output."""
    done = without_lab(*arguments, status=2, **options)
    assert done.stdout == ""
    return done.stderr


class Process:
    """A command in a process group of its own. Its output goes to files, so it never blocks on a pipe."""

    def __init__(self, command, **options):
        self.command = [str(word) for word in command]
        self._out, self._err = tempfile.TemporaryFile(), tempfile.TemporaryFile()
        options = {"stdin": subprocess.DEVNULL, "stdout": self._out, "stderr": self._err, **options}
        self.popen = subprocess.Popen(self.command, start_new_session=True, **options)
        self.pid = self.popen.pid

    @staticmethod
    def _text(file):
        return os.pread(file.fileno(), os.fstat(file.fileno()).st_size, 0).decode(errors="replace")

    @property
    def stdout(self):
        return self._text(self._out)

    @property
    def stderr(self):
        return self._text(self._err)

    @property
    def output(self):
        return self.stdout + self.stderr

    @property
    def returncode(self):
        """None while it runs; minus the signal's number if one ended it."""
        return self.popen.poll()

    def __repr__(self):
        return f"`{' '.join(self.command)}` (status {self.returncode})\n{self.output[-4000:]}"

    def _ends_within(self, timeout):
        """Popen.wait() would poll, and so add up to half as much again to each short command."""
        if self.returncode is None:
            with open(os.pidfd_open(self.pid)) as ending, selectors.PollSelector() as selector:
                selector.register(ending, selectors.EVENT_READ)
                selector.select(timeout)
        return self.returncode is not None

    def wait(self, check=True, timeout=TIMEOUT):
        """Fails the test on a timeout and, with `check`, on any exit status but 0."""
        if not self._ends_within(timeout):
            self.kill()
            raise AssertionError(f"not finished after {timeout} s: {self!r}")
        if OTHER_RDMA_CORE and re.search(r"IBVERBS_PRIVATE_\d+' not found .*/pyverbs/", self.stderr):
            pytest.skip("needs that rdma-core's own pyverbs; Debian's is tied to Debian's libibverbs")
        assert not check or self.returncode == 0, repr(self)
        return self

    def wait_until(self, condition, what, timeout=TIMEOUT):
        """Like wait_until(), but fails at once if the process ends first."""
        def holds():
            ended = self.returncode is not None
            value = condition()
            assert value or not ended, f"ended before {what}: {self!r}"
            return value
        return wait_until(holds, f"{what} from `{' '.join(self.command)}`", timeout)

    def wait_for_output(self, text, timeout=TIMEOUT):
        """C programs hold back what they print to a file; start them under `stdbuf -oL`."""
        self.wait_until(lambda: text in self.output, repr(text), timeout)
        return self

    def send_signal(self, number):
        self.popen.send_signal(number)

    def kill(self):
        """Ends the whole group."""
        if self.returncode is None:
            os.killpg(self.pid, signal.SIGKILL)
            self.popen.wait()


class Product:
    """The built programs, where the unprivileged user can run them."""

    def __init__(self):
        self._area = tempfile.TemporaryDirectory(prefix="cnuas-tests-")
        self.area = Path(self._area.name)
        self.area.chmod(0o755)
        self.account = pwd.getpwnam("nobody") if IS_ROOT else None
        self._shared = set()
        self.prefix = self.area if IS_ROOT else BUILD
        if IS_ROOT:
            for part in ("bin", "lib"):
                self.share(BUILD / part)
        self.cnuas = self.prefix / "bin" / "cnuas"
        self.environment = {"PATH": f"{self.cnuas.parent}:/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin",
                            "LANG": "C.UTF-8",
                            # Guests' kernel and images, kept from run to run.
                            "CNUAS_CACHE": f"/var/tmp/cnuas-tests-{os.geteuid()}"}
        self.environment.update({name: os.environ[name] for name in ["CNUAS_QEMU"] if name in os.environ})
        if TSAN_OPTIONS:
            self.environment["TSAN_OPTIONS"] = TSAN_OPTIONS
        if PROFILE_FILE:
            self.environment["LLVM_PROFILE_FILE"] = PROFILE_FILE
        if core := OTHER_RDMA_CORE:
            self.environment["PATH"] = f"{core}/bin:{core}/sbin:{self.environment['PATH']}"
            self.environment["LD_LIBRARY_PATH"] = f"{core}/lib"

    def share(self, path):
        """Gives a path at which that user can read (and run) a file or folder of the checkout."""
        path = ROOT / path
        if not IS_ROOT:
            return path
        copy = self.area / path.relative_to(BUILD if path.is_relative_to(BUILD) else ROOT)
        # Not copy.exists(): a folder is there as soon as one of its files has been shared.
        if self._shared.isdisjoint([path, *path.parents]):
            self._shared.add(path)
            copy.parent.mkdir(parents=True, exist_ok=True)
            if path.is_dir():
                shutil.copytree(path, copy, symlinks=path.is_relative_to(BUILD), dirs_exist_ok=True)
            else:
                shutil.copy(path, copy)
            top = self.area / copy.relative_to(self.area).parts[0]
            subprocess.run(["chmod", "-R", "a+rX", top], check=True)
        return copy

    def make_directory(self):
        """A new, empty one that belongs to that user."""
        path = Path(tempfile.mkdtemp(prefix="work-", dir=self.area))
        if self.account:
            os.chown(path, self.account.pw_uid, self.account.pw_gid)
        return path

    def close(self):
        self._area.cleanup()


class Lab:
    """A private lab, down to begin with, and a working directory (`work`) for the programs around it.

    `**options` are `check` and `timeout` (see Process.wait), `env` (additions; None removes a variable),
    and whatever subprocess.Popen takes.
    """

    def __init__(self, product):
        self.product = product
        self.work = product.make_directory()
        self.directory = self.work / "lab"
        self._processes = []

    def write(self, name, text):
        """Makes a file in the working directory, which is where commands start."""
        path = self.work / name
        path.write_text(text)
        path.chmod(0o755)
        return path

    def spawn(self, *command, env=None, **options):
        """Starts a command on no blade, with `cnuas` on its PATH. It is killed, at the latest, by close()."""
        variables = {**self.product.environment, "HOME": self.work, "XDG_RUNTIME_DIR": self.work,
                     "CNUAS_DIR": self.directory, **(env or {})}
        if account := self.product.account:
            user, group = options.pop("user", account.pw_uid), options.pop("group", account.pw_gid)
            # Popen could do this, but then it copies the interpreter, which costs as much as most commands.
            command = [SETPRIV, f"--reuid={user}", f"--regid={group}", "--clear-groups", *command]
        variables = {name: str(value) for name, value in variables.items() if value is not None}
        process = Process(command, env=variables, **{"cwd": self.work, **options})
        self._processes = [old for old in self._processes if old.returncode is None] + [process]
        return process

    def shell(self, *command, check=True, timeout=TIMEOUT, **options):
        """Runs a command on no blade, and gives the finished Process."""
        return self.spawn(*command, **options).wait(check, timeout)

    def cnuas(self, *arguments, **options):
        return self.shell(self.product.cnuas, *arguments, **options)

    def json(self, *arguments, **options):
        return json.loads(self.cnuas(*arguments, "--json", **options).stdout)

    def up(self, *arguments, file=None):
        """`arguments` are `cnuas up`'s, and `file` is the text of a lab file."""
        self.cnuas("up", *([self.write("lab.toml", file)] if file is not None else []), *arguments)
        return self

    def address(self, blade):
        return self.cnuas("addr", blade).stdout.strip()

    def adapter(self, blade, index=0):
        """The adapter's part of `cnuas nic --json`: counters, resources, qps, neighbours, mishaps."""
        return self.json("nic", blade)["adapters"][index]

    def daemon_pid(self):
        return self.json("status")["pid"]

    def start(self, blade, *command, **options):
        """Starts a command on a blade."""
        return self.spawn(self.product.cnuas, "exec", blade, "--", *command, **options)

    def run(self, blade, *command, **options):
        """Runs a command on a blade, and gives the finished Process."""
        return self.cnuas("exec", blade, "--", *command, **options)

    def serve(self, blade, *command, ready=None, timeout=TIMEOUT, **options):
        """Starts a server and returns when it is ready. `ready` is the TCP port that it will listen on
        (by default, any), or text that it will print, or a function of the Process."""
        address = None if isinstance(ready, str) or callable(ready) else self.address(blade)
        server = self.start(blade, *command, **options)
        if isinstance(ready, str):
            return server.wait_for_output(ready, timeout)
        condition = ready if callable(ready) else lambda _: _listens(server.pid, address, ready)
        server.wait_until(lambda: condition(server), "being ready for a client", timeout)
        return server

    def pair(self, server_blade, client_blade, *command, client=None, ready=None, check=True, timeout=TIMEOUT,
             **options):
        """Runs a server and then its client, and gives both, finished. Unless `client` is a command of its
        own, it is the server's with the server's blade added, as the pingpongs and perftest expect."""
        server = self.serve(server_blade, *command, ready=ready, timeout=timeout, **options)
        caller = self.start(client_blade, *(client or [*command, server_blade]), **options)
        try:
            caller.wait(check, timeout)
            return server.wait(check, timeout), caller
        except AssertionError as failure:
            raise AssertionError(f"{failure}\nserver: {server!r}") from None
        finally:
            server.kill()

    def close(self, show_log=True):
        for process in self._processes:
            process.kill()
        self.cnuas("down")
        log = self.directory / "cnuasd.log"
        if show_log and log.exists():
            print(log.read_text(errors="replace"), end="", file=sys.stderr)  # shown if the test has failed


def _listens(pid, address, port):
    """Whether a TCP socket listens on the address, in the network that the process sees."""
    host = f"{int.from_bytes(socket.inet_aton(address), sys.byteorder):08X}"
    network = Path(f"/proc/{pid}/net")
    try:
        # In a blade's own network every wildcard is the blade's, once `cnuas exec` has moved there.
        wildcard_counts = "cnuas0" in (network / "dev").read_text()
        tables = [path.read_text() for path in network.glob("tcp*")]
    except OSError:
        return False
    for line in "".join(tables).splitlines():
        _, local, _, state = line.split()[:4]
        bound, _, bound_port = local.partition(":")
        if state == "0A" and port in (None, int(bound_port, 16)):
            if bound.endswith(host) or (wildcard_counts and int(bound, 16) == 0):
                return True
    return False
