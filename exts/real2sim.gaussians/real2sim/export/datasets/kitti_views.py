"""Any rig as KITTI's: level cameras, alone or in stereo pairs, each with a LiDAR frame that faces its way."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from real2sim.export.datasets.naming import unlikeness
from real2sim.export.datasets.platform import Mounted, Platform
from real2sim.scene.poses import FORWARD_FROM_CAMERA, rigid
from real2sim.support.arrays import Array

_LEVEL = np.radians(1.0)
"""A box turns only about the camera's y, so a camera that tilts by more would put its corners astray."""
_PARALLEL, _SAME_FOCAL = np.radians(2.0), 0.02
_LEAST_BASELINE, _IN_LINE = 0.03, 0.25
"""Metres, and the share of those by which a pair's cameras may stand apart in other ways."""


@dataclass(frozen=True, eq=False)
class KittiView:
    cameras: dict[str, Mounted]
    """The left one, which is both the reference and number 2, and maybe the right one."""
    ego_from_velodyne: Array
    """It has the left camera's axes, renamed: training code takes them to be so."""

    @property
    def ego_from_camera(self) -> Array:
        return next(iter(self.cameras.values())).ego_from_camera

    @property
    def camera_from_velodyne(self) -> Array:
        return np.linalg.inv(self.ego_from_camera) @ self.ego_from_velodyne

    def four_cameras(self) -> list[Mounted]:
        """KITTI has a grey pair and a colour pair, and its readers expect all four to be calibrated."""
        cameras = list(self.cameras.values())
        return [cameras[0], cameras[-1]] * 2

    def projection(self, camera: Mounted) -> Array:
        """[3, 4] from the left camera's frame."""
        offset = (np.linalg.inv(camera.ego_from_camera) @ self.ego_from_camera)[:3, 3]
        return camera.matrix() @ rigid(translation=offset)[:3]


def grouped(cameras: dict[str, Mounted]) -> list[tuple[str, ...]]:
    """Single cameras and pairs from left to right, with those first that are most like KITTI's own."""
    waiting, groups = sorted(cameras, key=lambda name: unlikeness(cameras[name], 0)), list[tuple[str, ...]]()
    while waiting:
        name = waiting[0]
        pairs = (pair for other in waiting[1:] for pair in ((name, other), (other, name)))
        group = next((pair for pair in pairs if _is_a_pair(cameras[pair[0]], cameras[pair[1]])), (name,))
        groups.append(group)
        waiting = [each for each in waiting if each not in group]
    return groups


def levelling(camera: Mounted) -> tuple[Rotation, float] | None:
    """For one that tilts: level axes, and the shift with which it shows much what it did, as far as 45°."""
    _, down, ahead = camera.ego_from_camera[2, :3].tolist()
    if -down > math.cos(_LEVEL):
        return None
    rise = ahead / max(math.sqrt(max(1 - ahead**2, 0)), abs(ahead))
    return Rotation.from_euler("z", camera.heading) * FORWARD_FROM_CAMERA, rise


def turn_to(camera: Mounted, axes: Rotation) -> Rotation | None:
    """About its own axes, or None if it has those."""
    turn = camera.axes.inv() * axes
    return turn if turn.magnitude() > 1e-6 else None


def view_of(platform: Platform, group: tuple[str, ...], lidar: str | None) -> KittiView:
    cameras = {name: platform.camera(name) for name in group}
    ego_from_velodyne = cameras[group[0]].ego_from_camera @ rigid(FORWARD_FROM_CAMERA.inv())
    if lidar is not None:
        ego_from_velodyne[:3, 3] = platform.ego_from_lidar(lidar)[:3, 3]
    return KittiView(cameras, ego_from_velodyne)


def numbers(values: Array | list[float]) -> str:
    return " ".join(f"{value:z.12e}" for value in np.ravel(values).round(12).tolist())


def _is_a_pair(left: Mounted, right: Mounted) -> bool:
    left_from_right = np.linalg.inv(left.ego_from_camera) @ right.ego_from_camera
    baseline, *others = left_from_right[:3, 3]
    return bool(
        (left.lens.width, left.lens.height) == (right.lens.width, right.lens.height)
        and abs(left.lens.fx / right.lens.fx - 1) < _SAME_FOCAL
        and Rotation.from_matrix(left_from_right[:3, :3]).magnitude() < _PARALLEL
        and baseline > max(_LEAST_BASELINE, np.hypot(*others) / _IN_LINE)
    )
