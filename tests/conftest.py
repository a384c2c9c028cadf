"""Fixtures for whole-product tests. harness.py describes what a Lab can do."""

from contextlib import ExitStack

import pytest

pytest.register_assert_rewrite("bmcs", "guests", "harness", "linux_comparison", "listeners", "management")
from harness import Lab, Product  # noqa: E402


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
