"""The route, lanes and areas that a scene gives, and a user's corrections of them."""

from dataclasses import replace

import numpy as np
import pytest
from pxr import Gf, Usd
from scipy.spatial.transform import Rotation

from real2sim import InputError, SceneStage, map_roads
from real2sim.scenario.venue.mapping import Survey
from real2sim.scene.lines import Line
from real2sim.scene.poses import Trajectory, rigid
from real2sim.stage.write import write_scene
from tests.scenario.street import KERB, TIMES, Player, lead, street, way_of
from tests.scenes import flat_road


def test_a_line_measures_along_a_bend_and_past_its_ends():
    line = Line(20j - 20j * np.exp(1j * np.linspace(0, np.pi / 2, 200)), smoothing=1.0)
    assert line.length == pytest.approx(10 * np.pi, abs=0.02)
    assert line.curvatures(15.0) == pytest.approx(1 / 20, rel=0.01)
    for along, left in [(15.0, 2.0), (-4.0, -1.0), (40.0, 3.0)]:
        assert line.locate(complex(line.at(along, left))) == pytest.approx((along, left), abs=0.05)


def test_the_road_runs_from_kerb_to_kerb_with_the_lanes_that_were_driven(street_scene):
    road = (survey := Survey(SceneStage.open(street_scene))).road
    np.testing.assert_allclose(road.room(survey.start + np.arange(40.0)), KERB, atol=0.4)
    lanes = sorted((round(left, 1), same_way) for left, same_way, _ in road.lanes_beside(survey.start + 5))
    assert lanes == [(-3.3, True), (3.3, False)]
    assert [road.observed.holds(place) for place in (20 + 3j, 55, 70, 20 + 6j, -8)] == [
        True,
        True,
        False,
        False,
        False,
    ]


def test_ground_that_cameras_saw_from_near_by_is_observed(tmp_path):
    scene = street()
    x, y = np.mgrid[0:90:0.3, -9:9:0.3].reshape(2, -1)
    ground = scene.background.select(np.zeros(len(x), int))
    means = np.column_stack([x, y, 0 * x]).astype(np.float32)
    eyes = np.array([(0, 0, 1.6), (48, 0, 1.6)], np.float32) - means[:, None]
    write_scene(replace(scene, background=replace(ground, means=means, seen_from=eyes)), tmp_path / "s.usdz")
    observed = Survey(SceneStage.open(tmp_path / "s.usdz")).road.observed
    assert [observed.holds(place) for place in (20 + 8j, 65, 71, 20 + 11j)] == [True, True, False, False]


def test_a_corrected_route_and_lane_are_what_runs_use(street_scene, tmp_path):
    stage = Usd.Stage.Open(str(map_roads(street_scene, tmp_path / "roads.usda")))
    assert (tmp_path / "roads.png").is_file()
    for prim in stage.GetPrimAtPath("/World/RoadMap").GetChildren():
        if prim.GetName().startswith(("Route", "Lane")):
            points = prim.GetAttribute("points")
            points.Set([point + Gf.Vec3f(0, 0.8, 0) for point in points.Get()])
    stage.Save()
    episode = Player(tmp_path / "roads.usda")(duration=1, actors=lead(lane="right"))
    assert way_of(episode, "ego")[-1].imag == pytest.approx(0.8, abs=0.03)
    assert way_of(episode, "car_lead")[-1].imag == pytest.approx(-2.5, abs=0.03)

    stage.GetAttributeAtPath("/World/RoadMap/Route.points").Set([Gf.Vec3f(0)])
    with pytest.raises(InputError, match="RoadMap/Route: needs 2 points or more"):
        _ = Survey(SceneStage(stage)).route


def test_replay_follows_a_recorded_bend_stop_and_start(tmp_path):
    speeds = np.interp(TIMES, (0, 2, 3, 6), (6, 0, 0, 5))
    angles = np.append(0, np.cumsum((speeds[1:] + speeds[:-1]) / 20)) / 15
    places = 15j - 15j * np.exp(1j * angles)
    poses = rigid(
        Rotation.from_euler("z", angles[:, None]), np.column_stack([places.real, places.imag, 0 * angles])
    )
    scene = replace(street(), actors=(), road=flat_road(), ego=Trajectory(TIMES, poses))
    write_scene(scene, tmp_path / "bend.usdz")
    episode = Player(tmp_path / "bend.usdz")(duration=6)
    way = way_of(episode, "ego")[::2]
    assert np.abs(np.abs(way - 15j) - 15).max() < 0.15
    assert np.abs(way - places).max() < 1.0


def test_a_stage_in_centimetres_with_y_up_runs_alike(composer_file):
    episode = Player(composer_file)(duration=0.5, actors={"van_0": {"do": "brake"}})
    assert episode.scores().progress == pytest.approx(1.5, abs=0.05)
    assert next(agent for agent in episode.others if agent.name == "van_0").speed < 2
