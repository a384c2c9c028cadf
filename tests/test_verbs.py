"""Runs tests/verbs, which checks bytes and faults through the system's libibverbs."""

import os
import signal
from pathlib import Path

import pytest
from harness import BUILD, TWO_ADAPTERS, open_files_of, wait_until


@pytest.fixture
def lab(make_lab):
    return make_lab(file=TWO_ADAPTERS)


@pytest.fixture
def checks(product):
    return product.share(BUILD / "tests" / "verbs_check")


def run_suite(lab, checks, suite):
    assert "[       OK ]" in lab.run("a0", checks, f"--gtest_filter={suite}.*").stdout


def daemon_holdings(lab):
    daemon = lab.daemon_pid()
    rings = Path(f"/proc/{daemon}/maps").read_text().count("cnuas-queues")
    objects = sum(sum(lab.adapter("a0", index)["resources"].values()) for index in (0, 1))
    # Sockets are left out: the one for the question above may not have closed yet.
    files = [target for target in open_files_of(daemon) if not target.startswith("socket:")]
    return len(files), rings, objects


@pytest.mark.parametrize("suite", ["Bytes", "Queues", "Events", "Refusals", "Roce"])
def test_verbs(lab, checks, suite):
    run_suite(lab, checks, suite)


def test_faulty_programs_leak_nothing_and_disturb_nobody(lab, checks):
    bystander = ["ibv_rc_pingpong", "-g", 1, "-c", "-e", "-n", 20000]
    lab.run("a0", "true")
    before = daemon_holdings(lab)
    server = lab.serve("a1", *bystander)
    client = lab.start("a2", *bystander, "a1")
    run_suite(lab, checks, "Faults")
    client.wait()
    assert "invalid data" not in server.wait().output
    wait_until(lambda: daemon_holdings(lab) == before, "the daemon to give everything back", timeout=10)


def test_programs_outlive_the_daemon(lab, checks):
    program = lab.start("a0", checks, "--gtest_filter=LabDeath.*")
    program.wait_for_output("waiting for the lab to die")
    os.kill(lab.daemon_pid(), signal.SIGKILL)
    assert "[       OK ]" in program.wait().stdout
    run_suite(lab.up(file=TWO_ADAPTERS), checks, "Bytes")


def test_the_lab_files_limits_are_reported_and_enforced(make_lab):
    lab = make_lab(file="version = 1\n[limits]\nmax_inline_data = 60\nmax_qp_wr = 100\n")
    assert "max_qp_wr:\t\t\t100\n" in lab.run("a0", "ibv_devinfo", "-v").stdout
    assert "Couldn't create QP" in lab.run("a0", "ibv_rc_pingpong", "-g", 1, "-r", 101, check=False).output
    assert "max_recv_wr is 101, but the adapter's limit is 100" in str(lab.adapter("a0")["mishaps"])
