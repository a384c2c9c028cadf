"""What `cnuas launch --record` keeps of a job. test_collectives.py has the AICB traces."""

import pytest

from jobs import LONG

# Each rank in a server of its own, where a megabyte takes a millisecond.
SLOW = ["--system", "h100", "--set", "server.gpus=1", "--set", "fabric.adapter_rate=8.4Gb/s"]


def test_a_pipeline_keeps_its_sends_and_their_order_and_no_time_of_the_emulators(labs, programs):
    lab, pipeline = labs("fast"), programs.build("collectives/pipeline.cu", "-lnccl")
    lab.shell("sh", "-c", "echo an earlier AICB trace >job")
    for ranks in (4, 3):
        job = lab.cnuas("launch", "-n", ranks, "--record", "job", "--", pipeline, timeout=LONG)
        assert "cannot hold sends and receives" in job.stderr and "without compute times" in job.stderr
        assert sorted(file.name for file in lab.work.glob("job*")) == [f"job.{n}.et" for n in range(ranks)]
        result = lab.json("sim", "run", "--chakra", "job", *SLOW)
        assert result["compute_ns"] == 0
        assert result["finish_ns"] == pytest.approx((ranks - 1) * 1e6, rel=0.1)
    assert "--chakra job" in lab.cnuas("sim", "run", "-w", "job", *SLOW, check=False).stderr

    lab.cnuas("launch", "-n", 2, "--record", "job", "--compute-scale", 100, "--", pipeline, timeout=LONG)
    assert lab.json("sim", "run", "--chakra", "job", *SLOW)["compute_ns"] > 0


def test_every_kind_of_call_and_group_can_be_simulated(labs, ranks_program):
    lab = labs("fast")
    lab.cnuas("launch", "-n", 4, "--record", "all", "--", ranks_program, 7, "split", "streams", timeout=LONG)
    assert lab.json("sim", "run", "--chakra", "all", *SLOW)["status"] == "finished"
