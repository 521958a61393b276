"""A small drive, its exports, and ways to read them."""

import json
from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from real2sim import export_dataset
from real2sim.scene.beams import Beams
from real2sim.scene.lenses import Lens, LensModel
from real2sim.scene.poses import Trajectory, rigid
from real2sim.scene.rigs import RigCamera, RigLidar
from real2sim.stage.write import write_scene
from tests.scenes import EGO_FROM_CAMERA, FRAME_TIMES, LENS, box_shell, small_scene

FORMATS = ("nuscenes", "kitti", "coco")
SPAN, TIMES = slice(22, 26), FRAME_TIMES[2:6]
"""The pedestrian comes in the second of these."""
ABOVE_ROAD = 0.9
BEAMS = Beams(tuple(np.linspace(2, -20, 16)), steps=360)
FISHEYE = Lens(160, 120, 70.0, 70.0, 80.0, 60.0, LensModel.FISHEYE, readout=(0.0, 0.03))


def turned(yaw=0.0, pitch=0.0, at=(0, 0, 0)):
    return rigid(Rotation.from_euler("ZY", (yaw, -pitch), degrees=True), at)


def camera(name, lens=LENS, *, noise=0.0, mask=None, **mounting):
    return RigCamera(name, lens, turned(**mounting) @ EGO_FROM_CAMERA, noise=noise, mask=mask)


@pytest.fixture(scope="module")
def drive(tmp_path_factory):
    """The ego turns, with its origin above the road. The LiDAR is askew, and the pair not quite parallel."""
    scene, lowered = small_scene(), rigid(translation=(0, 0, -ABOVE_ROAD))
    poses = np.array([turned(-8 + 20 * time, at=(3 * time, time, ABOVE_ROAD)) for time in FRAME_TIMES])
    cameras = camera("right", yaw=0.5, at=(0, -0.5, 0)), camera("front")
    scene = replace(
        scene,
        ego=Trajectory(FRAME_TIMES, poses),
        cameras=tuple(replace(each, ego_from_camera=lowered @ each.ego_from_camera) for each in cameras),
        lidars=(RigLidar("roof", lowered @ turned(25, 2, (0.2, 0, 1.9)), replace(BEAMS, turn_seconds=0.0)),),
    )
    write_scene(scene, path := tmp_path_factory.mktemp("drive") / "scene.usdz")
    return path


@pytest.fixture(scope="module")
def exports(drive):
    return {name: export_dataset(drive, drive.parent / name, format=name, frames=SPAN) for name in FORMATS}


@pytest.fixture
def clear_file(tmp_path):
    """With a crisp van, and without the road's large discs, which fog a wide pinhole above them."""
    scene = small_scene()
    scene.background.scales[:] = 0.05
    van = replace(scene.actors[0], gaussians=box_shell(scene.actors[0].size, (0.9, 0.1, 0.1), 0.07))
    write_scene(replace(scene, actors=(van,)), tmp_path / "clear.usdz")
    return tmp_path / "clear.usdz"


def contents(folder):
    return {
        path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()
    }


def stamps(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*") if path.is_file()}


def loaded(path):
    return json.loads(path.read_text())


def table(export, name):
    return loaded(export.folder / f"v1.0-mini/{name}.json")


def reds(image):
    """[N, 2] image positions of the van."""
    red, green, _ = np.moveaxis(np.asarray(image, int), -1, 0)
    return np.argwhere(red > green + 120)[:, ::-1] + 0.5
