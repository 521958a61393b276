"""A bodywork's surface as close-set points, and flat Gaussians that tile it."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array
from scipy.spatial import KDTree

from real2sim.scene.vehicles.bodywork import Bodywork
from real2sim.scene.vehicles.mesh import grain, left_half
from real2sim.scene.vehicles.parts import part_shares
from real2sim.scene.vehicles.surface import surface_near
from real2sim.support.arrays import Array

THICKNESS = 0.003
MIRROR = np.array([1, -1, 1], np.float32)

_SPREAD = 2.1, 2.8
"""The finest and the larger tiles spread so many times as far as their surface, which leaves no gaps."""
_CONTRAST = 0.05
_CREASE, _CURVE = 0.5, 0.14
"""Radians between neighbouring normals."""
_CLEAR = (1.6, 4.5)
"""Steps from any edge or crease at which tiles double in size, and double again."""


@dataclass(frozen=True, eq=False)
class Patches:
    """N small pieces of a vehicle's surface."""

    points: Array
    normals: Array
    areas: Array
    parts: Array
    """[N, parts]: see `part_shares`."""


@dataclass(frozen=True, eq=False)
class Skin(Patches):
    """Evenly spread. The second half mirrors the first, in the same order."""

    links: Array
    """[L, 2] pairs of neighbours."""
    step: float
    """About the metres between those."""

    @classmethod
    def of(cls, body: Bodywork, step: float) -> "Skin":
        """`step` is for a car, and grows with the vehicle."""
        step *= grain(body)
        half = left_half(body, step)
        points, triangles = half.vertices, half.triangles
        normals = surface_near(body, points)[1]
        a, b, c = points[triangles.T]
        thirds = np.linalg.norm(np.cross(b - a, c - a), axis=1) / 6
        areas = np.bincount(triangles.ravel(), np.repeat(thirds, 3), len(points)) + 1e-8
        links = np.concatenate([triangles[:, :2], triangles[:, 1:], triangles[:, ::-2]])
        links = links[links[:, 0] < links[:, 1]]
        return cls(
            np.concatenate([points, points * MIRROR]),
            np.concatenate([normals, normals * MIRROR]),
            np.tile(areas, 2),
            np.tile(part_shares(body, points, step), (2, 1)),
            np.concatenate([links, links + len(points)]),
            step,
        )

    def across(self, values: Array) -> Array:
        """Each point's twin's row of `values` [N, ...]."""
        return np.roll(values, len(values) // 2, axis=0)

    def smoothed(self, values: Array, rounds: int) -> Array:
        """`values` [N], averaged with their neighbours' so many times."""
        ends, others = self.links.ravel(), self.links[:, ::-1].ravel()
        counts = np.bincount(ends, minlength=len(values)) + 1
        for _ in range(rounds):
            values = (values + np.bincount(ends, values[others], len(values))) / counts
        return values

    def levels(self, colours: Array) -> Array:
        """[N] how many times a tile may double in size there, and still show `colours` [N, 3] sharply.

        Both sides must have the same colours.
        """
        links = self.links[: len(self.links) // 2]
        a, b = links.T
        bends = np.linalg.norm(self.normals[a] - self.normals[b], axis=1)
        # A crease in the dark needs no sharp edge.
        sharp = (np.abs(colours[a] - colours[b]).max(axis=1) > _CONTRAST) | (
            (bends > _CREASE) & (colours[a].max(axis=1) > 0.15)
        )
        edges = KDTree((self.points[a[sharp]] + self.points[b[sharp]]) / 2, balanced_tree=False)
        clear = edges.query(
            self.points[: len(self.points) // 2], distance_upper_bound=_CLEAR[-1] * self.step, eps=0.2
        )[0]
        levels = np.searchsorted(_CLEAR, clear / self.step)
        curved = links[bends > _CURVE].ravel()
        levels[curved] = np.minimum(levels[curved], 1)
        return np.tile(levels, 2)


class Tiles:
    """A skin's points, grouped by cubes whose side is 2 ** `levels` steps, and by `kinds` from 0 to 3."""

    def __init__(self, skin: Skin, levels: Array, kinds: Array) -> None:
        self._skin = skin
        # The two faces of something thin never share a tile.
        axes = np.abs(skin.normals).argmax(axis=1)
        facing = 2 * axes + (skin.normals[np.arange(len(axes)), axes] > 0)
        cubes = np.floor(skin.points / (skin.step * 2.0**levels)[:, None] + 0.37).astype(np.int64)
        keys = cubes @ (1 << 40, 1 << 26, 1 << 12) + 32 * kinds + 8 * levels + facing
        self._owners = np.unique(keys, return_inverse=True)[1]
        self.areas = np.bincount(self._owners, skin.areas).astype(np.float32)
        shares = (skin.areas / self.areas[self._owners]).astype(np.float32)
        self._averaging = csr_array((shares, (self._owners, np.arange(len(shares)))))

    def mean(self, values: Array) -> Array:
        """[T, ...] over each tile, of the skin's `values` [N] or [N, C]."""
        return self._averaging @ values.astype(np.float32)

    def discs(self) -> tuple[Array, Array, Array, Array]:
        """The means, scales and rotations of Gaussians that cover them, and the normals, their third axes."""
        skin = self._skin
        means, normals = self.mean(skin.points), self.mean(skin.normals)
        normals /= np.linalg.norm(normals, axis=1, keepdims=True)
        # Euler angles about z, x and z. The first two take z to the normal, and leave x level.
        tilts, headings = np.arccos(normals[:, 2].clip(-1, 1)), np.arctan2(normals[:, 0], -normals[:, 1])
        first = np.column_stack([np.cos(headings), np.sin(headings), np.zeros_like(headings)])
        offsets = skin.points - means[self._owners]
        u, v = (
            np.einsum("ij,ij->i", offsets, axis[self._owners]) for axis in (first, np.cross(normals, first))
        )
        uu, uv, vv = self.mean(np.column_stack([u * u, u * v, v * v])).T
        middle, excess = (uu + vv) / 2, np.hypot((uu - vv) / 2, uv)
        spreads = np.sqrt(np.column_stack([middle + excess, middle - excess]) + skin.step**2 / 12)
        spreads *= np.interp(spreads[:, :1] / skin.step, (0.4, 0.7), _SPREAD)
        spins = np.arctan2(2 * uv, uu - vv) / 2
        total, apart, level, tilted = (
            (headings + spins) / 2,
            (headings - spins) / 2,
            np.cos(tilts / 2),
            np.sin(tilts / 2),
        )
        turns = [level * np.cos(total), tilted * np.cos(apart), tilted * np.sin(apart), level * np.sin(total)]
        scales = np.pad(spreads, ((0, 0), (0, 1)), constant_values=THICKNESS)
        return means, scales, np.column_stack(turns), normals
