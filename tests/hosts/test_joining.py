"""Hosts that come, go and are turned away."""

import os
import re
import shutil
import signal
import stat

import pytest
from harness import wait_until

BLADES = ["--blades", "a0,b0"]
UPLINK = 8
UP = "The lab is up"


def start_both(cluster, *arguments):
    tasks = [node.host(number, *BLADES, *arguments) for number, node in enumerate(cluster.nodes)]
    return [task.wait_for_output(UP) for task in tasks]


def check_rping(node):
    wait_until(lambda: all(each["adapters"][0]["state"] == "active"
                           for each in node.json("status")["blades"]),
               "the ports to be active")
    _, client = node.talk("a0", "rping -s -V -C 5".split(), "b0", "rping -c -V -v -C 5 -a a0".split())
    assert client.stdout.count("ping data") == 5


# On InfiniBand, host 0 has the subnet manager.
@pytest.mark.parametrize("link_layer, lost", [("roce", 1), ("ib", 1), ("ib", 0)])
def test_a_lost_host_shows_as_links_down_and_its_return_heals_them(cluster, link_layer, lost):
    tasks = start_both(cluster, "--link-layer", link_layer)
    survivor, kept, gone = cluster.nodes[1 - lost], "ba"[lost], "ab"[lost]
    lid = survivor.json("addr", kept + "0")["lid"]
    sleeper = survivor.start(gone + "0", "sh", "-c", "echo ready; exec sleep 600").wait_for_output("ready")
    os.kill(cluster.nodes[lost].daemon_pid(), signal.SIGKILL)

    assert tasks[lost].wait(check=False).returncode == 1
    tasks[1 - lost].wait_for_output(f"host {lost} (node{lost}) is lost")
    assert sleeper.wait(check=False).returncode == 1 and "was lost under the program" in sleeper.stderr
    assert [survivor.link(*at) for at in [(kept, 0), (kept, UPLINK), (gone, 0)]] == ["up", "down", "down"]
    assert survivor.host_states()[lost] == "lost"
    assert f"--host {lost} --hosts 2" in survivor.run(gone + "0", "true", check=False).stderr
    if link_layer == "roce":
        unanswered = survivor.run("a0", "rping", "-c", "-a", "b0", check=False)
        assert "switch b, on host 1, is out of reach" in unanswered.stderr

    cluster.nodes[lost].host(lost, *BLADES, "--link-layer", link_layer).wait_for_output(UP)
    assert [survivor.link(switch, UPLINK) for switch in "ab"] == ["up", "up"]
    check_rping(survivor)
    assert survivor.json("addr", kept + "0")["lid"] == lid


def test_hosts_notice_a_pulled_cable_and_find_each_other_again(cluster):
    start_both(cluster, "--listen", "eth0")
    assert (cluster.work / "meeting/host0").read_text().startswith("192.0.2.1:")
    cluster.nodes[1].shell(*"ip link set eth0 down".split())
    # Asking must not hang, though the question is on its way when the silence is noticed.
    assert [switch["links_up"] for switch in cluster.nodes[0].json("status")["switches"]] == [1, 0]
    assert [node.host_states() for node in cluster.nodes] == [["up", "lost"], ["lost", "up"]]
    assert cluster.nodes[1].link("b", UPLINK) == "down"
    cluster.nodes[1].shell(*"ip link set eth0 up".split())
    wait_until(lambda: cluster.nodes[0].link("a", UPLINK) == "up", "the link to heal")
    check_rping(cluster.nodes[1])


