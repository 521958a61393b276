"""What the other actors do."""

import numpy as np
import pytest

from real2sim import InputError, SceneStage
from real2sim.scenario.format import ActorEntry
from real2sim.scenario.venue.casting import ROLES, Sighting, cast_of
from real2sim.scenario.venue.mapping import Survey
from tests.scenario.street import KERB, SPEED, lead, speeds_of, way_of

RUNNER = {"who": "new pedestrian", "start": {"ahead": 24, "lane": "right_edge"}}


def stop(observation):
    return {"acceleration": -5}


def test_roles_find_their_actors_and_none_twice(street_scene):
    scene = SceneStage.open(street_scene)
    roles = [
        "Lead Vehicle",
        "following_vehicle",
        "vehicle beside",
        "oncoming vehicle",
        "parked vehicle",
        "pedestrian",
    ]
    entries = {role: ActorEntry() for role in roles}
    entries["next"] = ActorEntry(who=["lead vehicle", "van_9", "new van"], start={"ahead": 5})
    cast = cast_of(scene, Survey(scene), entries, "")
    assert list(cast.values()) == [
        "car_lead",
        "car_behind",
        "car_gone",
        "car_oncoming",
        "car_parked",
        "pedestrian_0",
        "new van",
    ]


@pytest.mark.parametrize(
    ("label", "roles"),
    [
        ("cyclist", ["cyclist"]),
        ("wheeled_rider", ["cyclist"]),
        ("motorcycle", ["cyclist"]),
        ("bicycle_rack", []),
        ("person_sitting", ["pedestrian"]),
        ("construction_worker", ["pedestrian"]),
        ("pedestrian_sign", []),
    ],
)
def test_people_are_cast_by_their_class_in_any_data_sets_words(label, roles):
    sighting = Sighting(label, ahead=10, left=0, agreement=1, parked=False, late=False)
    assert [role for role in ("pedestrian", "cyclist") if ROLES[role](sighting)] == roles


def test_undisturbed_traffic_replays_and_outlives_its_tracks(play):
    episode, times = play(duration=5), np.arange(101) * 0.05
    assert np.abs(way_of(episode, "ego") - SPEED * times).max() < 0.1
    np.testing.assert_allclose(way_of(episode, "car_behind"), SPEED * times - 12, atol=1e-6)
    np.testing.assert_allclose(way_of(episode, "car_gone"), 30 - 3.3j + 5 * times, atol=0.05)
    np.testing.assert_allclose(way_of(episode, "car_parked"), 50 - 6j)
    scores = episode.scores()
    assert not (scores.collided or scores.others_collided or scores.off_road or scores.left_observed)


def test_recorded_traffic_stops_behind_a_slower_ego_unless_it_is_told_to_replay(play):
    episode = play(stop, duration=7)
    gap = (way_of(episode, "ego") - way_of(episode, "car_behind")).real - (4.7 + 4.25) / 2
    assert gap.min() > 1.5 and gap[-1] < 3 and speeds_of(episode, "car_behind")[-1] < 0.3
    assert play(stop, traffic="replay", crash="stop").scores().collided_with == "car_behind"


def test_a_cut_in_is_as_sudden_as_tyres_allow(play):
    episode = play(
        duration=3.5, actors=lead({"cut_in": {"seconds": 0.1, "when": {"time": 0.5}}}, lane="right", ahead=12)
    )
    way = way_of(episode, "car_lead")
    assert way[10].imag == pytest.approx(-3.3, abs=0.02) and abs(way[-1].imag) < 0.15
    sideways = np.abs(way[8:] - 2 * way[4:-4] + way[:-8]).max() / 0.2**2
    assert 3 < sideways < 0.8 * 9.81


