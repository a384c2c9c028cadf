"""Installs the build, moves it, and uses it there. `./dev test-package` checks the packages themselves."""

import re
import shutil
import subprocess

import pytest
from harness import BUILD
from installed import (CHECKS, COMPLETIONS, LIBRARIES_SAY, PARTS, complete_at_a_terminal,
                       files_that_name_the_checkout, site_at)
from management import needs_management

needs_clang = pytest.mark.skipif(not shutil.which("clang++-19"), reason="clang is missing: install clang-19")


def install(product, parts):
    """Gives the prefix, which is not where it was installed to, and has a space in it."""
    folder = product.make_directory()
    for part in parts:
        subprocess.run(["cmake", "--install", BUILD, "--prefix", folder / "first", "--component", part,
                        "--strip"], check=True, stdout=subprocess.DEVNULL, umask=0o022)
    return (folder / "first").rename(folder / "My Programs")


@pytest.fixture(scope="module")
def prefix(product):
    return install(product, PARTS)


@pytest.fixture
def site(product, prefix):
    return site_at(product, prefix)


@pytest.mark.parametrize("part", ["sim", pytest.param("gpu", marks=needs_clang),
                                  pytest.param("manage", marks=needs_management), "web"])
def test_a_part_works_where_it_was_moved_to(site, part):
    CHECKS[part](site)


def test_the_demo_runs_through_a_link_from_elsewhere(product, prefix):
    folder = product.make_directory()
    (folder / "cnuas").symlink_to(prefix / "bin/cnuas")
    CHECKS["host"](site_at(product, prefix, on_path=folder))


def test_nothing_installed_names_the_checkout(prefix):
    assert files_that_name_the_checkout(prefix) == []


def test_no_header_or_library_is_where_a_compiler_or_loader_looks(prefix):
    assert sorted(path.name for path in prefix.iterdir()) == ["bin", "lib", "share"]
    assert sorted(path.name for path in (prefix / "lib").iterdir()) == ["cmake", "cnuas"]
    assert all(path.name.startswith("cnuas") for path in (prefix / "bin").iterdir())
    assert [path for path in prefix.rglob("*") if not path.exists()] == []  # no link dangles


def test_every_program_that_is_built_is_installed(prefix):
    assert ({path.name for path in (prefix / "lib/cnuas/bin").iterdir()} ==
            {path.name for path in (BUILD / "bin").glob("cnuas*")})


def test_a_part_that_is_not_installed_is_named(product):
    site = site_at(product, install(product, ["host"]))
    for command, package in {"sim run x": "sim", "serve": "web", "launch -- true": "gpu",
                             "run --manage -- true": "manage"}.items():
        assert f"install the package cnuas-{package}," in site(f"! cnuas {command}")


def test_every_command_and_option_is_in_a_manual_page(site, prefix):
    listing = site("cnuas --commands; cnuas --commands | awk '/^part/ { print $2 }' |\n"
                   "while read -r part; do cnuas $part --commands; done")
    pages = {path.stem: re.sub(r"\\f.|\\", "", path.read_text())
             for path in prefix.glob("share/man/man1/*.1")}
    assert {path.name for path in (prefix / "bin").iterdir()} <= set(pages)
    assert "-lineinfo" in pages["cnuas-cc"]
    checked = 0
    for kind, name, *_ in (line.split("\t") for line in listing.splitlines()):
        if kind == "command":
            page = pages[f"cnuas-{name.split()[0]}"]
        if kind in ("command", "option"):
            assert name in page
            checked += 1
    assert checked > 300


def test_bash_completes(site):
    setup = 'for file in "$PREFIX"/share/bash-completion/completions/*; do . "$file"; done'
    assert complete_at_a_terminal(site, "bash --norc -i", setup) == COMPLETIONS


@needs_clang
def test_cmake_finds_the_libraries_and_the_compiler(site, product):
    shown = site(f"cmake -S {product.share('tests/package/consumer')} -B build -G Ninja && ninja -C build\n"
                 "build/kernel && build/libraries")
    assert "the kernel says 42" in shown and LIBRARIES_SAY in shown


def test_pkg_config_gives_libraries_that_no_namesake_can_replace(site, product):
    shown = site('export PKG_CONFIG_PATH=$PREFIX/share/pkgconfig\n'
                 'flags=$(pkg-config --cflags --libs cnuas-ccl cnuas-shmem)\n'
                 f'eval "g++ {product.share("tests/package/consumer")}/libraries.cpp $flags"\n'
                 'echo "not ours" | tee libnccl.so libnccl.so.2 libshmem.so && LD_LIBRARY_PATH=. ./a.out')
    assert LIBRARIES_SAY in shown


class TestTheExampleForUsersCi:
    @pytest.fixture(scope="class")
    def project(self, product, prefix):
        site = site_at(product, prefix)
        site('cp -r "$PREFIX/share/cnuas/examples/ci/." .\n'
             'cmake -B build -G Ninja -DCMAKE_C_FLAGS="-Wall -Wextra -Werror" && ninja -C build')
        return site

    def test_its_tests_pass_all_at_once(self, project):
        shown = project("ctest --test-dir build --parallel 9 --verbose")
        assert "0 tests failed out of 9" in shown and shown.count("all 1000003 bytes are right") == 9

    def test_its_lossy_lab_loses_packets(self, project):
        shown = project("cnuas run --blades a0,b0 lossy.toml -- "
                        "sh -c './pair.sh build/transfer write >&2 && cnuas fault list'")
        assert re.search(r"--packets write .* dropped [1-9]", shown)

    def test_bytes_that_never_arrive_fail_it(self, project):
        """The client reads where the server expects a write."""
        shown = project("""! cnuas run --blades a0,b0 -- ./pair.sh sh -c '
                             [ $# = 0 ] && exec build/transfer write || exec build/transfer read "$1"' sh""")
        assert "byte 0 is 0, not 158" in shown
