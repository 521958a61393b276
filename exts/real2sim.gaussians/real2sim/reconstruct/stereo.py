"""Depth where the LiDAR does not reach, from dense flow toward other photos.

The other photo may be another camera's or another frame's, so one camera is enough once the vehicle moves.
"""

import cv2
import numpy as np

from real2sim.reconstruct.recording import Photo, resize
from real2sim.scene.lenses import Lens
from real2sim.support.arrays import Array

_MAX_WIDTH = 640
_BASELINE = 1.2
"""Metres between two photos at which flow still matches well, and parallax is worth having."""
_MAX_FRAMES_APART = 12
_MIN_PARALLAX = 2.0
"""Pixels."""
_MAX_MISMATCH = 1.0
"""Pixels, both off the epipolar line and between the flow there and the flow back."""


def stereo_depth(photos: tuple[Photo, ...], poses: Array, index: int, grid: Lens) -> Array:
    """[H, W] depths on `grid` for `photos[index]`, or 0. `poses` are all photos' world_from_camera."""
    lens = photos[index].lens.downscaled(max(1.0, photos[index].lens.width / _MAX_WIDTH))
    grey = cv2.cvtColor(resize(photos[index].image, lens), cv2.COLOR_RGB2GRAY)
    depth, parallax = np.zeros((2, grid.height, grid.width), np.float32)
    for other in _partners(photos, poses, index):
        camera_from_other = np.linalg.inv(poses[index]) @ poses[other]
        found, strength = _triangulate(grey, lens, photos[other], camera_from_other, grid)
        better = strength > parallax
        depth[better], parallax[better] = found[better], strength[better]
    return depth


def _partners(photos: tuple[Photo, ...], poses: Array, index: int) -> list[int]:
    """The best photo of the same camera, and the best of another that faces the same way."""
    frames, cameras = np.array([(photo.frame, photo.camera) for photo in photos]).T
    apart = np.abs(frames - frames[index])
    baselines = np.linalg.norm(poses[:, :3, 3] - poses[index, :3, 3], axis=1)
    usable = (apart <= _MAX_FRAMES_APART) & (baselines > 0.1) & (poses[:, :3, 2] @ poses[index, :3, 2] > 0.85)
    same = cameras == cameras[index]
    # An earlier photo of a forward camera sees all that this one does, and a later one only its middle.
    ahead = (poses[:, :3, 3] - poses[index, :3, 3]) @ poses[index, :3, 2] > 0
    cost = np.abs(np.log(baselines.clip(min=0.01) / _BASELINE)) + 0.5 * ahead
    choices = (usable & same, usable & ~same & (apart == 0))
    return [int(np.where(choice, cost, np.inf).argmin()) for choice in choices if choice.any()]


def _triangulate(
    grey: Array, lens: Lens, other: Photo, camera_from_other: Array, grid: Lens
) -> tuple[Array, Array]:
    """Depth and parallax on `grid`. Parallax is 0 where the match is not trusted."""
    other_lens = other.lens.downscaled(max(1.0, other.lens.fx / lens.fx))
    other_grey = cv2.cvtColor(resize(other.image, other_lens), cv2.COLOR_RGB2GRAY)
    # Turning the other photo to face this way leaves nothing but parallax for the flow to find.
    homography = _matrix(lens) @ camera_from_other[:3, :3] @ np.linalg.inv(_matrix(other_lens))
    size = lens.width, lens.height
    turned = cv2.warpPerspective(other_grey, homography, size, borderMode=cv2.BORDER_REPLICATE)
    covered = cv2.warpPerspective(np.ones_like(other_grey), homography, size, flags=cv2.INTER_NEAREST)
    if min(size) < 32:
        return np.zeros((grid.height, grid.width)), np.zeros((grid.height, grid.width))
    matcher = cv2.DISOpticalFlow_create(cv2.DISOPTICAL_FLOW_PRESET_FAST)
    matcher.setFinestScale(0 if lens.width < _MAX_WIDTH / 2 else 1)

    def sample(image: Array, positions: Array) -> Array:
        return cv2.remap(image, np.float32(positions - 0.5), None, cv2.INTER_LINEAR)

    rays = grid.rays(grid.pixel_centres())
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
    return depth, parallax * (matched & (parallax > _MIN_PARALLAX) & (depth > 1.5))


def _matrix(lens: Lens) -> Array:
    """The intrinsics in OpenCV's convention."""
    return np.array([[lens.fx, 0, lens.cx - 0.5], [0, lens.fy, lens.cy - 0.5], [0, 0, 1]])
