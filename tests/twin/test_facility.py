"""cnuas facility without a lab. openusd_checks.py gives the scenes to OpenUSD itself."""

import csv
import json
from xml.etree import ElementTree

import pytest
from twin_support import (CAMPUS, HOSTILE, HOSTILE_SHOWN, ROOT, TIMING, assert_refused_at, cnuas,
                          hostile_campus, refusal, report, write)

SMALL = """version = 1
name = "Small"
site = { size = ["1 km", 500] }
[assumptions]
pue = 1.1
generator = "3 MW"
heat_rejection_unit = "2 MW"
spare_generators = 1
[rack]
compute = { power = "250 kW", idle_power = "50 kW", width = "600 mm" }
storage = { power = "50 kW" }
[hall.only]
size = [40, 30]
rows = [{ rack = "compute", count = 5, racks = 20 }, { rack = "storage", count = 2, racks = 50 }]
[[building]]
name = "One"
shape = "H"
at = [10, 10]
size = [200, 100]
wing = 50
spine = 30
halls = [{ name = "Across the joint", type = "only", at = [30, 35], utilisation = 0.25 }]
[[generator_yard]]
building = "One"
at = [60, 10]
size = [70, 20]
[[generator_yard]]
building = "One"
at = [300, 10]
size = [14, 20]
"""


def test_the_example_has_the_papers_counts():
    campus = report("facility", "load", CAMPUS)
    buildings = campus["buildings"]
    assert campus["racks"] == 1920
    assert [len(building["halls"]) for building in buildings] == [4, 6, 6]
    assert [building["generators"] for building in buildings] == [26, 38, 38]
    assert [building["heat_rejection_units"] for building in buildings] == [20, 29, 29]
    assert (campus["it_w"], campus["facility_w"], campus["heat_w"]) == (230.4e6, 288e6, 288e6)
    assumptions = cnuas("facility", "load", CAMPUS).stdout.partition("Assumptions")[2]
    assert all(value in assumptions for value in ("120 kW", "PUE of 1.25", "3 MW", "4 MW", "2 spare"))


def test_a_campus_worked_by_hand(tmp_path):
    """100 x 250 kW + 100 x 50 kW = 30 MW, and 33 MW is just eleven generators, though 1.1 is inexact."""
    campus = report("facility", "load", write(tmp_path / "small.toml", SMALL))
    assert (campus["it_w"], campus["operating_it_w"], campus["facility_w"]) == (30e6, 15e6, 33e6)
    assert (campus["generators"], campus["heat_rejection_units"]) == (12, 17)
    assert campus["buildings"][0]["halls"][0]["generators"] == 11
    cnuas("facility", "build", tmp_path / "small.toml", "-o", tmp_path / "small.usda")
    labels = list(ElementTree.parse(tmp_path / "small.svg").getroot().itertext())
    assert {"One generator yard, 10 at 3 MW", "One generator yard, 2 at 3 MW"} <= set(labels)


def test_the_scene_is_the_same_every_time_and_holds_every_rack_and_unit(tmp_path):
    for name in ("first", "second"):
        cnuas("facility", "build", CAMPUS, "-o", tmp_path / f"{name}.usda")
    scene = (tmp_path / "first.usda").read_text()
    assert scene == (tmp_path / "second.usda").read_text()
    assert [scene.count(f"instanceable = true; references = </Campus/Models/{model}>")
            for model in ("Rack_training", "Generator", "HeatRejectionUnit")] == [1920, 102, 78]


def test_any_name_stays_text(tmp_path):
    campus = hostile_campus(tmp_path)
    assert report("facility", "load", campus, "--csv", tmp_path / "load.csv")["name"] == HOSTILE
    assert "\x1b" not in cnuas("facility", "load", campus).stdout
    with open(tmp_path / "load.csv", newline="") as file:
        rows = list(csv.DictReader(file))
    assert len(rows) == 16 + 3 + 1
    assert (rows[0]["building"], rows[0]["hall"], rows[0]["racks"]) == ("'" + HOSTILE, "'" + HOSTILE, "120")
    cnuas("facility", "build", campus, "-o", tmp_path / "scene.usda")
    plan = ElementTree.parse(tmp_path / "scene.svg").getroot()
    assert HOSTILE_SHOWN in plan.itertext() and not any("script" in node.tag for node in plan.iter())


