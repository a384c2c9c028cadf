"""Shows that the tests of pinning expect what Linux does. `./dev test-guests` runs it."""

from guests import SLOW, boot, needs_qemu
from harness import BUILD


@needs_qemu
def test_linux_passes_the_tests_of_pinning(make_lab, product):
    lab = boot(make_lab, file='version = 1\nmode = "soft-roce"\n[guest]\nmemory_mib = 1024\n'
                              '[[rack]]\nname = "a"\nblades = 1\n')
    checks = product.share(BUILD / "tests" / "pinning_check")
    assert "[  PASSED  ] 47 tests" in lab.run("a0", checks, "--gtest_filter=-NotKept.*", timeout=SLOW).stdout
