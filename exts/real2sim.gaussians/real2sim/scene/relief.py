"""Kerbs, humps and dips: how the ground that was seen departs from a smooth surface through it."""

import itertools

import numpy as np
from scipy.ndimage import distance_transform_edt, maximum_filter, median_filter, uniform_filter

from real2sim.support.arrays import Array

SPACING = 0.25
"""Metres between the nodes of a lattice of heights."""
MARGIN = 8
"""Nodes within which one affects another."""
MAX_RELIEF = 0.3
"""Metres. What stands higher is an obstacle, and no part of the ground."""

_LEAST_POINTS, _FLATNESS = 2, 0.05
_STANDING, _LEAST_SEEN = 1.5, 0.45
"""Near anything up to that many metres high, a rise counts only where that share of the ground was seen."""
_SAME_LEVEL = 0.03
"""Metres between two nodes past which smoothing leaves the step between them."""
_FADE = 4.0
"""Nodes over which relief dies away into the unseen."""


def relief(places: Array, rises: Array, shape: tuple[int, ...]) -> Array:
    """Metres [X, Y] above the smooth surface, from points at `places` [N, 2], in nodes, with `rises` [N].

    A node takes a low one of its points, since cars pass over the ground and nothing passes under it. One
    whose points do not agree is at the foot of a wall or a wheel, and counts as unseen.
    """
    nodes = np.round(places).astype(int)
    inside = ((nodes >= 0) & (nodes < shape)).all(axis=1)
    keys, rises = np.ravel_multi_index(tuple(nodes[inside].T), shape), rises[inside]
    standing = np.zeros(shape, bool)
    standing.flat[keys[(rises > MAX_RELIEF) & (rises < _STANDING)]] = True
    keys, rises = keys[np.abs(rises) < MAX_RELIEF], rises[np.abs(rises) < MAX_RELIEF]
    rises = rises[np.lexsort((rises, keys))]
    keys, counts = np.unique(keys, return_counts=True)
    low, level, high = (
        rises[np.cumsum(counts) - counts + (counts * q).astype(int)] for q in (0.1, 0.35, 0.6)
    )
    heights = np.full(shape, np.nan)
    agreed = (counts >= _LEAST_POINTS) & (high - low < _FLATNESS)
    heights.flat[keys[agreed]] = level[agreed]
    lonely = uniform_filter(np.isfinite(heights).astype(float), 5) < _LEAST_SEEN
    heights[lonely & maximum_filter(standing, 5) & (heights > _SAME_LEVEL)] = np.nan
    if np.isnan(heights).all():
        return np.zeros(shape)
    distances, nearest = distance_transform_edt(np.isnan(heights), return_indices=True)
    heights = median_filter(heights[tuple(nearest)], 5, mode="nearest")
    padded, total, weights = np.pad(heights, 1, mode="edge"), np.zeros(shape), np.zeros(shape)
    for i, j in itertools.product(range(3), repeat=2):
        other = padded[i : i + shape[0], j : j + shape[1]]
        weight = np.exp(-np.square((other - heights) / _SAME_LEVEL) / 2)
        total, weights = total + weight * other, weights + weight
    return total / weights * np.clip(1 - (distances - 1.5) / _FADE, 0, 1)
