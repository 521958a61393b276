"""One path and one run of frames, from sensors that each keep their own time."""

import numpy as np
from numpy.typing import ArrayLike

from real2sim.scene.poses import Trajectory
from real2sim.support.arrays import Array

_SAME_MOMENT = 1e-3
"""Seconds. Between poses closer than this, a velocity would be only their noise."""


def path_through(times: ArrayLike, poses: Array) -> Trajectory:
    """Through `poses` [T, 4, 4] at `times` [T] in any order. Of those at one moment, the first is kept."""
    times = np.asarray(times, float)
    kept: list[int] = []
    for row in np.argsort(times, kind="stable"):
        if not kept or times[row] - times[kept[-1]] >= _SAME_MOMENT:
            kept.append(row)
    return Trajectory(times[kept], poses[kept])


def from_origin(path: Trajectory) -> tuple[Trajectory, tuple[float, float, float]]:
    """`path` less its position at time 0, and that position."""
    x, y, z = path.at(0.0)[:3, 3].tolist()
    poses = path.world_from_body.copy()
    poses[:, :3, 3] -= (x, y, z)
    return Trajectory(path.times, poses), (x, y, z)


def match_frames(frame_times: Array, times: Array, within: float) -> dict[int, int]:
    """By frame, the index of the nearest of the sorted `times`. None is used twice, or `within` s away."""
    if not len(times):
        return {}
    rows, frames = _nearest(times, frame_times), _nearest(frame_times, times)
    return {
        frame: row
        for frame, row in enumerate(rows.tolist())
        if frames[row] == frame and abs(times[row] - frame_times[frame]) < within
    }


def _nearest(times: Array, moments: Array) -> Array:
    return np.searchsorted((times[1:] + times[:-1]) / 2, moments)
