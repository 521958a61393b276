"""Images and sweeps that lie in files of their own."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image, UnidentifiedImageError

from real2sim.logs.model import Capture
from real2sim.logs.text import reading
from real2sim.scene.lenses import Lens
from real2sim.support.arrays import Array
from real2sim.support.errors import InputError

POINT_BYTES = 16
MAX_SWEEP_POINTS = 20_000_000
_IMAGE_FORMATS = ("PNG", "JPEG", "WEBP")


def image_capture(time: float, path: Path, lens: Lens) -> Capture:
    """A PNG, JPEG or WebP file taken through `lens`."""
    return Capture(time, path, partial(_load_image, path, lens), partial(_check_image, path, lens))


def sweep_capture(time: float, path: Path, *, max_intensity: float = 1.0) -> Capture:
    """A file of little-endian float32 x, y, z and intensity, the last from 0 to `max_intensity`."""
    return Capture(time, path, partial(_load_sweep, path, max_intensity), partial(_check_sweep, path))


@contextmanager
def _open_image(path: Path, lens: Lens) -> Iterator[Image.Image]:
    with reading(path, "image"):
        try:
            with Image.open(path, formats=_IMAGE_FORMATS) as image:
                if image.size != (lens.width, lens.height):
                    raise InputError(
                        f"{path}: the image is {image.width}x{image.height}, "
                        f"but its camera is calibrated for {lens.width}x{lens.height}"
                    )
                yield image
        except UnidentifiedImageError:
            raise InputError(f"{path}: is not a PNG, JPEG or WebP image") from None
        except (SyntaxError, Image.DecompressionBombError) as error:
            raise InputError(f"{path}: the image cannot be read ({error})") from None


def _check_image(path: Path, lens: Lens) -> None:
    with _open_image(path, lens) as image:
        image.verify()


def _load_image(path: Path, lens: Lens) -> Array:
    with _open_image(path, lens) as image:
        if image.mode == "I;16":  # Pillow's conversion would clip 16-bit grey to white.
            return np.repeat((np.asarray(image) >> 8).astype(np.uint8)[..., None], 3, axis=-1)
        return np.array(image.convert("RGB"))


def _check_sweep(path: Path) -> None:
    with reading(path, "sweep"), path.open("rb") as file:
        size = file.seek(0, 2)
    if size == 0:
        raise InputError(f"{path}: the sweep is empty")
    if size % POINT_BYTES:
        raise InputError(
            f"{path}: the sweep is truncated: {size} bytes is not a whole number of {POINT_BYTES}-byte points"
        )
    if size > MAX_SWEEP_POINTS * POINT_BYTES:
        raise InputError(f"{path}: the sweep has more than the limit of {MAX_SWEEP_POINTS:,} points")


def _load_sweep(path: Path, max_intensity: float) -> Array:
    _check_sweep(path)
    with reading(path, "sweep"):
        points = np.fromfile(path, "<f4").reshape(-1, 4)
    # Drivers write a ray without a return as NaN, or as the sensor's own position.
    points = points[np.isfinite(points).all(axis=1) & points[:, :3].any(axis=1)]
    points[:, 3] = np.clip(points[:, 3] / max_intensity, 0.0, 1.0)
    return points
