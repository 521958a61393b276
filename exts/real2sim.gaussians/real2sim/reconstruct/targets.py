"""What a rendering is compared with."""

from dataclasses import dataclass

import cv2
import numpy as np

from real2sim.reconstruct.body_mask import white_share
from real2sim.reconstruct.evidence import WHOLE, Evidence, depth_image
from real2sim.reconstruct.recording import Photo, resize
from real2sim.scene.lenses import Lens
from real2sim.scene.rigs import mask_on
from real2sim.support.arrays import Array

# The values of a guide. Those between SOLID and SKY are LiDAR depths, in steps of DEPTH_UNIT metres.
MASKED, UNKNOWN, SOLID, SKY = 0, 1, 2, 65535
DEPTH_UNIT = 1 / 256

_SAME_SKY = 8
"""Levels of 255."""


@dataclass(frozen=True, eq=False)
class Target:
    lens: Lens
    colour: Array
    """[3, H, W] uint8."""
    guide: Array
    """[H, W] uint16: what is known of each pixel's depth."""
    returns: int
    """How many of its pixels hold a depth."""
    masked: bool = False
    """Whether any is `MASKED`, and so no part of the loss."""


def make_target(photo: Photo, evidence: Evidence, downscale: float) -> Target:
    lens = photo.lens.downscaled(downscale)
    size = lens.width, lens.height
    coarse = np.select([evidence.sky, evidence.solid], [SKY, SOLID], UNKNOWN).astype(np.uint16)
    guide = cv2.resize(coarse, size, interpolation=cv2.INTER_NEAREST_EXACT)
    image = resize(photo.image, lens)
    if evidence.sky_mask:
        guide[white_share(evidence.sky_mask, lens) > WHOLE] = SKY
    elif evidence.sky.any():
        guide[_sky_to_its_edge(image, evidence) & (guide == UNKNOWN)] = SKY
    steps = np.round(depth_image(evidence.returns, lens) / DEPTH_UNIT)
    measured = (steps > SOLID) & (steps < SKY)
    guide[measured] = steps[measured]
    guide[mask_on(photo.mask, lens)] = MASKED
    colour = np.ascontiguousarray(image.transpose(2, 0, 1))
    return Target(lens, colour, guide, int(measured.sum()), photo.mask is not None)


def _sky_to_its_edge(image: Array, evidence: Evidence) -> Array:
    """[H, W] the pixels that have the colour of sure sky within two cells of them."""
    sky, size = evidence.sky.astype(np.float32), image.shape[1::-1]
    share = cv2.blur(sky, (5, 5))
    colours = (
        cv2.blur(resize(image, evidence.grid) * sky[..., None], (5, 5)) / share.clip(min=1e-3)[..., None]
    )
    apart = cv2.absdiff(
        image, cv2.resize(np.uint8(colours + 0.5), size, interpolation=cv2.INTER_NEAREST_EXACT)
    )
    near = cv2.resize(share, size, interpolation=cv2.INTER_NEAREST_EXACT) > 0.01
    return near & (cv2.inRange(apart, (0, 0, 0), (_SAME_SKY,) * 3) > 0)
