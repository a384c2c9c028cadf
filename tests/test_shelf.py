"""The power shelf's firmware on QEMU, through mbpoll and `cnuas shelf`."""

import os
import random
import signal
import socket
from pathlib import Path

import pytest
from harness import children_of, is_running, wait_until
from management import (await_shelf, check_registers_against_maps, connect_to_segment, mbpoll,
                        needs_management, needs_maps, read_registers, sealed, shelf)

pytestmark = needs_management


@pytest.fixture(scope="module")
def shared_rack(make_module_lab):
    return make_module_lab("--manage", "--blades", "a0,a1")


@pytest.fixture
def rack(shared_rack):
    yield shared_rack
    for change in (["mains", "a", "on"], ["load", "a"], ["speed", "a", 1]):
        shared_rack.cnuas("shelf", *change)


@needs_maps
def test_registers_decode_by_rackmons_maps(rack):
    check_registers_against_maps(rack)


def test_straps_give_each_of_twelve_addresses_its_own_module(rack):
    for kind, first, register in (("PSU", 0xC0, 24), ("BBU", 0x40, 64)):
        for slot in range(6):
            words = read_registers(rack, first + slot, register, 4)
            assert b"".join(word.to_bytes(2, "big") for word in words).decode() == f"{kind}-00-{slot}"


def test_mbpoll_gets_the_standards_exceptions_and_writes_are_protected(rack):
    assert "Illegal data address" in mbpoll(rack, 0xC0, 110, check=False).output
    assert "Illegal data address" in mbpoll(rack, 0xC0, 79, 1, check=False).output
    assert "Illegal function" in mbpoll(rack, 0xC0, 96, 100, check=False).output
    mbpoll(rack, 0xC0, 94, 1)
    assert "Illegal data value" in mbpoll(rack, 0xC0, 96, 101, check=False).output
    mbpoll(rack, 0xC0, 96, 100, 0x21)
    assert read_registers(rack, 0xC0, 67) == [18000]
    assert read_registers(rack, 0xC1, 67) < [18000]


def test_a_bad_crc_gets_silence_and_the_bus_recovers_from_noise(rack):
    request = sealed(0xC2, 3, 0, 84, 0, 1)
    errors = read_registers(rack, 0xC2, 76)
    with connect_to_segment(rack) as bus:
        bus.sendall(request[:-1] + b"\0")
        wait_until(lambda: read_registers(rack, 0xC2, 76) > errors, "the firmware to count the bad CRC")
        with pytest.raises(BlockingIOError):
            bus.setblocking(False)
            bus.recv(1)
        bus.settimeout(30)
        garbled = shelf(rack)["modbus"]["garbled"]
        bus.sendall(random.Random(1).randbytes(700))
        await_shelf(rack, lambda status: status["modbus"]["garbled"] >= garbled + 3, "the noise to pass")
        bus.sendall(request)
        assert bus.recv(7, socket.MSG_WAITALL) == sealed(0xC2, 3, 2, 0, 50)


def test_the_others_take_the_share_of_a_pulled_or_dead_psu(rack):
    rack.cnuas("shelf", "load", "a", 6000)
    rack.cnuas("shelf", "pull", "a", "psu2")
    status = await_shelf(rack, lambda status: status["psus"][0]["output_power"] >= 1200, "five shares")
    assert (status["psus"][2]["state"], status["psus"][2]["output_power"]) == ("pulled", None)

    emulator, = [pid for pid in children_of(rack.daemon_pid())
                 if b"psu4.bus" in Path(f"/proc/{pid}/cmdline").read_bytes()]
    os.kill(emulator, signal.SIGKILL)
    status = await_shelf(rack, lambda status: status["psus"][0]["output_power"] >= 1500, "four shares")
    assert (status["psus"][4]["state"], status["psus"][4]["output_power"]) == ("dead", None)

    for psu in ("psu2", "psu4"):
        rack.cnuas("shelf", "insert", "a", psu)
    await_shelf(rack, lambda status: all(900 < psu["output_power"] < 1200 for psu in status["psus"]),
                "six shares")


