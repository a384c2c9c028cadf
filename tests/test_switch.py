"""The switch through its sockets: alone as cnuas-vswitchd, and inside a lab."""

import json
import signal
import socket
import struct
import zlib

import pytest
from harness import TIMEOUT, wait_until

BROADCAST = b"\xff" * 6


def mac(host):
    return bytes([2, 0, 0, 0, 0, host])


def frame(to, source, payload=b"", vlan=None):
    tag = b"" if vlan is None else struct.pack(">2H", 0x8100, vlan)
    return to + source + tag + b"\x88\xb5" + payload.ljust(46, b"\0")


def crc16(data):
    state = 0xFFFF
    for byte in data:
        state ^= byte
        for _ in range(8):
            state = state >> 1 ^ (0xD008 if state & 1 else 0)
    return struct.pack("<H", state ^ 0xFFFF)


def sealed(lrh, rest):
    masked = bytes([lrh[0] | 0xF0]) + lrh[1:] + rest[:4] + b"\xff" + rest[5:]
    packet = lrh + rest + struct.pack("<I", zlib.crc32(masked))
    return packet + crc16(packet)


def directed_smp(method, attribute, modifier=0, data=b""):
    """For the node at the other end of the cable."""
    mad = struct.pack(">4BH2BQH2xI8x2H28x64s2B126x", 1, 0x81, 1, method, 0, 1, 1, 9, attribute, modifier,
                      0xFFFF, 0xFFFF, data, 0, 1)
    return sealed(struct.pack(">2B3H", 0xF0, 2, 0xFFFF, 72, 0xFFFF), b"\x64\0\xff\xff" + bytes(16) + mad)


class Switch:
    def __init__(self, directory):
        self.directory = directory
        self.sockets = []
        self.management = self.connect("management", socket.SOCK_STREAM).makefile("rwb")

    def connect(self, name, kind):
        client = socket.socket(socket.AF_UNIX, kind)
        self.sockets.append(client)
        client.settimeout(TIMEOUT)
        client.connect(f"{self.directory}/{name}.sock")
        return client

    def ask_line(self, line):
        self.management.write(line + b"\n")
        self.management.flush()
        return json.loads(self.management.readline())

    def ask(self, command, **arguments):
        reply = self.ask_line(json.dumps({"command": command, **arguments}).encode())
        assert reply["ok"], reply
        return reply["result"]

    def counters(self, port):
        return self.ask("counters", port=port)["ports"][0]

    def is_up(self, port):
        return self.ask("ports", port=port)["ports"][0]["link"] == "up"

    def plug(self, *ports):
        clients = [self.connect(f"port{port}", socket.SOCK_SEQPACKET) for port in ports]
        wait_until(lambda: all(map(self.is_up, ports)), "the links")
        return clients

    def close(self):
        self.management.close()
        for client in self.sockets:
            client.close()


@pytest.fixture
def switch(make_lab):
    lab = make_lab(up=False)
    daemon = lab.spawn("cnuas-vswitchd", "sockets").wait_for_output("ready")
    opened = Switch(lab.work / "sockets")
    opened.lab = lab
    yield opened
    opened.close()
    daemon.send_signal(signal.SIGTERM)
    daemon.wait()
    assert list(opened.directory.iterdir()) == []


def test_it_floods_learns_and_mirrors(switch):
    one, two, three, console = switch.plug(0, 1, 2, 9)
    switch.ask("mirror", port=1, state="on")
    hello, answer, last = frame(mac(2), mac(1)), frame(mac(1), mac(2), b"answer"), frame(BROADCAST, mac(2))
    one.send(hello)
    assert two.recv(100) == three.recv(100) == hello
    two.send(answer)
    two.send(last)
    assert one.recv(100) == answer
    assert three.recv(100) == last
    assert [console.recv(100) for _ in range(3)] == [hello, answer, last]
    assert [(entry["mac"], entry["port"]) for entry in switch.ask("fdb")["addresses"]] == [
        ("02:00:00:00:00:01", 0), ("02:00:00:00:00:02", 1)]


def test_an_access_port_loses_the_tag_and_sees_no_other_vlan(switch):
    trunk, access = switch.plug(0, 1)
    switch.ask("vlan", port=1, untagged=10, tagged="none")
    trunk.send(frame(BROADCAST, mac(1), b"other", vlan=20))
    trunk.send(frame(BROADCAST, mac(1), b"ours", vlan=10))
    assert access.recv(100) == frame(BROADCAST, mac(1), b"ours")


def test_malformed_frames_are_counted_and_the_port_goes_on(switch):
    one, two = switch.plug(0, 1)
    for message in [b"", b"short", bytes(20000), directed_smp(1, 0x11)[:-1] + b"?", frame(BROADCAST, mac(1))]:
        one.send(message)
    assert two.recv(100) == frame(BROADCAST, mac(1))
    counters = switch.counters(0)
    assert (counters["drop_malformed"], counters["drop_oversized"], counters["drop_bad_vcrc"]) == (2, 1, 1)


