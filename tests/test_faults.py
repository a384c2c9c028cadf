"""`cnuas fault` and the lab file's [[fault]], under stock programs."""

import re
import subprocess

import pytest
from harness import BUILD, wait_until

PINGPONG = ["ibv_rc_pingpong", "-g", 1, "-e", "-c"]


def counters_of(lab, index=0):
    return lab.json("fault", "list")["faults"][index]["counters"]


@pytest.mark.parametrize("link_layer", ["roce", "ib"])
def test_rping_stays_correct_on_a_bad_link(make_lab, link_layer):
    lab = make_lab("--link-layer", link_layer)
    lab.cnuas("fault", "add", "a0", "--loss", 0.05, "--corrupt", 0.03, "--duplicate", 0.05, "--reorder", 0.05,
              "--seed", 7)
    rping = ["rping", "-V", "-v", "-S", 60000, "-C", 6, "-a", lab.address("b0")]
    lab.serve("b0", "stdbuf", "-oL", *rping, "-s", "-d", ready="rdma_listen")
    client = lab.run("a0", *rping, "-c")
    assert client.stdout.count("ping data: rdma-ping-") == 6 and "mismatch" not in client.output
    assert all(counters_of(lab)[name] > 0 for name in ("dropped", "corrupted", "duplicated", "reordered"))
    assert lab.adapter("b0")["counters"]["retransmitted_packets"] > 0


def surviving_writes(lab, seed):
    """Which of 400 unreliable WRITEs reach b0."""
    lab.cnuas("fault", "clear")
    lab.cnuas("fault", "add", "a0", "--loss", 0.2, "--packets", "write", "--seed", seed)
    capture = lab.spawn("cnuas", "capture", "b0", "-o", "b0.pcap").wait_for_output("Capturing on")
    _, client = lab.pair("b0", "a0", "ib_write_bw", "-x", 1, "-c", "UC", "-s", 64, "-n", 400, "-N", "-F")
    capture.popen.terminate()
    capture.wait()
    first = int(re.search(r"local address.*PSN (\w+)", client.stdout)[1], 16)
    psns = lab.shell("tshark", "-r", "b0.pcap", "-Y", "infiniband", "-Tfields", "-e", "infiniband.bth.psn")
    survivors = [(int(psn) - first) % 2**24 for psn in psns.stdout.split()]
    assert len(survivors) == 400 - counters_of(lab)["dropped"]
    return survivors


def test_a_seed_gives_the_same_decisions_for_the_same_packets(lab):
    survivors = surviving_writes(lab, 7)
    assert 280 < len(survivors) < 360
    assert surviving_writes(lab, 7) == survivors != surviving_writes(lab, 8)


def test_the_nth_packet_of_a_kind_is_dropped(lab):
    lab.cnuas("fault", "add", "a0", "--drop", "send", "--nth", 3, "--direction", "out")
    assert lab.json("fault")["faults"][0]["state"] == "waiting"
    server, _ = lab.pair("b0", "a0", *PINGPONG, "-n", 10, "-s", 100)
    assert "invalid data" not in server.output
    fault, = lab.json("fault", "list", "a0")["faults"]
    assert (fault["state"], fault["counters"]["seen"], fault["counters"]["dropped"]) == ("over", 3, 1)
    assert lab.adapter("a0")["counters"]["ack_timeouts"] >= 1


def test_a_delay_is_added_in_each_direction(lab):
    lab.cnuas("fault", "add", "a0", "--delay-ms", 10)
    _, client = lab.pair("b0", "a0", *PINGPONG, "-n", 10)
    assert float(re.search(r"([\d.]+) usec/iter", client.stdout)[1]) >= 20_000


def test_a_link_goes_down_and_flaps_until_the_fault_is_cleared(lab):
    lab.cnuas("fault", "add", "a0", "--down")
    assert "PORT_DOWN" in lab.run("a0", "ibv_devinfo").stdout
    lab.cnuas("fault", "clear", "--id", 1)
    assert "PORT_ACTIVE" in lab.run("a0", "ibv_devinfo").stdout

    watcher = lab.serve("a0", "stdbuf", "-oL", "ibv_asyncwatch", ready="async event FD")
    lab.cnuas("fault", "add", "a0", "--flap-ms", 20)
    watcher.wait_until(lambda: watcher.stdout.count("PORT_ACTIVE") >= 3, "three flaps")
    assert watcher.stdout.count("PORT_ERR") >= 3
    assert [fault["id"] for fault in lab.json("fault", "clear", "a0")["cleared"]] == [2]
    lab.pair("b0", "a0", *PINGPONG, "-n", 10)


