"""A server that outlives its lab is named, and is never taken for one of the next lab's."""

import subprocess

SERVER = ["ibv_rc_pingpong", "-g", 1]

LATE_SERVER = """
import signal, socket, sys
print("started", flush=True)
server = socket.create_server((sys.stdin.readline().strip(), 18515))
print("listening", flush=True)
signal.pause()
"""


def test_each_command_names_a_leftover_and_the_next_lab_works_beside_it(lab):
    old, old_address = lab.serve("a0", *SERVER), lab.address("a0")
    named = f"ibv_rc_pingpong (pid {old.pid}), which was started on a0"
    assert named in lab.cnuas("down").stderr
    assert named in lab.cnuas("up").stderr
    assert lab.address("a0") != old_address
    assert lab.cnuas("wait", "a0", "--timeout", 0, check=False).returncode == 1
    for command in ("ps", "why"):
        assert named in lab.cnuas(command).stdout
        assert lab.json(command)["left_over"] == [{"pid": old.pid, "name": "ibv_rc_pingpong", "was_on": "a0"}]
    assert "1000 iters" in lab.pair("a0", "b0", *SERVER)[1].stdout

    old.kill()
    assert "left_over" not in lab.json("ps") and lab.cnuas("down").stderr == ""


def test_wait_does_not_count_a_leftover_that_listens_only_later(lab):
    old = lab.start("a0", "/usr/bin/python3", "-c", LATE_SERVER, stdin=subprocess.PIPE)
    old.wait_for_output("started")
    lab.cnuas("down")
    lab.up()
    with old.popen.stdin as keys:
        keys.write(lab.address("a0").encode() + b"\n")
    old.wait_for_output("listening")
    waited = lab.cnuas("wait", "a0", "--timeout", 0, check=False)
    assert waited.returncode == 1 and f"(pid {old.pid}), which is left over" in waited.stderr
