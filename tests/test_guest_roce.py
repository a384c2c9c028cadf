"""Two guests on RoCE in different racks, a host-mode blade, and Linux's Soft-RoCE: one lab for them all."""

import os
import pty
import signal
from pathlib import Path

import pytest
from guests import (BOOT, BUSYBOX, SLOW, assert_kernel_is_calm, boot, check_nvme, listening, listening_on_tcp,
                    needs_qemu, pair, perftest, rping, sh)
from harness import is_asleep, wait_until
from linux_comparison import check_against_linux

pytestmark = needs_qemu
PERFTESTS = ["ib_send_bw", "ib_write_bw", "ib_read_bw", "ib_atomic_bw"]


@pytest.fixture(scope="module")
def lab(make_module_lab):
    return boot(make_module_lab, "--mode", "guest,a1=host,b1=soft-roce", "--blades", "a0,a1,b0,b1")


def test_exec_passes_streams_directory_environment_and_status(lab):
    data = os.urandom(1 << 20)
    with open(lab.write("input", ""), "r+b") as source, open(lab.write("output", ""), "wb") as sink:
        source.write(data)
        source.seek(0)
        run = lab.run("a0", "sh", "-c", 'cat; echo "$(hostname) $PWD $WORD" >&2; exit 7', stdin=source,
                      stdout=sink, env={"WORD": "a b"}, check=False, timeout=SLOW)
    assert (run.returncode, run.stderr) == (7, f"a0 {lab.work} a b\n")
    assert (lab.work / "output").read_bytes() == data
    assert lab.run("a0", "no-such-program", check=False).returncode == 127


def test_exec_says_why_a_guests_program_failed(lab):
    lab.cnuas("fault", "add", "a0", "--fail", "ibv_create_qp")
    program = lab.run("a0", "ibv_rc_pingpong", "-g", 1, check=False, timeout=SLOW)
    lab.cnuas("fault", "clear")
    assert "Couldn't create QP" in program.stderr
    assert "ibv_create_qp was refused: fault 1" in program.stderr and "ENOMEM" in program.stderr


def test_exec_passes_signals_both_ways(lab):
    program = lab.start("a0", "sh", "-c", "trap 'exit 3' USR1; echo ready; while :; do sleep 0.1; done")
    program.wait_for_output("ready").send_signal(signal.SIGUSR1)
    assert program.wait(check=False).returncode == 3
    assert lab.run("a0", "sh", "-c", "kill -TERM $$", check=False).returncode == -signal.SIGTERM

    lab.start("a0", "sh", "-c", "echo ready; exec sleep 1000").wait_for_output("ready").kill()
    wait_until(lambda: lab.run("a0", BUSYBOX, "pidof", "sleep", check=False).returncode == 1, "its end")


def test_launchers_never_take_the_host_for_a_guest(lab):
    assert lab.cnuas("rsh", "--", "b0", "hostname").stdout == "b0\n"
    assert "b0 is a guest" in lab.cnuas("mpirun", "a1,b0", "--", "true", check=False).stderr


def test_an_adapter_answers_to_the_name_that_the_guest_gives_it(lab):
    assert lab.json("addr", "a0", "--device", "cnuas0") == lab.json("addr", "a0")


def test_a_terminal_gets_a_terminal(lab):
    ours, theirs = pty.openpty()
    os.fchmod(theirs, 0o666)
    lab.shell("setsid", "-wc", "cnuas", "exec", "a0", "--", "tty", stdin=theirs, stdout=theirs)
    assert os.read(ours, 100).startswith(b"/dev/pts/")


def test_only_the_working_directory_is_shared_for_writing(lab):
    elsewhere = lab.product.make_directory()
    for version in ("first", "second"):
        for directory in (lab.work, elsewhere):
            (directory / "tool").unlink(missing_ok=True)
            (directory / "tool").write_text(f"echo {version}")
            (directory / "tool").chmod(0o755)
        assert sh(lab, "a0", f"sh tool; sh {elsewhere}/tool").split() == [version] * 2
    sh(lab, "a0", f"echo here >note; echo there >{elsewhere}/note || true")
    assert (lab.work / "note").read_text() == "here\n"
    assert not (elsewhere / "note").exists()


