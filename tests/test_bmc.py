"""BMCs as host processes, through redfishtool, sushy, ipmitool and dbus-send."""

import json
import os
import signal
from pathlib import Path
from xml.etree import ElementTree

import pytest
from bmcs import (CHASSIS, RESET, SUBSYSTEM, SYSTEM, Bmc, blade_state, check_ipmi_powers_a_guest,
                  check_mains_loss_over_redfish)
from guests import boot, needs_qemu
from harness import children_of, wait_until
from management import needs_management

pytestmark = needs_management

ACCOUNTS = "/redfish/v1/AccountService/Accounts"
SESSIONS = "/redfish/v1/SessionService/Sessions"

SUSHY = """
import sys, time, sushy
url, certificate, user, password = sys.argv[1:]
root = sushy.Sushy(url + "/redfish/v1", verify=certificate, auth=sushy.auth.SessionAuth(user, password))
system, = root.get_system_collection().get_members()
chassis, = system.chassis
print("inlet", chassis.thermal.temperatures[0].reading_celsius, "fan", chassis.thermal.fans[0].reading > 0)
print(system.managers[0].manager_type.value, system.processors.summary.architecture.value)
system.set_system_boot_options(sushy.BOOT_SOURCE_TARGET_PXE, sushy.BOOT_SOURCE_ENABLED_CONTINUOUS)
for kind, state in ((sushy.RESET_FORCE_OFF, sushy.SYSTEM_POWER_STATE_OFF),
                    (sushy.RESET_ON, sushy.SYSTEM_POWER_STATE_ON)):
    system.reset_system(kind)
    while system.refresh() or system.power_state != state:
        time.sleep(0.05)
    print(state.value, system.boot.target.value)
"""


@pytest.fixture(scope="module")
def lab(make_module_lab):
    lab = make_module_lab("--manage", "--blades", "a0,a1")
    # Readings reach Redfish and IPMI some time after a BMC has started.
    rack = Bmc(lab, "a")
    wait_until(lambda: all(sensor["Reading"] is not None for sensor in
                           rack.get(f"{CHASSIS}/Sensors?$expand=.")["Members"]), "every reading over Redfish")
    wait_until(lambda: all(row[0] != "na" for row in rack.ipmi_sensors().values()), "every reading over IPMI")
    return lab


@pytest.fixture
def sled(lab):
    bmc = Bmc(lab, "a0")
    bmc.await_post()
    return bmc


def sleeper(lab, blade, script="exec sleep 600"):
    return lab.start(blade, "sh", "-c", f"echo started; {script}").wait_for_output("started")


def test_each_bmc_has_ports_and_credentials_of_its_own(lab):
    listed = lab.json("bmc", "list")
    assert [(bmc["name"], bmc["kind"]) for bmc in listed] == [
        ("a", "rack"), ("a-tor", "tor"), ("a0", "sled"), ("a1", "sled")]
    for member in ("redfish", "ipmi_port", "user", "password"):
        assert len({bmc[member] for bmc in listed}) == 4
    assert Bmc(lab, "a0").refusal("GET", SYSTEM, account=Bmc(lab, "a1").account) == (401, "NoValidSession")


@pytest.mark.parametrize("name", ["a", "a-tor", "a0"])
def test_every_link_leads_somewhere_and_only_the_root_is_open(lab, name):
    def links_in(value):
        if not isinstance(value, (dict, list)):
            return
        for key, member in value.items() if isinstance(value, dict) else enumerate(value):
            is_link = key in ("@odata.id", "DataSourceUri", "@Redfish.ActionInfo")
            yield from [member.partition("#")[0]] if is_link else links_in(member)

    bmc, paths = Bmc(lab, name), ["/redfish/v1"]
    for path in paths:
        resource = bmc.get(path)
        assert resource["@odata.id"] == path and resource["@odata.type"] and resource["Name"]
        assert ("Id" in resource) != ("Members" in resource)
        assert bmc.request("GET", path, account=None).status == (200 if path == "/redfish/v1" else 401)
        paths += sorted(set(links_in(resource)) - set(paths))
    assert len(paths) > {"a": 130, "a-tor": 80, "a0": 35}[name]
    for path in ("$metadata", "odata", "Nowhere"):
        assert bmc.refusal("GET", f"/redfish/v1/{path}", account=None) == (401, "NoValidSession")
    assert bmc.request("GET", "/redfish/v1/?$expand=.", account=None).json == bmc.get("/redfish/v1")
    assert ElementTree.fromstring(bmc.request("GET", "/redfish/v1/$metadata").body).tag.endswith("Edmx")


