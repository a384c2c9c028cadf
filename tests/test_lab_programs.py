"""`cnuas exec` and `cnuas run`: what a program is given, and what is left when it has gone."""

import os
import re
import signal
import subprocess

import pytest
from harness import OTHER_RDMA_CORE, is_running, wait_until


@pytest.fixture(scope="module")
def lab(make_module_lab):
    return make_module_lab()


def test_exec_becomes_the_program(lab):
    program = lab.start("a0", "sh", "-c", "echo $$; exit 7").wait(check=False)
    assert (int(program.stdout), program.returncode) == (program.pid, 7)
    assert lab.run("a0", "sh", "-c", "kill -USR1 $$", check=False).returncode == -signal.SIGUSR1


def test_arguments_reach_the_program_untouched(lab):
    words = ["--help", "--", "", "[a,b]", "{}", "two words", "status", "++", "--json"]
    assert lab.run("a0", "printf", "%s\\n", *words).stdout.split("\n")[:-1] == words


@pytest.mark.parametrize("arguments, status, message", [
    (["a0", "--", "no-such-program"], 127, "cannot run no-such-program"),
    (["a0", "--", "/etc/passwd"], 126, "Permission denied"),
    (["a9", "--", "true"], 2, "there is no blade 'a9'; the choices are: a0, a1"),
    (["a0", "ls", "-l"], 2, "give the command after '--'"),
    (["a0", "a1", "--", "ls"], 2, "'a1' was not expected before '--'"),
    (["a0", "--"], 2, "give the command after '--'"),
    (["a0", "echo", "hello"], 2, "give the command after '--'"),
])
def test_exec_says_why_it_cannot(lab, arguments, status, message):
    failed = lab.cnuas("exec", *arguments, check=False)
    assert failed.returncode == status and message in failed.stderr


def test_a_nested_exec_changes_blade_and_keeps_the_users_settings(lab, product):
    show = "hostname; echo $LD_PRELOAD; echo $ASAN_OPTIONS"
    nested = lab.run("a0", "cnuas", "exec", "b3", "--", "sh", "-c", show,
                     env={"LD_PRELOAD": "libm.so.6 libdl.so.2", "ASAN_OPTIONS": "detect_leaks=0"})
    assert nested.stdout.split() == ["b3", f"{product.prefix}/lib/libcnuas-preload.so:libm.so.6:libdl.so.2",
                                     "verify_asan_link_order=0:detect_leaks=0"]


def test_programs_load_the_rdma_core_that_is_under_test(lab):
    for program in ("ibv_devinfo", "ib_write_bw --version"):
        trace = lab.run("a0", "env", "LD_DEBUG=libs", *program.split(), check=False).stderr
        loaded = re.findall(r"calling init: (.*lib(?:ibverbs\.so|rxe-rdmav).*)", trace)
        assert loaded and all(path.startswith(OTHER_RDMA_CORE or ("/lib", "/usr/lib")) for path in loaded)


def test_exec_warns_of_a_static_program_only(lab):
    source = lab.write("static.c", "int main(void) { return 0; }")
    subprocess.run(["gcc", "-static", source, "-o", lab.work / "static"], check=True, timeout=60)
    assert "is statically linked" in lab.run("a0", "./static").stderr
    assert "is statically linked" in lab.run("a0", "static", env={"PATH": f"/bin:{lab.work}"}).stderr
    assert lab.run("a0", "true").stderr == ""
    assert lab.run("a0", lab.write("script", "#!/bin/sh\n")).stderr == ""


def test_run_has_a_lab_of_its_own_and_is_on_no_blade(lab):
    script = "cnuas addr b1; echo ${CNUAS_BLADE_ROOT-none} ${LD_PRELOAD-none}; echo $CNUAS_DIR; exit 9"
    result = lab.run("a0", lab.product.cnuas, "run", "--blades", "b1", "--", "sh", "-c", script, check=False,
                     env={"PATH": "/usr/bin:/bin"})
    address, blade, directory = result.stdout.splitlines()
    assert result.returncode == 9
    assert address.endswith(".1.2") and address != lab.address("b1")
    assert blade == "none none"
    assert directory.startswith(str(lab.work)) and not os.path.exists(directory)


@pytest.mark.parametrize("ending, status", [
    (signal.SIGTERM, 128 + signal.SIGTERM),
    (signal.SIGINT, 128 + signal.SIGINT),
    (signal.SIGKILL, -signal.SIGKILL),
])
def test_run_leaves_nothing_behind_however_it_is_ended(make_lab, ending, status):
    lab = make_lab(up=False)
    script = "cnuas exec a0 -- sh -c 'echo $$ $PPID $CNUAS_DIR ready; exec sleep 600' & exec sleep 600"
    run = lab.spawn("env", "--default-signal", "cnuas", "run", "--", "sh", "-c", script)
    on_blade, command, directory, _ = run.wait_for_output("ready").stdout.split()
    daemon = lab.json("status", env={"CNUAS_DIR": directory})["pid"]
    run.send_signal(ending)
    assert run.wait(check=False).returncode == status
    wait_until(lambda: not any(map(is_running, (on_blade, command, daemon))), "all to end", timeout=20)
    assert os.listdir(lab.work) == []


def test_run_reports_and_clears_up_after_a_daemon_that_died(make_lab):
    lab = make_lab(up=False)
    run = lab.spawn("cnuas", "run", "--", "sh", "-c", "echo $CNUAS_DIR ready; exec sleep 600")
    directory, _ = run.wait_for_output("ready").stdout.split()
    daemon = lab.json("status", env={"CNUAS_DIR": directory})["pid"]
    os.kill(daemon, signal.SIGKILL)
    wait_until(lambda: not is_running(daemon), "the daemon to end")
    run.send_signal(signal.SIGTERM)
    assert "daemon ended early, with status 137" in run.wait(check=False).stderr
    assert os.listdir(lab.work) == []


def test_run_clears_up_after_a_run_that_was_killed_with_its_daemon(make_lab):
    lab = make_lab(up=False)
    script = "echo $CNUAS_DIR $$ ready; exec sleep 600"
    killed, living = (lab.spawn("cnuas", "run", "--", "sh", "-c", script) for _ in range(2))
    abandoned, command, _ = killed.wait_for_output("ready").stdout.split()
    in_use, _, _ = living.wait_for_output("ready").stdout.split()
    victims = [killed.pid, lab.json("status", env={"CNUAS_DIR": abandoned})["pid"], int(command)]
    for number in (signal.SIGSTOP, signal.SIGKILL):
        for pid in reversed(victims):
            os.kill(pid, number)
    wait_until(lambda: not any(map(is_running, victims)), "all to end")
    for directory in (abandoned, in_use):
        os.utime(directory, (0, 0))

    lab.cnuas("run", "--", "true")
    assert not os.path.exists(abandoned)
    assert lab.json("status", env={"CNUAS_DIR": in_use})["blades"]


def test_the_demo(make_lab):
    shown = make_lab(up=False).cnuas("demo").stdout
    assert "1000 round trips of 4 KiB" in shown and "10000 RDMA writes of 64 KiB" in shown
