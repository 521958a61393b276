"""Kit's timeline as the simulation's clock."""

import threading
from importlib import import_module

import numpy as np
import pytest
from pxr import Sdf, Usd

from real2sim import SceneStage, simulate_scene
from real2sim.physics.run import DEFAULT_CELL, Run
from tests.editor.driving import text_of, until
from tests.kit.crash import END, actor, line_up, make_instance, place_of, play_to_the_end

pytestmark = pytest.mark.usefixtures("coarse_physics")


@pytest.fixture
def lined_up(kit, scene_file):
    kit.new_stage("Y", 0.01, scene_file.with_name("shot.usda"))
    kit.posted.clear()  # That it has no splats yet.
    kit.execute("Real2SimImport", path=str(scene_file))
    make_instance(kit, "car_1", scene_file)
    line_up(kit)
    return kit


def crashing(kit):
    kit.timeline.play()
    kit.until(lambda: len(kit.editor.playback.simulated) == 2)
    return kit.editor.playback


@pytest.mark.parametrize(
    ("frame_seconds", "snap"), [((1 / 144,), None), ((1 / 24,), 24), ((0.003, 0.09, 0.017), None)]
)
def test_ticked_and_baked_results_are_equal_at_any_frame_rate(
    lined_up, tmp_path, monkeypatch, frame_seconds, snap
):
    monkeypatch.setattr("real2sim.editor.take.DEFAULT_CELL", DEFAULT_CELL)
    kit, shown = lined_up, {}
    kit.timeline._snap = snap
    kit.stage.GetRootLayer().Export(str(tmp_path / "copy.usda"))
    offline = SceneStage.open(
        simulate_scene(tmp_path / "copy.usda", tmp_path / "cli.usda", duration=END).layer
    )

    def record():
        now = kit.editor.playback.time
        shown[now] = [actor(kit, name).world_from_body(now) for name in ("van_0", "car_1")]

    play_to_the_end(kit, frame_seconds, record)
    record()
    assert len(shown) > 2 and max(shown) == pytest.approx(END)
    for time_s, poses in shown.items():
        expected = [offline.actor(name).world_from_body(time_s) for name in ("van_0", "car_1")]
        np.testing.assert_allclose(poses, expected, atol=1e-3)  # A bake interpolates between its keys.

    import_module("real2sim.kit.outputs").bake(kit.editor, tmp_path)
    kit.settle()
    ours, theirs = (Sdf.Layer.FindOrOpen(str(tmp_path / name)) for name in ("crash.usdc", "cli.usdc"))
    assert ours.ExportToString().partition("\n)\n")[2] == theirs.ExportToString().partition("\n)\n")[2] != ""


def test_a_bake_is_saved_with_the_stage_and_can_be_undone(lined_up, tmp_path):
    kit, before = lined_up, text_of(lined_up.stage)
    (tmp_path / "crash.usdc").write_text("an earlier one")
    import_module("real2sim.kit.outputs").bake(kit.editor, tmp_path)
    kit.settle()
    assert (tmp_path / "crash.usdc").read_text() == "an earlier one"
    assert kit.posted == [f"Real2Sim: the crash was baked to {tmp_path / 'crash_2.usdc'}"]
    play_to_the_end(kit)
    assert kit.editor.playback.take is None and place_of(kit, "car_1", END)[0] > 15.5
    kit.stage.GetRootLayer().Export(str(tmp_path / "saved.usda"))
    reopened = SceneStage(Usd.Stage.Open(str(tmp_path / "saved.usda")))
    np.testing.assert_allclose(
        reopened.actor("car_1").world_from_body(END)[:3, 3], place_of(kit, "car_1", END)
    )
    kit.execute("Real2SimDetachBake")
    assert place_of(kit, "car_1", END)[0] == pytest.approx(15)
    kit.undo()
    kit.undo()
    assert text_of(kit.stage) == before


def test_a_step_that_overruns_holds_the_timeline_and_not_the_app(lined_up, monkeypatch):
    kit, released, step = lined_up, threading.Event(), Run.run_to
    monkeypatch.setattr(Run, "run_to", lambda run, tick: (released.wait(), step(run, tick)))
    kit.timeline.play()
    try:
        kit.frames(200)
        assert (kit.timeline.get_current_time(), kit.timeline.is_playing()) == (0, True)
    finally:
        released.set()

    def compare():
        assert not kit.timeline.is_playing() or kit.timeline.get_current_time() == kit.editor.playback.time

    kit.until(lambda: compare() or kit.editor.playback.time > 0.15)


def test_a_crash_that_ends_ahead_of_the_timeline_does_not_step_back(lined_up):
    kit, shown = lined_up, []
    playback = crashing(kit)
    playback.seek(END)
    until(lambda: not playback.playing, kit.editor.update)
    assert kit.timeline.get_current_time() < END - 0.05
    kit.until(lambda: shown.append((playback.time, playback.busy)) or not kit.timeline.is_playing())
    assert set(shown) == {(END, False)}


def test_a_paused_crash_can_be_scrubbed_and_played_on(lined_up):
    kit = lined_up
    play_to_the_end(kit)
    at_the_end = place_of(kit, "car_1", END)
    kit.timeline.set_current_time(0.01)
    kit.settle()
    assert (kit.editor.playback.time, kit.timeline.get_current_time()) == (0.01, 0.01)
    assert place_of(kit, "car_1", 0.01)[0] == pytest.approx(15)
    play_to_the_end(kit)
    np.testing.assert_array_equal(place_of(kit, "car_1", END), at_the_end)


def test_a_looping_timeline_replays_the_same_take(lined_up):
    kit = lined_up
    kit.timeline._looping = True
    playback = crashing(kit)
    take = playback.take
    for _ in range(2):
        kit.until(lambda: playback.time > 0.2)
        kit.until(lambda: playback.time < 0.15)
    assert playback.take is take and kit.timeline.is_playing()


def test_an_edit_during_a_crash_pauses_kit_where_play_began(lined_up):
    kit = lined_up
    kit.timeline.set_current_time(0.02)
    crashing(kit)
    kit.use_gizmo(by=(10, 0, 0))
    kit.settle()
    assert (kit.timeline.is_playing(), kit.timeline.get_current_time()) == (False, 0.02)
    assert kit.editor.playback.simulated == ()


def test_without_physics_or_without_splats_the_timeline_runs_freely(lined_up):
    kit = lined_up
    kit.editor.playback.simulates = False
    kit.timeline.play()
    kit.frames(12)
    assert kit.timeline.get_current_time() == kit.editor.playback.time == pytest.approx(0.2)
    kit.new_stage()
    kit.timeline.play()
    kit.frames(12)
    assert (kit.timeline.get_current_time(), kit.posted) == (pytest.approx(0.2), [])


def test_another_timelines_events_are_ignored(lined_up):
    lined_up.events._dispatch("omni.timeline:timeline:play", timeline="preview")
    assert lined_up.editor.playback.take is None
