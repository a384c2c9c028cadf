"""Debian's pingpongs and diagnostics on native InfiniBand, under our subnet manager and under OpenSM."""

import re
import signal

import pytest
from harness import wait_until

TRIANGLE = """version = 1
link_layer = "ib"
rack = [{name = "a", blades = 2}, {name = "b", blades = 2}]
switch = [{name = "spare"}]
link = [{from = "a:8", to = "b:8"}, {from = "a:7", to = "spare"}, {from = "b:7", to = "spare"}]
"""


def nodes(lab):
    return {node["name"].removesuffix(" rxe0"): node for node in lab.json("subnet")["nodes"]}


def lid(lab, name):
    return nodes(lab)[name]["lid"]


def wait_for_state(lab, blade, state):
    wait_until(lambda: nodes(lab)[blade]["state"] == state, f"{blade} to be {state}")


def start_opensm(lab, blade, *options, until="SUBNET UP"):
    log = lab.work / "opensm.log"
    opensm = lab.start(blade, "opensm", "-f", log, "-d2", *options,
                       env={"OSM_CACHE_DIR": lab.work, "OSM_TMP_DIR": lab.work})
    opensm.wait_until(lambda: log.exists() and until in log.read_text(), until)
    return opensm


def managed_lab(make, manager, *arguments, file=None):
    lab = make(*arguments, *(["--no-sm"] if manager == "opensm" else []), file=file)
    lab.manager = "a"
    if manager == "opensm":
        assert {node["lid"] for node in nodes(lab).values()} == {0}
        start_opensm(lab, "a1")
        lab.manager = "a1"
    return lab


@pytest.fixture(scope="module", params=["integrated", "opensm"])
def manager(request):
    return request.param


@pytest.fixture(scope="module")
def lab(make_module_lab, manager):
    return managed_lab(make_module_lab, manager, "--link-layer", "ib")


def tool(lab, *command, blade="a0"):
    """The diagnostics often warn and still exit with 0."""
    finished = lab.run(blade, *command)
    assert finished.stderr == ""
    return finished.stdout


def field(report, name):
    return re.search(rf"^\s*{name}:?\.+(.*)$", report, re.MULTILINE)[1]


def forwarded(lab, switch, port):
    return lab.json("switch", "counters", switch, "--port", port)["ports"][0]["tx_bytes"]


@pytest.mark.parametrize("options", [[], ["-e", "-g", 0, "-l", 3]], ids=["polling", "events-grh-sl3"])
@pytest.mark.parametrize("transport", ["rc", "uc", "ud", "srq"])
def test_pingpong(lab, transport, options):
    size = 2048 if transport == "ud" else 10000
    before = forwarded(lab, "b", 8)
    server, _ = lab.pair("a0", "b0", f"ibv_{transport}_pingpong", "-c", "-s", size, "-n", 100, *options)
    assert "invalid data" not in server.output
    assert forwarded(lab, "b", 8) - before > 100 * size


def test_ibstat(lab):
    report = tool(lab, "ibstat", blade="b3")
    for line in ["State: Active", "Physical state: LinkUp", f"Base lid: {lid(lab, 'b3')}",
                 f"SM lid: {lid(lab, lab.manager)}", "Link layer: InfiniBand"]:
        assert line + "\n" in report


def test_ibnetdiscover_finds_every_node_and_its_output_imports(lab):
    report = tool(lab, "ibnetdiscover")
    found = dict(re.findall(r'# "(\w+) rxe0" lid (\d+) 4xEDR', report))
    assert found == {name: str(node["lid"]) for name, node in nodes(lab).items() if node["type"] == "adapter"}
    assert len(found) == 16
    lab.write("copy.toml", lab.cnuas("lab", "import", lab.write("fabric.txt", report)).stdout)
    plan = lab.json("lab", "check", "copy.toml")
    assert (len(plan["blades"]), len(plan["switches"]), len(plan["links"])) == (16, 2, 1)


def test_iblinkinfo(lab):
    report = tool(lab, "iblinkinfo")
    assert report.count("Active/  LinkUp") == 2 * 17
    assert report.count("Down/ Polling") == 2


def test_ibroute_shows_the_table_that_the_switch_uses(lab):
    shown = re.findall(r"^0x(\w+) (\d+) :", tool(lab, "ibroute", lid(lab, "b")), re.MULTILINE)
    used = [(route["lid"], route["ib_port"]) for route in lab.json("subnet", "routes", "b")["routes"]]
    assert [(int(to, 16), int(port)) for to, port in shown] == used
    assert len(used) == 18


