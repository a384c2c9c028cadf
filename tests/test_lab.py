"""A lab's life: up, down, its directory, its neighbours on the machine, and its daemon's death."""

import json
import os
import pwd
import shutil
import signal
import socket
import stat
from pathlib import Path

import pytest
from harness import IS_ROOT, TIMEOUT, is_asleep, is_running, wait_until

PINGPONG = ["ibv_rc_pingpong", "-g", "1", "-c", "-n", "200"]


def test_the_reference_lab_is_two_racks_of_eight(lab):
    status = lab.json("status")
    subnet = status["subnet"].removesuffix(".0.0/16")
    assert subnet.startswith("127.")
    assert [(blade["name"], blade["address"]) for blade in status["blades"]] == [
        (f"{rack}{n}", f"{subnet}.{r}.{n + 1}") for r, rack in enumerate("ab") for n in range(8)]
    assert {blade["adapters"][0]["state"] for blade in status["blades"]} == {"active"}
    assert status["links"] == [{"from": "a:8", "to": "b:8"}]
    assert lab.address("b2") == f"{subnet}.1.3"
    assert f"{subnet}.1.8" in lab.cnuas("status").stdout
    assert stat.S_IMODE(lab.directory.stat().st_mode) == 0o700


def test_the_example_file_gives_the_lab_that_its_comments_describe(make_lab, product):
    lab = make_lab(product.share("examples/lab.toml"))
    assert lab.run("gpu1", "ibv_devinfo", "-l").stdout.split()[-2:] == ["rxe0", "rxe1"]
    assert lab.cnuas("addr", "gpu1", "--device", "rxe1").stdout.endswith(".1.4\n")
    details = " ".join(lab.run("gpu0", "ibv_devinfo", "-v", "-d", "rxe1").stdout.split())
    assert "max_qp_wr: 8192" in details and "max_sge: 16" in details
    assert "max_qp: 1024 " in " ".join(lab.run("storage", "ibv_devinfo", "-v").stdout.split())
    # The two parallel cables make a loop, which must not flood the fabric.
    lab.pair("a3", "gpu1", *PINGPONG, client=[*PINGPONG, "-d", "rxe1", "a3"])
    assert lab.adapter("gpu1", 1)["counters"]["tx_frames"] >= 200
    assert lab.adapter("gpu1", 0)["counters"]["tx_frames"] == 0
    assert lab.adapter("storage")["counters"]["rx_frames"] < 10


def test_data_crosses_a_three_level_fat_tree_of_2048_adapters(make_lab):
    lab = make_lab(file="version = 1\nfat_tree = {blades = 2048, radix = 32}")
    server, _ = lab.pair("a0", "dx15", *PINGPONG)
    assert "invalid data" not in server.output
    busy = [device["switch"] for device in lab.json("switch")["switches"] if device["rx_frames"] >= 400]
    assert [name.rstrip("0123456789") for name in busy] == ["a", "dx", "spine", "spine", "core"]
    assert not (lab.directory / "switches/core0").exists()
    assert (Path(lab.cnuas("switch", "sockets", "core0").stdout.strip()) / "port31.sock").is_socket()


@pytest.mark.parametrize("form", ["", "-p"])
def test_what_ibnetdiscover_finds_in_a_lab_imports_as_that_lab(make_lab, form):
    def cabling(lab):
        status = lab.json("status")
        return ({blade["name"]: [(each["switch"], each["port"]) for each in blade["adapters"]]
                 for blade in status["blades"]},
                {frozenset(link.values()) for link in status["links"]},
                {device["switch"]: device["ports"] for device in status["switches"]})

    original = make_lab("--link-layer", "ib",
                        file="version = 1\nfat_tree = {blades = 20, radix = 8, adapters_per_blade = 2}")
    copy = make_lab(file=original.run("a0", "sh", "-c", f"ibnetdiscover {form} | cnuas lab import -").stdout)
    assert cabling(copy) == cabling(original)
    server, _ = copy.pair("a0", "j1", "ibv_rc_pingpong", "-c", "-n", "100")
    assert "invalid data" not in server.output


