"""Shows that each check of the soak can fail: ./dev test tests/soak/long_checks.py"""

import json
import os
import signal
import socket

import pytest
from footprint import measure_daemons
from harness import children_of
from soak import Soak
from workers import SoakFailure

BLADES = ["a0", "b0"]


@pytest.fixture
def make_soak(make_lab):
    return lambda **options: Soak(make_lab("--blades", ",".join(BLADES)), 1, BLADES, **options)


@pytest.fixture
def soak(make_soak):
    """Running, and with little patience from now on."""
    running = make_soak()
    running.start()
    running.patience = 5
    return running


def fails(words):
    return pytest.raises(SoakFailure, match=words)


@pytest.mark.parametrize("what", ["send", "write", "read", "answer",
                                  "all-reduce", "all-gather", "reduce-scatter", "broadcast"])
def test_a_wrong_byte(make_soak, what):
    soak = make_soak(env={"SOAK_SPOIL": what})
    # The peer of a program that has found one may be heard first, with an error.
    soak.errors_allowed = True
    with fails(f"^wrong byte: .*: {what}: byte"):
        soak.start()
        soak.stay_quiet(60)


def test_a_hang(soak):
    soak.clients[0].process.send_signal(signal.SIGSTOP)
    with fails("^hang: transfers on a0"):
        soak.stay_quiet(0)


def test_a_rank_that_hangs_when_another_is_killed(soak):
    soak.errors_allowed, soak.patience = True, 60
    for pid, number in zip(children_of(soak.job.process.pid), (signal.SIGSTOP, signal.SIGKILL)):
        os.kill(pid, number)
    soak.job.killed = True
    with fails("^silent end: collectives"):
        soak.recover()


def test_a_crash(soak):
    soak.errors_allowed = True
    soak.clients[0].process.send_signal(signal.SIGSEGV)
    with fails("^silent end: transfers on a0"):
        soak.recover()


def test_a_blade_that_only_ever_fails(soak):
    soak.errors_allowed = True
    soak.lab.cnuas("fault", "add", "b0", "--fail", "ibv_post_send", "--count", 1_000_000)
    with fails("^no progress: .*churn on b0"):
        soak.stay_quiet(1)


def test_a_verb_that_is_refused(soak):
    soak.errors_allowed = True
    soak.lab.cnuas("fault", "add", "b0", "--fail", "ibv_reg_mr", "--count", 1_000_000)
    with fails("^refused: .* b0 met: ibv_reg_mr"):
        soak.stay_quiet(60)


def test_an_error_in_a_quiet_phase(soak):
    soak.lab.cnuas("fault", "add", "b0", "--fail", "ibv_post_send")
    with fails("^error without a fault"):
        soak.stay_quiet(60)


def test_a_queue_pair_that_is_left(soak):
    soak.lab.serve("a0", "ibv_rc_pingpong", "-g", 1)
    with fails("^left over: .*1 qps on a0"):
        soak.stop()


def test_an_accelerator_that_is_left(soak):
    soak.lab.serve("a0", soak.rank, 1, 100, ready="ok", env={"RANK": 0, "WORLD_SIZE": 1})
    with fails("^left over: .*the accelerator of a0"):
        soak.stop()


# The daemon keeps a descriptor for each caller, and the unfinished line of each in memory.
@pytest.mark.parametrize("callers, line, unit", [(1, "", "descriptors"), (16, "x" * 900_000, "KiB")],
                         ids=["descriptors", "memory"])
def test_a_daemon_that_grows(soak, callers, line, unit):
    soak.stop()
    before = measure_daemons(soak.daemon)
    held = [socket.socket(socket.AF_UNIX) for _ in range(callers)]
    for caller in held:
        caller.connect(str(soak.lab.directory / "control.sock"))
        caller.sendall(json.dumps({"operation": "status"}).encode() + b"\n")
        caller.recv(1 << 16)
        caller.sendall(line.encode())
    with fails(rf"^not flat: .*cnuasd \d+ went from \d+ to \d+ {unit}"):
        soak.check_flat_since(before)


def test_a_daemon_that_dies(soak):
    soak.stop()
    before = measure_daemons(soak.daemon)
    os.kill(children_of(soak.daemon)[0], signal.SIGKILL)
    with fails("^not flat: the daemons were"):
        soak.stay_quiet(1)
        soak.check_flat_since(before)
