from dataclasses import replace

import numpy as np
import pytest

from real2sim.logs.read import read_log
from real2sim.synthetic.noise import with_noise
from real2sim.synthetic.record import street_log
from real2sim.synthetic.street import Street
from real2sim.tracking.finding import find_tracks
from tests.tracking.boxworld import BUS, CAR, PERSON, VAN, Thing, along, box_log, posts
from tools.benchmarks.track_scores import false_tracks, matches, moves


def found_in(log, unread=()):
    return find_tracks(replace(log, tracks=()), range(len(log.frame_times)), unread)


def facing(match):
    """The median cosine between the found heading and the true one."""
    (path,) = (track.trajectory for track in match.found)
    return np.median(
        (path.world_from_body[:, :3, 0] * match.label.trajectory.at(path.times)[:, :3, 0]).sum(axis=1)
    )


def stop_and_go(time):
    return 12 + 1.5 * np.clip(time - 1.5, 0, None) ** 2, 3.5, 0.0


def corner(time):
    return 14 + 8 * np.sin(0.6 * time), -4 - 8 * (1 - np.cos(0.6 * time)), -0.6 * time


TRAFFIC = {
    "a motorway": (
        [
            Thing(CAR, along(18, 0, 31), "car"),
            Thing(VAN, along(-15, 3.5, 36), "van"),
            Thing(BUS, along(20, -3.6, 22), "bus"),
        ],
        along(0, 0, 30),
        2.0,
    ),
    "oncoming at speed": ([Thing(CAR, along(36, 3.5, 25, np.pi), "car")], along(0, 0, 20), 1.4),
    "waiting, then leaving": ([Thing(CAR, stop_and_go, "car")], along(0, 0), 4.0),
    "a tight corner": ([Thing(CAR, corner, "car")], along(0, 0, 4), 2.5),
    "behind a hoarding": (
        [Thing(CAR, along(20, -12, 8, np.pi / 2), "car"), Thing((0.3, 5, 3), along(12, 0))],
        along(0, 0),
        3.0,
    ),
    "people who brush past each other": (
        [Thing(PERSON, along(6 + 4 * k, 5 + 0.6 * k, 1.3, np.pi * k), "pedestrian") for k in (0, 1)],
        along(0, 0, 5),
        3.0,
    ),
    "people who pass each other": (
        [
            Thing(PERSON, along(8, -2, 1.4, np.pi / 2), "pedestrian"),
            Thing(PERSON, along(8.7, 2, 1.3, -np.pi / 2), "pedestrian"),
        ],
        along(0, 0),
        3.0,
    ),
}


@pytest.mark.parametrize("name", TRAFFIC)
def test_each_mover_is_one_track_of_its_class(name):
    things, ego, seconds = TRAFFIC[name]
    log = box_log(things + posts(40), ego, seconds)
    found = found_in(log)
    assert len(found) == len(log.tracks)
    for match in matches(log, found):
        assert [track.label for track in match.found] == [match.label.label]
        assert match.share >= 0.9
        assert facing(match) > 0.98


def test_walls_and_posts_and_the_shadows_on_them_are_nothing():
    walls = [
        Thing((50, 0.3, 2.0), along(15, 6)),
        Thing((4.5, 0.25, 1.5), along(12, -5)),
        Thing((0.4, 0.4, 3), along(9, 3)),
    ]
    assert not found_in(box_log(walls + posts(30), along(0, 0, 8), 1.5))


def test_the_street_with_drifting_poses_and_unread_sweeps(tmp_path):
    true = street_log(Street(1), 16, (500, 16), tmp_path, rolling=True)
    log, unread = replace(with_noise(true, 1), tracks=true.tracks), (0, 3, 7, 11, 15)
    for frame in unread:
        log.lidars[0].sweeps[frame] = replace(log.lidars[0].sweeps[frame], load=lambda: pytest.fail("read"))
    found = found_in(log, unread)
    assert not false_tracks(log, found)
    near = [match for match in matches(log, found) if match.label.trajectory.world_from_body[0, 0, 3] < 30]
    assert sum(not moves(match.label) for match in near) >= 3
    for match in near:
        assert [track.label for track in match.found] == [match.label.label]
        assert match.misses.max() < 0.6
        assert facing(match) > 0.95


def test_the_kitti_drive(kitti_drive):
    log = read_log(kitti_drive)
    found = found_in(log, range(3, 50, 4))
    van, cyclist, _, parked = matches(log, found)
    for match in (van, cyclist, parked):
        assert [track.label for track in match.found] == [match.label.label]
        assert match.share >= 0.9
    assert not any(map(moves, false_tracks(log, found)))
