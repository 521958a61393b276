"""The ground's height anywhere: a road's mesh where there is one, or else planes through what was seen."""

from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from real2sim.scene.model import Mesh
from real2sim.scene.poses import rigid
from real2sim.scene.relief import MARGIN, SPACING, relief
from real2sim.scene.road import GroundPlane, fit_ground_plane
from real2sim.support.arrays import Array

ROAD_FRICTION = 0.8
"""Of tyres on dry asphalt."""
TILE = 8.0
"""Metres. Heights are worked out a square at a time, when they are first asked for."""
NOWHERE = -1e5
"""The height where there is no ground."""

_CELLS = round(TILE / SPACING)
_PLANE_SPACING = 4.0
_RADII = (4.0, 8.0, 16.0, 32.0)
"""Metres searched, in turn, until a plane is found."""
_FOOTPRINT = np.array([(-1.0, -1.0), (-1.0, 1.0), (1.0, -1.0), (1.0, 1.0)])


class Ground:
    def __init__(self, surface: Mesh, friction: float = ROAD_FRICTION) -> None:
        """A `surface` without triangles is a cloud of points, among which the ground is looked for."""
        self.friction = friction
        corners = np.asarray(surface.vertices, np.float64)[surface.triangles]
        self._corners = corners[np.isfinite(corners).all(axis=(1, 2))] / (SPACING, SPACING, 1)
        self._spans = np.stack([self._corners[..., :2].min(axis=1).T, self._corners[..., :2].max(axis=1).T])
        self._points = surface.vertices[np.isfinite(surface.vertices).all(axis=1)]
        self._tiles: dict[tuple[int, int], Array] = {}
        self._planes: dict[tuple[int, int], GroundPlane | None] = {}

    def tile(self, i: int, j: int) -> Array:
        """Heights [33, 33], `SPACING` apart, from (i, j) * `TILE` on."""
        if (i, j) not in self._tiles:
            first = np.array([i, j]) * _CELLS
            heights = self._meshed(first)
            if (missing := np.isinf(heights)).any():
                heights[missing] = self._smooth((first + np.argwhere(missing)) * SPACING)
            if not len(self._corners) and heights.min() > NOWHERE:
                heights += self._relief(first)
            self._tiles[i, j] = heights.astype(np.float32)
        return self._tiles[i, j]

    def heights(self, xy: Array) -> Array:
        """Its z [...] at `xy` [..., 2]."""
        places = xy.reshape(-1, 2) / SPACING
        nodes = np.floor(places).astype(np.int64)
        tiles, (u, v), (i, j) = nodes // _CELLS, (places - nodes).T, (nodes % _CELLS).T
        _, first, rows = np.unique((tiles[:, 0] << 32) + tiles[:, 1], return_index=True, return_inverse=True)
        z = np.array([self.tile(*tile) for tile in tiles[first].tolist()]).reshape(-1, _CELLS + 1, _CELLS + 1)
        near, far = ((1 - v) * z[rows, i + k, j] + v * z[rows, i + k, j + 1] for k in (0, 1))
        return ((1 - u) * near + u * far).reshape(xy.shape[:-1])

    def frames_under(self, poses: Array, half_size: Array) -> Array | None:
        """Rigid frames [T, 4, 4] on the ground under `poses` [T, 4, 4], with their headings.

        Each rests on the corners of a footprint of that `half_size` [2]. None where there is no ground.
        """
        forward, left = (poses[:, 0, k] + 1j * poses[:, 1, k] for k in (0, 1))
        lengths = np.linalg.norm(poses[:, :3, :2], axis=1)
        # Standing on its nose or tail, a body has a heading only through its sides.
        ahead = np.exp(1j * np.angle(np.where(np.abs(forward) > 0.1 * lengths[:, 0], forward, -1j * left)))
        halves = np.maximum(lengths * half_size, 0.1)
        corners = (poses[:, 0, 3] + 1j * poses[:, 1, 3] + ahead * (_FOOTPRINT * (1, 1j) @ halves.T)).T
        heights = self.heights(np.stack([corners.real, corners.imag], axis=-1))
        if heights.min() < NOWHERE / 2:
            return None
        along, across = (heights @ _FOOTPRINT / (4 * halves)).T
        x = np.column_stack([ahead.real, ahead.imag, along])
        z = np.cross(x, np.column_stack([-ahead.imag, ahead.real, across]))
        axes = np.stack([x, np.cross(z, x), z], axis=-1)
        frames = rigid(translation=np.column_stack([poses[:, :2, 3], heights.mean(axis=1)]))
        frames[:, :3, :3] = axes / np.linalg.norm(axes, axis=1, keepdims=True)
        return frames

    def _meshed(self, first: Array) -> Array:
        """The lowest triangle's height at each node of the tile from the node `first` [2], or infinity."""
        (low_x, low_y), (high_x, high_y) = self._spans
        x, y = first
        near = (high_x >= x) & (low_x <= x + _CELLS) & (high_y >= y) & (low_y <= y + _CELLS)
        corners = self._corners[near] - (*first, 0)
        low = np.maximum(np.ceil(corners[..., :2].min(axis=1) - 1e-4), 0).astype(int)
        spans = np.minimum(np.floor(corners[..., :2].max(axis=1) + 1e-4), _CELLS).astype(int) - low + 1
        counts = spans.prod(axis=1)
        owner = np.repeat(np.arange(len(corners)), counts)
        steps = np.divmod(np.arange(counts.sum()) - (np.cumsum(counts) - counts)[owner], spans[owner, 1])
        i, j = low[owner].T + steps
        a, b, c = corners[owner].transpose(1, 2, 0)
        b, c, x, y = b - a, c - a, i - a[0], j - a[1]
        heights = np.full((_CELLS + 1, _CELLS + 1), np.inf)
        with np.errstate(divide="ignore", invalid="ignore"):
            area = b[0] * c[1] - b[1] * c[0]
            u, v = (x * c[1] - y * c[0]) / area, (y * b[0] - x * b[1]) / area
            inside = (u > -1e-4) & (v > -1e-4) & (u + v < 1 + 1e-4)
            np.minimum.at(heights, (i[inside], j[inside]), (a[2] + u * b[2] + v * c[2])[inside])
        return heights

    def _smooth(self, xy: Array) -> Array:
        """A blend of the four planes around each of `xy` [N, 2]."""
        total, weights, places = np.zeros(len(xy)), np.zeros(len(xy)), xy / _PLANE_SPACING
        low, high = np.floor(places.min(axis=0)).astype(int), np.ceil(places.max(axis=0)).astype(int)
        for node in (low + np.argwhere(np.ones(high - low + 1))).tolist():
            if plane := self._plane(*node):
                weight = np.maximum(1 - np.abs(places - node), 0).prod(axis=1) + 1e-9
                total, weights = total + weight * plane.height(xy), weights + weight
        return np.divide(total, weights, out=np.full(len(xy), NOWHERE), where=weights > 0)

    def _relief(self, first: Array) -> Array:
        middle, reach = first * SPACING + TILE / 2, TILE / 2 + MARGIN * SPACING
        points = self._points[self._tree.query_ball_point(middle, reach, p=np.inf)]
        if not len(points):
            return np.zeros(1)
        rises, shape = points[:, 2] - self._smooth(points[:, :2]), (_CELLS + 1 + 2 * MARGIN,) * 2
        return relief(points[:, :2] / SPACING - first + MARGIN, rises, shape)[MARGIN:-MARGIN, MARGIN:-MARGIN]

    @cached_property
    def _tree(self) -> KDTree:
        return KDTree(self._points[:, :2], balanced_tree=False)

    def _plane(self, i: int, j: int) -> GroundPlane | None:
        """Beyond what was seen, the nearest ground carries on."""
        if (i, j) not in self._planes and len(self._points):
            nearest = self._points[self._tree.query(np.array([i, j]) * _PLANE_SPACING)[1], :2]
            for radius in _RADII:
                nearby = self._points[self._tree.query_ball_point(nearest, radius, return_sorted=True)]
                if plane := fit_ground_plane(nearby, nearest, radius=radius):
                    break
            self._planes[i, j] = plane or self._plane_of_triangle(nearest)
        return self._planes.get((i, j))

    def _plane_of_triangle(self, xy: Array) -> GroundPlane | None:
        """For a road that someone has modelled with a few large faces."""
        if not len(self._corners):
            return None
        corners = self._corners * (SPACING, SPACING, 1)
        a, b, c = corners[np.linalg.norm(corners[..., :2] - xy, axis=-1).min(axis=1).argmin()]
        edges = np.array([b - a, c - a])
        return GroundPlane(a, np.linalg.lstsq(edges[:, :2], edges[:, 2], rcond=1e-6)[0])


def level_ground(slope: tuple[float, float] = (0.0, 0.0), friction: float = ROAD_FRICTION) -> Ground:
    """One plane through the origin."""
    xy = 1e4 * _FOOTPRINT
    return Ground(Mesh(np.column_stack([xy, xy @ slope]), np.array([(0, 2, 3), (0, 3, 1)])), friction)
