"""Checks of the poses and boxes that a binary log stores."""

import numpy as np
from numpy.typing import ArrayLike

from real2sim.logs.records import MAX_METRES
from real2sim.support.arrays import Array
from real2sim.support.errors import InputError

_RIGID_TOLERANCE = 1e-3
_THINNEST = 0.01
"""Metres."""


def rigid_poses(matrices: ArrayLike, where: str) -> Array:
    """[N, 4, 4] float64 from N times 16 numbers, row by row. `where` names the file and the poses."""
    try:
        poses = np.array(matrices, float).reshape(len(matrices), 4, 4)  # type: ignore[arg-type]
    except ValueError:
        raise InputError(f"{where} is not a 4x4 matrix") from None
    turns = poses[:, :3, :3]
    if not (
        (np.abs(poses) < MAX_METRES).all()
        and np.allclose(turns @ turns.mT, np.eye(3), atol=_RIGID_TOLERANCE)
        and (np.linalg.det(turns) > 0).all()
        and np.allclose(poses[:, 3], (0, 0, 0, 1))
    ):
        raise InputError(f"{where} is not a rigid transform")
    return poses


def sound_boxes(boxes: ArrayLike, where: str) -> Array:
    """[N, 7 or more] float64: each box's centre, its size, which is never quite flat, and then its angles."""
    numbers = np.array(boxes, float)
    if not ((np.abs(numbers) < MAX_METRES).all() and (numbers[:, 3:6] >= 0).all()):
        raise InputError(f"{where} has a negative size, or a number that is not finite or is out of range")
    numbers[:, 3:6] = numbers[:, 3:6].clip(min=_THINNEST)
    return numbers
