"""The road, from the rough points that photos give of it and from the path that was driven on it."""

import logging

import numpy as np
from scipy.spatial import KDTree

from real2sim.reconstruct.recording import Recording
from real2sim.scene.poses import transform_points
from real2sim.scene.road import USUAL_CAMERA_HEIGHT, RoadSurface, fit_road
from real2sim.support.arrays import Array

_SQUARE, _LEAST_POINTS, _FLATNESS = 0.6, 4, 0.15
"""Metres across a square of road, its fewest points, and the metres within which half of them lie."""
_NEIGHBOURS = 60
"""Squares whose usual height one must be near."""
_HALF_WIDTH = 1.5
"""Metres around the ego within which the road is level with its wheels."""
_TREAD = np.mgrid[-1:1:7j, -1:1:7j, :1].reshape(3, -1).T * _HALF_WIDTH

_log = logging.getLogger(__name__)


def sighted_road(points: Array, recording: Recording, ego: Array, seed: int) -> RoadSurface:
    """`points` [N, 3] are in the world, like the `ego`'s poses [F, 4, 4]."""
    seen = _flat_squares(points)
    if len(seen):
        gaps, nearest = KDTree(ego[:, :2, 3]).query(seen[:, :2])
        rows = np.argsort(gaps)[: max(_NEIGHBOURS, (gaps < _HALF_WIDTH).sum())]
        over = ego[nearest[rows]]
        clearance = np.median(np.einsum("ni,ni->n", over[:, :3, 3] - seen[rows], over[:, :3, 2]))
    else:
        # Most logs have the ego on the road or at an axle, and some at a camera.
        lowest = min(camera.ego_from_camera[2, 3] for camera in recording.cameras)
        clearance = USUAL_CAMERA_HEIGHT - lowest if lowest < USUAL_CAMERA_HEIGHT / 2 else 0.0
        _log.warning(
            "%s: the images do not show where the road is, so it is put %.1f m under the lowest camera",
            recording.log.path,
            lowest + clearance,
        )
    # The vehicle stood on the road, which tells where that is along the stretch that no camera saw.
    drop = np.array([0, 0, clearance])
    tread = np.concatenate([transform_points(pose, _TREAD - drop) for pose in ego])
    tread = tread[KDTree(seen[:, :2]).query(tread[:, :2])[0] > 2 * _SQUARE]
    return fit_road(np.concatenate([seen, tread]), ego[:, :3, 3] - drop, seed)


def _flat_squares(points: Array) -> Array:
    """[M, 3] the middle point of each square that is flat, and level with those around it."""
    squares = (points[:, :2] // _SQUARE).astype(np.int64) @ (1 << 32, 1)
    points, counts = points[np.lexsort((points[:, 2], squares))], np.unique(squares, return_counts=True)[1]
    low, middle, high = (points[np.cumsum(counts) - counts + counts * k // 4] for k in (1, 2, 3))
    flat = middle[(counts >= _LEAST_POINTS) & (high[:, 2] - low[:, 2] < _FLATNESS)]
    if len(flat) < _NEIGHBOURS:
        return flat[:0]
    usual = np.median(flat[KDTree(flat[:, :2]).query(flat[:, :2], _NEIGHBOURS)[1], 2], axis=1)
    return flat[np.abs(flat[:, 2] - usual) < _FLATNESS]
