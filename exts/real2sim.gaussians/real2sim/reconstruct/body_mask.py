"""Where a camera sees its own vehicle: from the log's mask, or else from what never moves in its images."""

import logging
from collections.abc import Callable

import cv2
import numpy as np

from real2sim.logs.model import Capture, DriveLog, LogCamera
from real2sim.scene.lenses import Lens, pixel_rays
from real2sim.support.arrays import Array

_STORED_WIDTH, _SEARCH_WIDTH = 640, 160
_SAMPLES, _LEAST_SAMPLES = 12, 6
_LEAST_STEP = 0.3
"""Metres between two images for the road to have moved on."""
_BELOW_HORIZON = 0.2
"""Radians. Higher up, a vehicle that keeps its distance ahead stands as still as the ego's own."""
_FAINT_EDGE = 1.5
"""Levels of 255 a pixel."""
_STEADY = 0.6
"""The steadiness from which an edge counts toward an outline."""
_CLIMB = 0.2
"""What the outline pays for each row that it rises or falls."""
_LEAST_OUTLINE = 0.03
"""Its worth, as a share of the image's width."""
_BLACK = 6

_log = logging.getLogger(__name__)


def body_mask(
    log: DriveLog, camera: LogCamera, frames: list[int], image_of: Callable[[int], Array]
) -> Array | None:
    """See `RigCamera.mask`. Only the images of `frames` are looked at."""
    if camera.mask:
        lens = camera.lens.downscaled(max(1, camera.lens.width / _STORED_WIDTH))
        mask = white_share(camera.mask, lens) > 0
        return mask if mask.any() else None
    poses = log.ego.at([camera.images[frame].time for frame in frames]) @ camera.ego_from_camera
    driven = np.cumsum(np.linalg.norm(np.diff(poses[:, :3, 3], axis=0, prepend=poses[:1, :3, 3]), axis=1))
    moving = np.unique(driven // _LEAST_STEP, return_index=True)[1]
    if len(moving) < _LEAST_SAMPLES:
        return None
    chosen = moving[np.unique(np.linspace(0, len(moving) - 1, _SAMPLES).round().astype(int))]
    lens = camera.lens.downscaled(max(1, camera.lens.width / _SEARCH_WIDTH))
    images = np.array([_shrunk(image_of(frames[index]), lens) for index in chosen], np.float32)
    heading = np.einsum("nji,nj->i", poses[:-1, :3, :3], np.diff(poses[:, :3, 3], axis=0))
    mask = _under_outline(_steadiness(images, lens, heading, poses[:, 2, :3].mean(axis=0)))
    if lens.angular:  # The corners may lie outside the lens's circle.
        mask |= images.max(axis=(0, 3)) < _BLACK
    if not mask.any():
        return None
    _log.info("%s sees its own vehicle in %.0f%% of its image", camera.name, 100 * mask.mean())
    return cv2.dilate(np.uint8(mask), np.ones((3, 3), np.uint8)) > 0


def white_share(mask: Capture, lens: Lens) -> Array:
    """[H, W] how much of each pixel of `lens` a log's mask covers. It may also be saved as ones and zeros."""
    levels = mask.load().max(axis=2)
    return _shrunk((levels > (0 if levels.max() == 1 else 127)).astype(np.float32), lens)


def _shrunk(image: Array, lens: Lens) -> Array:
    return cv2.resize(image, (lens.width, lens.height), interpolation=cv2.INTER_AREA)


def _steadiness(images: Array, lens: Lens, heading: Array, up: Array) -> Array:
    """[H, W] from 0 to 1: how surely an edge stays put while the road streams across it.

    Lane lines stay put too, but they lie along the stream.
    """
    rays = pixel_rays(lens)
    stream = lens.project(rays + 1e-2 * heading / np.linalg.norm(heading)) - lens.pixel_centres()
    stream /= np.linalg.norm(stream, axis=-1, keepdims=True).clip(min=1e-9)
    down, across = np.gradient(images, axis=(1, 2))
    change = across * stream[..., :1] + down * stream[..., 1:]
    usual = np.linalg.norm(np.median(change, axis=0), axis=-1)
    steepness = np.median(np.sqrt((across**2 + down**2).sum(axis=-1)), axis=0)
    noise = np.median(np.linalg.norm(change - np.median(change, axis=0), axis=-1), axis=0)
    low = rays @ up < -_BELOW_HORIZON * np.linalg.norm(rays, axis=-1)
    return low * (usual > 0.4 * steepness) * usual / (usual + noise + _FAINT_EDGE)


def _under_outline(steadiness: Array) -> Array:
    """The mask below the best line from the left edge to the right. It may run along the bottom for free."""
    height, width = steadiness.shape
    gains, rows = np.vstack([steadiness - _STEADY, np.zeros(width)]), np.arange(height + 1)
    climbs = _CLIMB * np.abs(rows[:, None] - rows)
    totals, sources = gains[:, 0], []
    for column in range(1, width):
        sources.append((totals - climbs).argmax(axis=1))
        totals = (totals - climbs).max(axis=1) + gains[:, column]
    line = [totals.argmax()]
    for source in reversed(sources):
        line.append(source[line[-1]])
    return (rows[:-1, None] >= line[::-1]) & (totals.max() > _LEAST_OUTLINE * width)
