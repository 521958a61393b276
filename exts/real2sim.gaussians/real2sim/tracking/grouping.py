"""Points, thinned and gathered into things."""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from real2sim.support.arrays import Array

SQUASH = np.array([1.0, 1.0, 0.5], np.float32)
"""A LiDAR's rings are further apart than the returns along one."""
_NEIGHBOURS = 12


def voxel_keys(points: Array, size: float) -> Array:
    """[N] one integer for each cube of that size."""
    return np.floor(points / size).astype(np.int64) @ (1 << 42, 1 << 21, 1)


def thinned(points: Array, size: float) -> Array:
    """The rows of the first of `points` [N, 3] in each cube."""
    return np.unique(voxel_keys(points, size), return_index=True)[1]


def groups_of(points: Array, gaps: Array) -> Array:
    """[N] a number for each set of `points` [N, 3] that no gap wider than theirs [N] divides."""
    if not len(points):
        return np.zeros(0, np.int32)
    squashed = points * SQUASH
    keys = voxel_keys(squashed, gaps.min() / 2)
    _, first, voxels = np.unique(keys, return_index=True, return_inverse=True)
    tree = KDTree(squashed[first], balanced_tree=False)
    distances, others = tree.query(squashed[first], _NEIGHBOURS, distance_upper_bound=gaps.max())
    rows, ranks = np.nonzero(distances < gaps[first, None])
    links = coo_array((np.ones(len(rows), bool), (rows, others[rows, ranks])), (len(first),) * 2)
    return connected_components(links, directed=False)[1][voxels]


def rows_by_group(groups: Array) -> list[Array]:
    """For each number from 0 to the highest of `groups` [N], the rows that have it."""
    return np.split(np.argsort(groups, kind="stable"), np.cumsum(np.bincount(groups))[:-1])
