"""Optical flow, from a picture's depth and the known motion of its camera and of what it shows."""

from dataclasses import dataclass

import cv2
import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from real2sim.render.interface import NEAR_PLANE
from real2sim.scene.cameras import View
from real2sim.scene.lenses import Lens, pixel_rays
from real2sim.scene.poses import transform_points
from real2sim.scene.snapshot import Placed, Snapshot
from real2sim.support.arrays import Array

_SKY_DEPTH = 1e7
_SAME_SURFACE = 0.3, 0.05
"""Metres, and a share of its depth, by which a point may lie behind what a picture shows, and be that."""
_SHUTTER_ROUNDS = 3


@dataclass(frozen=True, eq=False)
class Flow:
    vectors: Array
    """[H, W, 2] float32 pixels to the right and down, to each pixel's surface in the other picture."""
    visible: Array
    """[H, W] bool: whether it shows there. If not, it is hidden, gone or outside that picture."""


@dataclass(frozen=True, eq=False)
class Sight:
    """A scene, and what a camera sees of it."""

    snapshot: Snapshot
    view: View
    depth: Array
    instance: Array


def flow_between(source: Sight, target: Sight) -> Flow:
    lens, other = source.view.lens, target.view.lens
    sky = source.depth == 0
    points = pixel_rays(lens) * np.where(sky, np.float32(_SKY_DEPTH), source.depth)[..., None]
    centres = lens.pixel_centres().astype(np.float32)
    delays = lens.delays(centres).astype(np.float32)[..., None] if lens.readout_seconds else None
    if delays is not None:
        points += delays * cv2.transform(points, _rate(source.view)[:3])

    # Everything is carried to the other camera's frame, at the middle of its readout.
    there_from_world = np.linalg.inv(target.view.world_from_camera)
    moved = cv2.transform(points, (there_from_world @ source.view.world_from_camera)[:3])
    speeds, lasts = np.zeros_like(moved) if other.readout_seconds else None, np.ones(sky.shape, bool)
    before, after = _actors(source.snapshot), _actors(target.snapshot)
    for instance, window in enumerate(ndimage.find_objects(source.instance), 1):
        if window is None:
            continue
        pixels = (source.instance[window] == instance) & ~sky[window]
        if instance not in after:
            lasts[window] &= ~pixels
            continue
        old, new = before[instance], after[instance]
        in_world = transform_points(source.view.world_from_camera, points[window][pixels])
        if delays is not None and old.twist is not None:
            in_world -= delays[window][pixels] * transform_points(old.twist, in_world)
        in_world = _carried(in_world, old, new)
        moved[window][pixels] = transform_points(there_from_world, in_world)
        if speeds is not None and new.twist is not None:
            speeds[window][pixels] = transform_points(there_from_world @ new.twist, in_world)

    positions, seen = _projected(other, moved), moved
    if speeds is not None:
        speeds -= cv2.transform(moved, _rate(target.view)[:3])
        for _ in range(_SHUTTER_ROUNDS):
            seen = moved + other.delays(positions).astype(np.float32)[..., None] * speeds
            positions = _projected(other, seen)
    return Flow(positions - centres, lasts & _shows(target, positions, other.depths(seen), source.instance))


def _actors(snapshot: Snapshot) -> dict[int, Placed]:
    """The largest part of each."""
    parts = sorted(snapshot.parts, key=lambda part: len(part.gaussians))
    return {part.instance: part for part in parts if part.instance}


def _carried(points: Array, old: Placed, new: Placed) -> Array:
    """`points` [N, 3] of an actor. Where it changes shape, each goes with the nearest Gaussian."""
    local, start, end = (
        transform_points(np.linalg.inv(old.world_from_local), points),
        old.gaussians,
        new.gaussians,
    )
    if start is not end and len(start) == len(end) and not np.array_equal(start.means, end.means):
        nearest = KDTree(start.means, balanced_tree=False).query(local)[1]
        local += end.means[nearest] - start.means[nearest]
    return transform_points(new.world_from_local, local)


def _rate(view: View) -> Array:
    """[4, 4] takes a point in the camera's frame to the velocity that it has if it is fixed to the camera."""
    if view.travel is None:
        return np.zeros((4, 4))
    return (view.travel[-1] - view.travel[0]) / view.lens.readout_seconds


def _projected(lens: Lens, points: Array) -> Array:
    if not lens.angular:
        points = points.copy()
        points[..., 2].clip(min=NEAR_PLANE / 2, out=points[..., 2])
    return lens.project(points).astype(np.float32, copy=False)


def _shows(target: Sight, positions: Array, depths: Array, instances: Array) -> Array:
    """Whether points at those image positions and depths are what `target` shows."""
    lens, (x, y) = target.view.lens, np.moveaxis(positions, -1, 0)
    inside = (x >= 0) & (x < lens.width) & (y >= 0) & (y < lens.height) & (depths > NEAR_PLANE)
    pixels = np.where(inside, y, 0).astype(np.intp) * lens.width + np.where(inside, x, 0).astype(np.intp)
    # On a road, one pixel spans metres of depth, so the furthest of its neighbours stands for it.
    shown = np.where(target.depth > 0, target.depth, np.float32(2 * _SKY_DEPTH))
    furthest = cv2.dilate(shown, np.ones((3, 3), np.uint8)).take(pixels)
    near = depths < furthest * (1 + _SAME_SURFACE[1]) + _SAME_SURFACE[0]
    return inside & near & (target.instance.take(pixels) == instances)
