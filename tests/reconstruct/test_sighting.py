"""Cameras alone, and sky masks, against the built-in street's truth."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pytest

from real2sim import read_log
from real2sim.logs.model import Capture
from real2sim.reconstruct.bundle import adjust_bundle
from real2sim.reconstruct.evidence import lazy_evidence
from real2sim.reconstruct.features import track_features
from real2sim.reconstruct.motion import Motion
from real2sim.reconstruct.recording import checked, load, select
from real2sim.reconstruct.sighting import sight
from real2sim.reconstruct.targets import SKY, SOLID, make_target
from real2sim.scene.poses import Trajectory, rigid
from real2sim.synthetic.record import camera_view
from tests.logs.street_truth import street


def recorded(log, frames=None, holdout=None):
    selection = select(log, frames, ["front"], holdout, 1)
    recording = load(checked(log, selection), selection)
    return recording, lazy_evidence(recording)


def without_lidar(log, lift):
    """With the ego's origin `lift` metres over the road, as an IMU's is."""
    raised = rigid(translation=(0, 0, lift))
    cameras = [replace(c, ego_from_camera=np.linalg.inv(raised) @ c.ego_from_camera) for c in log.cameras]
    return replace(
        log, lidars=(), cameras=cameras, ego=Trajectory(log.ego.times, log.ego.world_from_body @ raised)
    )


def test_adjustment_without_lidar_keeps_the_drives_length(street_log):
    """Guessed depths once stretched it by a quarter."""
    recording, evidence = recorded(without_lidar(read_log(street_log), 0))
    adjusted = adjust_bundle(recording, track_features(recording, evidence)).ego
    assert np.abs(adjusted - recording.logged_ego)[:, :3, 3].max() < 0.05


def test_one_camera_finds_the_road_the_walls_and_the_cars(street_log):
    log = read_log(street_log)
    recording, evidence = recorded(without_lidar(log, 0.9))
    road, surfaces = sight(recording, evidence, Motion(recording, recording.logged_ego), 0)
    driven = np.array([street().ego_motion(time)[:3, 3] for time in np.linspace(0, 2, 9)])
    assert np.abs(road.height(driven[:, :2]) - driven[:, 2]).max() < 0.1
    seen = surfaces[5]
    truth = street().look(camera_view(street(), seen.grid, log.cameras[0].ego_from_camera, 0.5), 0.5)
    for cells in (truth.instances > 0, (truth.instances == 0) & (truth.depth < 40)):
        assert (np.abs(seen.depth[cells] / truth.depth[cells] - 1) < 0.1).mean() > 0.55


def test_one_image_from_a_camera_that_is_the_ego_assumes_its_height(street_log, caplog):
    recording, evidence = recorded(without_lidar(read_log(street_log), 1.65), slice(0, 1))
    road, _ = sight(recording, evidence, Motion(recording, recording.logged_ego), 0)
    assert road.height([0, 0]) == pytest.approx(0.05, abs=0.02)
    assert "1.6 m under the lowest camera" in caplog.text


@pytest.mark.parametrize("white", [255, 1])
def test_a_sky_mask_replaces_the_guess_and_a_held_out_one_is_not_read(street_log, white):
    log, read = read_log(street_log), set()

    def mask(frame):
        """Nothing that colours would suggest: a band down the left, whose width tells the frame."""
        read.add(frame)
        return np.uint8(white * (np.indices((108, 192, 3))[1] < 10 * frame))

    skies = {frame: Capture(0.0, Path(), partial(mask, frame), partial(mask, frame)) for frame in range(10)}
    recording, evidence = recorded(
        replace(log, cameras=(replace(log.cameras[0], skies=skies),)), slice(2, 7), 4
    )
    guides = [
        make_target(photo, seen, 1).guide for photo, seen in zip(recording.photos, evidence, strict=True)
    ]
    assert read == {2, 4, 5, 6}
    assert (guides[1][:, :40] == SKY).all() and not (guides[1][:, 40:] == SKY).any()
    assert (guides[1][:, 42:] >= SOLID).all()
