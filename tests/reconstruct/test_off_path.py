"""The built-in street, recorded with noisy poses and boxes, and seen from where nothing was recorded."""

from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from pxr import Gf, UsdGeom

from real2sim import (
    SceneStage,
    evaluate_scene,
    open_renderer,
    read_log,
    reconstruct_scene,
    render_scene,
)
from real2sim.logs.plain.writer import write_log
from real2sim.scene.gaussians import Provenance
from real2sim.synthetic.materials import Label
from real2sim.synthetic.noise import with_noise
from real2sim.synthetic.record import camera_view
from real2sim.synthetic.street import Street
from tools.benchmarks.off_path import moved

TIME = 0.7


@pytest.fixture(scope="module")
def noisy_log(street_log, tmp_path_factory):
    folder = tmp_path_factory.mktemp("noisy") / "log"
    write_log(with_noise(read_log(street_log), 0), folder, generator="a test")
    return folder


@pytest.fixture(scope="module")
def scene(noisy_log):
    return reconstruct_scene(
        noisy_log, noisy_log.with_name("s.usdz"), holdout=4, steps=900, bodywork=False
    ).scene


@pytest.fixture(scope="module")
def street():
    return Street()


@pytest.mark.parametrize("place", [(1.5, 0.0), (-1.5, 0.0), (0.0, 0.6)])
def test_markings_stay_sharp_and_in_place(scene, street, street_log, place):
    stage, camera = SceneStage.open(scene), read_log(street_log).cameras[0]
    truth = street.look(moved(camera_view(street, camera.lens, camera.ego_from_camera, TIME), *place), TIME)
    drawn = open_renderer().render(stage.snapshot(TIME), moved(stage.view("front", TIME), *place)).rgb
    road = (truth.classes == Label.ROAD) & (truth.depth < 20)
    ours, true = (picture[road][:, 0] > 165 for picture in (drawn, truth.picture))
    assert true.sum() > 40
    assert (ours & true).sum() / (ours | true).sum() > 0.7


def test_noisy_boxes_are_refined_and_their_car_is_sharp(scene, noisy_log, street_log):
    stage, noisy, true = SceneStage.open(scene), read_log(noisy_log), read_log(street_log)

    def from_the_camera(log):
        cameras = log.ego.at(log.frame_times) @ log.cameras[0].ego_from_camera
        return (np.linalg.inv(cameras) @ log.tracks[0].trajectory.at(log.frame_times))[:, :3, 3]

    cameras = [stage.view("front", time).world_from_camera for time in true.frame_times]
    refined = (
        np.linalg.inv(cameras) @ [stage.actor("car_0").world_from_body(time) for time in true.frame_times]
    )[:, :3, 3]
    before, after = (
        np.std(each - from_the_camera(true), axis=0)[[0, 2]] for each in (from_the_camera(noisy), refined)
    )
    assert (before > 0.12).all() and (after < 0.05).all()
    assert evaluate_scene(scene, noisy_log).cameras["front"].actor_psnr > 24


def test_the_road_is_one_flat_layer_that_goes_on_beyond_what_was_seen(scene):
    stage = SceneStage.open(scene)
    background = stage.background()[0].gaussians
    rises = background.means[:, 2] - stage.ground().heights(background.means[:, :2])
    lane = (np.abs(background.means[:, 1]) < 1) & (rises < 0.5)
    ahead, behind = (lane & (np.abs(background.means[:, 0] - x) < 3) for x in (9, -8))
    assert np.quantile(np.linalg.norm(background.axes()[ahead, 2], axis=1), 0.9) < 0.005
    assert np.quantile(np.abs(rises[ahead] - np.median(rises[ahead])), 0.9) < 0.02
    assert behind.sum() > 10 and (background.provenance[behind] == Provenance.INFERRED).all()


def test_trust_is_high_on_the_path_and_low_looking_back(scene, tmp_path):
    stage = SceneStage.open(scene)
    back = UsdGeom.Camera.Define(stage.stage, "/World/Ego/back")
    back.AddTranslateOp().Set(Gf.Vec3d(0, 0, 1.6))
    back.AddRotateXYZOp().Set(Gf.Vec3f(90, 0, 90))
    try:
        render_scene(
            stage, tmp_path, frames=slice(0, 1), cameras=["front", "back"], outputs=["trust"], size=(192, 108)
        )
    finally:
        stage.stage.RemovePrim(back.GetPath())
    ahead, behind = (np.array(Image.open(tmp_path / name / "trust/000000.png")) for name in ("front", "back"))
    assert ahead.mean() > 230 and behind.mean() < 25


def test_a_map_far_from_its_origin_gives_the_same_pictures(street_log, tmp_path):
    log, pictures = read_log(street_log), []
    for name, origin in (("near", (0, 0, 0)), ("far", (500_000, 4_000_000, 0))):
        write_log(replace(log, origin=origin, cameras=log.cameras[:1]), tmp_path / name, generator="a test")
        options = {"steps": 40, "frames": slice(0, 4), "bodywork": False}
        stage = SceneStage.open(
            reconstruct_scene(tmp_path / name, tmp_path / f"{name}.usdz", **options).scene
        )
        pictures.append(
            open_renderer().render(stage.snapshot(0.2), stage.view("front", 0.2)).rgb.astype(float)
        )
    assert np.abs(pictures[0] - pictures[1]).mean() < 1


def test_an_inverted_lidar_and_a_box_without_a_return_are_named(street_log, tmp_path, caplog):
    log = read_log(street_log)
    lidar = replace(log.lidars[0], ego_from_lidar=np.linalg.inv(log.lidars[0].ego_from_lidar))
    raised = log.tracks[0].trajectory.world_from_body.copy()
    raised[:, 2, 3] += 4
    aloft = replace(
        log.tracks[0], id="aloft", trajectory=replace(log.tracks[0].trajectory, world_from_body=raised)
    )
    write_log(replace(log, lidars=(lidar,), tracks=(aloft,)), tmp_path / "log", generator="a test")
    options = {"steps": 1, "frames": slice(0, 2), "cameras": ["front"], "bodywork": False}
    reconstruct_scene(tmp_path / "log", tmp_path / "s.usdz", **options)
    assert "LiDAR lidar looks inverted" in caplog.text
    assert "no LiDAR return falls in the boxes of car aloft" in caplog.text
