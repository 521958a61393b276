"""Poses and boxes as a binary log stores them, checked and put in order."""

import numpy as np
from numpy.typing import ArrayLike

from real2sim.logs.model import Track
from real2sim.scene.poses import Trajectory, rigid
from real2sim.support.arrays import Array
from real2sim.support.errors import InputError

_MAX_COORDINATE = 1e8
"""Metres."""
_RIGID_TOLERANCE = 1e-3
_BOX_GAP = 0.02
"""Seconds. Boxes nearer in time are one sighting, by two LiDARs or at both ends of a turn."""


def rigid_poses(matrices: ArrayLike, where: str) -> Array:
    """[N, 4, 4] float64 from N times 16 numbers, row by row. `where` names the file and the poses."""
    try:
        poses = np.array(matrices, float).reshape(len(matrices), 4, 4)  # type: ignore[arg-type]
    except ValueError:
        raise InputError(f"{where} is not a 4x4 matrix") from None
    turns = poses[:, :3, :3]
    if not (
        (np.abs(poses) < _MAX_COORDINATE).all()
        and np.allclose(turns @ turns.mT, np.eye(3), atol=_RIGID_TOLERANCE)
        and (np.linalg.det(turns) > 0).all()
        and np.allclose(poses[:, 3], (0, 0, 0, 1))
    ):
        raise InputError(f"{where} is not a rigid transform")
    return poses


def trajectory_through(times: Array, world_from_body: Array, least_gap: float) -> Trajectory:
    """Of poses in any order, less those within `least_gap` seconds of the one before."""
    kept: list[int] = []
    for index in np.argsort(times, kind="stable"):
        if not kept or times[index] - times[kept[-1]] >= least_gap:
            kept.append(index)
    return Trajectory(times[kept], world_from_body[kept])


def check_boxes(numbers: Array, where: str) -> None:
    """`numbers` [N, 6 or more] are each box's centre, its size and then its angles."""
    if not ((np.abs(numbers) < _MAX_COORDINATE).all() and (numbers[:, 3:6] >= 0).all()):
        raise InputError(f"{where} has a negative size, or a number that is not finite or is out of range")


def track_through(name: str, label: str, times: Array, world_from_centre: Array, sizes: Array) -> Track:
    """Of centred boxes. It has their median size, and each keeps its own bottom."""
    length, width, height = np.median(sizes, axis=0).clip(min=0.01).tolist()
    world_from_box = world_from_centre @ rigid(translation=sizes * (0, 0, -0.5))
    return Track(name, label, (length, width, height), trajectory_through(times, world_from_box, _BOX_GAP))
