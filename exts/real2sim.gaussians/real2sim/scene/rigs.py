"""A vehicle's sensors."""

from dataclasses import dataclass, field

import cv2
import numpy as np

from real2sim.scene.beams import Beams
from real2sim.scene.cameras import Exposure
from real2sim.scene.lenses import Lens
from real2sim.scene.vehicles.bodywork import Style
from real2sim.support.arrays import Array

MAX_SENSORS = 64
"""Of each kind."""
MAX_NOISE = 0.5


@dataclass(frozen=True, eq=False)
class RigCamera:
    name: str
    lens: Lens
    ego_from_camera: Array
    exposures: tuple[Exposure, ...] = ()
    """One for each frame, as they were recorded."""
    trained: bool = True
    """Whether reconstruction read its images."""
    mask: Array | None = None
    """[h, w] bool over the whole image, at any size: where it sees its own vehicle, or nothing."""
    stops: float = 0.0
    """By which it is exposed more than that."""
    noise: float = 0.0
    """The standard deviation of a middle grey pixel, as a share of white."""


@dataclass(frozen=True, eq=False)
class RigLidar:
    name: str
    ego_from_lidar: Array
    beams: Beams = field(default_factory=Beams)


@dataclass(frozen=True, eq=False)
class Rig:
    """Sensors that can be put on any scene's ego. Here the ego's origin is on the road."""

    cameras: tuple[RigCamera, ...]
    lidars: tuple[RigLidar, ...]
    body: Style | None = None
    """The vehicle that carries them, with its middle over the origin. It hides what is behind it."""


def mask_on(mask: Array | None, lens: Lens) -> Array:
    """[H, W] bool: the pixels of `lens` that a `RigCamera.mask` touches."""
    if mask is None:
        return np.zeros((lens.height, lens.width), bool)
    return cv2.resize(mask.astype(np.float32), (lens.width, lens.height), interpolation=cv2.INTER_AREA) > 0
