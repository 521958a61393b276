"""A scenario, and a run of it, as layers that open on their own."""

import json
import shutil

import numpy as np
import pytest
from pxr import Usd, UsdValidation

from real2sim import (
    CLASSES,
    InputError,
    Scenario,
    SceneStage,
    Sensors,
    compile_scenario,
    export_dataset,
    simulate_scene,
)
from real2sim.scenario.loop.senses import LoopMoment
from real2sim.scenario.results.layers import write_run
from real2sim.scenario.venue.mapping import Survey
from tests.scenario.street import lead


@pytest.fixture(scope="module")
def crash(play, tmp_path_factory):
    """An episode at night, what it showed at 0.5 s and at its end, and its layer."""
    episode, shown = (
        play.begin(actors=lead(speed=0), ego={"speed": 12}, aftermath=0.5, weather="night", seed=5),
        {},
    )
    while not episode.done:
        episode.order([0.02, 0])
        episode.step()
        if episode.done or episode.glances == 10:
            shown[episode.time] = (moment := LoopMoment(episode)).picture("front").rgb, moment.sweep("roof")
    return episode, shown, write_run(episode, tmp_path_factory.mktemp("run"), "test")


def test_a_runs_layer_shows_what_the_policy_saw(crash, caplog):
    _, shown, layer = crash
    sensors = Sensors(layer, seed=5)
    assert (sensors.cameras, sensors.lidars) == (("front",), ("roof",)) and not caplog.records
    for time_s, (rgb, _) in shown.items():
        assert np.abs(sensors.at(time_s).picture("front").rgb.astype(int) - rgb).mean() < 0.1 * rgb.mean()
    live, again = shown[0.5][1], sensors.at(0.5).sweep("roof")
    assert len(again.points) == pytest.approx(len(live.points), rel=0.01)
    np.testing.assert_allclose(again.world_from_lidar, live.world_from_lidar, atol=1e-4)


def test_only_the_chase_camera_sees_the_ego_and_it_is_no_label(crash):
    moment = Sensors(crash[2], weather="clear").at(0.5)
    shares = [
        (moment.picture(name, size=(160, 90)).classes == CLASSES.index("ego")).mean()
        for name in ("front", "chase")
    ]
    assert shares[0] == 0 and shares[1] > 0.04
    assert "ego" not in [box.actor for box in moment.boxes] and "car_parked" in [
        box.actor for box in moment.boxes
    ]


def test_a_run_exports_its_own_steps_with_its_collision(crash, tmp_path):
    episode, _, layer = crash
    export = export_dataset(layer, tmp_path, format="coco", weather="clear")
    assert export.frames == episode.glances // 2 + 1
    assert "car_lead" in json.dumps(
        [json.loads(path.read_text()) for path in tmp_path.rglob("collisions.json")]
    )
    ego = next(each for each in Sensors(layer).collisions() if each.actor == "ego")
    assert (ego.time, ego.delta_v) == pytest.approx((episode.hit_time, episode.scores().delta_v))


def test_a_compiled_scenario_is_valid_moves_with_its_scene_and_crashes_when_simulated(street_scene, tmp_path):
    (tmp_path / "a").mkdir()
    scene = shutil.copy(street_scene, tmp_path / "a")
    runner = {"who": "new pedestrian", "start": {"ahead": 40, "lane": "right_edge"}, "do": "cross"}
    scenario = Scenario(actors=lead(speed=0) | {"<a b>": runner}, weather="rain", rig="sedan", crash="stop")
    compile_scenario(scenario, tmp_path / "a/scenario.usda", scene=scene)
    layer = (tmp_path / "a").rename(tmp_path / "b") / "scenario.usda"
    checks = UsdValidation.ValidationRegistry().GetOrLoadAllValidators()
    assert [
        e.GetMessage() for e in UsdValidation.ValidationContext(checks).Validate(Usd.Stage.Open(str(layer)))
    ] == []
    stage = SceneStage.open(layer)
    assert stage.weather().rain and len(stage.camera_names) == 6
    walker = stage.actor("_a_b_")
    assert np.abs(walker.gaussians(1.0).means - walker.gaussians(1.3).means).max() > 0.1

    simulation = simulate_scene(layer, tmp_path / "crash.usda", start=1.2, duration=0.5, actors=["ego"])
    assert simulation.body("ego").touched == ("car_lead",)
    crashed = SceneStage.open(simulation.layer)
    eye = (
        np.linalg.inv(crashed.actor("ego").world_from_body(1.7))
        @ crashed.view("front", 1.7).world_from_camera
    )
    np.testing.assert_allclose(eye[:3, 3], (0.7, 0, 1.2), atol=1e-4)
    with pytest.raises(InputError, match="is a scenario's own layer"):
        Survey(stage)