def test_a_bad_lab_file_is_refused_before_anything_starts(make_lab):
    lab = make_lab(up=False)
    lab.write("bad.toml", 'version = 1\n[[rack]]\nname = "a"\nblade = 4\n')
    for command in ("up bad.toml", "lab check bad.toml", "run bad.toml -- touch ran"):
        refused = lab.cnuas(*command.split(), check=False)
        assert refused.returncode == 2
        assert "bad.toml:4: rack[0].blade: unknown key; did you mean 'blades'?" in refused.stderr
    assert os.listdir(lab.work) == ["bad.toml"]


@pytest.mark.parametrize("arguments, message", [
    (["missing.toml"], "missing.toml: cannot be read"),
    (["--link-layer", "rocee"], "did you mean 'roce'?"),
    (["--blades", "a0,c0"], "there is no blade 'c0'"),
    (["--blades", ","], "names no blade"),
])
def test_bad_options_are_refused(make_lab, arguments, message):
    refused = make_lab(up=False).cnuas("up", *arguments, check=False)
    assert (refused.returncode, message in refused.stderr) == (2, True), refused


def test_a_lab_file_may_be_a_pipe_and_the_daemon_keeps_none_of_the_callers_descriptors(make_lab):
    lab = make_lab(up=False)
    # `cat` ends only when nothing holds its pipe.
    script = "cnuas up <(printf 'version = 1\\nmtu = 512') 2>&1 7>&1 | cat"
    assert "16 blades" in lab.shell("bash", "-c", script).stdout
    assert lab.adapter("b0")["mtu"] == 512


def test_two_labs_use_the_same_port_at_once_without_meeting(make_lab):
    labs = [make_lab(), make_lab()]
    commands = [[*PINGPONG[:-1], count, "-s", "64"] for count in ("100", "300")]
    servers = [lab.serve("a0", *command, ready=18515) for lab, command in zip(labs, commands)]
    clients = [lab.start("b0", *command, "a0") for lab, command in zip(labs, commands)]
    for process in servers + clients:
        assert "invalid data" not in process.wait().output
    assert labs[0].address("a0") != labs[1].address("a0")
    for lab, server, count in zip(labs, servers, (100, 300)):
        assert f"{count} iters" in server.stdout
        assert [known["neighbour"] for known in lab.adapter("a0")["neighbours"]] == [lab.address("b0")]


def test_a_second_up_leaves_the_first_lab_alone(lab):
    daemon = lab.daemon_pid()
    refused = lab.cnuas("up", check=False)
    assert refused.returncode == 1 and "already up" in refused.stderr
    assert lab.daemon_pid() == daemon


def test_down_ends_the_daemon_and_leaves_only_the_log_and_the_users_files(lab):
    daemon = lab.daemon_pid()
    lab.run("a0", "ibv_devinfo")
    (lab.directory / "notes.txt").write_text("mine")
    assert lab.json("down") == {"was_up": True}
    wait_until(lambda: not is_running(daemon), "the daemon to end")
    assert sorted(os.listdir(lab.directory)) == ["cnuasd.log", "notes.txt"]
    assert lab.json("down") == {"was_up": False}
    missing = lab.cnuas("status", check=False)
    assert missing.returncode == 1 and "start one with `cnuas up`" in missing.stderr


def test_down_ends_a_daemon_that_does_not_answer(lab):
    daemon = lab.daemon_pid()
    os.kill(daemon, signal.SIGSTOP)
    lab.cnuas("down")
    wait_until(lambda: not is_running(daemon), "the daemon to end")


def test_deleting_the_directory_ends_the_daemon_and_spares_the_next_lab(lab):
    daemon = lab.daemon_pid()
    os.kill(daemon, signal.SIGSTOP)
    shutil.rmtree(lab.directory)
    lab.up()
    os.kill(daemon, signal.SIGCONT)
    wait_until(lambda: not is_running(daemon), "the daemon to end")
    assert "PORT_ACTIVE" in lab.run("a0", "ibv_devinfo").stdout
    lab.cnuas("run", "--", "sh", "-c", 'rm -r "$CNUAS_DIR"', timeout=20)


