"""The walls, poles and trees of the background, as obstacles. They are found a block at a time."""

from collections.abc import Sequence
from functools import cached_property

import cv2
import numpy as np
from scipy.spatial import KDTree

from real2sim.scene.ground import Ground
from real2sim.scene.model import Collider, Mesh
from real2sim.scene.poses import transform_points
from real2sim.scene.snapshot import Placed
from real2sim.support.arrays import Array

NAME = "background"
FRICTION = 0.5

_BLOCK, _RIM, _PIXEL = 16.0, 0.8, 0.04
"""Metres: a block, what is added around it so that outlines meet, and its raster."""
_LEAST_OPACITY, _MOST_SIZE = 0.3, 0.6
_BANDS = np.linspace(0.3, 1.8, 7)
"""Metres above the ground. Below them are kerbs and grass, and above them branches and signs."""
_COLUMN = 0.16
_LEAST_BANDS, _LEAST_OPACITY_SUM = 3, 3.0
"""What a column and its neighbours must hold to be solid. A floater has neither."""
_THICKNESS, _WIDEST_GAP = 0.08, 0.6
_FOOTING, _HEADROOM = 0.5, 2.5


class Scenery:
    def __init__(self, parts: Sequence[Placed], ground: Ground, driven: Array) -> None:
        """`driven` [K, 4, 2] are the corners of footprints where something was, so nothing solid is."""
        self._parts, self._ground, self._driven = parts, ground, driven
        self._blocks: dict[tuple[int, int], tuple[Collider | None, Array]] = {}

    def obstacles(self, boxes: Array) -> list[Collider]:
        """Those in the blocks that world-aligned `boxes` [B, 2, 3] reach. Each stays one object."""
        return [found for block in sorted(_blocks_in(boxes)) if (found := self._block(*block)[0])]

    def points(self, box: Array) -> Array:
        """[N, 3] what is solid, in the blocks that a world-aligned `box` [2, 3] reaches."""
        return np.concatenate([self._block(*block)[1] for block in _blocks_in(box[None])])

    @cached_property
    def _splats(self) -> tuple[Array, KDTree]:
        """Rows of position and opacity."""
        rows = [np.zeros((0, 4))]
        for part in self._parts:
            gaussians, scale = part.gaussians, np.cbrt(abs(np.linalg.det(part.world_from_local)))
            firm = (gaussians.opacities > _LEAST_OPACITY) & (
                gaussians.scales.max(axis=1) * scale < _MOST_SIZE
            )
            places = transform_points(part.world_from_local, gaussians.means[firm])
            rows.append(np.column_stack([places, gaussians.opacities[firm]]))
        splats = np.concatenate(rows)
        return splats, KDTree(splats[:, :2], leafsize=256, balanced_tree=False, compact_nodes=False)

    def _block(self, i: int, j: int) -> tuple[Collider | None, Array]:
        if (i, j) not in self._blocks:
            corner = np.array([i, j]) * _BLOCK - _RIM
            points, heights = self._solid_points(corner)
            self._blocks[i, j] = self._extruded(corner, points, heights) if len(points) else None, points
        return self._blocks[i, j]

    def _solid_points(self, corner: Array) -> tuple[Array, Array]:
        """[N, 3], and their heights [N] above the ground."""
        (splats, tree), reach = self._splats, _BLOCK / 2 + _RIM
        rows = splats[tree.query_ball_point(corner + reach, reach - _PIXEL, p=np.inf)]
        if not len(rows):
            return rows[:, :3], rows[:, 2]
        heights = rows[:, 2] - self._ground.heights(rows[:, :2])
        free = self._raster()
        for footprint in self._driven[
            (np.abs(self._driven - corner - reach).max(axis=2) < 2 * reach).any(axis=1)
        ]:
            cv2.fillConvexPoly(free, np.round((footprint - corner) / _PIXEL).astype(np.int32), 1)
        x, y = ((rows[:, :2] - corner) / _PIXEL).astype(int).T
        used = (heights > _BANDS[0]) & (heights < _BANDS[-1]) & (free[y, x] == 0)
        rows, heights = rows[used], heights[used]
        x, y = ((rows[:, :2] - corner) / _COLUMN).astype(int).T
        opacity = np.zeros((int(2 * reach / _COLUMN) + 1,) * 2 + (len(_BANDS) - 1,), np.float32)
        np.add.at(opacity, (y, x, np.digitize(heights, _BANDS) - 1), rows[:, 3])
        around = cv2.boxFilter(opacity, -1, (3, 3), normalize=False, borderType=cv2.BORDER_CONSTANT)[y, x]
        solid = ((around > 0.1).sum(axis=1) >= _LEAST_BANDS) & (around.sum(axis=1) >= _LEAST_OPACITY_SUM)
        return rows[solid, :3], heights[solid]

    def _extruded(self, corner: Array, points: Array, heights: Array) -> Collider | None:
        raster = self._raster()
        x, y = ((points[:, :2] - corner) / _PIXEL).astype(int).T
        raster[y, x] = 1
        raster = cv2.morphologyEx(
            cv2.dilate(raster, _disc(_THICKNESS)), cv2.MORPH_CLOSE, _disc(_WIDEST_GAP / 2)
        )
        pieces = cv2.connectedComponents(raster)[1]
        tallest = np.zeros(pieces.max() + 1)
        np.maximum.at(tallest, pieces[y, x], heights)
        tallest += np.where(tallest > _BANDS[-2], _HEADROOM, 0.0)
        quads = []
        for contour in cv2.findContours(raster, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]:
            xy = corner + (cv2.approxPolyDP(contour, 1.0, closed=True)[:, 0] + 0.5) * _PIXEL
            low, rise = self._ground.heights(xy), tallest[pieces[contour[0, 0, 1], contour[0, 0, 0]]]
            edge = np.stack(
                [np.column_stack([xy, low - _FOOTING]), np.column_stack([xy, low + rise])], axis=1
            )
            quads.append(np.concatenate([edge, np.roll(edge, -1, axis=0)[:, ::-1]], axis=1))
        vertices = np.concatenate(quads).reshape(-1, 3)
        triangles = np.arange(len(vertices)).reshape(-1, 4)[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3)
        return Collider(NAME, Mesh(vertices, triangles), FRICTION, closed=True)

    @staticmethod
    def _raster() -> Array:
        return np.zeros((round((_BLOCK + 2 * _RIM) / _PIXEL) + 1,) * 2, np.uint8)


def _blocks_in(boxes: Array) -> set[tuple[int, int]]:
    spans = {tuple(span) for span in np.floor(boxes[..., :2] / _BLOCK).astype(int).reshape(-1, 4).tolist()}
    return {(i, j) for x0, y0, x1, y1 in spans for i in range(x0, x1 + 1) for j in range(y0, y1 + 1)}


def _disc(radius: float) -> Array:
    return cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * round(radius / _PIXEL) + 1,) * 2)