def test_a_client_that_stops_reading_stalls_no_other_port(switch):
    sender, reader, _ = switch.plug(0, 1, 2)
    for number in range(4000):
        sent = frame(BROADCAST, mac(1), str(number).encode().ljust(1400))
        sender.send(sent)
        assert reader.recv(2000) == sent
    assert switch.counters(2)["drop_client_stalled"] > 0


def test_infiniband_holds_back_the_sender_and_loses_nothing(switch):
    sender, reader = switch.plug(0, 1)

    def smp(*arguments):
        sender.send(directed_smp(*arguments))
        response = sender.recv(300)
        assert response[-2:] == crc16(response[:-2]) and response[31:34] == b"\x81\x80\0"
        return bytearray(response[92:156])

    smp(2, 0x12, 0, struct.pack(">6xH", 2))
    smp(2, 0x19, 0, bytes([0xFF, 1, 2]))
    for port, state in [(1, 3), (2, 3), (1, 4), (2, 4)]:
        info = smp(1, 0x15, port)
        info[32:34] = bytes([state, 0])
        smp(2, 0x15, port, bytes(info))

    packet = sealed(struct.pack(">2B3H", 0, 2, 2, 262, 1), b"\x24\0\xff\xff" + bytes(8 + 1024))
    sender.setblocking(False)
    sent = received = 0
    while sent < 10000:
        try:
            sender.send(packet)
            sent += 1
        except BlockingIOError:
            if switch.counters(1)["credit_waits"] > 0:
                for received in range(received + 1, sent + 1):
                    assert reader.recv(2000) == packet
    for _ in range(sent - received):
        assert reader.recv(2000) == packet
    assert switch.counters(1)["credit_waits"] > 0


def test_a_port_takes_one_client_at_a_time(switch):
    first, = switch.plug(0)
    assert switch.connect("port0", socket.SOCK_SEQPACKET).recv(100) == b""
    first.close()
    successor, other = switch.plug(0, 1)
    other.send(frame(BROADCAST, mac(2)))
    assert successor.recv(100) == frame(BROADCAST, mac(2))


@pytest.mark.parametrize("line, words", [
    (b"ports", "parse error"), (b"\xff\xfe", "parse error"), (b"[" * 200000 + b"]" * 200000, "a JSON object"),
    (b'{"command": "port"}', "did you mean 'ports'"),
    (b'{"command": "link", "port": 1}', "'state' is missing"),
    (b'{"command": "ports", "port": 10}', "from 0 to 9"),
    (b'{"command": "fdb", "vlan": 1}', "takes no 'vlan'"),
    (b'{"command": "vlan", "port": 1, "tagged": "10,"}', "as in 10,20"),
    (b'{"command": "mirror", "port": 9, "state": "on"}', "is the console"),
], ids=range(9))
def test_a_bad_request_is_explained(switch, line, words):
    reply = switch.ask_line(line)
    assert not reply["ok"] and words in reply["error"]
    assert len(switch.ask("ports")["ports"]) == 10


def test_a_second_switch_cannot_take_the_directory(switch):
    assert "another switch is running" in switch.lab.shell("cnuas-vswitchd", "sockets", check=False).stderr
    switch.plug(0)


def test_clients_take_a_cables_place_and_give_it_back(make_lab):
    lab = make_lab("--blades", "a0,b0")
    ends = [Switch(lab.cnuas("switch", "sockets", name).stdout.strip()) for name in "ab"]
    client, _ = (end.connect("port8", socket.SOCK_SEQPACKET) for end in ends)
    wait_until(lambda: ends[0].counters(8)["link_downed"] and ends[1].is_up(8), "both clients")
    asked = bytes(map(int, lab.address("a0").split(".")))
    arp_request = bytes.fromhex("0806 0001 0800 0604 0001")
    client.send(BROADCAST + mac(9) + arp_request + mac(9) + bytes([10, 0, 0, 9]) + bytes(6) + asked)
    answer = client.recv(100)
    assert (answer[:6], answer[20:22], answer[28:32]) == (mac(9), b"\0\2", asked)
    for end in ends:
        end.close()
    lab.pair("a0", "b0", "ibv_rc_pingpong", "-g", 1, "-n", 10)


def test_a_loop_is_blocked_and_takes_over_when_a_link_is_cut(make_lab):
    lab = make_lab(file='version = 1\nrack = [{name = "a", blades = 1}, {name = "b", blades = 1}]\n'
                        'link = [{from = "a:7", to = "b:7", count = 2}]\n')
    lab.pair("a0", "b0", "ibv_rc_pingpong", "-g", 1, "-n", 10)
    ports = lab.json("switch", "ports", "a")["ports"]
    assert [port["port"] for port in ports if port["blocked"]] == [8]
    assert ports[7]["tx_frames"] < 100 and ports[8]["tx_frames"] == 0
    lab.cnuas("switch", "link", "a", 7, "down")
    lab.pair("a0", "b0", "ibv_rc_pingpong", "-g", 1, "-n", 10)
