"""A second user of the machine tries every door of a lab."""

import json
import os
import re
import signal
import socket
import struct
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from bmcs import RESET, Bmc
from guests import boot, needs_qemu
from harness import BUILD, ROOT, wait_until
from listeners import STRANGER, Survey, call, call_as_stranger, environment_of, needs_second_user, start_call
from management import needs_management, read_registers, sealed, shelf

pytestmark = needs_second_user

FIN_WAIT_2 = "05"
READ_A_REGISTER = sealed(0xC0, 3, 0, 0, 0, 1)
ASK_FOR_STATUS = b"GET /api/v1/status HTTP/1.1\r\nHost: localhost\r\n\r\n"
# How a job without a secret is greeted: its token, the rank, the job's size and where the rank listens.
AS_RANK_1 = struct.pack("=QiiHH4s8x", 0x436E_7561_7343_0001, 1, 2, socket.AF_INET, 9, b"\x7f\0\0\1")

# Makes a communicator through NCCL's C interface. The last rank first waits for a file, so that the job
# can be caught while it is being set up.
RANK = """
import ctypes, os, pathlib, sys, time
class Id(ctypes.Structure):
    _fields_ = [("bytes", ctypes.c_char * 128)]
nccl, rank = ctypes.CDLL(sys.argv[1]), int(os.environ["RANK"])
print("rank", rank, "is", os.getpid(), flush=True)
while rank == 1 and not pathlib.Path("go").exists():
    time.sleep(0.05)
job, communicator = Id(), ctypes.c_void_p()
sys.exit(nccl.ncclGetUniqueId(ctypes.byref(job))
         or nccl.ncclCommInitRank(ctypes.byref(communicator), 2, job, rank)
         or nccl.ncclCommDestroy(communicator))
"""
needs_nccl = pytest.mark.skipif(not (BUILD / "lib/libnccl.so").exists(), reason="CnuasCCL is not built")


def rank_command(lab):
    return ["/usr/bin/python3", "-c", RANK, lab.product.prefix / "lib/libnccl.so"]


def start_job(lab, blades):
    """Gives the job and its rank 0's environment, once that waits for rank 1."""
    job = lab.spawn("cnuas", "launch", "--blades", blades, "--", *rank_command(lab))
    pid = job.wait_until(lambda: re.search(r"rank 0 is (\d+)", job.stdout), "rank 0")[1]
    variables = environment_of(pid)
    lab.cnuas("wait", blades.partition(",")[0], "--port", variables["NCCL_COMM_ID"].partition(":")[2])
    return job, variables


def ipmitool_as_stranger(bmc, *options):
    return bmc.lab.shell("ipmitool", "-H", "127.0.0.1", "-p", bmc.entry["ipmi_port"], "-N", 1, "-R", 1,
                         *options, "power", "status", check=False, **STRANGER)


def check_ipmi_is_closed(bmc):
    """The stranger has learned the user's name, as from `ps`."""
    done = ipmitool_as_stranger(bmc, "-I", "lanplus", "-C", 0, "-U", bmc.account[0], "-P", "wrong")
    assert done.returncode != 0 and "Power" not in done.stdout


def check_redfish_is_closed(bmc):
    done = bmc.lab.shell("curl", "-sk", "-o", "/dev/null", "-w", "%{http_code}",
                         "-H", "Content-Type: application/json", "-d", '{"ResetType": "ForceOff"}',
                         bmc.entry["redfish"] + RESET, **STRANGER)
    assert done.stdout == "401"


@pytest.fixture(scope="module")
def managed(make_module_lab):
    return make_module_lab("--manage", "--blades", "a0")


