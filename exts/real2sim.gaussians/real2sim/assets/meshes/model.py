"""What every mesh format is read into: triangles, and the paint on them."""

from dataclasses import dataclass, replace
from enum import Enum
from pathlib import Path

import numpy as np
from PIL import Image

from real2sim.support.arrays import Array
from real2sim.support.errors import InputError

MAX_TRIANGLES = 5_000_000
MAX_PIECES = 20_000


class Wrap(Enum):
    REPEAT = "repeat"
    CLAMP = "clamp"
    MIRROR = "mirror"


@dataclass(frozen=True, eq=False)
class Texture:
    image: Image.Image
    """RGBA. Its top left corner is at (0, 0), and its bottom right at (1, 1)."""
    wraps: tuple[Wrap, Wrap] = Wrap.REPEAT, Wrap.REPEAT
    blocky: bool = False
    """Whether its texels show as squares."""


@dataclass(frozen=True, eq=False)
class Paint:
    """The product of all that it has."""

    colour: tuple[float, ...] = (1.0, 1.0, 1.0, 1.0)
    """Linear RGB, and opacity."""
    texture: Texture | None = None
    """sRGB. Its alpha is not read."""
    stencil: Texture | None = None
    """Opacity, in its alpha."""
    cutoff: float | None = None
    """The opacity below which it is cut away. The rest is then opaque."""


PLAIN = Paint((0.5, 0.5, 0.5, 1.0))
"""For what has neither a material nor colours."""


@dataclass(frozen=True, eq=False)
class Piece:
    """F triangles with one paint. Arrays hold a row for each corner of each."""

    corners: Array
    """[F, 3, 3], anticlockwise from outside."""
    paint: Paint
    normals: Array | None = None
    """[F, 3, 3] of any length. Without them, it is faceted."""
    uvs: Array | None = None
    """[F, 3, 2] places on the paint's textures."""
    tints: Array | None = None
    """[F, 3, 4] linear RGB and opacity, which multiply the paint's."""

    def select(self, faces: Array | slice, corners: slice = slice(None)) -> "Piece":
        extras = (self.normals, self.uvs, self.tints)
        chosen = (None if extra is None else extra[faces, corners] for extra in extras)
        return Piece(self.corners[faces, corners], self.paint, *chosen)

    def placed(self, transforms: Array) -> "Piece":
        """Under one transform [4, 4], or one for each corner [F, 3, 4, 4]."""
        linear = transforms[..., :3, :3]
        corners = (linear @ self.corners[..., None])[..., 0] + transforms[..., :3, 3]
        # The cofactors turn normals as the inverse transpose does, and exist where that does not.
        cofactors = np.cross(np.roll(linear, -1, axis=-2), np.roll(linear, -2, axis=-2))
        side = np.sign(np.median(np.linalg.det(linear))) if len(corners) else 1
        normals = None if self.normals is None else side * (cofactors @ self.normals[..., None])[..., 0]
        placed = replace(self, corners=corners, normals=normals)
        return placed.reversed() if side < 0 else placed

    def reversed(self) -> "Piece":
        return self.select(slice(None), slice(None, None, -1))

    def sound(self) -> "Piece":
        """Less the triangles that have no area, or values that are not finite."""
        areas = np.square(self.crosses()).sum(axis=1)
        keep = np.isfinite(areas) & (areas > 0)
        for extra in (self.uvs, self.tints):
            if extra is not None:
                keep &= np.isfinite(extra).all(axis=(1, 2))
        return self.select(keep)

    def crosses(self) -> Array:
        """[F, 3] outward, and twice as long as each triangle's area."""
        return np.cross(self.corners[:, 1] - self.corners[:, 0], self.corners[:, 2] - self.corners[:, 0])


class Tally:
    """Refuses a file as soon as it promises too much. Each instance of a part counts."""

    def __init__(self, path: Path) -> None:
        self._path, self._triangles, self._pieces = path, 0, 0

    def add(self, triangles: int) -> None:
        self._triangles, self._pieces = self._triangles + triangles, self._pieces + 1
        if self._triangles > MAX_TRIANGLES or self._pieces > MAX_PIECES:
            raise InputError(
                f"{self._path}: is over the limit of {MAX_TRIANGLES:,} triangles or {MAX_PIECES:,} parts"
            )


def linear_from_srgb(values: Array) -> Array:
    values = np.clip(values, 0, 1)
    return np.where(values > 0.04045, ((values + 0.055) / 1.055) ** 2.4, values / 12.92)


def srgb_from_linear(values: Array) -> Array:
    values = np.clip(values, 0, 1)
    return np.where(values > 0.0031308, 1.055 * values ** (1 / 2.4) - 0.055, values * 12.92)