def test_ibtracert(lab):
    report = tool(lab, "ibtracert", lid(lab, "a2"), lid(lab, "b5"))
    hops = re.findall(r'^\[(\d+)\].*"(.*)"', report, re.MULTILINE)
    assert hops == [("1", "a"), ("9", "b"), ("6", "b5 rxe0")]


def test_sminfo(lab):
    report = tool(lab, "sminfo", blade="b0")
    assert f"sm lid {lid(lab, lab.manager)} sm guid {int(nodes(lab)[lab.manager]['guid'], 16):#x}," in report
    assert "SMINFO_MASTER" in report


def test_smpquery_by_lid_by_guid_by_directed_route_and_by_both(lab):
    target = nodes(lab)["b1"]
    for route in [[target["lid"]], ["-G", target["guid"]], ["-D", "0,1,9,2"], ["-c", lid(lab, "b"), "0,2"]]:
        assert field(tool(lab, "smpquery", "nodedesc", *route), "Node Description") == "b1 rxe0"
    assert field(tool(lab, "smpquery", "portinfo", target["lid"]), "LinkState") == "Active"
    assert field(tool(lab, "smpquery", "switchinfo", lid(lab, "b")), "LinearFdbCap") == "49152"
    assert "0: 0xffff 0x0000" in tool(lab, "smpquery", "pkeys", target["lid"])
    assert "in 10, out  2:" in tool(lab, "smpquery", "sl2vl", lid(lab, "b"), 2)


def test_saquery(lab):
    assert tool(lab, "saquery").count("NodeRecord dump") == 18
    assert tool(lab, "saquery", "-p").count("PathRecord dump") == 18 * 18
    assert tool(lab, "saquery", "LR").count("LinkRecord dump") == 2 * 17
    assert tool(lab, "saquery", "SWIR").count("SwitchInfoRecord dump") == 2
    assert field(tool(lab, "saquery", "-s"), "EndPortLid") == str(lid(lab, lab.manager))
    assert field(tool(lab, "saquery", "PIR", lid(lab, "b4")), "LinkState") == "Active"
    assert field(tool(lab, "saquery", "-g"), "MGID") == "ff12:401b:ffff::ffff:ffff"
    path = tool(lab, "saquery", "--src-to-dst", f"{lid(lab, 'a0')}:{lid(lab, 'b0')}")
    assert [field(path, name) for name in ("dlid", "mtu", "rate")] == [str(lid(lab, "b0")), "0x85", "0x90"]


def test_perfquery_follows_traffic_and_clears(lab):
    places = [(lid(lab, "b6"), 1), (lid(lab, "b"), 9)]
    for place in places:
        tool(lab, "perfquery", "-R", *place)
        tool(lab, "perfquery", "-x", "-R", *place)
    lab.pair("b6", "a6", "ib_write_bw", "-F", "-s", 65536, "-n", 50)
    for place in places:
        for width in [[], ["-x"]]:
            words = int(field(tool(lab, "perfquery", *width, *place), "PortRcvData"))
            assert 1 < 4 * words / (50 * 65536) < 1.02
        tool(lab, "perfquery", "-R", *place)
        assert int(field(tool(lab, "perfquery", *place), "PortRcvPkts")) < 20


def test_ibping(lab):
    server = lab.start("b2", "ibping", "-S")
    once = ["ibping", "-f", "-c", 1, lid(lab, "b2")]
    wait_until(lambda: "1 received" in lab.run("a0", *once, check=False).stdout, "the server")
    assert "Pong from b2" in tool(lab, "ibping", "-c", 1, lid(lab, "b2"))
    server.kill()


def test_ibportstate_takes_a_link_down_and_the_manager_brings_it_back(lab):
    before = lid(lab, "b7")
    tool(lab, "ibportstate", lid(lab, "b"), 8, "disable")
    wait_for_state(lab, "b7", "down")
    assert field(tool(lab, "ibportstate", lid(lab, "b"), 8), "PhysLinkState") == "Disabled"
    wait_until(lambda: "b7" not in tool(lab, "saquery"), "the manager to notice")
    tool(lab, "ibportstate", lid(lab, "b"), 8, "enable")
    wait_for_state(lab, "b7", "active")
    assert lid(lab, "b7") == before
    lab.pair("a0", "b7", "ibv_rc_pingpong", "-n", 10)


