"""The files that a mesh names, within the limits of a mesh, and its textures."""

import io
import logging
from collections.abc import Callable, Hashable
from pathlib import Path

import numpy as np
from PIL import Image

from real2sim.assets.bundle import Bundle
from real2sim.support.errors import InputError

MAX_FILE_BYTES = 2**30
MAX_TEXTURE_SIDE = 8192
KEPT_TEXTURE_SIDE = 2048
"""A larger texture is reduced as it is read."""
MAX_TEXELS = 2**28
"""Of all the textures of one mesh, as they are kept."""

_FORMATS = ("PNG", "JPEG", "WEBP", "TGA", "BMP", "TIFF")

_log = logging.getLogger(__name__)


class Folder(Bundle):
    def __init__(self, mesh: Path) -> None:
        super().__init__(mesh)
        self._images: dict[Hashable, Image.Image | None] = {}

    def read(self, name: str) -> bytes:
        return read_bytes(self._root / self.find(name))

    def image(self, key: Hashable, read: Callable[[], bytes]) -> Image.Image | None:
        """RGBA, decoded once for each `key`. One that cannot be had costs a warning."""
        if key not in self._images:
            try:
                self._images[key] = self._decoded(key, read())
            except InputError as error:
                _log.warning("%s, so the mesh is drawn without that texture", error)
                self._images[key] = None
            if sum(image.width * image.height for image in filter(None, self._images.values())) > MAX_TEXELS:
                raise InputError(f"{self.path}: its textures exceed the limit of {MAX_TEXELS:,} texels")
        return self._images[key]

    def _decoded(self, key: Hashable, data: bytes) -> Image.Image:
        too_large = InputError(f"{self.path}: texture {key} is over {MAX_TEXTURE_SIDE} pixels across")
        try:
            image: Image.Image = Image.open(io.BytesIO(data), formats=_FORMATS)
            if fits := max(image.size) <= MAX_TEXTURE_SIDE:
                if image.mode.startswith("I"):  # Pillow would clip 16-bit grey, not scale it.
                    image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
                image = image.convert("RGBA")
        except Image.DecompressionBombError:
            raise too_large from None
        except (OSError, ValueError, SyntaxError):
            raise InputError(f"{self.path}: texture {key} is no readable {', '.join(_FORMATS)}") from None
        if not fits:
            raise too_large
        return reduced(image, -(-max(image.size) // KEPT_TEXTURE_SIDE))


def check_size(path: Path) -> None:
    if path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"{path}: is larger than the limit of {MAX_FILE_BYTES >> 30} GiB")


def read_bytes(path: Path) -> bytes:
    try:
        check_size(path)
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror})") from None


def reduced(image: Image.Image, factor: int) -> Image.Image:
    """Band by band, since Pillow would blacken what is transparent."""
    if factor < 2:
        return image
    size = max(image.width // factor, 1), max(image.height // factor, 1)
    return Image.merge("RGBA", [band.resize(size, Image.Resampling.BOX) for band in image.split()])


def as_stencil(image: Image.Image, band: Image.Image) -> Image.Image:
    """A copy of `image` whose alpha is `band`."""
    stencil = image.copy()
    stencil.putalpha(band)
    return stencil
