"""A NuRec package's rig and tracks, in its world: metres, Z up. Its `T_a_b` takes a into b."""

import logging
from dataclasses import dataclass, replace
from typing import Annotated, Any

import numpy as np
from pydantic import AliasChoices, Field, PositiveFloat, PositiveInt
from scipy.spatial.transform import Rotation

from real2sim.assets.bundle import Bundle
from real2sim.scene.cameras import Exposure
from real2sim.scene.lenses import MAX_IMAGE_SIDE, MAX_READOUT, Lens, LensModel
from real2sim.scene.poses import Trajectory, rigid
from real2sim.scene.rigs import RigCamera, RigLidar
from real2sim.support.arrays import Array
from real2sim.support.errors import InputError
from real2sim.support.parsing import Record, parsed

RIG, TRACKS = "rig_trajectories.json", "sequence_tracks.json"

_SHUTTERS = {
    "ROLLING_TOP_TO_BOTTOM": (0, 1),
    "ROLLING_BOTTOM_TO_TOP": (0, -1),
    "ROLLING_LEFT_TO_RIGHT": (1, 0),
    "ROLLING_RIGHT_TO_LEFT": (-1, 0),
}

Name = Annotated[str, Field(coerce_numbers_to_str=True)]
_Number = Annotated[float, Field(gt=-1e12, lt=1e12)]
_Row = tuple[_Number, _Number, _Number, _Number]
_Matrix = tuple[_Row, _Row, _Row, _Row]
_Microseconds = Annotated[int, Field(ge=0, lt=2**62)]
_Side = Annotated[PositiveInt, Field(le=MAX_IMAGE_SIDE)]

_log = logging.getLogger(__name__)


class _Optics(Record):
    resolution: tuple[_Side, _Side]
    principal_point: tuple[float, float]
    shutter_type: str = "GLOBAL"
    angle_to_pixeldist_poly: Annotated[tuple[float, ...], Field(max_length=10)] = ()
    linear_cde: tuple[PositiveFloat, float, float] = (1, 0, 0)
    focal_length: tuple[PositiveFloat, PositiveFloat] | None = None
    radial_coeffs: Annotated[tuple[float, ...], Field(max_length=6)] = ()
    tangential_coeffs: tuple[float, float] = (0, 0)


class _CameraModel(Record):
    type: str
    parameters: _Optics


class _Sensor(Record):
    logical_sensor_name: Name | None = None
    T_sensor_rig: _Matrix


class _Camera(_Sensor):
    camera_model: _CameraModel


class _Path(Record):
    T_rig_worlds: list[_Matrix]
    T_rig_world_timestamps_us: list[_Microseconds]
    cameras_frame_timestamps_us: dict[str, list[tuple[_Microseconds, _Microseconds] | _Microseconds]] = Field(
        default_factory=dict
    )
    """When each frame's shutter starts and ends."""


class _Conversion(Record):
    matrix: _Matrix


class _Rig(Record):
    volume_from_world: _Conversion = Field(validation_alias=AliasChoices("world_to_nre", "world_to_nurec"))
    rig_trajectories: Annotated[list[_Path], Field(min_length=1)]
    camera_calibrations: dict[str, _Camera] = Field(default_factory=dict)
    lidar_calibrations: dict[str, _Sensor] = Field(default_factory=dict)


class _Tracks(Record):
    tracks_id: list[Name]
    tracks_label_class: list[Name]
    tracks_timestamps_us: list[list[_Microseconds]]
    tracks_poses: list[list[Annotated[list[_Number], Field(min_length=7, max_length=7)]]]
    """x, y, z, and a quaternion with w last."""


class _Cuboids(Record):
    cuboids_dims: list[tuple[PositiveFloat, PositiveFloat, PositiveFloat]]


class _Chunk(Record):
    tracks_data: _Tracks
    cuboidtracks_data: _Cuboids


@dataclass(frozen=True, eq=False)
class Stamped:
    """Poses by the package's own clock."""

    microseconds: Array
    poses: Array

    def since(self, start: int) -> Trajectory:
        return Trajectory((self.microseconds - start) / 1e6, self.poses)


@dataclass(frozen=True, eq=False)
class Track:
    label: str
    size: tuple[float, float, float]
    centre: Stamped


@dataclass(frozen=True, eq=False)
class Rig:
    world_from_volume: Array
    path: Stamped
    frames: Array
    """[F] microseconds: the middles of the first camera's exposures."""
    cameras: tuple[RigCamera, ...]
    lidars: tuple[RigLidar, ...]


