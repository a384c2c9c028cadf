"""The same binaries on a host-mode blade, and in a guest on the PCI function and the cnuasgpu_host module."""

import os
import signal
from pathlib import Path

import pytest

from guests import SLOW, assert_kernel_is_calm, boot, needs_qemu, sh
from harness import wait_until

LAB = "version = 1\n[accelerators]\ncount = 2\nmemory_mib = 64\n[[rack]]\nname = 'a'\nblades = 2\n"


def accelerator(lab, blade="a0", index=0):
    return lab.json("gpu", blade)["accelerators"][index]


def check_programs(programs, lab, back_end, *prefix):
    examples = " ".join(map(str, programs.build_examples()))
    output = lab.run("a0", *prefix, "sh", "-ec", f"for each in {examples}; do $each; done", timeout=SLOW)
    assert output.stdout.count(f"match the CPU's, on CnuasGPU ({back_end})") == 11
    assert lab.run("a0", *prefix, programs.build("runtime.cu"), timeout=SLOW).stdout == "passed\n"


def check_an_endless_kernel_is_shown_and_stopped(programs, lab):
    spinner = lab.start("a0", programs.build("faults.cu", "-g", "-w"), "endless")
    spinner.wait_until(lambda: accelerator(lab)["load_percent"] > 50, "the load to rise", SLOW)
    [process] = accelerator(lab)["processes"]
    assert (process["name"], process["launches"]) == ("faults", 1) and process["used_bytes"] >= 512
    assert accelerator(lab, index=1)["processes"] == []
    assert "faults" in lab.cnuas("gpu").stdout
    spinner.send_signal(signal.SIGTERM)
    wait_until(lambda: accelerator(lab)["processes"] == [], "the process to be forgotten")
    assert (accelerator(lab)["used_bytes"], accelerator(lab)["load_percent"]) == (0, 0)


def rack_processes(lab):
    pid = lab.daemon_pid()
    return Path(f"/proc/{pid}/task/{pid}/children").read_text().split()


def test_a_blade_has_the_accelerators_of_the_lab_file(programs, make_lab):
    lab = make_lab(file=LAB)
    assert [(row["blade"], row["gpu"], row["total_bytes"]) for row in lab.json("gpu")["accelerators"]] == [
        (blade, index, 64 << 20) for blade in ("a0", "a1") for index in (0, 1)]
    assert rack_processes(lab) == []
    check_programs(programs, lab, "blade")
    check_an_endless_kernel_is_shown_and_stopped(programs, lab)
    assert len(rack_processes(lab)) == 1


def test_processes_share_one_accelerators_memory(programs, make_lab):
    lab = make_lab(file=LAB)
    hog = programs.build(lab.write("hog.cu", "#include <unistd.h>\nint main(int count, char**) {\n"
                                             "  void* p;\n"
                                             "  puts(cudaGetErrorName(cudaMalloc(&p, 40 << 20)));\n"
                                             "  fflush(stdout);\n  if (count > 1) pause();\n}\n"))
    holder = lab.start("a0", hog, "hold").wait_for_output("cudaSuccess")
    assert lab.run("a0", hog).output == "cudaErrorMemoryAllocation\n"
    assert lab.run("a0", "env", "CUDA_VISIBLE_DEVICES=1", hog).output == "cudaSuccess\n"
    assert lab.run("a1", hog).output == "cudaSuccess\n"
    holder.kill()
    wait_until(lambda: accelerator(lab)["used_bytes"] == 0, "the memory to be free")
    assert lab.run("a0", hog).output == "cudaSuccess\n"

    os.kill(int(rack_processes(lab)[0]), signal.SIGKILL)
    wait_until(lambda: rack_processes(lab) == [], "the lab to notice")
    assert lab.run("a0", hog).output == "cudaSuccess\n"


def test_a_blade_may_have_no_accelerator(programs, make_lab):
    lab = make_lab(file="version = 1\naccelerators.count = 0\n")
    assert "no CUDA-capable device" in lab.run("a0", programs.build_examples()[0], check=False).stderr


@needs_qemu
class TestInAGuest:
    @pytest.fixture(scope="class")
    def guest(self, programs, make_module_lab):
        # A guest caches what it has seen of the host's files, so they are all made first.
        programs.build_examples(), programs.build("runtime.cu"), programs.build("faults.cu", "-g", "-w")
        lab = boot(make_module_lab, "--mode", "guest", "--blades", "a0", file=LAB)
        yield lab
        assert_kernel_is_calm(lab, "a0")

    def test_the_pci_function_comes_first(self, programs, guest):
        assert sh(guest, "a0", "echo /dev/cnuasgpu*") == "/dev/cnuasgpu0 /dev/cnuasgpu1 /dev/cnuasgpu_host0\n"
        check_programs(programs, guest, "pci")

    def test_the_host_module(self, programs, guest):
        check_programs(programs, guest, "host", "env", "CNUAS_GPU_BACKEND=host")

    def test_faults_and_output_reach_the_program(self, programs, guest):
        faults = programs.build("faults.cu", "-g", "-w")
        result = guest.run("a0", faults, "host", timeout=SLOW)
        assert result.stdout == "cudaErrorIllegalAddress\n" and "thread (5,0,0)" in result.stderr
        assert len(guest.run("a0", faults, "print", timeout=SLOW).stdout.splitlines()) == 10_001
        assert "was cut short" in guest.run("a0", faults, "exit", timeout=SLOW).stderr

    def test_ending_a_program_stops_its_kernel(self, programs, guest):
        check_an_endless_kernel_is_shown_and_stopped(programs, guest)