def test_the_function_is_bound_to_our_driver_and_is_the_only_network(lab):
    assert "Kernel driver in use: cnuas_net" in sh(lab, "a0", "lspci -nk -d 1af4:10f0")
    assert sh(lab, "a0", "ls /sys/class/net /sys/class/infiniband").split()[1:] == [
        "cnuas0", "/sys/class/net:", "cnuas0", "lo"]


def test_ping_and_its_counters(lab):
    # One at a time: once ping has had a reply, it waits only two round trips for the rest.
    for peer in 3 * ["b0", "a1"]:
        assert " 1 received" in sh(lab, "a0", f"ping -c 1 -W 60 -s 8000 -M do {peer}")
    counters = dict(line.split(":") for line in sh(lab, "a0", "ethtool -S cnuas0").replace(" ", "").split())
    assert 6 * 8000 <= int(counters["tx_bytes"]) <= lab.adapter("a0")["counters"]["tx_bytes"]


@pytest.mark.parametrize("kind", ["rc", "uc", "ud", "srq"])
def test_pingpong(lab, kind):
    assert "invalid data" not in pair(lab, "b0", "a0", f"ibv_{kind}_pingpong", "-g", 1, "-c", "-e", "-n", 100)


@pytest.mark.parametrize("program", PERFTESTS)
def test_perftest(lab, program):
    perftest(lab, "b0", "a0", program)


@pytest.mark.parametrize("server", ["ibv_rc_pingpong -g 1", "rping -s"])
def test_wait_sees_a_guests_listener_on_its_port_alone(lab, server):
    program = lab.start("a0", *server.split(), "-p", 7200)
    lab.cnuas("wait", "a0", "--port", 7200, "--timeout", SLOW, timeout=SLOW)
    assert "nothing listens" in lab.cnuas("wait", "a0", "--port", 720, "--timeout", 0, check=False).stderr
    program.kill()
    wait_until(lambda: not listening(lab, "a0")(None), "the listener to go", SLOW)


def test_rping(lab):
    rping(lab, "b0", "a0")


def test_posting_and_polling_make_no_system_call(lab):
    def calls(iterations):
        command = ["ibv_rc_pingpong", "-g", 1, "-n", iterations]
        lab.pair("b0", "a0", *command, "-e", client=["strace", "-o", "calls", *command, "b0"],
                 ready=listening_on_tcp(lab, "b0"), timeout=SLOW)
        return len((lab.work / "calls").read_text().splitlines())
    assert calls(300) - calls(1) < 50


def test_nvme_over_rdma(lab):
    check_nvme(lab, "b0", "a0")
    assert_kernel_is_calm(lab, "a0", "b0")


@pytest.mark.parametrize("server, client", [("b1", "a0"), ("a0", "b1"), ("b1", "a1"), ("a1", "b1")])
def test_soft_roce_accepts_our_wire(lab, server, client):
    assert sh(lab, "b1", "basename $(readlink /sys/class/net/eth0/device/driver)") == "virtio_net\n"
    rping(lab, server, client, server_is_guest=server != "a1")
    for program in PERFTESTS:
        # perftest asks its own adapter for as many READs in flight as the peer's allows: 128 for Soft-RoCE.
        limit = ["-o", 16] if program in ("ib_read_bw", "ib_atomic_bw") else []
        perftest(lab, server, client, program, "-x", 1, *limit, iterations=20)


@pytest.mark.parametrize("client, kind, gid", [("a0", "rc", 0), ("a0", "ud", 1), ("a1", "uc", 1),
                                               ("a1", "ud", 0)])