def test_redfishtool_reads_sensors_and_switches_a_blade(lab, sled):
    power = json.loads(Bmc(lab, "a").redfishtool("-A", "Session", "Chassis", "-1", "Power"))
    assert [supply["LineInputVoltage"] for supply in power["PowerSupplies"]] == [230] * 6
    program = sleeper(lab, "a0")
    sled.redfishtool("-A", "Session", "Systems", "-1", "reset", "ForceOff")
    assert program.wait(check=False).returncode == -signal.SIGKILL
    sled.await_power("Off")
    assert blade_state(lab, "a0") == "stopped" and lab.adapter("a0")["state"] != lab.adapter("a1")["state"]
    assert "switched off" in lab.run("a0", "true", check=False).stderr
    wait_until(lambda: sled.sensor("power_total_power")["Reading"] == 10, "standby power")
    sled.redfishtool("Systems", "-1", "reset", "On")
    sled.await_post()
    lab.pair("a0", "a1", "ibv_rc_pingpong", "-g", 1, "-n", 10)


def test_sushy_reads_sensors_and_switches_a_blade(lab, sled):
    wait_until(lambda: all(fan["Reading"] for fan in sled.get(f"{CHASSIS}/Thermal")["Fans"]), "fans to turn")
    output = lab.shell("/usr/bin/python3", "-c", SUSHY, sled.entry["redfish"], sled.entry["certificate"],
                       *sled.account).stdout
    assert output.splitlines() == ["inlet 25.0 fan True", "BMC x86", "Off Pxe", "On Pxe"]


def test_a_graceful_restart_lets_programs_end_and_uses_up_a_one_time_override(lab, sled):
    sled.ipmitool("chassis", "bootdev", "cdrom")
    override = sled.get(SYSTEM)["Boot"]
    assert (override["BootSourceOverrideTarget"], override["BootSourceOverrideEnabled"]) == ("Cd", "Once")
    program = lab.start("a0", "sh", "-c", "trap 'exit 7' TERM; echo started; sleep 600 & wait")
    program.wait_for_output("started")
    sled.reset("GracefulRestart")
    assert program.wait(check=False).returncode == 7
    wait_until(lambda: sled.get(SYSTEM)["Boot"]["BootSourceOverrideEnabled"] == "Disabled", "the next boot")
    wait_until(lambda: sled.events()[-2:] == ["The power is off", "The power is on"], "both events")


def test_ipmitool_reads_sensors_and_cycles_a_blade(lab, sled):
    sensors = Bmc(lab, "a").ipmi_sensors()
    assert len(sensors) == 77
    assert sensors["psu0_in_voltage"] == ["230.000", "Volts", "ok", "na", "180.000", "200.000", "290.000",
                                          "306.000", "na"]
    assert sensors["bbu3_current"][:2] == ["0.000", "Amps"] and sensors["bbu3_charge"][0] == "100.000"
    assert "Cnuas sled" in sled.ipmitool("fru", "print", 0)
    program = sleeper(lab, "a0")
    earlier = len(sled.events())
    sled.ipmitool("power", "cycle")
    assert program.wait(check=False).returncode == -signal.SIGKILL
    wait_until(lambda: sled.events()[earlier:] == ["The power is off", "The power is on"] and
               blade_state(lab, "a0") == "running", "the cycle")


def test_mains_loss_shows_over_redfish(lab):
    check_mains_loss_over_redfish(lab)


