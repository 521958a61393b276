"""Lines on the ground. Places and directions in the plan are complex: x + iy."""

import math
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy.ndimage import gaussian_filter1d
from scipy.spatial import KDTree

from real2sim.support.arrays import Array

_STEP = 0.5
_NEARBY = 15.0
"""Metres along a line within which a place is looked for, when it is known about where it is."""


def in_plan(vectors: Array) -> Array:
    """[...] complex, of [..., 2 or more]."""
    return vectors[..., 0] + 1j * vectors[..., 1]


def as_xy(places: ArrayLike) -> Array:
    return np.stack([np.real(places), np.imag(places)], axis=-1)


def lengths_along(places: Array) -> Array:
    """[N] metres from the first of `places` [N], by way of the others."""
    return np.append(0.0, np.abs(np.diff(places)).cumsum())


class Line:
    """A way, measured in metres along it and to its left. It goes straight on past both ends."""

    def __init__(self, places: Array, smoothing: float = 0.0) -> None:
        """Through `places` [N], of which two at least differ. Corners are rounded over `smoothing` metres."""
        lengths = lengths_along(places)
        count = math.ceil(lengths[-1] / _STEP) + 1
        points = np.interp(np.linspace(0, lengths[-1], count), lengths, places)
        if smoothing:
            # Twice, less its own error, so that a curve keeps its radius.
            once = blurred(points, smoothing / _STEP)
            points = 2 * once - blurred(once, smoothing / _STEP)
        self.points, self.stations = points, lengths_along(points)
        self.length = float(self.stations[-1])
        self._headings = np.unwrap(np.angle(np.gradient(points)))
        self._tangents = np.exp(1j * self._headings)

    def at(self, along: ArrayLike, left: ArrayLike = 0.0) -> Array:
        within = np.minimum(np.maximum(along, 0.0), self.length)
        return np.interp(within, self.stations, self.points) + self.tangent(within) * (
            np.subtract(along, within) + np.multiply(1j, left)
        )

    def tangent(self, along: ArrayLike) -> Array:
        return np.exp(1j * np.interp(along, self.stations, self._headings))  # type: ignore[arg-type]

    def locate(self, place: complex, near: float | None = None) -> tuple[float, float]:
        """How far along it a place is, and how far to its left. Where it passes twice, `near` says which."""
        span = (0.0, self.length) if near is None else (min(near, self.length) - _NEARBY, near + _NEARBY)
        first, last = self.stations.searchsorted(span)
        row = first + int(np.abs(self.points[first : last + 1] - place).argmin())
        offset = (place - self.points[row]) / self._tangents[row]
        return float(self.stations[row] + offset.real), float(offset.imag)

    def locate_all(self, places: Array) -> tuple[Array, Array]:
        """As `locate`, for [N]."""
        rows = self._tree.query(as_xy(places))[1]
        offsets = (places - self.points[rows]) / self._tangents[rows]
        return self.stations[rows] + offsets.real, offsets.imag

    def curvatures(self, along: ArrayLike) -> Array:
        """Per metre, to the left."""
        return np.interp(along, self.stations, self._bends, 0.0, 0.0)  # type: ignore[arg-type]

    def reversed(self) -> "Line":
        return Line(self.points[::-1])

    @cached_property
    def _bends(self) -> Array:
        return gaussian_filter1d(
            np.gradient(self._headings) / np.maximum(np.gradient(self.stations), 1e-6), 2
        )

    @cached_property
    def _tree(self) -> KDTree:
        return KDTree(as_xy(self.points))


def blurred(rows: Array, spread: float) -> Array:
    """[N, ...] smoothed over `spread` rows. The first and the last stay as they are."""
    margin = math.ceil(4 * spread) + 1
    padded = np.pad(rows, [(margin, margin), *[(0, 0)] * (rows.ndim - 1)], "reflect", reflect_type="odd")
    return gaussian_filter1d(padded, spread, axis=0)[margin:-margin]
