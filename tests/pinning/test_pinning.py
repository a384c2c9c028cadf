"""Registered memory behaves as pinned, whatever else is in the process."""

import subprocess

import pytest
from harness import BUILD

MAPPINGS = "Kept*:Shared.*:Registering.*:Allocator.*"
WITH_GLIBCS_HEAP = f"{MAPPINGS}:Heap.*:SecondLibc.*"
# These make the allocator give freed blocks back to Linux at once. Until it does, a real adapter too
# reaches whatever is put in them next.
JEMALLOC = {"LD_PRELOAD": "libjemalloc.so.2", "MALLOC_CONF": "dirty_decay_ms:0,muzzy_decay_ms:0"}
ASAN = {"LD_PRELOAD": "libasan.so.8", "ASAN_OPTIONS": "quarantine_size_mb=0:detect_leaks=0"}


@pytest.fixture(scope="module")
def lab(make_module_lab):
    return make_module_lab("--blades", "a0")


@pytest.fixture(scope="module")
def checks(product):
    return product.share(BUILD / "tests" / "pinning_check")


def assert_passed(process, count):
    assert process.stdout.count("[       OK ]") >= count, process.output
    assert "cannot be preloaded" not in process.stderr


@pytest.mark.parametrize("company", ["", "ucx", "libfabric", "libfabric-undone", "untraceable"])
def test_regions_keep_their_pages(lab, checks, company):
    unprivileged = ["prlimit", "--memlock=4096"]
    # UCX 1.13's mremap forgets the address that it is to move to.
    chosen = WITH_GLIBCS_HEAP + ("-*move_over:*AfterAMove*" if company == "ucx" else "")
    assert_passed(lab.run("a0", *unprivileged, checks, company, f"--gtest_filter={chosen}"), 33)


@pytest.mark.parametrize("allocator", [JEMALLOC, ASAN], ids=["jemalloc", "asan"])
def test_with_another_allocator(lab, checks, allocator):
    assert_passed(lab.run("a0", checks, f"--gtest_filter={MAPPINGS}", env=allocator), 30)


def test_under_valgrind(lab, checks):
    chosen = "--gtest_filter=*private_pages_unmap:*private_pages_discard"
    # UCX runs some of the code that the shim is about to rewrite.
    assert_passed(lab.run("a0", "valgrind", "-q", checks, chosen, env={"LD_PRELOAD": "libucs.so.0"}), 2)


@pytest.mark.parametrize("test, words", [("*RoundLibc*", "a system call that went round libc"),
                                         ("*CutsAndRegrows*", "another process has cut"),
                                         ("*CannotBeCopied*", "they could not be kept")])
def test_where_pages_cannot_be_kept_why_says_so(make_lab, checks, test, words):
    lab = make_lab("--blades", "a0")
    assert_passed(lab.run("a0", checks, f"--gtest_filter=NotKept.{test}"), 1)
    assert words in " ".join(lab.cnuas("why", check=False).stdout.split())


def test_nothing_reaches_a_new_image(lab, checks):
    assert_passed(lab.run("a0", checks, "--gtest_filter=Images/AfterExec.*"), 2)


def test_nothing_reaches_a_stranger_with_the_same_process_id(make_lab, checks):
    lab = make_lab(up=False)
    own_ids = ["unshare", "--map-root-user", "--pid", "--fork", "--mount-proc"]
    if lab.shell(*own_ids, "true", check=False).returncode != 0:
        pytest.skip("needs unprivileged user and PID namespaces")
    assert_passed(lab.shell(*own_ids, "cnuas", "run", "--blades", "a0", "--", "cnuas", "exec", "a0", "--",
                            checks, "--gtest_filter=Images/AfterIdReuse.*"), 2)


def test_the_code_that_runs_inside_an_allocator_calls_no_library():
    objects = BUILD / "src" / "rdma" / "preload" / "CMakeFiles" / "cnuas_preload.dir"
    names = ("pinning", "file_cuts", "mappings", "page_set")
    needed = {symbol for name in names for symbol in subprocess.check_output(
        ["nm", "-uCj", objects / f"{name}.cc.o"], text=True).splitlines() if not symbol.startswith("cnuas::")}
    assert needed - {"_GLOBAL_OFFSET_TABLE_", "__stack_chk_fail"} == {"__curbrk"}
