"""Dense depth from photos alone: a sweep of surfaces through space, with semi-global matching.

Each surface carries other photos onto this one, and a cell takes the surface on which they look most alike.
"""

from collections.abc import Callable, Sequence

import cv2
import numpy as np

from real2sim.reconstruct.recording import Photo, resize
from real2sim.render.interface import NEAR_PLANE
from real2sim.scene.lenses import Lens, pixel_rays
from real2sim.scene.poses import transform_points
from real2sim.scene.rigs import mask_on
from real2sim.support.arrays import Array

_BASELINES = 0.5, 1.5, 3.5
"""Metres to the other photos, before and after. Near ones match surely, and far ones precisely."""
_LEAST_BASELINE = 0.1
_MAX_FRAMES_APART = 60
_LATTICE = 4
"""Cells between the points that are projected. The rest are interpolated."""
_NOISE = 2.0
"""Levels of 255. Fainter detail counts for less."""
_WORST = 1.2
"""What a cell's cost is cut to, so that a photo in which it is hidden does not decide."""
_UNSEEN = 0.6
"""The cost where no other photo has the cell: about that of a wrong match."""
_STEP, _JUMP = 0.08, 1.0
"""The cost of neighbouring cells on neighbouring surfaces, and on any others."""
_OUTSIDE = 1e4