def test_tshark_dissects_the_management_packets(lab):
    capture = lab.spawn("cnuas", "capture", "a0", "-o", "ib.pcap").wait_for_output("Capturing")
    for command in ["ibnetdiscover", "saquery", "saquery --src-to-dst 1:2", "perfquery 2 1", "sminfo",
                    f"ibroute {lid(lab, 'b')}"]:
        tool(lab, *command.split())
    lab.pair("a0", "b0", "ibv_ud_pingpong", "-g", 0, "-n", 5)
    capture.send_signal(signal.SIGINT)
    capture.wait()

    fields = ["_ws.malformed", "_ws.col.Info", "infiniband.nodedescription.nodestring",
              "infiniband.pathrecord.dlid"]
    listing = lab.shell("tshark", "-n", "-r", "ib.pcap", "-T", "fields", *(f"-e{name}" for name in fields))
    rows = [line.split("\t") for line in listing.stdout.splitlines()]
    malformed, summaries, names, path_lids = map(set, zip(*rows))
    assert malformed == {""}
    for expected in ["SubnGetResp(NodeInfo)", "SubnGetResp(PortInfo)", "SubnGetResp(SMInfo)",
                     "SubnGetResp(LinearForwardingTable)", "SubnAdmGetTableResp(NodeRecord)", "PortCounters"]:
        assert any(expected in summary for summary in summaries), (expected, summaries)
    assert "b7 rxe0" in names and "0x0002" in path_lids
    frames = len(rows)
    assert lab.cnuas("decode", "--json", "ib.pcap").stdout.endswith(
        f'{{"frames": {frames}, "icrc_ok": {frames}, "icrc_bad": 0}}\n')


def test_a_transfer_in_flight_survives_the_cut_of_its_link(make_lab, manager):
    lab = managed_lab(make_lab, manager, file=TRIANGLE)
    # With no count, since a busy machine can take 30 ms over each ping. An error or a mismatch ends it.
    rping = ["rping", "-V", "-S", 60000, "-a", lab.address("b0")]
    lab.serve("b0", "stdbuf", "-oL", *rping, "-s", "-d", ready="rdma_listen")
    client = lab.start("a0", *rping, "-c")
    client.wait_until(lambda: forwarded(lab, "a", 8) > 1_000_000, "the transfer to start")
    lab.cnuas("switch", "link", "a", 8, "down")
    client.wait_until(lambda: forwarded(lab, "a", 7) > 50 * 60000, "fifty pings by the other way")
    assert client.returncode is None and client.output == ""


def test_opensm_stands_by_until_the_integrated_manager_stops(make_lab):
    lab = make_lab(file=TRIANGLE)
    impatient = lab.write("opensm.conf", "sminfo_polling_timeout 100\n")
    start_opensm(lab, "b1", "-F", impatient, until="Entering STANDBY state")
    assert "SMINFO_STANDBY" in tool(lab, "sminfo", lid(lab, "b1"))
    assert {node["sm_lid"] for node in nodes(lab).values()} == {lid(lab, "a")}
    lab.cnuas("subnet", "manager", "off")
    wait_until(lambda: nodes(lab)["a0"]["sm_lid"] == lid(lab, "b1"), "OpenSM to take over")


def test_opensm_partitions_are_enforced(make_lab):
    lab = make_lab("--no-sm", file=TRIANGLE)
    partitions = f"Default=0x7fff: ALL=limited, SELF=full, {nodes(lab)['a0']['guid']}=full;\n"
    start_opensm(lab, "a1", "-P", lab.write("partitions.conf", partitions))
    assert "0: 0x7fff" in tool(lab, "smpquery", "pkeys", lid(lab, "b1"))
    lab.pair("a0", "b1", "ibv_rc_pingpong", "-n", 10)

    lab.serve("b0", "ibv_rc_pingpong")
    assert "retry counter exceeded" in lab.run("b1", "ibv_rc_pingpong", "b0", check=False).stderr
    assert int(field(tool(lab, "perfquery", lid(lab, "b"), 1, blade="a1"), "PortXmitConstraintErrors")) > 0


def test_the_manager_can_be_started_later_and_stopped(make_lab):
    lab = make_lab(file=TRIANGLE.replace("link_layer", "subnet_manager = false\nlink_layer"))
    assert "State: Initializing" in tool(lab, "ibstat")
    assert tool(lab, "ibnetdiscover").count("\nCa\t") == 4
    assert "is off" in lab.cnuas("subnet", "sweep", check=False).stderr
    lab.cnuas("subnet", "manager", "on")
    wait_for_state(lab, "b1", "active")
    assert [group["lid"] for group in lab.json("subnet", "groups")["groups"]] == [0xC000]
    assert lab.json("subnet", "manager", "off") == {"managers": []}
    lab.pair("a0", "b1", "ibv_rc_pingpong", "-n", 10)


