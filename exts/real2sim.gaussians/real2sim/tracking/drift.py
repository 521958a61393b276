"""Logged poses drift, which smears a parked car and makes a post seem to move. This lays scans together."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from real2sim.scene.poses import rigid, transform_points
from real2sim.support.arrays import Array
from real2sim.tracking.grouping import thinned

_AGES = 0.1, 0.6, 1.5, 3.0
"""Seconds. The clouds of those ages make the map."""
_MATCHED, _NEIGHBOURS = 1500, 10
_FLAT, _NEAR = 0.06, 0.8
"""Metres: the thickness and the radius of a patch of the map that is a surface."""
_TOLERANCES = 0.15, 0.08, 0.05, 0.05
_STEP_SPREAD = np.array([0.03, 0.03, 0.001])
"""Metres and radians by which the log may drift from one scan to the next."""
_NOISE = 0.1
"""Metres. It is more than a return's, because their errors are shared."""


def steadying(clouds: Sequence[Array], eyes: Array, times: Array) -> Array:
    """[S, 4, 4] the level shift and turn that takes each of `clouds` [N, 3] into one steady world.

    Along a bare wall, and in the open, there is nothing to go by, and the log is believed.
    """
    corrections = np.tile(np.eye(4), (len(clouds), 1, 1))
    for index in range(1, len(clouds)):
        before = np.unique(np.searchsorted(times, times[index] - np.array(_AGES)).clip(max=index - 1))
        known = np.concatenate([transform_points(corrections[other], clouds[other]) for other in before])
        guess, cloud = corrections[index - 1], clouds[index]
        sample = transform_points(guess, cloud[thinned(cloud, 0.4)])
        eye = transform_points(guess, eyes[index]) * (1, 1, 0)
        step = _step(sample[:: 1 + len(sample) // _MATCHED] - eye, known[thinned(known, 0.2)] - eye)
        corrections[index] = rigid(translation=eye) @ step @ rigid(translation=-eye) @ guess
    return corrections


def _step(points: Array, known: Array) -> Array:
    """[4, 4] Gauss-Newton on the distances from `points` [N, 3] to the surfaces of `known` [M, 3]."""
    if len(known) < _NEIGHBOURS:
        return np.eye(4)
    distances, rows = KDTree(known, balanced_tree=False).query(points, _NEIGHBOURS)
    patches = known[rows]
    centres = patches.mean(axis=1)
    patches -= centres[:, None]
    variances, axes = np.linalg.eigh(patches.mT @ patches / _NEIGHBOURS)
    flat = (variances[:, 0] < _FLAT**2) & (variances[:, 1] > 2 * _FLAT**2) & (distances[:, -1] < _NEAR)
    points, normals = points[flat], axes[flat, :, 0]
    gaps = ((points - centres[flat]) * normals).sum(axis=1)
    slopes = np.column_stack([normals[:, :2], points[:, 0] * normals[:, 1] - points[:, 1] * normals[:, 0]])
    step = np.zeros(3)
    for tolerance in _TOLERANCES:
        weighted = slopes.T / np.square(_NOISE * (1 + np.square((gaps + slopes @ step) / tolerance)))
        step = -np.linalg.solve(weighted @ slopes + np.diag(_STEP_SPREAD**-2), weighted @ gaps)
    return rigid(Rotation.from_euler("z", step[2]), (*step[:2], 0))
