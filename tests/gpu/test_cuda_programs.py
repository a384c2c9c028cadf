"""CUDA programs in one process, on the arena."""

import re
from pathlib import Path

import pytest
from random_kernels import program

from harness import ROOT

LEVELS = ["-O0", "-O1", "-O2", "-O3"]
NEEDS = {"portable": set(), "avx2": {"avx2", "fma", "bmi2"}, "avx512": {"avx512dq", "avx512vl", "avx512bw"}}
TARGETS = [name for name, flags in NEEDS.items() if flags <= set(Path("/proc/cpuinfo").read_text().split())]


def on_each_target(laptop, *command):
    return {laptop.shell(*command, env={"CNUAS_GPU_SIMD": target}).stdout for target in TARGETS}


@pytest.mark.parametrize("target", TARGETS)
def test_the_examples_match_the_cpu(programs, laptop, target):
    examples = programs.build_examples()
    assert len(examples) == 10
    for example in examples:
        output = laptop.shell(example, env={"CNUAS_GPU_SIMD": target}).stdout
        assert "match the CPU's, on CnuasGPU (arena)" in output


@pytest.mark.parametrize("level", LEVELS[:3])
def test_the_examples_match_the_cpu_when_less_optimised(programs, laptop, level):
    """They are compiled as one file, which takes a fifth of the time."""
    names = [path.stem for path in programs.examples.glob("*.cu")]
    headers = ["cublas_v2.h", "algorithm", "numeric", "utility", "check.h"]
    text = "".join(f"#include <{header}>\n" for header in headers)
    text += "".join(f'namespace {name}_example {{\n#include "{name}.cu"\n}}\n' for name in names)
    text += "int main() { return " + " | ".join(f"{name}_example::main()" for name in names) + "; }\n"
    everything = programs.build(laptop.write("all.cu", text), level, f"-I{programs.examples}")
    assert laptop.shell(everything).stdout.count("match the CPU's") == 11


@pytest.mark.parametrize("level", LEVELS)
def test_calls_warps_atomics_and_numbers(programs, laptop, level):
    assert on_each_target(laptop, programs.build("language.cu", level)) == {"passed\n"}


@pytest.mark.parametrize("seed, level", enumerate(LEVELS))
def test_random_kernels_agree_with_the_host(programs, laptop, seed, level):
    source = laptop.write("random.cu", program(seed, functions=25))
    built = programs.build(source, level, "-w", "--fmad=false")
    assert on_each_target(laptop, built) == {"7500 results agree\n"}


def test_the_runtime_api(programs, laptop):
    assert laptop.shell(programs.build("runtime.cu"), env={"CNUAS_GPU_COUNT": 3}).stdout == "passed\n"


