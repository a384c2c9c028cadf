"""Guests that cannot start say why, and leave no lab behind."""

import pytest
from guests import BOOT, needs_qemu


def failed_up(lab, *arguments, **options):
    run = lab.cnuas("up", "--blades", "a0,b0", *arguments, check=False, timeout=BOOT, **options)
    assert "no lab is up" in lab.cnuas("status", check=False).stderr
    return run.returncode, run.stderr


@pytest.mark.parametrize("arguments, message", [
    ("--mode gust", "did you mean 'guest'"),
    ("--mode a7=guest", "there is no blade 'a7'"),
    ("--mode guest --disk nowhere.img", "--disk is 'nowhere.img', which is not a file"),
    ("--mode guest --network loopback", "guests cannot use the network 'loopback'"),
    ("--mode a0=guest --link-layer ib", "blade b0 is on InfiniBand in mode 'host'"),
])
def test_bad_options(make_lab, arguments, message):
    status, errors = failed_up(make_lab(up=False), *arguments.split())
    assert status == 2 and message in errors


def test_without_qemu(make_lab):
    status, errors = failed_up(make_lab(up=False), "--mode", "guest", env={"CNUAS_QEMU": "no-such-qemu"})
    assert status == 1 and "install the package qemu-system-x86" in errors


@needs_qemu
def test_a_failed_boot_shows_the_consoles_last_lines(make_lab):
    lab = make_lab(up=False)
    status, errors = failed_up(lab, "--mode", "a0=guest", "--disk", lab.write("blank.img", "\0" * 65536))
    assert status == 1
    assert "blade a0 stopped while it was booting" in errors and "mounting /dev/vda on /new failed" in errors
