"""A LiDAR's range image, as points."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from real2sim.logs.captures import usable_points
from real2sim.logs.waymo.segment import TURN_SECONDS, Laser, Scan
from real2sim.scene.poses import Trajectory, transform_points
from real2sim.support.arrays import Array
from real2sim.support.errors import InputError

_MAX_RANGE = 1000.0
"""Metres. Waymo cuts its ranges at 75."""
_MAX_TRAVEL = 20.0
"""Metres from the frame's pose within which a pixel's must lie."""


def shaped(path: Path, values: Array, shape: Sequence[int]) -> Array:
    if len(shape) != 3 or min(shape) < 1 or math.prod(shape) != len(values):
        raise InputError(f"{path}: a range image has {len(values):,} values, but the shape {shape!s:.60}")
    return values.reshape(shape)


def load_sweep(
    scan: Scan, laser: Laser, world_from_frame: Array, ego: Trajectory, start: float, time: float
) -> Array:
    """Its first returns as `Capture.load` gives them, in the LiDAR's frame at `time`.

    Its turn begins at `start`. The poses are in Waymo's world, with no origin subtracted.
    """
    ranges, poses = scan.fetch()
    height, width, channels = ranges.shape
    if channels < 2 or len(laser.inclinations) not in (0, height):
        raise InputError(f"{scan.path}: a range image of shape {ranges.shape} does not suit its LiDAR")
    if poses is not None and poses.shape != (height, width, 6):
        raise InputError(
            f"{scan.path}: a range image of shape {ranges.shape} has poses of shape {poses.shape}"
        )
    ego_from_lidar = np.reshape(laser.extrinsic, (4, 4))
    rows, columns = np.nonzero(
        (ranges[..., 0] > 0) & (ranges[..., 0] < _MAX_RANGE) & np.isfinite(ranges[..., 1])
    )
    shares = (np.arange(width) + 0.5) / width
    # Columns start behind the vehicle, whichever way the LiDAR is mounted.
    azimuths = np.pi * (1 - 2 * shares) - np.arctan2(ego_from_lidar[1, 0], ego_from_lidar[0, 0])
    inclinations = _inclinations(laser, height)
    reach, intensity = ranges[rows, columns, :2].T
    flat, up = reach * np.cos(inclinations)[rows], reach * np.sin(inclinations)[rows]
    points = np.column_stack([flat * np.cos(azimuths)[columns], flat * np.sin(azimuths)[columns], up])
    points = transform_points(ego_from_lidar, points)

    times = start + TURN_SECONDS * shares
    if not scan.raw:
        points = transform_points(world_from_frame, points)
    elif poses is None:
        world_from_ego = ego.at(times, extrapolate=TURN_SECONDS)[columns]
        points = np.einsum("nij,nj->ni", world_from_ego[:, :3, :3], points) + world_from_ego[:, :3, 3]
    elif len(points):
        own = poses[rows, columns]
        if not (np.isfinite(own).all() and np.abs(own[:, 3:] - world_from_frame[:3, 3]).max() < _MAX_TRAVEL):
            raise InputError(f"{scan.path}: the poses of a range image lie far from its frame's")
        points = _turned(points, own[:, :3].astype(float)) + own[:, 3:]
    points = transform_points(np.linalg.inv(ego.at(time) @ ego_from_lidar), points)
    return usable_points(np.column_stack([points, intensity, *([times[columns] - time] if scan.raw else [])]))


def _inclinations(laser: Laser, height: int) -> Array:
    """[height] radians, from the top row down."""
    if len(laser.inclinations):
        return np.array(laser.inclinations[::-1])
    return laser.highest + (laser.lowest - laser.highest) * (np.arange(height) + 0.5) / height


def _turned(points: Array, angles: Array) -> Array:
    """Each of `points` [N, 3] by its own roll, pitch and yaw [N, 3], several times faster than by SciPy."""
    axes = list(points.T)
    for (a, b), angle in zip(((1, 2), (2, 0), (0, 1)), angles.T, strict=True):
        cos, sin = np.cos(angle), np.sin(angle)
        axes[a], axes[b] = cos * axes[a] - sin * axes[b], sin * axes[a] + cos * axes[b]
    return np.column_stack(axes)
