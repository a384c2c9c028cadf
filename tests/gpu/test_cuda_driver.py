"""The driver API and NVML, graphs, and the sharing of device memory."""

import re

import pytest

from harness import ROOT

TWO_DEVICES = "version = 1\n[accelerators]\ncount = 2\nmemory_mib = 64\n[[rack]]\nname = 'a'\nblades = 1\n"
# As a monitoring script would, with no header of ours. The layouts are those of NVIDIA's Python bindings.
WATCH = """
import ctypes as c
nvml = c.CDLL("libnvidia-ml.so.1")
class Process(c.Structure):
    _fields_ = [("pid", c.c_uint), ("bytes", c.c_ulonglong), ("instances", c.c_uint * 2)]
device, count, processes, rates = c.c_void_p(), c.c_uint(4), (Process * 4)(), (c.c_uint * 2)()
assert not (nvml.nvmlInit_v2() or nvml.nvmlDeviceGetHandleByIndex_v2(1, c.byref(device)))
while rates[0] < 50:
    assert not nvml.nvmlDeviceGetUtilizationRates(device, rates)
assert not nvml.nvmlDeviceGetComputeRunningProcesses_v3(device, c.byref(count), processes)
print(count.value, processes[0].pid, processes[0].bytes)
"""


@pytest.fixture(scope="module")
def lab(make_module_lab):
    return make_module_lab(file=TWO_DEVICES)


@pytest.mark.parametrize("flags", [(), ("--default-stream=per-thread",)], ids=["legacy", "per-thread"])
def test_the_driver_api(programs, laptop, lab, flags):
    program = programs.build("driver_api.cc", "-lcuda", "-lnvidia-ml", *flags)
    alone = laptop.shell(program, env={"CNUAS_GPU_COUNT": 2})
    assert alone.stdout == lab.run("a0", program).stdout == "passed\n"
    assert "cannot run 'pmevent' in odd" in alone.stderr
    assert "build it again from source with cnuas-cc" in alone.stderr


def test_graphs_captures_and_pools(programs, laptop):
    assert laptop.shell(programs.build("graphs.cu")).stdout == "passed\n"


def test_kernels_reach_other_devices_and_processes(programs, lab):
    assert lab.run("a0", programs.build("sharing.cu")).stdout == "passed\n"


def test_nvml_shows_another_processs_work(programs, lab):
    spinner = lab.start("a0", programs.build("faults.cu", "-g", "-w"), "endless",
                        env={"CUDA_VISIBLE_DEVICES": 1})
    home = lab.shell("cnuas-cc", "--home").stdout.strip()
    seen = lab.run("a0", "/usr/bin/python3", "-c", WATCH, env={"LD_LIBRARY_PATH": f"{home}/lib64"}).stdout
    [process] = lab.json("gpu", "a0")["accelerators"][1]["processes"]
    spinner.kill()
    assert seen == f"1 {process['pid']} {process['used_bytes']}\n"


def test_device_memory_can_be_registered_after_ibv_fork_init(programs, lab):
    lab.write("register.cc", """
        #include <cuda_runtime.h>
        #include <infiniband/verbs.h>
        int main() {
          char* memory;
          ibv_fork_init();
          cudaMalloc(&memory, 9000);
          ibv_pd* pd = ibv_alloc_pd(ibv_open_device(*ibv_get_device_list(nullptr)));
          ibv_mr* region = ibv_reg_mr(pd, memory + 100, 8000, IBV_ACCESS_LOCAL_WRITE);
          return region == nullptr || ibv_dereg_mr(region) != 0;
        }""")
    lab.run("a0", programs.build(lab.work / "register.cc", "-libverbs"))


@pytest.mark.parametrize("library, heading", [("libcuda.so.1", "Driver API"), ("libnvidia-ml.so.1", "NVML")])
def test_the_docs_list_exactly_the_functions_that_are_exported(product, laptop, library, heading):
    symbols = laptop.shell("nm", "-D", "--defined-only", product.prefix / "lib" / library).stdout
    section = (ROOT / "docs" / "gpu-coverage.md").read_text().split(f"## {heading}\n")[1].split("\n#")[0]
    listed = re.findall(r"`((?:cu|nvml)[A-Z]\w+)`", "".join(re.findall(r"^\|.*", section, re.MULTILINE)))
    assert set(listed) == set(re.findall(r" T ((?:cu|nvml)[A-Z][A-Za-z0-9]+)", symbols))
