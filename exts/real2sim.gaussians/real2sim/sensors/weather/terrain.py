"""The ground around a camera, as the kernels read it."""

from functools import lru_cache

import cv2
import numpy as np

from real2sim.scene.ground import NOWHERE, TILE, Ground
from real2sim.support.arrays import Array

CELL = 0.5
"""Metres."""
_TILES = 8
"""To each side of the camera's. Further out, the ground keeps its last slope."""
_NODES = round(TILE / CELL)
_SMOOTHING = 2.0
"""Metres over which slopes are taken. Water lies smoother than a fitted road."""
NODES = (2 * _TILES + 1) * _NODES


def terrain_around(ground: Ground, eye: Array) -> tuple[Array, Array]:
    """[NODES, NODES, 3] heights and their slopes along x and y, and where [3] the first node is."""
    return _terrain(ground, int(eye[0] // TILE) - _TILES, int(eye[1] // TILE) - _TILES)


@lru_cache(maxsize=8)
def _terrain(ground: Ground, first_i: int, first_j: int) -> tuple[Array, Array]:
    span = range(2 * _TILES + 1)
    tiles = np.array([[ground.tile(first_i + i, first_j + j) for j in span] for i in span])
    step = (tiles.shape[-1] - 1) // _NODES
    heights = tiles[..., :-1:step, :-1:step].transpose(0, 2, 1, 3).reshape(NODES, NODES)
    known = cv2.erode(np.uint8(heights > NOWHERE / 2), np.ones((3, 3), np.uint8))
    slopes = np.stack(np.gradient(heights, CELL), axis=-1).clip(-0.3, 0.3) * known[..., None]
    slopes = cv2.GaussianBlur(slopes, (0, 0), _SMOOTHING / CELL)
    return np.dstack([heights, slopes]).astype(np.float32), np.array([first_i * TILE, first_j * TILE, 0.0])
