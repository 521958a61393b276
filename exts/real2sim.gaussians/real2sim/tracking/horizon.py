"""How far a sweep saw in each direction, which tells the space that was empty at its time."""

from dataclasses import dataclass

import numpy as np

from real2sim.support.arrays import Array

_CELL = np.radians(0.4)
_ROWS, _COLUMNS = 200, 900
_BRIDGED = 6
"""Cells to the next return, past which nothing is known. A 16-beam sensor's rings are five apart."""
_MARGIN, _MARGIN_PER_METRE = 0.3, 0.01
"""Metres by which a ray must pass a place, for noise in ranges and poses."""
_WELL_BEFORE = 2.5


@dataclass(frozen=True, eq=False)
class Horizon:
    eye: Array
    """[3] in the world."""
    world_from_ego: Array
    """[3, 3]."""
    ranges: Array
    """[rows, columns] metres to the nearest of the returns around each direction, or 0 if none is near."""

    @classmethod
    def of(cls, points: Array, eye: Array, world_from_ego: Array) -> "Horizon":
        """From all of a sweep's `points` [N, 3] in the world."""
        eye, world_from_ego = eye.astype(np.float32), world_from_ego.astype(np.float32)
        cells, distances = _cells((points - eye) @ world_from_ego)
        nearest = np.full(_ROWS * _COLUMNS, np.inf, np.float32)
        np.minimum.at(nearest, cells, distances)
        nearest = _among_neighbours(_among_neighbours(nearest.reshape(_ROWS, _COLUMNS).T).T)
        return cls(eye, world_from_ego, np.where(nearest < np.inf, nearest, 0).astype(np.float16))

    def sees_through(self, points: Array) -> Array:
        """[N] whether the rays on all sides of each of `points` [N, 3] went past it."""
        cells, distances = _cells((points - self.eye) @ self.world_from_ego)
        return self.ranges.ravel()[cells] > distances * (1 + _MARGIN_PER_METRE) + _MARGIN

    def shows(self, points: Array) -> Array:
        """[N] whether each of `points` [N, 3] is in the sensor's view, and behind nothing well before it."""
        cells, distances = _cells((points - self.eye) @ self.world_from_ego)
        return self.ranges.ravel()[cells] > distances - _WELL_BEFORE


def _cells(offsets: Array) -> tuple[Array, Array]:
    """The flat index [N] of each direction's cell, and its length [N]."""
    x, y, z = offsets.T
    level = np.hypot(x, y)
    rows = (np.arctan2(z, level) / _CELL + _ROWS / 2).astype(np.int32).clip(0, _ROWS - 1)
    columns = ((np.arctan2(y, x) + np.pi) / _CELL).astype(np.int32) % _COLUMNS
    return rows * _COLUMNS + columns, np.hypot(level, z)


def _among_neighbours(ranges: Array) -> Array:
    """The least of each cell and the next return on either side along axis 0; infinite without both."""
    before, after = np.full((2, *ranges.shape), np.inf, np.float32)
    for step in range(_BRIDGED, 0, -1):
        np.copyto(before[step:], ranges[:-step], where=ranges[:-step] < np.inf)
        np.copyto(after[:-step], ranges[step:], where=ranges[step:] < np.inf)
    known = (ranges < np.inf) | (np.maximum(before, after) < np.inf)
    return np.where(known, np.minimum(ranges, np.minimum(before, after)), np.inf)
