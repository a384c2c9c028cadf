"""Two guests on InfiniBand, in different racks."""

import re

import pytest
from guests import assert_kernel_is_calm, boot, check_nvme, needs_qemu, pair, perftest, rping, sh

pytestmark = needs_qemu


@pytest.fixture(scope="module")
def lab(make_module_lab):
    return boot(make_module_lab, "--mode", "guest", "--link-layer", "ib", "--blades", "a0,b0")


def test_the_function_is_an_infiniband_controller(lab):
    assert re.search(r" 0207: .*driver in use: cnuas_net", sh(lab, "a0", "lspci -nk -d 1af4:10f0"), re.DOTALL)


def test_ping_over_ipoib(lab):
    # With a deadline ping sends until it has its replies, so late ones can bring it more than three.
    assert sh(lab, "a0", "ping -c 3 -w 60 -i 0.2 -s 1800 -I ib0 b0").count("1808 bytes from") >= 3


@pytest.mark.parametrize("kind", ["rc", "uc", "ud", "srq"])
def test_pingpong(lab, kind):
    assert "invalid data" not in pair(lab, "b0", "a0", f"ibv_{kind}_pingpong", "-c", "-e", "-n", 100)


@pytest.mark.parametrize("program", ["ib_send_bw", "ib_write_bw", "ib_read_bw", "ib_atomic_bw"])
def test_perftest(lab, program):
    perftest(lab, "b0", "a0", program)


def test_rping(lab):
    rping(lab, "b0", "a0")


def test_the_diagnostics_see_the_fabric(lab):
    fabric = sh(lab, "a0", "ibnetdiscover")
    assert (len(re.findall("^Switch", fabric, re.MULTILINE)), fabric.count("\nCa")) == (2, 2)
    lid = int(sh(lab, "b0", "cat /sys/class/infiniband/*/ports/1/lid"), 16)
    sent = int(re.search(r"PortXmitPkts:\.*(\d+)", sh(lab, "a0", f"perfquery {lid} 1"))[1])
    assert 0 < sent <= lab.adapter("b0")["counters"]["tx_frames"]
    assert int(sh(lab, "b0", "cat /sys/class/infiniband/*/ports/1/counters/port_xmit_packets")) >= sent
    assert "b0 " in sh(lab, "a0", "saquery NodeRecord")


def test_nvme_over_rdma(lab):
    check_nvme(lab, "b0", "a0")


def test_the_drivers_unload_cleanly(lab):
    sh(lab, "a0", "rmmod cnuas_ib cnuas_net")
    assert set(lab.adapter("a0")["resources"].values()) == {0}
    assert_kernel_is_calm(lab, "a0", "b0")
