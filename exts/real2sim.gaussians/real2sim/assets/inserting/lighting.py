"""Light on the Gaussians that a mesh became, with the shadows that they cast on each other."""

from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from real2sim.assets.inserting.daylight import DIRECTIONS, Daylight
from real2sim.scene.gaussians import Gaussians, Provenance, harmonics_from_colours
from real2sim.scene.shadows import GAMMA
from real2sim.support.arrays import Array

_SKY_CELLS, _SUN_CELLS = 48, 96
"""Across a shadow map, at most."""
_LEAST_CELL = 1.4
"""In standard deviations of the larger discs, so that no light leaks between their centres."""
_BOUNCE = 0.35
"""The share of the light that it hides from itself which comes back."""
_WHITE = 0.9
"""The albedo of a white texture."""
_KNEE = 0.6
"""Above this, a camera compresses its highlights."""
_OPAQUE = 0.9


def is_unlit(gaussians: Gaussians) -> bool:
    """Whether they hold a mesh's own colours: no camera saw any of them, and `lit` has not lit them."""
    inferred = (gaussians.sources() == Provenance.INFERRED).all()
    return bool(inferred and not gaussians.degree and gaussians.seen_from is None)


def lit(gaussians: Gaussians, light: Daylight, world_from_body: Array) -> Gaussians:
    """They are then like captured ones, which are never lit again."""
    turn = world_from_body[:3, :3]
    normals = Rotation.from_quat(gaussians.rotations, scalar_first=True).apply((0, 0, 1)).astype(np.float32)
    ways = (DIRECTIONS @ turn).astype(np.float32)
    cosines = ways @ normals.T
    longest, least = (
        np.ptp(gaussians.means, axis=0).max(),
        _LEAST_CELL * np.quantile(gaussians.scales[:, 0], 0.98),
    )
    sky_cell, sun_cell = (float(max(longest / cells, least, 1e-9)) for cells in (_SKY_CELLS, _SUN_CELLS))
    opens = np.array([_open(gaussians, normals, way, sky_cell) for way in ways])
    # Models are often wound inside out, in whole or in part.
    outside, inside = ((opens * (side * cosines).clip(min=0)).sum(axis=0) for side in (1, -1))
    sides = np.where(inside > 1.5 * outside + 0.5, -1, 1).astype(np.float32)

    facing = (sides * cosines).clip(min=0)
    total = (facing * (_BOUNCE + (1 - _BOUNCE) * opens)).T @ light.ambient / facing.sum(axis=0)[:, None]
    if light.sun.shade:
        way = light.sun.direction @ turn
        sunlit = (sides * (normals @ way)).clip(min=0) * _open(gaussians, normals, way, sun_cell)
        total += sunlit[:, None] * light.direct
    shown = _WHITE * gaussians.colours().clip(0, 1) ** GAMMA * total
    shown = np.minimum(shown, _KNEE) + (1 - _KNEE) * np.tanh((shown - _KNEE).clip(min=0) / (1 - _KNEE))
    return replace(gaussians, harmonics=harmonics_from_colours(shown ** (1 / GAMMA)), provenance=None)


def _open(gaussians: Gaussians, normals: Array, way: Array, cell: float) -> Array:
    """[N] from 0 to 1: how much of the light from the direction `way` [3] passes the others."""
    across = np.linalg.svd(way[None])[2][1:]
    places, depths = across @ gaussians.means.T / cell, gaussians.means @ way / cell
    places += 1 - places.min(axis=1, keepdims=True)
    nearest = np.full(places.max(axis=1).astype(int) + 3, -np.inf, np.float32)
    solid = gaussians.opacities > _OPAQUE
    np.maximum.at(nearest, tuple(places.round().astype(int)[:, solid]), depths[solid].astype(np.float32))
    # A slanted surface must not shade itself.
    cosines = np.abs(normals @ way).clip(0.15, 1)
    depths = depths + 0.5 + 2 * np.sqrt(1 - cosines**2) / cosines
    (i, j), (u, v) = places.astype(int), places % 1
    rows = ((1 - v) * (nearest[i + k, j] < depths) + v * (nearest[i + k, j + 1] < depths) for k in (0, 1))
    return ((1 - u) * next(rows) + u * next(rows)).astype(np.float32)
