"""The runtime refuses what CUDA refuses, waits where CUDA waits, and says what it loses."""

import pytest

MIB = 1 << 20


@pytest.fixture
def strictness(programs, laptop):
    program = programs.build("strictness.cu")
    return lambda *arguments: laptop.shell(program, *arguments, env={"CNUAS_GPU_COUNT": 2})


@pytest.mark.parametrize("rule", ["two_devices", "a_copy_between_devices_takes_its_turn_on_both",
                                  "stale_handles", "memory_that_a_stream_will_free",
                                  "the_stack_limit_bounds_recursion", "what_the_manuals_forbid",
                                  "memsets_wait_if_the_flag_says_so",
                                  "random_numbers_go_on_from_call_to_call"])
def test_the_runtime_keeps_the_rule(strictness, rule):
    assert strictness(rule).stdout == "passed\n"


def test_generators_whose_numbers_would_not_be_a_gpus_are_refused(strictness, laptop):
    done = strictness("generators_that_we_cannot_match")
    assert done.stdout == "passed\n" and "use CURAND_RNG_PSEUDO_XORWOW" in done.stderr
    source = laptop.write("mrg.cu", "#include <curand_kernel.h>\n"
                          "__global__ void seed(curandStateMRG32k3a* s) { curand_init(1, 0, 0, s); }\n")
    assert "use curandState or" in laptop.shell("cnuas-cc", "-c", source, check=False).stderr


def test_a_reset_waits_for_kernels(strictness):
    assert strictness("a_reset_waits").output == "a line\npassed\n"


def test_exit_says_what_it_cuts_short_and_keeps_the_output(strictness):
    result = strictness("exit_while_a_kernel_runs")
    assert result.stdout == "so far\n"
    assert result.stderr.count("device 0 was at work, which was cut short") == 1


def test_exit_ends_a_batch_of_products(strictness):
    assert "was cut short" in strictness("exit_while_products_run").stderr


def test_output_past_the_limit_is_reported_and_the_limit_can_be_raised(strictness):
    line = f"{7:{MIB - 1}}\n"
    cut, whole = strictness("print_9_mib"), strictness("print_9_mib_with_room")
    assert (cut.stdout == line * 8 + "passed\n", whole.output == line * 9 + "passed\n") == (True, True)
    assert "the rest is lost; raise cudaLimitPrintfFifoSize" in cut.stderr


def test_output_that_cannot_be_written_is_reported(programs, laptop):
    program = programs.build("strictness.cu")
    result = laptop.shell("sh", "-c", '"$0" print_9_mib_with_room > /dev/full', program)
    assert "what a kernel printed is lost: No space left" in result.stderr


def test_each_file_keeps_its_own_default_stream(programs, laptop):
    """The C file is built by GCC. Its null stream is its own thread's, and so passes the held stream."""
    laptop.write("own.c", "#include <cuda_runtime.h>\nint own(void) { return cudaStreamQuery(0); }\n")
    laptop.write("legacy.cpp", """
        #include <cuda_runtime.h>
        #include <stdio.h>
        #include <unistd.h>
        extern "C" int own();
        int main() {
          cudaStream_t held;
          cudaStreamCreate(&held);
          cudaLaunchHostFunc(held, [](void*) { pause(); }, nullptr);
          printf("%d %d\\n", own(), cudaStreamQuery(0));
          fflush(stdout);
          _exit(0);
        }""")
    laptop.shell("cnuas-cc", "--default-stream=per-thread", "-c", "own.c")
    assert laptop.shell("cnuas-cc", "legacy.cpp", "own.o", "-run").output == "0 600\n"


def test_subnormals_flush_when_asked_and_static_shared_memory_is_limited(programs, laptop):
    source = laptop.write("flush.cu", """
        __global__ void halve(float x) { printf("%g\\n", x * 0.5F); }
        __global__ void hoard(int at) { __shared__ volatile char room[49153]; room[at] = 1; }
        int main() { halve<<<1, 1>>>(2e-38F); cudaDeviceSynchronize(); hoard<<<1, 1>>>(0); }""")
    result = laptop.shell(programs.build(source, "--use_fast_math"))
    assert result.stdout == "0\n" and "49153 bytes of __shared__ variables, over the limit" in result.stderr
    assert laptop.shell(programs.build(source, "--ftz=false")).stdout == "1e-38\n"
