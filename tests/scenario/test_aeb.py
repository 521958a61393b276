import numpy as np
import pytest

from real2sim.scenario.loop.observation import Observer
from real2sim.scenario.policies.aeb import Aeb
from real2sim.scenario.policies.perception import Perception
from tests.scenario.street import SPEED, lead, speeds_of, way_of

CUT_IN = {"ego": {"speed": 11}, "latency": 0.1, "crash": "stop", "duration": 4}
CUT_IN["actors"] = lead(
    {"cut_in": {"seconds": 1.6}}, {"brake": {"when": {"after": 1.4}}}, lane="right", speed=6
)


@pytest.mark.parametrize("weather", ["clear", "fog", "night-rain"])
def test_it_keeps_its_speed_and_its_lane_on_a_clear_road(play, weather):
    episode = play("aeb", weather=weather, duration=5 if weather == "clear" else 2)
    assert speeds_of(episode, "ego").min() > SPEED - 0.1 and np.abs(way_of(episode, "ego").imag).max() < 0.05


def test_it_avoids_the_cut_in_that_replay_hits_and_only_by_its_sensors(play):
    class Blind(Aeb):
        def __call__(self, observation):
            return super().__call__(observation | {"lidars": {"roof": 0 * observation["lidars"]["roof"]}})

    assert [play(policy, **CUT_IN).scores().collided for policy in ("replay", "aeb", Blind)] == [
        True,
        False,
        True,
    ]


def test_it_stops_for_someone_who_runs_across(play):
    runner = {"who": "new pedestrian", "start": {"ahead": 24, "lane": "right", "facing": "across"}}
    runner["do"] = {"cross": {"speed": 2, "when": {"ttc": 1.8}}}
    keys = {"actors": {"runner": runner}, "crash": "stop", "duration": 4}
    assert [play(policy, **keys).scores().collided_with for policy in ("replay", "aeb")] == ["runner", None]


def test_it_swerves_round_what_it_cannot_stop_for(play):
    keys = {
        "actors": lead(speed=0, ahead=25, left=-1.1),
        "ego": {"speed": 19},
        "crash": "stop",
        "duration": 2,
    }
    assert play(lambda _: [0, -1], **keys).scores().collided
    episode = play("aeb", **keys)
    assert not episode.scores().collided and way_of(episode, "ego").imag.max() > 0.8


def test_images_sharpen_the_sideways_speed_that_the_lidar_gives(play):
    def error(sensors):
        runner = {
            "who": "new pedestrian",
            "start": {"ahead": 9, "lane": "right", "facing": "across", "speed": 1.1},
        }
        episode = play.begin(actors={"runner": runner}, ego={"speed": 2}, sensors=sensors)
        observer, perception, errors = Observer(episode), Perception(), []
        while episode.time < 1.5:
            seen = perception.see(
                observer.observe(), lambda places: (np.abs(places) < 10) & (places.real > 0)
            )
            errors.append(np.median(seen.velocities.imag) - 1.1)
            episode.order([0, 0])
            episode.step()
        return np.abs(errors[3:]).mean()

    assert error(["roof", "front"]) < error(["roof"]) < 0.4
