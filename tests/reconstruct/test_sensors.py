"""Sweeps that take time, a vehicle's own body in the picture, and images that do not fit in memory."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial import KDTree

from real2sim import SceneStage, evaluate_scene, open_renderer, read_log, reconstruct_scene
from real2sim.logs.model import Capture
from real2sim.logs.plain.writer import write_log
from real2sim.logs.sweeps import steady_sweep
from real2sim.reconstruct.body_mask import body_mask
from real2sim.reconstruct.evidence import lazy_evidence
from real2sim.reconstruct.recording import load, select
from real2sim.scene.poses import transform_points
from real2sim.scene.rigs import mask_on
from real2sim.synthetic import record
from real2sim.synthetic.street import Street


def bonnet(lens):
    across, down = np.moveaxis(lens.pixel_centres() / (lens.width, lens.height), -1, 0)
    return down > 0.82 + 0.5 * (across - 0.5) ** 2


def with_bonnet(camera, masked=False):
    def painted(capture):
        return np.where(bonnet(camera.lens)[..., None], np.uint8([20, 40, 200]), capture.load())

    images = {frame: replace(each, load=partial(painted, each)) for frame, each in camera.images.items()}
    mask = Capture(0.0, Path(), lambda: np.dstack([np.uint8(255 * bonnet(camera.lens))] * 3))
    return replace(camera, images=images, mask=mask if masked else None)


def found_mask(log, camera):
    return body_mask(log, camera, list(camera.images), lambda frame: camera.images[frame].load())


def test_a_turning_lidars_sweep_is_brought_to_its_frames_time():
    street = Street()
    log = record.street_log(street, 12, (320, 180), Path(), rolling=True)
    mounting, time = log.lidars[0].ego_from_lidar, log.frame_times[6]

    def misses(points):
        """How far each is from the surface that lay in its direction at the frame's time."""
        local = transform_points(np.linalg.inv(mounting), points)
        local = local[np.linalg.norm(local, axis=1) < 25]
        true = street.sweep(
            street.ego_motion(time) @ mounting, local / np.linalg.norm(local, axis=1)[:, None], time
        )
        return KDTree(true[:, :3]).query(local)[0]

    skewed = replace(log, lidars=(replace(log.lidars[0], turn_seconds=0.0),))
    corrected, raw = (np.quantile(misses(steady_sweep(each, 6)), 0.9) for each in (log, skewed))
    assert corrected < 0.01 and raw > 0.05

    def on_the_lead_car(each):
        lead = log.tracks[1]
        box_from_ego = np.linalg.inv(lead.trajectory.at(time)) @ log.ego.at(time)
        points = steady_sweep(each, 6)
        local = transform_points(box_from_ego, points)
        return points[
            (np.abs(local[:, :2]) < np.add(lead.size[:2], 0.4) / 2).all(axis=1) & (local[:, 2] > 0.3)
        ]

    assert (
        np.median(misses(on_the_lead_car(log)))
        < 0.003
        < np.median(misses(on_the_lead_car(replace(log, tracks=()))))
    )


def test_a_bonnet_is_found_and_an_open_road_has_none(street_log):
    log = read_log(street_log)
    assert [found_mask(log, camera) for camera in log.cameras] == [None] * 3
    camera = with_bonnet(log.cameras[0])
    found, true = mask_on(found_mask(log, camera), camera.lens), bonnet(camera.lens)
    assert found[true].mean() > 0.98
    assert found[~true].mean() < 0.05


def test_the_kitti_cameras_see_no_bonnet(kitti_drive):
    log = read_log(kitti_drive)
    assert [found_mask(log, camera) for camera in log.cameras] == [None] * 2


def test_a_masked_bonnet_is_neither_learned_nor_scored(street_log, tmp_path):
    log = read_log(street_log)
    camera = with_bonnet(log.cameras[0], masked=True)
    write_log(replace(log, cameras=(camera,)), tmp_path / "log", generator="a test")
    scene = reconstruct_scene(tmp_path / "log", tmp_path / "s.usdz", steps=120, bodywork=False).scene
    stage = SceneStage.open(scene)
    drawn = open_renderer().render(stage.snapshot(0.4), stage.view("front", 0.4)).rgb.astype(float)
    assert np.abs(drawn - log.cameras[0].images[4].load())[bonnet(camera.lens)].mean() < 15
    assert evaluate_scene(scene, tmp_path / "log").psnr > 23


def test_little_memory_keeps_few_images_and_changes_nothing(street_log, tmp_path):
    log, loads = read_log(street_log), []

    def counted(capture):
        return replace(capture, load=lambda: loads.append(capture) or capture.load())

    cameras = tuple(
        replace(c, images={frame: counted(each) for frame, each in c.images.items()}) for c in log.cameras
    )
    for memory, again in ((1.0, False), (1e-6, True)):
        evidence = lazy_evidence(
            load(replace(log, cameras=cameras), select(log, None, None, None, 1), memory)
        )
        list(evidence)
        loads.clear()
        list(evidence)
        assert bool(loads) == again
    options = {"steps": 45, "frames": slice(0, 7), "actors": False, "device": "cpu"}
    scenes = [
        reconstruct_scene(street_log, tmp_path / f"{gb}.usdz", memory=gb, **options).scene for gb in (1, 1e-6)
    ]
    assert np.array_equal(
        *(SceneStage.open(scene).snapshot(0.0).parts[0].gaussians.means for scene in scenes)
    )


def test_a_scene_is_trained_through_a_fisheye_and_a_rolling_shutter(tmp_path):
    log = record.synthesize_log(tmp_path / "log", frames=6, size=(192, 108), lens="fisheye", rolling=True)
    scene = reconstruct_scene(
        log, tmp_path / "s.usdz", steps=300, holdout=4, cameras=["front"], bodywork=False
    ).scene
    stage, recorded = SceneStage.open(scene), read_log(log).cameras[0].lens
    view = stage.view("front", 0.0)
    assert (view.lens.model, view.lens.distortion, view.lens.readout) == (
        recorded.model,
        recorded.distortion,
        (0, 0.03),
    )
    assert view.travel[[0, -1], 2, 3] == pytest.approx((-0.083, 0.083), abs=0.01)
    assert evaluate_scene(scene, log).psnr > 24
