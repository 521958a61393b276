"""The extension in a headless app, from start-up to reload."""

import gc
import logging
import subprocess
import sys
import threading
import weakref
from pathlib import Path

import numpy as np
import pytest
from pxr import Sdf

from tests.editor.driving import text_of
from tests.kit.crash import END, actor, line_up, make_instance, place_of, play_to_the_end
from tests.kit.stand_ins.app import NOTIFICATIONS, PLACEMENT
from tests.kit.stand_ins.kernel import alive
from tests.kit.stand_ins.windows import HydraSettings

TIMES = (0.0, 0.4, 1.0)

pytestmark = pytest.mark.usefixtures("coarse_physics")


def traces(kit):
    """Everything that the extension could leave behind."""
    return {
        "observers": len(alive(kit.events._guards)),
        "hooks": len(alive(kit.app._manager._hooks)),
        "commands": list(kit.commands._classes),
        "callbacks": len(kit.commands._callbacks),
        "placement": kit.settings.get(PLACEMENT),
        "log handlers": list(logging.getLogger("real2sim").handlers),
        "threads": {
            t for t in threading.enumerate() if t.name.startswith(("real2sim-physics", "real2sim-job"))
        },
    }


@pytest.mark.parametrize(("up", "metres", "instanced"), [("Z", 1.0, False), ("Y", 0.01, True)])
def test_start_import_drag_play_stop_undo_shut_down_and_reload(headless, scene_file, up, metres, instanced):
    kit = headless
    kit.settings.set(PLACEMENT, "Selection Center")
    untouched = traces(kit)
    kit.start()
    kit.new_stage(up, metres)
    empty = text_of(kit.stage)

    kit.execute("Real2SimImport", path=str(scene_file))
    kit.frame()
    assert [a.name for a in kit.editor.actors] == ["van_0", "car_1", "pedestrian_2"]
    assert kit.timeline.get_end_time() == pytest.approx(1.03)
    np.testing.assert_allclose(place_of(kit, "van_0", 1.0), (15, 0, 0), atol=1e-5)
    for name in ("van_0", "car_1") if instanced else ():
        make_instance(kit, name, scene_file)

    line_up(kit)
    assert actor(kit, "car_1").body.IsInstanceProxy() == instanced
    np.testing.assert_allclose(place_of(kit, "car_1"), (15, 0.3, 0), atol=1e-5)
    lined_up, shape = text_of(kit.stage), actor(kit, "car_1").gaussians(0).means
    play_to_the_end(kit)
    assert place_of(kit, "car_1", END)[0] > 15.5
    assert np.abs(actor(kit, "car_1").gaussians(END).means - shape).max() > 0.01
    assert text_of(kit.stage)[1] == lined_up[1]

    kit.timeline._stop()
    kit.frame()
    assert (text_of(kit.stage), kit.editor.playback.time) == (lined_up, 0)
    kit.undo()
    kit.undo()
    assert actor(kit, "van_0").authored_velocity(0) is None
    np.testing.assert_allclose(place_of(kit, "car_1"), (14, -4, 0), atol=1e-5)
    kit.redo()
    kit.redo()
    assert text_of(kit.stage) == lined_up

    kit.timeline.play()
    kit.until(lambda: len(kit.editor.playback.simulated) == 2)
    editor = weakref.ref(kit.editor)
    kit.shut_down()
    gc.collect()
    assert (traces(kit), text_of(kit.stage), editor()) == (untouched, lined_up, None)

    kit.timeline._stop()
    kit.start()
    kit.frames(2)
    assert kit.editor.selection.name == "car_1"
    play_to_the_end(kit)
    assert place_of(kit, "car_1", END)[0] > 15.5
    for _ in range(3):
        kit.undo()
    assert (text_of(kit.stage), kit.editor.scene, kit.posted) == (empty, None, [])


def test_a_reload_of_the_whole_package_compiles_and_crashes_again(scene_file):
    """In a process of its own, since it drops the modules that other tests hold."""
    command = [sys.executable, "-m", "tests.kit.reloading", scene_file]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True, timeout=900)
    assert done.returncode == 0, done.stderr
    first, second = (line for line in done.stdout.splitlines() if line.startswith("car at"))
    assert first == second


@pytest.mark.parametrize(("up", "metres"), [("Z", 1.0), ("Y", 0.01)])
def test_the_gizmo_stands_at_a_moving_car_and_turns_its_path_about_it(kit, scene_file, up, metres):
    kit.new_stage(up, metres)
    kit.execute("Real2SimImport", path=str(scene_file))
    kit.timeline.set_current_time(1.0)
    kit.select(actor(kit, "van_0").path)
    assert kit.gizmo_position()[0] * metres == pytest.approx(15)
    kit.use_gizmo(degrees=90)
    path = [place_of(kit, "van_0", time_s) for time_s in TIMES]
    np.testing.assert_allclose(path, [(15, -5, 0), (15, -3, 0), (15, 0, 0)], atol=1e-4)


