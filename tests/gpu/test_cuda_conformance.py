"""Each program in conformance/ prints on Cnuas what it printed on a real GPU."""

import re

import pytest
from real_gpu import RECORDS, recorded

# The calls that give something else here, with what they give.
DIFFERENCES = {
    # There is one priority, and the device says so.
    r"attribute=78 ": "cudaSuccess, number 0",
    r"cudaDeviceGetStreamPriorityRange\(&least": "cudaSuccess, std::vector<int>({least, greatest}) 0 0",
    r"priority=-\d+ ": "cudaSuccess, least 0",
    # Both refuse. These are the errors that the manual names, where CUDA 13 gives a more general one.
    r"nothing<<<(0, 1|1, 0|1, 1025|.*(33|65)\)|.*65536.*|1U << 31, 1)>>>": "cudaErrorInvalidConfiguration",
    r"cudaLaunch\w*Kernel\(nothing, (1, 1025|0, 1),": "cudaErrorInvalidConfiguration",
    r"bounded<<<1, 65>>>|cudaLaunchKernel\(bounded, 1, 65": "cudaErrorLaunchOutOfResources",
    r"host cuda.*function": "cudaErrorInvalidDeviceFunction",
    r"bad=-1 cublasSetVector\(bad": "7",
    # The manual lets a device lack this, and ours could not stop a kernel from writing.
    r"flags=8 cudaHostRegister|cudaHostRegister\(pages\(1, PROT_READ\), 4096, 8\)": "cudaErrorNotSupported",
    # We could not give their numbers, so these generators are refused, and the later calls have no handle.
    r"type=(121|141|142) curandCreate": "103",
    r"type=(121|141|142) curand(Set|Generate|Destroy)": "101",
    # The manuals call these invalid, so no program can count on them, though CUDA 13 lets them through.
    r"(size=-1|op=3|op=9) cublasSgemv": "7",
    r"bytes=0 cudaMallocManaged|cudaMallocManaged\(&p, 0, 99": "cudaErrorInvalidValue",
}


def as_on_cnuas(line):
    call = line.partition(" -> ")[0]
    ours = [result for pattern, result in DIFFERENCES.items() if re.match(pattern, call)]
    return f"{call} -> {ours[0]}" if ours else line


@pytest.mark.parametrize("name", RECORDS)
def test_calls_give_what_they_gave_on_a_gpu(programs, laptop, name):
    source, *flags = RECORDS[name]
    printed = laptop.shell(programs.build(f"conformance/{source}", "-w", *flags)).stdout
    assert printed.splitlines() == [as_on_cnuas(line) for line in recorded(name)]


def test_every_listed_difference_is_one():
    lines = [line for name in RECORDS for line in recorded(name)]
    for pattern in DIFFERENCES:
        matches = [line for line in lines if re.match(pattern, line.partition(" -> ")[0])]
        assert matches and all(as_on_cnuas(line) != line for line in matches), pattern
