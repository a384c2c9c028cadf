"""`./dev test-slurm`: Debian's Slurm with a private configuration, on two network namespaces.

Slurm's daemons need root. The jobs run as nobody.
"""

import json
import signal

import pytest
from cluster import JOB, Cluster, build_allreduce, check_job
from harness import IS_ROOT, wait_until

CONFIGURATION = """
ClusterName=cnuas
SlurmctldHost=node0
SlurmUser=root
AuthInfo=socket={state}/munge.socket
StateSaveLocation={state}
SlurmdSpoolDir={state}/%n
SlurmctldPidFile={state}/slurmctld.pid
SlurmdPidFile={state}/%n.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SlurmdParameters=config_overrides
NodeName=node[0-1] CPUs=2
PartitionName=all Nodes=ALL Default=YES
"""
BLADES = ["--blades", "a0,a1,b0,b1"]


class Slurm:
    def __init__(self, cluster):
        self.cluster, self.work = cluster, cluster.work
        state = self.work / "slurm"
        state.mkdir(mode=0o755)
        self.work.chmod(0o755)
        configuration = cluster.nodes[0].write("slurm.conf", CONFIGURATION.format(state=state))
        self.variables = {"SLURM_CONF": configuration, "CNUAS_DIR": None,
                          "XDG_RUNTIME_DIR": self.work / "run"}
        first = cluster.nodes[0]
        first.shell("mungekey", "--create", "--keyfile", state / "munge.key")
        files = [f"--{kind}-file={state}/munge.{kind}" for kind in ("key", "pid", "seed")]
        munge = first.spawn("munged", "--foreground", "--force", f"--socket={state}/munge.socket", *files)
        munge.wait_until((state / "munge.socket").exists, "its socket")
        self.daemons = [munge, first.spawn("slurmctld", "-D", env=self.variables)]
        # Each node has a runtime directory of its own, at the same path.
        (self.work / "run").mkdir()
        own_runtime = "mkdir run-$0 && chown nobody run-$0 && mount --bind run-$0 run && exec slurmd -D -N $0"
        for node in cluster.nodes:
            self.daemons.append(node.spawn("unshare", "-m", "sh", "-c", own_runtime, node.name,
                                           env=self.variables))
        self.daemons[-1].wait_until(lambda: self.submit("sinfo", "-h", "-o", "%t %D").wait(check=False).stdout
                                    == "idle 2\n", "both nodes being idle")

    def submit(self, *command):
        as_nobody = "setpriv --reuid nobody --regid nogroup --clear-groups".split()
        return self.cluster.nodes[0].spawn(*as_nobody, *command, env=self.variables)

    def close(self):
        self.submit("scancel", "--user", "nobody").wait(check=False)
        wait_until(lambda: not self.submit("squeue", "-h").wait(check=False).stdout, "the jobs to end")
        for daemon in reversed(self.daemons):
            daemon.send_signal(signal.SIGTERM)
            daemon.wait(check=False)


@pytest.fixture(scope="module")
def slurm(make_module_lab):
    assert IS_ROOT, "Slurm's daemons need root"
    cluster = Cluster(make_module_lab(up=False), as_root=True)
    try:
        running = Slurm(cluster)
        yield running
        running.close()
    finally:
        cluster.close()


@pytest.mark.parametrize("placement, names", [("-N2", ["node0", "node1"]), ("-N1 --mpi=pmi2", ["node0"] * 2)])
def test_srun_splits_a_job(slurm, placement, names):
    build_allreduce(slurm.work)
    slurm.cluster.nodes[0].write("job.sh", JOB)
    check_job(slurm.submit("srun", "-n2", *placement.split(), "cnuas", "run", "--split", "meeting", *BLADES,
                           "--", "./job.sh", 1))
    assert [host["name"] for host in json.loads((slurm.work / "status.json").read_text())["hosts"]] == names


def test_a_batch_script_has_a_lab_that_loses_a_host_and_gets_it_back(slurm):
    script = slurm.cluster.nodes[0].write("batch.sh", """#!/bin/sh -e
        cnuas run --blades a0 -- cnuas hosts
        srun --overlap cnuas up --split meeting > up.txt &
        until grep -qs 'is up' up.txt; do sleep 0.1; done
        kill -KILL "$(cnuas exec b0 -- cnuas status | grep -Po 'daemon \\K[0-9]+')"
        until cnuas hosts | grep -q lost; do sleep 0.1; done
        cnuas traffic | grep -E '^a +8 ' | awk '{ print $3 }'
        srun --overlap -N1 -n1 -w node1 cnuas up --split meeting --host 1 --hosts 2 > again.txt &
        until grep -qs 'is up' again.txt; do sleep 0.1; done
        cnuas exec b7 -- ping -c 1 a0 | grep -o '1 received'
        cnuas down
        wait""")
    job = slurm.submit("sbatch", "--wait", "-N2", "-n2", "-o", "batch.out", "-e", "batch.err", script)
    try:
        job.wait(timeout=180)
    finally:
        print((slurm.work / "batch.err").read_text())
    assert (slurm.work / "batch.out").read_text().splitlines() == [
        "The lab is on this host alone.", "down", "1 received", "The lab is down."]


def test_srun_shares_a_sweep(slurm, product):
    sweep = ["cnuas", "sim", "sweep", product.share("examples/sim") / "overlap.toml", "--vary", "seed=1,2,3",
             "--vary", "duration=1ms,2ms"]
    alone = slurm.submit(*sweep).wait().stdout
    assert slurm.submit("srun", "-N2", "-n4", *sweep, "--split", "sweep").wait().stdout == alone
    assert len(alone.splitlines()) == 7
