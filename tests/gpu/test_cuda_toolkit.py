"""What other people's build files expect of a CUDA toolkit."""

import re
from pathlib import Path

import pytest

pytestmark = pytest.mark.usefixtures("programs")


@pytest.fixture
def home(laptop):
    return Path(laptop.shell("cnuas-cc", "--home").stdout.strip())


def test_nvcc_gives_a_version_and_says_what_it_is(laptop, home):
    version = laptop.shell(home / "bin" / "nvcc", "--version").stdout
    assert re.findall(r"release (\S+),", version) == ["12.0"] and "none of NVIDIA's software" in version


def test_the_manuals_cmake_project_builds_and_runs(product, laptop):
    laptop.shell("cmake", "-S", product.share("examples/cmake"), "-B", "my build", "-G", "Ninja",
                 "-DCMAKE_CUDA_COMPILER=cnuas-cc", timeout=300)
    laptop.shell("cmake", "--build", "my build", timeout=300)
    printed = laptop.shell("my build/squares").stdout
    assert printed == "The first 100 squares add up to 328350 on CnuasGPU (arena).\n"


def test_a_host_compiler_links_the_toolkit_with_no_rpath_and_finds_no_nccl_in_it(laptop, home):
    laptop.write("count.c", "#include <cuda.h>\n#include <cuda_runtime.h>\n"
                            "int main(void) { int n; return cudaFree(0) || cuDeviceGetCount(&n) ? 0 : n; }\n")
    laptop.shell("gcc", "-Wall", "-Werror", f"-I{home}/include", "count.c", f"-L{home}/lib64",
                 "-lcudart_static", "-lcuda")
    assert laptop.shell("./a.out", env={"CNUAS_GPU_COUNT": 3}, check=False).returncode == 3
    assert not (home / "include" / "nccl.h").exists()


def test_a_users_own_nccl_h_wins(laptop):
    laptop.write("nccl.h", "their_own\n")
    laptop.write("uses.cc", "#include <nccl.h>\n")
    assert "their_own" in laptop.shell("cnuas-cc", "-E", "-I.", "uses.cc").stdout


@pytest.mark.parametrize("flags, architecture, warns", [
    ("", 70, False), ("-arch=sm_61", 61, False), ("-arch native", 80, False), ("-arch=sm_90a", 80, True),
    ("-gencode arch=compute_50,code=sm_50 --generate-code=arch=compute_75,code=[sm_75,compute_75] "
     "-gencode=arch=compute_90,code=sm_90", 75, False)])
def test_device_code_is_compiled_for_the_architecture(laptop, flags, architecture, warns):
    laptop.write("arch.cu", "__device__ int seen = __CUDA_ARCH__;\n")
    result = laptop.shell("cnuas-cc", *flags.split(), "-ptx", "arch.cu", "-o", "-")
    assert f"seen = {architecture}0;" in result.stdout and ("warning" in result.stderr) == warns


def test_options_come_from_a_file_and_dependencies_beat_compiling(laptop):
    (laptop.work / "my headers").mkdir(mode=0o755)
    laptop.write("my headers/own.h", "")
    laptop.write("uses.cc", "#include <own.h>\n")
    laptop.write("more", '\ufeff-I"my headers"\r\n -MM\r\n')
    assert "own.h" in laptop.shell("cnuas-cc", "--options-file", "more", "-dc", "uses.cc").stdout


def test_separate_compilation_is_whole(laptop):
    """No host code needs the library's file, and plain C++ names the kernel and the library's variable."""
    laptop.write("library.cu", "__shared__ int tally;\n__device__ int base = 5;\n"
                               "__device__ void count(int more) { tally += more + base; }\n")
    laptop.write("kernel.cu", """
        extern __shared__ int tally, dynamic[];
        __device__ void count(int);
        namespace v2 {
        __global__ void show(int more) {
          tally = 100, count(more), *(volatile int*)dynamic = 1;
          printf("%d\\n", *(volatile int*)&tally);
        }
        }""")
    laptop.write("main.cc", """
        #include <cuda_runtime.h>
        namespace v2 { void show(int); }
        int main() {
          int more = 20;
          void* arguments[] = {&more};
          return cudaLaunchKernel(v2::show, 1, 1, arguments, 4) || cudaDeviceSynchronize();
        }""")
    laptop.shell("cnuas-cc", "-lib", "-rdc=true", "library.cu", "-o", "libcount.a")
    laptop.shell("cnuas-cc", "-dc", "kernel.cu", "main.cc")
    assert laptop.shell("cnuas-cc", "main.o", "kernel.o", "libcount.a", "-run").output == "125\n"
    missing = laptop.shell("cnuas-cc", "main.o", "kernel.o", check=False)
    assert missing.returncode != 0 and "undefined reference to `__device__ _Z5counti'" in missing.stderr
