"""Two machines for split labs: network namespaces with their own host names, joined by a veth pair.

They are in a user namespace of the test's own, so nothing needs root and no packet can leave.
"""

import subprocess

import pytest
from harness import ROOT, Lab

NAMES = ["node0", "node1"]
ROOT_ACCOUNT = {"user": 0, "group": 0}
# As on most clusters, the machines share their files but not their runtime directories.
REMOTE_SHELL = """#!/bin/sh
name=$1
shift
exec nsenter --target "$(cat {work}/$name.pid)" --net --uts env CNUAS_DIR={work}/$name sh -c "$*"
"""


def enter(holder, as_root):
    user = [] if as_root else ["--user", "--preserve-credentials"]
    return ["nsenter", "--target", holder.pid, "--mount", *user]


class Node(Lab):
    """A Lab whose commands run on one of the machines."""

    def __init__(self, product, work, name, holder, as_root):
        self.product, self.work, self.name, self.holder, self.as_root = product, work, name, holder, as_root
        self.directory = work / name
        self._processes = []

    def spawn(self, *command, env=None, **options):
        # The namespace's root is nobody's, but Open MPI cannot know.
        env = {"OMPI_ALLOW_RUN_AS_ROOT": 1, "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": 1, "TMPDIR": self.work,
               **(env or {})}
        return super().spawn(*enter(self.holder, self.as_root), "--net", "--uts", f"--wdns={self.work}",
                             *command, env=env, **(ROOT_ACCOUNT if self.as_root else {}), **options)

    def host(self, number, *arguments, hosts=2, place="meeting"):
        """Starts a host by hand."""
        return self.spawn("cnuas", "up", "--split", place, "--host", number, "--hosts", hosts, *arguments)

    def talk(self, server_blade, server, client_blade, client):
        """Like pair(), for a server on any host."""
        listening = self.start(server_blade, *server)
        self.cnuas("wait", server_blade, "--timeout", 60)
        calling = self.run(client_blade, *client)
        return listening.wait(), calling

    def link(self, switch, port):
        return next(each["link"] for each in self.json("traffic")["ports"]
                    if (each["switch"], each["port"]) == (switch, port))

    def host_states(self):
        return [host["state"] for host in self.json("status")["hosts"]]


class Cluster:
    def __init__(self, outside, as_root=False):
        """`outside` is a Lab that is down, and is closed after this. `as_root` needs no user namespace."""
        probe = outside.shell(*"unshare -Urn sh -ec".split(), "ip tuntap add mode tap; ip link add type veth",
                              check=False)
        if probe.returncode != 0:
            pytest.skip(f"needs unprivileged user namespaces, veth and /dev/net/tun: {probe.stderr.strip()}")
        self.work = outside.work
        outside.write("etc-hosts", "127.0.0.1 localhost\n192.0.2.1 node0\n192.0.2.2 node1\n")
        outside.write("remote-shell", REMOTE_SHELL.format(work=self.work))
        hold = ["sh", "-c", "echo held; exec sleep infinity"]
        account = ROOT_ACCOUNT if as_root else {}
        first = outside.spawn("unshare", "-num" if as_root else "-Urnum", *hold, **account)
        first.wait_for_output("held")
        second = outside.spawn(*enter(first, as_root), "unshare", "-nu", *hold, **account)
        second.wait_for_output("held")
        self.nodes = [Node(outside.product, self.work, name, holder, as_root)
                      for name, holder in zip(NAMES, [first, second])]
        self.nodes[0].shell("sh", "-ec", f"""mount --bind etc-hosts /etc/hosts
                                             ip link add eth0 type veth peer eth0 netns {second.pid}""")
        for number, node in enumerate(self.nodes):
            node.write(f"{node.name}.pid", str(node.holder.pid))
            node.shell("sh", "-ec", f"""hostname {node.name}; ip link set lo up
                                        ip addr add 192.0.2.{number + 1}/24 dev eth0; ip link set eth0 up""")

    def mpirun(self, *command, hosts="node0,node1"):
        return self.nodes[0].spawn("mpirun", "--mca", "plm_rsh_agent", self.work / "remote-shell",
                                   "--bind-to", "none", "--host", hosts, *command)

    def close(self):
        for node in self.nodes:
            if node.directory.exists():
                node.cnuas("down")
            node.close()


def build_allreduce(directory):
    subprocess.run(["mpicc", ROOT / "examples/allreduce.c", "-o", directory / "allreduce"], check=True)


# What a batch job would run. It checks the three programs' data across the split.
JOB = """#!/bin/sh -e
cnuas exec b0 -- rping -s -V -C 20 &
cnuas wait b0
cnuas exec a0 -- rping -c -V -v -C 20 -a b0 | grep -c 'ping data'
wait $!
cnuas exec a1 -- ibv_rc_pingpong -g "$1" -c -n 100 &
cnuas wait a1
cnuas exec b1 -- ibv_rc_pingpong -g "$1" -c -n 100 a1
wait $!
cnuas mpirun a0,b0,a1,b1 -- ./allreduce
cnuas status --json > status.json
cnuas traffic --json > traffic.json
exit 7
"""


def check_job(process):
    assert process.wait(check=False, timeout=240).returncode == 7, process.output
    lines = process.stdout.splitlines()
    assert lines[0] == "20" and sum(line.startswith("100 iters") for line in lines) == 2, process
    assert "invalid data" not in process.output
    assert sorted(line for line in lines if line.startswith("rank")) == [
        f"rank {rank} of 4 on {blade}: 0 wrong sums" for rank, blade in enumerate(["a0", "b0", "a1", "b1"])]