@needs_management
@needs_nccl
@pytest.mark.parametrize("mode", ["host", pytest.param("guest", marks=needs_qemu)])
def test_every_listener_of_a_full_lab_is_known_and_turns_a_stranger_away(make_lab, mode):
    """A new listener fails this until it has a check of its own here."""
    lab = boot(make_lab, "--manage", "--blades", "a0,a1,a2", "--mode", f"a0={mode}")
    server = lab.spawn("cnuas", "serve", "--json").wait_for_output("}\n")
    lab.spawn("cnuas", "capture", "a1", "-o", "frames").wait_for_output("Capturing")
    lab.spawn("cnuas-vswitchd", "switch").wait_for_output("ready")
    lab.spawn("cnuasgpu-link-switchd", "--run-dir", "link").wait_for_output("ready")
    job, variables = start_job(lab, "a1,a2")
    lab.work.chmod(0o755)
    (lab.work / "frames").chmod(0o600)  # the user's own output, which follows their umask
    survey = Survey(lab)
    survey.check_files(lab)
    assert {"control.sock", "psu0.bus", "bus", "management.sock"} <= {
        name.rpartition("/")[2] for name in survey.unix_names}

    checked = set()
    site, secrets = json.loads(server.stdout), [variables["CNUAS_JOB_SECRET"]]
    for entry in lab.json("bmc", "list"):
        bmc = Bmc(lab, entry["name"])
        check_ipmi_is_closed(bmc)
        check_redfish_is_closed(bmc)
        checked |= {("udp", "127.0.0.1", entry["ipmi_port"]),
                    ("tcp", "127.0.0.1", urlsplit(entry["redfish"]).port)}
        secrets += bmc.account
    for host, port, message, answer in [
            ("127.0.0.1", shelf(lab)["modbus"]["port"], READ_A_REGISTER, b""),
            ("127.0.0.1", site["port"], ASK_FOR_STATUS, b"HTTP/1.1 401")]:
        assert call_as_stranger(lab, host, port, message)[:12] == answer
        checked.add(("tcp", host, port))
    # A rank takes calls only once all have met.
    job_ports = {port for port in survey.ports if port[:2] == ("tcp", lab.address("a1"))}
    calls = [start_call(lab, host, port, AS_RANK_1, **STRANGER) for _, host, port in job_ports]
    assert len(calls) == (2 if mode == "host" else 0) and survey.ports == checked | job_ports
    assert not [line for line in survey.command_lines.values() for secret in [site["token"], *secrets]
                if secret in line]
    lab.write("go", "")
    job.wait()
    assert not any(caller.wait().stdout for caller in calls)


def test_a_host_of_a_split_lab_has_one_port_and_tells_a_stranger_nothing(make_lab):
    lab = make_lab(up=False)
    if lab.shell("unshare", "-Urn", "ip", "tuntap", "add", "mode", "tap", check=False).returncode != 0:
        pytest.skip("needs unprivileged user namespaces and /dev/net/tun")
    hosts = [lab.spawn("cnuas", "up", "--split", "meeting", "--hosts", 2, "--host", number,
                       "--listen", "127.0.0.1", "--blades", "a0,b0", env={"CNUAS_DIR": lab.work / name})
             for number, name in enumerate(["lab", "second"])]
    for host in hosts:
        host.wait_for_output("The lab is up")
    lab.run("b0", "true")
    lab.work.chmod(0o755)
    survey = Survey(lab)
    survey.check_files(lab)
    addresses = [(lab.work / f"meeting/host{number}").read_text().strip() for number in (0, 1)]
    assert {f"{host}:{port}" for _, host, port in survey.ports} == set(addresses)
    assert lab.shell("cat", lab.work / "meeting/key", check=False, **STRANGER).returncode != 0
    for _, host, port in survey.ports:
        answer = call_as_stranger(lab, host, port, b'{"operation": "down"}\n')
        assert answer[:1] in (b"", b"\x15")  # TLS's alert
    assert lab.run("b0", "hostname").stdout == "b0\n"


@needs_management
@pytest.mark.parametrize("options", [
    *[f"-I lanplus -C {suite} -U USER -P wrong" for suite in (0, 1, 3)],
    "-I lanplus -C 0 -U  -P ", "-I lanplus -C 3 -U  -P ",
    "-I lan -A NONE -U USER -P ", "-I lan -A NONE -U  -P ", "-I lan -A MD5 -U USER -P wrong"])
def test_ipmi_needs_the_password(managed, options):
    bmc = Bmc(managed, "a0")
    done = ipmitool_as_stranger(bmc, *options.replace("USER", bmc.account[0]).split(" "))
    assert done.returncode != 0 and "Unable to establish" in done.stderr
    assert bmc.ipmitool("power", "status") == "Chassis Power is on\n"


@needs_management
def test_modbus_serves_only_the_owner(managed):
    port = shelf(managed)["modbus"]["port"]
    assert call(managed, "127.0.0.1", port, READ_A_REGISTER).startswith(b"\xC0")
    assert call_as_stranger(managed, "127.0.0.1", port, READ_A_REGISTER) == b""


@needs_management
def test_modbus_takes_nothing_from_a_stranger_who_has_hung_up(managed):
    """Linux shows a closed socket as root's."""
    port, daemon = shelf(managed)["modbus"]["port"], managed.daemon_pid()
    longest_discharge = (0x40, 289)
    before = read_registers(managed, *longest_discharge)
    request = "".join(f"\\x{byte:02x}" for byte in sealed(0x40, 6, 289 >> 8, 289 & 0xFF, 0, 77))
    os.kill(daemon, signal.SIGSTOP)
    try:
        managed.shell("bash", "-c", f"printf '{request}' >/dev/tcp/127.0.0.1/{port}", **STRANGER)
        wait_until(lambda: f":{port:04X} {FIN_WAIT_2} " in Path("/proc/net/tcp").read_text(), "its close")
    finally:
        os.kill(daemon, signal.SIGCONT)
    assert read_registers(managed, *longest_discharge) == before != [77]


HOLD_CONNECTIONS = """
import signal, socket, sys
held = [socket.create_connection(("127.0.0.1", int(sys.argv[1]))) for _ in range(600)]
held[-1].recv(1)
print("holding", flush=True)
signal.pause()
"""


