"""What the LiDAR, the boxes and the colours say about the pixels of one photo."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from scipy import ndimage

from real2sim.reconstruct.recording import Photo, Recording, resize
from real2sim.render.interface import NEAR_PLANE
from real2sim.scene.lenses import Lens
from real2sim.scene.model import BOX_CORNERS
from real2sim.scene.poses import transform_points
from real2sim.support.arrays import Array

_CELL_ANGLE = 0.006
"""Radians across a cell of the coarse grid: about the spacing of a 64-beam LiDAR's rings."""


@dataclass(frozen=True, eq=False)
class Evidence:
    returns: Array
    """[N, 3] LiDAR points that the camera can see, in its frame, furthest first."""
    grid: Lens
    """The lens of the coarse maps below."""
    depth: Array
    """The nearest return's depth in each cell, or 0."""
    sky: Array
    """Cells that are surely sky."""
    solid: Array
    """Cells that are surely not: below a return, or well below the horizon."""
    actors: Array
    """Cells within any actor's box."""

    @cached_property
    def nearest(self) -> Array:
        """The least depth in and around each cell, or infinity."""
        return _nearest(self.depth)

    def filled_depth(self, fallback: float) -> tuple[Array, Array]:
        """The depth of each cell's nearest return (`fallback` if there is none), and cells to that return."""
        if not self.depth.any():
            return np.full(self.depth.shape, fallback, np.float32), np.full(self.depth.shape, np.inf)
        distance, (rows, columns) = ndimage.distance_transform_edt(self.depth == 0, return_indices=True)
        return self.depth[rows, columns], distance


def gather_evidence(recording: Recording, photo: Photo) -> Evidence:
    grid = photo.lens.downscaled(max(1.0, _CELL_ANGLE * photo.lens.fx))
    camera_from_ego = np.linalg.inv(photo.ego_from_camera).astype(np.float32)
    returns = _unhidden(transform_points(camera_from_ego, recording.points(photo.frame)), grid)
    depth = depth_image(returns, grid)

    rays = grid.rays(grid.pixel_centres())
    up = (recording.logged_ego[photo.frame] @ photo.ego_from_camera)[2, :3]
    elevation = rays @ up / np.linalg.norm(rays, axis=-1)
    sky = _sky(resize(photo.image, grid), elevation, depth > 0)
    surrounded = cv2.morphologyEx(np.uint8(depth > 0), cv2.MORPH_CLOSE, np.ones((3, 3), np.uint8)) > 0

    actors = np.zeros(depth.shape, np.uint8)
    for boxes in recording.boxes:
        if (ego_from_box := boxes.at(photo.frame)) is not None:
            paint_box(actors, grid, camera_from_ego @ ego_from_box, np.add(boxes.track.size, 0.3))
    return Evidence(returns, grid, depth, sky, surrounded | (elevation < -0.1), actors > 0)


def cells_of(points: Array, lens: Lens) -> tuple[Array, Array]:
    """The row and column of the pixel that holds each of `points` [N, 3], which are in view."""
    columns, rows = lens.project(points).astype(int).T
    return rows.clip(0, lens.height - 1), columns.clip(0, lens.width - 1)


def depth_image(returns: Array, lens: Lens) -> Array:
    """[H, W] of the nearest of `returns` (furthest first) in each pixel, or 0."""
    depth = np.zeros((lens.height, lens.width), np.float32)
    depth[cells_of(returns, lens)] = returns[:, 2]
    return depth


def in_view(points: Array, lens: Lens) -> Array:
    """Whether each of `points` [N, 3], in the camera's frame, falls in the image."""
    with np.errstate(divide="ignore", invalid="ignore"):
        x, y = lens.project(points).T
    return (points[:, 2] > NEAR_PLANE) & (x >= 0) & (x < lens.width) & (y >= 0) & (y < lens.height)


def paint_box(mask: Array, lens: Lens, camera_from_box: Array, size: Array) -> None:
    """Set the pixels of `mask` (uint8) that a box covers. What lies behind the camera is cut off."""
    corners = transform_points(camera_from_box, BOX_CORNERS * size)
    front, back = corners[corners[:, 2] > NEAR_PLANE], corners[corners[:, 2] <= NEAR_PLANE]
    if len(front):
        share = (front[:, None, 2:] - NEAR_PLANE) / (front[:, None, 2:] - back[:, 2:])
        crossings = (front[:, None] + share * (back - front[:, None])).reshape(-1, 3)
        outline = lens.project(np.concatenate([front, crossings])).clip(-3e4, 3e4).astype(np.int32)
        cv2.fillConvexPoly(mask, cv2.convexHull(outline), 1)


def _unhidden(points: Array, grid: Lens) -> Array:
    """The LiDAR stands apart from the camera, so some of its returns lie behind what the camera sees."""
    points = points[in_view(points, grid)]
    points = points[np.argsort(-points[:, 2])]
    nearest = _nearest(depth_image(points, grid))
    return points[points[:, 2] < 1.25 * nearest[cells_of(points, grid)] + 0.3]


def _nearest(depth: Array) -> Array:
    return cv2.erode(np.where(depth > 0, depth, np.float32(np.inf)), np.ones((3, 3), np.uint8))


def _sky(image: Array, elevation: Array, hit: Array) -> Array:
    """Large, smooth, bright, blue or grey regions that reach the top edge and return no LiDAR ray."""
    colours = image.astype(np.float32) / 255
    kernel = np.ones((3, 3), np.uint8)
    contrast = cv2.morphologyEx(colours, cv2.MORPH_GRADIENT, kernel).max(axis=-1)
    red, green, blue = np.moveaxis(colours, -1, 0)
    likely = (elevation > 0) & (contrast < 0.1) & (blue > 0.45) & (blue > np.maximum(red, green) - 0.03)
    regions, count = ndimage.label(likely)
    area, hits = (np.bincount(cells, minlength=count + 1) for cells in (regions.ravel(), regions[hit]))
    is_sky = np.isin(np.arange(count + 1), regions[0]) & (hits <= 0.003 * area) & (area >= 0.01 * hit.size)
    is_sky[0] = False
    return is_sky[regions] & ~hit