def test_a_dead_nodes_sensors_are_unavailable_and_never_stale(lab):
    rack = Bmc(lab, "a")
    lab.cnuas("shelf", "pull", "a", "psu1")
    wait_until(lambda: rack.sensor("power_psu1_output_power")["Reading"] is None, "the sensor to go")
    assert rack.sensor("power_psu1_output_power")["Status"]["State"] == "UnavailableOffline"
    wait_until(lambda: rack.ipmi_sensors()["psu1_fan"][0] == "na", "IPMI's sensor to go")
    assert rack.get(f"{SUBSYSTEM}/PowerSupplies/psu1")["Status"]["State"] == "UnavailableOffline"
    lab.cnuas("shelf", "insert", "a", "psu1")
    wait_until(lambda: "psu1 answers again" in rack.events(), "the PSU to return")
    wait_until(lambda: rack.sensor("voltage_psu1_input_voltage")["Reading"] == 230, "its readings")


def test_the_mapper_and_sensors_keep_openbmcs_contract(lab):
    def send(service, path, *call):
        return lab.shell("dbus-send", f"--bus={Bmc(lab, 'a').entry['dbus']}", "--print-reply",
                         f"--dest={service}", path, *call, check=False).output

    name, root = "xyz.openbmc_project.", "/xyz/openbmc_project/"
    mapper = f"{name}ObjectMapper", f"{root}object_mapper"
    paths = send(*mapper, f"{name}ObjectMapper.GetSubTreePaths", f"string:{root}sensors", "int32:2",
                 f"array:string:{name}Sensor.Value")
    assert paths.count(f'"{root}sensors/') == 77
    supplies = send(*mapper, f"{name}ObjectMapper.GetAssociatedSubTreePathsById", "string:chassis",
                    f"string:{root}inventory", f"array:string:{name}Inventory.Item.Chassis",
                    "string:powered_by", f"array:string:{name}Inventory.Item.PowerSupply")
    assert supplies.count("/chassis/psu") == 6
    assert "ResourceNotFound" in send(*mapper, f"{name}ObjectMapper.GetObject", "string:/x", "array:string:")
    sensor = send(f"{name}CnuasRackmon", f"{root}sensors/voltage/psu0_input_voltage",
                  "org.freedesktop.DBus.Properties.GetAll", "string:")
    assert all(word in sensor for word in ("double 230", "Unit.Volts", "CriticalAlarmLow", "all_sensors"))


def test_a_power_cycle_from_the_command_line_ends_a_blades_programs(lab):
    program = lab.start("a1", "sh", "-c", "echo started; exec sleep 600").wait_for_output("started")
    lab.cnuas("bmc", "power", "a1", "cycle")
    assert program.wait(check=False).returncode == -9
    wait_until(lambda: lab.run("a1", "true", check=False).returncode == 0, "the blade to be on again")


def test_a_switchs_ports_show_their_optical_modules(lab):
    top, ports = Bmc(lab, "a-tor"), "/redfish/v1/Fabrics/fabric/Switches/switch/Ports"
    assert top.get(f"{ports}/port5")["SFP"]["Status"]["State"] == "Absent"
    assert top.get(f"{ports}/port1")["SFP"]["PartNumber"] == "CN-400G-DR4"

    def await_port(link, watts):
        wait_until(lambda: top.get(f"{ports}/port1")["LinkStatus"] == link and
                   top.sensor("power_port1_rx_power")["Reading"] == watts, f"{link} with {watts} W of light")

    await_port("LinkUp", 0.001)
    lab.cnuas("bmc", "power", "a1", "off")
    await_port("LinkDown", 0)
    lab.cnuas("bmc", "power", "a1", "on")
    await_port("LinkUp", 0.001)
    top.reset("ForceOff")
    await_port("LinkDown", 0)
    assert lab.json("switch")["switches"][0]["links_up"] == 0
    top.reset("On")
    await_port("LinkUp", 0.001)


def test_the_front_panel_works_both_ways(lab):
    rack = Bmc(lab, "a")
    lab.cnuas("bmc", "press", "a", "identify")
    wait_until(lambda: rack.get(CHASSIS)["LocationIndicatorActive"], "the button")
    assert rack.request("PATCH", CHASSIS, {"IndicatorLED": "Off"}).status == 204
    wait_until(lambda: not lab.json("bmc", "panel", "a")["leds"]["identify"], "the LED")
    lab.cnuas("bmc", "press", "a", "power")
    wait_until(lambda: not lab.json("bmc", "panel", "a")["leds"]["power"], "the rack to go off")
    assert blade_state(lab, "a1") == "stopped"
    # A sled's BMC hears later. Until it has, it would pass off the old boot as the new one.
    sleds = [Bmc(lab, name) for name in ("a0", "a1")]
    for sled in sleds:
        sled.await_power("Off")
        wait_until(lambda: sled.events()[-1] == "The power went off unexpectedly", "the event")
    rack.reset("On")
    for sled in sleds:
        sled.await_post()
    assert blade_state(lab, "a1") == "running"


