"""cnuas facility bridge, on a shelf that runs its firmware."""

import pytest
from bridging import record_mains_cut, samples, start_bridge
from management import needs_management
from twin_support import CAMPUS

pytestmark = needs_management


@pytest.fixture(scope="module")
def rack(make_module_lab):
    return make_module_lab("--manage", "--blades", "a0")


def is_whole(scene):
    text = scene.read_text()
    return text.count("{") == text.count("}") and text.endswith("\n}\n")


def test_a_mains_cut_shows_in_the_time_samples(rack):
    scene = record_mains_cut(rack)
    mains = samples(scene, "Shelf", "mainsOk")
    assert (mains[0], mains[-1]) == (1, 1) and 0 in mains
    assert {230, 0} <= set(samples(scene, "PSU0", "inputVoltageV"))
    assert {1000, 0} <= set(samples(scene, "PSU0", "outputPowerW"))
    assert 1 in samples(scene, "Shelf", "onBattery")
    assert min(amps or 0 for amps in samples(scene, "BBU0", "currentA")) < -20
    assert samples(scene, "BBU5", "chargePercent")[-1] is None
    assert is_whole(scene)


def test_a_duration_ends_it_and_a_campus_without_the_labs_racks_is_refused(rack):
    done = rack.cnuas("facility", "bridge", rack.product.share(CAMPUS), "-o", "once.usda", "--duration", 0)
    assert "no shelf for the campus's rack 'b'" in done.stderr and "recorded 1 sweeps" in done.stderr
    assert len(samples(rack.work / "once.usda", "PSU3", "present")) == 1
    other = rack.write("other.toml", CAMPUS.read_text().replace('rack = "a"', 'rack = "z"'))
    refused = rack.cnuas("facility", "bridge", other, "-o", "none.usda", check=False)
    assert refused.returncode == 2 and 'emulated = [{ rack = "a"' in refused.stderr


def test_the_file_is_whole_if_the_bridge_is_killed_or_the_lab_goes_down(rack):
    bridge, scene, _ = start_bridge(rack, "killed.usda")
    bridge.kill()
    assert is_whole(scene)
    bridge, scene, _ = start_bridge(rack, "orphaned.usda")
    rack.cnuas("down")
    assert bridge.wait(check=False).returncode == 1 and "has gone" in bridge.stderr
    assert is_whole(scene)


def test_a_lab_without_shelves_is_told_how_to_get_them(lab):
    done = lab.cnuas("facility", "bridge", lab.product.share(CAMPUS), "-o", "live.usda", check=False)
    assert done.returncode == 1 and "cnuas up --manage" in done.stderr
