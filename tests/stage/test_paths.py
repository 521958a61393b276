"""Bent, re-timed and moved paths, on a road with a hill."""

from dataclasses import replace

import numpy as np
import pytest

from real2sim import Bend, Duplicate, InputError, Move, Retime, Rotate, SceneStage, Vector, edit_scene
from real2sim.scene.poses import Trajectory
from real2sim.stage.write import write_scene
from tests.scenes import box_actor, road_of, small_scene, straight_path

TIMES = np.linspace(0, 4, 41)


def hill(x, y):
    """Level along y = 0."""
    return 0.002 * np.maximum(y, 0) * np.maximum(x, 0)


@pytest.fixture
def edited(tmp_path):
    car = box_actor("car", "0", (4, 1.8, 1.4), straight_path((0, -1, 0), 6, times=TIMES))
    parked = replace(car, track_id="1", trajectory=Trajectory(TIMES[:1], car.trajectory.world_from_body[:1]))
    scene = replace(
        small_scene([car, parked]), road=road_of(hill), ego=straight_path((0, 0, 0), times=TIMES[::4])
    )
    write_scene(scene, tmp_path / "scene.usdz")
    return lambda *edits: SceneStage.open(edit_scene(tmp_path / "scene.usdz", edits, tmp_path / "edit.usda"))


def poses(scene, times=TIMES, name="car_0"):
    return np.array([scene.actor(name).world_from_body(time_s) for time_s in times])


@pytest.mark.parametrize(
    "edit", [Move("car_0", Vector(left=6)), Rotate("car_0", 15), Bend("car_0", Vector(left=6), 3.0)]
)
def test_an_edited_path_keeps_to_the_road(edit, edited):
    placed = poses(edited(edit))
    wheels = np.array([(1.4, 0.7, 0, 1), (-1.4, -0.7, 0, 1), (1.4, -0.7, 0, 1)]) @ placed.mT
    assert placed[:, 2, 3].max() > 0.15
    assert wheels[..., 2] == pytest.approx(hill(wheels[..., 0], wheels[..., 1]), abs=0.015)


def test_a_lift_stays_on_top_of_the_roads_rise(edited):
    x, y, z = poses(edited(Move("car_0", Vector(left=6, z=0.5))))[:, :3, 3].T
    assert z == pytest.approx(hill(x, y) + 0.5, abs=0.01)


def test_a_bend_moves_its_waypoint_fades_out_and_turns_the_actor_along_the_path(edited):
    placed = poses(edited(Bend("car_0", Vector(y=-2), time=2.0, span=1.5)))
    assert placed[[0, 5, 20, 35, 40], 1, 3] == pytest.approx((-1, -1, -3, -1, -1))
    ways = np.gradient(placed[:, :2, 3], axis=0)
    assert placed[:, :2, 0] == pytest.approx(ways / np.linalg.norm(ways, axis=1, keepdims=True), abs=0.02)


@pytest.mark.parametrize(("delay", "pace"), [(1.0, 1.0), (-1.0, 1.0), (0.0, 2.0), (0.5, 0.5)])
def test_a_retimed_actor_is_where_it_was_at_another_time_and_fills_the_scene(delay, pace, edited):
    scene = edited(Retime("car_0", delay, pace, time=2.0))
    assert poses(scene)[:, 0, 3] == pytest.approx(6 * (2 + (TIMES - 2 - delay) * pace), abs=1e-4)
    assert all(scene.actor("car_0").visible(time_s) for time_s in TIMES)


def test_a_copy_has_the_edited_path(edited):
    scene = edited(Bend("car_0", Vector(y=-2), 2.0), Retime("car_0", 0.5), Duplicate("car_0", name="twin"))
    assert poses(scene, name="twin") == pytest.approx(poses(scene), abs=1e-6)


@pytest.mark.parametrize(
    ("edit", "cause"),
    [(Bend("car_0", Vector(y=1), 9.0), "runs from 0 to 4 s"), (Retime("car_1", 1.0), "car_1 has no path")],
)
def test_what_has_no_such_waypoint_is_refused(edit, cause, edited):
    with pytest.raises(InputError, match=cause):
        edited(edit)
