"""Guests' slow checks. `./dev test-guests` runs them, and `./dev test` does not."""

import os
import shutil
from pathlib import Path

import pytest
from guests import (BOOT, BUSYBOX, SLOW, assert_kernel_is_calm, boot, listening, needs_qemu, pair, rping, sh)
from harness import BUILD, wait_until
from linux_comparison import check_against_linux
from test_rdma_core import ONLY_ON_ROCE, check_suite

pytestmark = needs_qemu

# As root, with the driver gone, a program can write whatever it likes to the registers.
SCRIBBLE = """
import glob, mmap, os, random
device = os.path.dirname(next(name for name in glob.glob("/sys/bus/pci/devices/*/device")
                              if open(name).read() == "0x10f0\\n"))
open(device + "/enable", "w").write("1")
bars = [memoryview(mmap.mmap(os.open(f"{device}/resource{n}", os.O_RDWR), 4096)).cast("I") for n in (0, 1)]
random.seed(1)
for _ in range(5000):
    # The command queue's address stays above 4 GiB: inside RAM the device would rightly overwrite the kernel.
    bars[0][5] = random.randrange(1, 1 << 32)
    bar, word = random.choice(bars), random.randrange(16)
    bar[word] = random.getrandbits(random.choice([3, 32])) | (word == 5)
    bar[random.randrange(1024)]
open(device + "/enable", "w").write("0")
"""


@pytest.mark.parametrize("link_layer, provider", [("roce", "cnuas"), ("ib", "cnuas"), ("roce", "rxe")])
def test_rdma_cores_suite(make_lab, link_layer, provider):
    lab = boot(make_lab, "--mode", "guest", "--blades", "a0", "--link-layer", link_layer,
               file=f'version = 1\n[guest]\nprovider = "{provider}"\nmemory_mib = 1024\n')
    # On InfiniBand, Linux shows every GID of the table as in use, and that test needs a free one.
    leave_out = [*ONLY_ON_ROCE, "test_query_gid_ex_bad_flow"] if link_layer == "ib" else []
    check_suite(lab, "--dev", f"{provider}0", leave_out=leave_out, timeout=BOOT)
    assert_kernel_is_calm(lab, "a0")


def test_many_more_random_calls_end_as_on_linux(make_lab):
    lab = boot(make_lab, "--mode", "host,b0=soft-roce", "--blades", "a0,b0")
    check_against_linux(lab, "a0", "b0", first=400, count=6000)


def test_sixteen_guests_exchange_checked_data_across_the_racks(make_lab):
    lab = boot(make_lab, "--mode", "guest")
    command = ["ibv_rc_pingpong", "-g", 1, "-c", "-e", "-n", 50]
    servers = [lab.start(f"b{n}", *command) for n in range(8)]
    for n, server in enumerate(servers):
        server.wait_until(lambda: listening(lab, f"b{n}")(server), "listening", SLOW)
    clients = [lab.start(f"a{n}", *command, f"b{n}") for n in range(8)]
    for program in clients + servers:
        output = program.wait(timeout=SLOW).stdout
        assert "50 iters" in output and "invalid data" not in output
    assert [row["state"] for row in lab.json("blade", "list")["blades"]] == ["running"] * 16


def test_random_register_writes_harm_nobody(make_lab):
    lab = boot(make_lab, "--mode", "guest,b0=host", "--blades", "a0,b0")
    sh(lab, "a0", "rmmod cnuas_ib cnuas_net")
    lab.run("a0", "/usr/bin/python3", "-c", SCRIBBLE, timeout=SLOW)
    assert "is not in the guest's RAM" in lab.cnuas("nic", "a0").stdout
    sh(lab, "a0", f"""modprobe cnuas_ib
                      ip address add {lab.address("a0")}/16 dev cnuas0
                      ip link set cnuas0 up
                      until grep -q ffff /sys/class/infiniband/*/ports/1/gids/1; do sleep 0.1; done""")
    rping(lab, "a0", "b0")
    assert_kernel_is_calm(lab, "a0")


def test_opensm_in_a_guest_runs_the_subnet(make_lab):
    lab = boot(make_lab, "--mode", "guest", "--link-layer", "ib", "--no-sm", "--blades", "a0,b0")
    assert lab.json("addr", "b0")["state"].lower() != "active"
    lab.start("a0", "opensm", "-t", 2000, "-f", "opensm.log",
              env={"OSM_CACHE_DIR": lab.work, "OSM_TMP_DIR": lab.work})
    # Until a0 too has joined, the ARP request reaches nobody.
    for blade in ("a0", "b0"):
        wait_until(lambda: sh(lab, blade, "cat /sys/class/net/ib0/carrier") == "1\n", "IPoIB's group", SLOW)
    assert "64 bytes from" in sh(lab, "b0", "ping -c 1 -w 100 a0")
    assert "invalid data" not in pair(lab, "a0", "b0", "ibv_rc_pingpong", "-c", "-e", "-n", 20)


def test_a_disk_and_a_kernel_of_ones_own(make_lab):
    lab = boot(make_lab, "--mode", "guest", "--blades", "a0")
    lab.cnuas("down")
    root = lab.work / "root"
    (root / "etc").mkdir(parents=True)
    (root / "etc" / "origin").write_text("my disk\n")
    lab.shell(shutil.which("mkfs.ext4", path="/usr/sbin:/sbin"), "-q", "-d", root, "disk.img", "64M")
    before = (lab.work / "disk.img").read_bytes()
    kernel, = Path(lab.product.environment["CNUAS_CACHE"]).glob("guest/debian/boot/vmlinuz-*")

    own = ["--disk", "disk.img", "--kernel", kernel]
    lab.cnuas("up", "--mode", "guest", "--blades", "a0", *own, timeout=BOOT)
    seen = lab.run("a0", BUSYBOX, "sh", "-c", "cat /etc/origin; ls /sys/class/infiniband; echo x >made")
    assert seen.stdout == "my disk\nrxe0\n"
    assert os.path.exists(lab.work / "made")
    lab.cnuas("down")
    assert (lab.work / "disk.img").read_bytes() == before


def test_checked_bytes_between_two_adapters_on_two_processors(make_lab, product):
    lab = boot(make_lab, file="""version = 1
                                 mode = "guest"
                                 guest.cpus = 2
                                 rack = [{name = "a", blades = 1, adapters_per_blade = 2}]""")
    assert sh(lab, "a0", "nproc") == "2\n"
    checks = product.share(BUILD / "tests" / "verbs_check")
    run = lab.run("a0", checks, "--gtest_filter=Bytes.*:Queues.*:Events.*", timeout=SLOW)
    assert "[       OK ]" in run.stdout
    assert_kernel_is_calm(lab, "a0")
