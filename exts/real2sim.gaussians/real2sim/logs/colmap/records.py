"""What a model's files hold, in either format, and its checks."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from real2sim.logs.records import UNIT_TOLERANCE
from real2sim.scene.lenses import MAX_IMAGE_SIDE, Lens, LensModel
from real2sim.support.errors import InputError

MAX_IMAGES = 100_000
MAX_POINTS = 50_000_000
MAX_NAME_LENGTH = 1024
MAX_NUMBER = 1e9

CAMERA_MODELS: dict[str, tuple[LensModel | None, int, int]] = {
    "SIMPLE_PINHOLE": (LensModel.PINHOLE, 1, 3),
    "PINHOLE": (LensModel.PINHOLE, 2, 4),
    "SIMPLE_RADIAL": (LensModel.PINHOLE, 1, 4),
    "RADIAL": (LensModel.PINHOLE, 1, 5),
    "OPENCV": (LensModel.PINHOLE, 2, 8),
    "OPENCV_FISHEYE": (LensModel.FISHEYE, 2, 8),
    "FULL_OPENCV": (LensModel.PINHOLE, 2, 12),
    "FOV": (None, 2, 5),
    "SIMPLE_RADIAL_FISHEYE": (LensModel.FISHEYE, 1, 4),
    "RADIAL_FISHEYE": (LensModel.FISHEYE, 1, 5),
    "THIN_PRISM_FISHEYE": (None, 2, 12),
    "RAD_TAN_THIN_PRISM_FISHEYE": (None, 2, 16),
    "SIMPLE_DIVISION": (None, 1, 4),
    "DIVISION": (None, 2, 5),
    "SIMPLE_FISHEYE": (LensModel.FISHEYE, 1, 3),
    "FISHEYE": (LensModel.FISHEYE, 2, 4),
}
"""In the order of their ids: our model if we have it, and how many focal lengths and parameters each has."""


@dataclass(frozen=True)
class PosedImage:
    name: str
    """Its path under the folder of images."""
    camera: int
    camera_from_model: tuple[float, ...]
    """A quaternion w, x, y, z, and a translation."""


def parameter_count(model: str, where: str) -> int:
    """Refuses a camera model that we have no lens for."""
    kind, _, count = CAMERA_MODELS.get(model, (None, 0, 0))
    if kind is None:
        raise InputError(
            f"{where}: the camera model {model[:40]!r} is not supported; "
            "run colmap image_undistorter, and name its output"
        )
    return count


def lens_of(model: str, width: float, height: float, parameters: Sequence[float], where: str) -> Lens:
    """COLMAP has the first pixel's centre at (0.5, 0.5), as we do."""
    kind, focals, _ = CAMERA_MODELS[model]
    assert kind is not None
    if not all(1 <= side <= MAX_IMAGE_SIDE and side == int(side) for side in (width, height)):
        raise InputError(
            f"{where}: an image's sides are 1 to {MAX_IMAGE_SIDE} pixels, not {width:g}x{height:g}"
        )
    if not (np.abs(parameters) < 1e6).all() or min(parameters[:focals]) < 1:
        raise InputError(f"{where}: a focal length is under a pixel, or a parameter is out of range")
    cx, cy, *distortion = parameters[focals:]
    return Lens(
        int(width), int(height), parameters[0], parameters[focals - 1], cx, cy, kind, tuple(distortion)
    )


def posed_image(name: str, camera: int, pose: Sequence[float], where: str) -> PosedImage:
    if not (0 < len(name) <= MAX_NAME_LENGTH and not re.search(r"[\x00-\x1f]", name)):
        raise InputError(f"{where}: an image's name is 1 to {MAX_NAME_LENGTH} printable characters")
    if not (np.abs(pose) < MAX_NUMBER).all():
        raise InputError(f"{where}: the pose of {name} is out of range")
    if abs((length := np.linalg.norm(pose[:4])) - 1) > UNIT_TOLERANCE:
        raise InputError(f"{where}: the rotation of {name} is a quaternion of length {length:.3g}, not 1")
    return PosedImage(name.replace("\\", "/"), camera, tuple(pose))