FIRST = r"block \(0,0,0\), thread \(0,0,0\)"
WRITER = r"in kernel write_at\(int\*, int\), block \(2,0,0\), thread \(5,0,0\)"
FAULTS = {
    "past": ("IllegalAddress", "write", rf"write of 4 bytes at 0x\w+190 {WRITER}.* 0 bytes past the end"),
    "before": ("IllegalAddress", "write", rf"{WRITER}.*4 bytes before the allocation of 400 bytes"),
    "null": ("IllegalAddress", "write", rf"at 0x0 {WRITER}.*null pointer"),
    "host": ("IllegalAddress", "write", rf"{WRITER}.*host memory"),
    "freed": ("IllegalAddress", "write", rf"{WRITER}.*offset 8 .* has been freed"),
    "misaligned": ("MisalignedAddress", "write", rf"misaligned write of 4 bytes at 0x\w+2 {WRITER}"),
    "read": ("IllegalAddress", "read", r"invalid read .* thread \(70,0,0\)"),
    "atomic": ("IllegalAddress", "atomic", rf"invalid atomic .* {FIRST}"),
    "vector": ("MisalignedAddress", "vector", "multiple of 16"),
    "shared": ("IllegalAddress", "shared", r"thread \(32,0,0\).*past the end of .*tile, which has 128 bytes"),
    "local": ("IllegalAddress", "local", "past the end of the thread's .* local memory"),
    "barrier": ("LaunchFailure", "barrier", "a barrier cannot complete in kernel split_barrier"),
    "warp": ("LaunchFailure", "warp", "names lanes 0xffff0000"),
    "assert": ("Assert", "assert", r"thread \(3,0,0\).*Assertion `threadIdx.x != 3` failed"),
    "stack": ("HardwareStackError", "stack", "stack overflow in kernel recurse"),
    "call": ("InvalidPc", "call", "not a device function"),
    "endless": ("LaunchTimeout", "endless", "kernel spin.* was stopped after 0.5 s"),
    "matrix": ("IllegalAddress", None, "matrix C of a product needs 440 "),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_is_named_and_sticks(programs, laptop, fault):
    error, mark, words = FAULTS[fault]
    limit = 0.5 if fault == "endless" else None
    result = laptop.shell(programs.build("faults.cu", "-g", "-w"), fault, env={"CNUAS_GPU_TIMEOUT": limit})
    assert result.stdout == f"cudaError{error}\n"
    assert re.search(words, result.stderr), result.stderr
    if mark:
        lines = (programs.own / "faults.cu").read_text().splitlines()
        line = next(number for number, text in enumerate(lines, 1) if text.endswith(f"// {mark}"))
        assert re.search(rf"faults\.cu:{line}\b", result.stderr), result.stderr


def test_a_reset_stops_an_endless_kernel(programs, laptop):
    assert laptop.shell(programs.build("faults.cu", "-g", "-w"), "reset").output == "cudaSuccess\n"


def test_the_host_cannot_follow_a_device_pointer(programs, laptop):
    assert laptop.shell(programs.build("faults.cu", "-g", "-w"), "dereference", check=False).returncode == -11


def test_kernels_print(programs, laptop):
    lines = laptop.shell(programs.build("faults.cu", "-g", "-w"), "print").stdout.splitlines()
    assert lines == [f"-7| 2.50|ab  |z|0x10000000000|{n:3}|%n|100%" for n in range(10_000)] + ["cudaSuccess"]


def test_unsupported_ptx_is_refused_at_load(programs, laptop):
    source = laptop.write("odd.cu", '__global__ void k() {\n  asm volatile("pmevent 1;");\n}\n'
                                    "int main() { k<<<1, 1>>>(); return cudaGetLastError(); }\n")
    result = laptop.shell(programs.build(source, "-lineinfo"), check=False)
    assert result.returncode == 218
    assert re.search(r"PTX line \d+ \(.*odd.cu:2\): cannot run 'pmevent' in k\(\)", result.stderr)


@pytest.mark.parametrize("name, value, words", [("CNUAS_GPU_BACKEND", "pci", "not present here"),
                                                ("CNUAS_GPU_BACKEND", "arenas", "did you mean 'arena'"),
                                                ("CNUAS_GPU_MEMORY_MIB", "4G", "'4G' is not a number"),
                                                ("CNUAS_GPU_SIMD", "mmx", "no target 'mmx'"),
                                                ("CUDA_VISIBLE_DEVICES", "", "no CUDA-capable device")])
def test_a_bad_setting_is_explained(programs, laptop, name, value, words):
    assert words in laptop.shell(programs.build_examples()[0], env={name: value}, check=False).stderr


def test_a_makefile_written_for_nvcc_works(programs, laptop):
    laptop.write("twice.cu", "__global__ void k(int* x) { *x *= FACTOR; }\n"
                             'extern "C" void twice(int* x) { k<<<1, 1>>>(x); }\n')
    laptop.write("my main.c", "#include <cuda_runtime.h>\nvoid twice(int*);\nint main(void) {\n"
                              "  int* x; cudaMallocHost((void**)&x, 4); *x = 21;\n"
                              "  twice(x); cudaDeviceSynchronize(); return *x; }\n")
    laptop.shell("cnuas-cc", "-O2", "-std=c++14", "-arch=sm_80", "-gencode", "arch=compute_80,code=sm_80",
                 "--use_fast_math", "-Xcompiler", "-fPIC,-Wall", "-Xptxas=-v", "-DFACTOR=2", "-c", "twice.cu")
    result = laptop.shell("cnuas-cc", "my main.c", "twice.o", "-L/usr/local/cuda/lib64", "-lcudart", "-lm",
                          "-run", check=False)
    assert (result.returncode, result.output) == (42, "")


@pytest.mark.parametrize("arguments, words", [([], "no file to compile"),
                                              (["gone.cu"], "gone.cu: no such file"),
                                              (["a.cu", "--bogus"], "unknown option '--bogus'"),
                                              (["a.cu", "-o"], "-o needs a value"),
                                              (["a.cu", "-o", "./a.cu"], "would overwrite it")])
def test_the_compiler_refuses_bad_usage(laptop, arguments, words):
    source = laptop.write("a.cu", "int main() {}")
    result = laptop.shell("cnuas-cc", *arguments, check=False)
    assert result.returncode == 2 and words in result.stderr and source.read_text() == "int main() {}"


def test_the_docs_list_exactly_the_functions_that_the_runtime_exports(product, laptop):
    symbols = laptop.shell("nm", "-D", "--defined-only", product.prefix / "lib" / "libcnuasrt.so").stdout
    section = (ROOT / "docs" / "gpu-coverage.md").read_text().split("## Runtime API")[1].split("\n#")[0]
    assert set(re.findall(r"`(cu\w+)`", section)) == set(re.findall(r" T (cu\w+)", symbols))
