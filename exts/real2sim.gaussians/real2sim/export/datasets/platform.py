"""The sensors as data sets describe them: pinholes, fixed to an ego whose origin is on the road."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from pxr import Gf, Usd, UsdGeom
from scipy.spatial.transform import Rotation

from real2sim.export.datasets.truth import Motion, quaternion_of
from real2sim.scene.lenses import Lens, LensModel
from real2sim.scene.poses import transform_points
from real2sim.stage.cameras import read_mask
from real2sim.stage.layers import editable_prim
from real2sim.stage.read import SceneStage
from real2sim.stage.rigs import read_rig
from real2sim.stage.schema import own_attribute
from real2sim.stage.space import time_code, twist_of, without_scale, world_from_prim
from real2sim.support.arrays import Array
from real2sim.support.errors import InputError

_FIXED = 1e-4
"""Metres or radians by which a mounting may seem to move."""


@dataclass(frozen=True, eq=False)
class Mounted:
    lens: Lens
    ego_from_camera: Array

    @property
    def heading(self) -> float:
        """Radians to the left of the ego's."""
        return float(np.arctan2(self.ego_from_camera[1, 2], self.ego_from_camera[0, 2]))

    @property
    def axes(self) -> Rotation:
        return Rotation.from_matrix(self.ego_from_camera[:3, :3])

    def matrix(self) -> Array:
        """[3, 3] intrinsics, where the first pixel's centre is (0, 0)."""
        lens = self.lens
        return np.array([[lens.fx, 0, lens.cx - 0.5], [0, lens.fy, lens.cy - 0.5], [0, 0, 1]])


