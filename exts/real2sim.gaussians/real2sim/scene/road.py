"""The ground, found in LiDAR points or Gaussian centres: a plane near one place, or a whole drive's road."""

import logging
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy.ndimage import map_coordinates
from scipy.spatial import Delaunay, KDTree

from real2sim.scene.model import Mesh
from real2sim.scene.relief import MARGIN, SPACING, relief
from real2sim.support.arrays import Array

MAX_SLOPE = 0.35
"""Rise over run. Anything steeper is a wall or a bank."""
TOLERANCE = 0.04
"""Metres from a plane within which a point supports it: more than LiDAR noise, less than half a kerb."""
USUAL_CAMERA_HEIGHT = 1.6
"""Metres above the road, for a car's camera or one held in the hand."""

_HYPOTHESES = 128
_MIN_SUPPORT = 6
_COLUMN = 0.3
"""Metres. One point stands for each column this wide, so that support measures area and not density."""
_PATCH_SPACING = 3.0
_PATCH_RADIUS = 3.0
_POINTS_PER_PATCH = 300
_MAX_STEP = 0.35
"""Metres between a patch and its neighbour's plane, past which it is no longer the same ground."""
_MAX_SENSOR_HEIGHT = 3.0
_SEARCH_REACH = 36.0
_TREND_RADIUS = 15.0
_BLENDED = 6
_MESH_REACH = 32.0
_MESH_TILE = 8.0
_QUADS_PER_TILE = 4
_FINE, _BLOCK = 8, 128
"""Steps of the relief's lattice along a quad, and along a block that is worked out at once."""
_UNEVEN = 0.025
"""Metres of relief that a quad may leave out."""
_CORNERS = np.array([(0, 0), (1, 0), (1, 1), (0, 1)])


def _square(side: int) -> Array:
    """[side², 2] the nodes of a lattice."""
    return np.indices((side, side)).reshape(2, -1).T


_BILINEAR = np.abs(1 - _CORNERS[:, None] - _square(_FINE + 1) / _FINE).prod(axis=2)


@dataclass(frozen=True, eq=False)
class GroundPlane:
    point: Array
    """[3] metres: a point on it."""
    slope: Array
    """[2] rise over run, along x and y."""

    @property
    def normal(self) -> Array:
        """[3] unit vector, upward."""
        return _normals(self.slope)

    def height(self, xy: ArrayLike) -> Array:
        """Its z [...] at `xy` [..., 2]."""
        return self.point[2] + (np.asarray(xy) - self.point[:2]) @ self.slope


def fit_ground_plane(
    points: Array, near: ArrayLike, *, radius: float = 6.0, seed: int = 0
) -> GroundPlane | None:
    """The lowest well-supported, near-level plane among the `points` [N, 3] within `radius` of `near` [2].

    None if there is no such plane.
    """
    centre = np.asarray(near, np.float64)[:2]
    nearby = points[np.square(points[:, :2] - centre).sum(axis=1) < radius**2]
    if len(nearby) < 3:
        return None
    random = np.random.default_rng(seed)
    return _ransac(_one_per_column(nearby, random), centre, np.zeros(2), random)