def test_one_of_two_lost_hosts_can_come_back_alone(cluster):
    node = cluster.nodes[0]
    node.write("three.toml", """version = 1
        rack = [{name = "a", blades = 1}, {name = "b", blades = 1}, {name = "c", blades = 1}]
        link = [{from = "a", to = "b"}, {from = "b", to = "c"}, {from = "c", to = "a"}]""")
    launcher = cluster.mpirun("cnuas", "up", "--split", "meeting", "three.toml", hosts="node0:2,node1")
    launcher.wait_for_output("over 3 hosts")
    node.run("b0", "ping", "-c", 1, "c0")
    for directory in ("node0-host1", "node1"):
        os.kill(node.json("status", env={"CNUAS_DIR": cluster.work / directory})["pid"], signal.SIGTERM)
    wait_until(lambda: node.host_states() == ["up", "lost", "lost"], "both to be lost")
    returned = cluster.nodes[1].host(2, "three.toml", hosts=3).wait_for_output(UP)
    node.run("c0", "ping", "-c", 1, "a0")
    assert re.findall(r"host (\d) is out of reach", node.cnuas("down").stderr) == ["1"]
    launcher.wait()
    returned.wait()


def test_a_job_ends_everywhere_when_its_command_is_lost(cluster):
    tasks = [node.spawn("cnuas", "run", "--split", "meeting", "--host", number, "--hosts", 2, *BLADES,
                        "--", "sh", "-c", "echo ready; exec sleep 600")
             for number, node in enumerate(cluster.nodes)]
    tasks[0].wait_for_output("ready").kill()
    assert tasks[1].wait(check=False).returncode == 1
    assert tasks[1].stdout == "" and "the command was on host 0" in tasks[1].stderr
    wait_until(lambda: not list(cluster.work.glob("cnuas-run-*")), "the directories to go")


def test_a_running_lab_turns_away_whoever_differs(cluster):
    first, second = start_both(cluster)
    second.send_signal(signal.SIGTERM)
    second.wait()
    node, meeting = cluster.nodes[1], cluster.work / "meeting"
    assert [stat.S_IMODE(path.stat().st_mode) for path in (meeting, meeting / "key")] == [0o700, 0o600]
    address, key = [(meeting / name).read_text().strip() for name in ("host0", "key")]

    def refused(task, words):
        assert task.wait(check=False).returncode == 1 and words in task.stderr, task

    refused(node.host(1, *BLADES, "--link-layer", "ib"), "it has a different lab")
    first.wait_for_output("refused 192.0.2.2: it has a different lab")
    node.shell("sh", "-c", "mkdir -m 700 other && cp meeting/host0 other")
    refused(node.host(1, *BLADES, place="other"), "it has another key")
    first.wait_for_output("refused 192.0.2.2: it has another key")
    refused(node.host(0, *BLADES), "has a host 0 already")

    assert node.shell("curl", "-s", f"http://{address}", check=False).returncode != 0
    first.wait_for_output("it does not speak TLS with our key")
    # OpenSSL's own client stands in for another release, and without the key it is told nothing.
    hello = b"cnuas 9.9.9\n"
    (cluster.work / "hello").write_bytes(len(hello).to_bytes(4, "big") + b"\0" + hello)
    call = f"openssl s_client -quiet -connect {address} < hello "
    assert node.shell("sh", "-c", call, check=False).stdout == ""
    assert "\nlab\n" in node.shell("sh", "-c", f"{call} -psk_identity cnuas -psk {key}", check=False).stdout
    first.wait_for_output("it runs 'cnuas 9.9.9', and this is 'cnuas ")

    # Comments and line ends do not make another lab, nor another key.
    node.write("same.toml", "# The reference lab.\r\nversion = 1\r\n")
    (meeting / "key").write_bytes(f"\ufeff{key.upper()}\r\n".encode())
    node.host(1, "same.toml", *BLADES).wait_for_output(UP)
    check_rping(node)


def test_a_server_without_the_key_is_told_nothing(cluster):
    impostor, node = cluster.nodes
    impostor.shell(*"openssl req -x509 -newkey ed25519 -nodes -subj /CN=node0 -keyout pem -out pem".split())
    server = impostor.spawn(*"openssl s_server -accept 7000 -cert pem -www".split()).wait_for_output("ACCEPT")
    node.shell("sh", "-c", "mkdir -m 700 meeting && echo node0:7000 > meeting/host0")
    task = node.host(1, *BLADES, "--join-timeout", 1)
    server.wait_for_output("unknown ca")
    assert task.wait(check=False).returncode == 1 and "has waited 1 s for host 0" in task.stderr


