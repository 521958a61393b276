"""Surfaces that a LiDAR met and no picture shows, as Gaussians that stop beams alone."""

import numpy as np

from real2sim.scene.gaussians import Gaussians
from real2sim.support.arrays import Array

_FLATNESS = 0.05


def unseen_surfaces(points: Array, normals: Array, spreads: Array, echoes: Array) -> Gaussians:
    """Discs with standard deviations `spreads` [N], and balls where `normals` [N, 3] are zero."""
    lengths = np.linalg.norm(normals, axis=1, keepdims=True)
    x, y, z = (normals / np.maximum(lengths, 1e-9) * np.where(normals[:, 2:] < 0, -1, 1)).T
    turns = np.column_stack([1 + z, -y, x, 0 * z])
    return Gaussians(
        points.astype(np.float32),
        (spreads[:, None] * np.where(lengths > 0, (1, 1, _FLATNESS), 1)).astype(np.float32),
        (turns / np.linalg.norm(turns, axis=1, keepdims=True)).astype(np.float32),
        np.zeros(len(points), np.float32),
        np.zeros((len(points), 1, 3), np.float32),
        echoes=echoes.astype(np.float32),
    )


def surface_normals(surfaces: Gaussians) -> Array:
    """[N, 3] those that `unseen_surfaces` was given, up to their sign."""
    flat = surfaces.scales[:, 2:] < surfaces.scales[:, :1]
    return surfaces.axes()[:, :, 2] / surfaces.scales[:, 2:] * flat
