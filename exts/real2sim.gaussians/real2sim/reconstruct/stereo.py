"""Depth where the LiDAR does not reach, from dense flow toward other photos.

The other photo may be another camera's or another frame's, so one camera is enough once the vehicle moves.
"""

from dataclasses import replace

import cv2
import numpy as np

from real2sim.reconstruct.recording import Photo, resize
from real2sim.scene.lenses import Lens, LensModel, pixel_rays
from real2sim.scene.rigs import mask_on
from real2sim.support.arrays import Array

_MAX_WIDTH = 640
_BASELINES = 1.2, 8.0
"""Metres between two photos. Flow matches well across the first, and only the second shows how far the
distance is."""
_MAX_FRAMES_APART = 30
_MIN_PARALLAX = 2.0
"""Pixels."""
_MAX_MISMATCH = 1.0
"""Pixels, both off the epipolar line and between the flow there and the flow back."""


def stereo_depth(photos: tuple[Photo, ...], poses: Array, index: int, grid: Lens) -> Array:
    """[H, W] depths on `grid` for `photos[index]`, or 0. `poses` are all photos' world_from_camera."""
    lens = replace(photos[index].lens, model=LensModel.PINHOLE, distortion=())
    lens = lens.downscaled(max(1.0, lens.width / _MAX_WIDTH))
    grey = _redrawn(photos[index], lens, np.eye(3))[0]
    depth, parallax = np.zeros((2, grid.height, grid.width), np.float32)
    for other in _partners(photos, poses, index):
        camera_from_other = np.linalg.inv(poses[index]) @ poses[other]
        found, strength = _triangulate(grey, lens, photos[other], camera_from_other, grid)
        better = strength > parallax
        depth[better], parallax[better] = found[better], strength[better]
    return depth


def _partners(photos: tuple[Photo, ...], poses: Array, index: int) -> list[int]:
    """The best photos of the same camera, and the best of another that faces the same way."""
    frames, cameras = np.array([(photo.frame, photo.camera) for photo in photos]).T
    apart = np.abs(frames - frames[index])
    baselines = np.linalg.norm(poses[:, :3, 3] - poses[index, :3, 3], axis=1)
    usable = (apart <= _MAX_FRAMES_APART) & (baselines > 0.1) & (poses[:, :3, 2] @ poses[index, :3, 2] > 0.85)
    same = cameras == cameras[index]
    # An earlier photo of a forward camera sees all that this one does, and a later one only its middle.
    ahead = (poses[:, :3, 3] - poses[index, :3, 3]) @ poses[index, :3, 2] > 0
    near, far = (np.abs(np.log(baselines.clip(min=0.01) / wanted)) + 0.5 * ahead for wanted in _BASELINES)
    choices = (usable & same, near), (usable & same, far), (usable & ~same & (apart == 0), near)
    return sorted({int(np.where(among, cost, np.inf).argmin()) for among, cost in choices if among.any()})


def _redrawn(photo: Photo, lens: Lens, camera_from_photo: Array) -> tuple[Array, Array]:
    """A photo in grey as the pinhole `lens` would have taken it when turned, and where it has any of it."""
    own = photo.lens.downscaled(max(1.0, photo.lens.fx / lens.fx))
    rays = pixel_rays(lens) @ camera_from_photo.astype(np.float32)
    rays[..., 2] = rays[..., 2].clip(min=1e-3)
    grey, sources = (
        cv2.cvtColor(resize(photo.image, own), cv2.COLOR_RGB2GRAY),
        np.float32(own.project(rays) - 0.5),
    )
    return (
        cv2.remap(grey, sources, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE),
        cv2.remap(np.uint8(~mask_on(photo.mask, own)), sources, None, cv2.INTER_NEAREST),
    )


def _triangulate(
    grey: Array, lens: Lens, other: Photo, camera_from_other: Array, grid: Lens
) -> tuple[Array, Array]:
    """Depth and parallax on `grid`. Parallax is 0 where the match is not trusted."""
    # Turning the other photo to face this way leaves nothing but parallax for the flow to find.
    turned, covered = _redrawn(other, lens, camera_from_other[:3, :3])
    if min(lens.width, lens.height) < 32:
        return np.zeros((grid.height, grid.width)), np.zeros((grid.height, grid.width))
    matcher = cv2.DISOpticalFlow_create(cv2.DISOPTICAL_FLOW_PRESET_FAST)
    matcher.setFinestScale(0 if lens.width < _MAX_WIDTH / 2 else 1)

    def sample(image: Array, positions: Array) -> Array:
        return cv2.remap(image, np.float32(positions - 0.5), None, cv2.INTER_LINEAR)

    ahead = pixel_rays(grid)[..., 2].clip(min=1e-3)
    rays = np.dstack([pixel_rays(grid)[..., :2], ahead]) / ahead[..., None]
    start = lens.project(rays)
    flow = sample(matcher.calc(grey, turned, None), start)
    round_trip = np.linalg.norm(flow + sample(matcher.calc(turned, grey, None), start + flow), axis=-1)

    # A point at depth z moves by (ray * t_z - t) / (z - t_z) when the camera moves by t.
    shift = camera_from_other[:3, 3]
    line = (rays[..., :2] * shift[2] - shift[:2]) * (lens.fx, lens.fy)
    length = np.linalg.norm(line, axis=-1).clip(min=1e-6)
    parallax = (flow * line).sum(axis=-1) / length
    off_line = np.abs(flow[..., 0] * line[..., 1] - flow[..., 1] * line[..., 0]) / length
    depth = length / parallax.clip(min=_MIN_PARALLAX) + shift[2]
    matched = (np.maximum(round_trip, off_line) < _MAX_MISMATCH) & (sample(covered, start + flow) > 0)
    return depth / ahead, parallax * (matched & (parallax > _MIN_PARALLAX) & (depth > 1.5))