@pytest.mark.parametrize("old, new, line_of, cause", [
    ("pue =", "pew =", None, "unknown key; did you mean 'pue'"),
    ("1.25", "0.9", None, "is under 1"),
    ('"120 kW"', '"120 kWh"', None, "the unit 'kWh' is wrong"),
    ('"120 kW"', "120", None, "has no unit"),
    ('"3 MW"', '"3 mW"', None, "the unit 'mW' is wrong"),
    ('"3 MW"', '"0 MW"', None, "must be above zero"),
    ('"30 kW"', '"130 kW"', None, "must be from 0 W to 120 kW"),
    ("[56, 44]", "[56, -44]", None, "must be above zero"),
    ("racks = 20", "racks = 30", None, "do not fit in a hall 56 m wide"),
    ("count = 6", "count = 7", None, "do not fit in a hall 44 m deep"),
    ("[68, 26]", "[60, 26]", None, "overlaps 'DH1'"),
    ("[68, 26]", "[68, 40]", None, "does not fit in 'DC1'"),
    ("[6, 7] }", "[100, 7] }", None, "does not fit in 'DC2'"),
    ("[90, 106]", "[90, 60]", None, "does not fit in 'DC3'"),
    ("[254, 5]", "[240, 5]", None, "'Loading dock' takes [240, 5] to [260, 35], which overlaps 'DH4'"),
    ("[564, 322]", "[300, 200]", '[[building]]\nname = "DC2"', "overlaps 'DC1'"),
    ("[564, 322]", "[864, 322]", '[[building]]\nname = "DC2"', "does not fit in the site"),
    ("[280, 46]", "[80, 46]", "[[generator_yard]]", "26 generators do not fit"),
    ("[750, 64]", "[600, 300]", "[[pond]]", "overlaps 'DC2'"),
    ("wing = 92", "wing = 150", None, "leaves no court"),
    ('"DH2"', '"DH1"', None, "has the name 'DH1' already"),
    ("position = 12", "position = 9", None, "'a' stands there already"),
    ("position = 12", "position = 21", None, "must be from 1 to 20"),
    ('building = "DC3"', 'building = "DC"', None, "'DC' is not known"),
])
def test_a_bad_campus_is_refused_by_file_line_and_cause(tmp_path, old, new, line_of, cause):
    scene = write(tmp_path / "kept.usda", "an earlier scene")
    assert_refused_at(tmp_path / "bad.toml", CAMPUS.read_text(), old, new, cause, "facility", "build", "-o",
                      scene, line_of=line_of)
    assert scene.read_text() == "an earlier scene"


def test_power_over_a_step_worked_by_hand(tmp_path):
    """Of two ranks, both compute for 1 ms, one for 2 ms more, and neither in the last: 30, 20 and 10 MW."""
    events = [{"ph": "M", "name": "process_name", "pid": rank + 1, "args": {"name": f"rank {rank}"}}
              for rank in (0, 1)]
    events += [dict(zip(["pid", "ts", "dur", "cat"], values), ph="X") for values in [
        (1, 0, 1000, "compute"), (2, 0, 3000, "compute"), (2, 500, 1000, "compute"), (1, 1000, 3000, "DP")]]
    step = report("facility", "power", write(tmp_path / "small.toml", SMALL),
                  write(tmp_path / "trace.json", json.dumps({"traceEvents": events})),
                  "--csv", tmp_path / "power.csv", "--intervals", 2)
    assert [step[level]["it_w"] for level in ("lowest", "mean", "highest")] == [10e6, 20e6, 30e6]
    assert step["facility_j"] == 22e6 * 0.004
    assert (tmp_path / "power.csv").read_text().splitlines()[1:] == [
        "0,0.750000,25000000,27500000", "2000000,0.250000,15000000,16500000"]


def test_power_follows_a_real_simulation(tmp_path):
    trace = tmp_path / "trace.json"
    simulated = report("sim", "run", ROOT / "examples" / "sim" / "overlap.toml", "--perfetto", trace)
    step = report("facility", "power", CAMPUS, trace, "--plot", tmp_path / "power.svg")
    assert step["step_ns"] == simulated["last_rank_finish_ns"]
    assert step["mean"]["busy_share"] * step["step_ns"] == pytest.approx(simulated["compute_ns"], rel=1e-4)
    assert (step["lowest"]["facility_w"], step["highest"]["facility_w"]) == (72e6, 288e6)
    assert "Cnuas Ridge AI Campus" in ElementTree.parse(tmp_path / "power.svg").getroot().itertext()

    cnuas("timing", "run", TIMING / "training-step.toml", "--perfetto", tmp_path / "other.json")
    cut = write(tmp_path / "cut.json", trace.read_text()[:500])
    for wrong in (tmp_path / "other.json", cut, write(tmp_path / "summary.json", json.dumps(simulated))):
        assert f"{wrong}: is not a trace from `cnuas sim run" in refusal("facility", "power", CAMPUS, wrong)


def test_build_replaces_no_drawing_but_its_own_unedited_plan(tmp_path):
    build = ["facility", "build", CAMPUS, "-o", tmp_path / "site.usda"]
    plan = tmp_path / "site.svg"
    for _ in range(2):
        cnuas(*build)
    drawn = plan.read_text()
    for users in ("<svg/>", drawn.replace("#fff", "#eee", 1)):
        write(plan, users)
        assert f"give --plan {plan} to replace it" in refusal(*build)
        assert plan.read_text() == users
    cnuas(*build, "--plan", plan)
    assert plan.read_text() == drawn
