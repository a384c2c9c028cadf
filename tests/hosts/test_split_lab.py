"""A lab over two machines, as Open MPI starts it, seen from both."""

import hashlib
import json
import os
import pty
import random
import signal
import subprocess

import pytest
from cluster import JOB, build_allreduce, check_job
from harness import is_running, wait_until

BLADES = ["--blades", "a0,a1,b0,b1"]
UPLINK = 8


@pytest.fixture(scope="module")
def nodes(module_cluster):
    launcher = module_cluster.mpirun("cnuas", "up", "--split", "meeting", *BLADES)
    launcher.wait_for_output("The lab is up: 4 blades on 2 switches, in 10.42.0.0/16, over 2 hosts")
    yield module_cluster.nodes
    module_cluster.nodes[1].cnuas("down")
    assert "lost" not in launcher.wait().output
    assert not any((node.directory / "control.sock").exists() for node in module_cluster.nodes)


@pytest.mark.parametrize("link_layer, gid", [("roce", 1), ("ib", 0)])
def test_a_job_passes_rping_pingpong_and_an_allreduce_across_the_split(cluster, link_layer, gid):
    build_allreduce(cluster.work)
    cluster.nodes[0].write("job.sh", JOB)
    check_job(cluster.mpirun("cnuas", "run", "--split", "meeting", "--link-layer", link_layer, *BLADES,
                             "--", "./job.sh", gid))
    status = json.loads((cluster.work / "status.json").read_text())
    assert {host["name"]: host["switches"] for host in status["hosts"]} == {"node0": ["a"], "node1": ["b"]}
    # No rank can know the largest sum, of 2 MiB, without receiving that much, and it came over the veth.
    uplinks = [port for port in json.loads((cluster.work / "traffic.json").read_text())["ports"]
               if port["port"] == UPLINK]
    carried = json.loads(cluster.nodes[1].shell(*"ip -j -s link show eth0".split()).stdout)[0]["stats64"]
    assert carried["rx"]["bytes"] > uplinks[1]["rx_bytes"] > 2 << 20
    assert carried["tx"]["bytes"] > uplinks[0]["rx_bytes"] > 2 << 20
    assert not list(cluster.work.glob("cnuas-run-*"))


def test_both_hosts_report_what_one_host_would(nodes, make_lab):
    def without(items, *members):
        return [{name: value for name, value in item.items() if name not in members} for item in items]

    whole = make_lab("--network", "namespace", *BLADES)
    for number, node in enumerate(nodes):
        status = node.json("status")
        assert (status["host"], [blade["host"] for blade in status["blades"]]) == (number, [0, 0, 1, 1])
        assert without(status["blades"], "host") == whole.json("status")["blades"]
        assert status["links"] == [{"from": "a:8", "to": "b:8"}]
        assert [each["links_up"] for each in status["switches"]] == [3, 3]
        for command in (["blade", "list"], ["gpu"], ["link"], ["addr", "b1"], ["addr", "a1"], ["bmc"]):
            assert node.json(*command) == whole.json(*command)
    assert "1     node1  up     b" in nodes[0].cnuas("status").stdout
    wrong = nodes[1].cnuas("nic", "c0", check=False)
    assert wrong.returncode == 2 and "a0, a1, b0, b1" in wrong.stderr


def test_more_traffic_than_the_hosts_cable_holds_is_not_lost(nodes):
    command = "ib_write_bw -x 1 -F -N -q 128 -t 1 -s 262144 -n 5"
    script = f"cnuas exec a0 -- {command} & cnuas wait a0; cnuas exec b0 -- {command} a0; wait"
    nodes[0].shell("sh", "-ec", script)
    counters = nodes[0].adapter("b0")["counters"]
    assert counters["tx_bytes"] > 10**8 and counters["ack_timeouts"] == counters["retransmitted_packets"] == 0


def test_exec_carries_streams_environment_and_status(nodes):
    payload = random.Random(1).randbytes(3 << 20)
    (nodes[0].work / "payload").write_bytes(payload)
    script = 'cat; echo "$(hostname) $WORD $PWD $CNUAS_DIR" >&2; exit 3'
    done = nodes[0].shell("bash", "-o", "pipefail", "-c", 'cnuas exec b1 -- sh -c "$0" < payload | sha256sum',
                          script, env={"WORD": "two words"}, check=False)
    assert (done.returncode, done.stdout.split()[0]) == (3, hashlib.sha256(payload).hexdigest())
    assert done.stderr == f"b1 two words {nodes[0].work} {nodes[1].directory}\n"
    assert nodes[1].run("a0", "no-such-program", check=False).returncode == 127
    assert nodes[0].run("b0", "cnuas", "exec", "a1", "--", "hostname").stdout == "a1\n"


