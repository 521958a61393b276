"""Find a log's broken files before any long work depends on them."""

import logging
from collections.abc import Sequence

import numpy as np

from real2sim.logs.model import Capture, DriveLog, LogCamera, LogLidar
from real2sim.scene.poses import transform_points
from real2sim.scene.road import fit_ground_plane
from real2sim.support.arrays import Array
from real2sim.support.errors import InputError, unknown_name

_SHORT_SWEEP = 0.6
"""The share of the median sweep's size under which one was probably cut."""
_CAMERA_HEIGHT = 3.0
"""Metres above the road within which a vehicle has its lowest camera."""
_GROUND_RADIUS = 12.0

_log = logging.getLogger(__name__)


def check_log(log: DriveLog, frames: Sequence[int], cameras: Sequence[str], *, sweeps: bool = True) -> None:
    """Raise `InputError` for the first missing or malformed image of `cameras`, or sweep, in `frames`.

    What is possible but unlikely gets a warning: a short sweep, or a sensor's pose that looks inverted. Only
    each LiDAR's first sweep is decoded, and no file of another frame or camera is opened.
    """
    images = {camera.name: camera.images for camera in log.cameras}
    for name in cameras:
        if name not in images:
            raise unknown_name("camera", name, images, log.path)
    streams = [images[name] for name in cameras] + [lidar.sweeps for lidar in log.lidars if sweeps]
    for frame in frames:
        if not 0 <= frame < len(log.frame_times):
            raise InputError(f"{log.path}: has no frame {frame} (it has 0 to {len(log.frame_times) - 1})")
        for stream in streams:
            if (capture := stream.get(frame)) and capture.check:
                capture.check()
    for camera in log.cameras:
        if camera.name in cameras:
            if camera.mask and camera.mask.check:
                camera.mask.check()
            _doubt_camera_pose(log, camera)
    for lidar in log.lidars if sweeps else ():
        if captures := [lidar.sweeps[frame] for frame in frames if frame in lidar.sweeps]:
            _doubt_sweep_sizes([capture for capture in captures if capture.check])
            _doubt_lidar_pose(log, lidar, captures[0].load()[:, :3])


def is_upright(vehicle_from_camera: Array) -> bool:
    """Whether the top of a camera's picture is within 60° of the vehicle's up."""
    return bool(vehicle_from_camera[2, 1] < -0.5)


def _doubt_camera_pose(log: DriveLog, camera: LogCamera) -> None:
    if not is_upright(camera.ego_from_camera) and is_upright(np.linalg.inv(camera.ego_from_camera)):
        _log.warning(
            "%s: the pose of camera %s looks inverted: it is upright only the other way round",
            log.path,
            camera.name,
        )


def _doubt_lidar_pose(log: DriveLog, lidar: LogLidar, points: Array) -> None:
    lowest = min((camera.ego_from_camera[:3, 3] for camera in log.cameras), key=lambda place: place[2])

    def finds_the_road(ego_from_lidar: Array) -> bool:
        road = fit_ground_plane(transform_points(ego_from_lidar, points), lowest, radius=_GROUND_RADIUS)
        return road is not None and 0 < lowest[2] - road.point[2] < _CAMERA_HEIGHT

    if not finds_the_road(lidar.ego_from_lidar) and finds_the_road(np.linalg.inv(lidar.ego_from_lidar)):
        _log.warning(
            "%s: the pose of LiDAR %s looks inverted: the road is under the cameras only the other way round",
            log.path,
            lidar.name,
        )


def _doubt_sweep_sizes(captures: Sequence[Capture]) -> None:
    """An interrupted copy ends on a disk block, which is also the end of a point."""
    sizes = np.array([capture.path.stat().st_size for capture in captures])
    if len(sizes) and (shares := sizes / np.median(sizes)).min() < _SHORT_SWEEP:
        _log.warning(
            "%s: the sweep may be truncated: it has %.0f%% of the usual size (short sweeps: %d of %d)",
            captures[shares.argmin()].path,
            100 * shares.min(),
            (shares < _SHORT_SWEEP).sum(),
            len(shares),
        )
