"""Fixtures for whole-product tests. harness.py describes what a Lab can do."""

import os
from contextlib import ExitStack

import pytest

pytest.register_assert_rewrite("bmcs", "guests", "harness", "linux_comparison", "listeners", "management")
from harness import Lab, Product  # noqa: E402


# Each file runs whole on one worker. These go first, so that no worker is left with a long one at the end.
LONGEST_FILES = ["test_guest_roce", "test_browser", "test_collectives", "test_bmc", "test_guest_infiniband",
                 "test_results", "test_sim_step", "test_middleware", "test_soak", "test_cuda_programs",
                 "test_cuda_blades", "test_manual", "test_privacy", "test_rdma_core", "test_campus_view"]


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers():
    """More than the cores, since tests spend much of their time waiting for timers."""
    return min(3 * len(os.sched_getaffinity(0)), 16)


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    places = {name: place for place, name in enumerate(LONGEST_FILES)}
    items.sort(key=lambda item: places.get(item.path.stem, len(places)))


@pytest.fixture(scope="session")
def product():
    built = Product()
    yield built
    built.close()


def _lab_maker(product):
    with ExitStack() as cleanup:
        def make(*arguments, file=None, up=True):
            lab = Lab(product)
            cleanup.callback(lab.close)
            return lab.up(*arguments, file=file) if up else lab
        yield make


@pytest.fixture
def make_lab(product):
    """make_lab("--link-layer", "ib"), make_lab(file="version = 1 ...") or make_lab(up=False)."""
    yield from _lab_maker(product)


@pytest.fixture(scope="module")
def make_module_lab(product):
    """The same, for a lab that a file's tests share."""
    yield from _lab_maker(product)


@pytest.fixture
def lab(make_lab):
    """The reference lab, up, for this test alone."""
    return make_lab()