@pytest.mark.parametrize("method, path, body, expected", [
    ("GET", f"{SYSTEM}/Nothing", None, (404, "ResourceMissingAtURI")),
    ("GET", f"{CHASSIS}/Sensors/power_nothing", None, (404, "ResourceMissingAtURI")),
    ("GET", f"{CHASSIS}/Sensors/power_%ff-", None, (404, "ResourceMissingAtURI")),
    ("GET", f"{SYSTEM}?$top=1", None, (501, "QueryParameterUnsupported")),
    ("DELETE", SYSTEM, None, (405, "OperationNotAllowed")),
    ("POST", RESET, "{", (400, "MalformedJSON")),
    ("POST", RESET, '{"ResetType": ' + "[" * 30000 + "]" * 30000 + "}", (400, "MalformedJSON")),
    ("POST", RESET, {}, (400, "ActionParameterMissing")),
    ("POST", RESET, {"ResetType": "Off"}, (400, "ActionParameterValueNotInList")),
    ("POST", RESET, {"ResetType": 1}, (400, "ActionParameterValueTypeError")),
    ("POST", RESET, {"ResetType": "On", "Delay": 1}, (400, "ActionParameterUnknown")),
    ("POST", RESET, {"ResetType": "On" * 40000}, (413, "PayloadTooLarge")),
    ("POST", RESET, [b" " * 40000] * 3, (413, "PayloadTooLarge")),
    ("PATCH", SYSTEM, {"PowerState": "Off"}, (400, "PropertyNotWritable")),
    ("PATCH", SYSTEM, {"Colour": "red"}, (400, "PropertyUnknown")),
    ("PATCH", SYSTEM, {"Boot": "Pxe"}, (400, "PropertyValueTypeError")),
    ("PATCH", SYSTEM, {"IndicatorLED": "Lit", "Boot": {"BootSourceOverrideTarget": "Tape"}},
     (400, "PropertyValueNotInList")),
    ("POST", ACCOUNTS, {"UserName": "x", "RoleId": "Operator"}, (400, "PropertyMissing")),
    ("POST", ACCOUNTS, {"UserName": "x", "RoleId": "Operator", "Password": "short"},
     (400, "PropertyValueFormatError")),
], ids=lambda value: value[1] if isinstance(value, tuple) else "")
def test_a_bad_request_gets_the_standard_error_and_changes_nothing(sled, method, path, body, expected):
    before = sled.get(SYSTEM)
    assert sled.refusal(method, path, body) == expected
    assert sled.get(SYSTEM) == before


def test_roles_and_sessions_are_enforced(sled):
    reader, operator = ("reader", "reads-only"), ("operator", "operates!")
    for (user, password), role in ((reader, "ReadOnly"), (operator, "Operator")):
        account = {"UserName": user, "Password": password, "RoleId": role}
        assert sled.request("POST", ACCOUNTS, account).status == 201
    readers = f"{ACCOUNTS}/reader"
    forbidden = 403, "InsufficientPrivilege"
    assert sled.refusal("POST", RESET, {"ResetType": "On"}, account=reader) == forbidden
    assert sled.request("POST", RESET, {"ResetType": "On"}, account=operator).status == 204
    assert sled.refusal("POST", ACCOUNTS, {}, account=operator) == forbidden
    assert sled.refusal("PATCH", readers, {"Password": "not-yours"}, account=operator) == forbidden
    assert sled.refusal("PATCH", readers, {"RoleId": "Operator"}, account=reader) == forbidden
    assert sled.request("GET", ACCOUNTS, account=reader).json["Members@odata.count"] == 1
    assert sled.refusal("PATCH", readers, {"Enabled": False}, headers={"If-Match": '"old"'})[0] == 412
    assert sled.refusal("DELETE", f"{ACCOUNTS}/{sled.account[0]}") == (405, "ResourceCannotBeDeleted")

    def log_in(user, password):
        return sled.request("POST", SESSIONS, {"UserName": user, "Password": password}, account=None)

    def status_with(session, method="GET", path=SYSTEM):
        token = {"X-Auth-Token": session.headers["X-Auth-Token"]}
        return sled.request(method, path, account=None, headers=token).status

    assert log_in("reader", "a-wrong-one").status == 401
    first, second = log_in(*reader), log_in(*operator)
    assert status_with(first, "DELETE", second.headers["Location"]) == 403
    assert status_with(second, "DELETE", second.headers["Location"]) == 204
    assert (status_with(first), status_with(second)) == (200, 401)
    assert sled.request("DELETE", readers).status == 204
    assert status_with(first) == 401


