"""rdma-core's own test suite, as Debian ships it with python3-pyverbs."""

import gzip
import json
from pathlib import Path

import pytest

SUITE = Path("/usr/share/doc/rdma-core/tests")
LISTED = [line for line in Path(__file__).with_name("rdma_core_passes.txt").read_text().splitlines()
          if not line.startswith("#")]
ONLY_ON_ROCE = ["test_create_ah_roce"]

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
names = [test.id() for test in chosen]
result = unittest.TextTestRunner().run(unittest.TestSuite(chosen))
failed = [test.id() for test, _ in result.failures + result.errors]
skipped = {test.id(): reason for test, reason in result.skipped}
json.dump({"ran": names, "failed": failed, "skipped": skipped}, open("result.json", "w"))
"""


def check_suite(lab, *arguments, leave_out=(), timeout=600):
    """No test may fail, and each listed one must pass unless its name has a word of `leave_out`."""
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
    wanted = [f"tests.{name}" for name in LISTED if not any(word in name for word in leave_out)]
    assert wanted and [name for name in wanted if name not in result["ran"]] == []
    skipped = [f"{name}: {reason}" for name, reason in result["skipped"].items() if name in wanted]
    assert not skipped, "\n".join(skipped)


@pytest.mark.parametrize("gid", [0, 1], ids=["ipv6", "ipv4"])
def test_the_verbs_tests_pass_on_roce(lab, gid):
    check_suite(lab, "--gid", gid, leave_out=["test_rdmacm"])
    assert set(lab.adapter("a0")["resources"].values()) == {0}


@pytest.mark.parametrize("link_layer", ["roce", "ib"])
def test_the_whole_suite_passes_with_its_rdma_cm_tests(make_lab, link_layer):
    check_suite(make_lab("--link-layer", link_layer), leave_out=ONLY_ON_ROCE if link_layer == "ib" else [])