def test_braking_takes_the_distance_that_the_road_gives(play):
    def distance(deceleration, weather):
        episode = play(
            stop, duration=3, weather=weather, actors=lead({"brake": {"deceleration": deceleration}})
        )
        return np.ptp(way_of(episode, "car_lead").real)

    assert distance(4, "clear") == pytest.approx(SPEED**2 / 8, rel=0.05)
    assert distance(12, "rain") / distance(12, "clear") == pytest.approx(1 / 0.77, rel=0.06)


@pytest.mark.parametrize(
    ("when", "begins"),
    [({"time": 1.2}, 1.2), ({"distance": 7.5}, 1.0), ({"ttc": 2}, 0.9), ({"time": 1.5, "ttc": 2}, 1.5)],
)
def test_a_trigger_fires_when_all_of_it_holds(play, when, begins):
    """The gap is 11.5 m, and closes at 4 m/s."""
    episode = play(duration=1.8, actors=lead({"brake": {"when": when}}, speed=4))
    assert 0.05 * (speeds_of(episode, "car_lead") < 3.9).argmax() == pytest.approx(begins, abs=0.06)


def test_steps_follow_each_other_and_those_that_never_begin_are_reported(play):
    steps = {"brake": {"speed": 4}}, {"follow": {"speed": 9}}, {"brake": {"when": {"ttc": 0.01}}}, "cut_in"
    episode = play(stop, duration=4, actors=lead(*steps))
    speeds = speeds_of(episode, "car_lead")
    assert speeds.min() == pytest.approx(4, abs=0.4) and speeds[-1] == pytest.approx(9, abs=0.3)
    assert episode.scores().unfired == ("lead: brake", "lead: cut_in")


def test_waypoints_are_passed_at_their_speeds_and_one_off_the_road_is_noted(play):
    points = [{"ahead": 32, "left": 3}, {"x": 48, "y": 0.5, "speed": 0}]
    episode = play(
        stop, duration=7, actors=lead({"waypoints": {"points": points}}), edits="remove car_oncoming"
    )
    way = way_of(episode, "car_lead")
    assert np.abs(way - (32 + 3j)).min() < 0.35 and abs(way[-1] - (48 + 0.5j)) < 0.7
    assert not episode.notes
    episode = play(duration=0.1, actors=lead({"waypoints": {"points": [{"ahead": 40, "left": 11}]}}))
    assert episode.notes == ["lead: a waypoint is off the drivable area"]


def test_a_vehicle_that_loses_control_spins_and_stops(play):
    episode = play(
        stop, duration=4, actors=lead({"lose_control": {"side": "left", "spin": 120, "grip": 0.4}}, ahead=10)
    )
    spinner = next(agent for agent in episode.others if agent.name == "car_lead")
    assert abs(spinner.velocity) < 0.1 and np.angle(spinner.heading) % (2 * np.pi) > np.radians(60)


def test_a_new_pedestrian_steps_off_the_kerb_and_walks_across(play):
    episode = play(
        stop, duration=8, actors={"runner": RUNNER | {"do": {"cross": {"speed": 2.5, "when": {"time": 0.5}}}}}
    )
    runner = next(agent for agent in episode.others if agent.name == "runner")
    way, heights = way_of(episode, "runner"), [pose[2, 3] for pose, _ in runner.history]
    assert way[0] == way[10] and way[0].imag < -KERB + 0.3 and way[-1].imag > KERB
    assert speeds_of(episode, "runner").max() == pytest.approx(2.5, abs=0.1) and np.ptp(way.real) < 0.05
    assert heights[80] == pytest.approx(0, abs=0.01) and heights[-1] == pytest.approx(0.13, abs=0.01)
    shapes = [shape for _, shape in runner.history]
    assert len(set(shapes)) > 10 and shapes[0] == shapes[-1]


def test_a_recorded_actor_makes_room_but_two_parts_may_not_overlap(play):
    episode = play(duration=0.1, actors=lead(ahead=31, lane="right"))
    assert episode.removed == ["car_gone"] and "car_gone is left out" in episode.notes[0]
    with pytest.raises(InputError, match="the ego and lead start inside each other"):
        play.begin(actors=lead(ahead=2))