def test_sigterm_ends_the_daemon_in_good_order(lab):
    daemon = lab.daemon_pid()
    os.kill(daemon, signal.SIGTERM)
    wait_until(lambda: not is_running(daemon), "the daemon to end")
    assert os.listdir(lab.directory) == ["cnuasd.log"]


def test_when_the_daemon_is_killed_programs_fail_and_the_next_up_works(lab):
    endless = ["ibv_rc_pingpong", "-g", "1", "-n", "2000000000"]
    programs = [lab.serve("a0", *endless), lab.start("b0", *endless, "-e", "a0")]
    wait_until(lambda: lab.adapter("a0")["counters"]["rx_frames"] > 100, "traffic")
    os.kill(lab.daemon_pid(), signal.SIGKILL)
    for program in programs:
        assert program.wait(check=False, timeout=20).returncode == 1, program
    assert "has died" in lab.cnuas("status", check=False).stderr
    assert lab.cnuas("doctor", check=False).returncode == 1
    lab.up().pair("a0", "b0", *PINGPONG)


def test_an_idle_daemon_is_never_woken(lab):
    daemon = lab.daemon_pid()
    status = Path(f"/proc/{daemon}/status")
    lab.shell("sleep", "0.2")
    wait_until(lambda: is_asleep(daemon), "the daemon to finish with the last request")
    before = [line for line in status.read_text().splitlines() if "ctxt_switches" in line]
    lab.shell("sleep", "1.2")
    assert before and before == [line for line in status.read_text().splitlines() if "ctxt_switches" in line]


@pytest.mark.skipif(not IS_ROOT, reason="acting as a second user needs root")
def test_another_user_is_kept_out(lab):
    account = pwd.getpwnam("daemon")
    other = {"user": account.pw_uid, "group": account.pw_gid, "cwd": "/", "check": False}
    lab.work.chmod(0o755)
    for command in (["status"], ["down"], ["up"], ["exec", "a0", "--", "true"]):
        refused = lab.cnuas(*command, **other)
        assert refused.returncode == 1 and "belongs to another user" in refused.stderr

    ask = ("import socket; s = socket.socket(socket.AF_UNIX); "
           f"s.connect('{lab.directory}/control.sock'); print('reply:', s.recv(1))")
    assert "PermissionError" in lab.shell("/usr/bin/python3", "-c", ask, **other).stderr
    # Even if the owner opens the files up, the daemon hangs up.
    lab.directory.chmod(0o777)
    (lab.directory / "control.sock").chmod(0o777)
    assert lab.shell("/usr/bin/python3", "-c", ask, **other).stdout == "reply: b''\n"
    assert lab.json("status")["blades"]


@pytest.mark.parametrize("mode, name, message", [
    (0o700, "hosts", "is in the way"),
    (0o755, "notes", "is open to other users"),
])
def test_a_directory_that_is_in_other_use_is_refused_and_unharmed(make_lab, mode, name, message):
    lab = make_lab(up=False)
    lab.shell("sh", "-c", f"mkdir -m {mode:o} lab && echo mine >lab/{name}")
    refused = lab.cnuas("up", check=False)
    assert refused.returncode == 1 and message in refused.stderr
    lab.cnuas("down")
    assert (os.listdir(lab.directory), stat.S_IMODE(lab.directory.stat().st_mode)) == ([name], mode)


def test_without_cnuas_dir_the_lab_is_in_the_runtime_directory(make_lab):
    lab = make_lab(up=False)
    lab.directory = lab.work / "cnuas"
    assert lab.json("up", env={"CNUAS_DIR": None})["directory"] == str(lab.directory)


def test_paths_may_be_long_relative_or_have_spaces(make_lab, product):
    lab = make_lab(up=False)
    lab.directory = lab.work / ("long" * 40) / "lab"
    installed = lab.work / "My Projects"
    for part in ("bin", "lib"):
        shutil.copytree(product.prefix / part, installed / part)
    relative = {"CNUAS_DIR": lab.directory.relative_to(lab.work)}
    lab.shell(installed / "bin/cnuas", "up", env=relative)
    seen = lab.shell(installed / "bin/cnuas", *"exec a0 -- env -C / ibv_devinfo".split(), env=relative)
    assert "PORT_ACTIVE" in seen.stdout


