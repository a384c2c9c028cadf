"""What the tests of rack management share."""

import json
import os
import re
import shutil
import socket

import pytest
from harness import BUILD, ROOT, wait_until

MAPS = ROOT.parent / "shared" / "orv3"

needs_management = pytest.mark.skipif(
    not all((BUILD / part).exists() for part in ("lib/cnuas/firmware/shelf.elf", "bin/cnuas-bmcd")) or
    not all(map(shutil.which, ("qemu-system-arm", "ipmi_sim", "dbus-daemon"))),
    reason="rack management is not built: run ./dev manage")
needs_maps = pytest.mark.skipif(not MAPS.is_dir(), reason="rackmon's maps are not in ../shared/orv3")


def renode_environment():
    """What conda-forge's Renode needs, from the prefix that `./dev test-renode` has put it in."""
    if not (prefix := os.environ.get("CNUAS_TEST_RENODE")):
        pytest.skip("Renode is missing: run ./dev test-renode")
    return {"PATH": f"{prefix}/bin:/usr/bin:/bin", "CONDA_PREFIX": prefix,
            "DOTNET_ROOT": f"{prefix}/lib/dotnet"}


def shelf(lab):
    return lab.json("shelf", "status", "a")["shelves"][0]


def await_shelf(lab, condition, what, **options):
    """Gives the first status that meets the condition. A module that has not answered yet fails it."""
    def meets():
        status = shelf(lab)
        try:
            return condition(status) and status
        except TypeError:
            return False
    return wait_until(meets, what, **options)


def mbpoll(lab, address, register, *values, count=1, check=True):
    """Reads, or with values writes, through the pty at mbpoll's default 19,200 baud, even parity."""
    command = ["mbpoll", "-m", "rtu", "-0", "-1", "-o", 5, "-t", "4:hex", "-a", address, "-r", register,
               *([] if values else ["-c", count]), shelf(lab)["modbus"]["pty"], *values]

    # The segment gives up on a node after a second, which a starved emulator can miss.
    def answered():
        done = lab.shell(*command, check=False)
        return "timed out" not in done.output and done
    return wait_until(answered, f"an answer from node {address}").wait(check)


def read_registers(lab, address, register, count=1):
    def attempt():
        output = mbpoll(lab, address, register, count=count, check=False).stdout
        return re.findall(r"^\[\d+\]:\s+0x(\w{4})", output, re.MULTILINE)
    return [int(word, 16) for word in wait_until(attempt, f"register {register} of node {address}")]


def decode_by_map(lab, name, address):
    """Every value of rackmon's map `name`, read with mbpoll and decoded as the map says."""
    entries = json.loads((MAPS / name).read_text())["registers"]
    words = {}
    for entry in entries:
        if entry["begin"] + entry["length"] - 1 not in words:
            ends = [other["begin"] + other["length"] for other in entries]
            count = max(end for end in ends if end <= entry["begin"] + 110 and
                        (end < 288) == (entry["begin"] < 288)) - entry["begin"]
            words.update(enumerate(read_registers(lab, address, entry["begin"], count), entry["begin"]))
    values = {}
    for entry in entries:
        raw = b"".join(words[entry["begin"] + at].to_bytes(2, "big") for at in range(entry["length"]))
        number = int.from_bytes(raw, "big", signed=entry.get("sign", False))
        values[entry["name"]] = {
            "STRING": lambda: raw.partition(b"\0")[0].decode("ascii"),
            "INTEGER": lambda: number,
            "FLOAT": lambda: number / 2 ** entry["precision"],
            "FLAGS": lambda: {flag for bit, flag in entry["flags"] if number >> bit & 1},
        }[entry["format"]]()
    return values


def check_registers_against_maps(lab):
    lab.cnuas("shelf", "load", "a", 9000)
    await_shelf(lab, lambda status: status["output_power"] == 9000, "the load to be shared")
    psu = decode_by_map(lab, "orv3_psu.json", 0xC3)
    assert (psu["PSU_MFR_Model"], psu["PSU_MFR_Serial"]) == ("Cnuas ORv3 PSU", "PSU-00-3")
    assert (psu["PSU_Position_Number"], psu["PSU_Output_Power"]) == (3, 1500)
    assert (psu["PSU_Output_Voltage"], psu["PSU_Input_Voltage_AC"]) == (50.75, 230)
    assert psu["PSU_Output_Voltage"] * psu["PSU_Output_Current"] == pytest.approx(1500, abs=1)
    assert psu["PSU_Input_Voltage_AC"] * psu["PSU_Input_Current_AC"] * psu["PSU_Power_Factor"] == \
        pytest.approx(psu["PSU_Input_Power"], abs=2)
    assert (psu["PSU_Temp0_Inlet"], psu["Vout_Setpoint_H"], psu["PSU_Input_Frequency_AC"]) == (25, 51, 50)
    assert psu["General_Alarm_Status_Register"] == set()
    assert psu["Communication_Alarm_Status_Register"] == {"Modbus_Active"}

    lab.cnuas("shelf", "mains", "a", "off")
    await_shelf(lab, lambda status: status["battery_power"] > 9000, "the batteries to take over")
    psu, bbu = decode_by_map(lab, "orv3_psu.json", 0xC3), decode_by_map(lab, "orv3_bbu.json", 0x45)
    lab.cnuas("shelf", "mains", "a", "on")
    assert {"AC_Not_OK", "AC_UVP"} <= psu["PFC_Alarm_Status_Register"]
    assert (psu["General_Alarm_Status_Register"], psu["PSU_Output_Power"]) == ({"PFC"}, 0)
    assert (bbu["MFR_Serial"], bbu["Device_Chemistry"], bbu["PSU_AC_OK"]) == ("BBU-00-5", "LION", 0)
    assert (bbu["BBU_Mode"], bbu["Battery_Status"]) == ({"Discharge"}, {"Discharging", "Initialized"})
    assert bbu["Battery_Current"] / 100 * bbu["Battery_Voltage"] / 1000 == pytest.approx(-1500 / 0.97, abs=10)
    cells = [bbu[f"Cell_Voltage{cell}"] for cell in range(1, 12)]
    assert sum(cells) == pytest.approx(bbu["Battery_Voltage"], abs=11)
    assert bbu["Remaining_Capacity"] < bbu["Full_Charge_Capacity"]
    assert 25 < bbu["Temp1"] / 10 - 273.15 < 60


def sealed(*octets):
    crc = 0xFFFF
    for octet in octets:
        crc ^= octet
        for _ in range(8):
            crc = crc >> 1 ^ (0xA001 if crc & 1 else 0)
    return bytes(octets) + crc.to_bytes(2, "little")


def connect_to_segment(lab):
    modbus = shelf(lab)["modbus"]
    return socket.create_connection((modbus["host"], modbus["port"]), timeout=30)
