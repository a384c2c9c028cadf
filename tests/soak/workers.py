"""The programs that the soak keeps running, and what it hears from them (worker.h)."""

import os
import signal
import subprocess
import time
from collections import Counter

from harness import children_of

RESTART_SECONDS = 0.3


class SoakFailure(Exception):
    """The message starts with the name of the check."""


class Tally:
    def __init__(self):
        self.rounds = Counter()  # by (workload, blade)
        self.bytes = Counter()  # by workload, as are the errors
        self.errors = Counter()
        self.faults = Counter()  # by kind


class Worker:
    """One workload on one blade, or a job on all of them. It is started again whenever it ends."""

    def __init__(self, workload, blades, start, tally):
        self.workload, self.blades, self._start, self._tally = workload, blades, start, tally
        self.process = None
        self.is_ready = self.killed = False
        self._restart_at = 0

    def __str__(self):
        return f"{self.workload} on {self.blades[0] if len(self.blades) == 1 else 'all blades'}"

    def tend(self, errors_allowed, patience):
        if not self.process:
            if time.monotonic() >= self._restart_at:
                self._begin()
            return
        ended = self.process.returncode is not None
        self._listen(errors_allowed)
        if ended:
            self._check_end()
            self.stop()
        elif self.workload != "server" and time.monotonic() > self._heard_at + patience:
            raise SoakFailure(f"hang: {self} has neither progressed nor failed for {patience} s")

    def kill_one(self, random):
        """The program, or one rank of the job. Gives whether there was one."""
        if not self.process or self.killed or self.process.returncode is not None:
            return False
        pids = [self.process.pid] if len(self.blades) == 1 else children_of(self.process.pid)
        try:
            os.kill(random.choice(pids), signal.SIGKILL)
        except (IndexError, ProcessLookupError):
            return False
        self.killed = True
        return True

    def stop(self):
        if self.process:
            self.process.kill()
            self.process.popen.stdout.close()
        self.process, self.is_ready = None, False
        self._restart_at = time.monotonic() + RESTART_SECONDS

    def _begin(self):
        self.process = self._start(stdout=subprocess.PIPE)
        os.set_blocking(self.process.popen.stdout.fileno(), False)
        self._heard_at = time.monotonic()
        self._unread = b""
        self._progressed, self._failed, self.killed = set(), set(), False

    def _listen(self, errors_allowed):
        *lines, self._unread = (self._unread + (self.process.popen.stdout.read() or b"")).split(b"\n")
        for line in lines:
            word, blade, detail = line.decode(errors="replace").split(" ", 2)
            self._heard_at = time.monotonic()
            if word == "ok":
                self._tally.rounds[self.workload, blade] += 1
                self._tally.bytes[self.workload] += int(detail)
                self._progressed.add(blade)
            elif word == "ready":
                self.is_ready = True
            elif word == "wrong":
                raise SoakFailure(f"wrong byte: {self.workload} on {blade}: {detail}")
            elif self.workload == "server":
                raise SoakFailure(f"refused: no fault excuses what the server on {blade} met: {detail}")
            elif errors_allowed:
                self._tally.errors[self.workload] += not self._failed
                self._failed.add(blade)
            else:
                raise SoakFailure(f"error without a fault: {self.workload} on {blade}: {detail}")

    def _check_end(self):
        """Each program that we did not kill must have said why it ended. That also finds a rank that hung
        until `cnuas launch` ended it, which is excusable only if it waited for a killed one to join."""
        excused = (1 if self._progressed else len(self.blades)) if self.killed else 0
        if len(self._failed) + excused < len(self.blades):
            silent = ", ".join(sorted(set(self.blades) - self._failed))
            raise SoakFailure(f"silent end: {self.workload} on {silent}: {self.process!r}")