@dataclass(frozen=True, eq=False)
class RoadSurface:
    """A smooth height field that blends K local planes."""

    centres: Array
    """[K, 3] metres: where each plane was fitted."""
    slopes: Array
    """[K, 2] rise over run, along x and y."""

    @cached_property
    def _tree(self) -> KDTree:
        return KDTree(self.centres[:, :2])

    @cached_property
    def _trends(self) -> Array:
        """[K, 2] slopes of the wider ground, which continue into the unseen in place of a patch's camber."""
        near = self._tree.query_ball_point(self.centres[:, :2], _TREND_RADIUS)
        return np.array([_regress(self.centres[rows], self.slopes[rows].mean(axis=0))[1] for rows in near])

    def height(self, xy: ArrayLike) -> Array:
        """The road's z [N] at `xy` [N, 2]."""
        places = np.asarray(xy, np.float64).reshape(-1, 2)
        count = min(_BLENDED + 1, len(self.centres))
        distances, rows = self._tree.query(places, k=list(range(1, count + 1)))
        # A weight falls to zero as its plane leaves the nearest few, which keeps the surface continuous.
        limit = distances[:, -1:] + (1e-6 if count > _BLENDED else _PATCH_SPACING)
        weights = np.square((limit - distances) / (distances + 0.5 * _PATCH_SPACING))
        offsets = places[:, None] - self.centres[rows, :2]
        within = (_PATCH_RADIUS / np.maximum(distances, _PATCH_RADIUS))[..., None]
        slopes = within * self.slopes[rows] + (1 - within) * self._trends[rows]
        heights = self.centres[rows, 2] + np.einsum("nki,nki->nk", offsets, slopes)
        return (weights * heights).sum(axis=1) / weights.sum(axis=1)

    def normal(self, xy: ArrayLike) -> Array:
        """Upward unit normals [N, 3] at `xy` [N, 2], measured over a metre."""
        places = np.asarray(xy, np.float64).reshape(-1, 2)
        rises = [self.height(places + half) - self.height(places - half) for half in 0.5 * np.eye(2)]
        return _normals(np.stack(rises, axis=-1))

    def mesh(self, points: Array | None = None) -> Mesh:
        """Triangles on a 2 m lattice, to about 30 m beyond the ground that was seen.

        They are finer where the LiDAR's `points` [N, 3] show a kerb or a hump.
        """
        tiles = _cells_around(self.centres[:, :2], _MESH_TILE, _MESH_REACH)
        quads = (tiles[:, None] * _QUADS_PER_TILE + _square(_QUADS_PER_TILE)).reshape(-1, 2)
        coarse = (quads[:, None] + _CORNERS) * _FINE
        relief_of = self._relief(np.zeros((0, 3)) if points is None else points)
        uneven = np.zeros(len(quads), bool)
        for rows in np.array_split(np.arange(len(quads)), 1 + len(quads) // 2000):
            rises = relief_of(quads[rows, None] * _FINE + _square(_FINE + 1))
            uneven[rows] = np.abs(rises - relief_of(coarse[rows]) @ _BILINEAR).max(axis=1) > _UNEVEN
        fine = (quads[uneven, None] * _FINE + _square(_FINE)).reshape(-1, 1, 2) + _CORNERS
        corners = np.concatenate([coarse[~uneven], fine]).reshape(-1, 2)
        nodes = corners[np.unique(_keys(corners), return_index=True)[1]]
        xy = nodes * SPACING
        vertices = np.column_stack([xy, self.height(xy) + relief_of(nodes)])
        # Coarse quads are split to meet their fine neighbours, and what lies between the tiles is left out.
        triangles = Delaunay(nodes - nodes.min(axis=0)).simplices
        triangles = triangles[np.isin(_keys(nodes[triangles].sum(axis=1) // (3 * _FINE)), _keys(quads))]
        return Mesh(vertices.astype(np.float32), triangles.astype(np.int32))

    def _relief(self, points: Array) -> Callable[[Array], Array]:
        """Its metres [...] at nodes [..., 2] of the fine lattice."""
        points = points[np.isfinite(points).all(axis=1)]
        points = points[self._tree.query(points[:, :2], distance_upper_bound=2 * _PATCH_SPACING)[0] < np.inf]
        blocks = np.floor(points[:, :2] / (SPACING * _BLOCK)).astype(np.int64)
        tree, side = KDTree(points[:, :2], leafsize=512, balanced_tree=False), _BLOCK + 2 * MARGIN
        keys, rasters = [], [np.zeros((_BLOCK, _BLOCK))]
        for key, row in zip(*np.unique(_keys(blocks), return_index=True), strict=True):
            first = blocks[row] * _BLOCK - MARGIN
            near = points[tree.query_ball_point((first + side / 2) * SPACING, side / 2 * SPACING, p=np.inf)]
            places = near[:, :2] / SPACING - first
            smooth = self.height((first + 2 * _square(side // 2 + 1)) * SPACING).reshape(side // 2 + 1, -1)
            rises = near[:, 2] - map_coordinates(smooth, places.T / 2, order=1, mode="nearest")
            keys.append(key)
            rasters.append(relief(places, rises, (side, side))[MARGIN:-MARGIN, MARGIN:-MARGIN])
        stack, known = np.array([*rasters[1:], rasters[0]]), np.array([*keys, np.iinfo(np.int64).max])

        def at(nodes: Array) -> Array:
            wanted = _keys(nodes.reshape(-1, 2) // _BLOCK)
            rows = np.searchsorted(known, wanted)
            within = nodes.reshape(-1, 2) % _BLOCK
            return stack[np.where(known[rows] == wanted, rows, -1), *within.T].reshape(nodes.shape[:-1])

        return at


class RoadPlanes:
    """The local planes of a road that is known by its vertices [N, 3], of which there is at least one."""

    def __init__(self, vertices: Array) -> None:
        # A kerb's close-set vertices would make the nearest few a poor guide to the plane.
        places = np.asarray(vertices, np.float64)
        _, cells, counts = np.unique(
            _keys(np.round(places[:, :2] / 2)), return_inverse=True, return_counts=True
        )
        self._vertices = (
            np.column_stack([np.bincount(cells, column) for column in places.T]) / counts[:, None]
        )
        self._tree = KDTree(self._vertices[:, :2], balanced_tree=False)

    def at(self, xy: Array) -> GroundPlane:
        rows = self._tree.query(xy, k=list(range(1, min(_BLENDED, len(self._vertices)) + 1)))[1]
        return GroundPlane(*_regress(self._vertices[rows], np.zeros(2)))


def ground_under(world_from_body: Array, road: GroundPlane) -> Array:
    """[4, 4] `world_from_ground`: on `road` under a body, with z along its normal and x along the body."""
    x, y, z = up = road.normal
    across = np.array([(0, -z, y), (z, 0, -x), (-y, x, 0)])  # A cross product, without np.cross's set-up.
    left = across @ (world_from_body[:3, 0] + 1e-6 * world_from_body[:3, 2])
    left /= np.linalg.norm(left)
    frame = np.eye(4)
    frame[:3, :3] = np.column_stack([left @ across, left, up])
    frame[:3, 3] = *world_from_body[:2, 3], road.height(world_from_body[:2, 3])
    return frame


def fit_road(points: Array, path: Array, seed: int = 0) -> RoadSurface:
    """The ground under a drive, from world `points` [N, 3] and the ego's positions `path` [T, 3].

    Planes are fitted under the path first, and spread outward for as long as the ground carries on without
    a step. Where no ground is seen at all, the road runs through the path.
    """
    random = np.random.default_rng(seed)
    path = np.asarray(path, np.float64)
    cells = _cells_around(path[:, :2], _PATCH_SPACING, _SEARCH_REACH)
    share = _POINTS_PER_PATCH * len(cells) / max(len(points), 1)
    ground = _one_per_column(points[random.random(len(points)) < share], random)
    tree = KDTree(ground[:, :2], balanced_tree=False)
    distances, nearest = KDTree(path[:, :2]).query((cells + 0.5) * _PATCH_SPACING)
    untried = {tuple(cell) for cell in cells.tolist()}
    planes: list[GroundPlane] = []
    frontier: deque[tuple[tuple[int, int], GroundPlane]] = deque()

    def fit_patch(cell: tuple[int, int], guess: GroundPlane, below: float, above: float) -> None:
        centre = (np.array(cell) + 0.5) * _PATCH_SPACING
        patch = ground[tree.query_ball_point(centre, _PATCH_RADIUS)]
        rise = patch[:, 2] - guess.height(patch[:, :2])
        if plane := _ransac(patch[(rise > -below) & (rise < above)], centre, guess.slope, random):
            untried.remove(cell)
            planes.append(plane)
            frontier.append((cell, plane))

    # A standing sensor sees no ground close by, so the search widens until it finds some.
    for reach in _PATCH_SPACING * np.array([0.75, 2.0, 4.0, 8.0]):
        for row in np.flatnonzero(distances <= reach):
            level = GroundPlane(path[nearest[row]], np.zeros(2))
            fit_patch(tuple(cells[row].tolist()), level, _MAX_SENSOR_HEIGHT, 2 * _MAX_STEP)
        if planes:
            break
    else:
        logging.getLogger(__name__).warning("No ground was found near the path; the road runs through it")
        stations = path[np.unique(_keys(np.floor(path[:, :2] / _PATCH_SPACING)), return_index=True)[1]]
        return RoadSurface(stations, np.zeros((len(stations), 2)))
    while frontier:
        (i, j), plane = frontier.popleft()
        for cell in ((i + 1, j), (i - 1, j), (i, j + 1), (i, j - 1)):
            if cell in untried:
                fit_patch(cell, plane, _MAX_STEP, _MAX_STEP)
    return RoadSurface(np.array([p.point for p in planes]), np.array([p.slope for p in planes]))


def _ransac(points: Array, centre: Array, slope: Array, random: np.random.Generator) -> GroundPlane | None:
    """The ground in `points` [N, 3] around `centre` [2]. It takes on `slope` [2] where they lie in a line."""
    if len(points) < _MIN_SUPPORT:
        return None
    local = points - (*centre, 0.0)
    # Half of the hypotheses come from the lowest third, so that ground is tried even where it is scarce.
    rising = np.argsort(local[:, 2])
    pools = np.repeat([len(local), max(len(local) // 3, 3)], _HYPOTHESES // 2)
    a, b, c = local[rising[random.integers(pools, size=(3, _HYPOTHESES))]]
    normals = np.cross(b - a, c - a)
    level = np.hypot(normals[:, 0], normals[:, 1]) < MAX_SLOPE * np.abs(normals[:, 2])
    if not level.any():
        return None
    normals = normals[level] / normals[level, 2:]
    rises = normals @ local.T - (normals * a[level]).sum(axis=1, keepdims=True)
    supports = (np.abs(rises) < TOLERANCE).sum(axis=1)
    if supports.max() < _MIN_SUPPORT:
        return None
    # Nothing is seen through the ground, so points beneath a plane count against it.
    scores = supports - (rises < -2 * TOLERANCE).sum(axis=1)
    rise = rises[np.where(4 * supports >= supports.max(), scores, -np.inf).argmax()]
    for _ in range(2):
        point, fitted = _regress(points[np.abs(rise) < TOLERANCE], slope)
        rise = points[:, 2] - point[2] - (points[:, :2] - point[:2]) @ fitted
        if (np.abs(rise) < TOLERANCE).sum() < _MIN_SUPPORT:
            return None
    return GroundPlane(point, fitted)


def _regress(points: Array, slope: Array) -> tuple[Array, Array]:
    """The centroid [3] and least-squares slope [2], drawn to `slope` along directions without spread."""
    centroid = points.mean(axis=0)
    spread = (points - centroid).T @ (points - centroid)
    ridge = 0.01 * len(points)
    return centroid, np.linalg.solve(spread[:2, :2] + ridge * np.eye(2), spread[:2, 2] + ridge * slope)


def _one_per_column(points: Array, random: np.random.Generator) -> Array:
    """One finite point, drawn at random, from each occupied column, as float64."""
    shuffled = np.take(points[:, :3], random.permutation(len(points)), axis=0)
    shuffled = shuffled[np.isfinite(shuffled.sum(axis=1))]
    first = np.unique(_keys(np.floor(shuffled[:, :2] / _COLUMN)), return_index=True)[1]
    return shuffled[first].astype(np.float64)


def _cells_around(xy: Array, spacing: float, reach: float) -> Array:
    """The lattice cells [M, 2] within `reach` of any cell that holds one of `xy` [N, 2]."""
    steps = round(reach / spacing)
    square = _square(2 * steps + 1) - steps
    disc = square[np.linalg.norm(square, axis=1) <= steps + 0.5]
    held = np.unique(np.floor(xy / spacing).astype(np.int64), axis=0)
    cells = (held[:, None] + disc).reshape(-1, 2)
    return cells[np.unique(_keys(cells), return_index=True)[1]]


def _keys(cells: Array) -> Array:
    """One integer [N] for each lattice cell [N, 2]."""
    return (cells[:, 0].astype(np.int64) << 32) + cells[:, 1].astype(np.int64)


def _normals(slopes: Array) -> Array:
    upward = np.concatenate([-slopes, np.ones_like(slopes[..., :1])], axis=-1)
    return upward / np.linalg.norm(upward, axis=-1, keepdims=True)
