"""A BMC as its clients see it, and the checks that hold whatever it runs on."""

import base64
import http.client
import json
import os
import pty
import select
import ssl
import subprocess
from urllib.parse import urlsplit

from harness import wait_until

SYSTEM = "/redfish/v1/Systems/system"
RESET = f"{SYSTEM}/Actions/ComputerSystem.Reset"
CHASSIS = "/redfish/v1/Chassis/chassis"
SUBSYSTEM = f"{CHASSIS}/PowerSubsystem"
SLOW = 300


class Bmc:
    def __init__(self, lab, name):
        self.lab, self.name = lab, name
        self.entry, = [entry for entry in lab.json("bmc", "list") if entry["name"] == name]
        self.account = self.entry["user"], self.entry["password"]
        self.address = urlsplit(self.entry["redfish"]).netloc
        # A BMC on the AST2600 keeps its certificate to itself.
        self.tls = (ssl.create_default_context(cafile=self.entry["certificate"]) if self.entry["certificate"]
                    else ssl._create_unverified_context())

    def request(self, method, path, body=None, account=True, headers=None):
        """Gives the response, with `.json`. `account` is a user and password, True for the lab's, or None."""
        headers = {"Content-Type": "application/json", **(headers or {})}
        if account:
            secret = ":".join(self.account if account is True else account)
            headers["Authorization"] = "Basic " + base64.b64encode(secret.encode()).decode()
        connection = http.client.HTTPSConnection(self.address, context=self.tls, timeout=60)
        try:
            connection.request(method, path, json.dumps(body) if isinstance(body, dict) else body, headers)
            response = connection.getresponse()
            response.body = response.read()
        finally:
            connection.close()
        is_json = response.body and response.getheader("Content-Type") == "application/json"
        response.json = json.loads(response.body) if is_json else None
        return response

    def get(self, path):
        response = self.request("GET", path)
        assert response.status == 200, response.body
        return response.json

    def refusal(self, *request, **options):
        """The status, and the name of the message in the Base registry."""
        response = self.request(*request, **options)
        message, = response.json["error"]["@Message.ExtendedInfo"]
        return response.status, message["MessageId"].rpartition(".")[2]

    def sensor(self, name):
        return self.get(f"{CHASSIS}/Sensors/{name}")

    def events(self):
        return [entry["Message"] for entry in self.get(f"{SYSTEM}/LogServices/EventLog/Entries")["Members"]]

    def reset(self, kind):
        assert self.request("POST", RESET, {"ResetType": kind}).status == 204

    def await_power(self, state):
        wait_until(lambda: self.get(SYSTEM)["PowerState"] == state, f"{self.name} to be {state}")

    def await_post(self):
        wait_until(lambda: self.get(SYSTEM)["BootProgress"]["LastState"] == "OSRunning", "POST", SLOW)

    def redfishtool(self, *words):
        login = self.lab.write("login.json", json.dumps(dict(zip(("user", "password"), self.account))))
        return self.lab.shell("redfishtool", "-r", self.address, "-S", "Always", "-c", login, "-T", 60,
                              *words).stdout

    def ipmi_command(self, *words):
        return ["ipmitool", "-I", "lanplus", "-C", 3, "-H", "127.0.0.1", "-p", self.entry["ipmi_port"],
                "-N", 5, "-U", self.account[0], "-P", self.account[1], *words]

    def ipmitool(self, *words, **options):
        return self.lab.shell(*self.ipmi_command(*words), **options).stdout

    def ipmi_sensors(self):
        rows = [[cell.strip() for cell in line.split("|")] for line in self.ipmitool("sensor").splitlines()]
        return {row[0]: row[1:] for row in rows}


def blade_state(lab, name):
    return next(blade["state"] for blade in lab.json("blade", "list")["blades"] if blade["blade"] == name)


