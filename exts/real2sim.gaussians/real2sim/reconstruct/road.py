"""Holds the road's Gaussians flat, and in one layer on its fitted surface.

From the recorded path a thick, hazy road looks as good as a thin one. From any other, its markings fray.
"""

import math

import numpy as np
from scipy.spatial.transform import Rotation

from real2sim.reconstruct.parts import ANCHOR_CHANNELS, FREEDOM, HOME, Part
from real2sim.reconstruct.vehicles.tether import spun, third_axis
from real2sim.render import table
from real2sim.render.tensors import rows_of
from real2sim.scene.ground import Ground
from real2sim.support.arrays import Array

_SUNKEN = 0.3
"""Metres under the surface within which a seed is a mistaken part of it."""
_STEEPEST = 0.2
"""Rise over run. What is steeper is a kerb, and is left to free Gaussians."""
_STRIDE = 0.1
"""Metres to either side over which a slope is measured."""
_PATCH = 0.5
"""Metres across a square of road whose Gaussians rise and sink together, as the photos ask."""
_GIVE = 0.05
"""Metres by which it may."""
_SPRING = 0.1
"""The share of its rise that it loses at each press. Where the photos do not insist, it would wander."""
_LOG_THICKNESS = math.log(0.001)


def is_paved(ground: Ground, points: Array, slack: Array) -> Array:
    """[N] whether `points` [N, 3] lie on level ground, or up to `slack` [N] metres above it."""
    rises = points[:, 2] - ground.heights(points[:, :2])
    low = (rises > -_SUNKEN) & (rises < slack)
    low[low] = np.linalg.norm(_slopes(ground, points[low, :2]), axis=1) < _STEEPEST
    return low


def anchor_to(ground: Ground, part: Part) -> None:
    """Note the plane of the surface under each Gaussian, and its patch. They hold until it has moved far."""
    xy = rows_of(part.table[:, table.MEAN]).cpu().numpy()[:, :2].astype(float)
    rows, (along_x, along_y) = np.zeros((len(xy), ANCHOR_CHANNELS), np.float32), _slopes(ground, xy).T
    rows[:, table.MEAN] = np.column_stack([xy, ground.heights(xy)])
    tilts = np.column_stack([along_y, -along_x, 0 * along_x]).clip(-_STEEPEST, _STEEPEST)
    rows[:, table.ROTATION] = Rotation.from_rotvec(tilts).as_quat(scalar_first=True)
    rows[:, HOME] = np.unique((xy // _PATCH).astype(np.int64) @ (1 << 32, 1), return_inverse=True)[1]
    rows[:, FREEDOM] = 1
    part.anchors = part.table.new_tensor(table.pack(rows))


def press(part: Part) -> None:
    """Take back whatever the last steps did to lift, tilt or thicken its Gaussians."""
    anchors, rows = part.anchors, part.table
    if anchors is None or not part.count:
        return
    normals, patches = third_axis(anchors[:, table.ROTATION]), anchors[:, HOME].long()
    rises = ((rows[:, table.MEAN] - anchors[:, table.MEAN]) * normals).sum(1)
    agreed = rises.new_zeros(int(patches.max()) + 1)
    agreed.scatter_reduce_(0, patches.flatten(), rises.flatten(), "mean", include_self=False)
    rows[:, table.MEAN.stop - 1] += ((1 - _SPRING) * agreed).clamp(-_GIVE, _GIVE)[patches] - rises
    rows[:, table.LOG_SCALE.stop - 1] = _LOG_THICKNESS
    rows[:, table.ROTATION] = spun(rows[:, table.ROTATION], anchors[:, table.ROTATION])


def _slopes(ground: Ground, xy: Array) -> Array:
    steps = _STRIDE * np.eye(2)
    return (ground.heights(xy[:, None] + steps) - ground.heights(xy[:, None] - steps)) / (2 * _STRIDE)
