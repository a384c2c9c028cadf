"""The CnuasLink switch, as a client that shares no code with it sees it."""

import json
import random
import select
import socket
import struct
import threading

import pytest

from harness import TIMEOUT, wait_until

DATA, DOORBELL, ATOMIC, REDUCE, GATHER, DISCOVERY, KEEPALIVE = range(1, 8)
BROADCAST, SWITCH = 0xFFFF, 0xFFFE
HEADER = struct.Struct("!2sBBHHI")
CONTRIBUTION = struct.Struct("!QIHHBBBx")
INT32, HALF, FLOAT, BFLOAT = 2, 6, 7, 9
SUM, PRODUCT, MAX, MIN = range(4)


def frame(kind, source, destination, payload=b""):
    return HEADER.pack(b"HL", 1, kind, source, destination, len(payload)) + payload


def connect(path, kind):
    client = socket.socket(socket.AF_UNIX, kind)
    client.settimeout(TIMEOUT)
    client.connect(str(path))
    return client


class Endpoint:
    def __init__(self, directory, port, gpu):
        self.socket, self.gpu = connect(directory / f"port{port}.sock", socket.SOCK_SEQPACKET), gpu

    def send(self, kind, destination, payload=b""):
        sent = frame(kind, self.gpu, destination, payload)
        self.socket.send(sent)
        return sent

    def receive(self):
        return self.socket.recv(70000)

    def has_nothing_waiting(self):
        """The switch answers a probe after all that it has queued before."""
        self.send(KEEPALIVE, SWITCH, b"probe")
        return self.receive() == frame(KEEPALIVE, SWITCH, self.gpu, b"probe")


class Switch:
    def __init__(self, lab, directory):
        self.lab, self.directory = lab, directory
        self.management = connect(directory / "mgmt.sock", socket.SOCK_STREAM).makefile("rwb")

    def ask(self, line=None, **request):
        self.management.write((line or json.dumps(request).encode()) + b"\n")
        self.management.flush()
        return json.loads(self.management.readline())

    def port(self, number):
        return self.ask(cmd="port_status")["ports"][number]

    def fdb(self):
        return {entry["gpu_id"]: entry["port"] for entry in self.ask(cmd="fdb")["fdb"]}

    def endpoints(self, count):
        """GPU 100 + N is on port N."""
        made = [Endpoint(self.directory, port, 100 + port) for port in range(count)]
        assert all(endpoint.has_nothing_waiting() for endpoint in made)
        return made


def start_switch(lab, *options):
    lab.spawn("cnuasgpu-link-switchd", "--run-dir", lab.work / "run", *options).wait_for_output("is ready")
    return Switch(lab, lab.work / "run")


@pytest.fixture
def switch(make_lab):
    return start_switch(make_lab(up=False))


def test_the_datasheets_walk(switch):
    a, b, c = (Endpoint(switch.directory, port, gpu) for port, gpu in [(0, 7), (1, 8), (8, 9)])
    wait_until(lambda: switch.port(8)["connected"], "the last endpoint")
    for sender, others in [(a, (b, c)), (b, (a, c)), (c, (a, b))]:
        sent = sender.send(DISCOVERY, BROADCAST)
        assert [other.receive() for other in others] == [sent, sent]
    assert switch.fdb() == {7: 0, 8: 1, 9: 8}

    for kind in range(1, 8):
        assert a.send(kind, 8, bytes([kind]) * 65524) == b.receive()
    sent = b.send(DATA, BROADCAST, b"to all")
    assert a.receive() == c.receive() == sent

    ports = switch.ask(cmd="port_status")["ports"]
    assert [port["role"] for port in ports] == ["gpu"] * 8 + ["inter-switch", "console"]
    assert (ports[0]["rx_frames"], ports[1]["tx_bytes"]) == (8, 7 * 65536 + 2 * 12)

    assert switch.ask(cmd="set_link_state", port=1, enabled=False)["status"] == "ok"
    a.send(DATA, 8, b"lost")
    b.send(DATA, 7, b"lost too")
    assert a.send(DATA, BROADCAST, b"not for b") == c.receive()
    wait_until(lambda: switch.port(1)["drop_link_down"] == 2, "both drops")
    assert switch.ask(cmd="set_link_state", port=1, enabled=True)["status"] == "ok"
    assert a.send(DATA, 8, b"again") == b.receive()
    assert a.has_nothing_waiting() and b.has_nothing_waiting()

    b.socket.close()
    wait_until(lambda: 8 not in switch.fdb(), "the switch to forget it")


