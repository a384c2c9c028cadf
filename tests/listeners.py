"""Finds, from the kernel, everything by which another user might reach a lab's processes."""

import os
import re
import socket
import stat
from contextlib import suppress
from pathlib import Path

import pytest
from harness import IS_ROOT, open_files_of

# No account has this id, so it owns nothing.
STRANGER = {"user": 65533, "group": 65533, "cwd": "/"}
needs_second_user = pytest.mark.skipif(not IS_ROOT, reason="acting as a second user needs root")

LISTENING, BOUND = "0A", "07"
ACCEPTS_CONNECTIONS = 1 << 16

# Prints what comes back, or nothing if the server hangs up.
CALL = """
import socket, sys
with socket.create_connection((sys.argv[1], int(sys.argv[2])), timeout=60) as line:
    try:
        line.sendall(bytes.fromhex(sys.argv[3]))
        print("sent", file=sys.stderr, flush=True)
        print(line.recv(4096).hex(), end="")
    except ConnectionError:
        print("sent, and cut off", file=sys.stderr)
"""


def start_call(lab, address, port, message, **account):
    caller = lab.spawn("/usr/bin/python3", "-c", CALL, address, port, message.hex(), **account)
    return caller.wait_for_output("sent")


def call(*arguments, **account):
    """The server's answer, which is empty if it hangs up."""
    return bytes.fromhex(start_call(*arguments, **account).wait().stdout)


def call_as_stranger(*arguments):
    return call(*arguments, **STRANGER)


def environment_of(pid):
    entries = Path(f"/proc/{pid}/environ").read_text(errors="replace").split("\0")
    return dict(entry.split("=", 1) for entry in entries if "=" in entry)


def is_private(path):
    """Whether the file, or a directory above it, is closed to all but its owner."""
    return any(stat.S_IMODE(step.stat().st_mode) & 0o077 == 0 for step in (path, *path.parents))


class Survey:
    """Of the processes that a Lab has started, and all their descendants."""

    def __init__(self, lab):
        self.command_lines, self.files, self.mappings = {}, set(), set()
        self.ports, self.unix_names = set(), set()
        for process in Path("/proc").glob("[0-9]*"):
            with suppress(FileNotFoundError, ProcessLookupError, PermissionError):
                if environment_of(process.name).get("HOME") == str(lab.work):
                    self._add(process)

    def _add(self, process):
        self.command_lines[int(process.name)] = (process / "cmdline").read_text(errors="replace")
        targets = open_files_of(process.name)
        inodes = {target[8:-1] for target in targets if target.startswith("socket:[")}
        for link in (process / "fd").iterdir():
            with suppress(FileNotFoundError):
                if link.lstat().st_mode & stat.S_IWUSR:  # it is open for writing
                    self.files.add(os.readlink(link))
        self.mappings |= set(re.findall(r"(?m)^\S+ rw.s .*? (/.*)", (process / "maps").read_text()))
        # What listens in a blade's own network cannot be reached from outside it.
        if os.readlink(process / "ns/net") != os.readlink("/proc/self/ns/net"):
            return
        for table in ("tcp", "tcp6", "udp", "udp6"):
            for row in map(str.split, Path("/proc/net", table).read_text().splitlines()[1:]):
                if row[9] in inodes and row[3] == (LISTENING if "tcp" in table else BOUND):
                    address, port = row[1].split(":")
                    host = socket.inet_ntoa(bytes.fromhex(address[-8:])[::-1])
                    self.ports.add((table, host, int(port, 16)))
        for row in map(str.split, Path("/proc/net/unix").read_text().splitlines()[1:]):
            takes_calls = int(row[3], 16) & ACCEPTS_CONNECTIONS or int(row[4], 16) == socket.SOCK_DGRAM
            if row[6] in inodes and len(row) > 7 and takes_calls:
                self.unix_names.add(row[7])

    def check_files(self, lab):
        """Sockets, shared memory and terminals are all nameless, or closed to other users."""
        sockets = {path.name: path for path in lab.work.rglob("*") if path.is_socket()}
        for name in self.unix_names:
            assert not name.startswith("@"), f"any user can call the abstract socket {name}"
            assert Path(name).name in sockets, f"{name} is outside the lab"
        terminals = {name for name in self.files if name.startswith("/dev/pts/")}
        scratch = {name for name in self.files if re.match(r"/(tmp|var/tmp|dev/shm|run)/", name)}
        # Under ./dev coverage every process counts its lines in a .profraw file.
        named = {Path(name) for name in terminals | scratch | self.mappings
                 if not name.endswith(("(deleted)", ".profraw"))}
        assert not [name for name in self.mappings if name.startswith("/SYSV")]
        assert not [path for path in {*sockets.values(), *named} if path.exists() and not is_private(path)]
