"""What worked with a release goes on working.

v1/ has a file of each format as a user would have stored it. Never edit those, or take a line out of
interface.txt or results.txt: a new version of a format gets a new folder.
"""

from pathlib import Path

import interface
import pytest
import results

HERE = Path(__file__).resolve().parent
RELEASED = set((HERE / "interface.txt").read_text().splitlines())


@pytest.fixture
def v1(product):
    return product.share(HERE / "v1")


@pytest.fixture
def user(make_lab):
    return make_lab(up=False)


def test_no_command_option_or_symbol_has_gone():
    assert not {fact for fact in RELEASED - interface.current() if ": requires " not in fact}


def test_no_member_of_a_result_has_gone_or_changed_its_type():
    assert not set((HERE / "results.txt").read_text().splitlines()) - results.current()


def test_no_command_requires_more_than_it_did():
    added = (fact.partition(": requires ") for fact in interface.current() - RELEASED)
    assert not [(command, option) for command, _, option in added if f"{command}: exists" in RELEASED]


def test_lab_file(user, v1):
    user.up(v1 / "lab.toml")
    blades = {blade["name"]: blade for blade in user.json("lab", "check", v1 / "lab.toml")["blades"]}
    assert sorted(blades) == ["a0", "a1", "b0", "b1", "east0", "east1", "store"]
    wiring = {name: [(adapter["switch"], adapter["port"], adapter["link_layer"], adapter["mtu"])
                     for adapter in blades[name]["adapters"]] for name in ("b1", "east1", "store")}
    assert wiring == {"b1": [("b", 1, "ib", 2048)], "store": [("hub", 3, "roce", 2048)],
                      "east1": [("east", 1, "roce", 1024), ("east", 3, "roce", 1024)]}
    assert (blades["store"]["limits"]["max_qp"], blades["store"]["limits"]["max_sge"]) == (77, 9)
    port, = user.json("switch", "dcb", "east", "--port", 1)["ports"]
    settings = {"rate": "2Gb/s", "pfc": "3", "ecn": "3", "dcqcn": "on", "ets": "3:60,4:40"}
    assert port.items() >= settings.items()
    assert [gpu["total_bytes"] for gpu in user.json("gpu", "east0")["accelerators"]] == [128 << 20] * 2
    fault, = user.json("fault", "list")["faults"]
    assert (fault["blade"], fault["settings"]) == ("store", {"loss": 0.25, "seed": 9})


def test_scenario_and_its_checkpoint(user, v1):
    """The checkpoint was made with `--duration 1.55ms`, in the middle of the collective."""
    whole = user.json("sim", "run", v1 / "scenario.toml")
    # Four ranks pass on three quarters of 1.6 MB each, and then the flow goes, in packets of 4,000 bytes.
    assert (whole["flows"], whole["payload_bytes"], whole["data_packets"]) == (13, 4_840_000, 1210)
    assert (whole["status"], whole["compute_ns"]) == ("finished", 1_500_000)
    assert user.json("sim", "run", v1 / "scenario.toml", "--resume", v1 / "scenario.checkpoint") == whole


def test_checkpoint_of_a_trace_resumes_under_the_default_that_made_it(user, v1):
    """It was made with `--duration 20us` and no `--fidelity`, which then meant `simai`."""
    files = ["sim", "run", "-w", v1 / "step.trace", "-n", v1 / "step.topology", "-c", v1 / "step.conf"]
    whole = user.json(*files, "--fidelity", "simai")
    assert whole != user.json(*files)
    for named in [], ["--fidelity", "simai"]:
        assert user.json(*files, "--resume", v1 / "step.checkpoint", *named) == whole


def test_calibrated_profile_and_pipelines(user, v1):
    run = user.json("timing", "run", v1 / "pipelines.toml", "--profile", v1 / "profile.toml")
    job_ns = 1000 + 2 * (250 + 1024 + 100) + 100
    assert run["end_ps"] == (11_000 + job_ns) * 1000
    assert [(part["name"], part["lanes"]) for part in run["components"]] == [("core", 1), ("port@a0", 2)]


def test_campus(user, v1):
    load = user.json("facility", "load", v1 / "campus.toml")
    assert (load["racks"], load["operating_it_w"], load["facility_w"]) == (40, 1_200_000, 3_000_000)
    assert (load["generators"], load["heat_rejection_units"]) == (4, 6)
    user.cnuas("facility", "build", v1 / "campus.toml", "-o", "campus.usda")
    assert "Switchgear" in (user.work / "campus.usda").read_text()
