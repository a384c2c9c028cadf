"""No command says that it has succeeded when its result is lost, or hides that memory has run out."""

import os
import signal
import subprocess

import pytest
from guests import BOOT, boot, needs_qemu
from harness import BUILD, wait_until
from management import needs_management

# A lab starts these, and they print no result.
HELPERS = {"cnuas-bmcd", "cnuas-gpud", "cnuas-rackmond", "cnuas-redfishd"}
PROGRAMS = sorted({path.name for path in (BUILD / "bin").glob("cnuas*")} - HELPERS)

SCENARIO = "examples/sim/overlap.toml"
CAMPUS = "examples/campus.toml"
MEASURED = "examples/timing/sweep-lat.txt"
FABRIC = 'Switch 2 "S-1" # "top"\n[1] "H-2"[1]\nCa 1 "H-2" # "node mlx5_0"\n[1] "S-1"[1]\n'

# A positional that a command needs gets its value here, so most new commands are tried as they come.
POSITIONALS = {"BLADE": "a0", "SWITCH": "a", "RACK": "a", "NAME": "a0", "PORT": "5", "STATE": "on",
               "MODULE": "psu5", "CAMPUS": CAMPUS}
ARGUMENTS = {
    "bmc power": "a0 on", "bmc press": "a0 identify", "capture": "a0 -o -", "decode": "frames",
    "facility power": f"{CAMPUS} step.json", "fault add": "a0 --fail ibv_reg_mr --nth 999",
    "lab import": "fabric", "shelf fault": "a psu0 none", "shelf speed": "a 1",
    "sim bench": "all-reduce --system h100 --gpus 8 --size 1M", "sim system": "h100",
    "sim step": "--system h100 --model llama3-70b --gpus 64 --tp 8 --pp 8 --global-batch 8",
    "sim run": SCENARIO, "sim sweep": f"{SCENARIO} --vary seed=1,2", "sim topology": "-g 32",
    "sim trace": "--layers 1 --hidden 1024 --gpus 8", "switch link": "a 5 up", "switch mode": "a 5 auto",
    "timing estimate": "log", "timing fit": f"{MEASURED} --target t -o /dev/null",
    "timing run": "examples/timing/training-step.toml", "timing validate": MEASURED}
# These have no result on standard output, or leave it to the user's program.
WITHOUT_RESULT = {"exec", "run", "mpirun", "rsh", "launch", "wait", "facility build", "facility bridge"}
FOR_GUESTS = ["blade console", "blade stop", "blade start", "blade reset"]
WITHOUT_LAB = ["up", "down"]


def commands_of(*part):
    """Each command, with the positionals that it needs."""
    found = {}
    for line in subprocess.check_output([BUILD / "bin/cnuas", *part, "--commands"], text=True).splitlines():
        kind, name, *rest = line.split("\t")
        if kind == "part" and (BUILD / f"bin/cnuas-{name}").exists():
            found.update(commands_of(name))
        elif kind == "command":
            needed = found[name] = []
        elif kind == "option" and rest[1] == "required":
            needed.append(POSITIONALS.get(name))
    return found


COMMANDS = commands_of()


def prepared(lab):
    (lab.work / "examples").symlink_to(lab.product.share("examples"))
    lab.write("fabric", FABRIC)
    return lab


@pytest.fixture(scope="module")
def full_lab(make_module_lab):
    lab = prepared(make_module_lab("--manage", "--link-layer", "ib", "--blades", "a0,a1"))
    capture = lab.spawn("cnuas", "capture", "a0", "-o", "frames", "-c", 2).wait_for_output("Capturing")
    ends = lab.pair("a0", "a1", "ibv_rc_pingpong", "-n", 2, env={"CNUAS_TRACE": 1})
    lab.write("log", "".join(end.stderr for end in ends))
    capture.wait()
    lab.cnuas("sim", "run", SCENARIO, "--perfetto", "step.json")
    return lab


def check_full_disk(lab, *command, **options):
    with open("/dev/full", "w") as full:
        done = lab.shell(*command, stdout=full, check=False, **options)
    assert done.returncode == 1 and "No space left on device" in done.stderr, done


def check_closed_pipe(lab, *command):
    reader, writer = os.pipe()
    os.close(reader)
    done = lab.shell(*command, stdout=writer, check=False)
    os.close(writer)
    assert done.returncode in (-signal.SIGPIPE, 128 + signal.SIGPIPE) or "Broken pipe" in done.stderr, done
    assert done.returncode != 0


@needs_management
@pytest.mark.parametrize("name", sorted(set(COMMANDS) - {*WITHOUT_RESULT, *FOR_GUESTS, *WITHOUT_LAB}))
def test_a_command_fails_if_its_result_is_lost(full_lab, name):
    arguments = ARGUMENTS[name].split() if name in ARGUMENTS else COMMANDS[name]
    assert None not in arguments, "say in ARGUMENTS how to run this command"
    check_full_disk(full_lab, "cnuas", *name.split(), *arguments)
    check_closed_pipe(full_lab, "cnuas", *name.split(), *arguments)


def test_so_do_those_that_start_and_end_things(make_lab):
    lab = make_lab(up=False)
    for name in WITHOUT_LAB:
        check_full_disk(lab, "cnuas", name)
    check_full_disk(lab, "cnuas-vswitchd", "switch")
    check_full_disk(lab, "cnuasgpu-link-switchd", "--run-dir", "link")
    lab.spawn("cnuasgpu-link-switchd", "--run-dir", "link").wait_for_output("ready")
    check_full_disk(lab, "cnuaslink-cli", "ports", "--run-dir", "link")


