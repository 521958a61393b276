"""The sky that training starts from."""

from collections.abc import Sequence

import cv2
import numpy as np

from real2sim.reconstruct.evidence import Evidence
from real2sim.reconstruct.motion import Motion
from real2sim.reconstruct.recording import Recording, resize
from real2sim.scene.lenses import pixel_rays
from real2sim.scene.snapshot import Sky

WIDTH, HEIGHT = 512, 256
_SEEN_TEXELS = 4
SEEN_SHAPE = HEIGHT // _SEEN_TEXELS, WIDTH // _SEEN_TEXELS

_UNSEEN_SKY = (0.75, 0.82, 0.92)
_UNSEEN_GROUND = (0.35, 0.35, 0.35)


def paint_sky(recording: Recording, evidence: Sequence[Evidence], motion: Motion) -> Sky:
    """In the world's axes: the sky that was seen, spread smoothly over the rest.

    Below the horizon it has the ground's mean colour, which is what shows where nothing was reconstructed.
    """
    sums, ground = np.zeros((HEIGHT * WIDTH, 4)), 1e-3 * np.array([*_UNSEEN_GROUND, 1.0])
    for index, (photo, seen) in enumerate(zip(recording.photos, evidence, strict=True)):
        colours = np.dstack([resize(photo.image, seen.grid) / 255, np.ones(seen.sky.shape)])
        rays = pixel_rays(seen.grid) @ motion.world_from_camera(index)[:3, :3].T
        ground += colours[(rays[..., 2] < -0.15) & ~seen.masked].sum(axis=0)
        x, y, z = rays[seen.sky].T
        rows = (np.arctan2(np.hypot(x, y), z) / np.pi * HEIGHT).astype(int)
        columns = ((0.5 - np.arctan2(y, x) / (2 * np.pi)) * WIDTH).astype(int) % WIDTH
        np.add.at(sums, rows * WIDTH + columns, colours[seen.sky])

    overall = sums.sum(axis=0) + 1e-3 * np.array([*_UNSEEN_SKY, 1.0])
    texture = np.broadcast_to(overall[:3] / overall[3], (HEIGHT, WIDTH, 3))
    # Three turns side by side, so that blurring wraps around.
    known = np.tile((sums / sums[:, 3:].clip(min=1)).reshape(HEIGHT, WIDTH, 4), (1, 3, 1)).astype(np.float32)
    for radius in (24, 8, 3, 1):
        blurred = cv2.stackBlur(known, (12 * radius + 1, 4 * radius + 1))[:, WIDTH : 2 * WIDTH].clip(min=0)
        texture = (blurred[..., :3] + 0.05 * texture) / (blurred[..., 3:] + 0.05)
    below = np.clip((np.arange(HEIGHT) - HEIGHT / 2 + 1) / 3, 0, 1)[:, None, None]
    texture = np.ascontiguousarray((1 - below) * texture + below * ground[:3] / ground[3], np.float32)
    sighted = sums[:, 3].reshape(SEEN_SHAPE[0], _SEEN_TEXELS, SEEN_SHAPE[1], _SEEN_TEXELS).any(axis=(1, 3))
    return Sky(texture, seen=cv2.dilate(np.uint8(sighted), np.ones((3, 3), np.uint8)) > 0)
