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


@pytest.mark.parametrize("target", NEEDS)
def test_the_examples_match_the_cpu(programs, laptop, target):
    if target not in TARGETS:
        pytest.skip(f"needs a processor with {target}")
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


@pytest.mark.parametrize("level", ["-O0", "-O3"])
def test_lanes_meet_from_different_branches(programs, laptop, level):
    assert on_each_target(laptop, programs.build("meetings.cu", level)) == {"passed\n"}


def test_eight_aligned_bytes_do_not_tear(programs, laptop):
    assert on_each_target(laptop, programs.build("tearing.cu")) == {"passed\n"}


@pytest.mark.parametrize("source", ["instructions.cu", "intrinsics.cu"])
def test_values_are_those_of_the_ptx_manual(programs, laptop, source):
    assert on_each_target(laptop, programs.build(f"values/{source}", "-O2")) == {"passed\n"}


def test_halves_round_once_in_plain_cpp_too(programs, laptop):
    laptop.write("once.cpp", "#include <cuda_bf16.h>\n#include <cuda_fp16.h>\n"
                             "int main() { return __half_as_ushort(2049.000000001) != 0x6801 ||\n"
                             "  __bfloat16_as_ushort((1LL << 62) + (1LL << 54) + 1) != 0x5E81; }\n")
    result = laptop.shell("cnuas-cc", "-std=c++11", "-Xcompiler", "-Wall,-Wextra", "once.cpp", "-run")
    assert result.output == ""


def test_floats_of_eight_bits_round_and_saturate(programs, laptop):
    """The values are those of the OCP's specification of the two formats."""
    source = laptop.write("fp8.cu", """
        #include <cuda_fp8.h>
        __host__ __device__ void show(float x) {
          const float4 four(__nv_fp8x4_e4m3(float4{x, -1e9F, 0.002F, 17}));
          printf("%g %g %g %g %g %x\\n", four.x, four.y, four.z, four.w, float(__nv_fp8_e5m2(x)),
                 __nv_cvt_float_to_fp8(1e9F, __NV_NOSAT, __NV_E5M2));
        }
        __global__ void on_device(float x) { show(x); }
        int main() { show(1.2F), on_device<<<1, 1>>>(1.2F); return cudaDeviceSynchronize(); }""")
    assert laptop.shell(programs.build(source)).stdout == "1.25 -448 0.00195312 16 1.25 7c\n" * 2


def test_every_maths_function_agrees_with_the_hosts(programs, laptop):
    assert laptop.shell(programs.build("maths.cu", "-O1")).output == "passed\n"


@pytest.mark.parametrize("flags", ["-O0 -std=c++11", "-O3 -std=c++20"])
def test_groups_tensor_cores_and_the_other_headers(programs, laptop, flags):
    assert on_each_target(laptop, programs.build("libraries.cu", *flags.split())) == {"passed\n"}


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
    laptop.write("twice.cu", "#include <omp.h>\n__global__ void k(int* x) { *x *= FACTOR; }\n"
                             'extern "C" void twice(int* x) { k<<<1, omp_get_num_threads()>>>(x); }\n')
    laptop.write("my main.c", "#include <cuda_runtime.h>\nvoid twice(int*);\nint main(void) {\n"
                              "  int* x; cudaMallocHost((void**)&x, 4); *x = 21;\n"
                              "  twice(x); cudaDeviceSynchronize(); return *x; }\n")
    laptop.shell("cnuas-cc", "-O2", "-std=c++14", "-arch=sm_80", "-gencode", "arch=compute_80,code=sm_80",
                 "--use_fast_math", "-Xcompiler", "-fPIC,-Wall", "-Xptxas=-v", "-DFACTOR=2", "-c", "twice.cu")
    result = laptop.shell("cnuas-cc", "my main.c", "twice.o", "-L/usr/local/cuda/lib64", "-lcudart", "-lm",
                          "-Xcompiler", "-fopenmp", "-run", check=False)
    assert (result.returncode, result.output) == (42, "")


def test_device_code_is_linked_across_files(programs, laptop):
    """Each file has a static variable and a static kernel of the same name."""
    both = ("static __device__ int own = {};\n"
            'static __global__ void show() {{ printf("%d %d\\n", own, scaled(own) + base); }}\n')
    laptop.write("one.cu", "__device__ int base = 100;\n__device__ int scaled(int x) { return 10 * x; }\n"
                 + both.format(1) + "void first() { show<<<1, 1>>>(); }\n")
    laptop.write("two.cu", "extern __device__ int base;\n__device__ int scaled(int x);\nvoid first();\n"
                 + both.format(2) + "int main() { first(); show<<<1, 1>>>(); cudaDeviceSynchronize(); }\n")
    laptop.shell("cnuas-cc", "-lib", "-rdc=true", "-lineinfo", "one.cu", "-o", "libone.a")
    laptop.shell("cnuas-cc", "-dc", "-G", "two.cu")
    laptop.shell("cnuas-cc", "-dlink", "two.o", "libone.a", "-o", "link.o")
    assert laptop.shell("cnuas-cc", "two.o", "link.o", "libone.a", "-run").output == "1 110\n2 120\n"
    assert "compile both with -rdc=true" in laptop.shell("cnuas-cc", "two.cu", "libone.a", "-run").stderr


def test_a_file_saved_by_visual_studio_compiles(programs, laptop):
    laptop.write("saved.cu", '\ufeff#include "device_launch_parameters.h"\r\n'
                             "template <class T> __global__ void k(T* x) { *x = 0; }\r\n"
                             'int main() { puts("<< <"); k<int> << <1, 64 >> 1 >> > (nullptr); }\r\n')
    result = laptop.shell("cnuas-cc", "-g", "saved.cu", "-run")
    assert result.stdout == "<< <\n" and "saved.cu:2" in result.stderr


def test_the_headers_have_the_guards_that_programs_test_for(programs, laptop):
    laptop.write("guards.cpp", "#include <cublas_v2.h>\n"
                               "__DRIVER_TYPES_H__ __CUDA_RUNTIME_H__ CUBLAS_API_H_\n")
    laptop.shell("cnuas-cc", "-c", "guards.cpp")


@pytest.mark.parametrize("arguments, words", [([], "no file to compile"),
                                              (["gone.cu"], "gone.cu: no such file"),
                                              (["a.cu", "--bogus"], "unknown option '--bogus'"),
                                              (["a.cu", "-o"], "-o needs a value"),
                                              (["a.cu", "--default-stream", "per_thread"], "'per-thread'"),
                                              (["a.cu", "-rdc=yes"], "cannot be 'yes'"),
                                              (["a.cu", "-o", "./a.cu"], "would overwrite it")])
def test_the_compiler_refuses_bad_usage(laptop, arguments, words):
    source = laptop.write("a.cu", "int main() {}")
    result = laptop.shell("cnuas-cc", *arguments, check=False)
    assert result.returncode == 2 and words in result.stderr and source.read_text() == "int main() {}"


def test_the_docs_list_exactly_the_functions_that_the_runtime_exports(product, laptop):
    symbols = laptop.shell("nm", "-D", "--defined-only", product.prefix / "lib" / "libcnuasrt.so").stdout
    section = (ROOT / "docs" / "gpu-coverage.md").read_text().split("## Runtime API")[1].split("\n#")[0]
    assert set(re.findall(r"`(cu\w+)`", section)) == set(re.findall(r" T (cu\w+)", symbols))
