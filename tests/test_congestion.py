"""Port rates, PFC, ECN with DCQCN, and ETS, under perftest.

How evenly flows share is measured in virtual time by src/rdma/switch/congestion_test.cc, and in real time by
`./dev bench congestion`.
"""

import pytest
from harness import wait_until

SENDERS = [f"a{number}" for number in range(7)]
PRIORITY_3, PRIORITY_4 = 26 << 2, 34 << 2


def start_flows(lab, flows):
    """Each (blade, traffic class) sends to a7 until the test ends."""
    for number, (blade, traffic_class) in enumerate(flows):
        command = ["ib_send_bw", "-x", 1, "-F", "-N", "-e", "-n", 200_000, "-p", 18600 + number,
                   "-s", 1 << 20, f"--tclass={traffic_class}"]
        lab.serve("a7", *command, ready=18600 + number)
        client = lab.start(blade, *command, "a7")
        client.wait_until(lambda: lab.adapter(blade)["counters"]["tx_bytes"] > 100_000, "traffic")


def port(lab, number=7):
    return lab.json("switch", "counters", "a", "--port", number)["ports"][0]


def queues(lab):
    report, = lab.json("switch", "queues", "a", "--port", 7)["ports"]
    return {queue["priority"]: queue for queue in report["queues"]}


def carry(lab, megabytes):
    goal = port(lab)["tx_bytes"] + megabytes * 10**6
    wait_until(lambda: port(lab)["tx_bytes"] > goal, "the traffic to get through")


def expect_on_wire(lab, blade, wanted, fields, expected):
    """The frames that match `wanted` must show each of the `expected` values of `fields`, and no other.

    Marks, CNPs and pauses come in bursts as the queue swings, so one capture may fall between two of them.
    """
    tshark = ["tshark", "-r", "flow.pcap", "-o", "ip.check_checksum:TRUE"]
    unseen = set(expected)

    def has_seen_all():
        lab.cnuas("capture", blade, "-o", "flow.pcap", "--count", 5000)
        assert lab.shell(*tshark, "-Y", "_ws.malformed || ip.checksum.status == 0").stdout == ""
        listing = lab.shell(*tshark, "-Y", wanted, "-Tfields", *[f"-e{field}" for field in fields]).stdout
        found = {tuple(line.split("\t")) for line in listing.splitlines()}
        assert found <= expected
        unseen.difference_update(found)
        return not unseen

    wait_until(has_seen_all, f"each of {expected} on {blade}'s cable")


def test_an_incast_drops_without_pfc(lab):
    lab.cnuas("switch", "dcb", "a", "--rate", "1Gb/s", "--queue-kib", 256)
    start_flows(lab, [(blade, PRIORITY_3) for blade in SENDERS])
    wait_until(lambda: port(lab)["drop_queue_full"] > 100, "drops")
    assert queues(lab)[3]["peak_bytes"] <= 256 << 10


def test_an_incast_loses_nothing_with_pfc_and_tshark_reads_the_pauses(make_lab):
    lab = make_lab(file='version = 1\n[dcb]\npfc = [3]\nqueue_kib = 256\n'
                        '[[dcb.port]]\nat = "a:7"\nrate = "1Gb/s"\n')
    start_flows(lab, [(blade, PRIORITY_3) for blade in SENDERS])
    carry(lab, 50)
    expect_on_wire(lab, "a0", "macc", ["eth.dst", "macc.opcode", "macc.cbfc.enbv", "macc.cbfc.pause_time.c3"],
                   {("01:80:c2:00:00:01", "0x0101", "0x0008", quanta) for quanta in ("65535", "0")})
    assert lab.json("switch")["switches"][0]["drops"] == 0
    for blade in SENDERS:
        counters = lab.adapter(blade)["counters"]
        assert counters["pauses_received"] > 0 and counters["sequence_naks_received"] == 0


def test_marks_bring_cnps_which_tshark_reads_and_which_slow_the_senders(make_lab):
    lab = make_lab(file='version = 1\n[dcb]\nrate = "1Gb/s"\npfc = [3]\necn = [3]\ndcqcn = true\n')
    start_flows(lab, [(blade, PRIORITY_3) for blade in SENDERS])
    carry(lab, 50)
    qp, = lab.adapter("a0")["qps"]
    assert qp["dcqcn_bits_per_second"] < 10**9
    expect_on_wire(lab, "a0", "infiniband.bth.opcode == 0x81",
                   ["frame.len", "ip.dsfield.dscp", "ip.src", "infiniband.bth.destqp"],
                   {("74", "48", lab.address("a7"), f"{qp['qp']:#08x}")})
    expect_on_wire(lab, "a7", "infiniband.bth.opcode == 1", ["ip.dsfield.dscp", "ip.dsfield.ecn"],
                   {("26", "2"), ("26", "3")})
    assert "icrc_bad\": 0" in lab.cnuas("decode", "--json", "flow.pcap").stdout
    assert lab.json("switch")["switches"][0]["drops"] == 0


def test_ets_divides_a_port(lab):
    # The senders have no rate, so both queues stay full however late the daemon runs.
    lab.cnuas("switch", "dcb", "a", "--pfc", "3,4", "--pause-kib", 512)
    lab.cnuas("switch", "dcb", "a", "--port", 7, "--rate", "500Mb/s", "--ets", "3:70,4:30")
    start_flows(lab, [("a0", PRIORITY_3), ("a1", PRIORITY_4)])
    before = [port(lab, sender)["rx_bytes"] for sender in (0, 1)]
    carry(lab, 60)
    first, second = [port(lab, sender)["rx_bytes"] - before[sender] for sender in (0, 1)]
    assert 100 * first / (first + second) == pytest.approx(70, abs=5)


def test_settings_that_make_no_sense_are_refused_and_change_nothing(lab):
    before = lab.json("switch", "dcb", "a")
    for words, advice in [("--rate 100", "as in 2.5Gb/s"), ("--rate 1GB", "bits a second"),
                          ("--pfc 3 --ecn 8", "from 0 to 7"), ("--ets 3:70,4:40", "add up to 110"),
                          ("--dcqcn on", "give a --rate too"), ("--ecn-min-kib 600", "above --ecn-max-kib"),
                          ("--port 10 --pfc 3", "from 0 to 9")]:
        refusal = lab.cnuas("switch", "dcb", "a", *words.split(), check=False)
        assert refusal.returncode == 2 and advice in refusal.stderr, refusal
    assert lab.json("switch", "dcb", "a") == before


def test_a_lab_files_ports_change_what_their_switch_has(make_lab):
    lab = make_lab(up=False)
    text = ('version = 1\n[dcb]\nrate = "25 Gbps"\n[[dcb.port]]\nat = "a:7"\nets = { 3 = 70, 4 = 30 }\n'
            '[[dcb.port]]\nat = "a"\npfc = [3, 4]\n')
    planned = lab.json("lab", "check", lab.write("lab.toml", text))["dcb"]
    assert [(port["at"], port["bits_per_second"], port["pfc"], port["ets"]) for port in planned] == [
        ("a", 25e9, "3,4", "none"), ("a:7", 25e9, "3,4", "3:70,4:30"), ("b", 25e9, "none", "none")]
    refusal = lab.cnuas("lab", "check", lab.write("lab.toml", text.replace("a:7", "a:10")), check=False)
    assert refusal.returncode == 2 and "lab.toml:5" in refusal.stderr and "from 0 to 9" in refusal.stderr