def test_a_converter_fault_is_latched_until_a_master_clears_it(rack):
    rack.cnuas("shelf", "fault", "a", "psu5", "converter")
    await_shelf(rack, lambda status: status["psus"][5]["alarms"] == ["DCDC_Fail"], "the alarm")
    rack.cnuas("shelf", "fault", "a", "psu5", "none")
    assert read_registers(rack, 0xC5, 62) == [0x100]
    mbpoll(rack, 0xC5, 94, 0x4001)
    await_shelf(rack, lambda status: status["psus"][5]["activity"] == "supplying", "the PSU to return")


def test_the_load_follows_how_busy_the_blades_are(rack):
    idle = shelf(rack)["load"]
    program = rack.start("a0", "sh", "-c", "while :; do :; done")
    await_shelf(rack, lambda status: status["load"] >= idle + 20, "the load to rise")
    program.kill()
    await_shelf(rack, lambda status: status["load"] == idle, "the load to fall")


def test_blades_go_off_with_the_batteries_and_return_with_the_mains(rack):
    program = rack.start("a1", "sh", "-c", "echo started; exec sleep 600").wait_for_output("started")
    rack.cnuas("shelf", "mains", "a", "off")
    await_shelf(rack, lambda status: status["bbus"][0]["activity"] == "discharging", "the batteries")
    assert program.returncode is None
    rack.cnuas("shelf", "load", "a", 15000)
    rack.cnuas("shelf", "speed", "a", 600)
    assert program.wait(check=False).returncode == -signal.SIGKILL
    assert not shelf(rack)["bus_live"]
    assert [blade["state"] for blade in rack.json("blade", "list")["blades"]] == ["stopped", "stopped"]
    assert "gets no power from its rack" in rack.run("a0", "true", check=False).stderr

    rack.cnuas("shelf", "speed", "a", 3600)
    assert "mains on, bus bar coming alive" in rack.cnuas("shelf", "mains", "a", "on").stdout
    await_shelf(rack, lambda status: status["bus_live"] and status["charge"] > 10, "the batteries to charge")
    rack.pair("a0", "a1", "ibv_rc_pingpong", "-g", 1, "-n", 10)


@pytest.mark.parametrize("words, complaint", [
    (["status", "b"], "no managed rack 'b'"),
    (["mains", "a", "of"], "the choices are: off, on"),
    (["pull", "a", "psu6"], "no module 'psu6'"),
    (["speed", "a", 0], "give 1 to 3600"),
    (["load", "a", 70000], "give 0 to 60000"),
    (["fault", "a", "bbu0", "fire"], "no fault 'fire'"),
])
def test_bad_input_is_named(rack, words, complaint):
    refused = rack.cnuas("shelf", *words, check=False)
    assert refused.returncode == 2 and complaint in refused.stderr


def test_a_lab_without_management_says_how_to_get_it(make_lab):
    lab = make_lab("--blades", "a0")
    assert lab.json("shelf") == {"shelves": []}
    assert "cnuas up --manage" in lab.cnuas("shelf", "mains", "a", "off", check=False).stderr


def test_an_emulator_that_cannot_start_is_reported_and_leaves_nothing(make_lab):
    lab = make_lab(up=False)
    lab.write("qemu-system-arm", "#!/bin/sh\necho no such board >&2\nexit 3\n")
    path = f"{lab.work}:{lab.product.environment['PATH']}"
    refused = lab.cnuas("up", "--manage", "--blades", "a0", env={"PATH": path}, check=False)
    assert refused.returncode == 1 and "status 3" in refused.stderr and "no such board" in refused.stderr
    assert "no lab is up" in lab.cnuas("status", check=False).stderr


def test_nothing_outlives_a_daemon_that_is_killed(make_lab):
    lab = make_lab(file="version = 1\n[manage]\n[[rack]]\nname = 'a'\nblades = 1\n")
    daemon = lab.daemon_pid()
    helpers = [pid for child in children_of(daemon) for pid in (child, *children_of(child))]
    assert len(helpers) > 12
    os.kill(daemon, signal.SIGKILL)
    wait_until(lambda: not any(map(is_running, helpers)), "the helpers to end")