def test_each_bad_frame_is_counted_and_dropped(switch):
    a, b = switch.endpoints(2)
    good = frame(DATA, 100, 101, b"data")
    bad = {"drop_bad_magic": [b"LH" + good[2:]],
           "drop_bad_version": [good[:2] + b"\2" + good[3:]],
           "drop_bad_type": [frame(0, 100, 101), frame(8, 100, 101)],
           "drop_bad_length": [b"", good[:11], good[:-1], good + b"x", frame(DATA, 100, 101, bytes(65525)),
                               frame(DATA, 100, 101, bytes(100000))],
           "drop_bad_source": [frame(DATA, SWITCH, 101), frame(DATA, BROADCAST, 101)],
           "drop_no_route": [frame(DATA, 100, 555), frame(DATA, 100, SWITCH)]}
    for message in [*sum(bad.values(), []), good]:
        a.socket.send(message)
    assert b.receive() == good
    assert {name: switch.port(0)[name] for name in bad} == {name: len(each) for name, each in bad.items()}


@pytest.mark.parametrize("line, reason", [
    (b"{", "not JSON"), (b"\xff\xfe", "not JSON"), (b"[]", "object"), (b"[" * 100000, "not JSON"),
    (b'{"cmd": "port_stats"}', "did you mean 'port_status'"), (b'{"cmd": 4}', "object"),
    (b'{"cmd": "set_link_state", "port": 10, "enabled": true}', "from 0 to 9"),
    (b'{"cmd": "set_link_state", "port": -1, "enabled": true}', "from 0 to 9"),
    (b'{"cmd": "set_link_state", "port": 1, "enabled": "no"}', "true or false")],
    ids=lambda value: value[:20])
def test_a_bad_request_gets_a_reason(switch, line, reason):
    reply = switch.ask(line)
    assert reply["status"] == "error" and reason in reply["reason"]
    assert switch.ask(b'{"cmd": "fdb"}\r')["status"] == "ok"


def test_a_slow_receiver_slows_its_senders_and_loses_nothing(switch):
    slow, first, second, bystander, its_peer = switch.endpoints(5)
    count = 300

    def flood(sender):
        for number in range(count):
            sender.send(DATA, slow.gpu, struct.pack("!I", number) * 15000)
        sender.socket.close()

    threads = [threading.Thread(target=flood, args=[sender]) for sender in (first, second)]
    for thread in threads:
        thread.start()
    wait_until(lambda: switch.port(1)["pauses"] and switch.port(2)["pauses"], "both senders to be held up")
    assert bystander.send(DATA, its_peer.gpu, b"unhindered") == its_peer.receive()
    assert all(thread.is_alive() for thread in threads)

    expected = {first.gpu: 0, second.gpu: 0}
    for _ in range(2 * count):
        received = slow.receive()
        source = HEADER.unpack_from(received)[3]
        assert received[12:] == struct.pack("!I", expected[source]) * 15000
        expected[source] += 1
    assert not any(port["drops"] for port in switch.ask(cmd="port_status")["ports"])


def offload(members, kind, element, reduction, parts):
    """Sends the parts, last first, and gives the outcome and data that each member gets back."""
    for index, (member, part) in reversed(list(enumerate(zip(members, parts)))):
        member.send(kind, SWITCH, CONTRIBUTION.pack(5, 1, len(members), index, element, reduction, 0) + part)
    replies = [member.receive()[12:] for member in members]
    return [(CONTRIBUTION.unpack_from(reply)[-1], reply[CONTRIBUTION.size:]) for reply in replies]


def test_the_switch_reduces_and_gathers(switch):
    members = switch.endpoints(3)
    parts = [struct.pack("<3i", *values) for values in [(1, -5, 2**31 - 1), (2, 6, 1), (3, 7, 1)]]
    for reduction, result in [(SUM, (6, 8, -2**31 + 1)), (PRODUCT, (6, -210, 2**31 - 1)),
                              (MAX, (3, 7, 2**31 - 1)), (MIN, (1, -5, 1))]:
        assert offload(members, REDUCE, INT32, reduction, parts) == [(0, struct.pack("<3i", *result))] * 3
    assert offload(members, GATHER, 0, 0, [b"ab", b"cd", b"ef"]) == [(0, b"abcdef")] * 3
    # In any other order the 1 would be lost.
    parts = [struct.pack("<f", value) for value in (1e30, -1e30, 1)]
    assert offload(members, REDUCE, FLOAT, SUM, parts) == [(0, struct.pack("<f", 1))] * 3

    assert offload(members[:2], REDUCE, INT32, SUM, [bytes(4), bytes(8)]) == [(2, b"")] * 2
    assert offload(members[:1], REDUCE, INT32, SUM, [bytes(3)]) == [(1, b"")]
    assert offload(members[:1], REDUCE, 77, SUM, [bytes(4)]) == [(1, b"")]
    assert switch.port(0)["drop_bad_collective"] == 3


