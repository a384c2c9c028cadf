"""Blades with networks of their own, whose IP traffic crosses the emulated switches."""

import hashlib
import json
import random
from pathlib import Path

import pytest
from harness import wait_until

PYTHON = "/usr/bin/python3"
RECEIVE = """
import hashlib, socket
connection, (sender, _) = socket.create_server(("", 80)).accept()
print(sender, hashlib.sha256(connection.makefile("rb").read()).hexdigest())
"""
SEND = "import socket; socket.create_connection(('a0', 80)).sendall(open('payload', 'rb').read())"


@pytest.fixture(scope="module")
def namespaces(make_module_lab):
    probe = make_module_lab(up=False).shell(*"unshare -Urn ip tuntap add mode tap".split(), check=False)
    if probe.returncode != 0:
        pytest.skip(f"needs unprivileged user namespaces and /dev/net/tun: {probe.stderr.strip()}")


@pytest.fixture
def lab(namespaces, make_lab):
    return make_lab("--network", "namespace")


def uplink(lab):
    return lab.json("switch", "counters", "b", "--port", "8")["ports"][0]


def expect_pongs(lab, blade, *arguments):
    """One at a time: once ping has had a reply, it waits only two round trips for the rest."""
    for _ in range(3):
        assert " 1 received" in lab.run(blade, "ping", "-n", "-c", 1, "-W", 30, *arguments).stdout


def test_ping_crosses_the_switches_to_a_blade_that_nobody_has_entered(lab):
    assert lab.address("b7") == "10.42.1.8"
    lab.shell("sleep", "0.1")
    assert uplink(lab)["rx_frames"] == uplink(lab)["tx_frames"] == 0
    expect_pongs(lab, "a0", "-s", "8000", "-M", "do", "b7")
    assert min(uplink(lab)["rx_bytes"], uplink(lab)["tx_bytes"]) > 3 * 8000
    assert lab.adapter("b7")["mac"] in lab.run("a0", "ip", "neighbour", "show", "10.42.1.8").stdout
    expect_pongs(lab, "a0", lab.adapter("b7")["gids"][0] + "%cnuas0")


def test_cutting_a_cable_cuts_ip_traffic(lab):
    lab.cnuas("switch", "link", "a", "8", "down")
    assert " 0 received" in lab.run("a0", "ping", "-n", "-c", 1, "-W", 1, "b0", check=False).stdout
    expect_pongs(lab, "a0", "a1")
    lab.cnuas("switch", "link", "a", "0", "down")
    assert "NO-CARRIER" in lab.run("a0", "ip", "link", "show", "cnuas0").stdout


def test_tcp_crosses_the_switches_intact(lab):
    payload = random.Random(1).randbytes(20_000_000)
    (lab.work / "payload").write_bytes(payload)
    server, _ = lab.pair("a0", "b0", PYTHON, "-c", RECEIVE, client=[PYTHON, "-c", SEND], ready=80)
    assert server.stdout.split() == ["10.42.1.1", hashlib.sha256(payload).hexdigest()]
    assert uplink(lab)["tx_bytes"] > len(payload)


def test_rdma_works_beside_ip(lab):
    server, _ = lab.pair("a0", "b0", "ibv_rc_pingpong", "-g", "1", "-c", "-n", "100")
    assert "::ffff:10.42.1.1" in server.stdout and "invalid data" not in server.output


def test_a_blade_has_no_way_out_but_its_adapter(lab):
    links = json.loads(lab.run("a0", "ip", "-j", "link").stdout)
    assert [link["ifname"] for link in links if "UP" in link["flags"]] == ["lo", "cnuas0"]
    routes = json.loads(lab.run("a0", "ip", "-j", "route").stdout)
    assert [(route["dst"], route["dev"]) for route in routes] == [("10.42.0.0/16", "cnuas0")]


def test_a_program_keeps_its_user_and_can_start_one_on_another_blade(lab):
    show = "id -u; pwd; ip -br -4 address show cnuas0"
    nested = lab.run("a0", "cnuas", "exec", "b1", "--", "sh", "-c", show)
    user, directory, interface = nested.stdout.splitlines()
    assert (user, directory) == (lab.shell("id", "-u").stdout.strip(), str(lab.work))
    assert "10.42.1.2/16" in interface


def test_each_of_a_blades_adapters_answers_for_its_own_address_only(namespaces, make_lab):
    lab = make_lab(file="""version = 1
                           network = "namespace"
                           rack = [{name = "a", blades = 2, adapters_per_blade = 2}]""")
    for index, address in enumerate(["10.42.0.2", "10.42.0.4"]):
        expect_pongs(lab, "a0", address)
        assert lab.adapter("a1", index)["mac"] in lab.run("a0", "ip", "neighbour", "show", address).stdout


def test_the_lab_survives_a_program_that_deletes_its_interface(lab):
    lab.run("a0", "ip", "link", "delete", "cnuas0")
    expect_pongs(lab, "a1", "b0")
    state = Path(f"/proc/{lab.daemon_pid()}/stat")
    wait_until(lambda: state.read_text().split()[2] == "S", "the daemon to sleep")


def test_a_system_without_user_namespaces_gets_the_remedy(namespaces, make_lab):
    lab = make_lab(up=False)
    # The limit is that of a user namespace of our own, so the machine's is not touched.
    script = "echo 0 >/proc/sys/user/max_user_namespaces && cnuas up --network namespace"
    refused = lab.shell("unshare", "-Ur", "sh", "-c", script, check=False)
    assert refused.returncode == 1
    assert "forbids unprivileged user namespaces" in refused.stderr and "--network loopback" in refused.stderr
    assert list(lab.directory.iterdir()) == []
