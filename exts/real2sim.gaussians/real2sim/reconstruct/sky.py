"""The sky that training starts from."""

from collections.abc import Sequence

import cv2
import numpy as np

from real2sim.reconstruct.evidence import Evidence
from real2sim.reconstruct.motion import Motion
from real2sim.reconstruct.recording import Recording, resize
from real2sim.render.interface import SKY_SPACING
from real2sim.scene.lenses import pixel_rays
from real2sim.scene.snapshot import Sky
from real2sim.support.arrays import Array

WIDTH, HEIGHT = 512, 256
_LEAST_HEIGHT, _MOST_TEXELS_APART = 64, 2.0
_SEEN_TEXELS = 4
SEEN_SHAPE = HEIGHT // _SEEN_TEXELS, WIDTH // _SEEN_TEXELS

_UNSEEN_SKY = (0.75, 0.82, 0.92)
_UNSEEN_GROUND = (0.35, 0.35, 0.35)
_SKYLINE = np.radians([4.0, 10.0])
"""The elevations between which what was never seen as sky goes from looking like scenery to like sky."""


def texture_shape(recording: Recording) -> tuple[int, int]:
    """Pictures sample the sky only every few pixels. Texels that fell between would learn blotches."""
    height, spacing = HEIGHT, SKY_SPACING * recording.pixel_angles[0]
    while height > _LEAST_HEIGHT and spacing > _MOST_TEXELS_APART * np.pi / height:
        height //= 2
    return height, 2 * height


def paint_sky(recording: Recording, evidence: Sequence[Evidence], motion: Motion) -> Sky:
    """In the world's axes: the sky that was seen, spread smoothly over the rest.

    Lower down it has the blurred colours of the scenery in each direction. That is what shows through
    wherever nothing was reconstructed.
    """
    sums = np.zeros((4, 2 * HEIGHT * WIDTH))
    for index, (photo, seen) in enumerate(zip(recording.photos, evidence, strict=True)):
        shown = ~seen.masked & ~seen.actors
        x, y, z = motion.world_from_camera(index)[:3, :3] @ pixel_rays(seen.grid)[shown].T
        rows = (np.arctan2(np.hypot(x, y), z) / np.pi * HEIGHT).astype(int).clip(max=HEIGHT - 1)
        columns = ((0.5 - np.arctan2(y, x) / (2 * np.pi)) * WIDTH).astype(int) % WIDTH
        texels = (seen.sky[shown] * HEIGHT + rows) * WIDTH + columns
        for total, values in zip(sums, (*resize(photo.image, seen.grid)[shown].T / 255, 1.0), strict=True):
            np.add.at(total, texels, values)
    scenery, sky = sums.T.reshape(2, HEIGHT, WIDTH, 4)

    sighted = sky[..., 3].reshape(SEEN_SHAPE[0], _SEEN_TEXELS, SEEN_SHAPE[1], _SEEN_TEXELS).any(axis=(1, 3))
    seen_sky = cv2.dilate(np.uint8(sighted), np.ones((3, 3), np.uint8))
    elevations = (0.5 - (np.arange(HEIGHT)[:, None] + 0.5) / HEIGHT) * np.pi
    beside_sky = cv2.resize(np.float32(seen_sky), (WIDTH, HEIGHT)) * (elevations > 0)
    share = np.maximum(np.interp(elevations, _SKYLINE, (0, 1)), beside_sky)[..., None]
    texture = share * _spread(sky, _UNSEEN_SKY, (24, 8, 3, 1)) + (1 - share) * _spread(
        scenery, _UNSEEN_GROUND, (24, 8, 2)
    )
    texture = cv2.resize(np.float32(texture), texture_shape(recording)[::-1], interpolation=cv2.INTER_AREA)
    return Sky(texture, seen=seen_sky > 0)


def _spread(sums: Array, otherwise: tuple[float, float, float], radii: tuple[int, ...]) -> Array:
    """[H, W, 3] from sums of colour, with their counts. Each of `radii` adds detail where there is any."""
    overall = sums.sum(axis=(0, 1)) + 1e-3 * np.array([*otherwise, 1.0])
    texture = np.broadcast_to(overall[:3] / overall[3], (HEIGHT, WIDTH, 3))
    # Three turns side by side, so that blurring wraps around.
    known = np.tile(sums / sums[..., 3:].clip(min=1), (1, 3, 1)).astype(np.float32)
    for radius in radii:
        blurred = cv2.stackBlur(known, (12 * radius + 1, 4 * radius + 1))[:, WIDTH : 2 * WIDTH].clip(min=0)
        texture = (blurred[..., :3] + 0.05 * texture) / (blurred[..., 3:] + 0.05)
    return texture