def check_mains_loss_over_redfish(lab):
    rack = Bmc(lab, "a")

    def supplies():
        return rack.get(f"{SUBSYSTEM}/PowerSupplies?$expand=.")["Members"]

    def charge():
        return rack.get(f"{SUBSYSTEM}/Batteries/bbu0/Metrics")["ChargePercent"]["Reading"] or float("nan")

    def all_are(status):
        return [supply["LineInputStatus"] for supply in supplies()] == [status] * 6

    wait_until(lambda: all_are("Normal"), "six PSUs")
    lab.cnuas("shelf", "load", "a", 12000)
    lab.cnuas("shelf", "mains", "a", "off")
    wait_until(lambda: all_are("LossOfInput"), "six alarms")
    status = supplies()[0]["Status"]
    assert status["Health"] == "Critical"
    assert ["Alarms", "AC_Not_OK"] in [condition["MessageArgs"] for condition in status["Conditions"]]
    assert rack.sensor("voltage_psu0_input_voltage")["Status"]["Health"] == "Critical"
    high = wait_until(lambda: charge() < 100 and charge(), "the charge to fall")
    wait_until(lambda: charge() < high, "the charge to fall further")
    assert rack.get(f"{SUBSYSTEM}/Batteries/bbu0")["ChargeState"] == "Discharging"
    assert rack.get("/redfish/v1/PowerEquipment/PowerShelves/shelf")["Status"]["Health"] == "Critical"
    assert lab.json("bmc", "panel", "a")["leds"]["fault"]

    lab.cnuas("shelf", "mains", "a", "on")
    lab.cnuas("shelf", "speed", "a", 1000)
    wait_until(lambda: all_are("Normal") and charge() == 100, "recovery")
    lab.cnuas("shelf", "speed", "a", 1)
    lab.cnuas("shelf", "load", "a")
    wait_until(lambda: rack.get(SUBSYSTEM)["Status"]["Health"] == "OK", "health")
    events = rack.events()
    assert "psu0 has no alarms" in events[events.index("psu0 reports AC_Not_OK, AC_UVP"):]


def check_console_session(bmc):
    """Types a sum at the guest's shell, so that an echo cannot pass for the answer."""
    keyboard, terminal = pty.openpty()
    session = bmc.lab.spawn(*bmc.ipmi_command("sol", "activate"), stdin=terminal, stdout=terminal,
                            stderr=subprocess.STDOUT)
    screen = b""

    def shows(text):
        nonlocal screen
        while select.select([keyboard], [], [], 0.5)[0]:
            screen += os.read(keyboard, 4096)
        assert session.returncode is None, screen
        return text in screen

    try:
        wait_until(lambda: shows(b"SOL Session operational"), "the session")
        os.write(keyboard, b"echo $(hostname) $((6 * 7))\r")
        wait_until(lambda: shows(f"{bmc.name} 42".encode()), "the guest's answer", SLOW)
        os.write(keyboard, b"\r~.")
        session.wait()
    finally:
        os.close(keyboard)
        os.close(terminal)


def check_ipmi_powers_a_guest(lab, name):
    bmc = Bmc(lab, name)

    def boot_id():
        return lab.run(name, "cat", "/proc/sys/kernel/random/boot_id", timeout=SLOW).stdout

    first_boot = boot_id()
    assert bmc.ipmitool("power", "status") == "Chassis Power is on\n"
    bmc.ipmitool("power", "off")
    wait_until(lambda: "off" in bmc.ipmitool("power", "status"), "power-good to fall")
    wait_until(lambda: blade_state(lab, name) == "stopped", "QEMU to end")
    bmc.ipmitool("power", "on")
    bmc.await_post()
    assert boot_id() != first_boot
    check_console_session(bmc)
    bmc.ipmitool("power", "soft")
    wait_until(lambda: "off" in bmc.ipmitool("power", "status"), "the guest to shut down", SLOW)
    assert "reboot: Power down" in lab.cnuas("blade", "console", name).stdout
