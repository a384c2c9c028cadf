"""The packages, the tarball and `./dev install`, as a stranger meets them. `./dev test-package` runs it."""

import shlex
import shutil
import subprocess

import pytest
import yaml
from bare_debian import PATIENCE, BareDebian
from harness import BUILD, IS_ROOT, ROOT
from installed import (CHECKS, COMPLETIONS, PARTS, complete_at_a_terminal, files_that_name_the_checkout,
                       site_at)

PACKAGES = BUILD / "packages"
EXAMPLE = ROOT / "examples/ci"
WORKFLOW = EXAMPLE / ".github/workflows/rdma-tests.yml"
APT_INSTALL = "apt-get install -y --no-install-recommends"


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout[-4000:] + done.stderr[-4000:]
    return done.stdout


@pytest.fixture
def debian():
    if not IS_ROOT:
        pytest.skip("a bare Debian needs root")
    root = BareDebian()
    shutil.copytree(PACKAGES, root.path / "srv/packages")
    yield root
    root.close()


@pytest.fixture(scope="module")
def unpacked(product):
    folder = product.make_directory() / "My Programs"
    folder.mkdir()
    run("tar", "-xf", *PACKAGES.glob("*.tar.gz"), "-C", folder, "--strip-components=1")
    return folder


def test_the_sums_hold():
    assert run("sha256sum", "-c", "SHA256SUMS", cwd=PACKAGES).count(": OK") == len(PARTS) + 1


def test_lintian_has_no_error_or_warning():
    # These two judge the name and address of whoever ran `./dev package`.
    run("lintian", "--fail-on", "error,warning", "--suppress-tags", "bogus-mail-host,root-in-contact",
        *PACKAGES.glob("*.deb"))


def test_the_manual_pages_are_well_formed(unpacked):
    run("mandoc", "-T", "lint", "-W", "warning", *unpacked.glob("share/man/man1/*"))


def test_bash_completes_with_bash_completions_loader(product, unpacked):
    setup = "XDG_DATA_DIRS=$PREFIX/share; . /usr/share/bash-completion/bash_completion"
    assert complete_at_a_terminal(site_at(product, unpacked), "bash --norc -i", setup) == COMPLETIONS


def test_zsh_completes(product, unpacked):
    setup = "fpath+=($PREFIX/share/zsh/site-functions); autoload compinit; compinit -u; bindkey -e"
    assert complete_at_a_terminal(site_at(product, unpacked), "zsh -f -i", setup) == COMPLETIONS


@pytest.mark.parametrize("typed", COMPLETIONS)
def test_fish_completes(product, unpacked, typed):
    offers = site_at(product, unpacked)(
        "touch capture.pcap\n"
        f"XDG_DATA_DIRS=$PREFIX/share cnuas run --blades a0,b0 -- fish -c 'complete -C \"{typed}\"'")
    assert offers.split()[0] == COMPLETIONS[typed].split()[-1]


def test_host_mode_alone_is_small_and_leaves_nothing_behind(debian):
    files = "find /usr /etc -path '*nuas*'"
    debian.as_root(f"{APT_INSTALL} /srv/packages/cnuas_*.deb && ! command -v gcc python3")
    assert "apt-get install ibverbs-providers ibverbs-utils perftest" in debian.site()("! cnuas demo")
    debian.as_root(f"{APT_INSTALL} $(dpkg-query -Wf '${{Recommends}}' cnuas | tr -d ,)")
    CHECKS["host"](debian.site())
    assert "/usr/share/zsh/vendor-completions/_cnuas" in debian.as_root(files)
    debian.as_root("dpkg --purge cnuas")
    assert debian.as_root(files) == ""


@pytest.mark.parametrize("part", PARTS[1:])
def test_a_package_depends_on_all_that_it_needs(debian, part):
    users_program = "ibverbs-utils" if part == "guest" else ""
    debian.as_root(f"{APT_INSTALL} /srv/packages/cnuas{{,-{part}}}_*.deb {users_program}")
    CHECKS[part](debian.site())


def test_the_tarball_says_what_it_needs(debian):
    prefix = "/opt/My Programs"
    debian.as_root(f"mkdir '{prefix}' && cd '{prefix}'\n"
                   "tar -xf /srv/packages/*.tar.gz --strip-components=1\n"
                   'apt-get satisfy -y --no-install-recommends "$(cat share/cnuas/depends/{host,sim})"')
    CHECKS["host"](debian.site(prefix))
    CHECKS["sim"](debian.site(prefix))


def test_guests_boot_from_the_tarball_under_a_path_with_a_space(product, unpacked):
    CHECKS["guest"](site_at(product, unpacked, timeout=PATIENCE))


def test_a_clone_installs_and_can_then_be_deleted(product):
    """It is the last commit that is cloned. ccache keeps this short."""
    folder = product.make_directory()
    run("git", "clone", "--quiet", ROOT.as_uri(), folder / "clone")
    run("clone/dev", "install", "prefix", "sim", cwd=folder, umask=0o022)
    shutil.rmtree(folder / "clone")
    for part in ("host", "sim"):
        CHECKS[part](site_at(product, folder / "prefix"))


def test_the_tarball_does_not_name_the_checkout(unpacked):
    assert files_that_name_the_checkout(unpacked) == []


def test_actionlint_accepts_the_workflow():
    run("actionlint", WORKFLOW)


def test_the_workflows_commands_pass_in_its_container(debian):
    """As on a run that finds the package in its cache. GitHub's own actions are replaced by copying."""
    shutil.copytree(EXAMPLE, debian.path / "root", dirs_exist_ok=True)
    shutil.copytree(PACKAGES, debian.path / "root/cnuas/build/packages")
    steps = yaml.safe_load(WORKFLOW.read_text())["jobs"]["test"]["steps"]
    shown = [debian.as_root(f"sh -e -c {shlex.quote(step['run'])}")
             for step in steps if "run" in step and "if" not in step]
    assert "0 tests failed out of 9" in shown[-1]