def test_one_switch_and_one_uplink_carry_both_link_layers(make_lab):
    blades = "".join(f'[[blade]]\nname = "{layer}{side}"\nlink_layer = "{layer}"\nadapters = ["{side}"]\n'
                     for layer in ("ib", "roce") for side in "xy")
    lab = make_lab(file='version = 1\nswitch = [{name = "x"}, {name = "y"}]\n'
                        'link = [{from = "x:8", to = "y:8"}]\n' + blades)
    pingpong = ["ibv_rc_pingpong", "-c", "-g", 0, "-s", 10000, "-n", 2000]
    servers = [lab.serve(f"{layer}x", *pingpong) for layer in ("ib", "roce")]
    clients = [lab.start(f"{layer}y", *pingpong, f"{layer}x") for layer in ("ib", "roce")]
    assert not any("invalid data" in program.wait().output for program in clients + servers)
    assert forwarded(lab, "x", 8) > 2 * 2000 * 10000
    assert [port["drops"] for port in lab.json("switch", "ports", "x")["ports"]] == [0] * 10
    assert tool(lab, "ibnetdiscover", blade="ibx").count("\nCa\t") == 2


def test_a_fat_tree_of_2048_adapters_carries_data_and_long_tables(make_lab, product):
    lab = make_lab(product.share("examples/fat-tree.toml"))
    assert {node["state"] for node in nodes(lab).values()} == {"active"}
    server, _ = lab.pair("a0", "bl31", "ibv_rc_pingpong", "-c", "-n", 100)
    assert "invalid data" not in server.output
    assert tool(lab, "saquery", "-t", 20000).count("NodeRecord dump") == 2048 + 96


def test_a_roce_lab_has_no_subnet(make_lab):
    refusal = make_lab().cnuas("subnet", check=False)
    assert refusal.returncode == 1 and "--link-layer ib" in refusal.stderr


UMAD_PROGRAM = """
import errno, fcntl, os, select, struct, time

def failure(call, *arguments):
    try:
        call(*arguments)
    except OSError as error:
        return error.errno

def register(device, management_class, method_mask=0, qp=0, version=1):
    request = bytearray(struct.pack("=I2Q3B3xBx", 0, method_mask, 0, qp, management_class, version, 0))
    fcntl.ioctl(device, 0xC01C1B01, request)
    return request[0]

def get_node_info(agent, *path):
    mad = struct.pack(">4BH2BQH2xI8x2H92x", 1, 0x81, 1, 1, 0, 0, len(path), 7, 0x11, 0, 0xFFFF, 0xFFFF)
    return struct.pack("=5I8xH34x", agent, 0, 20, 1, 0, 0xFFFF) + (mad + bytes([0, *path])).ljust(256, b"\\0")

def status_and_length(message):
    os.write(device, message)
    reply = os.read(device, 320)
    return struct.unpack_from("=I", reply, 4)[0], len(reply)

device = os.open("/dev/infiniband/umad0", os.O_RDWR)
fcntl.ioctl(device, 0x1B03)
assert failure(os.write, device, get_node_info(0, 1)) == errno.EINVAL
agent = register(device, 0x81)
assert failure(register, device, 0x03) == errno.EINVAL
assert failure(register, device, 0x50, 0, 1) == failure(register, device, 0x04, 0, 1, 0x83) == errno.EINVAL
assert failure(register, device, 0x07, 1 << 3, 1, 2) == errno.EINVAL, "the connection manager has it"
assert failure(os.write, device, bytes(70)) == errno.EINVAL
assert failure(os.write, device, get_node_info(agent, 1) + bytes(100000)) == errno.EINVAL
assert status_and_length(get_node_info(agent, 1)) == (0, 320)
assert status_and_length(get_node_info(agent, 1, 10)) == (errno.ETIMEDOUT, 88)
assert status_and_length(get_node_info(agent, 2)) == (errno.EINVAL, 88)

os.write(device, get_node_info(agent, 1))
select.select([device], [], [])
assert failure(os.read, device, 100) == errno.EINVAL
assert len(os.read(device, 320)) == 320

register(device, 0x81, 2)
assert failure(register, os.open("/dev/infiniband/umad0", os.O_RDWR), 0x81, 2) == errno.EINVAL
issm = os.open("/dev/infiniband/issm0", os.O_NONBLOCK)
assert int(open("/sys/class/infiniband/rxe0/ports/1/cap_mask").read(), 16) & 2
assert failure(os.open, "/dev/infiniband/issm0", os.O_NONBLOCK) == errno.EAGAIN

print("waiting", flush=True)
assert failure(os.read, device, 320) == errno.EIO
began = time.monotonic()
assert failure(os.read, device, 320) == errno.EIO
assert time.monotonic() - began > 0.05, "a program that retries would spin"
"""


def test_umad_refuses_misuse_and_wakes_a_reader_when_the_lab_ends(make_lab):
    lab = make_lab(file=TRIANGLE)
    program = lab.start("a0", "/usr/bin/python3", "-c", UMAD_PROGRAM).wait_for_output("waiting")
    lab.cnuas("down")
    program.wait()