def read_rig(bundle: Bundle) -> Rig:
    where = f"{bundle.path}: {RIG}"
    rig = parsed(bundle.read(RIG), _Rig, where)
    recorded = rig.rig_trajectories[0]
    path = _stamped(recorded.T_rig_world_timestamps_us, _rigid(recorded.T_rig_worlds, where), where)
    shutters = {
        key: np.array([(frame, frame) if isinstance(frame, int) else frame for frame in frames])
        for key, frames in recorded.cameras_frame_timestamps_us.items()
        if frames
    }
    frames = next((np.unique(each.sum(axis=1) // 2) for each in shutters.values()), path.microseconds)
    cameras = []
    for key, camera in rig.camera_calibrations.items():
        if (lens := _lens(camera.camera_model)) is None:
            _log.warning("%s: left out the camera %r, whose lens is not one that is read", where, key)
            continue
        seconds = np.median(np.diff(shutters[key])).clip(0, MAX_READOUT * 1e6) / 1e6 if key in shutters else 0
        across, down = _SHUTTERS.get(camera.camera_model.parameters.shutter_type, (0, 0))
        lens = replace(lens, readout=(across * float(seconds), down * float(seconds)))
        name, ego_from_camera = _mounted(key, camera, where)
        cameras.append(RigCamera(name, lens, ego_from_camera, (Exposure(),) * len(frames)))
    lidars = tuple(RigLidar(*_mounted(key, lidar, where)) for key, lidar in rig.lidar_calibrations.items())
    # The last entry of this matrix is the inverse of a scale.
    volume_from_world = np.array(rig.volume_from_world.matrix)
    if not (scale := volume_from_world[3, 3]) > 0:
        raise InputError(f"{where}: the scale from its world to its volume is not above 0")
    world_from_volume = np.linalg.inv(_rigid([volume_from_world], where)[0]) @ np.diag([*[scale] * 3, 1])
    return Rig(world_from_volume, path, frames, tuple(cameras), lidars)


def read_tracks(bundle: Bundle) -> dict[str, Track]:
    """By id."""
    where, found = f"{bundle.path}: {TRACKS}", {}
    for chunk in parsed(bundle.read(TRACKS), dict[str, _Chunk], where).values():
        data, sizes = chunk.tracks_data, chunk.cuboidtracks_data.cuboids_dims
        lists: tuple[list[Any], ...] = (data.tracks_label_class, data.tracks_timestamps_us, data.tracks_poses)
        if any(len(each) != len(data.tracks_id) for each in (*lists, sizes)):
            raise InputError(f"{where}: its lists do not each have an entry for every track")
        for name, size, label, times, rows in zip(data.tracks_id, sizes, *lists, strict=True):
            values = np.reshape(rows, (-1, 7))
            if not np.linalg.norm(values[:, 3:], axis=1).all():
                raise InputError(f"{where}: track {name!r} has a quaternion of zero")
            if rows:
                poses = rigid(Rotation.from_quat(values[:, 3:]), values[:, :3])
                found[name] = Track(label, size, _stamped(times, poses, f"{where}: track {name!r}"))
    return found


def _stamped(microseconds: list[int], poses: Array, where: str) -> Stamped:
    if len(microseconds) != len(poses):
        raise InputError(f"{where}: has {len(microseconds)} timestamps for {len(poses)} poses")
    times, rows = np.unique(microseconds, return_index=True)
    return Stamped(times, poses[rows])


def _rigid(matrices: list[Any], where: str) -> Array:
    """[T, 4, 4], without the rounding of single precision."""
    poses = np.reshape(matrices, (-1, 4, 4))
    turns = poses[:, :3, :3]
    if not (
        len(poses) and np.allclose(turns.mT @ turns, np.eye(3), atol=1e-2) and min(np.linalg.det(turns)) > 0
    ):
        raise InputError(f"{where}: one of its poses is missing, or is not rigid")
    return rigid(Rotation.from_matrix(turns), poses[:, :3, 3])


def _mounted(key: str, sensor: _Sensor, where: str) -> tuple[str, Array]:
    return sensor.logical_sensor_name or key.partition("@")[0], _rigid([sensor.T_sensor_rig], where)[0]


def _lens(model: _CameraModel) -> Lens | None:
    optics = model.parameters
    cx, cy = optics.principal_point
    if model.type == "ftheta":
        _, focal, *higher = (*optics.angle_to_pixeldist_poly, 0, 0)[:10]
        if not focal > 0:
            return None
        # Only this model puts the first pixel's centre at 0.
        intrinsics = focal * optics.linear_cde[0], focal, cx + 0.5, cy + 0.5
        return Lens(*optics.resolution, *intrinsics, LensModel.FTHETA, tuple(c / focal for c in higher))
    if optics.focal_length is None:
        return None
    plain, radial = (
        Lens(*optics.resolution, *optics.focal_length, cx, cy),
        (*optics.radial_coeffs, *[0.0] * 6),
    )
    if model.type == "opencv-fisheye":
        return replace(plain, model=LensModel.FISHEYE, distortion=radial[:4])
    if model.type.endswith("pinhole"):
        return replace(plain, distortion=(*radial[:2], *optics.tangential_coeffs, *radial[2:6]))
    return None