def test_the_gizmos_placement_is_the_users_own_for_anything_but_an_actor(kit, scene_file):
    kit.open(scene_file)
    kit.settings.set(PLACEMENT, "Authored Pivot")
    kit.select("/World/Actors/van_0")
    assert kit.settings.get(PLACEMENT) == "Bounding Box Center"
    kit.select("/World/Road")
    assert kit.settings.get(PLACEMENT) == "Authored Pivot"
    kit.select("/World/Actors/van_0")
    kit.settings.set(PLACEMENT, "Selection Center")
    kit.frames(2)
    kit.select()
    assert kit.settings.get(PLACEMENT) == "Selection Center"


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("Real2SimDuplicate", {}),
        ("Real2SimRemove", {}),
        ("Real2SimDrop", {}),
        ("Real2SimAim", {"target": "car_1", "speed": 9.0}),
        ("Real2SimSetVelocity", {"left": 2.0}),
        ("Real2SimClearVelocity", {}),
        ("Real2SimSetMaterial", {"preset": "foam"}),
        ("Real2SimTuneMaterial", {"values": {"density": 300.0}, "zone": "rear"}),
        ("Real2SimBend", {"time": 0.5, "y": 1.0}),
        ("Real2SimRetime", {"delay": 0.2, "pace": 1.5}),
        ("Real2SimAddWall", {}),
    ],
)
def test_every_command_undoes_and_redoes(kit, scene_file, name, arguments):
    kit.new_stage("Y", 0.01)
    kit.execute("Real2SimImport", path=str(scene_file))
    kit.execute("Real2SimSetVelocity", actor="van_0", forward=3.0)
    kit.select(actor(kit, "van_0").path)
    kit.use_gizmo(by=(0, 50, 0))
    before = Sdf.Layer.CreateAnonymous()
    before.TransferContent(kit.stage.GetRootLayer())
    kit.execute(name, actor="van_0", **arguments)
    after = text_of(kit.stage)
    assert after[1] != before.ExportToString()
    kit.undo()
    assert text_of(kit.stage)[1] == before.ExportToString()
    kit.redo()
    assert (text_of(kit.stage), kit.posted) == (after, [])


def test_the_weather_and_the_rig_are_commands(kit, scene_file):
    kit.new_stage("Y", 0.01)
    kit.execute("Real2SimImport", path=str(scene_file))
    before = text_of(kit.stage)
    kit.execute("Real2SimSetWeather", preset="fog", values={"daylight": 0.5})
    kit.execute("Real2SimSetWeather", values={"rain": 3})
    kit.execute("Real2SimSetRig", rig="suv")
    assert not kit.commands.execute("Real2SimSetWeather", values={"snow": 3})[0]
    assert "snow" in kit.posted.pop()
    weather, after = kit.editor.scene.weather(), text_of(kit.stage)
    assert (weather.visibility, weather.daylight, weather.rain) == (60, 0.5, 3)
    assert kit.editor.readings.rig_name() == "suv"
    for _ in range(3):
        kit.undo()
    assert text_of(kit.stage) == before
    for _ in range(3):
        kit.redo()
    assert text_of(kit.stage) == after


def test_closing_the_stage_in_a_crash_lets_go_of_it(kit, scene_file):
    kit.new_stage()
    kit.execute("Real2SimImport", path=str(scene_file))
    line_up(kit)
    kit.timeline.play()
    kit.until(lambda: kit.editor.playback.simulated)
    kit.execute("Real2SimSetWeather", preset="night")
    assert kit.editor.readings.instant().conditions
    root = kit.stage.GetRootLayer().identifier
    kit.commands._done.clear()
    kit.context._replace(None)
    kit.frames(3)
    gc.collect()
    assert not Sdf.Layer.Find(root)
    assert not kit.commands.execute("Real2SimDrop", actor="van_0")[0]
    assert kit.posted == ["Real2Sim: no stage is open"]


@pytest.mark.parametrize("notifications", [True, False])
def test_missing_dependencies_are_named_with_the_step_that_installs_them(
    headless, monkeypatch, notifications
):
    for name in ("scipy", "av"):
        monkeypatch.setitem(sys.modules, name, None)
    if not notifications:
        headless.disable(NOTIFICATIONS)
    headless.start()
    headless.frame()
    (said,) = headless.log
    assert "lacks av, scipy" in said and "python tools/kit_install.py" in said and "--cuda" in said
    assert headless.posted == [said] * notifications
    assert "real2sim.kit.session" not in sys.modules


@pytest.mark.parametrize("built", [True, False])
def test_the_hydra_delegate_is_offered_once_it_is_built_and_kit_has_its_engine(
    kit, monkeypatch, tmp_path, built
):
    if built:
        (tmp_path / "plugInfo.json").write_text('{"Plugins": []}')
    monkeypatch.setattr("real2sim.hydra.plugin._INSTALLED", tmp_path)
    hydra = kit.enable("omni.hydra.pxr.settings", HydraSettings())
    assert hydra._renderers == ({"HdReal2SimRendererPlugin": "Real2Sim"} if built else {})
    kit.disable("omni.hydra.pxr.settings")
    assert hydra._renderers == {}