def test_malformed_requests_are_answered_and_the_lab_goes_on(lab):
    deep = "[" * 400_000 + "]" * 400_000
    refusals = {
        "\udcff": "one line of JSON",
        deep: "one line of JSON",
        '{"operation": "stats"}': "did you mean 'status'?",
        '{"operation": "addr"}': "needs the argument 'blade'",
        '{"operation": "addr", "arguments": {"blade": %s}}' % deep: "'blade' must be text, not array",
        '{"operation": "addr", "arguments": {"blade": "a0", "devise": "x"}}': "did you mean 'device'?",
        '{"operation": "enter", "arguments": {"blade": "../x"}}': "there is no blade '../x'",
        '{"operation": "switch link", "arguments": {"switch": "a", "port": -1, "state": "up"}}': "port",
        "x" * (2**20 + 1): "longer than the limit",
    }
    with socket.socket(socket.AF_UNIX) as control:
        control.settimeout(TIMEOUT)
        control.connect(str(lab.directory / "control.sock"))
        for request, message in refusals.items():
            control.sendall(request.encode(errors="surrogateescape") + b"\n")
            reply = json.loads(control.makefile().readline())
            assert reply["kind"] == "input" and message in reply["error"]
    assert lab.json("status")["blades"]


def test_nic_and_status_show_a_running_transfer_and_why_it_fails(lab):
    endless = ["ibv_rc_pingpong", "-g", "1", "-e", "-n", "2000000000"]
    server, client = lab.serve("a0", *endless), lab.start("b0", *endless, "a0")
    wait_until(lambda: lab.adapter("b0")["counters"]["rx_frames"] > 100, "traffic")
    (near,), (far,) = lab.adapter("a0")["qps"], lab.adapter("b0")["qps"]
    assert (near["type"], near["state"], near["process"]) == ("RC", "RTS", server.pid)
    assert (near["peer"], near["peer_qp"]) == (lab.address("b0"), far["qp"])
    assert lab.adapter("a0")["resources"]["qps"] == 1
    processes = {blade["name"]: blade["processes"] for blade in lab.json("status")["blades"]}
    assert (processes["a0"], processes["a1"], processes["b0"]) == ([server.pid], [], [client.pid])

    lab.cnuas("switch", "link", "a", "8", "down")
    assert lab.json("switch", "ports", "b", "--port", "8")["ports"][0]["link"] == "down"
    blade, *_ = wait_until(lambda: [name for name in ("a0", "b0") if lab.adapter(name)["mishaps"]], "mishaps")
    report = lab.cnuas("nic", blade).stdout
    assert lab.adapter(blade)["mishaps"][0]["mishap"] in report
    assert lab.json("nic", blade)["meanings"]["ack_timeouts"] in report


def test_an_outside_client_on_a_switch_port_reaches_the_blades(lab):
    sockets = Path(lab.cnuas("switch", "sockets", "b").stdout.strip())
    own = bytes.fromhex("020000000099")
    question = (b"\xff" * 6 + own + bytes.fromhex("0806 0001 0800 0604 0001") + own
                + socket.inet_aton("127.0.0.9") + bytes(6) + socket.inet_aton(lab.address("a2")))
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as client:
        client.settimeout(TIMEOUT)
        client.connect(str(sockets / "port9.sock"))
        client.send(question.ljust(60, b"\0"))
        assert client.recv(2000)[:12] == own + bytes.fromhex(lab.adapter("a2")["mac"].replace(":", ""))


def test_doctor_passes_here_and_names_a_missing_shim(make_lab, product):
    lab = make_lab(up=False)
    report = lab.json("doctor")
    assert report["healthy"] and {"check": "adapter", "verdict": "ok"}.items() <= report["checks"][2].items()
    shutil.copytree(product.prefix / "bin", lab.work / "bin")
    sick = lab.shell(lab.work / "bin/cnuas", "doctor", check=False)
    assert sick.returncode == 1 and "libcnuas-preload.so is missing" in sick.stdout
