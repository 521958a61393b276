"""Boxes as wires in a picture. They bend with the lens, and lean with a rolling shutter."""

from itertools import combinations

import numpy as np

from real2sim.scene.lenses import Lens
from real2sim.scene.model import BOX_CORNERS
from real2sim.scene.poses import transform_points
from real2sim.support.arrays import Array

EDGES = np.array(
    [pair for pair in combinations(BOX_CORNERS, 2) if np.count_nonzero(pair[0] - pair[1]) == 1]
    + [((0.5, -0.5, 0), (0.5, 0.5, 1)), ((0.5, 0.5, 0), (0.5, -0.5, 1))]
)
"""[14, 2, 3] of a unit box. The last two are a cross on its front."""
OUTLINE = np.array([(0, 0), (1, 0), (1, 1), (-1, 1), (-1, -1), (1, -1), (1, 0)]) / 2
"""Of a unit box from above, with a line from its middle to its front."""

_NEAREST = 0.2


def unit_wire(steps: int) -> Array:
    """[14 * (`steps` + 1), 3] points along `EDGES`."""
    return np.linspace(EDGES[:, 0], EDGES[:, 1], steps + 1, axis=1).reshape(-1, 3)


def seen(lens: Lens, camera_from_here: Array, points: Array) -> tuple[Array, Array]:
    """Image positions [N, 2] of `points` [N, 3], NaN where there is none, and their distances [N].

    `camera_from_here` [3, 4, 4] is at the start, middle and end of the shutter's roll.
    """
    first, middle, last = (transform_points(pose, points) for pose in camera_from_here)
    shares = np.nan_to_num(lens.delays(_positions(lens, middle))) / (lens.readout_seconds or np.inf)
    return _positions(lens, middle + shares[:, None] * (last - first)), np.linalg.norm(middle, axis=1)


def _positions(lens: Lens, points: Array) -> Array:
    ahead = lens.depths(points) > _NEAREST
    if lens.bends:
        ahead[ahead] = lens.bounded(points[ahead])[1] <= 1
    positions = np.full((len(points), 2), np.nan)
    positions[ahead] = lens.project(points[ahead])
    return positions
