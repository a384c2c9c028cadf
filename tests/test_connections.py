"""Runs tests/connections, which checks rdma_cm's events and faults through the system's librdmacm."""

import os
import signal
import subprocess

import pytest
from harness import BUILD, IS_ROOT, TIMEOUT, wait_until

TWO_ADAPTERS = """
version = 1
[[rack]]
name = "a"
blades = 2
adapters_per_blade = 2
"""
LINK_LAYERS = pytest.mark.parametrize("link_layer", ["roce", "ib"])


@pytest.fixture
def checks(product):
    return product.share(BUILD / "tests" / "connections_check")


def holdings(lab, blade):
    adapters = lab.json("nic", blade)["adapters"]
    return sum(len(adapter["listeners"]) + sum(adapter["resources"].values()) for adapter in adapters)


@LINK_LAYERS
def test_events_and_faults(make_lab, checks, link_layer):
    lab = make_lab("--link-layer", link_layer, file=TWO_ADAPTERS)
    suites = "Connections.*" + (":NativeAddresses.*" if link_layer == "ib" else "")
    assert "[       OK ]" in lab.run("a0", checks, f"--gtest_filter={suites}").stdout
    assert "tcp port 7000: nobody listens there" in str(lab.adapter("a1")["mishaps"])
    wait_until(lambda: holdings(lab, "a0") == 0, "the daemon to give everything back", timeout=10)


def test_a_low_port_is_refused_to_an_ordinary_user(lab):
    server = lab.run("a0", "rping", "-s", "-p", 1023, check=False)
    assert "Permission denied" in server.stderr and "CAP_NET_BIND_SERVICE" in server.stderr


@pytest.mark.skipif(not IS_ROOT, reason="needs root, to have CAP_NET_BIND_SERVICE")
def test_root_may_have_a_low_port(product, tmp_path):
    script = """cnuas exec a0 -- rping -s -C 1 -p 80 &
                cnuas wait a0 --port 80
                cnuas exec a1 -- rping -c -C 1 -p 80 -a a0"""
    subprocess.run([product.cnuas, "run", "--blades", "a0,a1", "--", "sh", "-ec", script], check=True,
                   timeout=TIMEOUT, env={**product.environment, "XDG_RUNTIME_DIR": tmp_path})


def test_programs_outlive_the_daemon(make_lab, checks):
    lab = make_lab(file=TWO_ADAPTERS)
    program = lab.start("a0", checks, "--gtest_filter=LabDeath.*")
    program.wait_for_output("waiting for the lab to die")
    os.kill(lab.daemon_pid(), signal.SIGKILL)
    assert "[       OK ]" in program.wait().stdout


@LINK_LAYERS
def test_a_thousand_connections_are_open_at_once(make_lab, product, link_layer):
    lab = make_lab("--link-layer", link_layer)
    churn = [product.share(BUILD / "tests" / "connection_churn"), 1000]
    lab.pair("a0", "b0", *churn, client=[*churn, "a0", 1000], ready="listening")
    # REQ, RTU and DREQ.
    assert lab.adapter("a0")["counters"]["rx_frames"] >= 3000


@LINK_LAYERS
def test_tshark_dissects_our_messages(make_lab, link_layer):
    lab = make_lab("--link-layer", link_layer)
    capture = lab.spawn("cnuas", "capture", "a0", "-o", "a0.pcap").wait_for_output("Capturing")
    assert lab.run("b0", "rdma_client", "-s", "a0", "-p", 4000, check=False).returncode != 0
    for command in (["ucmatose", "-p", 4001], ["udaddy"]):
        lab.pair("a0", "b0", *command, client=[*command, "-s", "a0"],
                 ready=lambda _: lab.adapter("a0")["listeners"])
    capture.send_signal(signal.SIGINT)
    capture.wait()

    def dissect(wanted, *fields):
        columns = [word for field in fields for word in ("-e", field)]
        listing = lab.shell("tshark", "-n", "-r", "a0.pcap", "-Y", wanted, "-T", "fields", *columns).stdout
        return [line.split("\t") for line in listing.splitlines()]

    messages = dissect("infiniband.mad.mgmtclass == 7", "infiniband.mad.attributeid", "_ws.malformed",
                       "infiniband.cm.rej.reason", "infiniband.cm.req.serviceid.dport",
                       "infiniband.cm.req.ip_cm.sip4", "infiniband.cm.req.ip_cm.dip4")
    req, rej, rep, rtu, dreq, drep, sidr_req, sidr_rep = (0x10, *range(0x12, 0x19))
    assert [int(row[0], 16) for row in messages] == [req, rej, req, rep, rtu, dreq, drep, sidr_req, sidr_rep]
    assert {row[1] for row in messages} == {""}
    assert int(messages[1][2], 16) == 8
    assert messages[2][3:] == [f"{4001:#06x}", lab.address("b0"), lab.address("a0")]