def test_exec_passes_signals_and_takes_its_program_with_it(nodes):
    trapping = nodes[0].start("b0", "sh", "-c", "trap 'exit 9' USR1; echo ready; sleep 600 & wait")
    trapping.wait_for_output("ready").send_signal(signal.SIGUSR1)
    assert trapping.wait(check=False).returncode == 9
    for number in (signal.SIGINT, signal.SIGKILL):
        sleeper = nodes[0].start("b0", "sh", "-c", "echo $$; exec sleep 600").wait_for_output("\n")
        sleeper.send_signal(number)
        assert sleeper.wait(check=False).returncode == -number
        wait_until(lambda: not is_running(int(sleeper.stdout)), "the program to end")


def test_exec_gives_a_terminal_a_terminal(nodes):
    ours, theirs = pty.openpty()
    shell = nodes[0].spawn("setsid", "--wait", "--ctty", "cnuas", "exec", "b0", "--", "sh", "-c",
                           "test -t 1 && read word && exit $word", stdin=theirs, stdout=theirs)
    os.write(ours, b"5\n")
    assert shell.wait(check=False).returncode == 5
    os.close(ours)
    os.close(theirs)


def test_faults_ps_and_why_cover_both_hosts(nodes):
    ids = [nodes[0].json("fault", "add", blade, "--delay-ms", 1)["id"] for blade in ("b0", "b1", "a0")]
    assert ids == sorted(set(ids)) == [fault["id"] for fault in nodes[1].json("fault", "list")["faults"]]
    assert [fault["blade"] for fault in nodes[0].json("fault", "clear", "--id", ids[1])["cleared"]] == ["b1"]
    assert len(nodes[1].json("fault", "clear")["cleared"]) == 2

    since = nodes[0].json("why")["last_id"]
    server = nodes[0].start("b0", "ibv_rc_pingpong", "-g", 1)
    nodes[0].cnuas("wait", "b0", "--port", 18515)
    process, = nodes[0].json("ps")["processes"]
    assert (process["blade"], process["name"]) == ("b0", "ibv_rc_pingpong")
    nodes[1].cnuas("fault", "add", "a0", "--loss", 1, "--packets", "send", "--direction", "out")
    client = nodes[1].run("a0", "ibv_rc_pingpong", "-g", 1, "b0", check=False)
    assert client.returncode != 0 and client.stderr.count("injected_fault") == 1
    entry = nodes[1].json("why", "b0", "--since", since)["entries"][0]
    assert (entry["blade"], entry["peer"]["blade"], entry["cause"]) == ("a0", "b0", "injected_fault")
    server.kill()
    nodes[0].cnuas("fault", "clear")


def test_a_port_that_is_disabled_on_one_host_takes_the_link_down_on_both(nodes):
    for switch, state, expected in [("b", "down", "down disabled"), ("a", "down", "disabled disabled"),
                                    ("b", "up", "disabled down"), ("a", "up", "up up")]:
        nodes[0].cnuas("switch", "link", switch, UPLINK, state)
        wait_until(lambda: " ".join(nodes[1].link(each, UPLINK) for each in "ab") == expected, expected)


def test_a_capture_on_the_other_host_has_the_frames_that_crossed(nodes):
    capture = nodes[0].spawn("cnuas", "capture", "b1", "-o", "b1.pcap").wait_for_output("Capturing")
    nodes[0].run("a0", "ping", "-c", 1, "-p", "c0ffee", "b1")
    capture.send_signal(signal.SIGINT)
    capture.wait()
    seen = subprocess.run(["tshark", "-r", nodes[0].work / "b1.pcap", "-Y", "icmp contains c0:ff:ee",
                           "-T", "fields", "-e", "ip.src"], capture_output=True, text=True, check=True)
    assert seen.stdout.split() == ["10.42.0.1", "10.42.1.2"]
    assert nodes[0].cnuas("capture", "b1", "-o", "b1.pcap", "--device", "rxe3", check=False).returncode == 2
    assert (nodes[0].work / "b1.pcap").stat().st_size > 0


def test_rest_and_metrics_cover_the_other_host(nodes):
    server = nodes[1].spawn("cnuas", "serve", "--json").wait_for_output("}\n")
    announced = json.loads(server.stdout)

    def fetch(path, *more):
        return nodes[1].shell("curl", "-sSf", "-H", f"Authorization: Bearer {announced['token']}", *more,
                              f"http://127.0.0.1:{announced['port']}{path}").stdout

    ran = fetch("/api/v1/exec", "--json", '{"blade": "a1", "command": ["hostname"]}')
    assert json.loads(ran)["stdout"] == "a1\n"
    assert json.loads(fetch("/api/v1/nic?blade=a0"))["adapters"][0]["state"] == "active"
    metrics = fetch("/metrics")
    assert all(f'cnuas_switch_link_up{{switch="{switch}",port="0"}} 1' in metrics for switch in "ab")
    server.kill()