def test_soft_roce_on_the_other_transports_and_on_ipv6(lab, client, kind, gid):
    assert "invalid data" not in pair(lab, "b1", client, f"ibv_{kind}_pingpong", "-g", gid, "-ce", "-n", 20)
    counters = lab.adapter(client)["counters"]
    assert counters["drop_bad_icrc"] == counters["drop_malformed"] == 0


def test_host_mode_takes_and_refuses_the_calls_that_linux_does(lab):
    check_against_linux(lab, "a1", "b1", first=0, count=400)


def start_transfer(lab, source, sink):
    command = ["ib_write_bw", "-F", "-D", 1000]
    server = lab.serve(sink, *command, ready=listening_on_tcp(lab, sink), timeout=SLOW)
    before = lab.adapter(sink)["counters"]["rx_bytes"]
    client = lab.start(source, *command, sink)
    client.wait_until(lambda: lab.adapter(sink)["counters"]["rx_bytes"] > before + 10**7, "traffic", SLOW)
    return server, client


def assert_retry_exceeded(client):
    assert "Failed status 12" in client.wait(check=False, timeout=SLOW).output


def test_the_driver_unloads_mid_transfer_and_comes_back_for_the_rxe_provider(lab):
    server, client = start_transfer(lab, "a0", "b0")
    sh(lab, "b0", "rmmod cnuas_ib cnuas_net")
    assert_retry_exceeded(client)
    server.kill()
    assert set(lab.adapter("b0")["resources"].values()) == {0}

    sh(lab, "b0", f"""modprobe cnuas_ib rxe_provider=1
                      ip address add {lab.address("b0")}/16 dev cnuas0
                      ip link set cnuas0 up
                      until grep -q ffff /sys/class/infiniband/rxe0/ports/1/gids/1; do sleep 0.1; done""")
    for server, client in [("a0", "b0"), ("b0", "a0")]:
        assert "invalid data" not in pair(lab, server, client, "ibv_rc_pingpong", "-g", 1, "-ce", "-n", 100)
    assert_kernel_is_calm(lab, "a0", "b0")


def daemon_holdings(lab):
    """Its mappings of guests' RAM and its descriptors, once the asking connection has closed."""
    daemon = lab.daemon_pid()
    wait_until(lambda: is_asleep(daemon), "the daemon to rest")
    process = f"/proc/{daemon}"
    maps = Path(process, "maps").read_text()
    return len({line.split()[4] for line in maps.splitlines() if "memory-backend" in line}), len(
        os.listdir(f"{process}/fd"))


@pytest.mark.parametrize("fate", ["reset", "killed"])
def test_a_blade_that_dies_mid_transfer_comes_back(lab, fate):
    before = daemon_holdings(lab)
    server, client = start_transfer(lab, "a0", "b0")
    if fate == "killed":
        os.kill(next(row["pid"] for row in lab.json("blade", "list")["blades"] if row["blade"] == "b0"), 9)
        assert_retry_exceeded(client)
        assert "link_down" in [entry["cause"] for entry in lab.json("why", "a0", "--last", 3)["entries"]]
        assert set(lab.adapter("b0")["resources"].values()) == {0}
        assert "blade b0 is not running" in lab.run("b0", "true", check=False).stderr
    lab.cnuas("blade", "start" if fate == "killed" else "reset", "b0", timeout=BOOT)
    assert_retry_exceeded(client)
    assert "blade b0 stopped under the program" in server.wait(check=False).stderr

    wait_until(lambda: daemon_holdings(lab) == before, f"the daemon to hold {before} again")
    rping(lab, "b0", "a0")
    assert_kernel_is_calm(lab, "a0", "b0")


def test_the_console_is_kept(lab):
    sh(lab, "a0", "echo a word for the console >/dev/console")
    wait_until(lambda: "a word for the console" in lab.cnuas("blade", "console", "a0").stdout, "the word")
    assert "\x1b[6n" not in lab.cnuas("blade", "console", "a0").stdout
    assert "is in host mode" in lab.cnuas("blade", "stop", "a1", check=False).stderr
