"""The lint's check of which folder may include which."""

import importlib.util
from pathlib import Path

import pytest

SPEC = importlib.util.spec_from_file_location("layers", Path(__file__).parent.parent / "tools" / "layers.py")
layers = importlib.util.module_from_spec(SPEC)
SPEC.loader.exec_module(layers)

TABLE = """
everywhere = "c++"
libraries = {system = "sys/*", googletest = "gmock/*"}
tests = {everywhere = "googletest"}
[folders]
os = "system"
"rdma/nic" = ""
"rdma/host" = "os rdma/nic"
"""


def faults_in(root, file, line):
    for name in ("os/fd.h", "rdma/nic/nic.h", "rdma/host/kernel.h", file):
        (root / "src" / name).parent.mkdir(parents=True, exist_ok=True)
        (root / "src" / name).write_text(f"#include <vector>\n{line}\n")
    return layers.Layers(root, TABLE).faults_of(f"src/{file}")


@pytest.mark.parametrize("file, line, complaint", [
    ("rdma/nic/a.cc", '#include "os/fd.h"', "a.cc:2: os/fd.h: rdma/nic may not include os"),
    ("rdma/nic/a.cc", "#include <rdma/host/kernel.h>", "may not include rdma/host"),
    ("rdma/nic/a.cc", '# include "../host/kernel.h"', "may not include rdma/host"),
    ("rdma/nic/deep/a.cc", "#include <sys/socket.h>", "rdma/nic may not include system"),
    ("rdma/host/a.cc", "#include <sys/socket.h>", "rdma/host may not include system"),
    ("rdma/nic/a.cc", "#include <gmock/gmock.h>", "may not include googletest"),
    ("rdma/nic/a.cc", "#include <boost/asio.hpp>", "no library has this header"),
    ("rdma/new/a.cc", "", "has no row for rdma/new"),
])
def test_a_wrong_include_is_named(tmp_path, file, line, complaint):
    [fault] = faults_in(tmp_path, file, line)
    assert complaint in fault


@pytest.mark.parametrize("file, line", [("rdma/host/a.cc", '#include "rdma/nic/nic.h"'),
                                        ("rdma/nic/a_test.cc", "#include <gmock/gmock.h>")])
def test_what_the_table_allows_passes(tmp_path, file, line):
    assert faults_in(tmp_path, file, line) == []


@pytest.mark.parametrize("rows, complaint", [('"gpu/link" = "rdma/nic"', "wings never include one another"),
                                             ('lab = "cli"\ncli = "lab"', "nor a folder above it")])
def test_the_table_cannot_allow_a_circle_or_join_two_wings(tmp_path, rows, complaint):
    [fault] = layers.Layers(tmp_path, TABLE + rows).faults_of_table()
    assert complaint in fault