def test_half_precision_rounds_as_python_does(switch):
    def rounded(value):
        try:
            return struct.pack("<e", value)
        except OverflowError:
            return struct.pack("<e", value * float("inf"))

    members = switch.endpoints(2)
    finite = [bits for bits in range(1 << 16) if bits & 0x7C00 != 0x7C00]
    parts = [struct.pack("<30000H", *random.Random(seed).sample(finite, 30000)) for seed in (1, 2)]
    pairs = list(zip(*(struct.unpack("<30000e", part) for part in parts)))
    for reduction, operation in [(SUM, float.__add__), (PRODUCT, float.__mul__)]:
        expected = b"".join(rounded(operation(*pair)) for pair in pairs)
        assert offload(members, REDUCE, HALF, reduction, parts)[0] == (0, expected)


def test_the_console_gives_opentelemetry(make_lab):
    switch = start_switch(make_lab(up=False), "--ports", "32")
    a, b = switch.endpoints(2)
    console = connect(switch.directory / "port33.sock", socket.SOCK_SEQPACKET)

    def frames_from_port_0():
        metrics = json.loads(console.recv(1 << 20))["resourceMetrics"][0]["scopeMetrics"][0]["metrics"]
        [metric] = [metric for metric in metrics if metric["name"] == "cnuaslink.port.rx_frames"]
        return metric["sum"]["dataPoints"][0]["asInt"]

    assert frames_from_port_0() == "1"
    assert a.send(DATA, BROADCAST) == b.receive()
    assert not select.select([console], [], [], 0)[0]
    console.send(b"?")
    assert frames_from_port_0() == "2"


def test_the_command_line_manages_it(switch):
    def cli(*words, **options):
        return switch.lab.shell("cnuaslink-cli", "--run-dir", switch.directory, *words, **options)

    _held = switch.endpoints(2)  # noqa: F841
    assert cli("fdb").stdout.split()[3:] == ["100", "0", "101", "1"]
    assert cli("down", "1").stdout == "Port 1 is down.\n" and not switch.port(1)["enabled"]
    assert "link_downed" in cli("counters").stdout and "down" in cli("ports").stdout
    assert cli("up", "10", check=False).returncode == 2
    elsewhere = switch.lab.shell("cnuaslink-cli", "ports", "--run-dir", ".", check=False)
    assert "no switch answers" in elsewhere.stderr
    second = switch.lab.shell("cnuasgpu-link-switchd", "--run-dir", switch.directory, check=False)
    assert "another switch is running" in second.stderr
    assert switch.lab.shell("cnuasgpu-link-switchd", "--ports", "33", check=False).returncode == 2


def test_a_lab_has_a_switch_in_each_rack(make_lab):
    lab = make_lab("--blades", "a0,a3,b1", "--peer-path", "switched")
    cables = [(each["rack"], each["port"], each["blade"], each["path"])
              for each in lab.json("link")["cables"]]
    assert cables == [("a", 0, "a0", "switched"), ("a", 3, "a3", "switched"), ("b", 1, "b1", "switched")]
    switch = Switch(lab, lab.work / lab.cnuas("link", "sockets", "b").stdout.strip())
    a, b = switch.endpoints(2)
    assert a.send(DATA, b.gpu, b"rack b") == b.receive()
    assert [entry["gpu_id"] for entry in lab.json("link", "fdb", "b")["fdb"]] == [100, 101]
    assert lab.json("link", "fdb", "a")["fdb"] == []
    lab.cnuas("link", "down", "b", "1")
    assert not switch.port(1)["enabled"] and "b1 gpu0" in lab.cnuas("link", "ports", "b").stdout
    assert lab.cnuas("link", "down", "c", "1", check=False).returncode == 2
