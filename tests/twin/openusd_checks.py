"""Gives the scenes to OpenUSD's own checker, Python API and renderer. `./dev test-usd` runs these."""

import json
import os
import subprocess
from pathlib import Path

from bridging import SHELF, record_mains_cut, start_bridge
from twin_support import CAMPUS, HOSTILE_SHOWN, cnuas, hostile_campus

OPENUSD = Path(os.environ["CNUAS_TEST_OPENUSD"]) / "bin"


def run(*command):
    done = subprocess.run(command, env={**os.environ, "PATH": f"{OPENUSD}:{os.environ['PATH']}"},
                          capture_output=True, text=True, timeout=600)
    assert done.returncode == 0 and "Warning" not in done.stderr, done.stdout + done.stderr
    return done.stdout


def checked(scene):
    assert "Success!" in run("usdchecker", "--strict", scene)
    return scene


def built(campus, folder):
    cnuas("facility", "build", campus, "-o", folder / "campus.usda")
    return checked(folder / "campus.usda")


def ask(scene, expression):
    """Evaluates it in OpenUSD's Python, which has `stage` and its `prims`."""
    return json.loads(run("python", "-c", "import json, sys; from pxr import Usd, UsdGeom, UsdLux, UsdShade\n"
                          "stage = Usd.Stage.Open(sys.argv[1]); prims = list(stage.Traverse())\n"
                          f"print(json.dumps({expression}))", scene))


def test_the_example_has_instanced_racks_with_their_power_and_all_that_a_renderer_needs(tmp_path):
    facts = ask(built(CAMPUS, tmp_path), """{
        "units": [UsdGeom.GetStageMetersPerUnit(stage), UsdGeom.GetStageUpAxis(stage)],
        "racks": sum(p.IsInstance() and p.GetParent().GetName().startswith(("Row", "Rack")) for p in prims),
        "prototypes": len(stage.GetPrototypes()),
        "rated": sum(p.GetAttribute("cnuas:ratedPowerW").Get() for p in prims
                     if p.GetName().startswith("Rack") and p.HasAttribute("cnuas:ratedPowerW")),
        "campus": stage.GetDefaultPrim().GetAttribute("cnuas:itPowerW").Get(),
        "cameras": sum(p.IsA(UsdGeom.Camera) for p in prims),
        "lights": sum(p.HasAPI(UsdLux.LightAPI) for p in prims),
        "bare": sum(p.IsA(UsdGeom.Gprim) and not UsdShade.MaterialBindingAPI(p).ComputeBoundMaterial()[0]
                    for p in stage.Traverse(Usd.TraverseInstanceProxies())),
        "size": [round(side) for side in UsdGeom.BBoxCache(0, ["default"]).ComputeWorldBound(
            stage.GetPrimAtPath("/Campus/Buildings/DC3")).ComputeAlignedRange().GetSize()]}""")
    assert facts == {"units": [1, "Z"], "racks": 1920, "prototypes": 10, "rated": 230.4e6, "campus": 230.4e6,
                     "cameras": 7, "lights": 2, "bare": 0, "size": [221, 257, 9]}


def test_any_name_is_safe(tmp_path):
    names = ask(built(hostile_campus(tmp_path), tmp_path),
                "[p.GetDisplayName() or p.GetName() for p in prims if p.HasAttribute('cnuas:itPowerW')]")
    assert names[:7] == [HOSTILE_SHOWN] * 3 + ["2 a", "2-a", "Roof", "Plan"] and len(names) == 20


def test_the_python_api_reads_a_mains_cut_back(make_lab):
    lab = make_lab("--manage", "--blades", "a0")
    scene = checked(record_mains_cut(lab))
    paths = [".cnuas:mainsOk", "/PSU0.cnuas:outputPowerW", "/BBU0.cnuas:chargePercent",
             "/BBU5.cnuas:voltageV", "/AmberLamp.visibility"]
    moments = ask(scene, f"[[stage.GetAttributeAtPath('{SHELF}' + path).Get(time) for path in {paths}]"
                         f" for time in stage.GetAttributeAtPath('{SHELF}{paths[2]}').GetTimeSamples()]")
    assert (moments[0][0], moments[0][2], moments[0][4]) == (True, 100, "invisible")
    assert any(not mains and watts == 0 and charge < 100 and lamp == "inherited"
               for mains, watts, charge, _, lamp in moments)
    assert moments[0][3] > 40 and moments[-1][3] is None

    bridge, scene, _ = start_bridge(lab, "killed.usda")
    bridge.kill()
    checked(scene)


def test_usdrecord_draws_it(tmp_path):
    run("xvfb-run", "-a", "usdrecord", "--camera", "Overview", "--disableCameraLight",
        built(CAMPUS, tmp_path), tmp_path / "campus.png")
    # An empty frame of this size packs into a few kB.
    assert (tmp_path / "campus.png").stat().st_size > 100_000
