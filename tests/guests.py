"""What the tests of guest blades share. Timeouts are generous, because guests run without KVM."""

import os
import re
import shutil

import pytest

BOOT = 1200  # the first also fetches a kernel and builds the drivers
SLOW = 300
LEAST_HEADER_BYTES = 46  # of an atomic request, besides its operand
BUSYBOX = "/run/cnuas/busybox"

needs_qemu = pytest.mark.skipif(not shutil.which(os.environ.get("CNUAS_QEMU", "qemu-system-x86_64")),
                                reason="QEMU is missing: install qemu-system-x86")


def boot(make, *arguments, file=None):
    """`make` is one of the fixtures that make labs."""
    lab = make(up=False)
    lab.cnuas("up", *([lab.write("lab.toml", file)] if file else []), *arguments, timeout=BOOT)
    return lab


def sh(lab, blade, script, **options):
    """Gives the output of a script that must succeed."""
    return lab.run(blade, "sh", "-ec", script, **{"timeout": SLOW, **options}).stdout


def listening(lab, blade, *options):
    """A `ready` for Lab.serve(), which cannot see into a guest by itself."""
    return lambda _: lab.cnuas("wait", blade, *options, "--timeout", 0, check=False).returncode == 0


def listening_on_tcp(lab, blade):
    """The same for a TCP server. `cnuas wait` also asks about rdma_cm, which takes a guest much longer."""
    if any(row["blade"] == blade and row["mode"] == "host" for row in lab.json("blade", "list")["blades"]):
        return None
    probe = [BUSYBOX, "grep", "-qs", " 0A ", "/proc/net/tcp", "/proc/net/tcp6"]
    return lambda _: lab.run(blade, *probe, check=False).returncode == 0


def pair(lab, server, client, *command):
    """Runs a pingpong or perftest, and gives what both print. A pingpong's server checks the data."""
    programs = lab.pair(server, client, *command, ready=listening_on_tcp(lab, server), timeout=SLOW)
    return "".join(program.stdout for program in programs)


def perftest(lab, server, client, program, *options, iterations=50):
    """perftest passes even if no data moves, so the bytes are counted where they leave the last switch."""
    receiver = client if program == "ib_read_bw" else server
    adapter, = [blade["adapters"][0] for blade in lab.json("status")["blades"] if blade["name"] == receiver]

    def delivered():
        port, = lab.json("switch", "counters", adapter["switch"], "--port", adapter["port"])["ports"]
        return port["tx_bytes"]

    before = delivered()
    output = pair(lab, server, client, program, "-F", "-n", iterations, *options)
    size = 8 if program == "ib_atomic_bw" else 65536
    assert re.search(rf"^ *{size} +{iterations} ", output, re.MULTILINE), output
    # The headers count too, or perftest's own talk over TCP would outweigh the atomics.
    assert delivered() - before >= iterations * (size + LEAST_HEADER_BYTES)


def rping(lab, server, client, server_is_guest=True):
    common = ["-a", lab.address(server), "-V", "-v", "-C", 20, "-S", 6000]
    ready = listening(lab, server, "--port", 7174) if server_is_guest else "rdma_listen"
    _, caller = lab.pair(server, client, "stdbuf", "-oL", "rping", "-s", "-d", *common, ready=ready,
                         client=["rping", "-c", *common], timeout=SLOW)
    assert caller.stdout.count("ping data: rdma-ping-") == 20


def assert_kernel_is_calm(lab, *blades):
    for blade in blades:
        log = lab.run(blade, BUSYBOX, "dmesg").stdout
        # A guest that a busy machine keeps waiting reports these. One that is really stuck never answers.
        log = re.sub(r"(watchdog: BUG: soft lockup|rcu: INFO: ).*?</TASK>", "", log, flags=re.DOTALL)
        assert not re.search(r"WARNING|BUG|Oops|Call Trace|leak", log), log[-6000:]


NVME_TARGET = """
modprobe nvmet-rdma
cd /sys/kernel/config/nvmet
truncate -s 16M /dev/shm/disk
mkdir subsystems/test subsystems/test/namespaces/1 ports/1
echo 1 >subsystems/test/attr_allow_any_host
echo 1 >subsystems/test/namespaces/1/buffered_io
printf /dev/shm/disk >subsystems/test/namespaces/1/device_path
echo 1 >subsystems/test/namespaces/1/enable
echo rdma >ports/1/addr_trtype
echo ipv4 >ports/1/addr_adrfam
echo {address} >ports/1/addr_traddr
echo 4420 >ports/1/addr_trsvcid
ln -s "$PWD/subsystems/test" ports/1/subsystems/
"""

NVME_HOST = """
modprobe nvme-rdma
echo transport=rdma,traddr={address},trsvcid=4420,nqn=test,keep_alive_tmo=120 >/dev/nvme-fabrics
until [ -b /dev/nvme0n1 ]; do sleep 0.1; done
dd if=written of=/dev/nvme0n1 bs=1M oflag=direct status=none
dd if=written of=/dev/nvme0n1 bs=4k count=16 oflag=direct status=none
dd if=/dev/nvme0n1 of=read bs=260k iflag=direct status=none
echo 1 >/sys/class/nvme/nvme0/delete_controller
"""


def check_nvme(lab, target, host):
    """Writes a disk over RDMA, then compares the target's own file and what is read back."""
    data = os.urandom(16 << 20)
    (lab.work / "written").write_bytes(data)
    (lab.work / "written").chmod(0o644)
    sh(lab, target, NVME_TARGET.format(address=lab.address(target)))
    sh(lab, host, NVME_HOST.format(address=lab.address(target)))
    sh(lab, target, "cp /dev/shm/disk stored; rm /sys/kernel/config/nvmet/ports/1/subsystems/test")
    assert (lab.work / "stored").read_bytes() == data
    assert (lab.work / "read").read_bytes() == data
