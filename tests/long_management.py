"""Management's slow checks: `./dev test-renode` and `./dev test-ast2600`."""

from urllib.parse import urlsplit

from bmcs import SLOW, SYSTEM, Bmc, blade_state, check_ipmi_powers_a_guest, check_mains_loss_over_redfish
from guests import boot
from harness import wait_until
from listeners import STRANGER, Survey, needs_second_user
from management import await_shelf, check_registers_against_maps, needs_maps, renode_environment, shelf

# A whole BMC firmware: it says hello on its console, and holds the power button down.
FLASH = """
    mrc p15, 0, r0, c0, c0, 5
    tst r0, #1              @ both cores start here
    bne 2f
    ldr r0, =0x1e784000     @ UART 5
    adr r1, hello
1:  ldrb r2, [r1], #1
    cmp r2, #0
    strne r2, [r0]
    bne 1b
    ldr r0, =0x1e780000     @ GPIO: B0 is low already, so make it an output
    mov r1, #0x100
    str r1, [r0, #4]
2:  wfi
    b 2b
hello: .asciz "hello from flash\\n"
"""


@needs_maps
def test_renode_runs_the_same_firmware(make_lab):
    lab = make_lab(up=False)
    lab.cnuas("up", "--shelf", "renode", "--blades", "a0", env=renode_environment(), timeout=2 * SLOW)
    check_registers_against_maps(lab)
    lab.cnuas("shelf", "pull", "a", "psu0")
    await_shelf(lab, lambda status: status["psus"][1]["output_power"] >= 1800, "five shares")
    lab.cnuas("shelf", "insert", "a", "psu0")
    await_shelf(lab, lambda status: status["psus"][0]["output_power"] >= 1500, "six shares")


@needs_second_user
def test_renode_listens_on_nothing(make_lab):
    lab = make_lab(up=False)
    lab.cnuas("up", "--shelf", "renode", "--blades", "a0", env=renode_environment(), timeout=2 * SLOW)
    survey = Survey(lab)
    survey.check_files(lab)
    assert any("renode" in line.lower() for line in survey.command_lines.values())
    assert len(survey.ports) == 1 + 2 * len(lab.json("bmc", "list"))  # Modbus, Redfish and IPMI


@needs_second_user
def test_ast2600_serves_no_other_user_even_with_the_password(make_lab):
    lab = boot(make_lab, "--blades", "a0", "--bmc", "a0=ast2600")
    bmc = Bmc(lab, "a0")
    survey = Survey(lab)
    survey.check_files(lab)
    assert len(survey.ports) == 2 + 2 * len(lab.json("bmc", "list"))
    known = {shelf(lab)["modbus"]["port"], *(urlsplit(e["redfish"]).port for e in lab.json("bmc", "list"))}
    (qemus_own,) = {port for kind, _, port in survey.ports if kind == "tcp"} - known
    around = lab.shell("curl", "-sk", "-m", 60, f"https://127.0.0.1:{qemus_own}", check=False, **STRANGER)
    assert around.returncode == 35  # hung up on in the handshake, and not kept waiting
    for command in (["curl", "-skf", "-m", 10, bmc.entry["redfish"] + "/redfish/v1"],
                    bmc.ipmi_command("-R", 1, "power", "status")):
        lab.shell(*command)
        assert lab.shell(*command, check=False, **STRANGER).returncode != 0
    refused = lab.shell(*bmc.ipmi_command("-C", 0, "power", "status"), check=False)
    assert "no matching cipher suite" in refused.stderr


def test_ast2600_serves_the_shelf_that_it_reads_over_its_uart(make_lab):
    lab = boot(make_lab, "--blades", "a0", "--bmc", "a=ast2600,a-tor=ast2600")
    rack = Bmc(lab, "a")
    assert rack.get("/redfish/v1/Managers/bmc")["Model"] == "Cnuas BMC on AST2600"
    check_mains_loss_over_redfish(lab)
    assert rack.ipmi_sensors()["psu0_in_voltage"][0] == "230.000"
    lab.cnuas("bmc", "press", "a", "identify")
    wait_until(lambda: lab.json("bmc", "panel", "a")["leds"]["identify"], "a GPIO in, and another out")
    assert Bmc(lab, "a-tor").sensor("power_port0_rx_power")["Reading"] == 0.001


def test_ast2600_powers_a_guest_through_gpio(make_lab):
    lab = boot(make_lab, "--mode", "guest", "--blades", "a0", "--bmc", "a0=ast2600")
    check_ipmi_powers_a_guest(lab, "a0")
    bmc = Bmc(lab, "a0")
    bmc.redfishtool("Managers", "-1", "reset", "GracefulRestart")
    for state in ("starting", "running"):
        wait_until(lambda: Bmc(lab, "a0").entry["state"] == state, f"the BMC to be {state}", SLOW)
    assert bmc.get(SYSTEM)["PowerState"] == "Off"


def test_ast2600_boots_a_flash_image_of_the_users(make_lab):
    lab = make_lab(up=False)
    lab.shell("arm-none-eabi-as", "-mcpu=cortex-a7", "-o", "flash.o", lab.write("flash.s", FLASH))
    lab.shell("arm-none-eabi-objcopy", "-O", "binary", "--pad-to", 64 << 20, "flash.o", "my,flash.mtd")
    lab.up("--blades", "a0", file="version = 1\n[manage.bmc]\na0 = 'my,flash.mtd'\n")
    wait_until(lambda: blade_state(lab, "a0") == "stopped", "the held button to cut the power")
    entry = Bmc(lab, "a0").entry
    assert entry["password"] is None
    with open(f"{entry['directory']}/console.log") as console:
        assert console.read() == "hello from flash\n"
