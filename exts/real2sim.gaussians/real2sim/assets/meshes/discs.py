"""Flat Gaussians that tile a sampled surface: small at edges and in detail, and larger where it is plain."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from real2sim.assets.meshes.sampling import Samples
from real2sim.scene.gaussians import Gaussians, Provenance, harmonics_from_colours
from real2sim.support.arrays import Array

WANTED_DISCS = 100_000
"""Where detail would take more, the faintest of it is given up."""

_SIDES = 2, 4, 8
"""Samples along a tile's side."""
_SPREADS = 2.4, 2.6, 2.7
"""A disc spreads so many times as far as its tile, which leaves under 1% showing between the larger ones."""
_THICKNESS = 0.15
"""Steps."""
_OPAQUE = 0.95
_NEIGHBOURS = 20
_CONTRAST, _BEND, _LOPSIDED, _LIFT = 0.035, 0.15, 0.08, 1.5
"""What a large disc may cover: a change of colour, one of normal, the surface's end, and steps of tilt."""


@dataclass(frozen=True, eq=False)
class _Tiles:
    """Samples grouped by squares of their grid, and by the layers in each."""

    order: Array
    starts: Array

    @classmethod
    def of(cls, samples: Samples, side: int) -> "_Tiles":
        return cls(*samples.stacks(side))

    @property
    def counts(self) -> Array:
        return np.diff(self.starts, append=len(self.order))

    def mean(self, values: Array) -> Array:
        """[T, C] of the samples' `values` [N, C]."""
        return np.add.reduceat(values[self.order], self.starts) / self.counts[:, None].astype(np.float32)

    def spread(self, values: Array) -> Array:
        """Each sample's tile's row of `values` [T, ...]."""
        owners = np.empty(len(self.order), int)
        owners[self.order] = np.repeat(np.arange(len(self.starts)), self.counts)
        return values[owners]


def tiled(samples: Samples) -> Gaussians:
    """Their third axes are the surface's normals. They are all `INFERRED`, since no camera saw them."""
    looks = np.hstack([samples.colours / _CONTRAST, samples.normals / _BEND])
    faults = np.maximum.accumulate([_faults(samples, looks, side) for side in _SIDES[1:]])
    for tolerance in np.geomspace(1, 100, 30):
        # Where discs of two sizes meet, the join would show in glass.
        levels = np.where(samples.colours[:, 3] > _OPAQUE, (faults < tolerance).sum(axis=0), 1)
        if np.bincount(levels, minlength=len(_SIDES)) @ (1 / np.square(_SIDES)) <= WANTED_DISCS:
            break
    discs = [_discs(samples.select(levels == level), level) for level in np.unique(levels)]
    means, scales, rotations, opacities, colours = (
        np.concatenate(c, dtype=np.float32) for c in zip(*discs, strict=True)
    )
    inferred = np.full(len(means), Provenance.INFERRED, np.uint8)
    return Gaussians(means, scales, rotations, opacities, harmonics_from_colours(colours), None, inferred)


def _faults(samples: Samples, looks: Array, side: int) -> Array:
    """[N] how plainly a disc of that size would show there, where 1 is barely."""
    tiles = _Tiles.of(samples, side)
    centres, usual = tiles.mean(samples.points) / (side * samples.step), tiles.mean(looks)
    varied = np.abs(looks - tiles.spread(usual)).max(axis=1)
    varied = np.maximum.reduceat(varied[tiles.order], tiles.starts)
    distances, near = KDTree(centres).query(centres, _NEIGHBOURS, distance_upper_bound=3)
    near %= len(centres)
    # A disc is drawn over whatever has its centre further off, on another surface too.
    cover = np.exp(-np.square((distances - 0.6).clip(min=0)) / (2 * _SPREADS[-1] ** 2 / 12)).astype(
        np.float32
    )
    contrast = np.max([np.abs(column[near] - column[:, None]) for column in usual.T], axis=0)
    bleeding = ((contrast + varied[near]) * cover).max(axis=1)

    weights = cover * (tiles.counts * tiles.mean(samples.areas[:, None])[:, 0])[near]
    middle = np.einsum("tk,tkc->tc", weights / weights.sum(axis=1, keepdims=True), centres[near])
    lopsided = np.linalg.norm(middle - centres, axis=1) / _LOPSIDED
    lifted = tiles.mean(samples.slants[:, None])[:, 0] * side / _LIFT
    ragged = np.where(tiles.counts == side**2, 0, 2 * side)
    return tiles.spread(np.max([bleeding, lopsided, lifted, ragged], axis=0))


def _discs(samples: Samples, level: int) -> tuple[Array, Array, Array, Array, Array]:
    """Means, scales, rotations, opacities and colours."""
    tiles = _Tiles.of(samples, _SIDES[level])
    means, normals, colours = map(tiles.mean, (samples.points, samples.normals, samples.colours))
    normals /= np.linalg.norm(normals, axis=1, keepdims=True).clip(min=1e-9)
    first = np.cross(normals, np.eye(3, dtype=np.float32)[np.abs(normals).argmin(axis=1)])
    first /= np.linalg.norm(first, axis=1, keepdims=True)
    second = np.cross(normals, first)
    offsets = samples.points - tiles.spread(means)
    u, v = (np.vecdot(offsets, tiles.spread(axis)) for axis in (first, second))
    uu, uv, vv, area = tiles.mean(np.column_stack([u * u, u * v, v * v, samples.areas])).T
    middle, excess = (uu + vv) / 2 + area / 12, np.hypot((uu - vv) / 2, uv)
    spreads = _SPREADS[level] * np.sqrt(np.column_stack([middle + excess, middle - excess]))
    spins = np.arctan2(2 * uv, uu - vv)[:, None] / 2
    longer = first * np.cos(spins) + second * np.sin(spins)
    axes = np.stack([longer, np.cross(normals, longer), normals], axis=2)
    # Discs overlap, and what each lets through multiplies.
    opacities = -np.log1p(-colours[:, 3].clip(max=0.9999)) / (2 * np.pi * _SPREADS[level] ** 2 / 12)
    return (
        means,
        np.pad(spreads, ((0, 0), (0, 1)), constant_values=_THICKNESS * samples.step),
        Rotation.from_matrix(axes).as_quat(scalar_first=True),
        np.where(colours[:, 3] > _OPAQUE, 1, opacities),
        colours[:, :3],
    )
