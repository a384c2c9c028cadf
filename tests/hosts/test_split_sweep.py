"""`cnuas sim sweep` over two machines."""

from pathlib import Path

import pytest


@pytest.fixture
def sweep(product):
    return ["cnuas", "sim", "sweep", product.share("examples/sim") / "overlap.toml", "--jobs", 1]


def test_tasks_give_what_one_gives(cluster, sweep):
    sweep += ["--vary", "seed=1,2,x", "--vary", "duration=1ms,2ms"]
    alone = cluster.nodes[0].shell(*sweep, check=False)
    assert alone.stdout.count("refused") == 2 and len(set(alone.stdout.splitlines())) == 7
    shared = cluster.mpirun(*sweep, "--split", "meeting", hosts="node0,node1:2").wait(check=False)
    assert (shared.returncode, shared.stdout) == (1, alone.stdout) and alone.stderr in shared.stderr


def test_the_runs_of_a_lost_host_are_done_again(cluster, sweep):
    sweep += ["--vary", "seed=1,2,3,4"]
    first, second = cluster.nodes
    seat = ["--split", "meeting", "--hosts", 2, "--host"]
    # Opening a pipe holds host 0 up just when all have joined, and it is about to hand out the runs.
    first.shell("mkfifo", "pipe")
    gatherer = first.spawn(*sweep, "-o", "pipe", *seat, 0)
    helper = second.spawn(*sweep, *seat, 1)
    where = Path(f"/proc/{gatherer.pid}/wchan")
    gatherer.wait_until(lambda: where.read_text() in ("wait_for_partner", "fifo_open"), "opening its output")
    helper.kill()
    assert first.shell("cat", "pipe").stdout == first.shell(*sweep).stdout
    assert "host 1 (node1) is lost" in gatherer.wait().stderr


def test_tasks_with_different_sweeps_are_refused_and_keep_the_old_result(cluster, sweep):
    old = cluster.nodes[0].write("out.csv", "old")
    sweep += ["-o", old, "--split", "meeting", "--hosts", 2]
    tasks = [node.spawn(*sweep, "--vary", f"seed={host}", "--host", host)
             for host, node in enumerate(cluster.nodes)]
    for task in tasks:
        assert task.wait(check=False).returncode == 1 and "it has a different sweep" in task.stderr
    assert old.read_text() == "old"
