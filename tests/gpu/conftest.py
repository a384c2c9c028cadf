"""Compiles CUDA programs with cnuas-cc, each once while its sources and the compiler stay the same."""

import functools
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from harness import TSAN_OPTIONS, Lab
from jobs import TWO_RACKS
from object_cache import ObjectCache


class Programs:
    def __init__(self, product):
        self.lab = Lab(product)
        self.examples = product.share("examples/cuda")
        self.own = product.share("tests/gpu")
        self._built = {}
        self._objects = ObjectCache(self.lab)

    def build(self, source, *flags):
        """Gives the program. A bare name is a file beside the tests."""
        key = (source, *flags)
        if key not in self._built:
            program = self.lab.product.make_directory() / Path(source).stem
            compiled = self._objects.compile(self.own / source, flags, program.with_suffix(".o"))
            if TSAN_OPTIONS:
                flags = ("-ltsan", *flags)  # it must come before libc
            self.lab.shell("cnuas-cc", *flags, compiled, "-o", program)
            self._built[key] = program
        return self._built[key]

    def build_examples(self):
        with ThreadPoolExecutor(2) as pool:
            return list(pool.map(self.build, sorted(self.examples.glob("*.cu"))))


@pytest.fixture(scope="session")
def programs(product):
    if not shutil.which("clang++-19"):
        pytest.skip("clang is missing: install clang-19")
    return Programs(product)


@pytest.fixture
def laptop(product):
    """Somewhere to run programs with no lab."""
    return Lab(product)


@pytest.fixture(scope="module")
def labs(make_module_lab):
    """labs("fast") or labs("switched"), each started once for a file's tests."""
    return functools.cache(lambda path: make_module_lab("--peer-path", path, file=TWO_RACKS))


@pytest.fixture(scope="session")
def ranks_program(programs):
    return programs.build("collectives/ranks.cu", "-O2", "-lnccl")
