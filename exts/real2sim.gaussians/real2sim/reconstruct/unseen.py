"""Surfaces through the returns that no Gaussian explains: those outside the cameras' view, most of all."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial import KDTree

from real2sim.compute.threads import thread_count
from real2sim.logs.model import TIME_SLACK, Track
from real2sim.scene.gaussians import UNKNOWN_ECHO, Gaussians
from real2sim.scene.poses import transform_points
from real2sim.scene.unseen import unseen_surfaces
from real2sim.support.arrays import Array

_BOX_MARGIN, _ABOVE_ROAD = 0.3, 0.15
_CELL, _CELL_RANGE = 0.1, 12.0
"""Metres between surfaces that were met from this near. It doubles with the range, up to four times."""
_NEIGHBOURS = 10
_SPREAD = 0.6, 1.5
"""The least and the greatest standard deviation, in cells."""
_FLAT = 0.1
"""The least variance of a neighbourhood that is flat, as a share of the next."""


def outside_boxes(points: Array, tracks: Sequence[Track], time: float) -> Array:
    """[N] whether each of `points` [N, 3] is clear of everything that is tracked at the log's `time`."""
    clear = np.ones(len(points), bool)
    for track in tracks:
        if track.trajectory.times[0] - TIME_SLACK < time < track.trajectory.times[-1] + TIME_SLACK:
            pose, size = track.trajectory.at(time, extrapolate=TIME_SLACK), np.array(track.size)
            rows = np.flatnonzero(np.abs(points[:, 0] - pose[0, 3]) < size.sum())
            local = transform_points(np.linalg.inv(pose), points[rows])
            inside = (np.abs(local) < size * (0.5, 0.5, 1) + _BOX_MARGIN).all(axis=1)
            clear[rows[inside & (local[:, 2] > _ABOVE_ROAD)]] = False
    return clear


def surfaces_through(points: Array, ranges: Array, intensities: Array) -> Gaussians:
    """One for each cell that holds any of `points` [N, 3]. The others are [N, 1]."""
    levels = np.log2(ranges / _CELL_RANGE).clip(0, 2).astype(np.int64)
    cells = np.floor(points / (_CELL * 2.0**levels)).astype(np.int64) % 2**20
    _, first, owner, counts = np.unique(
        cells @ (2**42, 2**22, 4) + levels[:, 0], return_index=True, return_inverse=True, return_counts=True
    )
    *means, brightness = (np.bincount(owner, column) / counts for column in (*points.T, *intensities.T))
    centres, sizes = np.column_stack(means), _CELL * 2.0 ** levels[first, 0]
    echoes = np.tile(UNKNOWN_ECHO, (len(centres), 1, 1))
    echoes[:, 0, 0], echoes[:, 0, 1] = 0.9, brightness
    if len(centres) < _NEIGHBOURS:
        return unseen_surfaces(centres, 0 * centres, _SPREAD[0] * sizes, echoes)
    distances, neighbours = KDTree(centres, balanced_tree=False).query(
        centres, _NEIGHBOURS, workers=thread_count()
    )
    offsets = centres[neighbours] - centres[neighbours].mean(axis=1, keepdims=True)
    variances, axes = np.linalg.eigh(offsets.mT @ offsets)
    flat = (variances[:, 0] < _FLAT * variances[:, 1]) & (variances[:, 1] > _FLAT * variances[:, 2])
    spreads = np.where(flat, (0.6 * distances[:, 4]).clip(*np.outer(_SPREAD, sizes)), _SPREAD[0] * sizes)
    return unseen_surfaces(centres, axes[:, :, 0] * flat[:, None], spreads, echoes)
