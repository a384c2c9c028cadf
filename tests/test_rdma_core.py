"""rdma-core's own test suite, as Debian ships it with python3-pyverbs."""

import gzip
import json
from pathlib import Path

import pytest

SUITE = Path("/usr/share/doc/rdma-core/tests")

# The suite's own runner, but reporting each test's outcome.
RUNNER = """
import json, sys, unittest
sys.path.insert(0, "tests")
from args_parser import parser
import tests
parser.parse_args()
leave_out = json.load(open("leave_out.json"))

def flatten(suite):
    for item in suite:
        yield from flatten(item) if isinstance(item, unittest.TestSuite) else [item]

chosen = [test for test in flatten(unittest.defaultTestLoader.loadTestsFromModule(tests))
          if not any(word in test.id() for word in leave_out)]
result = unittest.TextTestRunner().run(unittest.TestSuite(chosen))
failed = [test.id() for test, _ in result.failures + result.errors]
passed = result.testsRun - len(failed) - len(result.skipped)
json.dump({"failed": failed, "passed": passed}, open("result.json", "w"))
"""


def run_suite(lab, *arguments, leave_out=(), timeout=300):
    if not (SUITE / "run_tests.py").exists():
        pytest.skip(f"{SUITE} is missing: install python3-pyverbs, with dpkg not excluding /usr/share/doc")
    (lab.work / "tests").mkdir(exist_ok=True)
    for source in SUITE.glob("*.py*"):
        content = gzip.decompress(source.read_bytes()) if source.suffix == ".gz" else source.read_bytes()
        (lab.work / "tests" / source.name.removesuffix(".gz")).write_bytes(content)
    lab.write("leave_out.json", json.dumps(leave_out))
    runner = lab.write("runner.py", RUNNER)
    run = lab.run("a0", "/usr/bin/python3", runner, "--dev", "rxe0", *arguments, timeout=timeout)
    result = json.loads((lab.work / "result.json").read_text())
    assert result["failed"] == [], run.output
    return result["passed"]


@pytest.mark.parametrize("gid", [0, 1], ids=["ipv6", "ipv4"])
def test_the_verbs_tests_pass_on_roce(lab, gid):
    assert run_suite(lab, "--gid", gid, leave_out=["test_rdmacm"]) >= 87
    assert set(lab.adapter("a0")["resources"].values()) == {0}


@pytest.mark.parametrize("link_layer, least", [("roce", 97), ("ib", 96)])
def test_the_whole_suite_passes_with_its_rdma_cm_tests(make_lab, link_layer, least):
    assert run_suite(make_lab("--link-layer", link_layer)) >= least