class Matcher:
    """One of `photos`, on `grid`. `poses` are all photos' world_from_camera."""

    def __init__(self, photos: Sequence[Photo], poses: Array, index: int, grid: Lens) -> None:
        self._photo, self._grid, self._detail = photos[index], grid, _detail(photos[index], grid)
        self._sides = []
        for side in _partners(photos, poses, index):
            lenses = [photos[i].lens.downscaled(max(1.0, photos[i].lens.fx / grid.fx)) for i in side]
            self._sides.append(
                [
                    (photos[i], lens, _detail(photos[i], lens), np.linalg.inv(poses[i]) @ poses[index])
                    for i, lens in zip(side, lenses, strict=True)
                ]
            )

    def sweep(self, shape: Callable[[Array], Array], scales: Array) -> tuple[Array, Array]:
        """Depths [H, W] on the surfaces `shape(rays)` times `scales` [L], and how clearly each is the best.

        That is what its cost saves on the usual one. It is 0 at either end of the sweep.
        """
        grid = self._grid
        if not self._sides:
            return np.ones((grid.height, grid.width)), np.zeros((grid.height, grid.width))
        # It reaches a step past the edges, where resizing would not interpolate.
        across, down = (
            (np.arange(-1, side // _LATTICE + 2) + 0.5) * _LATTICE for side in (grid.width, grid.height)
        )
        rays = grid.rays(np.stack(np.meshgrid(across, down), axis=-1))
        points = (rays * shape(rays)[..., None] * scales[:, None, None, None]).astype(np.float32)
        sides = np.array([self._costs(points, side) for side in self._sides])
        # What is hidden from one side is mostly in view from the other.
        least, most = np.fmin.reduce(sides), np.fmax.reduce(sides)
        costs = np.nan_to_num(0.7 * least + 0.3 * most, nan=_UNSEEN).transpose(1, 2, 0).copy()
        totals = _along_rows(costs) + _along_rows(costs.transpose(1, 0, 2)).transpose(1, 0, 2)
        best = totals.argmin(axis=2)
        inner = best.clip(1, len(scales) - 2)
        before, at, after = np.moveaxis(np.take_along_axis(totals, inner[..., None] + (-1, 0, 1), 2), 2, 0)
        shift = (before - after) / (2 * (before - 2 * at + after)).clip(min=1e-6)
        scale = np.interp(best + shift * (best == inner), np.arange(len(scales)), scales)
        saved = costs.mean(axis=2) - np.take_along_axis(costs, best[..., None], 2)[..., 0]
        return shape(pixel_rays(grid)) * scale, cv2.blur(saved, (3, 3)) * (best == inner)

    def _costs(self, points: Array, side: list[tuple[Photo, Lens, Array, Array]]) -> Array:
        """[L, H, W] the mean over the photos of one side, for `points` [L, h, w, 3]. NaN if none has it."""
        height, width = self._detail.shape
        totals, counts = np.zeros((2, len(points), height, width), np.float32)
        still = self._photo.at_its_time(points.reshape(-1, 3))
        for photo, lens, detail, other_from_own in side:
            seen = transform_points(other_from_own.astype(np.float32), still)
            ahead = lens.depths(seen) > NEAR_PLANE
            seen[~ahead] = 0, 0, 1
            places = np.where(ahead[:, None], lens.project(photo.as_read(seen)) - 0.5, _OUTSIDE)
            for total, count, coarse in zip(
                totals, counts, np.float32(places).reshape(*points.shape[:3], 2), strict=True
            ):
                fine = cv2.resize(coarse, None, fx=_LATTICE, fy=_LATTICE)[_LATTICE:, _LATTICE:][
                    :height, :width
                ]
                apart = cv2.absdiff(
                    cv2.remap(detail, fine, None, cv2.INTER_LINEAR, borderValue=_OUTSIDE), self._detail
                )
                inside = apart < 0.01 * _OUTSIDE
                total += np.minimum(apart, _WORST) * inside
                count += inside
        with np.errstate(invalid="ignore"):
            return np.array(
                [cv2.blur(t, (3, 3)) / cv2.blur(c, (3, 3)) for t, c in zip(totals, counts, strict=True)]
            )


def _partners(photos: Sequence[Photo], poses: Array, index: int) -> list[list[int]]:
    """Earlier photos of its camera, later ones, and those of other cameras that then faced the same way."""
    frames, cameras = np.array([(photo.frame, photo.camera) for photo in photos]).T
    later, same = frames - frames[index], cameras == cameras[index]
    baselines = np.linalg.norm(poses[:, :3, 3] - poses[index, :3, 3], axis=1)
    usable = (np.abs(later) <= _MAX_FRAMES_APART) & (baselines > _LEAST_BASELINE)
    usable &= poses[:, :3, 2] @ poses[index, :3, 2] > 0.75
    misses = np.abs(np.log(baselines.clip(min=_LEAST_BASELINE)[:, None] / _BASELINES))
    return [
        np.unique(np.where((usable & side)[:, None], misses, np.inf).argmin(axis=0)).tolist()
        for side in (same & (later < 0), same & (later > 0), ~same & (later == 0))
        if (usable & side).any()
    ]


def _detail(photo: Photo, lens: Lens) -> Array:
    """[H, W] its grey, with local brightness and contrast taken out, as exposures differ."""
    grey = cv2.cvtColor(resize(photo.image, lens).astype(np.float32), cv2.COLOR_RGB2GRAY)
    detail = cv2.GaussianBlur(grey, (0, 0), 0.6) - cv2.GaussianBlur(grey, (0, 0), 3)
    detail /= np.sqrt(cv2.GaussianBlur(detail**2, (0, 0), 3) + _NOISE**2)
    return np.where(mask_on(photo.mask, lens), np.float32(_OUTSIDE), detail)


def _along_rows(costs: Array) -> Array:
    """[A, B, L] for each cell and surface, the cheapest way there from both ends of the first axis."""
    paths = np.stack([costs, costs[::-1]], axis=1)
    for row in range(1, len(paths)):
        last = paths[row - 1] - paths[row - 1].min(axis=-1, keepdims=True)
        way = np.minimum(last, _JUMP)
        last += _STEP
        np.minimum(way[..., 1:], last[..., :-1], out=way[..., 1:])
        np.minimum(way[..., :-1], last[..., 1:], out=way[..., :-1])
        paths[row] += way
    return paths[:, 0] + paths[::-1, 1]
