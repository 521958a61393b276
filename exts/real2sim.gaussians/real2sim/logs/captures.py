"""Images and sweeps that lie in files of their own."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from io import BytesIO
from pathlib import Path

import numpy as np
from PIL import Image, UnidentifiedImageError

from real2sim.logs.model import Capture
from real2sim.logs.text import reading
from real2sim.scene.lenses import Lens
from real2sim.support.arrays import Array
from real2sim.support.errors import InputError

MAX_SWEEP_POINTS = 20_000_000
_IMAGE_FORMATS = ("PNG", "JPEG", "WEBP")


def image_capture(time: float, path: Path, lens: Lens) -> Capture:
    """A PNG, JPEG or WebP file taken through `lens`."""
    return Capture(time, path, partial(_load_image, path, lens), partial(_check_image, path, lens))


def embedded_image_capture(time: float, path: Path, lens: Lens, fetch: Callable[[], bytes]) -> Capture:
    """An image whose encoded bytes `fetch` takes out of the container `path`."""
    return Capture(time, path, lambda: _load_image(path, lens, BytesIO(fetch())))


def usable_points(points: Array, max_intensity: float = 1.0) -> Array:
    """A sweep [N, 4 or 5] as `Capture.load` gives it, from one with intensities up to `max_intensity`."""
    # Drivers write a ray without a return as NaN, or as the sensor's own position.
    points = points[np.isfinite(points).all(axis=1) & points[:, :3].any(axis=1)].astype(np.float32)
    points[:, 3] = np.clip(points[:, 3] / max_intensity, 0.0, 1.0)
    return points


def sweep_capture(
    time: float, path: Path, *, max_intensity: float = 1.0, columns: int = 4, timed: bool = False
) -> Capture:
    """A file of little-endian float32, `columns` to a point: x, y, z, intensity up to `max_intensity` and,
    if `timed`, seconds after `time`. Further columns are left out."""
    load = partial(_load_sweep, path, max_intensity, columns, 5 if timed else 4)
    return Capture(time, path, load, partial(_check_sweep, path, 4 * columns))


@contextmanager
def _open_image(path: Path, lens: Lens, content: BytesIO | None = None) -> Iterator[Image.Image]:
    with reading(path, "image"):
        try:
            with Image.open(content or path, formats=_IMAGE_FORMATS) as image:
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
        if image.format == "PNG":
            image.verify()
        else:  # Only decoding shows that it is whole, which at an eighth of the size is quick.
            image.draft("L", (1, 1))
            image.load()


def _load_image(path: Path, lens: Lens, content: BytesIO | None = None) -> Array:
    with _open_image(path, lens, content) as image:
        if image.mode == "I;16":  # Pillow's conversion would clip 16-bit grey to white.
            return np.repeat((np.asarray(image) >> 8).astype(np.uint8)[..., None], 3, axis=-1)
        return np.array(image.convert("RGB"))


def _check_sweep(path: Path, point_bytes: int) -> None:
    with reading(path, "sweep"), path.open("rb") as file:
        size = file.seek(0, 2)
    if size == 0:
        raise InputError(f"{path}: the sweep is empty")
    if size % point_bytes:
        raise InputError(
            f"{path}: the sweep is truncated: {size} bytes is not a whole number of {point_bytes}-byte points"
        )
    if size > MAX_SWEEP_POINTS * point_bytes:
        raise InputError(f"{path}: the sweep has more than the limit of {MAX_SWEEP_POINTS:,} points")


def _load_sweep(path: Path, max_intensity: float, columns: int, used: int) -> Array:
    _check_sweep(path, 4 * columns)
    with reading(path, "sweep"):
        return usable_points(np.fromfile(path, "<f4").reshape(-1, columns)[:, :used], max_intensity)