@needs_management
def test_a_stranger_cannot_use_up_the_owners_connections(managed):
    bmc = Bmc(managed, "a0")
    site = json.loads(managed.spawn("cnuas", "serve", "--json").wait_for_output("}\n").stdout)
    modbus = shelf(managed)["modbus"]["port"]
    for port in (urlsplit(bmc.entry["redfish"]).port, site["port"], modbus):
        managed.spawn("/usr/bin/python3", "-c", HOLD_CONNECTIONS, port, **STRANGER).wait_for_output("holding")
    assert "Systems" in bmc.get("/redfish/v1")
    assert call(managed, "127.0.0.1", site["port"], ASK_FOR_STATUS).startswith(b"HTTP/1.1 401")
    assert call(managed, "127.0.0.1", modbus, READ_A_REGISTER).startswith(b"\xC0")


TAKE_PORT = """
import socket, sys
taken = socket.socket(type=getattr(socket, sys.argv[1]))
for option in (socket.SO_REUSEADDR, socket.SO_REUSEPORT):
    taken.setsockopt(socket.SOL_SOCKET, option, 1)
taken.bind((sys.argv[2], int(sys.argv[3])))
taken.listen()
print("listening", flush=True)
print("heard", taken.accept()[0].recv(64))
"""


@needs_management
def test_a_stranger_cannot_stand_in_for_a_bmc_that_is_restarting(managed):
    bmc = Bmc(managed, "a-tor")
    services = [pid for pid, line in Survey(managed).command_lines.items()
                if "cnuas-redfishd" in line and os.readlink(f"/proc/{pid}/cwd") == bmc.entry["directory"]]
    os.kill(*services, signal.SIGKILL)
    for kind, port in (("SOCK_STREAM", urlsplit(bmc.entry["redfish"]).port),
                       ("SOCK_DGRAM", bmc.entry["ipmi_port"])):
        done = managed.shell("/usr/bin/python3", "-c", TAKE_PORT, kind, "127.0.0.1", port, check=False,
                             **STRANGER)
        assert "Address already in use" in done.stderr


@needs_nccl
def test_each_job_has_a_secret_of_its_own(lab):
    secrets = {lab.cnuas("launch", "-n", 1, "--", "printenv", "CNUAS_JOB_SECRET").stdout for _ in range(2)}
    assert len(secrets) == 2


@needs_nccl
@pytest.mark.parametrize("launched", [True, False])
def test_a_stranger_cannot_join_a_job(lab, launched):
    """Without `cnuas launch` there is no secret, and the stranger knows all that the ranks do."""
    if launched:
        ranks, variables = zip(start_job(lab, "a0,a1"))
        rendezvous = variables[0]["NCCL_COMM_ID"]
    else:
        rendezvous = f"{lab.address('a0')}:29500"
        ranks = [lab.start(f"a{rank}", *rank_command(lab), env={"RANK": rank, "NCCL_COMM_ID": rendezvous})
                 for rank in (0, 1)]
        lab.cnuas("wait", "a0", "--port", 29500)
    assert call_as_stranger(lab, *rendezvous.split(":"), AS_RANK_1) == b""
    lab.write("go", "")
    for rank in ranks:
        rank.wait()


@needs_nccl
def test_a_rank_tells_nothing_to_a_stranger_who_holds_the_jobs_port(lab):
    address = lab.address("a0")
    squatter = lab.spawn("/usr/bin/python3", "-c", TAKE_PORT, "SOCK_STREAM", address, 29500, **STRANGER)
    squatter.wait_for_output("listening")
    lab.write("go", "")
    rank = lab.run("a1", *rank_command(lab), env={"RANK": 1, "NCCL_COMM_ID": f"{address}:29500"}, check=False)
    assert rank.returncode != 0 and "another user listens on the job's port" in rank.stderr
    assert "port 29500 is held by another user" in lab.cnuas("wait", "a0", "--timeout", 0, check=False).stderr
    assert "heard" not in squatter.stdout


@pytest.mark.parametrize("command", [["cnuas-vswitchd"], ["cnuasgpu-link-switchd", "--run-dir"]])
def test_a_switch_refuses_a_directory_in_which_a_stranger_can_write(make_lab, command):
    lab = make_lab(up=False)
    lab.shell("mkdir", "-m", "777", "open")
    assert "another user can write" in lab.shell(*command, "open", check=False).stderr


def test_the_manual_puts_no_secret_on_a_command_line():
    on_command_line = re.compile(r"""(ipmitool.* -P|redfishtool.* -[pt]|curl.* -u) |curl.* -H ["'][^"']*\$""")
    pages = [ROOT / "README.md", *(ROOT / "docs").glob("*.md"), *(ROOT / "examples").rglob("*.sh")]
    assert not [found[0] for page in pages for found in on_command_line.finditer(page.read_text())]