@pytest.mark.parametrize("arguments, words", [
    ("--split d", "start it with mpirun or srun"),
    ("--host 0 --hosts 2", "--host goes with --split"),
    ("--split d --host 0", "--host needs --hosts"),
    ("--split d --host 2 --hosts 2", "there is no host 2 among 2"),
    ("--split d --host 0 --hosts 3", "cannot be split over 3 hosts"),
    ("--split d --host 0 --hosts 2 --manage", "no power shelves"),
    ("--split d --host 0 --hosts 2 --mode b0=guest", "no guests"),
    ("--split d --host 0 --hosts 2 --listen eth7", "node0 has: lo, eth0"),
    ("--split d --host 0 --hosts 2 --listen :99999", "a port up to 65535"),
    ("--split etc-hosts --host 0 --hosts 2", "it is a file"),
])
def test_what_cannot_work_is_refused_at_once(module_cluster, arguments, words):
    refused = module_cluster.nodes[0].cnuas("up", *arguments.split(), check=False)
    assert refused.returncode == 2 and words in refused.stderr, refused


@pytest.mark.parametrize("spoil, words", [
    ("chmod 777 .", "is open to other users"),
    ("openssl rand -hex 32 > key; chmod 640 key", "`chmod 600` it"),
    ("umask 77; echo secret > key", "must hold 64 hexadecimal digits"),
    ("echo my notes > host0", "is in the way"),
])
def test_a_directory_that_is_not_safe_to_meet_in_is_refused(module_cluster, spoil, words):
    node = module_cluster.nodes[0]
    shutil.rmtree(node.work / "spoilt", ignore_errors=True)
    node.shell("sh", "-c", f"mkdir -m 700 spoilt && cd spoilt && {{ {spoil}; }}")
    before = {path: path.read_bytes() for path in (node.work / "spoilt").iterdir()}
    refused = node.host(0, *BLADES, place="spoilt").wait(check=False)
    assert refused.returncode == 2 and words in refused.stderr, refused
    assert {path: path.read_bytes() for path in before} == before


@pytest.mark.parametrize("variables, words", [
    ("PMI_RANK=1 PMI_SIZE=2 MPI_LOCALRANKID=0", "host 1 has waited"),
    ("SLURM_PROCID=1 SLURM_STEP_NUM_TASKS=2 SLURM_LOCALID=0", "host 1 has waited"),
    ("SLURM_PROCID=1 SLURM_STEP_NUM_TASKS=9 SLURM_LOCALID=0 OMPI_COMM_WORLD_RANK=0 OMPI_COMM_WORLD_SIZE=2 "
     "OMPI_COMM_WORLD_LOCAL_RANK=0", "host 0 has waited"),
    ("SLURM_PROCID=0 SLURM_NTASKS=2 SLURM_LOCALID=0", "start it with mpirun or srun"),  # a batch script
    ("PMIX_RANK=1", "--hosts N"),
])
def test_launchers_say_which_host_this_is(module_cluster, variables, words):
    task = module_cluster.nodes[0].shell("env", *variables.split(), "cnuas", "up", "--split", "d", *BLADES,
                                         "--join-timeout", 0.1, check=False)
    assert task.returncode != 0 and words in task.stderr, task


def test_without_split_a_rank_has_a_whole_lab_that_listens_on_no_port(cluster):
    script = "cnuas status --json | grep -c '\"host'; cnuas addr b0 | cut -d. -f1"
    script += "; ss -Htulnp | grep -c cnuas; true"
    output = cluster.mpirun("cnuas", "run", "--", "sh", "-c", script).wait().stdout
    assert sorted(output.split()) == ["0"] * 4 + ["127"] * 2