def test_a_new_password_serves_both_protocols_and_outlasts_a_restart(lab):
    bmc = Bmc(lab, "a1")
    user, old = bmc.account
    assert bmc.request("PATCH", f"{ACCOUNTS}/{user}", {"Password": "a'new$one#"}).status == 204
    assert bmc.refusal("GET", SYSTEM) == (401, "NoValidSession")
    assert "Power" not in bmc.ipmitool("power", "status", check=False)
    bmc.account = user, "a'new$one#"

    program = sleeper(lab, "a1")
    helpers = set(children_of(lab.daemon_pid()))
    bmc.redfishtool("Managers", "-1", "reset", "GracefulRestart")
    wait_until(lambda: helpers - set(children_of(lab.daemon_pid())), "the BMC's process to end")
    wait_until(lambda: Bmc(lab, "a1").entry["state"] == "running", "the BMC to run again")
    assert bmc.events() == ["The BMC has started"] and "is on" in bmc.ipmitool("power", "status")
    assert program.returncode is None
    bmc.request("PATCH", f"{ACCOUNTS}/{user}", {"Password": old})


def test_a_service_that_dies_is_started_again(lab):
    rack = Bmc(lab, "a")
    rackmond, = [pid for child in children_of(lab.daemon_pid()) for pid in children_of(child)
                 if Path(f"/proc/{pid}/comm").read_text() == "cnuas-rackmond\n"]
    os.kill(rackmond, signal.SIGKILL)
    wait_until(lambda: "cnuas-rackmond ended with status 137" in rack.events(), "the death to be noted")
    fan = f"{CHASSIS}/Sensors/fantach_psu0_fan"
    wait_until(lambda: rack.request("GET", fan).json.get("Reading"), "readings")


@needs_qemu
def test_ipmitool_powers_a_guest_and_talks_to_its_console(make_lab):
    lab = boot(make_lab, file="version = 1\nmode = 'guest'\n[manage]\n[[switch]]\nname = 's'\n"
                              "[[blade]]\nname = 'g0'\nadapters = ['s']\n")
    check_ipmi_powers_a_guest(lab, "g0")


@pytest.mark.parametrize("options, text, complaint", [
    (["--bmc", "a9=ast2600"], "", "--bmc: there is no BMC 'a9'"),
    (["--bmc", "ast2600"], "", "name the BMC, as in --bmc a0=ast2600"),
    (["--bmc", "a0=lab.toml"], "", "give a whole flash image of 32, 64 or 128 MiB"),
    ([], "[manage.bmc]\na0 = 'ast2500'", "lab.toml:3: manage.bmc.a0: 'ast2500' is neither"),
    ([], "[manage]\nshelf = 'renod'", "did you mean 'renode'?"),
    (["--manage"], "[[rack]]\nname = 'a'\n[[rack]]\nname = 'a-tor'", "two BMCs would be named 'a-tor'"),
    (["--manage"], "[fat_tree]\nblades = 300", "at most 16 racks and 256 blades"),
])
def test_a_bad_choice_of_management_is_named(make_lab, options, text, complaint):
    lab = make_lab(up=False)
    refused = lab.cnuas("up", lab.write("lab.toml", f"version = 1\n{text}\n"), *options, check=False)
    assert refused.returncode == 2 and complaint in refused.stderr