def test_the_nth_verb_fails(lab):
    lab.cnuas("fault", "add", "a0", "--fail", "reg_mr", "--nth", 2, "--errno", "EFAULT")
    lab.pair("b0", "a0", *PINGPONG, "-n", 1)
    second = lab.run("a0", *PINGPONG, check=False)
    assert "Couldn't register MR" in second.stderr
    assert "EFAULT" in second.stderr and "fault 1" in second.stderr
    lab.pair("b0", "a0", *PINGPONG, "-n", 1)

    lab.cnuas("fault", "add", "a0", "--fail", "ibv_post_send", "--nth", 4)
    lab.serve("b0", *PINGPONG)
    assert "general error (21)" in lab.run("a0", *PINGPONG, "b0", check=False).stderr
    assert lab.adapter("b0")["counters"]["rx_bytes"] > 3 * 4096 and counters_of(lab, 1)["seen"] == 4


@pytest.mark.parametrize("fault, event, status", [
    (["--qp-error", "all"], "local work queue catastrophic error", 0),
    (["--fatal"], "local catastrophic error", 1)])
def test_a_queue_pair_or_the_whole_device_fails(make_lab, product, fault, event, status):
    lab = make_lab(file='version = 1\n[[rack]]\nname = "a"\nadapters_per_blade = 2\n')
    mistakes = product.share(BUILD / "tests" / "verbs_mistakes")
    program = lab.start("a0", mistakes, "await-event", stdin=subprocess.PIPE).wait_for_output("connected")
    lab.cnuas("fault", "add", "a0", *fault)
    program.popen.stdin.close()
    assert program.wait(check=False).returncode == status
    assert f"event: {event}\nstatus 5\n" in program.stdout
    assert ("ibv_alloc_pd: Input/output error" in program.stdout) == (status == 1)
    assert {entry["cause"] for entry in lab.json("why")["entries"]} == {"injected_fault"}
    lab.cnuas("fault", "clear")
    lab.run("a0", mistakes, "none")


def test_faults_stand_in_the_lab_file(make_lab):
    lab = make_lab("--blades", "a0,a1,b0", file="""version = 1
[[fault]]
blade = "a0"
qp_error = "all"
packets = "send"
nth = 20
[[fault]]
blade = "b7"
down = true
[[fault]]
blade = "a1"
down = true
after_ms = 5
for_ms = 5
""")
    assert [(fault["blade"], fault["settings"]) for fault in lab.json("fault")["faults"]] == [
        ("a0", {"qp_error": "all", "packets": "send", "nth": 20}),
        ("a1", {"down": True, "after_ms": 5, "for_ms": 5})]
    lab.serve("b0", *PINGPONG)
    assert "Work Request Flushed Error (5)" in lab.run("a0", *PINGPONG, "b0", check=False).stderr
    wait_until(lambda: lab.json("fault", "list", "a1")["faults"][0]["state"] == "over", "the outage to end")
    assert lab.adapter("a1")["state"] == "active" and counters_of(lab, 1)["link_downs"] == 1


def test_a_fault_that_makes_no_sense_is_refused_with_the_remedy(lab):
    for words, advice in [("add a0", "give one of --loss, --corrupt, --duplicate, --reorder, --delay-ms,"),
                          ("add a0 --delay-ms 1e9", "--delay-ms cannot be"),
                          ("add a0 --drop loss", "--drop cannot be 'loss'"),
                          ("add a0 --loss 5", "0.05 for 5%"),
                          ("add a0 --loss 0.1 --down", "add one for each"),
                          ("add a0 --drop akc", "ack"),
                          ("add a0 --fail regmr", "did you mean 'ibv_reg_mr'"),
                          ("add a0 --fail reg_mr --errno 12", "such as ENOMEM"),
                          ("add a0 --qp-error 0x999", "has no queue pair 0x999"),
                          ("add a0 --down --packets ack", "affects all traffic"),
                          ("add a0 --down --device rxe1", "no device 'rxe1'"),
                          ("add c0 --down", "no blade 'c0'"),
                          ("clear --id 4", "no fault 4")]:
        refusal = lab.cnuas("fault", *words.split(), check=False)
        assert refusal.returncode == 2 and advice in refusal.stderr, refusal
    assert lab.json("fault") == {"faults": []}