class Platform:
    """It changes sensors in the scene's session layer, so the scene must be the export's own."""

    def __init__(self, scene: SceneStage, times: Array, size: tuple[int, int] | None) -> None:
        self.scene, self.times, self.size = scene, times, size
        scene.stage.SetEditTarget(scene.stage.GetSessionLayer())

    @cached_property
    def poses(self) -> Array:
        """[F, 4, 4] `world_from_ego`, with the origin on the road."""
        return np.array([self.scene.world_from_ego(time_s) for time_s in self.times]) @ self._lowered()

    def motion(self, index: int) -> Motion:
        pose, ego = self.poses[index], self.scene.ego_prim
        twist = twist_of(ego, self.times[index]) if ego else np.zeros((4, 4))
        return Motion(
            position=pose[:3, 3].tolist(),
            rotation=quaternion_of(pose),
            velocity=transform_points(twist, pose[:3, 3]).tolist(),
            spin=((twist - twist.T)[(2, 0, 1), (1, 2, 0)] / 2).tolist(),
        )

    def camera(self, name: str) -> Mounted:
        """In the first frame."""
        view = self.scene.view(name, self.times[0], self.size)
        return Mounted(view.lens, np.linalg.inv(self.poses[0]) @ view.world_from_camera)

    def ego_from_lidar(self, name: str) -> Array:
        return np.linalg.inv(self.poses[0]) @ self._lidar_pose(name, self.times[0])

    def fix_camera(self, name: str, turn: Rotation | None = None, rise: float = 0.0) -> list[str]:
        """Make it a pinhole with a global shutter, and say what it lost.

        It may `turn` about its own axes, and its picture then shifts up by `rise` focal lengths.
        """
        own = self.scene.view(name, self.times[0]).lens
        prim = editable_prim(self.scene.stage, self.scene.camera_prim(name).GetPath())
        own_attribute(prim, "real2sim:lensModel").Set(LensModel.PINHOLE.value)
        own_attribute(prim, "real2sim:distortion").Set([])
        own_attribute(prim, "real2sim:readout").Set(Gf.Vec2d(0, 0))
        lens = self.scene.view(name, self.times[0]).lens

        def pose_at(time_s: float) -> Array:
            if (view := self.scene.view(name, time_s)).lens != lens:
                raise InputError(f"{self.scene.source}: camera {name} zooms, which only coco can describe")
            return view.world_from_camera

        self._check_fixed(f"camera {name}", pose_at)
        if turn is not None:
            _turn(prim, turn, rise, time_code(self.scene.stage, self.times[0]))
        if (mask := read_mask(prim)) is not None and (own.bends or turn is not None):
            moved = _carried(
                mask, own, self.scene.view(name, self.times[0]).lens, turn or Rotation.identity()
            )
            own_attribute(prim, "real2sim:mask").Set(moved.ravel().tolist())
            own_attribute(prim, "real2sim:maskSize").Set(Gf.Vec2i(*moved.shape[::-1]))
        bend = f"{own.model.value} lens" if own.angular else "distortion"
        return [bend] * own.bends + ["rolling shutter"] * bool(own.readout_seconds)

    def fix_lidar(self, name: str) -> None:
        """No format times its points, so a sweep becomes one instant, and its points lie in the boxes."""
        self._check_fixed(f"LiDAR {name}", lambda time_s: self._lidar_pose(name, time_s))
        prim = editable_prim(self.scene.stage, self.scene.lidar_prim(name).GetPath())
        own_attribute(prim, "real2sim:turnSeconds").Set(0.0)

    def _check_fixed(self, sensor: str, pose_at: Callable[[float], Array]) -> None:
        mountings = np.linalg.inv(self.poses) @ np.array([pose_at(time_s) for time_s in self.times])
        if np.abs(mountings - mountings[0]).max() > _FIXED:
            raise InputError(
                f"{self.scene.source}: {sensor} is not fixed to the ego, which only coco can describe"
            )

    def _lidar_pose(self, name: str, time_s: float) -> Array:
        return without_scale(world_from_prim(self.scene.lidar_prim(name), time_s))

    def _lowered(self) -> Array:
        """From the frame in which rigs are stated to the scene's own ego."""
        scene, rig = self.scene, read_rig(self.scene)
        if rig.cameras:
            pose, mounting = (
                scene.view(rig.cameras[0].name, 0.0).world_from_camera,
                rig.cameras[0].ego_from_camera,
            )
        elif rig.lidars:
            pose, mounting = self._lidar_pose(rig.lidars[0].name, 0.0), rig.lidars[0].ego_from_lidar
        else:
            return np.eye(4)
        return np.linalg.inv(scene.world_from_ego(0.0)) @ pose @ np.linalg.inv(mounting)


def pinhole_notes(lost: dict[str, list[str]], format_name: str) -> list[str]:
    """A line for all the cameras that lost the same things in `Platform.fix_camera`."""
    return [
        f"{format_name} has no {' or '.join(things)}, so a plain pinhole of equal focal length stands in for "
        + ", ".join(name for name in lost if tuple(lost[name]) == things)
        for things in dict.fromkeys(map(tuple, lost.values()))
        if things
    ]


def _turn(prim: Usd.Prim, turn: Rotation, rise: float, when: float) -> None:
    camera, (w, x, y, z) = UsdGeom.Camera(prim), turn.as_quat(scalar_first=True).tolist()
    camera.AddOrientOp(UsdGeom.XformOp.PrecisionDouble, "real2simExport").Set(Gf.Quatd(w, x, -y, -z))
    offset = camera.GetVerticalApertureOffsetAttr()
    offset.Set(offset.Get(when) + rise * camera.GetFocalLengthAttr().Get(when))


def _carried(mask: Array, old: Lens, new: Lens, turn: Rotation) -> Array:
    """What `mask` hid from the `old` lens, on the pixels of the `new` one."""
    rays = new.rays(new.pixel_centres()) @ turn.as_matrix().T
    rays[old.depths(rays) <= 0] = (0, 0, 1)
    last = np.array(mask.shape[::-1]) - 1
    places = (old.project(rays) / (old.width, old.height) * (last + 1)).clip(0, last).astype(int)
    return mask[places[..., 1], places[..., 0]]