@needs_qemu
def test_so_do_those_for_guests(make_lab):
    lab = boot(make_lab, "--mode", "guest", "--blades", "a0")
    check_full_disk(lab, "cnuas", "exec", "a0", "--", "echo", "result")
    check_full_disk(lab, "cnuas", "rsh", "--", "a0", "echo", "result")
    check_closed_pipe(lab, "cnuas", "exec", "a0", "--", "yes")
    # The shared directory, like NFS, cannot hold a file that has never had a name.
    names = {*os.listdir(lab.work), "topology"}
    for gpus in (64, 32):
        lab.run("a0", lab.product.cnuas, "sim", "topology", "-g", gpus, "-o", "topology", timeout=BOOT)
        assert (lab.work / "topology").read_text() == lab.cnuas("sim", "topology", "-g", gpus).stdout
    assert set(os.listdir(lab.work)) == names
    for name in FOR_GUESTS:
        check_full_disk(lab, "cnuas", *name.split(), "a0", timeout=BOOT)


@pytest.mark.parametrize("program", PROGRAMS)
def test_so_does_each_programs_help(make_lab, program):
    lab = make_lab(up=False)
    check_full_disk(lab, program, "--help")
    assert lab.shell("sh", "-c", f"{program} --help >&-", check=False).returncode == 1


WRITERS = [f"sim run {SCENARIO} --report", f"sim sweep {SCENARIO} --vary seed=1 -o", "sim topology -g 32 -o",
           "sim trace --layers 1 --hidden 1024 --gpus 8 -o", f"facility load {CAMPUS} --csv",
           f"facility build {CAMPUS} -o scene.usda --plan", f"timing validate {MEASURED} --plot",
           "timing run examples/timing/training-step.toml --perfetto", "sim system h100 -o"]


@pytest.mark.parametrize("command", WRITERS)
def test_a_file_keeps_its_link_and_mode_and_outlasts_a_failure(make_lab, command):
    lab = prepared(make_lab(up=False))
    lab.shell("sh", "-ec", "echo old >real; chmod 640 real; ln -s real link")
    real, names = lab.work / "real", {*os.listdir(lab.work), "scene.usda"}

    done = lab.shell("prlimit", "--fsize=16", "cnuas", *command.split(), "link", check=False,
                     stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    assert done.returncode == 1 and real.read_text() == "old\n"
    assert "/dev/full: could not be written" in lab.cnuas(*command.split(), "/dev/full", check=False).stderr
    lab.cnuas(*command.split(), "link")
    assert (lab.work / "link").is_symlink()
    assert real.stat().st_size > 16 and real.stat().st_mode & 0o777 == 0o640
    assert set(os.listdir(lab.work)) <= names


def test_a_file_that_renaming_cannot_replace_is_filled_and_a_protected_one_is_refused(make_lab):
    lab = make_lab(up=False)
    lab.shell("sh", "-ec", "mkdir fixed; echo old | tee fixed/file protected; chmod a-w fixed protected")
    topology = ["sim", "topology", "-g", 32]
    lab.cnuas(*topology, "-o", "fixed/file")
    assert (lab.work / "fixed/file").read_text() == lab.cnuas(*topology).stdout
    assert "Permission denied" in lab.cnuas(*topology, "-o", "protected", check=False).stderr
    assert (lab.work / "protected").read_text() == "old\n"


@pytest.mark.parametrize("number, start", [(signal.SIGKILL, b"old\n"), (signal.SIGINT, b"\xd4\xc3\xb2\xa1")])
def test_a_capture_replaces_an_older_file_only_when_it_ends(lab, number, start):
    lab.shell("sh", "-c", "echo old >frames")
    capture = lab.spawn("cnuas", "capture", "a0", "-o", "frames").wait_for_output("Capturing")
    capture.send_signal(number)
    capture.wait(check=False)
    assert (lab.work / "frames").read_bytes().startswith(start)


def test_a_recording_that_is_killed_leaves_nothing(lab):
    before = set(os.listdir(lab.work))
    job = lab.spawn("cnuas", "launch", "-n", 1, "--record", "trace", "--",
                    "sh", "-c", "echo began; exec sleep 600")
    job.wait_for_output("began").kill()
    wait_until(lambda: set(os.listdir(lab.work)) == before, "its notes to go")


@pytest.mark.parametrize("command", [
    "cnuas lab check examples/fat-tree.toml", f"cnuas-sim run {SCENARIO} -t 2 --report /dev/null",
    f"cnuas-sim sweep {SCENARIO} --vary seed=1,2 -j 2",
    f"cnuas-facility build {CAMPUS} -o scene.usda", "cnuas run examples/fat-tree.toml -- true"])
def test_running_out_of_memory_is_said_in_words(make_lab, command):
    """The limit rises until the command works, so memory runs out at many places on the way."""
    lab = prepared(make_lab(up=False))
    said = 0
    for kibibytes in (int(4096 * 1.03 ** step) for step in range(200)):
        done = lab.shell("prlimit", f"--as={kibibytes << 10}", *command.split(), check=False)
        if done.returncode == 0:
            break
        said += "out of memory" in done.output
        # Below that, Linux or the loader gives up before any code of ours has run.
        # The loader may also give up on a larger program that the command starts.
        words = ("out of memory", "Cannot allocate memory", "error while loading shared libraries")
        assert said == 0 or any(word in done.output for word in words), done
        assert "bad_alloc" not in done.output or said == 0, done
    assert said > 0


def test_so_is_an_input_that_is_too_large_for_it(make_lab):
    done = make_lab(up=False).shell("prlimit", f"--as={64 << 20}", "cnuas", "timing", "estimate", "/dev/zero",
                                    check=False)
    assert done.returncode == 1 and done.stderr.startswith("cnuas: out of memory; ")
